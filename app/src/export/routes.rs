//! The list of a period's controls, and the ZIP of them all or of one.

use axum::{Json, body::Body};
use serde::Serialize;
use tickmark_audit::{
    READERS,
    bundle::{Order, Sampling},
};
use tickmark_evidence::{ControlId, action::Action, period::Period};
use utoipa::ToSchema;

use super::pipe;
use crate::http::{Download, Fields, Held, Named, Result, Route, Scope};

const PARAMETERS: [&str; 6] = ["control", "period", "checkpoint", "seed", "size", "catalog_sizes"];

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/engagement", engagement)
            .to(READERS, Action::ListedControls)
            .about("Your controls that were in force or ran in a period, on the server's word", &["period"])
            .giving::<Engagement>(),
        Route::get("/api/v1/export", all)
            .to(READERS, Action::ExportedPeriod)
            .about("One ZIP with the proofs and evidence of a period, for each `control` or else all", &PARAMETERS)
            .giving_bytes("application/octet-stream"),
        Route::get("/api/v1/controls/{control}/export", one)
            .to(READERS, Action::OpenedPopulation)
            .about("The same ZIP for one control, without the verifier", &PARAMETERS[1..])
            .giving_bytes("application/octet-stream"),
    ]
}

#[derive(Serialize, ToSchema)]
#[schema(as = EngagementControls)]
struct Engagement {
    #[schema(value_type = String)]
    period: Period,
    controls: Vec<Titled>,
}

#[derive(Serialize, ToSchema)]
struct Titled {
    control_id: String,
    /// `null` if it is unregistered, or its log is lost.
    title: Option<String>,
}

fn period(scope: &Scope, query: &Fields) -> Result<Period> {
    match query.parse("period")? {
        Some(period) => Ok(period),
        None => Ok(scope.period(None, scope.controls()?.iter().flat_map(|(_, it)| it))?),
    }
}

async fn engagement(scope: Scope, query: Fields) -> Result<Json<Engagement>> {
    let period = period(&scope, &query)?;
    let controls = scope.controls_of(period)?.into_iter();
    let controls = controls.map(|(id, title)| Titled { control_id: id.to_string(), title }).collect();
    Ok(Json(Engagement { period, controls }))
}

fn order(scope: &Scope, query: &Fields, Held(held): Held, controls: Vec<ControlId>) -> Result<Order> {
    Ok(Order {
        period: period(scope, query)?,
        controls,
        checkpoint: query.parse("checkpoint")?,
        sampling: Sampling::of(query.as_typed("seed"), query.parse("size")?)?,
        catalog_sizes: held.catalog_sizes,
        verifier: None,
    })
}

fn download(scope: Scope, name: &str, order: Order) -> Result<Download<Body>> {
    let name = format!("{name}_{}.zip", order.period);
    Ok(Download(name, pipe::body(move |pipe| Ok(scope.export(order)?.write(pipe, || ()).map(drop)?))?))
}

async fn all(scope: Scope, query: Fields, held: Held) -> Result<Download<Body>> {
    let order = order(&scope, &query, held, query.all("control")?)?;
    let verifier = Some((scope.visit.portal.settings.verifier)());
    download(scope, "export", Order { verifier, ..order })
}

async fn one(scope: Scope, Named(id): Named<ControlId>, query: Fields, held: Held) -> Result<Download<Body>> {
    let order = order(&scope, &query, held, vec![id.clone()])?;
    download(scope, id.as_str(), order)
}
