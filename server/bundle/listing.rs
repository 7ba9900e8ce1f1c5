//! `population.csv`: every item, in columns that a verifier derives again.

use std::collections::HashMap;

use serde::Serialize;
use tickmark_app::sheets::{Cell, csv_line};
use tickmark_evidence::population::{Item, Population};

use super::{LISTING, report::Report};

const COLUMNS: [&str; 8] =
    ["item", "status", "result", "timing", "repeated", "followed_up", "inputs_hashed", "entries"];

fn word(value: impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|it| it.as_str().map(String::from)).unwrap_or_default()
}

/// No cell holds a user's text, a separator or a line break.
pub fn row(item: &Item) -> [String; 8] {
    [
        item.id.clone(),
        word(item.status),
        word(item.result),
        word(item.timing),
        if item.repeated { "yes" } else { "no" }.into(),
        word(item.followed_up),
        word(item.inputs_hashed),
        item.runs.iter().map(u64::to_string).collect::<Vec<_>>().join(" "),
    ]
}

pub fn lines<'a>(populations: impl Iterator<Item = &'a Population>) -> impl Iterator<Item = String> {
    let rows = populations.flat_map(|it| &it.items).map(row);
    [COLUMNS.map(String::from)].into_iter().chain(rows).map(|cells| csv_line(&cells.map(Cell::from)))
}

/// It may have been sorted, saved by a spreadsheet, or given more columns on the right.
pub fn check(bytes: &[u8], populations: &[Population], report: &mut Report) {
    let text = String::from_utf8_lossy(bytes);
    let cells = |line: &'_ str| -> [String; 8] {
        let mut cells = line.split([',', ';', '\t']).map(|cell| cell.trim_matches([' ', '"']).into());
        std::array::from_fn(|_| cells.next().unwrap_or_default())
    };
    let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']);
    let mut rows = lines.map(cells).filter(|row| row.iter().any(|cell| !cell.is_empty()));
    if rows.next().is_none_or(|header| header != COLUMNS) {
        let detail =
            format!("it does not start with the columns {}; check the bundle as it was downloaded", COLUMNS.join(", "));
        return report.fail("listing", LISTING, detail);
    }
    let items = || populations.iter().flat_map(|it| &it.items);
    let mut unlisted: HashMap<_, _> = items().map(|item| (item.id.as_str(), item)).collect();
    for found in rows {
        let Some(sealed) = unlisted.remove(found[0].as_str()).map(row) else {
            report.fail("listing", &found[0], format!("{LISTING} lists it twice, or it is not in the population"));
            continue;
        };
        if let Some(n) = (0..COLUMNS.len()).find(|n| found[*n] != sealed[*n]) {
            let detail =
                format!("{LISTING} gives its {} as {:?}, but the log says {:?}", COLUMNS[n], found[n], sealed[n]);
            report.fail("listing", &found[0], detail);
        }
    }
    for item in items().filter(|item| unlisted.contains_key(item.id.as_str())) {
        report.fail("listing", &item.id, format!("{LISTING} leaves it out; its status is {}", item.status.as_str()));
    }
}
