//! `verify`, `explain` and `reindex`.

use std::{
    num::NonZeroU64,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::json;
use tickmark_archive::{
    Clock, Error, LogView,
    index::Column,
    store::s3::Fallback,
    verify::{Kind, Options, Part, Report},
};
use tickmark_evidence::{
    ControlId, LogName,
    period::Period,
    words::{count, number},
};

use super::{AGAINST_ADVICE, read_checkpoint};
use crate::{Status, cli::Global, home::Home, terminal};

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    extent: Extent,
    /// Exit with 0 if every finding has a sealed explanation
    #[arg(long)]
    accept_explained: bool,
    /// Seal the outcome in the catalog, for the committee's report, and for the health page
    #[arg(long, conflicts_with_all = ["control", "part", "period"])]
    seal: bool,
}

#[derive(Args)]
struct Extent {
    /// Check only this control, and the catalog
    #[arg(long, value_name = "ID")]
    control: Option<ControlId>,
    /// Check only one share of the controls, so that N machines check them all
    #[arg(long, value_name = "K/N", conflicts_with = "control")]
    part: Option<Part>,
    /// Check only this period's records; logs are always checked whole
    #[arg(long)]
    period: Option<Period>,
    /// A file with a checkpoint kept elsewhere, which the archive must extend; may be repeated
    #[arg(long, value_name = "CHECKPOINT")]
    against: Vec<String>,
    /// Where standard error is no terminal, write a line of progress this often
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    progress_every: NonZeroU64,
}

impl Extent {
    fn verify(&self, home: &Home) -> Result<Report> {
        let against = self.against.iter().map(|given| read_checkpoint(given)).collect::<Result<_>>()?;
        let options = Options {
            control: self.control.clone(),
            part: self.part,
            period: self.period,
            against,
            ..Options::default()
        };
        let (archive, existing) = (home.archive_with(Fallback::ObjectsAndListings), home.existing()?);
        let every = Duration::from_secs(self.progress_every.get());
        // Whatever keeps the entries from being counted, the check itself reports.
        let entries = archive.entries_to_verify(&options).ok();
        let mut report = terminal::with_progress(entries, "log entries checked", every, |progress| {
            archive.verify(&*home.index, &options, progress)
        })?;
        if let Some(existing) = &existing {
            terminal::with_progress(None, "records of the existing archive checked", every, |progress| {
                archive.verify_existing(existing, &options, &mut report, progress);
            });
        }
        Ok(report)
    }
}

impl Verify {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let (home, began) = (global.open()?, Clock::default().now());
        let mut report = self.extent.verify(&home)?;
        global.report(&report, || self.print(&report))?;
        if self.seal {
            crate::health::seal_verification(&home, &mut report, began)?;
            complain!("Sealed this outcome in the catalog, and as a run for the health page.");
            super::sinks::try_briefly(&home, Vec::new());
        }
        let has_findings = report.findings.iter().any(|it| !self.accept_explained || it.explanation.is_none());
        Ok(Status::of(has_findings, !report.unchecked.is_empty()))
    }

    fn print(&self, report: &Report) {
        print_doubts(report);
        if report.stamps > 0 {
            say!("note: checked {} on the catalog", count(report.stamps, "time stamp"));
        }
        if report.cosignatures > 0 {
            say!("note: checked {} on the catalog", count(report.cosignatures, "cosignature"));
        }
        report.notes.iter().for_each(|note| say!("note: {note}"));
        if report.existing_records > 0 {
            let records = count(report.existing_records, "record");
            say!("note: also checked {records} of the existing archive, whose completeness is not proven");
        }
        if report.archived > 0 {
            say!("note: {} archived; checked by S3's checksum, not read", count(report.archived, "object"));
        }
        if report.expired > 0 {
            let objects = count(report.expired, "object");
            say!("expired: {objects} gone after the sealed date; not verified, and no finding");
        }
        if report.leftovers > 0 {
            let objects = count(report.leftovers, "object");
            say!("note: no entry names {objects}; a crash leaves such, and they are not evidence:");
            report.leftover_keys.iter().for_each(|key| say!("  {key}"));
        }
        let (records, runs) = (count(report.records, "record"), count(report.runs, "run"));
        let extent = format!("{records}, {runs} and {}", count(report.logs, "log"));
        let Extent { control, part, period, against, .. } = &self.extent;
        let only =
            [control.as_ref().map(ToString::to_string), part.map(|it| it.to_string()), period.map(|it| it.to_string())];
        let only = only.into_iter().flatten().collect::<Vec<_>>().join(" in ");
        let extent = if only.is_empty() { extent } else { format!("{extent} (only {only} was checked)") };
        let explained = report.findings.iter().filter(|finding| finding.explanation.is_some()).count();
        match report.findings.len() {
            0 if !report.unchecked.is_empty() => say!("No findings in {extent}, but not everything could be checked."),
            0 if against.is_empty() => {
                say!("Intact: {extent}.");
                say!("{AGAINST_ADVICE}");
            }
            0 => say!("Intact: {extent}. It extends the checkpoint that you gave."),
            findings => {
                say!("{} ({explained} explained) in {extent}.", count(findings as u64, "finding"));
                self.print_next_steps(report);
            }
        }
    }

    fn print_next_steps(&self, report: &Report) {
        let open = || report.findings.iter().filter(|finding| finding.explanation.is_none());
        let is_shadow = |kind| matches!(kind, Kind::NewerVersion | Kind::DeleteMarker);
        if open().any(|finding| is_shadow(finding.kind)) {
            say!(
                "A newer version or a delete marker harms no evidence. Find out who put it, and seal an account of it:"
            );
            say!("  tickmark explain FINDING --by E-MAIL --text TEXT");
        }
        if open().any(|finding| !finding.kind.is_of_the_index() && !is_shadow(finding.kind)) {
            say!("Restore what is damaged from a backup, or seal an account of it:");
            say!("  tickmark explain FINDING --by E-MAIL --text TEXT");
        }
        // The index may be the only witness of what a log has lost.
        if open().next().is_some() && open().all(|finding| finding.kind.is_of_the_index()) {
            say!("Keep this report, then rebuild the index with `tickmark reindex`.");
        }
        if open().next().is_none() && !self.accept_explained {
            say!("With --accept-explained, explained findings do not fail this command.");
        }
    }
}

