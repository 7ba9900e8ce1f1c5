//! The `[archive]` table of `tickmark.toml`.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use tickmark_evidence::{Invalid, retention::LockMode};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct S3Settings {
    pub url: BucketUrl,
    /// Without it, `AWS_REGION`, which a Lambda cannot change.
    pub region: Option<String>,
    /// For SSE-KMS. Without it, the bucket's default encryption applies.
    pub kms_key: Option<String>,
    /// Must be the mode that `init` sealed. Without it, compliance.
    pub lock_mode: Option<LockMode>,
    pub replica: Option<BucketUrl>,
    pub replica_region: Option<String>,
    pub replica_endpoint: Option<String>,
}

impl S3Settings {
    pub fn new(url: BucketUrl) -> Self {
        Self {
            url,
            region: None,
            kms_key: None,
            lock_mode: None,
            replica: None,
            replica_region: None,
            replica_endpoint: None,
        }
    }
}

/// `s3://BUCKET`.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct BucketUrl(String);

impl BucketUrl {
    pub fn name(&self) -> &str {
        &self.0
    }
}

impl FromStr for BucketUrl {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let name = text.strip_prefix("s3://").unwrap_or_default().trim_end_matches('/');
        let plain = name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'));
        if plain && (3..=63).contains(&name.len()) {
            return Ok(Self(name.into()));
        }
        Err(Invalid(format!("{text:?} is not a bucket; write s3://BUCKET, in lower case and with no path")))
    }
}

impl fmt::Display for BucketUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}", self.0)
    }
}
