//! An archive that `tests/independent/old_emitter.py` wrote: reading it, and adopting it.

mod locks;
mod portal;
mod reading;
mod services;

use std::{fs, path::PathBuf, process::Command};

use serde_json::{Value, json};
use tickmark_evidence::Digest;

use crate::{
    format::independently,
    services::python,
    support::{Home, Ran, each, edit, files_in, items, text},
};

const PERIOD: &str = "2026-01-01..2026-01-06";
/// The one check of `CTL-A` that failed.
const FAILED: &str = "ev_2026010306000700_ctl-a";

/// The first check of a day.
fn id(day: u8) -> String {
    format!("ev_2026010{day}06000000_ctl-a")
}

/// A home beside the old archive, with `CTL-A` registered and `CTL_B` not.
fn company() -> Home {
    let home = Home::new();
    let facts = Ran::of(python("independent/old_emitter.py").arg("embedded").arg(home.path("old"))).exits(0).json();
    home.configure(&[text(&facts["settings"]), text(&facts["keys"])].concat());
    home.register("CTL-A", json!({}));
    home
}

fn object(home: &Home, id: &str) -> PathBuf {
    files_in(home.path("old/bucket")).into_iter().find(|path| path.file_stem().unwrap() == id).unwrap()
}

fn change_row(home: &Home, id: &str, statement: &str) {
    let index = rusqlite::Connection::open(home.path("old/index.db")).unwrap();
    assert_eq!(index.execute(&format!("{statement} WHERE evidence_id = ?"), [id]).unwrap(), 1);
}

/// Edits a record, and has the index agree with the edit.
fn forge(home: &Home, id: &str, from: &str, to: &str) {
    edit(object(home, id), from, to);
    let digest = Digest::of(fs::read(object(home, id)).unwrap());
    change_row(home, id, &format!("UPDATE evidence_index SET evidence_sha256 = '{digest}'"));
}

fn population(home: &Home) -> Value {
    home.json(&["population", "--control", "CTL-A", "--period", PERIOD])["items"].take()
}

fn figures(summary: &Value) -> Value {
    json!(["runs", "records", "adopted_before", "held_back"].map(|name| &summary[name]))
}

#[test]
fn adopted_records_keep_their_bytes_and_are_proven_from_the_adoption_on() {
    let home = company();
    assert_eq!(home.json(&["verify"])["existing_records"], 24);
    let before = home.stored_text("");
    home.ok(&["adopt", "--dry-run"]).says("Would adopt 24 records in 12 runs").says("CTL_B is unregistered");
    assert_eq!(home.stored_text(""), before);

    assert_eq!(figures(&home.json(&["adopt"])), json!([12, 24, 0, 0]));
    assert_eq!(figures(&home.json(&["adopt"])), json!([0, 0, 24, 0]));
    assert_eq!(fs::read(home.record_path(FAILED)).unwrap(), fs::read(object(&home, FAILED)).unwrap());
    let slots = population(&home);
    assert_eq!(each(&slots, "status"), ["pass", "pass", "fail", "pass", "pass", "pass"]);
    assert_eq!(each(&slots, "timing"), ["adopted"; 6]);
    assert!(!home.ok(&["verify"]).stdout.contains("different results"));

    let draw = ["sample", "draw", "--control", "CTL-A", "--period", PERIOD, "--seed", "s", "--size", "6"];
    home.ok(&[&draw[..], &["--bundle", "sample.zip"]].concat());
    independently(&home).exits(0).says("Intact: 24 records");
    home.ok(&["bundle", "verify", "sample.zip", "--key", "key.pem"]).says("6 runs").says("dates from the adoption");
    let twin = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bundle/twin.js");
    Ran::of(Command::new("node").args([twin, "sample.zip", "--key", "key.pem"]).current_dir(home.path(""))).exits(0);

    // The old archive may then be retired.
    let settings = fs::read_to_string(home.path("tickmark.toml")).unwrap();
    home.write("tickmark.toml", settings.split("\n[existing]").next().unwrap());
    home.ok(&["reindex"]);
    assert_eq!(home.json(&["verify"])["records"], 24);
    edit(home.record_path(FAILED), "fail", "pass");
    assert_eq!(home.findings(&[]), [format!("record_changed {FAILED}")]);
    home.run(&["adopt"]).exits(2).says("[existing]");
}

