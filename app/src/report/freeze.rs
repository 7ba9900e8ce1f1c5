//! Answers that are frozen at a checkpoint of the catalog, and the sealing of a fresh one.

use axum::{
    extract::FromRequestParts,
    http::request::Parts,
    response::{IntoResponse, Redirect, Response},
};
use leptos::prelude::*;
use tickmark_audit::CheckpointId;
use tickmark_evidence::{access::Role, action::Action};

use crate::{
    Address,
    components::Page,
    http::{Fields, Problem, Result, Route, Scope, Writer},
};

const CALLERS: &[Role] = &[Role::Auditor, Role::Committee, Role::Admin];
/// The only addresses that [`seal`] leads back to. The first is its default.
#[rustfmt::skip]
const FROZEN: [&str; 9] = [
    "/report", "/report.xlsx", "/report.csv", "/trail", "/",
    "/api/v1/access", "/api/v1/access/proof", "/api/v1/trail", "/api/v1/trail/proof",
];

pub fn routes() -> Vec<Route> {
    let sealing = |route: Route| route.to(CALLERS, Action::AskedForCheckpoint).writing();
    vec![
        sealing(Route::post("/api/v1/freeze", seal))
            .about("Seal fresh heads; 303 leads back with their checkpoint", &["back", "period", "catalog_sizes"]),
        sealing(Route::get("/api/v1/freeze", seal_for_program))
            .about("The same for a bearer token, whose 303 leads here", &["back", "period", "cursor", "catalog_sizes"]),
        sealing(Route::post("/freeze", seal)),
    ]
}

/// The checkpoint that the address names. Without one, the caller is sent for a fresh one.
pub struct At(pub CheckpointId);

impl<S: Sync> FromRequestParts<S> for At {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Response> {
        let scope = Scope::from_request_parts(parts, state).await.map_err(Problem::into_response)?;
        let named = scope.visit.query.parse("checkpoint").map_err(Problem::into_response)?;
        named.map(Self).ok_or_else(|| way_to_checkpoint(&scope).into_response())
    }
}

fn way_to_checkpoint(scope: &Scope) -> Result<Response> {
    let address = scope.address();
    let at = |path: &str| Address { path: path.into(), ..address.with("back", &address.path) };
    if !scope.has_session() {
        return Err(Problem::Elsewhere(at("/api/v1/freeze").href()));
    }
    Ok(scope.render(FreezePage(at("/freeze"))).into_response())
}

/// Its script sends its form to this address.
struct FreezePage(Address);

impl Page for FreezePage {
    const SCRIPT: Option<&'static str> = Some("freeze");

    fn title(&self) -> String {
        "Taking a checkpoint".into()
    }

    fn view(&self) -> AnyView {
        view! {
            <form id="freeze" class="narrow panel" method="post" action=self.0.href()>
                <h1>{self.title()}</h1>
                <p>"The next page shows the archive as of a fresh checkpoint."</p>
                <button class="button">"Continue"</button>
            </form>
        }
        .into_any()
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

/// A program is promised a fresh checkpoint by a 303, which it follows with GET. No link or prefetch carries a token.
async fn seal_for_program(scope: Scope, writer: Writer, query: Fields) -> Result<Redirect> {
    if scope.has_session() {
        return Err(Problem::forbidden("a browser takes a checkpoint with POST; open the report or My trail"));
    }
    seal(scope, writer, query).await
}
