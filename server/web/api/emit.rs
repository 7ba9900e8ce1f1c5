//! `POST /api/v1/runs` and `POST /api/v1/lineage`.

use axum::http::StatusCode;
use tickmark_emitter::{Attached, EmitOptions, Receipt, Submission};
use tickmark_engines::{Output, ReadError};
use tickmark_evidence::Digest;

use crate::{
    commands::emit::{SPOOLED_BY, maker_mark},
    web::{Call, Desk, Problem, Reply, Request, Result, metrics},
};

#[rustfmt::skip]
pub const PARAMETERS: &[&str] = &[
    "control", "cde", "at", "for", "source", "engine", "engine_version", "run_id", "runner", "git_sha", "environment",
    "rule_version", "dataset", "snapshot", "snapshot_at", "input_hash", "error", "ended_at", "attach_to", "dry_run",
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
    (bytes.len() <= MAX_OPTION_BYTES)
        .then_some(bytes)
        .ok_or_else(|| Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail))
}

impl<'a> Sent<'a> {
    fn read(request: &'a Request) -> Result<Self> {
        let mut sent = Self::default();
        if let Some(upload) = request.uploads.iter().find(|upload| upload.field == "options") {
            sent.options = serde_json::from_slice(option(&upload.bytes)?)
                .map_err(|why| Problem::bad(format!("the options are not valid: {why}")))?;
        }
        for upload in &request.uploads {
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
        request.query.iter().try_for_each(|(name, value)| sent.set(name, value))?;
        if request.uploads.is_empty() && !(request.body.is_empty() && sent.options.error.is_some()) {
            sent.file = Some(("the request's body", &request.body));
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

pub fn seal(call: &Call, emitter: &Desk) -> Result<Reply> {
    seal_as(call, emitter, tickmark_engines::read)
}

pub fn lineage(call: &Call, emitter: &Desk) -> Result<Reply> {
    seal_as(call, emitter, |bytes, _| tickmark_engines::read_events(bytes))
}

/// Whose submission it is, and a note if the caller only sent it on from a spool.
fn maker(call: &Call) -> Result<(String, Option<String>)> {
    let caller = &call.caller.credential.subject;
    let (marks, parts): (Vec<_>, Vec<_>) = call.request.uploads.iter().partition(|it| it.field == SPOOLED_BY);
    let Some(mark) = marks.first() else { return Ok((caller.clone(), None)) };
    let boundary = Digest::of_parts(&Vec::from_iter(parts.iter().map(|it| &it.bytes[..]))).to_string();
    let grants =
        call.portal.archive.grants().map_err(|cause| Problem::unavailable("access cannot be checked", cause))?;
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

fn seal_as(call: &Call, emitter: &Desk, read: Reader) -> Result<Reply> {
    // A cookie passes through a portal, which must never be able to seal a run.
    if call.caller.session.is_some() {
        return Err(Problem::forbidden(
            "runs are sealed with a bearer token, not a session; see `tickmark token create`",
        ));
    }
    let (mut sent, sender) = (Sent::read(call.request)?, &call.caller.credential);
    let sent_by;
    (sent_by, sent.options.note) = maker(call)?;
    let named = |problem: Problem| match sent.file {
        Some((name, _)) => Problem { detail: format!("{name}: {}", problem.detail), ..problem },
        None => problem,
    };
    let is_batch = sent.file.is_some_and(|(_, bytes)| tickmark_tables::changes::sent::is_sent(bytes));
    let read = sent.file.filter(|_| !is_batch).map(|(_, bytes)| read(bytes, sent.manifest)).transpose();
    if let Some(file) = sent.file.filter(|_| is_batch || read.is_err()) {
        let (options, attached) = (&sent.options, sent.attached.as_slice());
        let submission = Submission { output: None, options, attached, sent_by: Some(&sent_by) };
        if let Some(reply) = super::row_changes::seal(call, emitter, file, &submission, sent.dry_run)? {
            return Ok(reply);
        }
    }
    let output = read.map_err(|error| {
        let is_large = matches!(error, ReadError::TooLarge(..));
        named(Problem::new(
            if is_large { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::UNPROCESSABLE_ENTITY },
            error.to_string(),
        ))
    })?;
    // Most events of a busy scheduler end here, without a look at the archive.
    if let Some(output) = output.as_ref().filter(|it| it.executions.is_empty() && sent.options.error.is_none()) {
        return Reply::json(&Receipt { warnings: output.notes.iter().cloned().collect(), ..Receipt::default() });
    }
    let submission = Submission {
        output: output.as_ref(),
        options: &sent.options,
        attached: &sent.attached,
        sent_by: Some(&sent_by),
    };
    let registry = emitter.registry(&sender.controls).inspect_err(|_| metrics::SEAL_FAILURES.add(1))?;
    let plan = submission.plan(&registry, emitter.vault.clock.now()).map_err(|error| named(error.into()))?;
    if sent.dry_run {
        return Reply::json(&Receipt::dry_run(&plan));
    }
    let outcomes = emitter.seal(&plan.runs.iter().collect::<Vec<_>>());
    outcomes.iter().for_each(metrics::count_sealed);
    match Receipt::of(&plan, outcomes.into_iter()) {
        (_, Some(cause)) => {
            Err(Problem::unavailable("not every run could be sealed, and sending it again seals nothing twice", cause))
        }
        (receipt, None) if receipt.runs.iter().any(|run| run.new) => {
            Ok(Reply::json(&receipt)?.status(StatusCode::CREATED))
        }
        (receipt, None) => Reply::json(&receipt),
    }
}
