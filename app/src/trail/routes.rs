//! An auditor's own trail.

use axum::{
    Json,
    response::{Html, IntoResponse, Response},
};
use serde::Serialize;
use tickmark_audit::{report::OwnTrail, search::Page};
use tickmark_evidence::{
    ControlId, Time,
    access::{Access, Role},
    action::Action,
    period::Period,
};
use utoipa::ToSchema;

use super::TrailPage;
use crate::{
    http::{Fields, Held, Result, Route, Scope},
    report::{freeze::At, routes::TRAIL_PROOF},
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/trail", page).to(&[Role::Auditor], Action::OpenedTrail),
        Route::get("/api/v1/trail", json)
            .to(&[Role::Auditor], Action::OpenedTrail)
            .about(
                "Your own events, newest first. Without a checkpoint, 303 leads to the latest",
                &["checkpoint", "cursor"],
            )
            .giving::<Trail>(),
        Route::get("/api/v1/trail/proof", proof)
            .to(&[Role::Auditor], Action::CheckedTrail)
            .about(
                "One page of your events, each under the heads that first pinned it",
                &["checkpoint", "cursor", "catalog_sizes"],
            )
            .giving_specified("TrailProof", TRAIL_PROOF),
    ]
}

#[derive(Serialize, ToSchema)]
struct Trail {
    checkpoint_id: String,
    as_of: String,
    /// Unless it is empty, events may be missing.
    damage: Vec<String>,
    /// Each event's body, with its `item` opened.
    #[schema(value_type = Vec<Object>)]
    items: Vec<Event>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

#[derive(Serialize)]
struct Event {
    at: Time,
    subject: String,
    role: Role,
    credential: String,
    engagement: Option<String>,
    action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    did: Option<String>,
    control_id: Option<ControlId>,
    period: Option<Period>,
    status: u16,
    item: serde_json::Value,
}

async fn page(scope: Scope, At(id): At, query: Fields) -> Result<Html<String>> {
    let grants = scope.visit.portal.grants()?;
    let engagement = scope.grant().engagement.as_deref().and_then(|name| grants.engagement(name));
    let additions = engagement.map(|it| it.additions.clone()).unwrap_or_default();
    let pinned = scope.pinned(id)?;
    let trail = pinned.own_trail(query.skipped()?)?;
    Ok(scope.render(TrailPage { additions, address: scope.address(), trail, as_of: pinned.at() }))
}

async fn json(scope: Scope, At(id): At, query: Fields) -> Result<Json<Trail>> {
    let pinned = scope.pinned(id)?;
    let OwnTrail { events, damage } = pinned.own_trail(query.skipped()?)?;
    let Page { items, next_cursor } = events.map(|it| {
        let Access { at, subject, role, credential, engagement, action, did, control_id, period, status, item: _ } =
            it.access;
        Event { at, subject, role, credential, engagement, action, did, control_id, period, status, item: it.item }
    });
    let (checkpoint_id, as_of) = (pinned.id().to_string(), pinned.at().to_string());
    Ok(Json(Trail { checkpoint_id, as_of, damage, items, next_cursor }))
}

async fn proof(scope: Scope, At(id): At, query: Fields, Held(held): Held) -> Result<Response> {
    Ok(Json(scope.pinned(id)?.own_proof(query.skipped()?, &held)?).into_response())
}
