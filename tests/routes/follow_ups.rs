//! Answering incidents, and delegating.

use std::fs;

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::{Time, time::DAY};

use super::caller::{Answer, Caller, Server};
use crate::support::{Home, each, items, plain, text};

const API: &str = "/api/v1/controls/CTL-A/follow-ups";
const PAGE: &str = "/controls/CTL-A/follow-ups?period=2026-Q3";

/// `CTL-A` fails on 1 and 2 July, passes on the third, and misses the fourth, its last day.
fn company() -> Home {
    let home = Home::new();
    home.register("CTL-A", json!({ "effective_from": "2026-07-01", "effective_to": "2026-07-04" }));
    for (day, result) in [(1, "fail"), (2, "fail"), (3, "pass")] {
        home.emit(&plain("CTL-A", &format!("2026-07-0{day}T06:00:00Z"), &["pass", result]), &[]);
    }
    home
}

fn incidents(caller: &Caller) -> Value {
    caller.json(&format!("{API}?period=2026-Q3"))["incidents"].take()
}

fn answer(incident: &Value, more: Value) -> Value {
    let mut answer = json!({
        "from": incident["from"], "to": incident["to"], "failure": incident["failure"],
        "cause": "A late feed", "action": "Loaded again", "resolved": true,
    });
    answer.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    answer
}

pub(super) fn send_form(caller: &Caller, path: &str, answer: &Value, file: (&str, &[u8])) -> Answer {
    let texts =
        answer.as_object().unwrap().iter().map(|(name, it)| (name, it.as_str().map_or(it.to_string(), String::from)));
    let texts: Vec<_> = texts.collect();
    let fields = texts.iter().map(|(name, it)| (name.as_str(), None, it.as_bytes()));
    caller.post_multipart(path, &fields.chain([("attachment", Some(file.0), file.1)]).collect::<Vec<_>>())
}

fn person(server: &Server, home: &Home, name: &str, role: &str, flags: &[&str]) -> Caller {
    let subject = format!("{name}@example.org");
    let created = home.json(&[&["token", "create", "--subject", &subject, "--role", role], flags].concat());
    server.with_token(text(&created["token"]))
}

fn day(from_now: i64) -> String {
    Clock::default().now().plus(from_now * DAY).to_string()[..10].into()
}

#[test]
fn an_answer_is_sealed_once_and_a_correction_is_added_beside_it() {
    let home = company();
    let server = Server::start(&home, &[]);
    let (owner, auditor) = (server.caller(&home, "owner", &[]), server.caller(&home, "auditor", &[]));
    let listed = incidents(&owner);
    assert_eq!(each(&listed, "status"), ["fail", "missed"]);
    assert_eq!(json!([listed[0]["items"], listed[0]["checks"], listed[0]["overdue"]]), json!([2, ["check 1"], true]));

    let first = answer(&listed[0], json!({})).to_string();
    let mut clicks: Vec<_> = std::thread::scope(|scope| {
        let clicks = [(); 4].map(|()| scope.spawn(|| owner.post(API, &first)));
        clicks.map(|it| it.join().unwrap()).iter().map(|it| (it.status, it.json()["entry"].as_u64())).collect()
    });
    clicks.sort();
    assert_eq!(clicks, [(200, Some(4)), (200, Some(4)), (200, Some(4)), (201, Some(4))]);
    assert_eq!(each(&incidents(&auditor), "state"), ["resolved", "unanswered"]);

    let correction =
        |cause| answer(&listed[0], json!({ "cause": cause, "resolved": false, "corrects": 4 })).to_string();
    owner.post(API, correction("A torn file")).is(201);
    owner.post(API, correction("A torn file")).is(200);
    owner.post(API, correction("Another")).is(422).says("entry 5 has corrected");
    assert_eq!(each(&incidents(&auditor), "state"), ["answered", "unanswered"]);
    let page = auditor.get(PAGE).is(200).says("A late feed").says("corrected by entry 5").says("A torn file");
    page.says("Answered late").says("Overdue by").hides("incident=");
    owner.get("/").is(200).says("1 unanswered, 1 answered");
    assert_eq!(home.findings(&[]), [""; 0]);
}

