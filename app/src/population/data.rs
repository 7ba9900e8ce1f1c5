//! What the population's page is made from.

use std::{
    collections::{BTreeSet, HashMap},
    str::FromStr,
};

use tickmark_evidence::{Invalid, population::Population};

use crate::{Address, count};

#[derive(Default, serde::Serialize)]
pub struct IndexTotals {
    pub runs: u64,
    pub records: u64,
    /// Runs that the index has not come to yet.
    pub waiting: u64,
    /// Each entry on which it disagrees with the log, with its number of rows.
    pub differences: Vec<(u64, u64)>,
}

impl IndexTotals {
    /// `rows` counts the index's rows by entry; it had taken in the entries below `cursor`.
    pub fn compare(population: &Population, rows: &HashMap<u64, u64>, cursor: u64) -> Self {
        let mut totals = Self { runs: rows.len() as u64, records: rows.values().sum(), ..Self::default() };
        for entry in rows.keys().chain(population.runs.keys()).collect::<BTreeSet<_>>() {
            let sealed = population.runs.get(entry).map_or(0, |run| run.body.counts.total());
            match rows.get(entry).copied().unwrap_or_default() {
                found if found == sealed => {}
                0 if *entry >= cursor => totals.waiting += 1,
                found => totals.differences.push((*entry, found)),
            }
        }
        totals
    }

    pub fn disagreement(&self) -> Option<String> {
        let runs = count(self.differences.len() as u64, "run");
        (!self.differences.is_empty()).then(|| format!("The index disagrees with the log on {runs}."))
    }
}

/// The name of one of the list's filters, which the browser applies.
pub struct Show(pub String);

const FILTERS: &str = "pass, fail, exception, incomplete, missed, late, repeated, unanswered, unscheduled, not_production, conflicts, sealed_later";

impl FromStr for Show {
    type Err = Invalid;

    fn from_str(value: &str) -> Result<Self, Invalid> {
        if FILTERS.split(", ").any(|name| name == value) {
            return Ok(Self(value.into()));
        }
        Err(Invalid(format!("{value:?} is not a filter; use one of {FILTERS}")))
    }
}

/// One of the control's pages, for this very population.
pub fn frozen(population: &Population, page: &str) -> Address {
    let path = format!("/controls/{}/{page}", population.control_id);
    Address::of(path).with("period", population.period).with("freeze", population.freeze)
}
