//! `emit --server`. A submission is on disk before it is sent, and leaves the disk only once the server has answered.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use clap::{ArgAction, Args};
use tickmark_app::http::Problem;
use tickmark_archive::{Clock, http, store::Content};
use tickmark_emitter::{Attached, Receipt, Registry, Submission};
use tickmark_engines::RowValues;

use super::{
    Extras, Summary,
    files::Input,
    multipart::Body,
    row_changes::ForServer,
    spool::{Address, SPOOLED_BY, Spool, Waiting},
};
use crate::commands::MAX_FILE_BYTES;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const TIMEOUT: Duration = Duration::from_secs(120);
/// A request gets a second more for each of these, as the server searches and stores them before it answers.
const BYTES_A_SECOND: u64 = 1 << 20;
/// How long one request waits in all for a server that limits its rate.
const PATIENCE_SECONDS: u64 = 300;

#[derive(Args)]
#[command(next_help_heading = "Sending to a server")]
pub struct Remote {
    /// Send to this server, with the token in TICKMARK_TOKEN; with no file, send only what is spooled
    #[arg(long, value_name = "URL")]
    pub server: Option<String>,
    /// Where submissions wait through an outage [default: ~/.local/state/tickmark/spool]
    #[arg(long, env = "TICKMARK_SPOOL", value_name = "DIR")]
    spool: Option<PathBuf>,
    /// How often to try again before leaving a submission in the spool
    #[arg(long, default_value_t = 3, value_name = "N")]
    retries: u32,
    /// Exit with 2 if a submission is left in the spool; give =false only if the spool outlives the job
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true", overrides_with = "fail_if_spooled")]
    fail_if_spooled: bool,
    /// Send row values and reports; the server seals them only for controls that opt in
    #[arg(long, requires = "server")]
    keep_row_values: bool,
}

enum Answer {
    Sealed(Receipt),
    /// The server will never take it.
    Rejected(String),
    /// It may take it with another token, at the right address, or once its clock is right.
    Denied(String),
    Down(String),
}

impl Remote {
    pub(super) fn send(&self, server: &str, inputs: &[Input], mut extras: Extras, summary: &mut Summary) -> Result<()> {
        let address = Address::parse(server)?;
        let server = &*address.url;
        let token = std::env::var("TICKMARK_TOKEN").ok().filter(|token| !token.trim().is_empty());
        let token = token
            .context("TICKMARK_TOKEN is not set; `tickmark token create --subject NAME --role emitter` makes one")?;
        let token = token.trim();
        if let Some(Attached { name, .. }) = extras.attached.iter().find(|it| it.is_report() && !self.keep_row_values) {
            bail!("{name} is a report that cannot be cleaned of row values; leave it out, or add --keep-row-values");
        }
        extras.attached.iter().try_for_each(Attached::check_is_sealable)?;
        if matches!(inputs, [Input::Crash]) {
            // Or else it would be dated when the server came back, and each retry would be a new run.
            extras.options.at.get_or_insert(Clock::default().now());
        }
        let (agent, url) = (http::agent(TIMEOUT), format!("{server}/api/v1/runs?dry_run={}", extras.dry_run));
        let mut client = Client { agent, url, token, retries: self.retries, down: None, is_unreachable: false };
        let spool = (!extras.dry_run).then(|| Spool::open(self.spool.clone(), &address, token)).transpose();
        let spool = spool.unwrap_or_else(|error| {
            summary.warn(format!("{error:#}; nothing can wait through an outage"));
            None
        });
        if let Some(spool) = &spool {
            send_waiting(&mut client, spool, inputs.is_empty(), summary)?;
        }
        let exports = ForServer { server, token, spool: spool.as_ref().map(Spool::folder), claims: Default::default() };
        for input in inputs {
            summary.step();
            if let Some(batches) = exports.batches(input, &extras, summary) {
                let (options, batches) = batches.map_err(|error| summary.refuse(input, &error)).unwrap_or_default();
                for batch in batches {
                    let parts = vec![("options", "options.json", options.clone().into()), ("file", "the batch", batch)];
                    match with_attached(parts, &extras, input) {
                        Ok(body) => send_new(&mut client, spool.as_ref(), input, body, summary),
                        Err(error) => summary.refuse(input, &error),
                    }
                }
                continue;
            }
            match self.body(input, &extras, summary) {
                Ok(None) => {}
                Ok(Some(body)) => send_new(&mut client, spool.as_ref(), input, body, summary),
                Err(error) => summary.refuse(input, &error),
            }
        }
        if let Some((why, spool)) = client.down.zip(spool).filter(|_| summary.spooled > 0) {
            let folder = spool.folder().display();
            let waiting =
                format!("{server} is not taking runs ({why}); they wait in {folder} for the next `emit --server`");
            let advice = "If that folder outlives this job, --fail-if-spooled=false makes this no error";
            match self.fail_if_spooled {
                true => summary.refuse("", &anyhow!("{waiting}. {advice}")),
                false => summary.warn(waiting),
            }
        }
        Ok(())
    }

