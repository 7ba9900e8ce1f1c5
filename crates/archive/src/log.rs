//! Reading one log from the store.

use std::{
    cell::Cell,
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tickmark_evidence::{
    Digest, LogName, Time, canonical,
    checkpoint::Checkpoint,
    definition::Definition,
    delegation::Delegation,
    entry::{Body, Entry, Leaf, Mac, Sealed},
    merkle::{self, Head, TILE, Tree},
    schedule::Schedule,
    time::Window,
};

use crate::{
    Archive, Error, Result, locked, overlap,
    store::{Listed, Reader},
};

/// An unfinished tile's start is copied each time it has grown by this many entries, which bounds a reader's requests.
const START: u64 = 64;

/// What lies beside a checkpoint, so that nobody need read the whole log. All of it follows from the entries.
///
/// The checkpoint's root vouches for `tiles` and `tail`. The rest could hide a run or a definition, and counts only once
/// [`Archive::vouches_for`] it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hints {
    pub tiles: Vec<Digest>,
    pub tail: Vec<Digest>,
    /// For each tile, the unfinished one too, the first and last time that its dated entries concern.
    pub spans: Vec<Option<(Time, Time)>>,
    pub definitions: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delegations: Vec<u64>,
    pub sealed_at: Option<Time>,
}

impl Hints {
    pub fn mac_message(&self, origin: &str, Head { size, root }: Head) -> Digest {
        Digest::of(format!("tickmark hints 1\n{origin}\n{size}\n{root}\n{}\n", canonical::digest(self)))
    }
}

/// A checkpoint as it is stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Tip {
    pub checkpoint: Checkpoint,
    #[serde(default)]
    pub hints: Hints,
    pub mac: Option<Mac>,
}

impl Tip {
    pub fn mac_message(&self) -> Digest {
        self.hints.mac_message(&self.checkpoint.origin, self.checkpoint.head)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Tile {
    pub entries: Vec<Entry>,
}

/// Definitions and delegations, by their tile's root and their index. To prove one takes reading its whole tile.
pub(crate) type Proven = Mutex<HashMap<(Digest, u64), Entry>>;

#[derive(Clone)]
pub struct Log<'a> {
    pub(crate) store: &'a dyn Reader,
    pub(crate) archive: &'a Archive,
    pub name: LogName,
}

impl<'a> Log<'a> {
    /// `None` if the object is absent or malformed.
    pub(crate) fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.store.get(key, None)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    /// See [`Reader::peek`].
    pub(crate) fn peek<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.store.peek(key)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    /// As [`Log::read`] for each, all at once.
    pub(crate) fn read_all<T: DeserializeOwned>(&self, keys: &[String]) -> Result<Vec<Option<T>>> {
        Ok(self.store.get_keys(keys)?.into_iter().map(|bytes| serde_json::from_slice(&bytes?).ok()).collect())
    }

    /// Where its newest checkpoint lies.
    pub(crate) fn newest(&self) -> Result<Option<Listed>> {
        self.store.first(&self.name.checkpoints_prefix(), &|key| self.name.checkpoint_size(key).is_some())
    }

    /// The size of its newest checkpoint, going by the key alone.
    pub fn newest_size(&self) -> Result<u64> {
        Ok(self.newest()?.and_then(|it| self.name.checkpoint_size(&it.key)).unwrap_or(0))
    }

    /// Whether an entry is committed that no checkpoint covers yet.
    pub fn has_waiting_entry(&self) -> Result<bool> {
        Ok(self.store.get(&self.name.entry_key(self.newest_size()?), None)?.is_some())
    }

    pub(crate) fn tip(&self) -> Result<Option<Tip>> {
        self.newest()?.map(|newest| self.tip_at(&newest)).transpose()
    }

    pub(crate) fn tip_at(&self, listed: &Listed) -> Result<Tip> {
        let tip = self.store.get_listed(listed)?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        tip.ok_or_else(|| Error::Damaged(format!("the checkpoint {} is malformed", listed.key)))
    }

