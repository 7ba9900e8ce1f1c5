//! A deleted or corrupt index is rebuilt with no command, and a part of it never passes for the whole.

use std::fs;

use serde_json::json;

use super::{Dice, Oracle, eventually, file};
use crate::{
    routes::caller::{Caller, Server},
    support::{Home, items},
};

const RUNS: usize = 12;
const PAGE: usize = 4096;

type Damage = fn(&Home);

fn change(home: &Home, change: impl FnOnce(&mut Vec<u8>)) {
    // Or the journal would still hold sound copies of the pages.
    home.index().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let mut bytes = fs::read(home.path("index.db")).unwrap();
    change(&mut bytes);
    home.write("index.db", bytes);
}

fn scramble(bytes: &mut [u8]) {
    let mut dice = Dice::new("index");
    // No page of a b-tree starts with such a byte.
    bytes.chunks_mut(PAGE).for_each(|page| page.fill(128 + dice.below(128) as u8));
}

/// The one page that every search and every new row must pass, and no look at a cursor does.
fn scramble_the_root(home: &Home) {
    let sql = "SELECT rootpage FROM sqlite_schema WHERE name = 'evidence_index'";
    let page = home.index().query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap() as usize;
    change(home, |bytes| scramble(&mut bytes[(page - 1) * PAGE..page * PAGE]));
}

const DAMAGE: [(&str, Damage); 6] = [
    ("deleted", |home| fs::remove_file(home.path("index.db")).unwrap()),
    ("emptied", |home| change(home, Vec::clear)),
    ("cut short", |home| change(home, |bytes| bytes.truncate(3 * PAGE))),
    ("overwritten", |home| change(home, |bytes| scramble(bytes))),
    ("damaged within", scramble_the_root),
    ("without its table", |home| home.index().execute_batch("DROP TABLE evidence_index").unwrap()),
];

fn sealed() -> (Home, Oracle) {
    let home = Home::new();
    (0..RUNS).for_each(|n| drop(file(&home, ["CTL-1", "CTL-2", "CTL-3"][n % 3], n)));
    let oracle = Oracle::of(&home);
    oracle.hears(&home.json(&["emit", "runs"]));
    (home, oracle)
}

/// Every answer until then must be a refusal that says so.
fn first_result(auditor: &Caller) -> usize {
    let look = || match auditor.get("/api/v1/evidence?limit=1000") {
        answer if answer.status == 200 => Some(items(&answer.json()["items"]).len()),
        answer => (answer.is(503).says("the search index"), None).1,
    };
    eventually(look)
}

fn cut_off_the_last_run(home: &Home) {
    fs::remove_file(home.objects("_logs/control/ctl-1/entries").last().unwrap()).unwrap();
    fs::remove_file(&home.objects("_logs/control/ctl-1/checkpoints")[0]).unwrap();
}

#[test]
fn a_rebuild_keeps_the_witness_of_a_cut_log() {
    let (home, oracle) = sealed();
    oracle.send(&home, "CTL-1", RUNS).exits(0);
    cut_off_the_last_run(&home);
    scramble_the_root(&home);
    oracle.send(&home, "CTL-2", RUNS + 1).exits(0).says("being rebuilt").says("whose log now has fewer");
    assert_eq!(home.findings(&[]), ["log_cut_short control/ctl-1"]);
}

#[test]
fn a_running_portal_does_not_wait_for_ever_for_entries_that_are_lost() {
    let (home, oracle) = sealed();
    oracle.send(&home, "CTL-1", RUNS).exits(0);
    let server = Server::start(&home, &["--only", "portal"]);
    let auditor = server.caller(&home, "auditor", &[]);
    let before = first_result(&auditor);
    cut_off_the_last_run(&home);
    home.run(&["reindex"]).exits(1);
    assert!(first_result(&auditor) < before);
}

#[test]
fn the_next_emit_rebuilds_it_for_every_control() {
    let (home, oracle) = sealed();
    for (n, (name, damage)) in (RUNS..).zip(DAMAGE) {
        println!("{name}");
        damage(&home);
        oracle.send(&home, "CTL-2", n).exits(0).says("being rebuilt");
        oracle.recovered(&home, n + 1);
    }
}

#[test]
fn a_running_server_rebuilds_it_and_shows_all_or_nothing() {
    let (home, oracle) = sealed();
    let token = home.token("auditor", &[]);
    for flags in [&[][..], &["--only", "portal"]] {
        let server = Server::start(&home, flags);
        let auditor = server.with_token(&token);
        for (name, damage) in DAMAGE {
            println!("{name}, {flags:?}");
            assert_eq!(first_result(&auditor), 2 * RUNS);
            damage(&home);
            assert_eq!(first_result(&auditor), 2 * RUNS);
            eventually(|| (home.run(&["verify"]).status == 0).then_some(()));
        }
    }
    oracle.recovered(&home, RUNS);
}

#[test]
fn while_it_cannot_catch_up_searches_are_refused_and_evidence_is_shown() {
    let (home, oracle) = sealed();
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON evidence_index BEGIN SELECT raise(ABORT, 'no'); END";
    home.index().execute_batch(refuse).unwrap();
    let receipt = oracle.send(&home, "CTL-1", RUNS).exits(0).says("not yet searchable").json();
    let (id, server) = (receipt["runs"][0]["evidence_ids"][0].as_str().unwrap(), Server::start(&home, &[]));
    let auditor = server.caller(&home, "auditor", &[]);
    let refused = ["/search".into(), "/api/v1/evidence".into(), format!("/records/{id}/lineage")];
    super::side_by_side(refused, |path: String| drop(auditor.get(&path).is(503).says("catching up")));
    for path in [&format!("/records/{id}"), "/controls/CTL-1", "/search?control=CTL-2"] {
        auditor.get(path).is(200);
    }
    server.caller(&home, "auditor", &["--control", "CTL-3"]).get("/search").is(200);
    home.index().execute_batch("DROP TRIGGER refuse").unwrap();
    assert_eq!(first_result(&auditor), 2 * RUNS + 2);
    drop(server);
    oracle.recovered(&home, RUNS + 1);
}

#[test]
fn the_daily_verification_reports_hidden_damage_and_then_rebuilds() {
    let (home, oracle) = sealed();
    scramble_the_root(&home);
    assert_eq!(home.findings(&[]), ["index_unreadable index"]);
    home.configure("[health]\nstart_after = \"1s\"");
    let server = Server::start(&home, &[]);
    eventually(|| home.stored_text("_logs/catalog/entries").contains("index_").then_some(()));
    eventually(|| Some(home.run(&["verify", "--json"]).json()).filter(|it| it["findings"] == json!([])));
    drop(server);
    assert_eq!(oracle.holds().runs, RUNS);
}

#[test]
fn an_edited_row_is_left_for_verify_to_report() {
    let (home, oracle) = sealed();
    home.index().execute("UPDATE evidence_index SET result = 'pass' WHERE control_id = 'CTL-1'", []).unwrap();
    oracle.send(&home, "CTL-1", RUNS).exits(0);
    assert_eq!(home.findings(&[]).iter().filter(|it| it.starts_with("index_row_changed")).count(), RUNS / 3);
}
