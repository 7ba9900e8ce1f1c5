//! Background work. A task that ends or panics is logged and started again, and until then the process is not ready.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use tickmark_archive::locked;

/// The pause before a restart doubles from the first to the last, so a task that keeps dying is mostly down.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LAST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default)]
pub struct Task {
    pub is_down: bool,
    pub deaths: u64,
}

#[derive(Clone, Default)]
pub struct Supervisor(Arc<Mutex<BTreeMap<&'static str, Task>>>);

impl Supervisor {
    /// Gives `work`, which should never return, a thread of its own.
    pub fn keep(&self, name: &'static str, mut work: impl FnMut() + Send + 'static) {
        let tasks = self.0.clone();
        let update = move |change: fn(Task) -> Task| {
            let mut tasks = locked(&tasks);
            let task = tasks.entry(name).or_default();
            *task = change(*task);
        };
        update(|task| task);
        thread::spawn(move || {
            let mut pause = Duration::ZERO;
            loop {
                let began = Instant::now();
                let _ = catch_unwind(AssertUnwindSafe(&mut work));
                update(|task| Task { is_down: true, deaths: task.deaths + 1 });
                pause =
                    if began.elapsed() > LAST_PAUSE { FIRST_PAUSE } else { (2 * pause).clamp(FIRST_PAUSE, LAST_PAUSE) };
                tracing::error!("the task {name:?} died, and starts again in {} s", pause.as_secs());
                thread::sleep(pause);
                update(|task| Task { is_down: false, ..task });
            }
        });
    }

    /// Does `round` after `first`, and then after each `pause`.
    pub fn repeat(
        &self,
        name: &'static str,
        mut first: Duration,
        pause: Duration,
        mut round: impl FnMut() + Send + 'static,
    ) {
        self.keep(name, move || {
            thread::sleep(std::mem::take(&mut first));
            loop {
                round();
                thread::sleep(pause);
            }
        });
    }

    pub fn tasks(&self) -> BTreeMap<&'static str, Task> {
        locked(&self.0).clone()
    }

    pub fn down(&self) -> Vec<&'static str> {
        self.tasks().into_iter().filter(|(_, task)| task.is_down).map(|(name, _)| name).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_task_that_panics_is_down_until_it_is_started_again() {
        let (supervisor, (started, starts), (order, orders)) =
            (Supervisor::default(), mpsc::channel(), mpsc::channel());
        supervisor.keep("trail", move || {
            started.send(()).unwrap();
            orders.recv().map_or_else(|_| thread::park(), |()| panic!("as ordered"));
        });
        starts.recv().unwrap();
        assert!(supervisor.down().is_empty());
        order.send(()).unwrap();
        while supervisor.tasks()["trail"].deaths == 0 {
            thread::yield_now();
        }
        assert_eq!(supervisor.down(), ["trail"]);
        starts.recv().unwrap();
        assert!(supervisor.down().is_empty());
    }
}