#[test]
fn what_is_no_answer_to_a_real_incident_is_refused_and_comes_back_as_typed() {
    let home = company();
    let server = Server::start(&home, &[]);
    let owner = server.caller(&home, "owner", &[]);
    let (listed, before) = (incidents(&owner), home.objects("_logs/control").len());
    for (more, advice) in [
        (json!({ "to": "2026-07-03T00:00:00Z" }), "no such incident"),
        (json!({ "to": "2026-07-01T12:00:00Z" }), "no such incident"),
        (json!({ "from": "2126-07-01T00:00:00Z" }), "no such incident"),
        (json!({ "failure": "missed" }), "no such incident"),
        (json!({ "cause": " \n" }), "the cause is empty"),
        (json!({ "action": "é".repeat(4001) }), "shorten it"),
        (json!({ "ticket": "javascript://x/%0Aalert(1)" }), "not a web address"),
        (json!({ "ticket": "https://tickets.example.org@elsewhere.example/" }), "not a web address"),
        (json!({ "resolved": null }), "whether it is resolved"),
        (json!({ "corrects": 1 }), "no follow-up on this incident"),
        (json!({ "by": "other@example.org" }), "no part of a follow-up"),
    ] {
        assert!([400, 422].contains(&owner.post(API, answer(&listed[0], more).to_string()).says(advice).status));
    }
    let hostile = "</textarea><script>alert(1)</script> &amp; \u{202e}";
    let typed = answer(&listed[0], json!({ "cause": hostile, "ticket": "https://example.org/\"><b>" }));
    let output = plain("CTL-A", "2026-07-01T06:00:00Z", &["pass"]).to_string();
    for (file, advice) in [
        (("big.pdf", &vec![0; (10 << 20) + 1][..]), "larger than 10 MiB"),
        (("docs.html", &b"<p>"[..]), "HTML report"),
        (("results.json", output.as_bytes()), "own output"),
    ] {
        let page = send_form(&owner, PAGE, &typed, file).is(422).says(advice).hides("<script>alert").hides("<b>");
        page.says("&lt;/textarea>&lt;script>alert(1)&lt;/script> &amp;amp;").says("Loaded again</textarea>");
    }
    assert_eq!(home.objects("_logs/control").len(), before);
    send_form(&owner, PAGE, &typed, ("", b"")).is(303);
    owner.get(PAGE).says("&lt;script&gt;alert(1)").says("\\u{202e}").hides("<script>alert").hides("<b>");
}

#[test]
fn an_attachment_is_relayed_kept_in_scope_and_verified() {
    let home = company();
    let emitter = Server::start(&home, &["--only", "emitter"]);
    let config = fs::read_to_string(home.path("tickmark.toml")).unwrap();
    home.write("tickmark.toml", format!("emitter_url = {:?}\n{config}", emitter.url));
    let server = Server::start(&home, &["--only", "portal"]);
    let owner = server.signed_in(&home, "owner", &[]);
    let (typed, file) = (answer(&incidents(&owner)[1], json!({})), ("../note.bin", &b"\xff\0checked by hand"[..]));
    send_form(&owner, PAGE, &answer(&typed, json!({ "action": "" })), file).is(422).says("A late feed</textarea>");
    let sent = send_form(&owner, PAGE, &typed, file).is(303);
    owner.get(sent.header("location")).says("The follow-up is sealed").says(">note.bin<");

    let address = format!("{API}/4/attachment");
    let download = server.caller(&home, "auditor", &["--period", "2026-Q3"]).get(&address).is(200);
    assert_eq!((&download.bytes[..], download.header("content-type")), (file.1, "application/octet-stream"));
    let outsider = server.caller(&home, "auditor", &["--period", "2026-Q4"]);
    outsider.get(&address).is(404);
    outsider.get(PAGE).is(404).hides("A late feed");
    let report = home.json(&["verify"]);
    assert_eq!(json!([report["findings"], report["leftovers"]]), json!([[], 0]));
    let key = incidents(&owner)[1]["follow_ups"][0]["attachment"]["key"].take();
    let stored = home.path("archive").join(text(&key));
    fs::remove_file(&stored).unwrap();
    fs::write(stored, "other bytes").unwrap();
    owner.get(&address).is(409);
    assert_eq!(home.run(&["verify", "--json"]).exits(1).json()["findings"][0]["kind"], "attachment_changed");
}

