//! A period's export: what it holds, and what both verifiers derive from it.

mod api;
mod doctored;

use std::{collections::BTreeSet, fs, process::Command};

use serde_json::{Value, json};
use tickmark_evidence::Digest;

use super::{Bundle, PERIOD, TWIN};
use crate::support::{Home, Ran, each, edit, items, plain, text};

const SAMPLE: [&str; 4] = ["--seed", "dice 4-1-6", "--size", "2"];

/// As [`super::company`], with `CTL-2`, whose days are: passed, warned twice alike, passed, passed twice under other rules.
fn company() -> Home {
    let home = super::company();
    home.register("CTL-2", json!({ "title": "Payroll", "owner": "other@example.org" }));
    let days: [&[&str]; 6] = [&["pass"], &["warn"], &["warn"], &["pass"], &["pass"; 2], &["pass"; 2]];
    for (day, results) in (1..).zip(days) {
        home.emit(&plain("CTL-2", &format!("2026-01-0{day}T06:00:00Z"), results), &[]);
    }
    home.write("kept", home.ok(&["checkpoint"]).stdout);
    home
}

fn exporting(home: &Home, flags: &[&str]) -> Ran {
    home.run(&[&["bundle", "export", "--period", PERIOD, "--output", "export.zip"], flags].concat())
}

fn exported(home: &Home, flags: &[&str]) -> Bundle {
    exporting(home, flags).exits(0);
    Bundle::unzip(&fs::read(home.path("export.zip")).unwrap())
}

/// The command's report. The browser's verifier must end alike, find the same kinds of fault, and derive the same of an intact export.
#[track_caller]
pub fn verify(home: &Home, zip: &[u8], flags: &[&str]) -> Ran {
    let path = home.write("given", zip);
    let flags = [&[&*path, "--key", "key.pem"], flags].concat();
    let ours = home.run(&[&["bundle", "verify", "--json"], &flags[..]].concat());
    let theirs = Ran::of(Command::new("node").arg(TWIN).args(flags).current_dir(home.path(""))).exits(ours.status);
    let facts = |ran: &Ran| {
        let of = |it: &Value| ["control_id", "items", "deviations", "sample", "changes"].map(|name| it[name].clone());
        (Vec::from_iter(items(&ran.json()["controls"]).iter().map(of)), ran.json()["cautions"].clone())
    };
    if ours.status == 0 {
        assert_eq!(facts(&theirs), facts(&ours));
    }
    // The browser says no more of a proof under another key.
    let kinds = |ran: &Ran| BTreeSet::from_iter(each(&ran.json()["findings"], "kind").into_iter().map(String::from));
    if kinds(&ours).contains("key") {
        assert!(kinds(&theirs).contains("key"), "{theirs:?}");
    } else {
        assert_eq!(kinds(&theirs), kinds(&ours), "{theirs:?}");
    }
    ours
}

/// The entries of which a control has evidence.
fn entries(export: &Bundle, control: &str) -> Vec<u64> {
    let folder = format!("controls/{control}/evidence/");
    let entries = export.0.keys().filter_map(|path| path.strip_prefix(&folder)?.split('/').next()?.parse().ok());
    Vec::from_iter(BTreeSet::from_iter(entries))
}

#[test]
fn an_export_holds_each_control_with_the_evidence_for_a_test_in_full() {
    let home = company();
    let export = exported(&home, &[]);
    // The first run, the late follow-up's, and that follow-up; the first run, the incident's first, and the new rules' first.
    assert_eq!(entries(&export, "CTL-1"), [1, 3, 7]);
    assert_eq!(entries(&export, "CTL-2"), [1, 2, 5]);
    assert!(!export.0.values().any(|it| String::from_utf8_lossy(it).contains("secret-february")));

    let zip = fs::read(home.path("export.zip")).unwrap();
    let report = verify(&home, &zip, &["--against", "kept"]).exits(0).json();
    let controls = &report["controls"];
    assert_eq!(each(controls, "control_id"), ["CTL-1", "CTL-2", "CTL-SECRET"]);
    assert_eq!(controls[0]["deviations"], json!(["CTL-1/2026-01-03T00:00:00Z", "CTL-1/2026-01-05T00:00:00Z"]));
    let counts = |it: &Value| json!([it["items"], items(&it["deviations"]).len(), it["changes"], it["sample"]]);
    assert_eq!([counts(&controls[1]), counts(&controls[2])], [json!([6, 0, 1, []]), json!([0, 0, 0, []])]);
    let kinds = each(&report["cautions"], "kind");
    assert!(kinds.contains(&"rules_changed") && !kinds.contains(&"unpinned") && !kinds.contains(&"unchecked_file"));
    home.ok(&["bundle", "verify", "export.zip", "--key", "key.pem"])
        .says("3 controls are complete, with 12 items")
        .says("Only the company says that these are all the controls");
    let keyless = home.run(&["bundle", "verify", "export.zip", "--json"]).exits(2).json();
    assert_eq!(each(&keyless["controls"], "state"), ["unchecked"; 3]);
}

