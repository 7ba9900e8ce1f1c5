//! `emit`.

mod envelopes;
pub mod files;
mod local;
mod multipart;
mod remote;
mod row_changes;
mod spool;
mod summary;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
pub use files::inputs;
pub use spool::{SPOOLED_BY, maker_mark};
use tickmark_emitter::{Attached, EmitOptions, Submission};
use tickmark_engines::Output;

use self::summary::Summary;
use super::{content_of, file_name, hash_input::InputTables};
use crate::{Status, cli::Global};

#[derive(Args)]
pub struct Emit {
    /// Result files, outputs that have an envelope, folders of them, or - for standard input; the format is detected
    #[arg(value_name = "FILE|DIR|-")]
    paths: Vec<PathBuf>,
    /// Send every check to this control
    #[arg(long, value_name = "ID")]
    control: Option<String>,
    /// The critical data element, in place of the registry's
    #[arg(long, value_name = "ID")]
    cde: Option<String>,
    /// When the run started, for a file that does not say
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// The slot that the scheduler ran it for
    #[arg(long = "for", value_name = "TIME")]
    scheduled_for: Option<String>,
    /// Seal this file with the run; may be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Where a file has several controls, the one whose auditors may read what is attached; may be repeated
    #[arg(long, value_name = "ID", requires = "attach")]
    attach_to: Vec<String>,
    /// dbt's manifest [default: manifest.json beside the results]
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Seal a crash; with no file, it needs --source
    #[arg(long, value_name = "TEXT")]
    error: Option<String>,
    /// Show where each check would go, and seal nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    context: RunContext,
    #[command(flatten)]
    change: ChangeGrounds,
    #[command(flatten)]
    tables: InputTables,
    #[command(flatten)]
    masks: row_changes::MaskKeys,
    #[command(flatten)]
    remote: remote::Remote,
}

#[derive(Args)]
#[command(next_help_heading = "What the engine does not say")]
struct RunContext {
    /// When the run ended, for a crash or a file that gives no duration
    #[arg(long, value_name = "TIME")]
    ended_at: Option<String>,
    /// The suite, project or contract, in place of the engine's name for it
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// The engine that crashed
    #[arg(long, value_name = "NAME")]
    engine: Option<String>,
    /// The engine's version
    #[arg(long, value_name = "VERSION")]
    engine_version: Option<String>,
    /// The scheduler's run id, in place of the engine's
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// The job or person that ran it
    #[arg(long, value_name = "NAME")]
    runner: Option<String>,
    /// The commit of the rules
    #[arg(long, value_name = "SHA")]
    git_sha: Option<String>,
    /// Where it ran, in place of dbt's target; only production, prod, prd and the registry's names fill a slot
    #[arg(long, visible_alias = "env", value_name = "NAME")]
    environment: Option<String>,
    /// The version of the rules
    #[arg(long, value_name = "VERSION")]
    rule_version: Option<String>,
    /// The dataset of checks that name none
    #[arg(long, value_name = "NAME")]
    dataset: Option<String>,
    /// A pointer to the data that was read, such as a table version; may be repeated
    #[arg(long, value_name = "[DATASET=]POINTER")]
    snapshot: Vec<String>,
    /// The time of the data that was read; may be repeated
    #[arg(long, value_name = "[DATASET=]TIME")]
    snapshot_at: Vec<String>,
    /// The hash of the data that was read; may be repeated
    #[arg(long, value_name = "[DATASET=]HASH")]
    input_hash: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Authorizing a change (give all three; they are sealed only if the rules changed)")]
struct ChangeGrounds {
    /// Why the rules, thresholds or sources changed
    #[arg(long, value_name = "TEXT")]
    change_reason: Option<String>,
    /// The change's ticket: its number or link
    #[arg(long, value_name = "TICKET")]
    change_ticket: Option<String>,
    /// Who approved the change
    #[arg(long, value_name = "NAME")]
    change_approver: Option<String>,
}

/// What `paths` hold to be sealed.
pub fn evidence_in(paths: &[PathBuf]) -> Result<Vec<files::Input>> {
    Ok(envelopes::among(inputs(paths)?))
}

/// What goes with each file.
struct Extras {
    options: EmitOptions,
    attached: Vec<Attached>,
    manifest: Option<Vec<u8>>,
    masks: row_changes::MaskKeys,
    dry_run: bool,
}

impl Extras {
    fn submission<'a>(&'a self, output: Option<&'a Output>) -> Submission<'a> {
        Submission { output, options: &self.options, attached: &self.attached, sent_by: None }
    }
}

impl Emit {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let given = !self.paths.is_empty() || self.error.is_some() || self.remote.server.is_some();
        ensure!(
            given,
            "there is nothing to seal; give a results file or folder, or --error TEXT --source NAME for a crash"
        );
        let (mut extras, mut inputs) = (self.extras()?, evidence_in(&self.paths)?);
        if self.paths.is_empty() && self.error.is_some() {
            inputs.push(files::Input::Crash);
        }
        let mut summary = Summary::new(global.json, self.dry_run, inputs.len());
        match &self.remote.server {
            Some(server) => self.remote.send(server, &inputs, extras, &mut summary)?,
            None => {
                let home = global.open()?;
                extras.masks.home = Some(global.folder());
                let others = row_changes::seal(&home.emitter(), inputs, &extras, &mut summary);
                local::seal(&home, &others, &extras, &mut summary)?;
            }
        }
        summary.finish(global, !self.paths.is_empty())
    }

    fn extras(&self) -> Result<Extras> {
        let it = &self.context;
        let flags = [
            ("control", self.control.as_slice()),
            ("cde", self.cde.as_slice()),
            ("at", self.at.as_slice()),
            ("for", self.scheduled_for.as_slice()),
            ("error", self.error.as_slice()),
            ("attach-to", &self.attach_to),
            ("ended-at", it.ended_at.as_slice()),
            ("source", it.source.as_slice()),
            ("engine", it.engine.as_slice()),
            ("engine-version", it.engine_version.as_slice()),
            ("run-id", it.run_id.as_slice()),
            ("runner", it.runner.as_slice()),
            ("git-sha", it.git_sha.as_slice()),
            ("environment", it.environment.as_slice()),
            ("rule-version", it.rule_version.as_slice()),
            ("dataset", it.dataset.as_slice()),
            ("snapshot", &it.snapshot),
            ("snapshot-at", &it.snapshot_at),
            ("input-hash", &it.input_hash),
            ("change-reason", self.change.change_reason.as_slice()),
            ("change-ticket", self.change.change_ticket.as_slice()),
            ("change-approver", self.change.change_approver.as_slice()),
        ];
        let mut options = EmitOptions::default();
        for (name, values) in flags {
            values.iter().try_for_each(|value| options.set(name, value)).with_context(|| format!("--{name}"))?;
        }
        ensure!(
            !(self.tables.reads_standard_input() && self.paths.iter().any(|path| path.as_os_str() == "-")),
            "the results and --input cannot both be standard input; give one as a file"
        );
        options.inputs.extend(self.tables.hashes(&options.inputs)?);
        let attach = |path: &PathBuf| Ok(Attached::new(file_name(path), content_of(path)?));
        Ok(Extras {
            options,
            attached: self.attach.iter().map(attach).collect::<Result<_>>()?,
            manifest: self.manifest.as_deref().map(files::read_manifest).transpose()?,
            masks: self.masks.clone(),
            dry_run: self.dry_run,
        })
    }
}
