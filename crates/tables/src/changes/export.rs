//! Reading an Audit Table, a Change Table or a target table. No message quotes a value of the table's own columns.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use jiff::tz::TimeZone;
use serde::de::IgnoredAny;
use tickmark_evidence::{Invalid, definition::zone_named};

use super::{
    Cell, Change, Headers, Op,
    change::{Image, SEQ_DIGITS},
    names::name_in,
    settings::names_table,
    shape::{Shape, header_score},
    times::Times,
};
use crate::{
    rows::{Respelled, Row, Source, Table, folded, json_lines},
    shown,
};

const USUAL_SUFFIX: &str = "__ct";
const MAX_FIRST_LINE_BYTES: u64 = 16 << 20;

pub struct Export {
    table: Table,
    shape: Shape,
    zone: TimeZone,
    /// The table's name, which an Audit Table does not need.
    pub name: Option<String>,
    /// The name that the file's gave, with what was left out of it.
    noted_name: Option<(String, String)>,
}

/// The columns of a file that may be a table, from its start alone.
pub fn first_columns(path: &Path) -> Option<Vec<String>> {
    let source = Source::open(path).ok()?;
    if !source.start().ok()?.trim_ascii_start().starts_with(b"{") {
        return Table::open_by(path, &|cells| header_score(cells, &Headers::new())).ok().map(|table| table.columns);
    }
    let mut lines = BufReader::new(source.reader().ok()?.take(MAX_FIRST_LINE_BYTES)).split(b'\n').map_while(Result::ok);
    let first = lines.find(|line| !line.trim_ascii().is_empty())?;
    let members: BTreeMap<String, IgnoredAny> = serde_json::from_str(&String::from_utf8_lossy(&first)).ok()?;
    Some(members.into_keys().collect())
}

fn operation(text: &str) -> Option<Op> {
    Some(match text.to_ascii_uppercase().replace(['_', '-', ' '], "").as_str() {
        "I" | "INSERT" => Op::Insert,
        "U" | "UPDATE" => Op::Update,
        "D" | "DELETE" => Op::Delete,
        "B" | "BEFOREIMAGE" => Op::Before,
        "T" | "TRUNCATE" => Op::Truncate,
        "REFRESH" | "LOAD" => Op::Load,
        _ => return None,
    })
}

/// A cell of an Audit Table. Numbers and nested values stay as they are written.
fn record(text: &str, column: &str) -> Result<Option<Image>, String> {
    if text.eq_ignore_ascii_case("null") {
        return Ok(None);
    }
    let broken = |cause: &str| format!("{column} {cause}; export the table again, with the cell whole");
    let json_lines::Members(members) = serde_json::from_str(text).map_err(|why| match why.classify() {
        serde_json::error::Category::Eof => broken("holds JSON that is cut short"),
        serde_json::error::Category::Data => broken("holds JSON that is not an object"),
        _ => broken(&format!("holds broken JSON (see its character {})", why.column())),
    })?;
    let mut image = Image::new();
    for (name, value) in members {
        let cell = json_lines::cell(value).map_err(|_| broken("holds half a character"))?.into();
        if image.insert(name.clone(), cell).is_some() {
            return Err(broken(&format!("has {} twice", shown(&name))));
        }
    }
    Ok((!image.is_empty()).then_some(image))
}

/// What stays from one row to the next.
struct Reading<'a> {
    shape: &'a Shape,
    columns: &'a [String],
    name: &'a str,
    times: Times,
    /// How an Audit Table first spelled each table's name, and one that it spelled in two ways.
    spellings: BTreeMap<String, String>,
    respelled_table: Option<String>,
    /// The row of a before-image that waits for its update.
    waiting: Option<u64>,
    user_column: Option<String>,
}

