//! What a sender is told. The command line's JSON and the API's answer are this.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tickmark_evidence::{CdeId, ControlId, Time, record::CheckResult, run::Counts};

use crate::{Plan, PlannedRun, Why};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub runs: Vec<SealedRun>,
    /// In a dry run, where each check would go.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<RoutedCheck>,
    pub warnings: BTreeSet<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RoutedCheck {
    pub control_id: ControlId,
    pub cde_id: CdeId,
    pub why: Why,
    pub name: String,
    pub dataset: Option<String>,
    pub column: Option<String>,
    pub result: CheckResult,
    pub severity: Option<String>,
}

impl Receipt {
    pub fn dry_run(plan: &Plan) -> Self {
        let records = plan.runs.iter().flat_map(|run| run.records.iter().zip(&run.reasons));
        let checks = records.map(|(record, why)| RoutedCheck {
            control_id: record.control_id.clone(),
            cde_id: record.cde_id.clone(),
            why: *why,
            name: record.rule.name.clone(),
            dataset: record.input_state.dataset_fqn.clone(),
            column: record.rule.column.clone(),
            result: record.result,
            severity: record.rule.severity.clone(),
        });
        Self {
            runs: plan.runs.iter().map(Into::into).collect(),
            checks: checks.collect(),
            warnings: plan.warnings.clone(),
        }
    }

    /// Takes the plan's runs from what [`crate::Emitter::seal`] returned. Also gives the first failure among them.
    pub fn of(plan: &Plan, outcomes: impl Iterator<Item = Result<SealedRun, String>>) -> (Self, Option<String>) {
        let (runs, failures): (Vec<SealedRun>, Vec<_>) = outcomes.take(plan.runs.len()).partition_result();
        let conflicts = runs.iter().filter(|run| run.conflict).map(|SealedRun { control_id, run_id, .. }| {
            format!("{control_id}: run {run_id:?} is sealed with two different results; auditors see both, flagged")
        });
        let unauthorized = runs.iter().filter_map(|SealedRun { control_id, run_id, unauthorized, .. }| {
            let why = unauthorized.as_ref()?;
            Some(format!(
                "{control_id}: run {run_id:?} is sealed without an authorization, as {why}; Home asks the owner"
            ))
        });
        let warnings = plan.warnings.iter().cloned().chain(conflicts).chain(unauthorized).collect();
        (Self { runs, checks: Vec::new(), warnings }, failures.into_iter().next())
    }

    pub fn extend(&mut self, other: Self) {
        self.runs.extend(other.runs);
        self.checks.extend(other.checks);
        self.warnings.extend(other.warnings);
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SealedRun {
    pub control_id: ControlId,
    pub run_id: String,
    pub result: CheckResult,
    pub evidence_ids: Vec<String>,
    /// False if it had been sealed before.
    pub new: bool,
    pub source: String,
    pub time: Time,
    pub counts: Counts,
    pub registered: bool,
    /// Its place in the control's log; `None` in a dry run.
    pub entry: Option<u64>,
    /// Whether the log also holds this run id with other results, near the same slot.
    pub conflict: bool,
    /// The entry of the authorization that was sealed with it, for a change that it shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authorization: Option<u64>,
    /// Why the one that came with it was not sealed.
    #[serde(skip)]
    pub unauthorized: Option<String>,
}

impl From<&PlannedRun> for SealedRun {
    fn from(run: &PlannedRun) -> Self {
        Self {
            control_id: run.control.clone(),
            run_id: run.first().engine.run_id.clone(),
            result: run.counts().result(),
            evidence_ids: run.records.iter().map(|record| record.evidence_id.clone()).collect(),
            new: false,
            source: run.first().engine.source.clone(),
            time: run.first().timestamp_utc,
            counts: run.counts(),
            registered: run.is_registered,
            entry: None,
            conflict: false,
            authorization: None,
            unauthorized: None,
        }
    }
}
