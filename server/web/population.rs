//! A population within a caller's scope.

use tickmark_archive::Populated;
use tickmark_evidence::{
    Time,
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
        self.population_by(control, period, freeze, Time::MIN)
    }

    pub(super) fn population_by(
        &self,
        control: &Control,
        period: Period,
        freeze: Freeze,
        now: Time,
    ) -> Result<Populated> {
        let schedule = control.view.log.schedule_at(freeze.head.size)?;
        let window = schedule.window(period.days(control.view.catalog.settings_at(freeze.catalog_size).fiscal));
        if let Some(granted) = self.caller.credential.period.filter(|_| !control.allowed.covers(schedule.reach(window)))
        {
            return Err(Problem {
                detail: format!("your access covers {granted}; choose a period within it"),
                ..Problem::not_found()
            });
        }
        self.portal.archive.population_by(&control.view, &control.id, period, freeze, now).map_err(
            |error| match error {
                tickmark_archive::Error::Invalid(why) => why.into(),
                error => Problem::from(error),
            },
        )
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
        Ok(self.portal.archive.prove(&control.view, &read, control.allowed, &[])?)
    }
}
