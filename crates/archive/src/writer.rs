//! Appending to one log. Running and recovering are one path: a writer first adopts whatever others have committed.

use std::sync::{Arc, OnceLock};

use tickmark_evidence::{
    LogName, Time, canonical,
    catalog::Catalog,
    checkpoint::Checkpoint,
    definition::Definition,
    entry::{Body, Entry, Leaf, Mac},
    merkle::TILE,
    verdict::Doubt,
};

use crate::{
    CatalogSummary, Error, Log, Result, Snapshot, Vault,
    keys::{is_in_kms, map_at_once},
    log::{Tile, Tip, root_of},
    overlap, random,
    store::Object,
    watch::Notice,
};

pub struct LogWriter<'a> {
    vault: &'a Vault,
    pub catalog: Arc<CatalogSummary>,
    /// Everything committed, whether or not a checkpoint covers it yet.
    pub snapshot: Snapshot<'a>,
    /// The newest checkpoint, if it needs no new signature.
    covered: Option<Checkpoint>,
    /// The size up to which tiles and starts are stored.
    copied: u64,
    /// Another writer's last entry, which that writer may not have made durable.
    adopted: Option<(String, Vec<u8>)>,
    now: Time,
    /// The size at which a reset of the clock pinned the log, if its last entry was then dated ahead.
    reset_at: Option<u64>,
    notice: Option<Notice>,
    /// Whether it has committed or adopted a definition.
    pub(crate) has_announced: bool,
}

/// What a writer starts from.
struct Start {
    tip: Option<Tip>,
    /// Read after the tip was stored, so that it has every key that the tip may have used.
    catalog: Arc<CatalogSummary>,
    /// An index at which there was no entry.
    free: Option<u64>,
}

impl Start {
    fn read(vault: &Vault, log: &Log) -> Result<Self> {
        let (waits, newest) = (vault.store.is_remote(), log.newest()?);
        let size = newest.as_ref().and_then(|it| log.name.checkpoint_size(&it.key)).unwrap_or(0);
        let tip = || newest.as_ref().map(|newest| log.tip_at(newest)).transpose();
        let next = || vault.store.get(&log.name.entry_key(size), None);
        let catalog = || if log.name == LogName::Catalog { vault.summary() } else { vault.settled_summary() };
        let (catalog, (tip, next)) = overlap::both(waits, catalog, || overlap::both(waits, tip, next));
        Ok(Self { catalog: catalog?, tip: tip?, free: next?.is_none().then_some(size) })
    }
}

impl<'a> LogWriter<'a> {
    pub(crate) fn open(vault: &'a Vault, name: LogName) -> Result<Self> {
        let log = vault.log(name.clone());
        let Start { tip, catalog, free } = Start::read(vault, &log)?;
        crate::store::check_mode(&*vault.store, catalog.settings())?;
        vault.clock.check_against(&*vault.store)?;
        let (pinning, snapshot, now) = (catalog.clone(), Snapshot::empty(log.clone()), vault.clock.now());
        let mut writer = Self {
            vault,
            catalog,
            snapshot,
            covered: None,
            copied: 0,
            adopted: None,
            now,
            reset_at: None,
            notice: None,
            has_announced: false,
        };
        if let Some(tip) = tip {
            let checkpoint = &tip.checkpoint;
            match vault.check_signer(&writer.catalog, &name, checkpoint) {
                Ok(()) => writer.covered = Some(checkpoint.clone()),
                Err(error) => match writer.catalog.signer_of(&name, checkpoint) {
                    Ok(key) if vault.may_adopt(key) => {}
                    Ok(_) if let Error::Damaged(why) = &error => {
                        return Err(Error::Damaged(why.clone() + &writer.remedy()));
                    }
                    _ => return Err(error),
                },
            }
            writer.copied = checkpoint.head.size;
            writer.snapshot = log.snapshot_of(tip)?;
        }
        // The log was not read after the catalog, so it is cut short only if a further look finds no more.
        let size = writer.snapshot.size();
        if free != Some(size) || pinning.check_length(&name, size).is_err() {
            writer.catch_up()?;
            pinning.check_length(&name, writer.snapshot.size())?;
        }
        if writer.snapshot.sealed_at().is_some_and(|last| now < last) && vault.is_reset(&pinning, &writer.snapshot)? {
            writer.reset_at = Some(writer.snapshot.size());
        }
        Ok(writer)
    }

    fn name(&self) -> &LogName {
        &self.snapshot.log.name
    }

    fn remedy(&self) -> String {
        let command = format!("tickmark checkpoint --adopt-retired {}", self.name());
        format!("; if an emitter crashed during a rotation, and no key has leaked, run `{command}`")
    }

