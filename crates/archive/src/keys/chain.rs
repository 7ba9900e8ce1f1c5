//! Key files and KMS side by side. A key's id says where it is, so an archive moves to KMS by a rotation.

use std::sync::OnceLock;

use tickmark_evidence::{Digest, catalog::SigningKey};

use super::{KeyFiles, Keyring, Kms, MacChecker, SubmissionKey, is_in_kms};
use crate::{Error, Result, aws};

/// KMS, with the SDK's usual settings. They are not read until a key there is used.
pub fn kms() -> Result<&'static Kms> {
    static KMS: OnceLock<Kms> = OnceLock::new();
    let config = aws::config().map_err(|cause| Error::Key(format!("the AWS settings cannot be read: {cause}")))?;
    Ok(KMS.get_or_init(|| Kms::new(config)))
}

pub struct Keychain(pub KeyFiles);

impl Keychain {
    fn holder(&self, key_id: &str) -> Result<&dyn Keyring> {
        if is_in_kms(key_id) { Ok(kms()?) } else { Ok(&self.0) }
    }
}

impl MacChecker for Keychain {
    fn verify_mac(&self, key_id: &str, message: Digest, mac: Digest) -> Result<bool> {
        self.holder(key_id)?.verify_mac(key_id, message, mac)
    }
}

impl Keyring for Keychain {
    fn mac(&self, key_id: &str, message: Digest) -> Result<Digest> {
        self.holder(key_id)?.mac(key_id, message)
    }

    fn sign(&self, key_id: &str, message: &[u8]) -> Result<Vec<u8>> {
        self.holder(key_id)?.sign(key_id, message)
    }

    fn sign_ed25519(&self, key_id: &str, message: &[u8]) -> Result<Vec<u8>> {
        self.holder(key_id)?.sign_ed25519(key_id, message)
    }

    fn create_submission_key(&self) -> Result<SubmissionKey> {
        self.0.create_submission_key()
    }

    fn create_mac_key(&self, label: &str) -> Result<String> {
        self.0.create_mac_key(label)
    }

    fn create_signing_key(&self, label: &str) -> Result<SigningKey> {
        self.0.create_signing_key(label)
    }
}
