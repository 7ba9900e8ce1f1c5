//! `adopt`.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use tickmark_archive::verify::{Kind, Report};
use tickmark_emitter::{Adopted, unregistered_warning};
use tickmark_evidence::{
    ControlId,
    words::{count, number},
};

use super::verify::print_doubts;
use crate::{Status, cli::Global, terminal};

#[derive(Args)]
pub struct Adopt {
    /// Adopt only this control's records
    #[arg(long, value_name = "ID")]
    control: Option<ControlId>,
    /// Check everything and say what would be sealed, but seal nothing
    #[arg(long)]
    dry_run: bool,
}

impl Adopt {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        let existing =
            home.existing()?.context("tickmark.toml names no archive to adopt; fill in its [existing] table")?;
        let (bar, sealed) = (terminal::progress(None, "records checked{msg}"), AtomicU64::new(0));
        let count_sealed =
            |n| bar.set_message(format!(", {} sealed", number(sealed.fetch_add(n, Ordering::Relaxed) + n)));
        let adopted =
            home.emitter().adopt(&existing, self.control.as_ref(), self.dry_run, [&|n| bar.inc(n), &count_sealed]);
        bar.finish_and_clear();
        let (controls, report) =
            adopted.context("the adoption stopped; what it sealed stays, and running it again takes up the rest")?;
        let of = self.control.as_ref().map(|id| format!(" of {id}")).unwrap_or_default();
        let checked = report.existing_records;
        ensure!(checked > 0, "the existing archive holds no record{of}; check [existing] in tickmark.toml");
        let sum = |of: fn(&Adopted) -> u64| controls.iter().map(of).sum::<u64>();
        let [runs, records, before, held] =
            [sum(|it| it.runs), sum(|it| it.records), sum(|it| it.adopted_before), sum(|it| it.held_back)];
        let summary = json!({
            "dry_run": self.dry_run, "checked": checked, "runs": runs, "records": records,
            "adopted_before": before, "held_back": held, "controls": controls,
            "findings": report.findings, "unchecked": report.unchecked,
        });
        global.report(&summary, || {
            print_doubts(&report);
            print_controls(&controls);
            let verb = if self.dry_run { "Would adopt" } else { "Adopted" };
            say!("{verb} {} in {}, of {} checked.", count(records, "record"), count(runs, "run"), number(checked));
            self.print_next_steps(&report, records, held);
        })?;
        Ok(Status::of(!report.findings.is_empty(), !report.unchecked.is_empty()))
    }

    fn print_next_steps(&self, report: &Report, records: u64, held: u64) {
        if held > 0 {
            say!(
                "Held back {}: their run or slot has a record in doubt, or is under 30 minutes old. \
                 Until a later adoption takes them, their slots read as missed.",
                count(held, "genuine record")
            );
        }
        if report.findings.iter().any(|it| it.kind == Kind::ExistingMacInvalid) {
            say!(
                "If all of one key's records fail, check its dates, `serialization` and `hashed` in [[existing.keys]]."
            );
        }
        if self.dry_run {
            say!("Nothing was sealed. What is sealed cannot be erased, and records are not cleaned of row values.");
        } else if records > 0 {
            say!("Their proof dates from now. Run `tickmark checkpoint`, and give its output to your auditors.");
        }
    }
}

fn print_controls(controls: &[Adopted]) {
    let row = |it: &Adopted| {
        let [runs, records, before, held] = [it.runs, it.records, it.adopted_before, it.held_back].map(number);
        [it.control_id.to_string(), runs, records, before, held]
    };
    terminal::table(["CONTROL", "RUNS", "RECORDS", "ADOPTED BEFORE", "HELD BACK"], controls.iter().map(row));
    for it in controls.iter().filter(|it| !it.registered) {
        complain!("warning: {}", unregistered_warning(&it.control_id));
    }
}
