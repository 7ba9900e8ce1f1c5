//! What the server found of an existing archive's record.

use tickmark_evidence::{ControlId, Digest, Time, record::Record, verdict::Doubt};

/// A record as the server found it.
pub struct Seen {
    pub evidence_id: String,
    pub control_id: ControlId,
    pub time: Time,
    /// The key under which its MAC matches, if its digest does too.
    pub signer: Result<String, Doubt>,
    /// With its digest and its stored text; `None` if it failed or could not be read.
    pub contents: Option<(Record, Digest, String)>,
    /// The columns in which the index contradicts it.
    pub index_differs: Vec<&'static str>,
}
