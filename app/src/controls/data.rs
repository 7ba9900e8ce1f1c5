//! What the list of controls and the list of runs count.

use tickmark_evidence::{
    entry::Sealed,
    period::Period,
    population::{FollowedUp, Item, ItemStatus, Population},
    record::CheckResult,
    run::Run,
};

pub struct RunCounts {
    pub pass: u64,
    pub fail: u64,
    pub exception: u64,
}

impl RunCounts {
    pub fn of(runs: &[Sealed<Run>]) -> Self {
        let with = |result| runs.iter().filter(|run| run.body.result == result).count() as u64;
        Self { pass: with(CheckResult::Pass), fail: with(CheckResult::Fail), exception: with(CheckResult::Exception) }
    }

    pub fn total(&self) -> u64 {
        self.pass + self.fail + self.exception
    }
}

/// What a population holds that needs a look, the gravest first.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attention {
    pub missed: u64,
    pub incomplete: u64,
    /// Items with no timely follow-up, gaps too.
    pub unanswered: u64,
    pub conflicts: u64,
    pub late: u64,
    pub unscheduled: u64,
    pub failed: u64,
}

pub struct PopulationSummary {
    pub period: Period,
    pub items: u64,
    pub is_provisional: bool,
    pub attention: Attention,
}

impl PopulationSummary {
    pub fn of(population: &Population) -> Self {
        let with = |holds: &dyn Fn(&Item) -> bool| population.items.iter().filter(|item| holds(item)).count() as u64;
        let has_failed = |item: &Item| item.result > Some(CheckResult::Pass);
        let attention = Attention {
            missed: population.count(ItemStatus::Missed),
            incomplete: population.count(ItemStatus::Incomplete),
            unanswered: with(&|it| matches!(it.followed_up, FollowedUp::Late | FollowedUp::Overdue)),
            conflicts: population.conflicts.len() as u64,
            late: with(&Item::is_late),
            unscheduled: population.unscheduled.len() as u64,
            failed: with(&has_failed),
        };
        let (period, items) = (population.period, population.items.len() as u64);
        Self { period, items, is_provisional: population.provisional, attention }
    }
}
