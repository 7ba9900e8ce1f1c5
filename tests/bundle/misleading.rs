//! Bundles whose every signature holds, and which would still mislead.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tickmark_archive::{Error, random};
use tickmark_evidence::{Digest, entry::Entry, run::Run};

use super::{Bundle, FAILED, company, verify};
use crate::{
    format::independently,
    population::cautions::{Story, WEEK},
    support::{Home, each, items, read_json, text},
};

/// Of the story's whole week.
fn bundle_of(story: &Story, seed: &str) -> Bundle {
    let flags = ["--control", "C", "--period", WEEK, "--seed", seed, "--size", "7", "--bundle", "drawn.zip"];
    assert_ne!(story.home.run(&[&["sample", "draw"], &flags[..]].concat()).status, 2);
    story.home.write("key.pem", story.home.ok(&["keys", "export"]).stdout);
    Bundle::unzip(&fs::read(story.home.path("drawn.zip")).unwrap())
}

#[track_caller]
fn cautions(home: &Home, bundle: &Bundle, flags: &[&str]) -> Value {
    verify(home, &bundle.zip(), &[flags, &["--json"]].concat()).exits(0).json()["cautions"].clone()
}

#[test]
fn the_outside_cases_get_their_right_answers() {
    let Ok(cases) = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/samples/misleading")) else {
        return crate::reference::skip("there is no ../shared/samples/misleading");
    };
    for case in cases.map(|it| it.unwrap().path()).filter(|it| it.is_dir()) {
        let (desk, expected, kept) =
            (Home::empty(), read_json(case.join("expected.json")), case.join("checkpoint.txt"));
        desk.write("key.pem", fs::read(case.join("key.pem")).unwrap());
        let ran = verify(
            &desk,
            &fs::read(case.join("bundle.zip")).unwrap(),
            &["--against", kept.to_str().unwrap(), "--json"],
        );
        let mut found = items(&ran.json()["cautions"]).to_vec();
        found.retain(|it| it["kind"] != expected["tolerated"][0]);
        if expected["caution"].is_null() {
            assert_eq!((ran.status, found), (i32::from(expected["exit_nonzero"] == true), vec![]), "{case:?}");
        } else {
            assert_eq!((ran.status, each(&json!(found), "kind")), (0, vec![text(&expected["caution"])]), "{case:?}");
            assert!(expected["count"].is_null() || expected["count"] == found[0]["count"], "{case:?}");
        }
    }
}

#[test]
fn her_checkpoint_covers_only_what_its_heads_pin() {
    let story = Story::new();
    let early = story.days(1..=2).checkpoint("09-03T03");
    let late = story.days([3, 5, 6, 7]).checkpoint("09-10T09");
    let (home, bundle) = (&story.home, bundle_of(&story, "harbor"));
    let told = cautions(home, &bundle, &["--against", &early]);
    assert_eq!((each(&told, "kind"), &told[0]["count"]), (vec!["unpinned"], &json!(5)));
    assert_eq!(told[0]["items"][0], "C/2025-09-03T00:00:00Z");
    assert_eq!(cautions(home, &bundle, &[])[0]["count"], 7);
    assert_eq!(cautions(home, &bundle, &["--against", &late, "--against", &early]), json!([]));
    let said = verify(home, &bundle.zip(), &["--against", &early]).says("Read the 1 caution above");
    said.says("Your checkpoint pins the archive as of 2025-09-03T03:01:00Z").says("vouches for 5 of 7 items");

    let mut hollow = bundle.clone();
    hollow.edit_json("proofs/1.json", |proof| {
        drop(proof["anchor"]["pins"].as_object_mut().unwrap().remove("7").unwrap())
    });
    for flags in [&["--against", &late][..], &[]] {
        verify(home, &hollow.zip(), flags).exits(1).says("the heads of catalog entry 7 are withheld");
    }
}

#[test]
fn a_seed_that_only_looks_like_hers_is_told_and_is_a_finding_once_she_gives_hers() {
    let story = Story::new();
    let (home, kept) = (&story.home, story.days(1..=7).checkpoint("09-10T09"));
    let bundle = bundle_of(&story, "\u{441}opper\u{a0}41");
    let told = cautions(home, &bundle, &["--against", &kept]);
    assert_eq!((each(&told, "kind"), &told[0]["count"]), (vec!["seed"], &json!(2)));
    assert!(text(&told[0]["detail"]).contains("U+00A0") && text(&told[0]["detail"]).contains("U+0441"));
    let report = verify(home, &bundle.zip(), &["--seed", "copper 41", "--json"]).exits(1).json();
    assert_eq!(each(&report["findings"], "kind"), ["seed"]);
    verify(home, &bundle.zip(), &["--seed", "\u{441}opper\u{a0}41"]).exits(0).says("It has your seed");

    let mut listed = bundle.clone();
    let drawn: Value = serde_json::from_str(&bundle.text("bundle.json")).unwrap();
    listed.edit_sample(|it| {
        (it["draws"][0]["method"], it["draws"][0]["list"]) = (json!("list"), drawn["items"][0].clone())
    });
    verify(home, &listed.zip(), &[]).exits(0);
    verify(home, &listed.zip(), &["--seed", "\u{441}opper\u{a0}41"]).exits(1).says("no draw has your seed");
}

