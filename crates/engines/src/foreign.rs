//! Files that no reader takes: whether one holds results after all.

use std::{
    io::{self, Read, Seek},
    ops::ControlFlow,
};

use flate2::read::MultiGzDecoder;

pub use crate::scan::secret_in;
use crate::{
    ReadError, decode, json,
    limits::{MAX_FILE_BYTES, MIB},
    scan::each_chunk,
};

/// How much of a file is searched for results.
pub const SEARCHED_BYTES: usize = MIB;

/// Each is a set of members that only one engine's results have.
const MARKS: [&[&str]; 9] = [
    &["tickmark", "checks"],
    &["expectation_config", "success"],
    &["evaluated_expectations"],
    &["scanStartTimestamp"],
    &["definitionName", "hasErrors"],
    &["dbt_schema_version", "results", "unique_id", "status"],
    &["eventType", "eventTime", "runId"],
    &["check_runs", "results_pending"],
    &["check_runs", "check_id"],
];

/// Programs and their manuals spell results out too.
const SOURCES: &str = "htm html ipynb j2 java jinja js md py pyc r rs rst scala sh sql ts";

/// An attached file of this size is not parsed, but searched for the marks.
const PARSED_BYTES: usize = 2 * MIB;
const LONGEST_MARK: usize = 32;

pub(crate) fn has_ending(name: &str, endings: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let ending = name.trim_end_matches(".gz").rsplit_once('.').map(|(_, ending)| ending);
    endings.split(' ').any(|it| Some(it) == ending)
}

/// Whether results stand in it, whatever is around them.
pub(crate) fn holds_results(bytes: &[u8]) -> bool {
    let text = decode::first(bytes, SEARCHED_BYTES);
    MARKS.iter().any(|names| names.iter().all(|name| has_member(&text, name)))
}

/// As JSON, as a printed dict, or as a string within JSON.
fn has_member(text: &str, name: &str) -> bool {
    text.contains(name) && ["\":", "\" :", "':", "\\\":"].iter().any(|end| text.contains(&format!("{name}{end}")))
}

pub fn is_called_json(name: &str) -> bool {
    name.to_ascii_lowercase().contains(".json")
}

/// Whether a file that was found among others, and could not be read, is some other tool's. `start` is all of it, or
/// its first [`SEARCHED_BYTES`].
pub fn is_other_file(name: &str, start: &[u8], error: &ReadError) -> bool {
    match error {
        _ if has_ending(name, SOURCES) => true,
        // A traceback, say, that stands where the results should.
        ReadError::NotResults(_) => {
            !has_ending(name, "json") || decode::start(start).trim_start().starts_with(['{', '['])
        }
        _ => !is_called_json(name) && !holds_results(start),
    }
}

/// Whether a file holds an engine's output, readable or not.
pub fn is_output(name: &str, mut file: impl Read + Seek) -> io::Result<bool> {
    let (mut start, mut bytes) = (Vec::new(), Vec::new());
    file.by_ref().take(2).read_to_end(&mut start)?;
    file.rewind()?;
    let mut from: Box<dyn Read> =
        if start == decode::GZIP_MAGIC { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    // What can be read of a damaged one is judged.
    let _ = from.by_ref().take(PARSED_BYTES as u64).read_to_end(&mut bytes);
    if crate::is_manifest(&bytes) || !has_ending(name, SOURCES) && holds_results(&bytes) {
        return Ok(true);
    }
    if bytes.len() < PARSED_BYTES {
        return Ok(crate::read(&bytes, None).is_ok());
    }
    if json::check_start(&decode::start(&bytes)).is_err() {
        return Ok(false);
    }
    let mut lacking = MARKS.map(<[_]>::to_vec);
    let found = each_chunk(&mut bytes.as_slice().chain(from).take(MAX_FILE_BYTES as u64), |text, _| {
        lacking.iter_mut().for_each(|names| names.retain(|name| !has_member(text, name)));
        text.drain(..text.floor_char_boundary(text.len().saturating_sub(LONGEST_MARK)));
        if lacking.iter().any(Vec::is_empty) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    Ok(matches!(found, Ok(Some(()))))
}
