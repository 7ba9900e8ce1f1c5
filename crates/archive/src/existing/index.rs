//! The existing archive's index. It says where to look; what a record is, only the record says.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, params_from_iter};
use tickmark_evidence::{
    ControlId, Invalid, Time,
    existing::read_time,
    record::{CheckResult, Record},
    time::Window,
};

use crate::{Result, index::snowflake::Client};

type Cells = Vec<Vec<Option<String>>>;

pub enum Database {
    Sqlite(PathBuf),
    Snowflake(Box<Client>),
}

pub struct ExistingIndex {
    database: Database,
    table: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExistingRow {
    pub evidence_id: String,
    pub control_id: String,
    pub cde_id: String,
    pub time: Option<Time>,
    pub s3_key: String,
    pub evidence_sha256: String,
    pub result: String,
}

#[derive(Default)]
pub struct ExistingQuery {
    /// The controls to search, each within a window; `None` for every row.
    pub within: Option<Vec<(ControlId, Window)>>,
    pub cde: Option<String>,
    pub result: Option<CheckResult>,
    pub id: Option<String>,
    /// How many rows to skip, and how many to give.
    pub page: Option<(u64, u64)>,
    /// Who asks, for Snowflake's query tag.
    pub person: Option<String>,
}

impl ExistingRow {
    fn of(cells: Vec<Option<String>>) -> Self {
        let mut cells = cells.into_iter().map(Option::unwrap_or_default);
        let [evidence_id, control_id, cde_id, time, key, evidence_sha256, result] =
            std::array::from_fn(|_| cells.next().unwrap_or_default());
        let s3_key = key.strip_prefix("s3://").and_then(|it| it.split_once('/')).map_or(&*key, |(_, key)| key).into();
        Self { evidence_id, control_id, cde_id, time: read_time(&time), s3_key, evidence_sha256, result }
    }

    /// The columns in which it contradicts its record.
    pub fn differences(&self, record: &Record) -> Vec<&'static str> {
        // A database may round a fraction of a second up.
        let is_same_time =
            self.time.is_some_and(|time| (0..=1).contains(&(time.second() - record.timestamp_utc.second())));
        let columns = [
            ("control_id", self.control_id.eq_ignore_ascii_case(record.control_id.as_str())),
            ("cde_id", self.cde_id.eq_ignore_ascii_case(record.cde_id.as_str()) || record.cde_id.is_unassigned()),
            ("timestamp_utc", is_same_time),
            ("result", self.result.eq_ignore_ascii_case(record.result.as_str())),
        ];
        columns.into_iter().filter(|(_, agrees)| !agrees).map(|(name, _)| name).collect()
    }
}

fn query_sqlite(path: &Path, sql: &str, values: &[String]) -> rusqlite::Result<Cells> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut statement = connection.prepare(sql)?;
    let columns = statement.column_count();
    let cells = |row: &rusqlite::Row| Ok((0..columns).map(|at| row.get::<_, String>(at).ok()).collect());
    statement.query_map(params_from_iter(values), cells)?.collect()
}

impl ExistingIndex {
    pub fn new(database: Database, table: Option<&str>) -> Result<Self, Invalid> {
        let usual = if matches!(database, Database::Sqlite(_)) { "evidence_index" } else { "audit.evidence_index" };
        let table = table.unwrap_or(usual).to_owned();
        if table.is_empty() || !table.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.$".contains(&b)) {
            return Err(Invalid(format!("{table:?} is not a table's name; write it like {usual}")));
        }
        Ok(Self { database, table })
    }

    fn query(&self, sql: &str, values: &[String], person: Option<&str>) -> Result<Cells> {
        let cells = match &self.database {
            Database::Sqlite(path) => query_sqlite(path, sql, values).map_err(|error| error.to_string()),
            Database::Snowflake(client) => {
                let values = Vec::from_iter(values.iter().map(|value| Some(value.as_str())));
                let client = person.map_or_else(|| Client::clone(client), |person| client.for_person(person));
                client.query(sql, &values).map_err(|error| error.to_string())
            }
        };
        let unreadable =
            |why| format!("the existing archive's index cannot be read: {why}; check [existing] in tickmark.toml");
        Ok(cells.map_err(|why| Invalid(unreadable(why)))?)
    }

    pub fn controls(&self, person: &str) -> Result<Vec<ControlId>> {
        let cells = self.query(
            &format!("SELECT DISTINCT UPPER(control_id) FROM {} ORDER BY 1", self.table),
            &[],
            Some(person),
        )?;
        Ok(cells.into_iter().flatten().flatten().filter_map(|id| id.parse().ok()).collect())
    }

    /// Newest first, and each row once: Snowflake enforces no primary key.
    pub fn rows(&self, query: &ExistingQuery) -> Result<Vec<ExistingRow>> {
        let time = match self.database {
            Database::Sqlite(_) => "datetime(timestamp_utc)",
            Database::Snowflake(_) => "TO_VARCHAR(timestamp_utc, 'YYYY-MM-DD HH24:MI:SS')",
        };
        let (mut conditions, mut values) = (vec!["1 = 1".to_owned()], Vec::new());
        if let Some(within) = &query.within {
            let text = |time: Time| time.timestamp().strftime("%Y-%m-%d %H:%M:%S").to_string();
            let one = format!(" OR (UPPER(control_id) = ? AND {time} >= ? AND {time} < ?)");
            conditions.push(format!("(1 = 0{})", one.repeat(within.len())));
            values
                .extend(within.iter().flat_map(|(id, window)| [id.to_string(), text(window.start), text(window.end)]));
        }
        let filters = [
            ("UPPER(cde_id) = ?", query.cde.as_ref().map(|it| it.to_ascii_uppercase())),
            ("LOWER(result) = ?", query.result.map(|it| it.to_string())),
            ("evidence_id = ?", query.id.clone()),
        ];
        for (condition, value) in filters {
            conditions.extend(value.is_some().then(|| condition.to_owned()));
            values.extend(value);
        }
        let page = query.page.map(|(skip, limit)| format!(" LIMIT {limit} OFFSET {skip}")).unwrap_or_default();
        let sql = format!(
            "SELECT DISTINCT evidence_id, control_id, cde_id, {time} AS at_second, s3_key, evidence_sha256, result \
             FROM {} WHERE {} ORDER BY 4 DESC, 1 DESC, 5, 6{page}",
            self.table,
            conditions.join(" AND ")
        );
        Ok(self.query(&sql, &values, query.person.as_deref())?.into_iter().map(ExistingRow::of).collect())
    }
}