    /// `None` if there is nothing to send, which `summary` is told.
    fn body(&self, input: &Input, extras: &Extras, summary: &mut Summary) -> Result<Option<Body>> {
        let output = input.read(extras.manifest.as_deref())?;
        if output.is_none() && !matches!(input, Input::Crash) {
            summary.pass_over(input);
            return Ok(None);
        }
        // What the server would refuse is refused now, while the sender can still mend it.
        let submission = Submission { output: output.as_ref(), options: &extras.options, attached: &[], sent_by: None };
        let plan = submission.plan(&Registry::default(), Clock::default().now()).with_context(|| input.to_string())?;
        output.iter().flat_map(|output| &output.notes).for_each(|note| summary.warn(note.clone()));
        if plan.runs.is_empty() {
            summary.add(Receipt::default());
            return Ok(None);
        }
        drop(plan);
        // Events that hold no run are not sent with a crash.
        let output = output.filter(|output| !output.executions.is_empty());
        let rows = if self.keep_row_values { RowValues::Keep } else { RowValues::Remove };
        let mut options = extras.options.cleaned();
        options.original_sha256 = output.as_ref().map(|output| output.original_sha256);
        options.removed.extend(output.iter().flat_map(|output| output.removed_under(rows)));
        let options = serde_json::to_vec(&options)?;
        let (file, manifest) = output.map(|output| output.for_sending(rows)).unzip();
        let (name, manifest) = (input.to_string(), manifest.flatten());
        let mut parts = vec![("options", "options.json", options.into())];
        parts.extend(file.map(|bytes| ("file", name.rsplit('/').next().unwrap_or(&name), bytes.into())));
        parts.extend(manifest.map(|bytes| ("manifest", "manifest.json", bytes.into())));
        with_attached(parts, extras, input).map(Some)
    }
}

fn with_attached<'a>(mut parts: Vec<(&'a str, &'a str, Content)>, extras: &'a Extras, input: &Input) -> Result<Body> {
    parts.extend(extras.attached.iter().map(|file| ("attach", file.name.as_str(), file.content.clone())));
    Body::of(&parts).with_context(|| input.to_string())
}

/// A submission in the spool. It stays readable if another sender takes it meanwhile.
fn spooled(path: &Path, boundary: &str) -> Option<Body> {
    Some(Body::written(boundary, fs::File::open(path).and_then(Content::of_file).ok()?))
}

fn send_new(client: &mut Client, spool: Option<&Spool>, input: &Input, body: Body, summary: &mut Summary) {
    // The server would hang up on it, which looks like an outage.
    if body.size() > MAX_FILE_BYTES {
        let why = anyhow!("{input}: it is larger than the limit of 1 GiB for a request; attach less, or split it");
        return summary.refuse(input, &why);
    }
    let path = spool.and_then(|spool| spool.put(&body));
    // The spool's copy cannot change under a retry.
    let body = path.as_deref().and_then(|path| spooled(path, &body.boundary)).unwrap_or(body);
    match (client.post(&body), &path) {
        (Answer::Sealed(receipt), _) => summary.add(receipt),
        (Answer::Down(_), Some(_)) => return summary.spooled += 1,
        (Answer::Denied(why), Some(_)) => {
            summary.spooled += 1;
            return summary.refuse(input, &anyhow!("{input}: {why} (it waits in the spool)"));
        }
        (Answer::Rejected(why) | Answer::Denied(why) | Answer::Down(why), _) => {
            summary.refuse(input, &anyhow!("{input}: {why} (it was not sealed)"));
        }
    }
    // If this fails it is sent again, and found to be sealed.
    let _ = path.map(fs::remove_file);
}

/// Sends what earlier commands left, oldest first. It fails this command only if sending it was all that was asked.
fn send_waiting(client: &mut Client, spool: &Spool, is_all: bool, summary: &mut Summary) -> Result<()> {
    let report = |summary: &mut Summary, problem: String| {
        if is_all { summary.refuse("", &anyhow!(problem)) } else { summary.warn(problem) }
    };
    let mut elsewhere = std::collections::BTreeMap::<_, u64>::new();
    for Waiting { path, mark, is_for_server } in spool.waiting()? {
        let mut start = [0; 66];
        // Another sender may have taken it meanwhile.
        let Ok(()) = fs::File::open(&path).and_then(|mut file| file.read_exact(&mut start)) else { continue };
        let boundary = str::from_utf8(&start[2..]).unwrap_or_default();
        let is_own = mark == spool.mark(boundary);
        // A token is one archive's, so what it made is for this server under any name.
        if !is_own && !is_for_server {
            *elsewhere.entry(path.with_file_name("")).or_default() += 1;
            continue;
        }
        let Some(mut body) = spooled(&path, boundary) else { continue };
        if !is_own {
            body.prepend(SPOOLED_BY, &mark);
        }
        let problem = match client.post(&body) {
            Answer::Sealed(receipt) => {
                summary.keep(receipt);
                let _ = fs::remove_file(&path);
                continue;
            }
            Answer::Rejected(why) => {
                let kept = path.with_extension("rejected");
                let _ = fs::rename(&path, &kept);
                format!("a spooled submission was refused, and is kept as {}: {why}", kept.display())
            }
            Answer::Denied(why) | Answer::Down(why) => {
                summary.spooled += 1;
                format!("spooled submissions are still waiting: {why}")
            }
        };
        report(summary, problem);
    }
    for (folder, number) in elsewhere {
        let (number, folder) = (tickmark_evidence::words::count(number, "submission"), folder.display());
        let problem =
            format!("{number} for another address and token still waiting in {folder}; send with either of those");
        report(summary, problem);
    }
    Ok(())
}

