//! What both verifiers make of a real witness's cosignatures.

use std::fs;

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::{LogName, Time, witness::Cosigned};

use super::{Witness, answers::doctored, company::Company, sealed, send, standing};
use crate::{
    bundle::{self, Bundle},
    support::{Home, Ran, each, items, text},
};

/// With a sample of all of `CTL-1`'s items in a period, and an export of them.
pub struct Auditor<'a> {
    home: &'a Home,
    sample: Vec<u8>,
    export: Vec<u8>,
}

impl<'a> Auditor<'a> {
    pub fn of(home: &'a Home, period: &str) -> Self {
        let which = ["--control", "CTL-1", "--period", period];
        let size = items(&home.json(&[&["population"], &which[..]].concat())["items"]).len().to_string();
        home.ok(&[&["sample", "draw", "--seed", "s", "--size", &size, "--bundle", "sample.zip"], &which[..]].concat());
        home.ok(&[&["bundle", "export", "--output", "export.zip"], &which[..]].concat());
        let [sample, export] = ["sample.zip", "export.zip"].map(|name| fs::read(home.path(name)).unwrap());
        Self { home, sample, export }
    }

    /// Of the sample. Both verifiers must agree on it, and end alike on the export.
    #[track_caller]
    fn verify(&self, pins: &[&str]) -> Ran {
        let ran = bundle::verify(self.home, &self.sample, &[pins, &["--json"]].concat());
        let export = bundle::period::verify(self.home, &self.export, pins).exits(ran.status);
        if ran.status == 0 {
            assert_eq!(cautions(&export.json()), cautions(&ran.json()));
        }
        ran
    }

    /// With its items in the order of time.
    #[track_caller]
    pub fn report(&self, pins: &[&str]) -> Value {
        let mut report = self.verify(pins).exits(0).json();
        report["items"].as_array_mut().unwrap().sort_by_key(|it| it["id"].to_string());
        report
    }
}

/// Each as its kind and count.
fn cautions(report: &Value) -> Vec<String> {
    items(&report["cautions"]).iter().map(|it| format!("{} {}", text(&it["kind"]), it["count"])).collect()
}

/// Who witnessed each item.
fn witnessed(report: &Value) -> Vec<String> {
    let names =
        |it: &Value| it["witnessed"]["by"].as_array().into_iter().flatten().map(text).collect::<Vec<_>>().join(" ");
    items(&report["items"]).iter().map(names).collect()
}

fn line(home: &Home) -> String {
    text(&home.json(&["witness", "list"])["trust"]).into()
}

/// Has run yesterday under this witness's eyes.
fn witnessed_company(witness: &mut Witness) -> Company {
    let company = Company::new();
    witness.join(&company.home);
    company.run_on(1, "pass");
    company.checkpoint();
    company
}

#[test]
fn one_line_pins_all_and_leaves_an_honest_company_no_caution() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let began = Clock::default().now();
    let company = witnessed_company(&mut witness);
    let (home, line) = (&company.home, line(&company.home));
    let auditor = Auditor::of(home, &company.last_days(1));
    let report = auditor.report(&["--trust", &line]);
    assert_eq!((cautions(&report), witnessed(&report)), (vec![], vec![witness.name.clone()]));
    let at: Time = text(&report["items"][0]["witnessed"]["at"]).parse().unwrap();
    assert!(began <= at && at <= Clock::default().now());
    assert!(report["notes"].to_string().contains("witnessed by witness.example."), "{report}");

    let wrapped = format!("https://portal.example/trust#{}\n  {}", &line[..50], &line[50..]);
    home.ok(&["bundle", "verify", "sample.zip", "--trust", &wrapped])
        .says("Intact")
        .says("witnessed by witness.example");
    assert_eq!(cautions(&auditor.report(&["--witness", &witness.key])), ["archive_name 1"]);
    // What the bundle says of its own witnesses counts for nothing.
    let report = auditor.report(&[]);
    assert_eq!((cautions(&report), witnessed(&report)), (vec!["unpinned 1".into()], vec![String::new()]));

    // A second name gets a second history, even from her own witness.
    let pins = ["--witness", &witness.key, "--archive", "tickmark/the-first"];
    let report = auditor.verify(&pins).exits(1).says("not tickmark/the-first, which you gave").json();
    assert_eq!(each(&report["findings"], "kind"), ["key"]);
    assert!(witnessed(&report).iter().all(String::is_empty), "{report}");

    let ours = home.json(&["witness", "log"]);
    for (pins, why) in [
        (["--witness", text(&ours["key"])], "a log's key"),
        (["--witness", &witness.key.replace("witness.example", "witness.exampel")], "miscopied"),
        (["--trust", &format!("{line}&quorum=2")], "no quorum"),
        (["--trust", &format!("{line}&witness={}", witness.key)], "given twice"),
        (["--trust", &line.replace("witness=", "witnes=")], "unknown"),
    ] {
        bundle::verify(home, &auditor.sample, &pins).exits(2).says(why);
    }
}

