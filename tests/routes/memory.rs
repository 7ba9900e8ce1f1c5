//! What a server remembers from one request to the next never outlives the truth.

use std::{fs, thread};

use serde_json::json;

use super::{
    Sealed,
    caller::{Server, trail},
};
use crate::support::{Home, edit, hour, plain, text};

#[test]
fn search_follows_a_change_of_owner_and_a_new_control() {
    let Sealed { home, a_july, b_july, .. } = Sealed::new();
    let server = Server::start(&home, &["--only", "portal"]);
    let (owner, auditor) = (server.caller(&home, "owner", &[]), server.caller(&home, "auditor", &["--period", "2026"]));
    for _ in 0..2 {
        owner.get("/search").is(200).says(&a_july).hides("ctl-b");
        auditor.get("/search").is(200).says(&a_july).says(&b_july);
    }
    home.register("CTL-A", json!({ "owner": "other@example.org" }));
    home.register("CTL-B", json!({}));
    // Without the new definition's file the log seems not to have grown.
    fs::remove_file(home.path("archive/_logs/control/ctl-a/entries/000000000003.json")).unwrap();
    owner.get("/search").is(200).says(&b_july).hides("ctl-a");
    let new = home.emit(&plain("CTL-C", "2026-07-02T06:00:00Z", &["pass"]), &[]);
    auditor.get("/search").is(200).says(text(&new["runs"][0]["evidence_ids"][0]));
}

#[test]
fn each_grant_keeps_its_own_period() {
    let Sealed { home, a_june, a_july, .. } = Sealed::new();
    let server = Server::start(&home, &["--only", "portal"]);
    let [second, third] = ["2026-Q2", "2026-Q3"].map(|it| server.caller(&home, "auditor", &["--period", it]));
    for _ in 0..2 {
        for (auditor, own, other) in [(&second, &a_june, &a_july), (&third, &a_july, &a_june)] {
            auditor.get("/search?period=2026").is(200).says(own).hides(other);
            auditor.get(&format!("/records/{own}")).is(200);
            auditor.get(&format!("/records/{other}")).is(404);
        }
    }
}

#[test]
fn a_record_that_was_shown_is_read_and_checked_again() {
    let home = Home::new();
    home.register("CTL-A", json!({ "frequency": "hourly" }));
    for n in 0..260 {
        home.write(&format!("runs/{n:03}.json"), plain("CTL-A", &hour(n), &["pass"]).to_string());
    }
    let sealed = home.json(&["emit", home.path("runs").to_str().unwrap()]);
    let id = text(&sealed["runs"][254]["evidence_ids"][0]);
    let server = Server::start(&home, &["--only", "portal"]);
    let auditor = server.caller(&home, "auditor", &[]);
    let (record, damaged) = (format!("/records/{id}"), "finds the archive damaged");
    let log = home.path("archive/_logs/control/ctl-a");
    let checkpoint = home.objects("_logs/control/ctl-a/checkpoints").into_iter().min().unwrap();
    let signature = fs::read_to_string(&checkpoint).unwrap().split("— ").nth(1).unwrap().to_owned();
    let signature = &signature.split(' ').nth(1).unwrap()[20..40];
    for (page, file, from, to) in [
        (record.as_str(), home.record_path(id), "\"pass\"", "\"fail\""),
        ("/controls/CTL-A/runs/255", log.join("entries/000000000255.json"), "ledger", "ledgar"),
        (&record, log.join("entries/000000000000.json"), "Fares", "Fairs"),
        (&record, checkpoint, signature, &"A".repeat(20)),
    ] {
        auditor.get(page).is(200).hides(damaged);
        let before = fs::read(&file).unwrap();
        edit(&file, from, to);
        auditor.get(page).says(damaged);
        fs::write(&file, before).unwrap();
    }

    // The last run of a full tile, and a rival that is sealed after it was shown.
    let run = "/api/v1/controls/CTL-A/runs/255";
    let shown = auditor.json(run);
    assert_eq!(shown["conflicts_with"], json!([]));
    home.emit(&plain("CTL-A", &hour(254), &["fail"]), &["--run-id", text(&shown["run_id"])]);
    assert_eq!(auditor.json(run)["conflicts_with"], json!([261]));
    assert_eq!(auditor.json("/api/v1/controls/CTL-A/runs/261")["conflicts_with"], json!([255]));

    let proof = auditor.json(&format!("/api/v1/evidence/{id}/proof"));
    let (archive, name) = (home.emitter(None, Default::default()).vault, "control/ctl-a".parse().unwrap());
    let inclusion = archive.view(&name).unwrap().unwrap().log.inclusion_proof(255).unwrap();
    assert_eq!(proof["inclusion"], json!(inclusion.unwrap()));
}

#[test]
fn browsers_keep_only_this_releases_scripts() {
    let Sealed { home, a_july, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let page = server.caller(&home, "auditor", &[]).get(&format!("/records/{a_july}")).is(200);
    assert_eq!(page.header("cache-control"), "no-store");
    let html = page.text();
    let script = html.split('"').find(|it| it.ends_with("/portal/evidence.js")).unwrap();
    let caching = |path: &str| server.stranger().get(path).is(200).says("import").header("cache-control").to_owned();
    assert!(caching(script).contains("immutable"));
    for other in ["/assets/portal/evidence.js", "/assets/0123456789abcdef/portal/evidence.js"] {
        assert_eq!(caching(other), "no-store");
    }
    server.stranger().get("/assets/0123456789abcdef/portal/evidence.js").says("outdated.js").hides("checkRun");
}

#[test]
fn a_crowd_that_takes_turns_is_in_the_trail_before_it_is_answered() {
    let Sealed { home, a_july, .. } = Sealed::new();
    let server = Server::start(&home, &["--only", "portal"]);
    let (auditor, record) = (server.caller(&home, "auditor", &[]), format!("/records/{a_july}"));
    thread::scope(|scope| {
        for path in [record.as_str(), "/search"].repeat(30) {
            let (auditor, id) = (&auditor, &a_july);
            scope.spawn(move || drop(auditor.get(path).is(200).says(id)));
        }
    });
    assert_eq!(trail(&home).len(), 60);
    fs::remove_dir_all(home.path("archive/_trail")).unwrap();
    home.write("archive/_trail", "no folder");
    for path in [record.as_str(), "/search"] {
        auditor.get(path).is(503).says("cannot be written to the trail").hides(&a_july);
    }
}
