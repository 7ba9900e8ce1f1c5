//! Samples for programs: their size, their draw, their changes, their proof and their bundle.

use std::io::{BufWriter, Seek};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use serde::Serialize;
use tickmark_audit::{
    Control, READERS, bundle,
    sample::{Planned, SampleProof},
};
use tickmark_evidence::{
    ControlId,
    action::Action,
    draw::{Objective, Sample, Standing},
    population::Item,
    statistics::{Tested, upper_limit},
};
use tickmark_tables::list::MAX_FILE_BYTES;
use utoipa::ToSchema;

use super::order::{MEMBERS, Order};
use crate::http::{Fields, Named, Problem, Result, Route, Scope, streamed};

pub fn routes() -> Vec<Route> {
    let drawing = |route: Route, summary| {
        route
            .to(READERS, Action::AskedForSample)
            .about(summary, &[])
            .reading("application/json", MEMBERS)
            .giving::<Described>()
    };
    vec![
        Route::get("/api/v1/sampling/size", size)
            .to(READERS, Action::UsedCalculator)
            .about("How many items to test", &["confidence", "tolerable", "expected", "population"])
            .giving_specified("SampleSize", "objective size expected_deviations finite_size"),
        Route::get("/api/v1/sampling/limit", limit)
            .to(READERS, Action::UsedCalculator)
            .about(
                "The upper limit of the deviation rate",
                &["confidence", "size", "deviations", "tolerable", "basis", "population"],
            )
            .giving::<UpperLimit>(),
        Route::get("/api/v1/controls/{control}/samples", list)
            .to(READERS, Action::ListedSamples)
            .about("Your team's samples, newest first", &[])
            .giving::<Samples>(),
        Route::get("/api/v1/samples/{sample}", one)
            .to(READERS, Action::OpenedSample)
            .about("A sample and its items", &[])
            .giving::<Described>(),
        Route::get("/api/v1/samples/{sample}/proof", proof)
            .to(READERS, Action::CheckedSample)
            .about("A sample's text, and the manifests and records of its runs", &["cursor"])
            .giving_specified("SampleProof", "sample runs next_cursor"),
        Route::get("/api/v1/samples/{sample}/bundle", export)
            .to(READERS, Action::ExportedBundle)
            .about("One ZIP with the original bytes, the proofs and a verifier", &[])
            .giving_bytes("application/octet-stream"),
        drawing(Route::post("/api/v1/controls/{control}/samples", draw), "Draw a sample, and write it to the trail")
            .taking(MAX_FILE_BYTES),
        drawing(Route::post("/api/v1/samples/{sample}/extend", extend), "Make a sample that takes the next items too"),
        drawing(
            Route::post("/api/v1/samples/{sample}/replace", replace),
            "Make a sample that takes the next item in place of one",
        ),
        drawing(
            Route::post("/api/v1/samples/{sample}/roll-forward", roll_forward),
            "Make a sample that covers another period too",
        )
        .taking(MAX_FILE_BYTES),
    ]
}

#[derive(Serialize, ToSchema)]
struct UpperLimit {
    upper_limit_pct: f64,
    meaning: String,
}

#[derive(Serialize, ToSchema)]
struct Samples {
    samples: Vec<Drawn>,
    /// Why some may be missing.
    damage: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Drawn {
    id: String,
    #[schema(value_type = Object)]
    sample: Sample,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Sample)]
struct Described {
    id: String,
    #[schema(value_type = Object)]
    sample: Sample,
    /// A population's items, in the order of the draw.
    #[schema(value_type = Vec<Object>)]
    items: Vec<Item>,
    superseded_by: Vec<String>,
    /// Those that your team had used before.
    reused_seeds: Vec<String>,
}

async fn size(order: Order) -> Result<Json<Planned>> {
    Ok(Json(Planned::of(order.objective(Objective::default())?, order.fields.number("population")?)?))
}

