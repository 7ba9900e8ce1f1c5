//! Deep Archive, on ministack. It moves no object by age, so the proxy names the class as objects are put.

use std::{thread::sleep, time::Duration};

use serde_json::{Value, json};

use super::{
    home_behind,
    proxy::{Action, Proxy},
};
use crate::{
    retention::eventually,
    routes::caller::Server,
    services::ministack,
    support::{Home, each, hour, items, plain, text},
};

const ARCHIVED: &str = "archived, restore takes up to 48 h";
const PERIOD: [&str; 4] = ["--control", "CTL-1", "--period", "2026-01-01..2026-01-03"];

/// Three daily runs, with the objects archived whose keys hold `part_of_key`.
fn archived(part_of_key: &'static str) -> (Home, Proxy) {
    let (home, _, proxy) = home_behind(ministack());
    home.register("CTL-1", json!({}));
    let cold = "x-amz-storage-class: DEEP_ARCHIVE";
    proxy.script(move |it| if it.puts(part_of_key) { Action::AddHeader(cold) } else { Action::Pass });
    (0..3).for_each(|day| drop(home.emit(&plain("CTL-1", &hour(24 * day), &["pass", "pass"]), &[])));
    (home, proxy)
}

fn restore_until_ready(home: &Home, flags: &[&str]) -> Value {
    let mut reports =
        (0..600).map(|_| (sleep(Duration::from_millis(200)), home.json(&[&["restore"], flags].concat())).1);
    reports.find(|report| report["ready"] == true).unwrap()
}

#[test]
fn an_archived_record_is_never_missing_and_a_sample_is_restored_alone() {
    let (home, _) = archived("/ev_");
    let report = home.json(&["verify"]);
    assert_eq!([&report["records"], &report["archived"]], [0, 6]);

    let draw = [&["sample", "draw", "--seed", "x", "--size", "1", "--by", "admin@example.org"], &PERIOD[..]].concat();
    let (drawn, bundle) = (home.json(&draw), [&draw[..], &["--bundle", "b.zip"]].concat());
    home.run(&bundle).exits(2).says(ARCHIVED);
    assert!(!home.path("b.zip").exists());
    let (server, id) = (Server::start(&home, &["--only", "portal"]), text(&drawn["id"]));
    let (admin, entry) = (server.caller(&home, "admin", &[]), &drawn["items"][0]["runs"][0]);
    let run = format!("/controls/CTL-1/runs/{entry}");
    let record = text(&admin.json(&format!("/api/v1{run}"))["records"][0]["evidence_id"]).to_owned();
    let paths =
        [format!("/records/{record}"), format!("/api/v1/evidence/{record}"), format!("/api/v1/samples/{id}/bundle")];
    for path in paths.iter().chain([&run]) {
        admin.get(path).is(503).says(ARCHIVED).hides("missing");
    }
    assert!(text(&admin.json(&format!("/api/v1{run}/proof"))["records"]["0"]["unavailable"]).contains(ARCHIVED));

    home.ok(&["restore", "--sample", id]).says("2 restores started").says("up to 48 h");
    restore_until_ready(&home, &["--sample", &id.to_uppercase()]);
    paths.iter().chain([&run]).for_each(|path| drop(admin.get(path).is(200)));
    home.ok(&bundle);
    assert_eq!(home.json(&["verify"])["archived"], 4);
    home.run(&["restore", "--sample", "none"]).exits(2).says("no sample");
}

#[test]
fn what_names_further_objects_is_restored_first() {
    // The rule set is among them, which later runs take over while it is archived.
    for part_of_key in ["_attachments/", "_manifests/"] {
        let (home, _) = archived(part_of_key);
        match part_of_key {
            "_manifests/" => home.run(&["verify"]).exits(2).says(ARCHIVED),
            _ => home.ok(&["verify"]).says("4 objects archived; checked by S3's checksum, not read"),
        };
        let first = home.json(&[&["restore"], &PERIOD[..]].concat());
        assert_eq!([&first["ready"], &first["partial"]], [false, part_of_key == "_manifests/"]);
        // Six records, and for each run a manifest and the engine's output, and one rule set.
        assert_eq!(restore_until_ready(&home, &PERIOD)["objects"], 13);
        assert_eq!(home.json(&["verify"])["records"], 6);
    }
    Home::new().run(&[&["restore"], &PERIOD[..]].concat()).exits(2).says("is a folder");
}

#[test]
fn an_archived_object_with_another_checksum_is_a_finding_and_one_with_none_is_unchecked() {
    const HEADER: &str = "x-amz-checksum-sha256: ";
    fn header(answer: &[u8]) -> usize {
        String::from_utf8_lossy(answer).to_lowercase().find(HEADER).unwrap()
    }
    let (home, proxy) = archived("_attachments/");
    let on_heads = |edit: fn(&mut Vec<u8>)| {
        proxy.script(move |it| if it.method == "HEAD" { Action::EditAnswer(edit) } else { Action::Pass });
    };
    on_heads(|answer| {
        let at = header(answer) + HEADER.len();
        answer[at..at + 8].fill(b'A');
    });
    let report = home.run(&["verify", "--json"]).exits(1).json();
    assert_eq!(each(&report["findings"], "kind"), ["attachment_changed"; 4]);
    on_heads(|answer| {
        let at = header(answer);
        answer[at] = b'y';
    });
    let report = home.run(&["verify", "--json"]).exits(2).json();
    assert!(items(&report["findings"]).is_empty() && each(&report["unchecked"], "reason")[0].starts_with(ARCHIVED));
    assert_eq!([&report["unchecked"][0]["count"], &report["archived"]], [4, 0]);

    // The daily check would else fail, three times a day, for as long as they are kept.
    home.configure("[health]\nstart_after = \"0s\"");
    let server = Server::start(&home, &[]);
    let admin = server.caller(&home, "admin", &[]);
    eventually(|| !admin.json("/api/v1/health")["checks"][0]["result"].is_null());
    assert_eq!(admin.json("/api/v1/health")["checks"][0]["result"], "pass");
    admin.get("/health").says("Objects in cold storage were not read");
}

#[test]
fn the_index_is_rebuilt_without_what_is_archived_and_searches_say_what_they_lack() {
    let (home, _) = archived("_attachments/");
    assert_eq!(home.json(&["reindex"]), json!({ "records": 6, "controls": 1, "damaged": 0, "unread": 0 }));
    let server = Server::start(&home, &["--only", "portal"]);
    let found = server.caller(&home, "admin", &[]).json("/api/v1/evidence?dataset=trips");
    assert!(items(&found["items"]).len() == 6 && found["incomplete"].is_null());

    let (home, _) = archived("/ev_");
    home.ok(&["reindex"]).says("Indexed 6 records").says("lacks the check, dataset and hashes of 6 records");
    assert_eq!(home.findings(&[]), [""; 0]);
    let server = Server::start(&home, &["--only", "portal"]);
    let admin = server.caller(&home, "admin", &[]);
    assert_eq!(items(&admin.json("/api/v1/evidence?result=pass")["items"]).len(), 6);
    assert!(text(&admin.json("/api/v1/evidence?dataset=trips")["incomplete"]).contains("cold storage"));
    for path in ["/search?check=check", "/lineage?job=load"] {
        admin.get(path).is(200).says("in cold storage or lost");
    }
    admin.get("/search?check=check&period=2025").is(200).hides("cold storage");

    archived("_manifests/").0.run(&["reindex"]).exits(2).says("CTL-1 cannot be searched yet").says(ARCHIVED);
}
