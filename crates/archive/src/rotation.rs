//! The end of a rotation. Its heads are pinned before its commit, so the old keys may have sealed a run in between,
//! and that log is valid again only once the new key has signed it.

use tickmark_evidence::{
    LogName,
    catalog::{Catalog, KeyStatus},
    checkpoint::Checkpoint,
    layout,
    time::MINUTE,
};

use crate::{Result, Vault, store::Object};

/// How long after a rotation a writer still adopts what another, caught in mid-run, made with the retired keys.
const OVERLAP: i64 = 10 * MINUTE;

/// Exists once every log has been signed anew after the rotation at this index of the catalog.
fn finished_key(index: u64) -> String {
    format!("{}turns/rotation/{index:06}.json", layout::LOGS)
}

impl Vault {
    /// Whether a writer may take over what this key made. After a rotation that crashed it may do so past the overlap,
    /// or that log would be closed for good. The next heads end that, whatever becomes of the mark.
    pub(crate) fn may_adopt(&self, catalog: &Catalog, key: KeyStatus) -> Result<bool> {
        let KeyStatus::Retired { at, by } = key else { return Ok(true) };
        let is_unfinished = || self.store.get(&finished_key(by), None).map(|mark| mark.is_none());
        Ok(self.adopts_retired
            || self.clock.now() <= at.plus(OVERLAP)
            || catalog.next_pin(by).is_none() && is_unfinished()?)
    }

    /// Signs whatever retired keys left at the end of this log, on a person's word that no key was leaked.
    pub fn adopt_retired(mut self, log: &LogName) -> Result<Option<Checkpoint>> {
        self.settled_catalog()?;
        self.adopts_retired = true;
        self.append(log, |_| Ok(Vec::new()))
    }

    /// Signs anew what the last rotation overtook, while that is allowed.
    pub fn finish_rotation(&self) -> Result<()> {
        let catalog = self.settled_catalog()?;
        match catalog.key_history() {
            [_, .., last] if self.may_adopt(&catalog, KeyStatus::Retired { at: last.sealed_at, by: last.index })? => {
                self.settle_rotation(&catalog)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn settle_rotation(&self, catalog: &Catalog) -> Result<()> {
        self.settle_all()?;
        let key = finished_key(catalog.key_history().last().map_or(0, |keys| keys.index));
        self.store.create(&[Object { key: &key, bytes: b"{}" }], self.retain_until(catalog)).map(drop)
    }
}
