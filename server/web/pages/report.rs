//! The committee's report, in each of its forms.

use jiff::tz::TimeZone;
use tickmark_app::{
    Address,
    report::{Report, ReportPage},
};
use tickmark_archive::frozen::Frozen;
use tickmark_evidence::period::Period;

use super::freeze::problem;
use crate::{
    report::{Reading, Scope},
    web::{Call, Problem, Reply, Result},
};

fn scope(call: &Call) -> Scope {
    let grant = &call.caller.credential;
    Scope { controls: grant.controls.clone(), days: grant.period.map(|it| it.days(grant.fiscal)) }
}

/// The period asked for; or else the checkpoint's quarter, if the grant covers all of it.
fn period(call: &Call, frozen: &Frozen) -> Result<Period> {
    let (scope, fiscal) = (scope(call), frozen.settings().fiscal);
    let asked = call.request.param_as::<Period>("period")?;
    let period = asked.unwrap_or(fiscal.quarter_of(frozen.heads.at.date_in(&TimeZone::UTC)));
    match scope.days.filter(|_| !scope.covers(period.days(fiscal))) {
        None => Ok(period),
        Some((first, last)) if asked.is_none() => Ok(Period::Days(first, last)),
        Some((first, last)) => Err(Problem {
            detail: format!("your access covers {first} to {last}; choose a period within it"),
            ..Problem::not_found()
        }),
    }
}

fn with_report(call: &Call, answer: impl FnOnce(Report) -> Result<Reply>) -> Result<Reply> {
    // Before heads are sealed for it.
    call.request.param_as::<Period>("period")?;
    call.at_checkpoint(|frozen| {
        answer(Reading::new(frozen, &scope(call), period(call, frozen)?).report().map_err(problem)?)
    })
}

pub fn page(call: &Call) -> Result<Reply> {
    call.request.param_as::<Period>("period")?;
    call.at_checkpoint(|frozen| {
        // The script proves what the address names, so the address names it in full and in its one spelling.
        let period = period(call, frozen)?;
        let stable = Address::of("/report").with("period", period).with("checkpoint", frozen.id()).href();
        if stable != call.address().href() {
            return Ok(Reply::redirect(&stable));
        }
        let report = Reading::new(frozen, &scope(call), period).report().map_err(problem)?;
        let choice = tickmark_app::PeriodChoice { fiscal: frozen.settings().fiscal, ..call.period_choice(period)? };
        let stamp = super::stamps::note(frozen.archive, Some(frozen.checkpoint.head))?;
        call.render(ReportPage { report, period: choice, stamp })
    })
}

pub fn json(call: &Call) -> Result<Reply> {
    with_report(call, |report| Reply::json(&report))
}

pub fn workbook(call: &Call) -> Result<Reply> {
    with_report(call, |report| {
        let bytes = report.workbook().map_err(|cause| Problem::unavailable("the workbook could not be made", cause))?;
        Ok(Reply::download(&format!("committee_report_{}.xlsx", report.period), bytes))
    })
}

pub fn csv(call: &Call) -> Result<Reply> {
    let table = call.request.param("table").unwrap_or("events");
    with_report(call, |report| {
        Ok(Reply::download(&format!("committee_{table}_{}.csv", report.period), report.csv(table)?))
    })
}

pub fn proof(call: &Call) -> Result<Reply> {
    call.at_checkpoint(|frozen| {
        Reply::json(&Reading::new(frozen, &scope(call), period(call, frozen)?).proof(&call.wanted()?))
    })
}
