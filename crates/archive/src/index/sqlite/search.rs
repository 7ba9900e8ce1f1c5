//! Searching. Each control's matches lie in order in one b-tree, or in a few, and a search merges a short walk down
//! each. So a page costs the same however many rows there are, and wherever it starts.

use std::collections::{BTreeMap, HashMap};

use rusqlite::{Connection, OptionalExtension, ToSql, config::DbConfig, functions::FunctionFlags};
use tickmark_evidence::{ControlId, record::CheckResult, time::Window};

use super::{cursors, text, to_row};
use crate::{
    Error, Result,
    index::{Field, Query, Row, lineage::as_item},
};

/// What a record is about, spelt as in `evidence_by_subject`. No CDE's id holds a space.
const SUBJECT: &str = "cde_id || ' ' || ifnull(dataset_fqn, '')";

/// A file that was made without it is walked whole.
const BY_CHECK: &str = "evidence_by_check";

/// A row's slot time and evidence id.
type Key = (String, String);

pub struct Searcher {
    connection: Connection,
    /// SQLite's count of other connections' commits, when what follows was read.
    version: Option<i64>,
    indexes: Vec<String>,
    select_row: String,
    cursors: HashMap<String, u64>,
    subjects: HashMap<ControlId, Vec<String>>,
}

/// The b-tree that a walk follows, by the value that leads to it.
#[derive(Clone, Copy)]
enum Way<'a> {
    Slots,
    Record(&'a str),
    Run(&'a str),
    NotPassed(CheckResult),
    Subject(&'a str),
    Check(&'a str),
    Unread,
}

impl<'a> Way<'a> {
    /// Its condition, and its index: SQLite would sooner take `evidence_by_slot`, and walk the whole control.
    fn sql(self) -> (String, Option<&'static str>) {
        match self {
            Self::Slots => (String::new(), None),
            Self::Record(_) => (" AND evidence_id = lower(:way)".into(), None),
            Self::Run(_) => (" AND run_id = :way".into(), Some("evidence_by_run")),
            Self::NotPassed(_) => (" AND result = :way AND result <> 'pass'".into(), Some("evidence_not_passed")),
            Self::Subject(_) => (format!(" AND {SUBJECT} = :way"), Some("evidence_by_subject")),
            Self::Check(_) => (" AND check_name = :way".into(), Some(BY_CHECK)),
            Self::Unread => (" AND check_name IS NULL".into(), Some(BY_CHECK)),
        }
    }

    fn value(self) -> Option<&'a str> {
        match self {
            Self::Slots | Self::Unread => None,
            Self::Record(value) | Self::Run(value) | Self::Subject(value) | Self::Check(value) => Some(value),
            Self::NotPassed(result) => Some(result.as_str()),
        }
    }
}

/// What every row must meet, whichever way it was reached.
#[derive(Default)]
struct Filter {
    sql: String,
    bound: Vec<(String, String)>,
}

impl Filter {
    fn of(query: &Query) -> Self {
        let mut filter = Self::default();
        // The plus keeps SQLite from choosing another way.
        for (condition, value) in [
            ("+cde_id = upper(?)", query.cde.as_deref()),
            ("instr(folded(dataset_fqn), ?)", query.dataset.as_deref().map(folded).as_deref()),
            ("instr(folded(check_name), ?)", query.check.as_deref().map(folded).as_deref()),
            ("+result = ?", query.result.map(|result| result.as_str())),
        ] {
            let Some(name) = value.map(|value| filter.bind(value)) else { continue };
            filter.and(&condition.replace('?', &name));
        }
        for (field, values) in &query.matching {
            let condition = filter.matching(*field, values);
            filter.and(&condition);
        }
        if let Some(condition) = query.kind_condition() {
            filter.and(condition);
        }
        filter
    }

    fn and(&mut self, condition: &str) {
        self.sql.extend([" AND ", condition]);
    }

    /// Gives the value's name.
    fn bind(&mut self, value: &str) -> String {
        let name = format!(":v{}", self.bound.len());
        self.bound.push((name.clone(), value.into()));
        name
    }

    /// The condition that a field has one of the values.
    fn matching(&mut self, field: Field, values: &[String]) -> String {
        let marks = values.iter().map(|value| self.bind(value)).collect::<Vec<_>>().join(", ");
        if !is_fetched_by_id(field, values) {
            return format!("{} IN ({marks})", field.columns().concat());
        }
        let among = |column: &str, condition: String| {
            format!(
                "SELECT rowid FROM evidence_index INDEXED BY evidence_by_{column} WHERE control_id = :control AND {condition}"
            )
        };
        let mut selects: Vec<_> = field.columns().iter().map(|it| among(it, format!("{it} IN ({marks})"))).collect();
        for value in values.iter().filter(|_| field.takes_inputs()) {
            let several = r#"input_hashes IS NOT '["' || input_hash || '"]' AND input_hashes IS NOT NULL"#;
            let item = self.bind(&as_item(value));
            selects.push(among("input_hashes", format!("{several} AND instr(input_hashes, {item})")));
        }
        format!("rowid IN ({})", selects.join(" UNION ALL "))
    }
}

/// No one b-tree holds these matches in order, and SQLite would sooner walk a whole control than sort a few rows.
fn is_fetched_by_id(field: Field, values: &[String]) -> bool {
    matches!((field, values.len()), (Field::Input | Field::Output | Field::Hash, _) | (Field::Run | Field::Parent, 2..))
}

fn cell(row: &rusqlite::Row, column: usize) -> String {
    text(row, column).unwrap_or_default().into_owned()
}

/// The same for every case of the text, in any alphabet: SQLite's own `lower` knows only ASCII. Going by way of
/// capitals joins ß with ss and ς with σ, and dropping the dot joins Turkish İ and ı with i.
fn folded(text: &str) -> String {
    let capitals = text.chars().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    capitals.filter(|c| *c != '\u{307}').collect()
}

fn is_asked_for(query: &Query, subject: &str) -> bool {
    let (cde, dataset) = subject.split_once(' ').unwrap_or_default();
    query.cde.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(cde))
        && query.dataset.as_ref().is_none_or(|it| folded(dataset).contains(&folded(it)))
}

/// A control's distinct values of something that an index orders, with one seek for each.
fn distinct(connection: &Connection, control: &ControlId, what: &str) -> Result<Vec<String>> {
    let mut select = connection.prepare_cached(&format!(
        "WITH RECURSIVE found(subject) AS (
           SELECT '' UNION ALL
           SELECT (SELECT {what} FROM evidence_index WHERE control_id = ? AND {what} > subject ORDER BY 1 LIMIT 1)
           FROM found WHERE subject IS NOT NULL)
         SELECT subject FROM found WHERE subject > ''"
    ))?;
    Ok(select.query_map([control.as_str()], |row| Ok(cell(row, 0)))?.collect::<Result<_, _>>()?)
}

