//! An object that is gone after its run's sealed date has expired. That is no damage, and proves nothing.

use tickmark_evidence::run::{ObjectRef, Run};

use crate::{Archive, Clock, Error, Result};

/// Whether the run's objects may be gone. The reader's own clock decides.
pub fn has_expired(run: &Run) -> bool {
    run.retention_expires < Clock::default().now()
}

impl Archive {
    /// As [`Archive::get_sealed`], for an object that `run` names.
    pub fn get_of_run(&self, run: &Run, object: &ObjectRef) -> Result<Vec<u8>> {
        match self.get_sealed(object) {
            Err(Error::Damaged(_)) if has_expired(run) && self.get(object)?.is_none() => {
                Err(Error::Expired(run.retention_expires))
            }
            read => read,
        }
    }
}
