//! Audit Envelopes.

mod emitted;
mod files;

use serde_json::Value;
use tickmark_evidence::Digest;

use crate::support::*;

const INPUT: &str = "trip_id,fare\nT1,9.50\n";

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", Digest::of(bytes))
}

/// Seals `name` as the output of `ingest`, and gives the report.
#[track_caller]
fn seal(home: &Home, name: &str, flags: &[&str]) -> Value {
    home.write("in.csv", INPUT);
    home.json(&[&["envelope", "seal", name, "--job", "ingest", "--input", "in.csv"], flags].concat())
}

fn verify(home: &Home, name: &str) -> Ran {
    home.run(&["envelope", "verify", name])
}
