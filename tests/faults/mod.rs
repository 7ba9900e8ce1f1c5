//! Each fault, judged by one [`Oracle`]. `TICKMARK_SEED` chooses other moments, orders and victims.

mod calls;
pub mod clock;
mod disk;
mod hangs;
mod index;
mod kills;
mod oracle;
mod outages;
mod races;
mod relay;
mod unsigned;

use std::{env, thread, time::Duration};

use oracle::Oracle;
use serde_json::Value;
use tickmark_evidence::Digest;

use crate::support::{Home, hour, plain};

fn setting(name: &str, usual: u64) -> u64 {
    env::var(name).map_or(usual, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Numbers that follow from the seed.
struct Dice(Digest);

impl Dice {
    fn new(purpose: &str) -> Self {
        let seed = setting("TICKMARK_SEED", 1);
        println!("TICKMARK_SEED={seed}");
        Self(Digest::of(format!("{seed} {purpose}")))
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0 = Digest::of(self.0.0);
        u32::from_be_bytes(self.0.0[..4].try_into().unwrap()) as usize % limit
    }

    fn part_of(&mut self, whole: Duration) -> Duration {
        whole.mul_f64(self.below(1000) as f64 / 1000.0)
    }
}

/// The nth run of a control. Its time tells it from every other.
fn run(control: &str, n: usize) -> Value {
    plain(control, &hour(n), &["pass", "fail"])
}

/// The same in a file.
fn file(home: &Home, control: &str, n: usize) -> String {
    home.write(&format!("runs/{control}-{n:04}.json"), run(control, n).to_string())
}

#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let pause = || thread::sleep(Duration::from_millis(100));
    (0..1200).find_map(|_| look().or_else(|| (pause(), None).1)).expect("it did not happen in two minutes")
}

fn at_once(steps: &[&(dyn Fn() + Sync)]) {
    side_by_side(steps, |step| step());
}

/// Waiting for timeouts takes no core.
pub fn side_by_side<T: Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    thread::scope(|scope| {
        for case in cases {
            scope.spawn(|| test(case));
        }
    });
}
