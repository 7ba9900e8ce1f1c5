//! A control's incidents, and the form that answers one.

use tickmark_app::{Address, AnswerForm, FollowUpsPage, INCIDENTS_ON_A_PAGE};
use tickmark_archive::Populated;
use tickmark_evidence::incident::Incident;

use crate::web::{Call, Control, Desk, Reply, Result};

fn page(call: &Call, control: &Control, refused: Option<(Address, String)>) -> Result<Reply> {
    let period = call.period([control])?;
    let Populated { population, damage } = call.population_now(control, period)?;
    let (incidents, standing) = (Incident::all(&population), control.standing_of(call.caller));
    let row = |it: &Incident| call.incident_row(&population, it.clone());
    let chosen = incidents.iter().find(|it| Some(it.first.id.as_str()) == call.request.param("incident"));
    let form = match (refused, chosen) {
        (Some((typed, why)), Some(it)) => Some(AnswerForm { typed, refusal: Some(why) }.shown_with(it)),
        (Some((typed, why)), None) => Some(AnswerForm { typed, refusal: Some(why) }),
        (None, Some(it)) if standing.is_some() => Some(AnswerForm::of(it, call.request.number("correct")?)),
        _ => None,
    };
    let skipped = call.request.number("cursor")?.unwrap_or(0) as usize;
    call.render(FollowUpsPage {
        heading: call.heading(control, period, damage)?,
        now: call.portal.clock.now(),
        states: incidents.iter().map(|it| it.state).collect(),
        rows: incidents.iter().rev().skip(skipped).take(INCIDENTS_ON_A_PAGE).map(row).collect::<Result<_>>()?,
        skipped,
        chosen: chosen.map(row).transpose()?,
        form,
        standing,
        others: (population.follow_ups.iter())
            .filter(|it| population.window.holds(it.body.from))
            .filter(|it| !incidents.iter().flat_map(|it| &it.follow_ups).any(|listed| listed.index == it.index))
            .cloned()
            .collect(),
        delegations: population.delegations.clone(),
    })
}

pub fn show(call: &Call) -> Result<Reply> {
    page(call, &call.named_control()?, None)
}

/// A refusal shows the page again, with all that was typed.
pub fn answer(call: &Call, desk: &Desk) -> Result<Reply> {
    let (control, typed) = (call.named_control()?, call.typed()?);
    match call.follow_up(desk, &control, &typed) {
        Ok((entry, _)) => {
            let list = call.address().with("incident", "").with("correct", "").with("sealed", entry);
            Ok(Reply::redirect(&list.href()))
        }
        Err(problem) => Ok(page(call, &control, Some((typed, problem.detail)))?.status(problem.status)),
    }
}
