//! Writing an export. Each of a few threads holds one control at a time, and its bytes leave as they are made.

use std::{
    io::{Seek, Write},
    num::NonZero,
    sync::Mutex,
    thread,
};

use serde::Serialize;
use tickmark_archive::{Wanted, locked};
use tickmark_evidence::{
    ControlId, LogName, Time,
    period::Period,
    population::{Freeze, Population, PopulationProof, RECENT_HEADS},
    run::Run,
    time::DAY,
};
use zip::ZipWriter;

use super::{Contents, FORMAT, Listed, PROOF, Sampling, folder_of, runs_to_hold};
use crate::{
    CheckpointId, Control, Error, Reader, Result,
    bundle::{
        PRODUCT, UNSEALED,
        writer::{Writer, Zip},
    },
};

/// An auditor takes her first checkpoint when she plans, up to a quarter before the period.
const HEADS_BEFORE: i64 = 120 * DAY;
/// Each holds a control's whole log in memory.
const MAX_THREADS: usize = 4;

pub struct Order {
    pub period: Period,
    /// With none, every control in scope.
    pub controls: Vec<ControlId>,
    /// Freezes every control. Without it, each log is as it is now.
    pub checkpoint: Option<CheckpointId>,
    pub sampling: Option<Sampling>,
    /// Those of the earlier checkpoints that the reader holds.
    pub catalog_sizes: Vec<u64>,
    /// The page, for an export that will be kept. That one also fits checkpoints from before the period.
    pub verifier: Option<String>,
}

/// An order that lies within the reader's scope.
pub struct Export<'a> {
    order: Order,
    made_at: Time,
    /// Each with its freeze, or with its damage.
    controls: Vec<(ControlId, Result<(Control<'a>, Freeze)>)>,
}

/// What was written of one control.
#[derive(Serialize)]
pub struct Exported {
    #[serde(flatten)]
    pub listed: Listed,
    /// `None` if it is damaged or has expired, as are the deviations.
    pub items: Option<usize>,
    pub deviations: Option<Vec<String>>,
    pub provisional: bool,
    /// The entries whose files are not all as sealed.
    pub altered: Vec<u64>,
}

impl Reader {
    /// The controls in scope that were in force or ran in `period`, with their titles. Damage leaves none out.
    pub fn controls_of(&self, period: Period) -> Result<Vec<(ControlId, Option<String>)>> {
        let mut found = Vec::new();
        for (id, control) in self.controls()? {
            match control {
                Ok(control) if control.damage.is_some() || control.was_active(period)? => {
                    let definition = control.schedule.of_period(control.times(period), control.now);
                    found.push((id, definition.map(|it| it.title.clone())));
                }
                Ok(_) => {}
                Err(_) => found.push((id, None)),
            }
        }
        Ok(found)
    }

    /// All that can be refused is refused here, before a byte is written.
    pub fn export(&self, mut order: Order) -> Result<Export<'_>> {
        order.controls.sort();
        order.controls.dedup();
        let mut controls = Vec::new();
        for (id, control) in self.at_one_catalog(&order.controls)? {
            let frozen = control.and_then(|control| {
                control.check_intact()?;
                control.check_granted(order.period)?;
                let freeze = order.checkpoint.map_or(Ok(Some(control.freeze())), |it| control.freeze_in(it))?;
                Ok(freeze.map(|freeze| (control, freeze)))
            });
            match frozen.transpose() {
                None if order.controls.is_empty() => {}
                None => return Err(Error::Invalid(format!("{id} did not exist at that checkpoint; give a later one"))),
                Some(Err(error)) if !error.is_damage() => return Err(error),
                Some(frozen) => controls.push((id, frozen)),
            }
        }
        if controls.is_empty() {
            let why = "there is no control to export; import the registry, or give a later checkpoint";
            return Err(Error::Invalid(why.into()));
        }
        Ok(Export { order, made_at: self.now(), controls })
    }

    /// A verifier takes a proof from an older catalog than the others' for one that was swapped in.
    fn at_one_catalog(&self, named: &[ControlId]) -> Result<Vec<(ControlId, Result<Control<'_>>)>> {
        loop {
            // Read first, so that it pins nothing that the logs, as read, lack.
            let catalog = self.library.archive.catalog()?;
            let mut controls = match named {
                [] => self.controls()?,
                named => named.iter().map(|id| (id.clone(), self.control(id))).collect(),
            };
            if catalog.keys() == self.library.archive.catalog()?.keys() {
                controls.iter_mut().flat_map(|(_, it)| it).for_each(|it| it.view.catalog = catalog.clone());
                return Ok(controls);
            }
        }
    }
}

