//! What changed in a control's period.

use axum::{Json, response::Html};
use tickmark_audit::{Control, READERS};
use tickmark_evidence::{ControlId, action::Action, changes::Changes, period::Period};

use super::ChangesPage;
use crate::http::{Asked, Fields, Named, Problem, Result, Route, Scope};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/controls/{control}/changes", page).to(READERS, Action::OpenedChanges),
        Route::get("/api/v1/controls/{control}/changes", json)
            .to(READERS, Action::OpenedChanges)
            .about(
                "What changed in a period's rules, schedule and keys, as the server reads the log",
                &["period", "freeze"],
            )
            .giving_specified("Changes", "control_id period freeze control sources notes"),
    ]
}

/// A lost entry could be the very run that shows a change, so the population must be whole.
fn read(control: &Control, asked: Asked) -> Result<(Period, Changes)> {
    let (period, freeze) = asked.of(control)?;
    Ok((period, control.changes(&control.whole_population(period, freeze)?)?))
}

async fn page(scope: Scope, Named(id): Named<ControlId>, asked: Asked, query: Fields) -> Result<Html<String>> {
    let control = scope.control(&id)?;
    let (period, changes) = read(&control, asked)?;
    let skipped = query.skipped().map_err(|_| Problem::bad("the cursor is not valid; start from the first page"))?;
    Ok(scope.render(ChangesPage { heading: scope.heading(&control, period, None)?, changes, skipped }))
}

async fn json(scope: Scope, Named(id): Named<ControlId>, asked: Asked) -> Result<Json<Changes>> {
    Ok(Json(read(&scope.control(&id)?, asked)?.1))
}
