//! A population: a control's slots and runs in a period, frozen at a checkpoint.
//!
//! `public/verifier/` derives the same from the same entries.

mod cautions;
mod corrected;
mod history;
mod item;
mod proof;
mod rules;
mod witnessed;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

pub use corrected::{Corrected, Overlay};
pub use history::{RECENT_HEADS, heads_to_open};
pub use item::{FollowedUp, Hashed, Item, ItemStatus, Timing};
use itertools::Itertools;
pub use proof::{Offset, PopulationProof};
use serde::Serialize;
use serde_with::{DeserializeFromStr, SerializeDisplay};
pub use witnessed::Witnessed;

use crate::{
    ControlId, Digest, Invalid, Time,
    catalog::Catalog,
    caution::Caveats,
    changes::{Authorization, Background},
    correction::Correction,
    definition::Frequency,
    delegation::Delegation,
    entry::Sealed,
    follow_up::FollowUp,
    merkle::Head,
    period::Period,
    run::{RuleSet, Run, conflicting},
    schedule::{Schedule, Term},
    time::Window,
};

/// Two years of a control that runs every minute.
pub const MAX_SLOTS: usize = 1_100_000;

/// By their digests.
pub type RuleSets = BTreeMap<Digest, RuleSet>;

/// A control's log at one size, and the catalog's size then. Its text is `SIZE.CATALOG_SIZE.ROOT`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Freeze {
    pub head: Head,
    pub catalog_size: u64,
}

impl fmt::Display for Freeze {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.head.size, self.catalog_size, self.head.root)
    }
}

impl FromStr for Freeze {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parse = || {
            let [size, catalog_size, root] = text.split('.').collect_array()?;
            let [size, catalog_size] = [size, catalog_size].map(|n| n.parse().ok().filter(|n| *n > 0));
            Some(Self { head: Head { size: size?, root: root.parse().ok()? }, catalog_size: catalog_size? })
        };
        parse().ok_or_else(|| Invalid(format!("{text:?} is not a freeze; copy the population's whole address")))
    }
}

impl Freeze {
    /// The later of the last leaf's sealing and of the catalog's last heads, if they `pinned` this very head.
    pub fn sealed_by(&self, catalog: &Catalog, last_leaf: Time, pinned: Option<Head>) -> Time {
        let heads = catalog.last_pin(self.catalog_size).and_then(|index| catalog.heads_at(index));
        let Some(heads) = heads.filter(|_| pinned == Some(self.head)) else { return last_leaf };
        let was_reset = catalog.resets().any(|(index, reset)| index < self.catalog_size && reset.resets(last_leaf));
        if was_reset { heads.at } else { heads.at.max(last_leaf) }
    }
}

/// All that a population follows from.
pub struct Basis {
    pub control: ControlId,
    pub period: Period,
    pub freeze: Freeze,
    pub sealed_by: Time,
    /// From the definitions below the freeze.
    pub schedule: Schedule,
    /// The period's days as times.
    pub window: Window,
    /// Those that concern the schedule's reach of `window`, in the log's order, past the freeze too.
    pub runs: Vec<Sealed<Run>>,
    pub follow_ups: Vec<Sealed<FollowUp>>,
    pub delegations: Vec<Sealed<Delegation>>,
    pub overlay: Overlay,
    /// Those of the runs, and of the runs that corrections bring in.
    pub rule_sets: RuleSets,
}

#[derive(Debug, Clone, Serialize)]
pub struct Population {
    pub control_id: ControlId,
    pub period: Period,
    pub freeze: Freeze,
    /// It is complete as sealed by this time.
    pub sealed_by: Time,
    /// Whether `sealed_by` is before the period's end or a slot's deadline.
    pub provisional: bool,
    /// In the order of their starts.
    pub items: Vec<Item>,
    /// Slots that have no run and whose deadline has not passed. They are no items.
    pub not_yet_due: u64,
    /// The entries of production runs in no slot.
    pub unscheduled: Vec<u64>,
    /// The entries of runs from other environments.
    pub not_production: Vec<u64>,
    /// The entries of the period's runs that were sealed after the freeze.
    pub sealed_later: Vec<u64>,
    /// The entries of runs that are also sealed with other results.
    pub conflicts: BTreeSet<u64>,
    /// Only a proof gives them.
    #[serde(flatten)]
    pub caveats: Option<Caveats>,
    #[serde(skip)]
    pub window: Window,
    #[serde(skip)]
    pub schedule: Schedule,
    /// Every run that is named above, by its entry.
    #[serde(skip)]
    pub runs: BTreeMap<u64, Sealed<Run>>,
    /// Those below the freeze.
    #[serde(skip)]
    pub follow_ups: Vec<Sealed<FollowUp>>,
    /// Those below the freeze, whatever their days.
    #[serde(skip)]
    pub delegations: Vec<Sealed<Delegation>>,
    #[serde(skip)]
    pub rule_sets: RuleSets,
    /// Those below the freeze that concern its runs' times.
    #[serde(skip)]
    pub corrections: Vec<Sealed<Correction>>,
    /// The corrected items, by their ids, as they follow from the corrected runs.
    #[serde(skip)]
    pub rederived: BTreeMap<String, Item>,
    /// Those below the freeze. No item follows from them.
    #[serde(skip)]
    pub authorizations: Vec<Sealed<Authorization>>,
    /// What its proof holds of the time before it.
    #[serde(skip)]
    pub baseline: Background,
}

