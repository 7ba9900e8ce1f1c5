//! Creating objects: a conditional put of each, then a listing of versions, which says whose put counts.

use std::{sync::Arc, time::Duration};

use aws_sdk_s3::{
    primitives::DateTime,
    types::{ChecksumAlgorithm, ObjectLockMode, ServerSideEncryption},
};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use tickmark_evidence::{Digest, Time};

use super::{
    S3, failed,
    fault::{status, storage},
};
use crate::{
    Error, Result,
    store::{Created, Object},
};

/// The pauses after each 409, which S3 answers while another put of the key is under way.
const CONFLICT_PAUSES_MS: [u64; 5] = [25, 100, 250, 500, 1000];

#[derive(Clone)]
pub(super) struct Put {
    key: String,
    bytes: Arc<[u8]>,
}

impl From<&Object<'_>> for Put {
    fn from(object: &Object) -> Self {
        Self { key: object.key.into(), bytes: object.bytes.into() }
    }
}

impl Put {
    fn checksum(&self) -> String {
        BASE64.encode(Digest::of(&*self.bytes).0)
    }
}

impl S3 {
    pub(super) async fn create_all(self, puts: Vec<Put>, retain_until: Time) -> Result<Vec<Created>> {
        let made = self.each(puts.clone(), move |s3, put| s3.put(put, retain_until)).await?;
        // A conditional put also succeeds over a delete marker, so its answer alone proves nothing.
        let histories = self.histories_of(puts.iter().map(|put| put.key.clone()).collect()).await?;
        let mut outcomes = Vec::new();
        for (put, made) in puts.into_iter().zip(made) {
            let oldest = histories.get(&put.key).and_then(|it| it.versions.first());
            let oldest = oldest.ok_or_else(|| storage(&put.key, "it was put, but no listing shows it; try again"))?;
            outcomes.push((put, made, oldest.id.clone()));
        }
        let settle = move |s3: Self, (put, made, oldest): (Put, Option<String>, String)| async move {
            let other_bytes = if made.as_ref() == Some(&oldest) { None } else { s3.adopt(&put, &oldest).await? };
            if other_bytes.is_none() && made.as_ref() != Some(&oldest) {
                s3.keep_reused(&put.key, &oldest, retain_until).await?;
            }
            Ok(Created { version: Some(oldest), other_bytes })
        };
        self.each(outcomes, settle).await
    }

    /// The version that was made. `None` if the key is taken, perhaps by an attempt of ours whose answer was lost.
    async fn put(self, put: Put, retain_until: Time) -> Result<Option<String>> {
        let mut pauses = CONFLICT_PAUSES_MS.into_iter();
        loop {
            let request = (self.client.put_object().bucket(&self.bucket).key(&put.key).body(put.bytes.to_vec().into()))
                .if_none_match("*")
                .set_content_type(put.key.ends_with(".json").then(|| "application/json".into()))
                .checksum_algorithm(ChecksumAlgorithm::Sha256)
                .checksum_sha256(put.checksum())
                .object_lock_mode(ObjectLockMode::from(self.mode.to_string().as_str()))
                .object_lock_retain_until_date(DateTime::from_secs(retain_until.second()))
                .set_server_side_encryption(self.kms_key.as_ref().map(|_| ServerSideEncryption::AwsKms))
                .set_ssekms_key_id(self.kms_key.clone());
            let error = match request.send().await {
                Ok(answer) => return Ok(answer.version_id),
                Err(error) => error,
            };
            match (status(&error), pauses.next()) {
                (Some(412), _) => return Ok(None),
                (Some(409), Some(pause)) => tokio::time::sleep(Duration::from_millis(pause)).await,
                _ => return Err(failed(&put.key, &error)),
            }
        }
    }

    /// Checks a version that was there before. Gives what it holds, if that is not what we would put.
    async fn adopt(&self, put: &Put, version: &str) -> Result<Option<Vec<u8>>> {
        match self.get_version(&put.key, version).await {
            Ok(Some(held)) => Ok(Some(held).filter(|held| **held != *put.bytes)),
            Ok(None) => Err(storage(&put.key, "it is listed, but cannot be read; try again")),
            // Its bytes are two days away, but S3 still tells the checksum that it verified.
            Err(Error::Archived(_)) if self.checksum_of(&put.key, version).await? == Some(Digest::of(&*put.bytes)) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// `None` too for a multipart upload, whose checksum is one of its parts' checksums.
    pub(super) async fn checksum_of(&self, key: &str, version: &str) -> Result<Option<Digest>> {
        let request = self.client.head_object().bucket(&self.bucket).key(key).version_id(version);
        let answer = request.checksum_mode(aws_sdk_s3::types::ChecksumMode::Enabled).send().await;
        let answer = answer.map_err(|error| failed(key, &error))?;
        let is_whole = answer.checksum_type != Some(aws_sdk_s3::types::ChecksumType::Composite);
        let bytes = answer.checksum_sha256.filter(|_| is_whole).and_then(|text| BASE64.decode(text).ok());
        Ok(bytes.and_then(|bytes| bytes.try_into().ok()).map(Digest))
    }
}