#[test]
fn one_seed_draws_for_every_control_as_for_one() {
    let home = company();
    let export = exported(&home, &SAMPLE);
    let report = verify(&home, &export.zip(), &SAMPLE[..2]).exits(0).json();
    for control in &items(&report["controls"])[..2] {
        let asked = ["sample", "draw", "--control", text(&control["control_id"]), "--period", PERIOD];
        let drawn = home.json(&[&asked[..], &SAMPLE, &["--bundle", "drawn.zip"]].concat());
        assert_eq!(control["sample"], json!(each(&drawn["items"], "id")));
        let alone = &home.json(&["bundle", "verify", "drawn.zip", "--key", "key.pem"])["controls"][0];
        for name in ["control_id", "items", "deviations", "sample", "changes"] {
            assert_eq!(alone[name], control[name], "{name}");
        }
    }
    let other = ["bundle", "verify", "drawn.zip", "--key", "key.pem", "--control"];
    home.ok(&[&other[..], &["ctl-2"]].concat());
    home.run(&[&other[..], &["CTL-1"]].concat()).exits(1).says("the bundle leaves it out");
    for size in ["7", "by_frequency"] {
        let all = exported(&home, &["--seed", "dіce", "--size", size, "--control", "ctl-2", "--control", "CTL-2"]);
        assert_eq!(entries(&all, "CTL-2"), [1, 2, 3, 4, 5, 6]);
        verify(&home, &all.zip(), &["--control", "CTL-2"]).exits(0).says("U+0456");
    }
    let quarter =
        ["bundle", "export", "--period", "2026-Q1", "--output", "q.zip", "--seed", "s", "--size", "by_frequency"];
    assert_eq!(items(&home.json(&quarter)["controls"][0]["sample"]).len(), 25);
}

#[test]
fn a_checkpoint_freezes_every_control() {
    let home = company();
    home.emit(&plain("CTL-1", "2026-01-05T06:00:00Z", &["fail"]), &[]);
    home.register("CTL-NEW", json!({}));
    home.write("later", home.ok(&["checkpoint"]).stdout);
    let export = exported(&home, &["--checkpoint", "kept"]);
    let report = verify(&home, &export.zip(), &["--against", "later"]).exits(0).json();
    assert_eq!(each(&report["controls"], "control_id"), ["CTL-1", "CTL-2", "CTL-SECRET"]);
    let alone = home.json(&["population", "--control", "CTL-1", "--period", PERIOD, "--checkpoint", "kept"]);
    assert_eq!(report["populations"][0]["freeze"], alone["freeze"]);
    assert!(each(&report["cautions"], "kind").contains(&"sealed_since"));
    exporting(&home, &["--checkpoint", "kept", "--control", "CTL-NEW"]).exits(2).says("did not exist");
}

#[test]
fn a_damaged_control_is_marked_and_stops_no_other() {
    let home = company();
    edit(&home.objects("_logs/control/ctl-1/entries")[3], "ledger", "ladder");
    fs::remove_dir_all(home.path("archive/_logs/control/ctl-secret")).unwrap();
    exporting(&home, &[]).exits(1).says("CTL-1 is marked as damaged").says("CTL-SECRET is marked as damaged");
    let report = verify(&home, &fs::read(home.path("export.zip")).unwrap(), &[]).exits(1).json();
    assert_eq!(each(&report["findings"], "kind"), ["damaged"; 2]);
    assert_eq!(each(&report["controls"], "state"), ["findings", "intact", "findings"]);
    assert_eq!([&report["controls"][0]["items"], &report["controls"][1]["items"]], [&Value::Null, &json!(6)]);

    home.objects("_manifests/ctl-2").iter().for_each(|it| fs::remove_file(it).unwrap());
    exporting(&home, &["--control", "CTL-2"]).exits(1).says("the files of 3 entries are not as sealed");
    verify(&home, &fs::read(home.path("export.zip")).unwrap(), &[]).exits(1).says("controls/CTL-2/evidence/5/manifest");
}

#[test]
fn a_refused_export_leaves_the_last_one_alone() {
    let home = company();
    home.write("export.zip", "earlier");
    home.write("foreign", Home::new().ok(&["checkpoint"]).stdout);
    let before = crate::support::files_in(home.path("")).len();
    let cases: [(&[&str], _); 7] = [
        (&["--seed", "s"], "both a seed and a size"),
        (&["--size", "3"], "both a seed and a size"),
        (&["--seed", " ", "--size", "3"], "one line of text"),
        (&["--seed", "s", "--size", "0"], "not a sample's size"),
        (&["--control", "CTL-9"], "no control CTL-9"),
        (&["--checkpoint", "foreign"], "this archive's catalog"),
        (&["--against", "foreign"], "this archive's catalog"),
    ];
    for (flags, words) in cases {
        exporting(&home, flags).exits(2).says(words);
    }
    assert_eq!(crate::support::files_in(home.path("")).len(), before);
    assert_eq!(fs::read(home.path("export.zip")).unwrap(), b"earlier");
    home.run(&["bundle", "export", "--period", PERIOD, "--output", "no/such.zip"]).exits(2).says("cannot write");
    exporting(&Home::new(), &[]).exits(2).says("no control to export");
}

#[test]
fn the_verifier_is_the_same_everywhere_and_names_its_digest() {
    let (home, desk) = (company(), Home::empty());
    let printed = desk.ok(&["bundle", "verifier"]);
    let digest = Digest::of(&printed.stdout).to_string();
    assert!(printed.stderr.contains(&digest));
    assert_eq!(desk.json(&["bundle", "verifier"])["sha256"], digest);
    desk.ok(&["bundle", "verifier", "--output", "verify.html"]).says(&digest);
    assert_eq!(fs::read_to_string(desk.path("verify.html")).unwrap(), printed.stdout);
    assert_eq!(exported(&home, &[]).text("verify.html"), printed.stdout);
}
