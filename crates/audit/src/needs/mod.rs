//! What needs a control's owner, without reading two years of its log each time.
//!
//! A whole reading is kept in memory, and later only its last days are read again. It is used only while the signed log
//! extends the one that was read, by nothing about the earlier days but answers. Any doubt ends in a whole reading.

mod reading;
mod rules;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use reading::Reading;
use tickmark_archive::locked;
use tickmark_evidence::{
    ControlId, Time, entry::Sealed, incident::Incident, merkle::Head, period::Period, population::Population, run::Run,
    time::Window,
};

use crate::{
    Control, Result,
    changes::Unauthorized,
    corrections::{Guess, Misfit, Stray},
    incidents::IncidentRow,
};

pub struct Needs {
    pub control_id: ControlId,
    period: Period,
    /// The incidents that are not resolved, in the order of their starts.
    pub open: Vec<Incident>,
    /// Those of their first items.
    runs: BTreeMap<u64, Sealed<Run>>,
    pub unauthorized: Vec<Unauthorized>,
    guesses: Vec<Guess>,
}

#[derive(Clone)]
struct Kept {
    reading: Arc<Reading>,
    /// The log as `needs` have it, and the times at which they hold if it does not grow.
    head: Head,
    holds: Window,
    needs: Arc<Needs>,
}

/// By control, and by the times that a grant allows.
#[derive(Default)]
pub(crate) struct KeptNeeds(Mutex<HashMap<(ControlId, Time, Time), Kept>>);

/// The next moment after which the population is another, though nothing is sealed.
fn next_deadline(population: &Population) -> Time {
    // A corrected schedule has deadlines of its own.
    if !population.corrections.is_empty() {
        return Time::MIN;
    }
    let slots = population.schedule.slots_in(population.window).map(|(slot, _)| slot.deadline);
    let deadlines = slots.chain(population.items.iter().map(|it| it.deadline));
    deadlines.filter(|it| population.sealed_by <= *it).min().unwrap_or(Time::MAX)
}

impl Control<'_> {
    /// In `period`, by the clock. An error if what is read of it is damaged.
    pub fn needs(&self, period: Period, strays: &[Stray]) -> Result<Arc<Needs>> {
        self.check_intact()?;
        let (all, key) = (&self.reader.library.needs.0, (self.id.clone(), self.allowed.start, self.allowed.end));
        let (head, (first, last)) = (self.view.log.head(), period.days(self.fiscal()));
        let kept = locked(all).get(&key).cloned();
        let kept = kept.filter(|it| it.holds.start <= self.now && it.reading.is_of(self, first, strays));
        if let Some(kept) = &kept
            && (kept.head, kept.needs.period) == (head, period)
            && kept.holds.holds(self.now)
        {
            return Ok(kept.needs.clone());
        }
        let renewed = kept.map(|it| it.reading.renewed(self, it.head, last)).transpose()?.flatten();
        let (reading, recent) = renewed.map_or_else(|| Reading::of(self, period, strays), Ok)?;
        let holds = Window { start: self.now, end: next_deadline(&recent).plus(1) };
        let needs = Arc::new(reading.with(period, &recent));
        locked(all).insert(key, Kept { reading, head, holds, needs: needs.clone() });
        Ok(needs)
    }

    /// For one of [`Needs::open`].
    pub fn open_row(&self, needs: &Needs, incident: Incident) -> Result<IncidentRow> {
        self.row_by(&needs.runs, incident)
    }

    pub fn misfits_in(&self, needs: &Needs) -> Result<Vec<Misfit>> {
        self.misfits(needs.guesses.clone())
    }
}
