//! One trail up to its pinned head, and the form of a proof of trails.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use rayon::prelude::*;
use serde::Serialize;
use tickmark_evidence::{
    Digest, LogName,
    checkpoint::Checkpoint,
    entry::{Entry, Leaf, Opening},
    heads::{HeadOpening, Pinned},
    merkle::{Head, TILE},
    proof::Leaves,
    time::Window,
};

use super::{
    Batch, Opened, beyond_limit, changed,
    index::{Index, Outline, Span, overlaps},
    is_sealed, limit_of,
    tree::{Piece, Sparse},
};
use crate::{Error, Result, frozen::Frozen, store::KEYS_AT_ONCE};

#[derive(Serialize)]
pub struct TrailsProof {
    pub(super) catalog_checkpoint: Checkpoint,
    pub(super) catalog: Leaves,
    pub(super) checkpoint: Checkpoint,
    /// The catalog's entries between whose heads a period's events were pinned.
    pub(super) since: Option<u64>,
    pub(super) until: Option<u64>,
    pub(super) trails: Vec<TrailProof>,
    /// How earlier heads differ from `trails`, by the catalog's entry that pins them.
    pub(super) earlier: BTreeMap<u64, BTreeMap<String, Option<Head>>>,
    /// Whether events are left closed because of the reader's scope.
    pub limited: bool,
}

#[derive(Serialize)]
pub(super) struct TrailProof {
    pub log: LogName,
    #[serde(flatten)]
    pub head: Head,
    pub checkpoint: Option<Checkpoint>,
    /// Where a retired key signed: the trail's place in the heads that limit it.
    pub limit: Option<HeadOpening>,
    /// Where not all trails are listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    pub leaves: Vec<Piece>,
    pub opened: BTreeMap<u64, Opening>,
    pub items: BTreeMap<u64, Opening>,
}

/// A trail's place in the heads of the catalog's entry `pin`.
#[derive(Serialize)]
pub(super) struct Place {
    pub pin: u64,
    pub opening: HeadOpening,
    /// Its place in the earlier heads that the reader holds.
    pub earlier: BTreeMap<u64, HeadOpening>,
}

impl TrailProof {
    /// Shows nothing of it.
    pub fn closed(log: LogName, head: Head) -> Self {
        let (leaves, opened, items) = Default::default();
        Self { log, head, checkpoint: None, limit: None, place: None, leaves, opened, items }
    }
}

/// As far as it has been read.
pub(super) struct Trail {
    pub log: LogName,
    pub tree: Sparse,
    /// Of its tiles; empty if it was read whole.
    pub spans: Vec<Span>,
    pub events: Vec<Opened>,
    pub damage: Option<String>,
}

