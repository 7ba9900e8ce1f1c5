//! The read-only view of an archive.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Deref,
    sync::{Arc, Mutex},
};

use tickmark_evidence::{
    ControlId, Digest, LogName,
    catalog::{Catalog, Heads, KeyStatus},
    checkpoint::Checkpoint,
    entry::{Body, Entry, Leaf, Mac, Sealed},
    heads::{HashedHeads, HeadOpening, HeadsTree},
    layout,
    merkle::{Head, TILE, Tree},
    proof::Found,
    record::Signature,
    run::ObjectRef,
    verdict::{Doubt, require},
};

use crate::{
    CatalogSummary, Clock, Error, Grants, Log, Result, Snapshot,
    keys::MacChecker,
    locked,
    log::{Proven, Tip},
    overlap::{self, Overlap},
    stamp::Authority,
    store::{Listed, Reader, ReplicaUse, Shadowed, Want},
    trail::beyond_limit,
    vault::unless_damaged,
};

/// The verified catalog at its newest checkpoint.
#[derive(Debug)]
pub struct CatalogView {
    pub checkpoint: Checkpoint,
    pub entries: Vec<Entry>,
    catalog: Catalog,
    tree: Tree,
    pub(crate) key: String,
}

impl CatalogView {
    /// The entries of one kind among the first `size`, oldest first.
    pub(crate) fn bodies<B: Body>(&self, size: u64) -> Result<Vec<Sealed<B>>> {
        let entries = (0..size).zip(&self.entries).filter(|(_, it)| Leaf::parse(&it.leaf).is_ok_and(|it| it.is::<B>()));
        entries.map(|(index, it)| Ok(it.open(index)?)).collect()
    }

    pub(crate) fn extends(&self, old: Head) -> bool {
        old.is_prefix_of(&Vec::from_iter(self.entries.iter().map(Entry::hash)))
    }
}

/// `seen` is the size that the catalog last saw.
pub(crate) fn check_size(log: &LogName, size: u64, seen: u64) -> Result<()> {
    let cut =
        || format!("the log {log} has {size} entries, but the catalog has seen {seen}; restore it from your backup");
    if size < seen { Err(Error::Damaged(cut())) } else { Ok(()) }
}

impl Deref for CatalogView {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.catalog
    }
}

pub struct LogView<'a> {
    pub catalog: Arc<CatalogView>,
    pub checkpoint: Checkpoint,
    pub log: Snapshot<'a>,
}

pub struct Archive {
    pub(crate) store: Arc<dyn Reader>,
    macs: Arc<dyn MacChecker>,
    pub clock: Clock,
    /// The first log key's fingerprint, kept outside the archive: a catalog vouches only for itself.
    pub(crate) fingerprint: Digest,
    catalog: Mutex<Option<Arc<CatalogView>>>,
    /// With the checkpoint that it is of.
    pub(crate) summary: Mutex<Option<(Listed, Arc<CatalogSummary>)>>,
    /// The heads last used, by their root.
    heads: Mutex<Option<(Digest, Arc<HeadsTree>)>>,
    /// Logs' places in heads, by the heads' root. A population needs one for each day since its period began.
    pub(crate) openings: Mutex<HashMap<(Digest, LogName), HeadOpening>>,
    /// The trees that those came from, as the next control needs the same ones.
    pub(crate) trees: Mutex<HashMap<Digest, Arc<HashedHeads>>>,
    /// The trails' index last used, by its heads' root.
    pub(crate) trail_index: Mutex<Option<(Digest, Arc<crate::trail::Index>)>>,
    pub(crate) proven: Proven,
    /// For each log, the MAC's message of the last hints that were found to be true.
    true_hints: Mutex<HashMap<LogName, Digest>>,
    pub(crate) last_sign_offs: crate::sign_offs::Last,
    pub(crate) grants: Mutex<Option<Arc<Grants>>>,
    /// Who stamps the catalog's checkpoints.
    pub authority: Option<Authority>,
}

impl Archive {
    pub fn new(store: Arc<dyn Reader>, macs: Arc<dyn MacChecker>, clock: Clock, fingerprint: Digest) -> Self {
        Self {
            store,
            macs,
            clock,
            fingerprint,
            catalog: Mutex::default(),
            summary: Mutex::default(),
            heads: Mutex::default(),
            openings: Mutex::default(),
            trees: Mutex::default(),
            trail_index: Mutex::default(),
            proven: Mutex::default(),
            true_hints: Mutex::default(),
            last_sign_offs: Mutex::default(),
            grants: Mutex::default(),
            authority: None,
        }
    }