/// The newest matches so far.
struct Merge<'a> {
    connection: &'a Connection,
    indexes: &'a [String],
    query: &'a Query,
    filter: Filter,
    rowids: BTreeMap<Key, i64>,
}

impl Merge<'_> {
    /// `walks` all go the same kind of way.
    fn take(&mut self, walks: &[(&ControlId, Window, Way)]) -> Result<()> {
        let (query, Some((.., way))) = (self.query, walks.first()) else { return Ok(()) };
        let by_id = query.matching.iter().any(|(field, values)| is_fetched_by_id(*field, values));
        let (condition, index) = way.sql();
        let through = match index.filter(|name| self.indexes.iter().any(|it| it == name)) {
            _ if by_id => "NOT INDEXED".into(),
            Some(name) => format!("INDEXED BY {name}"),
            None => String::new(),
        };
        let mut select = self.connection.prepare_cached(&format!(
            "SELECT slot_time, evidence_id, rowid FROM evidence_index {through}
             WHERE control_id = :control AND (slot_time, evidence_id) >= (:first, :first_id)
               AND (slot_time, evidence_id) < (:before, :before_id){condition}{}
             ORDER BY slot_time DESC, evidence_id DESC LIMIT {}",
            self.filter.sql, query.limit,
        ))?;
        // Of one instant's ids a later control's sort first, so in this order the page fills soonest.
        for (control, window, way) in walks.iter().rev() {
            let (start, end) = ((window.start.to_string(), String::new()), (window.end.to_string(), String::new()));
            let before = query.after.as_ref().map_or(&end, |after| after.min(&end));
            let to_beat = self.rowids.keys().next().filter(|_| self.rowids.len() >= query.limit);
            let first = to_beat.map_or(&start, |key| key.max(&start));
            let (control, way) = (control.as_str(), way.value());
            let mut values: Vec<(&str, &dyn ToSql)> = vec![
                (":control", &control),
                (":first", &first.0),
                (":first_id", &first.1),
                (":before", &before.0),
                (":before_id", &before.1),
            ];
            values.extend(way.iter().map(|value| (":way", value as &dyn ToSql)));
            values.extend(self.filter.bound.iter().map(|(name, value)| (name.as_str(), value as &dyn ToSql)));
            let mut rows = select.query(values.as_slice())?;
            while let Some(row) = rows.next()? {
                self.rowids.insert((cell(row, 0), cell(row, 1)), row.get(2)?);
                if self.rowids.len() > query.limit {
                    self.rowids.pop_first();
                }
            }
        }
        Ok(())
    }
}

