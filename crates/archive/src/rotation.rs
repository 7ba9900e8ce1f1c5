//! The end of a rotation. Its heads are pinned before its commit, so the old keys may have sealed a run in between,
//! and that log is valid again only once the new key has signed it.

use tickmark_evidence::{LogName, catalog::KeyStatus, checkpoint::Checkpoint, time::MINUTE};

use crate::{Result, Vault};

/// How long after a rotation a writer still adopts what another, caught in mid-run, made with the retired keys.
///
/// Nothing stored may lengthen it: whoever holds a leaked key may be able to change the store too.
const OVERLAP: i64 = 10 * MINUTE;

impl Vault {
    /// Whether a writer may take over what this key made.
    pub(crate) fn may_adopt(&self, key: KeyStatus) -> bool {
        let KeyStatus::Retired { at, .. } = key else { return true };
        self.adopts_retired || self.clock.now() <= at.plus(OVERLAP)
    }

    /// Signs whatever retired keys left at the end of this log, on a person's word that no key was leaked.
    pub fn adopt_retired(mut self, log: &LogName) -> Result<Option<Checkpoint>> {
        self.settled_summary()?;
        self.adopts_retired = true;
        self.append(log, |_| Ok(Vec::new()))
    }

    /// Signs anew what the last rotation overtook, while that is allowed.
    pub fn finish_rotation(&self) -> Result<()> {
        match self.settled_summary()?.key_history() {
            [_, .., last] if self.may_adopt(KeyStatus::Retired { at: last.sealed_at, by: last.index }) => {
                self.settle_all()
            }
            _ => Ok(()),
        }
    }
}
