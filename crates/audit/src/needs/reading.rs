//! What a whole reading found, and how its last days, read again, join it.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use jiff::civil::Date;
use tickmark_evidence::{
    ControlId, Time,
    entry::{Leaf, Sealed},
    follow_up::FollowUp,
    incident::{Incident, State},
    merkle::Head,
    period::Period,
    population::{Item, ItemStatus, Overlay, Population},
    record::CheckResult,
    run::Run,
    sign_off::SignOff,
    time::Window,
};

use super::{
    Needs,
    rules::{Baseline, Lanes},
};
use crate::{
    Control, Result,
    changes::Unauthorized,
    corrections::{Guess, Stray},
};

#[derive(Clone)]
pub struct Reading {
    first_day: Date,
    strays: Vec<(ControlId, u64)>,
    /// The log's.
    size: u64,
    /// The first day that is read again. Every deadline of the days before it has passed.
    recent_from: Date,
    /// The times whose entries those earlier days follow from, and until when they stay as they are.
    rests_on: Window,
    until: Time,
    /// Their incidents, and whether the last has their last item, and so may go on.
    incidents: Vec<Incident>,
    may_go_on: bool,
    runs: BTreeMap<u64, Sealed<Run>>,
    unauthorized: Vec<Unauthorized>,
    /// `None` if any new run may show a change.
    baseline: Option<Baseline>,
    guesses: Vec<Guess>,
    /// Of the recent days: how many items they had, and how many were missed.
    counts: (usize, u64),
    /// Whether only a further missed slot can lead to a guess.
    fits: bool,
}

fn near(control: &Control, strays: &[Stray]) -> Vec<(ControlId, u64)> {
    strays.iter().filter(|it| it.resembles(control)).map(Stray::state).collect()
}

fn counts(population: &Population) -> (usize, u64) {
    (population.items.len(), population.count_as_corrected(ItemStatus::Missed))
}

fn first_runs(incidents: &[Incident], runs: &BTreeMap<u64, Sealed<Run>>) -> BTreeMap<u64, Sealed<Run>> {
    let entries = incidents.iter().flat_map(|it| &it.first.runs);
    entries.filter_map(|entry| Some((*entry, runs.get(entry)?.clone()))).collect()
}

/// The start of the first slot or event whose deadline has not passed.
fn first_unsettled(population: &Population) -> Option<Time> {
    let slots = population.schedule.slots_in(population.window).map(|(slot, _)| (slot.start, slot.deadline));
    let all = slots.chain(population.items.iter().map(|it| (it.start, it.deadline)));
    all.filter(|(_, deadline)| population.sealed_by <= *deadline).map(|(start, _)| start).min()
}

/// The incident that [`Incident::all`] makes of the items of both.
fn joined(earlier: Incident, later: Incident) -> Incident {
    let mut follow_ups = [earlier.follow_ups, later.follow_ups].concat();
    follow_ups.sort_by_key(|it| it.index);
    follow_ups.dedup_by_key(|it| it.index);
    Incident {
        first: earlier.first,
        last: later.last,
        count: earlier.count + later.count,
        unanswered: earlier.unanswered + later.unanswered,
        due: match (earlier.unanswered, later.unanswered) {
            (_, 0) => earlier.due,
            (0, _) => later.due,
            _ => earlier.due.min(later.due),
        },
        answered_late: earlier.answered_late || later.answered_late,
        follow_ups,
        state: earlier.state.min(later.state),
        zone: earlier.zone,
    }
}

