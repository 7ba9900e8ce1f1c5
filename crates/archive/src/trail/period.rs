//! Everybody's events of one period, and the proof that none is left out. `public/verifier/trail.js` checks it.
//!
//! The proof spells out each trail from the last heads before the period to the first after it, or to the trail's
//! first event after it if that comes sooner. An event of the period that lies elsewhere is found by the index, and is
//! proven too.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tickmark_evidence::{
    LogName,
    access::Access,
    entry::Leaf,
    heads::{HeadsTree, Pinned},
    merkle::{Head, TILE},
    run::CLOCK_SKEW,
    time::Window,
};

use super::{
    Event,
    index::{Index, Used, overlaps},
    limit_of,
    pinned::{Trail, TrailProof, TrailsProof},
};
use crate::{Result, Wanted, frozen::Frozen, overlap, vault::unless_damaged};

pub struct PeriodEvents<'a> {
    frozen: &'a Frozen<'a>,
    window: Window,
    index: Arc<Index>,
    /// Those that may hold any, in the order of their names.
    trails: Vec<Trail>,
}

type Heads = BTreeMap<LogName, Head>;

fn trail_heads(tree: &HeadsTree) -> Heads {
    tree.trails().into_iter().map(|it| (it.log.clone(), it.head)).collect()
}

/// The part of a trail that a proof must spell out.
struct Stretch {
    first: u64,
    size: u64,
    /// It ends with the first event of these times.
    later: Window,
    /// The sizes that earlier heads pin.
    cuts: BTreeSet<u64>,
}