impl Export {
    pub fn open(path: &Path, headers: &Headers) -> Result<Self, Invalid> {
        let table = Table::open_by(path, &|cells| header_score(cells, headers))?;
        let shape = Shape::of(&table.columns, headers)
            .map_err(|cause| Invalid(format!("row {}: {cause}", table.header_row().unwrap_or(1))))?;
        let zone = headers.get("time_zone").map_or(Ok(TimeZone::UTC), |name| zone_named(name))?;
        let suffix = headers.get("suffix").map_or(USUAL_SUFFIX, String::as_str);
        let (set, (own, note)) =
            (headers.get("table").map(|it| it.to_ascii_uppercase()), name_in(path, suffix).unzip());
        let noted_name = own.clone().zip(note.flatten()).filter(|_| shape.audit.is_none() && set.is_none());
        // Or a control's setting would claim every other control's files.
        let name = set.filter(|set| own.as_ref().is_none_or(|own| names_table(set, own))).or(own);
        Ok(Self { table, shape, zone, name, noted_name })
    }

    pub fn has_seq(&self) -> bool {
        self.shape.seq.is_some()
    }

    pub fn is_audit_table(&self) -> bool {
        self.shape.audit.is_some()
    }

    /// Hands over each row in the file's order, and then gives what was assumed in reading them.
    pub fn each(&mut self, mut take: impl FnMut(Change) -> Result<(), Invalid>) -> Result<Vec<String>, Invalid> {
        let (columns, mut notes) = (self.table.columns.clone(), self.table.warnings());
        notes.extend(self.noted_name.clone().filter(|(own, _)| self.name.as_ref() == Some(own)).map(|(_, note)| note));
        let (is_csv, mut respelled, mut nameless) = (self.table.header_row().is_some(), Respelled::default(), None);
        let mut reading = Reading {
            shape: &self.shape,
            columns: &columns,
            name: self.name.as_deref().unwrap_or_default(),
            times: Times::new(self.zone.clone()),
            spellings: BTreeMap::new(),
            respelled_table: None,
            waiting: None,
            user_column: self.shape.user.map(|at| columns[at].clone()),
        };
        for row in self.table.rows(&Vec::from_iter(0..columns.len()))? {
            let row = row?;
            let cells = || row.cells.iter().map(|cell| cell.as_deref().unwrap_or_default().trim()).zip(&columns);
            // Files that were joined repeat their header.
            let is_header = cells().all(|(cell, name)| cell.trim_start_matches('\u{feff}').eq_ignore_ascii_case(name));
            if is_header || cells().all(|(cell, _)| cell.is_empty()) {
                continue;
            }
            nameless = nameless.or_else(|| cells().position(|(cell, name)| name.is_empty() && !cell.is_empty()));
            for at in self.shape.data.iter().filter(|_| is_csv) {
                respelled.look_at(row.number, &columns[*at], row.cells[*at].as_deref());
            }
            take(reading.change(&row).map_err(|cause| Invalid(format!("row {}: {cause}", row.number)))?)?;
        }
        notes.extend(nameless.map(|at| format!("column {} has no name, so its values are left out", at + 1)));
        notes.extend(respelled.warnings("it shows as a break against other exports").chain(reading.times.notes()));
        notes.extend(
            reading.respelled_table.map(|name| {
                format!("names that differ only in letter case are taken for the one table {}", shown(&name))
            }),
        );
        let is_guess = |name: &String| self.shape.user_names.len() > 1 && self.shape.user_names.contains(&folded(name));
        notes.extend(reading.user_column.filter(is_guess).map(|name| {
            format!(
                "{} is taken as the user who made each change, and is not compared; confirm it with the setting \
                 user={name}, or deny it with user=none",
                shown(&name)
            )
        }));
        Ok(notes)
    }
}

