//! Packs and sign-offs through the portal. Signing with a real provider is in `end2end/sign-off.spec.js`.

mod services;
mod verifiers;

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::{LogName, delegation::Delegation, follow_up::FollowUp};

pub use self::verifiers::sign_both_ways;
use crate::{
    routes::caller::{Answer, Caller, Server},
    support::{Home, each, plain, text},
};

const PACK: &str = "/controls/CTL-1/pack?period=2026-Q1";
const FEBRUARY: &str = "2026-01-31T23:00:00Z";

/// A monthly control whose February failed. Its runs are entries 1 to 3.
fn company() -> Home {
    let home = Home::new();
    home.register("CTL-1", json!({ "frequency": "monthly", "time_zone": "Europe/Warsaw", "title": "=Fares <b>" }));
    for (month, result) in [(1, "pass"), (2, "fail"), (3, "pass")] {
        home.emit(&plain("CTL-1", &format!("2026-0{month}-10T06:00:00Z"), &[result]), &[]);
    }
    home
}

fn append(home: &Home, body: &impl tickmark_evidence::entry::Body) {
    home.emitter(None, Clock::default()).vault.append_one(&LogName::Control("CTL-1".parse().unwrap()), body).unwrap();
}

/// Follows up the slot that starts then.
fn resolve(home: &Home, start: &str, resolved: bool) {
    let follow_up = json!({
        "control_id": "CTL-1", "from": start, "to": start, "by": "owner@example.org",
        "cause": "A late feed", "action": "Loaded again", "resolved": resolved,
    });
    append(home, &serde_json::from_value::<FollowUp>(follow_up).unwrap());
}

fn delegate(home: &Home, delegate: &str, last_day: &str, ends: Option<u64>) {
    let delegation = json!({
        "control_id": "CTL-1", "owner": "owner@example.org", "delegate": delegate, "first_day": "2026-01-01",
        "last_day": last_day, "ends": ends,
    });
    append(home, &serde_json::from_value::<Delegation>(delegation).unwrap());
}

fn pack(caller: &Caller) -> Value {
    caller.json(&format!("/api/v1{PACK}"))
}

fn sign(caller: &Caller, reviewed: &Value, meaning: &str, words: &str) -> Answer {
    let pack = ["control_id", "period", "freeze"].map(|name| text(&reviewed[name])).join(" ");
    let form = serde_urlencoded::to_string([("pack.0", pack.as_str()), ("meaning.0", meaning), ("words.0", words)]);
    caller.post("/sign-offs", form.unwrap())
}

fn by_link(server: &Server, home: &Home, subject: &str, flags: &[&str]) -> Caller {
    let created = home.json(&[&["link", "create", "--subject", subject, "--role", "owner"], flags].concat());
    let path = format!("/sign-in/{}", text(&created["link"]).rsplit('/').next().unwrap());
    let answer = server.stranger().post(&path, "").is(303);
    server.stranger().with("cookie", answer.header("set-cookie").split(';').next().unwrap())
}

#[test]
fn a_sign_off_is_current_until_late_evidence_overtakes_it_and_stays_when_superseded() {
    let home = company();
    let server = Server::start(&home, &[]);
    let owner = server.signed_in(&home, "owner", &[]);
    owner.get(PACK).is(200).says("Failed: check 0").says("Not open while an incident is unresolved").hides("<b>");
    sign(&owner, &pack(&owner), "effective", "Kept </textarea>")
        .is(422)
        .says("an incident is unresolved")
        .says("Kept &#60;");
    sign(&owner, &pack(&owner), "declined", " ").is(422).says("your reason");
    sign(&owner, &pack(&owner), "declined", &"x".repeat(2001)).is(422).says("2000 characters");
    sign(&owner, &pack(&owner), "fine", "").is(400);

    let reviewed = pack(&owner);
    resolve(&home, FEBRUARY, true);
    sign(&owner, &reviewed, "not_effective", "").is(422).says("changed while you were reviewing").says("A late feed");

    // Neither another quarter's run nor a later definition disturbs a review.
    let reviewed = pack(&owner);
    home.emit(&plain("CTL-1", "2026-03-31T22:00:00Z", &["fail"]), &[]);
    home.register("CTL-1", json!({ "frequency": "weekly" }));
    sign(&owner, &reviewed, "effective", "=1+1").is(303);
    sign(&owner, &reviewed, "effective", "").is(422).says("has been signed since");
    assert_eq!(pack(&owner)["sign_offs"][0]["statement"]["pack"], reviewed["digest"]);
    assert_eq!(each(&pack(&owner)["sign_offs"], "standing"), ["current"]);
    owner.get("/sign-offs").is(200).says("for 2026-Q2").hides("for 2026-Q1");
    for path in ["/controls/CTL-1/pack.csv?period=2026-Q1", "/packs.csv?period=2026-Q1"] {
        let csv = owner.get(path).is(200).says("CTL-1,'=Fares <b>,2026-Q1,3,2,1,0,0,0,0,1,0,");
        csv.says(",effective,current,owner@example.org,owner,,").says("(the weaker kind)").says(",'=1+1,");
    }

    home.emit(&plain("CTL-1", "2026-03-31T21:59:59Z", &["pass"]), &[]);
    assert_eq!(each(&pack(&owner)["sign_offs"], "standing"), ["overtaken"]);
    owner.get("/sign-offs").is(200).says("for 2026-Q1").says("A run of ledger for 2026-03-31 23:59");
    sign(&owner, &pack(&owner), "declined", "I was away").is(303);
    assert_eq!(each(&pack(&owner)["sign_offs"], "standing"), ["superseded", "current"]);
    home.ok(&["verify"]);
}

