//! What the company and its servers write to the catalog, and the upkeep of the logs.

use std::{sync::Arc, time::Instant};

use tickmark_archive::{
    Clock, Purpose, Vault,
    keys::{Keyring, Named, SubmissionKey},
    store::Store,
    verify::{Finding, Report},
    witness::Round,
};
use tickmark_evidence::{
    Digest, LogName, Time,
    catalog::{Explanation, Keys, Settings},
    checkpoint::Checkpoint,
    entry::Mac,
    witness::{Witness, Witnesses},
};

use crate::{Emitter, Result, refuse};

impl Emitter {
    /// Begins the catalog of a new archive, making the keys that are not named. Gives the fingerprint to pin.
    pub fn create_archive(
        store: Arc<dyn Store>,
        keys: Arc<dyn Keyring>,
        clock: Clock,
        settings: &Settings,
        named: Named,
    ) -> Result<Digest> {
        Ok(Vault::create_with(store, keys, clock, settings, named)?.catalog()?.first_key().fingerprint())
    }

    pub fn seal_heads(&self) -> Result<Checkpoint> {
        Ok(self.vault.seal_heads()?)
    }

    pub fn seal_witnessed_heads(&self) -> Result<Round> {
        Ok(self.vault.seal_witnessed_heads()?)
    }

    pub fn witness_log(&self, named: Option<SubmissionKey>) -> Result<Witnesses> {
        Ok(self.vault.witness_log(named)?)
    }

    pub fn add_witness(&self, witness: Witness) -> Result<()> {
        Ok(self.vault.add_witness(&witness)?)
    }

    pub fn remove_witness(&self, named: &str) -> Result<()> {
        Ok(self.vault.remove_witness(named)?)
    }

    pub fn cosign(&self) -> Result<Round> {
        Ok(self.vault.cosign()?)
    }

    /// Logs what went wrong, and says whether every witness is up to date.
    pub fn keep_witnessed(&self) -> bool {
        let round = self.vault.cosign_if_due().inspect_err(|error| tracing::warn!("no witness was asked: {error}"));
        round.is_ok_and(|round| round.inspect(Round::log).is_none_or(|it| it.is_whole()))
    }

    pub fn seal_heads_if_due(&self) -> Result<bool> {
        Ok(self.vault.seal_heads_if_due()?)
    }

    pub fn seal_heads_on_request(&self) -> Result<Checkpoint> {
        Ok(self.vault.seal_heads_on_request()?)
    }

    /// Changes to the `named` keys, and to new files for `made`.
    pub fn rotate(&self, named: Named, made: &[Purpose]) -> Result<Keys> {
        Ok(self.vault.rotate_to(named, made)?)
    }

    /// It uses the emitter up, so that a person's word for one log holds for no other.
    pub fn adopt_retired(self, log: &LogName) -> Result<Option<Checkpoint>> {
        Ok(self.vault.adopt_retired(log)?)
    }

    /// Gives the time that the archive is set back from.
    pub fn reset_clock(&self) -> Result<Time> {
        Ok(self.vault.reset_clock()?)
    }

    /// Whether this emitter, and no other, has the job for the next `lease` seconds.
    pub fn take_turn(&self, job: &str, lease: i64) -> Result<bool> {
        Ok(self.vault.take_turn(job, lease)?)
    }

    /// It names subjects, and only the committee is shown it.
    pub fn seal_verification(&self, report: &mut Report, began: Time, small: u64) -> Result<()> {
        Ok(self.vault.seal_verification(report, began, small)?)
    }

    /// The finding stays listed.
    pub fn explain(&self, finding: &Finding, text: &str, by: &str) -> Result<()> {
        if text.trim().is_empty() || by.trim().is_empty() {
            return refuse("an explanation needs its text, and who says so");
        }
        let explanation = Explanation {
            finding_id: finding.id.clone(),
            kind: finding.kind.to_string(),
            subject: finding.subject.clone(),
            detail: finding.detail.clone(),
            text: text.into(),
            by: by.into(),
        };
        self.vault.append_one(&LogName::Catalog, &explanation)?;
        Ok(())
    }

    /// Finishes a rotation, brings the index up to the logs, and seals heads that are due.
    pub fn keep_up(&self) -> Result<()> {
        self.vault.finish_rotation()?;
        let look = self.vault.watch.look_since(Instant::now());
        if let Err(error) = look.and_then(|look| self.vault.catch_up_to(&*self.index, &look)) {
            tracing::warn!("not all that is sealed is searchable yet: {error}");
        }
        self.seal_heads_if_due().map(drop)
    }

    /// A MAC under the records key, which no portal can make.
    pub fn vouch(&self, message: Digest) -> Result<Mac> {
        let key_id = self.vault.catalog()?.keys().records.clone();
        Ok(Mac { value: self.vault.keys.mac(&key_id, message)?, key_id })
    }
}
