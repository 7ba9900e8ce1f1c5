//! What is stored beside each heads, so that a reader of the trails reads only her period, her events or her samples.
//!
//! A MAC ties the index to one heads tree, and it names all else by digest. Whoever finds a part missing or changed
//! reads the batches instead.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tickmark_evidence::{
    Digest, LogName, Time,
    access::Access,
    canonical,
    catalog::Catalog,
    entry::{Entry, Mac},
    layout,
    time::{DAY, Window},
};

use super::{Batch, COMMAND, LONGEST_PAUSE, is_sealed, label_of, tree::Sparse};
use crate::{Archive, Error, Result, locked, log::Tile};

/// The first and the last time of some events.
pub(super) type Span = Option<(Time, Time)>;

pub(super) fn span_of(times: impl IntoIterator<Item = Time>) -> Span {
    times.into_iter().map(|at| (at, at)).reduce(|(first, last), (at, _)| (first.min(at), last.max(at)))
}

pub(super) fn overlaps(span: Span, window: Window) -> bool {
    span.is_some_and(|(first, last)| first < window.end && window.start <= last)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Index {
    /// When the trails were listed.
    pub listed_at: Option<Time>,
    /// Each pinned trail at its pinned head, but for those that were damaged. The other members cover these trails.
    pub trails: BTreeMap<LogName, Summary>,
    pub used: Used,
    /// For each auditor, the list of the pages that hold her events.
    pub visits: BTreeMap<String, Digest>,
    /// For each team, the list of its draws in trails that teams share.
    pub draws: BTreeMap<String, Digest>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub outline: Digest,
    pub size: u64,
    pub span: Span,
    pub grew_at: Time,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outline {
    /// Each is stored under its root.
    pub tiles: Vec<(Digest, Span)>,
    pub tail: Vec<Mark>,
}

/// A leaf, and the key of the batch that holds its entry.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub leaf: String,
    pub batch: String,
}

/// When each grant last let somebody in.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Used {
    /// By the engagement's name, and the person in lower case.
    pub engagements: BTreeMap<String, BTreeMap<String, Time>>,
    /// Those outside any engagement, by their id.
    pub credentials: BTreeMap<String, Time>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Vouched {
    pub index: Index,
    pub mac: Mac,
}

impl Used {
    pub(super) fn note(&mut self, event: &Access) {
        if event.status < 400 {
            let last = match &event.engagement {
                Some(name) => self.engagements.entry(name.clone()).or_default().entry(event.subject.to_lowercase()),
                None => self.credentials.entry(event.credential.clone()),
            };
            last.and_modify(|last| *last = event.at.max(*last)).or_insert(event.at);
        }
    }
}

impl Index {
    pub(super) fn mac_message(&self, heads: Digest) -> Digest {
        Digest::of(format!("tickmark trails 1\n{heads}\n{}\n", canonical::digest(self)))
    }

    /// Whether the trail's writer has left it for good. Only a pause that was seen counts: heads may have paused instead.
    pub fn is_finished(&self, trail: &LogName, now: Time) -> bool {
        let has_paused = |it: &Summary| Some(it.grew_at.plus(LONGEST_PAUSE + DAY)) < self.listed_at.min(Some(now));
        self.trails.get(trail).is_some_and(|it| label_of(trail) == COMMAND || has_paused(it))
    }
}

impl Outline {
    pub fn tree(&self) -> Sparse {
        let first = self.tiles.len() as u64 * tickmark_evidence::merkle::TILE;
        Sparse {
            tiles: self.tiles.iter().map(|(root, _)| *root).collect(),
            leaves: (first..).zip(self.tail.iter().map(|it| it.leaf.clone())).collect(),
        }
    }
}

pub(super) fn key_of(name: Digest) -> String {
    format!("{}trails/{name}.json", layout::LOGS)
}

impl Archive {
    /// Any version that `open` accepts will do, and the newest costs the least.
    fn accepted<T>(&self, name: Digest, open: impl Fn(Vec<u8>) -> Option<T>) -> Result<T> {
        let key = key_of(name);
        let found = match self.store.peek(&key)?.and_then(&open) {
            None => self.store.get(&key, None)?.and_then(&open),
            found => found,
        };
        found.ok_or_else(|| Error::Damaged(format!("{key} is missing or changed")))
    }

    /// That of the heads with this root, if its MAC can be shown to match.
    pub(crate) fn trail_index(&self, catalog: &Catalog, heads: Digest) -> Result<Option<Arc<Index>>> {
        if let Some((_, index)) = locked(&self.trail_index).as_ref().filter(|(cached, _)| *cached == heads) {
            return Ok(Some(index.clone()));
        }
        let open = |bytes: Vec<u8>| {
            let Vouched { index, mac } = serde_json::from_slice(&bytes).ok()?;
            self.check_mac(catalog, Some(&mac), index.mac_message(heads)).ok().map(|_| Arc::new(index))
        };
        let index = crate::vault::unless_damaged(self.accepted(heads, open))?;
        *locked(&self.trail_index) = index.clone().map(|index| (heads, index));
        Ok(index)
    }

    /// That of the catalog's last heads.
    pub(crate) fn last_trail_index(&self, catalog: &Catalog) -> Result<Option<Arc<Index>>> {
        catalog.last_heads().map_or(Ok(None), |heads| self.trail_index(catalog, heads.root))
    }

    /// A part of an index.
    pub(crate) fn indexed<T: DeserializeOwned>(&self, digest: Digest) -> Result<T> {
        self.accepted(digest, |bytes| serde_json::from_slice(&bytes).ok().filter(|_| Digest::of(&bytes) == digest))
    }

    pub(super) fn trail_tile(&self, root: Digest) -> Result<Vec<Entry>> {
        self.accepted(root, |bytes| {
            let Tile { entries } = serde_json::from_slice(&bytes).ok()?;
            (crate::log::root_of(&entries) == root && entries.iter().all(is_sealed)).then_some(entries)
        })
    }

    /// The entries with these leaves, from their batches.
    pub(crate) fn marked(&self, trail: &LogName, marks: &[Mark]) -> Result<Vec<Entry>> {
        let mut keys = Vec::from_iter(marks.iter().map(|it| it.batch.clone()));
        keys.dedup();
        let batches = if keys.is_empty() { Vec::new() } else { self.log(trail.clone()).read_all::<Batch>(&keys)? };
        let stored: BTreeMap<_, _> =
            batches.iter().flatten().flat_map(|it| &it.entries).map(|it| (&it.leaf, it)).collect();
        let entries = marks.iter().map(|mark| stored.get(&mark.leaf).copied().filter(|it| is_sealed(it)).cloned());
        entries.collect::<Option<_>>().ok_or_else(|| super::changed(trail))
    }
}
