//! One pass over the logs for one sink. The cursor moves only after the sink has answered, so a crash repeats a message.

use std::{
    collections::BTreeSet,
    thread,
    time::{Duration, Instant},
};

use tickmark_archive::{Error, Snapshot};
use tickmark_evidence::{ControlId, LogName, Time, entry::Sealed, health::BuiltIn, merkle::TILE, run::Run, time::DAY};

use super::{
    Delivery, Sender, Sink, Sinks, alert::Alert, causes, cursor::Cursor, kept::Kept, sending::Answers, visits::Visits,
};

pub const TIMEOUT: Duration = Duration::from_secs(15);
/// A brief try begins no further message after this, and gives each as long.
pub const BRIEF: Duration = Duration::from_millis(1400);
/// How often a server looks for what to remind of, which reads far more than a pass does otherwise.
const REMIND_SECONDS: i64 = 3600;

#[derive(Clone, Copy)]
pub enum Pace<'a> {
    Patient,
    Background,
    /// Only for these controls.
    Brief(&'a [ControlId]),
}

#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// The sink's fault ends the pass.
    #[error("{0}")]
    Sink(String),
    #[error("its cursor, in the home's folder sinks/, cannot be written: {0}")]
    Cursor(#[from] std::io::Error),
    /// A log's fault leaves the other logs their turn.
    #[error(transparent)]
    Log(#[from] Error),
}

pub struct Pass<'a> {
    pub sinks: &'a Sinks,
    pub cursor: Cursor,
    pub kept: Kept,
    pub answers: Answers,
    pub pace: Pace<'a>,
    pub began: Instant,
    /// Taken before any log is read, so that a slot is missed only if a later look found no run.
    pub now: Time,
    pub done: &'a mut Delivery,
    visits: &'a mut Visits,
}

impl Sinks {
    pub(super) fn pass(&self, name: &'static str, sink: &mut Sink, pace: Pace, visits: &mut Visits) -> Delivery {
        let (mut done, now) = (Delivery { sink: name, ..Delivery::default() }, self.clock.now());
        let (began, patience) = (Instant::now(), if matches!(pace, Pace::Brief(_)) { BRIEF } else { TIMEOUT });
        let mut taken = Cursor::take(&self.folder, name, now);
        // The process that holds it may not have seen what we sealed.
        while matches!(taken, Ok(None)) && began.elapsed() < patience {
            thread::sleep(Duration::from_millis(50));
            taken = Cursor::take(&self.folder, name, now);
        }
        let outcome = match taken {
            Ok(Some(cursor)) => Kept::open(&self.folder, name).map_err(Stop::from).and_then(|kept| {
                let answers = Answers::default();
                Pass { sinks: self, cursor, kept, answers, pace, began, now, done: &mut done, visits }.attend(sink)
            }),
            Ok(None) => Err(Stop::Sink("another process is delivering to it".into())),
            Err(cause) => Err(cause.into()),
        };
        Delivery { stopped: outcome.err().map(|stop| stop.to_string()).or(done.stopped), ..done }
    }
}

