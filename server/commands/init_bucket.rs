//! `init --archive`: what a bucket makes irreversible, and the consent to it.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use clap::Args;
use jiff::tz::TimeZone;
use tickmark_archive::{
    Clock,
    store::{S3Settings, s3::BucketUrl},
};
use tickmark_evidence::{
    catalog::Settings,
    retention::{LockMode, horizon_after},
};

use crate::home::open_bucket;

#[derive(Args)]
pub struct BucketArgs {
    /// Keep the archive in this bucket, which needs Object Lock, and not in a folder
    #[arg(long, value_name = "s3://BUCKET")]
    archive: Option<BucketUrl>,
    /// Encrypt each object with this KMS key (SSE-KMS), and not as the bucket does by default
    #[arg(long, value_name = "KEY", requires = "archive")]
    sse_key: Option<String>,
    /// The kind of lock, for good. Administrators can lift governance locks, and every page says so [default: compliance]
    #[arg(long, value_name = "MODE", requires = "archive", value_parser = ["compliance", "governance"])]
    lock_mode: Option<String>,
}

impl BucketArgs {
    /// `None` for the default.
    pub fn lock_mode(&self) -> Option<LockMode> {
        (self.lock_mode.as_deref() == Some("governance")).then_some(LockMode::Governance)
    }

    /// The bucket's settings, if one is named, can take an archive, and has the user's consent. Changes nothing.
    pub fn agreed(&self, settings: &Settings, yes: bool) -> Result<Option<S3Settings>> {
        let Some(url) = &self.archive else { return Ok(None) };
        let archive =
            S3Settings { kms_key: self.sse_key.clone(), lock_mode: self.lock_mode(), ..S3Settings::new(url.clone()) };
        let bucket = open_bucket(&archive)?;
        bucket.check_unused()?;
        bucket.check_long_enough(settings)?;
        let (years, mode) = (settings.retention_years, settings.retention.mode());
        let until = horizon_after(settings.kept_until(Clock::default().now(), years)).date_in(&TimeZone::UTC);
        complain!("This cannot be undone:");
        complain!("- All that is sealed in {url} is locked in {mode} mode for at least {years} years.");
        complain!("  The first objects are written now, and stay until {until}.");
        if self.lock_mode().is_some() {
            complain!("- The mode is sealed, and every page tells auditors: {}", tickmark_app::GOVERNANCE);
        } else {
            complain!("- Nobody can delete a locked object or shorten its lock, not even the account's root user.");
            complain!("  That holds for test runs, mistakes and personal data too, and storage is billed throughout.");
        }
        complain!("- The bucket cannot be deleted until its last lock ends, and cannot take another archive.");
        if let Some(key) = &self.sse_key {
            complain!("- If the key {key} is ever deleted, the evidence is unreadable for good.");
        }
        if !yes {
            ensure!(io::stdin().is_terminal(), "nothing was changed; to go ahead, run this again with --yes");
            complain!("To go ahead, type the bucket's name:");
            let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
            ensure!(answer.trim() == url.name(), "that is not {}, and nothing was changed", url.name());
        }
        Ok(Some(archive))
    }
}
