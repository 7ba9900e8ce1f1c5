//! Bringing objects back from cold storage. S3 makes a copy for some days; the locked version stays as it is.

use aws_sdk_s3::types::{GlacierJobParameters, RestoreRequest, Tier};

use super::{
    S3, Version, failed,
    fault::{code, status, storage},
    run,
};
use crate::{Result, store::Want};

/// Its objects may be archived, and come back for good, not for some days.
const TIERING: &str = "INTELLIGENT_TIERING";
const COLD_CLASSES: [&str; 3] = ["GLACIER", "DEEP_ARCHIVE", TIERING];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Thaw {
    Readable,
    Started,
    UnderWay,
    /// The bucket has no such version.
    Absent,
}

impl S3 {
    /// Starts to restore those that are archived, for `days`. `bulk` is cheaper, and slower.
    pub fn restore(&self, wanted: &[Want], days: u16, bulk: bool) -> Result<Vec<Thaw>> {
        let owned: Vec<_> = wanted.iter().map(|it| (it.key.to_owned(), it.version.map(String::from))).collect();
        let s3 = self.clone();
        run(&self.bucket, async move {
            let histories = s3.histories_of(owned.iter().map(|(key, _)| key.clone()).collect()).await?;
            let thaw = |s3: Self, (key, id): (String, Option<String>)| {
                let mut versions = histories.get(&key).into_iter().flat_map(|it| &it.versions);
                let version = versions.find(|it| id.as_ref().is_none_or(|id| *id == it.id)).cloned();
                s3.thaw(key, version, days, bulk)
            };
            s3.each(owned, thaw).await
        })
    }

    async fn thaw(self, key: String, version: Option<Version>, days: u16, bulk: bool) -> Result<Thaw> {
        let Some(Version { id, class, .. }) = version else { return Ok(Thaw::Absent) };
        if !COLD_CLASSES.contains(&class.as_str()) {
            return Ok(Thaw::Readable);
        }
        match self.client.get_object().bucket(&self.bucket).key(&key).version_id(&id).range("bytes=0-0").send().await {
            Err(error) if code(&error) == "InvalidObjectState" => {}
            // An empty object has no first byte.
            Err(error) if status(&error) != Some(416) => return Err(failed(&key, &error)),
            _ => return Ok(Thaw::Readable),
        }
        let job = GlacierJobParameters::builder().tier(if bulk { Tier::Bulk } else { Tier::Standard }).build();
        let restore = RestoreRequest::builder()
            .set_days((class != TIERING).then_some(days.into()))
            .glacier_job_parameters(job.map_err(|cause| storage(&key, cause.to_string()))?);
        let request = self.client.restore_object().bucket(&self.bucket).key(&key).version_id(id);
        match request.restore_request(restore.build()).send().await {
            Ok(_) => Ok(Thaw::Started),
            Err(error) if code(&error) == "RestoreAlreadyInProgress" => Ok(Thaw::UnderWay),
            Err(error) => Err(failed(&key, &error)),
        }
    }
}
