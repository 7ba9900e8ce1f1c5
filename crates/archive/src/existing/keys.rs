//! Which key an alias meant on a record's day, and whether that key made the record's MAC.

use std::{fs, path::PathBuf, sync::Arc};

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tickmark_evidence::{
    Digest,
    existing::{ExistingRecord, Serialization},
    time::Window,
    verdict::Doubt,
};

use crate::keys::Kms;

/// The most that KMS takes as a message.
const KMS_MESSAGE_BYTES: usize = 4096;

pub struct DatedKey {
    pub alias: String,
    /// The times of the records that it may have signed.
    pub times: Window,
    /// Its ARN, or its file's name.
    pub name: String,
    pub secret: Secret,
    pub serialization: Serialization,
    /// Whether the message was the text's SHA-256, and not the text.
    pub hashed: bool,
}

pub enum Secret {
    Kms(Arc<Kms>),
    /// Holds the secret in hex.
    File(PathBuf),
}

impl DatedKey {
    fn verify(&self, message: &[u8], mac: Digest) -> Result<bool, String> {
        match &self.secret {
            Secret::Kms(_) if message.len() > KMS_MESSAGE_BYTES => {
                Err("its signed text is longer than the 4,096 bytes that KMS can check".into())
            }
            Secret::Kms(kms) => kms.verify_message(&self.name, message, mac).map_err(|error| error.to_string()),
            Secret::File(path) => {
                let unreadable =
                    |cause: &dyn ToString| format!("the key file {} cannot be read: {}", self.name, cause.to_string());
                let text = fs::read_to_string(path).map_err(|cause| unreadable(&cause))?;
                // Anyone can sign with an empty key.
                let secret = hex::decode(text.trim()).ok().filter(|it| !it.is_empty());
                let hmac = secret.and_then(|secret| Hmac::<Sha256>::new_from_slice(&secret).ok());
                Ok(hmac
                    .ok_or_else(|| unreadable(&"it must hold hex digits"))?
                    .chain_update(message)
                    .verify_slice(&mac.0)
                    .is_ok())
            }
        }
    }

    fn has_signed(&self, record: &ExistingRecord) -> Result<bool, Doubt> {
        for text in record.signed_texts(self.serialization)? {
            let digest = Digest::of(&text);
            let message = if self.hashed { &digest.0[..] } else { text.as_bytes() };
            if self.verify(message, record.mac).map_err(Doubt::Unchecked)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A failure needs every key of the record's day to have answered "no".
pub fn signer(keys: &[DatedKey], record: &ExistingRecord) -> Result<String, Doubt> {
    let (mut refused, mut unanswered) = (Vec::new(), None);
    for key in keys.iter().filter(|key| key.alias == record.alias && key.times.holds(record.record.timestamp_utc)) {
        match key.has_signed(record) {
            Ok(true) => return Ok(key.name.clone()),
            Ok(false) => refused.push(key.name.as_str()),
            Err(doubt) => unanswered = Some(doubt),
        }
    }
    Err(unanswered.unwrap_or_else(|| match refused.is_empty() {
        true => Doubt::Unchecked(format!("[[existing.keys]] has no key for {:?} at the record's time", record.alias)),
        false => Doubt::Failed(format!("its MAC does not match under {}", refused.join(" or "))),
    }))
}
