//! A bucket in which pipelines drop results. It is no part of the archive.

use std::{collections::BTreeMap, ops::ControlFlow};

use crate::{
    Result, aws,
    store::{
        S3, S3Settings,
        s3::{failed, run},
    },
};
use tickmark_evidence::Invalid;

/// What Tickmark leaves in place of the files that it deletes lies under this.
pub const KEPT: &str = "_sealed/";

pub struct Inbox(S3);

pub struct Dropped {
    pub bytes: Vec<u8>,
    /// The sender's, by its names in lower case without `x-amz-meta-`.
    pub metadata: BTreeMap<String, String>,
    /// Seconds since 1970.
    pub modified: i64,
    pub etag: Option<String>,
}

fn quoted(etag: &str) -> String {
    format!("\"{}\"", etag.trim_matches('"'))
}

impl Inbox {
    pub fn new(bucket: &str) -> Result<Self> {
        let sdk = aws::config().map_err(|cause| Invalid(format!("the AWS settings cannot be read: {cause}")))?;
        Ok(Self(S3::new(sdk, &S3Settings::new(format!("s3://{bucket}").parse()?))?))
    }

    /// The very object that an event told of: that version, or without versioning the one with that ETag.
    pub fn get(&self, key: &str, version: Option<&str>, etag: Option<&str>, limit: usize) -> Result<Dropped> {
        let etag = etag.filter(|_| version.is_none()).map(quoted);
        let request = self.0.client.get_object().bucket(&self.0.bucket).key(key);
        let (request, name) = (request.set_version_id(version.map(String::from)).set_if_match(etag), key.to_owned());
        let refuse = |why: String| Err(Invalid(why).into());
        run(key, async move {
            let answer = match request.send().await {
                Err(error) if error.raw_response().is_some_and(|it| it.status().as_u16() == 412) => {
                    return refuse("it was overwritten before it was read; turn on the bucket's versioning".into());
                }
                answer => answer.map_err(|error| failed(&name, &error))?,
            };
            if answer.content_length.is_some_and(|size| size > limit as i64) {
                return refuse(format!("it is larger than {} MiB, the most that is read", limit >> 20));
            }
            match answer.body.collect().await {
                Ok(body) => Ok(Dropped {
                    bytes: body.to_vec(),
                    etag: answer.e_tag,
                    metadata: answer.metadata.into_iter().flatten().collect(),
                    modified: answer.last_modified.map_or(i64::MAX, |time| time.secs()),
                }),
                Err(cause) => refuse(format!("it did not arrive whole ({cause}); try again")),
            }
        })
    }

    pub fn put(&self, key: &str, bytes: Vec<u8>) -> Result<()> {
        let request = self.0.client.put_object().bucket(&self.0.bucket).key(key).body(bytes.into());
        let name = key.to_owned();
        run(key, async move { request.send().await.map(drop).map_err(|error| failed(&name, &error)) })
    }

    /// Deletes that version for good, or without versioning the object if it still has that ETag.
    pub fn delete(&self, key: &str, version: Option<&str>, etag: Option<&str>) -> Result<()> {
        let request = self.0.client.delete_object().bucket(&self.0.bucket).key(key);
        let request = request.set_version_id(version.map(String::from));
        let (request, name) = (request.set_if_match(etag.filter(|_| version.is_none()).map(quoted)), key.to_owned());
        run(key, async move { request.send().await.map(drop).map_err(|error| failed(&name, &error)) })
    }

    /// The key of a cleaned copy, which keeps the time of its original.
    pub fn copy_key(key: &str, modified: i64) -> String {
        format!("{KEPT}{key}/{modified}")
    }

    /// Among `keys` and their copies, the version that was current at `second`, or else the first that came later.
    /// So the answer stays the same whatever is uploaded afterwards.
    pub fn version_at(&self, keys: &[String], second: i64) -> Result<Option<(String, Option<String>)>> {
        let mut found = Vec::new();
        for prefix in keys.iter().flat_map(|key| [key.clone(), format!("{KEPT}{key}/")]) {
            self.0.histories(&prefix, &mut |history| {
                found.extend(history.versions.into_iter().rev().filter_map(|it| {
                    let time = match history.key.strip_prefix(&prefix)? {
                        "" => it.stored_at.second(),
                        time => time.parse().ok().filter(|_| prefix.ends_with('/'))?,
                    };
                    Some((time, history.key.clone(), it.id))
                }));
                ControlFlow::Continue(())
            })?;
        }
        // They were found newest first, which decides within one second.
        found.reverse();
        found.sort_by_key(|(time, ..)| *time);
        let chosen = found.iter().rfind(|(time, ..)| *time <= second).or(found.first());
        Ok(chosen.map(|(_, key, version)| (key.clone(), Some(version.clone()).filter(|id| id != "null"))))
    }
}
