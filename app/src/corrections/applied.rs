//! Approved corrections, as pages and documents list them. `public/workbench/corrections.js` has the same words.

use leptos::prelude::*;
use tickmark_audit::corrections::Applied;
use tickmark_evidence::{correction::Act, population::Population};

use crate::{
    components::Table,
    sheets::{Cell, Column},
    text::utc,
};

pub const CORRECTIONS: &[Column] = &[
    ("Correction", 11),
    ("It says", 40),
    ("About", 26),
    ("Items", 7),
    ("Reason", 60),
    ("Proposed by", 36),
    ("Approved by", 36),
];

pub fn correction_row(it: &Applied) -> Vec<Cell> {
    let act = |act: &Act| Cell::from(format!("{act}, {}", utc(act.at)));
    let about = if it.from == it.to { utc(it.from) } else { format!("{} to {}", utc(it.from), utc(it.to)) };
    let (id, says, reason) = (it.id.to_string().into(), it.says.as_str().into(), it.reason.as_str().into());
    vec![id, says, about.into(), it.items.into(), reason, act(&it.proposed), act(&it.approved)]
}

pub fn correction_rows(population: &Population) -> Vec<Vec<Cell>> {
    Applied::all(population).iter().map(correction_row).collect()
}

/// All of one, for a cell of a CSV file.
pub fn in_brief(it: &Applied) -> String {
    let Applied { id, says, reason, proposed, approved, .. } = it;
    format!("{id}: {says}. Proposed by {proposed}, approved by {approved}. Reason: {reason}")
}

/// Stands in for the browser's list, unless and until it has proven its own.
#[component]
pub fn ServerCorrections<'a>(population: &'a Population) -> impl IntoView {
    let header: Vec<_> = CORRECTIONS.iter().map(|(name, _)| *name).collect();
    let rows = correction_rows(population).into_iter().map(|cells| {
        view! { <tr>{cells.iter().map(|cell| view! { <td>{cell.to_string()}</td> }).collect_view()}</tr> }
    });
    let table = view! { <Table label="Corrections" header=&header rows/> }.into_any();
    (!population.corrections.is_empty())
        .then(|| view! { <h2>"Corrections "<span class="tag">"Not checked by your browser"</span></h2>{table} })
}
