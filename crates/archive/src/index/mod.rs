//! The index: one row for each record, for discovery only. It follows the logs, and nothing that is proven rests on it.

mod lineage;
mod repair;
mod row;
pub mod snowflake;
mod sqlite;

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::Arc,
};

pub use lineage::Field;
pub(crate) use repair::OTHER_COLUMNS;
pub use row::{Cells, Column, Row};
pub use snowflake::{Snowflake, SnowflakeSettings};
pub use sqlite::Sqlite;
use tickmark_evidence::{
    ControlId,
    entry::Sealed,
    merkle::TILE,
    record::{CheckResult, Record},
    run::{ListedRecord, Run},
    time::Window,
};

use crate::{Archive, Error, Result, Snapshot, overlap};

impl Row {
    /// Without `record`, which may be damaged or in cold storage, the row holds what the log and the manifest say.
    pub fn new(index: u64, run: &Run, listed: &ListedRecord, record: Option<&Record>) -> Self {
        let mut row = Self::of_run(index, run);
        row.take_record(run, listed, record);
        row
    }

    /// The columns that all of a run's rows share.
    pub(crate) fn of_run(index: u64, run: &Run) -> Self {
        Self {
            control_id: run.control_id.to_string(),
            timestamp_utc: run.time.to_string(),
            retention_expires: run.retention_expires.to_string(),
            slot_time: run.slot_time().to_string(),
            entry_index: index,
            engine: run.engine.clone(),
            source: run.source.clone(),
            run_id: run.run_id.clone(),
            ..Self::default()
        }
    }

    /// Sets every other column. It reuses the row's memory, so that one row can stand for each record in turn.
    pub(crate) fn take_record(&mut self, run: &Run, listed: &ListedRecord, record: Option<&Record>) {
        let set = |cell: &mut Option<String>, value: Option<&String>| match value {
            Some(value) => cell.get_or_insert_default().clone_from(value),
            None => *cell = None,
        };
        let signature = record.and_then(|record| record.signature.as_ref());
        self.evidence_id.clone_from(&listed.evidence_id);
        listed.object.key.split('/').next().unwrap_or_default().clone_into(&mut self.cde_id);
        self.cde_id.make_ascii_uppercase();
        self.s3_key.clone_from(&listed.object.key);
        self.evidence_sha256 = listed.object.sha256.to_string();
        self.signed_by.clone_from(signature.map_or(&run.key_id, |signature| &signature.key_id));
        listed.result.as_str().clone_into(&mut self.result);
        set(&mut self.dataset_fqn, record.and_then(|record| record.input_state.dataset_fqn.as_ref()));
        set(&mut self.column_name, record.and_then(|record| record.rule.column.as_ref()));
        set(&mut self.rule_id, record.map(|record| &record.rule.rule_id));
        set(&mut self.check_name, record.map(|record| &record.rule.name));
        set(&mut self.severity, record.and_then(|record| record.rule.severity.as_ref()));
        self.take_lineage(record);
    }
}

/// The rows that a scan visits: all, by default.
#[derive(Debug, Clone, Copy, Default)]
pub struct Selection<'a> {
    pub control: Option<&'a ControlId>,
    /// Of slot times.
    pub window: Option<Window>,
    /// Of the controls that it names, only these entries' rows are needed. An index may visit the others too.
    pub entries: Option<&'a Entries>,
}

pub type Entries = BTreeMap<String, Vec<Range<u64>>>;

