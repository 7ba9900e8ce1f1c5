//! What every engine's output is read into.

use serde_json::{Map, Value};
use tickmark_evidence::Digest;

use crate::{document::Kept, format::Format};

/// One file of an engine's output.
#[derive(Debug)]
pub struct Output {
    /// A GX checkpoint holds one for each validation. Only OpenLineage events may hold none.
    pub executions: Vec<Execution>,
    /// Sentences for the sender, on what was passed over.
    pub notes: Vec<String>,
    /// The digest of the bytes as they were given, before decoding and cleaning.
    pub original_sha256: Digest,
    pub(crate) format: Format,
    pub(crate) with_rows: Kept,
    pub(crate) without_rows: Kept,
}

/// One execution of one source, before its checks are sorted into controls' runs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Execution {
    /// `great_expectations`, `soda`, `dbt`, `openlineage`, `anomalo`, `audit_envelope`, or the tool that the plain form names.
    pub engine: String,
    pub engine_version: Option<String>,
    /// The suite, project or contract.
    pub source: String,
    pub source_version: Option<String>,
    /// Tells apart executions that share a source and a run id, as the validations of one checkpoint do.
    pub batch: Option<String>,
    /// The engine's own, or derived from its cleaned output.
    pub run_id: String,
    /// A derived id repeats when a file without a time of its own repeats the results of an earlier run.
    pub run_id_is_derived: bool,
    pub started_at: Option<jiff::Timestamp>,
    pub duration_ms: Option<u64>,
    /// Who or what ran it: a checkpoint, a job, a command.
    pub runner: Option<String>,
    pub git_sha: Option<String>,
    /// Only where the file says outright which environment it ran in. Anything but production fills no slot.
    pub environment: Option<String>,
    /// dbt's target, which stands for the environment unless the sender names one.
    pub target: Option<String>,
    /// The start that the first reading gave it, where that was another.
    pub former_start: Option<jiff::Timestamp>,
    /// Set when the engine reports the run as broken.
    pub error: Option<String>,
    /// Controls that the file names outside its checks, or for checks that left no result.
    pub named_controls: Vec<String>,
    /// Sentences for the reader of the run, such as that the manifest is of another invocation.
    pub notes: Vec<String>,
    pub checks: Vec<Check>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Check {
    /// Identifies the check within its source from run to run, and stays when a threshold changes where it can.
    pub key: String,
    /// The name that the engine shows.
    pub name: String,
    /// The kind of check: `expect_column_values_to_be_between`, `not_null`, `missing`.
    pub rule_id: String,
    pub rule_version: Option<String>,
    /// The rule's whole configuration. It holds nothing that changes from run to run, such as a batch id.
    pub thresholds: Option<Map<String, Value>>,
    /// As configured, in lower case, whatever the outcome.
    pub severity: Option<String>,
    pub dataset: Option<String>,
    /// The dataset with its data source or database and its schema, where the engine gives more than `dataset` says.
    pub qualified_dataset: Option<String>,
    pub column: Option<String>,
    pub tags: Vec<String>,
    /// From the check's own metadata, not yet validated.
    pub control_id: Option<String>,
    pub cde_id: Option<String>,
    pub outcome: Outcome,
    /// Why there is no verdict.
    pub message: Option<String>,
    /// What the engine measured, under the engine's names, with the headline figure under `value`. No row values.
    pub observed: Map<String, Value>,
    /// Rows that broke the rule, and rows that it looked at.
    pub numerator: Option<u64>,
    pub denominator: Option<u64>,
    pub row_count: Option<u64>,
    pub snapshot_at: Option<jiff::Timestamp>,
    /// The engine's pointer to the data that it read.
    pub snapshot: Option<String>,
    pub input_hash: Option<String>,
    pub duration_ms: Option<u64>,
    pub former: Option<Box<Former>>,
}

/// What the first reading made of a check, where that was something else. By it, a run that was sealed then is known
/// when it is sent again.
#[derive(Debug, Clone, PartialEq)]
pub struct Former {
    pub outcome: Outcome,
    pub value: Option<Value>,
    /// The keys of further checks that it took this one for.
    pub repeats: Vec<String>,
}

impl Former {
    pub(crate) fn of(outcome: Outcome, value: Option<&Value>) -> Box<Self> {
        Box::new(Self { outcome, value: value.cloned(), repeats: Vec::new() })
    }
}

impl Check {
    /// The dataset's fullest name, which its record carries.
    pub fn dataset_fqn(&self) -> Option<&String> {
        self.dataset_names().next()
    }

    /// Each name by which a rule or a flag may pick the dataset.
    pub fn dataset_names(&self) -> impl Iterator<Item = &String> {
        self.qualified_dataset.iter().chain(&self.dataset)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Fail,
    Warn,
    /// The default, so that a reader which forgets to set an outcome cannot yield a pass.
    #[default]
    Error,
    Skipped,
}

/// Whether row values stay in a document. Secrets never do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowValues {
    Remove,
    Keep,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub enum ReadError {
    /// Whole and well-formed, but no engine's results. A folder's other files are passed over for this.
    NotResults(String),
    /// Cut short, empty or malformed.
    Broken(String),
    TooLarge(String),
}
