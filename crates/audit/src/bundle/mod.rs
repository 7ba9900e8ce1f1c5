//! The bundle: one ZIP with a sample or a whole period, its proofs and the original bytes, which is checked without the portal.
//!
//! `docs/format.md` specifies it, and `public/verifier/bundle.js` is a second verifier.

mod check;
mod choices;
mod export;
pub mod listing;
mod objects;
pub mod report;
mod sign_offs;
mod unzip;
mod write;
mod writer;

pub use check::{Brought, check};
pub use export::{Export, Exported, Listed, Order, SampleSize, Sampling};
use serde::{Deserialize, Serialize};
use tickmark_archive::locked;
use tickmark_evidence::{Time, draw::Sample, run::Attachment};
pub use unzip::{Files, Unreadable};

const FORMAT: u64 = 1;
const PRODUCT: &str = concat!("Tickmark ", env!("CARGO_PKG_VERSION"));
const CONTENTS: &str = "bundle.json";
const SAMPLE: &str = "sample.json";
const LISTING: &str = "population.csv";
const EVIDENCE: &str = "evidence/";
/// For people. Nothing seals them. Only earlier releases wrote the workbook and the summary.
const UNSEALED: [&str; 4] = ["README.txt", "workpaper.xlsx", "summary.html", "verify.html"];
/// Ends the name of the note that stands in for an object which the archive could not give.
const DAMAGED: &str = ".damaged.txt";
/// The same, for an object that is gone after its sealed date.
const EXPIRED: &str = ".expired.txt";
/// The most that a verifier holds of one file but an attachment: a browser's longest string is just over this.
const MAX_TEXT_BYTES: u64 = 500 << 20;

/// `bundle.json`. It is not sealed: a verifier derives the same and compares.
#[derive(Serialize, Deserialize)]
struct Contents {
    tickmark_bundle: u64,
    product: String,
    made_at: Time,
    sample_id: String,
    /// The ids that each draw selects, in order.
    items: Vec<Vec<String>>,
    /// These two are the server's word, for the workbook's warnings.
    #[serde(skip_deserializing)]
    superseded_by: Vec<String>,
    #[serde(skip_deserializing)]
    reused_seeds: Vec<String>,
}

pub fn file_name(sample: &Sample) -> String {
    let periods: Vec<_> = sample.draws.iter().map(|draw| draw.period.to_string()).collect();
    format!("{}_{}_{}.zip", sample.control_id, periods.join("_"), sample.id())
}

fn proof_path(draw: usize) -> String {
    format!("proofs/{}.json", draw + 1)
}

fn entry_path(entry: u64, name: &str) -> String {
    format!("{EVIDENCE}{entry}/{name}")
}

fn record_path(entry: u64, position: usize) -> String {
    entry_path(entry, &format!("record-{}.json", position + 1))
}

/// With the end of its own name, in characters that every file system takes.
fn attachment_path(entry: u64, position: usize, attachment: &Attachment) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
    let name: String = attachment.name.trim_end_matches('.').chars().map(safe).collect();
    entry_path(entry, &format!("attachment-{}-{}", position + 1, &name[name.len().saturating_sub(60)..]))
}
