//! The samples that a reader may see, and the drawing, changing and keeping of new ones.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;
use tickmark_archive::{
    locked,
    samples::{self, Samples},
};
use tickmark_evidence::{
    canonical,
    draw::{Draw, Method, Objective, Sample, Standing},
    population::{Item, Population},
    proof::RunObjects,
    statistics::Basis,
};

use crate::{Control, Error, Reader, Result};

/// A proof's page ends with the run that takes it past this many records.
const RECORDS_ON_A_PAGE: u64 = 5000;

/// How the items of one draw are chosen.
pub struct Selection {
    pub method: Method,
    pub seed: String,
    /// It counts only for a method that takes a seed.
    pub size: Size,
    pub listed: Vec<String>,
}

pub enum Size {
    Binomial,
    Finite,
    Own(u64),
    /// With the name of its row.
    Table(u64, &'static str),
}

impl Selection {
    /// With where its size came from, in words.
    fn draw(self, objective: Objective, population: &Population) -> Result<(Draw, String)> {
        population.check_not_empty()?;
        let (size, basis) = match self.size {
            _ if !self.method.is_seeded() => (0, self.method.describe().into()),
            Size::Binomial => (objective.size()?, Basis::Binomial.describe().into()),
            Size::Finite => (objective.finite_size(population.items.len() as u64)?, Basis::Finite.describe().into()),
            Size::Own(size) => (size, Basis::Own.describe().into()),
            Size::Table(size, row) => (size, format!("{}: {}", Basis::Table.describe(), row.to_lowercase())),
        };
        Ok((Draw::new(population, self.method, &self.seed, size, self.listed), basis))
    }
}

/// How many items to test.
#[derive(Serialize)]
pub struct Planned {
    pub objective: Objective,
    pub size: u64,
    pub expected_deviations: u64,
    pub finite_size: Option<u64>,
}

impl Planned {
    pub fn of(objective: Objective, population: Option<u64>) -> Result<Self> {
        let (size, finite_size) = (objective.size()?, population.map(|n| objective.finite_size(n)).transpose()?);
        Ok(Self { objective, size, expected_deviations: objective.expected_deviations(size), finite_size })
    }
}

/// A sample's text and the objects of its runs, damaged or not.
#[derive(Serialize)]
pub struct SampleProof {
    sample: String,
    runs: BTreeMap<u64, SampledRun>,
    /// The items with a rule set or an attachment that is not as sealed.
    altered: Vec<String>,
    next_cursor: Option<String>,
}

#[derive(Serialize)]
struct SampledRun {
    #[serde(flatten)]
    objects: RunObjects,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    held: bool,
}

impl Reader {
    /// Those of the reader's team, whatever her scope.
    fn team_samples(&self) -> Result<Samples> {
        Ok(self.library.archive.team_samples(&self.grant)?)
    }

    pub fn sample(&self, id: &str) -> Result<(Control<'_>, Sample)> {
        let Samples { drawn, damage } = self.team_samples()?;
        let absent = || damage.map_or(Error::NotFound, Error::Damaged);
        let sample = drawn.into_iter().find(|it| it.id == id).ok_or_else(absent)?.sample;
        let control = self.control(&sample.control_id)?;
        if !control.covers(&sample) {
            return Err(Error::NotFound);
        }
        self.note(&control.id, sample.draws.last().map(|draw| draw.period));
        Ok((control, sample))
    }

    /// `sample` need not be kept yet.
    pub fn standing(&self, sample: &Sample) -> Result<Standing> {
        Ok(self.team_samples()?.standing(sample))
    }

    /// The sample is in the trail when this returns.
    pub fn keep_sample(&self, sample: &Sample) -> Result<()> {
        let event = samples::event(sample, self.grant.role, self.credential.clone());
        self.note(&sample.control_id, event.period);
        let mut writers = locked(&self.library.draws);
        let writer =
            writers.entry(samples::label_for(&self.grant)).or_insert_with_key(|it| self.library.trail_writer(it));
        samples::keep(writer, &*self.library.archive.catalog()?, event, sample)
            .map_err(|cause| Error::unavailable("the draw cannot be written to the trail, so it was not made", cause))
    }

    /// `sample` as the reader's own, drawn now, once it is shown that it can be drawn. It is not kept yet.
    fn own(&self, sample: Sample, populations: &[Population]) -> Result<Sample> {
        sample.check(populations)?;
        let (drawn_by, engagement) = (self.grant.subject.clone(), self.grant.engagement.clone());
        Ok(Sample { drawn_by, engagement, drawn_at: self.now(), ..sample })
    }
}

impl Control<'_> {
    fn covers(&self, sample: &Sample) -> bool {
        sample.control_id == self.id
            && sample.draws.iter().all(|draw| {
                let days = draw.period.days(self.view.catalog.settings_at(draw.freeze.catalog_size).fiscal);
                self.allowed.covers(self.schedule.reach(self.schedule.window(days)))
            })
    }

    /// The team's samples of this control, within the reader's periods.
    pub fn samples(&self) -> Result<Samples> {
        let mut samples = self.reader.team_samples()?;
        samples.drawn.retain(|it| self.covers(&it.sample));
        Ok(samples)
    }

