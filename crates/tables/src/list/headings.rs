//! Telling a date in a list's heading or footer from the times of its items.

use tickmark_evidence::Invalid;

use super::{TITLES, at, is_id, is_item, is_number, is_title, moment::Moment, refusal};
use crate::grid::{Cell, Kind, Row};

/// A column's title has only these words and those of [`TITLES`].
const TITLE_WORDS: [&str; 16] = [
    "slot",
    "occurrence",
    "id",
    "date",
    "day",
    "time",
    "hour",
    "datum",
    "zeit",
    "jour",
    "heure",
    "utc",
    "local",
    "sample",
    "sampled",
    "selected",
];
/// Words that make a cell the label of the date beside it.
const LABELS: [&str; 16] = [
    "date",
    "dated",
    "period",
    "prepared",
    "reviewed",
    "drawn",
    "selected",
    "exported",
    "generated",
    "created",
    "printed",
    "as",
    "datum",
    "stand",
    "erstellt",
    "période",
];

fn words(cell: &Cell) -> Vec<String> {
    cell.text.split(|c: char| !c.is_alphabetic()).filter(|it| !it.is_empty()).map(str::to_lowercase).collect()
}

fn item_at(row: &Row, column: usize) -> Option<&Cell> {
    at(row, column).filter(|cell| is_item(&cell.text))
}

fn has_item(row: &Row) -> bool {
    row.cells.iter().any(|(_, cell)| is_item(&cell.text))
}

/// Whether `row` titles a column in which `next` has an item. "Sample date" and "Date:" head a heading's date instead.
fn is_header(row: &Row, next: &Row) -> bool {
    let is_column_title = |cell: &Cell| {
        let (words, is_strong) = (words(cell), |word: &String| TITLES.iter().any(|it| word.starts_with(it)));
        let is_dated = words == ["sample", "date"] || cell.text.trim().ends_with(':') && !words.iter().any(is_strong);
        !words.is_empty()
            && words.iter().all(|word| is_strong(word) || TITLE_WORDS.contains(&word.trim_end_matches('s')))
            && (row.cells.len() > 1 || !is_dated)
    };
    let titles = |(column, cell): &(usize, Cell)| {
        is_title(cell, row) && is_column_title(cell) && item_at(next, *column).is_some()
    };
    !has_item(row) && row.cells.iter().any(titles)
}

/// The text to the left of the cell in `column`, with its own column.
fn label(row: &Row, column: usize) -> Option<&(usize, Cell)> {
    row.cells
        .iter()
        .rfind(|(at, cell)| *at < column && !is_item(&cell.text))
        .filter(|(_, cell)| !words(cell).is_empty())
}

fn is_label(cell: &Cell) -> bool {
    cell.text.trim().ends_with(':') || words(cell).iter().any(|word| LABELS.contains(&word.as_str()))
}

/// The rows from the header on, if every time above it is surely a heading's: labelled, or alone on the only such row.
pub fn below(rows: &[Row]) -> &[Row] {
    let Some(header) = rows.windows(2).position(|pair| is_header(&pair[0], &pair[1])) else { return rows };
    let dated: Vec<_> = rows[..header].iter().filter(|row| has_item(row)).collect();
    let is_heading = |row: &&Row| {
        let mut times = row.cells.iter().filter(|(_, cell)| is_item(&cell.text));
        // With a time of day, it could be an item that was sorted above its header.
        let is_alone = |cell: &Cell| {
            dated.len() == 1 && row.cells.len() == 1 && is_bare_date(cell) && is_set_apart(cell, &rows[header + 1])
        };
        times.all(|(column, cell)| {
            !is_id(&cell.text) && (is_alone(cell) || label(row, *column).is_some_and(|(_, it)| is_label(it)))
        })
    };
    if dated.iter().all(is_heading) { &rows[header..] } else { rows }
}

fn is_bare_date(cell: &Cell) -> bool {
    matches!(Moment::parse(&cell.text), Some(Moment::Civil(_, None, _)))
}

/// How it is written, whatever its numbers and names: `2026-01-22` and `2026-2-3` are alike.
fn form(cell: &Cell) -> String {
    if is_id(&cell.text) {
        return "id".into();
    }
    let class = |c: char| match c {
        '0'..='9' => '0',
        c if c.is_alphabetic() => 'a',
        c => c,
    };
    let mut classes: Vec<_> = cell.text.trim().chars().map(class).collect();
    classes.dedup();
    classes.into_iter().collect()
}

/// Whether a lone date is written otherwise than the items of `row`, or `row` holds more.
fn is_set_apart(date: &Cell, row: &Row) -> bool {
    row.cells.len() > 1 || row.cells.iter().all(|(_, cell)| form(cell) != form(date))
}

/// Refuses a time at either end of the list that stands apart from its items, as a heading's or a footer's does.
pub fn check(rows: &[Row], column: usize) -> Result<(), Invalid> {
    let first = rows.iter().position(|row| item_at(row, column).is_some()).unwrap_or_default();
    let header = first.checked_sub(1).map(|above| &rows[above]).filter(|it| is_header(it, &rows[first]));
    let items: Vec<_> = rows.iter().filter_map(|row| Some((row, item_at(row, column)?))).collect();
    let [top, inner @ .., bottom] = &items[..] else { return Ok(()) };
    let is_numbered = |row: &Row| row.cells.iter().any(|(at, cell)| *at < column && is_number(cell));
    for (end, other, is_titled) in [(top, bottom, header.is_some()), (bottom, top, false)] {
        let (row, cell) = *end;
        if is_id(&cell.text)
            || is_numbered(row) && is_numbered(other.0) && label(row, column).is_none_or(|(_, it)| !is_label(it))
        {
            continue;
        }
        let rest: Vec<_> = inner.iter().chain([other]).collect();
        let is_labelled = label(row, column).is_some_and(|(place, text)| {
            let is_note = header.is_some_and(|header| at(header, *place).is_some());
            let beside = || rest.iter().map(|(row, _)| at(row, *place));
            beside().flatten().any(is_number)
                || !is_note && (is_label(text) || beside().any(|it| it.is_none()))
                || is_label(text) && !beside().flatten().any(is_label)
        });
        let lines = || rest.iter().map(|(row, _)| row.number);
        let (least, most) = (lines().min().unwrap_or_default(), lines().max().unwrap_or_default());
        let is_after_gap =
            most - least + 1 == rest.len() && least.abs_diff(row.number).min(most.abs_diff(row.number)) > 1;
        let is_unlike = rest.iter().all(|(_, it)| form(it) == form(other.1)) && form(cell) != form(other.1);
        // A workbook gives a time at midnight as its day.
        let is_midnight = header.is_some() && cell.kind == other.1.kind && cell.kind == Kind::DateOrTime;
        let is_odd = rest.iter().any(|(_, it)| is_id(&it.text))
            || rest.iter().all(|(row, _)| is_numbered(row))
            || rest.len() > 1 && (is_after_gap || is_unlike && !is_midnight)
            || std::ptr::eq(end, top) && is_bare_date(cell) && !is_bare_date(other.1);
        if is_labelled || is_odd && !is_titled {
            let why = "stands apart from the other items, as the date of a heading or a footer does; \
                       remove the row, or write it like the others under a title such as \"Item\"";
            return Err(refusal(row.number, cell, why));
        }
    }
    Ok(())
}
