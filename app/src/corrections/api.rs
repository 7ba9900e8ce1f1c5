//! Corrections, for programs.

use axum::{Json, http::StatusCode};
use serde::Serialize;
use tickmark_audit::READERS;
use tickmark_evidence::{
    ControlId,
    action::Action,
    correction::{ProposalId, Proposed},
};
use utoipa::{ToSchema, openapi::Type};

use super::routes::{CORRECTORS, concerns, decide, propose};
use crate::http::{Fields, Member, Named, Posted, Problem, Result, Route, Scope, Writer};

const MEMBERS: &str = "id control_id period claim runs reason proposed state";

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/corrections", list)
            .to(READERS, Action::ListedCorrections)
            .about("The proposed corrections that lie wholly within your scope, the newest first", &["control"])
            .giving::<Corrections>(),
        Route::post("/api/v1/controls/{control}/corrections", send)
            .to(CORRECTORS, Action::ProposedCorrection)
            .writing()
            .about("Propose a correction, as the owner, their delegate or an admin. It changes nothing yet", &[])
            .reading("application/json", BODY)
            .giving_specified("Proposal", MEMBERS),
        Route::post("/api/v1/corrections/{correction}/approve", approve)
            .to(CORRECTORS, Action::ApprovedCorrection)
            .writing()
            .about("Approve and seal a correction, as the owner or an admin who did not propose it", &[])
            .giving_specified("Proposal", MEMBERS),
        Route::post("/api/v1/corrections/{correction}/decline", decline)
            .to(CORRECTORS, Action::DeclinedCorrection)
            .writing()
            .about("Decline a correction, as its proposer or as one who could approve it", &[])
            .giving_specified("Proposal", MEMBERS),
    ]
}

const BODY: &[Member] = &[
    ("period", Type::String, "Required. The days that it is about"),
    ("reason", Type::String, "Required"),
    ("frequency", Type::String, "The true frequency"),
    ("effective_to", Type::String, "The true last day"),
    ("exempt_dates", Type::Array, "Days on which the control was not due"),
    ("environment", Type::String, "Or: where `runs` really ran"),
    ("belongs_to", Type::String, "Or: the control that the runs belong to"),
    ("sealed_under", Type::String, "Or: the id under which runs of this control were sealed"),
    ("runs", Type::Array, "The engines' run ids. With none, a move takes all of the period"),
];

#[derive(Serialize, ToSchema)]
struct Corrections {
    /// `state` is pending, approved or declined, and `decided` says by whom. A name that is `stated` is the operator's word.
    #[schema(value_type = Vec<Object>)]
    corrections: Vec<Proposed>,
}

async fn list(scope: Scope, query: Fields) -> Result<Json<Corrections>> {
    let control: Option<ControlId> = query.parse("control")?;
    let listed = scope.proposals(|it| control.as_ref().is_none_or(|id| concerns(it, id)))?;
    Ok(Json(Corrections { corrections: listed.into_iter().map(|it| it.proposed).collect() }))
}

async fn send(
    scope: Scope,
    Named(id): Named<ControlId>,
    Writer(desk): Writer,
    posted: Posted,
) -> Result<(StatusCode, Json<Proposed>)> {
    let (control, typed) = (scope.control(&id)?, posted.members()?);
    let names: Vec<_> = BODY.iter().map(|(name, ..)| *name).collect();
    if let Some((name, _)) = typed.0.iter().find(|(name, _)| !names.contains(&name.as_str())) {
        return Err(Problem::Bad(format!("{name:?} is no part of a correction; use {}", names.join(", "))));
    }
    let proposal = propose(&scope, &*desk, &control, &typed)?;
    Ok((StatusCode::CREATED, Json(scope.proposal(proposal)?.proposed)))
}

async fn approve(scope: Scope, Named(id): Named<ProposalId>, Writer(desk): Writer) -> Result<Json<Proposed>> {
    decide(&scope, &*desk, id, true)?;
    Ok(Json(scope.proposal(id)?.proposed))
}

async fn decline(scope: Scope, Named(id): Named<ProposalId>, Writer(desk): Writer) -> Result<Json<Proposed>> {
    decide(&scope, &*desk, id, false)?;
    Ok(Json(scope.proposal(id)?.proposed))
}
