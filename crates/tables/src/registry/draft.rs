//! Writes a registry for a person to finish.

use jiff::civil::Date;
use tickmark_evidence::{
    CdeId, ControlId,
    definition::{MatchRule, Requirement},
};

use super::{
    rules::{MATCH_KEYS, REQUIREMENT_KEYS},
    values::MAX_TEXT_CHARS,
};

pub const PLACEHOLDER_OWNER: &str = "owner@example.com";

const INTRODUCTION: &str = "\
# A draft registry. Change what is marked, then run: tickmark controls import FILE
# What you import is sealed, and a later change governs only later slots.
# Optional: effective_to, regulations, grace, follow_up_days, offset, exempt_dates,
# follow_up_warnings, keep_row_values, production_environments.
";

#[derive(Debug, Clone, PartialEq)]
pub struct Suggestion {
    pub control_id: ControlId,
    pub cde_id: Option<CdeId>,
    pub title: String,
    pub match_rules: Vec<MatchRule>,
    pub requires: Vec<Requirement>,
}

/// A commented YAML registry that [`read`](super::read) accepts as it stands.
///
/// Suggestions with one id are joined, `UNASSIGNED` is renamed, and rules with no condition are left out.
pub fn draft(controls: &[Suggestion], effective_from: Date) -> String {
    let mut joined: Vec<Suggestion> = Vec::new();
    for control in controls {
        match joined.iter_mut().find(|earlier| id(earlier) == id(control)) {
            Some(earlier) => {
                earlier.match_rules.extend_from_slice(&control.match_rules);
                earlier.requires.extend_from_slice(&control.requires);
            }
            None => joined.push(control.clone()),
        }
    }
    let entries: Vec<_> = joined.iter().map(|control| entry(control, effective_from)).collect();
    format!("{INTRODUCTION}controls:{}\n{}", if entries.is_empty() { " []" } else { "" }, entries.join("\n"))
}

fn id(control: &Suggestion) -> &str {
    if control.control_id.is_unassigned() { "NEW-CONTROL" } else { control.control_id.as_str() }
}

fn entry(control: &Suggestion, effective_from: Date) -> String {
    let cde = match control.cde_id.as_ref().filter(|cde| !cde.is_unassigned()) {
        Some(cde) => quoted(cde.as_str()),
        None => "UNASSIGNED  # Change this to the critical data element that the control covers.".into(),
    };
    let title: String = control.title.replace(char::is_control, " ").trim().chars().take(MAX_TEXT_CHARS).collect();
    let matches = control.match_rules.iter().map(|MatchRule { engine, source, dataset, column, name, tag }| {
        rule(MATCH_KEYS, [engine, source, dataset, column, name, tag])
    });
    let requires = control
        .requires
        .iter()
        .map(|Requirement { source, check, column }| rule(REQUIREMENT_KEYS, [source, check, column]));
    format!(
        "  - control_id: {}
    cde_id: {cde}
    title: {}
    owner: {PLACEHOLDER_OWNER}  # Change this to the address of the person who signs off.
    frequency: daily  # Change this to how often it runs: every 15 minutes, hourly, weekdays, monthly, per event.
    time_zone: UTC  # Change this to the schedule's time zone, such as America/New_York.
    effective_from: {effective_from}  # From this day on, a slot without a run is missed.
{}{}",
        quoted(id(control)),
        quoted(if title.is_empty() { id(control) } else { &title }),
        list("match:  # A check that names no control comes here if it meets any one rule.", matches),
        list("requires:  # A slot is incomplete unless it has all of these.", requires),
    )
}

fn list(heading: &str, rules: impl Iterator<Item = String>) -> String {
    let items: String = rules.filter(|rule| !rule.is_empty()).map(|rule| format!("      - {rule}\n")).collect();
    if items.is_empty() { items } else { format!("    {heading}\n{items}") }
}

fn rule<const N: usize>(keys: [&str; N], globs: [&Option<String>; N]) -> String {
    let given = keys.iter().zip(globs).filter_map(|(key, glob)| Some((key, glob.as_ref().filter(|g| !g.is_empty())?)));
    given.map(|(key, glob)| format!("{key}: {}", quoted(&readable(glob)))).collect::<Vec<_>>().join("\n        ")
}

/// A glob that still matches the same name once the reader has trimmed it and checked its length.
fn readable(glob: &str) -> String {
    let mut chars: Vec<_> = glob.chars().collect();
    if chars.len() > MAX_TEXT_CHARS {
        chars.truncate(MAX_TEXT_CHARS - 1);
        chars.push('*');
    }
    let last = chars.len().saturating_sub(1);
    chars
        .iter()
        .enumerate()
        .map(|(at, c)| if (at == 0 || at == last) && c.is_whitespace() { '?' } else { *c })
        .collect()
}

/// A YAML string on one line, with nothing in it that a terminal or an editor would act on or hide.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c == '\'' || c.escape_debug().len() == 1 => c.into(),
        '\0'..='\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
        _ => format!("\\U{:08x}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
