//! Trails that are damaged, rewritten, or signed by a retired key.

use std::{fs, path::PathBuf};

use serde_json::json;
use tickmark_archive::{
    Clock,
    trail::{self, TrailWriter},
};
use tickmark_evidence::{access::Access, catalog::Catalog, checkpoint::Checkpoint, entry::Entry, merkle::Head};

use super::{
    caller::{Server, trail},
    report::period,
};
use crate::support::{Home, edit, read_json};

/// Appends one event to a trail, signed with the key that `catalog` names.
fn append(writer: &mut TrailWriter, catalog: &Catalog) {
    let now = Clock::default().now();
    let event = json!({
        "at": now, "subject": "a@example.org", "role": "auditor", "credential": "c", "action": "GET /", "status": 200,
        "item": "0".repeat(64),
    });
    let event: Access = serde_json::from_value(event).unwrap();
    let entry = trail::entry(catalog, event, &json!({ "address": "/" }), now).unwrap();
    writer.append(catalog, now, vec![entry]).unwrap();
}

fn damage(home: &Home) -> String {
    home.run(&["access", "report", "--period", &period(), "--json"]).exits(1).json()["damage"].to_string()
}

fn batches(home: &Home) -> Vec<PathBuf> {
    home.objects("_trail").into_iter().filter(|path| path.to_str().unwrap().contains("/portal-")).collect()
}

#[test]
fn a_tampered_trail_is_reported_and_never_pinned() {
    let home = Home::new();
    let vault = home.emitter(None, Clock::default()).vault;
    let mut writer = TrailWriter::new(vault.store.clone(), vault.keys.clone(), Clock::default(), "portal");
    (0..3).for_each(|_| append(&mut writer, &vault.catalog().unwrap()));
    home.ok(&["checkpoint"]);

    let edited = home.copy();
    edit(&batches(&edited)[1], "a@example.org", "b@example.org");
    assert!(damage(&edited).contains("was changed or removed"));
    edited.run(&["verify"]).exits(1).says("trail_damaged");

    // Whoever holds the trail's key signs a longer trail that lacks the first event.
    append(&mut writer, &vault.catalog().unwrap());
    append(&mut writer, &vault.catalog().unwrap());
    let (catalog, stored) = (vault.catalog().unwrap(), batches(&home));
    let kept: Vec<_> = stored.iter().rev().skip(1).map(|path| read_json(path)["entries"][0].take()).collect();
    let entries: Vec<Entry> = serde_json::from_value(json!(kept)).unwrap();
    let head = Head::of(&entries.iter().map(|it| it.hash()).collect::<Vec<_>>());
    let (name, key) = (vault.trails().unwrap().remove(0), &catalog.keys().trail);
    let sign = |text: &[u8]| vault.keys.sign(&key.key_id, text);
    let origin = catalog.origin(&name);
    let checkpoint = Checkpoint::sign(&origin, head, catalog.archive(), &key.public_key, sign).unwrap();
    stored.iter().for_each(|path| fs::remove_file(path).unwrap());
    fs::write(&stored[1], json!({ "checkpoint": checkpoint, "entries": entries }).to_string()).unwrap();
    assert!(damage(&home).contains("leaves out the newest events"));
    let catalog = vault.catalog().unwrap();
    assert_eq!(vault.pinned(&catalog, &name, catalog.head.size - 1).unwrap().unwrap().size, 3);
}

#[test]
fn a_retired_trail_key_vouches_for_the_next_heads_and_no_further() {
    let home = Home::new();
    let vault = home.emitter(None, Clock::default()).vault;
    let (old, mut writer) = (
        vault.catalog().unwrap(),
        TrailWriter::new(vault.store.clone(), vault.keys.clone(), Clock::default(), "portal"),
    );
    append(&mut writer, &old);
    home.ok(&["keys", "rotate"]);
    append(&mut writer, &old);
    for _ in 0..2 {
        home.ok(&["checkpoint"]);
    }
    assert_eq!(home.json(&["access", "report", "--period", &period()])["access"]["total"]["requests"], 2);
    home.ok(&["verify"]);
    crate::format::independently(&home).exits(0);

    append(&mut writer, &old);
    home.run(&["verify"]).exits(1).says("a retired key signed beyond");
    crate::format::independently(&home).exits(1).says("a retired key signed beyond");
    assert!(damage(&home).contains("leaves out the newest events"));
}

#[test]
fn a_period_at_the_end_of_the_calendar_does_not_spoil_the_trail() {
    let home = Home::new();
    home.ok(&["settings", "--fiscal-year-start", "2"]);
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    for period in ["2200-12", "1990-01-01..1990-06-30", "2026-08-14"] {
        auditor.get(&format!("/search?period={period}")).is(200);
    }
    assert_eq!(json!(trail(&home).iter().map(|it| &it["period"]).collect::<Vec<_>>()), json!([null, null, "2027-Q3"]));
    home.ok(&["verify"]);
}
