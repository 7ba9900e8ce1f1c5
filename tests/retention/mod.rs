//! How long runs are kept, what becomes of them afterwards, and the archive's checks of itself.

mod expiry;
mod health;
mod locks;
mod refusals;

use std::time::{Duration, Instant};

use serde_json::json;
use tickmark_archive::Clock;
use tickmark_evidence::{LogName, Time, entry::Sealed, run::Run, time::Window};

use crate::support::{Home, TIME, items, plain};

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never came to pass");
        std::thread::sleep(Duration::from_millis(200));
    }
}

fn runs_of(home: &Home, control: &str) -> Vec<Sealed<Run>> {
    let vault = home.emitter(None, Clock::default()).vault;
    let view = vault.signed(&LogName::Control(control.parse().unwrap())).unwrap();
    view.map(|it| it.log.concerning::<Run>(Window::ALL).unwrap().bodies).unwrap_or_default()
}

/// Seals a run, and says for how many months it is kept.
fn months_kept(home: &Home, control: &str, time: &str, flags: &[&str]) -> i64 {
    home.emit(&plain(control, time, &["pass"]), flags);
    let run = runs_of(home, control).pop().unwrap();
    let days = |time: Time| time.second() as f64 / 86_400.0;
    ((days(run.body.retention_expires) - days(run.sealed_at)) / 30.4375).round() as i64
}

#[test]
fn the_longest_regulation_of_a_control_or_its_cde_wins() {
    let home = Home::new();
    home.register("CTL-AI", json!({ "regulations": ["SOX 404", "EU AI Act Art. 10"] }));
    home.register("CTL-SIBLING", json!({ "regulations": ["PCI DSS"] }));
    home.register("CTL-CARD", json!({ "cde_id": "CDE-2", "regulations": ["PCI-DSS", "GDPR"] }));
    let kept = ["CTL-AI", "CTL-SIBLING", "CTL-CARD", "CTL-NEW"].map(|it| months_kept(&home, it, TIME, &[]));
    assert_eq!(kept, [120, 120, 84, 84]);
    assert_eq!(months_kept(&home, "CTL-LOOSE", TIME, &["--cde", "cde-1"]), 120);
    let shown = home.json(&["retention", "show"]);
    let card = items(&shown["controls"]).iter().find(|it| it["control_id"] == "CTL-CARD").unwrap();
    assert_eq!((&card["years"], &card["not_in_the_table"]), (&json!(7), &json!(["GDPR"])));

    let edit = ["--regulation", "gdpr=12", "--remove-regulation", "eu-ai-act", "--retention-margin", "6"];
    home.ok(&[&["settings"], &edit[..]].concat()).says("gdpr=12").says("6 months").says("from now on");
    assert_eq!(["CTL-AI", "CTL-CARD"].map(|it| months_kept(&home, it, "2026-09-16T06:00:00Z", &[])), [90, 150]);
    home.ok(&["verify"]);
}

#[test]
fn bad_settings_change_nothing_and_a_folder_has_no_locks() {
    let home = Home::new();
    let before = home.objects("");
    for row in ["GDPR", "GDPR=0", "=5", "GDPR=1.5", "GDPR=300"] {
        home.run(&["settings", "--regulation", row]).exits(2).says("whole years");
    }
    home.run(&["settings", "--remove-regulation", "GDPR", "--retention-years", "9"]).exits(2).says("no regulation");
    home.run(&["retention", "check", "--seal"]).exits(2).says("could not be checked").says("no locks");
    home.run(&["retention", "extend"]).exits(2).says("no locks");
    home.run(&["retention", "hold", "m", "--by", "a@example.org", "--reason", "r"]).exits(2).says("no locks");
    assert_eq!(home.objects(""), before);
    Home::empty().run(&["init", "--lock-mode", "governance"]).exits(2).says("--archive");
}
