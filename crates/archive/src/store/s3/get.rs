//! Reading one object.

use aws_sdk_s3::operation::get_object::GetObjectOutput;

use super::{
    S3, failed,
    fault::{code, storage},
    locks::{is_gone, lock_from},
};
use crate::{Error, Result, retention::Lock};

/// The SDK repeats a request that fails, but not one whose body breaks off.
pub(super) const BODY_ATTEMPTS: u32 = 3;

/// One version of an object.
pub(super) struct Downloaded {
    pub version: Option<String>,
    pub bytes: Vec<u8>,
    /// `None` says nothing: S3 leaves the lock out for a caller that may not read it.
    pub lock: Option<Lock>,
}

impl S3 {
    pub(crate) async fn get_version(&self, key: &str, version: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.download(key, Some(version)).await?.map(|it| it.bytes))
    }

    /// `None` too if it is hidden or in cold storage.
    pub(super) async fn get_newest(self, key: String) -> Result<Option<Downloaded>> {
        match self.download(&key, None).await {
            Err(Error::Archived(_)) => Ok(None),
            newest => newest,
        }
    }

    /// The newest version is nearly always the only one, so it is fetched while the listing finds out.
    pub(crate) async fn get_oldest(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let (history, newest) = tokio::join!(self.clone().list_range(vec![key.into()]), self.download(key, None));
        let Some(oldest) = history?.pop().and_then(|it| it.versions.into_iter().next()) else { return Ok(None) };
        Ok(self.download_unless(newest.ok().flatten(), key, &oldest.id).await?.map(|it| it.bytes))
    }

    /// The answer whose body is the object's bytes from the offset `from` on.
    pub(super) async fn request(&self, key: &str, version: Option<&str>, from: u64) -> Result<Option<GetObjectOutput>> {
        let request = self.client.get_object().bucket(&self.bucket).key(key).set_version_id(version.map(String::from));
        match request.set_range((from > 0).then(|| format!("bytes={from}-"))).send().await {
            Ok(answer) => Ok(Some(answer)),
            // By name: a missing bucket, or a proxy's page, is a 404 too.
            Err(error) if is_gone(code(&error)) => Ok(None),
            Err(error) if code(&error) == "InvalidObjectState" => Err(Error::Archived(key.into())),
            Err(error) => Err(failed(key, &error)),
        }
    }

    pub(super) async fn download(&self, key: &str, version: Option<&str>) -> Result<Option<Downloaded>> {
        let mut why = String::new();
        for _ in 0..BODY_ATTEMPTS {
            let Some(answer) = self.request(key, version, 0).await? else { return Ok(None) };
            let lock = answer.object_lock_mode.zip(answer.object_lock_retain_until_date);
            let lock = lock.map(|(mode, until)| lock_from(mode.as_str(), until));
            match answer.body.collect().await {
                Ok(body) => return Ok(Some(Downloaded { version: answer.version_id, bytes: body.to_vec(), lock })),
                Err(cause) => why = std::error::Error::source(&cause).unwrap_or(&cause).to_string(),
            }
        }
        Err(storage(key, format!("the object did not arrive whole from S3 ({why}); try again later")))
    }
}
