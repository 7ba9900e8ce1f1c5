//! Masking: equal values of a column get equal digests, which nobody can match to a guess without the key.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tickmark_evidence::{Digest, Invalid};

use super::{Cell, to_json};

/// Half of an HMAC: no two of a column's values will share one, and a batch holds millions.
pub(super) const MASK_BYTES: usize = 16;

#[derive(Clone)]
pub struct MaskKey(Hmac<Sha256>);

impl MaskKey {
    pub fn new(secret: Digest) -> Result<Self, Invalid> {
        Hmac::new_from_slice(&secret.0)
            .map(Self)
            .map_err(|cause| Invalid(format!("the mask key is not valid: {cause}")))
    }

    fn digest(&self, message: &str) -> String {
        hex::encode(&self.0.clone().chain_update(message).finalize().into_bytes()[..MASK_BYTES])
    }

    /// Tells keys apart, and says nothing about them.
    pub fn id(&self) -> String {
        self.digest("tickmark mask key 1")
    }

    pub fn mask(&self, column: &str, value: &Cell) -> Cell {
        Cell::Masked { masked: self.digest(&to_json(&(column.to_ascii_lowercase(), value))) }
    }
}
