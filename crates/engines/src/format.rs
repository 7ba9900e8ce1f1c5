//! What each engine's module provides, and which of them a file belongs to.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Execution, ReadError, anomalo, clean::Cleaned, dbt, envelope, gx, openlineage, plain, soda};

/// Both kinds of cleaning must change nothing when done again, since a server cleans what a sender has cleaned.
pub trait Format: Sync {
    /// Drops what is no evidence before anything is cleaned, and says so.
    fn prepare(&self, _file: &mut Value) -> Result<Vec<String>, ReadError> {
        Ok(Vec::new())
    }

    /// What `file` needs of the manifest that came with it.
    fn manifest(&self, _file: &Value, _bytes: &[u8]) -> Result<Option<Value>, ReadError> {
        Ok(None)
    }

    /// Keeps only the members that are known. Secrets within those are removed afterwards, as in any file.
    fn remove_secrets(&self, cleaned: &mut Cleaned);

    fn remove_rows(&self, cleaned: &mut Cleaned);

    /// An empty `run_id` is derived by the caller.
    fn executions(&self, cleaned: &Cleaned) -> Result<Vec<Execution>, ReadError>;

    /// File names and contents that show nothing of checks outside `choice`.
    fn part(&self, cleaned: &Cleaned, choice: &Choice) -> Vec<(&'static str, Value)>;
}

/// Some of one execution's checks.
pub struct Choice {
    pub execution: usize,
    pub checks: BTreeSet<usize>,
    pub is_all: bool,
}

impl Choice {
    /// The chosen ones among the engine's own entries for the execution's checks.
    pub fn among<'a>(&self, entries: impl IntoIterator<Item = &'a Value>) -> Vec<Value> {
        let chosen = entries.into_iter().enumerate().filter(|(index, _)| self.checks.contains(index));
        chosen.map(|(_, entry)| entry.clone()).collect()
    }
}

pub fn detect(file: &Value) -> Result<&'static dyn Format, ReadError> {
    if file.get("tickmark").is_some() {
        Ok(&plain::Plain)
    } else if file.get(envelope::MARK).is_some() {
        Ok(&envelope::Report)
    } else if openlineage::recognizes(file) {
        Ok(&openlineage::OpenLineage)
    } else if anomalo::recognizes(file) {
        Ok(&anomalo::Anomalo)
    } else if let Some(artifact) = dbt::artifact(file) {
        if dbt::holds_results(&artifact) { Ok(&dbt::Dbt) } else { Err(dbt::not_results(&artifact)) }
    } else if soda::recognizes(file) {
        Ok(&soda::Soda)
    } else if gx::recognizes(file) {
        Ok(&gx::Gx)
    } else {
        Err(unknown())
    }
}

pub fn unknown() -> ReadError {
    ReadError::NotResults(
        "it is not the JSON results of Great Expectations, Soda, dbt or Anomalo, nor OpenLineage events; \
         a job's output is sealed by its name, after `tickmark envelope seal`; \
         for other checks write the plain form, which starts {\"tickmark\": 1"
            .into(),
    )
}
