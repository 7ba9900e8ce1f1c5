//! The exports of row changes among `emit`'s files. They are streamed, and masked before they leave this process.

use std::{
    cell::OnceCell,
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use tickmark_archive::{http, store::Content};
use tickmark_emitter::{EmitOptions, Emitter, Receipt, Submission};
use tickmark_evidence::{ControlId, Invalid};
use tickmark_tables::{
    changes::{
        Claim, Export, Headers, MaskKey, SOURCE, first_columns, has_header_columns, is_export,
        sent::{Sending, split},
    },
    rows::file_digest,
};

use super::{Extras, Summary, files::Input};
use crate::{
    commands::cdc::{create_key, key_path, read_key},
    home::write_durably,
};

const TABLE_ENDINGS: [&str; 5] = [".csv", ".tsv", ".parquet", ".jsonl", ".ndjson"];
const CLAIMS_FILE: &str = "row-changes.json";
const CLAIMS_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Args, Clone)]
#[command(next_help_heading = "Row changes")]
pub struct MaskKeys {
    /// The folder of keys that mask row changes [default: keys/masks in the home]
    #[arg(long, env = "TICKMARK_MASK_KEYS", value_name = "DIR")]
    mask_keys: Option<PathBuf>,
    /// `None` when sending to a server.
    #[arg(skip)]
    pub home: Option<PathBuf>,
}

impl MaskKeys {
    /// A key is made unasked only beside a home's other keys, where it is backed up with them.
    fn key(&self, control: &ControlId) -> Result<MaskKey> {
        let has_keys = |keys: &PathBuf| fs::read_dir(keys).is_ok_and(|mut it| it.next().is_some());
        let keys = self.home.as_ref().map(|home| home.join("keys")).filter(has_keys);
        let folder = self.mask_keys.clone().or(keys.map(|keys| keys.join("masks")));
        let made = format!("for a new control, `tickmark cdc new-key --control {control} --mask-keys DIR` makes one");
        let folder = folder
            .with_context(|| format!("{control} masks columns; name its key's folder with --mask-keys; {made}"))?;
        let path = key_path(&folder, control);
        if !path.exists() && self.mask_keys.is_some() {
            bail!("there is no mask key {}; restore it, or {made}", path.display());
        }
        // Another process may be making it at this moment.
        if !path.exists()
            && let Err(error) = create_key(&folder, control)
            && !path.exists()
        {
            return Err(error.context(format!("cannot write {}", path.display())));
        }
        read_key(&path)
    }
}

/// The file's path, if it is an export. Only a table without Replicate's own headers needs the `claims` to tell.
fn export_at<'a, 'c>(input: &'a Input, claims: impl FnOnce() -> &'c [Claim]) -> Option<&'a Path> {
    let path = input.file()?;
    let columns = path.is_file().then(|| first_columns(path))??;
    let is_table = ending_of(path).is_some() && !columns.iter().any(|it| it == "producer" || it == "eventType");
    // Below a title, only a control's settings find a target table's header.
    let is_titled = |headers: &Headers| {
        headers.contains_key("operation")
            && matches!(ending_of(path), Some(".csv" | ".tsv"))
            && Export::open(path, headers).is_ok()
    };
    let is_mapped =
        || claims().iter().map(|it| &it.settings.headers).any(|it| is_export(&columns, it) || is_titled(it));
    (is_export(&columns, &Default::default()) || is_table && (has_header_columns(&columns) || is_mapped()))
        .then_some(path)
}

/// Why a CSV or Parquet file, which no engine writes, is no export either.
pub(super) fn unknown_shape(path: &Path) -> Option<Invalid> {
    let is_table = ending_of(path).is_some_and(|ending| !ending.contains("json"));
    is_table.then(|| Export::open(path, &Default::default()).err())?
}

fn ending_of(path: &Path) -> Option<&'static str> {
    let name = path.to_string_lossy().to_ascii_lowercase();
    TABLE_ENDINGS.into_iter().find(|ending| name.trim_end_matches(".gz").ends_with(ending))
}