impl Population {
    pub fn derive(basis: Basis) -> Result<Self, Invalid> {
        let Basis { control, period, freeze, sealed_by, schedule, window, rule_sets, .. } = basis;
        let slots: Vec<_> = schedule.slots_in(window).take(MAX_SLOTS + 1).collect();
        if slots.len() > MAX_SLOTS {
            return Err(Invalid(format!(
                "{period} holds more than {MAX_SLOTS} occurrences of {control}; choose a shorter period"
            )));
        }
        let ours = schedule.own_times(window);
        let runs = basis.runs.into_iter().filter(|run| ours.holds(run.body.slot_time())).collect_vec();
        let follow_ups = basis.follow_ups.into_iter().filter(|it| it.index < freeze.head.size).collect_vec();
        let delegations = basis.delegations.into_iter().filter(|it| it.index < freeze.head.size).collect();
        let Overlay { mut corrections, run_times } = basis.overlay;
        corrections.retain(|it| it.index < freeze.head.size && it.body.from < ours.end && ours.start <= it.body.to);

        let context = item::Context { control: &control, sealed_by, follow_ups: &follow_ups, rule_sets: &rule_sets };
        let (mut items, mut filled) = (Vec::new(), vec![Vec::new(); slots.len()]);
        let (mut unscheduled, mut not_production, mut sealed_later) = (Vec::new(), Vec::new(), Vec::new());
        for run in &runs {
            let time = run.body.slot_time();
            let started = slots.partition_point(|(slot, _)| slot.start <= time);
            let slot = started.checked_sub(1).filter(|at| time < slots[*at].0.end);
            let takes_event = |it: &&Term| it.definition.body.frequency == Frequency::PerEvent && it.starts.holds(time);
            match (slot, schedule.terms().iter().find(takes_event)) {
                _ if run.index >= freeze.head.size => sealed_later.push(run.index),
                _ if !run.body.is_production() => not_production.push(run.index),
                (Some(at), _) => filled[at].push(run),
                (None, Some(term)) => items.push(context.event(run, term)),
                (None, None) => unscheduled.push(run.index),
            }
        }
        let (due, not_yet_due): (Vec<_>, Vec<_>) =
            slots.iter().zip(&filled).partition(|((slot, _), runs)| !runs.is_empty() || slot.deadline < sealed_by);
        items.extend(due.into_iter().map(|((slot, term), runs)| context.item(*slot, term, runs)));
        items.sort_by(|a, b| (a.start, &a.id).cmp(&(b.start, &b.id)));
        let deadlines = slots.iter().map(|(slot, _)| slot.deadline).chain(items.iter().map(|item| item.deadline));
        let mut population = Self {
            provisional: sealed_by <= deadlines.fold(window.end, Time::max),
            not_yet_due: not_yet_due.len() as u64,
            conflicts: conflicting(runs.iter().filter(|run| run.index < freeze.head.size)),
            runs: runs.into_iter().map(|run| (run.index, run)).collect(),
            caveats: None,
            authorizations: Vec::new(),
            baseline: Background::default(),
            control_id: control,
            period,
            freeze,
            sealed_by,
            items,
            unscheduled,
            not_production,
            sealed_later,
            window,
            schedule,
            follow_ups,
            delegations,
            rule_sets,
            corrections,
            rederived: BTreeMap::new(),
        };
        population.correct(&run_times)?;
        Ok(population)
    }

    pub fn count(&self, status: ItemStatus) -> u64 {
        self.items.iter().filter(|item| item.status == status).count() as u64
    }

    pub fn item(&self, id: &str) -> Option<&Item> {
        self.items.iter().find(|item| item.id == id)
    }

    pub fn runs_of<'a>(&'a self, entries: &'a [u64]) -> impl Iterator<Item = &'a Sealed<Run>> {
        entries.iter().filter_map(|entry| self.runs.get(entry))
    }

    /// What its items are called: `slot`, or `event` if they are all runs.
    pub fn noun(&self) -> &'static str {
        if !self.items.is_empty() && self.items.iter().all(|item| item.start == item.end) { "event" } else { "slot" }
    }

    /// The same for a page.
    pub fn page_noun(&self) -> &'static str {
        if self.noun() == "event" { "event" } else { "occurrence" }
    }
}

#[cfg(test)]
mod tests;
