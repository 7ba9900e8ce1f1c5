//! The search for jobs, a record's graph, and the account of how an output was produced.

use std::collections::BTreeMap;

use axum::{
    Json,
    response::{Html, Response},
};
use serde::Serialize;
use tickmark_audit::{READERS, lineage::Lineage};
use tickmark_evidence::{
    action::Action,
    lineage::{Activity, Edge, Graph, Node},
};
use utoipa::ToSchema;

use super::{LineagePage, LineageSearchPage};
use crate::{
    http::{Fields, Named, Result, Route, Scope},
    search::routes::{Sought, answering},
};

/// How many inputs, readers and checks are followed. The browser proves every record, so there is a most.
const GRAPH_SIZE: u64 = 12;
const EXPLANATION_SIZE: u64 = 48;
const MAX_SIZE: u64 = 192;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/records/{id}/lineage", graph).to(READERS, Action::OpenedLineage),
        Route::get("/records/{id}/explanation", explanation).to(READERS, Action::OpenedLineage),
        Route::get("/lineage", search).to(READERS, Action::Searched),
        Route::get("/api/v1/evidence/{id}/lineage", json)
            .to(READERS, Action::OpenedLineage)
            .about("The jobs and checks that hashes join to a record, as the server reads the archive", &["size"])
            .giving::<Joined>(),
    ]
}

#[derive(Serialize, ToSchema)]
#[schema(as = Lineage)]
struct Joined {
    /// The one asked about comes first.
    #[schema(value_type = Vec<Object>)]
    records: Vec<Activity>,
    /// One for each record, in their order, then those that are no record. `kind`: job, check, source, break or parent.
    #[schema(value_type = Vec<Object>)]
    nodes: Vec<Node>,
    /// `from` one node `to` another. `relation`: read_by, checked_by, started, differs or candidate.
    #[schema(value_type = Vec<Object>)]
    edges: Vec<Edge>,
    /// Whether a larger size would show more.
    cut: bool,
    /// Why each record that may belong here could not be opened, by its id.
    unreadable: BTreeMap<String, String>,
    damage: Option<String>,
}

fn size(query: &Fields, usual: u64) -> Result<usize> {
    Ok(query.number("size")?.unwrap_or(usual).clamp(1, MAX_SIZE) as usize)
}

fn page(scope: &Scope, id: &str, size: usize, explains: bool) -> Result<Html<String>> {
    let lineage = scope.lineage(id, size, !explains)?;
    let larger = Some((2 * size).min(MAX_SIZE as usize)).filter(|larger| *larger > size);
    Ok(scope.render(LineagePage { address: scope.address(), lineage, explains, larger }))
}

async fn graph(scope: Scope, Named(id): Named<String>, query: Fields) -> Result<Html<String>> {
    page(&scope, &id, size(&query, GRAPH_SIZE)?, false)
}

async fn explanation(scope: Scope, Named(id): Named<String>, query: Fields) -> Result<Html<String>> {
    page(&scope, &id, size(&query, EXPLANATION_SIZE)?, true)
}

async fn json(scope: Scope, Named(id): Named<String>, query: Fields) -> Result<Json<Joined>> {
    let Lineage { graph, is_cut, unreadable, damage } = scope.lineage(&id, size(&query, GRAPH_SIZE)?, true)?;
    let Graph { records, nodes, edges } = graph;
    Ok(Json(Joined { records, nodes, edges, cut: is_cut, unreadable: unreadable.into_iter().collect(), damage }))
}

async fn search(scope: Scope, sought: Result<Sought>) -> Response {
    let found = &sought.and_then(|Sought(filter)| Ok(scope.find_jobs(&filter)?));
    answering(found, scope.render(LineageSearchPage { address: scope.address(), found }))
}
