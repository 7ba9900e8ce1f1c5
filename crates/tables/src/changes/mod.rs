//! Row changes, from Qlik Replicate's exports to a checked batch. `docs/row-changes.md` describes them.
//!
//! An [`Export`] gives rows. [`sent::split`] sorts them among controls and masks them, on the sender's machine.
//! [`Sorting`] makes a [`Batch`] of them, and [`Checking`] holds it against the batches before it.

mod batch;
mod chain;
mod change;
mod export;
mod mask;
mod names;
mod replay;
mod report;
pub mod sent;
mod settings;
mod shape;
mod times;

use std::path::Path;

pub use batch::{Batch, Sorting, read_keys};
pub use chain::Checking;
pub use change::{Cell, Change, Op};
pub use export::{Export, first_columns};
pub use mask::MaskKey;
pub use report::{Finding, Kind, Report, Tally, Verdict};
pub use settings::{Claim, Headers, header_setting};
pub use shape::{has_header_columns, is_export};
use tickmark_evidence::{Invalid, definition::RowChanges};

use crate::{hash::sort::Sorter, rows::no_room};

/// The engine of every batch's run.
pub const ENGINE: &str = "qlik_replicate";
/// The source of a batch's run, unless the sender names one.
pub const SOURCE: &str = "row_changes";
/// What is sorted in memory at once.
const SORT_BYTES: usize = 16 << 20;

/// Checks one file with no history, of all its tables or of those that `only` picks. Also gives what was assumed.
pub fn check_file(path: &Path, settings: &RowChanges, only: Option<&str>) -> Result<(Report, Vec<String>), Invalid> {
    let mut export = Export::open(path, &settings.headers)?;
    if export.name.is_none() {
        export.name = Some(only.map_or_else(|| names::stem(path), str::to_ascii_uppercase));
    }
    let mut sorting = Sorting::new(settings, export.has_seq());
    let notes = export.each(|mut change| {
        if only.is_some_and(|glob| !settings::names_table(glob, &change.table)) {
            return Ok(());
        }
        change.trim_delete(&settings::key_of(settings, &change.table));
        sorting.push(change)
    })?;
    Ok((Checking::new(&sorting.finish()?).finish()?, notes))
}

/// Sorts a line of fields with tabs between them.
fn push_line(sorter: &mut Sorter, fields: &[&str; 4]) -> Result<(), Invalid> {
    sorter.push((fields.join("\t") + "\n").as_bytes()).map_err(no_room)
}

fn each_line(sorter: Sorter, mut take: impl FnMut([&str; 4]) -> Result<(), Invalid>) -> Result<(), Invalid> {
    let mut fault = None;
    let sorted = sorter.finish(&mut |line| {
        let mut fields = str::from_utf8(line).map_err(std::io::Error::other)?.trim_end_matches('\n').splitn(4, '\t');
        fault = take(std::array::from_fn(|_| fields.next().unwrap_or_default())).err();
        if fault.is_some() { Err(std::io::ErrorKind::Other.into()) } else { Ok(()) }
    });
    fault.map_or_else(|| sorted.map_err(no_room), Err)
}

fn to_json(value: &impl serde::Serialize) -> String {
    // These types hold only text, numbers and maps keyed by text.
    serde_json::to_string(value).unwrap_or_default()
}

/// The parser's own message is left out, as it can quote a value.
fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, Invalid> {
    serde_json::from_str(text).map_err(|_| Invalid("a line of the batch is malformed; emit the export again".into()))
}
