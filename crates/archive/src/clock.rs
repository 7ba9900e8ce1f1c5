use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use tickmark_evidence::Time;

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

    pub fn set(&self, time: Time) {
        self.set_to.store(time.second(), Ordering::Relaxed);
    }
}
