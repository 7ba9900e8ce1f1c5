//! The one deadline of a request to a server. It ends waiting for a service, and never work that is getting on.
//!
//! A call to Snowflake or a sign-in provider is made on the request's behalf alone, so it takes what [`allow`] leaves.
//! Calls to AWS are shared among requests, as the trail's are. So they say here when they stall, and a request that is
//! overdue meanwhile is answered without them.

use std::{
    cell::Cell,
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use crate::{aws::SILENCE, locked};

/// Under the 30 s after which callers and gateways commonly give up.
const ANSWER_WITHIN: Duration = Duration::from_secs(25);
/// What a call gets at least, so that long work goes on while its services answer.
const LEAST: Duration = Duration::from_secs(5);
/// Leaves time to answer without the service, and to write the trail.
pub(crate) const CALLS_WITHIN: Duration = Duration::from_secs(20);
/// Stalls closer together than this are one. It spans the pause before a retry, and the time to see that stall too.
const GAP: Duration = Duration::from_secs(10);
/// Longer than one lost connection takes to be noticed.
const LASTING: Duration = Duration::from_secs(SILENCE + 2);

/// For each service, when its last stall began, and when it was last seen to go on.
static STALLS: Mutex<BTreeMap<&str, (Instant, Instant)>> = Mutex::new(BTreeMap::new());
static WAS_MISSED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: Cell<Option<Deadline>> = const { Cell::new(None) };
}

#[derive(Debug, Clone, Copy)]
pub struct Deadline {
    began: Instant,
}

impl Deadline {
    pub fn start() -> Self {
        Self { began: Instant::now() }
    }

    /// For time that the caller took.
    #[must_use]
    pub fn later_by(self, time: Duration) -> Self {
        Self { began: self.began + time }
    }

    /// Once it has passed while a service is stalled, that service's name.
    pub async fn missed(self) -> &'static str {
        tokio::time::sleep_until((self.began + ANSWER_WITHIN).into()).await;
        loop {
            let is_stalled = |(began, seen): &(Instant, Instant)| seen.elapsed() < GAP && *seen - *began >= LASTING;
            let stalled = locked(&STALLS).iter().find(|(_, stall)| is_stalled(stall)).map(|(service, _)| *service);
            if let Some(service) = stalled {
                tracing::error!("a request is given up, as {service} does not answer");
                WAS_MISSED.store(true, Relaxed);
                return service;
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

/// Whether this process has given up a request, whose work may still go on.
pub fn was_missed() -> bool {
    WAS_MISSED.load(Relaxed)
}

pub(crate) fn current() -> Option<Deadline> {
    CURRENT.get()
}

/// Does `work` under that deadline.
pub fn under<T>(deadline: Option<Deadline>, work: impl FnOnce() -> T) -> T {
    struct Outer(Option<Deadline>);

    impl Drop for Outer {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }

    let _outer = Outer(CURRENT.replace(deadline));
    work()
}

/// How long a call may take that would otherwise get `usual`.
pub fn allow(usual: Duration) -> Duration {
    current().map_or(usual, |it| usual.min(CALLS_WITHIN.saturating_sub(it.began.elapsed()).max(LEAST)))
}

/// A call has heard nothing from `service` for this long.
pub(crate) fn note_stall(service: &'static str, silence: Duration) {
    let (mut stalls, now) = (locked(&STALLS), Instant::now());
    let earlier = stalls.get(service).filter(|(_, seen)| seen.elapsed() < GAP).map(|(began, _)| *began);
    let began = now.checked_sub(silence).unwrap_or(now);
    stalls.insert(service, (earlier.map_or(began, |it| it.min(began)), now));
}
