//! The registry's columns, and what a name in a header or a YAML key stands for.

use std::fmt;

use super::report::Report;
use crate::shown;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    ControlId,
    CdeId,
    Title,
    Owner,
    Frequency,
    TimeZone,
    EffectiveFrom,
    EffectiveTo,
    Regulations,
    Match,
    Requires,
    Grace,
    FollowUpDays,
    Offset,
    ExemptDates,
    FollowUpWarnings,
    KeepRowValues,
    ProductionEnvironments,
    ChangeKey,
    ClearColumns,
    ChangeHeaders,
}

/// Each column with its name, and with other words for it that must not be passed over as unknown.
const COLUMNS: [(Column, &str, &[&str]); 21] = [
    (Column::ControlId, "control_id", &[]),
    (Column::CdeId, "cde_id", &[]),
    (Column::Title, "title", &[]),
    (Column::Owner, "owner", &[]),
    (Column::Frequency, "frequency", &[]),
    (Column::TimeZone, "time_zone", &[]),
    (Column::EffectiveFrom, "effective_from", &[]),
    (
        Column::EffectiveTo,
        "effective_to",
        &["effectiveuntil", "effectivethrough", "effectiveend", "validto", "enddate"],
    ),
    (Column::Regulations, "regulations", &["regs"]),
    (Column::Match, "match", &[]),
    (Column::Requires, "requires", &["requirement", "requirements", "requiredsources", "requiredchecks"]),
    (Column::Grace, "grace", &[]),
    (Column::FollowUpDays, "follow_up_days", &["followup"]),
    (Column::Offset, "offset", &[]),
    (Column::ExemptDates, "exempt_dates", &["exempt", "exemptions", "exemptdays", "holidays"]),
    (Column::FollowUpWarnings, "follow_up_warnings", &["followupwarn"]),
    (Column::KeepRowValues, "keep_row_values", &["keeprows", "rowvalues"]),
    (
        Column::ProductionEnvironments,
        "production_environments",
        &["productiontargets", "productiontarget", "prodtargets"],
    ),
    (Column::ChangeKey, "change_key", &[]),
    (Column::ClearColumns, "clear_columns", &[]),
    (Column::ChangeHeaders, "change_headers", &[]),
];

/// No longer name is a column's, so long cells need not be compared.
const MAX_NAME_CHARS: usize = 64;

impl Column {
    pub fn named(name: &str) -> Option<Self> {
        let name = squeezed(name);
        let is_it = |known: &str| known.chars().filter(|c| *c != '_').eq(name.chars());
        COLUMNS.iter().find(|(_, known, _)| is_it(known)).map(|(column, ..)| *column)
    }

    pub fn is_required(self) -> bool {
        self <= Self::EffectiveFrom
    }

    pub fn required() -> impl Iterator<Item = Self> {
        COLUMNS.iter().map(|(column, ..)| *column).filter(|column| column.is_required())
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(COLUMNS.iter().find(|(column, ..)| column == self).map_or("", |(_, name, _)| name))
    }
}

pub fn listed(columns: impl Iterator<Item = Column>) -> String {
    columns.map(|column| column.to_string()).collect::<Vec<_>>().join(", ")
}

/// A name without its case, spaces and punctuation.
pub fn squeezed(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).take(MAX_NAME_CHARS).collect()
}

/// The column of each name. Reports repeated, misspelt and missing ones; unknown names are left to `unknown`.
pub fn resolve(names: &[&str], place: &str, report: &mut Report, mut unknown: impl FnMut(&str)) -> Vec<Option<Column>> {
    let columns: Vec<_> = names.iter().map(|name| Column::named(name)).collect();
    let mut present: Vec<_> = columns.iter().flatten().copied().collect();
    present.sort();
    for repeats in present.chunk_by(|a, b| a == b).filter(|same| same.len() > 1) {
        report.error(format!("{place}: {} is there {} times; keep one", repeats[0], repeats.len()));
    }
    present.dedup();
    let mut missing: Vec<_> = Column::required().filter(|column| !present.contains(column)).collect();
    for (name, _) in names.iter().zip(&columns).filter(|(_, column)| column.is_none()) {
        match near_miss(name, &present) {
            Some(meant) => {
                missing.retain(|column| *column != meant);
                report.error(format!(
                    "{place}: {} is not a column, but is close to {meant}; \
                     name it so, or give it a clearly different name to have it ignored",
                    shown(name)
                ));
            }
            None => unknown(name),
        }
    }
    if !missing.is_empty() {
        report.error(format!("{place}: add the missing {}", listed(missing.into_iter())));
    }
    columns
}

fn near_miss(name: &str, present: &[Column]) -> Option<Column> {
    let name = squeezed(name);
    let close = COLUMNS.iter().filter_map(|(column, known, synonyms)| {
        let known = squeezed(known);
        let slips = strsim::osa_distance(&name, &known);
        // "Owner's name" beside "Owner" is another column; "Grace (hours)" with no "Grace" is that column.
        let stands_in = !present.contains(column) && (name.starts_with(&known) || synonyms.contains(&name.as_str()));
        (slips <= if known.len() < 8 { 1 } else { 2 } || stands_in).then_some((slips, *column))
    });
    close.min().map(|(_, column)| column)
}
