//! The items that an auditor's own tool chose: a column of item ids, or of the times at which slots start.

mod headings;
pub(crate) mod moment;

use std::collections::HashMap;

pub(crate) use moment::Moment;
pub use moment::Zone;
use moment::{Finder, day_first};
use tickmark_evidence::{Invalid, population::Population};

use crate::{
    date,
    delimited::{Records, declared_separator, detect_separator},
    grid::{Cell, Kind, Row, is_formula_error, letters},
    shown, text, workbook,
};

/// Words that make a column's title that of the items, where several columns hold times.
const TITLES: [&str; 4] = ["start", "item", "beginn", "début"];
/// As in `July 31, 2026`. A title such as `Sample Q3 2026` has fewer.
const DIGITS_OF_A_DATE: usize = 6;
/// Far above a workbook that lists a sample.
pub const MAX_FILE_BYTES: usize = 8 << 20;
/// Two columns for each item of the largest sample that can be planned.
const MAX_CELLS: usize = 200_000;
const CLOCK_WORDS: [&str; 3] = ["utc", "gmt", "uhr"];

/// The ids of the listed items, in the list's order. `zone` is that of times which do not say theirs.
pub fn read(bytes: &[u8], population: &Population, zone: Option<Zone>) -> Result<Vec<String>, Invalid> {
    let rows = rows(bytes)?;
    let rows = headings::below(&rows);
    let (column, cells) = listed(rows)?;
    let (finder, days_first) = (Finder::new(population, &cells), day_first(&cells)?);
    // A list has one zone throughout, so the population often tells which.
    let zones = [Zone::Utc, Zone::Control].into_iter().filter(|it| zone.is_none_or(|given| given == *it));
    let find_all = |zone| cells.iter().map(|(_, cell)| finder.find(cell, zone, days_first)).collect();
    let readings: Vec<Vec<_>> = zones.map(find_all).collect();
    let whole = |found: &Vec<Result<&str, String>>| {
        let mut rows_of = HashMap::new();
        let take = |((row, cell), id): (&(usize, &Cell), &Result<&str, String>)| {
            let refuse = |why: &str| (*row, refusal(*row, cell, why));
            let id = id.as_ref().map_err(|why| refuse(why))?.to_string();
            match rows_of.insert(id.clone(), *row) {
                Some(first) => Err(refuse(&format!("is the same item as in row {first}; list each item once"))),
                None => Ok(id),
            }
        };
        cells.iter().zip(found).map(take).collect::<Result<Vec<_>, _>>()
    };
    let furthest = |attempt: &Result<_, (usize, _)>| attempt.as_ref().map_or_else(|(row, _)| *row, |_| usize::MAX);
    let ids = readings.iter().rev().map(whole).max_by_key(furthest).ok_or_else(empty)?.map_err(|(_, why)| why)?;
    // One time that falls outside the period must not move all the others to another zone.
    if readings.iter().any(|found| found.iter().zip(&ids).any(|(one, other)| one.as_ref().is_ok_and(|it| it != other)))
    {
        return Err(Invalid(
            "the times fit both UTC and the control's time zone; say which they are in, or list item ids".into(),
        ));
    }
    column.map_or(Ok(()), |column| headings::check(rows, column))?;
    Ok(ids)
}

/// `why` follows the cell's text in a sentence.
fn refusal(row: usize, cell: &Cell, why: &str) -> Invalid {
    Invalid(format!("row {row}: {} {why}", shown(cell.text.trim())))
}

fn empty() -> Invalid {
    Invalid(
        "the list holds no item id and no time (a row's number or a spreadsheet's day number is neither); \
         give one item id, or one slot's start like 2026-07-31 06:00, on each line"
            .into(),
    )
}

fn is_id(text: &str) -> bool {
    text.split('/').nth(1).is_some_and(|time| time.get(4..5) == Some("-") && time.contains(['T', 't']))
}

/// Also what is an item but for a slip, which must not pass for a title.
fn is_item(text: &str) -> bool {
    is_id(text) || Moment::parse(text).is_some()
}

fn rows(bytes: &[u8]) -> Result<Vec<Row>, Invalid> {
    if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err(Invalid("this workbook is an old .xls or has a password; save it as plain .xlsx or CSV".into()));
    }
    if bytes.starts_with(b"PK\x03\x04") {
        let holds_items = |rows: &[Row]| rows.iter().flat_map(|row| &row.cells).any(|(_, cell)| is_item(&cell.text));
        let mut sheets = workbook::sheets(bytes)?.into_iter().filter(|it| !it.hidden && holds_items(&it.rows));
        return match (sheets.next(), sheets.next()) {
            (Some(one), Some(other)) => Err(Invalid(format!(
                "the sheets {} and {} both hold items; copy the list into a workbook of its own",
                shown(&one.name),
                shown(&other.name)
            ))),
            (sheet, _) => within_limit(sheet.ok_or_else(empty)?.rows.into_iter().map(Ok)),
        };
    }
    let text = text::decode(bytes)?.text;
    let score = |fields: &[String]| {
        let whole = |field: &&String| {
            is_item(field) && !field.contains([';', '\t', '|']) && !(is_id(field) && field.contains(','))
        };
        fields.iter().filter(whole).count()
    };
    let (separator, text) = declared_separator(&text).unwrap_or_else(|| (detect_separator(&text, score), &text));
    within_limit(Records::new(text.chars(), separator).map(|record| Ok(Row::from(record?))))
}

