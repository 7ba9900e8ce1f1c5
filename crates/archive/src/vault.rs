//! The writing view of an archive.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    sync::{Arc, Mutex},
};

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use tickmark_evidence::{
    ControlId, Digest, LogName, Time,
    catalog::{Catalog, Keys, LogCreated, Rotation, Settings, SigningKey, rotation_statement},
    checkpoint::Checkpoint,
    definition::Definition,
    entry::{Body, Entry},
    merkle::Head,
    verdict::require,
};

use crate::{
    Archive, CatalogSummary, CatalogView, Clock, Error, LogWriter, Result, Snapshot,
    keys::{Keyring, Named},
    overlap, random, registry,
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
    pub(crate) registry: Mutex<registry::Known>,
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
            registry: Mutex::default(),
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
        vault.store_summary_of(&catalog, &entries, 0)?;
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
        plan: impl FnMut(&LogWriter) -> Result<Vec<Entry>, E>,
    ) -> Result<(Option<Checkpoint>, Snapshot<'_>), E> {
        let (checkpoint, writer) = self.write(name, plan)?;
        if let Some(checkpoint) = checkpoint.as_ref().filter(|_| *name != LogName::Catalog) {
            self.register(&writer.catalog, &[LogCreated { log: name.clone(), head: checkpoint.head }])?;
        }
        self.keep_summaries(writer.has_announced);
        Ok((checkpoint, writer.snapshot))
    }

    /// Seals each definition that is not its control's latest. They share one announcement and one append to the catalog.
    ///
    /// A crash leaves some sealed, and their logs unlisted until this is called again or they grow.
    pub fn define_all(&self, definitions: &[&Definition]) -> Result<()> {
        let (catalog, log) = (self.settled_summary()?, |id: &ControlId| LogName::Control(id.clone()));
        let given = BTreeMap::from_iter(definitions.iter().map(|it| (&it.control_id, *it)));
        let place = |it: &&Definition| self.log(log(&it.control_id)).newest_size();
        let places = definitions.iter().map(|it| &it.control_id).zip(self.requests().try_map(definitions, place)?);
        self.announce(&catalog, &Vec::from_iter(places))?;
        let define = |id: &ControlId| -> Result<_> {
            let written = self.write(&log(id), |writer| -> Result<_> {
                let schedule = writer.snapshot.schedule()?;
                given
                    .get(id)
                    .filter(|it| schedule.latest() != Some(**it))
                    .map(|it| writer.entry(*it))
                    .into_iter()
                    .collect()
            });
            let written = if given.contains_key(id) { Some(written?) } else { unless_damaged(written)? };
            Ok(written.and_then(|(checkpoint, _)| Some(LogCreated { log: log(id), head: checkpoint?.head })))
        };
        let unlisted = self.stored_controls()?.into_iter().filter(|id| !catalog.lists(&log(id)));
        let controls = BTreeSet::from_iter(unlisted.chain(given.keys().map(|id| (*id).clone())));
        let created = overlap::batches(self.is_remote()).try_map(&Vec::from_iter(controls), define)?;
        self.register(&catalog, &Vec::from_iter(created.into_iter().flatten()))?;
        if !definitions.is_empty() {
            self.keep_summaries(true);
        }
        Ok(())
    }

    /// Stores what this process had to work out, for the next. They only save work, so no append fails for them.
    fn keep_summaries(&self, has_announced: bool) {
        let keep = || -> Result<()> {
            if has_announced {
                self.routing()?;
            }
            let catalog = self.known_summary()?;
            self.store_routing(&catalog).and_then(|()| self.store_summary(&catalog))
        };
        if let Err(error) = keep() {
            tracing::warn!("it is sealed, but a summary is not stored, so the next run reads more: {error}");
        }
    }

    fn write<E: From<Error>>(
        &self,
        name: &LogName,
        mut plan: impl FnMut(&LogWriter) -> Result<Vec<Entry>, E>,
    ) -> Result<(Option<Checkpoint>, LogWriter<'_>), E> {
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
        Ok((writer.settle()?, writer))
    }

    /// A rotation that crashed after its commit has retired the keys, though no checkpoint says so yet.
    pub(crate) fn settled_summary(&self) -> Result<Arc<CatalogSummary>> {
        let next = |size| self.store.get(&LogName::Catalog.entry_key(size), None);
        let known = self.known_summary()?.head.size;
        let (catalog, after_known) = overlap::both(self.store.is_remote(), || self.summary(), || next(known));
        let catalog = catalog?;
        let waiting = if catalog.head.size == known { after_known? } else { next(catalog.head.size)? };
        if waiting.is_none() {
            return Ok(catalog);
        }
        self.settle(&LogName::Catalog)?;
        self.summary()
    }

    pub(crate) fn settled_catalog(&self) -> Result<Arc<CatalogView>> {
        self.settled_summary()?;
        self.catalog()
    }

    /// Has a valid checkpoint cover all that is committed, unless the log is damaged.
    pub(crate) fn settle(&self, log: &LogName) -> Result<()> {
        unless_damaged(self.append(log, |_| Ok(Vec::new()))).map(drop)
    }

    pub fn append_one(&self, name: &LogName, body: &impl Body) -> Result<Option<Checkpoint>> {
        self.append(name, |writer| Ok(vec![writer.entry(body)?]))
    }

    /// Has the catalog list those that it does not.
    fn register(&self, catalog: &CatalogSummary, logs: &[LogCreated]) -> Result<()> {
        if logs.iter().all(|it| catalog.lists(&it.log)) {
            return Ok(());
        }
        let plan = |writer: &LogWriter| -> Result<Vec<Entry>> {
            let listed = BTreeSet::from_iter(writer.whole_catalog()?.0.logs.into_iter().map(|it| it.log));
            logs.iter().filter(|it| !listed.contains(&it.log)).map(|it| writer.entry(it)).collect()
        };
        self.append(&LogName::Catalog, plan).map(drop)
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
            let ((whole, _), expected) = (writer.whole_catalog()?, catalog.key_history().len() + 1);
            whole
                .read_on(writer.snapshot.tree.clone(), [entry.opened()])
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
