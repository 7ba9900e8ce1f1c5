//! The index beside the log. Only the server can read the index, so this part is its word.

use leptos::{either::Either, prelude::*};
use tickmark_audit::population::IndexTotals;
use tickmark_evidence::population::Population;

use super::page::Sum;
use crate::{
    components::{Outcome, Status},
    count,
    text::utc,
};

const LISTED: usize = 10;

#[component]
fn Difference<'a>(population: &'a Population, entry: u64, found: u64) -> impl IntoView + use<> {
    let Some(run) = population.runs.get(&entry).map(|run| &run.body) else {
        let records = count(found, "record");
        return Either::Left(format!("Extra: {records} for entry {entry}, which is no run of this period."));
    };
    let how = match found {
        0 => "is missing from the index.".into(),
        _ => format!("has {} in the log and {found} in the index.", count(run.counts.total(), "record")),
    };
    let href = format!("/controls/{}/runs/{entry}", population.control_id);
    Either::Right(
        view! { <Outcome status=Status::of_run(run.counts)/>" "<a href=href>{utc(run.slot_time())}</a>" "{how} },
    )
}

/// `totals` is `None` if the index cannot be read.
#[component]
pub fn IndexPanel<'a>(population: &'a Population, totals: Option<&'a IndexTotals>) -> impl IntoView + use<> {
    let body = totals.map(|IndexTotals { runs, records, waiting, differences }| {
        let behind = (*waiting > 0).then_some(("Not indexed yet", *waiting));
        let lines = behind.into_iter().chain([("Indexed runs", *runs), ("Their records", *records)]).collect();
        let listed = differences.iter().take(LISTED);
        let listed =
            listed.map(|&(entry, found)| view! { <li><Difference population entry found/></li> }).collect_view();
        let outcome = match differences.len() as u64 {
            0 if *waiting > 0 => "It is behind the log, and agrees with it so far.".into(),
            0 => "It agrees with the log on every run's number of records.".into(),
            n => format!("It disagrees with the log on {}; `tickmark verify` lists every finding.", count(n, "run")),
        };
        view! { <Sum lines/><p>{outcome}</p>{(!differences.is_empty()).then(|| view! { <ul>{listed}</ul> })} }
    });
    view! {
        <section id="index" class="panel">
            <h3>"The index "<span class="tag">"Not checked by your browser"</span></h3>
            {body}
            {totals.is_none().then(|| view! { <p>"It could not be read. The population does not rest on it."</p> })}
        </section>
    }
}
