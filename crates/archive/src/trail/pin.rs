//! The trails' part of sealing heads. It reads only what was added since the last, and adds that to their index.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow,
};

use serde::{Serialize, de::DeserializeOwned};
use tickmark_evidence::{
    Digest, LogName,
    access::Role,
    canonical,
    catalog::Catalog,
    entry::{Entry, Leaf, Mac},
    heads::HeadsTree,
    merkle::{Head, TILE, Tree, leaf_hash},
};

use super::{
    Batch, Opened, changed,
    index::{Index, Mark, Outline, Summary, Vouched, key_of, span_of},
    is_sealed,
    tree::Sparse,
    visits::{self, Page},
};
use crate::{
    Result, Vault,
    log::{Tile, root_of},
    overlap, samples,
    store::{KEYS_AT_ONCE, Object},
    vault::unless_damaged,
};

/// Nothing should be added to a finished trail. Each sealing looks at this many in turn, to pin what was all the same.
const FINISHED_IN_TURN: usize = 4;

/// The trails as new heads will pin them.
pub(crate) struct Pinning {
    index: Index,
    grown: Vec<Grown>,
    /// How many keep an older head, or get none.
    pub damaged: u64,
}

struct Grown {
    log: LogName,
    head: Head,
    /// `None` if a body or an item is not the sealed one, which the head does not show.
    added: Option<Added>,
}

struct Added {
    summary: Summary,
    tree: Sparse,
    /// Each with the key of its batch.
    events: Vec<(Opened, String)>,
}

impl Pinning {
    pub fn heads(&self) -> impl Iterator<Item = (LogName, Head)> {
        self.grown.iter().map(|it| (it.log.clone(), it.head))
    }
}

impl Vault {
    /// `old` are the heads under the root `last`.
    pub(crate) fn pin_trails(
        &self,
        catalog: &Catalog,
        trails: Vec<LogName>,
        last: Option<Digest>,
        old: &BTreeMap<LogName, Head>,
    ) -> Result<Pinning> {
        let last = last.filter(|_| old.keys().any(|log| matches!(log, LogName::Trail(_))));
        let index = last.map_or(Ok(None), |root| self.trail_index(catalog, root))?;
        let (mut index, now) = (index.map(|it| Index::clone(&it)).unwrap_or_default(), self.clock.now());
        let (finished, mut live): (Vec<_>, Vec<_>) = trails.into_iter().partition(|it| index.is_finished(it, now));
        let turn = catalog.pins.len() * FINISHED_IN_TURN % finished.len().max(1);
        live.extend(finished.iter().cycle().skip(turn).take(FINISHED_IN_TURN.min(finished.len())).cloned());
        let unread = |log: &LogName| self.keys_after(log, index.trails.get(log).map_or(0, |it| it.size));
        let mut listed = Vec::from_iter(live.iter().zip(self.requests().try_map(&live, unread)?));
        listed.retain(|(log, (size, _))| *size != index.trails.get(*log).map_or(0, |it| it.size));

        let grow = |(log, (size, keys)): &(&LogName, (u64, Vec<String>))| -> Result<_> {
            let (old, known) = (old.get(*log).copied(), index.trails.get(*log));
            let mut grown = unless_damaged(self.grow(catalog, log, old, known, keys))?;
            if grown.is_none() && known.is_some() {
                grown = unless_damaged(self.grow(catalog, log, old, None, &self.keys_after(log, 0)?.1))?;
            }
            Ok((grown.is_none() && old.is_none_or(|old| old.size != *size), grown))
        };
        let read = overlap::batches(self.store.is_remote()).try_map(&listed, grow)?;
        // One that stays in the index would in time pass for finished, and no longer be counted.
        for ((log, _), _) in listed.iter().zip(&read).filter(|(_, (_, grown))| grown.is_none()) {
            index.trails.remove(*log);
        }
        index.listed_at = Some(now);
        let damaged = read.iter().filter(|(is_stalled, _)| *is_stalled).count() as u64;
        Ok(Pinning { index, grown: read.into_iter().filter_map(|(_, grown)| grown).collect(), damaged })
    }

