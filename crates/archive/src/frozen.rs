//! The archive as one checkpoint of the catalog pins it: its time and its grants. [`crate::trail`] reads its trails.

use std::{fmt, str::FromStr, sync::Arc};

use tickmark_evidence::{
    Invalid, LogName,
    catalog::{Heads, Settings},
    checkpoint::Checkpoint,
    heads::HeadsTree,
    merkle::Head,
};

use crate::{Archive, CatalogView, Error, Grants, Result};

/// Names a checkpoint of the catalog in an address: `SIZE.ROOT`.
#[derive(Debug, Clone, Copy)]
pub struct CheckpointId(pub Head);

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0.size, self.0.root)
    }
}

impl FromStr for CheckpointId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let head = text.split_once('.').and_then(|(size, root)| size.parse().ok().zip(root.parse().ok()));
        let malformed = || Invalid(format!("{text:?} names no checkpoint; copy the whole address, or leave it out"));
        head.map(|(size, root)| Self(Head { size, root })).ok_or_else(malformed)
    }
}

pub struct Frozen<'a> {
    pub archive: &'a Archive,
    /// As it is today.
    pub catalog: Arc<CatalogView>,
    pub checkpoint: Checkpoint,
    /// The last heads at the checkpoint. Their time is "now" for all that is derived from it.
    pub heads: Heads,
    pub tree: Arc<HeadsTree>,
    /// The catalog's entry that holds `heads`.
    pub(crate) pin: u64,
}

impl Archive {
    pub fn frozen(&self, CheckpointId(head): CheckpointId) -> Result<Frozen<'_>> {
        let (catalog, name) = (self.catalog()?, LogName::Catalog);
        let refuse = |why: &str| Error::Invalid(Invalid(why.into()));
        let pin = catalog.last_pin_at(head)?;
        let heads = catalog.heads_at(pin).ok_or_else(|| refuse("that checkpoint's heads are closed; give another"))?;
        let checkpoint = self.log(name.clone()).checkpoint_at(head.size, catalog.key_history().len())?;
        let checkpoint = checkpoint.filter(|it| it.head == head && catalog.signer_of(&name, it).is_ok());
        let checkpoint = checkpoint.ok_or_else(|| refuse("the archive holds no such checkpoint; give another"))?;
        let tree = self.heads(&catalog, pin)?;
        Ok(Frozen { archive: self, catalog, checkpoint, heads, tree, pin })
    }
}

impl Frozen<'_> {
    pub fn id(&self) -> CheckpointId {
        CheckpointId(self.checkpoint.head)
    }

    pub fn settings(&self) -> &Settings {
        self.catalog.settings_at(self.checkpoint.head.size)
    }

    pub fn grants(&self) -> Result<Grants> {
        let Some(pinned) = self.tree.get(&LogName::Grants) else { return Ok(Grants::default()) };
        let view = self.archive.signed_since(&LogName::Grants, pinned.head)?;
        let view = view.ok_or_else(|| Error::Damaged("the grants do not extend what the checkpoint pins".into()))?;
        Grants::read_to(&view.log, pinned.head.size)
    }
}
