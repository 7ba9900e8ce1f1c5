//! One answer for an outage over several controls.

use serde_json::{Value, json};

use super::{caller::Server, follow_ups::send_form};
use crate::support::{Home, each, items, plain};

const API: &str = "/api/v1/outages";
const PAGE: &str = "/outages?incident=CTL-A/2026-07-02T00:00:00Z";

/// On 2 July A and B miss and C gives no verdict, while D fails. E misses another day, and F is another owner's.
fn company() -> Home {
    let home = Home::new();
    for (id, days) in [
        ("A", ["pass", ""]),
        ("B", ["pass", ""]),
        ("C", ["pass", "error"]),
        ("D", ["pass", "fail"]),
        ("E", ["", "pass"]),
        ("F", ["pass", ""]),
    ] {
        let (control, owner) = (format!("CTL-{id}"), if id == "F" { "other@example.org" } else { "owner@example.org" });
        home.register(
            &control,
            json!({ "effective_from": "2026-07-01", "effective_to": "2026-07-02", "owner": owner }),
        );
        for (day, result) in (1..).zip(days).filter(|it| !it.1.is_empty()) {
            home.emit(&plain(&control, &format!("2026-07-0{day}T06:00:00Z"), &[result]), &[]);
        }
    }
    home
}

fn answer(incidents: &Value, cause: &str, resolved: bool) -> Value {
    json!({ "incidents": incidents, "cause": cause, "action": "Ran by hand", "resolved": resolved })
}

#[test]
fn incidents_that_overlap_and_went_wrong_alike_take_one_answer() {
    let home = company();
    let server = Server::start(&home, &[]);
    let owner = server.caller(&home, "owner", &[]);
    let listed = || {
        let mut outages = owner.json(API)["outages"].take();
        assert_eq!(items(&outages).len(), 1);
        outages[0]["incidents"].take()
    };
    assert_eq!(each(&listed(), "control_id"), ["CTL-A", "CTL-B", "CTL-C"]);
    owner.get("/").says("Answer all at once").says("CTL-A, CTL-B, CTL-C");
    owner.get(PAGE).is(200).says("CTL-C").hides("CTL-D");

    send_form(&owner, PAGE, &answer(&listed(), "", false), ("", b""))
        .is(422)
        .says("Nothing was sealed: the cause is empty");
    let first = answer(&listed(), "The warehouse was down", false).to_string();
    assert_eq!(each(&owner.post(API, &first).is(201).json()["sealed"], "control_id"), ["CTL-A", "CTL-B", "CTL-C"]);
    owner.post(API, &first).is(200);
    owner.get("/").says("Update all at once").says("2 unanswered, 3 answered");

    let sent =
        send_form(&owner, PAGE, &answer(&listed(), "It is back", true), ("report.txt", b"Down for a day")).is(303);
    owner.get(sent.header("location")).says("It answers 3 incidents").hides("all at once").says("2 unanswered");
    owner.get("/controls/CTL-C/follow-ups?period=2026-Q3").says("It is back").says("report.txt");
    assert_eq!(owner.get(PAGE).is(303).header("location"), "/");
    assert_eq!(home.findings(&[]), [""; 0]);
}

#[test]
fn a_control_that_refuses_is_named_and_the_others_are_sealed() {
    let home = company();
    let server = Server::start(&home, &[]);
    let owner = server.caller(&home, "owner", &[]);
    let mut incidents = owner.json(API)["outages"][0]["incidents"].take();
    owner.post(API, answer(&json!([incidents[1]]), "Meanwhile", false).to_string()).is(201);
    let page = send_form(&owner, PAGE, &answer(&incidents, "Down", true), ("", b"")).is(422);
    let page = page.says("sealed for 2 incidents: CTL-A (entry 2), CTL-C (entry 3). It is not sealed for CTL-B");
    assert_eq!(page.says("Meanwhile").says("Down</textarea>").text().matches(r#"name="incidents""#).count(), 1);

    let before = home.objects("_logs/control").len();
    let [theirs, none] = ["CTL-F", "CTL-X"].map(|control| {
        incidents[0]["control_id"] = control.into();
        owner.post(API, answer(&json!([incidents[0]]), "Down", true).to_string()).is(404).text()
    });
    assert_eq!((theirs, home.objects("_logs/control").len()), (none, before));
    owner.post(API, answer(&json!([]), "Down", true).to_string()).is(400).says("no incident is chosen");
    owner.post(API, answer(&json!(["CTL-A"]), "Down", true).to_string()).is(400).says("give its control_id");
}
