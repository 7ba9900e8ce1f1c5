//! The embedded index.

mod pool;
mod search;

use std::{
    borrow::Cow,
    collections::HashMap,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use rayon::prelude::*;
use rusqlite::{
    Connection, OpenFlags, OptionalExtension, TransactionBehavior, params, params_from_iter, types::ValueRef,
};
use tickmark_evidence::{ControlId, time::Window};

use super::{
    Cells, Index, Query, Row, Selection,
    row::{COLUMNS, names},
};
use crate::{Error, Result};

const SCHEMA: &str = include_str!("sqlite.sql");
/// Longer than another process's largest write, one tile's rows.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// Holds the file open only while it is in use, so that it can be deleted and rebuilt beside a running server.
pub struct Sqlite {
    path: PathBuf,
    readers: pool::Pool<search::Searcher>,
    writers: Option<pool::Pool<Connection>>,
}

impl Sqlite {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), readers: pool::Pool::new(), writers: None }
    }

    /// Keeps the file open for a moment after a write too, so that no run waits for it to be closed and synced.
    #[must_use]
    pub fn lingering(self) -> Self {
        Self { writers: Some(pool::Pool::new()), ..self }
    }

    fn as_writer<T>(
        &self,
        connect: fn(&Self) -> Result<Connection>,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        match &self.writers {
            Some(writers) => writers.with(&self.path, || connect(self), work),
            None => work(&mut connect(self)?),
        }
    }

    fn connect(&self, flags: OpenFlags) -> Result<Connection> {
        let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)
            .map_err(|_| Error::Index("its file is missing or cannot be opened".into()))?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        Ok(connection)
    }

    fn read(&self) -> Result<Connection> {
        self.connect(OpenFlags::empty())
    }

    fn write(&self) -> Result<Connection> {
        let connection = self.connect(OpenFlags::SQLITE_OPEN_CREATE)?;
        if !connection.table_exists(None, "index_cursor")? {
            connection.execute_batch(SCHEMA)?;
        }
        Ok(connection)
    }
}

/// With its write-ahead log.
pub(super) fn delete(file: &Path) -> Result<()> {
    for suffix in ["-wal", "-shm", ""] {
        let mut path = file.as_os_str().to_owned();
        path.push(suffix);
        if let Some(cause) = fs::remove_file(path).err().filter(|it| it.kind() != ErrorKind::NotFound) {
            return Err(Error::Index(format!("cannot delete its file: {cause}")));
        }
    }
    Ok(())
}

fn text<'a>(row: &'a rusqlite::Row, column: usize) -> Option<Cow<'a, str>> {
    match row.get_ref(column).ok()? {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string().into()),
        ValueRef::Real(number) => Some(number.to_string().into()),
        // No search for the same text would find it.
        ValueRef::Blob(bytes) => Some(format!("x'{}'", hex::encode(bytes)).into()),
        ValueRef::Text(bytes) => Some(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)),
    }
}

fn number(row: &rusqlite::Row, column: usize) -> u64 {
    row.get::<_, i64>(column).map_or(u64::MAX, i64::cast_unsigned)
}

fn to_row(row: &rusqlite::Row) -> rusqlite::Result<Row> {
    Ok(Row::from_cells((0..).map(|column| text(row, column).map(String::from))))
}

fn cursors(connection: &Connection) -> Result<HashMap<String, u64>> {
    let mut select = connection.prepare_cached("SELECT control_id, entries FROM index_cursor")?;
    let all = select.query_map([], |row| Ok((text(row, 0).unwrap_or_default().into_owned(), number(row, 1))))?;
    Ok(all.collect::<Result<_, _>>()?)
}

fn add(connection: &mut Connection, control: &ControlId, rows: &[Row], from: u64, to: u64) -> Result<()> {
    // A power cut may lose the last rows together with their cursor, and the logs then give them again.
    connection.pragma_update(None, "synchronous", "normal")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let (columns, marks) = (names(), vec!["?"; COLUMNS.len()].join(","));
    let mut insert =
        transaction.prepare_cached(&format!("INSERT OR IGNORE INTO evidence_index ({columns}) VALUES ({marks})"))?;
    for row in rows {
        insert.execute(params_from_iter(row.cells()))?;
    }
    drop(insert);
    transaction.execute("INSERT OR IGNORE INTO index_cursor VALUES (?, 0)", [control.as_str()])?;
    transaction.execute(
        "UPDATE index_cursor SET entries = max(entries, ?3) WHERE control_id = ?1 AND entries >= ?2",
        params![control.as_str(), from.cast_signed(), to.cast_signed()],
    )?;
    Ok(transaction.commit()?)
}

