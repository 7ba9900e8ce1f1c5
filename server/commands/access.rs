//! `access`: who read the evidence.

pub mod import;
mod report;
mod summary;

use anyhow::Result;
use clap::Subcommand;

use crate::{Status, cli::Global};

#[derive(Subcommand)]
pub enum AccessCommand {
    /// Seal what CloudTrail, S3 server access logs or Snowflake's query history say of the archive and the index
    Import(Box<import::Import>),
    /// The audit committee's report for a period, frozen at a checkpoint
    Report(report::AccessReport),
}

impl AccessCommand {
    pub fn run(&self, global: &Global) -> Result<Status> {
        match self {
            Self::Import(command) => command.run(global),
            Self::Report(command) => command.run(global),
        }
    }
}
