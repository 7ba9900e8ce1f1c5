//! Lineage: what records say of the content that they read, made or checked, and the graph that follows from it.
//!
//! `public/verifier/lineage.js` is its twin.

mod graph;
mod origin;

pub use graph::{Edge, Graph, Kind, Node, Relation};
pub use origin::{Origin, Want};
use serde::Serialize;
use serde_json::Value;

use crate::{
    ControlId, Time,
    record::{CheckResult, Record},
    run::is_production,
};

pub const ENVELOPE_RULE: &str = "audit_envelope";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Input {
    pub name: Option<String>,
    pub hash: String,
}

/// One record: a job's Audit Envelope, or a check.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Activity {
    pub evidence_id: String,
    pub control_id: ControlId,
    pub time: Time,
    pub is_production: bool,
    /// In lower case; `None` in production.
    pub environment: Option<String>,
    pub is_job: bool,
    /// The job's id, or the check's name.
    pub name: String,
    /// What the job made, or what the check looked at.
    pub dataset: Option<String>,
    pub result: CheckResult,
    pub warning: bool,
    pub input_hash: Option<String>,
    /// Of the dataset's bytes, with any envelope in them.
    pub file_hash: Option<String>,
    pub run_id: Option<String>,
    pub envelope_time: Option<String>,
    pub output_hash: Option<String>,
    pub prompt_version: Option<String>,
    pub parent_invocation: Option<String>,
    pub inputs: Vec<Input>,
    /// For how many of the inputs, from the first on, a maker was looked for. Only those can be called a source.
    pub traced: usize,
}

impl Activity {
    pub fn of(record: &Record) -> Self {
        let is_job = record.rule.rule_id == ENVELOPE_RULE;
        let member = |name: &str| record.observed_values.get(name).filter(|_| is_job);
        let text = |value: Option<&Value>| value?.as_str().map(String::from);
        let input = |it: &Value| Some(Input { name: text(it.get("name")), hash: text(it.get("hash"))? });
        let job = || text(member("job_id")).unwrap_or_else(|| record.engine.source.clone());
        let environment = record.engine.environment.as_deref().filter(|it| !is_production(Some(it)));
        Self {
            evidence_id: record.evidence_id.clone(),
            control_id: record.control_id.clone(),
            time: record.timestamp_utc,
            is_production: environment.is_none(),
            environment: environment.map(str::to_lowercase),
            is_job,
            name: if is_job { job() } else { record.rule.name.clone() },
            dataset: record.input_state.dataset_fqn.clone(),
            result: record.result,
            warning: record.is_warning(),
            input_hash: if is_job { text(member("input_hash")) } else { record.input_state.input_hash.clone() },
            file_hash: if is_job { text(member("file_hash")) } else { record.input_state.file_hash.clone() },
            run_id: text(member("run_id")),
            envelope_time: text(member("timestamp_utc")),
            output_hash: text(member("output_hash")),
            prompt_version: text(member("prompt_version")),
            parent_invocation: text(member("parent_invocation")),
            inputs: member("inputs").and_then(Value::as_array).into_iter().flatten().filter_map(input).collect(),
            traced: 0,
        }
    }

    /// The hashes of what the job made, or of what the check looked at.
    pub fn contents(&self) -> Vec<String> {
        let own = if self.is_job { &self.output_hash } else { &self.input_hash };
        own.iter().chain(&self.file_hash).cloned().collect()
    }

    pub fn made(&self, hashes: &[String]) -> bool {
        self.is_job && self.contents().iter().any(|it| hashes.contains(it))
    }

    pub fn checked(&self, hashes: &[String]) -> bool {
        !self.is_job && self.contents().iter().any(|it| hashes.contains(it))
    }

    pub fn read(&self, hashes: &[String]) -> bool {
        self.inputs.iter().any(|it| hashes.contains(&it.hash))
    }

    /// The names by which another job may give this run as its parent: `RUN` and `JOB/RUN`.
    pub fn invocations(&self) -> Vec<String> {
        self.run_id.iter().flat_map(|run| [run.clone(), format!("{}/{run}", self.name)]).collect()
    }

    pub fn started(&self, child: &Self) -> bool {
        child.parent_invocation.as_ref().is_some_and(|parent| self.invocations().contains(parent))
    }

    /// Whether it had made a dataset of the input's name, with other content, by the time that `reader` ran.
    ///
    /// A later version says nothing: the first job of a period reads what was made before the period.
    pub fn contradicts(&self, reader: &Self, input: &Input) -> bool {
        self.output_hash.is_some()
            && input.name.is_some()
            && self.dataset == input.name
            && self.time <= reader.time
            && self.environment == reader.environment
            && !self.made(std::slice::from_ref(&input.hash))
    }
}
