use serde_json::json;

use super::*;
use crate::Outcome;

fn full() -> Value {
    let check = json!({
        "name": "totals agree", "result": "warn", "key": "totals", "rule_id": "parity", "rule_version": "1",
        "thresholds": {"max": 0}, "severity": "WARN", "dataset": "trips", "qualified_dataset": "dw.trips",
        "column": "net", "tags": ["sox"], "control_id": "CTL-1", "cde_id": "CDE-1", "message": "Late.",
        "observed": {"value": 1}, "numerator": 1, "denominator": 2, "row_count": 3,
        "snapshot_at": "2026-09-15T05:59:00Z", "snapshot": "v7", "input_hash": "sha256:00", "duration_ms": 8,
        "rows": [{"name": CELL}],
    });
    json!({
        "$schema": "plain.schema.json", "tickmark": 1, "engine": "parity", "engine_version": "2", "source": "ledger",
        "source_version": "3", "batch": "eu", "run_id": "r1", "started_at": "2026-09-15T08:00:00+02:00",
        "duration_ms": 9, "runner": "cron", "git_sha": "abc", "environment": "production", "controls": ["CTL-2"],
        "error": format!("Lost postgres://dq:{SECRET}@db at '{CELL}'"), "notes": ["A note."],
        "checks": [check],
    })
}

#[test]
fn every_field_can_be_filled() {
    let output = try_read(&full()).unwrap();
    let of_other_engines = ["target: None", "former_start: None", "former: None"];
    let shown = of_other_engines.iter().fold(format!("{:?}", output.executions), |shown, it| shown.replace(it, ""));
    assert!(!shown.contains("None") && !shown.contains(": []"), "{shown}");
    assert_cleaned(&output);
    assert!(!part_text(&output, 0, &[], RowValues::Keep).contains("CTL-"));
}

#[test]
fn the_schema_names_the_same_members() {
    let schema: Value = serde_json::from_slice(&fs::read(repository("schemas/plain.schema.json")).unwrap()).unwrap();
    let names = |object: &Value| std::collections::BTreeSet::from_iter(object.as_object().unwrap().keys().cloned());
    assert_eq!(names(&schema["properties"]), names(&full()));
    assert_eq!(names(&schema["$defs"]["check"]["properties"]), names(&full()["checks"][0]));
}

#[test]
fn the_example_in_the_manual_reads() {
    let manual = fs::read_to_string(repository("docs/engines.md")).unwrap();
    let example = manual.split("```json").nth(1).unwrap().split("```").next().unwrap();
    let run = &read(example.as_bytes(), None).unwrap().executions[0];
    assert_eq!((run.checks[0].outcome, run.run_id_is_derived), (Outcome::Fail, true));
}

#[test]
fn mistakes_are_refused_by_name() {
    for (object, member, value, cause) in [
        ("", "tickmark", json!(2), "must be 1"),
        ("", "enviroment", json!("test"), "enviroment"),
        ("", "source", json!(" "), "blank"),
        ("", "error", json!(true), "expected a string"),
        ("", "started_at", json!("2026-09-15T06:00:00"), "offset"),
        ("/checks/0", "result", json!("ok"), "none of pass"),
        ("/checks/0", "control", json!("CTL-1"), "check 1: unknown field `control`"),
        ("/checks/0", "observed", json!({"ids": [1]}), "\"rows\""),
        ("/checks/0", "numerator", json!(3), "exceeds"),
    ] {
        let mut file = full();
        file.pointer_mut(object).unwrap()[member] = value;
        assert!(matches!(try_read(&file), Err(ReadError::Broken(text)) if text.contains(cause)), "{member}");
    }
}

#[test]
fn an_empty_error_still_breaks_the_run() {
    let mut file = full();
    file["error"] = json!("");
    assert!(execution(&file).error.is_some_and(|error| !error.is_empty()));
}
