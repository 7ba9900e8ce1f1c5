//! Runs that do not fit their control's schedule, and the correction that would explain them. These are guesses, for a
//! person to confirm.

use jiff::{ToSpan, civil::Date, tz::TimeZone};
use rayon::prelude::*;
use tickmark_evidence::{
    ControlId, Time,
    correction::{Claim, Outcome, Proposed},
    definition::Frequency::{self, Daily, Minutes, Monthly, Quarterly, Weekdays, Weekly},
    period::Period,
    population::{Item, ItemStatus, Population},
    schedule::{Schedule, Slot, Term},
    time::{DAY, Window},
};

use super::{receiver, strays::Stray};
use crate::{Control, Reader, Result};

/// The most frequent first, as it excuses the least.
const GUESSES: [Frequency; 10] =
    [Minutes(60), Minutes(120), Minutes(240), Minutes(360), Minutes(720), Daily, Weekdays, Weekly, Monthly, Quarterly];
/// Fewer runs show no rhythm.
const LEAST_RUNS: usize = 3;
/// A shorter silence is an outage.
const LEAST_SILENCE: i64 = 3 * DAY;
/// A glance reads about one tile of a log.
const GLANCE_SLOTS: i64 = 200;

pub struct Misfit {
    pub control: ControlId,
    pub title: String,
    pub slip: Slip,
    /// The days to correct.
    pub period: Period,
    /// Of missed slots that it would explain, or of runs that it would bring.
    pub count: u64,
}

#[derive(Clone, PartialEq)]
pub enum Slip {
    Frequency { registered: Frequency, kept: Frequency },
    Stopped { last_day: Date },
    Mistyped { id: ControlId },
}

pub(crate) type Guess = (Slip, Period, usize);

fn is_missed(item: &Item) -> bool {
    item.status == ItemStatus::Missed
}

fn day_of(population: &Population, time: Time) -> Date {
    time.date_in(&population.schedule.zone_at(time))
}

fn days_of(population: &Population, items: &[&Item]) -> Option<Period> {
    Some(Period::Days(day_of(population, items.first()?.start), day_of(population, items.last()?.start)))
}

/// `items` are as corrected, and all of `term`'s frequency.
fn other_frequency(population: &Population, term: &Term, items: &[&Item]) -> Option<Guess> {
    let ran: Vec<_> = items.iter().filter(|it| !is_missed(it)).map(|it| it.start).collect();
    let active = Window { start: *ran.first()?, end: ran.last()?.plus(1) };
    let asked = population.items.iter().filter(|it| active.holds(it.start)).count();
    // Weekends alone are two slots in seven.
    if ran.len() < LEAST_RUNS || ran.len() * 5 > asked * 4 {
        return None;
    }
    let whole = Window { start: items.first()?.start, end: items.last()?.end };
    let is_kept = |slot: &Slot| ran.get(ran.partition_point(|it| *it < slot.start)).is_some_and(|it| *it < slot.end);
    let registered = term.definition.body.frequency;
    let fitting = |kept: Frequency| {
        let mut definition = term.definition.clone();
        (definition.body.frequency, definition.body.effective_to) = (kept, None);
        let truly = Schedule::new(vec![definition]).ok()?;
        let slots = truly.slot_across(whole.start).into_iter().chain(truly.slots(whole).map(|(slot, _)| slot));
        let (filled, empty): (Vec<_>, Vec<_>) = slots.filter(|it| it.end <= population.sealed_by).partition(is_kept);
        let gaps = empty.iter().filter(|it| active.holds(it.start)).count();
        // About one run in each slot, and few slots without. The slot that is still open may hold one more.
        (filled.len() + 1 >= LEAST_RUNS && (ran.len() - 1) * 4 <= filled.len() * 5 && gaps * 4 <= filled.len())
            .then_some((kept, empty))
    };
    let (kept, empty) = GUESSES.into_iter().filter(|it| *it != registered).find_map(fitting)?;
    let is_owed =
        |item: &Item| empty.get(empty.partition_point(|it| it.end <= item.start)).is_some_and(|it| it.start < item.end);
    let excused: Vec<_> = items.iter().copied().filter(|it| is_missed(it) && !is_owed(it)).collect();
    Some((Slip::Frequency { registered, kept }, days_of(population, &excused)?, excused.len()))
}

/// A silence that its owner has answered for was an outage.
fn stopped(population: &Population, items: &[&Item]) -> Option<Guess> {
    let last_day = day_of(population, items.iter().rfind(|it| !is_missed(it))?.end.plus(-1));
    let since = &items[items.partition_point(|it| day_of(population, it.start) <= last_day)..];
    let [first, .., last] = since else { return None };
    let is_one = first.start.plus(LEAST_SILENCE) <= last.end && last.follow_ups.is_empty();
    is_one.then_some((Slip::Stopped { last_day }, days_of(population, since)?, since.len()))
}

