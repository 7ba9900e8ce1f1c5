//! Reading many objects in one go.
//!
//! A log's unfinished tile is up to 255 entries, which every page reads. One listing names their oldest versions, and
//! as a version never changes, only those that this process has not seen are fetched, while the listing is under way.

use std::collections::{BTreeMap, HashMap};

use super::{History, S3, get::Downloaded, run};
use crate::{Error, Result, locked, store::Want};

/// The unfinished tiles of some hundred logs.
const SEEN_BYTES: usize = 32 << 20;

/// The id and the bytes of each key's oldest version.
#[derive(Default)]
pub(super) struct Seen {
    versions: HashMap<String, (String, Vec<u8>)>,
    bytes: usize,
}

impl Seen {
    fn keep(&mut self, key: String, version: String, bytes: &[u8]) {
        if self.bytes + bytes.len() > SEEN_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes.len();
        self.versions.insert(key, (version, bytes.into()));
    }
}

impl S3 {
    pub(super) fn read_many(&self, wanted: &[Want]) -> Vec<Result<Option<Vec<u8>>>> {
        let owned: Vec<_> = wanted.iter().map(|it| (it.key.to_owned(), it.version.map(String::from))).collect();
        let bare: Vec<_> = wanted.iter().filter(|it| it.version.is_none()).map(|it| it.key.to_owned()).collect();
        let unseen = {
            let seen = locked(&self.seen);
            bare.iter().filter(|key| !seen.versions.contains_key(*key)).cloned().collect()
        };
        let s3 = self.clone();
        let read = run(&self.bucket, async move {
            let (histories, mut newest) = tokio::join!(s3.histories_of(bare), s3.guess(unseen));
            let histories = histories?;
            let found = owned.into_iter().map(|(key, version)| {
                let (oldest, newest) = (oldest(&histories, &key), newest.remove(&key));
                (key, version, oldest, newest)
            });
            let found: Vec<_> = found.collect();
            s3.each(found, |s3, (key, version, oldest, newest)| async move {
                Ok(match (version, oldest) {
                    (Some(version), _) => s3.get_version(&key, &version).await,
                    (None, Some(oldest)) => s3.get_unless_seen(key, oldest, newest).await,
                    (None, None) => Ok(None),
                })
            })
            .await
        });
        read.unwrap_or_else(|error| wanted.iter().map(|_| Err(copy(&error))).collect())
    }

    /// The keys' newest versions, which are nearly always the oldest too. A failure is left for the real read to meet.
    pub(super) async fn guess(&self, keys: Vec<String>) -> HashMap<String, Downloaded> {
        let newest = self.each(keys.clone(), Self::get_newest).await.unwrap_or_default();
        keys.into_iter().zip(newest).filter_map(|(key, newest)| Some((key, newest?))).collect()
    }

    pub(super) async fn get_unless_seen(
        self,
        key: String,
        version: String,
        guess: Option<Downloaded>,
    ) -> Result<Option<Vec<u8>>> {
        if let Some((_, bytes)) = locked(&self.seen).versions.get(&key).filter(|(seen, _)| *seen == version) {
            return Ok(Some(bytes.clone()));
        }
        let read = self.download_unless(guess, &key, &version).await?.map(|it| it.bytes);
        Ok(read.inspect(|bytes| locked(&self.seen).keep(key, version, bytes)))
    }

    pub(super) async fn download_unless(
        &self,
        guess: Option<Downloaded>,
        key: &str,
        version: &str,
    ) -> Result<Option<Downloaded>> {
        match guess.filter(|it| it.version.as_deref() == Some(version)) {
            None => self.download(key, Some(version)).await,
            guess => Ok(guess),
        }
    }
}

pub(super) fn oldest(histories: &BTreeMap<String, History>, key: &str) -> Option<String> {
    Some(histories.get(key)?.versions.first()?.id.clone())
}

fn copy(error: &Error) -> Error {
    match error {
        Error::Storage { key, cause } => super::fault::storage(key, cause.to_string()),
        other => super::fault::storage("the bucket", other.to_string()),
    }
}
