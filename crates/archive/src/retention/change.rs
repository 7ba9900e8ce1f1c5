//! Extending locks, and legal holds. All of it can be repeated after a crash, and none of it is on a run's path.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use tickmark_evidence::{
    Digest, Invalid, LogName, Time,
    entry::Sealed,
    retention::{Hold, Horizon, horizon_after},
};

use super::{
    Change, Extent, Kept,
    walk::{Visit, Walk},
};
use crate::{CatalogView, Error, Result, Vault, store::S3};

/// Enough to see why; a missing permission fails every object alike.
const FAILURES_LISTED: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Changed {
    pub changed: u64,
    pub unchanged: u64,
    /// `verify` says whether they expired.
    pub gone: u64,
    pub failed: u64,
    /// The first of them.
    pub failures: Vec<String>,
    /// The date that the logs were to be given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logs_until: Option<Time>,
}

impl Changed {
    fn add(&mut self, changes: Vec<Change>) {
        for change in changes {
            match change {
                Change::Made => self.changed += 1,
                Change::Needless => self.unchanged += 1,
                Change::Gone => self.gone += 1,
                Change::Refused(error) => self.fail(error.to_string()),
            }
        }
    }

    fn fail(&mut self, why: String) {
        self.failed += 1;
        if self.failures.len() < FAILURES_LISTED {
            self.failures.push(why);
        }
    }
}

impl CatalogView {
    /// The last entry of each name, released or not.
    pub fn holds(&self) -> Result<BTreeMap<String, Sealed<Hold>>> {
        Ok(self.bodies::<Hold>(u64::MAX)?.into_iter().map(|it| (it.body.name.clone(), it)).collect())
    }
}

impl Vault {
    /// Brings the runs' objects up to their sealed dates, or to `until` if that is later. Gives the latest date.
    pub fn extend_runs(
        &self,
        bucket: &S3,
        extent: &Extent,
        until: Option<Time>,
        changed: &mut Changed,
    ) -> Result<Time> {
        let (mode, now) = (self.catalog()?.settings().retention.mode(), self.clock.now());
        let (mut walk, until) = (Walk::new(self, extent.clone()), until.unwrap_or(Time::MIN));
        let mut latest = Time::MIN;
        walk.objects(&mut |mut objects| {
            objects.iter_mut().for_each(|it| it.until = it.until.max(until));
            objects.retain(|it| it.until > now);
            latest = objects.iter().map(|it| it.until).fold(latest, Time::max);
            bucket.extend(&objects, mode).map(|changes| changed.add(changes))
        })?;
        let wanted = walk.lapsed.into_iter().filter(|_| until > now);
        walk.gaps.into_iter().chain(wanted).for_each(|why| changed.fail(why));
        Ok(latest)
    }

    /// Extends one object of the catalog, and says whether it needed that. Once sealed, a date goes into every put,
    /// so one that the bucket refuses would stop all sealing, even of its own correction.
    pub fn try_horizon(&self, bucket: &S3, until: Time) -> Result<bool> {
        let first = Kept { key: LogName::Catalog.entry_key(0), version: None, until };
        match bucket.extend(&[first], self.catalog()?.settings().retention.mode())?.pop() {
            Some(Change::Made) => Ok(true),
            Some(Change::Needless) => Ok(false),
            Some(Change::Refused(error)) => Err(Invalid(format!(
                "the bucket refuses to lock the logs until {until}, so that date was not sealed; ask for less, or \
                 allow longer locks in the bucket's policy ({error})"
            ))
            .into()),
            _ => Err(Error::Damaged("the catalog's first entry is gone".into())),
        }
    }

