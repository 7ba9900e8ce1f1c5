//! Proposing and deciding corrections, and the slips that Home and `emit` catch.

use serde_json::{Value, json};

use super::caller::{Answer, Caller, Server};
use crate::support::{Home, each, plain, text};

fn run(control: &str, day: u8, result: &str) -> Value {
    let mut run = plain(control, &format!("2026-07-{day:02}T06:00:00Z"), &[result]);
    run["run_id"] = json!(format!("run {day}"));
    run
}

/// A daily control from Monday 6 July on, with a passing run on each of these days.
fn control(home: &Home, id: &str, more: Value, days: &[u8]) {
    let mut definition = json!({ "effective_from": "2026-07-06", "effective_to": "2026-07-26" });
    definition.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    home.register(id, definition);
    for day in days {
        home.write(&format!("{id}/{day}.json"), run(id, *day, "pass").to_string());
    }
    home.ok(&["emit", id]);
}

fn propose(caller: &Caller, control: &str, mut body: Value) -> Answer {
    body["reason"] = json!("A slip <b>");
    body.as_object_mut().unwrap().entry("period").or_insert(json!("2026-07"));
    caller.post(&format!("/api/v1/controls/{control}/corrections"), body.to_string())
}

fn decide(caller: &Caller, proposal: &Value, how: &str) -> Answer {
    caller.post(&format!("/api/v1/corrections/{}/{how}", text(&proposal["id"])), "")
}

fn person(server: &Server, home: &Home, name: &str) -> Caller {
    let created = home.json(&["token", "create", "--subject", &format!("{name}@example.org"), "--role", "owner"]);
    server.with_token(text(&created["token"]))
}

/// Sends the form that Home has filled in, and gives the proposal.
fn follow_home(caller: &Caller, control: &str, filled: &str) -> Value {
    let path = format!("/controls/{control}/corrections");
    caller.get("/").is(200).says(&format!("{path}?{}\"", filled.replace('&', "&amp;")));
    caller.get(&format!("{path}?{filled}")).is(200).says(&format!("value=\"{}\"", filled.rsplit('=').next().unwrap()));
    caller.post(&path, filled).is(400).says("reason");
    caller.post(&path, format!("{filled}&reason=A+slip+%3Cb%3E")).is(303);
    caller.get("/").hides(&format!("{path}?"));
    caller.json("/api/v1/corrections")["corrections"][0].take()
}

#[test]
fn home_catches_three_slips_and_their_corrections_show_beside_what_was_sealed() {
    let home = Home::new();
    control(&home, "WEEKLY", json!({}), &[6, 13, 20]);
    control(&home, "RETIRED", json!({ "effective_to": "2026-07-12" }), &[6, 7, 8]);
    control(&home, "PAY-10", json!({ "effective_to": "2026-07-08" }), &[6, 8]);
    control(&home, "OUTAGE", json!({ "effective_to": "2026-07-12" }), &[6, 7, 10, 11, 12]);
    home.write("slip.json", run("PAY-1O", 7, "pass").to_string());
    home.ok(&["emit", "slip.json"]).says("did you mean PAY-10 for PAY-1O?");
    let server = Server::start(&home, &[]);
    let [owner, admin, auditor, committee] =
        ["owner", "admin", "auditor", "committee"].map(|role| server.caller(&home, role, &[]));
    admin.get("/").says("its runs come weekly").says("stopped after 2026-07-08").says("unregistered id PAY-1O");
    auditor.get("/").hides("do not fit");
    owner.get("/").hides("OUTAGE/corrections");
    server.caller(&home, "owner", &["--control", "PAY-10"]).get("/").hides("PAY-1O");

    let deviations =
        |control| auditor.json(&format!("/api/v1/controls/{control}/pack?period=2026-Q3"))["deviations"].take();
    for (control, filled, missed) in [
        ("WEEKLY", "period=2026-07-07..2026-07-26&frequency=weekly", 18),
        ("RETIRED", "period=2026-07-09..2026-07-12&effective_to=2026-07-08", 4),
        ("PAY-10", "period=2026-07-07..2026-07-07&kind=here&sealed_under=PAY-1O", 1),
    ] {
        let proposal = follow_home(&owner, control, filled);
        assert_eq!(deviations(control), json!({ "as_sealed": missed, "as_corrected": missed }));
        decide(&owner, &proposal, "approve").is(403).says("someone else");
        let approve = format!("/corrections/{}/approve", text(&proposal["id"]));
        admin.get("/").says(&approve).says("A slip &lt;b&gt;");
        admin.post(&approve, "").is(303);
        assert_eq!(deviations(control), json!({ "as_sealed": missed, "as_corrected": 0 }));
    }
    for caller in [&owner, &admin] {
        caller.get("/").hides("do not fit").hides("await approval");
    }
    let csv = auditor.get("/controls/WEEKLY/population.csv?period=2026-Q3").is(200).says(",not_due,");
    csv.says("was really due weekly. Proposed by owner@example.org, approved by admin@example.org. Reason: A slip <b>");
    auditor.get("/controls/WEEKLY/pack.csv?period=2026-Q3").says(",18,0,");
    auditor.get("/controls/WEEKLY/pack?period=2026-Q3").says("A slip &#60;b&#62;");
    let page = auditor.get("/controls/WEEKLY/population?period=2026-Q3").is(303);
    auditor.get(page.header("location")).says("A slip &lt;b&gt;");
    let report = committee.post("/freeze?back=/report&period=2026-Q3", "").is(303);
    committee.get(report.header("location")).says("25 as sealed, 2 as corrected").says("really due weekly");
    home.ok(&["verify"]);
}

