//! Adds an existing archive's records to a verification.

use tickmark_evidence::{ControlId, LogName, catalog::Catalog, period::Period, schedule::Schedule, time::Window};

use super::{Options, Report};
use crate::{Archive, Result, existing::Existing, vault::unless_damaged};

impl Archive {
    /// Empty if the control is unregistered.
    pub fn schedule_of(&self, control: &ControlId) -> Result<Schedule> {
        let log = self.log(LogName::Control(control.clone())).snapshot()?;
        Ok(log.map(|(_, log)| log.schedule()).transpose()?.unwrap_or_default())
    }

    /// The slot times that concern `period`. With a damaged log its time zone is unknown, and so are the period's edges.
    pub(super) fn reach_of(&self, control: &ControlId, period: Period, catalog: &Catalog) -> Result<Window> {
        let schedule = unless_damaged(self.schedule_of(control))?;
        Ok(schedule.map_or(Window::ALL, |it| it.reach(it.window(period.days(catalog.settings().fiscal)))))
    }

    /// An existing archive that does not answer is "could not be checked", and hides nothing that `report` holds.
    pub fn verify_existing(
        &self,
        existing: &Existing,
        options: &Options,
        report: &mut Report,
        progress: &(dyn Fn(u64) + Sync),
    ) {
        if options.part.is_some_and(|part| !part.takes(None)) {
            return;
        }
        let window = |control: &ControlId| {
            let Some(period) = options.period else { return Ok(Window::ALL) };
            unless_damaged(self.catalog())?.map_or(Ok(Window::ALL), |catalog| self.reach_of(control, period, &catalog))
        };
        if let Err(error) = existing.survey(options.control.as_ref(), &window, report, progress, &mut |_, _| Ok(())) {
            report.add_unchecked("the existing archive".into(), error.to_string());
        }
        if let Ok(catalog) = self.catalog() {
            report.finish(&catalog.explanations);
        }
    }
}
