//! The index's columns for Audit Envelopes and hashes: their values, and what a search asks of them.

use serde_json::Value;
use tickmark_evidence::{
    lineage::{Activity, ENVELOPE_RULE},
    record::Record,
};

use super::Row;

/// What a search can match exactly. Only `Hash` is found in checks too.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Field {
    Job,
    Run,
    Time,
    PromptVersion,
    Parent,
    OutputName,
    Input,
    Output,
    Hash,
}

impl Field {
    pub(super) fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Job => &["job_id"],
            Self::Run => &["envelope_run_id"],
            Self::Time => &["envelope_time"],
            Self::PromptVersion => &["prompt_version"],
            Self::Parent => &["parent_invocation"],
            Self::OutputName => &["dataset_fqn"],
            Self::Input => &["input_hash"],
            Self::Output => &["output_hash", "file_hash"],
            Self::Hash => &["input_hash", "output_hash", "file_hash"],
        }
    }

    /// Whether it also matches an item of `input_hashes`.
    pub(super) fn takes_inputs(self) -> bool {
        matches!(self, Self::Input | Self::Hash)
    }

    /// The same question as the index answers, asked of the record itself.
    pub fn matches(self, record: &Activity, values: &[String]) -> bool {
        let is = |own: &Option<String>| own.as_ref().is_some_and(|it| values.contains(it));
        match self {
            Self::Hash => {
                is(&record.input_hash) || record.read(values) || record.made(values) || record.checked(values)
            }
            _ if !record.is_job => false,
            Self::Job => values.contains(&record.name),
            Self::Run => is(&record.run_id),
            Self::Time => is(&record.envelope_time),
            Self::PromptVersion => is(&record.prompt_version),
            Self::Parent => is(&record.parent_invocation),
            Self::OutputName => is(&record.dataset),
            Self::Input => is(&record.input_hash) || record.read(values),
            Self::Output => record.made(values),
        }
    }
}

/// A value as it stands in the JSON array `input_hashes`.
pub(super) fn as_item(value: &str) -> String {
    Value::from(value).to_string()
}

impl super::Query {
    /// The condition that keeps only envelopes or only checks, in SQL that both databases speak.
    pub(super) fn kind_condition(&self) -> Option<&'static str> {
        let implied = self.matching.iter().any(|(field, _)| *field != Field::Hash).then_some(true);
        self.envelopes.or(implied).map(|wanted| if wanted { "job_id IS NOT NULL" } else { "job_id IS NULL" })
    }
}

impl Row {
    pub(super) fn take_lineage(&mut self, record: Option<&Record>) {
        let input = record.map(|record| &record.input_state);
        let job = record.filter(|record| record.rule.rule_id == ENVELOPE_RULE).map(Activity::of);
        let job = job.as_ref();
        self.input_hash = job.map_or_else(|| input?.input_hash.clone(), |job| job.input_hash.clone());
        self.file_hash = job.map_or_else(|| input?.file_hash.clone(), |job| job.file_hash.clone());
        self.input_hashes = job.map(|job| Value::from_iter(job.inputs.iter().map(|it| it.hash.as_str())).to_string());
        self.job_id = job.map(|job| job.name.clone());
        self.output_hash = job.and_then(|job| job.output_hash.clone());
        self.envelope_run_id = job.and_then(|job| job.run_id.clone());
        self.envelope_time = job.and_then(|job| job.envelope_time.clone());
        self.prompt_version = job.and_then(|job| job.prompt_version.clone());
        self.parent_invocation = job.and_then(|job| job.parent_invocation.clone());
    }
}
