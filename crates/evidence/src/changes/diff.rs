//! The differences between two rule sets, definitions or sets of keys, in words.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{
    canonical,
    catalog::Keys,
    definition::{About, DEFAULT_FOLLOW_UP_DAYS, Definition},
    run::{RuleSummary, Run},
    time::describe_duration,
};

const NOT_CAPTURED: &str = "not captured";
const NOT_SET: &str = "not set";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    RuleRemoved,
    RuleAdded,
    Threshold,
    RuleRenamed,
    Severity,
    Rule,
    RuleVersion,
    Dataset,
    SourceVersion,
    Engine,
    FirstSeen,
    Stopped,
    Schedule,
    Definition,
    Key,
}

impl Kind {
    pub fn words(self) -> &'static str {
        match self {
            Self::RuleRemoved => "Rule removed",
            Self::RuleAdded => "Rule added",
            Self::Threshold => "Threshold",
            Self::RuleRenamed => "Rule renamed",
            Self::Severity => "Severity",
            Self::Rule => "Rule",
            Self::RuleVersion => "Rule version",
            Self::Dataset => "Dataset",
            Self::SourceVersion => "Source version",
            Self::Engine => "Engine",
            Self::FirstSeen => "First seen",
            Self::Stopped => "Stopped running",
            Self::Schedule => "Schedule",
            Self::Definition => "Definition",
            Self::Key => "Key",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    pub kind: Kind,
    pub subject: String,
    /// `None` for what was added.
    pub before: Option<String>,
    /// `None` for what was removed.
    pub after: Option<String>,
}

pub(super) type Rules<'a> = BTreeMap<&'a str, &'a RuleSummary>;

fn differing(kind: Kind, subject: &str, [before, after]: [String; 2]) -> Option<Difference> {
    (before != after).then(|| Difference { kind, subject: subject.into(), before: Some(before), after: Some(after) })
}

fn captured(value: &Option<String>) -> String {
    value.clone().unwrap_or_else(|| NOT_CAPTURED.into())
}

fn label(rule: &RuleSummary) -> String {
    match rule.column.as_ref().filter(|column| !rule.name.contains(*column)) {
        Some(column) => format!("{} on {column}", rule.name),
        None => rule.name.clone(),
    }
}

/// A text of several lines, such as a check's YAML, is shown as it was written.
fn shown(value: &Value) -> String {
    match value.as_str().filter(|text| text.contains('\n')) {
        Some(text) => text.into(),
        None => canonical::as_stored(value),
    }
}

fn all_thresholds(thresholds: &Option<Map<String, Value>>) -> String {
    let set = thresholds.iter().flatten().filter(|(_, value)| !value.is_null());
    let lines: Vec<_> = set.map(|(name, value)| format!("{name}: {}", shown(value).trim_end())).collect();
    match thresholds {
        None => format!("thresholds {NOT_CAPTURED}"),
        Some(_) if lines.is_empty() => "no thresholds".into(),
        Some(_) => lines.join("\n"),
    }
}

/// Soda gives one age limit in milliseconds or in the contract's unit, by its release and by whether the check ran.
fn in_milliseconds(thresholds: &Map<String, Value>) -> Option<Map<String, Value>> {
    let units = [("millisecond", 1.0), ("second", 1e3), ("minute", 6e4), ("hour", 3.6e6), ("day", 8.64e7)];
    let mut scaled = thresholds.clone();
    let unit = scaled.remove("unit")?;
    let (_, factor) = units.into_iter().find(|(name, _)| unit == *name)?;
    let levels = scaled.iter_mut().filter(|(name, _)| ["fail_when", "warn_when"].contains(&name.as_str()));
    let ranges = levels.filter_map(|(_, it)| it.as_array_mut()).flatten().filter_map(Value::as_object_mut);
    let mut bounds = ranges.flat_map(Map::values_mut).peekable();
    bounds.peek()?;
    for bound in bounds {
        *bound = (bound.as_f64()? * factor).into();
    }
    Some(scaled).filter(|it| it.contains_key("definition"))
}

/// Its kind of check, unless its name stands in for that, as the plain form lets it.
fn kind_of(rule: &RuleSummary) -> Option<&str> {
    (rule.rule_id != rule.name || rule.key != rule.name).then_some(&rule.rule_id)
}

/// Its thresholds without its name, which Soda repeats in a check's definition.
fn unnamed(rule: &RuleSummary) -> Option<Map<String, Value>> {
    let mut thresholds = rule.thresholds.clone()?;
    if let Some(Value::String(text)) = thresholds.get_mut("definition") {
        let names = |line: &&str| line.trim_start_matches(' ').starts_with("name:") && line.contains(&rule.name);
        let lines = text.split('\n').filter(|line| !line.is_empty() && !names(line));
        *text = lines.map(|line| line.trim_end_matches(':')).join("\n");
    }
    Some(thresholds)
}

/// All that a rule checks. `None` if too little was captured to tell it from another.
fn substance(rule: &RuleSummary) -> Option<String> {
    let (kind, thresholds) = (kind_of(rule), unnamed(rule));
    let is_known = thresholds.as_ref().is_some_and(|it| !it.is_empty()) || kind.is_some() && rule.column.is_some();
    is_known.then(|| canonical::as_stored(&json!([kind, rule.dataset, rule.column, rule.severity, thresholds])))
}

/// Each renamed rule's old key by its new one: it alone went, and it alone came, with that substance.
fn renamed<'a>(old: &Rules<'a>, new: &Rules<'a>) -> BTreeMap<&'a str, &'a str> {
    let only_in = |rules: &Rules<'a>, other: &Rules<'a>| {
        let own = rules.iter().filter(|(key, _)| !other.contains_key(*key));
        own.filter_map(|(_, rule)| Some((substance(rule)?, *rule))).into_group_map()
    };
    let (gone, mut pairs) = (only_in(old, new), BTreeMap::new());
    for (substance, come) in only_in(new, old) {
        if let (Some(&[old]), &[new]) = (gone.get(&substance).map(Vec::as_slice), &come[..]) {
            pairs.extend((old.name != new.name).then_some((new.key.as_str(), old.key.as_str())));
        }
    }
    pairs
}

