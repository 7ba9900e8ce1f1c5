//! `POST /api/v1/runs`.

use std::fs;

use serde_json::json;

use super::caller::Server;
use crate::support::{Home, items, plain, read_json, sample};

#[test]
fn a_body_is_sealed_once_with_its_flags() {
    let home = Home::new();
    let server = Server::start(&home, &[]);
    let sender = server.caller(&home, "emitter", &[]);
    let body = plain("CTL-X", "2026-07-01T06:00:00Z", &["pass", "fail"]).to_string();
    let path = "/api/v1/runs?control=ctl-a&git-sha=abc123&for=2026-07-01T07:00:00+02:00";
    assert_eq!(items(&sender.post(&format!("{path}&dry_run"), &body).is(200).json()["checks"]).len(), 2);
    assert_eq!(home.records().len(), 0);
    let receipt = sender.post(path, &body).is(201).json();
    let record = &home.records_of(&receipt)[0];
    assert_eq!(
        json!([record["control_id"], record["engine"]["git_sha"], record["scheduled_for"]]),
        json!(["CTL-A", "abc123", "2026-07-01T05:00:00Z"])
    );
    assert_eq!(sender.post(path, &body).is(200).json()["runs"][0]["new"], false);
    assert_eq!(home.records().len(), 2);
    let crash = sender.post("/api/v1/runs?control=CTL-A&error=out+of+memory&source=ledger", "").is(201).json();
    assert_eq!(crash["runs"][0]["result"], "exception");
}

#[test]
fn multipart_carries_the_manifest_and_attachments() {
    let home = Home::new();
    let server = Server::start(&home, &[]);
    let folder =
        crate::support::files_in(sample("dbt")).into_iter().find(|path| path.ends_with("manifest.json")).unwrap();
    let [results, manifest] =
        ["run_results.json", "manifest.json"].map(|name| fs::read(folder.with_file_name(name)).unwrap());
    let large = vec![b'x'; 3 << 20];
    let fields = [
        ("file", Some("run_results.json"), &results[..]),
        ("manifest", Some("manifest.json"), &manifest),
        ("attach", Some("../rules é.sql"), &large),
        ("control", None, b"CTL-A"),
    ];
    let receipt = server.caller(&home, "emitter", &[]).post_multipart("/api/v1/runs", &fields).is(201).json();
    assert!(home.records_of(&receipt).iter().any(|record| record["input_state"]["dataset_fqn"].is_string()));
    let auditor = server.caller(&home, "auditor", &[]);
    let last = items(&auditor.json("/api/v1/controls/CTL-A/runs/0")["attachments"]).len() - 1;
    let download = auditor.get(&format!("/api/v1/controls/CTL-A/runs/0/attachments/{last}")).is(200);
    assert_eq!(
        download.header("content-disposition"),
        "attachment; filename=\"rules__.sql\"; filename*=UTF-8''rules%20%C3%A9%2Esql"
    );
    assert_eq!((download.header("content-type"), &download.bytes), ("application/octet-stream", &large));
    let manifest = home.objects("").into_iter().find(|path| path.to_string_lossy().contains("manifests")).unwrap();
    assert_eq!(read_json(manifest)["sent_by"], "emitter@example.org");
}

#[test]
fn bad_input_is_named_and_seals_nothing() {
    let home = Home::new();
    let server = Server::start(&home, &[]);
    let sender = server.caller(&home, "emitter", &["--control", "CTL-A"]);
    let good = plain("CTL-A", "2026-07-01T06:00:00Z", &["pass"]).to_string();
    sender.post("/api/v1/runs", "").is(422).says("empty");
    sender.post("/api/v1/runs", "a,b\n1,2\n").is(422).says("the request's body");
    sender
        .post_multipart("/api/v1/runs", &[("file", Some("cut.json"), &good.as_bytes()[..40])])
        .is(422)
        .says("cut.json");
    sender.post("/api/v1/runs", good.replace("2026", "2199")).is(422).says("in the future");
    sender.post("/api/v1/runs?contorl=CTL-A", &good).is(400).says("contorl");
    sender.post("/api/v1/runs?control=CTL-B", &good).is(403).says("CTL-B");
    sender.with("content-type", "multipart/form-data; boundary=x").post("/api/v1/runs", &good).is(400);
    assert_eq!(home.records().len(), 0);
}

#[test]
fn a_run_of_another_control_is_refused_and_not_sealed_as_unassigned() {
    let home = Home::new();
    home.register("CTL-A", json!({ "match": [{ "source": "ledger" }] }));
    let server = Server::start(&home, &[]);
    let mut run = plain("", "2026-07-01T06:00:00Z", &["fail"]);
    run["checks"][0].as_object_mut().unwrap().remove("control_id");
    server
        .caller(&home, "emitter", &["--control", "CTL-B"])
        .post("/api/v1/runs", run.to_string())
        .is(403)
        .hides("CTL-A");
    server.signed_in(&home, "admin", &[]).post("/api/v1/runs", run.to_string()).is(403).says("bearer token");
    assert_eq!(home.records().len(), 0);
}
