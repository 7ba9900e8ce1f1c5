//! Checks a log's checkpoints, entries and tiles against each other, and against all that was ever signed of it.

use std::ops::{Range, RangeInclusive};

use rayon::prelude::*;
use tickmark_evidence::{
    Digest, LogName, Time,
    access::Access,
    checkpoint::Checkpoint,
    entry::{Entry, Leaf},
    merkle::{Head, TILE, Tree},
    time::DAY,
    verdict::{Doubt, require},
};

use super::{Block, Claims, Kind, Verifier, locked};
use crate::{
    Log, RESET_ADVICE, Result, Snapshot,
    log::{Tile, Tip},
    store::KEYS_AT_ONCE,
    vault::unless_damaged,
};

/// Is handed each tile's entries in turn: `None` for one that is not known to be the sealed one.
pub(super) type Visit<'a> = &'a mut (dyn FnMut(Vec<(u64, Option<Entry>)>) -> Result<()> + Send);

/// The tree as far as it has been rebuilt.
struct Walk<'a> {
    log: &'a LogName,
    claims: Claims,
    tree: Tree,
    /// False from a lost leaf on: roots then differ for a reason that is already reported.
    is_whole: bool,
    /// False once a root has differed, as every later one then does.
    agrees: bool,
    sealed_at: Time,
}

