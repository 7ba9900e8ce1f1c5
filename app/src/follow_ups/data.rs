//! An incident, with the checks that it is about.

use tickmark_evidence::{ControlId, incident::Incident, population::ItemStatus};

/// A line names so many checks, and counts the rest.
const NAMED_CHECKS: usize = 3;

pub struct IncidentRow {
    pub control: ControlId,
    pub incident: Incident,
    /// The names of those that did not pass, or the damage that hides them.
    pub checks: Result<Vec<String>, String>,
}

impl IncidentRow {
    /// The checks that failed, and what is lacking.
    pub fn details(&self) -> String {
        let first = &self.incident.first;
        let checks = match &self.checks {
            Ok(checks) => checks,
            Err(why) => return format!("its evidence is damaged, as {why}"),
        };
        let more = checks.len().checked_sub(NAMED_CHECKS).filter(|n| *n > 0).map(|n| format!("and {n} more"));
        let gaps = first.missing.iter().map(|it| format!("lacks {it}"));
        let missed = (first.status == ItemStatus::Missed).then(|| "No run was sealed".into());
        let words: Vec<_> = checks.iter().take(NAMED_CHECKS).cloned().chain(more).chain(gaps).chain(missed).collect();
        words.join("; ")
    }
}
