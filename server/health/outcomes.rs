//! Reports as checks in the plain form. A finding's subject and words can name a control, so neither is copied.

use serde_json::{Map, Value, json};
use tickmark_archive::{
    posture::{Check, Outcome},
    retention::{Flaw, LockReport},
    verify::Report,
};
use tickmark_emitter::HealthRun;
use tickmark_evidence::{Time, time::DAY};

fn check(name: &str, result: &str, observed: Value) -> Value {
    json!({ "name": name, "result": result, "observed": observed })
}

/// What could not be checked is never a pass.
fn completeness(of: &str, unchecked: u64) -> Value {
    let result = if unchecked == 0 { "pass" } else { "error" };
    check(&format!("{of} could be checked"), result, json!({ "unchecked": unchecked }))
}

pub fn of_verify(report: &Report, began: Time) -> HealthRun {
    let explained = report.findings.iter().filter(|it| it.explanation.is_some()).count();
    let mut observed = json!({
        "records": report.records, "expired": report.expired, "findings": report.findings.len(), "explained": explained,
    });
    for kind in report.findings.iter().map(|it| it.kind.to_string()) {
        observed[&kind] = json!(observed[&kind].as_u64().unwrap_or(0) + 1);
    }
    if report.archived > 0 {
        observed["archived"] = json!(report.archived);
    }
    let result = match report.findings.len() {
        0 if !report.unchecked.is_empty() => "error",
        0 => "pass",
        all if all == explained => "warn",
        _ => "fail",
    };
    let unchecked = report.unchecked.iter().map(|it| it.count).sum();
    let checks = match report.extent.since() {
        None => {
            vec![check("Nothing sealed is changed or lost", result, observed), completeness("Everything", unchecked)]
        }
        Some(since) => {
            observed["days_since_all_was_checked"] = json!(began.second() / DAY - since.second() / DAY);
            vec![
                check("Nothing new or in this share is changed or lost", result, observed),
                completeness("All of this share", unchecked),
            ]
        }
    };
    HealthRun { began, checks, error: None }
}

pub fn of_locks(report: &LockReport, began: Time) -> HealthRun {
    let mut observed = Map::from_iter([("objects".into(), json!(report.objects)), ("mode".into(), json!(report.mode))]);
    observed.extend(Flaw::ALL.map(|it| (it.to_string(), json!(report.counts.get(&it).unwrap_or(&0)))));
    let result = match () {
        () if !report.counts.is_empty() => "fail",
        () if report.objects == 0 || !report.unchecked.is_empty() => "error",
        () => "pass",
    };
    let locks = check("No lock is short, absent or weaker", result, observed.into());
    HealthRun { began, checks: vec![locks, completeness("Everything", report.unchecked.len() as u64)], error: None }
}

pub fn of_doctor(checks: &[Check], began: Time) -> HealthRun {
    let result = |outcome: &Outcome| match outcome {
        Outcome::Ok => "pass",
        Outcome::Warning => "warn",
        Outcome::Problem => "fail",
        Outcome::Unchecked => "error",
    };
    let checks = checks.iter().map(|it| check(&it.name, result(&it.outcome), json!({})));
    HealthRun { began, checks: checks.collect(), error: None }
}

pub fn of_breakdown(began: Time) -> HealthRun {
    HealthRun { began, checks: Vec::new(), error: Some("The check broke off. The emitter's log has the cause.") }
}
