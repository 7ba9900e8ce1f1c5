//! Changes to a bundle's contents, and keys and checkpoints that do not fit.

use std::fs;

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::LogName;

use super::{Bundle, FAILED, REPORT, company, draw, verify};
use crate::support::{Home, copy_new, items, plain, text};

const PROOF: &str = "proofs/1.json";

fn unlist(bundle: &mut Bundle) {
    bundle.edit_json("bundle.json", |it| it["items"][0].as_array_mut().unwrap().retain(|id| id != FAILED));
}

fn drop_row(bundle: &mut Bundle) {
    let csv = bundle.text("population.csv");
    bundle
        .put("population.csv", csv.split_inclusive('\n').filter(|line| !line.starts_with(FAILED)).collect::<String>());
}

fn withhold(proof: &mut Value) {
    proof["log"]["opened"].as_object_mut().unwrap().remove("3").unwrap();
}

type Change = fn(&mut Bundle);

#[track_caller]
fn expect(cases: &[(Change, &[&str])]) {
    let home = company();
    let intact = Bundle::drawn(&home);
    assert_eq!(intact.findings(&home), [""; 0]);
    for (n, (change, expected)) in cases.iter().enumerate() {
        let mut bundle = intact.clone();
        change(&mut bundle);
        let expected: Vec<_> =
            expected.iter().map(|it| it.replace("FAILED", FAILED).replace("REPORT", REPORT)).collect();
        assert_eq!(bundle.findings(&home), expected, "case {n}");
    }
}

#[test]
fn a_failed_run_that_is_removed_is_caught_in_every_way() {
    let population = &["population proofs/1.json"];
    expect(&[
        (drop_row, &["listing FAILED"]),
        (|it| it.edit("population.csv", "fail,fail", "pass,pass"), &["listing FAILED"]),
        (|it| it.remove("population.csv"), &["listing population.csv"]),
        (unlist, &["sample FAILED"]),
        (|it| it.remove("evidence/3/"), &["object evidence/3/rules.json", "object evidence/3/manifest.json"]),
        (|it| it.remove("evidence/3/record-2"), &["object evidence/3/record-2.json"]),
        (|it| it.edit_json(PROOF, withhold), population),
        (|it| it.edit_json(PROOF, |proof| proof["log"]["leaves"][3] = Value::Null), population),
        (|it| it.edit_json(PROOF, |proof| drop(proof["log"]["leaves"].as_array_mut().unwrap().remove(3))), population),
        (|it| it.remove(PROOF), population),
        (
            |it| {
                drop_row(it);
                unlist(it);
                it.remove("evidence/3/");
                it.edit_json(PROOF, withhold);
            },
            population,
        ),
    ]);
}

#[test]
fn every_altered_or_added_file_is_a_finding() {
    expect(&[
        (|it| it.edit("evidence/3/record-2.json", "\"fail\"", "\"pass\""), &["object evidence/3/record-2.json"]),
        (
            |it| it.put("evidence/3/record-2.json", it.text("evidence/2/record-2.json")),
            &["object evidence/3/record-2.json"],
        ),
        (
            |it| it.put("evidence/3/manifest.json", it.text("evidence/2/manifest.json")),
            &["object evidence/3/manifest.json"],
        ),
        (|it| it.edit("evidence/3/rules.json", "check 1", "check 9"), &["object evidence/3/rules.json"]),
        (|it| it.put(REPORT, "report 4"), &["object REPORT"]),
        (|it| it.put(REPORT, ""), &["object REPORT"]),
        (|it| it.remove("evidence/7/"), &["object evidence/7/attachment-1-.._ticket.pdf"]),
        (|it| it.put("evidence/3/record-3.json", "{}"), &["unexpected evidence/3/record-3.json"]),
        (
            |it| {
                it.put(REPORT, "report 4");
                drop_row(it);
                unlist(it);
            },
            &["sample FAILED", "object REPORT", "listing FAILED"],
        ),
        // She may add her workbook and notes, and save the listing from a spreadsheet.
        (
            |it| {
                let csv = it.text("population.csv").replace(',', "\";\"").replace("\r\n", "\"\n\"");
                it.put("population.csv", format!("\u{feff}\"{csv}\""));
                it.put("workpaper.xlsx", "edited");
                it.put("notes.txt", "mine");
                it.remove("README.txt");
            },
            &[],
        ),
    ]);
}

#[test]
fn an_altered_sample_or_freeze_is_a_finding() {
    fn refreeze(bundle: &mut Bundle, change: fn(&str) -> String) {
        bundle.edit_sample(|it| it["draws"][0]["freeze"] = json!(change(text(&it["draws"][0]["freeze"]))));
    }
    expect(&[
        (|it| it.edit("sample.json", "\"tolerable\":5", "\"tolerable\":50"), &["sample sample.json"]),
        (|it| it.remove("sample.json"), &["sample sample.json"]),
        (|it| it.edit_sample(|it| it["draws"] = json!([])), &["sample sample.json"]),
        (|it| it.edit_sample(|it| it["draws"][0]["seed"] = json!("another")), &["sample bundle.json"]),
        (|it| it.edit_sample(|it| it["draws"][0]["size"] = json!(7)), &["sample sample.json"]),
        (|it| it.edit_sample(|it| it["control_id"] = json!("CTL-2")), &["population proofs/1.json"]),
        (|it| it.edit_sample(|it| it["draws"][0]["period"] = json!("2026-Q1")), &["population proofs/1.json"]),
        (|it| refreeze(it, |freeze| freeze.replacen("8.", "3.", 1)), &["population proofs/1.json"]),
        (|it| refreeze(it, |freeze| freeze.replacen('.', ".9", 1)), &["population proofs/1.json"]),
    ]);
}

