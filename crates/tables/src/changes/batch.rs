//! A batch: its changes in the order of `seq`, each update with its before-image, in chunks.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Seek, Write},
};

use flate2::{Compression, write::GzEncoder};
use sha2::{Digest as _, Sha256};
use tickmark_evidence::{Digest, Invalid, definition::RowChanges};

use super::{
    Change, Finding, Kind, Op, Report, SORT_BYTES, Tally,
    change::{row_digest, short},
    each_line, from_json, push_line,
    settings::key_of,
    to_json,
};
use crate::{hash::sort::Sorter, rows::no_room, shown};

/// Before gzip. A browser holds one chunk at a time.
const CHUNK_BYTES: usize = 32 << 20;
/// Far above any redelivery. More is a `change_seq` that lost its last digits.
const MAX_REPEATS: usize = 1000;
/// Each table adds three records.
const MAX_TABLES: usize = 5000;
const MAX_NAME_BYTES: usize = 512;

pub struct Batch {
    chunks: Vec<File>,
    /// For each chunk, a count and that many short digests of the rows that it changes, sorted.
    pub keys: Vec<u8>,
    /// What the batch shows of itself, before any replay.
    pub report: Report,
    /// The same for the same changes, whatever file they came in.
    pub digest: Digest,
    /// That of its latest change.
    pub time: String,
}

/// Each chunk's short digests, from [`Batch::keys`].
pub fn read_keys(mut bytes: &[u8]) -> impl Iterator<Item = Vec<u64>> {
    std::iter::from_fn(move || {
        let (count, rest) = bytes.split_first_chunk()?;
        let (own, rest) = rest.split_at_checked(u32::from_be_bytes(*count) as usize * size_of::<u64>())?;
        bytes = rest;
        Some(own.as_chunks().0.iter().copied().map(u64::from_be_bytes).collect())
    })
}

impl Batch {
    /// Each chunk's bytes, read when it is asked for.
    pub fn chunks(&self) -> impl Iterator<Item = Result<Vec<u8>, Invalid>> {
        self.chunks.iter().map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(no_room)?;
            Ok(bytes)
        })
    }

    /// The lowest and the highest `seq`; `None` if it is empty.
    pub fn span(&self) -> Option<(&str, &str)> {
        let tables = || self.report.tables.values();
        let first = tables().filter_map(|it| it.first_seq.as_deref()).min();
        first.zip(tables().filter_map(|it| it.last_seq.as_deref()).max())
    }
}

pub struct Sorting<'a> {
    settings: &'a RowChanges,
    sorter: Sorter,
    report: Report,
}

impl<'a> Sorting<'a> {
    pub fn new(settings: &'a RowChanges, has_seq: bool) -> Self {
        Self { settings, sorter: Sorter::new(SORT_BYTES), report: Report::new(has_seq) }
    }

    pub fn add_table(&mut self, table: &str) -> Result<(), Invalid> {
        if self.report.tables.contains_key(table) {
            return Ok(());
        }
        let is_odd = |c: char| c.is_control() || c.is_ascii_lowercase();
        if !(1..=MAX_NAME_BYTES).contains(&table.len()) || table.contains(is_odd) {
            return Err(Invalid(format!("{} cannot be a table's name; export the table again", shown(table))));
        }
        if self.report.tables.len() == MAX_TABLES {
            return Err(Invalid(format!("it holds more than {MAX_TABLES} tables; export fewer at once")));
        }
        self.report.tables.insert(table.into(), Tally { key: key_of(self.settings, table), ..Tally::default() });
        Ok(())
    }

    pub fn push(&mut self, mut change: Change) -> Result<(), Invalid> {
        self.add_table(&change.table).map_err(|cause| change.fault(cause))?;
        change.keys(&self.report.tally(&change.table).key)?;
        let row = format!("{:020}", change.row.take().unwrap_or_default());
        push_line(&mut self.sorter, &[&change.seq, &change.table, &row, &to_json(&change)])
    }

