//! Incidents: consecutive items that went wrong in the same way, which the owner answers once.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use serde::Serialize;

use crate::{
    Time,
    entry::Sealed,
    follow_up::FollowUp,
    population::{FollowedUp, Item, ItemStatus, Population},
    record::CheckResult,
    words::occurrence_name,
};

/// Ordered from worst to best. An incident is in the state of its worst item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Unanswered,
    /// The cause is known, but not yet dealt with.
    Answered,
    Resolved,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unanswered => "unanswered",
            Self::Answered => "answered",
            Self::Resolved => "resolved",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Incident {
    /// The period's edges cut an incident, so these are its first and last item within the period.
    pub first: Item,
    pub last: Item,
    pub count: u64,
    /// How many of its items no follow-up answers.
    pub unanswered: u64,
    /// When the answer is due for its oldest unanswered item; if there is none, when the first answer was.
    pub due: Time,
    /// Some item's first answer came after it was due.
    pub answered_late: bool,
    /// In the log's order, corrected ones too.
    pub follow_ups: Vec<Sealed<FollowUp>>,
    pub state: State,
    /// The control's, when it began.
    pub zone: TimeZone,
}

impl Incident {
    /// In the order of their starts. An approved correction closes the incident that it explains.
    pub fn all(population: &Population) -> Vec<Self> {
        // A slot whose other sources still have time has not gone wrong yet.
        let is_pending = |it: &Item| {
            (it.status, it.result) == (ItemStatus::Incomplete, Some(CheckResult::Pass))
                && population.sealed_by <= it.deadline
        };
        let items: Vec<_> = population.as_corrected().filter(|it| !is_pending(it)).collect();
        let is_needed = |it: &Item| it.followed_up != FollowedUp::NotNeeded;
        let streaks = items.chunk_by(|a, b| (&a.failure, is_needed(a)) == (&b.failure, is_needed(b)));
        streaks.filter(|items| is_needed(items[0])).map(|items| Self::of(items, population)).collect()
    }

    fn of(items: &[&Item], Population { follow_ups: all, schedule, .. }: &Population) -> Self {
        let entries: BTreeSet<_> = items.iter().flat_map(|it| &it.follow_ups).collect();
        let follow_ups: Vec<_> = all.iter().filter(|it| entries.contains(&it.index)).cloned().collect();
        // The last word counts, so a correction can reopen.
        let state = |item: &&Item| match follow_ups.iter().find(|it| item.follow_ups.last() == Some(&it.index)) {
            None => State::Unanswered,
            Some(last) if last.body.resolved => State::Resolved,
            Some(_) => State::Answered,
        };
        let unanswered = || items.iter().filter(|it| it.follow_ups.is_empty());
        Self {
            first: items[0].clone(),
            last: items[items.len() - 1].clone(),
            count: items.len() as u64,
            unanswered: unanswered().count() as u64,
            due: unanswered().map(|it| it.follow_up_due).min().unwrap_or(items[0].follow_up_due),
            answered_late: items.iter().any(|it| it.followed_up == FollowedUp::Late),
            state: items.iter().map(state).min().unwrap_or(State::Unanswered),
            follow_ups,
            zone: schedule.zone_at(items[0].start),
        }
    }

    /// The name of its first occurrence.
    pub fn began(&self) -> String {
        occurrence_name(&self.first, &self.zone)
    }

    /// Seconds from its start to `now`, or to its resolution.
    pub fn age(&self, now: Time) -> i64 {
        (self.resolved_at().unwrap_or(now).second() - self.first.start.second()).max(0)
    }

    /// By how many seconds an answer is overdue at `now`, if one is.
    pub fn overdue_by(&self, now: Time) -> Option<i64> {
        (self.state == State::Unanswered && now > self.due).then(|| now.second() - self.due.second())
    }

    /// When it was last declared resolved, later corrections of the wording aside.
    pub fn resolved_at(&self) -> Option<Time> {
        let closing = self.follow_ups.iter().rev().take_while(|it| it.body.resolved);
        let first = closing.filter(|it| self.last.follow_ups.contains(&it.index)).last().or(self.follow_ups.last());
        first.filter(|_| self.state == State::Resolved).map(|it| it.sealed_at)
    }

    /// The entry of the follow-up that corrects this one.
    pub fn correction_of(&self, entry: u64) -> Option<u64> {
        self.follow_ups.iter().find(|it| it.body.corrects == Some(entry)).map(|it| it.index)
    }
}