    /// The trail's size, and the keys of its batches after the first `known` entries, oldest first.
    fn keys_after(&self, log: &LogName, known: u64) -> Result<(u64, Vec<String>)> {
        let (mut newest, mut keys) = (0, Vec::new());
        self.store.list(&log.checkpoints_prefix(), &mut |key| {
            let Some(size) = log.checkpoint_size(key) else { return ControlFlow::Continue(()) };
            newest = size.max(newest);
            if size <= known {
                return ControlFlow::Break(());
            }
            keys.push(key.to_owned());
            ControlFlow::Continue(())
        })?;
        keys.reverse();
        Ok((newest, keys))
    }

    /// What the batches at `keys` add to what is `known`, if a trail key signed it and it extends the `old` head.
    fn grow(
        &self,
        catalog: &Catalog,
        log: &LogName,
        old: Option<Head>,
        known: Option<&Summary>,
        keys: &[String],
    ) -> Result<Grown> {
        let outline: Outline = known.map(|it| self.indexed(it.outline)).transpose()?.unwrap_or_default();
        let tail = Vec::from_iter(outline.tail.iter().map(|it| leaf_hash(&it.leaf)));
        let (mut tree, mut new, mut last) = (Tree::from_parts(&outline.tree().tiles, &tail), Vec::new(), None);
        let mut extends = old.is_none_or(|old| old == tree.head());
        for keys in keys.chunks(KEYS_AT_ONCE) {
            for (key, batch) in keys.iter().zip(self.log(log.clone()).read_all::<Batch>(keys)?) {
                let Batch { checkpoint, entries } = batch.ok_or_else(|| changed(log))?;
                for entry in entries {
                    tree.push(entry.hash());
                    extends |= old.is_some_and(|old| old.size == tree.size() && old == tree.head());
                    new.push((entry, key.clone()));
                }
                last = Some(checkpoint);
            }
        }
        let head = tree.head();
        self.check_trail_signer(
            catalog,
            log,
            &last.filter(|it| extends && it.head == head).ok_or_else(|| changed(log))?,
        )?;
        let is_whole = new.iter().all(|(entry, _)| is_sealed(entry));
        let added = is_whole.then(|| self.outline(catalog, log, outline, new, old == Some(head))).transpose()?;
        Ok(Grown { log: log.clone(), head, added })
    }

    /// Stores the tiles that the `new` entries fill, and the outline with them.
    fn outline(
        &self,
        catalog: &Catalog,
        log: &LogName,
        mut outline: Outline,
        new: Vec<(Entry, String)>,
        was_pinned: bool,
    ) -> Result<Added> {
        let (mut tree, tile) = (outline.tree(), TILE as usize);
        let first = (outline.tiles.len() * tile + outline.tail.len()) as u64;
        tree.leaves.extend((first..).zip(new.iter().map(|(entry, _)| entry.leaf.clone())));
        let (time_of, mut filled) = (|leaf: &str| Leaf::parse(leaf).ok()?.from, 0);
        if outline.tail.len() + new.len() >= tile {
            let earlier = self.marked(log, &outline.tail)?;
            let entries = Vec::from_iter(earlier.iter().chain(new.iter().map(|(entry, _)| entry)));
            let tiles = Vec::from_iter(entries.chunks_exact(tile));
            let store = |entries: &&[&Entry]| -> Result<_> {
                let entries = Vec::from_iter(entries.iter().copied().cloned());
                let (root, span) = (root_of(&entries), span_of(entries.iter().filter_map(|it| time_of(&it.leaf))));
                self.put(catalog, root, &canonical::to_string(&Tile { entries })).map(|()| (root, span))
            };
            outline.tiles.extend(self.requests().try_map(&tiles, store)?);
            filled = tiles.len() * tile;
        }
        outline.tail.extend(new.iter().map(|(entry, batch)| Mark { leaf: entry.leaf.clone(), batch: batch.clone() }));
        outline.tail.drain(..filled);
        tree.tiles = outline.tiles.iter().map(|(root, _)| *root).collect();

        let ends = outline.tiles.iter().filter_map(|(_, span)| *span).flat_map(|(first, last)| [first, last]);
        let span = span_of(ends.chain(outline.tail.iter().filter_map(|it| time_of(&it.leaf))));
        let now = self.clock.now();
        let grew_at = span.filter(|_| was_pinned).map_or(now, |(_, last)| last.min(now));
        let summary = Summary { outline: self.keep(catalog, &outline)?, size: first + new.len() as u64, span, grew_at };
        let events = (first..).zip(new).filter_map(|(index, (entry, key))| Some((Opened::of(index, entry)?, key)));
        Ok(Added { summary, tree, events: events.collect() })
    }

