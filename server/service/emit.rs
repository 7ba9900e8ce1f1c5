//! `POST /api/v1/runs` and `POST /api/v1/lineage`.

use std::{
    borrow::Cow,
    io::{self, Read},
    sync::Arc,
};

use axum::{Extension, Json, http::StatusCode};
use tickmark_app::http::{Fields, Member, OnDisk, Posted, Problem, Result, Route, Scope, Upload};
use tickmark_archive::store::Content;
use tickmark_emitter::{Attached, EmitOptions, Emitter, Receipt, Submission};
use tickmark_engines::{
    Output, ReadError,
    foreign::SEARCHED_BYTES,
    limits::{self, MAX_EVENTS_BYTES},
};
use tickmark_evidence::{access::Role, action::Action};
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
    file: Option<(&'a str, &'a Content)>,
    manifest: Option<&'a Content>,
    attached: Vec<Attached>,
    options: EmitOptions,
    dry_run: bool,
}

pub(super) fn unread(cause: io::Error) -> Problem {
    Problem::unavailable("the server could not read the upload back", cause)
}

/// A request's part, with what it holds.
type Part<'a> = (&'a Upload, Content);

fn part(upload: &Upload) -> Result<Part<'_>> {
    let on_disk = upload.on_disk.clone().map(|OnDisk { file, range }| Content::within(file, range));
    Ok((upload, on_disk.unwrap_or_else(|| Ok(upload.bytes.clone().into())).map_err(unread)?))
}

fn whole(content: &Content) -> Result<Cow<'_, [u8]>> {
    content.in_memory().map_or_else(|| content.to_vec().map(Cow::from), |bytes| Ok(bytes.into())).map_err(unread)
}

fn at_most<'a>(content: &'a Content, limit: usize, what: &str, advice: &str) -> Result<Cow<'a, [u8]>> {
    if content.size() > limit as u64 {
        return Err(Problem::TooLarge(format!("{what} is larger than the limit of {} MiB; {advice}", limit >> 20)));
    }
    whole(content)
}

fn option(content: &Content) -> Result<Cow<'_, [u8]>> {
    at_most(content, MAX_OPTION_BYTES, "a flag", "shorten it, and send files with a file name")
}

pub(super) fn start_of(content: &Content) -> Result<Cow<'_, [u8]>> {
    let read = || {
        let mut start = Vec::new();
        content.unchecked()?.take(SEARCHED_BYTES as u64).read_to_end(&mut start).map(|_| start.into())
    };
    content.in_memory().map_or_else(read, |bytes| Ok(bytes.into())).map_err(unread)
}

impl<'a> Sent<'a> {
    fn read(parts: &'a [Part], nothing: &'a Content, query: &Fields) -> Result<Self> {
        let mut sent = Self::default();
        if let Some((_, content)) = parts.iter().find(|(upload, _)| upload.field == "options") {
            sent.options = serde_json::from_slice(&option(content)?)
                .map_err(|why| Problem::bad(format!("the options are not valid: {why}")))?;
        }
        for (upload, content) in parts {
            let name = upload.file_name.as_deref();
            match (upload.field.as_str(), name) {
                ("options" | SPOOLED_BY, _) => {}
                ("manifest", _) => sent.manifest = Some(content),
                ("attach" | "attachment" | "attachments", _) => {
                    sent.attached.push(Attached::new(name.unwrap_or("attachment"), content.clone()));
                }
                ("file", _) | (_, Some(_)) => {
                    if sent.file.replace((name.unwrap_or("the file"), content)).is_some() {
                        return Err(Problem::bad(
                            "send one results file as `file`; others go in `manifest` and `attach`",
                        ));
                    }
                }
                (field, None) => sent.set(field, &String::from_utf8_lossy(&option(content)?))?,
            }
        }
        query.0.iter().try_for_each(|(name, value)| sent.set(name, value))?;
        if parts.is_empty() && sent.options.error.is_none() {
            sent.file = Some(("the request's body", nothing));
        }
        Ok(sent)
    }

    /// Its bytes are held no longer than this takes. Too large a file is refused by its start.
    fn output(&self, file: &Content, read: Reader) -> Result<Result<Output, ReadError>> {
        if file.size() > limits::MAX_FILE_BYTES as u64
            && let Err(refusal) = tickmark_engines::check_start(&start_of(file)?, file.size())
        {
            return Ok(Err(refusal));
        }
        let manifest = |it| at_most(it, limits::MAX_MANIFEST_BYTES, "the manifest", "check that it is the right file");
        Ok(read(&whole(file)?, self.manifest.map(manifest).transpose()?.as_deref()))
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
fn maker(scope: &Scope, parts: &[Part]) -> Result<(String, Option<String>)> {
    let caller = &scope.grant().subject;
    let (marks, parts): (Vec<_>, Vec<_>) = parts.iter().partition(|(it, _)| it.field == SPOOLED_BY);
    let Some((_, mark)) = marks.first() else { return Ok((caller.clone(), None)) };
    let boundary = Content::digest_of_all(parts.iter().map(|(_, it)| it)).map_err(unread)?.to_string();
    let mark = option(mark)?;
    let grants = scope.visit.portal.grants()?;
    let mut credentials = grants.credentials.values().map(|it| &it.body);
    Ok(
        match credentials.find(|it| maker_mark(it.secret_sha256, &boundary).as_bytes() == &*mark).map(|it| &it.subject)
        {
            Some(maker) if maker == caller => (caller.clone(), None),
            Some(maker) => {
                (maker.clone(), Some(format!("It waited in a spool, and was sent on with the token of {caller}.")))
            }
            None => (format!("an unknown sender, through the spool of {caller}"), None),
        },
    )
}

type Reader = fn(&[u8], Option<&[u8]>) -> Result<Output, ReadError>;

fn seal(scope: &Scope, Sealer { emitter, metrics }: &Sealer, posted: &Posted, read: Reader) -> Result<Receipt> {
    // A cookie passes through a portal, which must never be able to seal a run.
    if scope.has_session() {
        return Err(Problem::forbidden(
            "runs are sealed with a bearer token, not a session; see `tickmark token create`",
        ));
    }
    let (parts, nothing) = (posted.uploads.iter().map(part).collect::<Result<Vec<_>>>()?, Vec::new().into());
    let (mut sent, sender) = (Sent::read(&parts, &nothing, &scope.visit.query)?, scope.grant());
    let sent_by;
    (sent_by, sent.options.note) = maker(scope, &parts)?;
    let named = |problem: Problem| match sent.file {
        Some((name, _)) => problem.after(&format!("{name}: ")),
        None => problem,
    };
    let start = sent.file.map(|(_, file)| start_of(file)).transpose()?;
    let is_batch = start.is_some_and(|start| tickmark_tables::changes::sent::is_sent(&start));
    let read = sent.file.filter(|_| !is_batch).map(|(_, file)| sent.output(file, read)).transpose()?.transpose();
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
    drop(output);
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
