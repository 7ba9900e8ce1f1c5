//! The committee's report, in each of its forms. `Asked` comes before `At`, so that a bad period seals no heads.

use axum::{
    Json,
    response::{Html, IntoResponse, Response},
};
use tickmark_audit::report::Report;
use tickmark_evidence::action::Action;

use super::{freeze::At, page::ReportPage, sheets};
use crate::{
    Address, PeriodChoice,
    http::{Asked, Download, Fields, Held, OVERSEERS, Result, Route, Scope},
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/report", page).to(OVERSEERS, Action::OpenedReport),
        Route::get("/report.xlsx", workbook).to(OVERSEERS, Action::ExportedReport),
        Route::get("/report.csv", csv).to(OVERSEERS, Action::ExportedReport),
        Route::get("/api/v1/access", json)
            .to(OVERSEERS, Action::OpenedReport)
            .about("The committee's report. Without a checkpoint, 303 leads to the latest", &["period", "checkpoint"])
            .giving_specified(
                "AccessReport",
                "period checkpoint checkpoint_id as_of access engagements grants selections controls direct_access \
                 verification explanations witnesses damage",
            ),
        Route::get("/api/v1/access/proof", proof)
            .to(OVERSEERS, Action::CheckedTrail)
            .about(
                "The trails' leaves around the period, with its events opened",
                &["period", "checkpoint", "catalog_sizes"],
            )
            .giving_specified("TrailProof", TRAIL_PROOF),
    ]
}

pub const TRAIL_PROOF: &str = "catalog_checkpoint catalog checkpoint since until trails earlier limited";

async fn page(scope: Scope, asked: Asked, At(id): At) -> Result<Html<String>> {
    let pinned = scope.pinned(id)?;
    let period = pinned.period(asked.period)?;
    scope.stay_at(&Address::of("/report").with("period", period).with("checkpoint", pinned.id()))?;
    Ok(scope.render(ReportPage {
        report: pinned.report(Some(period))?,
        period: PeriodChoice { fiscal: pinned.fiscal(), ..scope.period_choice(period)? },
        stamp: scope.stamp_note(Some(pinned.id().0))?,
    }))
}

async fn json(scope: Scope, asked: Asked, At(id): At) -> Result<Json<Report>> {
    Ok(Json(scope.pinned(id)?.report(asked.period)?))
}

async fn workbook(scope: Scope, asked: Asked, At(id): At) -> Result<Download> {
    let report = scope.pinned(id)?.report(asked.period)?;
    Ok(Download(format!("committee_report_{}.xlsx", report.period), sheets::workbook(&report)?))
}

async fn csv(scope: Scope, asked: Asked, At(id): At, query: Fields) -> Result<Download<String>> {
    let (report, table) = (scope.pinned(id)?.report(asked.period)?, query.get("table").unwrap_or("events"));
    Ok(Download(format!("committee_{table}_{}.csv", report.period), sheets::csv(&report, table)?))
}

async fn proof(scope: Scope, asked: Asked, At(id): At, Held(held): Held) -> Result<Response> {
    Ok(Json(scope.pinned(id)?.report_proof(asked.period, &held)?).into_response())
}
