//! What is hashed as it stands, but may be a spreadsheet's doing. Leaving it out would give two tables one hash.

use std::collections::BTreeMap;

use crate::{
    rows::{Respelled, Row},
    shown,
};

const TOTALS: [&str; 7] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "somme"];

pub(super) struct Doubts<'a> {
    /// As they are hashed, in the order of a row's cells.
    names: &'a [String],
    key: &'a [usize],
    respelled: Respelled,
    /// What is odd about a row, with the first of which it is true.
    rows: BTreeMap<&'static str, u64>,
}

impl<'a> Doubts<'a> {
    pub fn new(names: &'a [String], key: &'a [usize]) -> Self {
        Self { names, key, respelled: Respelled::default(), rows: BTreeMap::new() }
    }

    pub fn look_at(&mut self, row: &Row) {
        let cells = || self.names.iter().zip(row.cells.iter().map(Option::as_deref));
        let texts =
            || cells().map(|(name, cell)| (name, cell.unwrap_or_default().trim_start_matches('\u{feff}').trim()));
        let is_total = |text: &str| TOTALS.iter().any(|word| word.eq_ignore_ascii_case(text));
        let odd = match () {
            () if texts().all(|(_, text)| text.is_empty()) => "is empty",
            () if texts().all(|(name, text)| text.eq_ignore_ascii_case(name)) => "repeats the header",
            () if self.key.iter().all(|at| row.cells[*at].is_none()) => "has no key",
            () if self.key.iter().any(|at| row.cells[*at].as_deref().is_some_and(is_total)) => "looks like a total",
            () => return cells().for_each(|(name, cell)| self.respelled.look_at(row.number, name, cell)),
        };
        self.rows.entry(odd).or_insert(row.number);
    }

    pub fn warnings(self) -> Vec<String> {
        let rows = self.rows.into_iter().map(|(odd, row)| {
            format!("row {row} {odd}, and is hashed as a row; remove such rows if the table does not have them")
        });
        let is_odd = |name: &&String| name.contains(char::is_uppercase) || name.trim().len() < name.len();
        let name = self.names.iter().find(is_odd).map(|name| {
            format!(
                "the name {} is hashed so, as only the case of A to Z and plain spaces around a name are ignored; \
                 spell it as the source does",
                shown(name)
            )
        });
        rows.chain(name).chain(self.respelled.warnings("the hash differs")).collect()
    }
}
