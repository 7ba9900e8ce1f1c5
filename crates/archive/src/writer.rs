//! Appending to one log. Running and recovering are one path: a writer first adopts whatever others have committed.

use std::sync::Arc;

use tickmark_evidence::{
    LogName, Time, canonical,
    catalog::Catalog,
    checkpoint::Checkpoint,
    entry::{Body, Entry, Mac},
    merkle::{self, TILE},
    verdict::Doubt,
};

use crate::{
    CatalogView, Error, Result, Snapshot, Vault,
    keys::map_at_once,
    log::{Tile, Tip},
    random,
    store::Object,
};

pub struct LogWriter<'a> {
    vault: &'a Vault,
    pub catalog: Arc<CatalogView>,
    /// Everything committed, whether or not a checkpoint covers it yet.
    pub snapshot: Snapshot<'a>,
    /// The newest checkpoint, if it needs no new signature.
    covered: Option<Checkpoint>,
    tiles_stored: u64,
    /// Another writer's last entry, which that writer may not have made durable.
    adopted: Option<(String, Vec<u8>)>,
    now: Time,
}

impl<'a> LogWriter<'a> {
    pub(crate) fn open(vault: &'a Vault, name: LogName) -> Result<Self> {
        let log = vault.log(name.clone());
        // The catalog is read before the log for its heads, and after it for the keys that the log may have used.
        let earlier = vault.catalog()?;
        crate::store::check_mode(&*vault.store, earlier.settings())?;
        let tip = log.tip()?;
        let (catalog, now) = (vault.catalog()?, vault.clock.now());
        let snapshot = Snapshot::empty(log.clone());
        let mut writer = Self { vault, catalog, snapshot, covered: None, tiles_stored: 0, adopted: None, now };
        if let Some(Tip { checkpoint, hints, mac }) = tip {
            match vault.check_signer(&writer.catalog, &name, &checkpoint) {
                Ok(()) => writer.covered = Some(checkpoint.clone()),
                Err(error) => match writer.catalog.signer_of(&name, &checkpoint) {
                    Ok(key) if vault.may_adopt(&writer.catalog, key)? => {}
                    _ => return Err(error),
                },
            }
            // Forged spans would hide a run from the search for repeats, so hints count only with their MAC.
            let vouched = vault.check_mac(&writer.catalog, mac.as_ref(), Tip::mac_message(&checkpoint, &hints)).is_ok();
            writer.snapshot = match Snapshot::from_hints(log.clone(), checkpoint.head, hints).filter(|_| vouched) {
                Some(snapshot) => snapshot,
                None => log.rebuild(checkpoint.head)?,
            };
            writer.tiles_stored = checkpoint.head.size / TILE;
        }
        writer.catch_up()?;
        vault.check_length(&earlier, &name, writer.snapshot.size())?;
        Ok(writer)
    }

    fn name(&self) -> &LogName {
        &self.snapshot.log.name
    }

    pub(crate) fn catch_up(&mut self) -> Result<()> {
        loop {
            let key = self.name().entry_key(self.snapshot.size());
            let Some(bytes) = self.vault.store.get(&key, None)? else { return Ok(()) };
            self.catalog = self.vault.catalog()?;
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
        let may_adopt =
            self.vault.may_adopt(&self.catalog, key).map_err(|error| Doubt::Unchecked(error.to_string()))?;
        if may_adopt { Ok(entry) } else { Err(Doubt::Failed("a retired key made it".into())) }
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
    pub fn floor(&self) -> Time {
        let heads = self.catalog.last_heads().filter(|_| matches!(self.name(), LogName::Control(_)));
        self.snapshot.sealed_at().max(heads.map(|heads| heads.at)).unwrap_or(Time::MIN)
    }

    /// Commits entries until another writer's is in the way, and says how many.
    pub(crate) fn commit(&mut self, entries: &mut [Entry]) -> Result<usize> {
        let made = commit(self.vault, &self.catalog, &mut self.snapshot, entries)?;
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
        }
        while self.covered.as_ref().is_none_or(|checkpoint| checkpoint.head != head) {
            self.store_tiles(retain_until)?;
            if *self.name() == LogName::Catalog {
                // The catalog's own last entries may have changed the key that must sign it.
                let tiles = self.snapshot.tiles().map(|tile| self.snapshot.tile(tile)).collect::<Result<Vec<_>>>()?;
                let catalog = Catalog::read(tiles.iter().flatten().map(|(.., entry)| entry.opened()))?;
                self.covered = Some(sign(self.vault, &catalog, &self.snapshot)?);
                break;
            }
            let checkpoint = sign(self.vault, &self.catalog, &self.snapshot)?;
            // A rotation that landed meanwhile has not pinned this checkpoint, so the new key must sign it too.
            let used = std::mem::replace(&mut self.catalog, self.vault.catalog()?);
            self.covered = (used.keys().logs == self.catalog.keys().logs).then_some(checkpoint);
        }
        Ok(self.covered.clone())
    }

    fn store_tiles(&mut self, retain_until: Time) -> Result<()> {
        for (tile, root) in (0..).zip(self.snapshot.tree.tiles()).skip(self.tiles_stored as usize) {
            let entries = self.snapshot.entry_files(tile)?.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default();
            // A tile only speeds reading, so damage to an old entry must not stop new ones from being sealed.
            if merkle::root_of(&entries.iter().map(Entry::hash).collect::<Vec<_>>()) == *root {
                let (key, text) = (self.name().tile_key(tile), canonical::to_string(&Tile { entries }));
                self.vault.store.create(&[Object { key: &key, bytes: text.as_bytes() }], retain_until)?;
            }
        }
        self.tiles_stored = self.snapshot.size() / TILE;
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
pub(crate) fn sign(vault: &Vault, catalog: &Catalog, log: &Snapshot) -> Result<Checkpoint> {
    let (name, keys, hints) = (&log.log.name, catalog.keys(), log.hints());
    let checkpoint = crate::vault::sign_head(&*vault.keys, catalog, &keys.logs, name, log.head())?;
    let value = vault.keys.mac(&keys.records, Tip::mac_message(&checkpoint, &hints))?;
    let tip = Tip { checkpoint, hints, mac: Some(Mac { key_id: keys.records.clone(), value }) };
    let (key, text) = (name.checkpoint_key(log.size(), catalog.key_history().len()), canonical::to_string(&tip));
    let created = vault.store.create(&[Object { key: &key, bytes: text.as_bytes() }], vault.retain_until(catalog))?;
    match created.into_iter().next().and_then(|created| created.other_bytes) {
        None => Ok(tip.checkpoint),
        Some(bytes) => (serde_json::from_slice::<Tip>(&bytes).ok().map(|theirs| theirs.checkpoint))
            .filter(|theirs| theirs.head == log.head() && theirs.is_signed_by(&keys.logs.public_key))
            .ok_or_else(|| Error::Damaged(format!("{key} holds a checkpoint of another history"))),
    }
}
