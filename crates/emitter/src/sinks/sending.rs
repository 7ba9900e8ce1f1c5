//! What becomes of a message that a sink does not take.
//!
//! Services answer a wrong key and a bad message alike, so no refusal is believed by itself. The message is kept, later
//! ones go on, and it is given up only if the sink takes another and then refuses it again.

use std::{thread, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tickmark_archive::sink_notes::{SinkState, Trouble};
use tickmark_evidence::{
    Time,
    time::{DAY, HOUR},
    words::count,
};

use super::{
    Blame, Failure, NAMES, Sender, Sink, Sinks,
    cursor::Cursor,
    pass::{BRIEF, Pace, Pass, Stop, TIMEOUT},
};

/// How long a sink is left alone after it failed, so that each command does not wait for it again.
const REST_SECONDS: u64 = 60;
const LONGEST_REST_SECONDS: u64 = 3600;
/// A patient pass tries each message this often, if the sink asks for no longer a pause than this.
const ATTEMPTS: u64 = 3;
const PATIENCE_SECONDS: u64 = 30;
/// After this many refusals in a row, the rest is left to the next pass.
const MOST_REFUSALS: u64 = 25;
/// A message that has failed for this long may itself be the cause, so the next one gets its turn.
const STUCK_SECONDS: i64 = HOUR;

/// Part of the cursor.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Troubles {
    state: SinkState,
    /// What the archive is known to say of it.
    noted: Option<SinkState>,
    /// Since when the next message has failed.
    stuck: Option<Time>,
    /// When the kept messages were last tried.
    retried: Option<Time>,
}

/// What one pass has seen of the sink.
#[derive(Default)]
pub struct Answers {
    /// The kept messages below this number were refused before the sink took one.
    overtaken: u64,
    /// Messages that were set aside since then.
    refusals: u64,
    has_failed: bool,
}

impl Sinks {
    /// Health would else speak for ever of a sink that is no longer configured.
    pub(super) fn forget_removed(&self) {
        let configured: Vec<_> = self.all().into_iter().map(|(name, _)| name).collect();
        for name in NAMES.into_iter().filter(|it| !configured.contains(it) && Cursor::exists(&self.folder, it)) {
            if let Ok(Some(mut cursor)) = Cursor::take(&self.folder, name, self.clock.now()) {
                cursor.at.troubles.state = SinkState::default();
                self.note(name, &mut cursor.at.troubles);
                // If it is not saved, the next start does this again.
                let _ = cursor.save();
            }
        }
    }

    /// If this fails, the next pass tries again.
    fn note(&self, sink: &str, troubles: &mut Troubles) {
        if troubles.noted.as_ref() != Some(&troubles.state) {
            match self.vault.note_sink(sink, &troubles.state) {
                Ok(()) => troubles.noted = Some(troubles.state.clone()),
                Err(error) => tracing::warn!("Health was not told how delivery to {sink} stands: {error}"),
            }
        }
    }
}

