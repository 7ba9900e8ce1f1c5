//! What a control says of its tables: which are its own, their keys, and the columns kept in the clear.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tickmark_evidence::{
    ControlId,
    definition::{MatchRule, RowChanges, glob_matches, zone_named},
};

use super::ENGINE;

/// By the names in [`HEADER_SETTINGS`].
pub type Headers = BTreeMap<String, String>;

const HEADER_SETTINGS: [&str; 9] =
    ["prefix", "suffix", "table", "time_zone", "seq", "operation", "time", "transaction", "user"];

/// Reads `NAME=VALUE`. The error follows the text in a sentence.
pub fn header_setting(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').map(|(name, value)| (name.trim().to_ascii_lowercase(), value.trim().to_owned()));
    match pair.filter(|(name, value)| HEADER_SETTINGS.contains(&name.as_str()) && !value.is_empty()) {
        Some((name, zone)) if name == "time_zone" && zone_named(&zone).is_err() => {
            Err("names no time zone; use a name such as UTC or Europe/Warsaw".into())
        }
        Some(pair) => Ok(pair),
        None => Err(format!("is not a setting; write NAME=VALUE with one of {}", HEADER_SETTINGS.join(", "))),
    }
}

/// An Audit Table names a table with its schema, and a Change Table without, so a glob may do either.
pub fn names_table(glob: &str, table: &str) -> bool {
    let last = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
    glob_matches(glob, table) || glob_matches(glob, &last(table)) || last(glob).eq_ignore_ascii_case(table)
}

/// The columns among `TABLE.COLUMN` entries that are this table's, and those that name no table.
fn columns_for<'a>(entries: &'a [String], table: &str) -> [Vec<&'a str>; 2] {
    let own = entries.iter().filter_map(|it| it.rsplit_once('.')).filter(|(glob, _)| names_table(glob, table));
    let common = entries.iter().filter(|it| !it.contains('.')).map(String::as_str);
    [own.map(|(_, column)| column).collect(), common.collect()]
}

pub fn key_of(settings: &RowChanges, table: &str) -> Vec<String> {
    let [own, common] = columns_for(&settings.key, table);
    Vec::from_iter(if own.is_empty() { common } else { own }.into_iter().map(String::from))
}

/// Answers for each table and column once, as a batch asks millions of times.
pub struct Clearance<'a> {
    settings: &'a RowChanges,
    known: BTreeMap<String, BTreeMap<String, bool>>,
}

impl<'a> Clearance<'a> {
    pub fn new(settings: &'a RowChanges) -> Self {
        Self { settings, known: BTreeMap::new() }
    }

    pub fn is_total(&self) -> bool {
        self.settings.clear.iter().any(|it| it == "*")
    }

    /// A user column that was only guessed at could be any personal data.
    pub fn allows_user(&self) -> bool {
        self.is_total() || self.settings.headers.contains_key("user")
    }

    pub fn allows(&mut self, table: &str, column: &str) -> bool {
        if let Some(known) = self.known.get(table).and_then(|columns| columns.get(column)) {
            return *known;
        }
        let allowed = columns_for(&self.settings.clear, table).concat().iter().any(|glob| glob_matches(glob, column));
        self.known.entry(table.into()).or_default().insert(column.into(), allowed);
        allowed
    }
}

/// All that a sender must know of a control that takes row changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    pub control_id: ControlId,
    #[serde(rename = "match")]
    pub rules: Vec<MatchRule>,
    pub has_ended: bool,
    #[serde(flatten)]
    pub settings: RowChanges,
}

impl Claim {
    /// What it takes a table for: one that comes without a schema, for each that its rules name with one.
    pub(super) fn full_names(&self, table: &str) -> Vec<String> {
        let globs = self.rules.iter().filter_map(|rule| rule.dataset.as_deref());
        let fuller =
            globs.filter(|glob| !table.contains('.') && !glob_matches(glob, table) && names_table(glob, table));
        fuller.map(str::to_ascii_uppercase).chain([table.to_owned()]).collect()
    }

    pub fn matches(&self, source: &str, table: &str) -> bool {
        let fits = |glob: &Option<String>, text| glob.as_ref().is_none_or(|glob| glob_matches(glob, text));
        self.rules.iter().any(|rule| {
            [&rule.column, &rule.name, &rule.tag].iter().all(|it| it.is_none())
                && fits(&rule.engine, ENGINE)
                && fits(&rule.source, source)
                && rule.dataset.as_ref().is_none_or(|glob| names_table(glob, table))
        })
    }
}
