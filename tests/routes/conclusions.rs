//! What a reader would conclude from a control's pages.

use std::fs;

use serde_json::json;

use super::{
    Sealed,
    caller::{Caller, Server},
};
use crate::support::{Home, edit, plain, text};

const DAMAGED: &str = "Archive damaged";

/// The cells of the table row that holds `words`, without their markup.
fn row(caller: &Caller, path: &str, words: &str) -> Vec<String> {
    let page = caller.get(path).is(200).text();
    let row = page.split("<tr>").skip(1).find(|row| row.contains(words)).unwrap().split("</tr>").next().unwrap();
    let bare = |cell: &str| cell.split('<').filter_map(|it| Some(it.split_once('>')?.1)).collect();
    row.split("<td").skip(1).map(bare).collect()
}

fn attention(caller: &Caller, control: &str) -> String {
    row(caller, "/controls?period=2026-Q3", control).swap_remove(1)
}

#[test]
fn controls_flags_an_altered_record_to_those_who_may_see_it() {
    let Sealed { home, a_june, .. } = Sealed::new();
    let server = Server::start(&home, &[]);
    let (auditor, summer) =
        (server.caller(&home, "auditor", &[]), server.caller(&home, "auditor", &["--period", "2026-Q3"]));
    auditor.get("/controls").is(200).hides(DAMAGED);
    edit(home.record_path(&a_june), "trips", "fares");
    assert!(attention(&auditor, "CTL-A").contains(DAMAGED) && !attention(&auditor, "CTL-B").contains(DAMAGED));
    auditor.get("/controls").says("/controls/CTL-A/runs/1");
    home.run(&["verify", "--seal"]).exits(1);
    auditor.get(&format!("/records/{a_june}")).is(200);
    summer.get("/controls").is(200).hides(DAMAGED);

    // The sealed finding stands until a verification finds the record whole.
    edit(home.record_path(&a_june), "fares", "trips");
    assert!(attention(&auditor, "CTL-A").contains("Found by the verification"));
    home.ok(&["verify", "--seal"]);
    auditor.get("/controls").is(200).hides(DAMAGED);
}

#[test]
fn an_altered_attachment_spoils_its_run() {
    let home = Home::new();
    home.register("CTL-A", json!({}));
    let note = home.write("note.txt", "checked by hand");
    home.emit(&plain("CTL-A", "2026-07-01T06:00:00Z", &["pass"]), &["--attach", &note]);
    let server = Server::start(&home, &[]);
    let (auditor, page) = (server.caller(&home, "auditor", &[]), "/controls/CTL-A/runs/1");
    let doubt = || auditor.json(&format!("/api/v1{page}/proof"))["attachment_doubt"].take();
    assert!(doubt().is_null());
    let stored = home.objects("_attachments").into_iter().find(|it| fs::read(it).unwrap() == b"checked by hand");
    edit(stored.unwrap(), "by hand", "by nobody");
    auditor.get(page).is(200).says("The server finds the archive damaged").says("note.txt is missing or");
    assert_eq!(doubt()["state"], "failed");
    assert!(attention(&auditor, "CTL-A").contains(DAMAGED));
}

#[test]
fn unanswered_counts_missed_slots() {
    let home = Home::new();
    home.register("CTL-A", json!({ "effective_from": "2026-07-01", "effective_to": "2026-07-04" }));
    for (day, result) in [(1, "pass"), (2, "fail")] {
        home.emit(&plain("CTL-A", &format!("2026-07-0{day}T06:00:00Z"), &[result]), &[]);
    }
    let server = Server::start(&home, &[]);
    // Items, missed, incomplete, failed, unanswered.
    let cells = row(&server.caller(&home, "auditor", &[]), "/controls?period=2026-Q3", "CTL-A");
    assert_eq!(cells[3..8], ["4", "2", "0", "1", "3"]);
}

#[test]
fn a_page_says_that_the_data_failed_before_it_gives_its_verdict() {
    let Sealed { home, a_june, a_july, .. } = Sealed::new();
    let errored = home.emit(&plain("CTL-A", "2026-07-03T06:00:00Z", &["error"]), &[]);
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let top = |path: &str| auditor.get(path).is(200).text().split("id=\"verification\"").next().unwrap().to_owned();
    for (entry, record, words) in [
        (1, &*a_june, None),
        (2, &a_july, Some("The data failed.")),
        (3, text(&errored["runs"][0]["evidence_ids"][0]), Some("A check gave no result.")),
    ] {
        for top in [top(&format!("/controls/CTL-A/runs/{entry}")), top(&format!("/records/{record}"))] {
            assert!(words.map_or(!top.contains("notice"), |it| top.contains(it)), "{top}");
        }
    }
}

#[test]
fn a_past_period_is_headed_with_its_own_definition() {
    let home = Home::new();
    home.register("CTL-A", json!({ "owner": "former@example.org" }));
    home.emit(&plain("CTL-A", "2026-07-01T06:00:00Z", &["pass"]), &[]);
    home.register("CTL-A", json!({ "title": "Renamed", "frequency": "monthly", "cde_id": "CDE-NEW" }));
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let frozen = auditor.get("/controls/CTL-A/population?period=2026-Q3").is(303).header("location").to_owned();
    let tabs =
        ["", "/samples", "/follow-ups", "/changes", "/pack"].map(|it| format!("/controls/CTL-A{it}?period=2026-Q3"));
    for path in tabs.into_iter().chain([frozen, "/controls?period=2026-Q3".into()]) {
        let page = auditor.get(&path).is(200).says("Fares add up").says("former@example.org").says("daily");
        page.hides("Renamed").hides("CDE-NEW").hides("owner@example.org");
    }
    let today = &tickmark_archive::Clock::default().now().to_string()[..10];
    auditor.get(&format!("/controls/CTL-A?period={today}")).is(200).says("Renamed").says("owner@example.org");
}
