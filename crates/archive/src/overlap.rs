//! Doing things side by side. Work that `waits` for the network borrows from the process's waiting threads. Other work
//! shares the cores, in rayon's global pool.
//!
//! A waiter is lent to one caller at a time, and a caller that gets none does the work itself. So nothing queues behind
//! another caller's requests, and calls may nest to any depth and under any lock.

use std::{
    convert::Infallible,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

use crate::{deadline, locked};

/// Enough to ask about every control of a large company, or sign a large run's records, in one round trip.
/// At 180 ms for each, some 530 requests a second: far below KMS's quotas.
const REQUESTS_AT_ONCE: usize = 96;
/// Each may have a hundred requests under way, and each request takes a file descriptor.
const BATCHES_AT_ONCE: usize = 8;
/// For the whole process: two callers at full width, and many pages beside them.
const WAITERS: usize = 256;

/// How many waiters were started, and those that are idle.
static WAITING: Mutex<(usize, Vec<ThreadPool>)> = Mutex::new((0, Vec::new()));

/// A pool of one, as the threads of a larger one take up strangers' work while they wait for their own.
fn borrow_waiter() -> Option<ThreadPool> {
    let (started, idle) = &mut *locked(&WAITING);
    if idle.is_empty() && *started < WAITERS {
        idle.push(ThreadPoolBuilder::new().num_threads(1).thread_name(|_| "waiter".into()).build().ok()?);
        *started += 1;
    }
    idle.pop()
}

fn beside<A: Send, B>(waiter: ThreadPool, theirs: impl FnOnce() -> A + Send, ours: impl FnOnce() -> B) -> (A, B) {
    let mut first = None;
    let second = waiter.in_place_scope(|scope| {
        scope.spawn(|_| first = Some(theirs()));
        ours()
    });
    locked(&WAITING).1.push(waiter);
    (first.unwrap_or_else(|| unreachable!("a scope ends after its work")), second)
}

pub(crate) fn both<A: Send, B: Send>(
    waits: bool,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let due = deadline::current();
    let (first, second) = (|| deadline::under(due, first), || deadline::under(due, second));
    // What does not wait is over before another thread would wake.
    match waits.then(borrow_waiter).flatten() {
        Some(waiter) => beside(waiter, first, second),
        None => (first(), second()),
    }
}

/// Takes steps on up to `width` threads, until `step` has no more. It asks for help again after each.
fn spread(width: usize, step: &(dyn Fn() -> bool + Sync)) {
    loop {
        if let Some(waiter) = (width > 1).then(borrow_waiter).flatten() {
            beside(waiter, || spread(width / 2, step), || spread(width - width / 2, step));
            return;
        }
        if !step() {
            return;
        }
    }
}

/// How many items are under way at once, if they wait.
#[derive(Debug, Clone, Copy)]
pub struct Overlap(Option<usize>);

/// For items that each make one request at a time.
pub fn requests(waits: bool) -> Overlap {
    Overlap(waits.then_some(REQUESTS_AT_ONCE))
}

/// For items that each make many requests at once, or hold much memory.
pub fn batches(waits: bool) -> Overlap {
    Overlap(waits.then_some(BATCHES_AT_ONCE))
}

impl Overlap {
    /// Keeps the items' order, and starts nothing more after a failure.
    pub fn try_map<'a, T: Sync, U: Send, E: Send>(
        self,
        items: &'a [T],
        work: impl Fn(&'a T) -> Result<U, E> + Sync,
    ) -> Result<Vec<U>, E> {
        if items.len() < 2 {
            return items.iter().map(work).collect();
        }
        let due = deadline::current();
        let work = |item| deadline::under(due, || work(item));
        let Some(width) = self.0.filter(|_| !is_apart()) else {
            return items.par_iter().with_max_len(1).map(&work).collect();
        };
        let (next, done) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        spread(width.min(items.len()), &|| {
            let at = next.fetch_add(1, Relaxed);
            let Some(item) = items.get(at) else { return false };
            let outcome = work(item).inspect_err(|_| next.store(items.len(), Relaxed));
            locked(&done).push((at, outcome));
            true
        });
        let mut done = locked(&done);
        done.sort_by_key(|(at, _)| *at);
        done.drain(..).map(|(_, outcome)| outcome).collect()
    }

    pub fn map<'a, T: Sync, U: Send>(self, items: &'a [T], work: impl Fn(&'a T) -> U + Sync) -> Vec<U> {
        let Ok(done) = self.try_map(items, |item| Ok::<_, Infallible>(work(item)));
        done
    }
}

static APART_ON_CORES: OnceLock<Option<ThreadPool>> = OnceLock::new();
static APART_WAITING: OnceLock<Option<ThreadPool>> = OnceLock::new();

/// For hours of work, which must take neither the waiters nor the global pool from runs and pages.
pub(crate) fn apart<T: Send>(waits: bool, work: impl FnOnce() -> T + Send) -> T {
    // To rayon, no threads means one for each core.
    let (pool, threads) = if waits { (&APART_WAITING, REQUESTS_AT_ONCE) } else { (&APART_ON_CORES, 0) };
    match pool.get_or_init(|| ThreadPoolBuilder::new().num_threads(threads).build().ok()) {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

fn is_apart() -> bool {
    APART_WAITING.get().and_then(|pool| pool.as_ref()?.current_thread_index()).is_some()
}

#[cfg(test)]
mod tests {
    use std::{collections::HashSet, sync::Barrier, thread, time::Duration};

    use super::*;

    /// One test, as the waiters are the process's.
    #[test]
    fn waiters_overlap_are_bounded_and_nest_under_a_lock() {
        let (items, together) = (Vec::from_iter(0..REQUESTS_AT_ONCE), Barrier::new(REQUESTS_AT_ONCE));
        let meet = |item: &usize| {
            together.wait();
            *item
        };
        assert_eq!(requests(true).map(&items, meet), items);

        let (threads, turn) = (Mutex::new(HashSet::new()), Mutex::new(()));
        let wait = |item: &usize| {
            locked(&threads).insert(thread::current().id());
            thread::sleep(Duration::from_micros(200));
            *item
        };
        let sums = requests(true).map(&items, |_| {
            let before = requests(true).map(&items, wait);
            let _turn = locked(&turn);
            let (ours, theirs) = both(true, || batches(true).map(&before[..9], wait), || wait(&1));
            ours.iter().sum::<usize>() + theirs
        });
        assert_eq!(sums, [37; REQUESTS_AT_ONCE]);
        assert!(locked(&threads).len() <= WAITERS + 1);

        let (many, started) = (Vec::from_iter(0..100_000), AtomicUsize::new(0));
        let fail = |item: &usize| {
            started.fetch_add(1, Relaxed);
            if wait(item) == 3 { Err(3) } else { Ok(()) }
        };
        assert_eq!(batches(true).try_map(&many, fail), Err(3));
        assert!(started.into_inner() < many.len());
    }
}
