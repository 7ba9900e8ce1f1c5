//! The records of an existing archive.

use axum::{Json, response::Html};
use serde::Serialize;
use tickmark_audit::{READERS, existing::Seen, search::Page};
use tickmark_evidence::{action::Action, record::CheckResult, verdict::Doubt};
use utoipa::ToSchema;

use super::{ExistingListPage, ExistingPage};
use crate::{
    http::{Named, Result, Route, Scope},
    search::routes::Sought,
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/existing", list).to(READERS, Action::Searched),
        Route::get("/existing/{id}", record).to(READERS, Action::OpenedRecord),
        Route::get("/api/v1/existing", list_json)
            .to(READERS, Action::Searched)
            .about(
                "Search an existing archive, newest first. The server checks each record; completeness is not proven",
                &["control", "cde", "period", "result", "id", "cursor", "limit"],
            )
            .giving::<ExistingRecords>(),
        Route::get("/api/v1/existing/{id}", record_json)
            .to(READERS, Action::OpenedRecord)
            .about("An existing archive's record as the server checked it, with its stored text", &[])
            .giving::<WithText>(),
    ]
}

#[derive(Serialize, ToSchema)]
struct ExistingRecords {
    items: Vec<ExistingRecord>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ExistingRecord {
    evidence_id: String,
    control_id: String,
    timestamp_utc: String,
    /// checked_by_server, failed or unchecked.
    state: &'static str,
    reason: Option<String>,
    /// Always false.
    completeness_proven: bool,
    /// The key under which its MAC matches.
    signed_by: Option<String>,
    #[schema(value_type = Option<String>)]
    result: Option<CheckResult>,
    rule_id: Option<String>,
    evidence_sha256: Option<String>,
    /// The columns in which the index contradicts the record.
    index_differs: Vec<&'static str>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = ExistingRecordWithText)]
struct WithText {
    #[serde(flatten)]
    record: ExistingRecord,
    /// As it is stored; null if the record failed.
    text: Option<String>,
}

fn describe(it: &Seen) -> ExistingRecord {
    let (state, reason) = match &it.signer {
        Ok(_) => ("checked_by_server", None),
        Err(Doubt::Failed(why)) => ("failed", Some(why.clone())),
        Err(Doubt::Unchecked(why)) => ("unchecked", Some(why.clone())),
    };
    let record = it.contents.as_ref().map(|(record, ..)| record);
    ExistingRecord {
        evidence_id: it.evidence_id.clone(),
        control_id: it.control_id.to_string(),
        timestamp_utc: it.time.to_string(),
        state,
        reason,
        completeness_proven: false,
        signed_by: it.signer.clone().ok(),
        result: record.map(|it| it.result),
        rule_id: record.map(|it| it.rule.rule_id.clone()),
        evidence_sha256: it.contents.as_ref().map(|(_, sha256, _)| sha256.to_string()),
        index_differs: it.index_differs.clone(),
    }
}

async fn list(scope: Scope, Sought(filter): Sought) -> Result<Html<String>> {
    let (controls, Page { items, next_cursor }) = scope.search_existing(&filter)?;
    Ok(scope.render(ExistingListPage { address: scope.address(), controls, records: items, next_cursor }))
}

async fn record(scope: Scope, Named(id): Named<String>) -> Result<Html<String>> {
    Ok(scope.render(ExistingPage { record: scope.existing_record(&id)?, is_adopted: scope.record(&id).is_ok() }))
}

async fn list_json(scope: Scope, Sought(filter): Sought) -> Result<Json<ExistingRecords>> {
    let (_, Page { items, next_cursor }) = scope.search_existing(&filter)?;
    Ok(Json(ExistingRecords { items: items.iter().map(describe).collect(), next_cursor }))
}

async fn record_json(scope: Scope, Named(id): Named<String>) -> Result<Json<WithText>> {
    let seen = scope.existing_record(&id)?;
    Ok(Json(WithText { record: describe(&seen), text: seen.contents.map(|(.., text)| text) }))
}
