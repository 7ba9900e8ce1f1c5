//! Objects that are gone: after their sealed date, and before it.

use std::fs;

use serde_json::json;
use tickmark_archive::Clock;
use tickmark_emitter::{EmitOptions, Registry, Submission};
use tickmark_evidence::{Digest, LogName, retention::Hold};

use super::runs_of;
use crate::{
    bundle::{Bundle, period::verify},
    format::independently,
    routes::caller::Server,
    support::{Home, each, edit, items, plain, text},
};

/// A home with a run that was sealed in 2015, and so is past its date; and that run's two records.
fn old_home() -> (Home, Vec<String>) {
    let home = Home::new();
    let ids = seal_in_2015(&home);
    home.register("CTL-OLD", json!({ "frequency": "per event", "effective_from": "2015-01-01" }));
    (home, ids)
}

pub fn seal_in_2015(home: &Home) -> Vec<String> {
    let clock = Clock::default();
    clock.set("2015-03-02T07:00:00Z".parse().unwrap());
    let (emitter, file) =
        (home.emitter(None, clock.clone()), plain("CTL-OLD", "2015-03-02T06:00:00Z", &["pass", "fail"]));
    let output = tickmark_engines::read(file.to_string().as_bytes(), None).unwrap();
    let submission =
        Submission { output: Some(&output), options: &EmitOptions::default(), attached: &[], sent_by: None };
    let plan = submission.plan(&Registry::default(), clock.now()).unwrap();
    emitter.seal(&[&plan.runs[0]]).remove(0).unwrap().evidence_ids
}

#[test]
fn what_is_gone_after_its_date_has_expired_and_is_never_verified() {
    let (home, ids) = old_home();
    fs::remove_file(home.record_path(&ids[1])).unwrap();
    let report = home.json(&["verify"]);
    assert_eq!([&report["records"], &report["expired"], &report["findings"]], [&json!(1), &json!(1), &json!([])]);
    home.ok(&["reindex"]);
    home.ok(&["verify"]).says("expired: 1 object");

    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    auditor.get(&format!("/api/v1/evidence/{}", ids[1])).is(410).says("kept until 2022-03-02");
    auditor.get(&format!("/records/{}", ids[1])).is(200).says("This record has expired").hides("damaged");
    assert_eq!(auditor.json(&format!("/api/v1/evidence/{}/proof", ids[1]))["server_doubt"]["state"], "unchecked");
    auditor.get(&format!("/api/v1/evidence/{}", ids[0])).is(200);
    auditor.get("/controls/CTL-OLD/follow-ups?period=2015").is(200);

    home.ok(&[
        "sample",
        "draw",
        "--control",
        "CTL-OLD",
        "--period",
        "2015",
        "--seed",
        "s",
        "--size",
        "1",
        "--bundle",
        "b.zip",
    ]);
    let key = home.json(&["keys", "export"])["fingerprint"].take();
    let bundle = home.run(&["bundle", "verify", "b.zip", "--key", text(&key), "--json"]).exits(2).json();
    assert_eq!([&bundle["findings"], &bundle["items"][0]["authentic"]], [&json!([]), &json!(null)]);
    assert!(each(&bundle["unchecked"], "detail")[0].starts_with("it has expired"), "{bundle}");

    // A change is a finding at any age.
    edit(home.record_path(&ids[0]), "\"pass\"", "\"fail\"");
    assert!(home.findings(&[]).contains(&format!("record_changed {}", ids[0])));
    auditor.get("/controls/CTL-OLD/runs/0").is(200).says("damaged");

    ["_manifests", "_attachments", "unassigned"]
        .iter()
        .for_each(|it| fs::remove_dir_all(home.path("archive").join(it)).unwrap());
    assert_eq!(home.json(&["verify"])["records"], 0);
    auditor.get("/controls/CTL-OLD/runs/0").is(200).says("This run has expired");
    auditor.get("/api/v1/controls/CTL-OLD/population?period=2015").is(410);
    auditor.get("/controls?period=2015").is(200).says("expired").hides("damaged");
}

#[test]
fn an_export_whose_rule_set_has_expired_could_not_be_checked_and_one_that_lost_it_fails() {
    let (home, _) = old_home();
    home.write("key.pem", home.ok(&["keys", "export"]).stdout);
    let export = |period: &str, status| {
        let flags = ["bundle", "export", "--period", period, "--control", "CTL-OLD", "--output", "e.zip"];
        (home.run(&flags).exits(status), fs::read(home.path("e.zip")).unwrap())
    };
    home.emit(&plain("CTL-OLD", "2016-03-03T06:00:00Z", &["pass"]), &[]);
    let rules = Vec::from_iter(runs_of(&home, "CTL-OLD").into_iter().map(|it| it.body.rules));

    // The same proof with a run that is still kept.
    let mut young = Bundle::unzip(&export("2016", 0).1);
    let digest = rules[1].sha256.to_string();
    young.edit_json("controls/CTL-OLD/proof.json", |proof| proof["rule_sets"][&digest] = json!("missing"));
    verify(&home, &young.zip(), &[]).exits(1).says("it is missing from the archive");

    fs::remove_file(home.path("archive").join(&rules[0].key)).unwrap();
    let (said, zip) = export("2015", 0);
    said.says("a rule set has expired");
    let report = verify(&home, &zip, &[]).exits(2).json();
    assert_eq!([&report["findings"], &report["controls"][0]["state"]], [&json!([]), &json!("unchecked")]);
    assert!(each(&report["unchecked"], "detail")[0].contains("it has expired"), "{report}");

    fs::remove_file(home.path("archive").join(&rules[1].key)).unwrap();
    verify(&home, &export("2016", 1).1, &[]).exits(1).says("damaged");
}

