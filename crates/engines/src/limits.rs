//! What one file may ask of the reader.

use crate::ReadError;

pub(crate) const MIB: usize = 1 << 20;

/// A file of results, before and after decompression. It is held as a tree, at several times this size.
pub const MAX_FILE_BYTES: usize = 256 * MIB;

/// A request of OpenLineage events, before and after decompression. Spark's query plans reach a few megabytes.
pub const MAX_EVENTS_BYTES: usize = 32 * MIB;

/// A dbt manifest, before and after decompression. Large projects reach 200 MB; only the tests that ran become a tree.
pub const MAX_MANIFEST_BYTES: usize = 1024 * MIB;

/// Engines nest about ten deep. Records nest thresholds further, and must stay under JSON parsers' usual 128.
pub const MAX_DEPTH: usize = 64;

/// Each check becomes a signed record that cannot be erased. The largest dbt projects have some 20,000 tests.
pub const MAX_CHECKS: usize = 100_000;

pub(crate) fn check_count(checks: usize) -> Result<(), ReadError> {
    if checks > MAX_CHECKS {
        return Err(ReadError::TooLarge(format!(
            "it holds {checks} checks, and the limit is {MAX_CHECKS}; split the checks into several runs"
        )));
    }
    Ok(())
}
