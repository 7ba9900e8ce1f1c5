//! Doing things side by side. Work that `waits` for the network gets threads of its own; other work shares the cores.

use rayon::{ThreadPoolBuilder, prelude::*};

use crate::Result;

/// Enough to ask about every control of a large company in one round trip.
const WAITERS: usize = 96;

/// The threads are new each time, so that no run and no page queues behind another's requests.
fn on_threads<T: Send>(waits: bool, count: usize, work: impl FnOnce() -> T + Send) -> T {
    match waits.then(|| ThreadPoolBuilder::new().num_threads(count).build().ok()).flatten() {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

pub(crate) fn both<A: Send, B: Send>(
    waits: bool,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    on_threads(waits, 2, || rayon::join(first, second))
}

/// Keeps the items' order, and starts nothing more after a failure.
pub(crate) fn each<T: Sync, U: Send>(
    waits: bool,
    items: &[T],
    work: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    if items.len() < 2 {
        return items.iter().map(work).collect();
    }
    on_threads(waits, items.len().min(WAITERS), || items.par_iter().with_max_len(1).map(&work).collect())
}
