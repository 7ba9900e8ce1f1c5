//! What a release sealed must open in every later one. Never rebuild a fixture: add one for each new format.
//!
//! Each is a fictional company's home, with keys that guard nothing else, and bundles that were drawn from it.

use std::{collections::BTreeSet, fs, io::Cursor, process::Command};

use tickmark_evidence::Digest;

use crate::{
    format::independently,
    support::{Home, Ran, each, items, read_json, text},
};

const FIRST: (&str, &str) = ("1.zip", "8b7e2e17d512c3d142d909c7f6762dbf87f5681d10170edcebf34badb1ae7647");
pub const EVERY_KIND: (&str, &str) =
    ("1-every-kind.zip", "28e308e95e5dcb9e7e103e5d4e11403a68cff6fd6043c03e9fa2e7fd12d5b381");
const STARTS: (&str, &str) = ("1-starts.zip", "ea48d86dca6fd9bb64ba45fc3ee8ba1a98804540d049c5da7dfa2718a992a914");
/// With the files that it sealed, each of which is now read or cleaned otherwise.
const FIRST_READING: (&str, &str) =
    ("1-first-reading.zip", "e716d9a0889d841a78cfcdee1f58126abd9f57695631e6d0ef993b0fbf74e48a");
/// With an export, less its verify.html.
const EXPORT: (&str, &str) = ("2.zip", "a2ca8e326c4daec24c6eafaf09b85753e97bdad2276b818c9b2db0d1d8a444bf");

