//! One item of a population: a slot, or for a per-event control a run.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Corrected, RuleSets, Witnessed};
use crate::{
    ControlId, Time,
    definition::{DEFAULT_FOLLOW_UP_DAYS, Requirement, admits},
    entry::Sealed,
    follow_up::FollowUp,
    record::CheckResult,
    run::{RuleSummary, Run},
    schedule::{Slot, Term},
    time::DAY,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ItemStatus {
    Pass,
    Exception,
    Fail,
    Incomplete,
    Missed,
}

impl ItemStatus {
    pub const ALL: [Self; 5] = [Self::Pass, Self::Fail, Self::Exception, Self::Incomplete, Self::Missed];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Exception => "exception",
            Self::Fail => "fail",
            Self::Incomplete => "incomplete",
            Self::Missed => "missed",
        }
    }
}

/// Ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    OnTime,
    /// It claims to have started in time, but was sealed past the deadline.
    SealedLate,
    /// The same, of a run that was taken over from an existing archive.
    Adopted,
    StartedLate,
}

impl Timing {
    pub fn of(run: &Sealed<Run>, deadline: Time) -> Self {
        match () {
            () if run.body.time > deadline => Self::StartedLate,
            () if run.sealed_at > deadline && run.body.adopted => Self::Adopted,
            () if run.sealed_at > deadline => Self::SealedLate,
            () => Self::OnTime,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FollowedUp {
    NotNeeded,
    InTime,
    Late,
    /// None yet, and there is still time.
    NotYetDue,
    Overdue,
}

/// How many of an item's records carry an input hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hashed {
    All,
    Some,
    None,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    pub status: ItemStatus,
    pub start: Time,
    pub end: Time,
    pub deadline: Time,
    /// The month of its start in the control's time zone: `2026-07`.
    pub month: String,
    /// The entry of the definition that governs it.
    pub definition: u64,
    /// The entries of its runs, in the log's order.
    pub runs: Vec<u64>,
    /// The worst of its runs' results, which `incomplete` would otherwise hide.
    pub result: Option<CheckResult>,
    /// It failed on warnings alone.
    pub warning: bool,
    /// The requirements that it does not meet.
    pub missing: Vec<Requirement>,
    /// Each source and each requirement counts with its most timely run, so that a rerun makes no slot late.
    pub timing: Option<Timing>,
    /// One source ran more than once on one batch.
    pub repeated: bool,
    /// The short digests of its runs' rule sets, sorted, with `+` between.
    pub rule_version: String,
    pub inputs_hashed: Hashed,
    /// What went wrong, as text that is equal for items that went wrong in the same way. Empty for a pass.
    pub failure: String,
    pub followed_up: FollowedUp,
    pub follow_up_due: Time,
    /// The entries of the follow-ups that answer it.
    pub follow_ups: Vec<u64>,
    /// What the company's approved corrections make of its status. The auditor accepts or rejects that.
    pub corrected: Option<Corrected>,
    /// Their entries.
    pub corrections: Vec<u64>,
    /// Only a proof gives it, to a reader who has pinned witnesses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witnessed: Option<Witnessed>,
}

/// What is the same for every item of a population.
pub(super) struct Context<'a> {
    pub control: &'a ControlId,
    pub sealed_by: Time,
    pub follow_ups: &'a [Sealed<FollowUp>],
    pub rule_sets: &'a RuleSets,
}

fn is_met(requirement: &Requirement, run: &Run, rule_sets: &RuleSets) -> bool {
    let is_the_check = |rule: &RuleSummary| {
        admits(&requirement.check, [&rule.name, &rule.rule_id, &rule.key]) && admits(&requirement.column, &rule.column)
    };
    admits(&requirement.source, [&run.source])
        && (requirement.check.is_none() && requirement.column.is_none()
            || rule_sets.get(&run.rules.sha256).is_some_and(|set| set.rules.iter().any(is_the_check)))
}

fn failure_of(runs: &[&Sealed<Run>], missing: &[Requirement]) -> String {
    let of_run = |run: &Run| {
        let kind = match run.result {
            CheckResult::Pass => return None,
            CheckResult::Exception => "exception",
            CheckResult::Fail if run.counts.fail == 0 && run.counts.exception == 0 => "warn",
            CheckResult::Fail => "fail",
        };
        Some(format!("{kind} {}", run.failing.map_or("-".into(), |it| it.short())))
    };
    let failed = runs.iter().filter_map(|run| of_run(&run.body)).sorted().dedup();
    let gaps = missing.iter().map(|it| format!("lacks {it}")).chain(runs.is_empty().then(|| "missed".into()));
    failed.chain(gaps).join("; ")
}

impl Context<'_> {
    /// A run of a per-event control, which has a day to be sealed unless the definition says otherwise.
    pub fn event(&self, run: &Sealed<Run>, term: &Term) -> Item {
        let time = run.body.slot_time();
        let grace = term.definition.body.grace_seconds.map_or(DAY, i64::from);
        let deadline = term.business_deadline(time).unwrap_or(time.plus(grace));
        let item = self.item(Slot { start: time, end: time, deadline, counts_at: time }, term, &[run]);
        Item { id: format!("{}/{}", item.id, run.body.identity.short()), ..item }
    }

