//! `access report`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use tickmark_app::report::sheets;
use tickmark_audit::{CheckpointId, Library, report::Report};
use tickmark_evidence::{
    Digest, LogName,
    access::{Access, Role},
    action::Action,
    period::Period,
    words::number,
};

use crate::{Status, cli::Global, commands::read_checkpoint, home::write_durably, terminal};

/// A command knows nobody's name.
const OPERATOR: &str = "the operator (command line)";

#[derive(Args)]
pub struct AccessReport {
    /// When the access took place, in UTC
    #[arg(long)]
    period: Period,
    /// A file with a checkpoint of the catalog, which always gives the same report [default: seal a fresh one]
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<String>,
    /// Write the whole report as a workbook
    #[arg(long, value_name = "FILE")]
    xlsx: Option<PathBuf>,
    /// Write one of the workbook's tables as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// That table, by its sheet's name
    #[arg(long, default_value = "events", requires = "csv")]
    table: String,
}

impl AccessReport {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        let emitter = home.emitter();
        let checkpoint = match &self.checkpoint {
            Some(given) => read_checkpoint(given)?,
            None => emitter.seal_witnessed_heads().inspect(tickmark_archive::witness::Round::log)?.checkpoint,
        };
        ensure!(
            checkpoint.origin == emitter.archive().catalog()?.origin(&LogName::Catalog),
            "the checkpoint is of {}; give one of this archive's catalog, as `tickmark checkpoint` prints it",
            checkpoint.origin
        );
        let (library, id) = (Library::new(home.sources()), CheckpointId(checkpoint.head));
        let report = library.operator(OPERATOR).pinned(id)?.report(Some(self.period))?;
        self.record(&library, id)?;
        if let Some(path) = &self.xlsx {
            write_durably(path, &sheets::workbook(&report)?)?;
        }
        if let Some(path) = &self.csv {
            write_durably(path, sheets::csv(&report, &self.table)?.as_bytes())?;
        }
        global.report(&report, || print(&report))?;
        let is_refused = report.witnesses.alarms().next().is_some();
        let has_findings =
            is_refused || !report.damage.is_empty() || report.verification.is_some_and(|it| it.findings > 0);
        Ok(if has_findings { Status::Findings } else { Status::Done })
    }

    /// Reading the trail is recorded here too.
    fn record(&self, library: &Library, id: CheckpointId) -> Result<()> {
        let event = Access {
            at: library.now(),
            subject: OPERATOR.into(),
            role: Role::Admin,
            credential: String::new(),
            engagement: None,
            action: "access report".into(),
            did: Some(Action::OpenedReport.name().into()),
            control_id: None,
            period: Some(self.period),
            status: 200,
            item: Digest::default(),
        };
        Ok(library.record_now(event, &format!("/report?period={}&checkpoint={id}", self.period))?)
    }
}

fn section<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) {
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        say!("");
        terminal::table(header, rows);
    }
}

fn print(report: &Report) {
    for (label, value) in sheets::summary(report) {
        say!("{label:<26}{}", value.to_string().replace('\n', &format!("\n{:26}", "")));
    }
    let people = report.access.people.iter().map(|it| {
        let under = it.engagement.clone().unwrap_or(it.role.to_string());
        [it.subject.clone(), under, it.first.to_string(), it.last.to_string(), number(it.tally.requests)]
    });
    section(["WHO CAME", "ENGAGEMENT OR ROLE", "FIRST", "LAST", "REQUESTS"], people);
    let covered = report.access.covered.iter().map(|it| {
        [it.control_id.to_string(), it.populations.join(", "), number(it.tally.draws), number(it.tally.opened)]
    });
    section(["AUDITORS COVERED", "POPULATIONS", "SAMPLES", "RUNS AND RECORDS"], covered);
    let grants = report.grants.iter().filter(|it| !it.remarks().is_empty());
    let grants = grants.map(|it| {
        let under = it.engagement.clone().or(it.credential.clone()).unwrap_or_default();
        [it.subject.clone(), under, it.remarks().join(", ")]
    });
    section(["GRANT TO LOOK AT", "ENGAGEMENT OR ID", "WHY"], grants);
    let added = report.engagements.iter().flat_map(|of| of.additions.iter().map(move |it| (of, it))).map(|(of, it)| {
        let approver =
            it.approved_by.clone().unwrap_or(if it.joined_at.is_some() { "not needed" } else { "nobody" }.into());
        [it.person.clone(), of.name.clone(), it.added_at.to_string(), it.added_by.clone(), approver]
    });
    section(["ADDED", "ENGAGEMENT", "AT", "BY", "APPROVED BY"], added);
    let controls = report.controls.iter().map(|it| {
        let sign_offs: Vec<_> = it.sign_offs.iter().map(|it| format!("{}: {}", it.quarter, it.words())).collect();
        let oldest = it.incidents.first().map(|it| format!(", the oldest {} days", it.age_days)).unwrap_or_default();
        let incidents = if it.damaged { "unreadable".into() } else { format!("{}{oldest}", it.incidents.len()) };
        [it.control_id.to_string(), sign_offs.join("; "), incidents]
    });
    section(["CONTROL", "SIGN-OFF", "UNRESOLVED INCIDENTS"], controls);
    let direct = report.direct_access.iter().flat_map(|it| &it.visitors);
    let direct = direct.map(|it| {
        [it.who.clone(), it.target.clone(), number(it.reads), number(it.writes), number(it.refused), it.remark().into()]
    });
    section(["DIRECT ACCESS BY", "WHERE", "READS", "WRITES", "REFUSED", "REMARK"], direct);
    let witnesses =
        report.witnesses.events().into_iter().map(|(at, key, what)| [key.name().into(), at.to_string(), what]);
    section(["WITNESS", "AT", "WHAT HAPPENED"], witnesses);
    say!("\nThe checkpoint for the minutes:\n");
    say!("{}", report.checkpoint.to_string().trim_end());
}
