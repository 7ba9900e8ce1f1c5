//! One night of a pipeline with Audit Envelopes: bronze, silver, a check, and gold from a language model.
//! Then someone edits silver by hand and runs the last job again, which is a break.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use jiff::{ToSpan, tz::TimeZone};
use serde_json::json;
use tickmark_emitter::{EmitOptions, Emitter, ForDataset, InputHash, Registry, SealedRun, Submission};
use tickmark_evidence::{
    Time,
    time::{HOUR, MINUTE},
};
use tickmark_tables::envelope::{self, Envelope, Input};

use super::company::Calendar;
use crate::commands::hash_input::input_hash;

/// In the home. Its files can be dropped on the Lineage page.
pub const FOLDER: &str = "pipeline";
const CONTROL: &str = "CTL-CDE-SWR-009-001";
const SILVER: &str = "silver_driver_risk.csv";
const RISKS: &str = "driver_id,trips,disputed\nD-1041,212,1\nD-1187,96,14\nD-1320,154,0\n";

/// Midnight before it. All of it runs before noon, when the demo seals heads.
pub fn night(calendar: &Calendar) -> Result<Time> {
    Ok(TimeZone::UTC.to_timestamp(calendar.audited_from.saturating_add(40.days()).into())?.into())
}

struct Pipeline<'a> {
    folder: &'a Path,
    emitter: &'a Emitter,
    registry: &'a Registry,
    night: Time,
}

impl Pipeline<'_> {
    fn emit(&self, file: &[u8], inputs: Vec<ForDataset<InputHash>>) -> Result<SealedRun> {
        let output = tickmark_engines::read(file, None)?;
        let (control, environment) = (Some(CONTROL.parse()?), Some("production".into()));
        let options = EmitOptions { control, environment, inputs, ..EmitOptions::default() };
        let submission = Submission { output: Some(&output), options: &options, attached: &[], sent_by: None };
        let plan = submission.plan(self.registry, self.emitter.now())?;
        let sealed = self.emitter.seal(&plan.runs.iter().collect::<Vec<_>>()).pop();
        sealed.context("a file of the demo holds no run")?.map_err(anyhow::Error::msg)
    }

    /// What `envelope seal` and `emit` would do.
    fn job(&self, job: &str, after: i64, inputs: &[&str], (name, content): (&str, &str)) -> Result<SealedRun> {
        let input = |name: &&str| -> Result<Input> {
            Ok(Input { name: Some((*name).into()), hash: envelope::check(&self.folder.join(name))?.content_hash })
        };
        let (inputs, path) = (inputs.iter().map(input).collect::<Result<Vec<_>>>()?, self.folder.join(name));
        let time = self.night.plus(after);
        fs::write(&path, content)?;
        let sealed = envelope::seal(&path, false, |_, output_hash| Envelope {
            job_id: Some(job.into()),
            run_id: Some(format!("{job}-{}", time.second())),
            timestamp_utc: Some(time.to_string()),
            input_hash: Some(envelope::input_hash(&inputs)),
            output_hash: Some(output_hash),
            prompt_version: name.starts_with("gold").then(|| "payout-holds-v3".into()),
            parent_invocation: Some(if after < 6 * HOUR { format!("payout_risk/{job}") } else { "manual".into() }),
            inputs,
            ..Envelope::default()
        })?;
        let file_hash = envelope::check(&path)?.file_hash;
        self.emit(&tickmark_engines::envelope::report(name, &file_hash, &json!(sealed.envelope)), Vec::new())
    }

    fn check(&self, after: i64) -> Result<SealedRun> {
        let value = input_hash(&self.folder.join(SILVER), "driver_id", None)?;
        let check = json!({ "name": "Each driver appears once", "result": "pass", "dataset": SILVER, "numerator": 0, "denominator": 3 });
        let file = json!({
            "tickmark": 1, "engine": "risk_checks.py", "source": "driver_risk_checks",
            "started_at": self.night.plus(after), "checks": [check],
        });
        self.emit(file.to_string().as_bytes(), vec![ForDataset { dataset: None, value }])
    }
}

pub fn seal(home: &Path, emitter: &Emitter, registry: &Registry, night: Time) -> Result<Vec<SealedRun>> {
    let folder = home.join(FOLDER);
    let pipeline = Pipeline { folder: &folder, emitter, registry, night };
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("disputes_export.csv"), "driver,disputes\nd-1041,1\nd-1187,14\n")?;
    fs::write(folder.join("trip_counts.csv"), "driver_id,trips\nD-1041,212\nD-1187,96\nD-1320,154\n")?;
    let bronze = ("bronze_disputes.json", "{\n  \"disputes\": {\"D-1041\": 1, \"D-1187\": 14}\n}\n");
    let gold = (
        "gold_payout_holds.json",
        "{\n  \"holds\": [{\"driver_id\": \"D-1187\", \"reason\": \"14 of 96 trips disputed\"}]\n}\n",
    );
    let mut runs = vec![
        pipeline.job("ingest_disputes", 2 * HOUR, &["disputes_export.csv"], bronze)?,
        pipeline.job("build_driver_risk", 2 * HOUR + 10 * MINUTE, &[bronze.0, "trip_counts.csv"], (SILVER, RISKS))?,
        pipeline.check(2 * HOUR + 15 * MINUTE)?,
        pipeline.job("decide_payout_holds", 2 * HOUR + 20 * MINUTE, &[SILVER], gold)?,
    ];
    fs::write(folder.join(SILVER), RISKS.replace(",14", ",2"))?;
    let rerun = ("gold_rerun.json", "{\n  \"holds\": []\n}\n");
    runs.push(pipeline.job("decide_payout_holds", 9 * HOUR, &[SILVER], rerun)?);
    Ok(runs)
}
