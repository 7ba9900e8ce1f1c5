//! A control's incidents, and the form that answers one.

use axum::response::{Html, IntoResponse, Redirect, Response};
use tickmark_audit::{Control, Populated, READERS};
use tickmark_evidence::{
    ControlId, Time,
    access::Role,
    action::Action,
    follow_up::{Answer, FollowUp, Handled},
    incident::Incident,
};

use super::{AnswerForm, FollowUpsPage};
use crate::{
    INCIDENTS_ON_A_PAGE,
    http::{Fields, Named, Posted, Problem, Result, Route, Scope, Upload, Writer},
};

/// Far above the largest attachment, so that a form with too large a file comes back with what was typed.
pub(super) const UPLOAD_BYTES: usize = 64 << 20;
#[rustfmt::skip]
const FIELDS: [&str; 14] = [
    "from", "to", "failure", "cause", "action", "ticket", "compensating_control", "handled_on", "handled_in",
    "resolved", "corrects", "seen", "attachment", "drop_attachment",
];

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/controls/{control}/follow-ups", show).to(READERS, Action::OpenedFollowUps),
        Route::post("/controls/{control}/follow-ups", answer)
            .to(&[Role::Owner], Action::AnsweredIncident)
            .writing()
            .taking(UPLOAD_BYTES),
    ]
}

/// The text that was posted, as a form, as multipart or as JSON.
pub(super) fn typed(scope: &Scope, posted: &Posted) -> Result<Fields> {
    let fields = match (posted.uploads.is_empty(), scope.visit.is_api()) {
        (false, _) => posted.texts(|it| it.field == "attachment")?,
        (true, true) => posted.members()?,
        (true, false) => posted.form(),
    };
    if fields.get("attachment").is_some() {
        return Err(Problem::bad("an attachment is a file; send it all as multipart"));
    }
    Ok(Fields(fields.0.into_iter().map(|(name, text)| (name, text.replace("\r\n", "\n").trim().into())).collect()))
}

fn attached(posted: &Posted) -> Result<Option<(String, Vec<u8>)>> {
    // A browser sends an empty part where no file was chosen.
    let is_empty = |it: &Upload| it.bytes.is_empty() && it.file_name.as_deref().is_none_or(str::is_empty);
    match posted.uploads.iter().filter(|it| it.field == "attachment" && !is_empty(it)).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [file] => {
            let name = file.file_name.as_deref().and_then(|it| it.rsplit(['/', '\\']).next());
            Ok(Some((name.unwrap_or("attachment").into(), file.bytes.to_vec())))
        }
        _ => Err(Problem::bad("a follow-up takes one attachment; put the files in a ZIP")),
    }
}

fn handled(on: Option<String>, within: Option<String>, link: Option<&String>) -> Result<Option<Handled>> {
    let Some(on) = on else {
        let why = "a ticket is named in which it was handled earlier, but no day; give the day too";
        return within.map_or(Ok(None), |_| Err(Problem::bad(why)));
    };
    let on = on.parse().map_err(|_| Problem::Bad(format!("{on:?} is not a day; write it like 2026-09-15")))?;
    let why = "what was handled earlier needs the ticket that shows it; give its number or its link";
    Ok(Some(Handled { on, ticket: within.or(link.cloned()).ok_or_else(|| Problem::bad(why))? }))
}

