//! `population.csv`: every item, in columns that a verifier derives again.

use std::collections::HashMap;

use serde::Serialize;

use tickmark_evidence::{
    population::{Item, Population},
    verdict::{Doubt, require},
};

use super::{LISTING, report::Report};

const COLUMNS: [&str; 8] =
    ["item", "status", "result", "timing", "repeated", "followed_up", "inputs_hashed", "entries"];
const AS_DOWNLOADED: &str = "check the bundle as it was downloaded";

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
    [COLUMNS.map(String::from)].into_iter().chain(rows).map(|cells| cells.join(",") + "\r\n")
}

/// A line's cells, if quotes stand only around whole ones.
fn cells_of(line: &str, separator: char) -> Option<Vec<String>> {
    let (mut cells, mut is_open) = (Vec::<String>::new(), false);
    for part in line.split(separator) {
        match cells.last_mut().filter(|_| is_open) {
            Some(cell) => cell.extend([&separator.to_string(), part]),
            None => cells.push(part.into()),
        }
        is_open ^= part.matches('"').count() % 2 == 1;
    }
    let unquoted = |cell: String| {
        let inner = cell.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        let is_plain = !inner.map_or(cell.clone(), |it| it.replace("\"\"", "")).contains('"');
        is_plain.then(|| inner.unwrap_or(&cell).into())
    };
    cells.into_iter().map(unquoted).collect()
}

/// The cells of each row, if every spreadsheet would read the same ones: one separator, which no other stands beside, and
/// quotes only around a whole cell, which no line break divides.
fn rows_of(text: &str) -> Result<Vec<Vec<String>>, Doubt> {
    let separator = text.chars().find(|it| ",;\t".contains(*it)).unwrap_or(',');
    let is_stray = |it: char| it != separator && (it < ' ' || ",;".contains(it));
    let row = |(number, line): (usize, &str)| {
        cells_of(line, separator).filter(|_| !line.contains(is_stray)).ok_or_else(|| {
            Doubt::Failed(format!(
                "spreadsheets could differ on its line {number}, which mixes separators or has a stray quote; {AS_DOWNLOADED}"
            ))
        })
    };
    let mut rows: Vec<_> =
        (1..).zip(text.replace("\r\n", "\n").split(['\r', '\n'])).map(row).collect::<Result<_, _>>()?;
    rows.retain(|row| row.iter().any(|cell| !cell.is_empty()));
    let (ours, more) = rows.first().and_then(|header| header.split_at_checked(COLUMNS.len())).unwrap_or_default();
    require(ours == COLUMNS && !more.iter().any(|name| COLUMNS.contains(&&*name.trim().to_lowercase())), || {
        format!("it does not start with the columns {}, each once; {AS_DOWNLOADED}", COLUMNS.join(", "))
    })?;
    Ok(rows)
}

/// It may have been sorted, saved by a spreadsheet, or given more columns on the right. Says whether it has such columns.
pub fn check(bytes: &[u8], populations: &[Population], report: &mut Report) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let rows = rows_of(text.strip_prefix('\u{feff}').unwrap_or(&text));
    let Some(rows) = report.note("listing", LISTING, rows) else { return false };
    let items = || populations.iter().flat_map(|it| &it.items);
    let mut unlisted: HashMap<_, _> = items().map(|item| (item.id.as_str(), item)).collect();
    for cells in &rows[1..] {
        let found: [_; COLUMNS.len()] = std::array::from_fn(|n| cells.get(n).cloned().unwrap_or_default());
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
    rows.iter().any(|row| row.iter().skip(COLUMNS.len()).any(|cell| !cell.is_empty()))
}
