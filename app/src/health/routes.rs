//! The health page.

use axum::response::Html;
use tickmark_audit::READERS;
use tickmark_evidence::action::Action;

use super::HealthPage;
use crate::http::{Asked, Result, Route, Scope};

pub fn routes() -> Vec<Route> {
    vec![Route::get("/health", page).to(READERS, Action::OpenedHealth)]
}

async fn page(scope: Scope, asked: Asked) -> Result<Html<String>> {
    Ok(scope.render(HealthPage { health: scope.health(asked.period)?, asked: asked.period, now: scope.now() }))
}