async fn limit(order: Order) -> Result<Json<UpperLimit>> {
    let (Objective { confidence, tolerable, .. }, fields) = (order.objective(Objective::default())?, &order.fields);
    let (size, deviations) =
        (order.count("size", "the sample's size")?, order.count("deviations", "the number of deviations")?);
    let tested = Tested { size, deviations, basis: fields.parse("basis")?, population: fields.number("population")? };
    Ok(Json(UpperLimit {
        upper_limit_pct: upper_limit(confidence, size, deviations)?,
        meaning: tested.evaluation(confidence, fields.get("tolerable").map(|_| tolerable))?.meaning,
    }))
}

async fn list(scope: Scope, Named(id): Named<ControlId>) -> Result<Json<Samples>> {
    let found = scope.control(&id)?.samples()?;
    let samples = found.drawn.into_iter().rev().map(|it| Drawn { id: it.id, sample: it.sample }).collect();
    Ok(Json(Samples { samples, damage: found.damage }))
}

fn describe(scope: &Scope, control: &Control, sample: Sample) -> Result<Described> {
    let (items, Standing { superseded_by, reused_seeds }) = (control.sampled_items(&sample)?, scope.standing(&sample)?);
    Ok(Described { id: sample.id(), sample, items, superseded_by, reused_seeds })
}

async fn one(scope: Scope, Named(id): Named<String>) -> Result<Json<Described>> {
    let (control, sample) = scope.sample(&id)?;
    describe(&scope, &control, sample).map(Json)
}

/// Keeps the sample. A form leads on to its worksheet.
pub(super) fn created(scope: &Scope, control: &Control, sample: Sample) -> Result<Response> {
    if !scope.visit.is_api() {
        scope.keep_sample(&sample)?;
        return Ok(Redirect::to(&format!("/samples/{}", sample.id())).into_response());
    }
    let described = describe(scope, control, sample)?;
    scope.keep_sample(&described.sample)?;
    Ok((StatusCode::CREATED, [("location", format!("/api/v1/samples/{}", described.id))], Json(described))
        .into_response())
}

async fn draw(scope: Scope, Named(id): Named<ControlId>, order: Result<Order>) -> Result<Response> {
    let control = scope.control(&id)?;
    created(&scope, &control, order?.draw(&scope, &control)?)
}

pub(super) async fn extend(scope: Scope, Named(id): Named<String>, order: Order) -> Result<Response> {
    let (control, old) = scope.sample(&id)?;
    let nth = order.fields.get("draw").map(|_| order.count("draw", "the draw's number")).transpose()?;
    created(&scope, &control, control.extend(&old, nth, order.count("by", "the number of items to add")?)?)
}

pub(super) async fn replace(scope: Scope, Named(id): Named<String>, order: Order) -> Result<Response> {
    let (control, old) = scope.sample(&id)?;
    let item = order.fields.get("item").ok_or_else(|| Problem::bad("choose the item to replace"))?;
    created(&scope, &control, control.replace(&old, item, order.fields.as_typed("reason").unwrap_or_default())?)
}

async fn roll_forward(scope: Scope, Named(id): Named<String>, order: Order) -> Result<Response> {
    let (control, old) = scope.sample(&id)?;
    created(&scope, &control, order.roll_forward(&scope, &control, &old)?)
}

/// The address names no run, so the trail's ordinary events do not give the selection away.
async fn proof(scope: Scope, Named(id): Named<String>, query: Fields) -> Result<Json<SampleProof>> {
    let (control, sample) = scope.sample(&id)?;
    Ok(Json(control.sample_proof(&sample, query.number("cursor")?.unwrap_or_default())?))
}

/// It is whole before its first byte leaves.
async fn export(scope: Scope, Named(id): Named<String>) -> Result<impl IntoResponse> {
    let (control, sample) = scope.sample(&id)?;
    let no_room = |cause| Problem::unavailable("the bundle could not be made", cause);
    // It has no name, so not even a crash leaves it behind.
    let (mut file, verifier) = (tempfile::tempfile().map_err(no_room)?, scope.visit.portal.settings.verifier);
    control.write_bundle(&sample, &verifier(), BufWriter::new(&file))?;
    let length = file.rewind().and_then(|()| file.metadata()).map_err(no_room)?.len();
    Ok(streamed(bundle::file_name(&sample), length, file))
}
