//! dbt's `run_results.json`, `sources.json` and `freshness.json`, completed by `manifest.json` where there is one.

mod check;
mod clean;
mod manifest;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Check, Document, Execution, Outcome, ReadError,
    clean::Cleaned,
    format::{Choice, Format},
    json,
    limits::{Tally, TreeSize},
    value::{Lenient, between},
};

pub const FORMAT: Format = Format {
    prepare: Some(manifest::slim),
    remove_secrets: clean::secrets,
    remove_rows: clean::rows,
    executions,
    part,
};

/// Commands that overwrite `run_results.json` with the status `success` for tests that they did not run.
const RUNS_NO_TESTS: [&str; 5] = ["compile", "docs", "generate", "list", "show"];

/// The kind of dbt's file: `run-results`, `sources`, `manifest`, `catalog`.
pub fn artifact(file: &Value) -> Option<String> {
    kind_in(file["metadata"]["dbt_schema_version"].as_str()?)
}

pub fn artifact_at_start(start: &str) -> Option<String> {
    let (before, after) = start.split_once("\"dbt_schema_version\"")?;
    // Another engine's file may quote dbt's metadata, but further down.
    let depth = before.matches('{').count().checked_sub(before.matches('}').count())?;
    if depth != 2 || !before.contains("\"metadata\"") || before.contains("\"tickmark\"") {
        return None;
    }
    let mut pieces = after.split('"');
    let url = pieces.nth(1)?;
    pieces.next().and(kind_in(url))
}

/// For a file whose members have been reordered.
pub fn artifact_anywhere(text: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Head {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        dbt_schema_version: String,
    }
    if !text.contains("dbt_schema_version") {
        return None;
    }
    let head: Head = serde_json::from_str(&json::standard(text, 0, &mut TreeSize::default()).ok()?).ok()?;
    kind_in(&head.metadata.dbt_schema_version)
}

/// `manifest` from `https://schemas.getdbt.com/dbt/manifest/v12.json`.
fn kind_in(url: &str) -> Option<String> {
    url.rsplit('/').nth(1).map(|kind| kind.trim_end_matches('\\').to_owned())
}

pub fn holds_results(artifact: &str) -> bool {
    matches!(artifact, "run-results" | "sources" | "freshness")
}

pub fn not_results(artifact: &str) -> ReadError {
    ReadError::NotResults(format!(
        "it is dbt's {artifact}, which holds no results; give run_results.json or sources.json"
    ))
}

fn is_freshness(file: &Value) -> bool {
    artifact(file).is_some_and(|kind| kind == "sources" || kind == "freshness")
}

fn id(result: &Value) -> &str {
    result["unique_id"].as_str().unwrap_or_default()
}

/// Models, seeds, snapshots and hooks share the list with tests.
fn is_check(id: &str) -> bool {
    ["test.", "unit_test.", "source."].iter().any(|kind| id.starts_with(kind))
}

/// In a file of freshness, models are checked too.
fn checks(file: &Value) -> impl Iterator<Item = &Value> {
    let are_all = is_freshness(file);
    file["results"].items().iter().filter(move |result| are_all || is_check(id(result)))
}

/// dbt 2 writes some in upper case.
fn status(result: &Value) -> String {
    result["status"].as_str().unwrap_or_default().to_ascii_lowercase()
}

/// The words by which dbt says that it sent no query, though it gives a verdict.
fn unrun_in(text: &str) -> Option<&'static str> {
    let words = |text: &str| format!(" {} ", text.to_ascii_lowercase().replace(|c: char| !c.is_alphanumeric(), " "));
    let text = words(text);
    let marks = ["NO-OP", "NOOP", "Statically checked", "Reused", "No new changes", "Cached", "Skipped"];
    marks.into_iter().find(|mark| text.contains(&words(mark)))
}

fn was_not_run(result: &Value) -> bool {
    let response = &result["adapter_response"];
    let texts = [&result["message"], &response["_message"], &response["message"], &response["code"]];
    status(result) == "pass" && texts.iter().any(|text| text.as_str().and_then(unrun_in).is_some())
}