    /// Makes the logs outlast every sealed run, and one that is kept until `needed`.
    pub fn extend_logs(&self, bucket: &S3, needed: Time, changed: &mut Changed) -> Result<()> {
        let mut walk = Walk::new(self, Extent::default());
        for control in walk.controls()? {
            walk.runs(&control)?;
        }
        let catalog = self.catalog()?;
        let until = horizon_after(needed.max(walk.latest)).max(self.retain_until(&catalog));
        let is_new = catalog.horizon_reached() < until;
        if is_new && catalog.horizons.iter().all(|it| it.until < until) {
            match self.try_horizon(bucket, until) {
                Ok(was_short) => changed.changed += u64::from(was_short),
                Err(Error::Invalid(why)) => {
                    changed.fail(why.to_string());
                    return Ok(());
                }
                Err(error) => return Err(error),
            }
            self.append_one(&LogName::Catalog, &Horizon { until, reached: false })?;
        }
        let (mode, failed_before) = (catalog.settings().retention.mode(), changed.failed);
        walk.logs(until, &mut |objects| bucket.extend(&objects, mode).map(|changes| changed.add(changes)))?;
        // A damaged log has its objects extended all the same, as they are listed by their prefix.
        if is_new && changed.failed == failed_before {
            self.append_one(&LogName::Catalog, &Horizon { until, reached: true })?;
        }
        changed.logs_until = Some(until);
        Ok(())
    }

    /// Sealed first, so that no other release lifts what a crash has left half held.
    pub fn hold(&self, bucket: &S3, hold: &Hold) -> Result<Changed> {
        Walk::new(self, Extent { controls: hold.controls.clone(), period: None }).controls()?;
        self.append(&LogName::Catalog, |writer| -> Result<_> {
            match self.catalog()?.holds()?.get(&hold.name).filter(|it| !it.body.released) {
                None => Ok(vec![writer.entry(hold)?]),
                Some(it) if (&it.body.controls, it.body.period) == (&hold.controls, hold.period) => Ok(Vec::new()),
                Some(_) => {
                    Err(Invalid(format!("the hold {:?} covers something else; choose another name", hold.name)).into())
                }
            }
        })?;
        let mut changed = Changed::default();
        let [gaps, lapsed] =
            self.held_by(hold, &mut |objects| bucket.set_holds(&objects, true).map(|it| changed.add(it)))?;
        gaps.into_iter().chain(lapsed).for_each(|why| changed.fail(why));
        Ok(changed)
    }

    /// S3 has one flag for all holds, so it stays on whatever another hold covers. Sealed last, once all is lifted.
    pub fn release(&self, bucket: &S3, name: &str, by: &str, reason: &str) -> Result<Changed> {
        let mut holds = self.catalog()?.holds()?;
        holds.retain(|_, it| !it.body.released);
        let unknown = || Invalid(format!("no hold named {name:?} is in force; `tickmark retention show` lists them"));
        let hold = holds.remove(name).ok_or_else(unknown)?.body;
        let mut others = HashSet::new();
        for other in holds.values() {
            let [gaps, _] = self.held_by(&other.body, &mut |objects| {
                others.extend(objects.iter().map(|it| Digest::of(&it.key)));
                Ok(())
            })?;
            if let Some(why) = gaps.first() {
                let other = &other.body.name;
                return Err(
                    Invalid(format!("nothing was released, as what {other:?} holds is not known: {why}")).into()
                );
            }
        }
        let mut changed = Changed::default();
        let [gaps, _] = self.held_by(&hold, &mut |objects| {
            let (kept, free): (Vec<_>, Vec<_>) =
                objects.into_iter().partition(|it| others.contains(&Digest::of(&it.key)));
            changed.unchanged += kept.len() as u64;
            bucket.set_holds(&free, false).map(|it| changed.add(it))
        })?;
        gaps.into_iter().for_each(|why| changed.fail(why));
        if changed.failed == 0 {
            self.append_one(&LogName::Catalog, &Hold { released: true, by: by.into(), reason: reason.into(), ..hold })?;
        }
        Ok(changed)
    }

    /// Visits the hold's runs and all that their proofs rest on. Gives the walk's gaps, and what has lapsed:
    /// that can never be listed again, and so must not stop a release.
    fn held_by(&self, hold: &Hold, visit: Visit) -> Result<[Vec<String>; 2]> {
        let mut walk = Walk::new(self, Extent { controls: hold.controls.clone(), period: hold.period });
        walk.objects(visit)?;
        walk.logs(Time::MIN, visit)?;
        Ok([walk.gaps, walk.lapsed])
    }
}