#[test]
fn a_later_log_key_does_as_well_as_the_first_and_a_trail_key_does_not() {
    let home = company();
    let older = home.write("older.zip", Bundle::drawn(&home).zip());
    for _ in 0..2 {
        home.ok(&["keys", "rotate"]);
    }
    let newer = home.write("newer.zip", Bundle::drawn(&home).zip());
    let catalog = home.emitter(None, tickmark_archive::Clock::default()).vault.catalog().unwrap();
    let [middle, current] = [1, 2].map(|n| &catalog.key_history()[n].body);
    for (zip, key, status) in
        [(&newer, &current.logs, 0), (&newer, &middle.logs, 0), (&newer, &current.trail, 1), (&older, &current.logs, 1)]
    {
        let flags = [zip, "--key", &home.write("given.pem", key.public_key.to_pem())];
        let ours = home.run(&[&["bundle", "verify", "--json"], &flags[..]].concat()).exits(status);
        let twin = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bundle/twin.js");
        let theirs = crate::support::Ran::of(std::process::Command::new("node").arg(twin).args(flags)).exits(status);
        assert_eq!(ours.json()["findings"], theirs.json()["findings"]);
    }
}

#[test]
fn only_a_key_from_elsewhere_makes_a_bundle_intact() {
    let (home, desk) = (company(), Home::empty());
    home.ok(&["keys", "rotate"]);
    let zip = desk.write("given.zip", Bundle::drawn(&home).zip());
    let report = desk.run(&["bundle", "verify", &zip, "--json"]).exits(2).json();
    assert_eq!([&report["state"], &report["unchecked"][0]["kind"]], ["unchecked", "key"]);
    assert!(items(&report["items"]).iter().all(|item| item["authentic"].is_null()));
    let said = desk.run(&["bundle", "verify", &zip]).exits(2).says("only the bundle itself vouches").stdout;
    assert!(!said.contains("Intact") && !said.contains("complete"));

    let fingerprint = text(&report["bundle_key"]);
    for key in
        [fingerprint.into(), format!("SHA256: {}", fingerprint.to_uppercase()), desk.write("print.txt", fingerprint)]
    {
        desk.ok(&["bundle", "verify", &zip, "--key", &key]);
    }
    desk.run(&["bundle", "verify", &zip, "--key", &fingerprint[1..]]).exits(2).says("64 hex digits");
    desk.run(&["bundle", "verify", &zip, "--key", &desk.write("x.pem", "hello")])
        .exits(2)
        .says("not a P-256 public key");
    assert_eq!(Bundle::drawn(&company()).findings(&home), ["key the key"]);
}

#[test]
fn a_checkpoint_kept_elsewhere_shows_a_rewrite_by_whoever_holds_the_keys() {
    let home = company();
    let rewritten = home.copy();
    home.emit(&plain("CTL-1", "2026-01-05T06:00:00Z", &["fail"]), &[]);
    let kept = home.write("kept", home.ok(&["checkpoint"]).stdout);
    // The rewrite keeps the catalog as it was pinned, and puts a pass in the failed run's place.
    rewritten.emit(&plain("CTL-1", "2026-01-05T06:00:00Z", &["pass"]), &[]);
    let scratch = rewritten.copy();
    scratch.ok(&["checkpoint"]);
    let catalog = scratch.emitter(None, Clock::default()).vault.catalog().unwrap();
    let forged_heads = catalog.heads_at(catalog.head.size - 1).unwrap();
    for (from, folder) in [(&home, "archive/_logs/catalog"), (&home, "archive/_heads"), (&scratch, "archive/_heads")] {
        copy_new(&from.path(folder), &rewritten.path(folder));
    }
    rewritten.emitter(None, Clock::default()).vault.append_one(&LogName::Catalog, &forged_heads).unwrap();
    home.ok(&["checkpoint"]);
    let honest = Bundle::drawn(&home).zip();
    verify(&home, &honest, &["--against", &kept]).exits(0).says("It extends the checkpoint");
    draw(&rewritten, "6").exits(2).says("the log does not extend what catalog entry");
    // A rewrite of the catalog too is at one with itself.
    let forked = Bundle::drawn(&scratch).zip();
    verify(&home, &forked, &[]).exits(0).says("add --against");
    verify(&home, &forked, &["--against", &kept]).exits(1).says("does not start with");

    fs::write(&kept, home.ok(&["checkpoint"]).stdout).unwrap();
    verify(&home, &honest, &["--against", &kept]).exits(2).says("later than the bundle");
    fs::write(&kept, Home::new().ok(&["checkpoint"]).stdout).unwrap();
    verify(&home, &honest, &["--against", &kept]).exits(1).says("of another archive");
}
