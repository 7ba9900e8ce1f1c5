//! Populations on the command line, in the API and on the portal's pages.

pub mod cautions;
mod changes;
mod corrections;
mod dating;
mod forged;
mod twin;

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::{
    routes::caller::{Caller, Server},
    support::{Home, Ran, each, items, plain, text},
};

const DAYS: &str = "2026-07-01..2026-07-03";

/// What a portal sends for the population at that freeze.
fn proof_of(home: &Home, control: &str, period: &str, population: &Value) -> Value {
    let (token, server) = (home.token("auditor", &[]), Server::start(home, &["--only", "portal"]));
    let query = format!("period={period}&freeze={}", text(&population["freeze"]));
    server.with_token(&token).json(&format!("/api/v1/controls/{control}/population/proof?{query}"))
}

/// Has the browser's verifier derive the population from the proof, with the checkpoints that she `pasted`.
fn proven_with(home: &Home, population: &Value, proof: &Value, pasted: &[String]) -> Ran {
    let case = json!({ "name": "it", "population": population, "proof": proof, "pasted": pasted });
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/population/twin.js");
    Ran::of(Command::new("node").args([script, &home.write("cases.jsonl", format!("{case}\n"))]))
}

pub fn in_the_browser(home: &Home, control: &str, period: &str, population: &Value) -> Ran {
    proven_with(home, population, &proof_of(home, control, period, population), &[])
}

/// `CTL-A` is daily in Warsaw, with a run on each side of `DAYS`, a pass, a failure and a missed slot.
fn sealed() -> Home {
    let home = Home::new();
    home.register("CTL-A", json!({ "time_zone": "Europe/Warsaw" }));
    for (time, result) in [
        ("2026-06-30T21:59:59Z", "pass"),
        ("2026-06-30T22:00:00Z", "pass"),
        ("2026-07-02T06:00:00Z", "fail"),
        ("2026-07-03T22:00:00Z", "pass"),
    ] {
        home.emit(&plain("CTL-A", time, &[result]), &[]);
    }
    home
}

fn population(home: &Home, flags: &[&str]) -> Value {
    home.json(&[&["population", "--control", "ctl-a", "--period", DAYS], flags].concat())
}

fn page(caller: &Caller, period: &str) -> crate::routes::caller::Answer {
    caller.get(caller.get(&format!("/controls/CTL-A/population?period={period}")).is(303).header("location"))
}

/// A line of the server's totals.
fn total(words: &str, n: u64) -> String {
    format!("<dt>{words}</dt><dd>{n}</dd>")
}

#[test]
fn either_kind_of_checkpoint_freezes_a_population() {
    let home = sealed();
    let of_catalog = home.write("catalog.txt", home.ok(&["checkpoint"]).stdout);
    let stored = crate::support::read_json(&home.objects("_logs/control/ctl-a/checkpoints")[0]);
    let of_log = home.write("log.txt", text(&stored["checkpoint"]));
    let before = population(&home, &[]);
    assert_eq!(each(&before["items"], "status"), ["pass", "fail", "missed"]);
    assert_eq!(before["items"][0]["id"], "CTL-A/2026-06-30T22:00:00Z");

    home.emit(&plain("CTL-A", "2026-07-03T06:00:00Z", &["pass"]), &[]);
    assert_eq!(each(&population(&home, &[])["items"], "status"), ["pass", "fail", "pass"]);
    for flags in [["--checkpoint", &of_catalog], ["--checkpoint", &of_log], ["--freeze", text(&before["freeze"])]] {
        let frozen = population(&home, &flags);
        assert_eq!((&frozen["items"], &frozen["sealed_later"]), (&before["items"], &json!([5])), "{flags:?}");
    }
    let command = ["population", "--control", "CTL-A", "--period", DAYS];
    home.ok(&command).says("3 slots, complete as sealed by").says("2 pass, 1 fail");
    let foreign = home.write("foreign.txt", sealed().ok(&["checkpoint"]).stdout);
    home.run(&[&command[..], &["--checkpoint", &foreign]].concat()).exits(2).says("give one of this archive's");

    fs::remove_file(&home.objects("_logs/control/ctl-a/entries")[3]).unwrap();
    let ran = home.run(&command).exits(1).says("entry 3");
    assert!(!ran.stdout.contains("complete"));
}