/// The rows that are not empty.
fn within_limit(rows: impl Iterator<Item = Result<Row, Invalid>>) -> Result<Vec<Row>, Invalid> {
    let (mut kept, mut cells) = (Vec::new(), 0);
    for row in rows {
        let row = row?;
        cells += row.cells.len();
        if cells > MAX_CELLS {
            return Err(Invalid(format!("the list has more than the limit of {MAX_CELLS} cells; keep only the items")));
        }
        kept.extend((!row.cells.is_empty()).then_some(row));
    }
    Ok(kept)
}

/// A cell that should name an item, with its row.
type Listed<'a> = (usize, &'a Cell);

/// The one column that holds the items, unless they are one row of ids; and their cells.
fn listed(rows: &[Row]) -> Result<(Option<usize>, Vec<Listed<'_>>), Invalid> {
    if let [row] = rows
        && row.cells.iter().all(|(_, cell)| is_id(&cell.text))
    {
        return Ok((None, row.cells.iter().map(|(_, cell)| (row.number, cell)).collect()));
    }
    let holding = |is: fn(&str) -> bool| {
        let cells = rows.iter().flat_map(|row| &row.cells).filter(|(_, cell)| is(&cell.text));
        cells.map(|(column, _)| *column).collect::<std::collections::BTreeSet<_>>()
    };
    let mut columns =
        Vec::from_iter(Some(holding(is_id)).filter(|ids| !ids.is_empty()).unwrap_or_else(|| holding(is_item)));
    let first_of = |column| rows.iter().position(|row| at(row, column).is_some_and(|cell| is_item(&cell.text)));
    let is_titled = |column: &usize| {
        let title = first_of(*column).and_then(|first| at(&rows[first.checked_sub(1)?], *column));
        title.is_some_and(|title| TITLES.iter().any(|word| title.text.to_lowercase().contains(word)))
    };
    if columns.iter().filter(|column| is_titled(column)).count() == 1 {
        columns.retain(is_titled);
    }
    let column = match columns[..] {
        [] => return Err(empty()),
        [column] => column,
        [one, other, ..] => {
            return Err(Invalid(format!(
                "the columns {} and {} could both be the items; keep one, or title it \"Item\"",
                letters(one),
                letters(other)
            )));
        }
    };
    // Titles lie above the items, down to the last that surely is one. What follows that must be an item.
    let above = &rows[..first_of(column).unwrap_or_default()];
    let last_title = above.iter().rposition(|row| at(row, column).is_some_and(|cell| is_title(cell, row)));
    let is_beside = |row: &&Row| at(row, column).is_none() && !row.cells.iter().any(|(_, cell)| is_number(cell));
    let first = last_title.map_or_else(|| above.iter().take_while(is_beside).count(), |last| last + 1);
    let cell = |row: &Row| {
        Invalid(format!("row {} has no item in column {}; fill it in, or remove the row", row.number, letters(column)))
    };
    let cells = rows[first..].iter().map(|row| Ok((row.number, at(row, column).ok_or_else(|| cell(row))?)));
    Ok((Some(column), cells.collect::<Result<_, Invalid>>()?))
}

fn is_number(cell: &Cell) -> bool {
    cell.text.trim().bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether it cannot be an item with a slip, a formula that failed, or a gap in a numbered list.
fn is_title(cell: &Cell, row: &Row) -> bool {
    let text = cell.text.trim().to_lowercase();
    let is_of_date =
        |word: &str| date::month_named(word).or(date::weekday_named(word)).is_some() || CLOCK_WORDS.contains(&word);
    let words = text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 2 && !is_of_date(word)).count();
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let is_doubtful = text.starts_with(|c: char| c.is_ascii_digit()) || digits >= DIGITS_OF_A_DATE;
    let is_prose = words >= 2 && text.split_whitespace().count() > 3;
    let is_numbered = row.cells.iter().any(|(_, it)| it.text.trim() == "1");
    cell.kind == Kind::Text && !is_formula_error(&cell.text) && !is_numbered && (!is_doubtful || is_prose)
}

fn at(row: &Row, column: usize) -> Option<&Cell> {
    row.cells.iter().find(|(at, _)| *at == column).map(|(_, cell)| cell)
}