    pub fn item(&self, slot: Slot, term: &Term, runs: &[&Sealed<Run>]) -> Item {
        let (definition, bodies) = (&term.definition.body, || runs.iter().map(|run| &run.body));
        let is_missing = |it: &&Requirement| !runs.is_empty() && !bodies().any(|run| is_met(it, run, self.rule_sets));
        let missing: Vec<_> = definition.requires.iter().filter(is_missing).cloned().collect();
        let result = bodies().map(|run| run.result).max();
        let status = match result {
            None => ItemStatus::Missed,
            Some(_) if !missing.is_empty() => ItemStatus::Incomplete,
            Some(CheckResult::Pass) => ItemStatus::Pass,
            Some(CheckResult::Exception) => ItemStatus::Exception,
            Some(CheckResult::Fail) => ItemStatus::Fail,
        };
        let warning =
            status == ItemStatus::Fail && bodies().all(|run| run.counts.fail == 0 && run.counts.exception == 0);
        let best = |counts: &dyn Fn(&Run) -> bool| {
            runs.iter().filter(|run| counts(&run.body)).map(|run| Timing::of(run, slot.deadline)).min()
        };
        let of_sources = bodies().map(|run| &run.source).unique().map(|source| best(&|run| run.source == *source));
        let of_required = definition.requires.iter().map(|it| best(&|run| is_met(it, run, self.rule_sets)));
        let timing = of_sources.chain(of_required).max().flatten();

        let failure = failure_of(runs, &missing);
        let last_failure = runs.iter().filter(|run| run.body.result != CheckResult::Pass).map(|run| run.index).max();
        let precedes = |it: &Sealed<FollowUp>| {
            Some(it.index) < last_failure
                || status >= ItemStatus::Incomplete && it.body.to < slot.start && it.sealed_at <= slot.deadline
        };
        let is_needed = status != ItemStatus::Pass && (!warning || definition.follow_up_warnings);
        let follow_ups = match status {
            ItemStatus::Pass => Vec::new(),
            _ => FollowUp::answering(self.follow_ups, slot.start, &failure, precedes),
        };
        // A gap is known only once the deadline has passed.
        let known = if status >= ItemStatus::Incomplete { slot.deadline } else { slot.end };
        let follow_up_due = known.plus(DAY * i64::from(definition.follow_up_days.unwrap_or(DEFAULT_FOLLOW_UP_DAYS)));
        Item {
            id: format!("{}/{}", self.control, slot.start),
            status,
            start: slot.start,
            end: slot.end,
            deadline: slot.deadline,
            month: slot.start.date_in(&term.zone).strftime("%Y-%m").to_string(),
            definition: term.definition.index,
            runs: runs.iter().map(|run| run.index).collect(),
            result,
            warning,
            missing,
            timing,
            repeated: !bodies().map(|run| (&run.source, &run.batch)).all_unique(),
            rule_version: bodies().map(|run| run.rules.sha256.short()).sorted().dedup().join("+"),
            inputs_hashed: match () {
                () if bodies().all(|run| run.inputs_hashed == 0) => Hashed::None,
                () if bodies().all(|run| u64::from(run.inputs_hashed) == run.counts.total()) => Hashed::All,
                () => Hashed::Some,
            },
            failure,
            followed_up: match follow_ups.first() {
                _ if !is_needed => FollowedUp::NotNeeded,
                Some(first) if first.sealed_at <= follow_up_due => FollowedUp::InTime,
                Some(_) => FollowedUp::Late,
                None if self.sealed_by <= follow_up_due => FollowedUp::NotYetDue,
                None => FollowedUp::Overdue,
            },
            follow_up_due,
            follow_ups: follow_ups.iter().map(|it| it.index).collect(),
            corrected: None,
            corrections: Vec::new(),
            witnessed: None,
        }
    }
}

impl Item {
    pub fn is_late(&self) -> bool {
        self.timing > Some(Timing::OnTime)
    }

    /// Why it is proposed as a deviation, authenticity aside. A failed check alone is none.
    pub fn deviation(&self) -> Option<&'static str> {
        match (self.status, self.followed_up) {
            (ItemStatus::Missed, _) => Some("missed"),
            (ItemStatus::Incomplete, _) => Some("incomplete"),
            (_, FollowedUp::Late | FollowedUp::Overdue) => Some("no timely follow-up"),
            _ => None,
        }
    }
}
