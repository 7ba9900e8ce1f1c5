//! What a serving emitter does on its own: each built-in control once in its slot, and the upkeep of the logs' locks.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail};
use jiff::tz::TimeZone;
use tickmark_archive::Archive;
use tickmark_emitter::Emitter;
use tickmark_evidence::{
    LogName, Time,
    health::BuiltIn,
    run::Run,
    time::{DAY, HOUR, Window},
};

use super::{SAMPLE, outcomes, seal, seal_verification};
use crate::{home::Home, supervisor::Supervisor};

const LOOK_EVERY: Duration = Duration::from_secs(300);
/// How long one emitter has for a job before another takes it over: for a daily one, and for one on every lock.
const DAILY_LEASE: i64 = 6 * HOUR;
const LONG_LEASE: i64 = DAY;
/// How many runs a slot gets while each leaves something unchecked. The lease is the pause between them.
const ATTEMPTS: usize = 3;

/// The daily checks have a thread each, so that days of reading locks hold up neither.
pub fn watch(supervisor: &Supervisor, home: Home, start_after: Duration) {
    let home = Arc::new(home);
    let locks = home.bucket.as_ref().map(|_| ("lock checks", vec![BuiltIn::SomeLocks, BuiltIn::AllLocks]));
    let integrity = home.config.health.daily_verify.then(|| ("verification", vec![BuiltIn::Integrity]));
    for (name, controls) in [integrity, Some(("posture check", vec![BuiltIn::Posture])), locks].into_iter().flatten() {
        let (home, emitter) = (home.clone(), home.emitter());
        let mut extended_on = None;
        supervisor.repeat(name, start_after, LOOK_EVERY, move || {
            let today = Some(emitter.now().date_in(&TimeZone::UTC));
            // First, or the checks would find short what is about to be extended. Daily, as it reads every definition.
            if controls[0].is_of_locks() && extended_on != today {
                match extend_if_due(&home, &emitter) {
                    Ok(()) => extended_on = today,
                    Err(error) => tracing::warn!("extending the logs' locks failed and will be tried again: {error:#}"),
                }
            }
            for control in &controls {
                if let Err(error) = run_if_due(&home, &emitter, *control) {
                    tracing::warn!("the check {} failed and will be tried again: {error:#}", control.id());
                }
            }
        });
    }
}

/// Its slots are days, months or years in UTC.
fn slot_of(control: BuiltIn, time: Time) -> String {
    let pattern = match control {
        BuiltIn::Integrity | BuiltIn::Posture => "%Y-%m-%d",
        BuiltIn::SomeLocks => "%Y-%m",
        BuiltIn::AllLocks => "%Y",
    };
    time.date_in(&TimeZone::UTC).strftime(pattern).to_string()
}

fn is_due(archive: &Archive, control: BuiltIn, now: Time) -> Result<bool> {
    let Some(view) = archive.signed(&LogName::Control(control.id()))? else { return Ok(true) };
    let days = if control.is_of_locks() { 366 } else { 1 };
    let mut runs = view.log.concerning::<Run>(Window { start: now.plus(-days * DAY), end: Time::MAX })?.bodies;
    runs.retain(|run| slot_of(control, run.body.time) == slot_of(control, now));
    // What `doctor` cannot check is seldom a passing fault.
    let is_whole = |run: &Run| control == BuiltIn::Posture || run.counts.exception == 0;
    Ok(runs.len() < ATTEMPTS && !runs.iter().any(|run| is_whole(&run.body)))
}

fn run_if_due(home: &Home, emitter: &Emitter, control: BuiltIn) -> Result<()> {
    let (archive, began) = (emitter.archive(), emitter.now());
    let slot = slot_of(control, began);
    let lease = if control == BuiltIn::AllLocks { LONG_LEASE } else { DAILY_LEASE };
    if !is_due(archive, control, began)? || !emitter.take_turn(&format!("{}/{slot}", control.id().lower()), lease)? {
        return Ok(());
    }
    let broke = |error: tickmark_archive::Error| {
        tracing::error!("the check {} broke off: {error}", control.id());
        outcomes::of_breakdown(began)
    };
    let run = match (control, &home.bucket) {
        (BuiltIn::Integrity, _) => match archive.verify_due(&*home.index, home.config.health.daily_at_least) {
            Ok(mut report) => {
                seal_verification(home, &mut report, began)?;
                if report.findings.iter().any(|it| it.kind.is_of_the_index()) {
                    archive.rebuild_if_broken(&*home.index)?;
                }
                return Ok(());
            }
            Err(error) => broke(error),
        },
        (BuiltIn::Posture, _) => outcomes::of_doctor(&crate::doctor::checks(home, None), began),
        (_, Some(bucket)) => {
            let report =
                archive.check_locks(&**bucket, (control == BuiltIn::SomeLocks).then_some(SAMPLE), began, &|_| ());
            let unread = report.iter().flat_map(|it| it.unchecked.first());
            unread.for_each(|why| tracing::warn!("locks went unread: {why}"));
            report.map_or_else(broke, |report| outcomes::of_locks(&report, began))
        }
        (_, None) => return Ok(()),
    };
    seal(home, control, run)
}

fn extend_if_due(home: &Home, emitter: &Emitter) -> Result<()> {
    let Some(bucket) = &home.bucket else { return Ok(()) };
    let Some((until, changed)) = emitter.extend_logs_if_due(bucket, LONG_LEASE)? else { return Ok(()) };
    if let Some(why) = changed.failures.first() {
        bail!("{} locks were not extended; the first: {why}", changed.failed);
    }
    tracing::info!("extended {} locks of the logs to {until}", changed.changed);
    Ok(())
}