    /// The checkpoint that was signed at exactly this size, if one was.
    pub fn checkpoint_at(&self, size: u64, generations: usize) -> Result<Option<Checkpoint>> {
        for generation in (1..=generations).rev() {
            if let Some(tip) = self.read::<Tip>(&self.name.checkpoint_key(size, generation))? {
                return Ok(Some(tip.checkpoint));
            }
        }
        Ok(None)
    }

    /// The log at its newest checkpoint, whose signature is not checked here. `None` if it has none.
    pub fn snapshot(self) -> Result<Option<(Checkpoint, Snapshot<'a>)>> {
        let Some(tip) = self.tip()? else { return Ok(None) };
        Ok(Some((tip.checkpoint.clone(), self.snapshot_of(tip)?)))
    }

    /// From the hints if they are the writer's, and else from the entries.
    pub(crate) fn snapshot_of(self, tip: Tip) -> Result<Snapshot<'a>> {
        let (archive, Checkpoint { origin, head, .. }) = (self.archive, tip.checkpoint.clone());
        if archive.vouches_for(&self.name, &tip)
            && let Some(snapshot) = Snapshot::from_hints(self.clone(), head, tip.hints)
        {
            return Ok(snapshot);
        }
        let snapshot = self.rebuild(head)?;
        archive.remember_hints(&snapshot.log.name, snapshot.hints().mac_message(&origin, head));
        Ok(snapshot)
    }

    pub(crate) fn rebuild(self, head: Head) -> Result<Snapshot<'a>> {
        match self.clone().replay(head, true) {
            Err(Error::Damaged(_) | Error::Invalid(_)) => self.replay(head, false),
            replayed => replayed,
        }
    }

    fn replay(self, head: Head, from_tiles: bool) -> Result<Snapshot<'a>> {
        let (mut snapshot, name) = (Snapshot::empty(self.clone()), &self.name);
        for first in (0..head.size).step_by(TILE as usize) {
            let end = head.size.min(first + TILE);
            let tile = (from_tiles && end == first + TILE).then(|| self.read::<Tile>(&name.tile_key(first / TILE)));
            let entries = match tile.transpose()?.flatten().filter(|tile| tile.entries.len() as u64 == TILE) {
                Some(tile) => tile.entries.into_iter().map(Some).collect(),
                None => snapshot.entries_at(first..end)?,
            };
            for (index, entry) in (first..).zip(entries) {
                snapshot.push(&entry.ok_or_else(|| Error::Damaged(format!("entry {index} of {name} is missing")))?)?;
            }
        }
        if snapshot.tree.head() != head {
            return Err(Error::Damaged(format!("the entries of {name} do not add up to its checkpoint")));
        }
        Ok(snapshot)
    }
}

/// An entry, with its index and its checked leaf.
pub(crate) type Placed = (u64, Leaf, Entry);

/// What could be read, and the first reason why that may not be all, or not as sealed.
#[derive(Debug)]
pub struct Listing<B> {
    pub bodies: Vec<Sealed<B>>,
    pub damage: Option<String>,
}

impl<B> Listing<B> {
    pub fn intact(self) -> Result<Vec<Sealed<B>>> {
        self.damage.map_or(Ok(self.bodies), |why| Err(Error::Damaged(why)))
    }
}