#[test]
fn only_an_approved_correction_overtakes_a_sign_off_and_closes_its_incident() {
    let home = company();
    home.emit(&plain("CTL-1", "2026-02-11T06:00:00Z", &["pass"]), &[]);
    let server = Server::start(&home, &[]);
    let owner = server.signed_in(&home, "owner", &[]);
    sign(&owner, &pack(&owner), "effective_with_exceptions", "February failed").is(303);
    let failed = owner.json("/api/v1/controls/CTL-1/runs?period=2026-02&result=fail");
    let slip = ["--period", "2026-02", "--run", text(&failed["items"][0]["run_id"]), "--environment", "test"];
    let propose = ["correction", "propose", "--control", "CTL-1", "--reason", "A trial", "--by", "Ann"];
    let proposal = home.json(&[&propose[..], &slip].concat());
    assert_eq!(each(&pack(&owner)["sign_offs"], "standing"), ["current"]);
    sign(&owner, &pack(&owner), "effective", "").is(422).says("an incident is unresolved");

    home.ok(&["correction", "approve", text(&proposal["id"]), "--by", "Bo"]);
    assert_eq!(each(&pack(&owner)["sign_offs"], "standing"), ["overtaken"]);
    sign(&owner, &pack(&owner), "effective", "").is(303);
    home.ok(&["verify"]);
    home.write("key.pem", home.ok(&["keys", "export"]).stdout);
    let draw = ["sample", "draw", "--control", "CTL-1", "--period", "2026-Q1", "--seed", "s", "--size", "3"];
    home.ok(&[&draw[..], &["--bundle", "drawn.zip"]].concat());
    home.ok(&["bundle", "verify", "drawn.zip", "--key", "key.pem"]).says("has corrected 1 item");
    let twin = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bundle/twin.js");
    let mut node = std::process::Command::new("node");
    crate::support::Ran::of(node.args([twin, "drawn.zip", "--key", "key.pem"]).current_dir(home.path(""))).exits(0);
}

#[test]
fn only_an_owner_or_delegate_in_a_session_signs_and_only_a_finished_quarter() {
    let home = company();
    let server = Server::start(&home, &[]);
    let (owner, meaning) = (server.signed_in(&home, "owner", &[]), "effective_with_exceptions");
    let reviewed = pack(&owner);
    sign(&server.caller(&home, "owner", &[]), &reviewed, meaning, "").is(403).says("token never signs");
    sign(&server.signed_in(&home, "owner", &["--period", "2026-03"]), &reviewed, meaning, "").is(404);
    sign(&owner, &owner.json("/api/v1/controls/CTL-1/pack?period=2199-Q1"), meaning, "").is(422).says("has not ended");
    sign(&owner, &owner.json("/api/v1/controls/CTL-1/pack?period=2025-Q4"), meaning, "").is(422).says("not in force");
    owner.get("/api/v1/controls/CTL-1/pack?period=2026").is(400).says("one quarter");

    let deputy = by_link(&server, &home, "deputy@example.org", &["--control", "CTL-1"]);
    delegate(&home, "deputy@example.org", "2026-04-30", None);
    sign(&deputy, &reviewed, meaning, "").is(422).says("neither the owner");
    delegate(&home, "deputy@example.org", "2199-01-01", None);
    sign(&deputy, &reviewed, meaning, "").is(303);
    owner.get(PACK).says("deputy@example.org, delegate of owner@example.org");

    home.ok(&["token", "create", "--subject", "Owner@example.org", "--role", "admin"]);
    sign(&owner, &pack(&owner), meaning, "").is(422).says("auditors and admins never sign");
    owner.get("/sign-offs").says("also has access as an admin").hides("No pack awaits");
    owner.get(PACK).says("also has access as an admin").hides("Sign as");
    assert_eq!(each(&pack(&owner)["sign_offs"], "standing"), ["current"]);
    home.ok(&["verify"]);
}

#[test]
fn plain_effective_waits_for_a_slot_whose_grace_has_not_ended() {
    let home = Home::new();
    home.register("CTL-1", json!({ "frequency": "quarterly", "grace": "366d" }));
    let server = Server::start(&home, &[]);
    let owner = server.signed_in(&home, "owner", &[]);
    let last_quarter = owner.json("/api/v1/controls/CTL-1/pack");
    sign(&owner, &last_quarter, "effective", "").is(422).says("still waits for a run");
}

