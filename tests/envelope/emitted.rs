//! Envelopes as evidence.

use std::fs;

use serde_json::json;

use super::{INPUT, seal, sha256, verify};
use crate::{
    routes::caller::Server,
    scripted::{Scripted, says},
    support::*,
};

const CONTENT: &str = "{\"driver\": \"Zofia\", \"fare\": 9}";

#[test]
fn emit_seals_the_envelope_under_the_jobs_control_and_never_the_content() {
    let home = Home::new();
    home.register("CTL-A", json!({ "match": [{ "source": "inge*" }] }));
    home.write("out/pay.json", CONTENT);
    home.write("out/pay.csv", "driver\nZofia\n");
    let audit = seal(&home, "out/pay.json", &["--run-id", "r1", "--parent", "close/load"])["audit"].clone();
    seal(&home, "out/pay.csv", &["--run-id", "r1"]);
    let report = home.json(&["emit", "out"]);
    assert_eq!(each(&report["runs"], "control_id"), ["CTL-A"; 2]);
    let record = &home.records_of(&report)[1];
    let observed = json!({
        "job_id": "ingest", "run_id": "r1", "timestamp_utc": audit["timestamp_utc"], "input_hash": sha256(INPUT),
        "output_hash": sha256(CONTENT), "prompt_version": null, "parent_invocation": "close/load",
        "inputs": [{ "name": "in.csv", "hash": sha256(INPUT) }],
        "file_hash": sha256(fs::read(home.path("out/pay.json")).unwrap()),
    });
    assert_eq!(record["observed_values"], observed);
    let (engine, state) = (&record["engine"], &record["input_state"]);
    assert_eq!(
        json!([record["rule"]["rule_id"], record["result"], engine["source"], engine["run_id"], state["dataset_fqn"]]),
        json!(["audit_envelope", "pass", "ingest", "r1", "pay.json"])
    );
    assert_eq!(state["input_hash"], sha256(INPUT));
    assert!(!home.stored_text("").contains("Zofia"));
    assert_eq!(home.json(&["emit", "out/pay.json", "out/pay.csv", "out/pay.csv.envelope.json"])["known_runs"], 2);
    assert_eq!(home.findings(&[]), [""; 0]);
}

#[test]
fn with_a_home_only_the_log_vouches_for_an_envelope() {
    let home = Home::new();
    home.write("pay.json", CONTENT);
    seal(&home, "pay.json", &["--run-id", "r1"]);
    verify(&home, "pay.json").exits(1).says("never emitted");
    let report = home.json(&["emit", "pay.json", "--control", "CTL-A", "--for", "2026-01-01T00:00:00Z"]);
    let id = text(&report["runs"][0]["evidence_ids"][0]);
    fs::remove_file(home.path("index.db")).unwrap();
    verify(&home, "pay.json").exits(0).says(id);
    let sealed = fs::read(home.path("pay.json")).unwrap();

    edit(home.path("pay.json"), "\"fare\": 9", "\"fare\": 90");
    home.run(&["emit", "pay.json"]).exits(2).says("was edited");
    assert_eq!(home.records().len(), 1);
    seal(&home, "pay.json", &["--run-id", "r1"]);
    verify(&Home::empty(), home.path("pay.json").to_str().unwrap()).exits(0).says("no key");
    verify(&home, "pay.json").exits(1).says("another envelope");
    home.ok(&["emit", "pay.json", "--control", "CTL-A"]);
    assert_eq!(home.json(&["envelope", "verify", "pay.json"])["other_contents"], json!([id]));
    home.write("pay.json", CONTENT);
    seal(&home, "pay.json", &["--run-id", "r1", "--prompt-version", "v2"]);
    verify(&home, "pay.json").exits(1);

    home.write("pay.json", sealed);
    edit(home.record_path(id), "pay.json", "pay.yaml");
    verify(&home, "pay.json").exits(2).says("could not be checked");
}

