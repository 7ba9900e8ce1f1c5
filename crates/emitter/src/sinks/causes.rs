//! What raises an alert: a run that did not pass, a missed slot, a finding, a witness's refusal.

use std::collections::BTreeSet;

use tickmark_archive::{
    CatalogView, Error, Result, Snapshot,
    verify::{Kind, Verification},
    witness::{REFUSAL_ADVICE, Refused},
};
use tickmark_evidence::{
    ControlId, Digest, LogName, Time,
    entry::Sealed,
    record::{CheckResult, Count},
    run::{Counts, Run},
    schedule::{Schedule, Slot},
    time::{DAY, HOUR, Window},
};

use super::{
    Sinks,
    alert::{Alert, LISTED, Severity, listing},
};

/// Longer than any slot with a grace of any use.
const LONGEST_WAIT: i64 = 1000 * DAY;
/// How long a job is taken to have run that crashed, and whose end nobody gave.
const LONGEST_JOB: i64 = 2 * DAY;

impl Sinks {
    /// `None` for a pass, a run outside production, and a back-fill.
    pub(super) fn failure(&self, sealed: &Sealed<Run>, schedule: &Schedule) -> Option<Alert> {
        let run = &sealed.body;
        if run.result == CheckResult::Pass || !run.is_production() || self.is_backfill(sealed, schedule) {
            return None;
        }
        let Counts { pass, fail, warn, exception } = run.counts;
        let counts = [(fail, "failed"), (warn, "warned"), (exception, "gave no verdict"), (pass, "passed")];
        let counts: Vec<_> = counts.iter().filter(|it| it.0 > 0).map(|(n, what)| format!("{n} {what}")).collect();
        let (severity, what) = match (fail, exception) {
            (1.., _) => (Severity::Error, "failed"),
            (_, 1..) => (Severity::Error, "gave no verdict"),
            _ => (Severity::Warning, "warned"),
        };
        let mut lines = about(schedule);
        lines.push(format!("Run of {} at {}. Checks: {}.", run.source, run.time, counts.join(", ")));
        // The alert matters more than its details.
        lines.extend(listing(self.not_passed(run).unwrap_or_default(), run.counts.total() - u64::from(pass)));
        Some(Alert {
            key: format!("run/{}", run.identity),
            title: format!("{} {what} in the run of {}", run.control_id, run.time),
            severity,
            lines,
            link: Some(self.link_to(sealed)),
        })
    }

    pub(super) fn refusal(&self, it: &Refused) -> Alert {
        let theirs = it.theirs.map(|size| format!(", and has seen {size}")).unwrap_or_default();
        Alert {
            key: format!("refusal/{}/{}", it.entry, it.at),
            title: format!("A witness refused the evidence archive at {}, as it has seen another history", it.at),
            severity: Severity::Critical,
            lines: vec![
                format!("{} was sent a catalog of {} entries{theirs}.", it.name, it.size),
                format!("To do: {REFUSAL_ADVICE}."),
            ],
            link: Some(format!("{}/health", self.portal_url)),
        }
    }

    pub(super) fn link_to(&self, run: &Sealed<Run>) -> String {
        format!("{}/controls/{}/runs/{}", self.portal_url, run.body.control_id, run.index)
    }

    fn is_backfill(&self, Sealed { body: run, sealed_at, .. }: &Sealed<Run>, schedule: &Schedule) -> bool {
        // A check of every lock may take days.
        if run.control_id.is_built_in() {
            return false;
        }
        // A scheduler names a slot by its start, and runs it once it has ended.
        let end = |named: Time| schedule.slot_across(named.plus(1)).map_or(named.plus(DAY), |slot| slot.end);
        let due = run.scheduled_for.map_or(run.time, |named| run.time.min(end(named)));
        let overdue = sealed_at.second() - due.second() - i64::from(self.settings.backfill_after_hours) * HOUR;
        // A run that cannot be read is better reported than taken for a back-fill.
        overdue > 0 && self.lasted(run).is_ok_and(|seconds| seconds < overdue)
    }

    /// Seconds from the run's time to its end, as far as its records tell.
    fn lasted(&self, run: &Run) -> Result<i64> {
        let manifest = run.open_manifest(&self.archive.get_sealed(&run.manifest)?)?;
        let Some(listed) = manifest.records.iter().find(|it| it.result != CheckResult::Pass) else { return Ok(0) };
        let record = self.record(run, listed)?;
        let is_crash = manifest.original_sha256.is_none() && !run.adopted;
        // A checkpoint of Great Expectations gives no duration, but the time at which it came to each batch.
        let read_at = record.input_state.snapshot_at.map_or(run.time, |at| at.max(run.time));
        let seconds = |duration: Option<Count>| duration.map(|it| it.0.div_ceil(1000).cast_signed());
        Ok(match seconds(record.engine.duration_ms) {
            Some(whole) => whole,
            None if is_crash => LONGEST_JOB,
            None => read_at.second() - run.time.second() + seconds(record.duration_ms).unwrap_or(0),
        })
    }