impl Selection<'_> {
    /// True too for a row that names no entry.
    pub(crate) fn has_entry_of(&self, row: &Cells) -> bool {
        let has = || {
            let ranges = self.entries?.get(row[Column::control_id as usize].as_deref()?)?;
            let entry: u64 = row[Column::entry_index as usize].as_ref()?.parse().ok()?;
            Some(ranges.iter().any(|it| it.contains(&entry)))
        };
        has().unwrap_or(true)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Query {
    /// The controls to search, each within a window of slot times.
    pub within: Vec<(ControlId, Window)>,
    /// The entries that the index must have taken in. A file checks that in the same read, and fails if it has not.
    pub entries: Vec<(ControlId, u64)>,
    pub cde: Option<String>,
    /// Part of the dataset's name, in any case.
    pub dataset: Option<String>,
    /// Part of the check's name, in any case.
    pub check: Option<String>,
    pub result: Option<CheckResult>,
    /// An evidence id or a run id.
    pub id: Option<String>,
    /// Each field must have one of its values.
    pub matching: Vec<(Field, Vec<String>)>,
    /// Only Audit Envelopes, or only checks.
    pub envelopes: Option<bool>,
    /// Only rows that were made without their record.
    pub unread: bool,
    /// Only rows that sort after this slot time and evidence id.
    pub after: Option<(String, String)>,
    pub limit: usize,
}

pub trait Index: Send + Sync {
    /// How many of the control's entries it has taken in.
    fn cursor(&self, control: &ControlId) -> Result<u64>;

    /// The same for each, in order.
    fn cursors(&self, controls: &[ControlId]) -> Result<Vec<u64>> {
        controls.iter().map(|control| self.cursor(control)).collect()
    }

    /// As [`Index::cursors`], or as this process last saw them, if asking would wake a warehouse.
    fn cursors_as_last_seen(&self, controls: &[ControlId]) -> Result<Vec<u64>> {
        self.cursors(controls)
    }

    /// Adds the rows that it lacks, then moves the cursor forward to `to` if it has reached `from`.
    fn add(&self, control: &ControlId, rows: &[Row], from: u64, to: u64) -> Result<()>;

    /// Newest first.
    fn search(&self, query: &Query) -> Result<Vec<Row>>;

    /// The controls that have an Audit Envelope; `None` if asking is too dear for every page.
    fn with_envelopes(&self) -> Result<Option<Vec<ControlId>>> {
        Ok(None)
    }

    /// The row of each id, in the same order.
    fn get(&self, evidence_ids: &[&str]) -> Result<Vec<Option<Row>>>;

    /// Every distinct row of each id, in the same order. Only a database that enforces no key has more than one.
    fn variants(&self, evidence_ids: &[&str]) -> Result<Vec<Vec<Row>>> {
        Ok(self.get(evidence_ids)?.into_iter().map(Vec::from_iter).collect())
    }

    /// The same index, naming `person` in each query, if its database keeps a history of queries.
    fn for_person(&self, _person: &str) -> Option<Arc<dyn Index>> {
        None
    }

    /// How many rows each entry of the control has, for slot times within `window`.
    fn counts(&self, control: &ControlId, window: Window) -> Result<HashMap<u64, u64>>;

    /// Visits each selected row, in any order, and maybe on several threads.
    fn scan(&self, selection: Selection, visit: &(dyn Fn(&Cells) + Sync)) -> Result<()>;

    /// Leaves it empty and usable, whatever state it was in.
    fn reset(&self) -> Result<()>;

    /// Where it lies, if it is a file on this machine.
    fn file(&self) -> Option<&std::path::Path> {
        None
    }
}

impl Archive {
    /// [`Archive::follow`], on the index as it is.
    fn take_in(
        &self,
        index: &dyn Index,
        control: &ControlId,
        log: &Snapshot,
        mut known: HashMap<u64, Vec<Row>>,
    ) -> Result<u64> {
        let (mut from, mut damaged) = (index.cursor(control)?, 0);
        while from < log.size() {
            let to = log.size().min((from / TILE + 1) * TILE);
            let unknown: Vec<_> = (from..to).filter(|at| !known.contains_key(at)).collect();
            let read = overlap::batches(self.store.is_remote()).try_map(&unknown, |at| self.rows_of(log, *at))?;
            damaged += read.iter().map(|(_, damaged)| damaged).sum::<u64>();
            let mut rows: Vec<_> = read.into_iter().flat_map(|(rows, _)| rows).collect();
            rows.extend((from..to).filter_map(|at| known.remove(&at)).flatten());
            index.add(control, &rows, from, to)?;
            from = to;
        }
        Ok(damaged)
    }

    fn rows_of(&self, log: &Snapshot, at: u64) -> Result<(Vec<Row>, u64)> {
        let entry = log.stored_entry(at)?;
        let Some((leaf, entry)) = entry.and_then(|it| Some((it.checked_leaf().ok()?, it))) else {
            return Ok((vec![], 1));
        };
        if !leaf.is::<Run>() {
            return Ok((Vec::new(), 0));
        }
        let Ok(sealed) = entry.open::<Run>(at) else { return Ok((Vec::new(), 1)) };
        let (has_expired, Sealed { body: run, .. }) = (self.expiry(&sealed)?.is_some(), sealed);
        let is_damage = |bytes: &Option<Vec<u8>>| u64::from(bytes.is_some() || !has_expired);
        let bytes = self.get(&run.manifest)?;
        let manifest = bytes.as_ref().and_then(|bytes| run.open_manifest(bytes).ok());
        let Some(manifest) = manifest else { return Ok((Vec::new(), is_damage(&bytes))) };
        let (mut rows, mut damaged) = (Vec::new(), 0);
        for (listed, bytes) in manifest.records.iter().zip(self.get_all(manifest.records.iter().map(|it| &it.object))) {
            let bytes = match bytes {
                Err(Error::Archived(_)) => {
                    rows.push(Row::new(at, &run, listed, None));
                    continue;
                }
                bytes => bytes?,
            };
            let record = bytes.as_ref().and_then(|bytes| run.open_record(listed, bytes).ok());
            damaged += if record.is_none() { is_damage(&bytes) } else { 0 };
            rows.push(Row::new(at, &run, listed, record.as_ref()));
        }
        Ok((rows, damaged))
    }
}