    pub fn stamped_by(self, authority: Option<Authority>) -> Self {
        Self { authority, ..self }
    }

    pub fn log(&self, name: LogName) -> Log<'_> {
        Log { store: &*self.store, archive: self, name }
    }

    /// Whether the hints beside a checkpoint are its writer's. Where that cannot be checked, they are not.
    pub(crate) fn vouches_for(&self, log: &LogName, tip: &Tip) -> bool {
        let message = tip.mac_message();
        if locked(&self.true_hints).get(log) == Some(&message) {
            return true;
        }
        let lists_key = |it: &Catalog| tip.mac.as_ref().is_none_or(|mac| it.record_key_status(&mac.key_id).is_some());
        let check = |catalog: &Catalog| self.check_mac(catalog, tip.mac.as_ref(), message).is_ok();
        let is_true = match self.held_summary().filter(|it| lists_key(it)) {
            Some(summary) => check(&summary),
            None => {
                let catalog = self.known_catalog().ok().filter(|it| lists_key(it)).or_else(|| self.catalog().ok());
                catalog.is_some_and(|catalog| check(&catalog))
            }
        };
        if is_true {
            self.remember_hints(log, message);
        }
        is_true
    }

    pub(crate) fn remember_hints(&self, log: &LogName, message: Digest) {
        locked(&self.true_hints).insert(log.clone(), message);
    }

    /// Costs one listing unless the catalog has grown.
    pub fn catalog(&self) -> Result<Arc<CatalogView>> {
        self.catalog_at(self.newest_catalog()?)
    }

    /// The catalog as it was last read, which costs nothing.
    pub fn known_catalog(&self) -> Result<Arc<CatalogView>> {
        self.held_catalog().map_or_else(|| self.catalog(), Ok)
    }

    pub(crate) fn held_catalog(&self) -> Option<Arc<CatalogView>> {
        locked(&self.catalog).clone()
    }

    pub(crate) fn newest_catalog(&self) -> Result<Listed> {
        self.log(LogName::Catalog).newest()?.ok_or_else(|| Error::Damaged("the archive has no catalog".into()))
    }

    pub(crate) fn catalog_at(&self, listed: Listed) -> Result<Arc<CatalogView>> {
        if let Some(view) = locked(&self.catalog).as_ref().filter(|view| view.key == listed.key) {
            return Ok(view.clone());
        }
        // Every entry is read, so only those hints are used for which the root vouches.
        let log = self.log(LogName::Catalog);
        let Tip { checkpoint, hints, .. } = log.tip_at(&listed)?;
        let snapshot = Snapshot::from_hints(log.clone(), checkpoint.head, hints);
        let snapshot = snapshot.map_or_else(|| log.rebuild(checkpoint.head), Ok)?;
        let ((catalog, entries), tree, key) = (self.catalog_in(&snapshot)?, snapshot.tree, listed.key);
        catalog.check_signed(&checkpoint)?;
        let (found, ours) = (catalog.first_key().fingerprint(), self.fingerprint);
        require(found == ours, || format!("the catalog's first key has the fingerprint {found}, not {ours}"))?;
        Ok(locked(&self.catalog).insert(Arc::new(CatalogView { checkpoint, entries, catalog, tree, key })).clone())
    }

    /// What the catalog's `log` says, signed or not, and its entries. Those that this process holds are not read again.
    pub(crate) fn catalog_in(&self, log: &Snapshot) -> Result<(Catalog, Vec<Entry>)> {
        let is_near = |known: &Arc<CatalogView>| log.size().checked_sub(known.head.size).is_some_and(|new| new < TILE);
        if let Some(known) = self.held_catalog().filter(is_near) {
            let new = Vec::from_iter(log.entries_at(known.head.size..log.size())?.into_iter().flatten());
            let grown = known.catalog.clone().read_on(known.tree.clone(), new.iter().map(Entry::opened));
            let is_whole = new.iter().all(|entry| entry.checked_leaf().is_ok());
            if let Some(grown) = grown.ok().filter(|it| is_whole && it.head == log.head()) {
                return Ok((grown, known.entries.iter().cloned().chain(new).collect()));
            }
        }
        let entries = log.entries()?;
        Ok((Catalog::read(entries.iter().map(Entry::opened))?, entries))
    }

    /// Every log that the catalog lists or the store holds, but for the catalog itself.
    pub fn logs(&self, catalog: &Catalog) -> Result<BTreeSet<LogName>> {
        let mut logs: BTreeSet<_> = self.controls(catalog)?.into_iter().map(LogName::Control).collect();
        logs.extend([LogName::Grants, LogName::Direct]);
        logs.extend(self.trails()?);
        Ok(logs)
    }

    pub fn trails(&self) -> Result<Vec<LogName>> {
        Ok(self.store.folders(layout::TRAIL)?.iter().filter_map(|id| format!("trail/{id}").parse().ok()).collect())
    }

    pub fn controls(&self, catalog: &Catalog) -> Result<BTreeSet<ControlId>> {
        Ok(self.stored_controls()?.into_iter().chain(Self::listed_controls(catalog)).collect())
    }

    pub(crate) fn stored_controls(&self) -> Result<Vec<ControlId>> {
        Self::controls_in(&*self.store)
    }

    pub(crate) fn controls_in(store: &dyn Reader) -> Result<Vec<ControlId>> {
        Ok(store.folders(&format!("{}control/", layout::LOGS))?.iter().filter_map(|id| id.parse().ok()).collect())
    }

    pub(crate) fn listed_controls(catalog: &Catalog) -> impl Iterator<Item = ControlId> {
        catalog.logs.iter().filter_map(|created| match &created.log {
            LogName::Control(id) => Some(id.clone()),
            _ => None,
        })
    }

    /// A log at its newest checkpoint, unchecked, with a catalog that is of the same moment. `None` if it has none.
    pub fn view(&self, name: &LogName) -> Result<Option<LogView<'_>>> {
        loop {
            // Read first, so that it pins nothing that the log, as read, lacks.
            let catalog = self.catalog()?;
            let Some((checkpoint, log)) = self.log(name.clone()).snapshot()? else {
                return self.check_length(&catalog, name, 0).map(|()| None);
            };
            if catalog.keys() == self.catalog()?.keys() {
                return Ok(Some(LogView { catalog, checkpoint, log }));
            }
        }
    }

    /// As [`Archive::view`], if a key that may vouch for the log has signed it and it is not cut short.
    pub fn signed(&self, name: &LogName) -> Result<Option<LogView<'_>>> {
        self.view(name)?.map(|view| self.check_view(&view).map(|()| view)).transpose()
    }

    /// As [`Archive::signed`], if it extends `old`.
    pub(crate) fn signed_since(&self, name: &LogName, old: Head) -> Result<Option<LogView<'_>>> {
        let Some(view) = self.signed(name)? else { return Ok(None) };
        Ok(view.log.extends(old)?.then_some(view))
    }

    pub fn check_view(&self, LogView { catalog, checkpoint, log }: &LogView) -> Result<()> {
        self.check_signer(catalog, &log.log.name, checkpoint)?;
        self.check_length(catalog, &log.log.name, log.size())
    }

    pub fn check_signer(&self, catalog: &Catalog, log: &LogName, checkpoint: &Checkpoint) -> Result<()> {
        match catalog.signer_of(log, checkpoint).map_err(|doubt| doubt.about(log))? {
            KeyStatus::Retired { by, .. } if self.pinned(catalog, log, by)? != Some(checkpoint.head) => {
                Err(beyond_limit(log))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_length(&self, catalog: &Catalog, log: &LogName, size: u64) -> Result<()> {
        let created = catalog.logs.iter().find(|created| created.log == *log).map(|created| created.head);
        check_size(log, size, self.last_pinned(catalog, log)?.or(created).map_or(0, |head| head.size))
    }

    pub(crate) fn last_pinned(&self, catalog: &Catalog, log: &LogName) -> Result<Option<Head>> {
        // Lost heads are a finding, but no reason to stop sealing and reading every log.
        Ok(unless_damaged(self.pinned_below(catalog, log, catalog.head.size))?.flatten())
    }

    /// The log's head in the last heads of a catalog of `size` entries.
    pub(crate) fn pinned_below(&self, catalog: &Catalog, log: &LogName, size: u64) -> Result<Option<Head>> {
        catalog.last_pin(size).map_or(Ok(None), |index| self.pinned(catalog, log, index))
    }

    /// The heads that the catalog's entry `index` pins.
    pub fn heads(&self, catalog: &Catalog, index: u64) -> Result<Arc<HeadsTree>> {
        let root = catalog.heads_at(index).map(|heads| heads.root).unwrap_or_default();
        if let Some((_, tree)) = locked(&self.heads).as_ref().filter(|(cached, _)| *cached == root) {
            return Ok(tree.clone());
        }
        let tree = Arc::new(self.read_heads(catalog, index)?);
        *locked(&self.heads) = Some((root, tree.clone()));
        Ok(tree)
    }

    pub(crate) fn read_heads(&self, catalog: &Catalog, index: u64) -> Result<HeadsTree> {
        self.read_heads_as(catalog, index, |tree| tree, HeadsTree::root)
    }

    /// In a form that may know its root, as to hash a tree takes far longer than to read it.
    pub(crate) fn read_heads_as<T>(
        &self,
        catalog: &Catalog,
        index: u64,
        form: fn(HeadsTree) -> T,
        root_of: fn(&T) -> Digest,
    ) -> Result<T> {
        let damaged = || Error::Damaged(format!("the heads of catalog entry {index} are missing or changed"));
        let Heads { root, trails, .. } = catalog.heads_at(index).ok_or_else(damaged)?;
        let tree = self.log(LogName::Catalog).read::<HeadsTree>(&layout::heads_key(root))?;
        // The root covers only a log's first pin, and new heads would take over a second.
        let tree = tree.filter(|tree| BTreeSet::from_iter(tree.logs.iter().map(|it| &it.log)).len() == tree.logs.len());
        let tree = tree.filter(|tree| trails.is_none_or(|it| it == tree.trails_digest())).map(form);
        tree.filter(|tree| root_of(tree) == root).ok_or_else(damaged)
    }

    pub fn pinned(&self, catalog: &Catalog, log: &LogName, index: u64) -> Result<Option<Head>> {
        Ok(self.heads(catalog, index)?.get(log).map(|pinned| pinned.head))
    }

    pub fn get(&self, object: &ObjectRef) -> Result<Option<Vec<u8>>> {
        self.store.get_one(object.into())
    }

    /// As [`Archive::get`] for each, all at once.
    pub fn get_all<'a>(&self, objects: impl IntoIterator<Item = &'a ObjectRef>) -> Vec<Result<Option<Vec<u8>>>> {
        self.store.get_many(&objects.into_iter().map(Want::from).collect::<Vec<_>>())
    }

    pub fn shadowed_among(&self, keys: &[&str]) -> Option<Result<Vec<Shadowed>>> {
        self.store.shadowed_among(keys)
    }

    /// Whether reading waits for the network: see [`crate::overlap`].
    pub fn is_remote(&self) -> bool {
        self.store.is_remote()
    }

    /// How to make many reads.
    pub(crate) fn requests(&self) -> Overlap {
        overlap::requests(self.is_remote())
    }

    pub fn replica_use(&self) -> Option<ReplicaUse> {
        self.store.replica_use()
    }

    /// An object's bytes, if they are the ones that were sealed.
    pub fn get_sealed(&self, object: &ObjectRef) -> Result<Vec<u8>> {
        let bytes = self.get(object)?.filter(|bytes| Digest::of(bytes) == object.sha256);
        bytes.ok_or_else(|| Error::Damaged(format!("{} is missing or is not what was sealed", object.key)))
    }

    /// An object as it is now, for a verifier to judge.
    pub fn found(read: Result<Option<Vec<u8>>>) -> Found {
        match read {
            Ok(Some(bytes)) => Found::Text(String::from_utf8_lossy(&bytes).into_owned()),
            Ok(None) => Found::Missing,
            Err(error) => Found::Unavailable(error.to_string()),
        }
    }

    pub fn check_mac(&self, catalog: &Catalog, mac: Option<&Mac>, message: Digest) -> Result<KeyStatus, Doubt> {
        let mac = mac.ok_or_else(|| Doubt::Failed("it has no MAC".into()))?;
        let unlisted =
            || Doubt::Failed(format!("its MAC names the key {:?}, which the catalog does not list", mac.key_id));
        let status = catalog.record_key_status(&mac.key_id).ok_or_else(unlisted)?;
        let matches = self.macs.verify_mac(&mac.key_id, message, mac.value);
        require(matches.map_err(|error| Doubt::Unchecked(error.to_string()))?, || "its MAC does not match".into())?;
        Ok(status)
    }

    pub(crate) fn check_signature(&self, catalog: &Catalog, signed: Option<(Signature, Digest)>) -> Result<(), Doubt> {
        let (signature, message) =
            signed.ok_or_else(|| Doubt::Failed("its signature is missing or malformed".into()))?;
        self.check_mac(catalog, Some(&Mac { key_id: signature.key_id, value: signature.value }), message).map(drop)
    }
}