    pub(crate) fn catch_up(&mut self) -> Result<()> {
        loop {
            let key = self.name().entry_key(self.snapshot.size());
            let Some(bytes) = self.vault.store.get(&key, None)? else { return Ok(()) };
            self.catalog = self.vault.summary()?;
            match self.vouch_for(&bytes) {
                Ok(entry) => self.snapshot.push(&entry)?,
                Err(Doubt::Unchecked(why)) => return Err(Error::Key(why)),
                Err(Doubt::Failed(why)) => {
                    return Err(Error::Damaged(format!("{key} lies past the last checkpoint, and {why}")));
                }
            }
            self.adopted = Some((key, bytes));
        }
    }

    fn vouch_for(&self, bytes: &[u8]) -> Result<Entry, Doubt> {
        let entry: Entry = serde_json::from_slice(bytes).map_err(|_| Doubt::Failed("it is malformed".into()))?;
        entry.checked_leaf()?;
        let message = entry.mac_message(&self.catalog.origin(self.name()), self.snapshot.head());
        let key = self.vault.check_mac(&self.catalog, entry.mac.as_ref(), message)?;
        if self.vault.may_adopt(key) {
            Ok(entry)
        } else {
            Err(Doubt::Failed(format!("a retired key made it{}", self.remedy())))
        }
    }

    pub fn entry(&self, body: &impl Body) -> Result<Entry> {
        self.entry_after(body, self.now)
    }

    /// An entry for something that happened at `event`, which matters only to a clock that replays the past.
    pub fn entry_after(&self, body: &impl Body, event: Time) -> Result<Entry> {
        let now = self.vault.clock.replayed(event).map_or(self.now, |replayed| replayed.min(self.now));
        Ok(Entry::new(body, random()?, now.max(self.floor())))
    }

    /// Whatever the clock does, the time of sealing goes back neither in a log nor behind heads that lack the entry.
    /// Only a [reset](Vault::reset_clock) lifts that.
    pub fn floor(&self) -> Time {
        let is_reset = self.reset_at == Some(self.snapshot.size());
        let heads = self.catalog.last_heads().filter(|_| is_reset || matches!(self.name(), LogName::Control(_)));
        self.snapshot.sealed_at().filter(|_| !is_reset).max(heads.map(|heads| heads.at)).unwrap_or(Time::MIN)
    }

    /// All that a writer of the catalog has before it, which may be more than the last checkpoint covers.
    pub(crate) fn whole_catalog(&self) -> Result<(Catalog, Vec<Entry>)> {
        self.vault.known_catalog()?;
        self.vault.catalog_in(&self.snapshot)
    }

    /// No checkpoint may cover a definition at `index` before this.
    fn announce(&mut self, index: Option<u64>) -> Result<()> {
        let (Some(index), LogName::Control(id)) = (index, &self.snapshot.log.name) else { return Ok(()) };
        self.has_announced = true;
        self.vault.announce(&self.catalog, &[(id, index)])
    }

    /// Commits entries until another writer's is in the way, and says how many.
    pub(crate) fn commit(&mut self, entries: &mut [Entry]) -> Result<usize> {
        let last = entries.iter().rposition(|it| Leaf::parse(&it.leaf).is_ok_and(|leaf| leaf.is::<Definition>()));
        self.announce(last.map(|at| self.snapshot.size() + at as u64))?;
        let (vault, catalog, name) = (self.vault, &self.catalog, self.snapshot.log.name.clone());
        let (size, needs_notice) = (self.snapshot.size() + entries.len() as u64, !entries.is_empty());
        let mut put = || commit(vault, catalog, &mut self.snapshot, entries);
        // Beside the commit it costs no round trip. If it fails, it is given again before the checkpoint.
        let (notice, made) = match needs_notice && vault.store.is_remote() {
            true => overlap::both(true, || vault.give_notice(catalog, &name, size).ok().flatten(), put),
            false => (self.notice, put()),
        };
        self.notice = notice;
        let made = made?;
        self.now = self.vault.clock.now();
        Ok(made)
    }

    /// Sees to it that a durable checkpoint under a valid key covers everything committed.
    pub(crate) fn settle(&mut self) -> Result<Option<Checkpoint>> {
        let head = self.snapshot.head();
        if head.size == 0 {
            return Ok(None);
        }
        let retain_until = self.vault.retain_until(&self.catalog);
        if let Some((key, bytes)) = self.adopted.take() {
            self.vault.store.create(&[Object { key: &key, bytes: &bytes }], retain_until)?;
            self.announce(self.snapshot.hints().definitions.pop().filter(|index| self.copied <= *index))?;
        }
        while self.covered.as_ref().is_none_or(|checkpoint| checkpoint.head != head) {
            self.store_tiles(retain_until)?;
            if *self.name() == LogName::Catalog {
                // The catalog's own last entries may have changed the key that must sign it.
                let (catalog, entries) = self.whole_catalog()?;
                self.vault.store_summary_of(&catalog, &entries, self.catalog.first_good_registry())?;
                self.covered = Some(sign(self.vault, &catalog, &self.snapshot, &|| ())?);
                break;
            }
            // No crash may leave a checkpoint that watchers were not told of.
            if !self.notice.is_some_and(|it| it.covers(head.size)) {
                self.notice = self.vault.give_notice(&self.catalog, self.name(), head.size)?;
            }
            let (vault, later) = (self.vault, OnceLock::new());
            let checkpoint = sign(vault, &self.catalog, &self.snapshot, &|| drop(later.set(vault.summary())))?;
            // A rotation that landed meanwhile has not pinned this checkpoint, so the new key must sign it too.
            let used = std::mem::replace(&mut self.catalog, later.into_inner().unwrap_or_else(|| vault.summary())?);
            self.covered = (used.keys().logs == self.catalog.keys().logs).then_some(checkpoint);
        }
        Ok(self.covered.clone())
    }

