//! Holding a batch against the batches before it. Of those, only the chunks that change one of its rows are read.

use std::collections::{BTreeMap, BTreeSet};

use tickmark_evidence::Invalid;

use super::{
    Batch, Change, Finding, Kind, Op, Report, SORT_BYTES, Tally,
    change::{cell, gzipped_lines, row_digest, short},
    each_line, from_json,
    names::may_be_one,
    push_line, read_keys,
    replay::Replay,
    to_json,
};
use crate::hash::sort::Sorter;

pub struct Checking<'a> {
    batch: &'a Batch,
    replay: Replay,
    /// The short digests of the batch's rows, sorted; made when history is first asked about.
    rows: Vec<u64>,
    /// For each of them, the highest `seq` below the batch's own at which history has shown all that is needed.
    found: Vec<u128>,
    /// For each table, the columns of the batch's before-images; made when a chunk is first recalled.
    compared: Option<Columns>,
    /// For each table, the highest `seq` that was sealed, where that is not below the batch's lowest.
    sealed_until: BTreeMap<String, String>,
    /// Sealed changes within the batch's span, by `seq`.
    overlap: Sorter,
    /// The batch's tables that history has not yet shown, under this name or a like one.
    unmet: BTreeSet<&'a str>,
    other_names: BTreeMap<String, String>,
    pub doubt: Option<String>,
}

type Columns = BTreeMap<String, BTreeSet<String>>;

fn compared_in(batch: &Batch) -> Result<Columns, Invalid> {
    let mut columns = Columns::new();
    for chunk in batch.chunks() {
        each_change(&chunk?, |change| {
            columns.entry(change.table).or_default().extend(change.before.unwrap_or_default().into_keys());
            Ok(())
        })?;
    }
    Ok(columns)
}

fn changed(tables: &BTreeMap<String, Tally>) -> impl Iterator<Item = &str> {
    tables.iter().filter(|(_, it)| it.first_seq.is_some()).map(|(name, _)| name.as_str())
}

/// Another of `tables` that may be this one.
fn other_name(table: &str, tables: &BTreeMap<String, Tally>) -> Option<(String, String)> {
    changed(tables).find(|other| may_be_one(table, other)).map(|other| (table.into(), other.into()))
}

fn number(seq: &str) -> u128 {
    seq.parse().unwrap_or_default()
}

/// The changes of a chunk that count: the first version of each.
fn each_change(chunk: &[u8], mut take: impl FnMut(Change) -> Result<(), Invalid>) -> Result<(), Invalid> {
    let mut last = Default::default();
    for line in gzipped_lines(chunk) {
        let change: Change = from_json(&line?)?;
        let place = (change.seq.clone(), change.table.clone());
        if change.op != Op::Before && place != last {
            take(change)?;
        }
        last = place;
    }
    Ok(())
}

