//! The registry of controls, from YAML, JSON, CSV or XLSX. `docs/registry.md` describes it for its authors.
//!
//! ```
//! let file = "Control ID;CDE ID;Title;Owner;Frequency;Time zone;Effective from\n\
//!             ctl-1;cde-1;Fares add up;data@example.org;Hourly;europe/warsaw;31.07.2026\n";
//! let registry = tickmark_tables::registry::read("controls.csv", file.as_bytes(), 1)?;
//! assert_eq!(registry.definitions[0].time_zone, "Europe/Warsaw");
//! # Ok::<(), tickmark_evidence::Invalid>(())
//! ```

mod about;
mod cell_syntax;
mod columns;
mod document;
mod draft;
mod entry;
mod frequency;
mod header;
mod owners;
mod plan;
mod report;
mod rows;
mod rules;
mod sheets;
mod table;
#[cfg(test)]
mod tests;
mod unsaid;
mod values;

use std::collections::BTreeMap;

pub use draft::{Suggestion, draft};
use jiff::civil::Date;
pub use plan::{Claim, Plan, Planned, Status, plan};
pub use report::Remarks;
use serde::de::IgnoredAny;
use tickmark_evidence::{ControlId, Invalid, Time, definition::Definition};

use self::{entry::Entry, header::Map, report::Report, unsaid::Unsaid};
use crate::{text, workbook};

/// Ten thousand controls take about 5 MiB as YAML.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// Several times the controls of a large bank.
pub const MAX_CONTROLS: usize = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Registry {
    /// In the file's order.
    pub definitions: Vec<Definition>,
    pub remarks: Remarks,
}

/// What the user says beside the file, as it was typed.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// For rows that have none.
    pub time_zone: Option<String>,
    pub effective_from: Option<String>,
    /// Such as `owner=Accountable`.
    pub map: Vec<String>,
    /// Lines with a name and an address.
    pub owners: Vec<String>,
    pub sheets: Vec<String>,
    /// Whether the file is the whole registry, so that a control which it lacks has ended.
    pub retire_missing: bool,
}

/// What the file is read against.
#[derive(Default)]
pub struct Company {
    pub quarter_start_month: u8,
    pub holidays: Vec<Date>,
    /// The latest definition of each control.
    pub registered: BTreeMap<ControlId, Definition>,
    /// Without it, each control needs its first day.
    pub now: Option<Time>,
}

/// Reads a registry on its own, whole or not at all. The error lists every fault of the file, one to a line.
pub fn read(file_name: &str, bytes: &[u8], quarter_start_month: u8) -> Result<Registry, Invalid> {
    let (company, options) = (Company { quarter_start_month, ..Company::default() }, Options::default());
    read_with(file_name, bytes, &options, &mut Unsaid::new(&options, &company)?)
}

fn read_with(file_name: &str, bytes: &[u8], options: &Options, unsaid: &mut Unsaid) -> Result<Registry, Invalid> {
    let mut report = Report::new(file_name);
    let mut entries = entries(file_name, bytes, options, &mut report).unwrap_or_else(|Invalid(cause)| {
        report.error(cause);
        Vec::new()
    });
    owners::supply(&mut entries, &options.owners, &mut report)?;
    let entries = rows::joined(entries, &mut report);
    if entries.len() > MAX_CONTROLS {
        return Err(too_many_controls());
    }
    let definitions = entries.iter().filter_map(|entry| unsaid.complete(entry, &mut report)).collect();
    unsaid.tell(&mut report);
    Ok(Registry { definitions, remarks: report.finish()? })
}

/// The content decides the format where it can, as files get renamed and piped.
fn entries(file_name: &str, bytes: &[u8], options: &Options, report: &mut Report) -> Result<Vec<Entry>, Invalid> {
    let map = &Map::new(&options.map)?;
    let refuse = |cause: &str| Err(Invalid(cause.into()));
    match bytes {
        _ if bytes.len() > MAX_FILE_BYTES => {
            return refuse(&format!("the file is larger than {} MiB; split it", MAX_FILE_BYTES >> 20));
        }
        [b'P', b'K', 3, 4, ..] => return sheets::entries(&workbook::sheets(bytes)?, &options.sheets, map, report),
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
        "json" => document::from_json(&text, map, report),
        "yaml" | "yml" => document::from_yaml(&text, map, report),
        "csv" | "tsv" => table::from_text(&text, map, report),
        _ if serde_json::from_str::<IgnoredAny>(&text).is_ok() => document::from_json(&text, map, report),
        _ if table::has_header(&text, map) => table::from_text(&text, map, report),
        _ => document::from_yaml(&text, map, report),
    }
}

fn too_many_controls() -> Invalid {
    Invalid(format!("the file lists more than {MAX_CONTROLS} controls; split it"))
}
