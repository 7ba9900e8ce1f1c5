//! A population within a caller's scope.

use tickmark_archive::Populated;
use tickmark_evidence::{
    changes::Changes,
    period::Period,
    population::{Freeze, Population, PopulationProof},
};

use super::{Call, Control, Problem, Result};

impl Call<'_> {
    /// The freeze that the query names, or else the log as it is now.
    pub fn freeze(&self, control: &Control) -> Result<Freeze> {
        Ok(self.request.param_as("freeze")?.unwrap_or(control.view.freeze()))
    }

    /// As far as it can be read. A period that reaches past the grant is refused, as a part must not pass for the whole.
    pub fn population(&self, control: &Control, period: Period, freeze: Freeze) -> Result<Populated> {
        let read =
            self.portal.archive.population(&control.view, &control.id, period, freeze).map_err(
                |error| match error {
                    tickmark_archive::Error::Invalid(why) => why.into(),
                    error => Problem::from(error),
                },
            )?;
        let is_in_scope = control.allowed.covers(read.population.schedule.reach(read.population.window));
        match self.caller.credential.period.filter(|_| !is_in_scope) {
            Some(granted) => Err(Problem {
                detail: format!("your access covers {granted}; choose a period within it"),
                ..Problem::not_found()
            }),
            None => Ok(read),
        }
    }

    /// What changed in a population's period, read no further back than the caller's grant.
    pub fn changes(&self, control: &Control, population: &Population) -> Result<Changes> {
        Ok(self.portal.archive.changes(&control.view, population, control.allowed)?)
    }

    /// As a verifier derives it, for all that is concluded from it or leaves the portal.
    pub fn proven_population(
        &self,
        control: &Control,
        period: Period,
        freeze: Freeze,
    ) -> Result<(Population, PopulationProof)> {
        let read = self.population(control, period, freeze)?.intact()?;
        Ok(self.portal.archive.prove(&control.view, &read)?)
    }
}