#[test]
fn what_is_gone_before_its_date_is_a_finding_though_an_expired_run_shares_it() {
    let (home, _) = old_home();
    let receipt = home.emit(&plain("CTL-OLD", "2015-03-03T06:00:00Z", &["pass", "fail"]), &[]);
    let (id, runs) = (text(&items(&receipt["runs"])[0]["evidence_ids"][0]), runs_of(&home, "CTL-OLD"));
    let rules = &runs[0].body.rules.key;
    assert_eq!(rules, &runs[1].body.rules.key);
    home.write("key.pem", home.ok(&["keys", "export"]).stdout);
    home.ok(&["bundle", "export", "--period", "2015", "--control", "CTL-OLD", "--output", "e.zip"]);
    let (mut export, digest) = (Bundle::unzip(&fs::read(home.path("e.zip")).unwrap()), runs[0].body.rules.sha256);
    export.edit_json("controls/CTL-OLD/proof.json", |it| it["rule_sets"][digest.to_string()] = json!("missing"));
    verify(&home, &export.zip(), &[]).exits(1).says("it is missing from the archive");

    fs::remove_file(home.path("archive").join(rules)).unwrap();
    fs::remove_file(home.record_path(id)).unwrap();
    assert_eq!(home.findings(&[]), [format!("record_missing {id}"), format!("attachment_missing {rules}")]);
}

#[test]
fn a_run_under_a_legal_hold_has_not_expired() {
    let (home, ids) = old_home();
    fs::remove_file(home.record_path(&ids[1])).unwrap();
    let vault = home.emitter(None, Clock::default()).vault;
    let hold = |control: &str, period: Option<&str>, released| {
        let (controls, period) = (vec![control.parse().unwrap()], period.map(|it| it.parse().unwrap()));
        let hold =
            Hold { name: "m".into(), controls, period, released, by: "c@example.org".into(), reason: "r".into() };
        vault.append_one(&LogName::Catalog, &hold).unwrap();
    };
    for (control, period) in [("CTL-OTHER", None), ("CTL-OLD", Some("2016"))] {
        hold(control, period, false);
        assert_eq!(home.json(&["verify"])["expired"], 1);
    }
    for (period, status) in [(Some("2015"), 2), (None, 1)] {
        hold("CTL-OLD", period, false);
        assert_eq!(home.findings(&[]), [format!("record_missing {}", ids[1])]);
        independently(&home).exits(status);
    }

    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    auditor.get(&format!("/records/{}", ids[1])).is(200).says("damaged").hides("has expired");
    assert_eq!(auditor.json(&format!("/api/v1/evidence/{}/proof", ids[1]))["held"], true);
    let draw = ["sample", "draw", "--control", "CTL-OLD", "--period", "2015", "--seed", "s", "--size", "1"];
    home.run(&[&draw[..], &["--bundle", "b.zip"]].concat());
    let key = home.json(&["keys", "export"])["fingerprint"].take();
    home.run(&["bundle", "verify", "b.zip", "--key", text(&key)]).exits(1);

    hold("CTL-OLD", None, true);
    assert_eq!(home.json(&["verify"])["expired"], 1);
    independently(&home).exits(0);
}

#[test]
fn neither_a_clock_set_back_nor_a_date_in_the_past_excuses_a_loss() {
    let home = Home::new();
    home.register("CTL-OLD", json!({ "frequency": "per event", "effective_from": "2015-01-01" }));
    seal_in_2015(&home);
    let sealed = runs_of(&home, "CTL-OLD").remove(0);
    assert_eq!(sealed.body.retention_expires, sealed.sealed_at.plus_years(7));

    let mut hollow = sealed.body;
    (hollow.identity, hollow.retention_expires) = (Digest::of("other"), hollow.time);
    hollow.manifest.key = "_manifests/never.json".into();
    let vault = home.emitter(None, Clock::default()).vault;
    vault.append_one(&LogName::Control(hollow.control_id.clone()), &hollow).unwrap();
    assert!(home.findings(&[]).contains(&"manifest_missing _manifests/never.json".into()));
    independently(&home).exits(1);
    let server = Server::start(&home, &[]);
    server.caller(&home, "auditor", &[]).get("/controls/CTL-OLD/runs/2").is(200).says("damaged").hides("has expired");
}
