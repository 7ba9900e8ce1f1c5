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

/// No slot, with its offset, reaches further than this many days from the day that it is counted from.
const REACH_DAYS: i64 = 125;

impl Body for Definition {
    const KIND: &'static str = "definition";
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Slot {
    pub start: Time,
    pub end: Time,
    /// The end plus the grace.
    pub deadline: Time,
}

/// A definition, and the times at which its slots may start.
#[derive(Debug, Clone)]
pub struct Term {
    pub definition: Sealed<Definition>,
    pub zone: TimeZone,
    pub starts: Window,
    /// When a later definition takes over, cutting the last slot short.
    replaced_at: Time,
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

impl Term {
    /// The slots counted from `date`, before any later definition cuts them.
    fn slots_of(&self, date: Date) -> Vec<Window> {
        let definition = &self.definition.body;
        let at = |date, minutes: i64| instant(&self.zone, date, minutes + i64::from(definition.offset_minutes));
        let first_of =
            |months: i8| date.day() == 1 && (date.month() + 12 - definition.quarter_start_month as i8) % months == 0;
        let next = match definition.frequency {
            Frequency::Minutes(_) | Frequency::Daily => plus_days(date, 1),
            Frequency::Weekdays if !matches!(date.weekday(), Weekday::Saturday | Weekday::Sunday) => plus_days(date, 1),
            Frequency::Weekly if date.weekday() == Weekday::Monday => plus_days(date, 7),
            Frequency::Monthly if first_of(1) => date.saturating_add(1.month()),
            Frequency::Quarterly if first_of(3) => date.saturating_add(3.months()),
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
        edges.retain(|edge| *edge < end);
        edges.push(end);
        edges.sort();
        edges.dedup();
        edges.windows(2).map(|pair| Window { start: pair[0], end: pair[1] }).collect()
    }

    /// Uncut slots that start within `starts`, in order.
    fn uncut(&self, starts: Window) -> impl Iterator<Item = Window> {
        let back = match self.definition.body.frequency {
            Frequency::Minutes(_) => 2,
            _ => 30,
        };
        let (first, last) = (plus_days(starts.start.date_in(&self.zone), -back), starts.end.date_in(&self.zone));
        let days = first.series(1.day()).take_while(move |day| *day <= last && starts.start < starts.end);
        days.flat_map(|day| self.slots_of(day)).filter(move |slot| starts.holds(slot.start))
    }

    pub fn slots(&self, starts: Window) -> impl Iterator<Item = Slot> {
        self.uncut(self.starts.shared_with(starts)).map(|Window { start, end }| {
            let grace = self.definition.body.grace_seconds.map_or(end.second() - start.second(), i64::from);
            let end = end.min(self.replaced_at);
            Slot { start, end, deadline: end.plus(grace) }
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
            let term = Term { definition, zone, starts: Window { start, end }, replaced_at: Time::MAX };
            // The old definition holds until the new one's first slot, so that no time goes ungoverned.
            let soon = Window { start, end: end.min(start.plus(REACH_DAYS * DAY)) };
            let takeover = term.uncut(soon).next().map_or(start, |first| first.start);
            for earlier in &mut terms {
                earlier.starts.end = earlier.starts.end.min(takeover);
                earlier.replaced_at = earlier.replaced_at.min(takeover);
            }
            terms.push(term);
        }
        Ok(Self { terms })
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The last definition sealed, which decides where new checks go.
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

    /// The days `first` to `last` as times. Each midnight is in the zone that held then, so periods never overlap.
    pub fn window(&self, (first, last): (Date, Date)) -> Window {
        let midnight = |date| instant(&self.zone_at(instant(&TimeZone::UTC, date, 0)), date, 0);
        Window { start: midnight(first), end: midnight(plus_days(last, 1)) }
    }

    /// The slots that start within `starts`, in order, each with its term.
    pub fn slots(&self, starts: Window) -> impl Iterator<Item = (Slot, &Term)> {
        self.terms.iter().flat_map(move |term| term.slots(starts).map(move |slot| (slot, term)))
    }

    /// The slot that started before `time` and is still open then.
    pub fn slot_across(&self, time: Time) -> Option<Slot> {
        self.terms.iter().find_map(|term| {
            let days = if matches!(term.definition.body.frequency, Frequency::Minutes(_)) { 2 } else { REACH_DAYS };
            term.slots(Window { start: time.plus(-days * DAY), end: time }).find(|slot| slot.end > time)
        })
    }

    /// `window`, widened to the end of the last slot that starts in it: all the times at which its runs can fall.
    pub fn reach(&self, window: Window) -> Window {
        let last = self.slot_across(window.end).filter(|slot| slot.start >= window.start);
        Window { end: last.map_or(window.end, |slot| slot.end), ..window }
    }
}
