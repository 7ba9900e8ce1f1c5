//! Engagements, and the limits of a session.

use std::{fs, thread::sleep, time::Duration};

use serde_json::json;
use tickmark_archive::Clock;

use super::{Sealed, caller::Server};
use crate::support::{Home, Ran};

fn grant(home: &Home, name: &str, more: &[&str]) -> Ran {
    let usual = [
        ("--person", "auditor@example.org"),
        ("--period", "2026-Q3"),
        ("--to", "2199-01-01"),
        ("--by", "admin@example.org"),
    ];
    let usual = usual.into_iter().filter(|(flag, _)| !more.contains(flag)).flat_map(|(flag, value)| [flag, value]);
    home.run(&[&["engagement", "create", name], more, &usual.collect::<Vec<_>>()].concat())
}

fn configure(home: &Home, line: &str) {
    home.write("tickmark.toml", format!("{line}\n{}", fs::read_to_string(home.path("tickmark.toml")).unwrap()));
}

#[test]
fn its_tokens_and_sessions_have_its_scope_and_end_with_it() {
    let Sealed { home, a_june, a_july, b_july } = Sealed::new();
    grant(&home, "Audit", &["--control", "CTL-A", "--person", "Auditor@example.org,other@example.org"]).exits(0);
    let server = Server::start(&home, &[]);
    let callers = [
        server.caller(&home, "auditor", &["--engagement", "audit"]),
        server.signed_in(&home, "auditor", &["--engagement", "Audit"]),
    ];
    let statuses = |id: &str| callers.each_ref().map(|it| it.get(&format!("/api/v1/evidence/{id}")).status);
    assert_eq!([&a_july, &a_june, &b_july].map(|id| statuses(id)), [[200; 2], [404; 2], [404; 2]]);
    let token = |flags: &[&str]| {
        home.run(&[&["token", "create", "--role", "auditor", "--engagement"], flags].concat()).exits(2)
    };
    token(&["Audit", "--subject", "auditor@example.org", "--period", "2026"]).says("reaches past");
    token(&["Audit", "--subject", "auditor@example.org", "--control", "CTL-B"]).says("reaches past");
    token(&["Audit", "--subject", "stranger@example.org"]).says("only for these auditors");
    token(&["Audti", "--subject", "auditor@example.org"]).says("no engagement");
    let revoke = |person| home.ok(&["engagement", "revoke", "Audit", "--person", person, "--by", "admin@example.org"]);
    revoke("other@example.org");
    assert_eq!(statuses(&a_july), [200; 2]);
    revoke("auditor@example.org");
    assert_eq!(statuses(&a_july), [401; 2]);
}

#[test]
fn it_is_open_only_between_its_dates() {
    let home = Home::new();
    let server = Server::start(&home, &[]);
    grant(&home, "Later", &["--from", "2198-01-01"]).exits(0).says("not yet open").says("2199-01-02T00:00:00Z");
    server.caller(&home, "auditor", &["--engagement", "Later"]).get("/").is(401);
    let closes = Clock::default().now().plus(6);
    grant(&home, "Brief", &["--to", &closes.to_string()]).exits(0);
    let auditor = server.signed_in(&home, "auditor", &["--engagement", "Brief"]);
    auditor.get("/").is(200);
    while Clock::default().now() < closes {
        sleep(Duration::from_millis(100));
    }
    auditor.get("/").is(401);
    assert_eq!(home.json(&["engagement", "list"])["engagements"][1]["state"], "expired");
}

#[test]
fn a_second_approver_is_a_third_person() {
    let home = Home::new();
    configure(&home, "second_approver = true");
    grant(&home, "Audit", &[]).exits(0).says("awaiting approval");
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &["--engagement", "Audit"]);
    auditor.get("/api/v1/controls").is(401);
    server
        .caller(&home, "admin", &[])
        .post("/engagements", "action=approve&engagement=Audit")
        .is(422)
        .says("ask another admin");
    let approve = |by| home.run(&["engagement", "approve", "Audit", "--by", by]);
    approve("ADMIN@example.org").exits(2);
    approve("auditor@example.org").exits(2);
    approve("second@example.org").exits(0);
    auditor.get("/api/v1/controls").is(200);
}

#[test]
fn bad_terms_are_named_and_seal_nothing() {
    let home = Home::new();
    grant(&home, "Audit", &[]).exits(0);
    grant(&home, " AUDIT", &[]).exits(2).says("another name");
    grant(&home, "B", &["--person", "admin@example.org"]).exits(2).says("nobody grants themselves");
    grant(&home, "B", &["--person", "Someone <a@example.org>"]).exits(2).says("not an e-mail address");
    grant(&home, "B", &["--control", "CTL-Z"]).exits(2).says("no control CTL-Z");
    grant(&home, "B", &["--to", "2020-01-01"]).exits(2).says("later last day");
    grant(&home, "B", &["--to", "31/03/2199"]).exits(2).says("write it like");
    let server = Server::start(&home, &[]);
    let form = "action=grant&name=B&people=a@example.org&period=2026&to=2199-01-01";
    let admin = server.caller(&home, "admin", &[]);
    admin.post("/engagements", form).is(400).says("ick either the controls");
    server
        .caller(&home, "admin", &["--period", "2025"])
        .post("/engagements", format!("{form}&all_controls=yes"))
        .is(403);
    assert_eq!(admin.json("/api/v1/engagements")["engagements"][1], json!(null));
}

#[test]
fn a_session_ends_when_idle_and_at_its_limit_however_busy() {
    let home = Home::new();
    configure(&home, "session_limit = \"12s\"\nsession_idle_limit = \"5s\"");
    let server = Server::start(&home, &[]);
    let idle = server.signed_in(&home, "auditor", &[]);
    let (before, mut busy) = (Clock::default().now(), server.signed_in(&home, "auditor", &[]));
    let after = Clock::default().now();
    loop {
        let (asked, answer) = (Clock::default().now(), busy.get("/trust"));
        if answer.status == 401 {
            break assert!(Clock::default().now() >= before.plus(12));
        }
        assert!(asked < after.plus(12));
        if let Some(cookie) = answer.headers.get("set-cookie") {
            busy = server.stranger().with("cookie", cookie.to_str().unwrap().split(';').next().unwrap());
        }
        if asked > before.plus(5) {
            idle.get("/trust").is(401);
        }
        sleep(Duration::from_millis(400));
    }
}