impl Reading<'_> {
    fn change(&mut self, row: &Row) -> Result<Change, String> {
        let text = |at: Option<usize>| row.cells[at?].as_deref().map(str::trim).filter(|it| !it.is_empty());
        let (shape, columns) = (self.shape, self.columns);
        let words: Vec<_> = shape.operations.iter().filter_map(|at| text(Some(*at))).collect();
        let ops: Vec<_> = words.iter().filter_map(|word| operation(word)).collect();
        let op = match ops[..] {
            _ if ops.contains(&Op::Truncate) => Op::Truncate,
            [op] | [op @ Op::Before, Op::Update] => op,
            [letter, word] if letter == word => word,
            _ => {
                return Err(format!(
                    "the operation is {}; it must be one of INSERT, UPDATE, DELETE, BEFOREIMAGE and TRUNCATE, or \
                     its first letter",
                    shown(&words.join(" and "))
                ));
            }
        };
        let seq = shape.seq.map(|at| text(Some(at)).unwrap_or_default());
        let is_seq = |seq: &str| (1..=SEQ_DIGITS).contains(&seq.len()) && seq.bytes().all(|it| it.is_ascii_digit());
        if let Some(seq) = seq.filter(|seq| !is_seq(seq)) {
            return Err(format!(
                "the change_seq {} is not a number of up to {SEQ_DIGITS} digits; export it as text, and keep the file \
                 out of spreadsheets",
                shown(seq)
            ));
        }
        let time = self.times.read(row.number, text(shape.time), seq)?;
        let place = self.waiting.take().filter(|_| op == Op::Update).unwrap_or(row.number);
        self.waiting = (op == Op::Before).then_some(row.number);
        let seq = seq.map_or_else(
            || format!("{}{place:015}", time.replace(|c: char| !c.is_ascii_digit(), "")),
            |seq| format!("{seq:0>SEQ_DIGITS$}"),
        );
        let mut user: Cell = text(shape.user).map(String::from).into();
        let (table, mut image, mut earlier) = match &shape.audit {
            None => {
                let cells = shape.data.iter().map(|at| (columns[*at].clone(), Cell::from(row.cells[*at].clone())));
                (self.name.to_owned(), Some(cells.collect::<Image>()), None)
            }
            Some(audit) => {
                let name = text(Some(audit.table)).ok_or("table_name is empty; export the table again")?;
                let table = text(audit.schema).map_or_else(|| name.into(), |schema| format!("{schema}.{name}"));
                let read = |at: Option<usize>| match at.zip(text(at)).filter(|_| op != Op::Truncate) {
                    Some((at, json)) => record(json, &columns[at]),
                    None => Ok(None),
                };
                let upper = table.to_ascii_uppercase();
                if *self.spellings.entry(upper.clone()).or_insert_with(|| table.clone()) != table {
                    self.respelled_table = Some(upper.clone());
                }
                (upper, read(Some(audit.record))?, read(audit.before)?)
            }
        };
        // In an Audit Table, a column that was added for the user is part of the record.
        for record in [&mut image, &mut earlier].into_iter().flatten().filter(|_| shape.user.is_none()) {
            let is_user = |name: &&String| shape.user_names.iter().any(|it| it.eq_ignore_ascii_case(name));
            if let Some(name) = record.keys().find(is_user).cloned() {
                let named = record.remove(&name).filter(|it| *it != Cell::Clear(String::new()));
                user = if user == Cell::Null { named.unwrap_or_default() } else { user };
                self.user_column = Some(name);
            }
        }
        let (before, after) = match op {
            Op::Truncate => (None, None),
            Op::Insert | Op::Load => (None, image),
            Op::Update => (earlier, image),
            Op::Delete | Op::Before => (earlier.or(image), None),
        };
        if op != Op::Truncate && after.is_none() && (op == Op::Update || before.is_none()) {
            return Err("change_record is empty; export the table again, with the cell whole".into());
        }
        let transaction = text(shape.transaction).map(String::from);
        let row = Some(row.number);
        Ok(Change { after, before, key: Vec::new(), old_key: None, op, row, seq, table, time, transaction, user })
    }
}
