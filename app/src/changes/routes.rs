//! What changed in a control's period, and authorizing a change.

use axum::{
    Json,
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use serde::Serialize;
use tickmark_audit::{Control, READERS};
use tickmark_evidence::{
    ControlId,
    access::Role,
    action::Action,
    changes::{Changes, Grounds},
    period::Period,
};
use utoipa::{ToSchema, openapi::Type};

use super::{ChangesPage, authorization::Form};
use crate::{
    Address,
    http::{Asked, Desk, Fields, Member, Named, Posted, Problem, Result, Route, Scope, Writer},
};

const BODY: &[Member] = &[
    ("source", Type::String, "Required. The source that the change is listed under"),
    ("run", Type::Integer, "Required. The change's `after.entry`"),
    ("reason", Type::String, "Required"),
    ("ticket", Type::String, "Required. Its number or address"),
    ("approver", Type::String, "Required"),
];

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/controls/{control}/changes", show).to(READERS, Action::OpenedChanges),
        Route::post("/controls/{control}/changes", answer).to(&[Role::Owner], Action::AuthorizedChange).writing(),
        Route::get("/api/v1/controls/{control}/changes", json)
            .to(READERS, Action::OpenedChanges)
            .about(
                "What changed in a period's rules, schedule and keys, as the server reads the log",
                &["period", "freeze"],
            )
            .giving_specified("Changes", "control_id period freeze control sources notes"),
        Route::post("/api/v1/controls/{control}/changes", seal)
            .to(&[Role::Owner], Action::AuthorizedChange)
            .writing()
            .about(
                "Authorize a period's change, as the owner or their delegate: 201 if it is new, else 200",
                &["period"],
            )
            .reading("application/json", BODY)
            .giving::<Authorized>(),
    ]
}

#[derive(Serialize, ToSchema)]
struct Authorized {
    entry: u64,
    new: bool,
}

/// A lost entry could be the very run that shows a change, so the population must be whole.
fn read(control: &Control, asked: Asked) -> Result<(Period, Changes)> {
    let (period, freeze) = asked.of(control)?;
    Ok((period, control.changes(&control.whole_population(period, freeze)?)?))
}

/// `typed` names the change whose form is open, if any is.
fn page(
    scope: &Scope,
    control: &Control,
    asked: Asked,
    typed: &Fields,
    refusal: Option<String>,
) -> Result<Html<String>> {
    let ((period, changes), query) = (read(control, asked)?, &scope.visit.query);
    let skipped = query.skipped().map_err(|_| Problem::bad("the cursor is not valid; start from the first page"))?;
    let may_authorize = control.standing().is_some();
    let is_open = refusal.is_some() || may_authorize && typed.get("run").is_some();
    let form = is_open.then(|| Form { typed: Address { query: typed.0.clone(), ..scope.address() }, refusal });
    let mut heading = scope.heading(control, period, None)?;
    heading.period.address = heading.period.address.with("source", "").with("run", "");
    Ok(scope.render(ChangesPage { heading, changes, skipped, may_authorize, form }))
}

async fn show(scope: Scope, Named(id): Named<ControlId>, asked: Asked, query: Fields) -> Result<Html<String>> {
    page(&scope, &scope.control(&id)?, asked, &query, None)
}

async fn json(scope: Scope, Named(id): Named<ControlId>, asked: Asked) -> Result<Json<Changes>> {
    Ok(Json(read(&scope.control(&id)?, asked)?.1))
}

fn authorize(
    scope: &Scope,
    desk: &dyn Desk,
    control: &Control,
    period: Option<Period>,
    typed: &Fields,
) -> Result<(u64, bool)> {
    let missing = |name| Problem::Bad(format!("{name:?} is missing; copy source and run from the change"));
    let run = typed.number("run")?.ok_or_else(|| missing("run"))?;
    let source = typed.as_typed("source").ok_or_else(|| missing("source"))?;
    let grounds = Grounds::new(typed.get("reason"), typed.get("ticket"), typed.get("approver"))?;
    let (period, changes) = read(control, Asked { period, freeze: None })?;
    if changes.shown_by(source, run).next().is_none() {
        return Err(Problem::Refused(format!(
            "in {period}, entry {run} shows no change of {source:?}; choose the change from its period's list again"
        )));
    }
    desk.authorize(&scope.grant().subject, &control.id, (source, run), &grounds)
}

/// A refusal shows the page again, with all that was typed.
async fn answer(
    scope: Scope,
    Named(id): Named<ControlId>,
    asked: Asked,
    Writer(desk): Writer,
    posted: Posted,
) -> Result<Response> {
    let (control, typed) = (scope.control(&id)?, posted.form());
    match authorize(&scope, &*desk, &control, asked.period, &typed) {
        Ok(_) => Ok(Redirect::to(&scope.address().with("freeze", "").href()).into_response()),
        Err(problem) => Ok(problem.shown_in(page(&scope, &control, asked, &typed, Some(problem.to_string()))?)),
    }
}

async fn seal(
    scope: Scope,
    Named(id): Named<ControlId>,
    asked: Asked,
    Writer(desk): Writer,
    posted: Posted,
) -> Result<(StatusCode, Json<Authorized>)> {
    let (entry, new) = authorize(&scope, &*desk, &scope.control(&id)?, asked.period, &posted.members()?)?;
    Ok((if new { StatusCode::CREATED } else { StatusCode::OK }, Json(Authorized { entry, new })))
}
