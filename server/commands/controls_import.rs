//! `controls import`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use tickmark_evidence::words::count;
use tickmark_tables::registry::{self, Options, Plan};

use super::{emit, read_at_most, read_text};
use crate::{Status, cli::Global, terminal};

#[derive(Args)]
pub struct Import {
    /// A registry or a control matrix: YAML, JSON, CSV or XLSX
    file: PathBuf,
    /// Check the file and say what would be added, changed and retired; seal nothing
    #[arg(long)]
    dry_run: bool,
    /// For rows that have none, such as America/Chicago
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// The first day of new controls whose row has none; by default today
    #[arg(long, value_name = "DATE")]
    effective_from: Option<String>,
    /// Name a column, such as owner=Accountable; `owner=` ignores the usual one
    #[arg(long, value_name = "COLUMN=NAME")]
    map: Vec<String>,
    /// The address of an owner who is given by name alone
    #[arg(long, value_name = "NAME=ADDRESS")]
    owner: Vec<String>,
    /// A text or CSV file with a name and an address on each line
    #[arg(long, value_name = "FILE")]
    owners: Option<PathBuf>,
    /// Read only this sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Vec<String>,
    /// The file is the whole registry: retire each control that it lacks
    #[arg(long)]
    retire_missing: bool,
    /// An engine's results, or a folder of them: show which checks each control would claim
    #[arg(long, value_name = "FILE")]
    checks: Vec<PathBuf>,
}

impl Import {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let emitter = global.open()?.emitter();
        let listed = self.owners.as_deref().map(read_text).transpose()?.unwrap_or_default();
        let options = Options {
            time_zone: self.time_zone.clone(),
            effective_from: self.effective_from.clone(),
            map: self.map.clone(),
            owners: self.owner.iter().cloned().chain(listed.lines().map(String::from)).collect(),
            sheets: self.sheet.clone(),
            retire_missing: self.retire_missing,
        };
        let mut executions = Vec::new();
        for input in emit::evidence_in(&self.checks)? {
            executions.extend(input.read(None)?.into_iter().flat_map(|output| output.executions));
        }
        let bytes = read_at_most(&self.file, registry::MAX_FILE_BYTES as u64)?;
        let plan = emitter.plan_import(&self.file.to_string_lossy(), &bytes, &options, &executions)?;
        plan.remarks.warnings.iter().for_each(|warning| complain!("warning: {warning}"));
        if !self.dry_run {
            emitter.import(&plan)?;
        }
        let mut report = json!(plan);
        report["dry_run"] = self.dry_run.into();
        global.report(&report, || self.print(&plan))
    }

    fn print(&self, plan: &Plan) {
        if !plan.remarks.read_as.is_empty() {
            complain!("read {}", plan.remarks.read_as.join(", "));
        }
        plan.remarks.passed_over.iter().for_each(|line| complain!("passed over {line}"));
        let rows = plan.controls.iter().map(|it| {
            let (zone, from) = (it.definition.time_zone.clone(), it.definition.effective_from.to_string());
            [it.control_id.to_string(), it.word().into(), it.schedule(), zone, from, it.changes.join("; ")]
        });
        let missing = plan.missing.iter().map(|id| [id.as_str(), "not in the file", "", "", "", ""].map(String::from));
        terminal::table(["CONTROL", "STATUS", "FREQUENCY", "TIME ZONE", "FROM", "CHANGES"], rows.chain(missing));
        say!("{}.", plan.summary());
        if plan.controls.iter().any(|it| it.status == registry::Status::Changed) {
            say!("A changed definition governs only slots that start from now on.");
        }
        if !plan.missing.is_empty() {
            let controls = count(plan.missing.len() as u64, "registered control");
            say!("The file lacks {controls}, still due. To have them retired, add --retire-missing.");
        }
        if !self.checks.is_empty() {
            let rows = plan
                .claims
                .iter()
                .map(|it| [it.control_id.as_str(), &it.source, &it.check, &it.dataset, it.why].map(String::from));
            terminal::table(["CONTROL", "SOURCE", "CHECK", "DATASET", "WHY"], rows);
        }
        if self.dry_run {
            say!("Dry run: nothing was sealed.");
        }
    }
}
