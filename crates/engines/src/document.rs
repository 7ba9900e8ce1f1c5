//! The engine's own output, cleaned: whole for sending, or cut down to one control's checks.

use serde_json::Value;

use crate::{Output, RowValues, clean::Cleaned, format::Choice, json};

/// A JSON file to attach to a run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Document {
    pub(crate) fn new(name: &str, value: impl Into<Value>) -> Self {
        Self { name: name.into(), bytes: json::to_bytes(value.into()) }
    }
}

impl Output {
    fn under(&self, rows: RowValues) -> &Cleaned {
        match rows {
            RowValues::Keep => &self.with_rows,
            RowValues::Remove => &self.without_rows,
        }
    }

    /// The engine's output for these checks of one execution, with nothing of the others. For dbt with a manifest, a
    /// second document holds their nodes. Indices that name nothing are ignored.
    pub fn part(&self, execution: usize, checks: &[usize], rows: RowValues) -> Vec<Document> {
        let Some(total) = self.executions.get(execution).map(|execution| execution.checks.len()) else {
            return Vec::new();
        };
        let mut choice = Choice { execution, checks: checks.iter().copied().collect(), is_all: false };
        choice.is_all = (0..total).all(|index| choice.checks.contains(&index));
        (self.format.part)(self.under(rows), &choice)
    }

    /// The whole cleaned file and the slimmed manifest. Reading them gives the same executions.
    pub fn for_sending(&self, rows: RowValues) -> (Vec<u8>, Option<Vec<u8>>) {
        let cleaned = self.under(rows);
        (json::to_bytes(cleaned.file.clone()), cleaned.manifest.clone().map(json::to_bytes))
    }

    /// The names of the members that cleaning removed or shortened; sorted, each once.
    pub fn removed_under(&self, rows: RowValues) -> Vec<String> {
        self.under(rows).removed.names()
    }
}
