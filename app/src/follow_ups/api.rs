//! Incidents, and the follow-ups that answer them, for programs.

use axum::{Json, http::StatusCode, response::Response};
use serde::Serialize;
use tickmark_audit::{Error, READERS, incidents::IncidentRow};
use tickmark_evidence::{
    ControlId, Time, access::Role, action::Action, definition::Requirement, delegation::Delegation,
    follow_up::FollowUp, incident::Incident,
};
use utoipa::{ToSchema, openapi::Type};

use super::routes::{UPLOAD_BYTES, answer_of, typed};
use crate::http::{Asked, Entry, Member, Named, Posted, Result, Route, Scope, Writer, streamed};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/controls/{control}/follow-ups", list)
            .to(READERS, Action::OpenedFollowUps)
            .about("A period's incidents with their follow-ups, and the control's delegations", &["period"])
            .giving::<Incidents>(),
        Route::post("/api/v1/controls/{control}/follow-ups", seal)
            .to(&[Role::Owner], Action::AnsweredIncident)
            .writing()
            .taking(UPLOAD_BYTES)
            .about("Seal a follow-up, as the owner or their delegate: 201 if it is new, else 200", &[])
            .reading("application/json", BODY)
            .reading("multipart/form-data", BODY)
            .giving::<Answered>(),
        Route::get("/api/v1/controls/{control}/follow-ups/{entry}/attachment", attachment)
            .to(READERS, Action::DownloadedAttachment)
            .about("A follow-up's attachment", &[])
            .giving_bytes("application/octet-stream"),
    ]
}

const BODY: &[Member] = &[
    ("from", Type::String, "Required. Copy it from the incident"),
    ("to", Type::String, "Required. Copy it from the incident"),
    ("failure", Type::String, "Required. Copy it from the incident"),
    ("cause", Type::String, "Required"),
    ("action", Type::String, "Required"),
    ("resolved", Type::Boolean, "Required"),
    ("ticket", Type::String, "An http or https address"),
    ("compensating_control", Type::String, "What covered the risk meanwhile"),
    ("handled_on", Type::String, "The day on which it was handled earlier. It makes no late answer timely"),
    ("handled_in", Type::String, "The ticket that shows so, if that is not `ticket`"),
    (
        "corrects",
        Type::Integer,
        "The entry of a follow-up on the same incident. Optional members that are left out keep its values",
    ),
    ("drop_attachment", Type::Boolean, "The correction does not keep the file"),
    ("seen", Type::Integer, "The entry of the incident's last follow-up, or 0. A later one refuses the answer"),
    ("attachment", Type::String, "In multipart only: a file of up to 10 MiB"),
];

#[derive(Serialize, ToSchema)]
struct Incidents {
    control_id: String,
    period: String,
    as_of: String,
    incidents: Vec<Described>,
    #[schema(value_type = Vec<Object>)]
    delegations: Vec<Entry<Delegation>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Incident)]
struct Described {
    from: String,
    to: String,
    failure: String,
    status: &'static str,
    checks: Vec<String>,
    #[schema(value_type = Vec<Object>)]
    missing: Vec<Requirement>,
    items: u64,
    unanswered: u64,
    /// unanswered, answered or resolved.
    state: &'static str,
    due: String,
    overdue: bool,
    answered_late: bool,
    age_seconds: i64,
    /// Their bodies, each with `entry` and `sealed_at`.
    #[schema(value_type = Vec<Object>)]
    follow_ups: Vec<Entry<FollowUp>>,
}

#[derive(Serialize, ToSchema)]
struct Answered {
    entry: u64,
    new: bool,
}

fn describe(IncidentRow { incident: it, checks, .. }: IncidentRow, now: Time) -> Result<Described, Error> {
    Ok(Described {
        from: it.first.start.to_string(),
        to: it.last.start.to_string(),
        failure: it.first.failure.clone(),
        status: it.first.status.as_str(),
        checks: checks.map_err(Error::Damaged)?,
        missing: it.first.missing.clone(),
        items: it.count,
        unanswered: it.unanswered,
        state: it.state.as_str(),
        due: it.due.to_string(),
        overdue: it.overdue_by(now).is_some(),
        answered_late: it.answered_late,
        age_seconds: it.age(now),
        follow_ups: it.follow_ups.into_iter().map(Entry::from).collect(),
    })
}

async fn list(scope: Scope, Named(id): Named<ControlId>, asked: Asked) -> Result<Json<Incidents>> {
    let control = scope.control(&id)?;
    let population = control.whole_population_now(control.period(asked.period)?)?;
    let incidents =
        Incident::all(&population).into_iter().map(|it| describe(control.incident_row(&population, it)?, control.now));
    Ok(Json(Incidents {
        control_id: id.to_string(),
        period: population.period.to_string(),
        as_of: control.now.to_string(),
        incidents: incidents.collect::<Result<_, _>>()?,
        delegations: population.delegations.into_iter().map(Entry::from).collect(),
    }))
}

async fn seal(
    scope: Scope,
    Named(id): Named<ControlId>,
    Writer(desk): Writer,
    posted: Posted,
) -> Result<(StatusCode, Json<Answered>)> {
    let answer = answer_of(&scope.control(&id)?, &typed(&scope, &posted)?, &posted)?;
    let (entry, new) = desk.follow_up(&scope.grant().subject, &answer)?;
    Ok((if new { StatusCode::CREATED } else { StatusCode::OK }, Json(Answered { entry, new })))
}

async fn attachment(scope: Scope, Named((id, entry)): Named<(ControlId, u64)>) -> Result<Response> {
    let (file, bytes) = scope.control(&id)?.follow_up_attachment(entry)?;
    Ok(streamed(file.name, file.size, bytes))
}
