//! How long evidence is kept: the settings that say so, the locks' extension, and legal holds.

use tickmark_archive::{
    retention::{Changed, Extent},
    store::S3,
};
use tickmark_evidence::{
    LogName, Time,
    catalog::Settings,
    retention::{Hold, horizon_after},
};

use crate::{Emitter, Registry, Result};

impl Emitter {
    /// Refuses a change after which the bucket would refuse our puts.
    pub fn change_settings(&self, bucket: Option<&S3>, old: &Settings, new: &Settings) -> Result<()> {
        if let Some(bucket) = bucket {
            let (registry, now) = (Registry::load(&self.vault, &[])?, self.now());
            if new.kept_until(now, new.retention_years) < old.kept_until(now, old.retention_years) {
                bucket.check_long_enough(new)?;
            }
            let needed = registry.longest(new, now);
            if needed > registry.longest(old, now) {
                self.vault.try_horizon(bucket, horizon_after(needed))?;
            }
        }
        self.vault.append_one(&LogName::Catalog, new)?;
        Ok(())
    }

    /// Brings the runs' locks up to their dates or to `until`, and then the logs' past all of them.
    pub fn extend_locks(&self, bucket: &S3, extent: &Extent, until: Option<Time>) -> Result<Changed> {
        let (vault, now, mut changed) = (&self.vault, self.now(), Changed::default());
        let latest = vault.extend_runs(bucket, extent, until, &mut changed)?;
        let longest = Registry::load(vault, &[])?.longest(vault.catalog()?.settings(), now);
        vault.extend_logs(bucket, latest.max(longest), &mut changed)?;
        Ok(changed)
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

    pub fn hold(&self, bucket: &S3, hold: &Hold) -> Result<Changed> {
        Ok(self.vault.hold(bucket, hold)?)
    }

    pub fn release(&self, bucket: &S3, name: &str, by: &str, reason: &str) -> Result<Changed> {
        Ok(self.vault.release(bucket, name, by, reason)?)
    }
}
