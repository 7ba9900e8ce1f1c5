//! What one file may ask of the reader. `docs/limits.md` states them.

use serde_json::{Map, Value};

use crate::{Check, ReadError};

pub(crate) const MIB: usize = 1 << 20;

/// A file of results, before and after decompression. It is held as a tree, at several times this size.
pub const MAX_FILE_BYTES: usize = 256 * MIB;

/// A request of OpenLineage events, before and after decompression. Spark's query plans reach a few megabytes.
pub const MAX_EVENTS_BYTES: usize = 32 * MIB;

/// A dbt manifest, before and after decompression. Large projects reach 200 MB; only the tests that ran become a tree.
pub const MAX_MANIFEST_BYTES: usize = 512 * MIB;

/// Engines nest about ten deep. Records nest thresholds further, and must stay under JSON parsers' usual 128.
pub const MAX_DEPTH: usize = 64;

/// Each check becomes a signed record that cannot be erased. The largest dbt projects have some 20,000 tests.
pub const MAX_CHECKS: usize = 100_000;

/// Two bytes of JSON become 32 in a tree, and eight become 640 as an object, so size alone bounds no memory.
pub const MAX_VALUES: usize = 8_000_000;
pub const MAX_OBJECTS: usize = 1_000_000;

/// The results and their manifest's nodes as trees, and that manifest's text. It holds [`MAX_CHECKS`] of any engine's,
/// and with the other limits it keeps a process within 2 GB.
pub const MAX_TREE_BYTES: usize = 700 * MIB;

/// What a file says once, such as a dataset's name, each of its checks may repeat.
pub const MAX_CHECKS_BYTES: usize = 256 * MIB;
/// Their texts are held some six times over until they are stored.
pub const MAX_CHECKS_TEXT_BYTES: usize = 128 * MIB;
const VALUE_BYTES: usize = 32;
const OBJECT_BYTES: usize = 640;

/// Of one checkpoint, and of one event. The work grows with their square.
pub const MAX_VALIDATIONS: usize = 10_000;
pub const MAX_ASSERTIONS: usize = 10_000;

/// How much of a JSON text becomes a tree.
#[derive(Clone, Copy, Default)]
pub(crate) struct TreeSize {
    pub values: usize,
    pub objects: usize,
    /// About what it takes in memory.
    pub bytes: usize,
}

impl TreeSize {
    /// With the room that a list keeps free.
    pub const ITEM_BYTES: usize = 48;
    /// For each of a string's two, as the allocator rounds up.
    pub const QUOTE_BYTES: usize = 6;

    /// What an object's nth member adds. Eleven share one node of a B-tree, and further nodes are half empty.
    pub fn member_bytes(n: usize) -> usize {
        match n {
            1 => OBJECT_BYTES,
            2..12 => 0,
            12 => 2 * OBJECT_BYTES,
            _ => 120,
        }
    }

    pub fn check(self) -> Result<(), ReadError> {
        if self.values > MAX_VALUES || self.objects > MAX_OBJECTS {
            return Err(ReadError::TooLarge(format!(
                "it holds more than the limit of {MAX_VALUES} JSON values or {MAX_OBJECTS} objects; \
                 have the engine write fewer failed rows, or split the run"
            )));
        }
        if self.bytes > MAX_TREE_BYTES {
            return Err(ReadError::TooLarge(format!(
                "read into memory, with any manifest, the results take more than the limit of {} MiB; \
                 have the engine write fewer failed rows, or split the run",
                MAX_TREE_BYTES / MIB
            )));
        }
        Ok(())
    }
}

/// Counts a file's checks as they are made, so that too many are refused before they fill the memory.
#[derive(Default)]
pub(crate) struct Tally {
    checks: usize,
    weight: Weight,
}

impl Tally {
    pub fn all(&mut self, checks: impl IntoIterator<Item = Check>) -> Result<Vec<Check>, ReadError> {
        let checks = checks.into_iter().map(|check| self.add(Some(&check)).map(|()| check));
        let checks = checks.collect::<Result<Vec<_>, _>>()?;
        // An execution without a check is sealed with one that says so.
        if checks.is_empty() {
            self.add(None)?;
        }
        Ok(checks)
    }

    fn add(&mut self, check: Option<&Check>) -> Result<(), ReadError> {
        self.checks += 1;
        check.into_iter().for_each(|check| self.weight.check(check));
        check_count(self.checks)?;
        check_text(self.weight.text)?;
        check_bytes(self.weight.text + self.weight.around, MAX_CHECKS_BYTES, "memory")
    }
}

pub(crate) fn check_count(checks: usize) -> Result<(), ReadError> {
    at_most(checks, MAX_CHECKS, "checks; split the checks into several runs")
}

/// `what` follows the limit in a sentence.
pub(crate) fn at_most(count: usize, limit: usize, what: &str) -> Result<(), ReadError> {
    if count > limit {
        Err(ReadError::TooLarge(format!("it holds more than the limit of {limit} {what}")))
    } else {
        Ok(())
    }
}

/// Refuses checks whose texts take this many bytes in all.
pub fn check_text(bytes: usize) -> Result<(), ReadError> {
    check_bytes(bytes, MAX_CHECKS_TEXT_BYTES, "text")
}

fn check_bytes(bytes: usize, limit: usize, what: &str) -> Result<(), ReadError> {
    if bytes > limit {
        return Err(ReadError::TooLarge(format!(
            "its checks, each with the names and thresholds that they share, take more than the limit of {} MiB of \
             {what}; shorten those, or split the run",
            limit / MIB
        )));
    }
    Ok(())
}

/// The bytes of checks' texts, and of the values and objects around them.
#[derive(Default)]
struct Weight {
    text: usize,
    around: usize,
}

impl Weight {
    fn check(&mut self, it: &Check) {
        let optional = [
            &it.rule_version,
            &it.severity,
            &it.dataset,
            &it.qualified_dataset,
            &it.column,
            &it.control_id,
            &it.cde_id,
            &it.message,
            &it.snapshot,
            &it.input_hash,
        ];
        for text in [&it.key, &it.name, &it.rule_id].into_iter().chain(&it.tags).chain(optional.into_iter().flatten()) {
            (self.text, self.around) = (self.text + text.len(), self.around + VALUE_BYTES);
        }
        it.thresholds.iter().chain([&it.observed]).for_each(|members| self.object(members));
    }

    fn object(&mut self, members: &Map<String, Value>) {
        self.around += OBJECT_BYTES;
        for (name, value) in members {
            self.text += name.len();
            self.value(value);
        }
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.text += text.len(),
            Value::Array(items) => items.iter().for_each(|item| self.value(item)),
            Value::Object(members) => return self.object(members),
            _ => {}
        }
        self.around += VALUE_BYTES;
    }
}
