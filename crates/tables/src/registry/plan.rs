//! What importing a file would do to the registry.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Map, Value};
use tickmark_evidence::{ControlId, Invalid, definition::Definition, time::describe_duration};

use super::{Company, Options, Remarks, read_with, unsaid::Unsaid};

/// Enough of a value to see how it changed.
const MAX_SHOWN_CHARS: usize = 40;

#[derive(Debug, Serialize)]
pub struct Plan {
    /// In the file's order, and then those that are retired for not being in it.
    pub controls: Vec<Planned>,
    /// Registered controls that go on, though the file lacks them: it may be one of several.
    pub missing: Vec<ControlId>,
    #[serde(flatten)]
    pub remarks: Remarks,
    /// Each check of the engines' files that were given, under each control that would claim it.
    pub claims: Vec<Claim>,
}

#[derive(Debug, Serialize)]
pub struct Planned {
    pub control_id: ControlId,
    pub status: Status,
    /// Whether the change gives a last day to a control that had none.
    pub retired: bool,
    /// Such as `frequency: daily → weekly`.
    pub changes: Vec<String>,
    pub definition: Definition,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Created,
    Changed,
    Unchanged,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Claim {
    /// `UNASSIGNED` if none would.
    pub control_id: ControlId,
    pub source: String,
    pub check: String,
    pub dataset: String,
    pub why: &'static str,
}

/// Each member, with those of `about` among them.
fn members(definition: &Definition) -> Map<String, Value> {
    let Ok(Value::Object(mut members)) = serde_json::to_value(definition) else { return Map::new() };
    if let Some(Value::Object(about)) = members.remove("about") {
        members.extend(about);
    }
    members.remove("grace_seconds");
    let grace = definition.grace_seconds.filter(|_| definition.due_business_days.is_none());
    members.insert("grace".into(), grace.map(|it| describe_duration(it.into())).into());
    members
}

fn words(value: Option<&Value>) -> String {
    match value {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Array(all)) if !all.is_empty() => Vec::from_iter(all.iter().map(Some).map(words)).join(", "),
        None | Some(Value::Null | Value::Array(_)) => "none".into(),
        Some(other) => other.to_string(),
    }
}

fn changes(before: &Definition, after: &Definition) -> Vec<String> {
    let (before, after) = (members(before), members(after));
    let change = |name: &String| {
        let [old, new] = [&before, &after].map(|it| words(it.get(name)));
        let is_long = old.chars().count().max(new.chars().count()) > MAX_SHOWN_CHARS;
        let how = match (old.as_str(), new.as_str()) {
            _ if !is_long => format!("{old} → {new}"),
            ("none", _) => "added".into(),
            (_, "none") => "removed".into(),
            _ => "changed".into(),
        };
        (old != new).then(|| format!("{name}: {how}"))
    };
    BTreeSet::from_iter(before.keys().chain(after.keys())).into_iter().filter_map(change).collect()
}

impl Planned {
    fn of(definition: Definition, before: Option<&Definition>) -> Self {
        let status = |it: &Definition| if *it == definition { Status::Unchanged } else { Status::Changed };
        Self {
            control_id: definition.control_id.clone(),
            status: before.map_or(Status::Created, status),
            retired: before.is_some_and(|it| it.effective_to.is_none()) && definition.effective_to.is_some(),
            changes: before.map(|it| changes(it, &definition)).unwrap_or_default(),
            definition,
        }
    }

    pub fn word(&self) -> &'static str {
        match self.status {
            Status::Created => "added",
            Status::Changed if self.retired => "retired",
            Status::Changed => "changed",
            Status::Unchanged => "unchanged",
        }
    }

    /// The frequency, with its due day.
    pub fn schedule(&self) -> String {
        let due = self.definition.due_business_days.map_or(String::new(), |days| format!(" (BD+{days})"));
        format!("{}{due}", self.definition.frequency)
    }
}

impl Plan {
    /// Such as `2 added, 1 changed, 0 retired, 37 as before`.
    pub fn summary(&self) -> String {
        let [added, changed, retired, same] = ["added", "changed", "retired", "unchanged"]
            .map(|word| self.controls.iter().filter(|it| it.word() == word).count());
        format!("{added} added, {changed} changed, {retired} retired, {same} as before")
    }

    pub fn to_seal(&self) -> impl Iterator<Item = &Definition> {
        self.controls.iter().filter(|it| it.status != Status::Unchanged).map(|it| &it.definition)
    }
}

/// Reads a registry whole or not at all. The error lists every fault of the file, one to a line.
pub fn plan(file_name: &str, bytes: &[u8], options: &Options, company: &Company) -> Result<Plan, Invalid> {
    let mut unsaid = Unsaid::new(options, company)?;
    let read = read_with(file_name, bytes, options, &mut unsaid)?;
    let mut controls = Vec::new();
    for definition in read.definitions {
        let before = company.registered.get(&definition.control_id);
        let mut new = definition.with_defaults(&company.holidays);
        // Next quarter's matrix may come early: what changed in it waits for that quarter.
        let is_ahead = |day: &_| Some(*day) > unsaid.today(&new.time_zone) && new.effective_to.is_none();
        let is_changed = unsaid.undated.contains(&new.control_id) && before != Some(&new);
        if let Some(day) = unsaid.first_day.filter(|day| is_changed && is_ahead(day)) {
            new = Definition { effective_from: day, ..new }.with_defaults(&company.holidays);
        }
        controls.push(Planned::of(new, before));
    }
    let listed: BTreeSet<_> = controls.iter().map(|it| it.control_id.clone()).collect();
    let goes_on = |it: &&Definition| it.effective_to.is_none() && !it.control_id.is_built_in();
    let mut missing = Vec::new();
    for before in company.registered.values().filter(goes_on).filter(|it| !listed.contains(&it.control_id)) {
        match options.retire_missing {
            true => controls.push(Planned::of(unsaid.retired(before), Some(before))),
            false => missing.push(before.control_id.clone()),
        }
    }
    Ok(Plan { controls, missing, remarks: read.remarks, claims: Vec::new() })
}
