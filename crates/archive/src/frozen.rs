//! The archive as one checkpoint of the catalog pins it: its time, its grants and its trails.

use std::{collections::BTreeMap, fmt, str::FromStr, sync::Arc};

use rayon::prelude::*;
use serde::Serialize;
use tickmark_evidence::{
    Invalid, LogName,
    access::Access,
    catalog::{Heads, Settings},
    checkpoint::Checkpoint,
    entry::{Entry, Opening},
    heads::{HeadOpening, HeadsTree, Pinned},
    merkle::Head,
    proof::Leaves,
};

use crate::{
    Archive, CatalogView, Error, Grants, Result, Wanted, overlap,
    trail::{Batch, beyond_limit, limit_of},
};

/// Names a checkpoint of the catalog in an address: `SIZE.ROOT`.
#[derive(Debug, Clone, Copy)]
pub struct CheckpointId(pub Head);

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0.size, self.0.root)
    }
}

impl FromStr for CheckpointId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let head = text.split_once('.').and_then(|(size, root)| size.parse().ok().zip(root.parse().ok()));
        let malformed = || Invalid(format!("{text:?} names no checkpoint; copy the whole address, or leave it out"));
        head.map(|(size, root)| Self(Head { size, root })).ok_or_else(malformed)
    }
}

pub struct Frozen<'a> {
    pub archive: &'a Archive,
    /// As it is today.
    pub catalog: Arc<CatalogView>,
    pub checkpoint: Checkpoint,
    /// The last heads at the checkpoint. Their time is "now" for all that is derived from it.
    pub heads: Heads,
    pub tree: Arc<HeadsTree>,
    pub trails: Vec<PinnedTrail>,
    /// The catalog's entry that holds `heads`.
    pin: u64,
}

/// A trail up to its pinned head, as it is stored.
pub struct PinnedTrail {
    log: LogName,
    head: Head,
    checkpoint: Option<Checkpoint>,
    /// Where a retired key signed: the catalog's entry that limits it, and the trail's place in those heads.
    limit: Option<(u64, HeadOpening)>,
    entries: Vec<Entry>,
    /// Each entry's event, if it is the one that its leaf commits to.
    events: Vec<Option<Access>>,
    pub damage: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub access: &'a Access,
    /// `None` where it is not known to be as sealed.
    pub item: Option<&'a Opening>,
    /// Its trail among the pinned ones, and its index there.
    place: (usize, usize),
}

#[derive(Serialize)]
pub struct TrailsProof<'a> {
    catalog_checkpoint: &'a Checkpoint,
    catalog: Leaves,
    checkpoint: &'a Checkpoint,
    trails: Vec<TrailProof<'a>>,
    /// The trails' heads in the reader's earlier checkpoints, by the catalog's entry that pins them.
    earlier: BTreeMap<u64, BTreeMap<String, Head>>,
    /// Whether events are left closed because of the reader's scope.
    pub limited: bool,
}

#[derive(Serialize)]
struct TrailProof<'a> {
    log: &'a LogName,
    #[serde(flatten)]
    head: Head,
    checkpoint: Option<&'a Checkpoint>,
    limit: Option<&'a HeadOpening>,
    leaves: Vec<&'a str>,
    opened: BTreeMap<usize, &'a Opening>,
    items: BTreeMap<usize, &'a Opening>,
}

