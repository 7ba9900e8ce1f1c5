//! What the company and its servers write to the catalog, and the upkeep of the logs.

use tickmark_archive::{
    retention::Changed,
    store::S3,
    verify::{Finding, Report, Verification},
};
use tickmark_evidence::{
    Digest, LogName, Time,
    catalog::{Explanation, Settings},
    entry::Mac,
    retention::horizon_after,
};

use crate::{Emitter, Registry, Result, refuse};

impl Emitter {
    pub fn seal_settings(&self, settings: &Settings) -> Result<()> {
        self.vault.append_one(&LogName::Catalog, settings)?;
        Ok(())
    }

    /// It names subjects, and only the committee is shown it.
    pub fn seal_verification(&self, report: &Report, began: Time) -> Result<()> {
        self.vault.append_one(&LogName::Catalog, &Verification::of(report, began))?;
        Ok(())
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
        if let Err(error) = self.vault.catch_up(&*self.index) {
            tracing::warn!("not all that is sealed is searchable yet: {error}");
        }
        Ok(self.vault.seal_heads_if_due()?)
    }

    /// Due once a year, and when a longer regulation or margin comes into use. Gives the new date and what was done,
    /// unless it is not due, or another emitter took it on within `lease` seconds.
    pub fn extend_logs_if_due(&self, bucket: &S3, lease: i64) -> Result<Option<(Time, Changed)>> {
        let (vault, mut changed) = (&self.vault, Changed::default());
        let catalog = vault.catalog()?;
        let needed = Registry::load(vault, &[])?.longest(catalog.settings(), vault.clock.now());
        let until = horizon_after(needed).max(vault.retain_until(&catalog));
        if until <= catalog.horizon_reached() || !vault.take_turn(&format!("horizon/{}", until.month()), lease)? {
            return Ok(None);
        }
        vault.extend_logs(bucket, needed, &mut changed)?;
        Ok(Some((until, changed)))
    }

    /// A MAC under the records key, which no portal can make.
    pub fn vouch(&self, message: Digest) -> Result<Mac> {
        let key_id = self.vault.catalog()?.keys().records.clone();
        Ok(Mac { value: self.vault.keys.mac(&key_id, message)?, key_id })
    }
}
