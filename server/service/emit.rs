//! `POST /api/v1/runs` and `POST /api/v1/lineage`.

use std::sync::Arc;

use axum::{Extension, Json, http::StatusCode};
use tickmark_app::http::{Fields, Member, Posted, Problem, Result, Route, Scope};
use tickmark_emitter::{Attached, EmitOptions, Emitter, Receipt, Submission};
use tickmark_engines::{Output, ReadError, limits::MAX_EVENTS_BYTES};
use tickmark_evidence::{Digest, access::Role, action::Action};
use utoipa::openapi::Type;

use super::{desk::problem, metrics::Metrics, row_changes};
use crate::commands::{
    MAX_FILE_BYTES,
    emit::{SPOOLED_BY, maker_mark},
};

const SENDERS: &[Role] = &[Role::Emitter, Role::Admin];
const PARTS: &[Member] = &[
    ("file", Type::String, "OpenLineage events or, for /runs, any engine's output or the plain form; may be gzipped"),
    ("manifest", Type::String, "dbt's manifest.json"),
    ("attach", Type::Array, "Files to seal with the run"),
];

pub fn routes() -> Vec<Route> {
    let sealing = |route: Route, summary, limit| {
        let route = route.to(SENDERS, Action::SentResults).writing().taking_results(limit).about(summary, PARAMETERS);
        route
            .reading("application/json", &[])
            .reading("multipart/form-data", PARTS)
            .giving_specified("Receipt", "runs warnings")
    };
    vec![
        sealing(
            Route::post("/api/v1/runs", runs),
            "Seal an engine's output: 201 if a run is new, else 200",
            MAX_FILE_BYTES as usize,
        ),
        sealing(
            Route::post("/api/v1/lineage", lineage),
            "Take OpenLineage events: 201 if a run is new, else 200",
            MAX_EVENTS_BYTES,
        ),
        Route::get("/api/v1/row-changes", row_changes::claims)
            .to(SENDERS, Action::OpenedPage)
            .writing()
            .about("The controls in your scope that take row changes, with their keys and clear columns", &[])
            .giving_bytes("application/json"),
    ]
}

#[rustfmt::skip]
const PARAMETERS: &[&str] = &[
    "control", "cde", "at", "for", "source", "engine", "engine_version", "run_id", "runner", "git_sha", "environment",
    "rule_version", "dataset", "snapshot", "snapshot_at", "input_hash", "error", "ended_at", "attach_to", "dry_run",
    "change_reason", "change_ticket", "change_approver",
];

/// Of the options, and of each flag that is sent as a part. A crash's account is the longest.
const MAX_OPTION_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Sent<'a> {
    /// With its name.
    file: Option<(&'a str, &'a [u8])>,
    manifest: Option<&'a [u8]>,
    attached: Vec<Attached>,
    options: EmitOptions,
    dry_run: bool,
}

fn option(bytes: &[u8]) -> Result<&[u8]> {
    let detail = "a flag is larger than the limit of 1 MiB; shorten it, and send files with a file name";
    (bytes.len() <= MAX_OPTION_BYTES).then_some(bytes).ok_or_else(|| Problem::TooLarge(detail.into()))
}

impl<'a> Sent<'a> {
    fn read(posted: &'a Posted, query: &Fields) -> Result<Self> {
        let mut sent = Self::default();
        if let Some(upload) = posted.uploads.iter().find(|upload| upload.field == "options") {
            sent.options = serde_json::from_slice(option(&upload.bytes)?)
                .map_err(|why| Problem::bad(format!("the options are not valid: {why}")))?;
        }
        for upload in &posted.uploads {
            let name = upload.file_name.as_deref();
            match (upload.field.as_str(), name) {
                ("options" | SPOOLED_BY, _) => {}
                ("manifest", _) => sent.manifest = Some(&upload.bytes),
                ("attach" | "attachment" | "attachments", _) => {
                    sent.attached
                        .push(Attached { name: name.unwrap_or("attachment").into(), bytes: upload.bytes.to_vec() });
                }
                ("file", _) | (_, Some(_)) => {
                    if sent.file.replace((name.unwrap_or("the file"), &upload.bytes)).is_some() {
                        return Err(Problem::bad(
                            "send one results file as `file`; others go in `manifest` and `attach`",
                        ));
                    }
                }
                (field, None) => sent.set(field, &String::from_utf8_lossy(option(&upload.bytes)?))?,
            }
        }
        query.0.iter().try_for_each(|(name, value)| sent.set(name, value))?;
        if posted.uploads.is_empty() && !(posted.bytes.is_empty() && sent.options.error.is_some()) {
            sent.file = Some(("the request's body", &posted.bytes));
        }
        Ok(sent)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        match (name.replace('-', "_").as_str(), value) {
            ("dry_run", "" | "true" | "1") => self.dry_run = true,
            ("dry_run", "false" | "0") => self.dry_run = false,
            ("dry_run", _) => return Err(Problem::bad("dry_run is true or false")),
            ("control" | "cde", "") => {}
            ("input" | "key" | "columns" | "input_key" | "input_columns", _) => {
                return Err(Problem::bad(
                    "the server never sees your table; send `tickmark hash-input`'s answer as input_hash",
                ));
            }
            // The plus of an offset arrives as a space unless the sender escaped it.
            ("at" | "ended_at" | "for" | "snapshot_at", _) if value.contains('T') => {
                self.options.set(name, &value.trim().replace(' ', "+"))?
            }
            _ => self.options.set(name, value)?,
        }
        Ok(())
    }
}

