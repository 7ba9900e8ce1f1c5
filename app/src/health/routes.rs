//! The health page, and its gist for programs.

use axum::{Json, response::Html};
use serde::Serialize;
use tickmark_audit::{READERS, deliveries::Undelivered, health::Coverage, witnesses::Witnessing};
use tickmark_evidence::{ControlId, Time, action::Action, record::CheckResult};

use super::HealthPage;
use crate::http::{Asked, Result, Route, Scope};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/health", page).to(READERS, Action::OpenedHealth),
        Route::get("/api/v1/health", json)
            .to(READERS, Action::OpenedHealth)
            .about("Alarms, warnings, how each witness stands, and the built-in controls' last runs", &[])
            .giving_specified("ArchiveHealth", "alarms warnings checks coverage sinks witnesses refusals"),
    ]
}

#[derive(Serialize)]
struct Gist {
    alarms: Vec<String>,
    warnings: Vec<String>,
    checks: Vec<LastRun>,
    /// `None` if the archive was never verified.
    coverage: Option<Coverage>,
    sinks: Vec<Undelivered>,
    #[serde(flatten)]
    witnessing: Witnessing,
}

#[derive(Serialize)]
struct LastRun {
    control_id: ControlId,
    /// `None` if none is recent.
    at: Option<Time>,
    result: Option<CheckResult>,
    /// Why it cannot be read.
    problem: Option<String>,
}

async fn json(scope: Scope) -> Result<Json<Gist>> {
    let health = scope.health(None)?;
    let checks = health.rows.into_iter().map(|row| {
        let last = row.population.iter().flat_map(|it| it.runs.values()).max_by_key(|it| (it.body.time, it.index));
        let (at, result) = last.map(|it| (it.body.time, it.body.result)).unzip();
        LastRun { control_id: row.control.id(), at, result, problem: row.problem.map(|(_, why)| why) }
    });
    let overdue = health.coverage.filter(|it| it.is_overdue(scope.now())).map(|it| it.words(scope.now()));
    let undelivered = health.undelivered.iter().map(|it| it.words.clone());
    Ok(Json(Gist {
        alarms: health.witnessing.alarms().map(|it| it.words()).collect(),
        warnings: health.witnessing.overdue().map(|it| it.words()).chain(overdue).chain(undelivered).collect(),
        checks: checks.collect(),
        coverage: health.coverage,
        sinks: health.undelivered,
        witnessing: health.witnessing,
    }))
}

async fn page(scope: Scope, asked: Asked) -> Result<Html<String>> {
    Ok(scope.render(HealthPage { health: scope.health(asked.period)?, asked: asked.period, now: scope.now() }))
}
