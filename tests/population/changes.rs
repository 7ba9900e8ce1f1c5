//! Changes with their authorizations: from the pipeline, from the owner, and in both verifiers.

use std::process::Command;

use serde_json::{Value, json};
use tickmark_evidence::{Digest, changes::Changes, population::PopulationProof};

use super::proof_of;
use crate::{routes::caller::Server, support::*};

const FLAGS: [&str; 6] = ["--change-reason", "New <fares>", "--change-ticket", "CHG-1", "--change-approver", "Ada"];
/// It holds today, and so a rotation of the keys.
const PERIOD: &str = "2026-07-01..2029-12-31";
const ASKED: [&str; 4] = ["--control", "CTL-1", "--period", PERIOD];

fn run(day: &str, name: &str, tolerance: u32) -> Value {
    let mut run = plain("CTL-1", &format!("2026-{day}T06:00:00Z"), &["pass"]);
    (run["checks"][0]["name"], run["checks"][0]["thresholds"]) = (json!(name), json!({ "tolerance": tolerance }));
    run
}

fn registered() -> Home {
    let home = Home::new();
    home.register("CTL-1", json!({}));
    home
}

fn changes(home: &Home) -> Value {
    home.json(&[&["changes"][..], &ASKED].concat())
}

/// Each change of the first source, as its kinds and its ticket.
fn told(changes: &Value) -> Vec<String> {
    let told = |it: &Value| format!("{} {}", each(&it["differences"], "kind").join("+"), it["authorization"]["ticket"]);
    items(&changes["sources"][0]["changes"]).iter().map(told).collect()
}

/// What both verifiers derive from the proof after `edit`; `None` if both refuse it.
fn proven(home: &Home, edit: impl Fn(&mut Value)) -> Option<Value> {
    let population = home.json(&[&["population"][..], &ASKED].concat());
    let mut proof = proof_of(home, "CTL-1", PERIOD, &population);
    edit(&mut proof);
    let (control, period, freeze) = ("CTL-1".parse(), PERIOD.parse(), text(&population["freeze"]).parse());
    let parsed: PopulationProof = serde_json::from_value(proof.clone()).unwrap();
    let verified = parsed.verify(&control.unwrap(), period.unwrap(), freeze.unwrap(), &[]).ok();
    let changes = verified.map(|(it, _)| json!(Changes::of(&it, &it.baseline)));
    let case = json!({ "name": "it", "population": population, "proof": proof, "changes": changes });
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/population/twin.js");
    let ran = Ran::of(Command::new("node").args([script, &home.write("cases.jsonl", format!("{case}\n"))]));
    if changes.is_some() {
        ran.exits(0)
    } else {
        ran.exits(1).says("it was withheld")
    };
    changes
}

#[test]
fn flags_that_stay_in_a_job_authorize_one_change_once() {
    let home = registered();
    let emit = |day, tolerance, flags: &[&str]| home.emit(&run(day, "Fares", tolerance), flags);
    assert_eq!(emit("06-30", 1, &FLAGS)["runs"][0]["authorization"], Value::Null);
    let lacking = emit("07-01", 5000, &["--change-reason", "New <fares>", "--change-ticket", ""]);
    assert!(lacking["warnings"].to_string().contains("ticket is empty"), "{lacking}");
    assert_eq!(told(&changes(&home)), ["threshold null"]);
    for authorization in [json!(3), Value::Null] {
        let again = &emit("07-01", 5000, &FLAGS)["runs"][0];
        assert_eq!((&again["new"], &again["authorization"]), (&json!(false), &authorization));
    }
    assert_eq!(emit("07-02", 5000, &FLAGS)["runs"][0]["entry"], 4);
    let stale = emit("07-03", 9000, &FLAGS);
    assert!(stale["warnings"].to_string().contains("those of an earlier change"), "{stale}");
    assert_eq!(stale["runs"][0]["entry"], 5);

    let server = Server::start(&home, &[]);
    let file = home.write("next.json", run("07-04", "Fares", 2).to_string());
    let mut command = home.command(&["emit", &file, "--server", &server.url]);
    command.arg("--spool").arg(home.path("spool")).args(FLAGS.map(|it| it.replace("CHG-1", "CHG-2")));
    Ran::of(command.env("TICKMARK_TOKEN", home.token("emitter", &[]))).exits(0);

    let all = changes(&home);
    assert_eq!(told(&all), ["threshold \"CHG-1\"", "threshold null", "threshold \"CHG-2\""]);
    let said = "Approved by Ada (the company's word), ticket CHG-2. Stated by the pipeline (emitter@example.org)";
    home.ok(&[&["changes"][..], &ASKED].concat()).says(said).says("No authorization is sealed.");
    assert_eq!(proven(&home, |_| ()), Some(all));
    assert_eq!(proven(&home, |it| drop(it["log"]["opened"].as_object_mut().unwrap().remove("3"))), None);
    home.ok(&["verify"]);
}

