//! Slots: the half-open calendar intervals in which a control is due, derived from its sealed definitions.

use jiff::{
    ToSpan,
    civil::{Date, Weekday},
    tz::TimeZone,
};

use crate::{
    Invalid, Time,
    definition::{Definition, Frequency},
    entry::{Body, Sealed},
    time::{DAY, MINUTE, Window},
};

/// No slot of up to a quarter, with its offset, reaches further than this from the day that it is counted from.
const REACH: i64 = 125 * DAY;
/// The same for a long slot: a half-year, or a year.
const LONG_REACH: i64 = 400 * DAY;
/// A shorter rest of a long slot is not asked for. This passes over what a new offset or time zone leaves, too.
const SHORTEST_REST: i64 = 28 * DAY;
/// Bounds the work that a definition can ask of a verifier.
const MAX_BUSINESS_DAYS: u16 = 366;

impl Body for Definition {
    const KIND: &'static str = "definition";
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Slot {
    pub start: Time,
    pub end: Time,
    /// The end plus the grace.
    pub deadline: Time,
    /// The period that holds this time has the slot: its start or, for a long slot, its last second before any offset.
    /// So a year's slot is the fourth quarter's, and no earlier quarter waits for it or shows runs that came later.
    pub counts_at: Time,
}

/// A definition, and the times at which its slots may start.
#[derive(Debug, Clone)]
pub struct Term {
    pub definition: Sealed<Definition>,
    pub zone: TimeZone,
    pub starts: Window,
    /// When a later definition takes over, cutting the last slot short.
    replaced_at: Time,
    /// What is left of the long slot within which it takes effect.
    rest: Option<Window>,
}

#[derive(Debug, Clone, Default)]
pub struct Schedule {
    terms: Vec<Term>,
}

/// The instant of a wall-clock time: the earlier of a repeated one, and for a skipped one, as much later as the gap.
fn instant(zone: &TimeZone, date: Date, minutes: i64) -> Time {
    let wall = date.at(0, 0, 0, 0).saturating_add(jiff::SignedDuration::from_mins(minutes));
    zone.to_timestamp(wall).map_or(Time::MAX, Time::from)
}

fn plus_days(date: Date, days: i64) -> Date {
    date.saturating_add(days.days())
}

fn is_business_day(definition: &Definition, date: Date) -> bool {
    !matches!(date.weekday(), Weekday::Saturday | Weekday::Sunday) && !definition.holidays.contains(&date)
}

impl Term {
    fn is_long(&self) -> bool {
        self.definition.body.frequency.months() > Some(3)
    }

    fn reach(&self) -> i64 {
        if self.is_long() { LONG_REACH } else { REACH }
    }

    /// The end of the business day by which something that lasted until `last`, included, is due.
    pub(crate) fn business_deadline(&self, last: Time) -> Option<Time> {
        let (definition, last) = (&self.definition.body, last.date_in(&self.zone));
        let days = last.series(1.day()).skip(1).filter(|day| is_business_day(definition, *day));
        let due = days.take(definition.due_business_days?.min(MAX_BUSINESS_DAYS).into()).last();
        Some(instant(&self.zone, plus_days(due.unwrap_or(last), 1), 0))
    }

    /// A long slot is not waited for, or a control could go a year without one. It starts once `earlier`'s has ended.
    fn rest_after(&self, earlier: &Schedule) -> Option<Window> {
        let from = Some(self.starts.start).filter(|_| self.is_long())?;
        let end = self.uncut(Window { start: from.plus(-LONG_REACH), end: from }).last()?.end;
        let start = earlier.slot_across(from).map_or(from, |open| open.end);
        (start.plus(SHORTEST_REST) <= end).then_some(Window { start, end })
    }

