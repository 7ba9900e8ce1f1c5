//! Anomalo's answer to `get_run_result`. It has no published schema, so only members of known meaning are kept.

use serde_json::Value;

use crate::{
    Check, Document, Execution, Outcome, ReadError,
    clean::Cleaned,
    format::{Choice, Format},
    limits::Tally,
    message, secrets,
    shape::Shape::{self, *},
    value::{Lenient, between},
};

pub const FORMAT: Format = Format { prepare: None, remove_secrets, remove_rows, executions, part };

const RUNS: &str = "check_runs";
const SHARED: [&str; 2] = ["run_checks_job_id", "table_id"];
const RUN: Shape = Object(&[
    ("check_id check_run_id check_static_id completed_at created results_pending", Single),
    ("labels", TextOr(&Object(&[("name", Single)]))),
    ("results", Object(&[("errored evaluated_message exception_msg statistic statistic_name success", Single)])),
    (
        "run_config",
        Object(&[
            ("_metadata", Object(&[("check_message check_type description priority_level", Single)])),
            ("check", Single),
            ("params", Any),
        ]),
    ),
]);
const FILE: Shape = Object(&[("run_checks_job_id table_id", Single), (RUNS, RUN)]);
const MESSAGES: [&str; 2] = ["evaluated_message", "exception_msg"];

pub fn recognizes(file: &Value) -> bool {
    // GitHub's API has a list of the same name.
    file[RUNS].as_array().is_some_and(|runs| {
        runs.is_empty() && file.get("total_count").is_none()
            || runs.iter().any(|run| ["check_id", "results_pending"].iter().any(|name| run.get(name).is_some()))
    })
}

fn remove_secrets(Cleaned { file, removed, .. }: &mut Cleaned) {
    FILE.keep(file, "", removed);
    for results in file.items_mut(RUNS).iter_mut().filter_map(|run| run.get_mut("results")) {
        MESSAGES.iter().for_each(|name| removed.rewrite(results, name, secrets::mask_message));
    }
}

fn remove_rows(Cleaned { file, removed, .. }: &mut Cleaned) {
    for results in file.items_mut(RUNS).iter_mut().filter_map(|run| run.get_mut("results")) {
        removed.retain(results, |name, value| name != "statistic" || value.is_figure());
        MESSAGES.iter().for_each(|name| removed.rewrite(results, name, message::without_values));
    }
}

fn executions(Cleaned { file, .. }: &Cleaned) -> Result<Vec<Execution>, ReadError> {
    let runs = file[RUNS].items();
    let started_at = runs.iter().filter_map(|run| run["created"].time().or(run["completed_at"].time())).min();
    Ok(vec![Execution {
        engine: "anomalo".into(),
        source: file["table_id"].label().map_or_else(|| "anomalo".into(), |id| format!("table {id}")),
        run_id: file["run_checks_job_id"].label().unwrap_or_default(),
        started_at,
        duration_ms: between(started_at, runs.iter().filter_map(|run| run["completed_at"].time()).max()),
        checks: Tally::default().all(runs.iter().map(check))?,
        ..Execution::default()
    }])
}

fn part(Cleaned { file, .. }: &Cleaned, choice: &Choice) -> Vec<Document> {
    vec![Document::listing("run_result.json", &file.pick(&SHARED), RUNS, &choice.among(file[RUNS].items()))]
}

fn check(run: &Value) -> Check {
    let (config, results) = (&run["run_config"], &run["results"]);
    let about = &config["_metadata"];
    let is_set = |flag: &Value| !matches!(flag, Value::Null | Value::Bool(false));
    let (outcome, message) = match results["success"].as_bool() {
        _ if is_set(&run["results_pending"]) => (Outcome::Skipped, Some("The result was still pending.".into())),
        _ if is_set(&results["errored"]) => (Outcome::Error, results["exception_msg"].text()),
        Some(true) => (Outcome::Pass, None),
        Some(false) => (Outcome::Fail, None),
        None => (Outcome::Error, Some("Anomalo gave no verdict.".into())),
    };
    let rule_id = config["check"].text().or(about["check_type"].text()).unwrap_or_else(|| "check".into());
    // A check's id changes when it is edited, and its static id does not.
    let id = run["check_static_id"].label().or(run["check_id"].label());
    let name = about["check_message"].text().or(about["description"].text()).or(id.clone());
    let name = name.unwrap_or_else(|| rule_id.clone());
    let mut observed = results.pick(if message.is_none() { &["statistic_name"] } else { &[] });
    if matches!(outcome, Outcome::Pass | Outcome::Fail) && !results["statistic"].is_null() {
        observed.insert("value".into(), results["statistic"].clone());
    }
    Check {
        key: id.unwrap_or_else(|| name.clone()),
        name,
        rule_id,
        thresholds: config["params"].as_object().cloned(),
        severity: about["priority_level"].text().map(|level| level.to_lowercase()),
        column: config["params"]["column_name"].text(),
        tags: run["labels"].items().iter().filter_map(|label| label.text().or(label["name"].text())).collect(),
        outcome,
        message,
        observed,
        ..Check::default()
    }
}
