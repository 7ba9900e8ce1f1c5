//! Years, half-years and business days, and lists of controls by their attributes.

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::definition::Definition;

use super::caller::Server;
use crate::support::{Home, each, items, plain, text};

/// In UTC from 2025 on, as an import seals it.
fn define(home: &Home, control: &str, frequency: &str, more: Value) {
    let mut body = json!({
        "control_id": control, "cde_id": "D", "title": format!("Title of {control}"), "owner": "owner@example.org",
        "frequency": frequency, "time_zone": "UTC", "offset_minutes": 0, "quarter_start_month": 1, "exempt_dates": [],
        "effective_from": "2025-01-01", "follow_up_warnings": false, "regulations": [], "match": [], "requires": [],
        "keep_row_values": false,
    });
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let emitter = home.emitter(None, Clock::default());
    let holidays = emitter.archive().catalog().unwrap().settings().holidays.clone();
    emitter.define(&serde_json::from_value::<Definition>(body).unwrap().with_defaults(&holidays)).unwrap();
}

/// Each item's first day, the day after its last, the day after its deadline, and its status.
fn slots(home: &Home, control: &str, period: &str) -> Vec<String> {
    let population = home.json(&["population", "--control", control, "--period", period]);
    assert_eq!(population["unscheduled"], json!([]), "{control} in {period}");
    let line = |it: &Value| {
        let days = ["start", "end", "deadline"].map(|member| &text(&it[member])[..10]);
        format!("{} {}", days.join(" "), text(&it["status"]))
    };
    items(&population["items"]).iter().map(line).collect()
}

#[test]
fn a_long_slot_counts_where_it_ends_and_no_earlier_quarter_shows_later_runs() {
    let home = Home::new();
    define(&home, "YEAR", "annual", json!({}));
    define(&home, "HALF", "semi-annual", json!({ "quarter_start_month": 4, "effective_from": "2025-05-15" }));
    define(&home, "ENDED", "annual", json!({ "effective_to": "2025-06-30" }));
    home.emit(&plain("YEAR", "2025-05-20T10:11:12Z", &["pass"]), &[]);
    for period in ["2025", "2025-Q4", "2025-12"] {
        assert_eq!(slots(&home, "YEAR", period), ["2025-01-01 2026-01-01 2026-01-16 pass"]);
    }
    for period in ["2025-Q1", "2025-Q2", "2025-11"] {
        assert_eq!(slots(&home, "YEAR", period), [""; 0]);
    }
    assert_eq!(slots(&home, "HALF", "2025"), ["2025-05-15 2025-10-01 2025-10-16 missed"]);
    assert_eq!(slots(&home, "HALF", "2026-Q1"), ["2025-10-01 2026-04-01 2026-04-16 missed"]);
    assert_eq!(slots(&home, "ENDED", "2025-Q4"), ["2025-01-01 2026-01-01 2026-01-16 missed"]);

    let server = Server::start(&home, &[]);
    let auditor = |period| server.caller(&home, "auditor", &["--period", period]);
    let (first, last) = (auditor("2025-Q1"), auditor("2025-Q4"));
    first.get("/api/v1/controls/YEAR/runs").is(200).hides("10:11:12");
    first.get("/controls/YEAR?period=2025-Q1").is(200).says("counts in 2025-Q4");
    last.get("/api/v1/controls/YEAR/runs").is(200).says("10:11:12");
    last.get("/controls/ENDED/pack?period=2025-Q4").is(200).hides("not in force");
    let awaiting = server.signed_in(&home, "owner", &[]).get("/sign-offs").is(200).text();
    let quarters = awaiting.split("pack of YEAR for ").skip(1).map(|rest| &rest[5..7]);
    assert_eq!(std::collections::BTreeSet::from_iter(quarters), ["Q4"].into());
}

