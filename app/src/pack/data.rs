//! What an owner reviews and signs.

use tickmark_evidence::{
    ControlId,
    incident::State,
    period::Period,
    population::{ItemStatus, Population},
    sign_off::{Pack, Signed},
};

use crate::{Address, IncidentRow, count, text::utc};

/// A finished quarter with no sign-off, or with an overtaken one.
pub struct Awaiting {
    pub control: ControlId,
    pub title: String,
    pub period: Period,
    pub overtaken: Option<Signed>,
}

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

    pub fn title(&self) -> String {
        format!("Pack of {} for {}", self.population.control_id, self.population.period)
    }

    /// The control's title as the quarter ended.
    pub fn control_title(&self) -> &str {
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

    /// The first and the last date on which one of its runs may be deleted.
    pub fn retained(&self) -> Option<(tickmark_evidence::Time, tickmark_evidence::Time)> {
        let dates = || self.population.runs.values().map(|run| run.body.retention_expires);
        dates().min().zip(dates().max())
    }

    pub fn retention(&self) -> String {
        let years = count(self.retention_years.into(), "year");
        let day = |time| utc(time)[..10].to_owned();
        let runs = self.retained().map(|(first, last)| {
            format!(" For this quarter's runs that ends between {} and {}.", day(first), day(last))
        });
        format!(
            "Runs, follow-ups and sign-offs are to be kept for {years} from their sealing, or longer by regulation or margin.{}",
            runs.unwrap_or_default()
        )
    }

    pub fn unresolved(&self) -> u64 {
        self.incidents.iter().filter(|it| it.incident.state != State::Resolved).count() as u64
    }

    /// `92 slots: 88 passed, 1 missed. 3 incidents, 1 unresolved.`
    pub fn summary(&self) -> String {
        let it = &self.population;
        let counts = ItemStatus::ALL.map(|status| (it.count(status), status.as_str()));
        let counts: Vec<_> =
            counts.iter().filter(|(n, _)| *n > 0).map(|(n, word)| format!(", {} {word}", crate::number(*n))).collect();
        let (items, incidents) =
            (count(it.items.len() as u64, it.noun()), count(self.incidents.len() as u64, "incident"));
        format!("{items}{}. {incidents}, {} unresolved.", counts.concat(), self.unresolved())
    }
}