#[test]
fn only_the_owner_delegates_and_a_delegate_acts_in_their_own_name_while_it_lasts() {
    let home = company();
    home.register("CTL-B", json!({ "title": "Payroll is secret" }));
    let server = Server::start(&home, &[]);
    let (owner, deputy) = (server.caller(&home, "owner", &[]), person(&server, &home, "deputy", "owner", &[]));
    let listed = incidents(&owner);
    let [first, second] = [0, 1].map(|at| answer(&listed[at], json!({})).to_string());
    let form = |to: &str, first, last| {
        format!("control=CTL-A&delegate={to}%40example.org&first_day={}&last_day={}", day(first), day(last))
    };
    // A token that names the control shows it, and gives no standing.
    let onlooker = person(&server, &home, "deputy", "owner", &["--control", "CTL-A"]);
    onlooker.post(API, &first).is(403);
    onlooker.post("/delegations", form("deputy", 0, 1)).is(403);
    let limited = server.caller(&home, "owner", &["--period", "2026-07-02..2026-07-04"]);
    limited.post(API, &first).is(422);
    limited.post("/delegations", form("deputy", 0, 1)).is(403);
    for (form, advice) in [
        (form("owner", 0, 1), "already"),
        (form("deputy", -9, -2), "later last day"),
        (form("deputy", 0, 400), "a year"),
    ] {
        owner.post("/delegations", form).is(422).says(advice).says("@example.org\"");
    }
    owner.post("/delegations", form("deputy", 2, 3)).is(303);
    deputy.post(API, &first).is(404);

    for _ in 0..2 {
        owner.post("/delegations", form("Deputy", 0, 1)).is(303);
    }
    deputy.get("/").is(200).says("Delegate of owner@example.org").hides("Payroll").hides("End now");
    deputy.post("/delegations", form("third", 0, 1)).is(403);
    deputy.post("/delegations", "control=CTL-A&end=4").is(403);
    person(&server, &home, "deputy", "auditor", &[]).post(API, &first).is(403);
    deputy.post(API, &first).is(201);
    let sealed = &incidents(&owner)[0]["follow_ups"][0];
    assert_eq!(
        json!([sealed["entry"], sealed["by"], sealed["delegate_of"]]),
        json!([6, "deputy@example.org", "owner@example.org"])
    );
    // Every reader is shown the delegation, whatever their period.
    let auditor = server.caller(&home, "auditor", &["--period", "2026-Q1"]);
    auditor.get("/api/v1/controls/CTL-A/population/proof?period=2026-Q1").is(200).says("deputy@").hides("A late feed");

    owner.post("/delegations", "control=CTL-A&end=5").is(303);
    deputy.get(PAGE).is(404);
    onlooker.post(API, &second).is(403);
    home.register("CTL-A", json!({ "owner": "new@example.org" }));
    owner.post(API, &second).is(404);
    person(&server, &home, "new", "owner", &[]).post(API, &second).is(201);
}

