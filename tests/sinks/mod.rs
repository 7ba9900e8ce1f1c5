//! The sinks. Every address here is on loopback.

pub mod alerts;
mod kafka;
mod lineage;
mod refusals;

use std::{thread, time::Duration};

use serde_json::{Value, json};
use tickmark_archive::Clock;

use crate::{
    scripted::{Scripted, says},
    support::*,
};

/// A run that started this many hours ago.
pub fn run(control: &str, hours_ago: i64, results: &[&str]) -> Value {
    plain(control, &Clock::default().now().plus(-3600 * hours_ago).to_string(), results)
}

pub fn accepting() -> Scripted {
    Scripted::in_turn(vec![says(202, json!({}))])
}

#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    assert!((0..600).any(|_| holds() || {
        thread::sleep(Duration::from_millis(100));
        false
    }));
}
