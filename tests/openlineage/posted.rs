//! `POST /api/v1/lineage`, and `emit --server`.

use std::{fs, io::Write};

use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use super::{event, outcome};
use crate::{routes::caller::Server, services, support::*};

const PATH: &str = "/api/v1/lineage";

#[test]
fn the_real_client_posts_with_and_without_gzip() {
    let home = Home::new();
    home.register("CTL-A", json!({ "match": [{ "source": "refine" }] }));
    let (server, token) = (Server::start(&home, &[]), home.token("emitter", &["--control", "CTL-A"]));
    let post = |token: &str, packing: &str| {
        Ran::of(services::python("openlineage/post.py").args([&server.url, token, packing]))
    };
    post("wrong", "plain").exits(1).says("401");
    post(&token, "plain").exits(0);
    post(&token, "gzip").exits(0);
    let records = home.records();
    let mut outcomes: Vec<_> = records.iter().map(outcome).collect();
    outcomes.sort();
    assert_eq!(outcomes, ["fail", "fail", "pass", "pass", "pass", "pass"]);
    assert!(records.iter().all(|record| record["control_id"] == "CTL-A") && !home.stored_text("").contains("Zofia"));
    let envelope = records.iter().find(|record| record["rule"]["rule_id"] == "audit_envelope").unwrap();
    let (observed, hash) = (&envelope["observed_values"], format!("sha256:{}", "a".repeat(64)));
    assert_eq!(envelope["input_state"]["dataset_fqn"], "silver");
    assert_eq!(observed["inputs"], json!([{ "name": null, "hash": hash }]));
    assert_eq!([observed.get("prompt_version"), observed.get("file_hash")], [Some(&json!(null)); 2]);
}

#[test]
fn events_posted_one_by_one_backwards_are_the_runs_of_their_file() {
    let mut home = Home::new();
    let (server, token) = (Server::start(&home, &[]), home.token("emitter", &[]));
    let files = ["dbt-ol-1.54.0/build.jsonl", "python-1.56.0/fail.jsonl", "python-1.56.0/static.jsonl"];
    let files = files.map(|name| sample(&format!("openlineage/{name}")));
    for line in files.iter().map(|path| fs::read_to_string(path).unwrap()).collect::<String>().lines().rev() {
        let answer = server.with_token(&token).post(PATH, line);
        assert_eq!(answer.status, if items(&answer.json()["runs"]).is_empty() { 200 } else { 201 });
    }
    home.env.push(("TICKMARK_TOKEN".into(), token));
    for flags in [&[][..], &["--server", &server.url]] {
        let report = home.json(&[&["emit", &files[0], &files[1], &files[2]], flags].concat());
        assert_eq!([&report["new_runs"], &report["known_runs"], &report["files"]], [0, 5, 3]);
    }
}

#[test]
fn what_unpacks_too_far_is_no_event_or_is_out_of_scope_is_refused() {
    let home = Home::new();
    home.register("CTL-A", json!({ "match": [{ "source": "refine" }] }));
    let server = Server::start(&home, &[]);
    let (sender, failed) = (server.caller(&home, "emitter", &["--control", "CTL-B"]), event("FAIL", json!([])));
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(&[failed.to_string().into_bytes(), vec![b' '; 33 << 20]].concat()).unwrap();
    sender.with("content-encoding", "gzip").post(PATH, packed.finish().unwrap()).is(413).says("32 MiB");
    sender.post(PATH, plain("CTL-B", TIME, &["pass"]).to_string()).is(422).says("no OpenLineage event");
    sender.post(PATH, failed.to_string()).is(403).hides("CTL-A");
    assert_eq!(home.records().len(), 0);
}
