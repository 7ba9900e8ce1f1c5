//! `restore`.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tickmark_archive::{
    Archive, Error, LogView,
    store::{Want, s3::Thaw},
};
use tickmark_evidence::{
    ControlId, LogName,
    changes::LOOK_BACK,
    draw::Draw,
    follow_up::FollowUp,
    period::Period,
    population::Freeze,
    run::{ObjectRef, Run},
    time::Window,
    words::{count, number},
};

use crate::{Status, cli::Global};

#[derive(Args)]
pub struct Restore {
    /// All that this sample's pages and bundle need; the id is in its address and in the report of its draw
    #[arg(long, value_name = "ID", required_unless_present = "control", conflicts_with_all = ["control", "period"])]
    sample: Option<String>,
    /// All of this control in --period
    #[arg(long, value_name = "ID", requires = "period")]
    control: Option<ControlId>,
    /// 2026-Q3, 2026-09, 2026 or 2026-07-01..2026-09-30
    #[arg(long, requires = "control")]
    period: Option<Period>,
    /// How long the restored copies stay
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=3650))]
    days: u16,
    /// Pay for S3's standard retrieval, up to 12 h, and not for bulk, up to 48 h
    #[arg(long)]
    fast: bool,
}

#[derive(Default)]
struct Needs {
    /// Each key, and its version.
    objects: BTreeSet<(String, Option<String>)>,
    /// Whether something that names further objects is archived itself.
    is_partial: bool,
}

impl Needs {
    fn add(&mut self, object: &ObjectRef) {
        self.objects.insert((object.key.clone(), object.version.clone()));
    }

    fn unless_archived<T>(&mut self, read: Result<T, Error>) -> Result<Option<T>> {
        if let Err(Error::Archived(key)) = read {
            if !self.objects.iter().any(|(known, _)| *known == key) {
                self.objects.insert((key, None));
            }
            self.is_partial = true;
            return Ok(None);
        }
        Ok(Some(read?))
    }

    /// What the population rests on, and the objects of the draw's items; without a draw, of every run.
    fn gather(&mut self, archive: &Archive, id: &ControlId, period: Period, draw: Option<&Draw>) -> Result<()> {
        let view = archive.signed(&LogName::Control(id.clone()))?;
        let view =
            view.with_context(|| format!("the archive has no control {id}; `tickmark controls list` shows them"))?;
        let freeze = draw.map_or(view.freeze(), |draw| draw.freeze);
        let reach = reach(&view, period, freeze)?;
        // Changes are traced through the rule sets of earlier runs.
        let traced = view.log.concerning::<Run>(Window { start: reach.start.plus(-LOOK_BACK), ..reach });
        let Some(traced) = self.unless_archived(traced)? else { return Ok(()) };
        traced.bodies.iter().for_each(|run| self.add(&run.body.rules));
        let mut runs: Vec<_> = traced.bodies.into_iter().filter(|run| reach.holds(run.body.slot_time())).collect();
        let mut follow_ups = view.log.concerning::<FollowUp>(reach)?.bodies;
        if let Some(draw) = draw {
            let Some(read) = self.unless_archived(archive.population(&view, id, period, freeze))? else {
                return Ok(());
            };
            let mut items = draw.select(&read.population)?;
            items.extend(draw.taken_out(&read.population));
            let entries: BTreeSet<_> = items.iter().flat_map(|it| it.runs.iter().chain(&it.follow_ups)).collect();
            runs.retain(|run| entries.contains(&run.index));
            follow_ups.retain(|it| entries.contains(&it.index));
        }
        follow_ups.iter().filter_map(|it| it.body.attachment.as_ref()).for_each(|it| self.add(&it.object));
        for runs in runs.chunks(RUNS_AT_ONCE) {
            for (run, read) in runs.iter().zip(archive.get_all(runs.iter().map(|run| &run.body.manifest))) {
                self.add(&run.body.manifest);
                // A damaged manifest is a finding of `verify`, and no reason to keep the other runs archived.
                let manifest = self.unless_archived(read)?.flatten().and_then(|it| run.body.open_manifest(&it).ok());
                let Some(manifest) = manifest else { continue };
                manifest.records.iter().for_each(|it| self.add(&it.object));
                manifest.attachments.iter().for_each(|it| self.add(&it.object));
            }
        }
        Ok(())
    }
}

/// Bounds the manifests in memory.
const RUNS_AT_ONCE: usize = 256;

fn reach(view: &LogView, period: Period, freeze: Freeze) -> Result<Window> {
    let schedule = view.log.schedule_at(freeze.head.size)?;
    Ok(schedule.reach(schedule.window(period.days(view.catalog.settings_at(freeze.catalog_size).fiscal))))
}

impl Restore {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        let bucket = home.bucket.as_ref().context("this archive is a folder, so nothing in it is ever archived")?;
        let (archive, mut needs) = (home.archive(), Needs::default());
        if let Some((control, period)) = self.control.as_ref().zip(self.period) {
            needs.gather(&archive, control, period, None)?;
        }
        if let Some(id) = &self.sample {
            // Its page shows the id in capitals.
            let drawn = archive.samples()?.drawn.into_iter().find(|it| it.id.eq_ignore_ascii_case(id));
            let sample = drawn.with_context(|| format!("the trail has no sample {id:?}; check the id"))?.sample;
            for draw in &sample.draws {
                needs.gather(&archive, &sample.control_id, draw.period, Some(draw))?;
            }
        }
        let wanted = needs.objects.iter().map(|(key, it)| Want { key, version: it.as_deref(), sha256: None });
        let states = bucket.restore(&wanted.collect::<Vec<_>>(), self.days, !self.fast)?;
        let [readable, started, under_way, absent] = [Thaw::Readable, Thaw::Started, Thaw::UnderWay, Thaw::Absent]
            .map(|state| states.iter().filter(|it| **it == state).count() as u64);
        let is_waiting = started + under_way > 0 || needs.is_partial;
        let report = json!({
            "objects": states.len(), "readable": readable, "started": started, "under_way": under_way, "absent": absent,
            "partial": needs.is_partial, "ready": !is_waiting && absent == 0,
        });
        global.report(&report, || {
            let ([readable, started, under_way], all) = ([readable, started, under_way].map(number), states.len() as u64);
            say!("{}: {readable} readable, {started} restores started, {under_way} under way.", count(all, "object"));
            if is_waiting {
                let (hours, days) = (if self.fast { 12 } else { 48 }, count(self.days.into(), "day"));
                say!("A restore takes up to {hours} h, and its copy stays for {days}. Run this again to see how far it is.");
            }
            if needs.is_partial {
                say!("That is not all: some of these name further objects. Run this again once they are readable.");
            }
            if absent > 0 {
                say!("The bucket lacks {}; `tickmark verify` says which, and why.", count(absent, "object"));
            }
        })?;
        Ok(if absent > 0 { Status::Findings } else { Status::Done })
    }
}