fn of_rule(old: &RuleSummary, new: &RuleSummary) -> Vec<Difference> {
    let (both, name) = ([old, new], label(new));
    let mut found = vec![
        differing(Kind::Severity, &name, both.map(|it| captured(&it.severity))),
        differing(Kind::RuleRenamed, &name, both.map(|it| it.name.clone())),
        differing(Kind::Rule, &format!("{name}: kind of check"), both.map(|it| it.rule_id.clone()))
            .filter(|_| both.iter().any(|it| it.rule_id != it.name)),
        differing(Kind::Rule, &format!("{name}: column"), both.map(|it| captured(&it.column))),
        differing(Kind::RuleVersion, &name, both.map(|it| captured(&it.version))),
        differing(Kind::Dataset, &name, both.map(|it| captured(&it.dataset))),
    ];
    match (&old.thresholds, &new.thresholds) {
        _ if old.name != new.name && unnamed(old) == unnamed(new) => {}
        (Some(a), Some(b)) if in_milliseconds(a).is_some_and(|it| Some(it) == in_milliseconds(b)) => {}
        (Some(a), Some(b)) => found.extend(BTreeSet::from_iter(a.keys().chain(b.keys())).into_iter().map(|member| {
            let values = [a, b].map(|all| all.get(member).map_or(NOT_SET.into(), shown));
            differing(Kind::Threshold, &format!("{name}: {member}"), values)
        })),
        _ => found.push(differing(Kind::Threshold, &name, both.map(|it| all_thresholds(&it.thresholds)))),
    }
    found.into_iter().flatten().collect()
}

/// `with_added` is false while `old` may be only a part of what there was.
pub(super) fn of_rules<'a>(old: &Rules<'a>, new: &Rules<'a>, with_added: bool) -> Vec<Difference> {
    let (mut old, mut found) = (old.clone(), Vec::new());
    for (key, former) in renamed(&old, new) {
        let rule = old.remove(former);
        old.extend(rule.map(|rule| (key, rule)));
    }
    for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
        let whole = |rule: Option<&&RuleSummary>| rule.map(|it| all_thresholds(&it.thresholds));
        let (before, after) = (old.get(key), new.get(key));
        let (kind, rule) = match (before, after) {
            (Some(old), Some(new)) => {
                found.extend(if old == new { Vec::new() } else { of_rule(old, new) });
                continue;
            }
            (Some(rule), None) => (Kind::RuleRemoved, rule),
            (None, Some(rule)) if with_added => (Kind::RuleAdded, rule),
            _ => continue,
        };
        found.push(Difference { kind, subject: label(rule), before: whole(before), after: whole(after) });
    }
    // A new table or version is usually that of all the rules at once.
    let kept = old.keys().filter(|key| new.contains_key(*key)).count();
    for kind in [Kind::RuleVersion, Kind::Dataset] {
        let alike: Vec<_> = found.iter().filter(|it| it.kind == kind).collect();
        if kept > 1 && alike.len() == kept && alike.iter().map(|it| (&it.before, &it.after)).all_equal() {
            let all = Difference { subject: format!("All {kept} rules"), ..alike[0].clone() };
            found.retain(|it| it.kind != kind);
            found.push(all);
        }
    }
    found
}

