//! What a sealed run holds, and what sending it again does.

use std::fs;

use serde_json::json;
use tickmark_evidence::{Digest, canonical};

use crate::support::*;

#[test]
fn a_record_is_canonical_and_holds_what_the_engine_gave() {
    let home = Home::new();
    let file = sample("great_expectations/1.17.1/fail.store.json");
    let records = home.records_of(&home.json(&["emit", &file, "--git-sha", "abc123", "--environment", "prod"]));
    let record = records.iter().find(|it| it["rule"]["rule_id"] == "expect_column_values_to_be_between").unwrap();
    assert_eq!(record["rule"]["thresholds"]["min_value"], 0);
    assert_eq!(record["numerator"], record["observed_values"]["unexpected_count"]);
    assert!(record["numerator"].as_u64() > Some(0) && record["denominator"].as_u64() > record["numerator"].as_u64());
    assert_eq!(record["input_state"]["row_count"], record["observed_values"]["element_count"]);
    assert_eq!(record["input_state"]["input_hash"], json!(null));
    let engine = &record["engine"];
    assert_eq!([&engine["version"], &engine["git_sha"], &engine["environment"]], ["1.17.1", "abc123", "prod"]);

    let id = text(&record["evidence_id"]);
    let stored = fs::read_to_string(home.record_path(id)).unwrap();
    assert_eq!(stored, canonical::to_string(record));
    let sql = "SELECT evidence_sha256 FROM evidence_index WHERE evidence_id = ?";
    let indexed: String = home.index().query_row(sql, [id], |row| row.get(0)).unwrap();
    assert_eq!(indexed, Digest::of(stored).to_string());
}

#[test]
fn each_dataset_gets_its_own_snapshot_by_any_of_its_names() {
    let (home, mut run) = (Home::new(), plain("CTL-1", TIME, &["pass", "pass", "pass"]));
    run["checks"][0]["qualified_dataset"] = "dw.marts.fct_trips".into();
    run["checks"][1]["dataset"] = "dw.marts.payouts".into();
    run["checks"][2]["dataset"] = "drivers".into();
    let file = home.write("result.json", run.to_string());
    home.run(&["emit", &file, "--snapshot", "trps=v1"]).exits(2).says("\"trps\"").says("dw.marts.payouts");
    let hash = format!("sha256:{}", Digest::of("rows"));
    home.run(&["emit", &file, "--input-hash", &hash]).exits(2).says("DATASET=");
    assert!(home.records().is_empty());

    let named = format!("marts.fct_trips={hash}");
    let flags = ["--snapshot", "trips=v1", "--snapshot", "payouts=v2", "--snapshot", "v3", "--input-hash", &named];
    let records = home.records_of(&home.emit(&run, &flags));
    let states = json!(records.iter().map(|record| &record["input_state"]).collect::<Vec<_>>());
    assert_eq!(each(&states, "snapshot_pointer"), ["v1", "v2", "v3"]);
    assert_eq!([&states[0]["input_hash"], &states[1]["input_hash"]], [&json!(hash), &json!(null)]);
}

#[test]
fn a_file_without_a_time_needs_one_and_each_time_is_its_own_run() {
    let (home, file) = (Home::new(), sample("great_expectations/1.17.1/checkpoint.describe.json"));
    home.run(&["emit", &file]).exits(2).says("checkpoint.describe.json").says("--at");
    home.run(&["emit", &file, "--at", "2026-09-15 06:00"]).exits(2).says("offset from UTC");
    let emit = |at| home.json(&["emit", &file, "--at", at])["runs"][0].take();
    let [first, second, again] = [TIME, "2026-09-16T06:00:00Z", "2026-09-15T08:00:00+02:00"].map(emit);
    assert_eq!(first["time"], TIME);
    assert_ne!(first["run_id"], second["run_id"]);
    assert_eq!([&second["new"], &second["conflict"], &again["new"]], [true, false, false]);
}

#[test]
fn the_engines_time_wins_and_the_slot_is_kept_beside_it() {
    let home = Home::new();
    let report = home.emit(&plain("CTL-1", TIME, &["pass"]), &["--at", &hour(0), "--for", "2026-09-14T00:00:00Z"]);
    assert!(report["warnings"].to_string().contains("--at was not used"));
    let record = &home.records()[0];
    assert_eq!([&record["timestamp_utc"], &record["scheduled_for"]], [TIME, "2026-09-14T00:00:00Z"]);
    home.run(&["emit", "result.json", "--for", "2026-09-16T00:00:00Z"]).exits(2).says("future slot");
}

#[test]
fn a_manifest_of_another_invocation_is_flagged() {
    let (home, results) = (Home::new(), sample("dbt/1.9.11/build_fail/run_results.json"));
    assert!(!home.ok(&["emit", &results]).stderr.contains("invocation"));
    assert!(!home.stored_text("_manifests").contains("invocation\""));
    let other = Home::new();
    let manifest = sample("dbt/1.9.11/build_pass/manifest.json");
    other.ok(&["emit", &results, "--manifest", &manifest]).says("another invocation");
    assert!(other.stored_text("_manifests").contains("another invocation"));
}

