//! Bodies past a limit, sent to a server that has far less memory than they would take.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpStream,
};

use serde_json::json;

use super::*;
use crate::{
    routes::caller::Server,
    support::{TIME, items, plain},
};

const RUNS: &str = "/api/v1/runs";

fn serve(home: &Home, mib: usize) -> Server {
    Server::of(capped(home, mib, &["serve", "--listen", "127.0.0.1:0"]))
}

/// Announces a body and sends none of it. Gives the connection, and the first line of the answer.
fn announce(server: &Server, token: &str, length: usize) -> (TcpStream, String) {
    let (mut stream, mut line) = (TcpStream::connect(&server.url["http://".len()..]).unwrap(), String::new());
    let head = format!("host: localhost\r\nauthorization: Bearer {token}\r\nexpect: 100-continue");
    write!(stream, "POST {RUNS} HTTP/1.1\r\n{head}\r\ncontent-length: {length}\r\n\r\n").unwrap();
    BufReader::new(&stream).read_line(&mut line).unwrap();
    (stream, line)
}

#[test]
fn a_server_outlives_every_refusal() {
    let home = Home::new();
    home.register("CTL-1", json!({ "change_key": "ID", "clear_columns": "*" }));
    let (server, token) = (serve(&home, 200), home.token("emitter", &[]));
    let sender = server.with_token(&token);
    for (bytes, words) in past_the_limits() {
        assert!([413, 422].contains(&sender.post(RUNS, bytes).says(words).status));
    }
    sender.post("/api/v1/lineage", bomb("{\"a\":", " ", 2000)).is(413).says("32 MiB");
    assert!(announce(&server, &token, 1025 * MIB).1.contains("413"));
    sender.post_multipart(RUNS, &[("runner", None, &b"a"[..]); 1001]).is(413).says("1000 parts");
    sender.post_multipart(RUNS, &[("options", None, &vec![b' '; MIB + 1])]).is(413).says("1 MiB");
    let heading = r#"{"tickmark_changes":1,"control_id":"CTL-1","mask_key":null,"has_seq":true,"table":"T"}"#;
    sender.post(RUNS, bomb(&format!("{heading}\n{{\"user\":["), "0,", 20)).is(422).says("163840 values");
    let owner = server.caller(&home, "owner", &[]);
    owner.post("/api/v1/controls/CTL-1/follow-ups", list_of("{\"a\":0}", MIB)).is(413).says("100000 fields");
    owner.post("/controls/CTL-1/follow-ups", "a&".repeat(8 * MIB)).is(413).says("Too large");
    sender.post(RUNS, plain("CTL-2", TIME, &["pass"]).to_string()).is(201);
}

#[test]
fn a_manifest_of_200_mb_is_sealed_through_the_api() {
    let home = Home::new();
    let (server, results) = (serve(&home, 600), fs::read(sample(DBT_RESULTS)).unwrap());
    let parts = [("file", Some("run_results.json"), &results[..]), ("manifest", Some("m"), &large_manifest())];
    let receipt = server.caller(&home, "emitter", &[]).post_multipart(RUNS, &parts).is(201).json();
    assert_eq!(items(&receipt["runs"]).iter().flat_map(|run| items(&run["evidence_ids"])).count(), 11);
    assert_eq!(home.json(&["emit", &sample(DBT_RESULTS)])["new_records"], 0);
}

#[test]
fn large_uploads_wait_for_room_and_small_ones_do_not() {
    let home = Home::new();
    home.configure("[limits]\nuploads_mib = 4");
    let (server, token) = (Server::start(&home, &[]), home.token("emitter", &[]));
    let (sender, run) = (server.with_token(&token), plain("CTL-1", TIME, &["pass"]).to_string());
    let padded = run.clone() + &" ".repeat(3 * MIB);
    let (mut slow, line) = announce(&server, &token, 4 * MIB);
    assert!(line.contains("100"), "{line}");
    assert_eq!(sender.post(RUNS, &padded).is(429).says("other large uploads").header("retry-after"), "5");
    sender.post(RUNS, &run).is(201);
    slow.write_all(&vec![b' '; 4 * MIB]).unwrap();
    assert!(BufReader::new(slow).lines().any(|line| line.unwrap().starts_with("HTTP/1.1 422")));
    sender.post(RUNS, &padded).is(200);
    assert!(announce(&server, &token, 5 * MIB).1.contains("413"));
}
