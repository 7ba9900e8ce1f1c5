//! The engine's own output, cleaned: whole for sending, or cut down to one control's checks.

use std::fmt;

use serde_json::Value;

use crate::{
    Output, RowValues,
    clean::{Cleaned, Removed},
    format::{Choice, Format},
    json, secrets,
};

/// A JSON file to attach to a run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    pub name: String,
    pub bytes: Vec<u8>,
}

pub(crate) struct Documents {
    format: &'static dyn Format,
    with_rows: Cleaned,
    without_rows: Cleaned,
}

impl Documents {
    pub fn new(format: &'static dyn Format, file: Value, manifest: Option<Value>) -> Self {
        let mut with_rows = Cleaned { file, manifest, removed: Removed::default() };
        format.remove_secrets(&mut with_rows);
        secrets::remove(&mut with_rows.file, "", &mut with_rows.removed);
        let mut without_rows = with_rows.clone();
        format.remove_rows(&mut without_rows);
        without_rows.file.sort_all_objects();
        Self { format, with_rows, without_rows }
    }

    pub fn under(&self, rows: RowValues) -> &Cleaned {
        match rows {
            RowValues::Keep => &self.with_rows,
            RowValues::Remove => &self.without_rows,
        }
    }
}

/// Shows nothing, so that logging an `Output` cannot print row values.
impl fmt::Debug for Documents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Documents").finish_non_exhaustive()
    }
}

impl Output {
    /// The engine's output for these checks of one execution, with nothing of the others. For dbt with a manifest, a
    /// second document holds their nodes. Indices that name nothing are ignored.
    pub fn part(&self, execution: usize, checks: &[usize], rows: RowValues) -> Vec<Document> {
        let Some(total) = self.executions.get(execution).map(|execution| execution.checks.len()) else {
            return Vec::new();
        };
        let mut choice = Choice { execution, checks: checks.iter().copied().collect(), is_all: false };
        choice.is_all = (0..total).all(|index| choice.checks.contains(&index));
        let parts = self.documents.format.part(self.documents.under(rows), &choice);
        parts.into_iter().map(|(name, value)| Document { name: name.into(), bytes: json::to_bytes(value) }).collect()
    }

    /// The whole cleaned file and the slimmed manifest. Reading them gives the same executions.
    pub fn for_sending(&self, rows: RowValues) -> (Vec<u8>, Option<Vec<u8>>) {
        let cleaned = self.documents.under(rows);
        (json::to_bytes(cleaned.file.clone()), cleaned.manifest.clone().map(json::to_bytes))
    }

    /// The names of the members that cleaning removed or shortened; sorted, each once.
    pub fn removed_under(&self, rows: RowValues) -> Vec<String> {
        self.documents.under(rows).removed.names()
    }
}