type Sealed = Result<(StatusCode, Json<Receipt>)>;

/// What these routes need beside their request.
#[derive(Clone)]
pub struct Sealer {
    pub emitter: Arc<Emitter>,
    pub metrics: Arc<Metrics>,
}

async fn runs(scope: Scope, sealer: Extension<Sealer>, posted: Posted) -> Sealed {
    seal(&scope, &sealer, &posted, tickmark_engines::read).map(answer)
}

async fn lineage(scope: Scope, sealer: Extension<Sealer>, posted: Posted) -> Sealed {
    seal(&scope, &sealer, &posted, |bytes, _| tickmark_engines::read_events(bytes)).map(answer)
}

fn answer(receipt: Receipt) -> (StatusCode, Json<Receipt>) {
    (if receipt.runs.iter().any(|run| run.new) { StatusCode::CREATED } else { StatusCode::OK }, Json(receipt))
}

/// Whose submission it is, and a note if the caller only sent it on from a spool.
fn maker(scope: &Scope, posted: &Posted) -> Result<(String, Option<String>)> {
    let caller = &scope.grant().subject;
    let (marks, parts): (Vec<_>, Vec<_>) = posted.uploads.iter().partition(|it| it.field == SPOOLED_BY);
    let Some(mark) = marks.first() else { return Ok((caller.clone(), None)) };
    let boundary = Digest::of_parts(&Vec::from_iter(parts.iter().map(|it| &it.bytes[..]))).to_string();
    let grants = scope.visit.portal.grants()?;
    let mut credentials = grants.credentials.values().map(|it| &it.body);
    Ok(match credentials.find(|it| maker_mark(it.secret_sha256, &boundary) == mark.bytes).map(|it| &it.subject) {
        Some(maker) if maker == caller => (caller.clone(), None),
        Some(maker) => {
            (maker.clone(), Some(format!("It waited in a spool, and was sent on with the token of {caller}.")))
        }
        None => (format!("an unknown sender, through the spool of {caller}"), None),
    })
}

type Reader = fn(&[u8], Option<&[u8]>) -> Result<Output, ReadError>;

fn seal(scope: &Scope, Sealer { emitter, metrics }: &Sealer, posted: &Posted, read: Reader) -> Result<Receipt> {
    // A cookie passes through a portal, which must never be able to seal a run.
    if scope.has_session() {
        return Err(Problem::forbidden(
            "runs are sealed with a bearer token, not a session; see `tickmark token create`",
        ));
    }
    let (mut sent, sender) = (Sent::read(posted, &scope.visit.query)?, scope.grant());
    let sent_by;
    (sent_by, sent.options.note) = maker(scope, posted)?;
    let named = |problem: Problem| match sent.file {
        Some((name, _)) => problem.after(&format!("{name}: ")),
        None => problem,
    };
    let is_batch = sent.file.is_some_and(|(_, bytes)| tickmark_tables::changes::sent::is_sent(bytes));
    let read = sent.file.filter(|_| !is_batch).map(|(_, bytes)| read(bytes, sent.manifest)).transpose();
    let submission =
        Submission { output: None, options: &sent.options, attached: &sent.attached, sent_by: Some(&sent_by) };
    if let Some(file) = sent.file.filter(|_| is_batch || read.is_err())
        && let Some(receipt) = row_changes::seal(scope, emitter, file, &submission, sent.dry_run)?
    {
        receipt.runs.iter().for_each(|run| metrics.count(run));
        return Ok(receipt);
    }
    let output = read.map_err(|error| named(problem(error)))?;
    // Most events of a busy scheduler end here, without a look at the archive.
    if let Some(output) = output.as_ref().filter(|it| it.executions.is_empty() && sent.options.error.is_none()) {
        return Ok(Receipt { warnings: output.notes.iter().cloned().collect(), ..Receipt::default() });
    }
    let submission = Submission { output: output.as_ref(), ..submission };
    let registry =
        emitter.registry(&sender.controls).inspect_err(|_| _ = metrics.seal_failures.inc()).map_err(problem)?;
    let plan = submission.plan(&registry, emitter.now()).map_err(|error| named(problem(error)))?;
    if sent.dry_run {
        return Ok(Receipt::dry_run(&plan));
    }
    let outcomes = emitter.seal(&plan.runs.iter().collect::<Vec<_>>());
    for outcome in &outcomes {
        outcome.as_ref().map_or_else(|_| _ = metrics.seal_failures.inc(), |run| metrics.count(run));
    }
    match Receipt::of(&plan, outcomes.into_iter()) {
        (_, Some(cause)) => {
            Err(Problem::unavailable("not every run could be sealed, and sending it again seals nothing twice", cause))
        }
        (receipt, None) => Ok(receipt),
    }
}
