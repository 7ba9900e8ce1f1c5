//! `bundle verify` and `bundle verifier`.

use std::{
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::json;
use tickmark_archive::Clock;
use tickmark_audit::{
    Control,
    bundle::{self, Brought, Files, listing, report::Report},
};
use tickmark_evidence::{
    Digest,
    checkpoint::PublicKey,
    draw::Sample,
    id_token::ProviderKey,
    words::{count, number},
};

use super::{AGAINST_ADVICE, population::print_caveats, read_checkpoint, read_text};
use crate::{Status, assets::verify_html, cli::Global, home::fill_durably, terminal};

#[derive(Subcommand)]
pub enum Bundle {
    /// Prove a bundle's population, repeat its draw and check every object; needs no home
    Verify {
        #[arg(value_name = "F.zip")]
        file: PathBuf,
        /// The company's log key, its first or a later one, obtained another way than from the bundle: a PEM file, or its fingerprint
        #[arg(long, value_name = "PEM")]
        key: Option<String>,
        /// A file with a checkpoint kept elsewhere, which the bundle must extend; may be repeated
        #[arg(long, value_name = "CHECKPOINT")]
        against: Vec<String>,
        /// A sign-on provider's key for the sign-offs: a JWKS file, or an RFC 7638 thumbprint; may be repeated
        #[arg(long, value_name = "JWKS", allow_hyphen_values = true)]
        provider_key: Vec<String>,
        /// The seed that you chose, which the sample must have; repeat it if you chose another to roll forward
        #[arg(long, value_name = "S", allow_hyphen_values = true)]
        seed: Vec<String>,
    },
    /// Print this release's verify.html, which checks a bundle in a browser with no network
    Verifier,
}

impl Bundle {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let Self::Verify { file, key, against, provider_key, seed } = self else {
            std::io::stdout().write_all(verify_html().as_bytes()).context("cannot write the page")?;
            return Ok(Status::Done);
        };
        let key = key.as_deref().map(read_key).transpose()?;
        let against: Vec<_> = against.iter().map(|given| read_checkpoint(given)).collect::<Result<_>>()?;
        let provider_keys =
            provider_key.iter().map(|given| read_provider_keys(given)).collect::<Result<Vec<_>>>()?.concat();
        let brought = Brought { key, against, provider_keys, seeds: seed.clone(), now: Clock::default().now() };
        let report = Files::open(file).and_then(|mut files| bundle::check(&mut files, &brought));
        let report = report.with_context(|| format!("{} could not be checked", file.display()))?;
        let mut value = serde_json::to_value(&report)?;
        value["state"] = json!(report.state());
        global.report(&value, || print(&report, &brought))?;
        Ok(match report.state() {
            "intact" => Status::Done,
            "findings" => Status::Findings,
            _ => Status::Refused,
        })
    }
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

fn print(report: &Report, brought: &Brought) {
    let has_checkpoint = !brought.against.is_empty();
    let rows = report.items.iter().map(|it| {
        let authentic = it.authentic.map_or("-", |is| if is { "yes" } else { "NO" });
        let [id, status, _, timing, _, followed_up, hashed, _] = listing::row(&it.item);
        [id, status, timing, authentic.into(), followed_up, hashed, it.deviation.unwrap_or_default().into()]
    });
    if !report.items.is_empty() {
        terminal::table(["ITEM", "STATUS", "TIMING", "AUTHENTIC", "FOLLOW-UP", "HASHED", "PROPOSED DEVIATION"], rows);
        say!("");
    }
    if let Some((id, sample)) = report.sample_id.as_ref().zip(report.sample.as_ref()) {
        say!(
            "Sample {id} of {}. Its parameters are not sealed; see that they are the ones you chose:",
            sample.control_id
        );
        for draw in &sample.draws {
            let seed = format!(", seed {:?}, size {}", draw.seed, number(draw.size));
            say!("  {}: {}{}", draw.period, draw.method.describe(), if draw.method.is_seeded() { &seed } else { "" });
            for it in &draw.replaced {
                let counts = report.items.iter().any(|counted| counted.item.id == it.item);
                let standing = if counts { "It still counts, as a deviation" } else { "Its evidence was not checked" };
                say!("    replaced {}: {:?}. {standing}.", it.item, it.reason);
            }
        }
    }
    for it in &report.populations {
        let claim = if report.state() == "intact" { "complete as sealed by" } else { "in the bundle's log as of" };
        let provisional = if it.provisional { " (provisional)" } else { "" };
        let (size, not_passed) = (count(it.size, it.noun), number(it.not_passed));
        say!("{}: {size}, {claim} {}{provisional}; {not_passed} did not pass.", it.period, it.sealed_by);
        say!("  That period is {} up to {}.", it.start, it.end);
        it.adopted.iter().for_each(|caveat| say!("  {caveat}"));
        if it.unscheduled > 0 {
            say!("  Not counted: {} in no slot.", count(it.unscheduled as u64, "run"));
        }
    }
    for it in &report.sign_offs {
        let (said, standing) = (&it.signed.statement, it.signed.standing.words().to_lowercase());
        let (name, capacity, meaning) = (&said.name, said.capacity(), said.meaning.words());
        say!("Sign-off of {}: {meaning} ({standing}), by {name}, {capacity}, at {}.", said.period, it.signed.sealed_at);
        let state = match it.state {
            "verified" => "Verified",
            "weaker" => "The weaker kind",
            "failed" => "FAILED",
            _ => "Could not be checked",
        };
        say!("  {state}: {}.", it.detail);
    }
    report.findings.iter().for_each(|it| say!("{}: {}\n  {}", it.kind, it.subject, it.detail));
    report.unchecked.iter().for_each(|it| say!("could not be checked: {}\n  {}", it.subject, it.detail));
    print_caveats(&report.caveats);
    match report.state() {
        "intact" => {
            let (items, objects) = (count(report.items.len() as u64, "item"), count(report.objects, "object"));
            let extends = if has_checkpoint { " It extends the checkpoint that you gave." } else { "" };
            let seed = if brought.seeds.is_empty() { "" } else { " It has your seed." };
            let cautions = match report.caveats.cautions.len() {
                0 => String::new(),
                n => format!(" Read the {} above.", count(n as u64, "caution")),
            };
            say!(
                "Intact: the draw gives the {items} above, and their {objects} are as sealed under your key.{extends}{seed}{cautions}"
            );
            if !has_checkpoint {
                say!("{AGAINST_ADVICE}");
            }
        }
        "findings" => {
            let findings = count(report.findings.len() as u64, "finding");
            say!("{findings}. If your key is right and the ZIP is as you got it, raise this with the company.");
        }
        _ => say!("Could not be checked. Nothing was found wrong, but do not rely on the bundle until that is mended."),
    }
}