impl Reading {
    /// Gives the population of the recent days too.
    pub fn of(control: &Control, period: Period, strays: &[Stray]) -> Result<(Arc<Self>, Population)> {
        let (mut whole, (first_day, last)) = (control.whole_population_now(period)?, period.days(control.fiscal()));
        let (changes, guesses, lanes) = (control.changes(&whole)?, control.guesses(&whole, strays)?, Lanes::of(&whole));
        let fits = guesses.is_empty() && whole.as_corrected().last().is_none_or(|it| it.status != ItemStatus::Missed);
        let from = [first_unsettled(&whole), lanes.as_ref().map(|it| it.from)].into_iter().flatten();
        let from = from.fold(control.now, Time::min);
        let recent_from = from.date_in(&whole.schedule.zone_at(from)).min(last).max(first_day);
        let recent = control.whole_population_now(Period::Days(recent_from, last))?;

        let edge = whole.schedule.reach(Window { end: recent.window.start, ..whole.window }).end;
        // A corrected schedule's slot may reach past them, and be kept or missed only later.
        let true_ends = whole.corrections.iter().filter(|it| it.body.from < edge).filter_map(|it| {
            let corrected = Window { start: it.body.from, end: it.body.to.plus(1).min(edge) };
            Some(Overlay::reach(std::slice::from_ref(it), &whole.schedule, corrected)?.end)
        });
        let true_ends: Vec<_> = true_ends.collect();
        let again: HashSet<_> = recent.items.iter().map(|it| &it.id).collect();
        whole.items.retain(|it| !again.contains(&it.id));
        let incidents = Incident::all(&whole);
        let reading = Self {
            first_day,
            strays: near(control, strays),
            size: whole.freeze.head.size,
            recent_from,
            rests_on: Window { start: Time::MIN, end: true_ends.iter().copied().fold(edge, Time::max) },
            until: true_ends.into_iter().filter(|it| whole.sealed_by <= *it).min().unwrap_or(Time::MAX),
            runs: first_runs(&incidents, &whole.runs),
            may_go_on: incidents
                .last()
                .zip(whole.as_corrected().last())
                .is_some_and(|(it, last)| it.last.id == last.id),
            incidents,
            baseline: lanes.and_then(|lanes| lanes.baseline(&changes, &recent)),
            unauthorized: Unauthorized::among(changes),
            guesses,
            counts: counts(&recent),
            fits,
        };
        Ok((Arc::new(reading), recent))
    }

    pub fn is_of(&self, control: &Control, first_day: Date, strays: &[Stray]) -> bool {
        self.first_day == first_day && self.strays == near(control, strays) && control.now <= self.until
    }

    /// Brings it from the log's `head` up to now, and gives the recent days too. `None` if that takes a whole reading.
    pub fn renewed(
        mut self: Arc<Self>,
        control: &Control,
        head: Head,
        last: Date,
    ) -> Result<Option<(Arc<Self>, Population)>> {
        let log = &control.view.log;
        let Some(mut added) = log.added_since(head, self.rests_on)? else { return Ok(None) };
        added.retain(|leaf| !leaf.is::<SignOff>());
        if last < self.recent_from || !added.iter().all(Leaf::is::<FollowUp>) {
            return Ok(None);
        }
        // A follow-up changes what is said of an incident, and never which items it has.
        for at in 0..self.incidents.len() {
            let Incident { first, last, .. } = &self.incidents[at];
            if added.iter().any(|leaf| leaf.concerns(Window { start: first.start, end: last.start.plus(1) })) {
                let day = |it: &Item| {
                    let time = control.schedule.counted_at(it.start);
                    time.date_in(&control.schedule.zone_at(time))
                };
                let days = control.whole_population_now(Period::Days(day(first), day(last)))?;
                let is_same = |it: &Incident| (&it.first.id, &it.last.id) == (&first.id, &last.id);
                let Some(answered) = Incident::all(&days).into_iter().find(is_same) else { return Ok(None) };
                Arc::make_mut(&mut self).incidents[at] = answered;
            }
        }
        let recent = control.whole_population_now(Period::Days(self.recent_from, last))?;
        let (has_grown, (items, missed)) = (log.size() != self.size, counts(&recent));
        let has_same_guesses = missed == self.counts.1 && (self.fits || !has_grown && items == self.counts.0);
        let has_same_changes = !has_grown || self.baseline.as_ref().is_some_and(|it| it.holds(&recent, self.size));
        let is_corrected = recent.corrections.iter().any(|it| it.index >= self.size);
        Ok((has_same_guesses && has_same_changes && !is_corrected).then_some((self, recent)))
    }

    pub fn with(&self, period: Period, recent: &Population) -> Needs {
        let (mut open, mut later) = (self.incidents.clone(), Incident::all(recent).into_iter().peekable());
        if let Some(earlier) = open.pop_if(|_| self.may_go_on) {
            // As to `Incident::all`, a slot whose other sources still have time parts nothing.
            let is_pending = |it: &&Item| {
                (it.status, it.result) == (ItemStatus::Incomplete, Some(CheckResult::Pass))
                    && recent.sealed_by <= it.deadline
            };
            let next = recent.as_corrected().find(|it| !is_pending(it)).map(|it| &it.id);
            let rest = later.next_if(|it| Some(&it.first.id) == next && it.first.failure == earlier.last.failure);
            open.push(rest.into_iter().fold(earlier, joined));
        }
        open.extend(later);
        open.retain(|it| it.state != State::Resolved);
        Needs {
            control_id: recent.control_id.clone(),
            period,
            runs: first_runs(&open, &self.runs).into_iter().chain(first_runs(&open, &recent.runs)).collect(),
            open,
            unauthorized: self.unauthorized.iter().map(|it| Unauthorized { period, ..it.clone() }).collect(),
            guesses: self.guesses.clone(),
        }
    }
}
