//! A table's rows, one at a time, from CSV, JSON Lines or Parquet, gzipped or not.
//!
//! A cell is text or NULL. No value passes through floating point; `docs/reperform.md` gives each type's text.

mod chars;
mod csv;
pub(crate) mod json_lines;
mod parquet;
mod respelled;
mod source;
mod typed;

use std::path::Path;

pub(crate) use respelled::Respelled;
pub use source::Source;
pub(crate) use source::{CHUNK_BYTES, chunks, hash_into, no_room, unreadable};
use tickmark_evidence::Invalid;

use crate::shown;

/// Enough of a header to find a misspelt name in.
const MAX_LISTED_COLUMNS: usize = 40;

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// As an editor or a spreadsheet counts it, from 1.
    pub number: u64,
    /// One for each chosen column; `None` is NULL.
    pub cells: Vec<Option<String>>,
}

type Rows = Box<dyn Iterator<Item = Result<Row, Invalid>>>;

/// How much a row's cells look like the header; 0 if not at all.
type Score<'a> = &'a dyn Fn(&[String]) -> usize;

enum Format {
    Csv(csv::Layout),
    JsonLines(chars::Text),
    Parquet,
}

pub struct Table {
    pub source: Source,
    /// In the file's order and spelling. In JSON Lines, every member of any line.
    pub columns: Vec<String>,
    format: Format,
}

/// The spelling under which names are compared: warehouses change their case, and people pad them.
pub fn folded(name: &str) -> String {
    name.trim_matches(' ').to_ascii_lowercase()
}

/// Columns' names for a message.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().take(MAX_LISTED_COLUMNS).map(|name| shown(name)).collect::<Vec<_>>().join(", ")
}

/// The SHA-256 of a file of any size.
pub fn file_digest(path: &Path) -> Result<tickmark_evidence::Digest, Invalid> {
    Source::open(path)?.digest()
}

impl Table {
    /// `-` is standard input. `expected` are names that the header holds, by which it is found in a CSV.
    pub fn open(path: &Path, expected: &[String]) -> Result<Self, Invalid> {
        let expected: Vec<_> = expected.iter().map(|name| folded(name)).collect();
        Self::open_by(path, &|cells| cells.iter().filter(|cell| expected.contains(&folded(cell))).count())
    }

    pub(crate) fn open_by(path: &Path, score: Score) -> Result<Self, Invalid> {
        let source = Source::open(path)?;
        let start = source.start()?;
        let (columns, format) = if start.starts_with(b"PAR1") && start.get(4).is_none_or(|it| *it < b' ') {
            (parquet::columns(&source)?, Format::Parquet)
        } else if start.starts_with(b"PK\x03\x04") || start.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err(Invalid("this is a workbook or a ZIP; give the table as CSV, JSON Lines or Parquet".into()));
        } else {
            let text = chars::Text::of(&source)?;
            let start = text.start(&source)?;
            let mut marks = start.chars().filter(|c| !c.is_whitespace());
            match (marks.next(), marks.next()) {
                (None, _) => return Err(Invalid("it is empty; export the table again, with its header".into())),
                (Some('{'), _) => (json_lines::columns(text.chars(&source)?)?, Format::JsonLines(text)),
                (Some('['), Some('{' | ']')) => {
                    return Err(Invalid("this is one JSON array; write one object on each line: jq -c '.[]'".into()));
                }
                _ => csv::header(&source, text, &start, score).map(|(names, it)| (names, Format::Csv(it)))?,
            }
        };
        Ok(Self { source, columns, format })
    }

    /// The place of the one column of this name, whatever its ASCII case.
    pub fn position(&self, name: &str) -> Result<usize, Invalid> {
        let mut found = (0..self.columns.len()).filter(|at| folded(&self.columns[*at]) == folded(name));
        match (found.next(), found.next()) {
            (Some(at), None) => Ok(at),
            (Some(_), Some(_)) => Err(Invalid(format!("two columns are named {}; rename one", shown(name)))),
            (None, _) => {
                let whose = if self.header_row().is_some() { "the row taken for its header has" } else { "it has" };
                Err(Invalid(format!("there is no column {}; {whose} {}", shown(name), listed(&self.columns))))
            }
        }
    }

    /// What was assumed: an encoding, or that rows are titles.
    pub fn warnings(&self) -> Vec<String> {
        match &self.format {
            Format::Csv(layout) => layout.text.warning().into_iter().chain(layout.warning()).collect(),
            Format::JsonLines(text) => Vec::from_iter(text.warning()),
            Format::Parquet => Vec::new(),
        }
    }

    /// `None` unless it is a CSV file, the one format that spreadsheets save.
    pub(crate) fn header_row(&self) -> Option<usize> {
        if let Format::Csv(layout) = &self.format { Some(layout.header_row) } else { None }
    }

    /// The rows in the file's order, with the cells at these places of [`Table::columns`], up to the first error.
    pub fn rows(&mut self, chosen: &[usize]) -> Result<impl Iterator<Item = Result<Row, Invalid>> + use<'_>, Invalid> {
        let names = chosen.iter().map(|at| self.columns.get(*at).cloned()).collect::<Option<Vec<_>>>();
        let names = names.ok_or_else(|| Invalid("a chosen column is not in the table".into()))?;
        let rows = match &self.format {
            Format::Csv(layout) => csv::rows(&self.source, layout, self.columns.len(), chosen.to_vec())?,
            Format::JsonLines(text) => json_lines::rows(text.chars(&self.source)?, names),
            Format::Parquet => parquet::rows(&self.source, chosen)?,
        };
        let mut has_failed = false;
        Ok(rows.take_while(move |row| !std::mem::replace(&mut has_failed, row.is_err())))
    }
}