#[test]
fn a_server_gets_the_envelope_alone() {
    let (home, mut job) = (Home::new(), Home::empty());
    let server = Server::start(&home, &[]);
    job.env.push(("TICKMARK_TOKEN".into(), home.token("emitter", &[])));
    let output = job.write("pay.md", "# Zofia\n");
    seal(&job, "pay.md", &[]);
    let report = job.json(&["emit", "pay.md", "--server", &server.url, "--control", "CTL-A", "--keep-row-values"]);
    assert_eq!(home.records_of(&report)[0]["observed_values"]["output_hash"], sha256("# Zofia\n"));
    assert!(!home.stored_text("").contains("Zofia"));
    verify(&home, &output).exits(0).says("CTL-A");
    assert_eq!(home.json(&["emit", &output, "--control", "CTL-A"])["known_runs"], 1);
}

#[test]
fn results_that_have_an_envelope_are_sealed_with_it_or_not_at_all() {
    let home = Home::new();
    home.write("results.json", plain("CTL-A", TIME, &["fail"]).to_string());
    seal(&home, "results.json", &[]);
    assert_eq!(each(&home.json(&["emit", "results.json"])["runs"], "source"), ["ledger", "ingest"]);
    edit(home.path("results.json"), "\"fail\"", "\"pass\"");
    home.run(&["emit", "results.json"]).exits(2).says("was edited");
    assert_eq!(home.records().len(), 2);
}

#[test]
fn a_check_on_an_output_keeps_the_hash_that_its_envelope_has() {
    let home = Home::new();
    home.write("trips.csv", INPUT);
    let audit = &seal(&home, "trips.csv", &[])["audit"];
    let report = home.emit(&plain("CTL-A", TIME, &["pass"]), &["--input", "trips.csv", "--key", "trip_id"]);
    assert_eq!(home.records_of(&report)[0]["input_state"]["file_hash"], audit["output_hash"]);
}

#[test]
fn it_leaves_as_a_facet_of_our_schema_and_does_not_come_back() {
    let (home, sink) = (Home::new(), Scripted::in_turn(vec![says(200, json!({}))]));
    home.write("pay.json", CONTENT);
    seal(&home, "pay.json", &[]);
    home.ok(&["emit", "pay.json", "--control", "CTL-A"]);
    home.emit(&plain("CTL-B", TIME, &["fail"]), &[]);
    let server = Server::start(&home, &[]);
    home.configure(&format!("[sinks.openlineage]\nurl = \"{}\"", sink.url));
    home.ok(&["sinks", "deliver"]).says("sent 2");
    let events: Vec<_> = sink.heard().into_iter().map(|it| it.json).collect();
    let event = events.iter().find(|event| event["job"]["name"] == "CTL-A.ingest").unwrap();
    let facet = &event["run"]["facets"]["tickmark_auditEnvelope"];
    assert_eq!([&event["inputs"][0]["name"], &event["outputs"][0]["name"]], ["in.csv", "pay.json"]);
    assert_eq!((text(&facet["output_hash"]), facet.get("prompt_version")), (&*sha256(CONTENT), None));

    let (root, url) = (env!("CARGO_MANIFEST_DIR"), text(&facet["_schemaURL"]));
    let schema = server.stranger().json(&url[url.find("/assets/").unwrap()..]);
    assert_eq!(schema, read_json(format!("{root}/schemas/AuditEnvelopeRunFacet.json")));
    let validate = "import json, sys, jsonschema; jsonschema.validate(*map(json.loads, sys.argv[1:]))";
    let mut python = std::process::Command::new(format!("{root}/.tools/py/bin/python"));
    Ran::of(python.args(["-c", validate, &facet.to_string(), &schema.to_string()])).exits(0);

    let sender = server.caller(&home, "emitter", &[]);
    for event in &events {
        sender.post("/api/v1/lineage", event.to_string()).is(200).says("Tickmark itself sent");
    }
    assert_eq!(home.records().len(), 2);
}

#[test]
fn outputs_named_by_their_day_have_one_control_and_one_rule() {
    let home = Home::new();
    for name in ["pay_15.json", "pay_16.json"] {
        home.write(&format!("out/{name}"), CONTENT);
        seal(&home, &format!("out/{name}"), &[]);
    }
    let draft = home.ok(&["controls", "suggest", "out"]).says("CTL-INGEST").stdout;
    assert!(!draft.contains("pay_1"), "{draft}");
    home.ok(&["emit", "out", "--control", "CTL-A"]);
    assert_eq!(home.stored_text("").matches("{\"rules\":[").count(), 1);
}
