//! Reading and extending the lock of one version, and its legal hold. Nothing here shortens or weakens a lock.

use aws_sdk_s3::{
    primitives::DateTime,
    types::{ObjectLockLegalHold, ObjectLockLegalHoldStatus, ObjectLockRetention},
};
use tickmark_evidence::{Invalid, Time, catalog::Settings, layout, retention::LockMode, time::DAY};

use super::{
    S3, failed,
    fault::{code, status, storage},
    many::oldest,
    run,
};
use crate::{
    Error, Result,
    retention::{Change, Kept, Lock, Locks},
};

/// A rule set is reused by every run of its month, and so is extended about once.
const REUSE_AHEAD: i64 = 31 * DAY;

impl Locks for S3 {
    fn read(&self, objects: &[Kept]) -> Result<Vec<Lock>> {
        self.for_each(objects, |s3, object| async move { s3.lock_of(&object).await })
    }

    fn held(&self, objects: &[Kept]) -> Result<Vec<Option<bool>>> {
        self.for_each(objects, |s3, Kept { key, version, .. }| async move {
            let Some(version) = version else { return Ok(None) };
            match s3.client.get_object_legal_hold().bucket(&s3.bucket).key(&key).version_id(version).send().await {
                Ok(answer) => {
                    Ok(Some(answer.legal_hold.and_then(|it| it.status) == Some(ObjectLockLegalHoldStatus::On)))
                }
                Err(error) if code(&error) == "NoSuchObjectLockConfiguration" => Ok(Some(false)),
                Err(error) if is_gone(code(&error)) => Ok(None),
                Err(error) => Err(failed(&key, &error)),
            }
        })
    }
}

impl S3 {
    /// Refuses settings that keep a run for less than the bucket's default, as its policy may refuse such puts.
    pub fn check_long_enough(&self, settings: &Settings) -> Result<()> {
        let request = self.client.get_object_lock_configuration().bucket(&self.bucket);
        let answer = run(&self.bucket, async { Ok(request.send().await) })?.map_err(|it| failed(&self.bucket, &it))?;
        let Some(default) = answer.object_lock_configuration.and_then(|it| it.rule?.default_retention) else {
            return Ok(());
        };
        let least = default.days.unwrap_or(0).max(default.years.unwrap_or(0).saturating_mul(365));
        let margin = settings.retention.retention_margin_months.unwrap_or(0);
        if i32::from(settings.retention_years) * 366 + i32::from(margin) * 30 >= least {
            return Ok(());
        }
        Err(Invalid(format!(
            "nothing was changed: s3://{} locks for {least} days by default, and runs would be kept for less; raise \
             --retention-years, or first lower the bucket's default and its policy",
            self.bucket
        ))
        .into())
    }

    /// Brings each lock up to the object's date and to `mode`.
    pub(crate) fn extend(&self, objects: &[Kept], mode: LockMode) -> Result<Vec<Change>> {
        self.for_each(objects, move |s3, object| async move { s3.raise(&object, mode, object.until).await })
    }

    pub(crate) fn set_holds(&self, objects: &[Kept], on: bool) -> Result<Vec<Change>> {
        self.for_each(objects, move |s3, Kept { key, version, .. }| async move {
            let state = if on { ObjectLockLegalHoldStatus::On } else { ObjectLockLegalHoldStatus::Off };
            let request = s3.client.put_object_legal_hold().bucket(&s3.bucket).key(&key).set_version_id(version);
            match request.legal_hold(ObjectLockLegalHold::builder().status(state).build()).send().await {
                Ok(_) => Ok(Change::Made),
                Err(error) if is_gone(code(&error)) => Ok(Change::Gone),
                Err(error) => refusal(status(&error), failed(&key, &error)),
            }
        })
    }

    /// For an object that a put found in place. Logs have the horizon, which their upkeep moves.
    pub(super) async fn keep_reused(&self, key: &str, version: &str, until: Time) -> Result<()> {
        if key.starts_with(layout::LOGS) || key.starts_with(layout::TRAIL) {
            return Ok(());
        }
        let object = Kept { key: key.into(), version: Some(version.into()), until };
        match self.raise(&object, self.mode, until.plus(REUSE_AHEAD)).await? {
            Change::Refused(error) => Err(error),
            Change::Gone => Err(storage(key, "it was deleted before it could be locked; try again")),
            Change::Made | Change::Needless => Ok(()),
        }
    }

    fn for_each<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        objects: &[Kept],
        work: impl Fn(Self, Kept) -> F + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let (s3, mut objects) = (self.clone(), objects.to_vec());
        run(&self.bucket, async move {
            // A request that names no version would concern the newest, and the oldest is the object.
            let bare = objects.iter().filter(|it| it.version.is_none()).map(|it| it.key.clone()).collect();
            let histories = s3.histories_of(bare).await?;
            for object in objects.iter_mut().filter(|it| it.version.is_none()) {
                object.version = oldest(&histories, &object.key);
            }
            s3.each(objects, work).await
        })
    }

    /// Not from a HEAD, which leaves the lock out in silence if the caller may not read it.
    async fn lock_of(&self, Kept { key, version, .. }: &Kept) -> Result<Lock> {
        let Some(version) = version else { return Ok(Lock::Gone) };
        let request = self.client.get_object_retention().bucket(&self.bucket).key(key).version_id(version);
        let retention = match request.send().await {
            Ok(answer) => answer.retention,
            Err(error) if code(&error) == "NoSuchObjectLockConfiguration" => None,
            Err(error) if is_gone(code(&error)) => return Ok(Lock::Gone),
            Err(error) => return Err(failed(key, &error)),
        };
        let lock = retention.and_then(|it| it.mode.zip(it.retain_until_date));
        Ok(lock.map_or(Lock::Absent, |(mode, until)| lock_from(mode.as_str(), until)))
    }

    /// A lock that falls short of the object's date is extended `to`.
    async fn raise(&self, object: &Kept, mode: LockMode, to: Time) -> Result<Change> {
        let (strongest, until) = match self.lock_of(object).await? {
            Lock::Gone => return Ok(Change::Gone),
            lock if lock.flaw(object.until, mode).is_none() => return Ok(Change::Needless),
            Lock::Absent => (mode, to),
            Lock::Set { mode: found, until } => (found.max(mode), until.max(to)),
        };
        let retention = (ObjectLockRetention::builder().mode(strongest.to_string().as_str().into()))
            .retain_until_date(DateTime::from_secs(until.second()));
        let request = self.client.put_object_retention().bucket(&self.bucket).key(&object.key);
        let Err(error) = request.set_version_id(object.version.clone()).retention(retention.build()).send().await
        else {
            return Ok(Change::Made);
        };
        // Another writer may have gone further meanwhile, and S3 then refuses our date as a shortening.
        match self.lock_of(object).await?.flaw(object.until, mode) {
            None => Ok(Change::Needless),
            Some(_) => refusal(status(&error), failed(&object.key, &error)),
        }
    }
}

pub(super) fn lock_from(mode: &str, until: DateTime) -> Lock {
    let mode = if mode == "COMPLIANCE" { LockMode::Compliance } else { LockMode::Governance };
    Lock::Set { mode, until: Time::from_second(until.secs()) }
}

pub(super) fn is_gone(code: &str) -> bool {
    matches!(code, "NoSuchKey" | "NoSuchVersion")
}

/// One object that S3 will not change does not stop the rest. An outage does.
fn refusal(status: Option<u16>, error: Error) -> Result<Change> {
    if matches!(status, Some(400 | 403)) { Ok(Change::Refused(error)) } else { Err(error) }
}
