//! Finds the registry in the rows of a CSV file or a sheet.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use tickmark_evidence::{ControlId, Invalid};

use super::{
    MAX_CONTROLS,
    columns::{self, Column, squeezed},
    entry::{Entry, Field},
    header::{self, Header, Map},
    report::Report,
    rows::{self, Glance},
    too_many_controls, values,
};
use crate::{
    delimited::{self, MAX_HEADER_ROW, Records},
    grid::{Cell, Kind, Row, is_formula_error, letters},
    shown,
};

/// A title or a note may hold one column's name by chance.
const MIN_KNOWN_COLUMNS: usize = 2;
/// Some matrices have a column for each, with a tick in it.
const ASSERTIONS: &str =
    "completeness existence occurrence accuracy valuation cutoff rights presentation classification";

fn records<'a>(text: &'a str, map: &Map) -> Records<std::str::Chars<'a>> {
    let score = |fields: &[String]| map.known(&Vec::from_iter(fields.iter().map(String::as_str))).len();
    let declared = delimited::declared_separator(text);
    let (separator, body) = declared.unwrap_or_else(|| (delimited::detect_separator(text, score), text));
    Records::new(body.chars(), separator)
}

pub fn texts(row: &Row) -> Vec<&str> {
    row.cells.iter().map(|(_, cell)| cell.text.trim()).collect()
}

fn cell_at(row: &Row, index: usize) -> Option<&Cell> {
    row.cells.binary_search_by_key(&index, |(index, _)| *index).ok().map(|at| &row.cells[at].1)
}

/// The index of the first row with the most column names; of a header that is merged down, its last row.
pub fn header_in(rows: &[Row], map: &Map) -> Option<usize> {
    let known: Vec<_> = rows.iter().take(MAX_HEADER_ROW).map(|row| map.known(&texts(row))).collect();
    let headers = known.iter().enumerate().filter(|(_, known)| known.len() >= MIN_KNOWN_COLUMNS);
    let (first, best) = headers.min_by_key(|(_, known)| Reverse(known.len()))?;
    let goes_on = |next: &BTreeSet<Column>| best.iter().filter(|it| it.is_required()).all(|it| next.contains(it));
    Some(first + usize::from(known.get(first + 1).is_some_and(|next| next.len() >= MIN_KNOWN_COLUMNS && goes_on(next))))
}

pub fn no_header() -> Invalid {
    Invalid(format!(
        "none of the first {MAX_HEADER_ROW} rows is a header; add one with the columns {}, or name yours with --map",
        columns::listed(Column::REQUIRED)
    ))
}

pub fn has_header(text: &str, map: &Map) -> bool {
    header_in(&records(text, map).take(MAX_HEADER_ROW).flatten().map(Row::from).collect::<Vec<_>>(), map).is_some()
}

pub fn from_text(text: &str, map: &Map, report: &mut Report) -> Result<Vec<Entry>, Invalid> {
    let mut rows = Vec::new();
    for record in records(text, map) {
        rows.extend(Some(Row::from(record?)).filter(|row| !row.cells.is_empty()));
        if rows.len() > MAX_CONTROLS + MAX_HEADER_ROW {
            return Err(too_many_controls());
        }
    }
    entries(&rows, "", map, report)
}

/// A table's columns, by their index in the sheet.
struct Layout {
    columns: Vec<(Column, usize)>,
    /// Those that are ticked for an assertion, each with its name.
    assertions: Vec<(usize, String)>,
    named: BTreeSet<usize>,
}

/// The header's names by their column. The row above may group them: "ID" under "Risk" is "Risk ID".
fn names(header: &Row, above: Option<&Row>, map: &Map) -> BTreeMap<usize, (String, String)> {
    let groups =
        above.filter(|it| it.number + 1 == header.number && it.cells.len() > 1).map_or(&[][..], |it| &it.cells);
    let own = texts(header);
    let mut counts = BTreeMap::<_, usize>::new();
    own.iter().for_each(|name| *counts.entry(squeezed(name)).or_default() += 1);
    let mut names = BTreeMap::new();
    for ((index, _), name) in header.cells.iter().zip(&own) {
        let before = groups.partition_point(|(at, _)| at <= index);
        let group = groups[..before].last().map_or("", |(_, cell)| cell.text.trim());
        let word = ["Risk", "Control", "Test"].into_iter().find(|it| squeezed(group).starts_with(&squeezed(it)));
        let name = word.filter(|_| counts[&squeezed(name)] > 1).map_or((*name).into(), |word| format!("{word} {name}"));
        names.insert(*index, (name, squeezed(group)));
    }
    // Saved as CSV, a name that was merged down is left in the row above.
    let known = map.known(&own);
    for (index, cell) in groups.iter().filter(|(_, cell)| !map.known(&[&cell.text]).is_subset(&known)) {
        names.entry(*index).or_insert_with(|| (cell.text.trim().into(), String::new()));
    }
    names
}

