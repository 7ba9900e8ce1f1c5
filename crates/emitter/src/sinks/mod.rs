//! Sinks: OpenLineage events and alerts. Each follows the logs with a cursor of its own, at least once.
//!
//! They write no evidence, and sealing never calls them.

mod alert;
mod causes;
mod cursor;
mod kafka;
mod kept;
mod openlineage;
mod pass;
mod post;
mod reminders;
mod sending;
mod settings;
mod visits;

use std::{
    path::PathBuf,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use alert::Alert;
use pass::Pace;
use serde::Serialize;
use serde_json::Value;
pub use settings::SinkSettings;
use tickmark_archive::{Archive, Clock, Vault, watch::Watch};
use tickmark_evidence::ControlId;
use visits::Visits;

/// The longest that a command waits for all sinks together, whatever they do.
const BRIEF_LIMIT: Duration = Duration::from_secs(3);
const NAMES: [&str; 4] = ["openlineage", "kafka", "slack", "pagerduty"];

pub struct Sinks {
    pub archive: Archive,
    /// Takes the notes for Health.
    pub vault: Vault,
    pub clock: Clock,
    pub settings: SinkSettings,
    /// Holds the cursors.
    pub folder: PathBuf,
    /// The start of each link.
    pub portal_url: String,
}

/// What one pass over the logs did for one sink.
#[derive(Debug, Default, Serialize)]
pub struct Delivery {
    pub sink: &'static str,
    pub sent: u64,
    /// What could not be read, or was refused for good, and so was passed over.
    pub skipped: Vec<String>,
    /// Why something may still be waiting.
    pub stopped: Option<String>,
}

/// Each reason is in our own words up to its first colon. Only those reach Health, so they must be fit for any reader.
enum Failure {
    /// With the seconds that the sink asked us to wait.
    Later(String, Option<u64>),
    /// The sink works, and this message must not hold up the rest.
    Refused(String, Blame),
}

/// What a refusal says is wrong.
#[derive(Clone, Copy, PartialEq)]
enum Blame {
    Message,
    Key,
    Unknown,
}

type Sender<T> = Box<dyn FnMut(&T, Duration) -> Result<(), Failure> + Send>;

enum Sink {
    Events(Sender<Value>),
    Alerts(Sender<Alert>),
}

impl Sinks {
    fn all(&self) -> Vec<(&'static str, Sink)> {
        let SinkSettings { openlineage, kafka, slack, pagerduty, .. } = self.settings.clone();
        let all = [
            openlineage.map(|it| Sink::Events(post::openlineage(it))),
            kafka.map(|it| Sink::Events(kafka::sender(it, self.clock.clone()))),
            slack.map(|it| Sink::Alerts(post::slack(it))),
            pagerduty.map(|it| Sink::Alerts(post::pagerduty(it))),
        ];
        NAMES.into_iter().zip(all).filter_map(|(name, sink)| Some((name, sink?))).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.all().is_empty()
    }

    /// Delivers all that is waiting. The sinks work side by side, so that one holds up no other.
    pub fn deliver(&self) -> Vec<Delivery> {
        self.forget_removed();
        thread::scope(|scope| {
            let start = |(name, mut sink)| {
                scope.spawn(move || self.pass(name, &mut sink, Pace::Patient, &mut Visits::default()))
            };
            let threads: Vec<_> = self.all().into_iter().map(start).collect();
            threads.into_iter().flat_map(|thread| thread.join()).collect()
        })
    }

    /// A short try for a command that has sealed entries of `controls`, and is about to end.
    pub fn deliver_briefly(self, controls: Vec<ControlId>) -> Vec<Delivery> {
        let (shared, deadline) = (Arc::new((self, controls)), Instant::now() + BRIEF_LIMIT);
        let start = |(name, mut sink)| {
            let (shared, (sender, receiver)) = (shared.clone(), mpsc::channel());
            thread::spawn(move || {
                sender.send(shared.0.pass(name, &mut sink, Pace::Brief(&shared.1), &mut Visits::default())).is_ok()
            });
            (name, receiver)
        };
        let started: Vec<_> = shared.0.all().into_iter().map(start).collect();
        let wait = |(sink, receiver): (_, mpsc::Receiver<_>)| {
            let late = |_| Delivery { sink, stopped: Some("there was no time for all".into()), ..Delivery::default() };
            receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).unwrap_or_else(late)
        };
        started.into_iter().map(wait).collect()
    }

    /// Each sink by its name, with one round of its deliveries, for a server to repeat. A round waits for its beat, which
    /// is the same for all, so that they share one look at the logs.
    pub fn rounds(self, watch: Arc<Watch>) -> Vec<(&'static str, impl FnMut() + Send)> {
        self.forget_removed();
        let (every, began) = (u64::from(self.settings.every_seconds.max(1)), Instant::now());
        let sinks = Arc::new(self);
        let rounds = sinks.all().into_iter().map(|(name, mut sink)| {
            let (sinks, mut last) = (sinks.clone(), None);
            let (watch, mut visits, mut beat) = (watch.clone(), Visits::default(), began);
            let round = move || {
                thread::sleep(beat.saturating_duration_since(Instant::now()));
                let Delivery { skipped, stopped, .. } = match watch.look_since(beat) {
                    Ok(look) => {
                        visits.go_by(look);
                        sinks.pass(name, &mut sink, Pace::Background, &mut visits)
                    }
                    Err(error) => Delivery { stopped: Some(error.to_string()), ..Delivery::default() },
                };
                beat = began + Duration::from_secs((began.elapsed().as_secs() / every + 1) * every);
                skipped.iter().for_each(|why| tracing::warn!("{name} was not sent {why}"));
                if let Some(why) = stopped.as_ref().filter(|_| stopped != last) {
                    tracing::warn!("delivery to {name} will be tried again: {why}");
                }
                last = stopped;
            };
            (name, round)
        });
        rounds.collect()
    }
}