impl Pass<'_> {
    /// The whole pass: what was kept, what is new, and the word to Health.
    pub(super) fn attend(&mut self, sink: &mut Sink) -> Result<(), Stop> {
        let outcome = self.deliver(sink);
        let (waiting, is_whole) = (self.kept.waiting(), outcome.is_ok() && !self.is_brief());
        let troubles = &mut self.cursor.at.troubles;
        if waiting > 0 {
            let why = &troubles.state.waiting.get_or_insert(Trouble { at: self.now, why: "it refused".into() }).why;
            self.done.stopped.get_or_insert(format!("{why} ({} kept to try again)", count(waiting, "message")));
        } else if !self.answers.has_failed && (is_whole || self.done.sent > 0) {
            (troubles.state.waiting, troubles.stuck) = (None, None);
        }
        self.sinks.note(self.done.sink, troubles);
        outcome.and(self.cursor.save().map_err(Stop::from))
    }

    fn deliver(&mut self, sink: &mut Sink) -> Result<(), Stop> {
        let (now, is_patient) = (self.now, matches!(self.pace, Pace::Patient));
        if let Some((until, why)) = &self.cursor.at.resting
            // Further off than any rest, it was set before the clock stepped back.
            && (now.plus(1)..=now.plus(LONGEST_REST_SECONDS.cast_signed() + 1)).contains(until)
            && !is_patient
        {
            return Err(Stop::Sink(why.clone()));
        }
        self.cursor.at.resting = None;
        let pause = if self.kept.waiting() > 0 { REST_SECONDS } else { LONGEST_REST_SECONDS };
        let is_due =
            !self.cursor.at.troubles.retried.is_some_and(|at| (at..at.plus(pause.cast_signed())).contains(&now));
        if !self.kept.all().is_empty() && (is_patient || is_due && !self.is_brief()) {
            self.cursor.at.troubles.retried = Some(now);
            self.retry(sink, u64::MAX)?;
        }
        self.run(sink)?;
        self.retry(sink, self.answers.overtaken)
    }

    /// `Ok` once the message is delivered or kept.
    pub(super) fn send<T: Serialize>(&mut self, sender: &mut Sender<T>, message: &T, what: &str) -> Result<(), Stop> {
        self.cursor.save()?;
        self.check_time()?;
        if self.answers.refusals >= MOST_REFUSALS {
            let last = self.cursor.at.troubles.state.waiting.as_ref().map(|it| it.why.clone());
            return Err(self.rest(last.unwrap_or_else(|| "it refuses one message after another".into()), None));
        }
        let waits = match self.offer(sender, message) {
            Ok(()) => return Ok(()),
            Err(Failure::Refused(why, Blame::Message)) => {
                self.pass_over(what, why);
                false
            }
            Err(Failure::Refused(why, _)) => {
                self.waits(&why);
                true
            }
            Err(Failure::Later(why, asked)) => {
                let stuck = self.cursor.at.troubles.stuck.get_or_insert(self.now);
                *stuck = self.now.min(*stuck);
                if self.now < stuck.plus(STUCK_SECONDS) {
                    return Err(self.rest(why, asked));
                }
                self.waits(&why);
                true
            }
        };
        self.cursor.at.troubles.stuck = None;
        self.answers.refusals += 1;
        Ok(self.kept.add(what, message, waits)?)
    }

    /// Tries the kept messages below this number.
    fn retry(&mut self, sink: &mut Sink, below: u64) -> Result<(), Stop> {
        match sink {
            Sink::Events(sender) => self.retry_with(sender, below),
            Sink::Alerts(sender) => self.retry_with(sender, below),
        }
    }

    fn retry_with<T: Serialize + DeserializeOwned>(&mut self, sender: &mut Sender<T>, below: u64) -> Result<(), Stop> {
        let mut refusals = 0;
        for (number, waits) in self.kept.all().into_iter().take_while(|(number, _)| *number < below) {
            self.check_time()?;
            let Some((what, message)) = self.kept.read::<T>(number)? else {
                self.pass_over("a kept message", "its file in the home's folder sinks/ is damaged".into());
                self.kept.remove(number)?;
                continue;
            };
            let is_overtaken = number < self.answers.overtaken;
            match self.offer(sender, &message) {
                Ok(()) => {}
                Err(Failure::Refused(why, blame)) if blame != Blame::Key && is_overtaken => {
                    if waits {
                        self.pass_over(&what, why);
                    }
                }
                Err(Failure::Refused(why, Blame::Message)) if waits => {
                    self.pass_over(&what, why);
                    self.kept.add(&what, &message, false)?;
                }
                Err(Failure::Refused(why, _)) => {
                    if waits {
                        self.waits(&why);
                    }
                    refusals += 1;
                    if refusals < MOST_REFUSALS { continue } else { break }
                }
                Err(Failure::Later(why, asked @ Some(_))) => return Err(self.rest(why, asked)),
                Err(Failure::Later(why, None)) => {
                    if waits {
                        self.waits(&why);
                    }
                    // The sink works, so this one goes behind those that it would hold up.
                    if is_overtaken {
                        self.kept.add(&what, &message, waits)?;
                        self.kept.remove(number)?;
                    }
                    break;
                }
            }
            self.kept.remove(number)?;
        }
        Ok(())
    }

    /// Tries as often as the pace allows.
    fn offer<T>(&mut self, sender: &mut Sender<T>, message: &T) -> Result<(), Failure> {
        let (attempts, timeout) = if self.is_brief() { (1, BRIEF) } else { (ATTEMPTS, TIMEOUT) };
        for attempt in 1.. {
            match sender(message, timeout) {
                Ok(()) => break,
                Err(Failure::Later(_, asked))
                    if attempt < attempts && asked.is_none_or(|it| it <= PATIENCE_SECONDS) =>
                {
                    thread::sleep(Duration::from_secs(asked.unwrap_or(attempt - 1)));
                }
                Err(failure) => return Err(failure),
            }
        }
        self.done.sent += 1;
        self.answers = Answers { overtaken: self.kept.next, ..Answers::default() };
        self.cursor.at.troubles.stuck = None;
        Ok(())
    }

    fn is_brief(&self) -> bool {
        matches!(self.pace, Pace::Brief(_))
    }

    fn check_time(&self) -> Result<(), Stop> {
        let is_late = self.is_brief() && self.done.sent + self.answers.refusals > 0 && self.began.elapsed() > BRIEF;
        if is_late { Err(Stop::Sink("there was no time for all".into())) } else { Ok(()) }
    }

    fn rest(&mut self, why: String, asked: Option<u64>) -> Stop {
        let rest = asked.unwrap_or(REST_SECONDS).min(LONGEST_REST_SECONDS);
        self.cursor.at.resting = Some((self.sinks.clock.now().plus(rest.cast_signed()), why.clone()));
        self.waits(&why);
        Stop::Sink(why)
    }

    fn waits(&mut self, why: &str) {
        let waiting = &mut self.cursor.at.troubles.state.waiting;
        *waiting = Some(trouble(waiting.as_ref().map_or(self.now, |it| it.at), why));
        self.answers.has_failed = true;
    }

    fn pass_over(&mut self, what: &str, why: String) {
        let last = &mut self.cursor.at.troubles.state.passed_over;
        // Each change is an object that is kept for years.
        if last.as_ref().is_none_or(|it| it.at.second() / DAY != self.now.second() / DAY) {
            *last = Some(trouble(self.now, &why));
        }
        self.done.skipped.push(format!("{what}: {why}"));
    }
}

/// Leaves out what others wrote.
fn trouble(at: Time, why: &str) -> Trouble {
    Trouble { at, why: why.split(": ").next().unwrap_or_default().into() }
}
