//! `bundle export`.

use std::{io::BufWriter, path::PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::json;
use tickmark_audit::{
    CheckpointId, Error, Reader,
    bundle::{Exported, Order, SampleSize, Sampling},
};
use tickmark_evidence::{ControlId, LogName, period::Period, words::count};

use crate::{Status, assets::verify_html, cli::Global, commands::read_checkpoint, home::fill_durably, terminal};

#[derive(Args)]
pub struct ExportArgs {
    /// 2026-Q3, 2026-09, 2026 or 2026-07-01..2026-09-30
    #[arg(long)]
    period: Period,
    /// May be repeated [default: every control]
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    control: Vec<ControlId>,
    /// Freeze every control at this checkpoint of the catalog [default: each log as it is now]
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<String>,
    /// Also fit this checkpoint, if it is from over 120 days before the period; may be repeated
    #[arg(long, value_name = "CHECKPOINT")]
    against: Vec<String>,
    /// Also draw a sample of each control: any text, chosen after the freeze and new for each period
    #[arg(long, value_name = "S", allow_hyphen_values = true)]
    seed: Option<String>,
    /// How many items of each control, or by_frequency. A control with fewer gives them all
    #[arg(long, value_name = "N")]
    size: Option<SampleSize>,
    #[arg(long, value_name = "F.zip")]
    output: PathBuf,
}

impl ExportArgs {
    fn order(&self, catalog: &str) -> Result<Order> {
        let head_of = |given: &String| {
            let held = read_checkpoint(given)?;
            let advice = "give one of this archive's catalog, as `tickmark checkpoint` prints it";
            ensure!(held.origin == catalog, "the checkpoint is of {}; {advice}", held.origin);
            Ok(held.head)
        };
        Ok(Order {
            period: self.period,
            controls: self.control.clone(),
            checkpoint: self.checkpoint.as_ref().map(head_of).transpose()?.map(CheckpointId),
            sampling: Sampling::of(self.seed.as_deref(), self.size)?,
            catalog_sizes: self.against.iter().map(|it| Ok(head_of(it)?.size)).collect::<Result<_>>()?,
            verifier: Some(verify_html()),
        })
    }

    pub fn run(&self, global: &Global) -> Result<Status> {
        let (home, output) = (global.open()?, self.output.display());
        ensure!(!self.output.is_dir(), "{output} is a folder; give the name of the ZIP to write");
        let order = self.order(&home.archive().catalog()?.origin(&LogName::Catalog))?;
        let (reader, sampling) = (home.reader(Reader::COMMAND_LINE), order.sampling.clone());
        if let Some(id) = self.control.iter().find(|id| matches!(reader.control(id), Err(Error::NotFound))) {
            bail!("the archive has no control {id}; `tickmark controls list` shows them");
        }
        let export = reader.export(order)?;
        let bar = terminal::progress(Some(export.controls() as u64), "controls");
        let written = fill_durably(&self.output, |file| Ok(export.write(BufWriter::new(file), || bar.inc(1))?));
        bar.finish_and_clear();
        let controls = written?;
        let report =
            json!({ "output": output.to_string(), "period": self.period, "sampling": sampling, "controls": controls });
        global.report(&report, || self.print(&controls))?;
        let is_whole = controls.iter().all(|it| it.listed.damaged.is_none() && it.altered.is_empty());
        if !is_whole {
            complain!(
                "warning: some evidence is not as sealed; the export says so, and `tickmark verify` lists all that is wrong"
            );
        }
        Ok(if is_whole { Status::Done } else { Status::Findings })
    }

    fn print(&self, controls: &[Exported]) {
        for Exported { listed, altered, items, .. } in controls {
            if let Some(why) = &listed.damaged {
                say!("{} is marked as damaged: {why}", listed.control_id);
            } else if items.is_none() {
                say!("{}: a rule set has expired, so its population cannot be checked", listed.control_id);
            }
            if !altered.is_empty() {
                say!("{}: the files of {} are not as sealed", listed.control_id, count(altered.len() as u64, "entry"));
            }
        }
        let total = |noun, of: fn(&Exported) -> usize| count(controls.iter().map(of).sum::<usize>() as u64, noun);
        say!(
            "{} holds {} of {}: {}, {}, {}.",
            self.output.display(),
            total("control", |_| 1),
            self.period,
            total("item", |it| it.items.unwrap_or_default()),
            total("proposed deviation", |it| it.deviations.as_ref().map_or(0, Vec::len)),
            total("sampled item", |it| it.listed.sample.len())
        );
        if controls.iter().any(|it| it.provisional) {
            say!(
                "Provisional, for {}: the period and its grace had not ended at the freeze. `tickmark checkpoint` brings that time up to now.",
                total("control", |it| it.provisional.into())
            );
        }
    }
}
