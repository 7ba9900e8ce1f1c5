//! `envelope seal` and `envelope verify`.

mod logged;
mod seal;
pub mod verify;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use tickmark_engines::Output;
use tickmark_tables::envelope::{BESIDE_ENDING, Checked, Envelope, output_of};

use super::file_name;

#[derive(Subcommand)]
pub enum EnvelopeCommand {
    /// Fill an output's envelope: within JSON, YAML and Markdown, and beside anything else
    Seal(seal::Seal),
    /// Check that an output is as its envelope says and, with a home, that the envelope is sealed
    Verify {
        /// The job's output
        output: PathBuf,
    },
}

/// The file beside an output stands for the output.
pub fn output_named(path: &Path) -> PathBuf {
    output_of(path).unwrap_or_else(|| path.into())
}

pub fn unsealed(path: &Path) -> String {
    format!(
        "{} has no filled envelope, within it or as {}{BESIDE_ENDING}; the job writes one with `tickmark envelope seal`",
        path.display(),
        file_name(path)
    )
}

/// What `emit` seals of an intact output.
pub fn as_output(path: &Path, checked: &Checked, envelope: &Envelope) -> Result<Output> {
    let report =
        tickmark_engines::envelope::report(&file_name(path), &checked.file_hash, &serde_json::to_value(envelope)?);
    tickmark_engines::read(&report, None).with_context(|| path.display().to_string())
}
