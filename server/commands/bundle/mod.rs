//! `bundle export`, `bundle verify` and `bundle verifier`.

mod export;
mod verdict;

use std::{
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use tickmark_archive::Clock;
use tickmark_audit::{
    Control,
    bundle::{self, Brought, Files, SampleSize},
};
use tickmark_evidence::{
    ControlId, Digest, checkpoint::PublicKey, draw::Sample, id_token::ProviderKey, period::Period, witness::Trust,
    words::count,
};

use super::{read_checkpoint, read_text};
use crate::{
    Status,
    assets::verify_html,
    cli::Global,
    home::{fill_durably, write_durably},
};

#[derive(Subcommand)]
pub enum Bundle {
    /// Write one ZIP with a period's proofs and evidence, for a test of every item with no network
    Export(export::ExportArgs),
    /// Prove a bundle's populations, repeat its draws and check every object; needs no home
    Verify(Box<VerifyArgs>),
    /// Print this release's verify.html, which checks a bundle in a browser with no network, and its SHA-256 on standard error
    Verifier {
        /// Write the page here, and print only its SHA-256
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct VerifyArgs {
    #[arg(value_name = "F.zip")]
    file: PathBuf,
    /// The company's log key, its first or a later one, obtained another way than from the bundle: a PEM file, or its fingerprint
    #[arg(long, value_name = "PEM")]
    key: Option<String>,
    /// A witness that must have cosigned, by its verifier key; may be repeated. Or a file of such keys, or with a policy
    #[arg(long, value_name = "VKEY")]
    witness: Vec<String>,
    /// The archive's name, under which your witnesses know it
    #[arg(long, value_name = "NAME")]
    archive: Option<String>,
    /// The engagement letter's line or link, which pins the key, the name and the witnesses; or a file with it
    #[arg(long, value_name = "LINE", conflicts_with_all = ["witness", "archive"])]
    trust: Option<String>,
    /// A file with a checkpoint kept elsewhere, which the bundle must extend; may be repeated
    #[arg(long, value_name = "CHECKPOINT")]
    against: Vec<String>,
    /// A sign-on provider's key for the sign-offs: a JWKS file, or an RFC 7638 thumbprint; may be repeated
    #[arg(long, value_name = "JWKS", allow_hyphen_values = true)]
    provider_key: Vec<String>,
    /// The seed that you chose, which the sample must have; repeat it if you chose another to roll forward
    #[arg(long, value_name = "S", allow_hyphen_values = true)]
    seed: Vec<String>,
    /// A control that you test; may be repeated. The bundle must hold exactly those
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    control: Vec<ControlId>,
    /// The period that you asked for, as you wrote it
    #[arg(long)]
    period: Option<Period>,
    /// The size that you chose for the sample; for an export, that of each control's, or by_frequency
    #[arg(long, value_name = "N")]
    size: Option<SampleSize>,
}

impl Bundle {
    pub fn run(&self, global: &Global) -> Result<Status> {
        match self {
            Self::Export(export) => export.run(global),
            Self::Verify(verify) => verify.run(global),
            Self::Verifier { output } => verifier(global, output.as_deref()),
        }
    }
}

/// What was given, if it has `mark` and is no file's name.
fn text_of(given: &str, mark: char) -> Result<String> {
    if given.contains(mark) && !Path::new(given).exists() { Ok(given.into()) } else { read_text(Path::new(given)) }
}

impl VerifyArgs {
    fn trust(&self) -> Result<Trust> {
        let witnesses = || {
            let texts = self.witness.iter().map(|it| text_of(it, '+')).collect::<Result<Vec<_>>>()?;
            anyhow::Ok(Trust::of_witnesses(&texts.join("\n"))?)
        };
        let mut trust = match &self.trust {
            Some(line) => Trust::of_line(&text_of(line, '=').context("--trust")?).context("--trust")?,
            None if self.witness.is_empty() => Trust::default(),
            None => witnesses().context("--witness takes verifier keys, or one file with a policy")?,
        };
        if let Some(name) = self.archive.as_deref().map(Trust::archive_named) {
            let is_listed = trust.archives.is_empty() || trust.archives.contains(&name);
            ensure!(is_listed, "the policy has no `log` line for {name}; add one, or check --archive");
            trust.archives = vec![name];
        }
        let key = self.key.as_deref().map(read_key).transpose()?;
        ensure!(key.zip(trust.key).is_none_or(|(a, b)| a == b), "--key and --trust name two keys; leave one out");
        Ok(Trust { key: key.or(trust.key), ..trust })
    }

    fn run(&self, global: &Global) -> Result<Status> {
        let Self { file, against, provider_key, seed, control, period, size, .. } = self;
        let trust = self.trust()?;
        let against: Vec<_> = against.iter().map(|given| read_checkpoint(given)).collect::<Result<_>>()?;
        let provider_keys =
            provider_key.iter().map(|given| read_provider_keys(given)).collect::<Result<Vec<_>>>()?.concat();
        let brought = Brought {
            trust,
            against,
            provider_keys,
            seeds: seed.clone(),
            controls: control.clone(),
            period: *period,
            size: *size,
            now: Clock::default().now(),
        };
        let report = Files::open(file).and_then(|mut files| bundle::check(&mut files, &brought));
        let report = report.with_context(|| format!("{} could not be checked", file.display()))?;
        let mut value = serde_json::to_value(&report)?;
        value["state"] = json!(report.state());
        global.report(&value, || verdict::print(&report, &brought))?;
        Ok(match report.state() {
            "intact" => Status::Done,
            "findings" => Status::Findings,
            _ => Status::Refused,
        })
    }
}

/// The page follows from the source alone, so a firm can approve it by its digest.
fn verifier(global: &Global, output: Option<&Path>) -> Result<Status> {
    let (page, version) = (verify_html(), env!("CARGO_PKG_VERSION"));
    let sha256 = Digest::of(&page);
    match output {
        Some(path) => write_durably(path, page.as_bytes())?,
        None if global.json => {}
        None => {
            std::io::stdout().write_all(page.as_bytes()).context("cannot write the page")?;
            complain!("SHA-256 of verify.html {version}: {sha256}");
            return Ok(Status::Done);
        }
    }
    let report = json!({ "sha256": sha256, "version": version, "bytes": page.len() });
    global.report(&report, || say!("SHA-256 of verify.html {version}: {sha256}"))
}

pub fn save(control: &Control, sample: &Sample, path: &Path) -> Result<Status> {
    let damaged = fill_durably(path, |file| Ok(control.write_bundle(sample, &verify_html(), BufWriter::new(file))?))?;
    if damaged > 0 {
        let items = count(damaged as u64, "sampled item");
        complain!(
            "warning: the evidence of {items} is not as sealed; the bundle says so, and `tickmark verify` lists all that is wrong"
        );
    }
    Ok(if damaged > 0 { Status::Findings } else { Status::Done })
}

fn fingerprint_in(text: &str) -> Option<Digest> {
    let text = text.trim().to_ascii_lowercase();
    let digits = ["fingerprint", "sha256", "sha-256"].iter().find_map(|label| text.strip_prefix(label));
    digits.unwrap_or(&text).replace(|c: char| c.is_whitespace() || ":-".contains(c), "").parse().ok()
}

fn read_key(given: &str) -> Result<Digest> {
    let is_inline = given.contains("BEGIN PUBLIC KEY") || fingerprint_in(given).is_some();
    let text = if is_inline { Ok(given.to_owned()) } else { read_text(Path::new(given)) };
    let text = text.context("--key takes a PEM file, or a fingerprint of 64 hex digits")?;
    let key = fingerprint_in(&text).map_or_else(|| PublicKey::from_pem(&text).map(|key| key.fingerprint()), Ok);
    key.context("--key")
}

fn read_provider_keys(given: &str) -> Result<Vec<String>> {
    let from_file = |_| Ok(ProviderKey::thumbprints_in(&read_text(Path::new(given))?)?);
    let keys: Result<_> = ProviderKey::thumbprints_in(given).or_else(from_file);
    keys.context("--provider-key takes a JWKS file, or a thumbprint of 43 characters")
}
