//! Gathering proofs. Damaged parts are handed on as they are, so that the verifier sees the damage for itself.

use std::collections::{BTreeMap, BTreeSet};

use tickmark_evidence::{
    Digest,
    catalog::{KeyStatus, Keys, Settings},
    entry::Leaf,
    proof::{Anchor, Found, Leaves, Pin, RunObjects},
    run::{ListedRecord, ObjectRef, Run},
    verdict::Doubt,
};

use crate::{Archive, CatalogView, Error, LogView, Result};

/// Earlier checkpoints that the reader holds, by size.
#[derive(Debug, Clone, Default)]
pub struct Wanted {
    pub log_sizes: Vec<u64>,
    pub catalog_sizes: Vec<u64>,
}

fn another(text: &str) -> Found {
    Found::Text(format!("another object, whose SHA-256 is {}", Digest::of(text)))
}

impl CatalogView {
    /// The last entry that pins heads, and the last one below each size that the reader holds.
    pub fn last_pins(&self, wanted: &Wanted) -> BTreeSet<u64> {
        wanted.catalog_sizes.iter().chain([&self.head.size]).filter_map(|size| self.last_pin(*size)).collect()
    }

    /// Opens settings, keys and `pins`. Other entries name other controls, which the reader may not know of.
    pub fn leaves(&self, pins: &BTreeSet<u64>) -> Leaves {
        let is_public = |leaf: &str| Leaf::parse(leaf).is_ok_and(|leaf| leaf.is::<Settings>() || leaf.is::<Keys>());
        let opened = (0..).zip(&self.entries).filter(|(index, it)| pins.contains(index) || is_public(&it.leaf));
        Leaves {
            leaves: self.entries.iter().map(|entry| Some(entry.leaf.clone())).collect(),
            opened: opened.map(|(index, entry)| (index, entry.opening.clone())).collect(),
        }
    }
}

impl Archive {
    pub fn anchor(&self, LogView { catalog, checkpoint, log }: &LogView, wanted: &Wanted) -> Result<Anchor> {
        let name = &log.log.name;
        let mut indexes = catalog.last_pins(wanted);
        if let Ok(KeyStatus::Retired { by, .. }) = catalog.signer_of(name, checkpoint) {
            indexes.insert(by);
        }
        let (mut pins, mut since) = (BTreeMap::new(), BTreeMap::new());
        for index in &indexes {
            let opening = match self.heads(catalog, *index) {
                Err(Error::Damaged(_)) => continue,
                heads => heads?.open(name),
            };
            let consistency = opening.pinned.as_ref().map_or(Ok(None), |it| log.consistency_proof(it.head.size))?;
            pins.insert(*index, Pin { opening, consistency: consistency.unwrap_or_default() });
        }
        for size in &wanted.log_sizes {
            since.extend(log.consistency_proof(*size)?.map(|proof| (*size, proof)));
        }
        Ok(Anchor {
            catalog_checkpoint: catalog.checkpoint.clone(),
            catalog: catalog.leaves(&indexes),
            checkpoint: checkpoint.clone(),
            pins,
            since,
        })
    }

    /// A run's manifest and the records that `keep` picks, as they are now.
    pub fn run_objects(&self, run: &Run, keep: impl Fn(&ListedRecord) -> bool + Sync) -> RunObjects {
        let manifest = self.find_sealed(&run.manifest);
        // An altered manifest could name any object of any control, so nothing that it names is read.
        let listed = manifest.bytes().and_then(|bytes| run.open_manifest(bytes)).map(|it| it.records);
        let listed = listed.unwrap_or_default();
        let kept: Vec<_> = listed.iter().enumerate().filter(|(_, record)| keep(record)).collect();
        let read = kept.iter().zip(self.get_all(kept.iter().map(|(_, it)| &it.object)));
        let records = read.map(|((position, it), read)| (*position, Self::own_record(it, Self::found(read)))).collect();
        RunObjects { manifest, records }
    }

    /// The object if it is as sealed, and otherwise only its digest, as it could now be another control's.
    pub(crate) fn find_sealed(&self, object: &ObjectRef) -> Found {
        match self.find(object) {
            Found::Text(text) if Digest::of(&text) != object.sha256 => another(&text),
            found => found,
        }
    }

    /// A file that was swapped for another control's record must fail without showing that record.
    fn own_record(listed: &ListedRecord, found: Found) -> Found {
        match found {
            Found::Text(text) if !text.contains(&listed.evidence_id) => another(&text),
            found => found,
        }
    }

    /// The first doubt about these records' MACs, a failure before anything unchecked.
    pub fn check_macs(&self, catalog: &CatalogView, objects: &RunObjects) -> Result<(), Doubt> {
        if objects.records.is_empty() {
            return Err(Doubt::Unchecked("there is no record to check".into()));
        }
        let doubts = crate::keys::map_at_once(
            &catalog.keys().records,
            &Vec::from_iter(&objects.records),
            |(position, found)| {
                let checked = found.bytes().and_then(|bytes| self.check_record_mac(catalog, bytes));
                checked.err().map(|doubt| doubt.about(format!("record {}", *position + 1)))
            },
        );
        doubts.into_iter().flatten().min_by_key(|doubt| matches!(doubt, Doubt::Unchecked(_))).map_or(Ok(()), Err)
    }
}