pub fn cleaned_manifest(bytes: &[u8]) -> Result<Value, ReadError> {
    let mut manifest = manifest::read(None, bytes, &mut TreeSize::default())?;
    clean::manifest(&mut manifest, &str::to_owned, &mut Default::default());
    Ok(manifest)
}

fn executions(Cleaned { file, manifest, .. }: &Cleaned) -> Result<Vec<Execution>, ReadError> {
    let Some(results) = file["results"].as_array().filter(|all| all.iter().all(|result| id(result).contains('.')))
    else {
        return Err(ReadError::Broken(
            "it lacks dbt's list of results, each with a unique_id; use the file as dbt wrote it".into(),
        ));
    };
    let command = file["args"]["which"].text();
    let named = command.as_deref().or(file["args"]["command"].as_str());
    if let Some(command) = named.filter(|command| RUNS_NO_TESTS.contains(command)) {
        let command = if command == "generate" { "docs generate" } else { command };
        return Err(ReadError::Broken(format!(
            "`dbt {command}` wrote it, which runs no tests and overwrites their results; \
             emit it straight after `dbt test` or `dbt build`"
        )));
    }
    let nodes = manifest.as_ref().unwrap_or(&Value::Null);
    let checks = checks(file).map(|result| check::read(result, nodes, &file["args"], is_freshness(file)));
    let checks = Tally::default().all(checks)?;
    let metadata = &file["metadata"];
    let of_models_too = artifact(file).is_some_and(|kind| kind == "freshness");
    let command = match is_freshness(file) {
        true => Some(if of_models_too { "freshness" } else { "source freshness" }.into()),
        false => command,
    };
    let (started_at, former_start, duration_ms) = times(file);
    let mut execution = Execution {
        engine: "dbt".into(),
        engine_version: metadata["dbt_version"].text(),
        source: project(results, nodes),
        run_id: metadata["invocation_id"].text().unwrap_or_default(),
        // One invocation may write `sources.json` as well.
        batch: of_models_too.then(|| "freshness".into()),
        started_at,
        former_start,
        duration_ms,
        target: file["args"]["target"].text().filter(|name| !name.eq_ignore_ascii_case("default")),
        runner: command.map(|command| format!("dbt {command}")),
        notes: notes(file, manifest.as_ref(), &checks),
        checks,
        ..Execution::default()
    };
    if !is_freshness(file) {
        report_broken_nodes(results, &mut execution);
    }
    Ok(vec![execution])
}

fn part(Cleaned { file, manifest, .. }: &Cleaned, choice: &Choice) -> Vec<Document> {
    let results = choice.among(checks(file));
    let nodes = manifest.as_ref().map(|manifest| Document::new("manifest.json", &manifest::part(manifest, &results)));
    let mut part = file.pick(&["metadata", "elapsed_time"]);
    if let Some(args) = file.get("args") {
        // The selection names other controls' tests.
        part.insert("args".into(), args.omit(if choice.is_all { &[] } else { &clean::SELECTION }).into());
    }
    let name = match artifact(file).as_deref() {
        Some("sources") => "sources.json",
        Some("freshness") => "freshness.json",
        _ => "run_results.json",
    };
    [Document::listing(name, &part, "results", &results)].into_iter().chain(nodes).collect()
}

/// Without a manifest, the package that most results belong to: the others are installed packages.
fn project(results: &[Value], manifest: &Value) -> String {
    let mut packages = BTreeMap::<_, usize>::new();
    results.iter().filter_map(|result| id(result).split('.').nth(1)).for_each(|p| *packages.entry(p).or_default() += 1);
    let describes_run =
        results.is_empty() || results.iter().any(|result| !manifest::node(manifest, id(result)).is_null());
    let named = manifest["metadata"]["project_name"]
        .text()
        .filter(|name| describes_run || packages.contains_key(name.as_str()));
    let commonest = packages.iter().max_by_key(|(_, count)| **count).map(|(package, _)| (*package).to_owned());
    named.or(commonest).filter(|name| !name.is_empty()).unwrap_or_else(|| "unnamed project".into())
}

