use serde_json::json;

use super::*;
use crate::Outcome;

const RESULTS: &str = "dbt/1.12.8/build_fail/run_results.json";
const MANIFEST: &str = "dbt/1.12.8/build_fail/manifest.json";
const PASS: &str = "dbt/1.9.11/build_pass/run_results.json";

fn with_manifest(file: &Value, manifest: &Value) -> Output {
    let output = read(file.to_string().as_bytes(), Some(manifest.to_string().as_bytes())).unwrap();
    assert_survives_sending(&output);
    output
}

#[test]
fn identity_and_outcome_need_no_manifest() {
    let facts = |run: &Execution| {
        let checks: Vec<_> = run.checks.iter().map(|check| (&check.key, &check.name, check.outcome)).collect();
        json!([run.source, run.run_id, checks])
    };
    let with = with_manifest(&sample_json(RESULTS), &sample_json(MANIFEST));
    assert_eq!(facts(&execution(&sample_json(RESULTS))), facts(&with.executions[0]));
    assert_eq!((with.executions[0].source.as_str(), with.executions[0].notes.len()), ("swiftride", 0));
}

#[test]
fn counts_are_given_only_where_they_are_rows() {
    let output = with_manifest(&sample_json(RESULTS), &sample_json(MANIFEST));
    let run = &output.executions[0];
    assert_eq!(find(run, "not_null_fct_driver_earnings_driver_id").numerator, Some(3));
    assert_eq!(find(run, "unique_fct").numerator, None);
    let tolerant = find(run, "earnings_city");
    assert_eq!((tolerant.numerator, &tolerant.observed["exact"]), (None, &json!(false)));
    let thresholds = json!(find(run, "accepted_values").thresholds);
    assert_eq!((&thresholds["severity"], &thresholds["arguments"]["values"][0]), (&json!("warn"), &json!("BRL")));
    assert!(find(run, "tip_amount").message.as_ref().unwrap().contains("column \"tip_amount\" not found"));
}

#[test]
fn a_wrong_manifest_is_flagged_or_refused() {
    let output = with_manifest(&sample_json(PASS), &sample_json("dbt/1.9.11/test_fail/manifest.json"));
    assert!(output.executions[0].notes[0].contains("another invocation"));
    for manifest in [&sample(MANIFEST)[..9000], &sample(RESULTS), b""] {
        assert!(
            matches!(read(&sample(PASS), Some(manifest)), Err(ReadError::Broken(text)) if text.contains("manifest"))
        );
    }
}

#[test]
fn tests_that_did_not_run_never_pass() {
    let mut file = sample_json(PASS);
    file["args"]["empty"] = json!(true);
    assert_eq!(find(&execution(&file), "not_null").row_count, Some(0));
    file["args"]["which"] = json!("generate");
    assert!(matches!(try_read(&file), Err(ReadError::Broken(text)) if text.contains("dbt docs generate")));
    file["args"] = json!({});
    file["results"].as_array_mut().unwrap().iter_mut().for_each(|result| result["status"] = json!("success"));
    assert!(execution(&file).checks.iter().all(|check| check.outcome == Outcome::Skipped));
}

#[test]
fn a_broken_model_shows_in_its_skipped_tests_or_else_in_the_run() {
    let broken = |name| {
        let mut file = sample_json(name);
        file["results"].as_array_mut().unwrap().push(json!({"unique_id": "model.swiftride.other", "status": "error"}));
        execution(&file)
    };
    assert!(broken(PASS).error.is_some());
    assert!(broken(RESULTS).error.is_none() && broken(RESULTS).notes.concat().contains("an error in 1"));
}

#[test]
fn a_test_of_a_source_finds_its_table() {
    let mut manifest = sample_json(MANIFEST);
    let (_, node) = manifest["nodes"].as_object_mut().unwrap().iter_mut().find(|(id, _)| id.contains("relat")).unwrap();
    node["attached_node"] = json!(null);
    node["depends_on"]["nodes"][1] = json!("source.swiftride.raw.earnings");
    node["test_metadata"]["kwargs"]["model"] = json!("{{ get_where_subquery(source('raw', 'earnings')) }}");
    let output = with_manifest(&sample_json(RESULTS), &manifest);
    assert_eq!(find(&output.executions[0], "relat").dataset.as_deref(), Some("warehouse.raw.fct_driver_earnings"));
}

#[test]
fn freshness_takes_its_control_from_the_source_and_notes_missing_ones() {
    let (mut file, mut manifest) = (sample_json("dbt/1.12.8/freshness/sources.json"), sample_json(MANIFEST));
    manifest["sources"]["source.swiftride.raw.earnings"]["meta"] = json!({"control_id": "CTL-1"});
    file["results"][1] = json!({"unique_id": "source.swiftride.raw.earnings_daily", "status": "runtime error"});
    let run = &with_manifest(&file, &manifest).executions[0];
    assert_eq!((run.checks[0].control_id.as_deref(), run.checks[1].outcome), (Some("CTL-1"), Outcome::Error));
    assert!(run.notes.concat().contains("have no result"));
}

#[test]
fn row_values_and_secrets_are_removed() {
    let (mut file, mut manifest) = (sample_json(RESULTS), sample_json(MANIFEST));
    file["args"]["vars"] = json!({"salt": SECRET});
    file["args"]["invocation_command"] = json!(format!("dbt build --vars 'salt: {SECRET}'"));
    file["args"]["select"] = json!(["tag:payroll"]);
    file["metadata"]["env"] = json!({"KEY": SECRET});
    manifest["metadata"]["env"] = json!({"KEY": SECRET});
    file["results"][8]["compiled_code"] = json!(format!("select md5('{SECRET}')"));
    file["results"][8]["message"] = json!(format!("Could not convert string '{CELL}' to INT32 in md5('{SECRET}')"));
    manifest["unit_tests"].as_object_mut().unwrap().values_mut().for_each(|test| test["given"] = json!([CELL]));
    let output = with_manifest(&file, &manifest);
    assert_cleaned(&output);
    let removed = output.removed_under(RowValues::Remove);
    assert!(["env", "vars", "given"].iter().all(|name| removed.iter().any(|removed| removed == name)));
    assert!(!part_text(&output, 0, &[0], RowValues::Keep).contains("payroll"));
}
