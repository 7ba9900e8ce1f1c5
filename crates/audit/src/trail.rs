//! Writing the trail. Events that wait together share one signed object.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::{self, Receiver, Sender},
    },
    time::{Duration, Instant},
};

use serde::Serialize;
use tickmark_archive::{
    locked,
    trail::{self, TrailWriter},
};
use tickmark_evidence::{Time, access::Access};
use tokio::sync::oneshot;

use crate::{Error, Library, Result};

/// The least time from the start of one object to the next, which bounds their cost.
const PAUSE: Duration = Duration::from_millis(20);

/// What exactly an event read. The event holds only its salted digest.
#[derive(Serialize)]
struct Item<'a> {
    address: &'a str,
}

struct Waiting {
    access: Access,
    address: String,
    done: oneshot::Sender<Result<(), String>>,
}

pub(crate) struct Queue {
    sender: Sender<Waiting>,
    /// It outlives a writer that dies, so that the next one takes over what waits.
    receiver: Mutex<Receiver<Waiting>>,
    failures: AtomicU64,
}

impl Default for Queue {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { sender, receiver: receiver.into(), failures: AtomicU64::new(0) }
    }
}

/// Says whether an event has become durable.
#[must_use]
pub enum Receipt {
    Awaited(oneshot::Receiver<Result<(), String>>),
    Given(Result<(), String>),
}

impl Receipt {
    /// Waits on this thread.
    pub fn settled(self) -> Self {
        match self {
            Self::Awaited(outcome) => Self::Given(outcome.blocking_recv().unwrap_or_else(|gone| Err(gone.to_string()))),
            given => given,
        }
    }
}

impl Library {
    /// Hands the event to [`Self::write_trail`].
    pub fn record(&self, access: Access, address: String) -> Receipt {
        let (done, outcome) = oneshot::channel();
        let _ = self.trail.sender.send(Waiting { access, address, done });
        Receipt::Awaited(outcome)
    }

    /// An answer may leave only if this succeeds.
    pub async fn recorded(&self, receipt: Receipt) -> Result<()> {
        let outcome = match receipt {
            Receipt::Awaited(outcome) => outcome.await.unwrap_or_else(|gone| Err(gone.to_string())),
            Receipt::Given(outcome) => outcome,
        };
        outcome.map_err(|cause| {
            self.trail.failures.fetch_add(1, Relaxed);
            Error::unavailable("this access cannot be written to the trail, so nothing is shown", cause)
        })
    }

    /// How many answers were withheld.
    pub fn trail_failures(&self) -> u64 {
        self.trail.failures.load(Relaxed)
    }

    /// Never returns. Each call starts a new trail, as a writer that died may not know what it had stored.
    pub fn write_trail(&self) {
        let (receiver, mut writer, mut now) = (locked(&self.trail.receiver), self.trail_writer("portal"), Time::MIN);
        while let Ok(first) = receiver.recv() {
            let (batch, began): (Vec<_>, _) =
                ([first].into_iter().chain(receiver.try_iter()).collect(), Instant::now());
            // As in every log, the time of sealing never goes back. Each event keeps what the clock said.
            now = now.max(self.now());
            let outcome = self.append(&mut writer, batch.iter().map(|it| (it.access.clone(), &*it.address)), now);
            let outcome = outcome.map_err(|error| error.to_string());
            // A folder bills no puts, so there a lone caller's next request need not wait.
            let pause = if batch.len() == 1 && !self.archive.is_remote() { Duration::ZERO } else { PAUSE };
            batch.into_iter().for_each(|waiting| drop(waiting.done.send(outcome.clone())));
            std::thread::sleep(pause.saturating_sub(began.elapsed()));
        }
    }

    /// For a command, which has no writer running. The event is durable when this returns.
    pub fn record_now(&self, access: Access, address: &str) -> Result<()> {
        let written = self.append(&mut self.trail_writer(trail::COMMAND), [(access, address)].into_iter(), self.now());
        written.map_err(|cause| Error::unavailable("this reading cannot be written to the trail", cause))
    }

    fn append<'a>(
        &self,
        writer: &mut TrailWriter,
        events: impl Iterator<Item = (Access, &'a str)>,
        now: Time,
    ) -> tickmark_archive::Result<()> {
        let catalog = self.archive.summary()?;
        let entries = events.map(|(access, address)| trail::entry(&catalog, access, &Item { address }, now));
        writer.append(&catalog, now, entries.collect::<tickmark_archive::Result<_>>()?)
    }
}