impl Pass<'_> {
    pub(super) fn run(&mut self, sink: &mut Sink) -> Result<(), Stop> {
        self.visits.begin(self.cursor.at.since, self.now);
        self.follow(sink, &LogName::Catalog)?;
        let controls = match self.pace {
            Pace::Brief(controls) => controls.iter().cloned().collect(),
            _ => self.visits.controls(&self.sinks.archive)?,
        };
        controls.iter().try_for_each(|control| self.follow(sink, &LogName::Control(control.clone())))?;
        let has_looked = self.cursor.at.looked.is_some_and(|at| (at..at.plus(REMIND_SECONDS)).contains(&self.now));
        if let (Sink::Alerts(sender), Pace::Patient, _) | (Sink::Alerts(sender), Pace::Background, false) =
            (sink, self.pace, has_looked)
        {
            self.remind(sender, &controls)?;
        }
        Ok(self.cursor.save()?)
    }

    fn remind(&mut self, sender: &mut Sender<Alert>, controls: &BTreeSet<ControlId>) -> Result<(), Stop> {
        let (mut new, mut next, now) = (Vec::new(), Vec::new(), self.now);
        self.cursor.at.reminded.retain(|_, until| now <= *until);
        for control in controls.iter().filter(|it| !it.is_built_in() && self.visits.may_remind(it, now)) {
            match self.sinks.reminders(control, now) {
                Ok(mut all) => {
                    all.retain(|it| !self.cursor.at.reminded.contains_key(&it.key));
                    next.push((control, all.iter().map(|it| it.from).filter(|from| now < *from).min()));
                    new.extend(all.into_iter().filter(|it| it.from <= now));
                }
                // Damage is for verification to report, and may last.
                Err(Error::Damaged(_)) => {}
                Err(error) => drop(self.done.stopped.get_or_insert(error.to_string())),
            }
        }
        for (alert, told) in self.sinks.by_owner(new) {
            self.alert(sender, alert)?;
            self.cursor.at.reminded.extend(told.into_iter().map(|it| (it.key, it.until)));
        }
        next.into_iter().for_each(|(control, at)| self.visits.remind_at(control, at.unwrap_or(Time::MAX)));
        self.cursor.at.looked = Some(now);
        Ok(())
    }

    fn follow(&mut self, sink: &mut Sink, log: &LogName) -> Result<(), Stop> {
        let followed = match (log, &mut *sink) {
            (LogName::Control(control), _) if self.visits.is_calm(control) => return Ok(()),
            (LogName::Control(control), sink) => self.control(sink, control),
            (_, Sink::Alerts(sender)) => self.reports(sender),
            _ => Ok(()),
        };
        match followed {
            Ok(()) => drop(self.cursor.at.damaged.remove(&log.to_string())),
            Err(Stop::Log(error)) => {
                // No verification can be sealed in a damaged catalog, so this may be the only word of it.
                if let (Error::Damaged(why), Sink::Alerts(sender)) = (&error, sink)
                    && !self.cursor.at.damaged.contains(&log.to_string())
                {
                    self.alert(sender, causes::damage(log, why))?;
                    self.cursor.at.damaged.insert(log.to_string());
                    self.cursor.save()?;
                }
                self.done.stopped.get_or_insert(error.to_string());
            }
            Err(stop) => return Err(stop),
        }
        Ok(())
    }

    /// They take reading the whole catalog, which a command does only if it has a new one.
    fn reports(&mut self, sender: &mut Sender<Alert>) -> Result<(), Stop> {
        let is_brief = matches!(self.pace, Pace::Brief(_)) && self.cursor.at.damaged.is_empty();
        let last = is_brief.then(|| self.sinks.archive.summary()).transpose()?.map(|it| it.last_report());
        if last != Some(self.cursor.at.last_report) {
            self.refusals(sender)?;
            self.verifications(sender)?;
            self.cursor.at.last_report = last.unwrap_or(self.cursor.at.last_report);
        }
        Ok(())
    }

    /// One that stands is told however old it is.
    fn refusals(&mut self, sender: &mut Sender<Alert>) -> Result<(), Stop> {
        let (catalog, since) = (self.visits.catalog(&self.sinks.archive)?, self.cursor.at.since);
        for refused in catalog.refusal_history()?.iter().filter(|it| it.stands || since <= it.at) {
            let alert = self.sinks.refusal(refused);
            let key = alert.key.clone();
            if !self.cursor.at.refusals.contains(&key) {
                self.alert(sender, alert)?;
                self.cursor.at.refusals.insert(key);
            }
        }
        Ok(())
    }

    fn verifications(&mut self, sender: &mut Sender<Alert>) -> Result<(), Stop> {
        let catalog = self.visits.catalog(&self.sinks.archive)?;
        let all = catalog.sealed_verifications(catalog.head.size)?;
        let seen = self.cursor.at.entries.get("catalog").copied().unwrap_or(0);
        for (count, Sealed { sealed_at, body: verification, .. }) in (1..).zip(&all).skip(seen as usize) {
            if *sealed_at >= self.cursor.at.since {
                let (alert, open) = causes::findings(&catalog, verification, &self.cursor.at.findings);
                alert.map_or(Ok(()), |alert| self.alert(sender, alert))?;
                self.cursor.at.findings = open;
            }
            self.cursor.at.entries.insert("catalog".into(), count);
        }
        Ok(self.cursor.save()?)
    }

    fn control(&mut self, sink: &mut Sink, control: &ControlId) -> Result<(), Stop> {
        let (sinks, name, since) = (self.sinks, LogName::Control(control.clone()), self.cursor.at.since);
        let Some(log) = sinks.archive.signed_under(&*sinks.archive.summary()?, &name)? else {
            self.visits.calm_until(control, Time::MAX);
            return Ok(());
        };
        let (key, schedule) = (name.to_string(), log.schedule()?);
        let from = match (self.cursor.at.entries.get(&key), &*sink) {
            (Some(from), _) => *from,
            (None, Sink::Events(_)) => 0,
            (None, Sink::Alerts(_)) => first_sealed_since(&log, since)?,
        };
        for at in from..log.size() {
            let what = format!("entry {at} of {control}");
            let sent = run_at(&log, at).map_err(Stop::from).and_then(|run| match (run, &mut *sink) {
                (None, _) => Ok(()),
                (Some(run), Sink::Events(sender)) => self.send(sender, &sinks.event(&run)?, &what),
                (Some(run), Sink::Alerts(_)) if control.is_built_in() && !is_worse(&log, &run)? => Ok(()),
                (Some(run), Sink::Alerts(sender)) => {
                    sinks.failure(&run, &schedule).map_or(Ok(()), |alert| self.alert(sender, alert))
                }
            });
            match sent {
                Err(Stop::Log(Error::Damaged(why))) => self.done.skipped.push(format!("{what}: {why}")),
                sent => sent?,
            }
            self.cursor.at.entries.insert(key.clone(), at + 1);
            if (at + 1).is_multiple_of(TILE) {
                self.cursor.save()?;
            }
        }
        self.cursor.at.entries.insert(key.clone(), log.size());
        let mut calm_until = Time::MAX;
        if let Sink::Alerts(sender) = sink {
            let soon = causes::slots_due(&schedule, self.now, self.now.plus(DAY));
            calm_until = soon.iter().map(|slot| slot.deadline).fold(self.now.plus(DAY), Time::min);
            let from = self.cursor.at.deadlines.get(&key).copied().unwrap_or(since);
            let due = causes::slots_due(&schedule, from, self.now);
            if !due.is_empty() {
                sinks.missed(control, &log, &schedule, due)?.map_or(Ok(()), |alert| self.alert(sender, alert))?;
                self.cursor.at.deadlines.insert(key, self.now);
            }
        }
        self.visits.calm_until(control, calm_until);
        Ok(self.cursor.save()?)
    }

    fn alert(&mut self, sender: &mut Sender<Alert>, alert: Alert) -> Result<(), Stop> {
        self.send(sender, &alert, &format!("the alert {:?}", alert.title))
    }
}