impl Searcher {
    pub fn new(connection: Connection) -> Result<Self> {
        // Or SQLite would plan a statement again for each control's values.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
        connection.create_scalar_function("folded", 1, flags, |call| Ok(call.get_raw(0).as_str().ok().map(folded)))?;
        Ok(Self {
            connection,
            version: None,
            indexes: Vec::new(),
            select_row: format!("SELECT {} FROM evidence_index WHERE rowid = ?", crate::index::row::names()),
            cursors: HashMap::new(),
            subjects: HashMap::new(),
        })
    }

    pub fn search(&mut self, query: &Query) -> Result<Vec<Row>> {
        let connection = self.connection.transaction()?;
        let version = connection.query_row("PRAGMA data_version", [], |row| row.get(0))?;
        if self.version != Some(version) {
            let mut names = connection.prepare_cached("SELECT name FROM pragma_index_list('evidence_index')")?;
            self.indexes = names.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
            self.cursors = cursors(&connection)?;
            self.subjects.clear();
            self.version = Some(version);
        }
        if query.entries.iter().any(|(control, size)| self.cursors.get(control.as_str()).unwrap_or(&0) < size) {
            return Err(Error::Index("it is behind the logs".into()));
        }
        if query.matching.iter().any(|(_, values)| values.is_empty()) {
            return Ok(Vec::new());
        }
        let is_of_lineage = !query.matching.is_empty() || query.envelopes.is_some();
        let has_subject = query.cde.is_some() || query.dataset.is_some();
        for (control, _) in query.within.iter().filter(|_| has_subject) {
            if !self.subjects.contains_key(control) {
                self.subjects.insert(control.clone(), distinct(&connection, control, SUBJECT)?);
            }
        }
        let mut checks = HashMap::new();
        if let Some(part) = query.check.as_deref().map(folded).filter(|_| self.indexes.iter().any(|it| it == BY_CHECK))
        {
            for (control, _) in &query.within {
                let mut names = distinct(&connection, control, "check_name")?;
                names.retain(|name| folded(name).contains(&part));
                checks.insert(control, names);
            }
        }
        let holder = match &query.id {
            Some(id) => connection
                .prepare_cached("SELECT control_id FROM evidence_index WHERE evidence_id = lower(?)")?
                .query_row([id], |row| Ok(cell(row, 0)))
                .optional()?,
            None => None,
        };

        let [mut walks, mut by_subject, mut by_record, mut by_check] = [const { Vec::new() }; 4];
        for (control, window) in &query.within {
            let subjects = self.subjects.get(control).filter(|_| has_subject).map_or(&[][..], Vec::as_slice);
            let asked: Vec<_> = subjects.iter().filter(|subject| is_asked_for(query, subject)).collect();
            let walk = |way| (control, *window, way);
            match (&query.id, query.result.filter(|result| *result != CheckResult::Pass)) {
                _ if query.unread => walks.push(walk(Way::Unread)),
                _ if has_subject && asked.is_empty() => {}
                (Some(id), _) => {
                    walks.push(walk(Way::Run(id)));
                    by_record.extend((holder.as_deref() == Some(control.as_str())).then_some(walk(Way::Record(id))));
                }
                _ if is_of_lineage => walks.push(walk(Way::Slots)),
                (_, Some(result)) => walks.push(walk(Way::NotPassed(result))),
                _ if checks.contains_key(control) => {
                    by_check.extend(checks[control].iter().map(|name| walk(Way::Check(name))));
                }
                _ if asked.len() < subjects.len() => {
                    by_subject.extend(asked.into_iter().map(|subject| walk(Way::Subject(subject))));
                }
                _ => walks.push(walk(Way::Slots)),
            }
        }
        let mut merge = Merge {
            connection: &connection,
            indexes: &self.indexes,
            query,
            filter: Filter::of(query),
            rowids: BTreeMap::new(),
        };
        [walks, by_subject, by_record, by_check].iter().try_for_each(|walks| merge.take(walks))?;
        let mut select = connection.prepare_cached(&self.select_row)?;
        let rows: Result<_, _> = merge.rowids.values().rev().map(|rowid| select.query_row([rowid], to_row)).collect();
        Ok(rows?)
    }
}
