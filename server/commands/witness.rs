//! `witness`.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use serde_json::json;
use tickmark_archive::{
    keys::{is_in_kms, kms},
    witness::{Answer, Round, Standing},
};
use tickmark_emitter::Emitter;
use tickmark_evidence::witness::{Trust, VerifierKey, Witness};

use crate::{Status, cli::Global, home::Home, terminal};

#[derive(Subcommand)]
pub enum WitnessCommand {
    /// Print what a witness must be told of this archive; its first use makes the submission key
    Log {
        /// Submit with this ECC_NIST_EDWARDS25519 key in AWS KMS from now on: an alias, an id or an ARN
        #[arg(long, value_name = "KEY")]
        kms_key: Option<String>,
    },
    /// Send every new checkpoint of the catalog to this witness
    Add {
        /// Its address, without /add-checkpoint
        url: String,
        /// Its verifier key, as its operator publishes it
        #[arg(long, value_name = "VKEY")]
        key: String,
    },
    /// Stop sending to a witness; what it cosigned still counts
    Remove {
        #[arg(value_name = "NAME|URL")]
        witness: String,
    },
    /// Show how each witness stands, and the line for an engagement letter
    List,
    /// Send the newest checkpoint now
    Send,
}

impl WitnessCommand {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        let emitter = home.emitter();
        match self {
            Self::Log { kms_key } => log(global, &emitter, kms_key.as_deref()),
            Self::Add { url, key } => {
                let witness = Witness { url: address(url)?, key: VerifierKey::of_witness(key).context("--key")? };
                emitter.add_witness(witness.clone())?;
                if !global.json {
                    say!("Added the witness {}.", witness.key.name());
                }
                let round = emitter.seal_witnessed_heads().context("the witness is added, but was sent nothing")?;
                report(global, &round)?;
                Ok(if round.is_refused() { alarm(&home) } else { Status::Done })
            }
            Self::Remove { witness } => {
                emitter.remove_witness(witness)?;
                global.report(&json!({ "removed": witness }), || say!("Removed. Tell the auditors who pinned it."))
            }
            Self::List => list(global, &emitter),
            Self::Send => {
                let round = emitter.cosign()?;
                ensure!(!round.answers.is_empty(), "this archive has no witness; add one with `tickmark witness add`");
                report(global, &round)?;
                Ok(match () {
                    () if round.is_refused() => alarm(&home),
                    () if round.is_whole() => Status::Done,
                    () => Status::Refused,
                })
            }
        }
    }
}

/// Tells the sinks of a refusal now, as no server may be running.
pub fn alarm(home: &Home) -> Status {
    super::sinks::try_briefly(home, Vec::new());
    Status::Findings
}

/// It is sealed for good, so it may hold no secret.
fn address(given: &str) -> Result<String> {
    let url = given.trim().trim_end_matches('/').trim_end_matches("/add-checkpoint");
    let uri: ureq::http::Uri = url.parse().unwrap_or_default();
    let is_web = matches!(uri.scheme_str(), Some("https" | "http")) && uri.host().is_some();
    ensure!(is_web, "that is no witness's address; write it like https://witness.example.com");
    ensure!(!url.contains(['@', '?', '#']), "a witness's address is sealed; give it without a password or a query");
    Ok(url.into())
}

fn log(global: &Global, emitter: &Emitter, kms_key: Option<&str>) -> Result<Status> {
    let named = kms_key.map(|key| kms()?.submission_key(key)).transpose().context("--kms-key")?;
    let old = emitter.archive().catalog()?.witnesses()?;
    let new = emitter.witness_log(named)?;
    global.report(&json!({ "origin": new.key.name(), "key": new.key }), || {
        say!("Origin: {}\nKey:    {}", new.key.name(), new.key);
        match old {
            None if !is_in_kms(&new.key_id) => complain!("This key is new. Back up keys/ again."),
            Some(old) if old.key != new.key => complain!("The key has changed. Tell each witness's operator."),
            _ => {}
        }
    })
}

fn list(global: &Global, emitter: &Emitter) -> Result<Status> {
    let catalog = emitter.archive().catalog()?;
    let standings = catalog.witness_standings()?;
    let trust = Trust::line(&catalog, &Vec::from_iter(standings.iter().map(|it| it.witness.clone())));
    let listed = standings.iter().map(|Standing { witness: Witness { url, key }, last, refusal, .. }| {
        let ((size, cosigned_at), refused_at) = (last.unzip(), refusal.as_ref().map(|it| it.sealed_at));
        json!({ "name": key.name(), "url": url, "key": key, "size": size, "cosigned_at": cosigned_at, "refused_at": refused_at })
    });
    let row = |Standing { witness, last, refusal, waiting_since }: &Standing| {
        let state = match (refusal, waiting_since) {
            (Some(refusal), _) => format!("REFUSED at {}", refusal.sealed_at),
            (None, Some(time)) => format!("waiting since {time}"),
            (None, None) => "up to date".into(),
        };
        [
            witness.key.name().into(),
            witness.url.clone(),
            last.map_or("never".into(), |(_, time)| time.to_string()),
            state,
        ]
    };
    global.report(&json!({ "witnesses": Vec::from_iter(listed), "trust": trust }), || {
        if standings.is_empty() {
            return say!("This archive has no witness. `tickmark witness log` prints what one must be told.");
        }
        terminal::table(["WITNESS", "ADDRESS", "LAST COSIGNED", "STATE"], standings.iter().map(row));
        say!("\nFor an engagement letter, once the auditor has checked each witness's key with its operator:\n{trust}");
    })
}

pub fn answers(round: &Round) -> Vec<serde_json::Value> {
    let answer = |(witness, answer): &(Witness, Answer)| {
        let (state, detail) = match answer {
            Answer::Cosigned => ("cosigned", None),
            Answer::Refused(why) => ("refused", Some(why)),
            Answer::Unanswered(why) => ("unanswered", Some(why)),
        };
        json!({ "name": witness.key.name(), "state": state, "detail": detail })
    };
    round.answers.iter().map(answer).collect()
}

fn report(global: &Global, round: &Round) -> Result<Status> {
    round.log();
    global.report(&json!({ "witnesses": answers(round) }), || {
        for (witness, _) in round.answers.iter().filter(|(_, it)| matches!(it, Answer::Cosigned)) {
            say!("{} cosigned the catalog at {} entries.", witness.key.name(), round.checkpoint.head.size);
        }
    })
}

/// Seals heads that are due. A process that nothing waits for sends them, so that no witness can delay a run.
pub fn seal_and_send(home: &Home, emitter: &Emitter) -> Result<()> {
    if emitter.seal_heads_if_due().context("the heads are not")? && emitter.archive().known_catalog()?.is_witnessed() {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["witness", "send", "--home"]).arg(&home.folder);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().context("no witness was asked")?;
    }
    Ok(())
}
