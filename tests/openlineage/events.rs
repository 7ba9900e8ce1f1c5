//! What an event is read as.

use serde_json::{Value, json};
use tickmark_engines::{Outcome, RowValues, read};

use super::{event, outcome};
use crate::support::*;

fn outcomes(events: &[Value]) -> Vec<Vec<Outcome>> {
    let output = read(events.iter().map(|event| format!("{event}\r\n")).collect::<String>().as_bytes(), None).unwrap();
    if !output.executions.is_empty() {
        assert_eq!(read(&output.for_sending(RowValues::Remove).0, None).unwrap().executions, output.executions);
    }
    output.executions.iter().map(|run| run.checks.iter().map(|check| check.outcome).collect()).collect()
}

#[test]
fn each_assertion_counts_once_and_only_a_true_success_passes() {
    use Outcome::*;
    let [passed, failed] = [true, false].map(|success| json!({ "assertion": "unique", "success": success }));
    let mut done = event("COMPLETE", json!([passed, passed, { "assertion": "a", "success": "true" }]));
    done["inputs"][0]["facets"] = json!({ "dataQualityAssertions": { "assertions": [passed, failed] } });
    done["outputs"] =
        json!([{ "name": "pay", "outputFacets": { "dataQualityAssertions": { "assertions": [failed] } } }]);
    done["run"]["facets"]["test"] = json!({ "tests": [{ "name": "b", "status": "skip" }] });
    let start = event("START", json!([passed]));
    assert_eq!(outcomes(&[done.clone(), start.clone(), done]), [[Pass, Pass, Error, Fail, Fail, Skipped]]);
    assert_eq!(outcomes(&[event("ABORT", json!([passed]))]), [[Skipped]]);
    assert!(outcomes(&[start, event("COMPLETE", json!([]))]).is_empty());
}

#[test]
fn what_is_no_event_is_refused_by_its_number_and_seals_nothing() {
    let home = Home::new();
    let good = event("COMPLETE", json!([{ "assertion": "unique", "success": true }]));
    for (second, why) in [
        (event("DONE", json!([])).to_string(), "event 2: its eventType"),
        (event("FAIL", json!({})).to_string(), "event 2: its assertions"),
        (good.to_string().replace(TIME, "yesterday"), "event 2: its eventTime"),
        ("{\"level\": 1}".into(), "event 2: it is no"),
        (good.to_string()[..60].into(), "cut short at line 2"),
    ] {
        home.run(&["emit", &home.write("events.jsonl", format!("{good}\n{second}"))]).exits(2).says(why);
    }
    home.ok(&["emit", &home.write("start.json", good.to_string().replace("COMPLETE", "START"))]).says("not sealed");
    assert_eq!(home.records().len(), 0);
}

#[test]
fn a_control_gets_its_own_part_without_secrets_or_rows() {
    let home = Home::new();
    home.register("CTL-A", json!({ "match": [{ "column": "fare" }] }));
    let mut failed = event(
        "FAIL",
        json!([
            { "assertion": "in_set", "column": "fare", "success": false, "actual": "Zofia",
              "params": { "api_key": "hunter2", "unexpected_list": ["Zofia"] } },
            { "assertion": "unique", "column": "salary", "success": true, "params": { "control_id": "CTL-B" } },
        ]),
    );
    failed["inputs"][0]["namespace"] = "postgres://etl:hunter2@db".into();
    failed["inputs"][0]["facets"] = json!({ "dataQualityMetrics": { "columnMetrics": { "salary": { "max": 7 } } } });
    failed["job"]["facets"] = json!({ "sql": { "query": "select 'Zofia'" } });
    failed["run"]["facets"] = json!({
        "environmentVariables": { "environmentVariables": [{ "name": "X", "value": "hunter2" }] },
        "errorMessage": { "message": "cannot convert Zofia, token: hunter2", "stackTrace": "hunter2" },
        "parent": { "run": { "runId": "p", "facets": { "env": "hunter2" } }, "job": { "name": "close" } },
        "tags": { "tags": [{ "key": "vault_token", "value": "hunter2" }] },
    });
    let report = home.emit(&failed, &[]);
    assert_eq!(each(&report["runs"], "control_id"), ["CTL-A", "CTL-B"]);
    assert!(home.records_of(&report).iter().map(outcome).eq(["fail", "run_error", "pass", "run_error"]));
    let stored = home.stored_text("");
    assert!(!stored.contains("hunter2") && !stored.contains("Zofia") && stored.contains("cannot convert"));
    let own = home.objects("").into_iter().filter(|path| path.to_string_lossy().contains("ctl-a"));
    let own: String = own.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    assert!(own.contains("dataQualityAssertions") && !own.contains("salary") && !own.contains("CTL-B"));
}

#[test]
fn a_facet_vouches_for_a_files_envelope_under_the_job_that_it_names() {
    let home = Home::new();
    home.write("pay.csv", "a\n");
    let audit = &home.json(&["envelope", "seal", "pay.csv", "--job", "ingest", "--input", "tickmark.toml"])["audit"];
    let mut done = event("COMPLETE", json!([{ "assertion": "unique", "success": true }]));
    done["run"]["facets"]["other_audit_envelope"] = audit.clone();
    assert_eq!(outcomes(std::slice::from_ref(&done)).len(), 2);
    let mut unfilled = done.clone();
    unfilled["run"]["facets"]["other_audit_envelope"]["output_hash"].take();
    assert!(home.records_of(&home.emit(&unfilled, &[])).iter().any(|record| outcome(record) == "check_error"));
    home.run(&["envelope", "verify", "pay.csv"]).exits(1);
    let report = home.emit(&done, &[]);
    let record = home.records_of(&report).into_iter().find(|it| it["rule"]["rule_id"] == "audit_envelope").unwrap();
    assert_eq!([&record["engine"]["source"], &record["engine"]["run_id"]], [&audit["job_id"], &audit["run_id"]]);
    home.ok(&["envelope", "verify", "pay.csv"]);
}

#[test]
fn a_dbt_test_that_reads_two_tables_is_one_check() {
    let mut done = event("COMPLETE", json!([{ "assertion": "agree", "success": true }]));
    done["inputs"] = json!([done["inputs"][0], done["inputs"][0]]);
    done["inputs"][1]["name"] = "other".into();
    assert_eq!(outcomes(std::slice::from_ref(&done))[0].len(), 2);
    done["job"]["name"] = "test.shop.agree".into();
    done["job"]["facets"] = json!({ "jobType": { "integration": "DBT", "jobType": "TEST" } });
    assert_eq!(outcomes(&[done]), [[Outcome::Pass]]);
}
