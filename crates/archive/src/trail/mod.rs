//! The trail: a log for each portal process, under a prefix and a key that count for nothing else.
//!
//! One object holds a batch of entries and the checkpoint over them. Only one writer ever knows a trail's name, and it
//! leaves a trail for good after a failed put, so no two of its checkpoints can disagree.

mod index;
mod period;
mod pin;
mod pinned;
mod tree;
mod visits;

use std::{ops::ControlFlow, sync::Arc};

pub use index::Used;
pub(crate) use index::{Index, Mark};
pub use period::PeriodEvents;
pub use pinned::TrailsProof;
pub use visits::Visits;

use serde::{Deserialize, Serialize};
use tickmark_evidence::{
    LogName, Time,
    access::Access,
    canonical,
    catalog::{Catalog, KeyStatus},
    checkpoint::Checkpoint,
    entry::{Entry, Opening},
    merkle::Tree,
    time::DAY,
};

use crate::{
    Archive, Clock, Error, Result,
    keys::Keyring,
    random,
    store::{KEYS_AT_ONCE, Object, Store},
    vault::sign_head,
};

/// The label of a trail that holds one batch.
pub const COMMAND: &str = "command";
/// A writer leaves a trail after such a pause, so that an older one need not be watched. It outlasts a weekend.
const LONGEST_PAUSE: i64 = 3 * DAY;
/// And at this size, which bounds the outline that a reader of any of its events needs.
const MOST_EVENTS: u64 = 1 << 16;

#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    pub checkpoint: Checkpoint,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub access: &'a Access,
    /// `None` where it is not known to be as sealed.
    pub item: Option<&'a Opening>,
}

/// An entry whose event is the one that its leaf commits to.
struct Opened {
    index: u64,
    entry: Entry,
    access: Access,
}

impl Opened {
    fn of(index: u64, entry: Entry) -> Option<Self> {
        Some(Self { index, access: entry.open(index).ok()?.body, entry })
    }

    fn event(&self, is_whole: bool) -> Event<'_> {
        Event { access: &self.access, item: self.entry.item.as_ref().filter(|_| is_whole) }
    }
}

/// Whether its body, and an event's item, are the ones that its leaf commits to.
fn is_sealed(entry: &Entry) -> bool {
    match entry.open::<Access>(0) {
        Ok(event) => entry.item.as_ref().is_some_and(|item| item.digest() == event.body.item),
        Err(_) => entry.checked_leaf().is_ok_and(|leaf| !leaf.is::<Access>()),
    }
}

fn changed(trail: &LogName) -> Error {
    Error::Damaged(format!("an event in {trail} was changed or removed"))
}

/// The first word of a trail's id.
pub(crate) fn label_of(log: &LogName) -> &str {
    let LogName::Trail(id) = log else { return "" };
    id.split('-').next().unwrap_or_default()
}

pub struct TrailWriter {
    store: Arc<dyn Store>,
    keys: Arc<dyn Keyring>,
    clock: Clock,
    label: String,
    /// With when it was last written.
    open: Option<(LogName, Tree, Time)>,
}

impl TrailWriter {
    /// The names of its trails start with `label`.
    pub fn new(store: Arc<dyn Store>, keys: Arc<dyn Keyring>, clock: Clock, label: &str) -> Self {
        Self { store, keys, clock, label: label.into(), open: None }
    }

    /// The entries are durable when this returns.
    pub fn append(&mut self, catalog: &Catalog, now: Time, entries: Vec<Entry>) -> Result<()> {
        let began = self.clock.now();
        let (name, mut tree) = match self.open.take() {
            Some((name, tree, last)) if began < last.plus(LONGEST_PAUSE) && tree.size() < MOST_EVENTS => (name, tree),
            _ => {
                let day = now.timestamp().strftime("%Y%m%d");
                (LogName::Trail(format!("{}-{day}-{}", self.label, random()?.short())), Tree::default())
            }
        };
        entries.iter().for_each(|entry| tree.push(entry.hash()));
        let checkpoint = sign_head(&*self.keys, catalog, &catalog.keys().trail, &name, tree.head())?;
        let key = name.checkpoint_key(tree.size(), catalog.key_history().len());
        let text = canonical::to_string(&Batch { checkpoint, entries });
        crate::store::check_mode(&*self.store, catalog.settings())?;
        // An event that is dated ahead would be missing from its quarter's report.
        self.clock.check_against(&*self.store)?;
        let retain_until = crate::retention::horizon(catalog, now);
        if self.store.create_in_order(&[Object { key: &key, bytes: text.as_bytes() }], retain_until)? == 0 {
            return Err(Error::Damaged(format!("someone else wrote {key}")));
        }
        self.open = Some((name, tree, began));
        Ok(())
    }
}

