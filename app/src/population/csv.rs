//! A population as CSV, for a firm's own sampling tool.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use tickmark_audit::corrections::Applied;
use tickmark_evidence::population::{Corrected, Item, Population};

use crate::{
    corrections::applied::in_brief,
    item::{follow_up_words, marks_of},
    sheets::{Cell, csv_line},
};

const HEADER: &str = "item_id,number,status,start_utc,end_utc,start_local,marks,runs,sources,rule_version,follow_up,freeze,\
    corrected,corrections";

/// Its start on the clocks of the control's time zone.
fn local_start(population: &Population, item: &Item) -> String {
    let term = population.schedule.terms().iter().find(|term| term.definition.index == item.definition);
    let time = term.map_or(&TimeZone::UTC, |term| &term.zone).to_datetime(item.start.timestamp());
    time.strftime("%F %H:%M").to_string()
}

pub fn population_csv(population: &Population) -> String {
    // Without the byte order mark, Excel guesses the encoding.
    let mut csv = format!("\u{feff}{HEADER}\r\n");
    let applied = Applied::all(population);
    for (number, item) in (1_u64..).zip(&population.items) {
        let sources: BTreeSet<_> = population.runs_of(&item.runs).map(|run| run.body.source.as_str()).collect();
        let fields = [
            item.id.clone(),
            number.to_string(),
            item.status.as_str().into(),
            item.start.to_string(),
            item.end.to_string(),
            local_start(population, item),
            marks_of(item).join("; "),
            item.runs.len().to_string(),
            Vec::from_iter(sources).join("; "),
            // A bare digest can look like a number, which a spreadsheet would round.
            if item.runs.is_empty() { String::new() } else { format!("sha256:{}", item.rule_version) },
            follow_up_words(item).to_lowercase(),
            population.freeze.to_string(),
            item.corrected.map_or("", Corrected::as_str).into(),
            Vec::from_iter(applied.iter().filter(|it| it.corrects(item)).map(in_brief)).join(" | "),
        ];
        csv += &csv_line(&fields.map(Cell::Text));
    }
    csv
}
