//! Reading many objects in one go.
//!
//! A log's unfinished tile is up to 255 entries, which every page reads. One listing names their oldest versions, and
//! as a version never changes, only those that this process has not seen are fetched.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use super::{History, S3, run};
use crate::{Error, Result, locked, store::Want};

/// The unfinished tiles of some hundred logs.
const SEEN_BYTES: usize = 32 << 20;

/// The bytes of versions, by key and version.
#[derive(Default)]
pub(super) struct Seen {
    versions: HashMap<(String, String), Vec<u8>>,
    bytes: usize,
}

impl fmt::Debug for Seen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.bytes)
    }
}

impl Seen {
    fn keep(&mut self, name: (String, String), bytes: &[u8]) {
        if self.bytes + bytes.len() > SEEN_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes.len();
        self.versions.insert(name, bytes.into());
    }
}

impl S3 {
    pub(super) fn read_many(&self, wanted: &[Want]) -> Vec<Result<Option<Vec<u8>>>> {
        let owned: Vec<_> = wanted.iter().map(|it| (it.key.to_owned(), it.version.map(String::from))).collect();
        let unversioned = wanted.iter().filter(|it| it.version.is_none()).map(|it| it.key.to_owned()).collect();
        let s3 = self.clone();
        let read = run(&self.bucket, async move {
            let histories = s3.histories_of(unversioned).await?;
            s3.each(owned, |s3, (key, version)| {
                let oldest = oldest(&histories, &key);
                async move {
                    Ok(match (version, oldest) {
                        (Some(version), _) => s3.get_version(&key, &version).await,
                        (None, Some(oldest)) => s3.get_unless_seen((key, oldest)).await,
                        (None, None) => Ok(None),
                    })
                }
            })
            .await
        });
        read.unwrap_or_else(|error| wanted.iter().map(|_| Err(copy(&error))).collect())
    }

    async fn get_unless_seen(&self, name: (String, String)) -> Result<Option<Vec<u8>>> {
        if let Some(bytes) = locked(&self.seen).versions.get(&name) {
            return Ok(Some(bytes.clone()));
        }
        let read = self.get_version(&name.0, &name.1).await?;
        Ok(read.inspect(|bytes| locked(&self.seen).keep(name, bytes)))
    }
}

fn oldest(histories: &BTreeMap<String, History>, key: &str) -> Option<String> {
    Some(histories.get(key)?.versions.first()?.id.clone())
}

fn copy(error: &Error) -> Error {
    match error {
        Error::Storage { key, cause } => super::fault::storage(key, cause.to_string()),
        other => super::fault::storage("the bucket", other.to_string()),
    }
}
