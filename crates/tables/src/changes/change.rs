//! One change of one row, as a line of a chunk holds it.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read},
};

use serde::{Deserialize, Serialize};
use tickmark_evidence::{Digest, Invalid};

use super::to_json;
use crate::{delimited::MAX_COLUMNS, gzip::Unpacking, rows, shown};

pub const SEQ_DIGITS: usize = 35;
/// Above two images of the longest row that a table may have.
const MAX_LINE_BYTES: u64 = 256 << 20;
/// Above two images and two keys of the widest table, all masked. Each value takes far more memory than its text.
const MAX_LINE_VALUES: usize = 10 * MAX_COLUMNS;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Cell {
    Clear(String),
    Masked {
        masked: String,
    },
    #[default]
    Null,
}

impl From<Option<String>> for Cell {
    fn from(text: Option<String>) -> Self {
        text.map_or(Self::Null, Self::Clear)
    }
}

impl Cell {
    pub fn is_masked(&self) -> bool {
        matches!(self, Self::Masked { .. })
    }

    /// `None` if only one of the two is masked.
    pub fn equals(&self, other: &Self) -> Option<bool> {
        (self.is_masked() == other.is_masked()).then(|| self == other)
    }
}

pub type Image = BTreeMap<String, Cell>;

/// Warehouses change the case of names.
pub fn cell<'a>(image: &'a Image, column: &str) -> Option<&'a Cell> {
    image.get(column).or_else(|| image.iter().find(|(name, _)| name.eq_ignore_ascii_case(column)).map(|(_, it)| it))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    Insert,
    Update,
    Delete,
    Truncate,
    /// A row of a full load, which states the row and claims nothing about its past.
    Load,
    /// A before-image on a row of its own. A batch keeps one only if its update is missing.
    Before,
}

/// The members are in the order of their names, which is the order in a chunk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub after: Option<Image>,
    pub before: Option<Image>,
    #[serde(default)]
    pub key: Vec<Cell>,
    /// Set where an update moves the row to another key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_key: Option<Vec<Cell>>,
    pub op: Op,
    /// Its place in the export. A chunk leaves it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<u64>,
    pub seq: String,
    pub table: String,
    pub time: String,
    pub transaction: Option<String>,
    pub user: Cell,
}

impl Change {
    pub fn fault(&self, cause: impl std::fmt::Display) -> Invalid {
        Invalid(format!("row {}: {cause}", self.row.unwrap_or_default()))
    }

    /// Many sources give a delete its key alone, and the NULLs beside it then say nothing of the row.
    pub fn trim_delete(&mut self, key: &[String]) {
        let is_key = |name: &String| key.iter().any(|it| it.eq_ignore_ascii_case(name));
        if let Some(before) = self.before.as_mut().filter(|_| self.op == Op::Delete)
            && before.iter().all(|(name, cell)| is_key(name) || *cell == Cell::Null)
        {
            before.retain(|name, _| is_key(name));
        }
    }

    /// The key of its before-image and that of its after-image, as far as it has them.
    pub fn keys(&self, columns: &[String]) -> Result<[Option<Vec<Cell>>; 2], Invalid> {
        let table = shown(&self.table);
        if columns.is_empty() {
            return Err(self.fault(format!("the table {table} has no key; name its key columns as TABLE.COLUMN")));
        }
        let value = |image: &Image, name: &String| match cell(image, name) {
            Some(Cell::Null) => Err(self.fault(format!("the key column {} is NULL; check the key", shown(name)))),
            Some(value) => Ok(value.clone()),
            None => Err(self.fault(format!(
                "there is no key column {} in {table}, which has {}; correct the key, or give each table its own \
                 as TABLE.COLUMN",
                shown(name),
                rows::listed(image.keys())
            ))),
        };
        let key = |image: &Image| columns.iter().map(|name| value(image, name)).collect::<Result<Vec<_>, _>>();
        Ok([self.before.as_ref().map(key).transpose()?, self.after.as_ref().map(key).transpose()?])
    }

    /// Whether it is an update that does not say what the row held.
    pub fn lacks_before(&self) -> bool {
        let has_values = |image: &Option<Image>| image.as_ref().is_some_and(|it| it.len() > self.key.len());
        self.op == Op::Update && (self.before.is_none() || !has_values(&self.before) && has_values(&self.after))
    }

    /// Whether the two, which share a `seq`, disagree in anything that both state.
    pub fn contradicts(&self, other: &Self) -> bool {
        let differ = |a: &Option<Image>, b: &Option<Image>| {
            let differs = |b: &Image, name: &str, it: &Cell| cell(b, name).and_then(|b| b.equals(it)) == Some(false);
            a.iter().zip(b).any(|(a, b)| a.iter().any(|(name, it)| differs(b, name, it)))
        };
        (self.op, &self.time, &self.transaction) != (other.op, &other.time, &other.transaction)
            || self.user.equals(&other.user) == Some(false)
            || differ(&self.before, &other.before)
            || differ(&self.after, &other.after)
    }
}

/// Names a row. With no key it names the table, as a truncate does.
pub fn row_digest(table: &str, key: &[Cell]) -> Digest {
    Digest::of(to_json(&(table, key)))
}

pub fn short(digest: Digest) -> u64 {
    u64::from_be_bytes(std::array::from_fn(|at| digest.0[at]))
}

fn has_too_many_values(json: &str) -> bool {
    let (mut in_string, mut is_escaped) = (false, false);
    let starts_value = |byte: &u8| {
        in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = !is_escaped && *byte == b'\\';
        !in_string && matches!(byte, b',' | b'[' | b'{')
    };
    json.bytes().filter(starts_value).nth(MAX_LINE_VALUES).is_some()
}

/// The lines of a gzipped text.
pub fn gzipped_lines(from: impl Read) -> impl Iterator<Item = Result<String, Invalid>> {
    let mut reader = BufReader::new(Unpacking::new(from));
    std::iter::from_fn(move || {
        let mut line = String::new();
        match reader.by_ref().take(MAX_LINE_BYTES).read_line(&mut line) {
            Ok(0) => None,
            Ok(length) if length as u64 == MAX_LINE_BYTES || length > MAX_LINE_VALUES && has_too_many_values(&line) => {
                Some(Err(Invalid(format!(
                    "a change is past the limit of {} MiB or {MAX_LINE_VALUES} values; export fewer columns",
                    MAX_LINE_BYTES >> 20
                ))))
            }
            Ok(_) => Some(Ok(line)),
            Err(cause) => Some(Err(rows::unreadable(cause))),
        }
    })
}
