//! What pages call things, and what their navigation offers and keeps.

use serde_json::json;

use super::{Sealed, caller::Server};
use crate::support::{Home, plain, text};

#[test]
fn pages_name_occurrences_by_their_local_days() {
    let home = Home::new();
    home.register(
        "CTL-1",
        json!({ "frequency": "daily", "time_zone": "Europe/Warsaw", "effective_from": "2026-07-01" }),
    );
    home.emit(&plain("CTL-1", "2026-06-30T22:30:00Z", &["error"]), &[]);
    let server = Server::start(&home, &[]);
    let owner = server.signed_in(&home, "owner", &[]);
    let incidents = owner.get("/controls/CTL-1/follow-ups?period=2026-Q3").is(200).hides("slot").hides(">Exception");
    incidents.says("the incident of 2026-07-01\"").says("No result").says("91 occurrences").says("CEST");
    owner.get("/controls/CTL-1/pack?period=2026-Q3").is(200).says("Occurrences due").hides("slot").hides(">Exception");
    assert!(
        text(&owner.json("/api/v1/controls/CTL-1/pack?period=2026-Q3")["incidents"][0]["what"])
            .starts_with("No verdict")
    );
}

#[test]
fn another_period_keeps_the_filters() {
    let Sealed { home, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let page = server.caller(&home, "admin", &[]).get("/controls?period=2026-Q3&risk=late").is(200);
    page.says("/controls?period=2026-Q2&amp;risk=late").says(r#"type="hidden" name="risk" value="late""#);
}

#[test]
fn a_message_leaves_an_address_as_it_is() {
    let Sealed { home, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let admin = server.caller(&home, "admin", &[]);
    admin.post("/engagements", "action=unbind&email=clerk@example.org").is(422).says("clerk@example.org is");
}

#[test]
fn search_finds_a_check_by_name() {
    let (home, mut run) = (Home::new(), plain("CTL-1", "2026-07-01T06:00:00Z", &["pass", "pass"]));
    run["checks"][0]["name"] = json!("Żądane kwoty");
    home.emit(&run, &[]);
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    // żĄDANE
    let query = "?check=%C5%BC%C4%84DANE";
    assert_eq!(auditor.json(&format!("/api/v1/evidence{query}"))["items"].as_array().unwrap().len(), 1);
    auditor.get(&format!("/search{query}")).is(200).says("Żądane kwoty");
}

#[test]
fn navigation_offers_only_what_has_something_to_show() {
    let Sealed { home, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let runs = |role, flags: &[&str]| server.caller(&home, role, flags).get("/controls/CTL-A?period=2026-Q3").is(200);
    runs("auditor", &[]).hides(r#"href="/lineage""#).hides("/corrections");
    runs("admin", &[]).says("/corrections");
    let output = home.write("gold.csv", "id\n1\n");
    home.ok(&["envelope", "seal", &output, "--job", "pay", "--input", &home.write("raw.csv", "id\n2\n")]);
    home.ok(&["emit", &output, "--control", "CTL-B"]);
    let claim = ["--control", "CTL-A", "--period", "2026-Q3", "--exempt", "2026-07-03", "--reason", "A holiday"];
    home.ok(&[&["correction", "propose", "--by", "owner@example.org"], &claim[..]].concat());
    runs("auditor", &[]).says(r#"href="/lineage""#).says("/corrections");
    runs("auditor", &["--control", "CTL-A"]).hides(r#"href="/lineage""#);
}
