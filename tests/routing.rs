//! Which control and CDE a check is sealed under.

use serde_json::{Value, json};

use crate::support::*;

fn run_of(checks: Value) -> Value {
    json!({ "tickmark": 1, "engine": "parity", "source": "ledger", "started_at": TIME, "checks": checks })
}

#[test]
fn the_flag_wins_then_metadata_then_match_rules() {
    let home = Home::new();
    home.register("CTL-RULE", json!({ "match": { "column": "fare*" } }));
    let run = run_of(json!([
        { "name": "a", "result": "pass", "column": "fare", "control_id": "ctl-own" },
        { "name": "b", "result": "pass", "column": "fare_net" },
        { "name": "c", "result": "fail", "column": "tip" },
    ]));
    let dry = home.emit(&run, &["--dry-run"]);
    assert_eq!(each(&dry["checks"], "control_id"), ["CTL-OWN", "CTL-RULE", "UNASSIGNED"]);
    assert_eq!(each(&dry["checks"], "why"), ["metadata", "match_rule", "nothing_matched"]);
    assert_eq!(each(&dry["checks"], "cde_id"), ["UNASSIGNED", "CDE-1", "UNASSIGNED"]);
    home.ok(&["emit", "result.json", "--dry-run"]).says("a match rule").says("nothing was sealed");
    assert!(home.records().is_empty());

    home.ok(&["emit", "result.json"]).says("go under UNASSIGNED").says("CTL-OWN is unregistered");
    assert_eq!(home.records().len(), 3);
    home.ok(&["controls", "list"]).says("(unregistered)");

    let forced = json!(home.records_of(&home.emit(&run, &["--control", "CTL-RULE", "--cde", "CDE-9"])));
    assert_eq!((each(&forced, "control_id"), each(&forced, "cde_id")), (vec!["CTL-RULE"; 3], vec!["CDE-9"; 3]));
}

#[test]
fn each_key_of_a_match_rule_decides() {
    let home = Home::new();
    let rules = [
        ("engine", "par*"),
        ("source", "*ger"),
        ("dataset", "trips"),
        ("dataset", "dw.marts.*"),
        ("column", "fare"),
        ("name", "fares *"),
        ("tag", "sox"),
    ];
    for (n, (key, glob)) in rules.into_iter().enumerate() {
        home.register(&format!("HIT-{n}"), json!({ "match": { key: glob } }));
        home.register(&format!("MISS-{n}"), json!({ "match": { key: format!("x{glob}") } }));
    }
    let check = json!({
        "name": "fares agree", "result": "pass", "dataset": "trips", "qualified_dataset": "dw.marts.trips",
        "column": "fare", "tags": ["daily", "sox"],
    });
    let report = home.emit(&run_of(json!([check])), &[]);
    assert_eq!(each(&report["runs"], "control_id"), (0..rules.len()).map(|n| format!("HIT-{n}")).collect::<Vec<_>>());
    assert_eq!(home.records()[0]["input_state"]["dataset_fqn"], "dw.marts.trips");
}

#[test]
fn a_suggested_registry_takes_every_check_of_its_file() {
    for name in [
        "dbt/1.12.8/build_fail/run_results.json",
        "dbt/1.9.11/freshness/sources.json",
        "great_expectations/1.17.1/sql.result.json",
        "soda/3.5.6/fail.scan_results.json",
        "soda/4.28.0/fail.cloud_payload.json",
    ] {
        let home = Home::empty();
        home.write("controls.yaml", home.ok(&["controls", "suggest", &sample(name)]).stdout);
        home.ok(&["init"]);
        let before = home.json(&["emit", "--dry-run", &sample(name)]);
        home.ok(&["controls", "import", "controls.yaml"]);
        let after = home.json(&["emit", "--dry-run", &sample(name)]);
        assert!(items(&after["runs"]).iter().all(|run| run["registered"] == true), "{name}: {after}");
        assert_eq!(items(&after["checks"]).len(), items(&before["checks"]).len(), "{name}");
    }
}

