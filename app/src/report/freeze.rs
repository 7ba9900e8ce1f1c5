//! Answers that are frozen at a checkpoint of the catalog, and the sealing of a fresh one.

use axum::{extract::FromRequestParts, http::request::Parts, response::Redirect};
use tickmark_audit::CheckpointId;
use tickmark_evidence::{access::Role, action::Action};

use crate::{
    Address,
    http::{Fields, Problem, Result, Route, Scope, Visit, Writer},
};

const CALLERS: &[Role] = &[Role::Auditor, Role::Committee, Role::Admin];
const PARAMETERS: &[&str] = &["back", "period", "cursor", "catalog_sizes"];
/// The only addresses that [`seal`] leads back to. The first is its default.
#[rustfmt::skip]
const FROZEN: [&str; 8] = [
    "/report", "/report.xlsx", "/report.csv", "/trail",
    "/api/v1/access", "/api/v1/access/proof", "/api/v1/trail", "/api/v1/trail/proof",
];

pub fn routes() -> Vec<Route> {
    let sealing = |route: Route| route.to(CALLERS, Action::AskedForCheckpoint).writing();
    vec![
        sealing(Route::post("/api/v1/freeze", seal))
            .about("Seal fresh heads; 303 leads back with their checkpoint", PARAMETERS),
        // An address without a checkpoint is promised a fresh one by a 303, which is followed with GET.
        sealing(Route::get("/api/v1/freeze", seal)).about("The same as POST, for the 303 that leads here", PARAMETERS),
        sealing(Route::get("/freeze", seal)),
    ]
}

/// The checkpoint that the address names. Without one, the caller is sent for a fresh one.
pub struct At(pub CheckpointId);

impl<S: Sync> FromRequestParts<S> for At {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let visit = Visit::from_request_parts(parts, state).await?;
        visit.query.parse("checkpoint")?.map(Self).ok_or_else(|| {
            let path = if visit.is_api() { "/api/v1/freeze" } else { "/freeze" };
            Problem::Elsewhere(Address { path: path.into(), ..visit.address() }.with("back", visit.uri.path()).href())
        })
    }
}

async fn seal(scope: Scope, Writer(desk): Writer, query: Fields) -> Result<Redirect> {
    let back = query.get("back").unwrap_or(FROZEN[0]);
    if !FROZEN.contains(&back) {
        return Err(Problem::Bad(format!("back must be one of {}", FROZEN.join(", "))));
    }
    let address = Address { path: back.into(), ..scope.address() };
    Ok(Redirect::to(&address.with("back", "").with("checkpoint", desk.freeze()?).href()))
}