    pub fn finish(self) -> Result<Batch, Invalid> {
        let (chunks, keys, digest, time) = Default::default();
        let mut writing = Writing {
            batch: Batch { chunks, keys, report: self.report, digest, time },
            chunk: None,
            hasher: Sha256::new(),
            last_rows: Default::default(),
        };
        let (mut group, mut first_row) = (Vec::<Change>::new(), 0);
        each_line(self.sorter, |[seq, table, row, json]| {
            if group.first().is_none_or(|it| it.seq != seq || it.table != table) {
                writing.add(std::mem::take(&mut group), first_row)?;
                first_row = row.parse().unwrap_or_default();
            }
            if group.len() == MAX_REPEATS {
                return Err(Invalid(format!(
                    "row {first_row}: more than {MAX_REPEATS} rows share its change_seq; export it as text, with all \
                     its digits"
                )));
            }
            group.push(from_json(json)?);
            Ok(())
        })?;
        writing.add(group, first_row)?;
        writing.end_chunk().map_err(no_room)?;
        let Writing { mut batch, hasher, .. } = writing;
        let tables = batch.report.tables.iter().map(|(name, it)| (name, it.out_of_order));
        batch.digest = Digest(hasher.chain_update(to_json(&Vec::from_iter(tables))).finalize().into());
        Ok(batch)
    }
}

struct Chunk {
    out: BufWriter<GzEncoder<File>>,
    bytes: usize,
    keys: Vec<u64>,
}

struct Writing {
    batch: Batch,
    chunk: Option<Chunk>,
    hasher: Sha256,
    /// For each table, where in the export its last change stood.
    last_rows: std::collections::BTreeMap<String, u64>,
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// The distinct changes that the rows of one `seq` state. The first is the one that counts.
fn versions(rows: Vec<Change>) -> Vec<Change> {
    let has_update = rows.iter().any(|it| it.op == Op::Update);
    let (mut changes, mut befores) = (Vec::new(), Vec::new());
    for mut row in rows {
        if has_update && matches!(row.op, Op::Update | Op::Before) {
            row.before.take().into_iter().for_each(|image| add_once(&mut befores, image));
        }
        if !has_update || row.op != Op::Before {
            add_once(&mut changes, row);
        }
    }
    changes.sort_by_key(|it| it.op == Op::Before);
    let (updates, others): (Vec<_>, Vec<_>) = changes.into_iter().partition(|it| it.op == Op::Update);
    let paired = (0..updates.len().max(befores.len())).filter_map(|at| {
        Some(Change {
            before: befores.get(at).or(befores.last()).cloned(),
            ..updates.get(at).or(updates.last())?.clone()
        })
    });
    paired.chain(others).collect()
}

impl Writing {
    fn add(&mut self, rows: Vec<Change>, row: u64) -> Result<(), Invalid> {
        let copies = rows.iter().filter(|it| it.op != Op::Before).count();
        for (at, mut change) in versions(rows).into_iter().enumerate() {
            let report = &mut self.batch.report;
            let (has_seq, tally) = (report.has_seq, report.tally(&change.table));
            (change.key, change.old_key) = match change.keys(&tally.key)? {
                [Some(old), Some(new)] if old != new => (new, Some(old)),
                [old, new] => (new.or(old).unwrap_or_default(), None),
            };
            if at == 0 {
                tally.count(&change, copies.saturating_sub(1) as u64);
                if self.last_rows.insert(change.table.clone(), row).is_some_and(|last| row < last) && has_seq {
                    report.add(Finding::of(Kind::OutOfOrder, &change));
                }
            } else if at == 1 {
                report.add(Finding::of(Kind::RepeatDiffers, &change));
            }
            self.write(&change, at == 0).map_err(no_room)?;
            if self.batch.time < change.time {
                self.batch.time = change.time;
            }
        }
        Ok(())
    }

    fn write(&mut self, change: &Change, may_cut: bool) -> io::Result<()> {
        if may_cut && self.chunk.as_ref().is_some_and(|it| it.bytes >= CHUNK_BYTES) {
            self.end_chunk()?;
        }
        let chunk = match &mut self.chunk {
            Some(chunk) => chunk,
            none => {
                let out = BufWriter::new(GzEncoder::new(tempfile::tempfile()?, Compression::default()));
                none.insert(Chunk { out, bytes: 0, keys: Vec::new() })
            }
        };
        let line = to_json(change) + "\n";
        self.hasher.update(&line);
        chunk.bytes += line.len();
        chunk.keys.extend(change.old_key.iter().chain([&change.key]).map(|key| short(row_digest(&change.table, key))));
        chunk.out.write_all(line.as_bytes())
    }

    fn end_chunk(&mut self) -> io::Result<()> {
        let Some(Chunk { out, mut keys, .. }) = self.chunk.take() else { return Ok(()) };
        self.batch.chunks.push(out.into_inner().map_err(|it| it.into_error())?.finish()?);
        keys.sort_unstable();
        keys.dedup();
        self.batch.keys.extend((keys.len() as u32).to_be_bytes());
        self.batch.keys.extend(keys.into_iter().flat_map(u64::to_be_bytes));
        Ok(())
    }
}
