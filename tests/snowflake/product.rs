//! The commands and the portal, with the index on snowduck.

use std::{fs, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tickmark_archive::{Clock, http};
use tickmark_emitter::Emitter;

use super::{Database, toml_for};
use crate::{
    routes::caller::Server,
    scripted::{Scripted, says},
    services,
    support::*,
};

/// A home with one run of two records, and the failed one's id.
fn sealed(toml: &str) -> (Home, String) {
    let home = Home::new();
    home.configure(toml);
    fs::remove_file(home.path("index.db")).unwrap();
    home.register("CTL-A", json!({}));
    let report = home.emit(&plain("CTL-A", &hour(1), &["pass", "fail"]), &[]);
    let failed = home.records_of(&report).into_iter().find(|it| it["result"] == "fail").unwrap();
    (home, text(&failed["evidence_id"]).into())
}

#[test]
fn the_daily_check_compares_the_rows_of_its_share() {
    let database = Database::new();
    let (home, _) = sealed(&database.toml());
    let emitter = Emitter { index: Arc::new(database.index()), ..home.emitter(None, Default::default()) };
    crate::daily::check(&emitter);
    home.emit(&plain("CTL-A", &hour(30), &["pass"]), &[]);
    database.sql("UPDATE evidence_index SET check_name = 'other'", &[]);
    let report = crate::daily::check(&emitter);
    assert!(report.unchecked.is_empty(), "{report:?}");
    assert_eq!(Vec::from_iter(report.findings.iter().map(|it| it.kind.to_string())), ["index_row_changed"]);
}

#[test]
fn the_portal_searches_in_the_auditor_s_name() {
    let (database, agent) = (Database::new(), http::agent(Duration::from_secs(60)));
    let relay = Scripted::start(move |_, heard| {
        let url = format!("{}/api/v2/statements", services::snowduck());
        let (status, body) = http::answer(agent.post(url).send(heard.json.to_string())).unwrap();
        (status, "", body)
    });
    let (home, failed) = sealed(&database.toml_at(&relay.url));
    assert_eq!(home.findings(&[]), [""; 0]);
    let server = Server::start(&home, &["--only", "portal"]);
    let (auditor, before) = (server.caller(&home, "auditor", &[]), relay.heard().len());
    assert_eq!(each(&auditor.json("/api/v1/evidence?result=fail")["items"], "evidence_id"), [&failed]);
    auditor.get(&format!("/api/v1/evidence/{failed}")).is(200);
    assert!(auditor.json("/api/v1/controls/CTL-A/population?period=2026-01")["index"].is_object());
    let heard = relay.heard().split_off(before);
    assert!(heard.len() >= 3 && !home.path("index.db").exists());
    for it in heard {
        let tag: Value = serde_json::from_str(text(&it.json["parameters"]["query_tag"])).unwrap();
        assert_eq!(tag["person"], "auditor@example.org");
        assert!(!text(&it.json["statement"]).to_lowercase().contains("ctl-a"));
    }
}

#[test]
fn verify_finds_a_repeat_that_differs_and_reindex_mends_it() {
    let database = Database::new();
    let (home, failed) = sealed(&database.toml());
    database.sql("INSERT INTO evidence_index SELECT * FROM evidence_index", &[]);
    assert_eq!(home.findings(&[]), [""; 0]);
    database.sql("INSERT INTO evidence_index SELECT * REPLACE ('pass' AS result) FROM evidence_index", &[]);
    database.sql("INSERT INTO evidence_index (evidence_id) VALUES ('ev_made_up')", &[]);
    assert_eq!(home.findings(&[]), [format!("index_row_changed {failed}"), "index_row_added ev_made_up".into()]);
    assert_eq!(home.json(&["reindex"])["records"], 2);
    assert_eq!((home.findings(&[]).len(), database.count("evidence_index")), (0, 2));
}

#[test]
fn an_outage_fails_no_run_and_is_no_finding() {
    let down = Scripted::in_turn(vec![says(503, json!({}))]);
    let database = Database::new();
    let (home, _) = sealed(&database.toml_at(&down.url));
    home.run(&["verify"]).exits(2).says("could not be checked: index").says("No findings");
    edit(home.path("tickmark.toml"), &down.url, services::snowduck());
    home.emit(&plain("CTL-A", &hour(30), &["pass"]), &[]);
    assert_eq!((home.findings(&[]).len(), database.count("evidence_index")), (0, 3));
}

#[test]
fn upkeep_asks_only_when_a_log_has_grown_past_what_it_knows() {
    let (database, relay) = (Database::new(), crate::s3::proxy::Proxy::start(services::snowduck()));
    let (home, _) = sealed(&database.toml());
    let index = Arc::new(tickmark_archive::index::Snowflake::new(&super::settings_of(&database.toml_at(&relay.url))));
    let server = Emitter { index, ..home.emitter(None, Clock::default()) };
    let statements = || {
        relay.take_requests();
        server.keep_up().unwrap();
        relay.take_requests().len()
    };
    assert_eq!([(); 3].map(|()| statements()), [1, 0, 0]);
    seal(&server, &[plain("CTL-A", &hour(30), &["pass"])]);
    assert_eq!(statements(), 0, "it took those rows in as it sealed them");
    seal(&home.emitter(None, Clock::default()), &[plain("CTL-A", &hour(60), &["pass"])]);
    assert_eq!(database.count("evidence_index"), 3, "the other emitter has another index");
    assert!(statements() > 0);
    assert_eq!((statements(), database.count("evidence_index")), (0, 4));
}

#[test]
fn reindex_leaves_another_s_table_alone() {
    let (database, home) = (Database::empty(), Home::new());
    database.sql("CREATE TABLE evidence_index AS SELECT 'ev_1' AS evidence_id", &[]);
    database.sql("CREATE TABLE index_cursor (control_id VARCHAR, entries INTEGER)", &[]);
    home.configure(&database.toml());
    home.run(&["reindex"]).exits(2).says("tickmark index ddl");
    assert_eq!(database.count("evidence_index"), 1);
}

#[test]
fn settings_that_cannot_work_are_named() {
    let server = Scripted::in_turn(vec![says(500, json!({}))]);
    let (good, key) = (toml_for(&server.url, "db"), super::private_key().to_str().unwrap());
    for (from, to, words) in [
        ("\"db\"", "\"my db\"", "plain Snowflake name"),
        (key, "absent.p8", "absent.p8"),
        (key, "tickmark.toml", "PKCS #8"),
        ("http://", "ftp://", "https://"),
    ] {
        let home = Home::new();
        home.configure(&good.replace(from, to));
        home.run(&["reindex"]).exits(2).says(words);
    }
    assert!(server.heard().is_empty());
}

#[test]
fn the_published_ddl_is_what_the_command_prints() {
    for (file, parts) in [("snowflake", &["tables", "roles", "external"][..]), ("athena", &["athena"])] {
        let printed =
            Home::empty().ok(&[&["index", "ddl", "--bucket", "s3://example-evidence"], parts].concat()).stdout;
        let published = fs::read_to_string(format!("{}/schemas/index.{file}.sql", env!("CARGO_MANIFEST_DIR")));
        assert_eq!(published.unwrap(), printed, "write it anew with `tickmark index ddl`");
    }
    Home::empty().run(&["index", "ddl", "athena"]).exits(2).says("--bucket");
}