pub(super) fn of_runs(old: &Run, new: &Run) -> impl Iterator<Item = Difference> + use<> {
    let engine = |run: &Run| {
        format!("{} {}", run.engine, run.engine_version.clone().unwrap_or_else(|| format!("(version {NOT_CAPTURED})")))
    };
    let version = differing(Kind::SourceVersion, &new.source, [old, new].map(|it| captured(&it.source_version)));
    version.into_iter().chain(differing(Kind::Engine, &new.source, [old, new].map(engine)))
}

/// Every member, so that one added later cannot be forgotten here.
fn described(definition: &Definition) -> Vec<(Kind, &'static str, String)> {
    let Definition {
        control_id: _,
        cde_id,
        title,
        owner,
        frequency,
        time_zone,
        offset_minutes,
        quarter_start_month,
        exempt_dates,
        effective_from,
        effective_to,
        grace_seconds,
        follow_up_days,
        follow_up_warnings,
        regulations,
        match_rules,
        requires,
        keep_row_values,
        production_environments,
        row_changes,
        due_business_days,
        holidays,
        about: About { description, risks, assertions, process, key, nature },
    } = definition;
    fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
        let items: Vec<_> = items.into_iter().map(|it| it.to_string()).collect();
        if items.is_empty() { "none".into() } else { items.join("; ") }
    }
    let yes = |flag: &bool| if *flag { "yes" } else { "no" }.to_owned();
    let headers = row_changes.iter().map(|it| canonical::to_string(&it.headers));
    let grace = match due_business_days {
        Some(days) => crate::words::count((*days).into(), "business day"),
        None => grace_seconds.map_or("one interval".into(), |it| describe_duration(it.into())),
    };
    vec![
        (Kind::Schedule, "Frequency", frequency.to_string()),
        (Kind::Schedule, "Time zone", time_zone.clone()),
        (Kind::Schedule, "Offset in minutes", offset_minutes.to_string()),
        (Kind::Schedule, "Month in which a quarter starts", quarter_start_month.to_string()),
        (Kind::Schedule, "Exempt dates", list(exempt_dates)),
        (Kind::Schedule, "Effective from", effective_from.to_string()),
        (Kind::Schedule, "Effective to", list(effective_to)),
        (Kind::Schedule, "Grace", grace),
        (Kind::Schedule, "Holidays", list(holidays)),
        (Kind::Definition, "Description", list(description)),
        (Kind::Definition, "Risks", list(risks)),
        (Kind::Definition, "Assertions", list(assertions)),
        (Kind::Definition, "Process", list(process)),
        (Kind::Definition, "Key control", list(key.iter().map(yes))),
        (Kind::Definition, "Nature", list(nature)),
        (Kind::Definition, "Title", title.clone()),
        (Kind::Definition, "Owner", owner.clone()),
        (Kind::Definition, "Critical data element", cde_id.to_string()),
        (Kind::Definition, "Days for a follow-up", follow_up_days.unwrap_or(DEFAULT_FOLLOW_UP_DAYS).to_string()),
        (Kind::Definition, "Warnings need a follow-up", yes(follow_up_warnings)),
        (Kind::Definition, "Regulations", list(regulations)),
        (Kind::Definition, "Checks matched", list(match_rules.iter().map(canonical::to_string))),
        (Kind::Definition, "Required in each occurrence", list(requires)),
        (Kind::Definition, "Row values kept", yes(keep_row_values)),
        (Kind::Definition, "Other names of production", list(production_environments)),
        (Kind::Definition, "Key of row changes", list(row_changes.iter().flat_map(|it| &it.key))),
        (Kind::Definition, "Columns kept in the clear", list(row_changes.iter().flat_map(|it| &it.clear))),
        (Kind::Definition, "Headers of row changes", list(headers)),
    ]
}

pub(super) fn of_definitions(old: &Definition, new: &Definition) -> Vec<Difference> {
    let pairs = described(old).into_iter().zip(described(new));
    pairs.filter_map(|((kind, subject, before), (_, _, after))| differing(kind, subject, [before, after])).collect()
}

pub(super) fn first_definition(definition: &Definition) -> Difference {
    let after = Some(format!("{} ({})", definition.frequency, definition.time_zone));
    Difference { kind: Kind::Schedule, subject: "The control takes effect".into(), before: None, after }
}

pub(super) fn of_keys(old: &Keys, new: &Keys) -> Vec<Difference> {
    let records = differing(Kind::Key, "The key that signs records", [old, new].map(|it| it.records.clone()));
    let fingerprints = [old, new].map(|it| it.logs.public_key.fingerprint().to_string());
    records.into_iter().chain(differing(Kind::Key, "The key that signs logs (fingerprint)", fingerprints)).collect()
}
