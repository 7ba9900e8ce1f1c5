//! Gathering proofs. Damaged parts are handed on as they are, so that the verifier sees the damage for itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tickmark_evidence::{
    Digest, Invalid,
    catalog::{KeyStatus, Keys, Settings},
    entry::Leaf,
    heads::{HashedHeads, HeadOpening, HeadsTree},
    merkle::{Head, TILE, Tree},
    population::PopulationProof,
    proof::{Anchor, Found, Leaves, Pin, RunObjects},
    record::signed_message,
    run::{ListedRecord, ObjectRef, Run},
    verdict::Doubt,
};

use crate::{Archive, CatalogView, Error, LogView, Result, keys::map_at_once, locked, vault::unless_damaged};

/// Some 30 MB: half a year of daily heads for each of 250 controls.
const OPENINGS_KEPT: usize = 50_000;
/// Some 200 MB: a year of the hourly heads that witnesses call for, or twenty of daily ones, for 100 logs.
const TREE_LOGS_KEPT: usize = 900_000;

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

    /// The last entry that pins heads at an earlier checkpoint, which a reader names.
    pub fn last_pin_at(&self, head: Head) -> Result<u64> {
        let refuse = |why: &str| Error::Invalid(Invalid(why.into()));
        if !self.extends(head) {
            return Err(refuse(
                "this archive's catalog does not extend that checkpoint: it is miscopied or another archive's, or the \
                 archive was rewritten; check it with `tickmark verify --against`",
            ));
        }
        self.last_pin(head.size).ok_or_else(|| refuse("that checkpoint pins no heads yet; give a later one"))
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
            let Some(opening) = unless_damaged(self.heads(catalog, *index))?.map(|it| it.open(name)) else { continue };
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

    /// Opens the log's place in these heads too, but for those that are lost.
    pub fn open_heads(&self, view: &LogView, proof: &mut PopulationProof, indexes: &[u64]) -> Result<()> {
        // Without every leaf the proof fails before any heads are asked for.
        let Ok(hashes) = proof.log.hashes() else { return Ok(()) };
        let mut tree = Tree::default();
        hashes.iter().for_each(|hash| tree.push(*hash));
        let tile = |n: u64| hashes.chunks(TILE as usize).nth(n as usize).map(<[_]>::to_vec);
        let (name, key) =
            (&view.log.log.name, |index| view.catalog.heads_at(index).map(|it| (it.root, view.log.log.name.clone())));
        let recall = |index| locked(&self.openings).get(&key(index)?).cloned();
        let wanted = indexes.iter().filter(|index| !proof.anchor.pins.contains_key(index));
        let mut openings: BTreeMap<u64, Option<HeadOpening>> = wanted.map(|index| (*index, recall(*index))).collect();
        let unread: Vec<_> = openings.iter().filter(|(_, it)| it.is_none()).map(|(index, _)| *index).collect();
        let read = |index: &u64| unless_damaged(self.hashed_heads(&view.catalog, *index).map(|it| it.open(name)));
        for (index, opening) in unread.iter().zip(self.requests().try_map(&unread, read)?) {
            let mut kept = locked(&self.openings);
            if kept.len() >= OPENINGS_KEPT {
                kept.clear();
            }
            kept.extend(key(*index).zip(opening.clone()));
            openings.insert(*index, opening);
        }
        for (index, opening) in openings.into_iter().filter_map(|(index, it)| Some((index, it?))) {
            let consistency = opening.pinned.as_ref().and_then(|it| tree.consistency_proof(it.head.size, &tile));
            proof.anchor.catalog.opened.insert(index, view.catalog.entries[index as usize].opening.clone());
            proof.anchor.pins.insert(index, Pin { opening, consistency: consistency.unwrap_or_default() });
        }
        Ok(())
    }

    pub(crate) fn hashed_heads(&self, catalog: &CatalogView, index: u64) -> Result<Arc<HashedHeads>> {
        let root = catalog.heads_at(index).map(|heads| heads.root).unwrap_or_default();
        if let Some(tree) = locked(&self.trees).get(&root) {
            return Ok(tree.clone());
        }
        let tree = Arc::new(self.read_heads_as(catalog, index, HeadsTree::hashed, |it| it.root)?);
        let mut kept = locked(&self.trees);
        // Every control asks for the same trees in the same order, so to drop the oldest, or all, would keep none of use.
        if let Some(any) = kept.keys().next().copied().filter(|_| kept.len() * tree.logs() >= TREE_LOGS_KEPT) {
            kept.remove(&any);
        }
        kept.insert(root, tree.clone());
        Ok(tree)
    }

    /// A run's manifest and the records that `keep` picks, as they are now.
    pub fn run_objects(&self, run: &Run, keep: impl Fn(&ListedRecord) -> bool + Sync) -> RunObjects {
        self.run_objects_at(run, |listed| (0..listed.len()).filter(|at| keep(&listed[*at])).collect())
    }

    /// The same for the positions that `pick` gives.
    pub fn run_objects_at(&self, run: &Run, pick: impl Fn(&[ListedRecord]) -> Vec<usize>) -> RunObjects {
        let manifest = self.find_sealed(&run.manifest);
        // An altered manifest could name any object of any control, so nothing that it names is read.
        let listed = manifest.bytes().and_then(|bytes| run.open_manifest(bytes)).map(|it| it.records);
        let listed = listed.unwrap_or_default();
        let kept: Vec<_> = pick(&listed).into_iter().map(|at| (at, &listed[at])).collect();
        let read = kept.iter().zip(self.get_all(kept.iter().map(|(_, it)| &it.object)));
        let records = read.map(|((position, it), read)| (*position, Self::own_record(it, Self::found(read)))).collect();
        RunObjects { manifest, records }
    }

    /// The object if it is as sealed, and otherwise only its digest, as it could now be another control's.
    pub(crate) fn find_sealed(&self, object: &ObjectRef) -> Found {
        match Self::found(self.get(object)) {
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
        let doubts = map_at_once(&catalog.keys().records, &Vec::from_iter(&objects.records), |(position, found)| {
            let checked = found.bytes().and_then(|bytes| self.check_signature(catalog, signed_message(bytes)));
            checked.err().map(|doubt| doubt.about(format!("record {}", *position + 1)))
        });
        doubts.into_iter().flatten().min_by_key(|doubt| matches!(doubt, Doubt::Unchecked(_))).map_or(Ok(()), Err)
    }
}
