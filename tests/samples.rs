//! Real output of the three engines, through the binary and into the archive.

use serde_json::{Value, json};

use crate::support::*;

/// An expected outcome, as the record's result, exception code and whether it is a warning.
fn verdict_of(outcome: &str) -> Value {
    match outcome {
        "pass" => json!(["pass", null, false]),
        "fail" => json!(["fail", null, false]),
        "warn" => json!(["fail", null, true]),
        "error" => json!(["exception", "check_error", false]),
        "skipped" => json!(["exception", "skipped", false]),
        _ => panic!("unknown outcome {outcome}"),
    }
}

fn is_record_of(record: &Value, expected: &Value) -> bool {
    let is_warning = record["result"] == "fail" && record["rule"]["severity"] == "warn";
    let verdict = json!([record["result"], record["exception"]["code"], is_warning]);
    let dataset = record["input_state"]["dataset_fqn"].as_str().unwrap_or_default();
    let value = &record["observed_values"]["value"];
    record["rule"]["name"] == expected["name"]
        && verdict == verdict_of(text(&expected["outcome"]))
        && record["rule"]["column"] == expected["column"]
        && record["control_id"] == expected["control_id"].as_str().unwrap_or("UNASSIGNED")
        && dataset.ends_with(expected["dataset"].as_str().unwrap_or_default())
        && (*value == expected["observed"]
            || value.is_number() && value.as_f64() == expected["observed"].as_f64()
            || expected["name"] == "freshness")
}

#[test]
fn every_sample_is_sealed_with_the_expected_outcomes() {
    let (home, expected) = (Home::new(), read_json(sample("expected.json")));
    let files = expected["files"].as_object().unwrap();
    assert!(files.len() > 40);
    for (name, expected) in files {
        let at: &[_] = if name.contains("describe") { &["--at", "2026-09-15T06:00:00Z"] } else { &[] };
        let report = home.json(&[&["emit", &sample(name)], at].concat());
        let mut records = home.records_of(&report);
        assert!(records.iter().all(|record| record["engine"]["tool"] == expected["engine"]), "{name}");
        for result in items(&expected["results"]) {
            let at = records.iter().position(|record| is_record_of(record, result));
            records.remove(at.unwrap_or_else(|| panic!("{name}: {result} is not in {records:#?}")));
        }
        let broken = expected["run_error"] == true;
        let code = if broken { "run_error" } else { "no_checks" };
        let extra = if broken || expected["checks"] == 0 { items(&report["runs"]).len() } else { 0 };
        assert_eq!(records.len(), extra, "{name}: {records:#?}");
        assert!(records.iter().all(|record| record["exception"]["code"] == code), "{name}");
        assert!(extra == 0 || items(&report["runs"]).iter().all(|run| run["result"] != "pass"), "{name}");
    }
    assert_eq!(home.json(&["verify"])["records"], home.records().len());

    let stored = home.stored_text("") + &String::from_utf8_lossy(&std::fs::read(home.path("index.db")).unwrap());
    let given: String = files.keys().map(|name| std::fs::read_to_string(sample(name)).unwrap()).collect();
    for private in ["\"T100", "\"D00", "\"XXX", "-36.56", "example-token", "Traceback", "/srv/dq"] {
        assert!(given.contains(private) && !stored.contains(private), "{private}");
    }
}
