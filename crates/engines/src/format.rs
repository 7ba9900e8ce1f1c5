//! What each engine's module provides, and which of them a file belongs to.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Document, Execution, ReadError, anomalo, clean::Cleaned, dbt, envelope, gx, openlineage, plain, soda};

/// Both kinds of cleaning must change nothing when done again, since a server cleans what a sender has cleaned.
#[derive(Debug)]
pub struct Format {
    pub prepare: Option<Prepare>,
    /// Keeps only the members that are known. Secrets within those are removed afterwards, as in any file.
    pub remove_secrets: fn(&mut Cleaned),
    pub remove_rows: fn(&mut Cleaned),
    /// An empty `run_id` is derived by the caller.
    pub executions: fn(&Cleaned) -> Result<Vec<Execution>, ReadError>,
    /// Shows nothing of checks outside the choice.
    pub part: fn(&Cleaned, &Choice) -> Vec<Document>,
}

/// Before anything is cleaned, takes what the file needs of its manifest, or drops what is no evidence and says so.
type Prepare = fn(&mut Cleaned, Option<&[u8]>) -> Result<Vec<String>, ReadError>;

/// Some of one execution's checks.
pub struct Choice {
    pub execution: usize,
    pub checks: BTreeSet<usize>,
    pub is_all: bool,
}

impl Choice {
    /// The chosen ones among the engine's own entries for the execution's checks.
    pub fn among<'a>(&self, entries: impl IntoIterator<Item = &'a Value>) -> Vec<&'a Value> {
        let chosen = entries.into_iter().enumerate().filter(|(index, _)| self.checks.contains(index));
        chosen.map(|(_, entry)| entry).collect()
    }
}

pub fn detect(file: &Value) -> Result<Format, ReadError> {
    if file.get("tickmark").is_some() {
        Ok(plain::FORMAT)
    } else if file.get(envelope::MARK).is_some() {
        Ok(envelope::FORMAT)
    } else if openlineage::recognizes(file) {
        Ok(openlineage::FORMAT)
    } else if anomalo::recognizes(file) {
        Ok(anomalo::FORMAT)
    } else if let Some(artifact) = dbt::artifact(file) {
        if dbt::holds_results(&artifact) { Ok(dbt::FORMAT) } else { Err(dbt::not_results(&artifact)) }
    } else if soda::recognizes(file) {
        Ok(soda::FORMAT)
    } else if gx::recognizes(file) {
        Ok(gx::FORMAT)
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
