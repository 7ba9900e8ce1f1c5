//! A control's population: its page, its CSV, its JSON and its proof.

use axum::{Json, response::Html};
use tickmark_audit::{Populated, READERS, population::Reconciled};
use tickmark_evidence::{ControlId, action::Action, population::PopulationProof};

use super::{page::PopulationPage, population_csv};
use crate::{
    Address,
    http::{Asked, Download, Fields, Held, Named, Problem, Result, Route, Scope},
};

/// Of the list, which the browser applies.
const FILTERS: &str = "pass, fail, exception, incomplete, missed, late, repeated, unanswered, corrected, unscheduled, not_production, conflicts, sealed_later";

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/controls/{control}/population", page).to(READERS, Action::OpenedPopulation),
        Route::get("/controls/{control}/population.csv", csv).to(READERS, Action::ExportedPopulation),
        Route::get("/api/v1/controls/{control}/population", json)
            .to(READERS, Action::OpenedPopulation)
            .about("A period's slots and runs, frozen now or at `freeze`", &["period", "freeze"])
            .giving_specified(
                "Population",
                "control_id period freeze sealed_by provisional items not_yet_due unscheduled sealed_later",
            ),
        Route::get("/api/v1/controls/{control}/population/proof", proof)
            .to(READERS, Action::CheckedPopulation)
            .about("The proof that a population is complete", &["period", "freeze", "since", "catalog_sizes"])
            .giving_specified("PopulationProof", "anchor log rule_sets"),
    ]
}

async fn page(scope: Scope, Named(id): Named<ControlId>, asked: Asked, query: Fields) -> Result<Html<String>> {
    let control = scope.control(&id)?;
    let ((period, freeze), show) = (asked.of(&control)?, query.get("show"));
    if let Some(value) = show.filter(|value| !FILTERS.split(", ").any(|name| name == *value)) {
        return Err(Problem::Bad(format!("{value:?} is not a filter; use one of {FILTERS}")));
    }
    let stable = Address::of(format!("/controls/{id}/population")).with("period", period).with("freeze", freeze);
    let cursor = query.number("cursor")?.map(|n| n.to_string()).unwrap_or_default();
    scope.stay_at(&stable.with("show", show.unwrap_or_default()).with("cursor", cursor))?;
    let Populated { population, damage } = control.population(period, freeze)?;
    let (Reconciled { population, index }, heading) =
        (control.reconcile(population), scope.heading(&control, period, damage)?);
    Ok(scope.render(PopulationPage { heading, population, index }))
}

async fn csv(scope: Scope, Named(id): Named<ControlId>, asked: Asked) -> Result<Download<String>> {
    let control = scope.control(&id)?;
    let (period, freeze) = asked.of(&control)?;
    Ok(Download(format!("population_{id}_{period}.csv"), population_csv(&control.proven_population(period, freeze)?)))
}

async fn json(scope: Scope, Named(id): Named<ControlId>, asked: Asked) -> Result<Json<Reconciled>> {
    let control = scope.control(&id)?;
    let (period, freeze) = asked.of(&control)?;
    Ok(Json(control.reconcile(control.proven_population(period, freeze)?)))
}

async fn proof(
    scope: Scope,
    Named(id): Named<ControlId>,
    asked: Asked,
    Held(held): Held,
) -> Result<Json<PopulationProof>> {
    let control = scope.control(&id)?;
    let (period, freeze) = asked.of(&control)?;
    Ok(Json(control.population_proof(period, freeze, &held)?))
}
