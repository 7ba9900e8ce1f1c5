//! What a bundle holds, and who gets one.

use std::fs;

use serde_json::json;

use super::{Bundle, REPORT, company, draw, verify, workbook};
use crate::{
    routes::caller::Server,
    support::{Home, each, edit, items, read_json, text},
};

#[test]
fn a_bundle_holds_the_original_bytes_of_its_sample_and_nothing_else() {
    let home = company();
    let drawn = draw(&home, "4").exits(0).json();
    let zip = fs::read(home.path("drawn.zip")).unwrap();
    let report = verify(&home, &zip, &["--json"]).exits(0).json();
    assert_eq!(each(&report["items"], "id"), each(&drawn["items"], "id"));
    assert_eq!([&report["sample_id"], &report["populations"][0]["size"]], [&drawn["id"], &json!(6)]);
    verify(&home, &zip, &[]).says("6 slots, complete as sealed by").says("Intact: the draw gives the 4 items");
    let manifests = Bundle::unzip(&zip).0.into_keys().filter(|name| name.ends_with("manifest.json")).count();
    assert_eq!(manifests, items(&drawn["items"]).iter().filter(|item| item["status"] != "missed").count());

    let bundle = Bundle::drawn(&home);
    let record = &bundle.0["evidence/3/record-2.json"];
    let id = serde_json::from_slice::<serde_json::Value>(record).unwrap()["evidence_id"].clone();
    assert_eq!(*record, fs::read(home.record_path(text(&id))).unwrap());
    assert_eq!(bundle.text(REPORT), "report 3");
    assert_eq!(bundle.0["evidence/7/attachment-1-.._ticket.pdf"], b"\xff\x00 a scan");
    let all = bundle.all_text().to_lowercase();
    assert!(!all.contains("secret-february") && !all.contains("ctl-secret"));
    assert_eq!(bundle.text("verify.html"), Home::empty().ok(&["bundle", "verifier"]).stdout);
    assert!(!bundle.0.contains_key("workpaper.xlsx") && !bundle.0.contains_key("summary.html"));
}

#[test]
fn the_portal_gives_a_bundle_to_the_team_within_its_scope() {
    let home = company();
    let flags =
        ["--control", "CTL-1", "--period", "2026-01", "--seed", "s", "--size", "31", "--by", "admin@example.org"];
    let drawn = home.json(&[&["sample", "draw"], &flags[..]].concat());
    let (server, path) = (Server::start(&home, &[]), format!("/api/v1/samples/{}/bundle", text(&drawn["id"])));
    let answer = server.caller(&home, "admin", &["--control", "CTL-1", "--period", "2026-01"]).get(&path).is(200);
    assert_eq!(answer.header("content-length"), answer.bytes.len().to_string());
    assert!(answer.header("content-disposition").contains("CTL-1_2026-01_"));
    verify(&home, &answer.bytes, &[]).exits(0).says("31 items");
    assert!(!Bundle::unzip(&answer.bytes).all_text().contains("secret-february"));
    for scope in [["--control", "CTL-SECRET"], ["--period", "2026-02"], ["--period", "2026-01-02..2026-01-31"]] {
        server.caller(&home, "admin", &scope).get(&path).is(404);
    }
    server.caller(&home, "auditor", &[]).get(&path).is(404);
}

#[test]
fn damage_in_the_archive_is_carried_as_damage_and_shows_no_other_controls_bytes() {
    let home = company();
    let manifest = |entry: u64| {
        let body =
            read_json(home.path(&format!("archive/_logs/control/ctl-1/entries/{entry:012}.json")))["body"].clone();
        let run: serde_json::Value = serde_json::from_str(text(&body)).unwrap();
        home.path("archive").join(text(&run["manifest"]["key"]))
    };
    let object =
        |entry, list: &str, at: usize| home.path("archive").join(text(&read_json(manifest(entry))[list][at]["key"]));
    let foreign = home.objects("unassigned/ctl-secret").remove(0);
    fs::copy(&foreign, object(1, "records", 0)).unwrap();
    edit(object(3, "records", 1), "\"fail\"", "\"pass\"");
    fs::remove_file(object(3, "attachments", 1)).unwrap();
    fs::copy(home.objects("_manifests/ctl-secret").remove(0), manifest(4)).unwrap();

    draw(&home, "6").exits(1).says("the evidence of 3 sampled items is not as sealed");
    let bundle = Bundle::drawn(&home);
    let mut findings = bundle.findings(&home);
    findings.sort();
    let paths = ["evidence/1/record-1.json", REPORT, "evidence/3/record-2.json", "evidence/4/manifest.json"];
    assert_eq!(findings, paths.map(|path| format!("object {path}")));
    assert!(bundle.text(&format!("{REPORT}.damaged.txt")).contains("now holds nothing"));
    assert!(!bundle.all_text().to_lowercase().contains("ctl-secret"));
    assert!(workbook(&home, &bundle.zip(), &[]).contains("the evidence of 3 items is not authentic"));
    let report = verify(&home, &bundle.zip(), &["--json"]).json();
    assert_eq!(items(&report["items"]).iter().filter(|item| item["authentic"] == false).count(), 3);
}

#[test]
fn an_export_that_fails_leaves_the_old_file() {
    let home = company();
    home.write("drawn.zip/kept", "a folder is in the way");
    let flags = ["--control", "CTL-1", "--period", "2026-01", "--seed", "s", "--size", "3", "--bundle", "drawn.zip"];
    home.run(&[&["sample", "draw"], &flags[..]].concat()).exits(2).says("cannot write drawn.zip");
    assert!(home.path("drawn.zip/kept").exists());
    assert!(
        !fs::read_dir(home.path("")).unwrap().flatten().any(|it| it.file_name().to_string_lossy().starts_with(".tmp"))
    );
}