#[test]
fn a_rotation_needs_no_word_with_the_witness() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let company = Company::new();
    let home = &company.home;
    witness.join(home);
    let (log, line) = (home.json(&["witness", "log"]), line(home));
    company.hours_ago(20);
    home.ok(&["keys", "rotate"]);
    company.run_on(1, "pass");
    home.ok(&["keys", "rotate"]);
    assert!(company.checkpoint().contains("— witness.example "));
    assert_eq!(home.json(&["witness", "log"]), log);
    let report = Auditor::of(home, &company.last_days(1)).report(&["--trust", &line]);
    assert_eq!((cautions(&report), witnessed(&report)), (vec![], vec![witness.name.clone()]));
    home.ok(&["verify"]);
}

#[test]
fn runs_go_on_while_a_witness_is_away_for_a_week_and_are_then_witnessed_late() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let company = Company::new();
    let (home, week) = (&company.home, company.last_days(7));
    witness.join(home);
    witness.stop();
    for days_ago in [7, 6, 5, 3, 2, 1] {
        company.run_on(days_ago, "pass");
    }
    assert!(!company.checkpoint().contains("witness.example"));
    assert_eq!(send(home), ["unanswered"]);
    let pins = ["--trust", &line(home)];
    let report = Auditor::of(home, &week).report(&pins);
    assert_eq!(cautions(&report), ["unpinned 7", "unwitnessed 1"]);
    assert_eq!(witnessed(&report), [""; 7]);

    witness.resume();
    assert_eq!(send(home), ["cosigned"]);
    let auditor = Auditor::of(home, &week);
    let report = auditor.report(&pins);
    // Not the missed day, which has no sealing, nor yesterday.
    assert_eq!(cautions(&report), ["sealed_late 5"]);
    assert_eq!(witnessed(&report), ["witness.example"; 7]);
    assert_eq!(cautions(&auditor.report(&[])), ["unpinned 7"]);
    assert!(sealed(home, "refusal").is_empty());
}

#[test]
fn a_quorum_decides_what_is_witnessed() {
    let (Some(mut first), Some(mut second)) = (Witness::start("a.example"), Witness::start("b.example")) else {
        return;
    };
    let company = Company::new();
    let home = &company.home;
    first.join(home);
    second.join(home);
    second.stop();
    company.run_on(1, "pass");
    company.checkpoint();
    assert_eq!(send(home), ["cosigned", "unanswered"]);
    let (log, line) = (home.json(&["witness", "log"]), line(home));
    let policy = |name: &str, quorum: &str| {
        let (log, a, b) = (text(&log["key"]), &first.key, &second.key);
        home.write(
            name,
            format!("\u{feff}# Ours\r\nlog {log}\r\nwitness A {a} https://a.example\r\nwitness B {b}\r\n{quorum}\r\n"),
        )
    };
    let (any, all) =
        (policy("any", "group G any A B\r\nquorum G"), policy("all", "group H 1 B\ngroup G 2 A H\nquorum G"));
    let (only_second, none) = (policy("second", "quorum B"), policy("none", "quorum none"));

    let auditor = Auditor::of(home, &company.last_days(1));
    for pins in [["--witness", &any], ["--trust", &format!("{line}&quorum=1")]] {
        let report = auditor.report(&pins);
        assert_eq!((cautions(&report), witnessed(&report)), (vec![], vec![first.name.clone()]));
    }
    let both = ["--witness", &first.key, "--witness", &second.key];
    for pins in [&["--witness", &all][..], &["--witness", &only_second], &["--trust", &line], &both] {
        let report = auditor.report(pins);
        assert!(witnessed(&report) == [""] && cautions(&report)[..2] == ["unpinned 1", "unwitnessed 1"], "{report}");
    }
    bundle::verify(home, &auditor.sample, &["--witness", &none]).exits(2).says("no witness");

    second.resume();
    assert_eq!(send(home), ["cosigned"; 2]);
    let report = Auditor::of(home, &company.last_days(1)).report(&["--witness", &all]);
    assert_eq!((cautions(&report), witnessed(&report)), (vec![], vec!["a.example b.example".into()]));
}

/// A backup of before yesterday's failure, which the witness has seen; and the note that it cosigned.
fn backup_of_before_a_failure(witness: &mut Witness) -> (Company, Company, String) {
    let company = Company::new();
    witness.join(&company.home);
    company.run_on(2, "pass");
    let backup = company.copy();
    company.run_on(1, "fail");
    let note = company.checkpoint();
    (company, backup, note)
}

/// The backup, with a pass in place of the failure, and heads that no witness was sent.
fn continued(backup: &Company, witness: &mut Witness) -> Company {
    let restored = backup.copy();
    witness.stop();
    restored.run_on(1, "pass");
    restored.hours_ago(0);
    witness.resume();
    restored
}

fn catalog_size(home: &Home) -> u64 {
    home.objects("_logs/catalog/entries").len() as u64
}

