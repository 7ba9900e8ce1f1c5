//! Anomalo's answer to `get_run_result`. It has no published schema, so only members of known meaning are kept.

use serde_json::Value;

use crate::{
    Check, Execution, Outcome, ReadError,
    clean::Cleaned,
    format::{Choice, Format},
    limits::Tally,
    message, secrets,
    value::Lenient,
};

pub struct Anomalo;

const RUNS: &str = "check_runs";
const SHARED: [&str; 2] = ["run_checks_job_id", "table_id"];
const OF_A_RUN: [&str; 9] = [
    "check_id",
    "check_run_id",
    "check_static_id",
    "completed_at",
    "created",
    "labels",
    "results",
    "results_pending",
    "run_config",
];
const VERDICT: [&str; 4] = ["errored", "statistic", "statistic_name", "success"];
const MESSAGES: [&str; 2] = ["evaluated_message", "exception_msg"];

pub fn recognizes(file: &Value) -> bool {
    // GitHub's API has a list of the same name.
    file[RUNS].as_array().is_some_and(|runs| {
        runs.is_empty() && file.get("total_count").is_none()
            || runs.iter().any(|run| ["check_id", "results_pending"].iter().any(|name| run.get(name).is_some()))
    })
}

impl Format for Anomalo {
    fn remove_secrets(&self, Cleaned { file, removed, .. }: &mut Cleaned) {
        removed.retain(file, |name, _| name == RUNS || SHARED.contains(&name));
        for run in file.items_mut(RUNS) {
            removed.retain(run, |name, _| OF_A_RUN.contains(&name));
            let Some(results) = run.get_mut("results") else { continue };
            // Links to samples of rows are signed, and the link is then the secret.
            removed.retain(results, |name, _| !name.ends_with("_url"));
            MESSAGES.iter().for_each(|name| removed.rewrite(results, name, secrets::mask_message));
        }
    }

    fn remove_rows(&self, Cleaned { file, removed, .. }: &mut Cleaned) {
        for results in file.items_mut(RUNS).iter_mut().filter_map(|run| run.get_mut("results")) {
            removed.retain(results, |name, value| match name {
                "statistic" => value.is_figure(),
                _ => VERDICT.contains(&name) || MESSAGES.contains(&name),
            });
            MESSAGES.iter().for_each(|name| removed.rewrite(results, name, message::without_values));
        }
    }

    fn executions(&self, Cleaned { file, .. }: &Cleaned) -> Result<Vec<Execution>, ReadError> {
        let runs = file[RUNS].items();
        Ok(vec![Execution {
            engine: "anomalo".into(),
            source: file["table_id"].label().map_or_else(|| "anomalo".into(), |id| format!("table {id}")),
            run_id: file["run_checks_job_id"].label().unwrap_or_default(),
            started_at: runs.iter().filter_map(|run| run["created"].time().or(run["completed_at"].time())).min(),
            checks: Tally::default().all(runs.iter().map(check))?,
            ..Execution::default()
        }])
    }

    fn part(&self, Cleaned { file, .. }: &Cleaned, choice: &Choice) -> Vec<(&'static str, Value)> {
        let mut part = file.pick(&SHARED);
        part.insert(RUNS.into(), choice.among(file[RUNS].items()).into());
        vec![("run_result.json", part.into())]
    }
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