#[test]
fn only_those_who_answer_for_all_of_it_propose_or_decide() {
    let home = Home::new();
    control(&home, "CTL-A", json!({ "effective_to": null }), &[6, 7]);
    control(&home, "CTL-B", json!({ "owner": "other@example.org" }), &[6]);
    let server = Server::start(&home, &[]);
    let (owner, admin) = (server.caller(&home, "owner", &[]), server.caller(&home, "admin", &[]));
    let (other, deputy) = (person(&server, &home, "other"), person(&server, &home, "deputy"));
    let last_day = &tickmark_archive::Clock::default().now().plus(86_400 * 9).to_string()[..10];
    owner.post("/delegations", format!("control=CTL-A&delegate=deputy@example.org&last_day={last_day}")).is(303);
    let (narrow, august) = (
        server.caller(&home, "admin", &["--control", "CTL-A"]),
        server.caller(&home, "admin", &["--period", "2026-08"]),
    );

    let test = json!({ "environment": "test", "runs": ["run 6"] });
    propose(&other, "CTL-A", test.clone()).is(404);
    propose(&august, "CTL-A", test.clone()).is(404).says("covers 2026-08");
    propose(&owner, "CTL-A", json!({ "environment": "test", "frequency": "weekly" })).is(400).says("one thing");
    propose(&owner, "CTL-A", json!({ "frequncy": "weekly" })).is(400).says("frequncy");
    for caller in [&owner, &narrow] {
        for member in ["belongs_to", "sealed_under"] {
            let [real, absent] =
                ["CTL-B", "CTL-Z"].map(|id| propose(caller, "CTL-A", json!({ member: id })).is(403).text());
            assert_eq!(real, absent);
        }
    }
    let proposal = propose(&admin, "CTL-A", test.clone()).is(201).json();
    for (caller, status) in [(&other, 404), (&august, 404), (&deputy, 403), (&narrow, 403)] {
        decide(caller, &proposal, "approve").is(status);
    }
    assert_eq!(decide(&owner, &proposal, "decline").is(200).json()["state"], "declined");
    decide(&owner, &proposal, "approve").is(422).says("declined");
    let again = propose(&deputy, "CTL-A", test).is(201).json();
    assert_eq!(decide(&owner, &again, "approve").is(200).json()["decided"]["by"], "owner@example.org");

    let moved = propose(&admin, "CTL-A", json!({ "belongs_to": "CTL-B" })).is(201).json();
    for caller in [&owner, &other, &narrow, &august] {
        decide(caller, &moved, "decline").is(404);
        caller.get("/").hides(&format!("{}<", text(&moved["id"])));
    }
    assert_eq!(each(&owner.json("/api/v1/corrections")["corrections"], "state"), ["approved", "declined"]);
    decide(&admin, &moved, "decline").is(200);

    let flags = "correction propose --control CTL-A --period 2026-07 --exempt 2026-07-08 --reason Holiday --by Ann";
    home.ok(&flags.split(' ').collect::<Vec<_>>());
    owner.get("/").says("Ann (as the operator states)");
}

#[test]
fn no_id_is_suggested_from_outside_the_senders_token() {
    let home = Home::new();
    for id in ["PAY-10", "TAX-10"] {
        home.register(id, json!({}));
    }
    let server = Server::start(&home, &[]);
    let sender = server.caller(&home, "emitter", &["--control", "PAY-10", "--control", "TAX-1O"]);
    let send = |id| sender.post("/api/v1/runs", run(id, 6, "pass").to_string());
    send("PAY_10").is(403).says("did you mean PAY-10?");
    send("TAX_10").is(403).hides("did you mean");
    send("TAX-1O").says("unregistered").hides("TAX-10");
}
