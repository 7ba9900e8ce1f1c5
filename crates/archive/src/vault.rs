//! The writing view of an archive.

use std::{
    ops::Deref,
    sync::{Arc, Mutex},
};

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use tickmark_evidence::{
    Digest, LogName, Time,
    catalog::{Catalog, Keys, LogCreated, Rotation, Settings, SigningKey, rotation_statement},
    checkpoint::Checkpoint,
    entry::{Body, Entry},
    merkle::Head,
    verdict::require,
};

use crate::{
    Archive, CatalogView, Clock, Error, LogWriter, Result, Snapshot,
    keys::{Keyring, Named},
    overlap, random,
    stamp::Authority,
    store::Store,
    watch::Watch,
    writer,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Records,
    Logs,
    Trail,
}

pub struct Vault {
    archive: Archive,
    pub store: Arc<dyn Store>,
    pub keys: Arc<dyn Keyring>,
    pub watch: Arc<Watch>,
    /// A person has vouched for what retired keys left in the log that it writes.
    pub(crate) adopts_retired: bool,
    /// When it last found that no log had changed.
    pub(crate) idle_at: Mutex<Time>,
}

impl Deref for Vault {
    type Target = Archive;

    fn deref(&self) -> &Archive {
        &self.archive
    }
}

pub(crate) fn sign_head(
    keys: &dyn Keyring,
    catalog: &Catalog,
    key: &SigningKey,
    log: &LogName,
    head: Head,
) -> Result<Checkpoint> {
    let sign = |text: &[u8]| keys.sign(&key.key_id, text);
    let checkpoint = Checkpoint::sign(&catalog.origin(log), head, catalog.archive(), &key.public_key, sign)?;
    // A checkpoint is for ever, so one that a swapped key file signed must never be stored.
    if !checkpoint.is_signed_by(&key.public_key) {
        return Err(Error::Key(format!("the key {} is not the one that the catalog names; restore it", key.key_id)));
    }
    Ok(checkpoint)
}

impl Vault {
    pub fn new(store: Arc<dyn Store>, keys: Arc<dyn Keyring>, clock: Clock, fingerprint: Digest) -> Self {
        Self {
            archive: Archive::new(store.clone(), keys.clone(), clock, fingerprint),
            watch: Watch::new(store.clone()),
            store,
            keys,
            adopts_retired: false,
            idle_at: Mutex::default(),
        }
    }

    pub fn watched_by(self, watch: Arc<Watch>) -> Self {
        Self { watch, ..self }
    }

    pub fn stamped_by(self, authority: Option<Authority>) -> Self {
        Self { archive: self.archive.stamped_by(authority), ..self }
    }

    /// Makes the catalog of a new archive, and the keys that are not named.
    pub fn create_with(
        store: Arc<dyn Store>,
        keys: Arc<dyn Keyring>,
        clock: Clock,
        settings: &Settings,
        named: Named,
    ) -> Result<Self> {
        clock.check_against(&*store)?;
        let first = named.filled(&*keys, None, &Purpose::ALL)?;
        let now = clock.now();
        let vault = Self::new(store, keys, clock, first.logs.public_key.fingerprint());
        let mut entries = [Entry::new(settings, random()?, now), Entry::new(&first, random()?, now)];
        let catalog = Catalog::read(entries.iter().map(Entry::opened))?;
        let mut log = Snapshot::empty(vault.log(LogName::Catalog));
        if writer::commit(&vault, &catalog, &mut log, &mut entries)? < entries.len() {
            return Err(Error::Damaged("this store already holds an archive".into()));
        }
        writer::sign(&vault, &catalog, &log, &|| ())?;
        Ok(vault)
    }

    /// For all but a run's own objects.
    pub fn retain_until(&self, catalog: &Catalog) -> Time {
        crate::retention::horizon(catalog, self.clock.now())
    }

    /// Appends what `plan` returns, and answers once a durable checkpoint covers it.
    ///
    /// `plan` sees every entry below the index that its own would take. If another writer gets there first it is asked
    /// again, and by then some of its entries may be in the log.
    pub fn append<E: From<Error>>(
        &self,
        name: &LogName,
        plan: impl FnMut(&LogWriter) -> Result<Vec<Entry>, E>,
    ) -> Result<Option<Checkpoint>, E> {
        Ok(self.appended(name, plan)?.0)
    }

