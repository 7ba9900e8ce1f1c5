//! The emitter as a Lambda function, with a local runtime API and its archive on MinIO.

mod drops;
pub mod runtime;

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use runtime::Function;
use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::time::DAY;

use crate::{
    routes::caller::link_path,
    s3,
    support::{Home, TIME, hour, plain, text},
    witness::{Witness, standing},
};

/// As a function URL sends it.
pub fn request(method: &str, address: &str, token: &str, body: &[u8]) -> Value {
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let headers = if token.is_empty() { json!({}) } else { json!({ "authorization": format!("Bearer {token}") }) };
    json!({
        "version": "2.0", "routeKey": "$default", "rawPath": path, "rawQueryString": query, "headers": headers,
        "requestContext": { "stage": "$default", "http": { "method": method, "path": path } },
        "body": BASE64.encode(body), "isBase64Encoded": true,
    })
}

#[track_caller]
fn answers(function: &mut Function, event: &Value, status: u16) -> Value {
    let answer = function.invoke(event).unwrap();
    assert_eq!(answer["statusCode"], status, "{answer}");
    answer
}

fn body(answer: &Value) -> Value {
    serde_json::from_str(text(&answer["body"])).unwrap()
}

/// How many records the archive holds, once `verify` has found it intact.
fn records(home: &Home) -> Value {
    home.ok(&["reindex"]);
    home.json(&["verify"])["records"].clone()
}

#[test]
fn http_events_pass_the_same_gate_as_requests() {
    let (home, _) = s3::home();
    let (token, auditor) = (home.token("emitter", &["--control", "CTL-1"]), home.token("auditor", &[]));
    let mut function = Function::start(&home, "unused");
    let (files, run) = (function.files(), plain("CTL-1", TIME, &["pass", "fail"]).to_string());
    let post = |query: &str, token: &str| request("POST", &format!("/api/v1/runs?{query}"), token, run.as_bytes());
    answers(&mut function, &post("", ""), 401);
    answers(&mut function, &post("", &auditor), 403);
    answers(&mut function, &post("control=CTL-2", &token), 403);
    answers(&mut function, &request("GET", "/api/v1/controls", &auditor, b""), 404);
    answers(&mut function, &request("GET", "/metrics", "", b""), 404);
    answers(&mut function, &request("GET", "/readyz", "", b""), 200);
    let sealed = answers(&mut function, &post("runner=a%26b+c", &token), 201);
    assert_eq!(sealed["headers"]["content-type"], "application/json");

    // The same run through an HTTP API's named stage, and through a REST API, which decodes the query.
    let mut staged = post("runner=a%26b+c", &token);
    (staged["rawPath"], staged["requestContext"]["stage"]) = (json!("/live/api/v1/runs"), json!("live"));
    let rest = json!({
        "httpMethod": "POST", "path": "/api/v1/runs", "body": run, "isBase64Encoded": false,
        "multiValueHeaders": { "Authorization": [format!("Bearer {token}")] },
        "multiValueQueryStringParameters": { "runner": ["a&b c"] },
    });
    for event in [&staged, &rest] {
        let again = answers(&mut function, event, 200);
        assert_eq!(body(&again)["runs"][0]["evidence_ids"], body(&sealed)["runs"][0]["evidence_ids"]);
        assert_eq!(again["multiValueHeaders"]["cache-control"][0] == "no-store", *event == rest);
    }

    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    serde_json::to_writer(&mut packed, &plain("CTL-1", &hour(1), &["pass"])).unwrap();
    answers(&mut function, &request("POST", "/api/v1/runs", &token, &packed.finish().unwrap()), 201);
    staged["body"] = json!("not base64!");
    assert!(text(&body(&answers(&mut function, &staged, 400))["detail"]).contains("base64"));
    function.fails(&json!({ "Records": [{ "eventSource": "aws:sqs" }] }), "check the function's triggers");

    let signed_in = answers(&mut function, &request("POST", &link_path(&home, "owner", &[]), "", b""), 303);
    let mut sign_out = request("POST", "/sign-out", "", b"");
    sign_out["cookies"] = json!(["other=1", text(&signed_in["cookies"][0]).split(';').next()]);
    answers(&mut function, &sign_out, 303);
    answers(&mut function, &sign_out, 401);

    assert_eq!(records(&home), 3);
    assert_eq!(function.files(), files);
    let log = function.log();
    assert!(!log.contains(&token) && !log.contains("tml_") && !log.contains("WARN"), "{log}");
    let first: Value = serde_json::from_str(log.lines().next().unwrap()).unwrap();
    assert_eq!(json!([first["span"]["id"], first["route"], first["status"]]), json!(["id-1", "/api/v1/runs", 401]));
}

#[test]
fn a_home_that_can_be_written_keeps_its_index() {
    let mut function = Function::on(Home::new(), "unused");
    let (token, run) = (function.package.token("emitter", &[]), plain("CTL-1", TIME, &["pass"]).to_string());
    answers(&mut function, &request("POST", "/api/v1/runs", &token, run.as_bytes()), 201);
    assert_eq!(function.package.json(&["verify"])["records"], 1);
}

#[test]
fn a_cold_start_and_its_run_read_no_entry_of_the_catalog() {
    let home = Home::new();
    home.emit(&plain("CTL-1", &hour(0), &["pass"]), &[]);
    let (token, run) = (home.token("emitter", &[]), plain("CTL-1", TIME, &["pass"]).to_string());
    home.objects("_logs/catalog/entries").iter().for_each(|entry| std::fs::write(entry, "").unwrap());
    answers(&mut Function::on(home, "unused"), &request("POST", "/api/v1/runs", &token, run.as_bytes()), 201);
}

#[test]
fn a_scheduled_event_pins_the_heads_when_they_are_due() {
    let (home, bucket) = s3::home();
    let store = std::sync::Arc::new(s3::store(crate::services::minio(), &bucket));
    let yesterday = Clock::default();
    yesterday.set(yesterday.now().plus(-DAY - 60));
    let vault = home.emitter(Some(store), yesterday).vault;
    vault.seal_heads().unwrap();
    let mut function = Function::start(&home, "unused");
    for _ in 0..2 {
        function.invoke(&json!({ "source": "aws.events", "detail-type": "Scheduled Event", "detail": {} })).unwrap();
        assert_eq!(vault.catalog().unwrap().pins.len(), 2);
    }
}

#[test]
fn a_scheduled_event_sends_what_a_witness_has_not_seen() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let (home, _) = s3::home();
    home.ok(&["witness", "add", &witness.url, "--key", &witness.key]);
    witness.register(&home);
    assert!(standing(&home)["size"].is_null());
    let event = json!({ "source": "aws.events", "detail-type": "Scheduled Event", "detail": {} });
    Function::start(&home, "unused").invoke(&event).unwrap();
    assert!(standing(&home)["size"].is_u64());
}

#[test]
fn a_function_that_cannot_start_tells_lambda_why() {
    let mut function = Function::start(&Home::empty(), "unused");
    let (call, error) = function.exchange("202 Accepted", "{}");
    assert!(call == "POST /init/error" && text(&error["errorMessage"]).contains("tickmark.toml"), "{call}: {error}");
    assert_eq!(function.status(), Some(2));
    let (home, bucket) = s3::home();
    let (_, error) = Function::start(&home, &format!("other,{bucket}")).exchange("202 Accepted", "{}");
    assert!(text(&error["errorMessage"]).contains("the archive's own bucket"), "{error}");
    Home::new().run(&["lambda"]).exits(2).says("serve --only emitter");
}
