//! Creating objects: a conditional put of each, and a listing of versions, which says whose put counts.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use aws_sdk_s3::{
    primitives::{ByteStream, DateTime},
    types::{ChecksumAlgorithm, ObjectLockMode, ServerSideEncryption},
};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use tickmark_evidence::{Digest, Time, layout};

use super::{
    History, S3, failed,
    fault::{status, storage},
    get::Downloaded,
    many::oldest,
};
use crate::{
    Error, Result,
    store::{Created, Object},
};

/// The pauses after each 409, which S3 answers while another put of the key is under way.
const CONFLICT_PAUSES_MS: [u64; 5] = [25, 100, 250, 500, 1000];
/// A run's rule set is nearly always there already, so a few small attachments are fetched while they are put.
const GUESSES: usize = 4;
const GUESS_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub(super) struct Put {
    key: String,
    bytes: Arc<[u8]>,
}

/// A put, and the version that it made unless the key was taken.
type Made = (Put, Option<String>);

impl Put {
    pub fn all(objects: &[Object]) -> Vec<Self> {
        objects.iter().map(|it| Self { key: it.key.into(), bytes: it.bytes.into() }).collect()
    }
}

impl S3 {
    pub(super) async fn put_all(&self, puts: Vec<Put>, retain_until: Time) -> Result<Vec<Made>> {
        let made = self.each(puts.clone(), move |s3, put| s3.put(put, retain_until)).await?;
        Ok(puts.into_iter().zip(made).collect())
    }

    /// A conditional put also succeeds over a delete marker, so its answer alone proves nothing.
    pub(super) async fn confirm(&self, made: Vec<Made>, retain_until: Time) -> Result<Vec<Created>> {
        let histories = self.histories_of(made.iter().map(|(put, _)| put.key.clone()).collect()).await?;
        let oldest = made.iter().map(|(put, _)| listed(&histories, put)).collect::<Result<_>>()?;
        self.settle(made, oldest, HashMap::new(), retain_until).await
    }

    /// In one round trip. The listing shows all that the keys held before the call, behind delete markers too.
    pub(super) async fn create_beside_listing(self, puts: Vec<Put>, retain_until: Time) -> Result<Vec<Created>> {
        let keys = puts.iter().map(|put| put.key.clone()).collect();
        let likely =
            puts.iter().filter(|put| put.key.starts_with(layout::ATTACHMENTS) && put.bytes.len() <= GUESS_BYTES);
        let likely = likely.take(GUESSES).map(|put| put.key.clone()).collect();
        let (made, histories, guesses) =
            tokio::join!(self.put_all(puts, retain_until), self.histories_of(keys), self.guess(likely));
        let (made, mut histories) = (made?, histories?);
        // Taken by a put that the listing was too early for.
        let late = made.iter().filter(|(put, version)| version.is_none() && oldest(&histories, &put.key).is_none());
        let late: Vec<_> = late.map(|(put, _)| put.key.clone()).collect();
        histories.extend(self.histories_of(late).await?);
        let counting =
            made.iter().map(|(put, version)| listed(&histories, put).or_else(|it| version.clone().ok_or(it)));
        let counting = counting.collect::<Result<_>>()?;
        self.settle(made, counting, guesses, retain_until).await
    }

    /// Adopts each version that counts and is not the one that we made.
    async fn settle(
        &self,
        made: Vec<Made>,
        counting: Vec<String>,
        mut guesses: HashMap<String, Downloaded>,
        retain_until: Time,
    ) -> Result<Vec<Created>> {
        let outcomes = made
            .into_iter()
            .zip(counting)
            .map(|((put, made), version)| (made.as_ref() == Some(&version), guesses.remove(&put.key), put, version));
        let outcomes: Vec<_> = outcomes.collect();
        self.each(outcomes, move |s3, (is_ours, guess, put, version)| async move {
            let other_bytes = if is_ours { None } else { s3.adopt(&put, &version, guess, retain_until).await? };
            Ok(Created { version: Some(version), other_bytes })
        })
        .await
    }

    async fn put(self, put: Put, retain_until: Time) -> Result<Option<String>> {
        self.put_body(&put.key, Digest::of(&*put.bytes), || put.bytes.to_vec().into(), retain_until).await
    }

    /// The version that was made. `None` if the key is taken, perhaps by an attempt of ours whose answer was lost.
    pub(super) async fn put_body(
        &self,
        key: &str,
        sha256: Digest,
        body: impl Fn() -> ByteStream,
        retain_until: Time,
    ) -> Result<Option<String>> {
        let mut pauses = CONFLICT_PAUSES_MS.into_iter();
        loop {
            let request = (self.client.put_object().bucket(&self.bucket).key(key).body(body()))
                .if_none_match("*")
                .set_content_type(key.ends_with(".json").then(|| "application/json".into()))
                .checksum_algorithm(ChecksumAlgorithm::Sha256)
                .checksum_sha256(BASE64.encode(sha256.0))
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
                _ => return Err(failed(key, &error)),
            }
        }
    }

    /// Checks a version that was there before, and its lock. Gives what it holds, if that is not what we would put.
    async fn adopt(&self, put: &Put, version: &str, guess: Option<Downloaded>, until: Time) -> Result<Option<Vec<u8>>> {
        let lock = match self.download_unless(guess, &put.key, version).await {
            Ok(Some(held)) if *held.bytes != *put.bytes => return Ok(Some(held.bytes)),
            Ok(Some(held)) => held.lock,
            Ok(None) => return Err(storage(&put.key, "it is listed, but cannot be read; try again")),
            // Its bytes are two days away, but S3 still tells the checksum that it verified.
            Err(Error::Archived(_)) if self.checksum_of(&put.key, version).await? == Some(Digest::of(&*put.bytes)) => {
                None
            }
            Err(error) => return Err(error),
        };
        if lock.is_none_or(|lock| lock.flaw(until, self.mode).is_some()) {
            self.keep_reused(&put.key, version, until).await?;
        }
        Ok(None)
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

fn listed(histories: &BTreeMap<String, History>, put: &Put) -> Result<String> {
    oldest(histories, &put.key).ok_or_else(|| storage(&put.key, "it was put, but no listing shows it; try again"))
}