    /// As [`Vault::append`], and gives the log at that checkpoint too.
    pub fn appended<E: From<Error>>(
        &self,
        name: &LogName,
        mut plan: impl FnMut(&LogWriter) -> Result<Vec<Entry>, E>,
    ) -> Result<(Option<Checkpoint>, Snapshot<'_>), E> {
        let mut writer = LogWriter::open(self, name.clone())?;
        loop {
            let mut entries = plan(&writer)?;
            if writer.commit(&mut entries)? == entries.len() {
                break;
            }
            let before = writer.snapshot.size();
            writer.catch_up()?;
            if writer.snapshot.size() == before {
                return Err(Error::Damaged(format!("{} is taken, and unreadable", name.entry_key(before))).into());
            }
        }
        let checkpoint = writer.settle()?;
        if let Some(checkpoint) = checkpoint.as_ref().filter(|_| *name != LogName::Catalog) {
            self.register(&writer.catalog, name, checkpoint.head)?;
        }
        Ok((checkpoint, writer.snapshot))
    }

    /// A rotation that crashed after its commit has retired the keys, though no checkpoint says so yet.
    pub(crate) fn settled_catalog(&self) -> Result<Arc<CatalogView>> {
        let next = |size| self.store.get(&LogName::Catalog.entry_key(size), None);
        let known = self.known_catalog()?.head.size;
        let (catalog, after_known) = overlap::both(self.store.is_remote(), || self.catalog(), || next(known));
        let catalog = catalog?;
        let waiting = if catalog.head.size == known { after_known? } else { next(catalog.head.size)? };
        if waiting.is_none() {
            return Ok(catalog);
        }
        self.settle(&LogName::Catalog)?;
        self.catalog()
    }

    /// Has a valid checkpoint cover all that is committed, unless the log is damaged.
    pub(crate) fn settle(&self, log: &LogName) -> Result<()> {
        unless_damaged(self.append(log, |_| Ok(Vec::new()))).map(drop)
    }

    pub fn append_one(&self, name: &LogName, body: &impl Body) -> Result<Option<Checkpoint>> {
        self.append(name, |writer| Ok(vec![writer.entry(body)?]))
    }

    fn register(&self, catalog: &Catalog, name: &LogName, head: Head) -> Result<()> {
        let lists = |catalog: &Catalog| catalog.logs.iter().any(|created| created.log == *name);
        if !lists(catalog) {
            let created = LogCreated { log: name.clone(), head };
            self.append(&LogName::Catalog, |writer| -> Result<_> {
                Ok(if lists(&writer.catalog) { Vec::new() } else { vec![writer.entry(&created)?] })
            })?;
        }
        Ok(())
    }

    /// Takes the named keys, and makes new ones for the other `purposes`. Old keys stay, to check what they made.
    pub fn rotate_to(&self, named: Named, purposes: &[Purpose]) -> Result<Keys> {
        self.settle_all()?;
        let catalog = self.catalog()?;
        named.check(&*self.keys, Some(&catalog))?;
        let old = catalog.keys();
        let mut new = named.filled(&*self.keys, Some(old), purposes)?;
        self.append(&LogName::Catalog, |writer| -> Result<_> {
            let heads = self.store_heads(writer)?;
            let statement =
                rotation_statement(writer.catalog.archive(), writer.snapshot.head(), &new.logs.public_key, &heads);
            let sign =
                |key: &SigningKey| self.keys.sign(&key.key_id, statement.as_bytes()).map(|der| BASE64.encode(der));
            new.rotation = Some(Rotation { heads, old_signature: sign(&old.logs)?, new_signature: sign(&new.logs)? });
            let entry = writer.entry(&new)?;
            // An invalid rotation would close the catalog for good, so it is read back before it is committed.
            let (entries, expected) = (writer.snapshot.entries()?, catalog.key_history().len() + 1);
            Catalog::read(entries.iter().chain([&entry]).map(Entry::opened))
                // Or this one would revive what the other has retired.
                .and_then(|read| require(read.key_history().len() == expected, || "the keys have changed".into()))
                .map_err(|why| Error::Key(format!("no key was rotated; another rotation may be running ({why})")))?;
            Ok(vec![entry])
        })?;
        // What the old key signed between the pinning and the commit needs the new key's signature.
        self.settle_all()?;
        Ok(new)
    }

    pub(crate) fn settle_all(&self) -> Result<()> {
        let logs = self.logs(&*self.catalog()?)?.into_iter().filter(|log| !matches!(log, LogName::Trail(_)));
        [LogName::Catalog].into_iter().chain(logs).try_for_each(|log| self.settle(&log))
    }
}

/// For work on every log, which one damaged log must not stop.
pub(crate) fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Damaged(_)) => Ok(None),
        result => result.map(Some),
    }
}
