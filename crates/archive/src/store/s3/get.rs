//! Reading one object.

use super::{
    S3, failed,
    fault::{code, storage},
};
use crate::{Error, Result};

/// The SDK repeats a request that fails, but not one whose body breaks off.
const BODY_ATTEMPTS: u32 = 3;

impl S3 {
    pub(crate) async fn get_version(&self, key: &str, version: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.download(key, Some(version)).await?.map(|(_, bytes)| bytes))
    }

    /// The newest version is nearly always the only one, so it is fetched while the listing finds out.
    pub(crate) async fn get_oldest(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let (history, newest) = tokio::join!(self.history_of(key), self.download(key, None));
        let Some(oldest) = history?.versions.into_iter().next() else { return Ok(None) };
        match newest {
            Ok(Some((version, bytes))) if version.as_ref() == Some(&oldest.id) => Ok(Some(bytes)),
            _ => self.get_version(key, &oldest.id).await,
        }
    }

    async fn download(&self, key: &str, version: Option<&str>) -> Result<Option<(Option<String>, Vec<u8>)>> {
        let request = self.client.get_object().bucket(&self.bucket).key(key).set_version_id(version.map(String::from));
        let mut why = String::new();
        for _ in 0..BODY_ATTEMPTS {
            let answer = match request.clone().send().await {
                Ok(answer) => answer,
                // By name: a missing bucket, or a proxy's page, is a 404 too.
                Err(error) if matches!(code(&error), "NoSuchKey" | "NoSuchVersion") => return Ok(None),
                Err(error) if code(&error) == "InvalidObjectState" => return Err(Error::Archived(key.into())),
                Err(error) => return Err(failed(key, &error)),
            };
            match answer.body.collect().await {
                Ok(body) => return Ok(Some((answer.version_id, body.to_vec()))),
                Err(cause) => why = std::error::Error::source(&cause).unwrap_or(&cause).to_string(),
            }
        }
        Err(storage(key, format!("the object did not arrive whole ({why}); try again later")))
    }
}