impl Verifier<'_> {
    /// Returns how many entries the newest valid checkpoint covers.
    pub(super) fn check_log(&self, name: &LogName, mut claims: Claims, visit: Visit) -> Result<u64> {
        if let Some(block) = self.block {
            return self.check_block(block, claims, visit);
        }
        let log = self.archive.log(name.clone());
        let keys = self.archive.store.keys(&name.checkpoints_prefix())?;
        let mut newest = None;
        if let Some(key) = self.check_checkpoints(&log, &keys, &mut claims)?
            && let Some(tip) = log.read::<Tip>(key)?
        {
            // Older checkpoints under a retired key are fine where a valid one extends them.
            let signed = self.archive.check_signer(&self.catalog, name, &tip.checkpoint);
            self.find_damage(Kind::CheckpointInvalid, key, signed)?;
            locked(&self.report).extent.heads.insert(name.clone(), tip.checkpoint.head);
            newest = Some(tip);
        }
        let covered = newest.as_ref().map_or(0, |tip| tip.checkpoint.head.size);
        let (starts, stored) = (self.numbers(&name.starts_prefix())?, self.numbers(&name.entries_prefix())?);
        if !self.check_length(name, &claims, covered, stored.is_empty() && newest.is_none()) {
            return Ok(0);
        }
        // The hints lead to the signed root or are not used, so they tell which of the entries changed.
        let sealed = newest.and_then(|tip| Snapshot::from_hints(log.clone(), tip.checkpoint.head, tip.hints));
        let size = self.check_end(name, covered, &starts, &stored);
        let mut walk = Walk::new(name, claims);
        let mut entries = Vec::new();
        for tile in 0..size.div_ceil(TILE) {
            // A tile is checked on one core, so the one before it is visited meanwhile.
            let indexes = tile * TILE..size.min((tile + 1) * TILE);
            let (next, visited) =
                rayon::join(|| self.check_tile(&log, sealed.as_ref(), indexes, &mut walk), || visit(entries));
            entries = visited.and(next)?;
            for end in starts.iter().filter(|end| **end / TILE == tile) {
                self.check_start(&log, *end, &entries)?;
            }
            entries.retain(|(index, _)| *index < covered);
        }
        visit(entries)?;
        if size > covered {
            self.note(format!(
                "{name}: no checkpoint covers its entries from {covered} on yet; `tickmark checkpoint` signs them"
            ));
        }
        Ok(covered)
    }

    /// Returns how many entries follow each other without a gap.
    fn check_end(&self, name: &LogName, covered: u64, starts: &[u64], stored: &[u64]) -> u64 {
        let size = (covered..).find(|index| stored.binary_search(index).is_err()).unwrap_or(covered);
        // A start is stored after its entries, and was listed before them.
        if let Some(end) = starts.last().filter(|end| size < **end) {
            self.find(
                Kind::LogCutShort,
                name,
                format!("it has {size} entries, but {} saw {end}", name.start_key(*end)),
            );
        }
        for index in stored.iter().filter(|index| **index > size) {
            self.find(Kind::EntryUnexpected, name.entry_key(*index), format!("the log ends at entry {size}"));
        }
        size
    }

    /// Checks what of a log belongs to no block, and gives its checkpoints' keys and its starts.
    pub(super) fn check_listings(&self, sealed: &Snapshot) -> Result<(Vec<String>, Vec<u64>)> {
        let (name, size) = (&sealed.log.name, sealed.size());
        let keys = self.archive.store.keys(&name.checkpoints_prefix())?.into_iter();
        let (within, others): (Vec<_>, Vec<_>) =
            keys.partition(|key| name.checkpoint_size(key).is_some_and(|it| (1..=size).contains(&it)));
        self.check_checkpoints(&sealed.log, &others, &mut Claims::new())?;
        let starts = self.numbers(&name.starts_prefix())?;
        self.check_end(name, size, &starts, &self.numbers(&name.entries_prefix())?);
        locked(&self.report).logs += 1;
        Ok((within, starts))
    }

    /// As [`Self::check_log`], from the tree that the newest checkpoint gives for the entries before the block.
    fn check_block(&self, block: Block, mut claims: Claims, visit: Visit) -> Result<u64> {
        let (Block { sealed, checkpoints, starts, .. }, Range { start, end }) = (block, block.slice.entries.clone());
        let (log, tile) = (&sealed.log, start / TILE);
        // The newest is listed first.
        let above = |size| checkpoints.partition_point(|key| log.name.checkpoint_size(key) > Some(size));
        self.check_checkpoints(log, checkpoints.get(above(end)..above(start)).unwrap_or_default(), &mut claims)?;
        // In a damaged tile, only a walk from its first entry can tell the sealed ones.
        let mut before = sealed.leaf_hashes(tile)?.unwrap_or_default();
        before.truncate((start % TILE) as usize);
        let tree = Tree::from_parts(&sealed.tree.tiles()[..tile as usize], &before);
        let last = tree.size().checked_sub(1).map(|index| unless_damaged(sealed.entry(index))).transpose()?.flatten();
        let sealed_at = last.and_then(|it| it.checked_leaf().ok()).map_or(Time::MIN, |it| it.sealed_at);
        let (indexes, mut walk) = (tree.size()..end, Walk { tree, sealed_at, ..Walk::new(&log.name, claims) });
        let mut entries = self.check_tile(log, Some(sealed), indexes, &mut walk)?;
        for end in starts.iter().filter(|end| **end / TILE == tile && start <= **end) {
            self.check_start(log, *end, &entries)?;
        }
        entries.retain(|(index, _)| start <= *index);
        visit(entries)?;
        Ok(sealed.size())
    }

    /// Those that the objects under `prefix` are named by.
    fn numbers(&self, prefix: &str) -> Result<Vec<u64>> {
        let keys = self.archive.store.keys(prefix)?;
        Ok(keys.iter().filter_map(|key| key.strip_prefix(prefix)?.strip_suffix(".json")?.parse().ok()).collect())
    }

    fn check_start(&self, log: &Log, end: u64, entries: &[(u64, Option<Entry>)]) -> Result<()> {
        let key = log.name.start_key(end);
        let copies = log.read::<Tile>(&key)?.map(|it| it.entries).filter(|it| it.len() as u64 == end % TILE);
        let agrees = |copies: &[Entry], (index, entry): &(u64, Option<Entry>)| {
            entry.as_ref().zip(copies.get((index % TILE) as usize)).is_none_or(|(entry, copy)| entry == copy)
        };
        if !copies.is_some_and(|copies| entries.iter().all(|it| agrees(&copies, it))) {
            self.find(Kind::TileDamaged, key, "it differs from its entries");
        }
        Ok(())
    }

    /// Says whether there is anything to check.
    fn check_length(&self, name: &LogName, claims: &Claims, size: u64, is_absent: bool) -> bool {
        let longest = claims.last_key_value().map(|((size, _), by)| (*size, by));
        match longest {
            Some((seen, by)) if is_absent => {
                self.find(Kind::LogMissing, name, format!("it is gone, but {by} saw {seen} entries"))
            }
            Some((seen, by)) if size < seen => self.find_cut_short(name, size, by, seen),
            _ => {}
        }
        locked(&self.report).logs += u64::from(!is_absent);
        !is_absent
    }

    pub(super) fn find_cut_short(&self, log: &LogName, size: u64, by: &str, seen: u64) {
        self.find(Kind::LogCutShort, log, format!("its last checkpoint has {size} entries, but {by} saw {seen}"));
    }

    /// Adds the valid checkpoints to `claims`, and returns the key of the newest.
    fn check_checkpoints<'k>(&self, log: &Log, keys: &'k [String], claims: &mut Claims) -> Result<Option<&'k String>> {
        let check = |(key, tip): (&String, Option<Tip>)| {
            let tip = tip.ok_or_else(|| Doubt::Failed("it is malformed".into()));
            let head = tip.and_then(|tip| {
                self.check_checkpoint(&log.name, key, &tip.checkpoint)?;
                if let Err(doubt) = self.archive.check_mac(&self.catalog, tip.mac.as_ref(), tip.mac_message()) {
                    self.doubt(Kind::CheckpointInvalid, key, doubt);
                }
                Ok(tip.checkpoint.head)
            });
            head.map_err(|doubt| self.doubt(Kind::CheckpointInvalid, key, doubt)).ok()
        };
        let mut heads: Vec<Option<Head>> = Vec::new();
        for keys in keys.chunks(KEYS_AT_ONCE) {
            heads.par_extend(keys.par_iter().zip(log.read_all::<Tip>(keys)?).map(check));
        }
        let mut newest = None;
        for (key, head) in keys.iter().zip(heads).filter_map(|(key, head)| Some((key, head?))) {
            claims.entry((head.size, head.root)).or_insert_with(|| format!("its checkpoint of size {}", head.size));
            newest = newest.or(Some(key));
        }
        Ok(newest)
    }

    pub(super) fn check_checkpoint(&self, log: &LogName, key: &str, checkpoint: &Checkpoint) -> Result<(), Doubt> {
        require(log.checkpoint_size(key) == Some(checkpoint.head.size), || "it lies under another size's key".into())?;
        self.catalog.signer_of(log, checkpoint).map(drop)
    }

    fn check_tile(
        &self,
        log: &Log,
        sealed: Option<&Snapshot>,
        indexes: Range<u64>,
        walk: &mut Walk,
    ) -> Result<Vec<(u64, Option<Entry>)>> {
        let tile = indexes.start / TILE;
        let sealed = sealed.filter(|sealed| sealed.tiles().contains(&tile));
        let copies = sealed.map(|sealed| sealed.whole_tile(tile)).transpose()?.flatten().unwrap_or_default();
        let hashes = match sealed.filter(|_| copies.is_empty()) {
            Some(sealed) => sealed.leaf_hashes(tile)?.unwrap_or_default(),
            None => copies.iter().map(Entry::hash).collect(),
        };
        let is_full = sealed.is_some_and(|sealed| tile < sealed.size() / TILE);
        let mut copies_agree = copies.len() as u64 == TILE;
        let mut entries = Vec::new();
        let stored = log.store.get_keys(&indexes.clone().map(|index| log.name.entry_key(index)).collect::<Vec<_>>())?;
        for (index, bytes) in indexes.zip(stored) {
            let (at, subject) = ((index % TILE) as usize, format!("{} entry {index}", log.name));
            let entry = match bytes.as_deref().map(|bytes| self.check_entry(bytes, hashes.get(at), walk, &subject)) {
                Some(Ok(entry)) => Some(entry),
                Some(Err(doubt)) => {
                    let found = Digest::of(bytes.unwrap_or_default());
                    self.doubt(Kind::EntryChanged, &subject, with_digest(doubt, found));
                    None
                }
                None => {
                    self.find(Kind::EntryMissing, &subject, format!("{} is gone", log.name.entry_key(index)));
                    None
                }
            };
            copies_agree &= entry.is_none() || copies.get(at) == entry.as_ref();
            let entry = entry.or_else(|| copies.get(at).filter(|copy| copy.checked_leaf().is_ok()).cloned());
            self.advance(walk, hashes.get(at).copied().or(entry.as_ref().map(Entry::hash)));
            entries.push((index, entry));
        }
        if let Some(sealed) = sealed.filter(|_| is_full) {
            if !copies_agree {
                self.find(Kind::TileDamaged, log.name.tile_key(tile), "it is missing, or differs from its entries");
            }
            if !walk.is_whole {
                (walk.tree, walk.is_whole) = (Tree::from_parts(&sealed.tree.tiles()[..=tile as usize], &[]), true);
            }
        }
        Ok(entries)
    }

    fn check_entry(
        &self,
        bytes: &[u8],
        sealed: Option<&Digest>,
        walk: &mut Walk,
        subject: &str,
    ) -> Result<Entry, Doubt> {
        let entry: Entry = serde_json::from_slice(bytes).map_err(|_| Doubt::Failed("it is malformed".into()))?;
        require(sealed.is_none_or(|hash| *hash == entry.hash()), || "its leaf is not the one that was sealed".into())?;
        let leaf = entry.checked_leaf()?;
        self.check_date(&leaf, walk, subject)?;
        if walk.is_whole {
            let message = entry.mac_message(&self.catalog.origin(walk.log), walk.tree.head());
            match self.archive.check_mac(&self.catalog, entry.mac.as_ref(), message) {
                Err(doubt @ Doubt::Unchecked(_)) => self.doubt(Kind::EntryChanged, subject, doubt),
                checked => drop(checked?),
            }
        }
        Ok(entry)
    }

    fn check_date(&self, Leaf { sealed_at, .. }: &Leaf, walk: &mut Walk, subject: &str) -> Result<(), Doubt> {
        let lacking = locked(&self.lacking).get(&(walk.log.clone(), walk.tree.size())).copied();
        if let Some(heads) = lacking.filter(|heads| !heads.may_lack(*sealed_at)) {
            self.find(
                Kind::EntryMisdated,
                subject,
                format!("it is dated {sealed_at}, but the log did not hold it yet at {}", heads.at),
            );
        }
        let (index, before) = (walk.tree.size(), std::mem::replace(&mut walk.sealed_at, *sealed_at));
        // Whether a reset that pinned one of these sizes set the clock back over `time`.
        let is_reset = |sizes: RangeInclusive<u64>, time| {
            let resets = locked(&self.resets);
            resets.iter().any(|(log, size, heads)| log == walk.log && sizes.contains(size) && heads.resets(time))
        };
        // Later entries only inherit the time.
        if before < *sealed_at
            && self.archive.clock.now().plus(DAY) < *sealed_at
            && !is_reset(index + 1..=u64::MAX, *sealed_at)
        {
            let detail =
                format!("it is dated {sealed_at}, in the future, so later runs count as sealed late; {RESET_ADVICE}");
            self.find(Kind::EntryMisdated, subject, detail);
        }
        require(before <= *sealed_at || is_reset(index..=index, before), || {
            "it is dated before the entry that precedes it".into()
        })
    }

    /// Adds a leaf, `None` if it is lost, and compares the new root with what was signed at this size.
    fn advance(&self, walk: &mut Walk, hash: Option<Digest>) {
        walk.is_whole &= hash.is_some();
        walk.tree.push(hash.unwrap_or_default());
        let size = walk.tree.size();
        for ((_, claimed), by) in walk.claims.range((size, Digest::default())..(size + 1, Digest::default())) {
            let root = walk.tree.head().root;
            if !walk.is_whole || *claimed == root {
                continue;
            }
            if walk.agrees || by == super::GIVEN {
                self.find(
                    Kind::HistoryRewritten,
                    walk.log,
                    format!("its first {size} entries are not the ones that {by} saw (their root is now {root})"),
                );
            }
            walk.agrees = false;
        }
    }

    /// Checks the batches after those of `tree`, and gives the tree of all.
    pub(super) fn check_trail(&self, name: &LogName, claims: Claims, tree: Tree) -> Result<Tree> {
        let (mut size, mut walk, mut last) = (tree.size(), Walk { tree, ..Walk::new(name, claims) }, None);
        for batch in self.archive.batches_after(name, size)? {
            let (key, batch) = batch?;
            self.name_key(&key);
            let checked = batch.ok_or_else(|| Doubt::Failed("it is malformed".into())).and_then(|batch| {
                self.check_checkpoint(name, &key, &batch.checkpoint)?;
                (size, last) = (batch.checkpoint.head.size, Some((key.clone(), batch.checkpoint.clone())));
                batch.entries.iter().for_each(|entry| self.advance(&mut walk, Some(entry.hash())));
                require(!walk.is_whole || walk.tree.head() == batch.checkpoint.head, || {
                    "an event in it or before it was changed or removed".into()
                })
                .inspect_err(|_| walk.is_whole = false)?;
                batch.entries.iter().try_for_each(check_event)
            });
            if let Err(doubt) = checked {
                walk.is_whole &= walk.tree.size() == name.checkpoint_size(&key).unwrap_or(walk.tree.size());
                self.doubt(Kind::TrailDamaged, key, doubt);
            }
        }
        if let Some((key, last)) = last {
            self.find_damage(Kind::TrailDamaged, &key, self.archive.check_trail_signer(&self.catalog, name, &last))?;
        }
        self.check_length(name, &walk.claims, size, size == 0);
        locked(&self.report).extent.heads.insert(name.clone(), walk.tree.head());
        Ok(walk.tree)
    }
}

/// Names the bytes found, so that each further edit is a new finding.
fn with_digest(doubt: Doubt, found: Digest) -> Doubt {
    match doubt {
        Doubt::Failed(why) => Doubt::Failed(format!("{why} (the file's SHA-256 is {found})")),
        unchecked => unchecked,
    }
}

fn check_event(entry: &Entry) -> Result<(), Doubt> {
    if entry.checked_leaf()?.is::<Access>() {
        let item = entry.open::<Access>(0)?.body.item;
        require(entry.item.as_ref().is_some_and(|it| it.digest() == item), || "an event's item was changed".into())?;
    }
    Ok(())
}

impl<'a> Walk<'a> {
    fn new(log: &'a LogName, claims: Claims) -> Self {
        Self { log, claims, tree: Tree::default(), is_whole: true, agrees: true, sealed_at: Time::MIN }
    }
}
