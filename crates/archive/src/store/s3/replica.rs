//! The replica: reading from it when the bucket fails, and how far behind it is.
//!
//! Replication takes time and keeps no order. So what the replica holds may be used, but what it lacks proves nothing.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde::Serialize;
use tickmark_evidence::{Digest, LogName, Time, layout};

use super::{S3, fault::storage, run};
use crate::{
    Error, Result, locked,
    store::{Reader, ReplicaUse, Shadowed, Stream, Want},
};

/// The seconds by which a replica may be behind before that is reported: what S3's Replication Time Control promises.
pub const LAG_LIMIT: i64 = 15 * 60;
pub(super) const LAG_FIX: &str = "check the replication rule, and copy older objects with S3 Batch Replication";
/// How long after the bucket has failed the replica is asked first, so that not every read waits for the bucket.
const REST: Duration = Duration::from_secs(30);

/// What may be read from the replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fallback {
    /// Listings say what is newest, and a stale one would undo a revocation or look like a log cut short.
    Objects,
    /// For a caller that asks [`Reader::replica_use`] before it concludes anything.
    ObjectsAndListings,
}

struct Failover {
    bucket: Arc<S3>,
    replica: Arc<S3>,
    fallback: Fallback,
    /// When the bucket last failed, and why.
    failure: Mutex<Option<(Instant, String)>>,
    used: Mutex<Option<ReplicaUse>>,
}

/// The oldest checkpoint that the replica lacks.
#[derive(Debug, Clone, Serialize)]
pub struct Lag {
    pub seconds: i64,
    pub key: String,
}

impl S3 {
    /// For readers only: a writer that trusted the replica could fork a log.
    pub fn reader(self: &Arc<Self>, fallback: Fallback) -> Arc<dyn Reader> {
        let Some(replica) = self.replica.clone() else { return self.clone() };
        Arc::new(Failover {
            bucket: self.clone(),
            replica,
            fallback,
            failure: Mutex::default(),
            used: Mutex::default(),
        })
    }

    /// By the last 20 checkpoints of each log but the trails. `None` if the replica holds them all, or none is set.
    pub fn replication_lag(&self, now: Time) -> Result<Option<Lag>> {
        let Some(replica) = self.replica.clone() else { return Ok(None) };
        let controls = self.folders(&format!("{}control/", layout::LOGS))?;
        let logs = controls.iter().filter_map(|id| id.parse().ok()).map(LogName::Control);
        let logs = logs.chain([LogName::Catalog, LogName::Grants, LogName::Direct]);
        let (s3, prefixes) = (self.clone(), logs.map(|log| log.checkpoints_prefix()).collect::<Vec<_>>());
        run(&self.bucket, async move {
            let newest: Vec<_> = s3.each(prefixes, Self::first_histories).await?.into_iter().flatten().collect();
            let copies = replica.histories_of(newest.iter().map(|it| it.key.clone()).collect()).await?;
            let lacking = newest.into_iter().filter(|it| copies.get(&it.key).is_none_or(|it| it.versions.is_empty()));
            let oldest = lacking.filter_map(|it| Some((it.versions.first()?.stored_at, it.key))).min();
            Ok(oldest.map(|(stored_at, key)| Lag { seconds: (now.second() - stored_at.second()).max(0), key }))
        })
    }

    /// What to tell the operator, if the replica is more than [`LAG_LIMIT`] behind or cannot be compared.
    pub fn replication_warning(&self, now: Time) -> Option<String> {
        let name = &self.replica.as_ref()?.bucket;
        match self.replication_lag(now) {
            Ok(lag) => lag.filter(|lag| lag.seconds > LAG_LIMIT).map(|Lag { seconds, key }| {
                format!(
                    "the replica s3://{name} is at least {seconds} s behind, over the limit of {LAG_LIMIT} s: it lacks \
                     {key}; {LAG_FIX}"
                )
            }),
            Err(error) => Some(format!("the lag of the replica s3://{name} could not be measured: {error}")),
        }
    }
}

impl Failover {
    fn recent_failure(&self) -> Option<String> {
        locked(&self.failure).as_ref().filter(|(at, _)| at.elapsed() < REST).map(|(_, why)| why.clone())
    }

    fn note_use(&self, why: &str, listed: bool) {
        let mut used = locked(&self.used);
        used.get_or_insert_with(|| ReplicaUse { why: why.into(), listed }).listed |= listed;
    }

    fn note_failure(&self, error: &Error) -> String {
        if locked(&self.failure).replace((Instant::now(), error.to_string())).is_none_or(|(at, _)| at.elapsed() >= REST)
        {
            tracing::warn!("reading from the replica s3://{}: {error}", self.replica.bucket);
        }
        error.to_string()
    }

