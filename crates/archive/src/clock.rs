use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use tickmark_evidence::{Time, run::CLOCK_SKEW};

use crate::{Error, Result, store::Store};

/// The system's clock, unless it has been set. Clones share the setting.
#[derive(Debug, Clone, Default)]
pub struct Clock {
    set_to: Arc<AtomicI64>,
    replay_lag: Option<i64>,
}

impl Clock {
    /// For made-up history: each run is sealed `lag` seconds after it ran, though a month is sealed in one go.
    pub fn replaying(lag: i64) -> Self {
        Self { replay_lag: Some(lag), ..Self::default() }
    }

    pub(crate) fn replayed(&self, event: Time) -> Option<Time> {
        self.replay_lag.map(|lag| event.plus(lag))
    }

    /// The system's time to the nanosecond, for measuring its drift.
    #[expect(clippy::disallowed_methods, reason = "the one place that reads the system's clock")]
    pub fn exact() -> jiff::Timestamp {
        jiff::Timestamp::now()
    }

    pub fn now(&self) -> Time {
        match self.set_to.load(Ordering::Relaxed) {
            0 => Self::exact().into(),
            second => Time::from_second(second),
        }
    }

    /// The system's time and the store's own, unless this clock is set or the store has none.
    pub(crate) fn beside(&self, store: &dyn Store) -> Result<Option<(Time, Time)>> {
        if self.set_to.load(Ordering::Relaxed) != 0 {
            return Ok(None);
        }
        // Ours first, so that a slow answer cannot make it seem ahead.
        let ours = self.now();
        Ok(store.time()?.map(|theirs| (ours, theirs)))
    }

    /// Times of sealing never go back, so one entry from a clock that is ahead would date all later ones.
    pub(crate) fn check_against(&self, store: &dyn Store) -> Result<()> {
        match self.beside(store)? {
            Some((ours, theirs)) if theirs.plus(CLOCK_SKEW) < ours => Err(Error::Clock { ours, theirs }),
            _ => Ok(()),
        }
    }

    pub fn set(&self, time: Time) {
        self.set_to.store(time.second(), Ordering::Relaxed);
    }
}
