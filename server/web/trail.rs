//! Writing the trail. Events that wait together share one signed object.

use std::{
    sync::mpsc::{self, Sender},
    time::{Duration, Instant},
};

use serde_json::Value;
use tickmark_archive::{
    Archive, Clock,
    trail::{self, TrailWriter},
};
use tickmark_evidence::{Time, access::Access};
use tokio::sync::oneshot;

use super::{Problem, Result};

/// The least time from the start of one object to the next, which bounds their cost.
const PAUSE: Duration = Duration::from_millis(20);

struct Waiting {
    access: Access,
    item: Value,
    done: oneshot::Sender<Result<(), String>>,
}

pub struct Trail(Sender<Waiting>);

impl Trail {
    pub fn start(archive: Archive, mut writer: TrailWriter) -> Self {
        let (sender, receiver) = mpsc::channel::<Waiting>();
        std::thread::spawn(move || {
            let mut now = Time::MIN;
            while let Ok(first) = receiver.recv() {
                let batch: Vec<_> = [first].into_iter().chain(receiver.try_iter()).collect();
                let began = Instant::now();
                // As in every log, the time of sealing never goes back. Each event keeps what the clock said.
                now = now.max(Clock::default().now());
                let outcome = write(&archive, &mut writer, &batch, now).map_err(|error| error.to_string());
                batch.into_iter().for_each(|waiting| drop(waiting.done.send(outcome.clone())));
                std::thread::sleep(PAUSE.saturating_sub(began.elapsed()));
            }
        });
        Self(sender)
    }

    /// The event's `item` is set to the salted digest of `item`.
    pub fn record(&self, access: Access, item: &Value) -> Receipt {
        let (done, outcome) = oneshot::channel();
        let _ = self.0.send(Waiting { access, item: item.clone(), done });
        Receipt::Awaited(outcome)
    }
}

/// Whether an event has become durable.
#[must_use]
pub enum Receipt {
    Awaited(oneshot::Receiver<Result<(), String>>),
    Given(Result<()>),
}

impl Receipt {
    /// Waits on this thread.
    pub fn settled(self) -> Self {
        match self {
            Self::Awaited(outcome) => Self::Given(judge(outcome.blocking_recv())),
            given => given,
        }
    }

    pub async fn outcome(self) -> Result<()> {
        match self {
            Self::Awaited(outcome) => judge(outcome.await),
            Self::Given(outcome) => outcome,
        }
    }
}

fn judge(outcome: Result<Result<(), String>, oneshot::error::RecvError>) -> Result<()> {
    outcome.unwrap_or_else(|stopped| Err(stopped.to_string())).map_err(|cause| {
        super::metrics::TRAIL_FAILURES.add(1);
        Problem::unavailable("this access cannot be written to the trail, so nothing is shown", cause)
    })
}

fn write(archive: &Archive, writer: &mut TrailWriter, batch: &[Waiting], now: Time) -> tickmark_archive::Result<()> {
    let catalog = archive.catalog()?;
    let entries = batch.iter().map(|it| trail::entry(&catalog, it.access.clone(), &it.item, now));
    writer.append(&catalog, now, entries.collect::<tickmark_archive::Result<_>>()?)
}
