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

#[test]
fn every_shared_case_has_its_right_answer() {
    let Some(cases) = crate::reference::reference("../samples/cases") else { return };
    for path in files_in(cases).into_iter().filter(|it| it.ends_with("expected.json")) {
        let (home, case) = (Home::new(), read_json(&path));
        let file = path.with_file_name(text(&case["file"]));
        let words = text(&case["command"]).split(' ').chain([file.to_str().unwrap()]);
        let report = home.json(&Vec::from_iter(words.chain(items(&case["args"]).iter().map(text))));
        let (records, stored) = (home.records(), home.stored_text("") + &home.stored_text("../index.db"));
        let all = |pointer: &'static str| records.iter().map(move |it| it.pointer(pointer).unwrap());
        for (name, wanted) in case.as_object().unwrap() {
            let holds = match name.as_str() {
                "pass" | "fail" | "exception" => *wanted == all("/result").filter(|it| *it == name).count(),
                "events" | "writes" => *wanted == report["imports"][0][name],
                "must_contain" => items(wanted).iter().all(|it| stored.contains(text(it))),
                "must_not_contain" => items(wanted).iter().all(|it| !stored.contains(text(it))),
                "dataset_ends_with" => all("/input_state/dataset_fqn").all(|it| text(it).ends_with(text(wanted))),
                "environment" => all("/engine/environment").all(|it| it == wanted),
                "hour" => all("/timestamp_utc").all(|it| text(it).starts_with(text(wanted))),
                "numerators" => all("/numerator").eq(items(wanted)),
                _ => true,
            };
            assert!(holds, "{}: {name} in {records:?} {report}", path.display());
        }
    }
}

fn dbt(kind: &str, version: &str, results: Value) -> Value {
    let schema = format!("https://schemas.getdbt.com/dbt/{kind}/v6.json");
    let metadata =
        json!({ "dbt_schema_version": schema, "dbt_version": version, "generated_at": "2026-07-01T00:05:00Z" });
    json!({ "metadata": metadata, "elapsed_time": 900, "results": results })
}

#[test]
fn a_dbt_test_that_sent_no_query_is_no_pass() {
    let home = Home::new();
    let marks = [
        json!({ "message": "NO-OP" }),
        json!({ "adapter_response": { "_message": "NO-OP" } }),
        json!({ "adapter_response": { "code": "no-op" } }),
        json!({ "message": "Statically checked" }),
        json!({ "message": "Reused (no new changes on any upstreams)", "status": "Pass" }),
        json!({ "status": "Reused" }),
        json!({ "message": "Succeeded", "status": "Pass" }),
        json!({ "message": "NO-OP", "status": "fail" }),
    ];
    let result = |(n, mark): (usize, &Value)| {
        let mut result = json!({ "unique_id": format!("test.shop.t{n}"), "status": "pass", "failures": 0 });
        result.as_object_mut().unwrap().extend(mark.as_object().unwrap().clone());
        result
    };
    let mut file = dbt("run-results", "1.12.0", marks.iter().enumerate().map(result).collect());
    let records = home.records_of(&home.emit(&file, &[]));
    assert!(records[..6].iter().all(|it| it["exception"]["code"] == "skipped" && it["observed_values"] == json!({})));
    assert_eq!([&records[6]["result"], &records[7]["result"]], ["pass", "fail"]);

    // Such a test does not account for a model that broke.
    file["results"] = json!([file["results"][0], { "unique_id": "model.shop.m", "status": "Error" }]);
    assert_eq!(home.records_of(&home.emit(&file, &[]))[1]["exception"]["code"], "run_error");
}