impl Index for Sqlite {
    fn cursor(&self, control: &ControlId) -> Result<u64> {
        let read = |connection: &mut Connection| {
            let mut select = connection.prepare_cached("SELECT entries FROM index_cursor WHERE control_id = ?")?;
            Ok(select.query_row([control.as_str()], |row| Ok(number(row, 0))).optional()?.unwrap_or(0))
        };
        if self.path.exists() { self.as_writer(Self::read, read) } else { Ok(0) }
    }

    fn cursors(&self, controls: &[ControlId]) -> Result<Vec<u64>> {
        let all = if self.path.exists() { self.as_writer(Self::read, |it| cursors(it))? } else { HashMap::new() };
        Ok(controls.iter().map(|control| all.get(control.as_str()).copied().unwrap_or(0)).collect())
    }

    fn add(&self, control: &ControlId, rows: &[Row], from: u64, to: u64) -> Result<()> {
        self.as_writer(Self::write, |connection| add(connection, control, rows, from, to))
    }

    fn search(&self, query: &Query) -> Result<Vec<Row>> {
        self.readers.with(&self.path, || search::Searcher::new(self.read()?), |searcher| searcher.search(query))
    }

    fn with_envelopes(&self) -> Result<Option<Vec<ControlId>>> {
        let connection = self.read()?;
        let mut select = connection.prepare(
            "SELECT control_id FROM index_cursor known WHERE EXISTS (SELECT 1 FROM evidence_index
             INDEXED BY envelopes_by_slot WHERE control_id = known.control_id AND job_id IS NOT NULL)",
        )?;
        let ids = select.query_map([], |row| Ok(text(row, 0).and_then(|id| id.parse::<ControlId>().ok())))?;
        Ok(Some(ids.filter_map(|id| id.transpose()).collect::<Result<_, _>>()?))
    }

    fn get(&self, evidence_ids: &[&str]) -> Result<Vec<Option<Row>>> {
        let mut connection = self.read()?;
        let transaction = connection.transaction()?;
        let mut select =
            transaction.prepare(&format!("SELECT {} FROM evidence_index WHERE evidence_id = ?", names()))?;
        evidence_ids.iter().map(|id| Ok(select.query_row([id], to_row).optional()?)).collect()
    }

    fn counts(&self, control: &ControlId, window: Window) -> Result<HashMap<u64, u64>> {
        let connection = self.read()?;
        let mut select = connection.prepare(
            "SELECT entry_index FROM evidence_index WHERE control_id = ? AND slot_time >= ? AND slot_time < ?",
        )?;
        let values = [control.to_string(), window.start.to_string(), window.end.to_string()];
        // GROUP BY would sort every row first.
        let mut counts = HashMap::new();
        for entry in select.query_map(values, |row| Ok(number(row, 0)))? {
            *counts.entry(entry?).or_default() += 1;
        }
        Ok(counts)
    }

    fn scan(&self, Selection { control, window, .. }: Selection, visit: &(dyn Fn(&Cells) + Sync)) -> Result<()> {
        let read = |condition: &str, mut values: Vec<String>| {
            let connection = self.read()?;
            let mut sql = format!("SELECT {} FROM evidence_index WHERE {condition}", names());
            if let Some(window) = window {
                sql += " AND slot_time >= ? AND slot_time < ?";
                values.extend([window.start.to_string(), window.end.to_string()]);
            }
            let mut select = connection.prepare(&sql)?;
            let mut rows = select.query(params_from_iter(values))?;
            while let Some(row) = rows.next()? {
                visit(&std::array::from_fn(|column| text(row, column)));
            }
            Ok(())
        };
        if let Some(control) = control {
            return read("control_id = ?", vec![control.to_string()]);
        }
        let sql = "SELECT max(coalesce(max(rowid), 0), 0) FROM evidence_index";
        let last: i64 = self.read()?.query_row(sql, [], |row| row.get(0))?;
        let shares = rayon::current_num_threads().min(8) as i64;
        (0..shares).into_par_iter().try_for_each(|share| {
            // The outer shares are open-ended, as anyone may have chosen a row's number.
            let from = if share == 0 { i64::MIN } else { last / shares * share + 1 };
            let to = if share + 1 == shares { i64::MAX } else { last / shares * (share + 1) };
            read(&format!("rowid BETWEEN {from} AND {to}"), Vec::new())
        })
    }

    fn reset(&self) -> Result<()> {
        let drop_tables =
            "BEGIN IMMEDIATE; DROP TABLE IF EXISTS evidence_index; DROP TABLE IF EXISTS index_cursor; COMMIT";
        // Dropping is safe beside other processes. Deleting the files is for a database too broken for that.
        if self.read().and_then(|connection| Ok(connection.execute_batch(drop_tables)?)).is_err() {
            delete(&self.path)?;
        }
        self.write().map(drop)
    }

    fn file(&self) -> Option<&Path> {
        Some(&self.path)
    }
}