impl<'a> Checking<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        let (rows, found, compared, sealed_until) = Default::default();
        let tables = &batch.report.tables;
        Self {
            batch,
            unmet: changed(tables).collect(),
            other_names: changed(tables).filter_map(|table| other_name(table, tables)).collect(),
            replay: Replay::new(),
            rows,
            found,
            compared,
            sealed_until,
            overlap: Sorter::new(SORT_BYTES),
            doubt: None,
        }
    }

    /// Whether a batch that ends at `last` could still matter. Ask about batches in falling order of their ends.
    pub fn is_open(&mut self, last: &str) -> bool {
        if self.rows.is_empty() {
            self.rows = read_keys(&self.batch.keys).flatten().collect();
            self.rows.sort_unstable();
            self.rows.dedup();
            self.found = vec![0; self.rows.len()];
        }
        let last = number(last);
        self.found.iter().any(|found| *found < last)
    }

    fn open_row(&self, row: u64, last: u128) -> Option<usize> {
        self.rows.binary_search(&row).ok().filter(|at| self.found[*at] < last)
    }

    /// Whether [`Self::note_names`] still needs the tables of earlier batches.
    pub fn has_unmet_tables(&self) -> bool {
        !self.unmet.is_empty()
    }

    /// A table that was last sealed as `PAY.ORDERS` and now comes as `ORDERS` would else start anew, and pass.
    pub fn note_names(&mut self, tables: &BTreeMap<String, Tally>) {
        self.unmet.retain(|table| {
            let other = other_name(table, tables);
            let is_met = other.is_some() || tables.get(*table).is_some_and(|it| it.first_seq.is_some());
            self.other_names.extend(other);
            !is_met
        });
    }

    /// Takes note of a batch that does not end before this one starts, and says whether they share part of a table.
    pub fn meets(&mut self, tables: &BTreeMap<String, Tally>) -> bool {
        let mut overlaps = false;
        for (table, own) in self.batch.report.tables.iter().filter(|(_, own)| own.first_seq.is_some()) {
            if let Some(theirs) = tables.get(table).filter(|theirs| theirs.last_seq >= own.first_seq) {
                overlaps |= theirs.first_seq <= own.last_seq;
                let until = self.sealed_until.entry(table.clone()).or_default();
                *until = theirs.last_seq.clone().unwrap_or_default().max(until.clone());
            }
        }
        overlaps
    }

    /// Whether a chunk with these short digests, of a batch that ends at `last`, must be recalled.
    pub fn needs(&self, keys: &[u64], last: &str) -> bool {
        let (last, mut tables) = (number(last), self.batch.report.tables.keys());
        keys.iter().any(|row| self.open_row(*row, last).is_some())
            || tables.any(|table| keys.binary_search(&short(row_digest(table, &[]))).is_ok())
    }

    /// Takes what it needs from a chunk of the batch at `entry` of the log.
    pub fn recall(&mut self, entry: u64, last: &str, chunk: &[u8]) -> Result<(), Invalid> {
        let (batch, last, origin) = (self.batch, number(last), format!("{entry:020}"));
        let first = number(batch.span().unwrap_or_default().0);
        if self.compared.is_none() {
            self.compared = Some(compared_in(batch)?);
        }
        each_change(chunk, |change| {
            let Some(own) = batch.report.tables.get(&change.table) else { return Ok(()) };
            let seq = Some(change.seq.as_str());
            if own.first_seq.as_deref() <= seq && seq <= own.last_seq.as_deref() {
                push_line(&mut self.overlap, &[&change.seq, &change.table, &origin, &to_json(&change)])?;
            }
            let seq = number(&change.seq);
            // A source may log only the columns that an update changed. The others' values then lie further back.
            let gives = |name: &String| change.before.iter().chain(&change.after).any(|it| cell(it, name).is_some());
            let mut needed = self.compared.iter().filter_map(|it| it.get(&change.table)).flatten();
            let is_enough = change.op != Op::Update || needed.all(gives);
            let (rows, found) = (&self.rows, &mut self.found);
            self.replay.add(change, Some(&origin), |row| {
                let open = rows.binary_search(&row).ok().filter(|at| found[*at] < last);
                if let Some(at) = open.filter(|_| is_enough && seq < first) {
                    found[at] = found[at].max(seq);
                }
                open.is_some()
            })
        })
    }

    pub fn finish(self) -> Result<Report, Invalid> {
        let Self { batch, mut replay, sealed_until, mut overlap, doubt, rows, found, other_names, .. } = self;
        drop((rows, found));
        let mut report = batch.report.clone();
        (report.doubt, report.other_names) = (doubt, other_names);
        for chunk in batch.chunks() {
            each_change(&chunk?, |change| {
                if report.has_seq && sealed_until.get(&change.table).is_some_and(|until| change.seq <= *until) {
                    push_line(&mut overlap, &[&change.seq, &change.table, "new", &to_json(&change)])?;
                }
                replay.add(change, None, |_| true)
            })?;
        }
        // Of each `seq`, the version that was sealed first comes first, and the batch's own last.
        let mut sealed: Option<Change> = None;
        each_line(overlap, |[seq, table, origin, json]| {
            let earlier = sealed.as_ref().filter(|it| it.seq == seq && it.table == table);
            match (origin == "new", earlier) {
                (false, None) => sealed = Some(from_json(json)?),
                (false, Some(_)) => {}
                (true, None) => report.add(Finding::of(Kind::Late, &from_json(json)?)),
                (true, Some(earlier)) => {
                    let change: Change = from_json(json)?;
                    report.tally(table).repeats += 1;
                    if change.contradicts(earlier) {
                        report.add(Finding::of(Kind::RepeatDiffers, &change));
                    }
                }
            }
            Ok(())
        })?;
        replay.finish(&mut report)?;
        Ok(report)
    }
}
