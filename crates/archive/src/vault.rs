//! The writing view of an archive.

use std::{
    collections::BTreeMap,
    ops::Deref,
    sync::{Arc, Mutex},
};

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use tickmark_evidence::{
    Digest, LogName, Time, canonical,
    catalog::{Catalog, Heads, Keys, LogCreated, Rotation, Settings, SigningKey, rotation_statement},
    checkpoint::Checkpoint,
    entry::{Body, Entry},
    heads::{HeadsTree, Pinned},
    layout,
    merkle::Head,
    time::{DAY, MINUTE},
    verdict::require,
};

use crate::{
    Archive, CatalogView, Clock, Error, LogWriter, RESET_ADVICE, Result, Snapshot,
    keys::{Keyring, Named},
    locked, overlap, random,
    stamp::Authority,
    store::{Object, Store},
    writer,
};

/// Every proof carries the whole catalog, so past this many heads in a day readers wait [`HEADS_PAUSE`] for the next.
const PROMPT_HEADS_A_DAY: usize = 24;
const HEADS_PAUSE: i64 = 30 * MINUTE;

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
    /// A person has vouched for what retired keys left in the log that it writes.
    pub(crate) adopts_retired: bool,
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
            store,
            keys,
            adopts_retired: false,
        }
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
    fn settle(&self, log: &LogName) -> Result<()> {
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

    /// Pins every log's head, and gives the catalog's checkpoint, which then pins the whole archive.
    pub fn seal_heads(&self) -> Result<Checkpoint> {
        self.seal_heads_by(|writer, heads| writer.entry(&heads))
    }

    pub(crate) fn seal_heads_by(&self, entry: impl Fn(&LogWriter, Heads) -> Result<Entry>) -> Result<Checkpoint> {
        self.finish_rotation()?;
        // An entry that a crash left without its checkpoint would look dated back once these heads lacked it.
        let logs: Vec<_> = self.controls(&*self.catalog()?)?.into_iter().map(LogName::Control).collect();
        let waiting = self.requests().try_map(&logs, |log| self.log(log.clone()).has_waiting_entry())?;
        logs.iter().zip(waiting).filter(|(_, is_waiting)| *is_waiting).try_for_each(|(log, _)| self.settle(log))?;
        let checkpoint =
            self.append(&LogName::Catalog, |writer| Ok::<_, Error>(vec![entry(writer, self.store_heads(writer)?)?]))?;
        let checkpoint = checkpoint.ok_or_else(|| Error::Damaged("the catalog is empty".into()))?;
        if let Err(error) = self.stamp(&checkpoint) {
            tracing::warn!("the heads are sealed, but their checkpoint is not stamped: {error}");
        }
        Ok(checkpoint)
    }

    /// Seals the heads unless that was done within a day.
    pub fn seal_heads_if_due(&self) -> Result<()> {
        let is_due = |catalog: Arc<CatalogView>| {
            let since = catalog.last_heads().map_or(catalog.key_history()[0].sealed_at, |heads| heads.at);
            since.plus(DAY) <= self.clock.now()
        };
        if let Some(heads) = self.known_catalog()?.last_heads().filter(|it| self.clock.now().plus(DAY) < it.at) {
            tracing::warn!(
                "the archive is dated {}, ahead of this clock, so runs count as sealed late; {RESET_ADVICE}",
                heads.at
            );
        }
        if is_due(self.known_catalog()?) && is_due(self.catalog()?) { self.seal_heads().map(drop) } else { Ok(()) }
    }

    /// As [`Vault::seal_heads`], for readers. Those who ask too often get the catalog as it is.
    pub fn seal_heads_on_request(&self) -> Result<Checkpoint> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = locked(&TURN);
        let (catalog, now) = (self.catalog()?, self.clock.now());
        let within = |seconds| {
            let recent = catalog.pins.iter().filter(|(_, it)| it.is_some_and(|it| now < it.at.plus(seconds)));
            recent.filter_map(|(index, _)| catalog.timely_heads(*index)).count()
        };
        if within(DAY) >= PROMPT_HEADS_A_DAY && within(HEADS_PAUSE) > 0 {
            return Ok(catalog.checkpoint.clone());
        }
        self.seal_heads()
    }

    /// For the `writer` of the catalog. The logs are read after all the heads before its entry, so none shrinks in these.
    fn store_heads(&self, writer: &LogWriter) -> Result<Heads> {
        // Its catalog is the last checkpoint's, which another writer's entries may have passed.
        let catalog = match writer.snapshot.head() == writer.catalog.head {
            true => Catalog::clone(&writer.catalog),
            false => Catalog::read(writer.snapshot.entries()?.iter().map(Entry::opened))?,
        };
        let now = self.clock.now();
        // No entry is dated before the last heads, so heads that followed a clock back would let entries follow it too.
        let at = catalog.last_heads().map_or(now, |last| now.max(last.at));
        let mut heads: BTreeMap<_, _> = catalog.logs.iter().map(|it| (it.log.clone(), it.head)).collect();
        for (index, _) in catalog.pins.iter().rev() {
            if let Some(last) = unless_damaged(self.heads(&catalog, *index))? {
                heads.extend(last.logs.iter().map(|it| (it.log.clone(), it.head)));
                break;
            }
        }
        let (logs, mut damaged_trails) = (Vec::from_iter(self.logs(&catalog)?), 0);
        let read = |log: &LogName| unless_damaged(self.head_after(&catalog, log, heads.get(log).copied()));
        let read = self.requests().try_map(&logs, read)?;
        for (log, head) in logs.into_iter().zip(read) {
            // A log that is damaged, cut or rewritten keeps its old head, or pinning would launder it.
            match head {
                Some(head) => heads.extend(head.map(|head| (log, head))),
                None => damaged_trails += u64::from(matches!(log, LogName::Trail(_))),
            }
        }
        let pinned = heads.into_iter().map(|(log, head)| Ok(Pinned { log, head, salt: random()? }));
        let tree = HeadsTree { logs: pinned.collect::<Result<_>>()? };
        let (root, text) = (tree.root(), canonical::to_string(&tree));
        let object = Object { key: &layout::heads_key(root), bytes: text.as_bytes() };
        self.store.create(&[object], self.retain_until(&catalog))?;
        Ok(Heads { at, root, trails: Some(tree.trails_digest()), damaged_trails, reset_from: None })
    }

    fn head_after(&self, catalog: &Catalog, log: &LogName, old: Option<Head>) -> Result<Option<Head>> {
        if let LogName::Trail(_) = log {
            if self.log(log.clone()).tip()?.map(|tip| tip.checkpoint.head) == old {
                return Ok(None);
            }
            let hashes: Vec<_> = self.trail(catalog, log)?.iter().map(Entry::hash).collect();
            return match old.is_none_or(|old| old.is_prefix_of(&hashes)) {
                true => Ok(Some(Head::of(&hashes))),
                false => Err(Error::Damaged(format!("{log} does not extend its pinned head"))),
            };
        }
        let Some((checkpoint, snapshot)) = self.log(log.clone()).snapshot()? else { return Ok(None) };
        self.check_signer(catalog, log, &checkpoint)?;
        Ok(old.map_or(Ok(true), |old| snapshot.extends(old))?.then_some(checkpoint.head))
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
