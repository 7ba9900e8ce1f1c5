//! A control's row changes. The server gives the frame; the page's script reads and proves the batches.

use axum::response::Html;
use tickmark_audit::READERS;
use tickmark_evidence::{ControlId, action::Action};

use super::RowChangesPage;
use crate::http::{Asked, Named, Problem, Result, Route, Scope};

pub fn routes() -> Vec<Route> {
    vec![Route::get("/controls/{control}/row-changes", page).to(READERS, Action::OpenedRowChanges)]
}

async fn page(scope: Scope, Named(id): Named<ControlId>, asked: Asked) -> Result<Html<String>> {
    let control = scope.control(&id)?;
    let ((period, freeze), address) = (asked.of(&control)?, scope.address());
    // The address is what the script proves and what the trail keeps of a sample, so it names the population.
    if address.get("period") != period.to_string() || asked.freeze.is_none() {
        return Err(Problem::Elsewhere(address.with("period", period).with("freeze", freeze).href()));
    }
    let heading = scope.heading(&control, period, control.population(period, freeze)?.damage)?;
    Ok(scope.render(RowChangesPage { heading, batches: control.row_changes(period, freeze)? }))
}