#[test]
fn a_control_that_goes_on_failing_is_one_task_until_it_fails_again_after_its_resolution() {
    let home = Home::new();
    home.register("CTL-A", json!({ "frequency": "per event", "effective_from": day(-2) }));
    let start = Clock::default().now().plus(-600);
    let fails = |second| home.emit(&plain("CTL-A", &Time::plus(start, second).to_string(), &["fail"]), &[]);
    let server = Server::start(&home, &[]);
    let owner = server.caller(&home, "owner", &[]);
    let only = || {
        let listed = owner.json(&format!("{API}?period={}..{}", day(-2), day(1)));
        assert_eq!(items(&listed["incidents"]).len(), 1);
        listed["incidents"][0].clone()
    };
    let summary = || json!([only()["items"], only()["unanswered"], only()["state"]]);
    fails(0);
    let seen = only();
    fails(1);
    owner.post(API, answer(&seen, json!({ "resolved": false })).to_string()).is(201);
    fails(2);
    assert_eq!(summary(), json!([3, 0, "answered"]));
    owner.post(API, answer(&only(), json!({})).to_string()).is(201);
    owner.get("/").says("No incident needs you");
    fails(3);
    assert_eq!(summary(), json!([4, 1, "unanswered"]));
    owner.get("/").says("1 of 4");
}

/// The `from`, `to` and `until` of the log's last entry.
fn last_reach(home: &Home) -> Value {
    let entry = crate::support::read_json(home.objects("_logs/control/ctl-a/entries").last().unwrap());
    let body: Value = serde_json::from_str(text(&entry["body"])).unwrap();
    json!([body["from"], body["to"], body["until"]])
}

#[test]
fn a_correction_reaches_every_period_that_the_corrected_words_did() {
    let home = Home::new();
    home.register("CTL-A", json!({ "effective_from": "2026-06-30", "effective_to": "2026-07-01" }));
    let server = Server::start(&home, &[]);
    let owner = server.caller(&home, "owner", &[]);
    let of = |period: &str| owner.json(&format!("{API}?period={period}"))["incidents"][0].take();
    owner.post(API, answer(&of("2026"), json!({})).to_string()).is(201);
    let correction = answer(&of("2026-Q3"), json!({ "resolved": false, "corrects": 1 })).to_string();
    server.caller(&home, "owner", &["--period", "2026-Q3"]).post(API, &correction).is(422).says("reaches past");
    owner.post(API, &correction).is(201);
    assert_eq!(of("2026-Q2")["state"], "answered");
    // It ended long ago, so the answer stands for nothing more, and touches no later quarter.
    assert_eq!(last_reach(&home), json!(["2026-06-30T00:00:00Z", "2026-07-01T00:00:00Z", null]));
}

#[test]
fn the_report_dates_an_incident_from_its_start_and_names_todays_owner() {
    let home = Home::new();
    home.register("CTL-A", json!({}));
    home.register("CTL-A", json!({ "owner": "next@example.org", "effective_from": "2199-01-01" }));
    let control = &home.json(&["access", "report", "--period", "2026-Q4"])["controls"][0];
    assert_eq!(
        json!([control["owner"], control["incidents"][0]["since"]]),
        json!(["owner@example.org", "2026-01-01T00:00:00Z"])
    );
}

