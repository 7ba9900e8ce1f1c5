//! Runs, records, attachments and their proofs, for programs.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde::Serialize;
use tickmark_audit::{READERS, evidence::Proof};
use tickmark_evidence::{
    ControlId,
    action::Action,
    run::{Attachment, ListedRecord, Manifest, Run},
};
use utoipa::ToSchema;

use crate::http::{Entry, Fields, Held, Lane, Named, Result, Route, Scope, streamed};

const HELD: &[&str] = &["since", "catalog_sizes"];
const PAGED: &[&str] = &["since", "catalog_sizes", "cursor"];
const PROOF: &str = "anchor index leaf salt body inclusion manifest records server_doubt";

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/controls/{control}/runs/{index}", run)
            .to(READERS, Action::OpenedRun)
            .about("One run, with its records and attachments listed", &[])
            .giving::<Listed>(),
        Route::get("/api/v1/controls/{control}/runs/{index}/proof", run_proof)
            .to(READERS, Action::CheckedEvidence)
            .about("The proof of a run and all its records; with a cursor, from 0, of one page of them", PAGED)
            .giving_specified("Proof", PROOF),
        Route::get("/api/v1/controls/{control}/runs/{index}/attachments/{position}", attachment)
            .to(READERS, Action::DownloadedAttachment)
            .about("An attachment's bytes", &[])
            .giving_bytes("application/octet-stream"),
        Route::get("/api/v1/evidence/{id}", record)
            .to(READERS, Action::OpenedRecord)
            .in_lane(Lane::Records)
            .about("A record's stored bytes", &[])
            .giving_specified(
                "Record",
                "evidence_version evidence_id timestamp_utc control_id cde_id engine input_state rule result signature",
            ),
        Route::get("/api/v1/evidence/{id}/proof", record_proof)
            .to(READERS, Action::CheckedEvidence)
            .in_lane(Lane::Records)
            .about("The proof of one record", HELD)
            .giving_specified("Proof", PROOF),
    ]
}

/// With the members of its entry's body, `entry` and `sealed_at`.
#[derive(Serialize, ToSchema)]
#[schema(as = Run)]
struct Listed {
    #[serde(flatten)]
    #[schema(value_type = Object)]
    run: Entry<Run>,
    #[schema(value_type = Vec<Object>)]
    records: Vec<ListedRecord>,
    #[schema(value_type = Vec<Object>)]
    attachments: Vec<Attachment>,
    /// The entries of this execution that were sealed with other results.
    conflicts_with: Vec<u64>,
}

async fn run(scope: Scope, Named((id, entry)): Named<(ControlId, u64)>) -> Result<Json<Listed>> {
    let control = scope.control(&id)?;
    let (run, Manifest { records, attachments, .. }) = control.manifest(entry)?;
    Ok(Json(Listed { conflicts_with: control.conflicts(&run.body)?, run: run.into(), records, attachments }))
}

async fn run_proof(
    scope: Scope,
    Named((id, entry)): Named<(ControlId, u64)>,
    Held(held): Held,
    query: Fields,
) -> Result<Json<Proof>> {
    let skipped = query.get("cursor").map(|_| query.skipped()).transpose()?;
    Ok(Json(scope.control(&id)?.run_proof(entry, skipped, &held)?))
}

async fn attachment(scope: Scope, Named((id, entry, position)): Named<(ControlId, u64, usize)>) -> Result<Response> {
    let (file, bytes) = scope.control(&id)?.attachment(entry, position)?;
    Ok(streamed(file.name, file.size, bytes))
}

async fn record(scope: Scope, Named(id): Named<String>) -> Result<impl IntoResponse> {
    Ok(([("content-type", "application/json")], scope.record(&id)?.bytes()?))
}

async fn record_proof(scope: Scope, Named(id): Named<String>, Held(held): Held) -> Result<Json<Proof>> {
    Ok(Json(scope.record(&id)?.proof(&held)?))
}