/// Sends again for as long as the server answers 429 and says when to come back. That is no outage.
pub(super) fn patiently(
    send: impl Fn() -> Result<ureq::http::Response<ureq::Body>, ureq::Error>,
) -> Result<(u16, Vec<u8>), ureq::Error> {
    let mut left = PATIENCE_SECONDS;
    loop {
        let response = send()?;
        let asked = response.headers().get("retry-after").and_then(|it| it.to_str().ok()?.parse::<u64>().ok());
        match asked.map(|seconds| seconds.max(1)).filter(|seconds| response.status() == 429 && *seconds <= left) {
            Some(seconds) => {
                thread::sleep(Duration::from_secs(seconds));
                left -= seconds;
            }
            None => return http::answer(Ok(response)),
        }
    }
}

/// Whether the other side speaks another protocol, or has no certificate for the name. Waiting mends neither.
fn is_misaddressed(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(cause) => cause.kind() == std::io::ErrorKind::InvalidData,
        other => matches!(other, ureq::Error::Rustls(_) | ureq::Error::Tls(_) | ureq::Error::Protocol(_)),
    }
}

struct Client<'a> {
    agent: ureq::Agent,
    url: String,
    token: &'a str,
    retries: u32,
    /// Why the server last failed. After one failure, no other submission is tried twice.
    down: Option<String>,
    /// Only then are the others not tried at all: a server that fails one control's run may take another's.
    is_unreachable: bool,
}

impl Client<'_> {
    fn post(&mut self, body: &Body) -> Answer {
        if let Some(why) = self.down.as_ref().filter(|_| self.is_unreachable) {
            return Answer::Down(why.clone());
        }
        let mut answer = self.post_once(body);
        for attempt in 0..self.retries {
            if matches!(answer, Answer::Down(_)) {
                thread::sleep(FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(attempt)).min(LONGEST_PAUSE));
                answer = self.post_once(body);
            }
        }
        if let Answer::Down(why) = &answer {
            (self.down, self.retries) = (Some(why.clone()), 0);
        }
        answer
    }

    fn post_once(&mut self, body: &Body) -> Answer {
        let (boundary, limit) = (&body.boundary, TIMEOUT + Duration::from_secs(body.size() / BYTES_A_SECOND));
        let answer = patiently(|| {
            (self.agent.post(&self.url).config().timeout_global(Some(limit)).build())
                .header("authorization", format!("Bearer {}", self.token))
                .content_type(format!("multipart/form-data; boundary={boundary}"))
                .header("content-length", body.size())
                .send(ureq::SendBody::from_reader(&mut body.open()))
        });
        self.is_unreachable = matches!(answer, Err(_) | Ok((408 | 429 | 502 | 504, _)));
        match answer {
            Err(error) if is_misaddressed(&error) => Answer::Denied(format!(
                "no connection can be made as --server asks ({error}); check its https:// or http://"
            )),
            Err(error) => Answer::Down(error.to_string()),
            // A proxy's sign-in page is a 200 too, and must not pass for a receipt.
            Ok((200..300, body)) => match serde_json::from_slice::<Receipt>(&body) {
                Ok(receipt) if !receipt.runs.is_empty() => Answer::Sealed(receipt),
                _ => Answer::Denied("the answer is not Tickmark's; check --server".into()),
            },
            // By our own clock it is not, so it waits until the two agree.
            Ok((422, body)) if is_early(&body) => Answer::Denied(http::problem(422, &body)),
            Ok((status @ (400 | 413 | 415 | 422), body)) => Answer::Rejected(http::problem(status, &body)),
            Ok((status @ (408 | 429 | 500..), body)) => Answer::Down(http::problem(status, &body)),
            Ok((401, _)) => {
                Answer::Denied("the server refused TICKMARK_TOKEN; it is mistyped, expired or revoked".into())
            }
            Ok((status, body)) => Answer::Denied(http::problem(status, &body)),
        }
    }
}

fn is_early(problem: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Value>(problem).is_ok_and(|it| it["type"] == Problem::EARLY)
}
