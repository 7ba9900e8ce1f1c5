//! Finds the registry in the rows of a CSV file or a workbook.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use tickmark_evidence::Invalid;

use super::{
    MAX_CONTROLS,
    columns::{self, Column},
    entry::{Entry, Field},
    report::Report,
    too_many_controls, values,
};
use crate::{
    delimited::{self, MAX_HEADER_ROW, Records},
    grid::{Cell, Kind, Row, is_formula_error, letters},
    shown,
    tree::{Node, Value},
    workbook::Sheet,
};

/// A title or a note may hold one column's name by chance.
const MIN_KNOWN_COLUMNS: usize = 2;

fn records(text: &str) -> Records<std::str::Chars<'_>> {
    let score = |fields: &[String]| known(fields.iter().map(String::as_str)).len();
    let declared = delimited::declared_separator(text);
    let (separator, body) = declared.unwrap_or_else(|| (delimited::detect_separator(text, score), text));
    Records::new(body.chars(), separator)
}

fn known<'a>(names: impl Iterator<Item = &'a str>) -> BTreeSet<Column> {
    names.filter_map(Column::named).collect()
}

fn texts(row: &Row) -> impl Iterator<Item = &str> {
    row.cells.iter().map(|(_, cell)| cell.text.trim())
}

/// The index of the first row with the most column names.
fn header_in(rows: &[Row]) -> Option<usize> {
    let scores = rows.iter().take(MAX_HEADER_ROW).map(|row| known(texts(row)).len()).enumerate();
    let headers = scores.filter(|(_, score)| *score >= MIN_KNOWN_COLUMNS);
    headers.min_by_key(|(_, score)| Reverse(*score)).map(|(index, _)| index)
}

fn no_header() -> Invalid {
    Invalid(format!(
        "none of the first {MAX_HEADER_ROW} rows is a header; add one with the columns {}",
        columns::listed(Column::required())
    ))
}

pub fn has_header(text: &str) -> bool {
    header_in(&records(text).take(MAX_HEADER_ROW).flatten().map(Row::from).collect::<Vec<_>>()).is_some()
}

pub fn from_text(text: &str, report: &mut Report) -> Result<Vec<Entry>, Invalid> {
    let mut rows = Vec::new();
    for record in records(text) {
        rows.extend(Some(Row::from(record?)).filter(|row| !row.cells.is_empty()));
        if rows.len() > MAX_CONTROLS + MAX_HEADER_ROW {
            return Err(too_many_controls());
        }
    }
    entries(&rows, header_in(&rows).ok_or_else(no_header)?, "", report)
}

pub fn from_sheets(sheets: Vec<Sheet>, report: &mut Report) -> Result<Vec<Entry>, Invalid> {
    let with_header = sheets.iter().filter_map(|sheet| {
        let header = header_in(&sheet.rows)?;
        let columns = known(texts(&sheet.rows[header]));
        let required = columns.iter().filter(|column| column.is_required()).count();
        Some(((header + 1 < sheet.rows.len(), required, !sheet.hidden), sheet, header))
    });
    let mut candidates: Vec<_> = with_header.collect();
    candidates.sort_by_key(|(rank, ..)| Reverse(*rank));
    let (&(rank, sheet, header), others) = candidates.split_first().ok_or_else(no_header)?;
    let name = shown(&sheet.name);
    for (other_rank, other, _) in others {
        let other = shown(&other.name);
        if *other_rank == rank {
            return Err(Invalid(format!(
                "the sheets {name} and {other} both look like the registry; join them, or hide or remove one"
            )));
        }
        report.warn(format!("sheet {other} has some of the registry's columns, but only sheet {name} is read"));
    }
    if sheet.hidden {
        report.warn(format!("the registry is read from the hidden sheet {name}"));
    }
    entries(&sheet.rows, header, &format!("sheet {name}, "), report)
}

