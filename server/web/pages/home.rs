//! The owner's home page, and delegating from it.

use jiff::{ToSpan, civil::Date, tz::TimeZone};
use rayon::prelude::*;
use tickmark_app::{Address, HomePage, INCIDENTS_ON_A_PAGE, OwnedControl, Task};
use tickmark_evidence::{
    ControlId,
    delegation::{Delegation, Standing},
    incident::{Incident, State},
    period::Period,
    population::Population,
};

use super::controls::granted_part;
use crate::web::{Call, Control, Desk, Problem, Reply, Result};

/// As much as one population can hold of a control that runs every minute.
const YEARS_BACK: i64 = 2;

/// A control that the caller answers for, and its items since `since` if they can be read.
fn read(call: &Call, control: &Control, since: Date) -> Result<Option<(OwnedControl, Option<Population>)>> {
    let Some((standing, definition)) =
        control.standing_of(call.caller).zip(control.schedule.in_force(call.portal.clock.now()))
    else {
        return Ok(None);
    };
    let now = call.portal.clock.now();
    let period = granted_part(call, control, Period::Days(since, now.date_in(&definition.zone()?)));
    let (population, trouble) =
        match period.map(|it| call.population_now(control, it)?.intact().map_err(Problem::from)).transpose() {
            Ok(population) => (population, None),
            Err(problem) if problem.status.is_client_error() => (None, Some(problem.detail)),
            Err(problem) => return Err(problem),
        };
    let delegations = Delegation::unexpired(&control.delegations, &control.schedule, now).cloned().collect();
    Ok(Some((OwnedControl { definition: definition.clone(), standing, delegations, trouble }, population)))
}

/// The quarter that holds all of the incident, or else its own days.
fn period_of(call: &Call, population: &Population, incident: &Incident) -> Result<Period> {
    let fiscal = call.portal.archive.catalog()?.settings().fiscal;
    let [first, last] =
        [&incident.first, &incident.last].map(|it| it.start.date_in(&population.schedule.zone_at(it.start)));
    let is_one = call.caller.credential.period.is_none() && fiscal.quarter_of(first) == fiscal.quarter_of(last);
    Ok(if is_one { fiscal.quarter_of(first) } else { Period::Days(first, last) })
}

fn page(call: &Call, refusal: Option<String>) -> Result<Reply> {
    let (all, now) = (call.controls()?, call.portal.clock.now());
    let since = now.date_in(&TimeZone::UTC).saturating_sub(YEARS_BACK.years());
    let readable = all.par_iter().filter_map(|(_, control)| control.as_ref().ok());
    let owned: Vec<_> = readable.filter_map(|it| read(call, it, since).transpose()).collect::<Result<_>>()?;
    let mut open = Vec::new();
    for (control, population) in owned.iter().filter_map(|(control, it)| Some((control, it.as_ref()?))) {
        let incidents = Incident::all(population).into_iter().filter(|it| it.state != State::Resolved);
        open.extend(incidents.map(|incident| (control, population, incident)));
    }
    open.sort_by_key(|(.., it)| (it.state, it.due));
    let task = |(control, population, incident): &(&OwnedControl, &Population, Incident)| {
        Ok(Task {
            title: control.definition.title.clone(),
            period: period_of(call, population, incident)?,
            row: call.incident_row(population, incident.clone())?,
        })
    };
    let skipped = call.request.number("cursor")?.unwrap_or(0) as usize;
    call.render(HomePage {
        now,
        since,
        granted: call.caller.credential.period,
        states: open.iter().map(|(.., it)| it.state).collect(),
        tasks: open.iter().skip(skipped).take(INCIDENTS_ON_A_PAGE).map(task).collect::<Result<_>>()?,
        skipped,
        awaiting: call.awaiting()?,
        lost: all.iter().filter_map(|(_, it)| Some(it.as_ref().err()?.detail.clone())).collect(),
        controls: owned.iter().map(|(control, _)| control.clone()).collect(),
        typed: Address { path: "/".into(), query: call.request.fields() },
        refusal,
    })
}

pub fn show(call: &Call) -> Result<Reply> {
    page(call, None)
}

fn apply(call: &Call, desk: &Desk) -> Result<()> {
    let (request, by) = (call.request, &call.caller.credential.subject);
    let ids = request.fields().into_iter().filter(|(name, _)| name == "control").map(|(_, id)| id.parse());
    let ids: Vec<ControlId> = ids.collect::<Result<_, _>>()?;
    if ids.is_empty() {
        return Err(Problem::bad("no control is ticked; tick those that you delegate"));
    }
    // A delegate sees all of a control, which is more than a limited caller could give.
    if call.caller.credential.period.is_some() {
        return Err(Problem::forbidden(
            "your access is limited to a period, so you cannot delegate; sign in without a limit",
        ));
    }
    for id in &ids {
        if call.control(id.clone())?.standing_of(call.caller) != Some(Standing::Owner) {
            return Err(Problem::forbidden(format!("only the owner of {id} delegates it; ask them")));
        }
    }
    if let Some(entry) = request.field("end") {
        let entry = entry.parse().map_err(|_| Problem::bad("this names no delegation; reload the page"))?;
        return Ok(desk.end_delegation(&ids[0], by, entry)?);
    }
    let day = |name| {
        let parse = |text: String| {
            text.parse::<Date>().map_err(|_| Problem::bad(format!("{text:?} is not a day; write it like 2026-09-15")))
        };
        request.field(name).map(parse).transpose()
    };
    let (delegate, first) = (request.field("delegate").unwrap_or_default(), day("first_day")?);
    let last = day("last_day")?.ok_or_else(|| Problem::bad("a delegation needs a last day; give one"))?;
    for (done, id) in ids.iter().enumerate() {
        // Controls in different time zones can be on different days.
        desk.delegate(id, by, &delegate, first, last).map_err(Problem::from).map_err(|problem| match done {
            0 => problem,
            _ => {
                Problem { detail: format!("those above {id} are delegated, but for it {}", problem.detail), ..problem }
            }
        })?;
    }
    Ok(())
}

/// A refusal shows the page again, with all that was typed.
pub fn delegate(call: &Call, desk: &Desk) -> Result<Reply> {
    match apply(call, desk) {
        Ok(()) => Ok(Reply::redirect("/#delegation")),
        Err(problem) => Ok(page(call, Some(problem.detail))?.status(problem.status)),
    }
}