    /// The slots counted from `date`, before any later definition cuts them.
    fn slots_of(&self, date: Date) -> Vec<Window> {
        let definition = &self.definition.body;
        let at = |date, minutes: i64| instant(&self.zone, date, minutes + i64::from(definition.offset_minutes));
        let first_of =
            |months: i8| date.day() == 1 && (date.month() + 12 - definition.quarter_start_month as i8) % months == 0;
        let next = match (definition.frequency, definition.frequency.months()) {
            (Frequency::Minutes(_) | Frequency::Daily, _) => plus_days(date, 1),
            (Frequency::Weekdays, _) if is_business_day(definition, date) => plus_days(date, 1),
            (Frequency::Weekly, _) if date.weekday() == Weekday::Monday => plus_days(date, 7),
            (_, Some(months)) if first_of(months) => date.saturating_add(months.months()),
            _ => return Vec::new(),
        };
        let mut days = date.series(1.day()).take_while(|day| *day < next);
        if days.all(|day| definition.exempt_dates.contains(&day)) {
            return Vec::new();
        }
        let (start, end) = (at(date, 0), at(next, 0));
        let mut edges = match definition.frequency {
            // Short intervals follow elapsed time, so a repeated hour has slots; long ones follow the wall clock.
            Frequency::Minutes(n @ ..=60) => {
                (start.second()..end.second()).step_by(usize::from(n) * 60).map(Time::from_second).collect()
            }
            Frequency::Minutes(n) => (0..DAY / MINUTE).step_by(n.into()).map(|minutes| at(date, minutes)).collect(),
            _ => vec![start],
        };
        // Where clocks skip more than an interval, the next day's slots would else be counted from this one too.
        edges.retain(|edge| (start..end).contains(edge));
        edges.push(end);
        edges.sort();
        edges.dedup();
        edges.windows(2).map(|pair| Window { start: pair[0], end: pair[1] }).collect()
    }

    /// The midnight of its `effective_from`.
    pub fn effective(&self) -> Time {
        instant(&self.zone, self.definition.body.effective_from, 0)
    }

    /// A day off is governed too, or the definition before would fill it with missed slots.
    fn without_days_off(&self) -> Self {
        let mut term = self.clone();
        let definition = &mut term.definition.body;
        definition.exempt_dates.clear();
        if definition.frequency == Frequency::Weekdays {
            definition.frequency = Frequency::Daily;
        }
        term
    }

    /// Uncut slots that start within `starts`, in order.
    fn uncut(&self, starts: Window) -> impl Iterator<Item = Window> {
        let back = match self.definition.body.frequency {
            Frequency::Minutes(_) => 2,
            _ => 30,
        };
        let (first, last) = (plus_days(starts.start.date_in(&self.zone), -back), starts.end.date_in(&self.zone));
        let days = first.series(1.day()).take_while(move |day| *day <= last && starts.start < starts.end);
        self.rest
            .into_iter()
            .chain(days.flat_map(|day| self.slots_of(day)))
            .filter(move |slot| starts.holds(slot.start))
    }

