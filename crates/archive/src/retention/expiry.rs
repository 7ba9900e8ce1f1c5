//! An object that is gone after its run's date has expired, unless it is held. That is no damage, and proves nothing.

use tickmark_evidence::{
    ControlId, LogName, Time,
    entry::Sealed,
    run::{ObjectRef, Run},
    time::Window,
};

use crate::{Archive, Error, Result, vault::unless_damaged};

/// No setting keeps a run for less than a year, so an earlier sealed date excuses nothing.
pub(super) fn kept_until(run: &Sealed<Run>) -> Time {
    run.body.retention_expires.max(run.sealed_at.plus_years(1))
}

/// The run's date, if it has passed by the reader's own time, `now`. This knows nothing of holds.
pub fn past_date(run: &Sealed<Run>, now: Time) -> Option<Time> {
    Some(kept_until(run)).filter(|until| *until < now)
}

/// The legal holds in force on one control: the slot times that each covers, and when it was placed.
pub(crate) struct Holds(Vec<(Window, Time)>);

impl Holds {
    /// When the last of those that cover the run was placed.
    pub fn placed_on(&self, run: &Run) -> Option<Time> {
        self.0.iter().filter(|(window, _)| window.holds(run.slot_time())).map(|(_, placed)| *placed).max()
    }

    pub fn expiry(&self, run: &Sealed<Run>, now: Time) -> Option<Time> {
        past_date(run, now).filter(|_| self.placed_on(&run.body).is_none())
    }
}

impl Archive {
    pub(crate) fn holds_on(&self, control: &ControlId) -> Result<Holds> {
        let read = || {
            let (catalog, mut found) = (self.catalog()?, Vec::new());
            for Sealed { body: hold, sealed_at, .. } in catalog.holds()?.into_values() {
                if hold.released || !(hold.controls.is_empty() || hold.controls.contains(control)) {
                    continue;
                }
                let view = hold.period.map_or(Ok(None), |_| self.signed(&LogName::Control(control.clone())))?;
                found.push((view.map_or(Ok(Window::ALL), |view| view.reach(hold.period))?, sealed_at));
            }
            Ok(Holds(found))
        };
        // Or damage to a hold would excuse the loss of what it held.
        Ok(unless_damaged(read())?.unwrap_or_else(|| Holds(vec![(Window::ALL, Time::MIN)])))
    }

    /// The date since which the run's objects may be gone, if they may.
    pub fn expiry(&self, run: &Sealed<Run>) -> Result<Option<Time>> {
        match past_date(run, self.clock.now()) {
            None => Ok(None),
            Some(_) => Ok(self.holds_on(&run.body.control_id)?.expiry(run, self.clock.now())),
        }
    }

    /// For a reader who knows the dates, and cannot open the holds.
    pub fn is_held_past_date(&self, run: &Sealed<Run>) -> bool {
        past_date(run, self.clock.now()).is_some() && matches!(self.expiry(run), Ok(None))
    }

    /// As [`Archive::get_sealed`], for an object that `run` names.
    pub fn get_of_run(&self, run: &Sealed<Run>, object: &ObjectRef) -> Result<Vec<u8>> {
        let read = self.get_sealed(object);
        if matches!(read, Err(Error::Damaged(_)))
            && let Some(until) = self.expiry(run)?
            && self.get(object)?.is_none()
        {
            return Err(Error::Expired(until));
        }
        read
    }
}
