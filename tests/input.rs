//! Encodings, bad files and folders.

use std::{fs, io::Write};

use serde_json::json;

use crate::support::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_encoding_is_the_same_run() {
    let home = Home::new();
    for name in ["great_expectations/1.17.1/fail.store.json", "soda/3.5.6/fail.scan_results.json"] {
        assert_ne!(home.json(&["emit", &sample(name)])["new_runs"], 0);
        let crlf = fs::read_to_string(sample(name)).unwrap().replace('\n', "\r\n") + "\r\n";
        let marked = format!("\u{feff}{crlf}");
        let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect::<Vec<_>>();
        let (little, big) = (utf16(u16::to_le_bytes), utf16(u16::to_be_bytes));
        for bytes in [crlf.as_bytes(), marked.as_bytes(), &little, &big, &gzip(crlf.as_bytes()), &gzip(&little)] {
            assert_eq!(home.json(&["emit", &home.write("saved", bytes)])["new_runs"], 0);
        }
        let piped = Ran::of(home.command(&["emit", "-", "--json"]).stdin(fs::File::open(sample(name)).unwrap()));
        assert_eq!(piped.exits(0).json()["new_runs"], 0);
    }
}

#[test]
fn bad_input_is_named_and_seals_nothing() {
    let home = Home::new();
    let whole = fs::read(sample("soda/3.5.6/fail.scan_results.json")).unwrap();
    let zipped = gzip(&whole);
    // The first validation is good, and must not be sealed either.
    let good = read_json(sample("great_expectations/1.17.1/fail.store.json"));
    let mut late = good.clone();
    late["meta"]["run_id"]["run_time"] = "2199-01-01T00:00:00+00:00".into();
    let before = home.objects("");
    for (bytes, cause) in [
        (Vec::new(), "empty"),
        (whole[..whole.len() / 2].into(), "cut short"),
        (zipped[..zipped.len() / 2].into(), "gzip"),
        (b"id,fare\n1,2\n".into(), "not the JSON results"),
        (fs::read(sample("dbt/1.9.11/build_pass/manifest.json")).unwrap(), "manifest"),
        (plain("CTL-1", TIME, &["pass", "fine"]).to_string().into(), "fine"),
        (plain("CTL-1", "2199-01-01T00:00:00Z", &["pass"]).to_string().into(), "in the future"),
        (plain("CTL-1", "1970-01-01T00:00:00Z", &["pass"]).to_string().into(), "before 1990"),
        (json!([good, late]).to_string().into(), "in the future"),
    ] {
        home.write("given.json", bytes);
        home.run(&["emit", "given.json"]).exits(2).says("given.json: ").says(cause);
    }
    home.run(&["emit", "absent.json"]).exits(2).says("cannot read absent.json");
    let good = sample("soda/3.5.6/pass.scan_results.json");
    home.run(&["emit", &good, "--control", "../up"]).exits(2).says("not a control id");
    home.run(&["emit", &good, "--git-sha", ""]).exits(2).says("git-sha is empty");
    assert_eq!(home.objects(""), before);
    Home::empty().run(&["emit", &good]).exits(2).says("tickmark init");
}

#[test]
fn one_bad_file_does_not_stop_a_back_fill() {
    let home = Home::new();
    for n in 0..40 {
        let run = plain("CTL-1", &hour(n), &[if n % 10 == 0 { "fail" } else { "pass" }]);
        home.write(&format!("old/{}/{n}.json", n / 24), run.to_string());
    }
    home.write("old/0/1-cut.json", &plain("CTL-1", TIME, &["pass"]).to_string()[..90]);
    let ran = home.run(&["emit", "old"]).exits(2).says("1-cut.json: ");
    let ran = ran.says("Sealed 40 runs with 40 records; 1 file refused.");
    let row: Vec<_> = ran.stdout.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row, ["CTL-1", "40", "36", "4", "0", &hour(0), &hour(39)]);
    assert_eq!(home.json(&["verify"])["records"], 40);
}

#[test]
fn a_dbt_target_folder_holds_more_than_results() {
    let home = Home::new();
    copy_new(sample("dbt/1.12.8/build_fail").as_ref(), &home.path("target"));
    home.write("target/graph_summary.json", r#"{"_invocation_id": "1", "linked": {}}"#);
    home.write("target/semantic_manifest.json", r#"{"semantic_models": [], "metrics": []}"#);
    home.write("target/partial_parse.msgpack", [0x8f, 0xa5, 0, 0xff]);
    home.write("target/compiled/model.sql", "select 1");
    home.write("target/compiled/empty.sql", "");
    let report = home.json(&["emit", "target/"]);
    assert_eq!((&report["new_records"], items(&report["passed_over"]).len()), (&json!(11), 6));
    home.run(&["emit", "target/compiled"]).exits(2).says("no results in that folder");

    let everything = home.json(&["emit", "."]);
    assert_eq!([&everything["files"], &everything["new_runs"]], [1, 0], "the archive's attachments are no input");
}

#[test]
fn a_checks_name_cannot_drive_the_terminal() {
    let (home, mut run) = (Home::new(), plain("CTL-1", TIME, &["fail"]));
    run["checks"][0]["name"] = "a\u{1b}[2J\nforged row".into();
    let shown = home.ok(&["emit", "--dry-run", &home.write("result.json", run.to_string())]).says("forged row").stdout;
    assert!(!shown.contains('\u{1b}') && !shown.contains("\nforged"));
}
