//! Reading an Audit Table, a Change Table or a target table. No message quotes a value of the table's own columns.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::de::IgnoredAny;
use tickmark_evidence::{Invalid, Time, definition::zone_named};

use super::{
    Cell, Change, Headers, Op,
    change::{Image, SEQ_DIGITS},
    settings::names_table,
    shape::{Shape, TELLING},
};
use crate::{
    list::moment::Moment,
    rows::{Row, Source, Table, folded, json_lines::Members},
    shown,
};

const USUAL_SUFFIX: &str = "__ct";
const MAX_FIRST_LINE_BYTES: u64 = 16 << 20;
pub(super) const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S%.6fZ";

pub struct Export {
    table: Table,
    shape: Shape,
    zone: TimeZone,
    /// The table's name, which an Audit Table does not need.
    pub name: Option<String>,
}

/// The columns of a file that may be a table, from its start alone.
pub fn first_columns(path: &Path) -> Option<Vec<String>> {
    let source = Source::open(path).ok()?;
    if !source.start().ok()?.trim_ascii_start().starts_with(b"{") {
        return Table::open(path, &TELLING.map(String::from)).ok().map(|table| table.columns);
    }
    let mut lines = BufReader::new(source.reader().ok()?.take(MAX_FIRST_LINE_BYTES)).split(b'\n').map_while(Result::ok);
    let first = lines.find(|line| !line.trim_ascii().is_empty())?;
    let members: BTreeMap<String, IgnoredAny> = serde_json::from_str(&String::from_utf8_lossy(&first)).ok()?;
    Some(members.into_keys().collect())
}

pub(super) fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, "_");
    name.split('.').find(|part| !part.is_empty()).unwrap_or("table").to_ascii_uppercase()
}

/// From `ORDERS__ct.csv` or `SHOP.ORDERS__ct/0001.csv`. A schema is spelt like its table; `monday.ORDERS__ct` has none.
fn name_in(path: &Path, suffix: &str) -> Option<String> {
    path.iter().rev().take(3).find_map(|part| {
        let part = part.to_string_lossy();
        let mut names = part[..part.to_ascii_uppercase().rfind(&suffix.to_ascii_uppercase())?].rsplit('.');
        let name = names.next().filter(|name| !name.is_empty())?;
        let has_capital = |text: &str| text.contains(char::is_uppercase);
        let schema =
            names.next().filter(|it| it.starts_with(char::is_alphabetic) && has_capital(it) == has_capital(name));
        Some(schema.map_or_else(|| name.into(), |schema| format!("{schema}.{name}")).to_ascii_uppercase())
    })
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

fn moment(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let local = || zone.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    let spelled = || match Moment::parse(text)? {
        Moment::Exact(exact) => Some(exact),
        Moment::Civil([one, other], time, in_utc) => {
            let day = one.xor(other).or(one.filter(|_| one == other))?;
            if in_utc { TimeZone::UTC } else { zone.clone() }.to_timestamp(day.to_datetime(time?)).ok()
        }
    };
    text.parse().ok().or_else(local).or_else(spelled).filter(|at| (0..=Time::MAX.second()).contains(&at.as_second()))
}

/// A cell of an Audit Table. Numbers and nested values stay as they are written.
fn record(text: &str, column: &str) -> Result<Option<Image>, String> {
    if text.eq_ignore_ascii_case("null") {
        return Ok(None);
    }
    let broken = |cause: &str| format!("{column} {cause}; export the table again, with the cell whole");
    let Members(members) = serde_json::from_str(text).map_err(|why| match why.classify() {
        serde_json::error::Category::Eof => broken("holds JSON that is cut short"),
        serde_json::error::Category::Data => broken("holds JSON that is not an object"),
        _ => broken(&format!("holds broken JSON (see its character {})", why.column())),
    })?;
    let mut image = Image::new();
    for (name, value) in members {
        let cell = match value.get() {
            "null" => Cell::Null,
            text if text.starts_with('"') => {
                Cell::Clear(serde_json::from_str(text).map_err(|_| broken("holds half a character"))?)
            }
            text => Cell::Clear(text.into()),
        };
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
    zone: &'a TimeZone,
    /// The last time, as it was written and as it is sealed.
    time: Option<(String, String)>,
    /// The row of a before-image that waits for its update.
    waiting: Option<u64>,
    user_column: Option<String>,
}

impl Export {
    pub fn open(path: &Path, headers: &Headers) -> Result<Self, Invalid> {
        let expected: Vec<_> = headers.values().cloned().chain(TELLING.map(String::from)).collect();
        let table = Table::open(path, &expected)?;
        let shape = Shape::of(&table.columns, headers)?;
        let zone = headers.get("time_zone").map_or(Ok(TimeZone::UTC), |name| zone_named(name))?;
        let suffix = headers.get("suffix").map_or(USUAL_SUFFIX, String::as_str);
        let (set, own) = (headers.get("table").map(|name| name.to_ascii_uppercase()), name_in(path, suffix));
        // Or a control's setting would claim every other control's files.
        let name = set.filter(|set| own.as_ref().is_none_or(|own| names_table(set, own))).or(own);
        Ok(Self { table, shape, zone, name })
    }

    pub fn has_seq(&self) -> bool {
        self.shape.seq.is_some()
    }

    pub fn is_audit_table(&self) -> bool {
        self.shape.audit.is_some()
    }

    /// Hands over each row in the file's order, and then gives what was assumed in reading them.
    pub fn each(&mut self, mut take: impl FnMut(Change) -> Result<(), Invalid>) -> Result<Vec<String>, Invalid> {
        let (columns, mut notes) = (self.table.columns.clone(), Vec::from_iter(self.table.warning()));
        let mut reading = Reading {
            shape: &self.shape,
            columns: &columns,
            name: self.name.as_deref().unwrap_or_default(),
            zone: &self.zone,
            time: None,
            waiting: None,
            user_column: self.shape.user.map(|at| columns[at].clone()),
        };
        for row in self.table.rows(&Vec::from_iter(0..columns.len()))? {
            let row = row?;
            if row.cells.iter().any(Option::is_some) {
                take(reading.change(&row).map_err(|cause| Invalid(format!("row {}: {cause}", row.number)))?)?;
            }
        }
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
        let time = self.time(text(shape.time), seq)?;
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
                (table.to_ascii_uppercase(), read(Some(audit.record))?, read(audit.before)?)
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

    /// A `change_seq` starts with the time, to the hundredth of a second.
    fn time(&mut self, given: Option<&str>, seq: Option<&str>) -> Result<String, String> {
        let from_seq = seq.filter(|seq| given.is_none() && seq.len() == SEQ_DIGITS);
        let from_seq = from_seq.map(|seq| format!("{}T{}.{}", &seq[..8], &seq[8..14], &seq[14..16]));
        let text = given.or(from_seq.as_deref()).ok_or("the change has no time; export its timestamp")?;
        if let Some((_, sealed)) = self.time.as_ref().filter(|(last, _)| last == text) {
            return Ok(sealed.clone());
        }
        let at = moment(text, self.zone).ok_or_else(|| {
            format!("the time {} is none, or has two readings; write it like 2026-09-15 06:00:00.000000", shown(text))
        })?;
        Ok(self.time.insert((text.into(), at.strftime(TIME_FORMAT).to_string())).1.clone())
    }
}
