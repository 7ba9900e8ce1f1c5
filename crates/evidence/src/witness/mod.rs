//! Witnesses: outside servers that cosign a checkpoint of the catalog only if it extends the last one that they saw.
//!
//! A cosignature (C2SP `tlog-cosignature`) is one more line of the checkpoint:
//!
//! ```text
//! — witness.example <key id (4 bytes), Unix time (8) and Ed25519 signature (64), base64>
//! ```

mod key;
mod policy;
mod trust;

pub use key::VerifierKey;
pub use policy::{Cosignatures, Policy};
use serde::{Deserialize, Serialize};
pub use trust::Trust;

use crate::{Time, checkpoint::Checkpoint, entry::Body, verdict::Doubt};

/// Where the catalog's checkpoints are sent, and the key that signs them for that. The last entry counts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Witnesses {
    pub key_id: String,
    /// No rotation changes it, as a witness never learns a new key by itself. No proof rests on it.
    pub key: VerifierKey,
    pub witnesses: Vec<Witness>,
}

impl Body for Witnesses {
    const KIND: &'static str = "witnesses";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    pub url: String,
    pub key: VerifierKey,
}

/// An earlier checkpoint of the catalog, with its cosignatures.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cosigned {
    pub checkpoint: Checkpoint,
}

impl Body for Cosigned {
    const KIND: &'static str = "cosigned";
}

/// A witness has seen another history. That stands until it cosigns again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub witness: VerifierKey,
    /// Of the checkpoint that it refused.
    pub size: u64,
    /// Of the checkpoint that it holds, where it said so.
    pub theirs: Option<u64>,
}

impl Body for Refusal {
    const KIND: &'static str = "refusal";
}

/// The catalog's entries of these three kinds, by their indexes.
#[derive(Debug, Clone, Default)]
pub struct Places {
    pub witnesses: Vec<u64>,
    pub cosigned: Vec<u64>,
    pub refusals: Vec<u64>,
}

impl Checkpoint {
    /// When `witness` cosigned it, by its own clock. A line of its key that does not verify fails.
    pub fn cosigned_at(&self, witness: &VerifierKey) -> Result<Option<Time>, Doubt> {
        let time = |line: &[u8]| {
            let (seconds, signature) = line.split_first_chunk()?;
            let seconds = i64::try_from(u64::from_be_bytes(*seconds)).ok().filter(|it| *it <= Time::MAX.second())?;
            let message = format!("cosignature/v1\ntime {seconds}\n{}", self.signed_text());
            witness.verify(message.as_bytes(), signature).then(|| Time::from_second(seconds))
        };
        let times: Option<Vec<_>> = self.lines_of(witness).map(time).collect();
        let invalid = || Doubt::Failed(format!("the cosignature of {} is not valid", witness.name()));
        Ok(times.ok_or_else(invalid)?.into_iter().min())
    }
}
