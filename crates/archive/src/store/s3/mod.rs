//! The production store: a versioned S3 bucket with Object Lock.
//!
//! A lock guards one version. Anyone who may write can still put a newer version over it, or hide it behind a delete
//! marker, so **a key's oldest version is the object**, and every listing here is one of versions.

mod date;
mod fault;
mod get;
mod locks;
mod many;
mod posture;
mod probe;
mod put;
mod replica;
mod restore;
mod settings;
mod stream;
mod versions;

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use aws_config::{Region, SdkConfig};
use aws_sdk_s3::{Client, types::ObjectLockEnabled};
use aws_types::service_config::ServiceConfigKey;
pub(crate) use fault::failed;
pub use replica::{Fallback, LAG_LIMIT, Lag};
pub use restore::Thaw;
pub use settings::{BucketUrl, S3Settings};
use tickmark_evidence::{Digest, Invalid, Time, retention::LockMode};
use tokio::sync::Semaphore;
use versions::{History, Version};

use super::{Content, Created, Listed, Object, Reader, Shadowed, Store, Stream, Want};
use crate::{Error, Result, overlap, runtime};

/// Requests that one call has under way: enough for a large run's records, or half a tile, to share one round trip.
/// Each takes a file descriptor, of which a process may have few.
const IN_FLIGHT: usize = 128;

/// Clones share their connections.
#[derive(Clone)]
pub struct S3 {
    pub(crate) client: Client,
    pub(crate) bucket: String,
    kms_key: Option<String>,
    mode: LockMode,
    replica: Option<Arc<S3>>,
    seen: Arc<Mutex<many::Seen>>,
    last_date: date::LastDate,
}

impl S3 {
    /// Sends no request.
    pub fn new(sdk: &SdkConfig, settings: &S3Settings) -> Result<Self> {
        if sdk.region().is_none() && settings.region.is_none() {
            return Err(Invalid(format!("no AWS region is set for {}; set AWS_REGION", settings.url)).into());
        }
        let open = |url: &BucketUrl, region: Option<&String>, endpoint: Option<&String>| {
            // Other servers than AWS's seldom have a host name for each bucket.
            let path_style = endpoint.is_some() || has_endpoint(sdk);
            let last_date = date::LastDate::default();
            let mut config =
                aws_sdk_s3::config::Builder::from(sdk).force_path_style(path_style).interceptor(last_date.clone());
            if let Some(region) = region {
                config = config.region(Region::new(region.clone()));
            }
            if let Some(endpoint) = endpoint {
                config = config.endpoint_url(endpoint);
            }
            Self {
                client: Client::from_conf(config.build()),
                bucket: url.name().into(),
                seen: Arc::default(),
                last_date,
                kms_key: None,
                mode: settings.lock_mode.unwrap_or_default(),
                replica: None,
            }
        };
        let (region, endpoint) =
            (settings.replica_region.as_ref().or(settings.region.as_ref()), settings.replica_endpoint.as_ref());
        let replica = settings.replica.as_ref().map(|url| Arc::new(open(url, region, endpoint)));
        Ok(Self { kms_key: settings.kms_key.clone(), replica, ..open(&settings.url, settings.region.as_ref(), None) })
    }

    pub fn name(&self) -> &str {
        &self.bucket
    }

    pub fn replica(&self) -> Option<&Arc<S3>> {
        self.replica.as_ref()
    }

    /// Refuses a bucket that cannot take a new archive, before anything is locked in it.
    pub fn check_unused(&self) -> Result<()> {
        let url = format!("s3://{}", self.bucket);
        // First, as MinIO says of a bucket that does not exist only that it has no lock.
        let logs = self.folders(tickmark_evidence::layout::LOGS)?;
        let request = self.client.get_object_lock_configuration().bucket(&self.bucket);
        let locks = match run(&url, async { Ok(request.send().await) })? {
            Ok(answer) => answer.object_lock_configuration.and_then(|it| it.object_lock_enabled),
            Err(error) if fault::code(&error) == "ObjectLockConfigurationNotFoundError" => None,
            Err(error) => return Err(failed(&url, &error)),
        };
        let refusal = if locks != Some(ObjectLockEnabled::Enabled) {
            "has no Object Lock, so nothing in it could be locked; enable versioning and Object Lock on it"
        } else if !logs.is_empty() {
            "already holds an archive; use that archive's tickmark.toml, or name another bucket"
        } else {
            return Ok(());
        };
        Err(Invalid(format!("{url} {refusal}")).into())
    }

    /// Does `work` for every item at once, up to [`IN_FLIGHT`], and keeps their order. Nothing is under way afterwards.
    pub(crate) async fn each<I, T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(Self, I) -> F,
    ) -> Result<Vec<T>> {
        let turns = Arc::new(Semaphore::new(IN_FLIGHT));
        let mut tasks = Vec::new();
        for item in items {
            // The first failure closes the turns: an outage is not waited out once for every item.
            let Ok(turn) = turns.clone().acquire_owned().await else { break };
            let (work, turns) = (work(self.clone(), item), turns.clone());
            tasks.push(tokio::spawn(async move {
                let done = work.await.inspect_err(|_| turns.close());
                drop(turn);
                done
            }));
        }
        let mut done = Vec::new();
        for task in tasks {
            done.push(task.await.unwrap_or_else(|cause| Err(fault::storage(&self.bucket, cause.to_string()))));
        }
        done.into_iter().collect()
    }
}

