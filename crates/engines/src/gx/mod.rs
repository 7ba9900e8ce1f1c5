//! Great Expectations 0.18 and 1.x: a validation result, its `describe()`, or a checkpoint or array that holds several.

mod check;
mod clean;

use serde_json::Value;

use crate::{
    Check, Document, Execution, Outcome, ReadError,
    clean::Cleaned,
    format::{Choice, Format},
    limits::{MAX_VALIDATIONS, Tally, at_most},
    value::{Lenient, join},
};

pub const FORMAT: Format =
    Format { prepare: None, remove_secrets: clean::secrets, remove_rows: clean::rows, executions, part };

pub fn recognizes(file: &Value) -> bool {
    is_validation(file)
        || file.items().iter().any(is_validation)
        || file["run_results"].is_object()
        || file["validation_results"].is_array() && file.get("success").is_some()
}

/// A suite has `expectations` and a version too, but no results.
fn is_validation(value: &Value) -> bool {
    let has_version = value["meta"].get("great_expectations_version").is_some();
    value["statistics"].get("evaluated_expectations").is_some()
        || has_version && (value.get("results").is_some() || value.get("success").is_some())
        || value["results"].items().iter().any(|result| result.get("expectation_config").is_some())
        || value["expectations"].items().iter().any(|result| result.get("success").is_some())
}

/// JSON pointers to the file's validations, in the order of its executions.
fn validations(file: &Value) -> Vec<String> {
    if let Some(results) = file["run_results"].as_object() {
        let mut pointers: Vec<_> = results
            .iter()
            .map(|(id, entry)| {
                let inner = if entry.get("validation_result").is_some() { "/validation_result" } else { "" };
                format!("/run_results/{}{inner}", id.replace('~', "~0").replace('/', "~1"))
            })
            .collect();
        pointers.sort();
        pointers
    } else if let Some(results) = file["validation_results"].as_array() {
        (0..results.len()).map(|index| format!("/validation_results/{index}")).collect()
    } else if let Some(results) = file.as_array() {
        (0..results.len()).map(|index| format!("/{index}")).collect()
    } else {
        vec![String::new()]
    }
}

/// `describe()` has its own name for the list of results.
fn list_name(validation: &Value) -> &'static str {
    let is_described = validation.get("expectations").is_some() && validation.get("results").is_none();
    if is_described { "expectations" } else { "results" }
}

/// `describe()` puts the configuration in the result itself.
fn config(result: &Value) -> &Value {
    result.get("expectation_config").unwrap_or(result)
}

fn kind(result: &Value) -> Option<String> {
    config(result)["type"].text().or_else(|| config(result)["expectation_type"].text())
}

/// Versions 1.0 to 1.2 count as in `2 unexpected rows`.
fn rows_in(observed: &Value) -> Option<u64> {
    let (count, words) = observed.as_str()?.split_once(' ')?;
    count.parse().ok().filter(|_| matches!(words, "unexpected row" | "unexpected rows"))
}

fn executions(Cleaned { file, .. }: &Cleaned) -> Result<Vec<Execution>, ReadError> {
    let pointers = validations(file);
    at_most(pointers.len(), MAX_VALIDATIONS, "validations; write each to a file of its own")?;
    let (found, mut tally) = (pointers.iter().filter_map(|pointer| file.pointer(pointer)), Tally::default());
    let mut executions = found.map(|it| execution(it, &mut tally)).collect::<Result<Vec<_>, _>>()?;
    if executions.is_empty() {
        let source = file["checkpoint_config"]["name"].text().unwrap_or_else(|| "checkpoint".into());
        executions.push(run(&file["run_id"], source));
    }
    let passes = |run: &Execution| run.error.is_none() && run.checks.iter().all(|it| it.outcome == Outcome::Pass);
    if file["success"] == false && executions.iter().all(passes) {
        executions.iter_mut().for_each(|execution| execution.error = Some(UNEXPLAINED.into()));
    }
    Ok(executions)
}

fn part(Cleaned { file, .. }: &Cleaned, choice: &Choice) -> Vec<Document> {
    let Some(validation) = validations(file).get(choice.execution).and_then(|pointer| file.pointer(pointer)) else {
        return vec![Document::new("checkpoint_result.json", file)];
    };
    let list = list_name(validation);
    // `success` and `statistics` would tell how other checks fared, and parameters may serve other suites.
    let mut part =
        validation.pick(if choice.is_all { &["suite_name", "statistics", "success"] } else { &["suite_name"] });
    if let Some(meta) = validation.get("meta") {
        // All else that cleaning leaves of it concerns every check alike.
        part.insert("meta".into(), meta.omit(&["expectation_suite_meta"]).into());
    }
    vec![Document::listing("validation_result.json", &part, list, &choice.among(validation[list].items()))]
}