impl Layout {
    fn of(rows: &[Row], header: usize, place: &str, map: &Map, report: &mut Report) -> Self {
        let named = names(&rows[header], rows[..header].last(), map);
        let (indexes, names): (Vec<_>, Vec<_>) = named.iter().map(|(index, (name, _))| (*index, name.as_str())).unzip();
        let as_ids = |at: usize| {
            let all: Vec<_> = rows[header + 1..].iter().filter_map(|row| cell_at(row, indexes[at])).collect();
            let ids: Vec<_> = all.iter().filter(|cell| cell.text.parse::<ControlId>().is_ok()).collect();
            let lettered = ids.iter().filter(|cell| cell.text.contains(char::is_alphabetic)).count();
            u8::from(ids.len() * 2 > all.len()) + u8::from(lettered * 2 > all.len())
        };
        let Header { columns, unknown, missing, .. } = header::resolve(&names, map, as_ids, place, report);
        let is_assertion = |at: &usize| {
            let (name, group) = &named[&indexes[*at]];
            let is_short = name.len() <= "E / O".len();
            ASSERTIONS.split(' ').any(|it| squeezed(name).starts_with(it)) || is_short && group.contains("assertion")
        };
        // Alone, "Classification" is something else.
        let has_ticks = unknown.iter().filter(|at| is_assertion(at)).count() > 1;
        let (assertions, unknown): (Vec<_>, Vec<_>) = unknown.into_iter().partition(|at| has_ticks && is_assertion(at));
        let unknown: Vec<_> = unknown.into_iter().map(|at| shown(names[at])).collect();
        match &unknown[..] {
            [] => {}
            [name] => report.warn(format!("the column {name} is not known, and is ignored")),
            _ => report.warn(format!("the columns {} are not known, and are ignored", unknown.join(", "))),
        }
        if let Some(first) = missing.first() {
            let others = if unknown.is_empty() { String::new() } else { format!(" (unused: {})", unknown.join(", ")) };
            report.error(format!(
                "{place}: add the missing {}, or say which column it is with --map \"{first}=NAME\"{others}",
                columns::listed(missing.iter().copied())
            ));
        }
        for (column, at) in columns.iter().filter(|(column, at)| Column::named(names[*at]) != Some(*column)) {
            report.read_as(format!("{} as {column}", shown(names[*at])));
        }
        Self {
            columns: columns.into_iter().map(|(column, at)| (column, indexes[at])).collect(),
            assertions: assertions.into_iter().map(|at| (indexes[at], names[at].into())).collect(),
            named: indexes.into_iter().collect(),
        }
    }

    fn cells<'a>(&self, row: &'a Row, column: Column) -> impl Iterator<Item = (usize, &'a Cell)> {
        let indexes = self.columns.iter().filter(move |(it, _)| *it == column);
        indexes.filter_map(move |(_, index)| Some((*index, cell_at(row, *index)?)))
    }

    /// Of the owner's columns, whichever holds the address.
    fn cell<'a>(&self, row: &'a Row, column: Column) -> Option<(usize, &'a Cell)> {
        self.cells(row, column).min_by_key(|(_, cell)| (!cell.text.contains('@'), values::means_nothing(&cell.text)))
    }

    fn text<'a>(&self, row: &'a Row, column: Column) -> &'a str {
        self.cell(row, column).map(|(_, it)| it.text.trim()).filter(|it| !values::means_nothing(it)).unwrap_or("")
    }

    fn glance<'a>(&self, row: &'a Row) -> Glance<'a> {
        let [id, title, description, owner, frequency] =
            [Column::ControlId, Column::Title, Column::Description, Column::Owner, Column::Frequency]
                .map(|column| self.text(row, column));
        Glance { row, id, words: if title.is_empty() { description } else { title }, owner, frequency }
    }

    fn ticked<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = (Column, String)> {
        let is_ticked = move |index: usize| cell_at(row, index).is_some_and(|cell| values::is_tick(&cell.text));
        self.assertions
            .iter()
            .filter(move |(index, _)| is_ticked(*index))
            .map(|(_, it)| (Column::Assertions, it.clone()))
    }

    fn entry(&self, row: &Row, place: String, report: &mut Report) -> Entry {
        let name = self.cells(row, Column::Owner).map(|(_, cell)| &cell.text).find(|it| !it.contains('@'));
        let mut entry = Entry { place, more: self.ticked(row).collect(), ..Entry::default() };
        entry.owner_name = name.filter(|_| !self.text(row, Column::Owner).contains('<')).cloned().unwrap_or_default();
        entry.fields.extend(self.assertions.first().map(|_| (Column::Assertions, Field::Empty)));
        for &(column, first) in self.columns.chunk_by(|one, other| one.0 == other.0).filter_map(<[_]>::first) {
            let cell = self.cell(row, column);
            let field = cell.map_or(Field::Empty, |(_, it)| field(it, column, &entry.place, report));
            entry.cells.insert(column, format!("{}{}", letters(cell.map_or(first, |(at, _)| at)), row.number));
            entry.fields.insert(column, field);
        }
        entry
    }

    /// Saved as CSV, a risk that was merged over its controls is left in the first of their rows.
    fn fill_down(&self, entry: &mut Entry, above: &Entry) -> bool {
        let index = |column: Column| self.columns.iter().find(|(it, _)| *it == column).map(|(_, index)| *index);
        let is_blank = |column| matches!(entry.fields.get(&column), Some(Field::Empty));
        let lacks = |column| is_blank(column) && index(column) < index(Column::ControlId);
        let lacking = [
            (Column::Process, lacks(Column::Process)),
            (Column::Risks, lacks(Column::Risks)),
            (Column::Assertions, lacks(Column::Risks) && lacks(Column::Assertions)),
        ];
        let taken = lacking.into_iter().filter(|(_, lacks)| *lacks);
        let taken: Vec<_> = taken.filter_map(|(column, _)| Some((column, Field::text(above.text(column)?)))).collect();
        let is_filled = !taken.is_empty();
        entry.fields.extend(taken);
        is_filled
    }
}

