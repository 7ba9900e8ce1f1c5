//! The last weeks of the archive's own daily checks, as fictional as the rest. One day has none.

use anyhow::Result;
use tickmark_archive::verify::Report;
use tickmark_emitter::Emitter;
use tickmark_evidence::{
    Time,
    health::BuiltIn,
    time::{DAY, HOUR},
};

use crate::{health::outcomes, home::Home};

const DAYS: i64 = 40;
const MISSED_DAYS_AGO: i64 = 12;

/// Seals the checks of the nights in `since..until`. `records_by` counts the records that were sealed by a time.
pub fn seal(
    home: &Home,
    emitter: &Emitter,
    (since, until): (Time, Time),
    now: Time,
    records_by: impl Fn(Time) -> u64,
) -> Result<()> {
    let midnight = now.plus(-(now.second() % DAY));
    let nights = (1..=DAYS).rev().filter(|ago| *ago != MISSED_DAYS_AGO).map(|ago| midnight.plus(HOUR - ago * DAY));
    let nights: Vec<_> = nights.filter(|it| (since..until).contains(it)).collect();
    let Some(first) = nights.first() else { return Ok(()) };
    let posture = crate::doctor::checks(home, None);
    let verified = |at: &Time| outcomes::of_verify(&Report { records: records_by(*at), ..Report::default() }, *at);
    let runs: [Vec<_>; 2] =
        [nights.iter().map(verified).collect(), nights.iter().map(|at| outcomes::of_doctor(&posture, *at)).collect()];
    for (control, runs) in [BuiltIn::Integrity, BuiltIn::Posture].into_iter().zip(runs) {
        // The control is registered with its first run, and nothing is sealed before the entry ahead of it.
        for (at, runs) in [(*first, &runs[..1]), (until, &runs[1..])] {
            emitter.archive().clock.set(at.plus(60).min(until));
            emitter.seal_health(control, &home.config.health.owner, runs)?;
        }
    }
    Ok(())
}