fn of_schedule(population: &Population) -> Vec<Guess> {
    let items: Vec<_> = population.as_corrected().filter(|it| it.start < it.end).collect();
    let term = |item: &Item| population.schedule.terms().iter().find(|it| it.definition.index == item.definition);
    let frequency = |item: &Item| term(item).map(|it| it.definition.body.frequency);
    let stretches = items.chunk_by(|a, b| frequency(a) == frequency(b));
    let guesses: Vec<_> = stretches.filter_map(|it| other_frequency(population, term(it[0])?, it)).collect();
    if guesses.is_empty() { stopped(population, &items).into_iter().collect() } else { guesses }
}

impl Control<'_> {
    /// Only if it has runs for slots that lack one.
    fn mistyped(&self, population: &Population, stray: &Stray) -> Result<Option<Guess>> {
        let is_whole = |it: &&Item| !matches!(it.status, ItemStatus::Missed | ItemStatus::Incomplete);
        let whole: Vec<_> = population.as_corrected().filter(is_whole).collect();
        let is_lacked = |time: &&Time| {
            whole.get(whole.partition_point(|it| it.end <= **time)).is_none_or(|it| **time < it.start)
                && self.schedule.applies_in(Window { start: **time, end: time.plus(1) })
        };
        let times = self.reader.unclaimed(stray, population.period)?;
        // An unregistered control's days are those of UTC.
        let day = |time: &Time| time.date_in(&TimeZone::UTC);
        let days = times.iter().find(is_lacked).map(day).zip(times.iter().rfind(is_lacked).map(day));
        Ok(days.map(|(first, last)| {
            let runs = times.iter().filter(|it| (first..=last).contains(&day(it))).count();
            (Slip::Mistyped { id: stray.id.clone() }, Period::Days(first, last), runs)
        }))
    }

    /// Whether it waits for approval, or an approver has said no.
    fn is_proposed(&self, (slip, period, _): &Guess, it: &Proposed) -> bool {
        let (proposal, (first, last)) = (&it.proposal, period.days(self.fiscal()));
        let is_alike = match (slip, &proposal.claim) {
            (Slip::Mistyped { id }, claim) => proposal.control_id == *id && receiver(claim) == Some(&self.id),
            (_, claim) => proposal.control_id == self.id && matches!(claim, Claim::Schedule { .. }),
        };
        let (from, to) = proposal.period.days(self.fiscal());
        is_alike && from <= last && first <= to && !matches!(it.outcome, Outcome::Approved(_))
    }

    pub(crate) fn guesses(&self, population: &Population, strays: &[Stray]) -> Result<Vec<Guess>> {
        let near = strays.iter().filter(|it| it.resembles(self));
        let guesses = near.filter_map(|it| self.mistyped(population, it).transpose()).collect::<Result<Vec<_>>>()?;
        Ok(if guesses.is_empty() { of_schedule(population) } else { guesses })
    }

    pub(crate) fn misfits(&self, mut guesses: Vec<Guess>) -> Result<Vec<Misfit>> {
        if guesses.is_empty() {
            return Ok(Vec::new());
        }
        let grants = self.reader.library.grants()?;
        guesses.retain(|guess| !grants.proposals.iter().any(|it| self.is_proposed(guess, it)));
        let title = self.schedule.in_force(self.now).map_or("", |it| &it.title);
        let misfit = |(slip, period, count): Guess| Misfit {
            control: self.id.clone(),
            title: title.into(),
            slip,
            period,
            count: count as u64,
        };
        Ok(guesses.into_iter().map(misfit).collect())
    }

    /// `None` if it is outside the grant or damaged, which the list of controls tells.
    fn days_read(&self, first: Date, last: Date) -> Result<Option<Population>> {
        let period = self.granted_part(Period::Days(first, last)).filter(|_| first <= last);
        match period.map(|it| self.whole_population_now(it)).transpose() {
            Err(error) if !error.is_passing() => Ok(None),
            read => read,
        }
    }

    /// All since that day, unless a glance at its last slots shows that they were nearly all kept.
    fn if_suspect(&self, since: Date, strays: &[Stray]) -> Result<Option<Population>> {
        let ends = self.schedule.terms().iter().map(|it| it.starts.end.min(self.allowed.end.plus(-1)));
        let Some((end, definition)) = ends.max().zip(self.schedule.latest()) else { return Ok(None) };
        let last = end.min(self.now).date_in(&self.schedule.zone_at(self.now));
        let days = match definition.frequency {
            _ if strays.iter().any(|it| it.resembles(self)) => return self.days_read(since, last),
            Minutes(minutes) => GLANCE_SLOTS * i64::from(minutes) * 60 / DAY + 1,
            Daily | Weekdays => GLANCE_SLOTS,
            _ => return self.days_read(since, last),
        };
        let Some(glance) = self.days_read(last.saturating_sub(days.days()), last)? else { return Ok(None) };
        let is_sparse = glance.count_as_corrected(ItemStatus::Missed) * 5 > glance.items.len() as u64;
        if is_sparse || !of_schedule(&glance).is_empty() { self.days_read(since, last) } else { Ok(None) }
    }
}

impl Reader {
    pub fn misfits_since(&self, controls: &[&Control], since: Date) -> Result<Vec<Misfit>> {
        let strays = self.strays()?;
        let each = controls.par_iter().map(|control| match control.if_suspect(since, &strays)? {
            Some(population) => control.misfits(control.guesses(&population, &strays)?),
            None => Ok(Vec::new()),
        });
        Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}