/// The start, the first reading's start if that was another, and the duration.
fn times(file: &Value) -> (Option<Timestamp>, Option<Timestamp>, Option<u64>) {
    let (metadata, elapsed) = (&file["metadata"], file["elapsed_time"].seconds_as_ms());
    let (given, end) = (metadata["invocation_started_at"].time(), metadata["generated_at"].time());
    let steps =
        |result: &Value| Vec::from_iter(result["timing"].items().iter().filter_map(|it| it["started_at"].time()));
    let results = file["results"].items().iter();
    // Older versions give no start, only the end and the time that passed.
    let counted_back = || Timestamp::from_millisecond(end?.as_millisecond() - i64::try_from(elapsed?).ok()?).ok();
    let earliest = given.or_else(|| results.clone().flat_map(steps).chain(counted_back()).min());
    // dbt 2 adds up the times of nodes that ran side by side. dbt Cloud numbers versions of dbt 1 by their year.
    let major = metadata["dbt_version"].as_str().and_then(|it| it.split('.').next()?.parse::<u32>().ok());
    if !matches!(major, Some(2..2000)) {
        return (earliest, None, elapsed);
    }
    let ran = results.filter(|result| !was_not_run(result) && status(result) != "reused");
    let start = given.or_else(|| ran.flat_map(steps).filter(|time| time.as_second() > 0).chain(end).min());
    (start, earliest.filter(|_| earliest != start), between(start, end))
}

/// Skipped tests show which controls a broken model touched. Where none is skipped, only the run can show it.
fn report_broken_nodes(results: &[Value], execution: &mut Execution) {
    let is_broken = |result: &&Value| matches!(&*status(result), "error" | "fail" | "partial success");
    let broken = results.iter().filter(|result| !is_check(id(result))).filter(is_broken).count();
    if broken > 0 {
        let sentence = format!("dbt reported an error in {broken} of its models, seeds, snapshots or hooks.");
        // A test that dbt had no need to run says nothing of the model.
        match execution.checks.iter().any(|check| check.outcome == Outcome::Skipped && check.former.is_none()) {
            true => execution.notes.push(sentence),
            false => execution.error = Some(sentence),
        }
    }
}

fn notes(file: &Value, manifest: Option<&Value>, checks: &[Check]) -> Vec<String> {
    let mut notes = Vec::new();
    if file["args"]["empty"] == true {
        notes.push("dbt ran with --empty, so its tests read no rows.".into());
    }
    if !matches!(file["args"]["sample"], Value::Null | Value::Bool(false)) {
        notes.push("dbt ran with --sample, so its tests read only part of the data.".into());
    }
    let Some(manifest) = manifest else {
        if !is_freshness(file) {
            notes.push("No dbt manifest came with the results, so datasets and thresholds were not captured.".into());
        }
        return notes;
    };
    let [theirs, ours] = [manifest, file].map(|file| file["metadata"]["invocation_id"].text());
    if theirs != ours {
        notes.push(format!(
            "The dbt manifest is of another invocation ({}), \
             so its thresholds and control ids may not be those that ran.",
            theirs.as_deref().unwrap_or("unnamed")
        ));
    }
    let described = checks.iter().filter(|check| !manifest::node(manifest, &check.key).is_null()).count();
    if described < checks.len() {
        notes.push("The dbt manifest does not describe every check in the results.".into());
    }
    let sources = checks.iter().filter(|it| !manifest["sources"][&it.key].is_null()).count();
    if is_freshness(file) && manifest["sources"].as_object().is_some_and(|all| all.len() > sources) {
        notes.push(
            "Some sources with a freshness rule have no result: they were not selected, or their query broke.".into(),
        );
    }
    notes
}
