//! Unregistered ids that look like slips of the pen.

use tickmark_evidence::{
    ControlId, Time,
    access::{Credential, Role},
    period::Period,
};

use crate::{Control, Reader, Result};

pub struct Stray {
    pub(super) id: ControlId,
    entries: u64,
    /// The registered ids that are nearest to it.
    nearest: Vec<ControlId>,
}

impl Stray {
    /// The same while nothing is sealed under it.
    pub(crate) fn state(&self) -> (ControlId, u64) {
        (self.id.clone(), self.entries)
    }

    pub(crate) fn resembles(&self, control: &Control) -> bool {
        self.nearest.contains(&control.id)
    }
}

impl Reader {
    /// Within the same controls and period, whoever owns them. Of what it reads, an owner learns only a stray's id and
    /// how many runs it has.
    pub(super) fn beyond_ownership(&self) -> Self {
        self.library.reader(Credential { role: Role::Admin, ..self.grant.clone() })
    }

    pub fn strays(&self) -> Result<Vec<Stray>> {
        let all = self.beyond_ownership().searchable(&*self.library.archive.catalog()?)?;
        let those = |is_registered: bool| {
            let is_one = move |it: &crate::scope::Searchable| it.schedule.latest().is_some() == is_registered;
            all.iter().filter(move |(_, it)| it.as_ref().is_some_and(is_one)).map(|(id, _)| id)
        };
        let stray = |id: &ControlId| Stray {
            id: id.clone(),
            entries: all[id].as_ref().map_or(0, |it| it.entries),
            nearest: id.nearest(those(true)).into_iter().cloned().collect(),
        };
        Ok(those(false).map(stray).filter(|it| !it.nearest.is_empty()).collect())
    }

    /// The slot times of its production runs that no correction has taken, in order.
    pub(super) fn unclaimed(&self, stray: &Stray, period: Period) -> Result<Vec<Time>> {
        let population = match self.beyond_ownership().control(&stray.id)?.whole_population_now(period) {
            Err(error) if !error.is_passing() => return Ok(Vec::new()),
            read => read?,
        };
        let is_taken = |entry| population.corrections.iter().any(|it| it.body.run == Some(entry));
        let runs = population.runs_of(&population.unscheduled).filter(|run| !is_taken(run.index));
        let mut times: Vec<_> = runs.map(|run| run.body.slot_time()).collect();
        times.sort();
        Ok(times)
    }
}