#[test]
fn no_entry_outside_the_grant_is_opened() {
    let home = sealed();
    home.register("CTL-B", json!({}));
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &["--control", "CTL-A", "--period", DAYS]);
    let proof = auditor.get("/api/v1/controls/CTL-A/population/proof").is(200).hides("ctl-b").json();
    assert_eq!(items(&proof["log"]["leaves"]).len(), 5);
    assert_eq!(proof["log"]["opened"].as_object().unwrap().keys().collect::<Vec<_>>(), ["0", "2", "3"]);
    assert_eq!(auditor.json("/api/v1/controls/CTL-A/population")["items"], population(&home, &[])["items"]);

    for period in ["2026-07", "2026-06-30", "2026-07-01..2026-07-04"] {
        for path in [
            "/api/v1/controls/CTL-A/population",
            "/api/v1/controls/CTL-A/population/proof",
            "/controls/CTL-A/population.csv",
        ] {
            auditor.get(&format!("{path}?period={period}")).is(404).says("choose a period within it");
        }
        page(&auditor, period).is(404).says("choose a period within it");
    }
    auditor.get("/?period=2026").is(200).says(&format!("/controls/CTL-A/population?period={DAYS}\""));
    auditor.get("/?period=2025").is(200).says("Outside your access");
}

#[test]
fn the_page_has_a_stable_address_and_claims_nothing() {
    let home = sealed();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let moved = auditor.get("/controls/ctl-a/population?period=2026-q3&show=fail").is(303);
    let stable = moved.header("location");
    assert!(
        stable.starts_with("/controls/CTL-A/population?period=2026-Q3&freeze=5.") && stable.ends_with("&show=fail")
    );
    auditor.get(stable).is(200).says(&total("Missed", 89)).says(&total("Sealed after the freeze", 0));
    auditor
        .get(stable)
        .says("Not checked by your browser")
        .says("population.csv")
        .hides("verified")
        .hides("complete as");
    home.emit(&plain("CTL-A", "2026-08-01T06:00:00Z", &["fail"]), &[]);
    auditor.get(stable).is(200).says(&total("Missed", 89)).says(&total("Sealed after the freeze", 1));
    page(&auditor, "2026-Q3").is(200).says(&total("Missed", 88));

    for (query, words) in
        [("show=x", "is not a filter"), ("freeze=5", "is not a freeze"), ("period=Q3", "is not a period")]
    {
        auditor.get(&format!("/controls/CTL-A/population?{query}")).is(400).says(words);
    }
    auditor.get(&stable.replace("freeze=5.", "freeze=4.")).is(409).says("does not extend");
}

#[test]
fn the_index_is_reconciled_and_decides_nothing() {
    let home = sealed();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    page(&auditor, DAYS).says("It agrees with the log");
    let overview = auditor.get("/?period=2026-07").text();
    home.index().execute("UPDATE evidence_index SET entry_index = 77 WHERE result = 'fail'", []).unwrap();
    page(&auditor, DAYS)
        .says(&total("Failed", 1))
        .says("is missing from the index")
        .says("Extra: 1 record for entry 77");
    assert_eq!(auditor.get("/?period=2026-07").text(), overview);
    home.index().execute("DROP TABLE evidence_index", []).unwrap();
    page(&auditor, DAYS).is(200).says(&total("Failed", 1)).says("It could not be read");
}