#[test]
fn files_that_nothing_proves_are_named_and_the_workbook_has_the_cautions() {
    let home = company();
    let mut bundle = Bundle::drawn(&home);
    assert!(super::workbook(&home, &bundle.zip(), &[]).contains("after 6 occurrences of this period"));
    // Earlier releases wrote the first two.
    for name in ["workpaper.xlsx", "summary.html", "Workpaper (final).xlsx"] {
        bundle.put(name, "all passed");
    }
    let told = cautions(&home, &bundle, &[]);
    let detail = "Nothing proves 3 files in this bundle: workpaper.xlsx, summary.html, Workpaper (final).xlsx.";
    assert_eq!(items(&told).last().unwrap()["detail"], detail);
}

#[test]
fn the_listing_verifies_only_as_every_spreadsheet_reads_it() {
    let home = company();
    let intact = Bundle::drawn(&home);
    let csv = intact.text("population.csv");
    let row = csv.lines().find(|line| line.starts_with(FAILED)).unwrap();
    let (passed, with) = (row.replace("fail", "pass"), |other: String| csv.replace(row, &other));
    let semicolons = csv.replace(',', ";");
    let listed = |text: &str| {
        let mut bundle = intact.clone();
        bundle.put("population.csv", text);
        bundle
    };
    for doctored in [
        with(format!("{}{}", row.replace(',', ";"), &passed[FAILED.len()..])),
        with(row.replace(',', "\t")),
        with(format!("\"{row}\"{}", &passed[FAILED.len()..])),
        with(format!("\"{row}")),
        with(row.replace(",fail,fail", &format!(",{}fail,fail", " ".repeat(80)))),
        // The row vanishes into the cell before it, or a row appears that holds none of our cells.
        csv.replace(&format!("\r\n{row}"), &format!(",\"\r\n{row},\"")),
        csv.replace(&format!("\r\n{row}"), &format!(",\u{1a}\r\n{row}")),
        format!("{csv},,,,,,,,{passed}\r\n"),
        // Split at commas, the added column reads as two of ours.
        semicolons.replacen("\r\n", ";x,status,result\r\n", 1),
        csv.replacen("\r\n", ",Status\r\n", 1),
    ] {
        let findings = listed(&doctored).findings(&home);
        assert!(
            !findings.is_empty() && findings.iter().all(|it| it.starts_with("listing")),
            "{doctored}: {findings:?}"
        );
    }
    for saved in [semicolons, csv.replace(',', "\t").replace("\r\n", "\r"), format!("\u{feff}\n,,,\n{csv},,,,,,,\n")] {
        assert_eq!(listed(&saved).findings(&home), [""; 0], "{saved}");
    }
    let noted = cautions(&home, &listed(&with(format!("{row},\"asked, \"\"why\"\"\""))), &[]);
    assert!(noted.to_string().contains("population.csv (its added columns)"), "{noted}");
}

#[test]
fn an_entry_that_sums_its_records_up_wrongly_fails_wherever_they_are_at_hand() {
    let changes: [fn(&mut Run); 2] =
        [|run| run.failing = Some(Digest::of("another check")), |run| run.inputs_hashed = 2];
    for change in changes {
        let story = Story::new();
        let (home, log) = (&story.home, "control/c".parse().unwrap());
        story.days(1..=6).at("09-07T06");
        // The honest run is sealed in a copy, whose objects the forged entry then names.
        let copy = home.copy();
        let scratch = Story { emitter: copy.emitter(None, story.emitter.vault.clock.clone()), home: copy };
        scratch.run("09-07T06", &["pass", "fail"], json!({}));
        let mut run: Run = scratch.emitter.vault.signed(&log).unwrap().unwrap().log.body(7).unwrap().body;
        for folder in ["archive/_manifests", "archive/_attachments", "archive/d"] {
            crate::support::copy_new(&scratch.home.path(folder), &home.path(folder));
        }
        change(&mut run);
        story.emitter.vault.append(&log, |_| Ok::<_, Error>(vec![Entry::new(&run, random()?, run.time)])).unwrap();

        let bundle = bundle_of(&story, "harbor");
        assert_eq!(bundle.findings(home), ["object evidence/7/"]);
        home.run(&["verify"]).exits(1).says("the log entry and the records disagree");
        independently(home).exits(1).says("its failing or inputs_hashed is wrong");
    }
}

#[test]
fn other_time_zone_rules_are_no_finding_and_no_proof() {
    let home = company();
    let mut bundle = Bundle::drawn(&home);
    bundle.edit_json("proofs/1.json", |proof| proof["offsets"][0]["seconds"] = json!(3600));
    verify(&home, &bundle.zip(), &[]).exits(2).says("disagree on the time in UTC");
}
