//! Row changes through a server.

use std::{fs, io::Write, net::TcpListener};

use super::*;
use crate::routes::caller::Server;

#[test]
fn a_sender_masks_before_sending_and_before_spooling() {
    let (home, mut sender) = (registered(), Home::empty());
    let server = Server::start(&home, &[]);
    let url = server.url.clone();
    sender.env.push(("TICKMARK_TOKEN".into(), home.token("emitter", &["--control", "CTL-1"])));
    sender
        .env
        .extend([("TICKMARK_MASK_KEYS", "masks"), ("TICKMARK_SPOOL", "spool")].map(|(a, b)| (a.into(), b.into())));
    sender.ok(&["cdc", "new-key", "--control", "CTL-1"]);
    let flags = ["--server", &url, "--retries", "0", "--fail-if-spooled=false"];
    let send = |rows: &str| sender.json(&[&["emit", &export(&sender, "next", rows)], &flags[..]].concat());
    assert_eq!(results(&home, &send("1 I 1,38.00,Secret")), "pass pass pass");
    assert_eq!(send("1 I 1,38.00,Secret")["new_runs"], 0);

    // With its trail unwritable, the server answers nobody.
    let (trail, aside) = (home.path("archive/_trail"), home.path("aside"));
    fs::rename(&trail, &aside).unwrap();
    fs::write(&trail, "not a folder").unwrap();
    assert_eq!(send("2 B 1,380.00,Secret; 2 U 1,1,Secret")["spooled"], 1);
    let spooled = all_text(sender.path("spool"));
    assert!(spooled.contains("380.00") && !spooled.contains("Secret"));
    fs::remove_file(&trail).unwrap();
    fs::rename(&aside, &trail).unwrap();
    assert_eq!(results(&home, &sender.json(&["emit", "--server", &url])), "pass pass fail");
    assert!(!all_text(home.path("archive")).contains("Secret"));

    let closed = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let file = export(&sender, "next", "3 D 1,1,Secret");
    sender.run(&["emit", &file, "--server", &closed, "--retries", "0"]).exits(2).says("keep the export");
}

#[test]
fn the_server_takes_no_clear_value_that_the_control_does_not_allow() {
    let home = registered();
    home.register("CTL-2", json!({ "match": "dataset=OPEN", "change_key": "id", "clear_columns": "*" }));
    let server = Server::start(&home, &[]);
    let (sender, narrow) =
        (server.caller(&home, "emitter", &[]), server.caller(&home, "emitter", &["--control", "CTL-2"]));
    let raw = fs::read(export(&home, "a", "1 I 1,5,Secret")).unwrap();
    sender.post("/api/v1/runs?dataset=FARES", &raw).is(422).says("does not keep the column").hides("Secret");
    narrow.get("/api/v1/row-changes").is(200).says("CTL-2").hides("CTL-1");

    let batch = |table: &str, name: Value| {
        let heading = r#"{"tickmark_changes":1,"control_id":"CTL-1","mask_key":null,"has_seq":true,"table":null}"#;
        let mut after = json!({ "id": "1" });
        after.as_object_mut().unwrap().extend((!name.is_null()).then(|| ("name".to_owned(), name)));
        let change = json!({ "after": after, "op": "insert", "seq": seq(1), "table": table, "time": "2026-09-15T06:00:00.000000Z", "user": null });
        let mut out = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        writeln!(out, "{heading}\n{change}").unwrap();
        out.finish().unwrap()
    };
    for name in [json!("Secret"), json!({ "masked": "Secret" })] {
        sender.post("/api/v1/runs", batch("FARES", name)).is(422).says("does not keep the column").hides("Secret");
    }
    sender.post("/api/v1/runs", batch("OPEN", Value::Null)).is(422).says("no match rule");
    narrow.post("/api/v1/runs", batch("FARES", Value::Null)).is(403);
    assert!(home.records().is_empty());
    sender.post("/api/v1/runs", batch("FARES", Value::Null)).is(201);
    narrow.post_multipart("/api/v1/runs", &[("file", Some("OPEN__ct.csv"), &raw)]).is(201).says("CTL-2");
    narrow.post("/api/v1/runs?dataset=OPEN", &raw).is(200);
}
