//! Readers of data-quality engines' output: bytes in, executions out. `docs/engines.md` describes each format.
//!
//! A file is cleaned first, and its executions are read from the cleaned form alone. So what cleaning removes cannot
//! reach a record, and a file cleaned by its sender reads as the original does.
//!
//! ```
//! use tickmark_engines::{Outcome, RowValues, read};
//!
//! let file = br#"{"tickmark": 1, "engine": "parity", "source": "ledger",
//!                 "checks": [{"name": "totals agree", "result": "fail", "rows": [{"id": 7}]}]}"#;
//! let output = read(file, None)?;
//! assert_eq!(output.executions[0].checks[0].outcome, Outcome::Fail);
//! assert_eq!(output.removed_under(RowValues::Remove), ["rows"]);
//! # Ok::<(), tickmark_engines::ReadError>(())
//! ```

mod address;
mod anomalo;
mod clean;
mod dbt;
mod decode;
mod document;
pub mod envelope;
pub mod foreign;
mod format;
mod gx;
mod json;
mod keys;
pub mod limits;
mod message;
mod model;
mod openlineage;
mod plain;
mod scan;
mod secrets;
mod shape;
mod soda;
#[cfg(test)]
mod tests;
mod value;

use std::borrow::Cow;

use clean::Cleaned;
pub use clean::REMOVED;
use document::Kept;
pub use document::{Document, Parts};
pub use model::*;
pub use secrets::without_credentials;
use tickmark_evidence::{Digest, canonical};

/// Reads one file of any engine. `manifest` is dbt's `manifest.json`, and is ignored for other engines.
pub fn read(bytes: &[u8], manifest: Option<&[u8]>) -> Result<Output, ReadError> {
    check_start(bytes, bytes.len() as u64)?;
    let file = parse(bytes, limits::MAX_FILE_BYTES);
    file.and_then(|file| read_parsed(bytes, file, manifest)).map_err(|error| unless_wrapped(bytes, error))
}

/// Results with a log around them must not be taken for another tool's file, and passed over.
fn unless_wrapped(bytes: &[u8], error: ReadError) -> ReadError {
    match error {
        ReadError::NotResults(_) if foreign::holds_results(bytes) => ReadError::Broken(
            "it holds an engine's results, but with other text before or around them, such as a log line; \
             write them alone to a file of their own"
                .into(),
        ),
        error => error,
    }
}

/// Refuses what [`read`] would, as far as a file's first bytes and its length show, so that the rest need not be read.
pub fn check_start(bytes: &[u8], length: u64) -> Result<(), ReadError> {
    let start = decode::start(bytes);
    // Before any limit applies: a manifest may be far larger than a result.
    if let Some(artifact) = dbt::artifact_at_start(&start).filter(|kind| !dbt::holds_results(kind)) {
        return Err(dbt::not_results(&artifact));
    }
    decode::check_outside(&start, length, limits::MAX_FILE_BYTES).map_err(|error| unless_wrapped(bytes, error))
}

/// Reads what an OpenLineage client posts, and nothing else.
pub fn read_events(bytes: &[u8]) -> Result<Output, ReadError> {
    let other = || ReadError::NotResults("it is no OpenLineage event; other results go to /api/v1/runs".into());
    match parse(bytes, limits::MAX_EVENTS_BYTES) {
        Ok(parsed) if openlineage::recognizes(&parsed.file) => read_parsed(bytes, parsed, None),
        Ok(_) | Err(ReadError::NotResults(_)) => Err(other()),
        Err(error) => Err(error),
    }
}

fn parse(bytes: &[u8], limit: usize) -> Result<Cleaned, ReadError> {
    let (file, size) = json::parse(&decode::text(bytes, limit)?, |first| format::detect(first).is_ok())?;
    Ok(Cleaned { file, size, ..Cleaned::default() })
}

fn read_parsed(bytes: &[u8], mut cleaned: Cleaned, manifest: Option<&[u8]>) -> Result<Output, ReadError> {
    let format = format::detect(&cleaned.file)?;
    envelope::remove_from_results(&mut cleaned.file);
    let notes = format.prepare.map_or(Ok(Vec::new()), |prepare| prepare(&mut cleaned, manifest))?;
    (format.remove_secrets)(&mut cleaned);
    secrets::remove(&mut cleaned.file, "", &mut cleaned.removed);
    let with_rows = Kept::of(Cow::Borrowed(&cleaned), None);
    (format.remove_rows)(&mut cleaned);
    cleaned.file.sort_all_objects();

    let mut executions = (format.executions)(&cleaned)?;
    let mut derived = None;
    for execution in executions.iter_mut().filter(|execution| execution.run_id.is_empty()) {
        execution.run_id = derived
            .get_or_insert_with(|| Digest::of(canonical::of_tree(&cleaned.file, with_rows.length())).short())
            .clone();
        execution.run_id_is_derived = true;
    }
    keys::make_distinct(&mut executions);
    let without_rows = Kept::of(Cow::Owned(cleaned), Some(&with_rows));
    Ok(Output { executions, notes, original_sha256: Digest::of(bytes), format, with_rows, without_rows })
}

/// A sender's account of a crash, often a log's last lines, without secrets and without what it quotes.
pub fn clean_message(text: &str) -> String {
    secrets::settled(&message::without_escapes(text), |text| message::without_quoted(&secrets::mask_message(text)))
}

/// A value that an earlier release sealed, as it would be sealed now.
pub fn cleaned_again(mut value: serde_json::Value) -> serde_json::Value {
    secrets::remove(&mut value, "", &mut clean::Removed::default());
    value
}

/// dbt's manifest without its secrets, and with only what some file of results could need.
pub fn cleaned_manifest(bytes: &[u8]) -> Result<Vec<u8>, ReadError> {
    dbt::cleaned_manifest(bytes).map(|manifest| json::to_bytes(&manifest))
}

/// Whether this is a file of dbt's results, which the `manifest.json` beside it completes.
pub fn wants_manifest(bytes: &[u8]) -> bool {
    let artifact = dbt::artifact_at_start(&decode::start(bytes))
        .or_else(|| dbt::artifact_anywhere(&decode::text(bytes, limits::MAX_FILE_BYTES).ok()?));
    artifact.is_some_and(|kind| dbt::holds_results(&kind))
}

/// Whether this is dbt's `manifest.json`, judging by its start.
pub fn is_manifest(bytes: &[u8]) -> bool {
    dbt::artifact_at_start(&decode::start(bytes)).is_some_and(|kind| kind == "manifest")
}
