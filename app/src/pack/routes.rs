//! A control's pack, as a page and for export.

use axum::{
    Json,
    response::{Html, IntoResponse, Response},
};
use tickmark_audit::{Control, READERS, pack::Review};
use tickmark_evidence::{ControlId, action::Action, changes::Changes, delegation::Standing, period::Period};

use super::{
    exports::{self, packs_csv},
    pages::{Choice, PackPage},
};
use crate::{
    Address,
    http::{Asked, Download, Named, Problem, Result, Route, Scope},
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/controls/{control}/pack", page).to(READERS, Action::OpenedPack),
        Route::get("/controls/{control}/pack.xlsx", workbook).to(READERS, Action::ExportedPack),
        Route::get("/controls/{control}/pack.csv", csv).to(READERS, Action::ExportedPack),
        Route::get("/packs.csv", all_csv).to(READERS, Action::ExportedPacks),
        Route::get("/api/v1/controls/{control}/pack", json)
            .to(READERS, Action::OpenedPack)
            .about("A quarter's pack with its sign-offs, as the server reads the log", &["period"])
            .giving_specified(
                "Pack",
                "control_id title period window freeze sealed_by provisional digest due not_yet_due counts incidents \
                 follow_ups changes retention sign_offs",
            ),
    ]
}

fn quarter(scope: &Scope, asked: Asked) -> Result<Period> {
    match asked.period {
        Some(quarter @ Period::Quarter(..)) => Ok(quarter),
        Some(period) => Err(Problem::Bad(format!("a pack is of one quarter, such as 2026-Q3, and not of {period}"))),
        None => Ok(scope.quarter(None)?),
    }
}

fn read(scope: &Scope, control: &Control, quarter: Period) -> Result<(Review, Changes)> {
    scope.note(&control.id, Some(quarter));
    let review = control.review(quarter)?;
    let changes = control.changes(&review.population)?;
    Ok((review, changes))
}

async fn page(scope: Scope, Named(id): Named<ControlId>, asked: Asked) -> Result<Html<String>> {
    // The control's other tabs take any period, and hand it on.
    let (control, quarter) = (scope.control(&id)?, quarter(&scope, asked).or_else(|_| scope.quarter(asked.period))?);
    scope.stay_at(&Address::of(format!("/controls/{id}/pack")).with("period", quarter))?;
    let (review, changes) = read(&scope, &control, quarter)?;
    // In whichever role they act, an owner is told why they cannot sign.
    let standing = Standing::of(&scope.grant().subject, &control.schedule, &control.delegations, control.now);
    let signer = standing.map(|_| match super::signing_routes::unbarred_signer(&scope) {
        Ok(name) => Ok((name.to_owned(), scope.caller.person().is_none())),
        Err(problem) => Err(problem.to_string()),
    });
    let heading = scope.heading(&control, quarter, None)?;
    Ok(scope.render(PackPage { heading, choice: Choice::new(review), changes, now: control.now, signer }))
}

async fn json(scope: Scope, Named(id): Named<ControlId>, asked: Asked) -> Result<Response> {
    let (review, changes) = read(&scope, &scope.control(&id)?, quarter(&scope, asked)?)?;
    Ok(Json(exports::json(&review, &changes)).into_response())
}

async fn workbook(scope: Scope, Named(id): Named<ControlId>, asked: Asked) -> Result<Download> {
    let (review, changes) = read(&scope, &scope.control(&id)?, quarter(&scope, asked)?)?;
    let name = format!("pack_{id}_{}.xlsx", review.population.period);
    Ok(Download(name, exports::workbook(&review, &changes, scope.now())?))
}

async fn csv(scope: Scope, Named(id): Named<ControlId>, asked: Asked) -> Result<Download<String>> {
    let (review, _) = read(&scope, &scope.control(&id)?, quarter(&scope, asked)?)?;
    Ok(Download(format!("pack_{id}_{}.csv", review.population.period), packs_csv(&[review])))
}

async fn all_csv(scope: Scope, asked: Asked) -> Result<Download<String>> {
    let quarter = quarter(&scope, asked)?;
    Ok(Download(format!("packs_{quarter}.csv"), packs_csv(&scope.reviews(quarter)?)))
}
