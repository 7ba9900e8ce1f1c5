//! What never reaches the archive, or another control's part of it.

use std::fs;

use serde_json::json;
use tickmark_evidence::Digest;

use crate::support::*;

#[test]
fn row_values_are_sealed_only_for_the_control_that_opts_in() {
    let (home, mut run) = (Home::new(), plain("CTL-1", TIME, &["fail", "fail"]));
    home.register("CTL-2", json!({ "keep_row_values": true }));
    run["checks"][0]["rows"] = json!([{ "driver": "first-driver" }]);
    run["checks"][1]["rows"] = json!([{ "driver": "second-driver", "password": "hunter2" }]);
    run["checks"][1]["control_id"] = "CTL-2".into();
    home.emit(&run, &[]);
    let all = home.stored_text("");
    assert!(!all.contains("first-driver") && !all.contains("hunter2"));
    assert!(home.stored_text("_attachments/ctl-2").contains("second-driver"));
    assert_eq!(all.matches("second-driver").count(), 1);

    let manifest = read_json(&home.objects("_manifests/ctl-1")[0]);
    assert!(items(&manifest["removed"]).contains(&json!("rows")));
    assert_eq!(manifest["original_sha256"], Digest::of(run.to_string()).to_string());
}

#[test]
fn dbts_vars_and_environment_are_removed() {
    let (home, mut results) = (Home::new(), read_json(sample("dbt/1.12.8/build_fail/run_results.json")));
    results["args"]["vars"] = json!({ "salt": "secret-in-vars" });
    results["args"]["invocation_command"] = "dbt build --vars '{salt: secret-in-vars}'".into();
    results["metadata"]["env"] = json!({ "JOB": "secret-in-env" });
    home.emit(&results, &["--manifest", &sample("dbt/1.12.8/build_fail/manifest.json")]);
    assert_eq!(home.records().len(), 11);
    assert!(!home.stored_text("").contains("secret-in-"));
}

#[test]
fn secrets_in_flags_are_removed() {
    let home = Home::new();
    let error = "no connection to postgres://dq:hunter2@db.example.org/dw\ntoken: hunter3\ncannot cast 'Jo Doe' to int";
    let report = home.json(&["emit", "--error", error, "--source", "ledger"]);
    assert!(text(&home.records_of(&report)[0]["exception"]["message"]).starts_with("no connection to postgres://"));
    home.emit(&plain("CTL-1", TIME, &["pass"]), &["--snapshot", "https://files.example.org/v7?sig=hunter4"]);
    let all = home.stored_text("");
    assert!(all.contains("files.example.org/v7") && all.contains("\"--error\"") && all.contains("\"--snapshot\""));
    assert!(!all.contains("hunter") && !all.contains("Doe"));
}

#[test]
fn a_controls_objects_never_name_another_control() {
    let home = Home::new();
    home.run(&["emit", &sample("")]).exits(2).says("2 files refused");
    let controls = home.json(&["controls", "list"]);
    let controls = each(&controls["controls"], "control_id");
    assert!(controls.len() > 5);
    for own in &controls {
        let prefixes = ["_attachments", "_manifests", "_logs/control", "unassigned"];
        let stored = prefixes.map(|prefix| home.stored_text(&format!("{prefix}/{}", own.to_lowercase())));
        assert!(stored.iter().all(|text| !text.is_empty()), "{own}");
        for other in controls.iter().filter(|other| *other != own && **other != "UNASSIGNED") {
            assert!(!stored.concat().contains(other), "{own} shows {other}");
        }
    }
    let name = "assert_net_equals_gross_minus_commission";
    let shows = |id: &&str| home.stored_text(&format!("_attachments/{}", id.to_lowercase())).contains(name);
    // One of dbt-ol's events has this test as an assertion that names no control.
    assert_eq!(Vec::from_iter(controls.iter().copied().filter(shows)), ["CTL-CDE-SWR-003-003", "UNASSIGNED"]);
}

#[test]
fn a_report_needs_the_opt_in_and_raw_output_is_never_attached() {
    let home = Home::new();
    let file = home.write("result.json", plain("CTL-1", TIME, &["pass"]).to_string());
    let (report, rules) = (home.write("docs.html", "<html>rows</html>"), home.write("rules.yml", "max: 0"));
    home.run(&["emit", &file, "--attach", &report]).exits(2).says("keep_row_values");
    home.run(&["emit", &file, "--attach", &sample("soda/4.28.0/fail.cloud_payload.json")]).exits(2).says("secrets");
    assert!(home.objects("_attachments").is_empty());

    home.register("CTL-1", json!({ "keep_row_values": true }));
    home.ok(&["emit", &file, "--attach", &report, "--attach", &rules]);
    for path in [report, rules] {
        let bytes = fs::read(path).unwrap();
        let key = format!("archive/_attachments/ctl-1/2026-09/{}", Digest::of(&bytes));
        assert_eq!(fs::read(home.path(&key)).unwrap(), bytes);
    }
}
