//! `envelope seal`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use rayon::prelude::*;
use serde_json::json;
use tickmark_archive::Clock;
use tickmark_tables::envelope::{self, Envelope, Input, Sealed};

use super::file_name;
use crate::{Status, cli::Global};

#[derive(Args)]
pub struct Seal {
    /// The job's output
    output: PathBuf,
    /// The job's name, the same in every run
    #[arg(long, value_name = "ID")]
    job: String,
    /// The files that the job read; may be repeated
    #[arg(long, required = true, num_args = 1.., value_name = "FILE")]
    input: Vec<PathBuf>,
    /// The scheduler's id of this run [default: a random UUID]
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// What started the job, like dag_id/task_id
    #[arg(long, value_name = "NAME")]
    parent: Option<String>,
    /// The prompt's version, for a job that calls a language model
    #[arg(long, value_name = "VERSION")]
    prompt_version: Option<String>,
    /// Leave the output as it is, and write OUTPUT.envelope.json
    #[arg(long)]
    beside: bool,
}

fn random_uuid() -> Result<String> {
    let hex = tickmark_archive::random()?.to_string();
    Ok(format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32]))
}

fn hashed(path: &Path) -> Result<Input> {
    let checked = envelope::check(path)?;
    if let Some(edit) = checked.edits.first() {
        complain!("warning: the input {} does not match an envelope: {edit}", path.display());
    }
    Ok(Input { name: Some(file_name(path)), hash: checked.content_hash })
}

impl Seal {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let (run, parent, prompt) = (self.run_id.as_ref(), self.parent.as_ref(), self.prompt_version.as_ref());
        for (flag, value) in [("job", Some(&self.job)), ("run-id", run), ("parent", parent), ("prompt-version", prompt)]
        {
            ensure!(value.is_none_or(|it| !it.trim().is_empty()), "--{flag} is empty; give it a value");
        }
        let mut inputs = self.input.par_iter().map(|path| hashed(path)).collect::<Result<Vec<_>>>()?;
        inputs.sort();
        inputs.dedup();
        let fresh_id = random_uuid()?;
        let fill = |found: Option<&Envelope>, hash| self.fill(found, inputs, hash, fresh_id);
        let Sealed { envelope, beside, earlier } = envelope::seal(&self.output, self.beside, fill)?;
        let replaced = earlier.filter(|earlier| *earlier != envelope).and_then(|earlier| earlier.run_id);
        let report = json!({
            "output": self.output.to_string_lossy(), "beside": beside.as_ref().map(|(path, _)| path.to_string_lossy()),
            "audit": envelope, "replaced_run_id": replaced,
        });
        global.report(&report, || {
            match &beside {
                Some((path, why)) => say!("Wrote the envelope to {}, as {why}.", path.display()),
                None => say!("Wrote the envelope into {}.", self.output.display()),
            }
            replaced.iter().for_each(|run| say!("It replaces the envelope of run {run}."));
            super::verify::print(&envelope);
            say!("It counts as evidence once `tickmark emit {}` has sealed it.", self.output.display());
        })
    }

    fn fill(&self, found: Option<&Envelope>, inputs: Vec<Input>, output_hash: String, fresh_id: String) -> Envelope {
        // What the job wrote for us to fill stays. What an earlier run's envelope says is not this run's.
        let begun = found.filter(|it| it.output_hash.is_none()).cloned().unwrap_or_default();
        let given =
            |flag: &Option<String>, own: Option<String>| flag.clone().or(own.filter(|it| !it.trim().is_empty()));
        let mut envelope = Envelope {
            job_id: Some(self.job.clone()),
            run_id: given(&self.run_id, begun.run_id).or(Some(fresh_id)),
            timestamp_utc: found.and_then(|it| it.timestamp_utc.clone()),
            input_hash: Some(envelope::input_hash(&inputs)),
            output_hash: Some(output_hash),
            prompt_version: given(&self.prompt_version, begun.prompt_version),
            parent_invocation: given(&self.parent, begun.parent_invocation),
            inputs,
            envelope_hash: found.and_then(|it| it.envelope_hash.clone()),
        };
        // A retry of one run keeps its time, and so its bytes; but only a time that the envelope's hash vouches for.
        if found != Some(&envelope) || !envelope::check(&self.output).is_ok_and(|it| it.edits.is_empty()) {
            envelope.timestamp_utc = Some(Clock::default().now().to_string());
        }
        envelope
    }
}