fn has_endpoint(sdk: &SdkConfig) -> bool {
    let key = ServiceConfigKey::builder().service_id("S3").env("AWS_ENDPOINT_URL").profile("endpoint_url").build();
    sdk.endpoint_url().is_some()
        || sdk.service_config().zip(key.ok()).is_some_and(|(it, key)| it.load_config(key).is_some())
}

/// Waits for requests about `key`.
pub(crate) fn run<T: Send + 'static>(key: &str, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    runtime::wait(work).map_err(|cause| Error::Storage { key: key.into(), cause })?
}

impl Reader for S3 {
    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Vec<u8>>> {
        let (s3, owned, version) = (self.clone(), key.to_owned(), version.map(String::from));
        run(key, async move {
            match version {
                Some(version) => s3.get_version(&owned, &version).await,
                None => s3.get_oldest(&owned).await,
            }
        })
    }

    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        self.histories(prefix, &mut |it| {
            if it.versions.is_empty() { ControlFlow::Continue(()) } else { visit(&it.key) }
        })
    }

    fn list_after(&self, prefix: &str, after: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        self.histories_after(prefix, Some(after), &mut |it| {
            if it.versions.is_empty() { ControlFlow::Continue(()) } else { visit(&it.key) }
        })
    }

    fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        run(prefix, self.clone().list_folders(prefix.into()))
    }

    fn get_many(&self, wanted: &[Want]) -> Vec<Result<Option<Vec<u8>>>> {
        match wanted {
            [want] => vec![self.get(want.key, want.version)],
            _ => self.read_many(wanted),
        }
    }

    fn stream(&self, want: Want) -> Result<Option<Stream>> {
        self.download_streamed(want)
    }

    fn first(&self, prefix: &str, picks: &dyn Fn(&str) -> bool) -> Result<Option<Listed>> {
        let mut first = None;
        self.histories(prefix, &mut |History { key, versions, .. }| {
            first = versions.into_iter().next().filter(|_| picks(&key)).map(|it| Listed { key, version: Some(it.id) });
            if first.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(first)
    }

    fn get_listed(&self, listed: &Listed) -> Result<Option<Vec<u8>>> {
        let Listed { key, version: Some(version) } = listed.clone() else { return self.get(&listed.key, None) };
        run(&listed.key, self.clone().get_unless_seen(key, version, None))
    }

    fn peek(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(run(key, self.clone().get_newest(key.into()))?.map(|it| it.bytes))
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn checksum(&self, key: &str, version: &str) -> Result<Option<Digest>> {
        let (s3, owned, version) = (self.clone(), key.to_owned(), version.to_owned());
        run(key, async move { s3.checksum_of(&owned, &version).await })
    }

    fn shadowed(&self, prefix: &str) -> Result<Vec<Shadowed>> {
        let mut found = Vec::new();
        self.histories(prefix, &mut |history| {
            found.extend(history.shadowed());
            ControlFlow::Continue(())
        })?;
        Ok(found)
    }

    fn shadowed_among(&self, keys: &[&str]) -> Option<Result<Vec<Shadowed>>> {
        let (s3, keys) = (self.clone(), keys.iter().map(|key| (*key).to_owned()).collect());
        let histories = run(&self.bucket, async move { s3.histories_of(keys).await });
        Some(histories.map(|found| found.into_values().filter_map(History::shadowed).collect()))
    }

    fn warning(&self, now: Time) -> Option<String> {
        self.replication_warning(now)
    }
}

impl Store for S3 {
    fn time(&self) -> Result<Option<Time>> {
        Ok(Some(self.last_date.recent().map_or_else(|| self.date(), Ok)?.into()))
    }

    fn lock_mode(&self) -> Option<LockMode> {
        Some(self.mode)
    }

    fn create(&self, objects: &[Object], retain_until: Time) -> Result<Vec<Created>> {
        let Some(first) = objects.first() else { return Ok(Vec::new()) };
        let (s3, puts) = (self.clone(), put::Put::all(objects));
        run(first.key, async move { s3.confirm(s3.put_all(puts, retain_until).await?, retain_until).await })
    }

    fn create_named(&self, objects: &[Object], retain_until: Time) -> Result<Vec<Created>> {
        let Some(first) = objects.first() else { return Ok(Vec::new()) };
        run(first.key, self.clone().create_beside_listing(put::Put::all(objects), retain_until))
    }

    fn create_streamed(&self, key: &str, content: &Content, retain_until: Time) -> Result<Option<Created>> {
        self.put_streamed(key, content, retain_until)
    }

    fn create_then(&self, objects: &[Object], retain_until: Time, then: &(dyn Fn() + Sync)) -> Result<Vec<Created>> {
        let key = objects.first().map_or(self.name(), |it| it.key);
        let (s3, puts) = (self.clone(), put::Put::all(objects));
        let made = run(key, async move { s3.put_all(puts, retain_until).await })?;
        let s3 = self.clone();
        overlap::both(true, || run(key, async move { s3.confirm(made, retain_until).await }), then).0
    }

    fn create_in_order(&self, objects: &[Object], retain_until: Time) -> Result<usize> {
        for (made, object) in objects.iter().enumerate() {
            // The same bytes are our own, from a put whose answer was lost: entries are salted.
            if self.create(&[*object], retain_until)?.iter().any(|created| created.other_bytes.is_some()) {
                return Ok(made);
            }
        }
        Ok(objects.len())
    }
}
