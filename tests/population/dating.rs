//! Entries whose time of sealing is not true.

use serde_json::json;
use tickmark_archive::{Clock, Error, random};
use tickmark_emitter::Emitter;
use tickmark_evidence::{ControlId, LogName, Time, definition::Definition, entry::Entry};

use crate::support::{Home, each};

fn time(day: &str) -> Time {
    format!("{day}T12:00:00Z").parse().unwrap()
}

fn definition(effective_to: Option<&str>) -> Definition {
    let body = json!({
        "control_id": "C", "cde_id": "D", "title": "", "owner": "o@example.org", "frequency": "daily", "time_zone": "UTC",
        "offset_minutes": 0, "quarter_start_month": 1, "exempt_dates": [], "effective_from": "2026-09-01", "effective_to": effective_to,
        "follow_up_warnings": false, "regulations": [], "match": [], "requires": [], "keep_row_values": false,
    });
    serde_json::from_value(body).unwrap()
}

/// A daily control that never ran in September, as heads of October show.
fn neglected() -> (Home, Emitter) {
    let home = Home::new();
    let emitter = home.emitter(None, Clock::default());
    emitter.vault.clock.set(time("2026-08-31"));
    emitter.define(&definition(None)).unwrap();
    emitter.vault.clock.set(time("2026-10-05"));
    emitter.vault.seal_heads().unwrap();
    (home, emitter)
}

const SEPTEMBER: [&str; 5] = ["population", "--control", "C", "--period", "2026-09"];

#[test]
fn a_clock_that_is_set_back_erases_no_gap() {
    let (home, emitter) = neglected();
    emitter.vault.clock.set(time("2026-09-01"));
    emitter.define(&definition(Some("2026-09-01"))).unwrap();
    assert_eq!(each(&home.json(&SEPTEMBER)["items"], "status"), ["missed"; 30]);
    home.ok(&["verify"]);
}

#[test]
fn an_entry_that_is_dated_before_heads_which_lack_it_fails_in_both_verifiers() {
    let (home, Emitter { vault, .. }) = neglected();
    let control: ControlId = "C".parse().unwrap();
    let (log, retired) = (LogName::Control(control.clone()), definition(Some("2026-09-01")));
    vault.append(&log, |_| Ok::<_, Error>(vec![Entry::new(&retired, random()?, time("2026-09-01"))])).unwrap();
    home.run(&["verify"]).exits(1).says("entry_misdated").says("did not hold it yet");
    home.run(&SEPTEMBER).exits(1).says("entry 1 is dated back");

    let asked =
        json!({ "control_id": "C", "period": "2026-09", "freeze": vault.signed(&log).unwrap().unwrap().freeze() });
    super::in_the_browser(&home, "C", "2026-09", &asked).exits(1).says("entry 1 is dated back");
}

#[test]
fn a_clock_that_was_far_ahead_is_a_finding() {
    let (home, emitter) = neglected();
    emitter.vault.clock.set(time("2199-01-01"));
    emitter.define(&definition(Some("2199-12-31"))).unwrap();
    home.run(&["verify"]).exits(1).says("entry_misdated").says("in the future");
}