#[test]
fn sending_again_writes_nothing() {
    let (home, folder) = (Home::new(), sample("dbt/1.12.8/build_fail"));
    let first = home.json(&["emit", &folder, &folder]);
    assert_eq!(first["new_runs"], first["known_runs"]);
    let objects = home.objects("");
    // The log decides, never the index.
    fs::remove_file(home.path("index.db")).unwrap();
    let again = home.json(&["emit", &folder]);
    assert_eq!([&again["new_runs"], &again["known_runs"]], [&json!(0), &first["new_runs"]]);
    assert_eq!(again["runs"][0]["evidence_ids"], first["runs"][0]["evidence_ids"]);
    assert_eq!(home.objects(""), objects);
}

#[test]
fn one_run_id_with_other_results_is_sealed_and_flagged() {
    let home = Home::new();
    let emit = |result, flags: &[&str]| {
        let report = home.emit(&plain("CTL-1", TIME, &[result]), &[&["--run-id", "nightly-7"], flags].concat());
        [&report["runs"][0]["new"], &report["runs"][0]["conflict"]].map(|it| it.as_bool().unwrap())
    };
    assert_eq!(emit("fail", &[]), [true, false]);
    assert_eq!(emit("fail", &["--git-sha", "abc"]), [true, false]);
    assert_eq!(emit("pass", &[]), [true, true]);
    home.ok(&["emit", "result.json", "--run-id", "nightly-7"]).says("two different results");
    home.ok(&["verify"]).says("\"nightly-7\", with different results").says("3 records");
}

#[test]
fn a_schedulers_retry_hours_later_is_flagged_too() {
    let (home, slot) = (Home::new(), hour(0));
    let flags = ["--run-id", "nightly-7", "--for", &slot];
    home.emit(&plain("CTL-1", &hour(1), &["fail"]), &flags);
    assert_eq!(home.emit(&plain("CTL-1", &hour(4), &["pass"]), &flags)["runs"][0]["conflict"], true);
    // The writer looks only near the run's slot; `verify` reads the whole log.
    home.emit(&plain("CTL-1", &hour(90), &["error"]), &flags[..2]);
    home.ok(&["verify"]).says("entries 0 and 2 are both run \"nightly-7\"");
}

#[test]
fn a_pass_on_zero_rows_is_marked() {
    let (home, mut run) = (Home::new(), plain("CTL-1", TIME, &["pass", "pass"]));
    run["checks"][0]["row_count"] = 0.into();
    let records = home.records_of(&home.emit(&run, &[]));
    assert!(records[0]["zero_rows"] == true && records[1]["zero_rows"] != true);
}

#[test]
fn where_the_file_and_the_flag_disagree_the_run_is_not_production() {
    for (own, flag) in [("production", "staging"), ("staging", "production")] {
        let (home, mut run) = (Home::new(), plain("CTL-1", TIME, &["pass"]));
        run["environment"] = own.into();
        let warnings = home.emit(&run, &["--environment", flag])["warnings"].to_string();
        assert!(warnings.contains("The file names the environment") && warnings.contains("fill no slot"), "{warnings}");
        assert_eq!(home.records()[0]["engine"]["environment"], "staging");
    }
}

#[test]
fn a_run_at_a_time_when_its_control_is_not_due_says_so() {
    let home = Home::new();
    home.register("CTL-1", json!({ "exempt_dates": ["2026-09-15"] }));
    assert!(home.emit(&plain("CTL-1", TIME, &["pass"]), &[])["warnings"].to_string().contains("fills no slot"));
    assert_eq!(home.emit(&plain("CTL-1", &hour(0), &["pass"]), &[])["warnings"], json!([]));
}

#[test]
fn a_folders_file_that_looks_like_results_is_never_passed_over() {
    let failed = plain("CTL-1", TIME, &["fail"]).to_string();
    let logged = format!("INFO starting\n{failed}");
    for (name, bytes) in [
        ("a.json", logged.clone().into_bytes()),
        ("a.log", format!("[2026-09-15 06:00] {failed}").into()),
        ("a.jsonl", format!("{{\"level\": 1}}\n{failed}").into()),
        ("a.json", format!("[{failed}]").into()),
        ("a.txt", format!("{failed}\ndone").into()),
        ("a", failed[..failed.len() - 2].into()),
        ("a.out", logged.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("a.gz", crate::direct::logs::gzip(&logged)),
        ("a.json", format!("{}{failed}", "INFO waiting\n".repeat(100_000)).into()),
        ("a.json", "Traceback (most recent call last):".into()),
    ] {
        let home = Home::new();
        home.write("in/good.json", plain("CTL-1", TIME, &["pass"]).to_string());
        home.write("in/job.py", format!("print({failed})"));
        home.write("in/job.log", "started");
        home.write(&format!("in/{name}"), bytes);
        let report = home.run(&["emit", "in", "--json"]).exits(2).json();
        assert_eq!(each(&report["errors"], "file"), [format!("in/{name}")]);
        assert_eq!(report["passed_over"], json!(["in/job.log", "in/job.py"]));
    }
}

#[test]
fn other_users_of_the_machine_cannot_read_a_home() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::new();
    let modes =
        || ["archive", "keys", "index.db"].map(|it| home.path(it).metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes(), [0o700, 0o700, 0o600]);
    // As an earlier release left it. A group that it is shared with stays.
    fs::set_permissions(home.path("archive"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::set_permissions(home.path("index.db"), fs::Permissions::from_mode(0o644)).unwrap();
    home.emit(&plain("CTL-1", TIME, &["pass"]), &[]);
    assert_eq!(modes(), [0o750, 0o700, 0o640]);
}