pub(super) fn answer_of(control: &Control, typed: &Fields, posted: &Posted) -> Result<Answer> {
    if let Some((name, _)) = typed.0.iter().find(|(name, _)| !FIELDS.contains(&name.as_str())) {
        return Err(Problem::Bad(format!("{name:?} is no part of a follow-up; use {}", FIELDS.join(", "))));
    }
    let missing = |name| Problem::Bad(format!("{name:?} is missing; copy from, to and failure from the incident"));
    let named = |name| typed.get(name).ok_or_else(|| missing(name));
    let entry = |name| {
        let refuse = |_| Problem::Bad(format!("{name} is the entry of an earlier follow-up; give its number"));
        typed.get(name).map(str::parse).transpose().map_err(refuse)
    };
    let resolved = typed.get("resolved").and_then(|it| it.parse().ok());
    // A correction keeps what it does not mention. The emitter refuses one of no follow-up.
    let old = match entry("corrects")?.map(|it| control.follow_up(it)) {
        Some(Err(error)) if error.is_passing() => return Err(error.into()),
        old => old.and_then(Result::ok),
    };
    let is_sent = |name: &str| typed.0.iter().any(|(it, _)| it == name);
    let kept = |name: &str, of: fn(&FollowUp) -> Option<String>| match is_sent(name) {
        true => typed.text(name),
        false => old.as_ref().and_then(of),
    };
    let ticket = kept("ticket", |it| it.ticket.clone());
    let on = kept("handled_on", |it| Some(it.handled.as_ref()?.on.to_string()));
    let within =
        on.as_ref().and(kept("handled_in", |it| Some(it.handled.clone()?.ticket))).or(typed.text("handled_in"));
    Ok(Answer {
        control: control.id.clone(),
        from: Time::from_user(named("from")?)?,
        to: Time::from_user(named("to")?)?,
        failure: named("failure")?.into(),
        allowed: control.window(None),
        cause: typed.text("cause").unwrap_or_default(),
        action: typed.text("action").unwrap_or_default(),
        handled: handled(on, within, ticket.as_ref())?,
        ticket,
        compensating_control: kept("compensating_control", |it| it.compensating_control.clone()),
        attachment: attached(posted)?,
        drops_attachment: typed.get("drop_attachment") == Some("true"),
        resolved: resolved.ok_or_else(|| Problem::bad("say whether it is resolved: true or false"))?,
        corrects: entry("corrects")?,
        seen: entry("seen")?,
    })
}

fn page(scope: &Scope, control: &Control, refused: Option<AnswerForm>) -> Result<Html<String>> {
    let query = &scope.visit.query;
    let (period, skipped) = (control.period(query.parse("period")?)?, query.skipped()?);
    let Populated { population, damage } = control.population_now(period)?;
    let (incidents, standing) = (Incident::all(&population), control.standing());
    let row = |it: &Incident| control.incident_row(&population, it.clone());
    let chosen = incidents.iter().find(|it| Some(it.first.id.as_str()) == query.get("incident"));
    let form = match (refused, chosen) {
        (Some(form), Some(it)) => Some(form.shown_with(it)),
        (None, Some(it)) if standing.is_some() => Some(AnswerForm::of(it, query.number("correct")?)),
        (form, _) => form,
    };
    Ok(scope.render(FollowUpsPage {
        heading: scope.heading(control, period, damage)?,
        now: control.now,
        sealed: query
            .number("sealed")?
            .and_then(|entry| control.follow_up(entry).ok())
            .map(|it| it.from >= population.window.end),
        states: incidents.iter().map(|it| it.state).collect(),
        rows: incidents.iter().rev().skip(skipped).take(INCIDENTS_ON_A_PAGE).map(row).collect::<Result<_, _>>()?,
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
    }))
}

async fn show(scope: Scope, Named(id): Named<ControlId>) -> Result<Html<String>> {
    page(&scope, &scope.control(&id)?, None)
}

/// A refusal shows the page again, with all that was typed.
async fn answer(scope: Scope, Named(id): Named<ControlId>, Writer(desk): Writer, posted: Posted) -> Result<Response> {
    let (control, typed) = (scope.control(&id)?, typed(&scope, &posted)?);
    match answer_of(&control, &typed, &posted).and_then(|answer| desk.follow_up(&scope.grant().subject, &answer)) {
        Ok((entry, _)) => {
            let list = scope.address().with("incident", "").with("correct", "").with("sealed", entry);
            Ok(Redirect::to(&list.href()).into_response())
        }
        Err(problem) => {
            let form = AnswerForm::refused(typed, &problem);
            Ok(problem.shown_in(page(&scope, &control, Some(form))?))
        }
    }
}
