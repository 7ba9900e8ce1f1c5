//! The index beside the log. Only the server can read the index, so this part is its word.

use std::collections::{BTreeSet, HashMap};

use leptos::prelude::*;
use tickmark_evidence::population::Population;

use super::{run_href, totals::sum};
use crate::{
    count,
    parts::{Status, link, notice, text},
    text::utc,
};

const LISTED: usize = 10;

#[derive(Default, serde::Serialize)]
pub struct IndexTotals {
    runs: u64,
    records: u64,
    /// Runs that the index has not come to yet.
    waiting: u64,
    /// Each entry on which it disagrees with the log, with its number of rows.
    differences: Vec<(u64, u64)>,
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

    pub(super) fn warning(&self) -> Option<AnyView> {
        self.disagreement().map(|title| {
            let body = view! { "Search may mislead; the population does not rest on it. "{link("#index", "See the difference")}", and ask the company to explain." };
            notice("warn", &title, body.into_any())
        })
    }
}

fn difference(population: &Population, (entry, found): (u64, u64)) -> AnyView {
    let Some(run) = population.runs.get(&entry).map(|run| &run.body) else {
        return text(format!("Extra: {} for entry {entry}, which is no run of this period.", count(found, "record")));
    };
    let how = match found {
        0 => "is missing from the index.".into(),
        _ => format!("has {} in the log and {found} in the index.", count(run.counts.total(), "record")),
    };
    view! { {Status::of_run(run.counts).view()}" "{link(run_href(population, entry), utc(run.slot_time()))}" "{how} }
        .into_any()
}

pub fn view(population: &Population, totals: Option<&IndexTotals>) -> AnyView {
    let body = totals.map(|IndexTotals { runs, records, waiting, differences }| {
        let lines = [("Not indexed yet", *waiting, ""), ("Indexed runs", *runs, ""), ("Their records", *records, "")];
        let listed = differences.iter().take(LISTED).map(|it| view! { <li>{difference(population, *it)}</li> });
        let outcome = match differences.len() {
            0 if *waiting > 0 => "It is behind the log, and agrees with it so far.".into(),
            0 => "It agrees with the log on every run's number of records.".into(),
            n => format!(
                "It disagrees with the log on {}; `tickmark verify` lists every finding.",
                count(n as u64, "run")
            ),
        };
        view! {
            {sum(population, &lines[usize::from(*waiting == 0)..], usize::MAX)}
            <p>{outcome}</p>
            {(!differences.is_empty()).then(|| view! { <ul>{listed.collect_view()}</ul> })}
        }
        .into_any()
    });
    view! {
        <section id="index" class="panel">
            <h3>"The index "<span class="tag">"the server's word"</span></h3>
            {body.unwrap_or_else(|| view! { <p>"It could not be read. The population does not rest on it."</p> }.into_any())}
        </section>
    }
    .into_any()
}
