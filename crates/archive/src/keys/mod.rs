//! Secret keys, named by their permanent ids. An `Err` always means "could not", never "does not match".

mod files;

pub use files::KeyFiles;
use tickmark_evidence::{Digest, catalog::SigningKey};

use crate::Result;

/// All that a reader needs.
pub trait MacChecker: Send + Sync {
    fn verify_mac(&self, key_id: &str, message: Digest, mac: Digest) -> Result<bool>;
}

pub trait Keyring: MacChecker {
    /// HMAC-SHA256.
    fn mac(&self, key_id: &str, message: Digest) -> Result<Digest>;

    /// ECDSA P-256 over the message's SHA-256, in DER.
    fn sign(&self, key_id: &str, message: &[u8]) -> Result<Vec<u8>>;

    /// The new key is durable when this returns. `label` helps people to tell keys apart.
    fn create_mac_key(&self, label: &str) -> Result<String>;

    fn create_signing_key(&self, label: &str) -> Result<SigningKey>;
}
