//! A population within a reader's scope, and the index's account of it, on which it never rests.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use tickmark_archive::{Populated, Wanted};
use tickmark_evidence::{
    Time,
    checkpoint::Checkpoint,
    period::Period,
    population::{Freeze, Population, PopulationProof},
    words::{count, utc},
};

use crate::{Control, Error, Result};

#[derive(Serialize)]
pub struct Reconciled {
    #[serde(flatten)]
    pub population: Population,
    pub index: Option<IndexTotals>,
}

#[derive(Default, Serialize)]
pub struct IndexTotals {
    pub runs: u64,
    pub records: u64,
    /// Runs that the index has not come to yet.
    pub waiting: u64,
    /// Each entry on which it disagrees with the log, with its number of rows.
    pub differences: Vec<(u64, u64)>,
}

impl IndexTotals {
    /// `rows` counts the index's rows by entry; it had taken in the entries below `cursor`.
    fn compare(population: &Population, rows: &HashMap<u64, u64>, cursor: u64) -> Self {
        let mut totals = Self { runs: rows.len() as u64, records: rows.values().sum(), ..Self::default() };
        for entry in rows.keys().chain(population.runs.keys()).collect::<BTreeSet<_>>() {
            let sealed = population.runs.get(entry).map_or(0, |run| run.body.counts.total());
            match rows.get(entry).copied().unwrap_or_default() {
                found if found == sealed => {}
                0 if *entry >= cursor => totals.waiting += 1,
                found => totals.differences.push((*entry, found)),
            }
        }
        totals
    }

    pub fn disagreement(&self) -> Option<String> {
        let runs = count(self.differences.len() as u64, "run");
        (!self.differences.is_empty()).then(|| format!("The index disagrees with the log on {runs}."))
    }
}

impl Control<'_> {
    /// The log as it is now.
    pub fn freeze(&self) -> Freeze {
        self.view.freeze()
    }

    /// The log as it was at a checkpoint of the catalog, or of its own.
    pub fn freeze_at(&self, held: &Checkpoint) -> Result<Freeze> {
        self.archive().freeze_at(&self.view, held).map_err(Error::of_request)
    }

    /// As far as it can be read. A period that reaches past the grant is refused, as a part must not pass for the whole.
    pub fn population(&self, period: Period, freeze: Freeze) -> Result<Populated> {
        self.population_by(period, freeze, Time::MIN)
    }

    /// By the clock, so that a control that has stopped shows its gap before anything else is sealed.
    pub fn population_now(&self, period: Period) -> Result<Populated> {
        self.population_by(period, self.freeze(), self.now)
    }

    fn population_by(&self, period: Period, freeze: Freeze, now: Time) -> Result<Populated> {
        let schedule = self.view.log.schedule_at(freeze.head.size)?;
        let window = schedule.window(period.days(self.view.catalog.settings_at(freeze.catalog_size).fiscal));
        if let Some(granted) = self.reader.grant.period.filter(|_| !self.allowed.covers(schedule.reach(window))) {
            return Err(Error::PeriodNotGranted(granted.to_string()));
        }
        self.archive().population_by(&self.view, &self.id, period, freeze, now).map_err(Error::of_request)
    }

    /// An error if any of it is damaged.
    pub fn whole_population(&self, period: Period, freeze: Freeze) -> Result<Population> {
        Ok(self.population(period, freeze)?.intact()?)
    }

    pub fn whole_population_now(&self, period: Period) -> Result<Population> {
        Ok(self.population_now(period)?.intact()?)
    }

    /// As a verifier that holds these checkpoints derives it, for all that is concluded from it or leaves the portal.
    pub fn prove(&self, period: Period, freeze: Freeze, held: &[Checkpoint]) -> Result<(Population, PopulationProof)> {
        Ok(self.archive().prove(&self.view, &self.whole_population(period, freeze)?, self.allowed, held)?)
    }

    pub fn proven_population(&self, period: Period, freeze: Freeze) -> Result<Population> {
        Ok(self.prove(period, freeze, &[])?.0)
    }

    /// Damage is handed on, so that the verifier can say exactly what is missing.
    pub fn population_proof(&self, period: Period, freeze: Freeze, wanted: &Wanted) -> Result<PopulationProof> {
        let read = self.population(period, freeze)?;
        Ok(self.archive().population_proof(&self.view, &read.population, self.allowed, wanted)?)
    }

    /// Without totals if the index does not answer.
    pub fn reconcile(&self, population: Population) -> Reconciled {
        let read = || -> tickmark_archive::Result<_> {
            let index = self.reader.index();
            let cursor = index.cursor(&self.id)?;
            let mut rows = index.counts(&self.id, population.schedule.own_times(population.window))?;
            // A run that was sealed and indexed since the log was read is no difference.
            let newer = self.view.log.size()..index.cursor(&self.id)?;
            rows.retain(|entry, _| !newer.contains(entry));
            Ok(IndexTotals::compare(&population, &rows, cursor))
        };
        Reconciled { index: read().inspect_err(|error| tracing::warn!("{error}")).ok(), population }
    }
}

/// What "complete" does not show, if some of the population's runs were adopted.
pub fn adoption_caveat(population: &Population) -> Option<String> {
    let runs = population.items.iter().flat_map(|item| population.runs_of(&item.runs));
    let times: Vec<_> = runs.filter(|run| run.body.adopted).map(|run| run.sealed_at).collect();
    Some(format!(
        "Adopted from an existing archive: {}, the last at {}. Their proof dates from the adoption: it does not show that \
         nothing was changed or left out before.",
        count(times.len() as u64, "run"),
        utc(*times.iter().max()?)
    ))
}