    /// Stores the index of `heads`, before they are sealed. A crash leaves objects that nothing leads to.
    pub(crate) fn index_trails(
        &self,
        catalog: &Catalog,
        pinning: Pinning,
        heads: HeadsTree,
        root: Digest,
    ) -> Result<()> {
        let (Pinning { mut index, grown, .. }, heads) = (pinning, heads.hashed());
        let (mut pages, mut draws) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for Grown { log, added, .. } in grown {
            let Some(Added { summary, tree, events }) = added else {
                index.trails.remove(&log);
                continue;
            };
            let mut visitors = BTreeMap::<_, Vec<_>>::new();
            for (event, batch) in events {
                let it = &event.access;
                index.used.note(it);
                if samples::is_shared(&log) {
                    let team = samples::team(it.role, it.engagement.as_deref(), &it.subject);
                    draws.entry(team).or_default().push((log.clone(), Mark { leaf: event.entry.leaf.clone(), batch }));
                }
                if it.role == Role::Auditor {
                    visitors.entry(visits::visitor(&it.subject, it.engagement.as_deref())).or_default().push(event);
                }
            }
            for (visitor, events) in visitors {
                let made = Page::all(&log, &tree, root, &heads.open(&log), &events);
                let listed = self.requests().try_map(&made, |it| self.keep(catalog, it).map(|at| it.listed(at)))?;
                pages.entry(visitor).or_default().extend(listed);
            }
            index.trails.insert(log, summary);
        }
        if index.trails.is_empty() {
            return Ok(());
        }
        // Each sign-on has an id of its own, which no report asks for.
        if let Some(grants) = unless_damaged(self.grants())? {
            let sealed = BTreeSet::from_iter(grants.credentials.keys());
            index.used.credentials.retain(|id, _| sealed.contains(id));
        }
        let lists = self.extend(catalog, &mut index.visits, pages);
        // If a list is lost these heads get no index, and the next make one from the start.
        if unless_damaged(lists.and_then(|()| self.extend(catalog, &mut index.draws, draws)))?.is_none() {
            return Ok(());
        }
        let key_id = catalog.keys().records.clone();
        let mac = Mac { value: self.keys.mac(&key_id, index.mac_message(root))?, key_id };
        self.put(catalog, root, &canonical::to_string(&Vouched { index, mac }))
    }

    fn extend<T: Clone + Serialize + DeserializeOwned + Sync>(
        &self,
        catalog: &Catalog,
        lists: &mut BTreeMap<String, Digest>,
        added: BTreeMap<String, Vec<T>>,
    ) -> Result<()> {
        let longer = |(name, added): &(String, Vec<T>)| -> Result<_> {
            let mut list: Vec<T> = lists.get(name).map(|it| self.indexed(*it)).transpose()?.unwrap_or_default();
            list.extend_from_slice(added);
            Ok((name.clone(), self.keep(catalog, &list)?))
        };
        let stored = self.requests().try_map(&Vec::from_iter(added), longer)?;
        lists.extend(stored);
        Ok(())
    }

    /// Stores a part of an index under its digest.
    fn keep(&self, catalog: &Catalog, part: &impl Serialize) -> Result<Digest> {
        let text = canonical::to_string(part);
        let digest = Digest::of(&text);
        self.put(catalog, digest, &text).map(|()| digest)
    }

    fn put(&self, catalog: &Catalog, name: Digest, text: &str) -> Result<()> {
        let object = Object { key: &key_of(name), bytes: text.as_bytes() };
        self.store.create(&[object], self.retain_until(catalog)).map(drop)
    }
}
