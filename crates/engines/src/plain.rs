//! The plain form, for home-made checks. `schemas/plain.schema.json` is its schema.
//!
//! People write this one, so it is strict: a misspelt member would otherwise lose evidence without a word.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    Check, Document, Execution, Outcome, ReadError,
    clean::{Cleaned, Removed},
    format::{Choice, Format},
    limits, secrets,
    value::Lenient,
};

pub const FORMAT: Format = Format { prepare: None, remove_secrets, remove_rows, executions, part };

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "tickmark")]
    _version: u8,
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    engine: String,
    engine_version: Option<String>,
    source: String,
    source_version: Option<String>,
    batch: Option<String>,
    run_id: Option<String>,
    started_at: Option<String>,
    duration_ms: Option<u64>,
    runner: Option<String>,
    git_sha: Option<String>,
    environment: Option<String>,
    error: Option<String>,
    #[serde(default)]
    controls: Vec<String>,
    #[serde(default)]
    notes: Vec<String>,
    checks: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    result: String,
    key: Option<String>,
    rule_id: Option<String>,
    rule_version: Option<String>,
    thresholds: Option<Map<String, Value>>,
    severity: Option<String>,
    dataset: Option<String>,
    qualified_dataset: Option<String>,
    column: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    control_id: Option<String>,
    cde_id: Option<String>,
    message: Option<String>,
    #[serde(default)]
    observed: Map<String, Value>,
    numerator: Option<u64>,
    denominator: Option<u64>,
    row_count: Option<u64>,
    snapshot_at: Option<String>,
    snapshot: Option<String>,
    input_hash: Option<String>,
    duration_ms: Option<u64>,
    /// Cleaning has removed it; it is here to be listed when a member is misspelt.
    #[serde(rename = "rows")]
    _rows: Option<Value>,
}

fn remove_secrets(Cleaned { file, removed, .. }: &mut Cleaned) {
    removed.mask(file, &["notes"]);
    rewrite_messages(file, removed, secrets::mask_message);
}

fn remove_rows(Cleaned { file, removed, .. }: &mut Cleaned) {
    file.items_mut("checks").iter_mut().for_each(|check| removed.take(check, &["rows"]));
    rewrite_messages(file, removed, crate::clean_message);
}

/// What is not text stays to be refused: `"error": true` must not vanish.
fn rewrite_messages(file: &mut Value, removed: &mut Removed, rewrite: fn(&str) -> String) {
    if file["error"].is_string() {
        removed.rewrite(file, "error", rewrite);
    }
    for check in file.items_mut("checks").iter_mut().filter(|check| check["message"].is_string()) {
        removed.rewrite(check, "message", rewrite);
    }
}

fn executions(cleaned: &Cleaned) -> Result<Vec<Execution>, ReadError> {
    limits::check_count(cleaned.file["checks"].items().len())?;
    let refuse = |cause| ReadError::Broken(format!("{cause}; see the plain form in docs/engines.md"));
    let execution = execution(&cleaned.file).map_err(refuse)?;
    Ok(vec![Execution { checks: limits::Tally::default().all(execution.checks)?, ..execution }])
}

fn part(Cleaned { file, .. }: &Cleaned, choice: &Choice) -> Vec<Document> {
    let others = file.omit(&["checks", "controls"]);
    vec![Document::listing("results.json", &others, "checks", &choice.among(file["checks"].items()))]
}

fn execution(file: &Value) -> Result<Execution, String> {
    if file["tickmark"] != 1 {
        return Err("\"tickmark\" must be 1, the only version of the form that this release reads".into());
    }
    let file = File::deserialize(file).map_err(|error| error.to_string())?;
    let checks =
        file.checks.iter().zip(1_usize..).map(|(entry, n)| check(entry).map_err(|e| format!("check {n}: {e}")));
    Ok(Execution {
        checks: checks.collect::<Result<_, _>>()?,
        engine: filled("engine", file.engine)?,
        engine_version: file.engine_version,
        source: filled("source", file.source)?,
        source_version: file.source_version,
        batch: file.batch,
        run_id: file.run_id.map(|id| filled("run_id", id)).transpose()?.unwrap_or_default(),
        started_at: time("started_at", file.started_at)?,
        duration_ms: file.duration_ms,
        runner: file.runner,
        git_sha: file.git_sha,
        environment: file.environment,
        // `str(exception)` can be empty, and the run is broken all the same.
        error: file.error.map(|error| if error.is_empty() { "The run reported an error.".into() } else { error }),
        named_controls: file.controls,
        notes: file.notes,
        ..Execution::default()
    })
}

fn check(entry: &Value) -> Result<Check, String> {
    if !entry.is_object() {
        return Err("it must be an object".into());
    }
    let entry = Entry::deserialize(entry).map_err(|error| error.to_string())?;
    let outcome = Outcome::deserialize(Value::from(entry.result.as_str()))
        .map_err(|_| format!("the result {:?} is none of pass, fail, warn, error and skipped", entry.result))?;
    if let Some((name, _)) = entry.observed.iter().find(|(_, value)| value.is_array() || value.is_object()) {
        return Err(format!("{name:?} in \"observed\" must be a single value; put row values in \"rows\""));
    }
    if entry.numerator.zip(entry.denominator).is_some_and(|(broke, tested)| broke > tested) {
        return Err("\"numerator\" (rows that broke the rule) exceeds \"denominator\" (rows tested)".into());
    }
    let name = filled("name", entry.name)?;
    Ok(Check {
        key: filled("key", entry.key.unwrap_or_else(|| name.clone()))?,
        rule_id: filled("rule_id", entry.rule_id.unwrap_or_else(|| name.clone()))?,
        name,
        rule_version: entry.rule_version,
        thresholds: entry.thresholds,
        severity: entry.severity.map(|severity| severity.to_lowercase()),
        dataset: entry.dataset,
        qualified_dataset: entry.qualified_dataset,
        column: entry.column,
        tags: entry.tags,
        control_id: entry.control_id,
        cde_id: entry.cde_id,
        outcome,
        message: entry.message,
        observed: entry.observed,
        numerator: entry.numerator,
        denominator: entry.denominator,
        row_count: entry.row_count,
        snapshot_at: time("snapshot_at", entry.snapshot_at)?,
        snapshot: entry.snapshot,
        input_hash: entry.input_hash,
        duration_ms: entry.duration_ms,
        former: None,
    })
}

fn filled(name: &str, text: String) -> Result<String, String> {
    if text.trim().is_empty() { Err(format!("{name:?} is blank")) } else { Ok(text) }
}

fn time(name: &str, text: Option<String>) -> Result<Option<Timestamp>, String> {
    let refuse = |_| format!("{name:?} must be a time with its offset from UTC, like 2026-09-15T06:00:00Z");
    text.map(|text| text.parse().map_err(refuse)).transpose()
}
