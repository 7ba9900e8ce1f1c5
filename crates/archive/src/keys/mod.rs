//! Secret keys, named by their permanent ids. An `Err` always means "could not", never "does not match".

mod chain;
mod files;
mod kms;
mod named;

pub use chain::{Keychain, kms};
pub use files::KeyFiles;
pub use kms::{Described, Kms};
pub use named::{Named, ROTATE_AFTER_DAYS, bare_id};
use tickmark_evidence::{Digest, catalog::SigningKey};

use crate::{Result, overlap};

pub fn is_in_kms(key_id: &str) -> bool {
    key_id.starts_with("arn:")
}

/// Applies `work`, which uses this key, to each item: to all at once if the key is in KMS.
pub fn map_at_once<T: Sync, U: Send>(key_id: &str, items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    if !is_in_kms(key_id) {
        return items.iter().map(work).collect();
    }
    overlap::requests(true).map(items, work)
}

/// The Ed25519 key that signs what witnesses are sent.
pub struct SubmissionKey {
    pub key_id: String,
    pub public: [u8; 32],
}

/// All that a reader needs.
pub trait MacChecker: Send + Sync {
    fn verify_mac(&self, key_id: &str, message: Digest, mac: Digest) -> Result<bool>;
}

pub trait Keyring: MacChecker {
    /// HMAC-SHA256.
    fn mac(&self, key_id: &str, message: Digest) -> Result<Digest>;

    /// ECDSA P-256 over the message's SHA-256, in DER.
    fn sign(&self, key_id: &str, message: &[u8]) -> Result<Vec<u8>>;

    fn sign_ed25519(&self, key_id: &str, message: &[u8]) -> Result<Vec<u8>>;

    /// The new key is durable when this returns. `label` helps people to tell keys apart.
    fn create_mac_key(&self, label: &str) -> Result<String>;

    fn create_signing_key(&self, label: &str) -> Result<SigningKey>;

    fn create_submission_key(&self) -> Result<SubmissionKey>;
}
