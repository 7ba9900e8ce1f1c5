//! OpenLineage events and Anomalo's results as evidence.

mod events;
mod posted;

use serde_json::{Value, json};

use crate::support::*;

fn event(kind: &str, assertions: Value) -> Value {
    let facets = json!({ "dataQualityAssertions": { "assertions": assertions } });
    json!({
        "eventType": kind, "eventTime": TIME, "producer": "https://example.com/job",
        "run": { "runId": "r1", "facets": {} }, "job": { "namespace": "etl", "name": "refine" },
        "inputs": [{ "namespace": "warehouse", "name": "trips", "inputFacets": facets }],
    })
}

/// An exception's code, or else the result.
fn outcome(record: &Value) -> &str {
    record["exception"]["code"].as_str().unwrap_or(text(&record["result"]))
}

fn is_record_of(record: &Value, expected: &Value) -> bool {
    let (rule, value) = (&record["rule"], &record["observed_values"]["value"]);
    (&rule["name"], &rule["column"]) == (&expected["name"], &expected["column"])
        && outcome(record).trim_start_matches("check_") == expected["outcome"]
        && record["input_state"]["dataset_fqn"] == expected["dataset"]
        && *value == *(if expected["outcome"] == "skipped" { &Value::Null } else { &expected["observed"] })
}

#[test]
fn every_sample_is_sealed_with_the_expected_outcomes() {
    let home = Home::new();
    for engine in ["openlineage", "anomalo"] {
        for (name, expected) in read_json(sample(&format!("{engine}/expected.json")))["files"].as_object().unwrap() {
            let mut records = home.records_of(&home.json(&["emit", &sample(name)]));
            assert!(records.iter().all(|record| record["engine"]["tool"] == engine), "{name}");
            for result in items(&expected["results"]) {
                let at = records.iter().position(|record| is_record_of(record, result));
                records.remove(at.unwrap_or_else(|| panic!("{name}: {result} is not in {records:#?}")));
            }
            let (envelopes, others): (Vec<_>, Vec<_>) =
                records.iter().partition(|record| record["rule"]["rule_id"] == "audit_envelope");
            let is_broken = expected["run_error"] == true || name.contains("dbt-ol");
            assert!(others.iter().all(|record| outcome(record) == "run_error"), "{name}: {others:#?}");
            assert_eq!(!others.is_empty(), is_broken, "{name}");
            let has_envelope = name.contains("python") && !name.contains("static");
            let wanted = has_envelope.then_some(if is_broken { "skipped" } else { "pass" });
            assert!(envelopes.into_iter().map(outcome).eq(wanted), "{name}");
        }
    }
    assert_eq!(home.findings(&[]), [""; 0]);
    for private in ["Traceback", "/srv/dq", "8.00", "dbt_internal_test", "Candidate"] {
        assert!(!home.stored_text("").contains(private), "{private}");
    }
}

#[test]
fn anomalo_keeps_no_rows_and_passes_only_on_a_clear_success() {
    let home = Home::new();
    let mut file = read_json(sample("anomalo/constructed.get_run_result.json"));
    file["check_runs"][0]["results"]["errored"] = true.into();
    file["check_runs"][1]["results"] = json!({ "evaluated_message": "value 'Zofia' is invalid", "sample_rows_bad": [["Zofia"]], "statistic": "Zofia" });
    file["check_runs"][3]["results"] = json!({ "success": true });
    let records = home.records_of(&home.emit(&file, &[]));
    assert!(records.iter().map(outcome).eq(["check_error", "check_error", "check_error", "skipped"]));
    assert!(!home.stored_text("").contains("Zofia"));
}

#[test]
fn an_assertion_that_the_ending_does_not_repeat_gets_a_warning() {
    let event = |kind: &str, name: &str| event(kind, json!([{ "assertion": name, "success": kind == "COMPLETE" }]));
    let home = Home::new();
    let file =
        home.write("events.jsonl", format!("{}\n{}\n", event("RUNNING", "unique"), event("COMPLETE", "not_null")));
    home.ok(&["emit", &file, "--control", "CTL-1"]).says("others were not sealed");
}