#[test]
fn the_overview_puts_the_gravest_first() {
    let home = Home::new();
    for (control, more, result) in [
        ("A-LATE", json!({}), Some("pass")),
        ("B-UNANSWERED", json!({}), Some("fail")),
        ("C-INCOMPLETE", json!({ "requires": ["another"] }), Some("pass")),
        ("D-MISSED", json!({}), None),
        ("E-DAMAGED", json!({}), Some("pass")),
        ("F-SOUND", json!({ "effective_from": "2026-08-01" }), None),
    ] {
        home.register(control, more);
        result.map(|result| home.emit(&plain(control, "2026-07-01T06:00:00Z", &[result]), &[]));
    }
    fs::remove_file(&home.objects("_logs/control/e-damaged/entries")[1]).unwrap();
    let server = Server::start(&home, &[]);
    let overview = server.caller(&home, "auditor", &[]).get("/?period=2026-07-01").is(200).text();
    let order: String = overview.split("href=\"/controls/").skip(1).map(|rest| &rest[..1]).collect();
    assert_eq!(order, "EDCBAF");
}

#[test]
fn the_csv_keeps_text_as_text() {
    let home = sealed();
    let mut run = plain("CTL-A", "2026-07-03T06:00:00Z", &["pass"]);
    run["source"] = json!("=1+1;@\"ż\", x");
    home.emit(&run, &[]);
    let server = Server::start(&home, &[]);
    let csv = server.caller(&home, "auditor", &[]).get("/controls/CTL-A/population.csv?period=2026-07").is(200).text();
    let lines: Vec<_> = csv.lines().collect();
    assert_eq!(lines.len(), 1 + 31);
    assert!(lines[0].starts_with("\u{feff}item_id,number,status,"));
    assert!(
        lines[2].starts_with(
            "CTL-A/2026-07-01T22:00:00Z,2,fail,2026-07-01T22:00:00Z,2026-07-02T22:00:00Z,2026-07-02 00:00,"
        )
    );
    assert!(lines[3].contains(r#",1,"'=1+1;'@""ż"", x",sha256:"#), "{}", lines[3]);
    assert!(lines[5].contains(",missed,"));
}

#[test]
fn a_run_that_a_crash_left_unsigned_is_signed_before_the_heads_move_on() {
    let home = sealed();
    home.emit(&plain("CTL-A", "2026-07-01T06:00:00Z", &["fail"]), &[]);
    fs::remove_file(&home.objects("_logs/control/ctl-a/checkpoints")[0]).unwrap();
    home.ok(&["population", "--control", "CTL-A", "--period", DAYS]).says("awaits its checkpoint");
    home.ok(&["checkpoint"]);
    assert_eq!(population(&home, &[])["items"][0]["status"], "fail");
}

#[test]
fn the_index_witnesses_a_tail_that_was_cut_off_before_any_heads() {
    let home = sealed();
    fs::remove_file(&home.objects("_logs/control/ctl-a/checkpoints")[0]).unwrap();
    fs::remove_file(&home.objects("_logs/control/ctl-a/entries")[4]).unwrap();
    assert!(!home.run(&["verify"]).exits(1).says("log_cut_short").stdout.contains("reindex"));
    home.run(&["reindex"]).exits(1).says("the old index saw 5 entries of CTL-A");
}

#[test]
fn the_command_reconciles_with_the_index_and_lists_runs_in_no_slot() {
    let home = sealed();
    assert_eq!(population(&home, &[])["index"]["differences"], json!([]));
    rusqlite::Connection::open(home.path("index.db"))
        .unwrap()
        .execute("delete from evidence_index where result = 'fail'", [])
        .unwrap();
    assert_eq!(items(&population(&home, &[])["index"]["differences"]).len(), 1);
    home.emit(&plain("CTL-A", "2025-12-31T06:00:00Z", &["fail"]), &[]);
    home.ok(&["population", "--control", "CTL-A", "--period", "2025"]).says("entry 5, 2025-12-31T06:00:00Z, fail");
}