/// If a retired key signed, the catalog entry whose heads limit it: the next after the rotation, as a portal may be one
/// batch behind.
pub(crate) fn limit_of(catalog: &Catalog, trail: &LogName, checkpoint: &Checkpoint) -> Result<Option<u64>> {
    Ok(match catalog.signer_of(trail, checkpoint).map_err(|doubt| doubt.about(trail))? {
        KeyStatus::Current => None,
        KeyStatus::Retired { by, .. } => catalog.next_pin(by),
    })
}

pub(crate) fn beyond_limit(trail: &LogName) -> Error {
    Error::Damaged(format!("{trail}: a retired key signed beyond what it may vouch for"))
}

/// The entry of an event, with what exactly was read behind a second salted digest.
pub fn entry(catalog: &Catalog, event: Access, item: &impl Serialize, sealed_at: Time) -> Result<Entry> {
    let item = Opening::new(random()?, item);
    let period = event.period.map(|period| period.widened(catalog.settings().fiscal));
    // A quarter can reach past the years that a period may name, and the event could then not be read back.
    let period = period.filter(|period| period.to_string().parse() == Ok(*period));
    let entry = Entry::new(&Access { item: item.digest(), period, ..event }, random()?, sealed_at);
    Ok(Entry { item: Some(item), ..entry })
}

impl Archive {
    /// A trail's batches, oldest first, each with its key; `None` for one that is malformed.
    pub fn batches(&self, trail: &LogName) -> Result<impl Iterator<Item = Result<(String, Option<Batch>)>>> {
        self.batches_after(trail, 0)
    }

    /// Only those past its first `size` entries.
    pub(crate) fn batches_after(
        &self,
        trail: &LogName,
        size: u64,
    ) -> Result<impl Iterator<Item = Result<(String, Option<Batch>)>>> {
        let (log, mut keys) = (self.log(trail.clone()), Vec::new());
        self.store.list(&trail.checkpoints_prefix(), &mut |key| {
            if size > 0 && trail.checkpoint_size(key).is_some_and(|it| it <= size) {
                return ControlFlow::Break(());
            }
            keys.push(key.to_owned());
            ControlFlow::Continue(())
        })?;
        keys.reverse();
        let parts: Vec<_> = keys.chunks(KEYS_AT_ONCE).map(<[_]>::to_vec).collect();
        Ok(parts.into_iter().flat_map(move |keys| match log.read_all(&keys) {
            Ok(batches) => keys.into_iter().zip(batches).map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }))
    }

    /// Checks the key of a trail's last checkpoint.
    pub(crate) fn check_trail_signer(&self, catalog: &Catalog, trail: &LogName, last: &Checkpoint) -> Result<()> {
        match limit_of(catalog, trail, last)? {
            Some(index) if self.pinned(catalog, trail, index)? != Some(last.head) => Err(beyond_limit(trail)),
            _ => Ok(()),
        }
    }

    /// A trail's entries, all signed for by a trail key, or else an error.
    pub fn trail(&self, catalog: &Catalog, trail: &LogName) -> Result<Vec<Entry>> {
        let (mut tree, mut entries, mut last) = (Tree::default(), Vec::new(), None);
        for batch in self.batches(trail)? {
            let (key, batch) = batch?;
            let batch = batch.ok_or_else(|| Error::Damaged(format!("{key} is malformed")))?;
            batch.entries.iter().for_each(|entry| tree.push(entry.hash()));
            entries.extend(batch.entries);
            last = Some(batch.checkpoint);
        }
        if let Some(last) = last {
            if last.head != tree.head() {
                return Err(Error::Damaged(format!("{trail} is not what its checkpoint signs")));
            }
            self.check_trail_signer(catalog, trail, &last)?;
        }
        self.check_length(catalog, trail, tree.size())?;
        Ok(entries)
    }
}
