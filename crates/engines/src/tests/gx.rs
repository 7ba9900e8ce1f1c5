use serde_json::json;

use super::*;
use crate::Outcome;

const FAIL: &str = "great_expectations/1.17.1/fail.result.json";
const PASS: &str = "great_expectations/1.17.1/pass.result.json";

fn entry(kind: &str, result: Value) -> Value {
    json!({"success": false, "expectation_config": {"type": kind, "kwargs": {"column": "name"}}, "result": result})
}

#[test]
fn a_check_has_its_rule_and_counts() {
    let run = execution(&sample_json(FAIL));
    let check = find(&run, "in_set[currency]");
    let rule = json!({"column": "currency", "mostly": 0.99, "value_set": ["BRL", "EUR", "KZT", "PLN", "TRY"]});
    assert_eq!(json!(check.thresholds), rule);
    assert_eq!((check.outcome, check.severity.as_deref()), (Outcome::Fail, Some("warning")));
    assert_eq!((check.numerator, check.denominator, &check.input_hash), (Some(5), Some(200), &None));
    assert_eq!(check.snapshot_at.unwrap().to_string(), "2026-12-25T08:39:54.415342Z");
    assert_eq!((run.source.as_str(), run.run_id_is_derived), ("fct_driver_earnings_fail", false));
}

#[test]
fn a_column_of_nulls_tests_no_rows() {
    let output = read(&sample("great_expectations/1.25.0/nonfinite.result.json"), None).unwrap();
    let check = find(&output.executions[0], "values_to_be_between[commission]");
    assert_eq!((check.outcome, check.denominator, check.row_count), (Outcome::Pass, Some(0), Some(200)));
}

#[test]
fn a_checkpoint_and_its_stored_result_are_one_execution() {
    let [whole, stored] = ["checkpoint", "store"].map(|form| format!("great_expectations/0.18.22/fail.{form}.json"));
    assert_eq!(execution(&sample_json(&whole)), execution(&sample_json(&stored)));
}

#[test]
fn validations_in_an_array_are_told_apart() {
    let output = try_read(&json!([sample_json(FAIL), sample_json(FAIL)])).unwrap();
    assert_ne!(output.executions[0].batch, output.executions[1].batch);
    assert!(matches!(try_read(&json!([sample_json(PASS), {"success": false}])), Err(ReadError::Broken(_))));
}

#[test]
fn doubt_is_never_a_pass() {
    for (pointer, value) in
        [("/success", json!("true")), ("/success", json!(null)), ("/exception_info/raised_exception", json!(true))]
    {
        let mut file = sample_json(PASS);
        *file["results"][0].pointer_mut(pointer).unwrap() = value;
        assert_eq!(execution(&file).checks[0].outcome, Outcome::Error);
    }
    let mut file = sample_json(PASS);
    file["results"][0]["exception_info"] = json!({"metric": format!("Traceback: {SECRET}")});
    assert_eq!(execution(&file).checks[0].outcome, Outcome::Error);
    assert!(!everything(&try_read(&file).unwrap(), RowValues::Keep).contains(SECRET));
    let mut file = sample_json(FAIL);
    file["results"].as_array_mut().unwrap().truncate(2);
    assert!(execution(&file).error.is_some(), "failures were taken out of the list");
    assert!(execution(&json!({"success": false, "run_results": {"id": sample_json(PASS)}})).error.is_some());
}

#[test]
fn twins_keep_their_keys_in_any_order() {
    let mut file = sample_json(PASS);
    let twin = |min: u8| json!({"success": true, "expectation_config": {"type": "t", "kwargs": {"min_value": min}}});
    file["results"] = json!([twin(1), twin(2)]);
    let forward = execution(&file).checks;
    file["results"] = json!([twin(2), twin(1)]);
    assert_eq!(forward, execution(&file).checks.into_iter().rev().collect::<Vec<_>>());
    assert_ne!(forward[0].key, forward[1].key);
}

#[test]
fn row_values_and_secrets_are_removed() {
    let mut file = sample_json("great_expectations/0.18.22/fail.checkpoint.json");
    file["checkpoint_config"]["action_list"][0]["action"]["slack"] = json!(SECRET);
    let validation =
        &mut file["run_results"].as_object_mut().unwrap().values_mut().next().unwrap()["validation_result"];
    validation["meta"]["batch_spec"] = json!({
        "connection_string": SECRET,
        "url": format!("postgresql://dq:{SECRET}@db/marts"),
        "path": format!("https://files.example/a.csv?X-Amz-Signature={SECRET}"),
        "odbc": format!("UID=dq;PWD={SECRET};"),
        "reader_options": {"storage_options": {"key": SECRET}},
        "batch_data": [CELL],
    });
    let mut broken = entry("expect_column_mean_to_be_between", json!({}));
    broken["exception_info"] =
        json!({"id": {"exception_message": format!("Bad value {CELL}"), "exception_traceback": SECRET}});
    validation["results"] = json!([
        entry(
            "expect_column_distinct_values_to_be_in_set",
            json!({"observed_value": [CELL], "details": {"value_counts": [CELL]}})
        ),
        entry("expect_column_max_to_be_between", json!({"observed_value": CELL})),
        entry("expect_custom", json!({"observed_value": 3, "worst": CELL, "details": {CELL: 1}})),
        entry("expect_column_most_common_value_to_be_in_set", json!({"observed_value": 4711})),
        entry("expect_table_columns_to_match_set", json!({"observed_value": ["name"]})),
        entry("expect_column_max_to_be_between", json!({"observed_value": "2026-09-15T05:13:00"})),
        broken,
    ]);
    let output = try_read(&file).unwrap();
    assert_cleaned(&output);
    let values: Vec<_> = output.executions[0].checks.iter().map(|check| check.observed.get("value")).collect();
    assert_eq!(json!(values), json!([null, null, 3, null, ["name"], "2026-09-15T05:13:00", null]));
    let names = |rows| {
        output.removed_under(rows).into_iter().filter(|name| name.starts_with("conn") || name.starts_with("value"))
    };
    assert!(names(RowValues::Remove).eq(["connection_string", "value_counts"]));
    assert!(names(RowValues::Keep).eq(["connection_string"]));
}
