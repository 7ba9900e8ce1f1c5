//! What a portal remembers of tiles, so that a page reads the entries that it shows, and not all their neighbours.
//!
//! An outline is kept under its tile's root and follows from that root alone, so it cannot go stale. It holds no body:
//! each that is shown is read from the store again, and checked.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
};

use tickmark_evidence::{
    Digest, LogName, Time,
    delegation::Delegation,
    entry::{Body, Entry, Leaf, Sealed},
    merkle::TILE,
    run::Run,
    schedule::Schedule,
    time::Window,
};

use crate::{Archive, Error, Result, Snapshot, locked};

/// A year of thirty hourly controls, in 35 MB.
const TILES_KEPT: usize = 1200;

struct Line {
    hash: Digest,
    run: Option<RunLine>,
}

#[derive(Clone, Copy)]
struct RunLine {
    slot_time: Time,
    execution: Digest,
    outcomes: Digest,
}

impl RunLine {
    fn of(run: &Run) -> Self {
        let execution = Digest::of(format!("{:?}", run.execution()));
        Self { slot_time: run.slot_time(), execution, outcomes: run.outcomes }
    }
}

#[derive(Default)]
struct Kept {
    by_root: HashMap<Digest, Arc<[Line]>>,
    oldest_first: VecDeque<Digest>,
}

/// Its methods answer as those of [`Snapshot`] do, and leave a damaged tile to them.
#[derive(Default)]
pub struct Outlines(Mutex<Kept>);

fn runs_in(tile: u64, lines: &[Line], window: Window) -> impl Iterator<Item = (u64, RunLine)> {
    let runs = (tile * TILE..).zip(lines).filter_map(|(index, line)| Some((index, line.run?)));
    runs.filter(move |(_, run)| window.holds(run.slot_time))
}

impl Outlines {
    fn recall(&self, root: Digest) -> Option<Arc<[Line]>> {
        locked(&self.0).by_root.get(&root).cloned()
    }

    /// `None` if the tile is damaged.
    fn outline(&self, log: &Snapshot, tile: u64) -> Result<Option<Arc<[Line]>>> {
        let root = log.tile_root(tile);
        if let Some(lines) = self.recall(root) {
            return Ok(Some(lines));
        }
        let entries = match log.tile(tile) {
            Err(Error::Damaged(_) | Error::Invalid(_)) => return Ok(None),
            entries => entries?,
        };
        let line = |(_, leaf, entry): &(u64, Leaf, Entry)| {
            let run = leaf.is::<Run>().then(|| entry.opening.open::<Run>(leaf)).transpose().ok()?;
            Some(Line { hash: entry.hash(), run: run.as_ref().map(RunLine::of) })
        };
        let Some(lines) = entries.iter().map(line).collect::<Option<Arc<[Line]>>>() else { return Ok(None) };
        let mut kept = locked(&self.0);
        if kept.by_root.insert(root, lines.clone()).is_none() {
            kept.oldest_first.push_back(root);
        }
        if kept.oldest_first.len() > TILES_KEPT
            && let Some(oldest) = kept.oldest_first.pop_front()
        {
            kept.by_root.remove(&oldest);
        }
        Ok(Some(lines))
    }

    /// `None` too in the unfinished tile, whose hashes come with the checkpoint.
    fn around(&self, log: &Snapshot, index: u64) -> Result<Option<Arc<[Line]>>> {
        if index / TILE < log.size() / TILE { self.outline(log, index / TILE) } else { Ok(None) }
    }

    pub fn body<B: Body>(&self, log: &Snapshot, index: u64) -> Result<Sealed<B>> {
        let Some(lines) = self.around(log, index)? else { return log.body(index) };
        let sealed = lines.get((index % TILE) as usize).map(|line| line.hash);
        let entry = log.stored_entry(index)?.filter(|entry| Some(entry.hash()) == sealed);
        entry.and_then(|entry| entry.open(index).ok()).map_or_else(|| log.body(index), Ok)
    }

    pub fn schedule(&self, log: &Snapshot) -> Result<Schedule> {
        let definitions = log.hints().definitions.into_iter().map(|index| self.body(log, index));
        Ok(Schedule::new(definitions.collect::<Result<_>>()?)?)
    }

    pub fn delegations(&self, log: &Snapshot) -> Result<Vec<Sealed<Delegation>>> {
        log.hints().delegations.into_iter().map(|index| self.body(log, index)).collect()
    }

    pub fn inclusion_proof(&self, log: &Snapshot, index: u64) -> Result<Option<Vec<Digest>>> {
        let Some(lines) = self.around(log, index)? else { return log.inclusion_proof(index) };
        let hashes = |tile: u64| (tile == index / TILE).then(|| lines.iter().map(|line| line.hash).collect::<Vec<_>>());
        Ok(log.tree.inclusion_proof(index, &hashes))
    }

    /// The entries of the runs within `window` that are `run`'s execution, with other results.
    pub fn conflicts(&self, log: &Snapshot, run: &Run, window: Window) -> Result<Vec<u64>> {
        let (ours, mut found) = (RunLine::of(run), Vec::new());
        for tile in log.tiles_concerning(window) {
            let Some(lines) = self.outline(log, tile)? else {
                let runs = log.concerning::<Run>(window)?.bodies;
                return Ok(runs.iter().filter(|it| it.body.conflicts_with(run)).map(|it| it.index).collect());
            };
            let conflicting = runs_in(tile, &lines, window)
                .filter(|(_, other)| other.execution == ours.execution && other.outcomes != ours.outcomes);
            found.extend(conflicting.map(|(index, _)| index));
        }
        Ok(found)
    }

    /// The entries of those runs within `window` that it remembers. It reads nothing.
    pub fn known_runs(&self, log: &Snapshot, window: Window) -> Vec<u64> {
        let mut found = Vec::new();
        for tile in log.tiles_concerning(window) {
            if let Some(lines) = self.recall(log.tile_root(tile)) {
                found.extend(runs_in(tile, &lines, window).map(|(index, _)| index));
            }
        }
        found
    }
}

impl Archive {
    /// Whether each log has more entries than this many. One read for each, all at once.
    pub fn have_grown(&self, logs: &[(LogName, u64)]) -> Result<Vec<bool>> {
        let keys: Vec<_> = logs.iter().map(|(log, size)| log.entry_key(*size)).collect();
        Ok(self.store.get_keys(&keys)?.iter().map(Option::is_some).collect())
    }
}