#[test]
fn a_run_of_dbt_2_starts_with_its_first_node_and_its_freshness_is_read() {
    let home = Home::new();
    let timing = json!([{ "name": "execute", "started_at": "2026-07-01T00:01:00Z" }]);
    let results = json!([{ "unique_id": "test.shop.t", "status": "pass", "timing": timing }]);
    for (version, start) in [("2.0.0", "2026-07-01T00:01:00Z"), ("1.9.0", "2026-06-30T23:50:00Z")] {
        assert_eq!(home.emit(&dbt("run-results", version, results.clone()), &[])["runs"][0]["time"], start);
    }
    let statuses = [("source.shop.raw.a", "Pass"), ("model.shop.b", "Error"), ("model.shop.c", "Runtime Error")];
    let results = statuses.iter().map(|(id, status)| json!({ "unique_id": id, "status": status })).collect();
    let records = json!(home.records_of(&home.emit(&dbt("freshness", "2.0.0", results), &[])));
    assert_eq!(each(&records, "result"), ["pass", "fail", "exception"]);
    assert_eq!(records[0]["timestamp_utc"], "2026-07-01T00:05:00Z");
}

#[test]
fn a_test_whose_attached_node_is_no_node_finds_its_table() {
    let home = Home::new();
    let ids = ["model.shop.orders.v1", "model.shop.orders.v2", "source.shop.raw.orders"];
    for (model, table) in
        [("ref('orders', v=2)", "b"), ("ref('orders', version='1')", "a"), ("source('raw', 'orders')", "c")]
    {
        let test = json!({
            "attached_node": "model.shop.orders", "depends_on": { "nodes": ids },
            "test_metadata": { "name": "relationships", "kwargs": { "model": format!("{{{{ get_where_subquery({model}) }}}}") } },
        });
        let mut manifest = dbt("manifest", "2.0.0", json!(null));
        manifest["nodes"] = json!({ "test.shop.t": test, ids[0]: { "alias": "a" }, ids[1]: { "alias": "b" } });
        manifest["sources"] = json!({ ids[2]: { "identifier": "c" } });
        home.write("manifest.json", manifest.to_string());
        let file = dbt("run-results", "2.0.0", json!([{ "unique_id": "test.shop.t", "status": "pass" }]));
        assert_eq!(home.records_of(&home.emit(&file, &[]))[0]["input_state"]["dataset_fqn"], table);
    }
}

#[test]
fn a_dbt_target_is_the_environment_unless_the_flag_or_the_registry_says_otherwise() {
    for (target, flags, listed, sealed) in [
        ("dev", &[][..], "live", json!("dev")),
        ("default", &[], "live", json!(null)),
        ("prod", &[], "live", json!("prod")),
        ("dev", &["--environment", "production"], "live", json!("production")),
        ("prod", &["--environment", "staging"], "live", json!("staging")),
        ("Live", &[], "eu; live", json!("production")),
    ] {
        let home = Home::new();
        let days = ["2026-07-01"; 2];
        home.register(
            "CTL-1",
            json!({ "production_environments": listed, "effective_from": days[0], "effective_to": days[1] }),
        );
        let mut file = dbt("run-results", "2.0.0", json!([{ "unique_id": "test.shop.t", "status": "pass" }]));
        file["args"] = json!({ "target": target });
        let report = home.emit(&file, &[flags, &["--control", "CTL-1"]].concat());
        assert_eq!(home.records()[0]["engine"]["environment"], sealed);
        let fills = sealed != "dev" && sealed != "staging";
        let population = home.json(&["population", "--control", "CTL-1", "--period", "2026-07"]);
        assert_eq!(population["items"][0]["status"] != "missed", fills, "{target}");
        assert_eq!(report["warnings"].to_string().contains("production_environments"), !fills);
    }
}

#[test]
fn older_results_of_great_expectations_give_their_table_and_their_count() {
    let result = json!({
        "success": false, "expectation_config": { "type": "unexpected_rows_expectation", "kwargs": {} },
        "result": { "observed_value": "1 unexpected row" },
    });
    let meta =
        json!({ "run_id": { "run_time": TIME }, "batch_kwargs": { "datasource": "dw", "data_asset_name": "orders" } });
    let home = Home::new();
    home.emit(&json!({ "success": false, "results": [result], "meta": meta }), &[]);
    let record = &home.records()[0];
    assert_eq!(json!([record["numerator"], record["input_state"]["dataset_fqn"]]), json!([1, "dw.orders"]));
}