pub fn entries(rows: &[Row], sheet: &str, map: &Map, report: &mut Report) -> Result<Vec<Entry>, Invalid> {
    let place_of = |row: &Row| format!("{sheet}row {}", row.number);
    let passed = |row: &Row, what: &str| format!("{}, {what}: {}", place_of(row), shown(&texts(row).join(" | ")));
    let at = header_in(rows, map).ok_or_else(no_header)?;
    let (header, layout) = (&rows[at], Layout::of(rows, at, &place_of(&rows[at]), map, report));
    for above in rows[..at].iter().map(|row| layout.glance(row)) {
        if above.is_surely_a_control() && above.id.parse::<ControlId>().is_ok() && !above.frequency.is_empty() {
            let place = place_of(above.row);
            report.error(format!("{place}: this looks like a control, but is above the header; move it below"));
        }
        report.pass_over(passed(above.row, "above the header"));
    }
    let (below, heading) = (Vec::from_iter(rows[at + 1..].iter().map(|row| layout.glance(row))), layout.glance(header));
    let is_header_again =
        |it: &Glance| !it.is_surely_a_control() && !it.id.is_empty() && squeezed(it.id) == squeezed(heading.id);
    let (mut entries, mut nameless) = (Vec::<Entry>::new(), BTreeSet::new());
    // The row of the last entry, while nothing has come between.
    let (mut last, mut filled) = (None, Vec::new());
    for (glance, aside) in below.iter().zip(rows::asides(&below)) {
        let (row, place) = (glance.row, place_of(glance.row));
        let follows = last.take().is_some_and(|number| number + 1 == row.number);
        // A separator too many may have moved what would tell a control.
        let is_shifted = row.line.zip(header.line).is_some_and(|(line, header)| line.fields > header.fields);
        let aside = if is_header_again(glance) { Some("the header again") } else { aside.filter(|_| !is_shifted) };
        if let Some(what) = aside {
            let risk = layout.text(row, Column::Risks);
            let is_bare = layout.cell(row, Column::ControlId).is_none() && glance.words.is_empty();
            let is_risk = follows && is_bare && !risk.is_empty() && row.cells.iter().any(|(index, _)| *index > 0);
            match entries.last_mut().filter(|_| is_risk && what != "a total") {
                Some(entry) => {
                    report.warn(format!("{place} has a risk and no control, so it is taken as one of {}", entry.place));
                    entry.more.extend([Column::Risks, Column::Assertions].map(|it| (it, layout.text(row, it).into())));
                    entry.more.extend(layout.ticked(row));
                    last = Some(row.number);
                }
                None => report.pass_over(passed(row, what)),
            }
            continue;
        }
        if !lines_up(row, header, &place, report) {
            continue;
        }
        for (index, cell) in row.cells.iter().filter(|(index, _)| !layout.named.contains(index)) {
            let about = format!("{place}, column {}: {} has no column name", letters(*index), shown(&cell.text));
            // Past the last name, an unquoted separator may have pushed the cell there.
            if row.line.is_some() && layout.named.range(index..).next().is_none() {
                report.error(format!("{about}; name the column, or quote the cell that holds a separator"));
            } else if nameless.insert(*index) {
                report.warn(format!("{about}, so that column is ignored"));
            }
        }
        let mut entry = layout.entry(row, place, report);
        if entries.last().is_some_and(|above| follows && row.line.is_some() && layout.fill_down(&mut entry, above)) {
            filled.push(row.number.to_string());
        }
        entries.push(entry);
        last = Some(row.number);
        if entries.len() > MAX_CONTROLS {
            return Err(too_many_controls());
        }
    }
    if !filled.is_empty() {
        report.warn(format!("an empty risk or process is taken from the row above, in the rows {}", filled.join(", ")));
    }
    if entries.is_empty() && !report.has_errors() {
        return Err(Invalid(format!("{}: no control follows the header; list at least one", place_of(header))));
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
        _ if column.is_basic() && values::means_nothing(text) => return Field::Empty,
        _ => "",
    };
    if fault.is_empty() {
        return Field::text(text);
    }
    if column.is_attribute() {
        report.warn(format!("{about} {fault}"));
        return Field::Empty;
    }
    report.error(format!("{about} {fault}"));
    Field::Refused
}
