//! Keeping the index whole with no command: catching up with the logs, and replacing a file that is lost or corrupt.
//!
//! A row that was edited leaves a sound database. It is never replaced here, as `verify` must be able to report it.

use std::{collections::HashMap, fs::File, path::Path};

use rusqlite::{Connection, ErrorCode, OpenFlags};
use tickmark_evidence::{ControlId, LogName};

use super::{Index, Row};
use crate::{Archive, Error, Result, Snapshot, watch::Look};

/// The archive gives an index anew, so one of another shape is replaced and never migrated.
pub(crate) const OTHER_COLUMNS: &str = "it has other columns than this release's";

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let why = error.to_string();
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::IndexBroken(why),
            _ if why.starts_with("no such table") => Self::IndexBroken(why),
            _ if why.contains("no such column") || why.contains("has no column") => {
                Self::IndexBroken(OTHER_COLUMNS.into())
            }
            _ => Self::Index(why),
        }
    }
}

enum State {
    Sound,
    LacksTables,
    Unusable,
}

/// Reads the whole file.
fn state_of(file: &Path) -> Result<State> {
    let check = || -> Result<_> {
        let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        if !connection.table_exists(None, "evidence_index")? || !connection.table_exists(None, "index_cursor")? {
            return Ok(State::LacksTables);
        }
        connection.prepare(&format!("SELECT {} FROM evidence_index", super::row::names()))?;
        let verdict: String = connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        Ok(if verdict == "ok" { State::Sound } else { State::Unusable })
    };
    match file.exists().then(check) {
        None | Some(Err(Error::IndexBroken(_))) => Ok(State::Unusable),
        Some(state) => state,
    }
}

/// The controls of which the index has seen more than their logs now hold, as far as its cursors still read.
fn ahead_of_logs(archive: &Archive, index: &dyn Index) -> Result<Vec<(ControlId, u64)>> {
    let controls = Vec::from_iter(archive.controls(&*archive.catalog()?)?);
    let (cursors, mut ahead) = (index.cursors(&controls).unwrap_or_default(), Vec::new());
    for (control, seen) in controls.into_iter().zip(cursors) {
        if seen > 0 && archive.log(LogName::Control(control.clone())).newest_size()? < seen {
            ahead.push((control, seen));
        }
    }
    Ok(ahead)
}

/// Leaves an empty index in place of a file that is missing or broken. What witnesses that a log was cut is kept.
fn empty_if_broken(archive: &Archive, index: &dyn Index) -> Result<()> {
    let Some(file) = index.file() else { return Ok(()) };
    // So that of all who met the damage, none deletes what the first has begun to rebuild.
    let turn = File::open(file.with_file_name("."));
    let _ = turn.as_ref().map(File::lock);
    let ahead = ahead_of_logs(archive, index)?;
    match state_of(file)? {
        State::Sound => return Ok(()),
        State::LacksTables => {}
        State::Unusable => super::sqlite::delete(file)?,
    }
    index.reset()?;
    tracing::warn!("the search index was missing or corrupt, and is being rebuilt from the archive");
    for (control, seen) in ahead {
        tracing::warn!("the old index saw {seen} entries of {control}, whose log now has fewer; run `tickmark verify`");
        let log = archive.log(LogName::Control(control.clone())).snapshot();
        let taken =
            log.and_then(|log| log.map_or(Ok(0), |(_, log)| archive.take_in(index, &control, &log, HashMap::new())));
        index.add(&control, &[], 0, seen).and(taken)?;
    }
    Ok(())
}

/// Does `work`, and again on an empty index if this one proves broken.
fn mending<T>(archive: &Archive, index: &dyn Index, mut work: impl FnMut() -> Result<T>) -> Result<T> {
    if index.file().is_some_and(|file| !file.exists()) {
        empty_if_broken(archive, index)?;
    }
    match work() {
        Err(Error::IndexBroken(_)) => empty_if_broken(archive, index).and_then(|()| work()),
        outcome => outcome,
    }
}

impl Archive {
    /// Brings the index up to `log`. `known` holds rows that the caller already has, by entry index.
    ///
    /// Returns how many entries and records were too damaged to index in full.
    pub fn follow(
        &self,
        index: &dyn Index,
        control: &ControlId,
        log: &Snapshot,
        mut known: HashMap<u64, Vec<Row>>,
    ) -> Result<u64> {
        mending(self, index, || self.take_in(index, control, log, std::mem::take(&mut known)))
    }

    /// Brings the index up to every control's log.
    pub fn catch_up(&self, index: &dyn Index) -> Result<()> {
        let controls = Vec::from_iter(self.controls(&*self.catalog()?)?);
        // A file that proved broken half-way has lost the controls before.
        if self.catch_up_on(index, &controls)? {
            self.catch_up_on(index, &controls)?;
        }
        Ok(())
    }

    /// As [`Archive::catch_up`], with no request to the store or to Snowflake unless a log has grown.
    pub fn catch_up_to(&self, index: &dyn Index, look: &Look) -> Result<()> {
        let controls = Vec::from_iter(look.controls(&*look.catalog(self)?));
        let round = || {
            let cursors = mending(self, index, || index.cursors_as_last_seen(&controls))?;
            self.catch_up_from(index, controls.iter().zip(cursors).filter(|(id, cursor)| *cursor < look.size(id)))
        };
        if round()? {
            round()?;
        }
        Ok(())
    }

    /// As [`Archive::catch_up`], if the index lacks entries that the catalog has seen. To know that, no log is read.
    pub fn catch_up_if_behind(&self, index: &dyn Index) -> Result<()> {
        let (controls, seen): (Vec<_>, Vec<_>) = self.known_summary()?.controls().unzip();
        let cursors = mending(self, index, || index.cursors(&controls))?;
        if cursors.into_iter().zip(seen).any(|(cursor, seen)| cursor < seen) { self.catch_up(index) } else { Ok(()) }
    }

    /// Says whether any of these was behind. One that fails does not stop the others.
    pub fn catch_up_on(&self, index: &dyn Index, controls: &[ControlId]) -> Result<bool> {
        let cursors = mending(self, index, || index.cursors(controls))?;
        self.catch_up_from(index, controls.iter().zip(cursors))
    }

    fn catch_up_from<'a>(
        &self,
        index: &dyn Index,
        cursors: impl Iterator<Item = (&'a ControlId, u64)>,
    ) -> Result<bool> {
        let follow = |(control, cursor): (&ControlId, u64)| {
            let log = self.log(LogName::Control(control.clone()));
            if log.newest_size()? <= cursor {
                return Ok(false);
            }
            log.snapshot()?.map_or(Ok(0), |(_, log)| self.follow(index, control, &log, HashMap::new())).map(|_| true)
        };
        let outcomes: Vec<Result<bool>> = cursors.map(follow).collect();
        outcomes.into_iter().try_fold(false, |any, was_behind| Ok(was_behind? || any))
    }

    /// As [`Archive::catch_up`], for a reader who met damage that adding rows may never touch.
    pub fn rebuild_if_broken(&self, index: &dyn Index) -> Result<()> {
        empty_if_broken(self, index)?;
        self.catch_up(index)
    }
}
