//! What a writer needs of the catalog, stored beside each of its checkpoints so that a run need not read all of it.
//!
//! The log key signs a summary. A MAC would not do, as only the catalog can say which key makes MACs.

use std::{
    collections::BTreeMap,
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use serde::{Deserialize, Serialize};
use tickmark_evidence::{
    ControlId, Digest, LogName, canonical,
    catalog::{Abridged, Catalog},
    checkpoint::Checkpoint,
    entry::{Entry, Leaf},
    layout,
    witness::{Refusal, Witnesses},
};

use crate::{
    Archive, Error, Result, Snapshot, Vault,
    archive::check_size,
    locked, overlap,
    store::{Listed, Object},
    vault::unless_damaged,
    verify::{Partial, Verification},
};

/// The catalog at one size. It derefs to an [abridged](Abridged) one, which serves for no proof.
#[derive(Debug)]
pub struct CatalogSummary {
    catalog: Catalog,
    rest: Rest,
    is_stored: AtomicBool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Rest {
    /// By name: the size that the catalog last saw, and whether it lists the log. Trails are left out.
    logs: BTreeMap<String, (u64, bool)>,
    is_witnessed: bool,
    last_report: u64,
    /// No summary of the registry below this number counts, so that taking back the newest revives no older one.
    registry: u64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    body: String,
    signature: String,
}

impl Stored {
    fn statement(body: &str) -> String {
        format!("tickmark summary 1\n{}\n", Digest::of(body))
    }

    fn open(&self, checkpoint: &Checkpoint, fingerprint: Digest) -> Option<CatalogSummary> {
        let (abridged, rest): (Abridged, _) = serde_json::from_str(&self.body).ok()?;
        let (catalog, signature) = (abridged.verify(checkpoint).ok()?, BASE64.decode(&self.signature).ok()?);
        let is_signed = catalog.keys().logs.public_key.verify(Self::statement(&self.body).as_bytes(), &signature);
        let is_ours = is_signed && catalog.first_key().fingerprint() == fingerprint;
        is_ours.then(|| CatalogSummary { catalog, rest, is_stored: true.into() })
    }
}

fn key(size: u64) -> String {
    format!("{}summaries/catalog/{size:012}.json", layout::LOGS)
}

impl Deref for CatalogSummary {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.catalog
    }
}

impl CatalogSummary {
    pub fn is_witnessed(&self) -> bool {
        self.rest.is_witnessed
    }

    /// The index of the last verification or witness's refusal; 0 if there is none.
    pub fn last_report(&self) -> u64 {
        self.rest.last_report
    }

    pub(crate) fn first_good_registry(&self) -> u64 {
        self.rest.registry
    }

    pub(crate) fn lists(&self, log: &LogName) -> bool {
        self.rest.logs.get(&log.to_string()).is_some_and(|(_, is_listed)| *is_listed)
    }

    /// Each with the size that the catalog last saw.
    pub(crate) fn controls(&self) -> impl Iterator<Item = (ControlId, u64)> {
        let logs = self.rest.logs.iter();
        logs.filter_map(|(log, (size, _))| Some((log.strip_prefix("control/")?.parse().ok()?, *size)))
    }

    pub(crate) fn check_length(&self, log: &LogName, size: u64) -> Result<()> {
        check_size(log, size, self.rest.logs.get(&log.to_string()).map_or(0, |(seen, _)| *seen))
    }
}

impl Archive {
    /// Of the catalog's newest checkpoint. Costs one listing unless the catalog has grown.
    pub fn summary(&self) -> Result<Arc<CatalogSummary>> {
        let listed = self.newest_catalog()?;
        if let Some((_, known)) = locked(&self.summary).as_ref().filter(|(at, _)| *at == listed) {
            return Ok(known.clone());
        }
        // Who holds the whole catalog goes by it as it was last read.
        if self.held_catalog().is_some() {
            self.catalog_at(listed.clone())?;
        }
        let summary = Arc::new(match self.stored_summary(&listed)? {
            Some(stored) => stored,
            // Whoever left none may have changed definitions unannounced too.
            None => {
                let whole = self.catalog_at(listed.clone())?;
                self.summarize(&whole, &whole.entries, self.last_registry_number()? + 1)?
            }
        });
        *locked(&self.summary) = Some((listed, summary.clone()));
        Ok(summary)
    }

    /// The summary as it was last read, which costs nothing.
    pub fn known_summary(&self) -> Result<Arc<CatalogSummary>> {
        self.held_summary().map_or_else(|| self.summary(), Ok)
    }

    pub(crate) fn held_summary(&self) -> Option<Arc<CatalogSummary>> {
        locked(&self.summary).as_ref().map(|(_, known)| known.clone())
    }

    /// As [`Archive::signed`], for a caller who needs only the log. `catalog` was read before this call.
    pub fn signed_under(&self, catalog: &CatalogSummary, name: &LogName) -> Result<Option<Snapshot<'_>>> {
        let Some((checkpoint, log)) = self.log(name.clone()).snapshot()? else {
            return catalog.check_length(name, 0).map(|()| None);
        };
        match self.check_signer(catalog, name, &checkpoint) {
            // Its key may be newer than that catalog.
            Err(Error::Damaged(_)) => self.check_signer(&*self.summary()?, name, &checkpoint)?,
            checked => checked?,
        }
        catalog.check_length(name, log.size()).map(|()| Some(log))
    }

    fn stored_summary(&self, listed: &Listed) -> Result<Option<CatalogSummary>> {
        let log = self.log(LogName::Catalog);
        let key = key(log.name.checkpoint_size(&listed.key).unwrap_or(0));
        let read = || if self.is_remote() { log.peek::<Stored>(&key) } else { log.read(&key) };
        let (tip, stored) = overlap::both(self.is_remote(), || log.tip_at(listed), read);
        let checkpoint = tip?.checkpoint;
        Ok(stored?.and_then(|it| it.open(&checkpoint, self.fingerprint)))
    }

    fn summarize(&self, whole: &Catalog, entries: &[Entry], registry: u64) -> Result<CatalogSummary> {
        let mut logs = BTreeMap::new();
        for created in &whole.logs {
            logs.entry(created.log.to_string()).or_insert((created.head.size, true));
        }
        // Lost heads are a finding, but no reason to stop sealing.
        let heads =
            whole.pins.last().map(|(index, _)| unless_damaged(self.heads(whole, *index))).transpose()?.flatten();
        for pinned in heads.iter().flat_map(|it| &it.logs).filter(|it| !matches!(it.log, LogName::Trail(_))) {
            logs.entry(pinned.log.to_string()).or_default().0 = pinned.head.size;
        }
        let witnesses =
            whole.witnessing.witnesses.last().and_then(|at| entries[*at as usize].open::<Witnesses>(*at).ok());
        let is_report = |it: &Entry| {
            Leaf::parse(&it.leaf).is_ok_and(|it| it.is::<Verification>() || it.is::<Partial>() || it.is::<Refusal>())
        };
        let rest = Rest {
            logs,
            is_witnessed: witnesses.is_some_and(|it| !it.body.witnesses.is_empty()),
            last_report: entries.iter().rposition(is_report).unwrap_or(0) as u64,
            registry,
        };
        Ok(CatalogSummary { catalog: whole.abridged(), rest, is_stored: false.into() })
    }
}

impl Vault {
    /// Before the checkpoint of `whole` is signed, so that no crash leaves that without one.
    pub(crate) fn store_summary_of(&self, whole: &Catalog, entries: &[Entry], first_good_registry: u64) -> Result<()> {
        self.store_summary(&self.summarize(whole, entries, first_good_registry.max(self.last_registry_number()?))?)
    }

    /// Unless that is where it came from.
    pub(crate) fn store_summary(&self, summary: &CatalogSummary) -> Result<()> {
        if summary.is_stored.swap(true, Relaxed) {
            return Ok(());
        }
        let body = canonical::to_string(&(Abridged::from(&summary.catalog), &summary.rest));
        let (signer, statement) = (&summary.keys().logs, Stored::statement(&body));
        let signature = self.keys.sign(&signer.key_id, statement.as_bytes())?;
        // What a swapped key file signed would take the place of a good one.
        if signer.public_key.verify(statement.as_bytes(), &signature) {
            let text = canonical::to_string(&Stored { body, signature: BASE64.encode(signature) });
            let object = Object { key: &key(summary.head.size), bytes: text.as_bytes() };
            self.store.create(&[object], self.retain_until(summary))?;
        }
        Ok(())
    }
}