#[test]
fn damage_is_reported_and_makes_no_slot_look_better() {
    let home = company();
    let genuine = fs::read(object(&home, FAILED)).unwrap();
    edit(object(&home, &id(1)), "0.25", "0.75");
    fs::remove_file(object(&home, &id(2))).unwrap();
    forge(&home, FAILED, "fail", "pass");
    change_row(&home, &id(4), "DELETE FROM evidence_index");
    change_row(&home, &id(5), "UPDATE evidence_index SET result = 'fail'");
    forge(&home, "ev_2026010606000000_ctl_b", "0.25", "0.75");
    let expected = [
        format!("existing_record_missing {}", id(2)),
        format!("existing_record_changed {}", id(1)),
        format!("existing_mac_invalid {FAILED}"),
        "existing_mac_invalid ev_2026010606000000_ctl_b".into(),
        format!("existing_row_missing {}", id(4)),
        format!("existing_row_changed {}", id(5)),
    ];
    assert_eq!(home.findings(&[]), expected);
    assert_eq!(home.findings(&["--control", "CTL-A", "--period", "2026-01-02..2026-01-02"]), expected[..1]);

    let summary = home.run(&["adopt", "--json"]).exits(1).json();
    assert_eq!(items(&summary["findings"]).len(), 6);
    // Without a schedule, none of `CTL_B`'s eleven genuine records is known to be in a slot of its own.
    assert_eq!(figures(&summary), json!([3, 6, 0, 3 + 11]));
    assert_eq!(each(&population(&home), "status"), ["missed", "missed", "missed", "pass", "pass", "pass"]);

    fs::write(object(&home, FAILED), &genuine).unwrap();
    change_row(&home, FAILED, &format!("UPDATE evidence_index SET evidence_sha256 = '{}'", Digest::of(genuine)));
    home.run(&["adopt", "--control", "ctl-a"]).exits(1).says("Adopted 2 records in 1 run").says("Held back 2");
    assert_eq!(each(&population(&home), "status")[2], "fail");
}

#[test]
fn a_row_with_another_id_does_not_hide_its_record() {
    let home = company();
    change_row(&home, FAILED, "UPDATE evidence_index SET evidence_id = 'ev_2026010306000700_ctl-z'");
    assert_eq!(home.findings(&["--control", "CTL-A"]), [format!("existing_row_missing {FAILED}")]);
    home.run(&["adopt", "--control", "CTL-A"]).exits(1);
    assert_eq!(each(&population(&home), "status")[2], "fail");
}

#[test]
fn an_exact_copy_of_an_indexed_record_is_no_second_record() {
    let home = company();
    home.write(&format!("old/bucket/copies/{FAILED}.json"), fs::read(object(&home, FAILED)).unwrap());
    assert_eq!(home.json(&["verify"])["existing_records"], 24);
}

#[test]
fn a_doubt_holds_back_its_whole_slot() {
    let home = company();
    home.register("CTL_B", json!({ "frequency": "weekly", "effective_from": "2025-12-29" }));
    fs::remove_file(object(&home, "ev_2026010306000700_ctl_b")).unwrap();
    // The week of 5 January is whole.
    assert_eq!(figures(&home.run(&["adopt", "--control", "CTL_B", "--json"]).exits(1).json()), json!([2, 4, 0, 7]));
}

#[test]
fn what_cannot_be_checked_is_no_finding_and_waits() {
    let home = company();
    edit(home.path("tickmark.toml"), "to = \"2026-01-02\"\n", "to = 2026-01-09\n");
    edit(home.path("tickmark.toml"), "from = \"2026-01-02\"", "from = 2026-01-09");
    fs::remove_file(home.path("old/3.key")).unwrap();
    home.run(&["verify"]).exits(2).says("has no key for \"alias/evidence\"").says("3.key cannot be read");
    let summary = home.run(&["adopt", "--control", "CTL-A", "--json"]).exits(2).json();
    assert_eq!((figures(&summary), &summary["findings"]), (json!([4, 8, 0, 0]), &json!([])));

    let shared = home.copy();
    edit(
        shared.path("tickmark.toml"),
        &format!("'{}'", home.path("old/index.db").canonicalize().unwrap().display()),
        "'index.db'",
    );
    shared.run(&["reindex"]).exits(2).says("is Tickmark's own");

    fs::remove_file(home.path("old/index.db")).unwrap();
    home.run(&["verify"]).exits(2).says("index cannot be read");
    edit(home.path("tickmark.toml"), "\nkey_file = ", "\nkey = ");
    home.run(&["adopt"]).exits(2).says("key 1 of [[existing.keys]]").says("is not a key's ARN");
}

#[test]
fn a_crash_at_either_side_of_the_commit_doubles_nothing() {
    let log = "_logs/control/ctl-a";
    for kept in [0, 3] {
        let home = company();
        let (before, index) = (home.objects("_logs"), fs::read(home.path("index.db")).unwrap());
        home.ok(&["adopt", "--control", "CTL-A"]);
        let committed = home.objects(&format!("{log}/entries"))[..=kept].to_vec();
        let later = home.objects("_logs").into_iter().filter(|it| !before.contains(it) && !committed.contains(it));
        later.for_each(|path| fs::remove_file(path).unwrap());
        home.write("index.db", index);
        assert_eq!(home.json(&["adopt", "--control", "CTL-A"])["runs"], 6 - kept);
        let report = home.json(&["verify"]);
        assert_eq!([&report["runs"], &report["leftovers"]], [6, 0]);
    }
}
