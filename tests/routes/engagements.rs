//! Engagements, and the limits of a session.

use std::{fs, thread::sleep, time::Duration};

use serde_json::json;
use tickmark_archive::Clock;

use super::{
    Sealed,
    caller::{Answer, Server},
};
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
    grant(&home, "Later", &["--from", "2198-01-01"]).exits(0).says("not yet open").says("2198-01-01  2199-01-01");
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
fn its_last_day_and_its_revocations_show_as_they_were_entered() {
    let home = Home::new();
    grant(&home, "Audit", &["--person", "auditor@example.org,other@example.org"]).exits(0);
    let server = Server::start(&home, &[]);
    home.ok(&["engagement", "revoke", "Audit", "--person", "other@example.org", "--by", "first@example.org"]);
    home.ok(&["engagement", "revoke", "Audit", "--by", "second@example.org"]).says("revoked by second@example.org");
    let page = server.caller(&home, "admin", &[]).get("/engagements").says("2199-01-01").hides("2199-01-02");
    page.says("Revoked for other@example.org by first@example.org on").says("Revoked by second@example.org on");
    let today = &Clock::default().now().to_string()[..10];
    home.ok(&["checkpoint"]);
    let report = home.run(&["--json", "access", "report", "--period", today]).json();
    assert_eq!(report["engagements"][0]["granted_until"], "2199-01-02T00:00:00Z");
    assert_eq!(report["engagements"][0]["withdrawals"][1][1]["by"], "second@example.org");
}

#[test]
fn nobody_is_named_who_has_no_way_in() {
    let provider = |role: &str, domain: &str| {
        let fixed = "name = \"P\"\nissuer = \"http://127.0.0.1:9\"\nclient_id = \"portal\"";
        format!("\n[[oidc]]\n{fixed}\ndomains = [\"{domain}\"]\nroles = {{ \"*\" = \"{role}\" }}\n")
    };
    let (staff, firm) = (provider("owner", "Example.org"), provider("auditor", "firm.example"));
    // A role that no provider gives is held through links.
    for (providers, stray_delegate, stray_auditor) in [(staff, 422, 303), (firm, 303, 422)] {
        let home = Home::new();
        home.register("CTL-1", json!({}));
        home.write("tickmark.toml", fs::read_to_string(home.path("tickmark.toml")).unwrap() + &providers);
        let server = Server::start(&home, &[]);
        let (owner, admin) = (server.signed_in(&home, "owner", &[]), server.caller(&home, "admin", &[]));
        let day = Clock::default().now().plus(5 * 86_400).to_string();
        let delegate = |to| owner.post("/delegations", format!("control=CTL-1&last_day={}&delegate={to}", &day[..10]));
        delegate("Deputy@example.ORG").is(303);
        delegate("deputy@exmaple.org").is(stray_delegate);
        home.ok(&["link", "create", "--subject", "temp@agency.example", "--role", "owner"]);
        delegate("temp@agency.example").is(303);
        let engage = |more| {
            admin.post("/engagements", format!("action=grant&period=2026&to=2199-01-01&all_controls=yes&{more}"))
        };
        engage("name=A&people=a@firm.example").is(303);
        engage("name=B&people=a@firm.example,b@frim.example").is(stray_auditor);
        engage("name=C&people=c@small.example&by_link=yes").is(303);
        grant(&home, "D", &["--person", "d@small.example"]).exits(0);
    }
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

#[test]
fn a_colleague_joins_a_running_engagement_with_its_scope() {
    let Sealed { home, a_july, b_july, .. } = Sealed::new();
    grant(&home, "Audit", &["--control", "CTL-A", "--person", "lead@example.org"]).exits(0);
    let add = |person| home.run(&["engagement", "add", "audit", "--person", person, "--by", "second@example.org"]);
    add("second@example.org").exits(2).says("nobody adds themselves");
    add("admin@example.org").exits(2).says("would see what the auditors select");
    add("Auditor@example.org").exits(0).says("lead@example.org,auditor@example.org");
    add("auditor@example.org").exits(0);
    assert_eq!(home.json(&["engagement", "list"])["engagements"][0]["additions"].as_array().unwrap().len(), 1);
    let server = Server::start(&home, &[]);
    let colleague = server.caller(&home, "auditor", &["--engagement", "Audit"]);
    let status = |id: &str| colleague.get(&format!("/api/v1/evidence/{id}")).status;
    assert_eq!([status(&a_july), status(&b_july)], [200, 404]);
    home.ok(&["engagement", "revoke", "Audit", "--person", "auditor@example.org", "--by", "admin@example.org"]);
    assert_eq!(status(&a_july), 401);
    add("auditor@example.org").exits(2).says("was taken off");
    home.ok(&["engagement", "revoke", "Audit", "--by", "admin@example.org"]);
    add("late@example.org").exits(2).says("is revoked");
}

#[test]
fn a_colleague_waits_for_the_second_approver_and_is_reported() {
    let home = Home::new();
    grant(&home, "Audit", &["--person", "lead@example.org"]).exits(0);
    configure(&home, "second_approver = true");
    let server = Server::start(&home, &[]);
    let admin = server.caller(&home, "admin", &[]);
    let send =
        |action| admin.post("/engagements", format!("action={action}&engagement=Audit&person=auditor@example.org"));
    send("add").is(303);
    admin.get("/engagements").says("Awaiting approval").hides("Approve auditor@example.org");
    home.run(&["token", "create", "--role", "auditor", "--subject", "auditor@example.org", "--engagement", "Audit"])
        .exits(2);
    send("approve").is(422).says("ask another admin");
    let approve = |by, more: &[&str]| home.run(&[&["engagement", "approve", "Audit", "--by", by], more].concat());
    approve("second@example.org", &[]).exits(2).says("name one with --person");
    approve("lead@example.org", &["--person", "auditor@example.org"]).exits(2).says("ask another admin");
    approve("second@example.org", &["--person", "auditor@example.org"]).exits(0);
    let colleague = server.caller(&home, "auditor", &["--engagement", "Audit"]);
    home.ok(&["checkpoint"]);
    let follow = |it: Answer, _| if it.status == 303 { colleague.get(it.header("location")) } else { it };
    let trail = (0..3).fold(colleague.get("/trail"), follow).is(200);
    trail.says("Added auditor@example.org by admin@example.org on").says("approved by second@example.org");
    let today = &Clock::default().now().to_string()[..10];
    let report = home.run(&["--json", "access", "report", "--period", today]).json();
    assert_eq!(report["engagements"][0]["people"], json!(["lead@example.org", "auditor@example.org"]));
    assert_eq!(report["engagements"][0]["additions"][0]["approved_by"], "second@example.org");
    assert_eq!(report["grants"][1]["from"], report["engagements"][0]["additions"][0]["joined_at"]);
}