impl<'a> Frozen<'a> {
    pub fn events_of(&'a self, window: Window) -> Result<PeriodEvents<'a>> {
        let index = self.index()?;
        let unindexed = BTreeSet::from_iter(self.unindexed(&index)?.into_iter().map(|it| &it.log));
        let summary = |it: &Pinned| index.trails.get(&it.log).filter(|_| !unindexed.contains(&it.log));
        let mut pinned = self.tree.trails();
        pinned.retain(|it| summary(it).is_none_or(|it| overlaps(it.span, window)));
        let read = |it: &&Pinned| -> Result<Trail> {
            let indexed = summary(it).map(|known| unless_damaged(self.within(&it.log, known.outline, window)));
            indexed.transpose()?.flatten().map_or_else(|| self.whole(it), Ok)
        };
        let trails = overlap::batches(self.archive.is_remote()).try_map(&pinned, read)?;
        Ok(PeriodEvents { frozen: self, window, index, trails })
    }
}

impl PeriodEvents<'_> {
    /// Oldest first; within a second, in the order of the trails and of their entries.
    pub fn events(&self) -> Vec<Event<'_>> {
        let all = self.trails.iter().flat_map(|trail| trail.events.iter().map(|it| it.event(trail.damage.is_none())));
        let mut events = Vec::from_iter(all.filter(|it| self.window.holds(it.access.at)));
        events.sort_by_key(|it| it.access.at);
        events
    }

    pub fn damage(&self) -> Vec<String> {
        self.frozen.damage(&self.trails)
    }

    /// Up to the checkpoint, whatever the period.
    pub fn used(&self) -> Used {
        let mut used = self.index.used.clone();
        let unindexed = self.trails.iter().filter(|it| !self.index.trails.contains_key(&it.log));
        unindexed.flat_map(|it| &it.events).for_each(|it| used.note(&it.access));
        used
    }

    fn heads(&self, pin: u64) -> Result<Option<Heads>> {
        let Frozen { archive, catalog, .. } = self.frozen;
        Ok(unless_damaged(archive.read_heads(catalog, pin))?.map(|tree| trail_heads(&tree)))
    }

    /// The last heads before the period and the first after it, as the dates of all the catalog's entries bear out.
    fn bounds(&self) -> (Option<u64>, Option<u64>) {
        let Frozen { catalog, pin, .. } = self.frozen;
        let (start, end) = (self.window.start.plus(-CLOCK_SKEW), self.window.end.plus(CLOCK_SKEW));
        let dates = &catalog.dates[..=*pin as usize];
        let before = dates.iter().take_while(|at| **at <= start).count() as u64;
        let after = (dates.len() - dates.iter().rev().take_while(|at| end <= **at).count()) as u64;
        let listing = catalog.pins.iter().filter_map(|(index, heads)| Some((*index, (*heads)?)));
        let mut pins = listing.filter(|(index, heads)| index <= pin && heads.trails.is_some());
        let since = pins.clone().rfind(|(index, heads)| *index < before && heads.at <= start);
        let until = pins.find(|(index, heads)| after <= *index && end <= heads.at && heads.damaged_trails == 0);
        (since.map(|(index, _)| index), until.map(|(index, _)| index))
    }

    /// With the events opened that `shows` picks. No item is in it.
    pub fn proof(&self, shows: impl Fn(&Access) -> bool + Sync, held: &Wanted) -> Result<TrailsProof> {
        let (frozen, (since, until)) = (self.frozen, self.bounds());
        let pins_all = |heads: &Heads| {
            self.trails.iter().all(|trail| {
                let size = heads.get(&trail.log).map_or(0, |head| head.size);
                trail.damage.is_none()
                    && trail.events.iter().all(|it| it.index < size || !self.window.holds(it.access.at))
            })
        };
        let after = until.filter(|it| *it < frozen.pin).map(|it| self.heads(it)).transpose()?.flatten();
        let (until, heads) =
            until.zip(after.filter(pins_all)).unwrap_or_else(|| (frozen.pin, trail_heads(&frozen.tree)));

        let (mut pins, mut earlier) = (frozen.catalog.last_pins(held), BTreeMap::new());
        pins.extend(since);
        for pin in pins.range(..until) {
            earlier.extend(self.heads(*pin)?.map(|heads| (*pin, heads)));
        }
        let since = since.filter(|it| *it == until || earlier.contains_key(it));
        let before = since.map(|it| earlier.get(&it).unwrap_or(&heads));
        let pinned_at = frozen.catalog.heads_at(until).map_or(frozen.heads.at, |it| it.at);
        let later = Window { start: self.window.end.plus(CLOCK_SKEW), end: pinned_at.plus(CLOCK_SKEW) };
        let prove = |(log, head): &(&LogName, &Head)| {
            let size_in = |heads: &Heads| heads.get(*log).map(|it| it.size);
            let cuts = earlier.values().filter_map(size_in).filter(|size| *size < head.size).collect();
            let stretch = Stretch { first: before.and_then(size_in).unwrap_or(0), size: head.size, later, cuts };
            self.prove(TrailProof::closed(LogName::clone(log), **head), &stretch, until, &shows)
        };
        let proven = overlap::batches(frozen.archive.is_remote()).try_map(&Vec::from_iter(&heads), prove)?;
        let (trails, limits): (Vec<_>, Vec<_>) = proven.into_iter().unzip();

        pins.extend(limits.into_iter().flatten().chain([until]));
        let differences = |then: &Heads| {
            let logs = then.keys().chain(heads.keys()).filter(|log| then.get(*log) != heads.get(*log));
            logs.map(|log| (log.to_string(), then.get(log).copied())).collect()
        };
        let earlier = earlier.iter().map(|(pin, then)| (*pin, differences(then))).collect();
        Ok(TrailsProof { since, until: Some(until), trails, earlier, ..frozen.proof(pins) })
    }

    /// Gives the catalog's entry that limits a retired key too.
    fn prove(
        &self,
        mut proof: TrailProof,
        stretch: &Stretch,
        until: u64,
        shows: &dyn Fn(&Access) -> bool,
    ) -> Result<(TrailProof, Option<u64>)> {
        let (frozen @ Frozen { archive, catalog, .. }, log) = (self.frozen, &proof.log);
        let read = self.trails.binary_search_by_key(&log, |it| &it.log).ok().map(|at| &self.trails[at]);
        let events = Vec::from_iter(read.iter().flat_map(|it| &it.events).filter(|it| self.window.holds(it.access.at)));
        let is_damaged = read.is_some_and(|it| it.damage.is_some());
        if events.is_empty() && stretch.first >= stretch.size && stretch.cuts.is_empty() && !is_damaged {
            return Ok((proof, None));
        }
        let indexed = || {
            let mut trail = match (read, self.index.trails.get(log)) {
                (Some(it), _) => Trail {
                    log: log.clone(),
                    tree: it.tree.clone(),
                    spans: it.spans.clone(),
                    events: Vec::new(),
                    damage: None,
                },
                (_, Some(known)) => frozen.within(log, known.outline, self.window)?,
                _ => return Err(super::changed(log)),
            };
            Ok((self.read_stretch(&mut trail, stretch)?, trail))
        };
        let (mut shown, trail) = match unless_damaged(indexed())? {
            Some(read) => read,
            None => {
                let mut trail =
                    frozen.whole(&Pinned { log: log.clone(), head: proof.head, salt: Default::default() })?;
                (self.read_stretch(&mut trail, stretch)?, trail)
            }
        };
        // A damaged trail is handed on whole, so that the verifier sees the damage for itself.
        shown.extend(events.iter().map(|it| it.index).chain((0..stretch.size).take_while(|_| is_damaged)));
        proof.leaves = trail.tree.pieces(stretch.size, &shown, &stretch.cuts);
        proof.opened =
            events.iter().filter(|it| shows(&it.access)).map(|it| (it.index, it.entry.opening.clone())).collect();
        proof.checkpoint = archive.log(log.clone()).checkpoint_at(stretch.size, catalog.key_history().len())?;
        let limit = proof.checkpoint.as_ref().and_then(|it| limit_of(catalog, log, it).ok()?).filter(|it| *it < until);
        if let Some(index) = limit {
            proof.limit = unless_damaged(archive.hashed_heads(catalog, index))?.map(|heads| heads.open(log));
        }
        Ok((proof, limit))
    }

    /// Reads the tiles of the stretch and those that are cut, and gives the indexes of its leaves.
    fn read_stretch(&self, trail: &mut Trail, Stretch { first, size, later, cuts }: &Stretch) -> Result<BTreeSet<u64>> {
        let cut = BTreeSet::from_iter(cuts.iter().chain([size]).filter(|it| **it % TILE > 0).map(|it| it / TILE));
        self.frozen.load(trail, cut.into_iter().collect())?;
        let mut shown = BTreeSet::new();
        for at in *first..*size {
            if !trail.tree.leaves.contains_key(&at) {
                let tiles = at / TILE..size.div_ceil(TILE);
                let may_end = |tile: &u64| trail.spans.get(*tile as usize).is_none_or(|it| overlaps(*it, *later));
                let end = tiles.clone().find(may_end).map_or(tiles.end, |tile| tile + 1);
                self.frozen.load(trail, (tiles.start..end).collect())?;
            }
            let Some(leaf) = trail.tree.leaves.get(&at) else { break };
            shown.insert(at);
            if Leaf::parse(leaf).is_ok_and(|leaf| leaf.from.is_some_and(|at| later.holds(at))) {
                break;
            }
        }
        Ok(shown)
    }
}