#[test]
fn a_backup_that_is_continued_differently_is_refused_at_any_size() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let (company, backup, _) = backup_of_before_a_failure(&mut witness);
    let theirs = standing(&company.home)["size"].as_u64().unwrap();
    for size in [theirs - 1, theirs, theirs + 1] {
        let restored = continued(&backup, &mut witness);
        let home = &restored.home;
        while catalog_size(home) < size {
            home.emitter(None, Clock::default()).seal_heads().unwrap();
        }
        assert_eq!(send(home), ["refused"]);
        // It does not grow out of it, and is sealed once.
        for _ in 0..3 {
            assert!(!home.run(&["checkpoint"]).exits(1).says("another history").stdout.contains("witness.example"));
        }
        assert_eq!(sealed(home, "refusal"), [json!({ "witness": witness.key, "size": size, "theirs": theirs })]);
        if size == theirs {
            // An old cosignature that is sealed again lifts nothing.
            let vault = home.emitter(None, Clock::default()).vault;
            let old = vault.catalog().unwrap().cosigned().unwrap().remove(0).body;
            vault.append_one(&tickmark_evidence::LogName::Catalog, &old).unwrap();
            assert!(standing(home)["refused_at"].is_string());
            assert!(home.findings(&[])[0].starts_with("witness_refused"));
            let (auditor, pins) = (Auditor::of(home, &company.last_days(2)), ["--json", "--trust", &line(home)]);
            let mut silent = Bundle::unzip(&auditor.sample);
            silent.edit_json("proofs/1.json", |proof| {
                let opened = proof["anchor"]["catalog"]["opened"].as_object_mut().unwrap();
                opened.retain(|_, it| !text(&it["body"]).contains("theirs"));
            });
            bundle::verify(home, &silent.zip(), &pins).exits(1).says("it was withheld");
            let report = auditor.report(&pins[1..]);
            assert_eq!(witnessed(&report), ["witness.example", ""]);
            assert_eq!(cautions(&report)[..3], ["unpinned 1", "unwitnessed 1", "unwitnessed 1"]);
            assert!(text(&report["cautions"][2]["detail"]).contains("witness.example refused this archive"));
            restored.run_at(0, "pass");
        }
    }
    assert!(company.checkpoint().contains("— witness.example "));
}

#[test]
fn a_company_that_hides_the_refusal_is_no_more_witnessed() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let (company, backup, theirs) = backup_of_before_a_failure(&mut witness);
    let (restored, period) = (continued(&backup, &mut witness), company.last_days(2));
    let pins = ["--trust", &line(&company.home)];
    restored.home.ok(&["witness", "remove", &witness.name]);
    let ours = restored.checkpoint();
    let report = Auditor::of(&restored.home, &period).report(&pins);
    assert_eq!(witnessed(&report), ["witness.example", ""]);
    assert_eq!(cautions(&report)[..2], ["unpinned 1", "unwitnessed 1"]);

    // The company holds the log's key, and so can seal any note that it likes.
    let (body, cosignature) = theirs.split_at(theirs.rfind("— ").unwrap());
    for (note, why) in [
        (theirs.clone(), "witness.example cosigned another history"),
        (format!("{ours}{cosignature}"), "the cosignature of witness.example is not valid"),
        (format!("{body}{}", doctored(cosignature, 10)), "the cosignature of witness.example is not valid"),
    ] {
        let forged = restored.copy();
        let vault = forged.home.emitter(None, Clock::default()).vault;
        vault.append_one(&LogName::Catalog, &Cosigned { checkpoint: note.parse().unwrap() }).unwrap();
        let report = Auditor::of(&forged.home, &period).verify(&pins).exits(1).says(why).json();
        assert!(witnessed(&report).iter().all(String::is_empty), "{report}");
    }
}

#[test]
fn a_cosignature_that_is_changed_in_a_bundle_fails_and_one_that_is_withheld_confirms_nothing() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let company = witnessed_company(&mut witness);
    let (home, pins) = (&company.home, ["--json", "--trust", &line(&company.home)]);
    let drawn = Bundle::unzip(&Auditor::of(home, &company.last_days(1)).sample);
    let changed = |change: fn(&mut Value) -> bool| {
        let mut bundle = drawn.clone();
        bundle.edit_json("proofs/1.json", |proof| {
            let opened = proof["anchor"]["catalog"]["opened"].as_object_mut().unwrap();
            opened.retain(|_, it| !text(&it["body"]).contains("— witness.example") || change(&mut it["body"]));
        });
        bundle::verify(home, &bundle.zip(), &pins)
    };
    assert_eq!(cautions(&changed(|_| false).exits(0).json()), ["unpinned 1", "unwitnessed 1"]);
    let redate = |body: &mut Value| {
        let mut cosigned: Value = serde_json::from_str(text(body)).unwrap();
        cosigned["checkpoint"] = doctored(text(&cosigned["checkpoint"]), 9).into();
        *body = cosigned.to_string().into();
        true
    };
    changed(redate).exits(1).says("catalog entry");
}
