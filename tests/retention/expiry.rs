//! Objects that are gone: after their sealed date, and before it.

use std::fs;

use serde_json::json;
use tickmark_archive::Clock;
use tickmark_emitter::{EmitOptions, Registry, Submission};

use super::runs_of;
use crate::{
    routes::caller::Server,
    support::{Home, each, edit, items, plain, text},
};

/// A home with a run that was sealed in 2015, and so is past its date; and that run's two records.
fn old_home() -> (Home, Vec<String>) {
    let (home, clock) = (Home::new(), Clock::default());
    clock.set("2015-03-02T07:00:00Z".parse().unwrap());
    let (emitter, file) =
        (home.emitter(None, clock.clone()), plain("CTL-OLD", "2015-03-02T06:00:00Z", &["pass", "fail"]));
    let output = tickmark_engines::read(file.to_string().as_bytes(), None).unwrap();
    let submission =
        Submission { output: Some(&output), options: &EmitOptions::default(), attached: &[], sent_by: None };
    let plan = submission.plan(&Registry::default(), clock.now()).unwrap();
    let ids = emitter.seal(&[&plan.runs[0]]).remove(0).unwrap().evidence_ids;
    home.register("CTL-OLD", json!({ "frequency": "per event", "effective_from": "2015-01-01" }));
    (home, ids)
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
fn what_is_gone_before_its_date_is_a_finding_though_an_expired_run_shares_it() {
    let (home, _) = old_home();
    let receipt = home.emit(&plain("CTL-OLD", "2015-03-03T06:00:00Z", &["pass", "fail"]), &[]);
    let (id, runs) = (text(&items(&receipt["runs"])[0]["evidence_ids"][0]), runs_of(&home, "CTL-OLD"));
    let rules = &runs[0].body.rules.key;
    assert_eq!(rules, &runs[1].body.rules.key);
    fs::remove_file(home.path("archive").join(rules)).unwrap();
    fs::remove_file(home.record_path(id)).unwrap();
    assert_eq!(home.findings(&[]), [format!("record_missing {id}"), format!("attachment_missing {rules}")]);
}