#[test]
fn importing_seals_only_what_changed() {
    let home = Home::new();
    home.register("CTL-1", json!({}));
    let import = |flags: &[&str]| home.json(&[&["controls", "import", "registry.json"], flags].concat());
    assert_eq!(each(&import(&[])["controls"], "status"), ["unchanged"]);
    edit(home.path("registry.json"), "daily", "hourly");
    assert_eq!(each(&import(&["--dry-run"])["controls"], "status"), ["changed"]);
    assert_eq!(home.objects("_logs/control/ctl-1/entries").len(), 1);
    assert_eq!(each(&import(&[])["controls"], "status"), ["changed"]);
    edit(home.path("registry.json"), "hourly", "often");
    home.run(&["controls", "import", "registry.json"]).exits(2).says("registry.json").says("\"often\"");
    assert_eq!(home.objects("_logs/control/ctl-1/entries").len(), 2);
}

#[test]
fn a_crash_is_sealed_under_every_control_of_its_source() {
    let home = Home::new();
    home.register("CTL-1", json!({ "match": { "engine": "dbt", "source": "payments", "tag": "sox" } }));
    home.register("CTL-2", json!({ "requires": ["payments"] }));
    home.register("CTL-3", json!({ "requires": ["billing"] }));
    home.run(&["emit", "--error", "out of memory"]).exits(2).says("--source");

    let report = home.json(&["emit", "--error", "out of memory", "--source", "payments"]);
    assert_eq!(each(&report["runs"], "control_id"), ["CTL-1", "CTL-2"]);
    assert_eq!(each(&report["runs"], "result"), ["exception"; 2]);
    assert_eq!(home.records()[0]["exception"], json!({ "code": "run_error", "message": "out of memory" }));
    let unknown = home.json(&["emit", "--error", "out of memory", "--source", "other"]);
    assert_eq!(each(&unknown["runs"], "control_id"), ["UNASSIGNED"]);
}

#[test]
fn a_run_without_checks_or_with_an_error_is_no_pass() {
    let home = Home::new();
    home.register("CTL-1", json!({ "requires": ["ledger"] }));
    let empty = home.emit(&run_of(json!([])), &[]);
    assert_eq!(each(&empty["runs"], "control_id"), ["CTL-1"]);
    assert_eq!(home.records_of(&empty)[0]["exception"]["code"], "no_checks");
    let broken = home.emit(&plain("CTL-1", &hour(1), &["pass"]), &["--error", "killed"]);
    assert_eq!(each(&broken["runs"], "result"), ["exception"]);
}

#[test]
fn a_definition_that_is_dated_ahead_routes_nothing_yet_and_a_stale_slot_is_refused() {
    let home = Home::new();
    home.register("CTL-A", json!({ "match": [{ "source": "ledger" }] }));
    home.register("CTL-A", json!({ "match": [{ "source": "successor" }], "effective_from": "2199-01-01" }));
    let mut run = plain("", "2026-07-09T06:00:00Z", &["fail"]);
    run["checks"][0].as_object_mut().unwrap().remove("control_id");
    let file = home.write("run.json", run.to_string());
    home.run(&["emit", &file, "--for", "2025-12-31T00:00:00Z"]).exits(2).says("before CTL-A came into effect");
    home.ok(&["emit", &file, "--for", "2026-07-01T00:00:00Z"]).says("deadline had passed");
    assert_eq!(home.records()[0]["control_id"], "CTL-A");
}

#[test]
fn a_tables_bare_name_matches_whatever_the_engine_calls_it() {
    let home = Home::new();
    home.register("CTL-A", json!({ "match": [{ "dataset": "fct_driver_earnings" }] }));
    let report = home.json(&["emit", &sample("dbt/1.9.11/test_fail"), "--dry-run"]);
    let matched: Vec<_> =
        items(&report["checks"]).iter().filter(|it| it["control_id"] == "CTL-A").map(|it| &it["name"]).collect();
    assert!(matched.contains(&&json!("not_null_fct_driver_earnings_trip_id")), "{report}");
}
