//! Compares the index with the logs.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, atomic::Ordering},
    thread,
    time::Duration,
};

use tickmark_evidence::{
    ControlId, LogName, Time,
    entry::Sealed,
    record::Record,
    run::{ListedRecord, Run},
    time::Window,
};

use super::{Checked, Finding, Kind, Name, Report, Verifier, control_of};
use crate::{
    Error, Result,
    index::{Cells, Column, Row, Selection},
    locked,
};

/// A writer beside us indexes just after its checkpoint, so a lagging index gets this many tenths of a second.
const PATIENCE: u32 = 20;

impl Report {
    /// A server that is down or refuses says nothing against the index.
    pub(super) fn add_index_error(&mut self, error: &Error) {
        match error {
            Error::Snowflake(_) => self.add_unchecked("index".into(), error.to_string()),
            // It answers no search, so it misleads nobody.
            Error::IndexBroken(why) if why == crate::index::OTHER_COLUMNS => {
                self.notes.push(format!("the index was not compared, as {why}; `tickmark reindex` rebuilds it"));
            }
            _ => self.find(Kind::IndexUnreadable, "index", error),
        }
    }

    pub(super) fn has_index_error(&self) -> bool {
        self.unchecked.iter().any(|it| it.first_subject == "index")
            || self.findings.iter().any(|it| it.kind == Kind::IndexUnreadable)
    }
}

impl Verifier<'_> {
    pub(super) fn unreadable(&self, error: Error) {
        locked(&self.report).add_index_error(&error);
    }

    /// The rows that these logs may account for.
    pub(super) fn selection(&self, logs: &BTreeSet<LogName>) -> Result<Selection<'_>> {
        let controls = logs.iter().filter_map(control_of).filter(|_| self.options.period.is_some());
        let windows = controls.map(|id| self.window(id)).collect::<Result<Vec<_>>>()?;
        let window = windows.into_iter().reduce(|a, b| Window { start: a.start.min(b.start), end: a.end.max(b.end) });
        Ok(Selection { control: self.options.control.as_ref(), window, entries: None })
    }

    pub(super) fn scan(&self, selection: Selection, visit: &(dyn Fn(&Cells) + Sync)) {
        let is_ours = |row: &Cells| {
            let control = || row[Column::control_id as usize].as_ref()?.parse().ok();
            self.options.part.is_none_or(|part| part.takes(control().as_ref())) && selection.has_entry_of(row)
        };
        let Some(index) = self.index else { return };
        let scanned = index.scan(selection, &|row| {
            if is_ours(row) {
                visit(row);
            }
        });
        scanned.unwrap_or_else(|error| self.unreadable(error));
    }

    /// Whether the index has exactly these records' rows for the run. If not, [`Self::check_rows`] must say how.
    pub(super) fn settle_rows(&self, run: &Sealed<Run>, records: &[(&ListedRecord, Option<Record>)]) -> bool {
        let (mut row, mut sum) = (Row::of_run(run.index, &run.body), 0_u64);
        for (listed, record) in records {
            row.take_record(&run.body, listed, record.as_ref());
            sum = sum.wrapping_add(self.tally.value_of(&row.cells()));
        }
        self.tally.settle(&row.cells(), sum)
    }

    /// Each expected row comes with whether its record could be read.
    pub(super) fn check_rows(&self, expected: &[(Row, bool)], cursor: u64) {
        if expected.is_empty() {
            return;
        }
        let ids: Vec<_> = expected.iter().map(|(row, _)| row.evidence_id.as_str()).collect();
        let found = self.index.and_then(|index| index.variants(&ids).map_err(|error| self.unreadable(error)).ok());
        for ((expected, is_whole), found) in expected.iter().zip(found.unwrap_or_default()) {
            if found.is_empty() && expected.entry_index < cursor {
                self.find(Kind::IndexRowMissing, &expected.evidence_id, "the log has this record, the index does not");
            }
            found.iter().filter(|found| *found != expected).for_each(|found| self.compare(expected, found, *is_whole));
        }
    }

    fn compare(&self, expected: &Row, found: &Row, is_whole: bool) {
        let [wanted, found] = [expected, found].map(|row| serde_json::to_value(row).unwrap_or_default());
        // Without the record, the expected row lacks all that only the record can confirm, and guesses its signer.
        let differences: Vec<_> = (wanted.as_object().into_iter().flatten())
            .filter(|(column, value)| is_whole || !(value.is_null() || *column == "signed_by"))
            .filter(|(column, value)| found[column] != **value)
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
            self.find_cut_short(&log.name, size, "the index", cursor);
        }
    }

    /// Finds the rows that no entry accounts for, and gives the entries that they claim to be of.
    pub(super) fn check_index_surplus(
        &self,
        selection: Selection,
        checked: &BTreeMap<ControlId, Checked>,
    ) -> Result<BTreeSet<(ControlId, u64)>> {
        if self.tally.is_settled() {
            return Ok(BTreeSet::new());
        }
        let (failure, claimed) = (Mutex::new(None), Mutex::new(BTreeSet::new()));
        self.scan(selection, &|cells| {
            let id = cells[Column::evidence_id as usize].as_deref().unwrap_or_default();
            if !self.tally.is_open(cells) || self.is_named(Name::EvidenceId(id)) || locked(&failure).is_some() {
                return;
            }
            let row = Row::from_cells(cells.iter().map(|it| it.clone().map(String::from)));
            match self.is_surplus(&row, checked) {
                Ok(true) => {
                    self.find(Kind::IndexRowAdded, id, "the index has this row, but no log does");
                    locked(&claimed).extend(row.control_id.parse::<ControlId>().ok().map(|it| (it, row.entry_index)));
                }
                Ok(false) => {}
                Err(error) => *locked(&failure) = Some(error),
            }
        });
        locked(&failure).take().map_or_else(|| Ok(locked(&claimed).clone()), Err)
    }

    fn is_surplus(&self, row: &Row, checked: &BTreeMap<ControlId, Checked>) -> Result<bool> {
        let Ok(control) = row.control_id.parse::<ControlId>() else { return Ok(true) };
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
