//! `access`: who read the evidence.

pub mod import;
mod summary;

use anyhow::Result;
use clap::Subcommand;

use crate::{Status, cli::Global};

#[derive(Subcommand)]
pub enum AccessCommand {
    /// Seal what CloudTrail, S3 server access logs or Snowflake's query history say of the archive and the index
    Import(Box<import::Import>),
}

impl AccessCommand {
    pub fn run(&self, global: &Global) -> Result<Status> {
        match self {
            Self::Import(command) => command.run(global),
        }
    }
}