    pub fn slots(&self, starts: Window) -> impl Iterator<Item = Slot> {
        self.uncut(self.starts.shared_with(starts)).map(|Window { start, end }| {
            let grace = self.definition.body.grace_seconds.map_or(end.second() - start.second(), i64::from);
            let closes = self.is_long().then(|| instant(&self.zone, end.date_in(&self.zone).first_of_month(), 0));
            let end = end.min(self.replaced_at);
            let deadline = self.business_deadline(end.plus(-1)).unwrap_or(end.plus(grace));
            Slot { start, end, deadline, counts_at: closes.map_or(start, |it| it.min(end).plus(-1).max(start)) }
        })
    }
}

impl Schedule {
    /// `definitions` are all of one control's, in the order of its log.
    pub fn new(definitions: Vec<Sealed<Definition>>) -> Result<Self, Invalid> {
        let mut terms: Vec<Term> = Vec::new();
        for definition in definitions {
            let zone = definition.body.zone()?;
            let mut start = instant(&zone, definition.body.effective_from, 0);
            let end = definition.body.effective_to.map_or(Time::MAX, |last| instant(&zone, plus_days(last, 1), 0));
            if !terms.is_empty() {
                start = start.max(definition.sealed_at.plus(1));
            }
            let mut term = Term { definition, zone, starts: Window { start, end }, replaced_at: Time::MAX, rest: None };
            let earlier = Self { terms };
            term.rest = term.rest_after(&earlier);
            // The old definition holds until the new one's first slot, so that no time goes ungoverned.
            let soon = Window { start, end: end.min(start.plus(term.reach())) };
            let takeover = term.without_days_off().uncut(soon).next().map(|first| first.start);
            // With no slot to make way for, the one that is open runs to its end.
            let replaced_at = takeover.or_else(|| Some(earlier.slot_across(start)?.end)).unwrap_or(start);
            terms = earlier.terms;
            for earlier in &mut terms {
                earlier.starts.end = earlier.starts.end.min(takeover.unwrap_or(start));
                earlier.replaced_at = earlier.replaced_at.min(replaced_at);
            }
            terms.push(term);
        }
        Ok(Self { terms })
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The definition that names the owner and routes checks at `time`: the last sealed, leaving out those that are
    /// dated ahead. Unlike its slots, it does not wait for the open slot to end.
    pub fn in_force(&self, time: Time) -> Option<&Definition> {
        let time = time.max(self.terms.iter().map(Term::effective).min()?);
        self.terms.iter().rfind(|term| term.effective() <= time).map(|term| &term.definition.body)
    }

    /// The definition that heads a period's pages: today's while the period lasts, and else the one at its end.
    pub fn of_period(&self, window: Window, now: Time) -> Option<&Definition> {
        if window.holds(now) { self.in_force(now) } else { Some(&self.term_at(window.end.plus(-1))?.definition.body) }
    }

    /// The last definition sealed.
    pub fn latest(&self) -> Option<&Definition> {
        self.terms.last().map(|term| &term.definition.body)
    }

    /// The term that holds at `time`; before any does, the first.
    pub fn term_at(&self, time: Time) -> Option<&Term> {
        self.terms.iter().find(|term| time < term.replaced_at)
    }

    pub fn zone_at(&self, time: Time) -> TimeZone {
        self.term_at(time).map_or(TimeZone::UTC, |term| term.zone.clone())
    }

    /// The days `first` to `last` as times.
    pub fn window(&self, (first, last): (Date, Date)) -> Window {
        Window { start: self.midnight(first), end: self.midnight(plus_days(last, 1)) }
    }

    /// A change of zone moves no midnight that has passed, and puts none into the past: periods meet, and stay put.
    fn midnight(&self, date: Date) -> Time {
        let mut since = Time::MIN;
        for term in &self.terms {
            match instant(&term.zone, date, 0) {
                midnight if midnight <= term.replaced_at => return midnight.max(since),
                _ => since = term.replaced_at,
            }
        }
        instant(&TimeZone::UTC, date, 0)
    }

    /// The slots that start within `starts`, in order, each with its term.
    pub fn slots(&self, starts: Window) -> impl Iterator<Item = (Slot, &Term)> {
        self.terms.iter().flat_map(move |term| term.slots(starts).map(move |slot| (slot, term)))
    }

    /// The slots of the period whose times are `window`, in order.
    pub fn slots_in(&self, window: Window) -> impl Iterator<Item = (Slot, &Term)> {
        let starts = Window { start: self.reach(window).start, ..window };
        self.slots(starts).filter(move |(slot, _)| window.holds(slot.counts_at))
    }

    /// A time of the period that has a run at `time`.
    pub fn counted_at(&self, time: Time) -> Time {
        self.slot_across(time.plus(1)).map_or(time, |slot| slot.counts_at)
    }

    /// The slot that started before `time` and is still open then.
    pub fn slot_across(&self, time: Time) -> Option<Slot> {
        self.terms.iter().find_map(|term| {
            let is_short = matches!(term.definition.body.frequency, Frequency::Minutes(_));
            let back = if is_short { 2 * DAY } else { term.reach() };
            term.slots(Window { start: time.plus(-back), end: time }).find(|slot| slot.end > time)
        })
    }

    /// `window`, widened to the whole of each of its slots: all the times at which its runs can fall.
    pub fn reach(&self, window: Window) -> Window {
        let across = |time| self.slot_across(time).filter(|slot| window.holds(slot.counts_at));
        Window {
            start: across(window.start).map_or(window.start, |slot| slot.start),
            end: across(window.end).map_or(window.end, |slot| slot.end),
        }
    }

    /// The reach, less the parts that other periods' slots keep.
    pub fn own_times(&self, window: Window) -> Window {
        let Window { start, end } = self.reach(window);
        let start = self.slot_across(start).map_or(start, |slot| slot.end);
        match self.slot_across(end).filter(|slot| slot.counts_at >= window.end) {
            // No entry concerns this one, however long its interval.
            Some(later) if later.start <= start => Window { start: Time::MIN, end: Time::MIN },
            later => Window { start, end: later.map_or(end, |slot| slot.start) },
        }
    }

    /// Whether the control was in force at some time in `window`, or in a long slot that it has.
    pub fn applies_in(&self, window: Window) -> bool {
        let window = Window { start: self.reach(window).start, ..window };
        self.terms.iter().map(|term| term.starts.shared_with(window)).any(|shared| shared.start < shared.end)
    }

    /// Whether a quarter's pack waits for its owner. One that lies wholly within a later quarter's long slot is empty.
    pub fn asks_sign_off(&self, window: Window) -> bool {
        let Window { start, end } = self.own_times(window);
        start < end && self.applies_in(window)
    }

    /// The entries of the definitions that took effect before `window` ended, and were not replaced before it began.
    pub fn governing(&self, window: Window) -> Vec<u64> {
        let holds = |term: &&Term| term.starts.start < window.end && window.start < term.replaced_at;
        self.terms.iter().filter(holds).map(|term| term.definition.index).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{definition, merged};

    /// Daily in Warsaw from 2026 on, but for `changes`.
    fn sealed(at: &str, changes: Value) -> Sealed<Definition> {
        let usual = json!({ "time_zone": "Europe/Warsaw", "effective_from": "2026-01-01" });
        Sealed { index: 0, sealed_at: at.parse().unwrap(), body: definition(merged(usual, changes)) }
    }

    fn slots(definitions: Vec<Sealed<Definition>>, first: &str, last: &str) -> Vec<Slot> {
        let schedule = Schedule::new(definitions).unwrap();
        let window = schedule.window((first.parse().unwrap(), last.parse().unwrap()));
        schedule.slots(window).map(|(slot, _)| slot).collect()
    }

    fn starts(changes: Value, first: &str, last: &str) -> Vec<String> {
        let slots = slots(vec![sealed("2026-12-01T00:00:00Z", changes)], first, last);
        slots.iter().map(|slot| slot.start.to_string()).collect()
    }

    #[test]
    fn hourly_slots_follow_the_clock_changes() {
        let hours = |day| starts(json!({ "frequency": "hourly" }), day, day).len();
        assert_eq!(["2026-03-29", "2026-06-01", "2026-10-25"].map(hours), [23, 24, 25]);
    }

    #[test]
    fn a_years_slots_leave_no_gap() {
        let counts = [("every 6 hours", 1460), ("daily", 365), ("weekly", 52), ("monthly", 12), ("quarterly", 4)];
        for ((frequency, count), offset) in counts.into_iter().flat_map(|it| [(it, 0), (it, 150)]) {
            let changes = json!({ "frequency": frequency, "offset_minutes": offset });
            let slots = slots(vec![sealed("2026-12-01T00:00:00Z", changes)], "2026-01-01", "2026-12-31");
            assert_eq!(slots.len(), count, "{frequency}");
            assert!(slots.windows(2).all(|pair| pair[0].end == pair[1].start), "{frequency}");
        }
    }

    #[test]
    fn weekends_exempt_days_and_days_past_the_end_have_no_slot() {
        let changes = json!({ "frequency": "weekdays", "exempt_dates": ["2026-07-06"], "effective_to": "2026-07-07" });
        assert_eq!(starts(changes, "2026-07-03", "2026-07-10"), ["2026-07-02T22:00:00Z", "2026-07-06T22:00:00Z"]);
        assert!(starts(json!({ "frequency": "per event" }), "2026-01-01", "2026-12-31").is_empty());
    }

    #[test]
    fn quarters_follow_the_fiscal_calendar() {
        let changes = json!({ "frequency": "quarterly", "quarter_start_month": 11, "time_zone": "UTC" });
        assert_eq!(starts(changes, "2026-01-01", "2026-06-30"), ["2026-02-01T00:00:00Z", "2026-05-01T00:00:00Z"]);
    }

    #[test]
    fn a_later_definition_erases_no_slot() {
        let first = sealed("2026-01-01T00:00:00Z", json!({}));
        let monthly = sealed("2026-01-20T12:00:00Z", json!({ "frequency": "monthly" }));
        assert_eq!(slots(vec![first.clone(), monthly], "2026-01-01", "2026-02-28").len(), 31 + 1);
        let backdated_end = sealed("2026-01-20T12:00:00Z", json!({ "effective_to": "2026-01-05" }));
        assert_eq!(slots(vec![first, backdated_end], "2026-01-01", "2026-02-28").len(), 20);
    }
}
