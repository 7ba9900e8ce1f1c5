//! Packs within a reader's scope.

use jiff::{ToSpan, tz::TimeZone};
use tickmark_evidence::{
    ControlId,
    entry::Sealed,
    follow_up::FollowUp,
    incident::{Incident, State},
    period::Period,
    population::{ItemStatus, Population},
    sign_off::{Pack, Signed, Standing},
    words::{count, local_time, number, plain_text, tally, utc},
};

use crate::{Control, Error, Reader, Result, incidents::IncidentRow};

/// How many finished quarters the owner is reminded of. Older packs can still be signed on their own pages.
const QUARTERS_BACK: usize = 4;

/// What an owner reviews, at one freeze.
pub struct Review {
    pub population: Population,
    pub pack: Pack,
    /// Oldest first.
    pub signed: Vec<Signed>,
    pub incidents: Vec<IncidentRow>,
    pub retention_years: u8,
}

/// A pack that the reader should sign.
pub struct Awaiting {
    pub control: ControlId,
    pub title: String,
    pub period: Period,
    /// The sign-off that later evidence overtook.
    pub overtaken: Option<Signed>,
}

impl Review {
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
        let Population { runs, follow_ups, schedule, .. } = &self.population;
        let local = |time| local_time(time, &schedule.zone_at(time));
        let describe = |entry: &u64| match (runs.get(entry), follow_ups.iter().find(|it| it.index == *entry)) {
            (Some(it), _) => {
                let (run, sealed) = (&it.body, utc(it.sealed_at));
                format!(
                    "A run of {} for {}, sealed at {sealed}: {}.",
                    run.source,
                    local(run.slot_time()),
                    tally(run.counts)
                )
            }
            (_, Some(it)) => {
                let (said, sealed) = (&it.body, utc(it.sealed_at));
                format!("A follow-up by {} for {}, sealed at {sealed}: {}", said.by, local(said.from), said.cause)
            }
            _ if let Some(it) = self.population.corrections.iter().find(|it| it.index == *entry) => {
                format!("The correction {}, sealed at {}: {}.", it.body.id, utc(it.sealed_at), it.body.claim)
            }
            _ if let Some(it) = self.population.authorizations.iter().find(|it| it.index == *entry) => {
                format!("The authorization of a change of {}: {}", it.body.source, it.body.grounds.reason)
            }
            _ => format!("Entry {entry} of the control's log."),
        };
        self.pack.entries.iter().filter(|entry| **entry >= size).map(describe).map(|it| plain_text(&it)).collect()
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

    /// All that the pack covers, also those whose items no longer need them.
    pub fn follow_ups(&self) -> impl Iterator<Item = &Sealed<FollowUp>> {
        self.population.follow_ups.iter().filter(|it| self.pack.entries.binary_search(&it.index).is_ok())
    }

    /// The entry of the follow-up that corrects this one.
    pub fn follow_up_correcting(&self, entry: u64) -> Option<u64> {
        self.follow_ups().find(|it| it.body.corrects == Some(entry)).map(|it| it.index)
    }

    pub fn unresolved(&self) -> u64 {
        self.incidents.iter().filter(|it| it.incident.state != State::Resolved).count() as u64
    }

    /// `92 occurrences: 88 passed, 1 missed. 3 incidents, 1 unresolved.`
    pub fn summary(&self) -> String {
        let it = &self.population;
        let counts = ItemStatus::ALL.map(|status| {
            (it.count(status), if status == ItemStatus::Exception { "with no result" } else { status.as_str() })
        });
        let counts: Vec<_> =
            counts.iter().filter(|(n, _)| *n > 0).map(|(n, word)| format!(", {} {word}", number(*n))).collect();
        let (items, incidents) =
            (count(it.items.len() as u64, it.page_noun()), count(self.incidents.len() as u64, "incident"));
        format!("{items}{}. {incidents}, {} unresolved.", counts.concat(), self.unresolved())
    }
}

impl Control<'_> {
    /// The pack as it is now. A damaged log has none, as a part must not be signed for the whole.
    pub fn review(&self, quarter: Period) -> Result<Review> {
        let (log, population) = (&self.view.log, self.whole_population(quarter, self.freeze())?);
        let excerpt = log.excerpt(&self.id, population.window)?;
        let incidents = Incident::all(&population).into_iter().map(|it| self.incident_row(&population, it));
        Ok(Review {
            pack: excerpt.pack(quarter, population.window, log.size())?,
            signed: excerpt.signed(log.size())?,
            incidents: incidents.collect::<Result<_>>()?,
            retention_years: self.view.catalog.settings().retention_years,
            population,
        })
    }
}

impl Reader {
    /// The last quarter that has ended, or the one nearest to it of `near`, or else of the grant.
    pub fn quarter(&self, near: Option<Period>) -> Result<Period> {
        let fiscal = self.fiscal()?;
        let ended = fiscal.quarter_of(self.now().date_in(&TimeZone::UTC)).days(fiscal).0.saturating_sub(1.day());
        let days = near.map(|it| it.days(fiscal)).or(self.granted_days());
        Ok(fiscal.quarter_of(days.map_or(ended, |(first, last)| ended.clamp(first, last))))
    }

    /// Of every control in scope that was in force; an error if one might be lacking.
    pub fn reviews(&self, quarter: Period) -> Result<Vec<Review>> {
        let reviews = self.controls()?.into_iter().map(|(_, control)| control?.review(quarter));
        let mut reviews = reviews.collect::<Result<Vec<_>>>()?;
        reviews.retain(|it| it.population.schedule.applies_in(it.population.window));
        self.list_damage().map_or(Ok(reviews), |why| Err(Error::Damaged(why.into())))
    }

    /// The newest quarter first. A damaged log is the home page's to report.
    pub fn awaiting(&self) -> Result<Vec<Awaiting>> {
        let (mut all, now) = (Vec::new(), self.now());
        let controls = self.controls()?.into_iter().filter_map(|(_, control)| control.ok());
        for control in controls.filter(|it| it.damage.is_none() && it.standing().is_some()) {
            let (schedule, fiscal) = (&control.schedule, control.fiscal());
            let before = |it: &Period| Some(fiscal.quarter_of(it.days(fiscal).0.saturating_sub(1.day())));
            let present = fiscal.quarter_of(now.date_in(&schedule.zone_at(now)));
            for period in std::iter::successors(before(&present), before).take(QUARTERS_BACK) {
                let window = control.times(period);
                let is_due = control.allowed.covers(window) && schedule.asks_sign_off(window);
                let Some(definition) = schedule.of_period(window, now).filter(|_| is_due) else { continue };
                let last = match control.archive().last_sign_off(&control.view, &control.id, period) {
                    Err(tickmark_archive::Error::Damaged(_)) => continue,
                    signed => signed?,
                };
                if last.as_ref().is_none_or(|it| it.standing == Standing::Overtaken) {
                    let (control, title) = (control.id.clone(), definition.title.clone());
                    all.push(Awaiting { control, title, period, overtaken: last });
                }
            }
        }
        all.sort_by_key(|it| std::cmp::Reverse(it.period.to_string()));
        Ok(all)
    }
}