impl Archive {
    pub fn frozen(&self, CheckpointId(head): CheckpointId) -> Result<Frozen<'_>> {
        let (catalog, name) = (self.catalog()?, LogName::Catalog);
        let refuse = |why: &str| Error::Invalid(Invalid(why.into()));
        let pin = catalog.last_pin_at(head)?;
        let heads = catalog.heads_at(pin).ok_or_else(|| refuse("that checkpoint's heads are closed; give another"))?;
        let checkpoint = self.log(name.clone()).checkpoint_at(head.size, catalog.key_history().len())?;
        let checkpoint = checkpoint.filter(|it| it.head == head && catalog.signer_of(&name, it).is_ok());
        let checkpoint = checkpoint.ok_or_else(|| refuse("the archive holds no such checkpoint; give another"))?;
        let tree = self.heads(&catalog, pin)?;
        let read = |trail: &&Pinned| self.pinned_trail(&catalog, pin, trail);
        let trails = overlap::batches(self.store.is_remote()).try_map(&tree.trails(), read)?;
        Ok(Frozen { archive: self, catalog, checkpoint, heads, tree, trails, pin })
    }

    fn pinned_trail(&self, catalog: &CatalogView, pin: u64, Pinned { log, head, .. }: &Pinned) -> Result<PinnedTrail> {
        let mut keys = self.store.keys(&log.checkpoints_prefix())?;
        keys.retain(|key| log.checkpoint_size(key).is_some_and(|size| size <= head.size));
        let read = |key: &String| self.log(log.clone()).read::<Batch>(key);
        let (mut entries, mut checkpoint) = (Vec::new(), None);
        for batch in self.requests().try_map(&keys, read)?.into_iter().rev().flatten() {
            entries.extend(batch.entries);
            checkpoint = Some(batch.checkpoint);
        }
        let events = entries.par_iter().map(|it| it.open(0).ok().map(|it| it.body)).collect();
        let mut trail =
            PinnedTrail { log: log.clone(), head: *head, checkpoint, limit: None, entries, events, damage: None };
        match self.check_pinned(catalog, pin, &mut trail) {
            Err(Error::Damaged(why)) => trail.damage = Some(why),
            other => other?,
        }
        Ok(trail)
    }

    fn check_pinned(&self, catalog: &CatalogView, pin: u64, trail: &mut PinnedTrail) -> Result<()> {
        let PinnedTrail { log, head, checkpoint, limit, entries, events, .. } = trail;
        let changed = || Error::Damaged(format!("an event in {log} was changed or removed"));
        let is_whole = Head::of(&entries.iter().map(Entry::hash).collect::<Vec<_>>()) == *head;
        let checkpoint = checkpoint.as_ref().filter(|it| is_whole && it.head == *head).ok_or_else(changed)?;
        if let Some(index) = limit_of(catalog, log, checkpoint)?.filter(|index| *index < pin) {
            let (_, opening) = limit.insert((index, self.heads(catalog, index)?.open(log)));
            if opening.pinned.as_ref().map(|it| it.head) != Some(*head) {
                return Err(beyond_limit(log));
            }
        }
        let is_sealed = |(entry, event): (&Entry, &Option<Access>)| match event {
            Some(event) => entry.item.as_ref().is_some_and(|item| item.digest() == event.item),
            None => entry.checked_leaf().is_ok_and(|leaf| !leaf.is::<Access>()),
        };
        entries.iter().zip(events.iter()).all(is_sealed).then_some(()).ok_or_else(changed)
    }
}

impl Frozen<'_> {
    pub fn id(&self) -> CheckpointId {
        CheckpointId(self.checkpoint.head)
    }

    pub fn settings(&self) -> &Settings {
        self.catalog.settings_at(self.checkpoint.head.size)
    }

    /// Why the events may not be all, or not as they were sealed.
    pub fn damage(&self) -> Vec<String> {
        let stalled = (self.heads.damaged_trails > 0).then(|| {
            let trails = self.heads.damaged_trails;
            format!("the checkpoint leaves out the newest events of trails that were damaged ({trails})")
        });
        self.trails.iter().filter_map(|it| it.damage.clone()).chain(stalled).collect()
    }

    pub fn grants(&self) -> Result<Grants> {
        let Some(pinned) = self.tree.get(&LogName::Grants) else { return Ok(Grants::default()) };
        let view = self.archive.signed_since(&LogName::Grants, pinned.head)?;
        let view = view.ok_or_else(|| Error::Damaged("the grants do not extend what the checkpoint pins".into()))?;
        Grants::read_to(&view.log, pinned.head.size)
    }

    /// Oldest first; within a second, in the order of the trails and of their entries.
    pub fn events(&self) -> Vec<Event<'_>> {
        let mut events = Vec::new();
        for (at, trail) in self.trails.iter().enumerate() {
            for (index, (entry, event)) in trail.entries.iter().zip(&trail.events).enumerate() {
                let item = entry.item.as_ref().filter(|_| trail.damage.is_none());
                events.extend(event.as_ref().map(|access| Event { access, item, place: (at, index) }));
            }
        }
        events.sort_by_key(|it| it.access.at);
        events
    }

    /// Every leaf of every pinned trail, with these events opened.
    pub fn proof<'s>(&'s self, opened: &[Event<'s>], with_items: bool, held: &Wanted) -> TrailsProof<'s> {
        let prove = |it: &'s PinnedTrail| TrailProof {
            log: &it.log,
            head: it.head,
            checkpoint: it.checkpoint.as_ref(),
            limit: it.limit.as_ref().map(|(_, opening)| opening),
            leaves: it.entries.iter().map(|entry| entry.leaf.as_str()).collect(),
            opened: BTreeMap::new(),
            items: BTreeMap::new(),
        };
        let mut trails: Vec<_> = self.trails.iter().map(prove).collect();
        for Event { item, place: (at, index), .. } in opened {
            trails[*at].opened.insert(*index, &self.trails[*at].entries[*index].opening);
            trails[*at].items.extend(item.filter(|_| with_items).map(|item| (*index, item)));
        }
        let heads_at = |index| {
            let tree = self.archive.heads(&self.catalog, index).ok()?;
            Some((index, tree.trails().into_iter().map(|it| (it.log.to_string(), it.head)).collect()))
        };
        let mut pins = self.catalog.last_pins(held);
        let earlier = pins.range(..self.pin).copied().filter_map(heads_at).collect();
        pins.extend(self.trails.iter().filter_map(|it| Some(it.limit.as_ref()?.0)).chain([self.pin]));
        TrailsProof {
            catalog_checkpoint: &self.catalog.checkpoint,
            catalog: self.catalog.leaves(&pins),
            checkpoint: &self.checkpoint,
            trails,
            earlier,
            limited: false,
        }
    }
}