#[test]
fn a_stale_form_changes_no_incidents_state() {
    let home = company();
    let server = Server::start(&home, &[]);
    let owner = server.caller(&home, "owner", &[]);
    let incident = incidents(&owner)[0].take();
    let form = format!("{PAGE}&incident=CTL-A/2026-07-01T00:00:00Z");
    let send = |more: Value| send_form(&owner, &form, &answer(&incident, more), ("", b""));
    let state = || incidents(&owner)[0]["state"].take();
    owner.get(&form).is(200).says(r#"name="seen" value="0""#);
    send(json!({ "resolved": false, "seen": 0 })).is(303);
    send(json!({ "action": "Mended", "seen": 4 })).is(303);

    let still_open = json!({ "resolved": false, "action": "Still looking" });
    owner.post(API, answer(&incident, still_open).to_string()).is(422).says("has resolved this incident already");
    send(json!({ "resolved": false, "seen": 0 })).is(422).says("to reopen it, correct");
    let stale = send(json!({ "resolved": false, "corrects": 4, "cause": "A typo", "seen": 4 })).is(422);
    stale.says("since you opened the form").says("Mended").says("A typo</textarea>").says(r#"name="seen" value="5""#);
    assert_eq!(state(), "resolved");

    // Nor does one close what was reopened on purpose.
    send(json!({ "resolved": false, "corrects": 5, "seen": 5 })).is(303);
    send(json!({ "seen": 4 })).is(422).says("since you opened the form");
    assert_eq!(state(), "answered");
}

#[test]
fn earlier_handling_is_the_companys_word_and_a_correction_keeps_what_it_does_not_mention() {
    let home = company();
    let server = Server::start(&home, &[]);
    let owner = server.caller(&home, "owner", &[]);
    let incident = incidents(&owner)[0].take();
    for (more, advice) in [
        (json!({ "handled_on": "2026-07-02" }), "needs the ticket"),
        (json!({ "handled_in": "INC-1" }), "give the day too"),
        (json!({ "handled_on": "2/7/2026", "handled_in": "INC-1" }), "not a day"),
        (json!({ "handled_on": "2025-07-02", "handled_in": "INC-1" }), "from 2026-07-01"),
        (json!({ "handled_on": day(2), "handled_in": "INC-1" }), "cannot have been handled"),
    ] {
        assert!([400, 422].contains(&owner.post(API, answer(&incident, more).to_string()).says(advice).status));
    }
    let more = json!({ "handled_on": "2026-07-02", "handled_in": "INC-1", "compensating_control": "Weekly review" });
    send_form(&owner, PAGE, &answer(&incident, more), ("totals.csv", b"5,5")).is(303);
    let words = "Handled earlier, by the company's word: on 2026-07-02, in INC-1";
    owner.get(PAGE).says(words).says("Answered late");
    owner.get(&format!("{PAGE}&incident=CTL-A/2026-07-01T00:00:00Z&correct=4")).says("keeps totals.csv");

    let last = || items(&incidents(&owner)[0]["follow_ups"]).last().unwrap().clone();
    let kept = |it: Value| json!([it["compensating_control"], it["attachment"]["name"], it["handled"]["ticket"]]);
    let correction = answer(&incident, json!({ "cause": "A torn file", "corrects": 4 })).to_string();
    assert_eq!([(); 2].map(|()| owner.post(API, &correction).status), [201, 200]);
    assert_eq!(kept(last()), json!(["Weekly review", "totals.csv", "INC-1"]));
    assert_eq!(owner.get(&format!("{API}/5/attachment")).bytes, b"5,5");
    let bare = json!({ "corrects": 5, "compensating_control": null, "handled_on": "", "drop_attachment": true });
    owner.post(API, answer(&incident, bare).to_string()).is(201);
    assert_eq!(kept(last()), json!([null, null, null]));

    // The missed slot's follow-up stays in the pack once a late run has closed its incident.
    owner.post(API, answer(&incidents(&owner)[1], json!({ "cause": "A holiday" })).to_string()).is(201);
    home.emit(&plain("CTL-A", "2026-07-04T06:00:00Z", &["pass"]), &[]);
    let pack = "/controls/CTL-A/pack?period=2026-Q3";
    let page = owner.get(pack).says(words).says("corrected by entry 5").says("Weekly review").says("A holiday");
    page.says("owner@example.org, sealed 20").says("follow-ups/4/attachment");
    let listed = owner.json(&format!("/api/v1{pack}"));
    assert_eq!((items(&listed["incidents"]).len(), each(&listed["follow_ups"], "sealed_at").len()), (1, 4));
    owner.get(&pack.replace("pack", "pack.xlsx")).is(200);
    assert_eq!(home.findings(&[]), [""; 0]);
}
