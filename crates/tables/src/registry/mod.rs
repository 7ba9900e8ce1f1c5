//! The registry of controls, from YAML, JSON, CSV or XLSX. `docs/registry.md` describes it for its authors.
//!
//! ```
//! let file = "Control ID;CDE ID;Title;Owner;Frequency;Time zone;Effective from\n\
//!             ctl-1;cde-1;Fares add up;data@example.org;Hourly;europe/warsaw;31.07.2026\n";
//! let registry = tickmark_tables::registry::read("controls.csv", file.as_bytes(), 1)?;
//! assert_eq!(registry.definitions[0].time_zone, "Europe/Warsaw");
//! # Ok::<(), tickmark_evidence::Invalid>(())
//! ```

mod cell_syntax;
mod columns;
mod document;
mod draft;
mod entry;
mod report;
mod rules;
mod table;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;

pub use draft::{Suggestion, draft};
use serde::de::IgnoredAny;
use tickmark_evidence::{Invalid, definition::Definition};

use self::{columns::Column, entry::Entry, report::Report};
use crate::{text, workbook};

/// Ten thousand controls take about 5 MiB as YAML.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// Several times the controls of a large bank.
pub const MAX_CONTROLS: usize = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Registry {
    /// In the file's order.
    pub definitions: Vec<Definition>,
    /// One line each, starting with the file's name.
    pub warnings: Vec<String>,
}

/// Reads a registry whole or not at all. The error lists every fault of the file, one to a line.
pub fn read(file_name: &str, bytes: &[u8], quarter_start_month: u8) -> Result<Registry, Invalid> {
    if !(1..=12).contains(&quarter_start_month) {
        return Err(Invalid(format!("a quarter cannot start in month {quarter_start_month}; use 1 to 12")));
    }
    let mut report = Report::new(file_name);
    let entries = entries(file_name, bytes, &mut report).unwrap_or_else(|Invalid(cause)| {
        report.error(cause);
        Vec::new()
    });
    let mut first_places = HashMap::new();
    let mut definitions = Vec::new();
    for entry in &entries {
        if let Some(id) = entry.control_id() {
            match first_places.get(&id) {
                Some(first) => report.error(entry.about(
                    Column::ControlId,
                    &format!("is also the id in {first} (case is ignored); give each control one entry and its own id"),
                )),
                None => drop(first_places.insert(id, &entry.place)),
            }
        }
        definitions.extend(entry.definition(quarter_start_month, &mut report));
    }
    Ok(Registry { definitions, warnings: report.finish()? })
}

/// The content decides the format where it can, as files get renamed and piped.
fn entries(file_name: &str, bytes: &[u8], report: &mut Report) -> Result<Vec<Entry>, Invalid> {
    let refuse = |cause: &str| Err(Invalid(cause.into()));
    match bytes {
        _ if bytes.len() > MAX_FILE_BYTES => {
            return refuse(&format!("the file is larger than {} MiB; split it", MAX_FILE_BYTES >> 20));
        }
        [b'P', b'K', 3, 4, ..] => return table::from_sheets(workbook::sheets(bytes)?, report),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            return refuse("this is an old .xls workbook or an encrypted one; save it as .xlsx, with no password");
        }
        [0x1f, 0x8b, ..] => return refuse("the file is compressed; unpack it first"),
        _ => {}
    }
    let text::Decoded { text, warning } = text::decode(bytes)?;
    warning.into_iter().for_each(|warning| report.warn(warning));
    if text.trim().is_empty() {
        return refuse("the file is empty; list at least one control");
    }
    let extension = file_name.rsplit_once('.').unwrap_or_default().1.to_ascii_lowercase();
    match extension.as_str() {
        "json" => document::from_json(&text, report),
        "yaml" | "yml" => document::from_yaml(&text, report),
        "csv" | "tsv" => table::from_text(&text, report),
        _ if serde_json::from_str::<IgnoredAny>(&text).is_ok() => document::from_json(&text, report),
        _ if table::has_header(&text) => table::from_text(&text, report),
        _ => document::from_yaml(&text, report),
    }
}

fn too_many_controls() -> Invalid {
    Invalid(format!("the file lists more than {MAX_CONTROLS} controls; split it"))
}
