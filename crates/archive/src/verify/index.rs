//! Compares the index with the logs.

use std::{collections::BTreeMap, sync::atomic::Ordering, thread, time::Duration};

use tickmark_evidence::{ControlId, LogName, Time};

use super::{Checked, Finding, Kind, Name, Report, Verifier};
use crate::{
    Error, Result,
    index::{LINEAGE_COLUMNS, Row},
    locked,
};

/// A writer beside us indexes just after its checkpoint, so a lagging index gets this many tenths of a second.
const PATIENCE: u32 = 20;
/// What a row says that only the record itself can confirm.
const FROM_THE_RECORD: [&str; 6] = ["signed_by", "dataset_fqn", "column_name", "rule_id", "check_name", "severity"];

impl Report {
    /// A server that is down or refuses says nothing against the index.
    pub(super) fn add_index_error(&mut self, error: &Error) {
        match error {
            Error::Snowflake(_) => self.add_unchecked("index".into(), error.to_string()),
            _ => self.findings.push(Finding::new(Kind::IndexUnreadable, "index", error)),
        }
    }
}

impl Verifier<'_> {
    fn unreadable(&self, error: Error) {
        locked(&self.report).add_index_error(&error);
    }

    /// Each expected row comes with whether its record could be read.
    pub(super) fn check_rows(&self, expected: &[(Row, bool)], cursor: u64) {
        let ids: Vec<_> = expected.iter().map(|(row, _)| row.evidence_id.as_str()).collect();
        // Asked first: an upgrade between the two would leave nulls to be taken for changes.
        let is_outdated = self.index.is_some_and(|index| index.is_outdated().unwrap_or(false));
        let found = self.index.and_then(|index| index.variants(&ids).map_err(|error| self.unreadable(error)).ok());
        for ((expected, is_whole), found) in expected.iter().zip(found.unwrap_or_default()) {
            if found.is_empty() && expected.entry_index < cursor {
                self.find(Kind::IndexRowMissing, &expected.evidence_id, "the log has this record, the index does not");
            }
            found
                .iter()
                .filter(|found| *found != expected)
                .for_each(|found| self.compare(expected, found, *is_whole, is_outdated));
        }
    }

    fn compare(&self, expected: &Row, found: &Row, is_whole: bool, is_outdated: bool) {
        let [wanted, found] = [expected, found].map(|row| serde_json::to_value(row).unwrap_or_default());
        let differences: Vec<_> = (wanted.as_object().into_iter().flatten())
            .filter(|(column, value)| {
                found[column] != **value && (is_whole || !FROM_THE_RECORD.contains(&column.as_str()))
            })
            .filter(|(column, _)| (is_whole && !is_outdated) || !LINEAGE_COLUMNS.contains(&column.as_str()))
            .map(|(column, value)| format!("{column} is {} in the index and {value} in the archive", found[column]))
            .collect();
        if !differences.is_empty() {
            self.find(Kind::IndexRowChanged, &expected.evidence_id, differences.join("; "));
        }
    }

    pub(super) fn check_cursor(&self, control: &ControlId, size: u64) {
        let Some(index) = self.index else { return };
        loop {
            match index.cursor(control) {
                Ok(cursor) if cursor > size => return self.check_ahead(control, cursor),
                Ok(cursor) if cursor == size => return,
                Ok(cursor) if self.waits.fetch_add(1, Ordering::Relaxed) >= PATIENCE => {
                    return self.find(
                        Kind::IndexBehind,
                        control,
                        format!("the index has taken in {cursor} of {size} entries; `tickmark reindex` rebuilds it"),
                    );
                }
                Ok(_) => thread::sleep(Duration::from_millis(100)),
                Err(error) => return self.unreadable(error),
            }
        }
    }

    /// The index is the only witness of entries that were cut off before any heads pinned them.
    fn check_ahead(&self, control: &ControlId, cursor: u64) {
        let log = self.archive.log(LogName::Control(control.clone()));
        let is_known = |it: &Finding| {
            matches!(it.kind, Kind::LogCutShort | Kind::LogMissing) && it.subject == log.name.to_string()
        };
        let is_known = locked(&self.report).findings.iter().any(is_known);
        if let Some(size) = log.newest_size().ok().filter(|size| *size < cursor && !is_known) {
            self.find(
                Kind::LogCutShort,
                &log.name,
                format!("its last checkpoint has {size} entries, but the index saw {cursor}"),
            );
        }
    }

    /// Finds the rows that no entry accounts for.
    pub(super) fn check_index_surplus(&self, checked: &BTreeMap<ControlId, Checked>) -> Result<()> {
        let Some(index) = self.index else { return Ok(()) };
        let mut unknown = Vec::new();
        let scanned =
            index.scan(&mut |id| unknown.extend((!self.is_named(Name::EvidenceId(id))).then(|| id.to_owned())));
        for ids in unknown.chunks(10_000) {
            let rows = index.variants(&ids.iter().map(String::as_str).collect::<Vec<_>>());
            for (id, mut rows) in ids.iter().zip(rows.map_err(|error| self.unreadable(error)).unwrap_or_default()) {
                // A row without an id cannot be fetched by it.
                rows.resize(rows.len().max(1), Row::default());
                for row in &rows {
                    if self.is_surplus(row, checked)? {
                        self.find(Kind::IndexRowAdded, id, "the index has this record, but no log does");
                    }
                }
            }
        }
        scanned.unwrap_or_else(|error| self.unreadable(error));
        Ok(())
    }

    fn is_surplus(&self, row: &Row, checked: &BTreeMap<ControlId, Checked>) -> Result<bool> {
        let control = row.control_id.parse::<ControlId>().ok();
        if self.options.control.as_ref().is_some_and(|chosen| Some(chosen) != control.as_ref()) {
            return Ok(false);
        }
        let Some(control) = control else { return Ok(true) };
        let checked = checked.get(&control);
        if let Some(Checked { window, unreadable, .. }) = checked
            && (row.slot_time.parse::<Time>().is_ok_and(|time| !window.holds(time))
                || unreadable.contains(&row.entry_index))
        {
            return Ok(false);
        }
        if row.entry_index < checked.map_or(0, |checked| checked.size) {
            return Ok(true);
        }
        // The row may be of a run that was sealed while we were checking.
        Ok(self.archive.log(LogName::Control(control)).newest_size()? <= row.entry_index)
    }
}
