//! A control's pack for a quarter: as a page, a workbook, a line of CSV and JSON.

mod exports;
mod facts;
mod pages;

pub use exports::packs_csv;
pub(crate) use facts::{SIGN_OFFS, sign_off_row};
pub use pages::{Awaiting, Choice, PackPage, ProviderPage, SigningPage};
use tickmark_evidence::{
    population::Population,
    sign_off::{Pack, Signed},
};

use crate::{Address, IncidentRow, text::utc};

/// What an owner reviews, at one freeze.
pub struct Review {
    pub population: Population,
    pub pack: Pack,
    /// Oldest first.
    pub signed: Vec<Signed>,
    pub incidents: Vec<IncidentRow>,
    pub retention_years: u8,
}

impl Review {
    pub fn address(&self, ending: &str) -> String {
        let Population { control_id, period, .. } = &self.population;
        Address::of(format!("/controls/{control_id}/pack{ending}")).with("period", period).href()
    }

    fn title(&self) -> String {
        format!("Pack of {} for {}", self.population.control_id, self.population.period)
    }

    /// The control's title as the quarter ended.
    fn control_title(&self) -> &str {
        let Population { schedule, window, .. } = &self.population;
        schedule.term_at(window.end.plus(-1)).map_or("", |it| &it.definition.body.title)
    }

    /// A sentence for each of the pack's entries from `size` on.
    pub fn changes_since(&self, size: u64) -> Vec<String> {
        let Population { runs, follow_ups, .. } = &self.population;
        let describe = |entry: &u64| match (runs.get(entry), follow_ups.iter().find(|it| it.index == *entry)) {
            (Some(it), _) => {
                let (run, sealed) = (&it.body, utc(it.sealed_at));
                format!(
                    "A run of {} for {}, sealed at {sealed}: {}.",
                    run.source,
                    utc(run.slot_time()),
                    crate::tally(run.counts)
                )
            }
            (_, Some(it)) => {
                let (said, sealed) = (&it.body, utc(it.sealed_at));
                format!("A follow-up by {} for {}, sealed at {sealed}: {}", said.by, utc(said.from), said.cause)
            }
            _ => format!("Entry {entry} of the control's log."),
        };
        self.pack
            .entries
            .iter()
            .filter(|entry| **entry >= size)
            .map(describe)
            .map(|it| crate::plain_text(&it))
            .collect()
    }
}
