//! An archive opened for reading, with what its readers share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tickmark_archive::{
    Archive, Clock, Grants, Outlines,
    existing::Existing,
    index::Index,
    keys::{Keyring, is_in_kms, kms},
    retention::Locks,
    store::Store,
    trail::TrailWriter,
    watch::Watch,
};
use tickmark_evidence::{Digest, Time, catalog::Settings, entry::Mac, verdict::Doubt};

use crate::{Error, Result, evidence::Suspects, known::KnownControls, needs::KeptNeeds, search::Indexer, trail::Queue};

pub struct Sources {
    pub archive: Archive,
    pub index: Arc<dyn Index>,
    pub watch: Arc<Watch>,
    pub existing: Option<Existing>,
    /// `None` on a folder.
    pub locks: Option<Arc<dyn Locks>>,
    pub clock: Clock,
    /// These two write trails, and nothing else.
    pub store: Arc<dyn Store>,
    pub keys: Arc<dyn Keyring>,
}

pub struct Library {
    pub(crate) archive: Archive,
    pub(crate) index: Arc<dyn Index>,
    pub(crate) watch: Arc<Watch>,
    pub(crate) existing: Option<Existing>,
    pub(crate) locks: Option<Arc<dyn Locks>>,
    pub(crate) clock: Clock,
    pub(crate) outlines: Outlines,
    pub(crate) known: KnownControls,
    pub(crate) needs: KeptNeeds,
    pub(crate) suspects: Suspects,
    pub(crate) indexer: Indexer,
    pub(crate) trail: Queue,
    /// Write the trails that hold the samples, by their label.
    pub(crate) draws: Mutex<HashMap<String, TrailWriter>>,
    store: Arc<dyn Store>,
    keys: Arc<dyn Keyring>,
}

impl Library {
    pub fn new(Sources { archive, index, watch, existing, locks, clock, store, keys }: Sources) -> Arc<Self> {
        Arc::new(Self {
            archive,
            index,
            watch,
            existing,
            locks,
            outlines: Outlines::default(),
            known: KnownControls::default(),
            needs: KeptNeeds::default(),
            suspects: Suspects::default(),
            indexer: Indexer::default(),
            trail: Queue::default(),
            draws: Mutex::default(),
            clock,
            store,
            keys,
        })
    }

    pub(crate) fn trail_writer(&self, label: &str) -> TrailWriter {
        TrailWriter::new(self.store.clone(), self.keys.clone(), self.clock.clone(), label)
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    /// The archive's name, which starts every origin, and the company's settings.
    pub fn company(&self) -> Result<(String, Settings)> {
        let catalog = self.archive.catalog()?;
        Ok((catalog.archive().into(), catalog.settings().clone()))
    }

    /// Damage to the grants is no verdict on the evidence that was asked for, nor a stranger's business.
    pub fn grants(&self) -> Result<Arc<Grants>> {
        self.archive.grants().map_err(|cause| Error::unavailable("access cannot be checked", cause))
    }

    /// Whether a records key, which only the emitter holds, made this MAC.
    pub fn is_emitters(&self, mac: &Mac, message: Digest) -> Result<bool> {
        match self.archive.check_mac(&*self.archive.catalog()?, Some(mac), message) {
            Err(doubt @ Doubt::Unchecked(_)) => Err(doubt.into()),
            checked => Ok(checked.is_ok()),
        }
    }

    pub fn has_existing(&self) -> bool {
        self.existing.is_some()
    }

    pub fn has_locks(&self) -> bool {
        self.locks.is_some()
    }

    /// Whether reading waits for no network.
    pub fn is_local(&self) -> bool {
        self.locks.is_none() && self.index.file().is_some()
    }

    /// Reads what every request needs.
    pub fn check_ready(&self) -> Result<()> {
        let reads = self.archive.catalog().and_then(|_| self.archive.grants());
        reads.map(drop).map_err(|cause| Error::unavailable("the archive does not answer", cause))
    }

    /// Every answer needs the trail's key, and every record its own.
    pub fn check_keys(&self) -> Result<()> {
        let catalog = self.archive.known_catalog()?;
        let checked = match catalog.keys() {
            keys if is_in_kms(&keys.trail.key_id) => kms()?.check_signing(&keys.trail.key_id),
            keys if is_in_kms(&keys.records) => kms()?.check_answering(&keys.records),
            _ => Ok(()),
        };
        checked.map_err(|cause| Error::unavailable("the keys cannot be used", cause))
    }
}