    /// The replica's copy of each, if it has one and the digest, where one is known, fits.
    fn copies(&self, wanted: &[Want], why: &str) -> Vec<Option<Vec<u8>>> {
        let copy = |(want, read): (&Want, Result<Option<Vec<u8>>>)| {
            // AWS keeps a version's id in the replica; other servers and copying tools do not.
            let oldest = || want.version.and_then(|_| self.replica.get(want.key, None).ok()?);
            let bytes = read.ok()?.or_else(oldest)?;
            want.sha256.is_none_or(|sealed| sealed == Digest::of(&bytes)).then_some(bytes)
        };
        let copies: Vec<_> = wanted.iter().zip(self.replica.get_many(wanted)).map(copy).collect();
        if copies.iter().any(Option::is_some) {
            self.note_use(why, false);
        }
        copies
    }

    /// As [`Failover::copies`], for one that is too large to hold, and so is read twice.
    fn streamed_copy(&self, want: Want, why: &str) -> Option<Stream> {
        let replica = &*self.replica as &dyn Reader;
        let fits = |it: &Want| matches!(replica.digest(*it), Ok(Some(found)) if it.sha256.is_none_or(|it| it == found));
        let copy = replica.stream([want, Want { version: None, ..want }].into_iter().find(fits)?).ok()??;
        self.note_use(why, false);
        Some(copy)
    }

    fn listing<T>(&self, mut list: impl FnMut(&S3) -> Result<T>) -> Result<T> {
        // Once on the replica it stays there, so that its listings agree with each other.
        if locked(&self.used).as_ref().is_some_and(|used| used.listed) {
            return list(&self.replica);
        }
        match list(&self.bucket) {
            Err(error) if self.fallback == Fallback::ObjectsAndListings => {
                let why = self.note_failure(&error);
                list(&self.replica).inspect(|_| self.note_use(&why, true)).map_err(|_| error)
            }
            listed => listed,
        }
    }
}

fn lacks(key: &str, why: &str) -> Error {
    storage(key, format!("the replica has no copy of it, and the bucket failed: {why}"))
}

impl Reader for Failover {
    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Vec<u8>>> {
        self.get_one(Want { key, version, sha256: None })
    }

    fn get_many(&self, wanted: &[Want]) -> Vec<Result<Option<Vec<u8>>>> {
        let down = locked(&self.used).as_ref().filter(|used| used.listed).map(|used| used.why.clone());
        if let Some(why) = down {
            let copies = wanted.iter().zip(self.copies(wanted, &why));
            return copies.map(|(want, copy)| copy.map(Some).ok_or_else(|| lacks(want.key, &why))).collect();
        }
        let early = self.recent_failure().map(|why| self.copies(wanted, &why));
        if let Some(copies) = early.filter(|copies| copies.iter().all(Option::is_some)) {
            return copies.into_iter().map(Ok).collect();
        }
        let mut read = self.bucket.get_many(wanted);
        let failure = |it: &Result<_>| matches!(it, Err(Error::Storage { .. }));
        let failed: Vec<_> = (0..read.len()).filter(|at| failure(&read[*at])).collect();
        if let Some(Err(error)) = failed.first().map(|at| &read[*at]) {
            let (why, again) = (self.note_failure(error), failed.iter().map(|at| wanted[*at]).collect::<Vec<_>>());
            for (at, copy) in failed.into_iter().zip(self.copies(&again, &why)) {
                read[at] = copy.map(Some).ok_or_else(|| lacks(wanted[at].key, &why));
            }
        }
        read
    }

    fn stream(&self, want: Want) -> Result<Option<Stream>> {
        if let Some(copy) = self.recent_failure().and_then(|why| self.streamed_copy(want, &why)) {
            return Ok(Some(copy));
        }
        match self.bucket.stream(want) {
            Err(error @ Error::Storage { .. }) => {
                let why = self.note_failure(&error);
                self.streamed_copy(want, &why).map(Some).ok_or_else(|| lacks(want.key, &why))
            }
            opened => opened,
        }
    }

    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        // The bucket may fail between two pages.
        let mut last = String::new();
        self.listing(|s3| {
            s3.list(prefix, &mut |key| {
                if *key <= *last {
                    return ControlFlow::Continue(());
                }
                key.clone_into(&mut last);
                visit(key)
            })
        })
    }

    fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        self.listing(|s3| s3.folders(prefix))
    }

    fn peek(&self, key: &str) -> Result<Option<Vec<u8>>> {
        if self.recent_failure().is_some() || self.replica_use().is_some_and(|used| used.listed) {
            return Ok(None);
        }
        Ok(self.bucket.peek(key).map_err(|error| self.note_failure(&error)).unwrap_or_default())
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn checksum(&self, key: &str, version: &str) -> Result<Option<Digest>> {
        self.bucket.checksum(key, version)
    }

    fn shadowed(&self, prefix: &str) -> Result<Vec<Shadowed>> {
        self.listing(|s3| s3.shadowed(prefix))
    }

    fn shadowed_among(&self, keys: &[&str]) -> Option<Result<Vec<Shadowed>>> {
        self.bucket.shadowed_among(keys)
    }

    fn replica_use(&self) -> Option<ReplicaUse> {
        locked(&self.used).clone()
    }

    fn warning(&self, now: Time) -> Option<String> {
        self.replica_use().is_none().then(|| self.bucket.warning(now)).flatten()
    }
}