const UNEXPLAINED: &str = "Great Expectations reports a failure that the results in the file do not show.";

fn run(run_id: &Value, source: String) -> Execution {
    Execution {
        engine: "great_expectations".into(),
        source,
        run_id: match run_id["run_time"].text() {
            // A name alone is shared by every run of a schedule.
            Some(time) => join([run_id["run_name"].text(), Some(time)], "/").unwrap_or_default(),
            None => String::new(),
        },
        started_at: run_id["run_time"].time(),
        ..Execution::default()
    }
}

fn execution(validation: &Value, tally: &mut Tally) -> Result<Execution, ReadError> {
    let Some(results) = validation[list_name(validation)].as_array() else {
        return Err(ReadError::Broken(
            "a Great Expectations validation in it has no list of results; write each with to_json_dict()".into(),
        ));
    };
    let meta = &validation["meta"];
    let batch_id = results.iter().find_map(|result| config(result)["kwargs"]["batch_id"].text());
    let mut shared = shared(meta, batch_id.as_deref());
    let suite = validation["suite_name"].text().or_else(|| meta["expectation_suite_name"].text());
    let source = suite.or_else(|| shared.dataset.clone()).unwrap_or_else(|| "unnamed suite".into());
    // The Dataset API, which lasted until 0.18, has no batch spec.
    let kwargs = &meta["batch_kwargs"];
    if let Some(name) = kwargs["table"].text().or(kwargs["data_asset_name"].text()).filter(|_| shared.dataset.is_none())
    {
        shared.qualified_dataset =
            join([kwargs["datasource"].text(), kwargs["schema"].text(), Some(name.clone())], ".");
        shared.dataset = Some(name);
    }
    let parameters = validation.get("suite_parameters").unwrap_or(&validation["evaluation_parameters"]);
    let checks = tally.all(results.iter().map(|result| check::read(result, parameters, &shared)))?;

    let run = run(&meta["run_id"], source);
    let statistics = &validation["statistics"];
    let not_passed = checks.iter().filter(|check| check.outcome != Outcome::Pass).count() as u64;
    let unexplained = validation["success"] == false && not_passed == 0
        || statistics["unsuccessful_expectations"].count() > Some(not_passed);
    let mut notes = Vec::new();
    if statistics["evaluated_expectations"].count() > Some(checks.len() as u64) {
        notes.push("The file holds fewer results than Great Expectations says it evaluated.".into());
    }
    if list_name(validation) == "expectations" {
        notes.push(
            "This is the output of describe(), in which a check that broke can look like one that failed.".into(),
        );
    }
    Ok(Execution {
        engine_version: meta["great_expectations_version"].text(),
        source_version: meta["expectation_suite_meta"]["version"].label(),
        batch: batch(&meta["active_batch_definition"]).or(batch_id),
        started_at: run.started_at.or_else(|| meta["validation_time"].time()),
        runner: meta["checkpoint_name"].text().or_else(|| meta["checkpoint_id"].text()),
        error: unexplained.then(|| UNEXPLAINED.into()),
        notes,
        checks,
        ..run
    })
}

/// What all checks of a validation have in common: the data that they read.
fn shared(meta: &Value, batch_id: Option<&str>) -> Check {
    let (spec, definition) = (&meta["batch_spec"], &meta["active_batch_definition"]);
    let named = spec["table_name"].text().or_else(|| definition["data_asset_name"].text());
    let fingerprint = meta["batch_markers"]["pandas_data_fingerprint"].text();
    Check {
        qualified_dataset: named
            .clone()
            .and_then(|name| join([definition["datasource_name"].text(), spec["schema_name"].text(), Some(name)], ".")),
        dataset: named.or_else(|| spec["data_asset_name"].text()).or_else(|| batch_id.and_then(asset_in)),
        snapshot_at: meta["batch_markers"]["ge_load_time"].time(),
        // The fingerprint is not a SHA-256 of the input, so it is no `input_hash`.
        snapshot: join([spec["path"].text(), fingerprint.map(|hash| format!("pandas_data_fingerprint={hash}"))], "#"),
        ..Check::default()
    }
}

/// A batch id is `source-asset`, then `-parameter_value` for each parameter. Names with hyphens cannot be told apart.
fn asset_in(batch_id: &str) -> Option<String> {
    let mut pieces = batch_id.split('-');
    let asset = pieces.nth(1)?;
    Some(if pieces.next().is_none_or(|piece| piece.contains('_')) { asset } else { batch_id }.to_owned())
}

fn batch(definition: &Value) -> Option<String> {
    let identifiers = definition["batch_identifiers"].as_object().into_iter().flatten();
    let identifiers = identifiers.map(|(name, value)| Some(format!("{name}={}", value.label()?)));
    join(
        [definition["datasource_name"].text(), definition["data_asset_name"].text()].into_iter().chain(identifiers),
        "/",
    )
}
