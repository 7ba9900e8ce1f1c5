//! A row of the index. Its columns are listed here alone: both back ends' statements and Snowflake's DDL follow.

use std::borrow::Cow;

use serde::Serialize;

/// How a database that has types stores a column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Time,
    Number,
}

/// A row's values as text, in the columns' order.
pub type Cells<'a> = [Option<Cow<'a, str>>; COLUMNS.len()];

trait Cell {
    fn from_text(text: Option<String>) -> Self;
    fn text(&self) -> Option<Cow<'_, str>>;
}

impl Cell for String {
    fn from_text(text: Option<String>) -> Self {
        text.unwrap_or_default()
    }

    fn text(&self) -> Option<Cow<'_, str>> {
        Some(self.into())
    }
}

impl Cell for Option<String> {
    fn from_text(text: Option<String>) -> Self {
        text
    }

    fn text(&self) -> Option<Cow<'_, str>> {
        self.as_deref().map(Cow::from)
    }
}

impl Cell for u64 {
    /// What is no count becomes one that no log reaches.
    fn from_text(text: Option<String>) -> Self {
        text.and_then(|text| text.parse().ok()).unwrap_or(Self::MAX)
    }

    fn text(&self) -> Option<Cow<'_, str>> {
        Some(self.to_string().into())
    }
}

macro_rules! columns {
    ($($(#[$about:meta])* $name:ident: $type:ty = $kind:ident,)*) => {
        /// Plain text throughout, as anyone with access to the database may have put anything there.
        #[derive(Debug, Clone, Default, PartialEq, Serialize)]
        pub struct Row {
            $($(#[$about])* pub $name: $type,)*
        }

        pub(super) const COLUMNS: &[(&str, Kind)] = &[$((stringify!($name), Kind::$kind)),*];

        /// A column's place among a row's [`Cells`].
        #[expect(non_camel_case_types, reason = "named as the columns are")]
        pub enum Column {
            $($name,)*
        }

        impl Row {
            pub(crate) fn cells(&self) -> Cells<'_> {
                [$(self.$name.text()),*]
            }

            pub(crate) fn from_cells(mut cells: impl Iterator<Item = Option<String>>) -> Self {
                Self { $($name: Cell::from_text(cells.next().flatten()),)* }
            }
        }
    };
}

// A new column also goes in sqlite.sql, and `tickmark index ddl` rewrites the copies in schemas/.
columns! {
    evidence_id: String = Text,
    control_id: String = Text,
    cde_id: String = Text,
    timestamp_utc: String = Time,
    s3_key: String = Text,
    evidence_sha256: String = Text,
    retention_expires: String = Time,
    signed_by: String = Text,
    result: String = Text,
    /// The time that decides the record's slot and period.
    slot_time: String = Time,
    entry_index: u64 = Number,
    engine: String = Text,
    source: String = Text,
    run_id: String = Text,
    dataset_fqn: Option<String> = Text,
    column_name: Option<String> = Text,
    rule_id: Option<String> = Text,
    check_name: Option<String> = Text,
    severity: Option<String> = Text,
    input_hash: Option<String> = Text,
    /// An envelope's inputs' hashes, as a JSON array.
    input_hashes: Option<String> = Text,
    output_hash: Option<String> = Text,
    /// Of the bytes of the file that a check read, or that a job made.
    file_hash: Option<String> = Text,
    /// Set for every envelope, and for no check.
    job_id: Option<String> = Text,
    envelope_run_id: Option<String> = Text,
    envelope_time: Option<String> = Text,
    prompt_version: Option<String> = Text,
    parent_invocation: Option<String> = Text,
}

/// Something for each column, with `between` them.
pub(super) fn each_column(between: &str, write: impl Fn(&str, Kind) -> String) -> String {
    COLUMNS.iter().map(|(name, kind)| write(name, *kind)).collect::<Vec<_>>().join(between)
}

pub(super) fn names() -> String {
    each_column(", ", |name, _| name.into())
}
