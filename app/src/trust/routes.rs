//! What a browser holds the archive to: the catalog, and the stamps on its checkpoints.

use axum::{Json, response::Html};
use tickmark_audit::evidence::CatalogProof;
use tickmark_evidence::action::Action;

use super::TrustPage;
use crate::http::{Download, Fields, Held, PEOPLE, Problem, Result, Route, Scope};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/trust", page).to(PEOPLE, Action::OpenedTrust),
        Route::get("/stamp.tsr", token).to(PEOPLE, Action::OpenedTrust),
        Route::get("/stamp.txt", checkpoint).to(PEOPLE, Action::OpenedTrust),
        Route::get("/api/v1/catalog", catalog)
            .to(PEOPLE, Action::OpenedTrust)
            .about("The catalog's checkpoint, leaves, settings and keys", &["catalog_sizes"])
            .giving_specified("Catalog", "catalog_checkpoint catalog"),
    ]
}

async fn page(scope: Scope) -> Html<String> {
    // People come here when the archive is in doubt, so the page needs no catalog.
    scope.render(TrustPage { stamp: scope.stamp_note(None).ok().flatten() })
}

async fn token(scope: Scope, query: Fields) -> Result<Download> {
    let size = query.number("size")?.ok_or(Problem::NotFound)?;
    Ok(Download(format!("catalog-{size}.tsr"), scope.stamp_token(size)?))
}

async fn checkpoint(scope: Scope, query: Fields) -> Result<Download<String>> {
    let size = query.number("size")?.ok_or(Problem::NotFound)?;
    Ok(Download(format!("catalog-{size}.txt"), scope.stamped_checkpoint(size)?.to_string()))
}

async fn catalog(scope: Scope, Held(held): Held) -> Result<Json<CatalogProof>> {
    Ok(Json(scope.catalog_proof(&held)?))
}
