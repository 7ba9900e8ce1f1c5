//! What the server adds to a run's proof about retention.

use serde::Serialize;
use tickmark_archive::retention::{Kept, Lock, past_date};
use tickmark_evidence::{
    Time,
    entry::Sealed,
    proof::{Found, RunObjects, RunProof},
    retention::LockMode,
    run::Run,
    verdict::Doubt,
};

use crate::{Control, Error, Reader};

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub(super) enum LockCheck {
    /// The weakest mode and the earliest date.
    Locked {
        mode: LockMode,
        until: Time,
    },
    /// The sealed date has passed, so no lock is needed.
    Over,
    Failed {
        reason: String,
    },
    Unchecked {
        reason: String,
    },
}

impl Reader {
    /// Reads the locks of the manifest and of the proof's records.
    pub(super) fn check_lock(&self, control: &Control, sealed: &Sealed<Run>, proof: &RunProof) -> Option<LockCheck> {
        let (run, locks) = (&sealed.body, self.library.locks.as_ref()?);
        let unchecked = |reason| Some(LockCheck::Unchecked { reason });
        let Ok(manifest) = proof.objects.manifest.bytes().and_then(|bytes| run.open_manifest(bytes)) else {
            return unchecked("the manifest cannot be read".into());
        };
        if past_date(sealed, self.now()).is_some() {
            return Some(LockCheck::Over);
        }
        let records = proof.objects.records.keys().filter_map(|position| manifest.records.get(*position));
        let objects: Vec<_> = (records.map(|it| &it.object).chain([&run.manifest]))
            .map(|object| Kept::new(object, run.retention_expires))
            .collect();
        let found = match locks.read(&objects) {
            Ok(found) => found,
            Err(cause) => return unchecked(Error::unavailable("the lock could not be read", cause).detail()),
        };
        let (sealed, mut least) = (control.view.catalog.settings().retention.mode(), (LockMode::Compliance, Time::MAX));
        for (object, lock) in objects.iter().zip(found) {
            if let Some((_, why)) = lock.flaw(object.until, sealed) {
                return Some(LockCheck::Failed { reason: format!("the object {}: {why}", object.key) });
            }
            if let Lock::Set { mode, until } = lock {
                least = (least.0.min(mode), least.1.min(until));
            }
        }
        Some(LockCheck::Locked { mode: least.0, until: least.1 })
    }

    /// A record that has expired has no MAC to fail.
    pub(super) fn mac_doubt(&self, control: &Control, expiry: Option<Time>, objects: &RunObjects) -> Option<Doubt> {
        let check = |objects: &RunObjects| self.library.archive.check_macs(&control.view.catalog, objects).err();
        let Some(until) = expiry else { return check(objects) };
        let mut present = objects.clone();
        present.records.retain(|_, found| *found != Found::Missing);
        let expired = || Doubt::Unchecked(tickmark_evidence::retention::expired(until));
        check(&present).or_else(|| (present != *objects).then(expired))
    }
}