/// Each control's part of an export, and the options to seal them with.
fn parts(path: &Path, claims: &[Claim], extras: &Extras, summary: &mut Summary) -> Result<(Vec<File>, EmitOptions)> {
    let options = &extras.options;
    let sending = Sending {
        control: options.control.as_ref(),
        source: options.source.as_deref().unwrap_or(SOURCE),
        table: options.dataset.as_deref(),
        mask_key: &|control| extras.masks.key(control).map(Some).map_err(|why| Invalid(format!("{why:#}"))),
    };
    let (files, warnings) = split(path, claims, &sending)?;
    extras.submission(None).check_attached_to(files.len())?;
    warnings.into_iter().for_each(|warning| summary.warn(warning));
    Ok((files, EmitOptions { original_sha256: Some(file_digest(path)?), ..options.cleaned() }))
}

/// Seals the exports among `inputs`, in their order, and gives back the other inputs.
pub(super) fn seal(emitter: &Emitter, inputs: Vec<Input>, extras: &Extras, summary: &mut Summary) -> Vec<Input> {
    let loaded = OnceCell::new();
    let load = || {
        let registry = emitter.registry(&[]).map_err(|error| error.to_string())?;
        Ok::<_, String>((registry.claims(emitter.now()), registry))
    };
    let mut others = Vec::new();
    for input in inputs {
        let claims = || loaded.get_or_init(load).as_ref().map(|(claims, _)| claims.as_slice()).unwrap_or_default();
        let Some(path) = export_at(&input, claims) else {
            others.push(input);
            continue;
        };
        summary.step();
        let mut receipt = Receipt::default();
        let mut seal = || -> Result<()> {
            let (claims, registry) = loaded.get_or_init(load).as_ref().map_err(|why| anyhow!("{why}"))?;
            let (files, options) = parts(path, claims, extras, summary)?;
            let submission = Submission { options: &options, ..extras.submission(None) };
            // One control's refusal does not keep another's changes from being sealed.
            let sealed =
                files.into_iter().map(|file| emitter.seal_changes(file, &submission, registry, extras.dry_run));
            let outcomes: Vec<_> = sealed.map(|it| it.map(|sealed| receipt.extend(sealed))).collect();
            Ok(outcomes.into_iter().collect::<Result<(), _>>()?)
        };
        match seal().with_context(|| input.to_string()) {
            Ok(()) => summary.add(receipt),
            Err(error) => {
                summary.keep(receipt);
                summary.refuse(&input, &error);
            }
        }
    }
    others
}

/// Prepares exports for a server, by what that server says of its controls.
pub(super) struct ForServer<'a> {
    pub server: &'a str,
    pub token: &'a str,
    /// Keeps the server's last answer, for an outage.
    pub spool: Option<&'a Path>,
    pub claims: OnceCell<Result<Vec<Claim>, String>>,
}

impl ForServer<'_> {
    fn ask(&self) -> Result<Vec<Claim>, String> {
        let answer = super::remote::patiently(|| {
            let request = http::agent(CLAIMS_TIMEOUT).get(format!("{}/api/v1/row-changes", self.server));
            request.header("authorization", format!("Bearer {}", self.token)).call()
        });
        let kept = self.spool.map(|spool| spool.join(CLAIMS_FILE));
        let read = |bytes: &[u8]| serde_json::from_slice::<Vec<Claim>>(bytes).ok();
        let why = match answer {
            Ok((200, body)) => {
                let claims = read(&body).ok_or("the answer is not Tickmark's; check --server")?;
                // Without it, only an outage cannot be bridged.
                let _ = kept.map(|path| write_durably(&path, &body));
                return Ok(claims);
            }
            Ok((status @ (408 | 429 | 500..), body)) => http::problem(status, &body),
            Ok((status, body)) => return Err(http::problem(status, &body)),
            Err(error) => error.to_string(),
        };
        kept.and_then(|path| read(&fs::read(path).ok()?)).ok_or_else(|| {
            format!("the server did not say which columns to mask ({why}); keep the export, and emit it again")
        })
    }

    /// The options and each control's batch, as they are sent; `None` if the input is no export.
    pub fn batches(&self, input: &Input, extras: &Extras, summary: &mut Summary) -> Option<Result<Batches>> {
        let claims = || self.claims.get_or_init(|| self.ask());
        let path = export_at(input, || claims().as_deref().unwrap_or_default())?;
        let mut prepare = || -> Result<Batches> {
            let (files, options) = parts(path, claims().as_ref().map_err(|why| anyhow!("{why}"))?, extras, summary)?;
            let batches = files.into_iter().map(Content::of_file).collect::<Result<_, _>>()?;
            Ok((serde_json::to_vec(&options)?, batches))
        };
        Some(prepare().with_context(|| input.to_string()))
    }
}

type Batches = (Vec<u8>, Vec<Content>);
