//! The owner's home page, and delegating from it.

use axum::response::{Html, IntoResponse, Redirect, Response};
use jiff::{ToSpan, civil::Date, tz::TimeZone};
use rayon::prelude::*;
use tickmark_audit::{Control, corrections::Stray, needs::Needs};
use tickmark_evidence::{
    ControlId, Time, access::Role, action::Action, delegation::Standing, incident::Incident, period::Period,
    schedule::Schedule,
};

use super::{HomePage, OwnedControl, Task};
use crate::{
    Address, INCIDENTS_ON_A_PAGE,
    corrections::Slips,
    follow_ups::outage::Outage,
    http::{Desk, Fields, Posted, Problem, Result, Route, Scope, Write, Writer},
};

/// As much as one population can hold of a control that runs every minute.
pub(crate) const YEARS_BACK: i64 = 2;

pub fn routes() -> Vec<Route> {
    vec![Route::post("/delegations", delegate).to(&[Role::Owner], Action::Delegated).writing()]
}

fn read<'a>(control: &'a Control, since: Date, strays: &[Stray]) -> Result<Option<OwnedControl<'a>>> {
    let Some((standing, definition)) = control.standing().zip(control.schedule.in_force(control.now)) else {
        return Ok(None);
    };
    // A year's slot may have failed long before the period that has it.
    let until = control.schedule.counted_at(control.now).max(control.now);
    let period = control.granted_part(Period::Days(since, until.date_in(&definition.zone()?)));
    let needs = match period.map(|it| control.needs(it, strays)).transpose() {
        Err(error) if error.is_passing() => return Err(error.into()),
        read => read.map_err(|error| error.detail()),
    };
    Ok(Some(OwnedControl { control, definition, standing, needs }))
}

/// The quarter that holds all of the incident, or else its own days.
fn period_of(scope: &Scope, schedule: &Schedule, incident: &Incident) -> Result<Period> {
    let (fiscal, day) = (scope.fiscal()?, |time: Time| time.date_in(&schedule.zone_at(time)));
    let (first, last) = [&incident.first, &incident.last].map(|it| day(schedule.counted_at(it.start))).into();
    let is_one = scope.grant().period.is_none() && fiscal.quarter_of(first) == fiscal.quarter_of(last);
    Ok(if is_one { fiscal.quarter_of(first) } else { Period::Days(first, last) })
}

/// It moves only once a month, as each move means reading all since it.
fn since(scope: &Scope) -> Date {
    scope.now().date_in(&TimeZone::UTC).saturating_sub(YEARS_BACK.years()).first_of_month()
}

/// Those of `all` that the viewer answers for.
pub(crate) fn owned<'a>(
    scope: &Scope,
    all: &'a [(ControlId, tickmark_audit::Result<Control<'a>>)],
) -> Result<Vec<OwnedControl<'a>>> {
    let (readable, since) = (all.par_iter().filter_map(|(_, control)| control.as_ref().ok()), since(scope));
    let strays = scope.strays()?;
    readable.filter_map(|it| read(it, since, &strays).transpose()).collect()
}

/// An incident that is not resolved.
pub(crate) type Open<'a> = (&'a OwnedControl<'a>, &'a Needs, Incident);

/// The most urgent first.
pub(crate) fn open<'a>(owned: &'a [OwnedControl<'a>]) -> Vec<Open<'a>> {
    let mut open = Vec::new();
    for (owned, needs) in owned.iter().filter_map(|it| Some((it, it.read()?))) {
        open.extend(needs.open.iter().map(|incident| (owned, needs, incident.clone())));
    }
    open.sort_by_key(|(.., it)| (it.state, it.due));
    open
}

pub(crate) fn task(scope: &Scope, (owned, needs, incident): &Open) -> Result<Task> {
    Ok(Task {
        title: owned.definition.title.clone(),
        period: period_of(scope, &owned.control.schedule, incident)?,
        row: owned.control.open_row(needs, incident.clone())?,
    })
}

pub(crate) fn page(scope: &Scope, typed: Fields, refusal: Option<String>) -> Result<Html<String>> {
    let (all, now, skipped) = (scope.controls()?, scope.now(), scope.visit.query.skipped()?);
    let owned = owned(scope, &all)?;
    let (open, mut unauthorized, mut misfits) = (open(&owned), Vec::new(), Vec::new());
    for (control, needs) in owned.iter().filter_map(|it| Some((it.control, it.read()?))) {
        unauthorized.extend(needs.unauthorized.iter().cloned());
        misfits.extend(control.misfits_in(needs)?);
    }
    unauthorized.sort_by_key(|it| std::cmp::Reverse(it.change.time));
    Ok(scope.render(HomePage {
        now,
        outages: Outage::all(&open),
        answered: scope.visit.query.number("answered")?,
        since: since(scope),
        granted: scope.grant().period,
        states: open.iter().map(|(.., it)| it.state).collect(),
        tasks: open.iter().skip(skipped).take(INCIDENTS_ON_A_PAGE).map(|it| task(scope, it)).collect::<Result<_>>()?,
        skipped,
        unauthorized,
        awaiting: scope.awaiting()?,
        slips: Slips::with(scope, misfits)?,
        lost: all.iter().filter_map(|(_, it)| Some(it.as_ref().err()?.detail())).collect(),
        controls: &owned,
        typed: Address { path: "/".into(), query: typed.0 },
        refusal,
    }))
}

fn apply(scope: &Scope, desk: &dyn Desk, form: &Fields) -> Result<()> {
    let (by, ids) = (&scope.grant().subject, form.all::<ControlId>("control")?);
    let control = ids.first().ok_or_else(|| Problem::bad("no control is ticked; tick those that you delegate"))?;
    // A delegate sees all of a control, which is more than a limited caller could give.
    if scope.grant().period.is_some() {
        return Err(Problem::forbidden(
            "your access is limited to a period, so you cannot delegate; sign in without a limit",
        ));
    }
    for id in &ids {
        if scope.control(id)?.standing() != Some(Standing::Owner) {
            return Err(Problem::Forbidden(format!("only the owner of {id} delegates it; ask them")));
        }
    }
    if let Some(entry) = form.get("end") {
        let entry = entry.parse().map_err(|_| Problem::bad("this names no delegation; reload the page"))?;
        return desk.seal(by, Write::EndDelegation { control, entry });
    }
    let parse = |it: &str| {
        it.parse::<Date>().map_err(|_| Problem::Bad(format!("{it:?} is not a day; write it like 2026-09-15")))
    };
    let day = |name| form.get(name).map(parse).transpose();
    let (to, first) = (form.get("delegate").unwrap_or_default(), day("first_day")?);
    let last = day("last_day")?.ok_or_else(|| Problem::bad("a delegation needs a last day; give one"))?;
    for (done, control) in ids.iter().enumerate() {
        // Controls in different time zones can be on different days.
        desk.seal(by, Write::Delegate { control, to, first, last }).map_err(|problem| match done {
            0 => problem,
            _ => problem.after(&format!("those above {control} are delegated, but for it ")),
        })?;
    }
    Ok(())
}

/// A refusal shows the page again, with all that was typed.
async fn delegate(scope: Scope, Writer(desk): Writer, posted: Posted) -> Result<Response> {
    match apply(&scope, &*desk, &posted.form()) {
        Ok(()) => Ok(Redirect::to("/#delegation").into_response()),
        Err(problem) => Ok(problem.shown_in(page(&scope, posted.form(), Some(problem.to_string()))?)),
    }
}
