//! Soda: version 3's scan results, and the payload that version 4 publishes or `recipes/soda4.py` writes.

mod check;
mod clean;
mod thresholds;

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use crate::{
    Check, Document, Execution, Outcome, ReadError,
    clean::Cleaned,
    format::{Choice, Format},
    limits::Tally,
    message,
    value::{Lenient, between},
};

pub const FORMAT: Format =
    Format { prepare: None, remove_secrets: clean::secrets, remove_rows: clean::rows, executions, part };

/// The lists that hold checks, in the order in which they are read.
const LISTS: [&str; 2] = ["checks", "automatedMonitoringChecks"];

/// The members that concern all checks alike.
const SHARED: [&str; 12] = [
    "dataTimestamp",
    "defaultDataSource",
    "defaultDataSourceProperties",
    "definitionName",
    "hasErrors",
    "scanEndTimestamp",
    "scanId",
    "scanStartTimestamp",
    "sodaCoreVersion",
    "sourceOwner",
    "type",
    "version",
];

pub fn recognizes(file: &Value) -> bool {
    file.get("scanStartTimestamp").is_some() || file.get("definitionName").is_some() && file.get("hasErrors").is_some()
}

fn entries(file: &Value) -> impl Iterator<Item = &Value> {
    LISTS.iter().flat_map(|list| file[list].items())
}

fn text(log: &Value) -> &str {
    log["message"].as_str().unwrap_or_default()
}

fn is_error(log: &Value) -> bool {
    log["level"].as_str().is_some_and(|level| ["error", "critical"].iter().any(|l| level.eq_ignore_ascii_case(l)))
}

/// Soda 3 gives its version only in a line of its log.
fn version_in(log: &Value) -> Option<&str> {
    let version = text(log).strip_prefix("Soda Core ").or_else(|| text(log).strip_prefix("Soda Library "))?;
    (version.starts_with(|c: char| c.is_ascii_digit()) && !version.contains(char::is_whitespace)).then_some(version)
}

/// Soda 3 leaves checks without a verdict out of its results, and only counts them in its log.
fn left_out_in(log: &Value) -> Option<u64> {
    let (count, rest) = text(log).split_once(' ')?;
    count.parse().ok().filter(|&count| count > 0 && matches!(rest, "check not evaluated." | "checks not evaluated."))
}

fn is_read(log: &Value) -> bool {
    is_error(log) || version_in(log).is_some() || left_out_in(log).is_some()
}

fn executions(Cleaned { file, .. }: &Cleaned) -> Result<Vec<Execution>, ReadError> {
    if LISTS.iter().any(|list| !file[list].is_array() && !file[list].is_null()) {
        return Err(ReadError::Broken("its Soda checks are not a list; use the file as Soda wrote it".into()));
    }
    let reader = check::Reader::new(file);
    let checks = Tally::default().all(entries(file).map(|entry| reader.read(entry)))?;
    let (started_at, ended_at) = (file["scanStartTimestamp"].time(), file["scanEndTimestamp"].time());
    let logged_version = || file["logs"].items().iter().find_map(version_in).map(str::to_owned);
    // Every unnamed scan has the same name, and one that broke names no table: only the data source is stable.
    let name = file["definitionName"].text().filter(|name| name != "Soda Core CLI");
    Ok(vec![Execution {
        engine: "soda".into(),
        engine_version: file["sodaCoreVersion"].text().or_else(logged_version),
        source: name.or_else(|| file["defaultDataSource"].text()).unwrap_or_else(|| "unnamed scan".into()),
        run_id: file["scanId"].text().unwrap_or_default(),
        started_at,
        duration_ms: between(started_at, ended_at),
        error: error(file, &checks),
        named_controls: file["controlIds"].texts(),
        checks,
        ..Execution::default()
    }])
}

fn part(Cleaned { file, .. }: &Cleaned, choice: &Choice) -> Vec<Document> {
    let logs = file["logs"].items();
    // After an error, the logs and queries may be about checks that the file leaves out.
    let broke = file["hasErrors"] == true || logs.iter().any(|log| is_error(log) || left_out_in(log).is_some());
    let lists_every_check = !broke || entries(file).any(|entry| entry.get("checkPath").is_some());
    if choice.is_all && lists_every_check {
        let members = file.as_object().into_iter().flatten().filter(|(name, _)| *name != "controlIds");
        return vec![Document::new("scan_results.json", &BTreeMap::from_iter(members))];
    }
    let checks = choice.among(entries(file));
    let metrics: HashSet<_> = checks.iter().flat_map(|check| check["metrics"].items()).collect();
    let blocks = checks.iter().flat_map(|check| check["diagnostics"]["blocks"].items());
    let queries: HashSet<_> =
        blocks.flat_map(|block| [&block["failingRowsQueryName"], &block["passingRowsQueryName"]]).collect();

    let mut part = file.pick(&SHARED);
    for (list, id, own) in [("metrics", "identity", &metrics), ("queries", "name", &queries)] {
        if let Some(all) = file[list].as_array() {
            let kept = all.iter().filter(|item| item[id].is_string() && own.contains(&item[id]));
            part.insert(list.into(), kept.cloned().collect());
        }
    }
    part.insert("logs".into(), logs.iter().filter_map(shared_log).collect());
    vec![Document::listing("scan_results.json", &part, "checks", &checks)]
}

fn shared_log(log: &Value) -> Option<Value> {
    if is_error(log) {
        let message = message::without_names(text(log));
        return Some(json!({"level": log["level"], "timestamp": log["timestamp"], "message": message}));
    }
    is_read(log).then(|| log.pick(&["level", "timestamp", "message"]).into())
}

fn error(file: &Value, checks: &[Check]) -> Option<String> {
    let logs = file["logs"].items();
    let first_error = logs.iter().find(|log| is_error(log));
    let mut sentences = Vec::new();
    if let Some(count) = logs.iter().find_map(left_out_in) {
        sentences.push(format!("Soda left {count} of its checks out of the results, having no verdict for them."));
    }
    if file["hasFailures"] == true && checks.iter().all(|check| check.outcome != Outcome::Fail) {
        sentences.push("Soda reports a failure that the checks in the file do not show.".into());
    }
    if let Some(log) = first_error {
        sentences.push(format!("Soda reported an error: {}", message::without_names(text(log)).replace('\n', " ")));
    } else if file["hasErrors"] == true {
        sentences.push("Soda reported an error.".into());
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}