    /// One for each of its draws.
    fn populations_of(&self, sample: &Sample) -> Result<Vec<Population>> {
        sample.draws.iter().map(|draw| self.proven_population(draw.period, draw.freeze)).collect()
    }

    /// In the order of the draws, with the replaced ones that still count.
    pub fn sampled_items(&self, sample: &Sample) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for (draw, population) in sample.draws.iter().zip(&self.populations_of(sample)?) {
            items.extend(self.archive().counted(draw, population)?.into_iter().cloned());
        }
        Ok(items)
    }

    pub fn draw(&self, population: &Population, selection: Selection, objective: Objective) -> Result<Sample> {
        let (draw, size_basis) = selection.draw(objective, population)?;
        let sample = Sample {
            control_id: self.id.clone(),
            draws: vec![draw],
            objective,
            size_basis,
            drawn_by: String::new(),
            drawn_at: self.now,
            engagement: None,
            follows: None,
        };
        self.reader.own(sample, std::slice::from_ref(population))
    }

    /// The start of a change to `old`, with its populations.
    fn following(&self, old: &Sample) -> Result<(Sample, Vec<Population>)> {
        if let Some(newer) = self.reader.standing(old)?.superseded_by.first() {
            return Err(Error::Invalid(format!("this sample is superseded by {newer}; open that one and change it")));
        }
        Ok((Sample { follows: Some(old.id()), ..old.clone() }, self.populations_of(old)?))
    }

    /// Extends the `nth` draw, counted from 1; or else the last.
    pub fn extend(&self, old: &Sample, nth: Option<u64>, by: u64) -> Result<Sample> {
        let ((mut sample, populations), draws) = (self.following(old)?, old.draws.len());
        let nth = nth.unwrap_or(draws as u64);
        let draw = usize::try_from(nth).ok().and_then(|nth| sample.draws.get_mut(nth.checked_sub(1)?));
        let absent = || Error::Invalid(format!("there is no draw {nth}; give a number from 1 to {draws}"));
        draw.ok_or_else(absent)?.extend(by)?;
        sample.note_extension(by);
        self.reader.own(sample, &populations)
    }

    pub fn replace(&self, old: &Sample, item: &str, reason: &str) -> Result<Sample> {
        let (mut sample, populations) = self.following(old)?;
        let at = populations.iter().position(|population| population.item(item).is_some()).unwrap_or_default();
        if let Some(draw) = sample.draws.get_mut(at) {
            draw.replace(item, reason);
        }
        let sample = self.reader.own(sample, &populations)?;
        if let Some((population, item)) = populations.iter().find_map(|it| Some((it, it.item(item)?))) {
            let why = match item.deviation() {
                None => self.archive().is_altered(population, item)?.then_some("not authentic"),
                why => why,
            };
            if let Some(why) = why {
                return Err(Error::Invalid(format!(
                    "{} is a proposed deviation ({why}), so it stays in the sample as a deviation; \
                     to test more items, extend the sample",
                    item.id
                )));
            }
        }
        Ok(sample)
    }

    /// The objective stays, as one workpaper has one conclusion.
    pub fn roll_forward(&self, old: &Sample, population: Population, selection: Selection) -> Result<Sample> {
        let (mut sample, mut populations) = self.following(old)?;
        let (draw, basis) = selection.draw(old.objective, &population)?;
        sample.roll_forward(draw, &basis);
        populations.push(population);
        self.reader.own(sample, &populations)
    }

    /// One page, from the run at entry `from` on.
    pub fn sample_proof(&self, sample: &Sample, from: u64) -> Result<SampleProof> {
        let (archive, mut runs, mut altered) = (self.archive(), BTreeMap::new(), Vec::new());
        for draw in &sample.draws {
            let population = self.population(draw.period, draw.freeze)?.population;
            let mut items = draw.select(&population).unwrap_or_default();
            items.extend(draw.taken_out(&population));
            runs.extend(items.iter().flat_map(|it| population.runs_of(&it.runs)).map(|run| (run.index, run.clone())));
            // The worksheet does not vouch for these files, so one that cannot be read takes nothing from it.
            let is_altered = |item: &&Item| from == 0 && archive.has_altered_file(&population, item).unwrap_or(false);
            altered.par_extend(items.into_par_iter().filter(is_altered).map(|item| item.id.clone()));
        }
        let (mut rest, mut page, mut records) = (runs.range(from..), Vec::new(), 0);
        while records < RECORDS_ON_A_PAGE
            && let Some((_, run)) = rest.next()
        {
            records += run.body.counts.total();
            page.push(run);
        }
        let runs = page.into_par_iter().map(|run| {
            let objects = archive.run_objects(&run.body, |_| true);
            (run.index, SampledRun { objects, held: archive.is_held_past_date(run) })
        });
        let next_cursor = rest.next().map(|(entry, _)| entry.to_string());
        Ok(SampleProof { sample: canonical::to_string(sample), runs: runs.collect(), altered, next_cursor })
    }
}