#[test]
fn home_asks_the_owner_until_a_change_is_authorized() {
    let home = registered();
    home.register("CTL-2", json!({ "owner": "other@example.org" }));
    home.emit(&run("07-01", "Fares", 1), &[]);
    home.emit(&run("07-02", "Fares", 5000), &[]);
    home.emit(&run("07-03", "Fares", 5000), &["--engine-version", "2"]);
    let server = Server::start(&home, &[]);
    let (owner, auditor) = (server.caller(&home, "owner", &[]), server.caller(&home, "auditor", &[]));
    let (page, api) = ("/controls/CTL-1/changes?period=2026-07", "/api/v1/controls/CTL-1/changes?period=2026-07");
    owner.get("/").is(200).says("Threshold: Fares: tolerance").says("source=ledger&amp;run=2").hides("run=3");
    owner.get(&format!("{page}&source=ledger&run=2")).is(200).says("Seal the authorization");
    auditor.get(&format!("{page}&source=ledger&run=2")).is(200).says("No authorization is sealed").hides("Seal the");

    let form = "source=ledger&run=2&reason=New+%3Cfares%3E&ticket=CHG-1&approver=";
    owner.post(page, form).is(400).says("approver is empty").says("New &lt;fares>");
    owner.post(page, format!("{form}Ada")).is(303);
    owner.get("/").is(200).hides("Changes without an authorization");
    auditor.get(page).is(200).says("New &lt;fares&gt;").says("Stated by the owner").hides("No authorization");

    let body = |run: u64, ticket: &str| {
        json!({ "source": "ledger", "run": run, "reason": "New <fares>", "ticket": ticket, "approver": "Ada" })
            .to_string()
    };
    assert_eq!(owner.post(api, body(2, "CHG-1")).is(200).json(), json!({ "entry": 4, "new": false }));
    owner.post(api, body(1, "CHG-1")).is(422).says("shows no change");
    owner.post(api, body(2, "CHG-7")).is(201);
    let other = home.json(&["token", "create", "--subject", "other@example.org", "--role", "owner"]);
    server.with_token(text(&other["token"])).post(api, body(2, "CHG-8")).is(404);
    let all = changes(&home);
    assert_eq!(told(&all), ["threshold \"CHG-7\"", "engine null"]);
    assert_eq!(each(&all["sources"][0]["changes"][0]["superseded"], "ticket"), ["CHG-1"]);
    auditor.get("/controls/CTL-1/pack?period=2026-Q3").is(200).says("ticket CHG-7");
    assert_eq!(proven(&home, |_| ()), Some(all));
}

#[test]
fn only_the_same_rule_counts_as_renamed() {
    let home = registered();
    let soda = |day, name: &str, limit: u32| {
        let mut run = run(day, name, 0);
        let definition = format!("checks for t:\n  - row_count > {limit}:\n      name: {name}\n");
        (run["checks"][0]["rule_id"], run["checks"][0]["thresholds"]) =
            (json!("r"), json!({ "definition": definition }));
        run
    };
    let runs = [run("06-30", "A", 1), run("07-01", "B", 1), run("07-02", "C", 2), soda("07-03", "D", 0)];
    for run in runs.into_iter().chain([soda("07-04", "E", 0), soda("07-05", "F", 1)]) {
        home.emit(&run, &[]);
    }
    let (renamed, replaced) = ("rule_renamed null", "rule_removed+rule_added null");
    let all = changes(&home);
    assert_eq!(told(&all), [renamed, replaced, replaced, renamed, replaced]);
    let first = json!([{ "kind": "rule_renamed", "subject": "B", "before": "A", "after": "B" }]);
    assert_eq!(all["sources"][0]["changes"][0]["differences"], first);
    assert_eq!(proven(&home, |_| ()), Some(all));

    let forget =
        |it: &mut Value| it["rule_sets"].as_object_mut().unwrap().retain(|_, it| !text(&it["text"]).contains("\"A\""));
    let partial = proven(&home, forget).unwrap();
    assert_eq!(told(&partial).len(), 4);
    assert!(text(&partial["notes"][0]).starts_with("The rules of a run before the period could not be read"));
}

#[test]
fn both_verifiers_find_the_same_changes_among_random_rules() {
    let home = registered();
    let roll = |what: String, below: usize| usize::from(Digest::of(what).0[0]) % below;
    let age = |limit: u32, unit| json!({ "definition": "a\nb", "fail_when": [{ "greaterThan": limit }], "unit": unit });
    let limits = [
        age(24, "hour"),
        age(1, "day"),
        age(2, "day"),
        json!({ "definition": "a\nb" }),
        json!({ "é": 0.5, "z": null }),
        Value::Null,
    ];
    for n in 0..60 {
        let pick = |what: &str, pace: usize, below| roll(format!("{what} {}", n / pace), below);
        let results = [["pass", "pass", "pass"], ["pass", "error", "fail"]][usize::from(pick("result", 1, 3) == 0)];
        let mut run = plain("CTL-1", &hour(4330 + 9 * n), &results[..2 + pick("length", 5, 2)]);
        run["source"] = json!(["a", "b", "c"][n / 25 + pick("source", 1, 8) / 7 % (3 - n / 25)]);
        run["batch"] = json!([None, None, Some("eu"), Some("us")][pick("batch", 1, 4)]);
        for (at, check) in run["checks"].as_array_mut().unwrap().iter_mut().enumerate() {
            check["thresholds"] = limits[pick(&format!("limit {at}"), 3, limits.len())].clone();
            check["name"] = json!(format!("check {at}{}", pick(&format!("name {at}"), 7, 2)));
            (check["dataset"], check["rule_version"]) =
                (json!(["t", "u"][pick("table", 4, 2)]), json!(pick("version", 11, 2).to_string()));
        }
        home.write(&format!("runs/{n:02}.json"), run.to_string());
    }
    home.ok(&["emit", &home.path("runs").display().to_string()]);
    home.ok(&["keys", "rotate"]);
    let all = proven(&home, |_| ()).unwrap().to_string();
    for kind in [
        "rule_removed",
        "rule_added",
        "rule_renamed",
        "threshold",
        "rule_version",
        "dataset",
        "first_seen",
        "stopped",
        "key",
    ] {
        assert!(all.contains(&format!("\"kind\":\"{kind}\"")), "{kind} was never compared");
    }
}
