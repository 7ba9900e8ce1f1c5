//! The index on Snowflake.
//!
//! Snowflake enforces no primary key, so two racing emitters can both add a row, and every read allows for repeats.
//! Nothing is ever updated: the cursor is the highest of the marks that have been inserted.

mod client;
mod ddl;
mod settings;
mod sql;
mod token;

use std::{
    collections::{HashMap, HashSet},
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

pub use client::{Cells, Client};
pub use ddl::Ddl;
pub use settings::{Identifier, SnowflakeSettings};
use tickmark_evidence::{ControlId, time::Window};

use super::{Index, Query, Row, Selection};
use crate::{Error, Result, locked};

/// Snowflake advises statements of under 1 MB, bound values included.
const BATCH_BYTES: usize = 512 << 10;
/// A server without procedures may be a stand-in, whose memory grows with the square of a batch.
const PLAIN_BATCH_BYTES: usize = 96 << 10;
const IDS_AT_ONCE: usize = 1000;
/// Each sealing asks for the cursor first. This lets a warehouse wake, and is all that one which hangs holds up.
const CURSOR_TIMEOUT: Duration = Duration::from_secs(15);
/// Once a process on this home has waited that long in vain, others wait only this long, until it answers again.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);
/// Then one waits in full again, for a warehouse that is only slow to wake.
const SHORT_FOR: Duration = Duration::from_hours(1);

pub struct Snowflake {
    client: Client,
    /// The cursors by control, once all have been asked for.
    seen: Arc<Mutex<Option<HashMap<String, u64>>>>,
}

impl Snowflake {
    pub fn new(settings: &SnowflakeSettings) -> Self {
        Self { client: Client::new(settings), seen: Arc::default() }
    }

    fn see(&self, control: &ControlId, moved: impl FnOnce(u64) -> u64) {
        if let Some(seen) = &mut *locked(&self.seen) {
            let cursor = seen.entry(control.to_string()).or_default();
            *cursor = moved(*cursor);
        }
    }

    fn reader(&self) -> Client {
        self.client.in_role(self.client.settings().read_role.as_ref())
    }

    fn rows(&self, rest: &str, values: &[impl AsRef<str>]) -> Result<Vec<Row>> {
        let found = self.reader().query(&format!("SELECT {} {rest}", sql::whole_rows()), &bound(values))?;
        Ok(found.into_iter().map(sql::to_row).collect())
    }

    fn insert(&self, batch: &[String]) -> Result<()> {
        let statement =
            if self.client.settings().procedures { "CALL add_evidence(?)".into() } else { sql::insert("?") };
        self.client.query(&statement, &[Some(&format!("[{}]", batch.join(",")))]).map(drop)
    }
}

fn bound(values: &[impl AsRef<str>]) -> Vec<Option<&str>> {
    values.iter().map(|value| Some(value.as_ref())).collect()
}

fn number(cells: &Cells, column: usize) -> u64 {
    cells.get(column).and_then(|cell| cell.as_ref()?.parse().ok()).unwrap_or(u64::MAX)
}

fn cursors_in(all: &HashMap<String, u64>, controls: &[ControlId]) -> Vec<u64> {
    controls.iter().map(|control| all.get(control.as_str()).copied().unwrap_or(0)).collect()
}

impl Index for Snowflake {
    fn cursor(&self, control: &ControlId) -> Result<u64> {
        let statement = "SELECT COALESCE(MAX(entries), 0) FROM index_cursor WHERE control_id = ?";
        let note = self.client.settings().hang_note.as_ref();
        let noted = note.and_then(|note| fs::metadata(note).ok()?.modified().ok()?.elapsed().ok());
        let has_hung = noted.is_some_and(|age| age < SHORT_FOR);
        let client = self.client.within(if has_hung { SHORT_TIMEOUT } else { CURSOR_TIMEOUT });
        let found = client.query(statement, &[Some(control.as_str())]);
        // In a home that cannot be written, each process waits in full.
        let _ = match (note, &found) {
            (Some(note), Ok(_)) => fs::remove_file(note),
            (Some(note), Err(_)) if client.is_resting() && !has_hung => fs::write(note, "\n"),
            _ => Ok(()),
        };
        let cursor = found?.first().map_or(0, |cells| number(cells, 0));
        self.see(control, |_| cursor);
        Ok(cursor)
    }

    fn cursors(&self, controls: &[ControlId]) -> Result<Vec<u64>> {
        let statement = "SELECT control_id, MAX(entries) FROM index_cursor GROUP BY control_id";
        let found = self.client.within(CURSOR_TIMEOUT).query(statement, &[])?;
        let all = found.iter().filter_map(|it| Some((it.first()?.clone()?, number(it, 1)))).collect();
        Ok(cursors_in(locked(&self.seen).insert(all), controls))
    }

    fn cursors_as_last_seen(&self, controls: &[ControlId]) -> Result<Vec<u64>> {
        let seen = locked(&self.seen).as_ref().map(|seen| cursors_in(seen, controls));
        seen.map_or_else(|| self.cursors(controls), Ok)
    }

    fn add(&self, control: &ControlId, rows: &[Row], from: u64, to: u64) -> Result<()> {
        let procedures = self.client.settings().procedures;
        let limit = if procedures { BATCH_BYTES } else { PLAIN_BATCH_BYTES };
        let (mut batch, mut bytes, mut seen) = (Vec::new(), 0, HashSet::new());
        let mut items = rows.iter().filter(|row| seen.insert(&row.evidence_id)).map(sql::to_json).peekable();
        while let Some(item) = items.next() {
            bytes += item.len();
            batch.push(item);
            if items.peek().is_none_or(|next| bytes + next.len() > limit) {
                self.insert(&std::mem::take(&mut batch))?;
                bytes = 0;
            }
        }
        // A crash here leaves rows without their mark, and the next writer skips them.
        let statement = if procedures { "CALL advance_cursor(?, ?, ?)".into() } else { sql::advance(["?"; 3]) };
        self.client.query(&statement, &bound(&[control.to_string(), from.to_string(), to.to_string()]))?;
        self.see(control, |cursor| if from <= cursor { cursor.max(to) } else { cursor });
        Ok(())
    }

    fn search(&self, query: &Query) -> Result<Vec<Row>> {
        if query.within.is_empty() {
            return Ok(Vec::new());
        }
        let (rest, values) = sql::search(query);
        self.rows(&rest, &values)
    }

    fn get(&self, evidence_ids: &[&str]) -> Result<Vec<Option<Row>>> {
        Ok(self.variants(evidence_ids)?.into_iter().map(|rows| rows.into_iter().next()).collect())
    }

    fn variants(&self, evidence_ids: &[&str]) -> Result<Vec<Vec<Row>>> {
        let mut variants = Vec::new();
        for ids in evidence_ids.chunks(IDS_AT_ONCE) {
            let mut found = HashMap::<_, Vec<_>>::new();
            for row in self.rows(&format!("WHERE evidence_id IN ({})", sql::marks(ids.len())), ids)? {
                let known = found.entry(row.evidence_id.clone()).or_default();
                if !known.contains(&row) {
                    known.push(row);
                }
            }
            variants.extend(ids.iter().map(|id| found.get(*id).cloned().unwrap_or_default()));
        }
        Ok(variants)
    }

    fn for_person(&self, person: &str) -> Option<Arc<dyn Index>> {
        Some(Arc::new(Self { client: self.client.for_person(person), seen: self.seen.clone() }))
    }

    fn counts(&self, control: &ControlId, window: Window) -> Result<HashMap<u64, u64>> {
        let statement = format!(
            "SELECT entry_index, COUNT(DISTINCT evidence_id) FROM evidence_index
             WHERE control_id = ? AND {} GROUP BY entry_index",
            sql::IN_WINDOW
        );
        let values = [control.to_string(), sql::ntz(window.start), sql::ntz(window.end)];
        let found = self.reader().query(&statement, &bound(&values))?;
        Ok(found.iter().map(|cells| (number(cells, 0), number(cells, 1))).collect())
    }

    fn scan(
        &self,
        Selection { control, window, entries }: Selection,
        visit: &(dyn Fn(&super::Cells) + Sync),
    ) -> Result<()> {
        let (mut statement, mut values) = (format!("SELECT DISTINCT {} WHERE TRUE", sql::whole_rows()), Vec::new());
        if let Some(control) = control {
            statement += " AND control_id = ?";
            values.push(control.to_string());
        }
        if let Some(window) = window {
            statement += &format!(" AND {}", sql::IN_WINDOW);
            values.extend([sql::ntz(window.start), sql::ntz(window.end)]);
        }
        if let Some(entries) = entries.filter(|it| !it.is_empty()) {
            statement += &format!(" AND {}", sql::among(entries));
            values.extend(entries.keys().cloned());
        }
        self.reader().each_row(&statement, &bound(&values), &mut |cells| visit(&sql::to_row(cells).cells()))
    }

    /// Empties the tables and does not drop them, which would lose their grants.
    fn reset(&self) -> Result<()> {
        // A table without our columns is somebody else's index, which the logs could not rebuild.
        self.get(&[""])?;
        *locked(&self.seen) = None;
        let client = self.client.in_role(self.client.settings().reindex_role.as_ref());
        // First, so that a crash leaves no mark ahead of its rows; and last, for the marks of a writer beside us.
        for table in ["index_cursor", "evidence_index", "index_cursor"] {
            client.query(&format!("TRUNCATE TABLE {table}"), &[]).map_err(|error| {
                Error::Snowflake(format!(
                    "did not empty {table}. That needs the TRUNCATE privilege, which the emitter's role lacks on \
                     purpose: set reindex_role = \"TICKMARK_REINDEX_ROLE\" in [snowflake], for a user who has that \
                     role. {error}"
                ))
            })?;
        }
        Ok(())
    }
}