impl Control<'_> {
    fn check_granted(&self, period: Period) -> Result<()> {
        let is_granted = self.allowed.covers(self.schedule.reach(self.times(period)));
        let granted = self.reader.grant.period.filter(|_| !is_granted);
        granted.map_or(Ok(()), |it| Err(Error::PeriodNotGranted(it.to_string())))
    }

    fn was_active(&self, period: Period) -> Result<bool> {
        self.check_granted(period)?;
        let window = self.times(period);
        if self.schedule.applies_in(window) {
            return Ok(true);
        }
        let runs = self.view.log.concerning::<Run>(window)?;
        Ok(runs.damage.is_some() || !runs.bodies.is_empty())
    }

    /// `None` if the log did not exist yet.
    fn freeze_in(&self, CheckpointId(head): CheckpointId) -> Result<Option<Freeze>> {
        let catalog = &self.view.catalog;
        let pin = catalog.last_pin_at(head).map_err(Error::of_request)?;
        let pinned = self.archive().pinned(catalog, &LogName::Control(self.id.clone()), pin)?;
        Ok(pinned.map(|pinned| Freeze { head: pinned, catalog_size: head.size }))
    }

    /// With no population if a rule set has expired.
    fn prove_for(&self, order: &Order, freeze: Freeze) -> Result<(Option<Population>, PopulationProof)> {
        let (population, mut proof) = match self.prove(order.period, freeze, &[]) {
            Err(error) if error.is_expiry() => {
                let proof = self.archive().expired_proof(&self.view, &self.id, order.period, freeze, self.allowed)?;
                return Ok((None, proof));
            }
            proven => proven?,
        };
        let catalog = &self.view.catalog;
        let mut heads =
            catalog.last_pins(&Wanted { catalog_sizes: order.catalog_sizes.clone(), log_sizes: Vec::new() });
        if order.verifier.is_some() {
            let (start, date) = (population.window.start, |index: &u64| catalog.dates[*index as usize]);
            let earlier = catalog.pins.iter().rev().map(|(index, _)| *index).skip_while(|it| start <= date(it));
            heads.extend(earlier.take_while(|it| start.plus(-HEADS_BEFORE) <= date(it)).take(RECENT_HEADS));
        }
        self.archive().open_heads(&self.view, &mut proof, &Vec::from_iter(heads))?;
        Ok((Some(population), proof))
    }
}

impl Export<'_> {
    pub fn controls(&self) -> usize {
        self.controls.len()
    }

    /// `bundle.json` comes last, so that what an error leaves is no bundle.
    pub fn write(self, to: impl Write + Send, on_each: impl Fn() + Sync) -> Result<Vec<Exported>> {
        let zip = Zip::new(ZipWriter::new_stream(to), self.made_at);
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS).min(self.controls());
        let (waiting, done) = (Mutex::new(self.controls.iter()), Mutex::new(Vec::new()));
        let next = || locked(&waiting).next();
        // Not rayon's threads: these wait for a slow download, and every page needs those.
        thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| {
                    while let Some((id, frozen)) = next() {
                        let written = self.control(&zip, id, frozen);
                        if written.is_err() {
                            *locked(&waiting) = [].iter();
                        }
                        locked(&done).push(written);
                        on_each();
                    }
                });
            }
        });
        let mut done = locked(&done).drain(..).collect::<Result<Vec<_>>>()?;
        done.sort_by(|a, b| a.listed.control_id.cmp(&b.listed.control_id));

        let (Order { period, sampling, verifier, .. }, [readme, .., page]) = (self.order, UNSEALED);
        zip.file(readme, include_str!("README.txt").replace('\n', "\r\n").as_bytes())?;
        verifier.iter().try_for_each(|it| zip.file(page, it.as_bytes()))?;
        let (product, made_at) = (PRODUCT.into(), self.made_at);
        let controls = done.iter().map(|it| it.listed.clone()).collect();
        zip.contents(&Contents { tickmark_bundle: FORMAT, product, made_at, period, sampling, controls })?;
        zip.finish().map(|()| done)
    }

    fn control<W: Write + Seek>(
        &self,
        zip: &Zip<W>,
        id: &ControlId,
        frozen: &Result<(Control<'_>, Freeze)>,
    ) -> Result<Exported> {
        let freeze = frozen.as_ref().ok().map(|(_, freeze)| *freeze);
        let listed = Listed { control_id: id.clone(), freeze, sample: Vec::new(), damaged: None };
        let unproven =
            |listed| Ok(Exported { listed, items: None, deviations: None, provisional: false, altered: Vec::new() });
        let proven = frozen.as_ref().map_err(Error::clone);
        let (control, (population, proof)) = match proven.and_then(|(it, at)| Ok((it, it.prove_for(&self.order, *at)?)))
        {
            Err(error) if error.is_damage() => {
                return unproven(Listed { freeze: None, damaged: Some(error.detail()), ..listed });
            }
            proven => proven?,
        };
        let folder = folder_of(id);
        zip.json(&format!("{folder}{PROOF}"), &proof)?;
        drop(proof);
        let Some(population) = population else { return unproven(listed) };
        let sample = self.order.sampling.as_ref().map_or(Ok(Vec::new()), |it| it.draw(&population))?;
        let mut writer = Writer::new(control.archive(), zip, &folder);
        runs_to_hold(&population, &sample).into_iter().try_for_each(|run| writer.run(run))?;
        population.follow_ups.iter().try_for_each(|it| writer.follow_up(it))?;
        let mut altered: Vec<_> = writer.altered.into_iter().filter_map(|(entry, is)| is.then_some(entry)).collect();
        altered.sort_unstable();
        let sample = sample.iter().map(|item| item.id.clone()).collect();
        Ok(Exported {
            listed: Listed { sample, ..listed },
            items: Some(population.items.len()),
            deviations: Some(crate::bundle::report::deviations_of(&population).collect()),
            provisional: population.provisional,
            altered,
        })
    }
}