impl Frozen<'_> {
    pub(super) fn index(&self) -> Result<Arc<Index>> {
        let index = if self.tree.trails().is_empty() {
            None
        } else {
            self.archive.trail_index(&self.catalog, self.heads.root)?
        };
        Ok(index.unwrap_or_default())
    }

    /// The pinned trails whose index will not do: it lacks them, or they were deleted, which must show.
    pub(super) fn unindexed(&self, index: &Index) -> Result<Vec<&Pinned>> {
        let stored = BTreeSet::from_iter(self.archive.trails()?);
        let mut trails = self.tree.trails();
        trails.retain(|it| !index.trails.contains_key(&it.log) || !stored.contains(&it.log));
        Ok(trails)
    }

    /// As it is stored, damaged or not.
    pub(super) fn whole(&self, Pinned { log, head, .. }: &Pinned) -> Result<Trail> {
        let mut keys = self.archive.store.keys(&log.checkpoints_prefix())?;
        keys.retain(|key| log.checkpoint_size(key).is_some_and(|size| size <= head.size));
        keys.reverse();
        let (mut entries, mut last) = (Vec::new(), None);
        for keys in keys.chunks(KEYS_AT_ONCE) {
            for batch in self.archive.log(log.clone()).read_all::<Batch>(keys)?.into_iter().flatten() {
                entries.extend(batch.entries);
                last = Some(batch.checkpoint);
            }
        }
        let check = || -> Result<()> {
            let is_whole = Head::of(&Vec::from_iter(entries.iter().map(Entry::hash))) == *head;
            let last = last.as_ref().filter(|it| is_whole && it.head == *head).ok_or_else(|| changed(log))?;
            if let Some(index) = limit_of(&self.catalog, log, last)?.filter(|index| *index < self.pin)
                && self.archive.pinned(&self.catalog, log, index)? != Some(*head)
            {
                return Err(beyond_limit(log));
            }
            entries.par_iter().all(is_sealed).then_some(()).ok_or_else(|| changed(log))
        };
        let damage = match check() {
            Err(Error::Damaged(why)) => Some(why),
            checked => checked.map(|()| None)?,
        };
        let tree = Sparse::of(&entries);
        let events = entries.into_par_iter().enumerate().filter_map(|(at, entry)| Opened::of(at as u64, entry));
        Ok(Trail { log: log.clone(), tree, spans: Vec::new(), events: events.collect(), damage })
    }

    /// With its events of `window`, from its outline.
    pub(super) fn within(&self, log: &LogName, outline: Digest, window: Window) -> Result<Trail> {
        let outline: Outline = self.archive.indexed(outline)?;
        let spans = Vec::from_iter(outline.tiles.iter().map(|(_, span)| *span));
        let tiles = Vec::from_iter((0..).zip(&spans).filter(|(_, span)| overlaps(**span, window)).map(|(n, _)| n));
        let mut trail = Trail { log: log.clone(), tree: outline.tree(), spans, events: Vec::new(), damage: None };
        let mut entries = self.load(&mut trail, tiles)?;
        let tail = (outline.tiles.len() as u64 * TILE..).zip(outline.tail);
        let (indexes, marks): (Vec<_>, Vec<_>) =
            tail.filter(|(_, it)| Leaf::parse(&it.leaf).is_ok_and(|leaf| leaf.concerns(window))).unzip();
        entries.extend(indexes.into_iter().zip(self.archive.marked(log, &marks)?));
        trail.events = entries.into_par_iter().filter_map(|(index, entry)| Opened::of(index, entry)).collect();
        Ok(trail)
    }

    /// Adds the leaves of these tiles, and gives the entries of those that it lacked.
    pub(super) fn load(&self, trail: &mut Trail, mut tiles: Vec<u64>) -> Result<Vec<(u64, Entry)>> {
        let tree = &mut trail.tree;
        tiles.retain(|tile| *tile < tree.tiles.len() as u64 && !tree.leaves.contains_key(&(tile * TILE)));
        let read =
            self.archive.requests().try_map(&tiles, |tile| self.archive.trail_tile(tree.tiles[*tile as usize]))?;
        let entries = Vec::from_iter(tiles.iter().zip(read).flat_map(|(tile, entries)| (tile * TILE..).zip(entries)));
        tree.leaves.extend(entries.iter().map(|(index, entry)| (*index, entry.leaf.clone())));
        Ok(entries)
    }

    /// With no trail yet. It opens the catalog's entries `pins`.
    pub(super) fn proof(&self, mut pins: BTreeSet<u64>) -> TrailsProof {
        pins.insert(self.pin);
        TrailsProof {
            catalog_checkpoint: self.catalog.checkpoint.clone(),
            catalog: self.catalog.leaves(&pins),
            checkpoint: self.checkpoint.clone(),
            since: None,
            until: None,
            trails: Vec::new(),
            earlier: BTreeMap::new(),
            limited: false,
        }
    }

    /// Why events may be missing, or not as they were sealed.
    pub(super) fn damage(&self, trails: &[Trail]) -> Vec<String> {
        let stalled = (self.heads.damaged_trails > 0).then(|| {
            let trails = self.heads.damaged_trails;
            format!("the checkpoint leaves out the newest events of trails that were damaged ({trails})")
        });
        trails.iter().filter_map(|it| it.damage.clone()).chain(stalled).collect()
    }
}