fn entries(rows: &[Row], header: usize, sheet: &str, report: &mut Report) -> Result<Vec<Entry>, Invalid> {
    let place_of = |row: &Row| format!("{sheet}row {}", row.number);
    let (above, header, below) = (&rows[..header], &rows[header], &rows[header + 1..]);
    let looks_like_control = |row: &&Row| {
        row.cells.len() >= Column::required().count() && texts(row).any(|text| values::owner(text).is_ok())
    };
    for row in above.iter().filter(looks_like_control) {
        report.error(format!("{}: this looks like a control, but is above the header; move it below", place_of(row)));
    }
    let names: Vec<_> = texts(header).collect();
    let mut unknown = Vec::new();
    let found = columns::resolve(&names, &place_of(header), report, |name| unknown.push(shown(name)));
    unknown.iter().for_each(|name| report.warn(format!("the column {name} is not known, and is ignored")));
    let columns: BTreeMap<_, _> = header.cells.iter().map(|(index, _)| *index).zip(found).collect();

    let is_note = |row: &Row| matches!(&row.cells[..], [(0, cell)] if cell.text.starts_with("# "));
    let is_header_again = |row: &Row| texts(row).map(columns::squeezed).eq(texts(header).map(columns::squeezed));
    let controls: Vec<_> = below.iter().filter(|row| !is_note(row) && !is_header_again(row)).collect();
    if controls.is_empty() {
        return Err(Invalid(format!("{}: no control follows the header; list at least one", place_of(header))));
    }
    if controls.len() > MAX_CONTROLS {
        return Err(too_many_controls());
    }
    let mut nameless = BTreeSet::new();
    let mut entries = Vec::new();
    for row in controls {
        let place = place_of(row);
        if !lines_up(row, header, &place, report) {
            continue;
        }
        let mut fields: BTreeMap<_, _> = columns.values().flatten().map(|column| (*column, Field::Empty)).collect();
        for (index, cell) in &row.cells {
            let about = || format!("{place}, column {}: {} has no column name", letters(*index), shown(&cell.text));
            match columns.get(index) {
                Some(Some(column)) => drop(fields.insert(*column, field(cell, *column, &place, report))),
                Some(None) => {}
                // Past the last name, an unquoted separator may have pushed the cell there.
                None if row.line.is_some() && columns.range(index..).next().is_none() => {
                    report.error(format!("{}; name the column, or quote the cell that holds a separator", about()));
                }
                None if nameless.insert(*index) => report.warn(format!("{}, so that column is ignored", about())),
                None => {}
            }
        }
        entries.push(Entry { place, fields });
    }
    Ok(entries)
}

/// Whether a CSV row's cells can be trusted to lie under their names.
fn lines_up(row: &Row, header: &Row, place: &str, report: &mut Report) -> bool {
    let (Some(line), Some(header_line)) = (row.line, header.line) else { return true };
    let counts = format!("{place}: the row has {} cells and the header {}", line.fields, header_line.fields);
    let short = header.cells.last().is_some_and(|(last, _)| line.fields <= *last);
    if line.fields > header_line.fields {
        report.error(format!("{counts}; put quotes around a cell that holds the separator"));
        return false;
    }
    if short && !line.ended {
        report.error(format!("{counts}, so the file seems cut short; export it again, or add the empty cells"));
        return false;
    }
    if short {
        report.warn(format!("{counts}; the last columns are taken as empty"));
    }
    true
}

fn field(cell: &Cell, column: Column, place: &str, report: &mut Report) -> Field {
    let text = cell.text.trim();
    let about = format!("{place}, {column}: {}", shown(text));
    let is_id = matches!(column, Column::ControlId | Column::CdeId);
    let is_name = is_id || matches!(column, Column::Title | Column::Regulations | Column::Requires);
    // Excel keeps 15 digits, and makes 1.1 of 1.10.
    let whole = text.len() <= 15 && text.bytes().all(|byte| byte.is_ascii_digit());
    let fault = match cell.kind {
        Kind::Uncomputed => "is a formula that was not computed, or points at an empty cell; type the value",
        _ if is_formula_error(text) => "is a formula's error; mend the formula, or type the value",
        Kind::Number if is_id && whole => {
            report.warn(format!("{about} is stored as a number, so it has no leading zeros; format it as text"));
            ""
        }
        Kind::Number | Kind::DateOrTime if is_name && !whole => {
            "is stored as a number or a date, which may not be what was typed; format the cell as text and type it again"
        }
        _ if column.is_required() && values::means_nothing(text) => return Field::Empty,
        _ => "",
    };
    if fault.is_empty() {
        return Field::Given(Node { line: None, value: Value::Text(text.into()) });
    }
    report.error(format!("{about} {fault}"));
    Field::Refused
}
