//! Reading what a population's changes rest on besides the population itself.

use std::collections::BTreeMap;

use tickmark_evidence::{
    changes::{Background, Changes},
    entry::Sealed,
    population::Population,
    run::Run,
    time::Window,
};

use crate::{Archive, Error, LogView, Result};

impl Archive {
    /// Runs before the period are read as far as `allowed`, the slot times that the reader may see.
    pub fn changes(&self, view: &LogView, population: &Population, allowed: Window) -> Result<Changes> {
        let earlier = match self.earlier(view, population.look_back().shared_with(allowed)) {
            Err(Error::Damaged(why)) => Background { damage: Some(why), ..Background::default() },
            // As before the first run, there is nothing to compare with.
            Err(Error::Expired(_)) => Background::default(),
            earlier => earlier?,
        };
        Ok(Changes::of(population, &Background { keys: view.catalog.key_history().to_vec(), ..earlier }))
    }

    fn earlier(&self, view: &LogView, window: Window) -> Result<Background> {
        if window.start >= window.end {
            return Ok(Background::default());
        }
        let earlier_runs = view.log.concerning::<Run>(window)?.intact()?;
        let users: BTreeMap<_, _> = earlier_runs.iter().map(|run| (run.body.rules.sha256, run)).collect();
        let open = |(digest, run): (_, &Sealed<Run>)| {
            Ok((digest, run.body.open_rules(&self.get_of_run(run, &run.body.rules)?)?))
        };
        let rule_sets = users.into_iter().map(open).collect::<Result<_>>()?;
        let authorizations = view.log.concerning(window)?.intact()?;
        Ok(Background { earlier_runs, rule_sets, authorizations, ..Background::default() })
    }
}