pub fn unpack((name, digest): (&str, &str)) -> Home {
    let (home, bytes) =
        (Home::empty(), fs::read(format!("{}/tests/formats/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap());
    assert_eq!(Digest::of(&bytes).to_string(), digest, "{name} is frozen: mend the code, and never the fixture");
    zip::ZipArchive::new(Cursor::new(bytes)).unwrap().extract(home.path("")).unwrap();
    home
}

/// Has the browser's verifier and the command find a bundle intact, and its sign-offs in these states.
#[track_caller]
fn both_verify(home: &Home, bundle: &[&str], sign_offs: &[&str]) {
    let flags = [bundle, &["--key", "key.pem", "--against", "kept"]].concat();
    let twin = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bundle/twin.js");
    let theirs = Ran::of(Command::new("node").arg(twin).args(&flags).current_dir(home.path(""))).exits(0).json();
    for report in [theirs, home.json(&[&["bundle", "verify"], &flags[..]].concat())] {
        assert_eq!(each(&report["sign_offs"], "state"), sign_offs);
    }
}

#[test]
fn a_home_and_a_bundle_of_format_1_open_whole() {
    let home = unpack(FIRST);
    home.ok(&["verify"]).says("the index was not compared");
    assert_eq!(home.json(&["verify", "--against", "kept"])["records"], 23);
    let population = home.json(&["population", "--control", "CTL-1", "--period", "2026-Q3", "--checkpoint", "kept"]);
    assert_eq!(each(&population["items"], "status"), ["pass", "fail", "missed", "pass"]);
    assert_eq!(population["items"][1]["followed_up"], "late");
    assert_eq!(home.json(&["engagement", "list"])["engagements"][0]["name"], "Audit");
    home.ok(&["access", "report", "--period", "2026-Q4", "--checkpoint", "kept", "--json"]).says("owner@example.org");
    home.ok(&["bundle", "verify", "bundle.zip", "--key", "key.pem", "--against", "kept"])
        .says("Effective with exceptions (current)");
    both_verify(&home, &["bundle.zip"], &["weaker"]);

    home.ok(&["emit", "--error", "out of memory", "--source", "ledger", "--control", "CTL-1"]);
    assert_eq!(home.json(&["verify", "--against", "kept"])["records"], 24);
    assert!(!home.ok(&["verify"]).stdout.contains("not compared"), "`emit` rebuilds the index");
}

#[test]
fn an_export_of_format_2_opens_whole_with_its_correction_and_authorization() {
    let home = unpack(EXPORT);
    let hers = ["export.zip", "--control", "CTL-1", "--control", "CTL-2", "--seed", "dice 4-1-6"];
    both_verify(&home, &hers, &[]);
    let report = home.json(&["bundle", "verify", "export.zip", "--key", "key.pem"]);
    let facts = |it: &serde_json::Value| format!("{} {} {}", it["items"], it["deviations"], it["changes"]);
    assert_eq!(
        Vec::from_iter(items(&report["controls"]).iter().map(facts)),
        [r#"4 ["CTL-1/2026-07-01T22:00:00Z"] 1"#, r#"4 ["CTL-2/2026-07-04T00:00:00Z"] 0"#]
    );
    assert!(each(&report["cautions"], "kind").contains(&"corrected"));
    home.ok(&["reindex"]);
    home.ok(&["verify", "--against", "kept"]).says("Intact: 7 records");
    home.ok(&["changes", "--control", "CTL-1", "--period", "2026-07"]).says("CHG-1");
}

#[test]
fn the_start_of_a_tile_of_format_1_verifies() {
    let home = unpack(STARTS);
    assert_eq!(home.objects("_logs/control/ctl-1/starts").len(), 1);
    home.ok(&["verify", "--against", "kept"]).says("Intact: 65 records");
    independently(&home).exits(0).says("Intact: 65 records");
}

#[test]
fn every_kind_of_object_and_entry_of_format_1_verifies() {
    let home = unpack(EVERY_KIND);
    let mut kinds = BTreeSet::new();
    let logs = home.objects("_logs").into_iter().filter(|path| path.parent().unwrap().ends_with("entries"));
    let trails = home.objects("_trail").into_iter().flat_map(|batch| items(&read_json(batch)["entries"]).to_vec());
    for entry in logs.map(read_json).chain(trails) {
        kinds
            .insert(text(&serde_json::from_str::<serde_json::Value>(text(&entry["leaf"])).unwrap()["kind"]).to_owned());
    }
    let all = "access access_import approval binding credential definition delegation engagement explanation follow_up \
               heads hold horizon keys log redemption revocation run settings sign_off sign_out stamp unbinding \
               verification withdrawal";
    assert_eq!(Vec::from_iter(kinds).join(" "), all);
    let keys = format!("{:?}", home.objects(""));
    for part in ["/tiles/", "/stamps/", "_trail/draws-", "_heads/", "_direct/items/", ".1.json"] {
        assert!(keys.contains(part), "{part}");
    }

    home.ok(&["reindex"]);
    home.ok(&["verify", "--against", "kept"]).says("checked 1 time stamp").says("Intact: 23 records, 11 runs");
    independently(&home).exits(0).says("Intact: 23 records");
    // Adopted runs, the four outcomes of a slot, and a batch of row changes with a break.
    for (control, statuses) in
        [("CTL-A", "pass pass fail pass pass pass"), ("CTL-1", "pass fail exception missed"), ("CTL-R", "fail")]
    {
        let population = home.json(&["population", "--control", control, "--period", "2026", "--checkpoint", "kept"]);
        assert_eq!(each(&population["items"], "status").join(" "), statuses);
    }
    both_verify(&home, &["bundle.zip", "--provider-key", "jwks.json"], &["weaker", "verified"]);
    both_verify(&home, &["adopted.zip"], &[]);
}

#[test]
fn what_the_first_reading_sealed_is_no_second_run_and_no_conflict() {
    let home = unpack(FIRST_READING);
    let emit = |args: &[&str]| {
        let report = home.json(&[&["emit"], args].concat());
        assert!(items(&report["runs"]).iter().all(|run| run["conflict"] == false), "{report}");
        assert_eq!(
            home.records_of(&report).len(),
            items(&report["runs"]).iter().map(|it| items(&it["evidence_ids"]).len()).sum::<usize>()
        );
        ["new_runs", "known_runs"].map(|name| report[name].as_u64().unwrap())
    };
    assert_eq!(emit(&["files", "--control", "CTL-1"]), [0, 7]);
    assert_eq!(emit(&["files/plain.json", "--control", "CTL-2", "--environment", "staging"]), [0, 1]);
    let crash = [
        "--source",
        "ledger",
        "--at",
        "2026-07-08T06:00:00Z",
        "--error",
        "no answer from https://db.example.org/madeup",
    ];
    assert_eq!(emit(&[&crash[..], &["--control", "CTL-2"]].concat()), [0, 1]);
    for file in crate::support::files_in(home.path("files")) {
        fs::write(&file, format!("{:#}\r\n", read_json(&file))).unwrap();
    }
    assert_eq!(emit(&["files", "--control", "CTL-1"]), [0, 7]);

    // As ever, other flags make a further run, and only other results a conflict.
    assert_eq!(emit(&["files", "--control", "CTL-1", "--git-sha", "abc"]), [7, 0]);
    assert!(!home.ok(&["verify"]).stdout.contains("different results"));
    crate::support::edit(home.path("files/start.json"), "\"pass\"", "\"fail\"");
    home.ok(&["emit", "files/start.json", "--control", "CTL-1"]).says("Sealed 1 run").says("two different results");
}
