//! Incidents, and the files of the follow-ups that answer them.

use std::collections::BTreeMap;

use tickmark_evidence::{
    ControlId,
    entry::Sealed,
    follow_up::FollowUp,
    incident::Incident,
    population::{ItemStatus, Population},
    run::{Attachment, Run},
};

use crate::{Control, Error, Result, Stream};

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

impl Control<'_> {
    pub fn incident_row(&self, population: &Population, incident: Incident) -> Result<IncidentRow> {
        self.row_by(&population.runs, incident)
    }

    pub(crate) fn row_by(&self, runs: &BTreeMap<u64, Sealed<Run>>, incident: Incident) -> Result<IncidentRow> {
        let checks = match self.archive().failed_checks(runs, &incident) {
            Err(tickmark_archive::Error::Damaged(why)) => Err(why),
            checks => Ok(checks?),
        };
        Ok(IncidentRow { control: self.id.clone(), incident, checks })
    }

    pub fn follow_up(&self, entry: u64) -> Result<FollowUp> {
        self.check_shown::<FollowUp>(entry)?;
        self.check_intact()?;
        Ok(self.view.log.body::<FollowUp>(entry)?.body)
    }

    /// Its name and its bytes.
    pub fn follow_up_attachment(&self, entry: u64) -> Result<(Attachment, Stream)> {
        let attachment = self.follow_up(entry)?.attachment.ok_or(Error::NotFound)?;
        Ok(self.archive().open_attachment(None, &attachment).map(|bytes| (attachment, bytes))?)
    }
}
