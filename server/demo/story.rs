//! What happened at SwiftRide: every run that its schedulers started, and how each went.

use anyhow::Result;
use jiff::{ToSpan, civil::Date};
use tickmark_evidence::{
    Digest, Time,
    definition::{Definition, Frequency},
    entry::Sealed,
    schedule::Schedule,
    time::{HOUR, MINUTE, Window},
};

use super::company::{
    Calendar, EARNINGS, FX_FEED, PARITY, PAYMENTS, REVENUE, Rule, SOURCES, Source, TARIFFS, TREASURY, TRIPS,
};

#[derive(Debug, Clone, Copy)]
pub enum When {
    /// Counted from 0 in the audited quarter.
    Day(i64),
    DaysAgo(i64),
}

impl When {
    pub fn date(self, calendar: &Calendar) -> Date {
        match self {
            Self::Day(days) => calendar.audited_from.saturating_add(days.days()),
            Self::DaysAgo(days) => calendar.today.saturating_sub(days.days()),
        }
    }
}

#[derive(Debug, Clone, Copy)]
enum Event {
    /// The rule at this place finds about so many bad rows.
    Finds(usize, u64),
    /// The rule at this place gives no verdict.
    Breaks(usize),
    Crashes(&'static str),
    Missed,
    /// Runs so many hours late, for its own slot.
    Late(i64),
    /// Runs again, after the data was mended.
    Rerun,
    /// Runs against staging, and not against production.
    Staging,
    /// The rule at this place gets a new limit.
    Limit(usize, u64),
    Upgrade(&'static str),
}

use Event::*;
use When::*;

const FOR_GOOD: usize = usize::MAX;

/// A source; the day and local hour from which its runs are affected; how many in a row; and by what.
const EVENTS: &[(&Source, When, i8, usize, Event)] = &[
    (&TRIPS, Day(-40), 3, 2, Missed),
    (&TRIPS, Day(8), 17, 3, Finds(0, 6)),
    (&TRIPS, Day(21), 2, 14, Finds(0, 240)),
    (&TRIPS, Day(36), 1, 5, Missed),
    (&TRIPS, Day(36), 6, 1, Crashes("The warehouse refused the connection after 3 attempts")),
    (&TRIPS, Day(52), 22, 2, Finds(0, 3)),
    (&TRIPS, Day(69), 13, 1, Finds(0, 46)),
    (&TRIPS, Day(77), 9, 1, Missed),
    (&TRIPS, DaysAgo(33), 18, 4, Finds(0, 9)),
    (&TRIPS, DaysAgo(6), 7, 3, Finds(0, 31)),
    (&PAYMENTS, Day(-22), 6, 2, Finds(0, 5)),
    (&PAYMENTS, Day(15), 12, 1, Finds(0, 18)),
    (&PAYMENTS, Day(15), 12, 1, Rerun),
    (&PAYMENTS, Day(36), 6, 1, Missed),
    (&PAYMENTS, Day(58), 6, 1, Staging),
    (&PAYMENTS, Day(58), 6, FOR_GOOD, Upgrade("1.12.8")),
    (&PAYMENTS, DaysAgo(19), 18, 1, Crashes("The worker ran out of memory and was stopped")),
    (&EARNINGS, Day(12), 0, 1, Finds(0, 37)),
    (&EARNINGS, Day(27), 0, 1, Breaks(2)),
    (&EARNINGS, Day(36), 0, 1, Missed),
    (&EARNINGS, Day(41), 0, 3, Finds(2, 12)),
    (&EARNINGS, Day(44), 0, FOR_GOOD, Limit(2, 800)),
    (&EARNINGS, Day(73), 0, 1, Missed),
    (&PARITY, Day(30), 0, 1, Late(29)),
    (&PARITY, Day(36), 0, 1, Missed),
    (&PARITY, Day(61), 0, 1, Finds(0, 112)),
    (&EARNINGS, DaysAgo(4), 0, 1, Missed),
    (&PARITY, DaysAgo(4), 0, 1, Missed),
    (&PARITY, DaysAgo(2), 0, 3, Finds(0, 4)),
    (&FX_FEED, Day(48), 0, 1, Missed),
    (&TREASURY, Day(18), 0, 2, Finds(1, 7)),
    (&REVENUE, Day(20), 0, 1, Finds(1, 58)),
    (&REVENUE, Day(20), 0, 1, Rerun),
    (&TARIFFS, Day(33), 0, 1, Finds(0, 2)),
    (&TARIFFS, Day(33), 0, 1, Rerun),
];

/// What changed in the archive itself, each at noon UTC.
pub const CHANGES: [(When, Change); 2] =
    [(Day(47), Change::Owner(&PAYMENTS, "kenji.sato@swiftride.example")), (Day(66), Change::Keys)];

#[derive(Debug, Clone, Copy)]
pub enum Change {
    Owner(&'static Source, &'static str),
    Keys,
}

#[derive(Debug, Clone)]
pub struct Run {
    pub source: &'static Source,
    pub time: Time,
    pub scheduled_for: Option<Time>,
    pub environment: &'static str,
    pub engine_version: &'static str,
    pub rule_version: &'static str,
    /// Each rule with the bad rows that it found; `None` if it broke.
    pub checks: Vec<(Rule, Option<u64>)>,
    pub crash: Option<&'static str>,
    slot: Time,
}

/// The version of the rules that brought a higher limit.
pub const RAISED_LIMIT: &str = "v3.2.0";

/// Stands in for chance, so that the same dates give the same history.
fn dice(source: &Source, time: Time, purpose: &str) -> u64 {
    let digest = Digest::of(format!("{} {} {purpose}", source.name, time.second()));
    digest.0[..7].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

impl Run {
    fn usual(source: &'static Source, slot: Time) -> Self {
        Self {
            source,
            time: slot.plus(source.starts_after + (dice(source, slot, "delay") % 50) as i64),
            scheduled_for: None,
            environment: "production",
            engine_version: source.engine.name_and_version().1,
            rule_version: "v3.1.0",
            checks: source.rules.iter().map(|rule| (*rule, Some(0))).collect(),
            crash: None,
            slot,
        }
    }

    /// Within a tenth of `usual`.
    pub fn about(&self, usual: u64, purpose: &str) -> u64 {
        usual - usual / 10 + dice(self.source, self.time, purpose) % (usual / 5 + 1)
    }

    pub fn rows(&self) -> u64 {
        self.about(self.source.usual_rows, "rows")
    }

    pub fn has_failed(&self) -> bool {
        self.checks.iter().any(|(rule, bad)| rule.outcome(bad.unwrap_or(0)) == "fail")
    }

    /// The runs that take its place.
    fn after(mut self, event: Event) -> Vec<Self> {
        match event {
            Finds(at, rows) => self.checks[at].1 = Some(self.about(rows, "bad rows")),
            Breaks(at) => self.checks[at].1 = None,
            Crashes(why) => self.crash = Some(why),
            Missed => return Vec::new(),
            Late(hours) => (self.time, self.scheduled_for) = (self.time.plus(hours * HOUR), Some(self.slot)),
            Rerun => {
                let checks = self.checks.iter().map(|(rule, _)| (*rule, Some(0))).collect();
                return vec![Self { time: self.time.plus(2 * HOUR + 10 * MINUTE), checks, ..self.clone() }, self];
            }
            Staging => self.environment = "staging",
            Limit(at, limit) => {
                self.checks[at].0 = Rule::AtMost(self.checks[at].0.column(), limit);
                self.rule_version = RAISED_LIMIT;
            }
            Upgrade(version) => self.engine_version = version,
        }
        vec![self]
    }
}

/// Every run so far, and a few that are about to start, in the order of time.
pub fn runs(calendar: &Calendar, definitions: &[Definition]) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for source in SOURCES {
        runs.extend(runs_of(source, source.definition(definitions)?, calendar)?);
    }
    runs.sort_by_key(|run| run.time);
    Ok(runs)
}

/// The audited quarter's last month is closed again at `time`, after its owner has signed.
pub fn overtaking(runs: &[Run], calendar: &Calendar, time: Time) -> Option<Run> {
    let last_day = calendar.audited.days(Default::default()).1;
    let last =
        runs.iter().rfind(|it| *it.source == REVENUE && it.slot.date_in(&jiff::tz::TimeZone::UTC) <= last_day)?;
    Some(Run { time, scheduled_for: Some(last.slot), ..last.clone() })
}

fn runs_of(source: &'static Source, definition: &Definition, calendar: &Calendar) -> Result<Vec<Run>> {
    // An event comes on about one working day in five.
    let is_per_event = definition.frequency == Frequency::PerEvent;
    let frequency = if is_per_event { Frequency::Weekdays } else { definition.frequency };
    let body = Definition { frequency, ..definition.clone() };
    let schedule = Schedule::new(vec![Sealed { index: 0, sealed_at: Time::MIN, body }])?;
    let starts = schedule.slots(Window { start: Time::MIN, end: calendar.now }).map(|(slot, _)| slot.start);
    let starts = starts.filter(|start| !is_per_event || dice(source, *start, "event").is_multiple_of(5));
    let mut slots: Vec<_> = starts.map(|start| (start, vec![Run::usual(source, start)])).collect();

    let zone = definition.zone()?;
    for (_, when, hour, count, event) in EVENTS.iter().filter(|(whose, ..)| whose.name == source.name) {
        let day = when.date(calendar);
        let from = Time::from(zone.to_timestamp(day.at(*hour, 0, 0, 0))?);
        if day >= calendar.first_day {
            for (_, runs) in slots.iter_mut().skip_while(|(start, _)| *start < from).take(*count) {
                *runs = runs.drain(..).flat_map(|run| run.after(*event)).collect();
            }
        }
    }
    Ok(slots.into_iter().flat_map(|(_, runs)| runs).collect())
}

#[cfg(test)]
mod tests {
    use tickmark_evidence::{merkle::TILE, time::DAY};

    use super::*;

    /// `--tamper` needs its two failures in the audited quarter, and no tile that keeps a copy of the hidden entry.
    #[test]
    fn the_story_holds_on_any_date() {
        let first: Time = "2027-01-01T00:00:30Z".parse().unwrap();
        for days in [0, 56, 57, 58, 59, 89, 90, 148, 181, 238, 273, 330, 364, 424] {
            let calendar = Calendar::at(first.plus(days * DAY));
            let runs = runs(&calendar, &calendar.definitions().unwrap()).unwrap();
            let of = |source: &'static Source| runs.iter().filter(move |run| run.source == source);
            let (from, to) = calendar.audited.days(Default::default());
            let is_audited = |run: &Run| (from..=to).contains(&run.time.date_in(&jiff::tz::TimeZone::UTC));
            for source in [&EARNINGS, &PARITY] {
                assert!(of(source).find(|run| run.has_failed()).is_some_and(is_audited), "{}", calendar.today);
            }
            assert!((149..TILE as usize - 1).contains(&of(&PARITY).count()), "{}", calendar.today);
            assert!(SOURCES.iter().all(|source| of(source).any(is_audited)), "{}", calendar.today);
        }
    }
}
