//! `access`: who read the evidence.

pub mod import;
mod report;
mod summary;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum AccessCommand {
    /// Seal what CloudTrail, S3 server access logs or Snowflake's query history say of the archive and the index
    Import(Box<import::Import>),
    /// The audit committee's report for a period, frozen at a checkpoint
    Report(report::AccessReport),
}