    fn store_tiles(&mut self, retain_until: Time) -> Result<()> {
        let store = |key: String, entries| {
            let text = canonical::to_string(&Tile { entries });
            self.vault.store.create(&[Object { key: &key, bytes: text.as_bytes() }], retain_until)
        };
        for (tile, root) in (0..).zip(self.snapshot.tree.tiles()).skip((self.copied / TILE) as usize) {
            let entries = self.snapshot.entry_files(tile)?.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default();
            // A tile only speeds reading, so damage to an old entry must not stop new ones from being sealed.
            if root_of(&entries) == *root {
                store(self.name().tile_key(tile), entries)?;
            }
        }
        if let Some(start) = self.snapshot.start().filter(|start| start.end > self.copied) {
            let entries: Vec<_> = self.snapshot.entries_at(start.clone())?.into_iter().flatten().collect();
            if self.snapshot.is_start(&entries) {
                store(self.name().start_key(start.end), entries)?;
            }
        }
        self.copied = self.snapshot.size();
        Ok(())
    }
}

/// **The commit.** A crash before it leaves objects that no entry names. A crash after it leaves entries that no
/// checkpoint covers, which the next writer adopts by their MACs.
pub(crate) fn commit(vault: &Vault, catalog: &Catalog, log: &mut Snapshot, entries: &mut [Entry]) -> Result<usize> {
    let (origin, key_id, mut tree) = (catalog.origin(&log.log.name), &catalog.keys().records, log.tree.clone());
    let mut messages = Vec::new();
    for entry in entries.iter() {
        messages.push(entry.mac_message(&origin, tree.head()));
        tree.push(entry.hash());
    }
    let macs =
        map_at_once(key_id, &messages, |it| vault.keys.mac(key_id, *it)).into_iter().collect::<Result<Vec<_>>>()?;
    let mut texts = Vec::new();
    for ((entry, value), index) in entries.iter_mut().zip(macs).zip(log.size()..) {
        entry.mac = Some(Mac { key_id: key_id.clone(), value });
        texts.push((log.log.name.entry_key(index), canonical::to_string(entry)));
    }
    let objects: Vec<_> = texts.iter().map(|(key, text)| Object { key, bytes: text.as_bytes() }).collect();
    let made = vault.store.create_in_order(&objects, vault.retain_until(catalog))?;
    entries[..made].iter().try_for_each(|entry| log.push(entry))?;
    Ok(made)
}

/// Signs only what is committed, so no two checkpoints disagree. Racing writers sign the same tree, and one put wins.
/// `then` is called once one has.
pub(crate) fn sign(vault: &Vault, catalog: &Catalog, log: &Snapshot, then: &(dyn Fn() + Sync)) -> Result<Checkpoint> {
    let (name, keys, hints) = (&log.log.name, catalog.keys(), log.hints());
    let message = hints.mac_message(&catalog.origin(name), log.head());
    vault.remember_hints(name, message);
    let (checkpoint, value) = overlap::both(
        is_in_kms(&keys.records),
        || crate::vault::sign_head(&*vault.keys, catalog, &keys.logs, name, log.head()),
        || vault.keys.mac(&keys.records, message),
    );
    let (checkpoint, value) = (checkpoint?, value?);
    let tip = Tip { checkpoint, hints, mac: Some(Mac { key_id: keys.records.clone(), value }) };
    let (key, text) = (name.checkpoint_key(log.size(), catalog.key_history().len()), canonical::to_string(&tip));
    let created =
        vault.store.create_then(&[Object { key: &key, bytes: text.as_bytes() }], vault.retain_until(catalog), then)?;
    match created.into_iter().next().and_then(|created| created.other_bytes) {
        None => Ok(tip.checkpoint),
        Some(bytes) => (serde_json::from_slice::<Tip>(&bytes).ok().map(|theirs| theirs.checkpoint))
            .filter(|theirs| theirs.head == log.head() && theirs.is_signed_by(&keys.logs.public_key))
            .ok_or_else(|| Error::Damaged(format!("{key} holds a checkpoint of another history"))),
    }
}