/// A log's tree at one size.
#[derive(Clone)]
pub struct Snapshot<'a> {
    pub log: Log<'a>,
    pub(crate) tree: Tree,
    spans: Vec<Option<(Time, Time)>>,
    definitions: Vec<u64>,
    delegations: Vec<u64>,
    sealed_at: Option<Time>,
    /// The full tiles that [`Snapshot::concerning`] fetched over the network, as a population needs each three times.
    fetched: Arc<Mutex<HashMap<u64, Vec<Entry>>>>,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn empty(log: Log<'a>) -> Self {
        Self {
            log,
            tree: Tree::default(),
            spans: Vec::new(),
            definitions: Vec::new(),
            delegations: Vec::new(),
            sealed_at: None,
            fetched: Arc::default(),
        }
    }

    pub(crate) fn from_hints(log: Log<'a>, head: Head, hints: Hints) -> Option<Self> {
        let Hints { tiles, tail, spans, definitions, delegations, sealed_at } = hints;
        let tree = Tree::from_parts(&tiles, &tail);
        let fits = tree.head() == head && spans.len() as u64 == head.size.div_ceil(TILE);
        fits.then_some(Self { log, tree, spans, definitions, delegations, sealed_at, fetched: Arc::default() })
    }

    pub(crate) fn hints(&self) -> Hints {
        let Self { tree, spans, definitions, delegations, sealed_at, .. } = self.clone();
        Hints { tiles: tree.tiles().into(), tail: tree.tail().into(), spans, definitions, delegations, sealed_at }
    }

    pub(crate) fn push(&mut self, entry: &Entry) -> Result<()> {
        let leaf = Leaf::parse(&entry.leaf).map_err(|doubt| doubt.about(self.subject(self.size())))?;
        self.spans.resize((self.size() / TILE + 1) as usize, None);
        if let (Some(span), Some((from, to))) = (self.spans.last_mut(), leaf.from.zip(leaf.to)) {
            *span = Some(span.map_or((from, to), |(first, last)| (first.min(from), last.max(to))));
        }
        if leaf.is::<Definition>() {
            self.definitions.push(self.size());
        }
        if leaf.is::<Delegation>() {
            self.delegations.push(self.size());
        }
        self.sealed_at = Some(leaf.sealed_at);
        self.tree.push(entry.hash());
        Ok(())
    }

    fn subject(&self, index: u64) -> String {
        format!("entry {index} of {}", self.log.name)
    }

    pub fn size(&self) -> u64 {
        self.tree.size()
    }

    pub fn head(&self) -> Head {
        self.tree.head()
    }

    /// When the last entry was sealed.
    pub fn sealed_at(&self) -> Option<Time> {
        self.sealed_at
    }

    /// The latest time that any dated entry concerns.
    pub fn last_time(&self) -> Option<Time> {
        self.spans.iter().flatten().map(|(_, last)| *last).max()
    }

    pub fn tiles(&self) -> Range<u64> {
        0..self.size().div_ceil(TILE)
    }

    /// The tiles that may hold a dated entry which concerns `window`.
    pub fn tiles_concerning(&self, window: Window) -> impl Iterator<Item = u64> {
        let overlaps =
            move |span: &Option<(Time, Time)>| span.is_some_and(|(a, z)| a < window.end && window.start <= z);
        (0..).zip(&self.spans).filter(move |(_, span)| overlaps(span)).map(|(tile, _)| tile)
    }

    /// Of the unfinished tile too.
    pub(crate) fn tile_root(&self, tile: u64) -> Digest {
        self.tree.tiles().get(tile as usize).copied().unwrap_or_else(|| merkle::root_of(self.tree.tail()))
    }

    /// The stored tile, if its leaves are the tree's.
    pub(crate) fn whole_tile(&self, tile: u64) -> Result<Option<Vec<Entry>>> {
        let Some(root) = self.tree.tiles().get(tile as usize) else { return Ok(None) };
        let entries = self.log.read::<Tile>(&self.log.name.tile_key(tile))?.map(|tile| tile.entries);
        Ok(entries.filter(|entries| root_of(entries) == *root))
    }

    /// As [`Snapshot::whole_tile`], but any copy will do that is the sealed one throughout.
    fn any_whole_tile(&self, tile: u64) -> Result<Option<Vec<Entry>>> {
        let Some(root) = self.tree.tiles().get(tile as usize) else { return Ok(None) };
        if let Some(entries) = locked(&self.fetched).get(&tile) {
            return Ok(Some(entries.clone()));
        }
        match self.log.peek(&self.log.name.tile_key(tile))? {
            Some(Tile { entries }) if root_of(&entries) == *root && entries.iter().all(is_whole) => Ok(Some(entries)),
            _ => self.whole_tile(tile),
        }
    }

    /// Applies `read` to each of `tiles`, in as few round trips as may be.
    pub fn each_tile<T: Send>(
        &self,
        tiles: impl IntoIterator<Item = u64>,
        read: impl Fn(u64) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.log.archive.requests().try_map(&Vec::from_iter(tiles), |tile| read(*tile))
    }

    /// Every entry, each one whole and in the tree, or else an error.
    pub(crate) fn entries(&self) -> Result<Vec<Entry>> {
        let tiles = self.each_tile(self.tiles(), |tile| self.tile(tile))?;
        Ok(tiles.into_iter().flatten().map(|(.., entry)| entry).collect())
    }

    pub(crate) fn entry_files(&self, tile: u64) -> Result<Vec<Option<Entry>>> {
        self.entries_at(tile * TILE..self.size().min((tile + 1) * TILE))
    }

    pub(crate) fn entries_at(&self, indexes: Range<u64>) -> Result<Vec<Option<Entry>>> {
        self.log.read_all(&indexes.map(|index| self.log.name.entry_key(index)).collect::<Vec<_>>())
    }

    /// The entries that the unfinished tile's newest start holds, if it is long enough to have one.
    pub(crate) fn start(&self) -> Option<Range<u64>> {
        Some(self.size() / TILE * TILE..self.size() / START * START).filter(|start| !start.is_empty())
    }

    /// Whether these are the sealed entries of [`Snapshot::start`], throughout.
    pub(crate) fn is_start(&self, entries: &[Entry]) -> bool {
        let sealed = self.tree.tail().iter().copied().take(self.start().map_or(0, Iterator::count));
        entries.iter().map(Entry::hash).eq(sealed) && entries.iter().all(is_whole)
    }

    /// As [`Snapshot::entry_files`], in fewer requests where a start is stored.
    fn loose_entries(&self, tile: u64) -> Result<Vec<Option<Entry>>> {
        let start = self.start().filter(|start| start.start == tile * TILE && self.log.store.is_remote());
        let Some(Range { end, .. }) = start else { return self.entry_files(tile) };
        let (copies, rest) =
            overlap::both(true, || self.log.peek(&self.log.name.start_key(end)), || self.entries_at(end..self.size()));
        let first = match copies? {
            Some(Tile { entries }) if self.is_start(&entries) => entries.into_iter().map(Some).collect(),
            _ => self.entries_at(tile * TILE..end)?,
        };
        Ok([first, rest?].concat())
    }

    /// A tile's entries as they are stored, damaged or not; `None` for each that is lost.
    pub fn stored_tile(&self, tile: u64) -> Result<Vec<Option<Entry>>> {
        match self.any_whole_tile(tile)? {
            Some(entries) => Ok(entries.into_iter().map(Some).collect()),
            None => self.loose_entries(tile),
        }
    }

    /// One entry as it is stored, damaged or not.
    pub fn stored_entry(&self, index: u64) -> Result<Option<Entry>> {
        if index >= self.size() {
            return Ok(None);
        }
        match self.log.read(&self.log.name.entry_key(index))? {
            None => Ok(self.whole_tile(index / TILE)?.and_then(|tile| tile.into_iter().nth((index % TILE) as usize))),
            entry => Ok(entry),
        }
    }

    /// The leaf hashes of a tile, the unfinished one too, if they can be shown to be the tree's.
    pub(crate) fn leaf_hashes(&self, tile: u64) -> Result<Option<Vec<Digest>>> {
        let Some(root) = self.tree.tiles().get(tile as usize) else { return Ok(Some(self.tree.tail().into())) };
        let entries = self.stored_tile(tile)?;
        let hashes = entries.iter().map(|entry| entry.as_ref().map(Entry::hash)).collect::<Option<Vec<_>>>();
        Ok(hashes.filter(|hashes| merkle::root_of(hashes) == *root))
    }

    /// A tile's entries, each one whole and in the tree, or else an error.
    pub fn tile(&self, tile: u64) -> Result<Vec<Placed>> {
        let check = |(index, entry): (u64, Option<Entry>)| {
            let entry = entry.ok_or_else(|| Error::Damaged(format!("{} is missing", self.subject(index))))?;
            Ok((index, entry.checked_leaf().map_err(|doubt| doubt.about(self.subject(index)))?, entry))
        };
        if let Some(entries) = self.any_whole_tile(tile)? {
            return (tile * TILE..).zip(entries.into_iter().map(Some)).map(check).collect();
        }
        let entries: Vec<_> = (tile * TILE..).zip(self.loose_entries(tile)?).map(check).collect::<Result<_>>()?;
        if root_of(entries.iter().map(|(.., entry)| entry)) != self.tile_root(tile) {
            return Err(Error::Damaged(format!("an entry from {} on was changed", self.subject(tile * TILE))));
        }
        Ok(entries)
    }

    /// The dated entries of one kind that concern `window`, in the log's order.
    pub fn concerning<B: Body + Send>(&self, window: Window) -> Result<Listing<B>> {
        Ok(self.concerning_with(window, |_| false)?.0)
    }

    /// As [`Snapshot::concerning`], and from the same reading the few other dated entries that `keep` picks.
    pub fn concerning_with<B: Body + Send>(
        &self,
        window: Window,
        keep: impl Fn(&Leaf) -> bool + Sync,
    ) -> Result<(Listing<B>, Vec<Placed>)> {
        let read = |tile: u64| {
            let (entries, mut damaged) = match self.tile(tile) {
                Ok(entries) => (entries, None),
                Err(Error::Damaged(why)) => {
                    let stored = (tile * TILE..).zip(self.stored_tile(tile)?).filter_map(|(at, it)| Some((at, it?)));
                    (stored.filter_map(|(at, it)| Some((at, it.checked_leaf().ok()?, it))).collect(), Some(why))
                }
                Err(error) => return Err(error),
            };
            if damaged.is_none() && entries.len() as u64 == TILE && self.log.store.is_remote() {
                let copies = || entries.iter().map(|(.., entry)| entry.clone()).collect();
                locked(&self.fetched).entry(tile).or_insert_with(copies);
            }
            let mut bodies = Vec::new();
            for (index, leaf, entry) in entries.iter().filter(|(_, leaf, _)| leaf.is::<B>() && leaf.concerns(window)) {
                match entry.opening.open(leaf) {
                    Ok(body) => bodies.push(Sealed { index: *index, sealed_at: leaf.sealed_at, body }),
                    Err(doubt) => damaged = Some(doubt.about(self.subject(*index)).to_string()),
                }
            }
            let kept = entries.into_iter().filter(|(_, it, _)| it.from.is_some() && it.concerns(window) && keep(it));
            Ok((bodies, damaged, kept.collect::<Vec<_>>()))
        };
        let (bodies, damaged, kept): (Vec<_>, Vec<_>, Vec<_>) =
            self.each_tile(self.tiles_concerning(window), read)?.into_iter().collect();
        let damage = damaged.into_iter().flatten().next();
        Ok((Listing { bodies: bodies.into_iter().flatten().collect(), damage }, kept.into_iter().flatten().collect()))
    }

    /// One entry, whose leaf is checked against the tree.
    pub fn entry(&self, index: u64) -> Result<Entry> {
        let sealed = self.leaf_hashes(index / TILE)?.and_then(|hashes| hashes.get((index % TILE) as usize).copied());
        let entry = self.stored_entry(index)?.filter(|entry| Some(entry.hash()) == sealed);
        entry.ok_or_else(|| Error::Damaged(format!("{} is missing or changed", self.subject(index))))
    }

    /// One entry's body, checked against the tree.
    pub fn body<B: Body>(&self, index: u64) -> Result<Sealed<B>> {
        Ok(self.entry(index)?.open(index).map_err(|doubt| doubt.about(self.subject(index)))?)
    }

    /// As [`Snapshot::body`], with one request at most, for the few entries that every reader needs.
    fn standing_body<B: Body>(&self, index: u64) -> Result<Sealed<B>> {
        let (tile, at) = (index / TILE, (index % TILE) as usize);
        let entry = match self.tree.tiles().get(tile as usize) {
            Some(root) => {
                let mut entry = locked(&self.log.archive.proven).get(&(*root, index)).cloned();
                if entry.is_none() {
                    entry = self.any_whole_tile(tile)?.and_then(|it| it.into_iter().nth(at)).filter(is_whole);
                    locked(&self.log.archive.proven).extend(entry.clone().map(|entry| ((*root, index), entry)));
                }
                entry
            }
            None => (self.log.peek::<Entry>(&self.log.name.entry_key(index))?)
                .filter(|entry| index < self.size() && self.tree.tail().get(at) == Some(&entry.hash())),
        };
        entry.and_then(|entry| entry.open(index).ok()).map_or_else(|| self.body(index), Ok)
    }

    fn standing_bodies<B: Body + Send>(&self, indexes: &[u64]) -> Result<Vec<Sealed<B>>> {
        self.log.archive.requests().try_map(indexes, |index| self.standing_body(*index))
    }

    pub fn schedule(&self) -> Result<Schedule> {
        self.schedule_at(self.size())
    }

    /// From the definitions below `size`.
    pub fn schedule_at(&self, size: u64) -> Result<Schedule> {
        let definitions = self.definitions.iter().copied().filter(|index| *index < size);
        Ok(Schedule::new(self.standing_bodies(&Vec::from_iter(definitions))?)?)
    }

    pub fn delegations(&self) -> Result<Vec<Sealed<Delegation>>> {
        self.standing_bodies(&self.delegations)
    }

    /// `None`, here and below, only if the log is damaged. An outage is an error.
    pub fn inclusion_proof(&self, index: u64) -> Result<Option<Vec<Digest>>> {
        unless_it_fails(|tile| self.leaf_hashes(tile), |tiles| self.tree.inclusion_proof(index, tiles))
    }

    pub fn consistency_proof(&self, old_size: u64) -> Result<Option<Vec<Digest>>> {
        unless_it_fails(|tile| self.leaf_hashes(tile), |tiles| self.tree.consistency_proof(old_size, tiles))
    }

    pub fn extends(&self, old: Head) -> Result<bool> {
        let proof = self.consistency_proof(old.size)?;
        Ok(proof.is_some_and(|proof| merkle::verify_consistency_proof(&proof, old, self.head())))
    }

    /// The dated leaves since `old` that concern `window`. `None` if it does not extend `old`, or does by a definition.
    pub fn added_since(&self, old: Head, window: Window) -> Result<Option<Vec<Leaf>>> {
        if old.size >= self.size() {
            return Ok((old == self.head()).then(Vec::new));
        }
        if self.definitions.last() >= Some(&old.size) || !self.extends(old)? {
            return Ok(None);
        }
        let tiles = self.tiles_concerning(window).filter(|tile| *tile >= old.size / TILE);
        let new = self.each_tile(tiles, |tile| self.tile(tile))?.into_iter().flatten().filter(|it| it.0 >= old.size);
        Ok(Some(new.map(|it| it.1).filter(|leaf| leaf.from.is_some() && leaf.concerns(window)).collect()))
    }

    /// For a check that asks which heads this log extends, and has no way to hear of an outage.
    pub fn asking_extends<T>(&self, check: impl FnOnce(&dyn Fn(Head) -> bool) -> T) -> Result<T> {
        unless_it_fails(|old| self.extends(old), check)
    }
}

pub(crate) fn root_of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Digest {
    merkle::root_of(&entries.into_iter().map(Entry::hash).collect::<Vec<_>>())
}

fn is_whole(entry: &Entry) -> bool {
    entry.checked_leaf().is_ok()
}

/// Lends `read` to `work` as if it could not fail, and discards the outcome if it did.
fn unless_it_fails<A, B: Default, T>(
    read: impl Fn(A) -> Result<B>,
    work: impl FnOnce(&dyn Fn(A) -> B) -> T,
) -> Result<T> {
    let failure = Cell::new(None);
    let outcome = work(&|it| read(it).map_err(|error| failure.set(Some(error))).unwrap_or_default());
    failure.into_inner().map_or(Ok(outcome), Err)
}
