//! Searches and records take turns where they wait for no network. More at once than the cores can serve would each
//! hold a thread and its memory, and answer no sooner.

use std::{num::NonZero, sync::Arc, thread};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::routes::Route;
use crate::home::Home;

/// Enough to keep a core busy while others wait for the disk.
const TURNS_PER_CORE: usize = 3;

/// Apart, so that searches which wait for the index hold up no record.
pub struct Lanes {
    records: Option<Arc<Semaphore>>,
    searches: Option<Arc<Semaphore>>,
}

impl Lanes {
    pub fn new(home: &Home) -> Self {
        let turns = TURNS_PER_CORE * thread::available_parallelism().map_or(1, NonZero::get);
        let lane = || (home.bucket.is_none() && home.index.file().is_some()).then(|| Arc::new(Semaphore::new(turns)));
        Self { records: lane(), searches: lane() }
    }

    /// `None`, at once, for a route that takes no turns.
    pub async fn turn(&self, route: &Route) -> Option<OwnedSemaphorePermit> {
        let lane = match route.path {
            "/records/{id}" | "/api/v1/evidence/{id}" | "/api/v1/evidence/{id}/proof" => &self.records,
            "/search" | "/api/v1/evidence" => &self.searches,
            _ => return None,
        };
        lane.clone()?.acquire_owned().await.ok()
    }
}