#[test]
fn business_days_pass_over_weekends_and_the_companys_holidays() {
    let home = Home::new();
    define(&home, "EARLIER", "weekdays", json!({}));
    define(&home, "DAILY", "daily", json!({}));
    home.run(&["settings", "--holiday", "4/7/2025"]).exits(2).says("2026-12-25");
    home.run(&["settings", "--remove-holiday", "2025-07-04"]).exits(2).says("is not a holiday");
    home.ok(&["settings", "--holiday", "2025-07-04,2025-09-01"]).says("EARLIER follows these holidays");
    let listed = home.json(&["controls", "list"]);
    let holidays: Vec<_> = items(&listed["controls"]).iter().map(|it| it["definition"]["holidays"].clone()).collect();
    assert_eq!(holidays, [Value::Null, json!(["2025-07-04", "2025-09-01"])]);
    assert_eq!(slots(&home, "EARLIER", "2025-07").len(), 23, "a later holiday erases no gap");

    define(&home, "WORKDAYS", "weekdays", json!({}));
    assert_eq!(slots(&home, "WORKDAYS", "2025-07").len(), 22);
    define(&home, "CLOSE", "monthly", json!({ "due_business_days": 5 }));
    // The last second of June's fifth business day, and the first one after July's.
    home.emit(&plain("CLOSE", "2025-07-08T23:59:59Z", &["pass"]), &[]);
    home.emit(&plain("CLOSE", "2025-08-08T00:00:00Z", &["pass"]), &[]);
    assert_eq!(
        slots(&home, "CLOSE", "2025-06-01..2025-08-31"),
        [
            "2025-06-01 2025-07-01 2025-07-09 pass",
            "2025-07-01 2025-08-01 2025-08-08 missed",
            "2025-08-01 2025-09-01 2025-09-09 pass"
        ]
    );
}

#[test]
fn lists_filter_and_group_by_what_the_matrix_says() {
    let home = Home::new();
    let about = json!({
        "description": "Cash is <b>matched</b>", "risks": ["Cash is stolen", "Fees are wrong"], "key": true,
        "assertions": ["Existence", "Accuracy"], "process": "Treasury",
    });
    define(&home, "A", "monthly", json!({ "about": about, "due_business_days": 5 }));
    define(&home, "B", "annual", json!({ "about": { "assertions": ["accuracy"], "process": "Tax", "key": false } }));
    define(&home, "C", "monthly", json!({}));
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    for (name, value, expected) in [
        ("process", "treasury", &["A"][..]),
        ("key", "no", &["B"]),
        ("assertion", "ACCURACY", &["A", "B"]),
        ("risk", "fees", &["A"]),
        ("process", "T", &[]),
    ] {
        let listed = home.json(&["controls", "list", &format!("--{name}"), value]);
        assert_eq!(each(&listed["controls"], "control_id"), expected);
        let listed = auditor.json(&format!("/api/v1/controls?{name}={value}"));
        assert_eq!(each(&listed["controls"], "control_id"), expected);
        let page = auditor.get(&format!("/controls?{name}={value}")).is(200).text();
        let shown = ["A", "B", "C"].into_iter().filter(|id| page.contains(&format!("Title of {id}")));
        assert_eq!(Vec::from_iter(shown), expected);
    }
    let groups = json!([
        { "name": "Accuracy", "controls": ["A", "B"] }, { "name": "Existence", "controls": ["A"] },
        { "name": null, "controls": ["C"] },
    ]);
    assert_eq!(home.json(&["controls", "list", "--group-by", "assertion"])["groups"], groups);
    assert_eq!(auditor.json("/api/v1/controls?group_by=assertion")["groups"], groups);
    auditor.get("/controls?group_by=process").is(200).says("Not stated");
    auditor.get("/api/v1/controls?group_by=colour").is(400).says("use one of process");
    home.run(&["controls", "list", "--key", "maybe"]).exits(2).says("use yes or no");
    auditor.get("/controls/A").is(200).says("Fees are wrong").says("5 business days").says("&lt;b&gt;matched");
}
