//! What Snowflake does and snowduck does not.

use std::{io::Write, process::Command, thread, time::Duration};

use base64::prelude::*;
use serde_json::{Value, json};
use tickmark_archive::index::{Index, Row, Snowflake, snowflake::Client};

use super::{private_key, settings_of, toml_for};
use crate::{
    scripted::{Says, Scripted, says},
    support::*,
};

fn client(server: &Scripted, more: &str) -> Client {
    Client::new(&settings_of(&(toml_for(&server.url, "evidence") + more)))
}

fn first_of(rows: usize, partitions: usize) -> Says {
    let metadata = json!({ "numRows": rows, "partitionInfo": vec![json!({}); partitions] });
    says(200, json!({ "statementHandle": "h1", "resultSetMetaData": metadata, "data": [["1", null]] }))
}

fn gzipped(body: &Value) -> Says {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(body.to_string().as_bytes()).unwrap();
    (200, "Content-Encoding: gzip\r\n", gzip.finish().unwrap())
}

#[test]
fn it_retries_polls_renews_and_unzips() {
    let (running, busy) = (says(202, json!({ "statementHandle": "h1" })), says(429, json!({})));
    let expired = says(401, json!({ "code": "390144", "message": "JWT token is invalid." }));
    let second = gzipped(&json!({ "data": [["2", "é"]] }));
    let lost = says(0, json!({}));
    let answers = [busy.clone(), lost, running.clone(), running, expired, first_of(2, 2), busy, second];
    let server = Scripted::start(move |before, _| {
        // A token's times are whole seconds.
        thread::sleep(Duration::from_millis(if before == 4 { 1100 } else { 0 }));
        answers[before].clone()
    });
    let rows = client(&server, "").query("SELECT ?, ?", &[Some("it's"), None]).unwrap();
    assert_eq!(json!(rows), json!([["1", null], ["2", "é"]]));
    let heard = server.heard();
    let (first, poll) = (heard[0].line.as_str(), "GET /api/v2/statements/h1");
    let (again, partition) = (format!("{first}&retry=true"), format!("{poll}?partition=1"));
    assert_eq!(first.strip_prefix("POST /api/v2/statements?requestId=").unwrap().len(), 36);
    let lines: Vec<_> = heard.iter().map(|it| it.line.as_str()).collect();
    assert_eq!(lines, [first, &again, &again, poll, poll, poll, &partition, &partition]);
    let bindings = json!({ "1": { "type": "TEXT", "value": "it's" }, "2": { "type": "TEXT", "value": null } });
    assert_eq!((&heard[0].json["bindings"], &heard[0].json["database"]), (&bindings, &json!("EVIDENCE")));
    assert_eq!(heard[0].headers["authorization"], heard[4].headers["authorization"]);
    assert_ne!(heard[4].headers["authorization"], heard[5].headers["authorization"]);
}

#[test]
fn each_statement_turns_autocommit_on_unless_that_is_refused() {
    let refusal = says(400, json!({ "message": "Invalid parameter: AUTOCOMMIT" }));
    for (answers, asked) in
        [(vec![first_of(1, 1)], json!(["true", "true"])), (vec![refusal, first_of(1, 1)], json!(["true", null, null]))]
    {
        let server = Scripted::in_turn(answers);
        let client = client(&server, "");
        (0..2).for_each(|_| drop(client.query("CALL add_evidence('[]')", &[]).unwrap()));
        assert_eq!(
            Value::from_iter(server.heard().iter().map(|it| it.json["parameters"]["autocommit"].clone())),
            asked
        );
    }
}

#[test]
fn the_token_is_signed_by_the_key_and_names_it() {
    let (server, folder) = (Scripted::in_turn(vec![first_of(1, 1)]), Home::empty());
    client(&server, "").query("SELECT 1", &[]).unwrap();
    let headers = &server.heard()[0].headers;
    assert_eq!(headers["x-snowflake-authorization-token-type"], "KEYPAIR_JWT");
    let (signed, signature) = headers["authorization"].strip_prefix("Bearer ").unwrap().rsplit_once('.').unwrap();
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let (key, signature) = (private_key().to_str().unwrap(), folder.write("signature", decode(signature)));
    let openssl = |args: &[&str]| Command::new("openssl").args(args).output().unwrap().stdout;
    let verdict =
        openssl(&["dgst", "-sha256", "-prverify", key, "-signature", &signature, &folder.write("signed", signed)]);
    assert_eq!(verdict, b"Verified OK\n");
    let public = tickmark_evidence::Digest::of(openssl(&["pkey", "-in", key, "-pubout", "-outform", "DER"]));
    let parts: Vec<Value> = signed.split('.').map(|part| serde_json::from_slice(&decode(part)).unwrap()).collect();
    assert_eq!((text(&parts[0]["alg"]), text(&parts[1]["sub"])), ("RS256", "XY12345.TICKMARK"));
    assert_eq!(parts[1]["iss"], format!("XY12345.TICKMARK.SHA256:{}", BASE64_STANDARD.encode(public.0)));
}

#[test]
fn each_failure_names_its_cause() {
    for (answer, requests, words) in [
        (says(401, json!({ "message": "JWT token is invalid." })), 2, "RSA_PUBLIC_KEY"),
        (says(422, json!({ "code": "003001", "message": "Insufficient\nprivileges" })), 1, "Insufficient privileges"),
        (says(429, json!({})), 5, "busy"),
        (first_of(2, 1), 1, "sent 1 of 2 rows"),
        (says(200, json!({})), 1, "without a result"),
        ((200, "", b"<html>".into()), 1, "no answer of its SQL API"),
    ] {
        let server = Scripted::in_turn(vec![answer]);
        let error = client(&server, "").query("SELECT 1", &[]).unwrap_err().to_string();
        assert!(error.contains(words) && server.heard().len() == requests, "{error}");
    }
    let stuck = Scripted::in_turn(vec![says(202, json!({ "statementHandle": "h1" }))]);
    let client = client(&stuck, "timeout_seconds = 1");
    for words in ["within 1 s", "a moment ago"] {
        assert!(client.query("SELECT 1", &[]).unwrap_err().to_string().contains(words));
    }
}

#[test]
fn the_emitter_s_role_only_calls_procedures_and_reads_the_cursor() {
    let server = Scripted::start(|_, heard| match text(&heard.json["statement"]).starts_with("TRUNCATE") {
        true => says(422, json!({ "message": "Insufficient privileges" })),
        false => first_of(1, 1),
    });
    let roles = "role = \"writer\"\nread_role = \"reader\"";
    let (index, control) = (Snowflake::new(&settings_of(&(toml_for(&server.url, "db") + roles))), "A".parse().unwrap());
    index.add(&control, &[Row::default()], 0, 1).unwrap();
    index.cursor(&control).unwrap();
    assert!(index.reset().unwrap_err().to_string().contains("reindex_role = \"TICKMARK_REINDEX_ROLE\""));
    let heard = server.heard();
    let expected = [
        ("WRITER", "CALL add_evidence(?)"),
        ("WRITER", "CALL advance_cursor("),
        ("WRITER", "FROM index_cursor"),
        ("READER", "FROM evidence_index"),
    ];
    for (n, (role, words)) in expected.iter().enumerate() {
        assert!(
            heard[n].json["role"] == *role && text(&heard[n].json["statement"]).contains(words),
            "{:?}",
            heard[n].json
        );
    }
}