/// The findings, and what could not be checked.
pub fn print_doubts(report: &Report) {
    for finding in &report.findings {
        say!("{} {}\n  {}\n  finding {}", finding.kind, finding.subject, finding.detail, finding.id);
        if let Some(it) = &finding.explanation {
            say!("  explained by {} at {}: {:?}", it.by, it.sealed_at, it.text);
        }
    }
    for it in &report.unchecked {
        let more = if it.count > 1 { format!(" and {} more", number(it.count - 1)) } else { String::new() };
        say!("could not be checked: {}{more}\n  {}", it.first_subject, it.reason);
    }
}

#[derive(Args)]
pub struct Explain {
    /// The finding's id, or a subject for all its findings, as `verify` prints them
    finding: String,
    /// What happened, and what was done about it
    #[arg(long)]
    text: String,
    /// Who says so
    #[arg(long, value_name = "E-MAIL")]
    by: String,
    #[command(flatten)]
    extent: Extent,
}

impl Explain {
    pub fn run(&self, global: &Global) -> Result<Status> {
        ensure!(!self.text.trim().is_empty() && !self.by.trim().is_empty(), "--text and --by must not be empty");
        let home = global.open()?;
        let mut findings = self.extent.verify(&home)?.findings;
        findings.retain(|finding| [&finding.id, &finding.subject].contains(&&self.finding));
        if findings.is_empty() {
            bail!("there is no finding {:?}; `tickmark verify` prints each one's id", self.finding);
        }
        let emitter = home.emitter();
        findings.iter().try_for_each(|finding| emitter.explain(finding, &self.text, &self.by))?;
        let ids: Vec<_> = findings.iter().map(|finding| finding.id.as_str()).collect();
        global.report(&json!({ "explained": ids }), || {
            say!(
                "Sealed the explanation of {}. It stays listed, and changes no verdict in the browser.",
                ids.join(", ")
            );
        })
    }
}

pub fn reindex(global: &Global) -> Result<Status> {
    let home = global.open()?;
    // Refuses to empty an index that is also an existing archive's.
    home.existing()?;
    let archive = home.archive();
    let controls = archive.controls(&*archive.catalog()?)?;
    let mut damaged = 0;
    for control in &controls {
        let seen = home.index.cursor(control).unwrap_or(0);
        let size = archive.log(LogName::Control(control.clone())).newest_size()?;
        if size < seen {
            complain!(
                "warning: the old index saw {seen} entries of {control}, whose log now has {size}; keep this message, and restore the log from your backup"
            );
            damaged += seen - size;
        }
    }
    home.index.reset()?;
    let (bar, records) = (terminal::progress(Some(controls.len() as u64), "controls"), AtomicU64::new(0));
    let (unread, mut cold) = (AtomicU64::new(0), Vec::new());
    for control in bar.wrap_iter(controls.iter()) {
        let follow = |view: LogView| archive.follow(&*home.index, control, &view.log, Default::default());
        match archive.signed(&LogName::Control(control.clone())).and_then(|view| view.map_or(Ok(0), follow)) {
            Ok(more) => damaged += more,
            Err(Error::Damaged(_)) => damaged += 1,
            Err(error @ Error::Archived(_)) => cold.push(format!("{control} cannot be searched yet: {error}")),
            Err(error) => return Err(error.into()),
        }
    }
    bar.finish_and_clear();
    home.index.scan(Default::default(), &|row| {
        records.fetch_add(1, Ordering::Relaxed);
        unread.fetch_add(row[Column::check_name as usize].is_none().into(), Ordering::Relaxed);
    })?;
    let (records, unread) = (records.into_inner(), unread.into_inner());
    cold.iter().for_each(|why| complain!("warning: {why}"));
    global.report(&json!({ "records": records, "controls": controls.len(), "damaged": damaged, "unread": unread }), || {
        say!("Indexed {} of {}.", count(records, "record"), count(controls.len() as u64, "control"));
        if unread > 0 {
            say!(
                "The index lacks the check, dataset and hashes of {}, in cold storage or lost. Restore them, and reindex.",
                count(unread, "record")
            );
        }
        if damaged > 0 {
            say!("{} could not be read as sealed; `tickmark verify` lists them.", count(damaged, "object"));
        }
    })?;
    Ok(Status::of(damaged > 0, !cold.is_empty()))
}