#[test]
fn a_sign_off_is_opened_only_to_readers_of_its_whole_quarter() {
    let home = Home::new();
    home.register("CTL-1", json!({ "frequency": "weekly" }));
    let server = Server::start(&home, &[]);
    let owner = server.signed_in(&home, "owner", &[]);
    sign(&owner, &owner.json("/api/v1/controls/CTL-1/pack?period=2026-Q2"), "not_effective", "Secret").is(303);
    let proof = |period: &str| owner.get(&format!("/api/v1/controls/CTL-1/population/proof?period={period}")).is(200);
    // The first quarter's last week reaches into the second.
    proof("2026-Q1").hides("Secret");
    proof("2026-05").hides("Secret");
    proof("2026").says("Secret");
    server.caller(&home, "auditor", &["--period", "2026-Q1"]).get("/controls/CTL-1/pack.xlsx?period=2026-Q2").is(404);
}

#[test]
fn after_a_new_fiscal_year_a_sign_off_counts_for_its_own_days_and_not_for_its_label() {
    let home = company();
    let server = Server::start(&home, &[]);
    let owner = server.signed_in(&home, "owner", &[]);
    sign(&owner, &pack(&owner), "not_effective", "");
    home.ok(&["settings", "--fiscal-year-start", "4", "--fiscal-year-named-by", "start"]);
    let report = home.json(&["access", "report", "--period", "2026-01-01..2026-06-30"]);
    let quarters = crate::support::items(&report["controls"][0]["sign_offs"])
        .iter()
        .map(|it| json!([it["quarter"], it["signed"].is_object()]));
    assert_eq!(json!(quarters.collect::<Vec<_>>()), json!([["2025-Q4", true], ["2026-Q1", false]]));
}

#[test]
fn plain_effective_is_not_open_over_a_gap_even_if_it_is_explained() {
    for (more, failure) in [(json!({}), "missed"), (json!({ "requires": [{ "source": "payroll" }] }), "incomplete")] {
        let home = Home::new();
        let mut definition = json!({ "frequency": "quarterly" });
        definition.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        home.register("CTL-1", definition);
        if failure == "incomplete" {
            home.emit(&plain("CTL-1", "2026-01-10T06:00:00Z", &["pass"]), &[]);
        }
        resolve(&home, "2026-01-01T00:00:00Z", true);
        let server = Server::start(&home, &[]);
        let owner = server.signed_in(&home, "owner", &[]);
        assert_eq!(each(&pack(&owner)["incidents"], "state"), ["resolved"]);
        owner
            .get(PACK)
            .is(200)
            .says("Not open while the quarter has a missed or incomplete occurrence")
            .hides("throughout");
        sign(&owner, &pack(&owner), "effective", "").is(422).says("missed or incomplete occurrence");
        sign(&owner, &pack(&owner), "effective_with_exceptions", "").is(303);
    }
}

#[test]
fn an_update_of_a_running_incident_overtakes_a_signed_quarter_only_if_it_changes_it() {
    const API: &str = "/api/v1/controls/CTL-1/follow-ups";
    let home = Home::new();
    home.register("CTL-1", json!({ "effective_from": "2026-03-31", "effective_to": "2026-04-02" }));
    let server = Server::start(&home, &[]);
    let owner = server.signed_in(&home, "owner", &[]);
    let program = server.caller(&home, "owner", &[]);
    let incident = |period: &str| owner.json(&format!("{API}?period={period}"))["incidents"][0].take();
    let send = |period: &str, action: &str, resolved: bool, corrects: Option<u64>| {
        let it = incident(period);
        let answer = json!({
            "from": it["from"], "to": it["to"], "failure": it["failure"],
            "cause": "A late feed", "action": action, "resolved": resolved, "corrects": corrects,
        });
        let status = program.post(API, answer.to_string()).status;
        (status, each(&pack(&owner)["sign_offs"], "standing").join(" "))
    };
    send("2026", "Looking", false, None);
    sign(&owner, &pack(&owner), "not_effective", "").is(303);
    assert_eq!(send("2026", "Still looking", false, None), (201, "current".into()));
    assert_eq!(send("2026", "Still looking", false, None), (200, "current".into()));
    assert_eq!(send("2026", "Still searching", false, Some(3)), (201, "current".into()));
    assert_eq!(send("2026-Q1", "Found it", false, None), (201, "current".into()));
    owner.get("/controls/CTL-1/follow-ups?period=2026-Q1&sealed=5").says("changes nothing in this signed quarter");
    assert_eq!(each(&incident("2026-Q2")["follow_ups"], "action").last(), Some(&"Found it"));
    assert_eq!(send("2026", "Mended", true, None), (201, "overtaken".into()));
    assert_eq!(incident("2026")["state"], "resolved");
}
