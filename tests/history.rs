//! Checkpoints kept elsewhere, and the rotation of keys.

use std::fs;

use serde_json::json;
use tickmark_archive::Clock;
use tickmark_evidence::LogName;

use crate::support::*;

fn seal(home: &Home, n: usize, result: &str) {
    home.emit(&plain("CTL-1", &hour(n), &[result]), &[]);
}

/// Keeps a new checkpoint in a file, and gives its path.
fn keep(home: &Home, name: &str) -> String {
    home.write(name, home.ok(&["checkpoint"]).stdout)
}

#[test]
fn a_growing_archive_extends_its_checkpoints_however_they_were_saved() {
    let home = Home::new();
    seal(&home, 0, "pass");
    let note = fs::read_to_string(keep(&home, "kept")).unwrap();
    home.write("kept.json", home.json(&["checkpoint"]).to_string());
    let windows = format!("\u{feff}{}", note.replace('\n', "\r\n"));
    home.write("kept.txt", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    seal(&home, 1, "fail");
    for given in ["kept", "kept.json", "kept.txt", note.trim_end()] {
        home.ok(&["verify", "--against", given]).says("extends the checkpoint");
    }
    home.run(&["verify", "--against", &home.write("empty", "")]).exits(2).says("empty");
}

#[test]
fn a_history_rolled_back_or_forked_with_the_keys_shows_only_against_a_checkpoint() {
    let home = Home::new();
    seal(&home, 0, "pass");
    let rewritten = home.copy();
    seal(&home, 1, "fail");
    let kept = keep(&home, "kept");

    rewritten.ok(&["verify"]);
    assert_eq!(rewritten.findings(&["--against", &kept]), ["log_cut_short catalog"]);
    seal(&rewritten, 1, "pass");
    for _ in 0..2 {
        rewritten.ok(&["checkpoint"]);
        rewritten.ok(&["verify"]);
        assert_eq!(rewritten.findings(&["--against", &kept]), ["history_rewritten catalog"]);
        assert_eq!(rewritten.findings(&["--against", &kept, "--control", "CTL-1"]), ["history_rewritten catalog"]);
    }
    Home::new().run(&["verify", "--against", &kept]).exits(1).says("history_rewritten");
}

#[test]
fn one_log_rewritten_with_the_keys_disagrees_with_the_catalog() {
    let home = Home::new();
    seal(&home, 0, "pass");
    let fork = home.copy();
    seal(&home, 1, "fail");
    seal(&fork, 1, "pass");
    home.ok(&["checkpoint"]);
    fs::remove_dir_all(home.path("archive/_logs/control")).unwrap();
    copy_new(&fork.path("archive"), &home.path("archive"));
    home.run(&["reindex"]);
    seal(&home, 2, "pass");
    home.ok(&["checkpoint"]);
    assert_eq!(home.findings(&[]), ["history_rewritten control/ctl-1"]);
}

#[test]
fn another_archive_in_its_place_is_refused() {
    let (home, other) = (Home::new(), Home::new());
    fs::remove_dir_all(home.path("archive")).unwrap();
    assert_eq!(home.findings(&[]), ["catalog_damaged catalog"]);
    copy_new(&other.path(""), &home.path(""));
    assert_eq!(home.findings(&[]), ["catalog_damaged catalog"]);
    home.run(&["emit", &sample("soda/3.5.6/pass.scan_results.json")]).exits(2).says("fingerprint");
}

#[test]
fn after_rotation_old_records_verify_and_auditors_keep_their_key() {
    let home = Home::new();
    let pinned = home.ok(&["keys", "export"]).stdout;
    seal(&home, 0, "pass");
    let kept = keep(&home, "kept");
    let keys = home.json(&["keys", "rotate"]);
    assert_eq!(home.emit(&plain("CTL-1", &hour(0), &["pass"]), &[])["new_runs"], 0);
    seal(&home, 1, "fail");
    let later = home.json(&["keys", "rotate", "--purpose", "logs"]);
    assert!(later["records"] == keys["records"] && later["logs"] != keys["logs"]);

    let records = home.records();
    assert_ne!(records[0]["signature"]["key_id"], keys["records"]);
    assert_eq!(records[1]["signature"]["key_id"], keys["records"]);
    assert_eq!(home.json(&["verify", "--against", &kept])["records"], 2);
    assert_eq!(home.ok(&["keys", "export"]).stdout, pinned);
    assert_eq!(items(&home.json(&["keys", "list"])["keys"]).len(), 3);
}

#[test]
fn a_retired_key_cannot_extend_a_log() {
    let home = Home::new();
    home.register("CTL-1", json!({}));
    let with_old_keys = home.copy();
    home.ok(&["keys", "rotate"]);
    seal(&with_old_keys, 0, "pass");
    copy_new(&with_old_keys.path("archive"), &home.path("archive"));
    home.run(&["verify"]).exits(1).says("checkpoint_invalid _logs/control/ctl-1").says("a retired key");

    // Past the minutes in which a writer caught in mid-run is forgiven, no later writer signs it either.
    let (clock, log) = (Clock::default(), LogName::Control("CTL-1".parse().unwrap()));
    clock.set(clock.now().plus(3600));
    let extend =
        || home.emitter(None, clock.clone()).vault.append(&log, |_| Ok::<_, tickmark_archive::Error>(Vec::new()));
    assert!(extend().unwrap_err().to_string().contains("retired key"));
    fs::remove_file(&home.objects("_logs/control/ctl-1/checkpoints")[0]).unwrap();
    assert!(extend().unwrap_err().to_string().contains("tickmark checkpoint --adopt-retired control/ctl-1"));

    // Only a person can open it again.
    assert_eq!(home.emitter(None, clock.clone()).vault.adopt_retired(&log).unwrap().unwrap().head.size, 2);
    extend().unwrap();
    home.ok(&["checkpoint", "--adopt-retired", "control/ctl-1"]).says("all 2 entries of control/ctl-1");
    home.run(&["checkpoint", "--adopt-retired", "control/ctl-9"]).exits(2).says("no log control/ctl-9");
    seal(&home, 1, "pass");
    assert_eq!(home.json(&["verify"])["runs"], 2);
}

#[test]
fn an_entry_planted_past_the_checkpoint_is_never_signed() {
    let home = Home::new();
    seal(&home, 0, "pass");
    let entries = home.path("archive/_logs/control/ctl-1/entries");
    fs::copy(entries.join("000000000000.json"), entries.join("000000000001.json")).unwrap();
    assert_eq!(home.findings(&[]), ["entry_changed control/ctl-1 entry 1"]);
    let file = home.write("next.json", plain("CTL-1", TIME, &["pass"]).to_string());
    home.run(&["emit", &file]).exits(2).says("MAC does not match");
    assert_eq!(home.objects("_logs/control/ctl-1/checkpoints").len(), 1);
}
