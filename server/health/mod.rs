//! Tickmark's checks of its own archive, sealed as runs of the built-in controls.

pub mod outcomes;
mod schedule;

use anyhow::{Context, Result};
pub use schedule::watch;
use serde::Deserialize;
use tickmark_archive::verify::Report;
use tickmark_emitter::HealthRun;
use tickmark_evidence::{Time, health::BuiltIn, time::MINUTE};

use crate::home::{Home, Length};

/// The size of the monthly sample of locks.
pub const SAMPLE: usize = 100;

/// The `[health]` table of `tickmark.toml`.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Who answers a failed or missed check.
    pub owner: String,
    /// How long `serve` waits before its first checks.
    pub start_after: Length,
    /// Whether `serve` checks each day what is new, and a share of the rest.
    pub daily_verify: bool,
    /// That share is about this many records and entries or more, so a smaller archive is checked whole.
    pub daily_at_least: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            owner: "nobody@tickmark.invalid".into(),
            start_after: Length(5 * MINUTE),
            daily_verify: true,
            daily_at_least: 5000,
        }
    }
}

pub fn seal(home: &Home, control: BuiltIn, run: HealthRun) -> Result<()> {
    let owner = home.config.health.owner.trim().to_lowercase();
    let sealed = home.emitter().seal_health(control, &owner, &[run]);
    sealed.map(drop).with_context(|| format!("the outcome could not be sealed as a run of {}", control.id()))
}

/// In the catalog, and as a run. Neither waits on the other's failure.
pub fn seal_verification(home: &Home, report: &mut Report, began: Time) -> Result<()> {
    let summary = home.emitter().seal_verification(report, began, home.config.health.daily_at_least);
    let run = seal(home, BuiltIn::Integrity, outcomes::of_verify(report, began));
    summary.context("the outcome could not be sealed").and(run)
}
