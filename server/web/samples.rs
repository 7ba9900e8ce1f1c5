//! The samples that a caller may see, and the keeping of new ones.

use tickmark_archive::{
    locked,
    samples::{self, Samples},
};
use tickmark_evidence::{
    draw::{Sample, Standing},
    population::{Population, PopulationProof},
};

use super::{Call, Control, Problem, Result};

impl Control<'_> {
    fn covers(&self, sample: &Sample) -> bool {
        sample.control_id == self.id
            && sample.draws.iter().all(|draw| {
                let days = draw.period.days(self.view.catalog.settings_at(draw.freeze.catalog_size).fiscal);
                self.allowed.covers(self.schedule.reach(self.schedule.window(days)))
            })
    }
}

impl<'a> Call<'a> {
    /// Those of the caller's team, whatever her scope.
    fn team_samples(&self) -> Result<Samples> {
        let mut samples = self.portal.archive.samples()?;
        samples.drawn.retain(|it| it.access.is_of_team(&self.caller.credential));
        Ok(samples)
    }

    /// The team's samples of this control, within the caller's periods.
    pub fn samples(&self, control: &Control) -> Result<Samples> {
        let mut samples = self.team_samples()?;
        samples.drawn.retain(|it| control.covers(&it.sample));
        Ok(samples)
    }

    /// The sample that the path names.
    pub fn named_sample(&self) -> Result<(Control<'a>, Sample)> {
        let Samples { drawn, damage } = self.team_samples()?;
        let absent = || damage.map_or_else(Problem::not_found, Problem::damaged);
        let sample = drawn.into_iter().find(|it| it.id == self.request.part("sample")).ok_or_else(absent)?.sample;
        let control = self.control(sample.control_id.clone())?;
        if !control.covers(&sample) {
            return Err(Problem::not_found());
        }
        self.note(&control.id, sample.draws.last().map(|draw| draw.period));
        Ok((control, sample))
    }

    /// `sample` need not be kept yet.
    pub fn standing(&self, sample: &Sample) -> Result<Standing> {
        Ok(self.team_samples()?.standing(sample))
    }

    /// One for each of its draws.
    pub fn populations_of(&self, control: &Control, sample: &Sample) -> Result<Vec<(Population, PopulationProof)>> {
        sample.draws.iter().map(|draw| self.proven_population(control, draw.period, draw.freeze)).collect()
    }

    /// The sample is in the trail when this returns.
    pub fn keep_sample(&self, sample: &Sample) -> Result<()> {
        let (credential, catalog) = (&self.caller.credential, self.portal.archive.catalog()?);
        let event = samples::event(sample, credential.role, credential.id());
        self.note(&sample.control_id, event.period);
        samples::keep(&mut locked(&self.portal.draws), &catalog, event, sample)
            .map_err(|cause| Problem::unavailable("the draw cannot be written to the trail, so it was not made", cause))
    }
}
