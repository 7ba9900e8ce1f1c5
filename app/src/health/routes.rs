//! The health page.

use axum::response::Html;
use tickmark_audit::{READERS, health::Health};
use tickmark_evidence::action::Action;

use super::HealthPage;
use crate::http::{Asked, Result, Route, Scope};

pub fn routes() -> Vec<Route> {
    vec![Route::get("/health", page).to(READERS, Action::OpenedHealth)]
}

async fn page(scope: Scope, asked: Asked) -> Result<Html<String>> {
    let Health { rows, created, settings, has_locks } = scope.health(asked.period)?;
    Ok(scope.render(HealthPage { rows, asked: asked.period, now: scope.now(), created, settings, has_locks }))
}
