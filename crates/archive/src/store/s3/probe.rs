//! Requests that are meant to be refused, and whose refusals tell something.

use std::ops::ControlFlow;

use aws_sdk_s3::{
    primitives::DateTime,
    types::{ChecksumAlgorithm, ObjectLockMode, ServerSideEncryption},
};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use tickmark_evidence::{Time, layout};

use super::{
    S3, failed,
    fault::{code, status},
    run,
};
use crate::{Result, store::Reader};

impl S3 {
    /// One key that is taken from each part of the archive that holds evidence.
    pub fn evidence_keys(&self) -> Result<Vec<String>> {
        let (ours, records): (Vec<_>, Vec<_>) = self.folders("")?.into_iter().partition(|it| it.starts_with('_'));
        let mut prefixes: Vec<_> = ours.iter().chain(records.first()).map(|it| format!("{it}/")).collect();
        prefixes.retain(|prefix| ![layout::TRAIL, layout::LOGS].contains(&prefix.as_str()));
        prefixes.extend(self.folders(layout::LOGS)?.iter().map(|log| format!("{}{log}/", layout::LOGS)));
        let mut keys = Vec::new();
        for prefix in prefixes {
            self.histories(&prefix, &mut |it| {
                // A conditional put succeeds over a delete marker.
                if !it.delete_markers.is_empty() {
                    return ControlFlow::Continue(());
                }
                keys.push(it.key);
                ControlFlow::Break(())
            })?;
        }
        Ok(keys)
    }

    /// Whether these credentials may put at `key`, which must be taken. Nothing can be stored: the put is conditional
    /// on the key being free, and its checksum is wrong. S3 decides on permission before either.
    pub fn may_put(&self, key: &str, retain_until: Time) -> Result<bool> {
        let plain = || {
            (self.client.put_object().bucket(&self.bucket).key(key).if_none_match("*"))
                .checksum_algorithm(ChecksumAlgorithm::Sha256)
                .checksum_sha256(BASE64.encode([0; 32]))
        };
        // A policy may demand these headers, or may allow only puts without them.
        let mut requests = Vec::new();
        for mode in [None, Some(ObjectLockMode::Compliance), Some(ObjectLockMode::Governance)] {
            let until = mode.as_ref().map(|_| DateTime::from_secs(retain_until.second()));
            let locked = || plain().set_object_lock_mode(mode.clone()).set_object_lock_retain_until_date(until);
            requests.push(locked());
            requests.extend(
                self.kms_key
                    .as_ref()
                    .map(|it| locked().server_side_encryption(ServerSideEncryption::AwsKms).ssekms_key_id(it)),
            );
        }
        for request in requests {
            let Err(error) = run(key, async { Ok(request.send().await) })? else { return Ok(true) };
            match (status(&error), code(&error)) {
                (Some(403), "AccessDenied") => {}
                (Some(412), _) | (Some(400), "BadDigest" | "XAmzContentChecksumMismatch") => return Ok(true),
                _ => return Err(failed(key, &error)),
            }
        }
        Ok(false)
    }
}