    fn not_passed(&self, run: &Run) -> Result<Vec<String>> {
        let manifest = run.open_manifest(&self.archive.get_sealed(&run.manifest)?)?;
        let listed = manifest.records.iter().filter(|it| it.result != CheckResult::Pass).take(LISTED);
        let name = |listed| {
            let rule = self.record(run, listed)?.rule;
            Ok(rule.column.map_or_else(|| rule.name.clone(), |column| format!("{} ({column})", rule.name)))
        };
        listed.map(name).collect()
    }

    /// One alert for all the slots among `due` that have no run.
    pub(super) fn missed(
        &self,
        control: &ControlId,
        log: &Snapshot,
        schedule: &Schedule,
        mut due: Vec<Slot>,
    ) -> Result<Option<Alert>> {
        let (Some(first), Some(last)) = (due.first(), due.last()) else { return Ok(None) };
        let runs = log.concerning::<Run>(Window { start: first.start, end: last.end })?;
        if let Some(why) = runs.damage {
            return Err(Error::Damaged(why));
        }
        let runs = runs.bodies.iter().map(|it| &it.body).filter(|run| run.is_production());
        let times: BTreeSet<_> = runs.map(Run::slot_time).collect();
        due.retain(|slot| times.range(slot.start..slot.end).next().is_none());
        let Some(first) = due.first() else { return Ok(None) };
        let mut lines = about(schedule);
        lines.extend(listing(due.iter().map(|it| format!("No run from {} to {}", it.start, it.end)), due.len() as u64));
        Ok(Some(Alert {
            key: format!("missed/{control}/{}", first.start),
            title: match due.len() {
                1 => format!("{control} missed its slot of {}", first.start),
                count => format!("{control} missed {count} slots from {}", first.start),
            },
            severity: Severity::Error,
            lines,
            link: Some(format!("{}/controls/{control}/population", self.portal_url)),
        }))
    }
}

fn about(schedule: &Schedule) -> Vec<String> {
    schedule.latest().map(|it| format!("{} (owner: {})", it.title, it.owner)).into_iter().collect()
}

/// The slots whose deadline passed from `from` to `now`, but for those that were over before they were registered.
pub fn slots_due(schedule: &Schedule, from: Time, now: Time) -> Vec<Slot> {
    let starting = |back: i64| schedule.slots(Window { start: from.plus(-back), end: now });
    let mut back = HOUR;
    while back < LONGEST_WAIT && starting(back).next().is_none_or(|(slot, _)| slot.deadline >= from) {
        back *= 2;
    }
    let due = starting(back)
        .filter(|(slot, term)| (from..now).contains(&slot.deadline) && term.definition.sealed_at < slot.end);
    due.map(|(slot, _)| slot).collect()
}

/// An alert if some finding is neither explained nor among `told`; and what has then been told.
pub fn findings(
    catalog: &CatalogView,
    found: &Verification,
    told: &BTreeSet<String>,
) -> (Option<Alert>, BTreeSet<String>) {
    let is_explained = |id: &String| catalog.explanations.iter().any(|it| it.body.finding_id == *id);
    // A refusal has an alert of its own.
    let refused = Kind::WitnessRefused.to_string();
    let listed: Vec<_> = found.listed.iter().filter(|it| !is_explained(&it.id) && it.kind != refused).collect();
    let unlisted = found.findings.saturating_sub(found.listed.len() as u64);
    let more = (unlisted > 0).then(|| format!("{unlisted} more"));
    let open: BTreeSet<_> = listed.iter().map(|it| it.id.clone()).chain(more).collect();
    let count = listed.len() as u64 + unlisted;
    let mut lines = listing(listed.iter().map(|it| format!("{} {}", it.kind, it.subject)), count);
    lines.push("`tickmark verify` lists all that is wrong.".into());
    let alert = Alert {
        key: format!("findings/{}", Digest::of(open.iter().map(String::as_str).collect::<String>())),
        title: format!("The evidence archive has {count} finding{}", if count == 1 { "" } else { "s" }),
        severity: Severity::Critical,
        lines,
        link: None,
    };
    ((!open.is_subset(told)).then_some(alert), open)
}

pub fn damage(log: &LogName, why: &str) -> Alert {
    Alert {
        key: format!("damaged/{log}"),
        title: format!("The evidence archive's log {log} is damaged"),
        severity: Severity::Critical,
        lines: vec![why.into(), "`tickmark verify` lists all that is wrong.".into()],
        link: None,
    }
}