fn run_at(log: &Snapshot, at: u64) -> Result<Option<Sealed<Run>>, Error> {
    let leaf = log.stored_entry(at)?.and_then(|entry| entry.checked_leaf().ok());
    leaf.is_none_or(|leaf| leaf.is::<Run>()).then(|| log.body(at)).transpose()
}

/// Whether a built-in control's run is news: a healthy install warns, or leaves something unchecked, every day.
fn is_worse(log: &Snapshot, run: &Sealed<Run>) -> Result<bool, Error> {
    // A verification's findings have an alert of their own.
    if run.body.counts.fail == 0 || run.body.control_id == BuiltIn::Integrity.id() {
        return Ok(false);
    }
    match (0..run.index).rev().find_map(|at| run_at(log, at).transpose()) {
        None | Some(Err(Error::Damaged(_))) => Ok(true),
        Some(before) => Ok(before?.body.counts.fail < run.body.counts.fail),
    }
}

/// Sealing times never go backwards, so a long log needs only a few reads.
fn first_sealed_since(log: &Snapshot, since: Time) -> Result<u64, Error> {
    let (mut low, mut high) = (0, log.size());
    while low < high {
        let middle = low.midpoint(high);
        let leaf = log.stored_entry(middle)?.and_then(|entry| entry.checked_leaf().ok());
        if leaf.is_some_and(|leaf| leaf.sealed_at >= since) { high = middle } else { low = middle + 1 }
    }
    Ok(low)
}
