//! What changed in a control's rules, schedule and keys.

use tickmark_evidence::{
    ControlId,
    changes::{Change, Changes},
    period::Period,
    population::Population,
};

use crate::{Control, Result};

/// A change that waits for its owner's word.
#[derive(Clone)]
pub struct Unauthorized {
    pub control: ControlId,
    /// One that shows it.
    pub period: Period,
    pub source: String,
    /// The entry of the first run that shows it.
    pub run: u64,
    pub change: Change,
}

impl Control<'_> {
    /// In a population's period, read no further back than the reader's grant.
    pub fn changes(&self, population: &Population) -> Result<Changes> {
        Ok(self.archive().changes(&self.view, population, self.allowed)?)
    }
}

impl Unauthorized {
    pub(crate) fn among(Changes { control_id, period, sources, .. }: Changes) -> Vec<Self> {
        let mut all = Vec::new();
        for timeline in sources {
            all.extend(timeline.changes.into_iter().filter(Change::lacks_authorization).filter_map(|change| {
                let (control, source) = (control_id.clone(), timeline.source.clone());
                Some(Self { control, period, source, run: change.after?.entry, change })
            }));
        }
        all
    }
}
