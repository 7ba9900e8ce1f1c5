//! Proofs as the portal sends them, and their verification. `public/verifier/` is a second implementation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Digest, LogName,
    catalog::{Catalog, KeyStatus},
    checkpoint::Checkpoint,
    entry::Opening,
    heads::HeadOpening,
    merkle::{Head, leaf_hash, verify_consistency_proof},
    verdict::{Doubt, require},
};

/// Every leaf of a log, and the entries that are opened to the reader.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Leaves {
    /// `None` where the archive has lost the entry.
    pub leaves: Vec<Option<String>>,
    pub opened: BTreeMap<u64, Opening>,
}

impl Leaves {
    pub fn all(&self) -> Result<Vec<(&str, Option<&Opening>)>, Doubt> {
        let entry = |(index, leaf): (u64, _)| match Option::as_deref(leaf) {
            Some(leaf) => Ok((leaf, self.opened.get(&index))),
            None => Err(Doubt::Failed(format!("entry {index} is missing"))),
        };
        (0..).zip(&self.leaves).map(entry).collect()
    }

    pub fn hashes(&self) -> Result<Vec<Digest>, Doubt> {
        Ok(self.all()?.into_iter().map(|(leaf, _)| leaf_hash(leaf)).collect())
    }
}

/// A log's place in the heads that one catalog entry pins.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    #[serde(flatten)]
    pub opening: HeadOpening,
    /// From the pinned head to the anchor's checkpoint.
    pub consistency: Vec<Digest>,
}

/// Ties one log's checkpoint to the company's first key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub catalog_checkpoint: Checkpoint,
    pub catalog: Leaves,
    pub checkpoint: Checkpoint,
    /// By catalog index.
    pub pins: BTreeMap<u64, Pin>,
    /// Consistency proofs from the sizes that the reader asked about.
    pub since: BTreeMap<u64, Vec<Digest>>,
}

impl Anchor {
    /// Checks the catalog, and that `checkpoint` is validly signed and no older than the catalog's last heads.
    /// The caller still compares [`Catalog::first_key`] with a key that it got another way.
    pub fn verify(&self, log: &LogName) -> Result<Catalog, Doubt> {
        let entries = self.catalog.all().map_err(|doubt| doubt.about("the catalog"))?;
        let catalog = Catalog::verify(entries, &self.catalog_checkpoint)?;
        if let KeyStatus::Retired { by, .. } = catalog.signer_of(log, &self.checkpoint)? {
            require(self.pinned(&catalog, log, by)? == Some(self.checkpoint.head), || {
                "the checkpoint is signed by a retired key, beyond what that key may vouch for".into()
            })?;
        }
        if let Some(last) = catalog.last_pin(catalog.head.size) {
            self.pinned(&catalog, log, last)?;
        }
        Ok(catalog)
    }

    /// The head of `log` that catalog entry `index` pins, once `checkpoint` is shown to extend it.
    pub fn pinned(&self, catalog: &Catalog, log: &LogName, index: u64) -> Result<Option<Head>, Doubt> {
        let opened = catalog.heads_at(index).zip(self.pins.get(&index));
        let (_, pin) = opened
            .filter(|(heads, pin)| pin.opening.verify(log, heads.root))
            .ok_or_else(|| Doubt::Failed(format!("the heads of catalog entry {index} are withheld or altered")))?;
        let head = pin.opening.pinned.as_ref().map(|pinned| pinned.head);
        require(head.is_none_or(|old| verify_consistency_proof(&pin.consistency, old, self.checkpoint.head)), || {
            format!("the log does not extend what catalog entry {index} pinned")
        })?;
        Ok(head)
    }
}

/// A stored object as the server found it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Found {
    Text(String),
    Missing,
    /// It may well exist; the text says why it could not be read.
    Unavailable(String),
}

impl Found {
    pub fn bytes(&self) -> Result<&[u8], Doubt> {
        match self {
            Self::Text(text) => Ok(text.as_bytes()),
            Self::Missing => Err(Doubt::Failed("it is missing from the archive".into())),
            Self::Unavailable(why) => Err(Doubt::Unchecked(why.clone())),
        }
    }
}

/// A run's manifest, and some or all of its records by their position in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunObjects {
    pub manifest: Found,
    pub records: BTreeMap<usize, Found>,
}

/// Proves one run, from its records to the key.
#[derive(Debug, Clone, Serialize)]
pub struct RunProof {
    pub anchor: Anchor,
    pub index: u64,
    pub leaf: String,
    #[serde(flatten)]
    pub opening: Opening,
    /// `None` where damage elsewhere in the log leaves the server unable to build it.
    pub inclusion: Option<Vec<Digest>>,
    #[serde(flatten)]
    pub objects: RunObjects,
    /// What the server found wrong with the records' MACs, which only it can check; `None` if nothing.
    pub server_doubt: Option<Doubt>,
}
