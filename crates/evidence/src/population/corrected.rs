//! Lays approved corrections over a population's items. `public/verifier/corrected.js` derives the same.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Item, ItemStatus, MAX_SLOTS, Population, item::Context};
use crate::{
    ControlId, Invalid, Time,
    catalog::Catalog,
    correction::{Claim, Correction},
    entry::{Leaf, Opening, Sealed},
    run::Run,
    schedule::{Schedule, Slot, Term},
    time::Window,
    verdict::Doubt,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Corrected {
    NotDue,
    #[serde(untagged)]
    Status(ItemStatus),
}

impl Corrected {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotDue => "not_due",
            Self::Status(status) => status.as_str(),
        }
    }
}

/// The corrections that concern a period, and what is needed to judge a true slot that reaches past it.
#[derive(Debug, Clone, Default)]
pub struct Overlay {
    pub corrections: Vec<Sealed<Correction>>,
    /// The slot times of the frozen runs, at least those of [`Overlay::reach`]. Outside the period only their leaves are shown.
    pub run_times: Vec<Time>,
}

impl Overlay {
    /// From all of a log's leaves, with what is opened of them. It fails if a correction is withheld or unsound.
    pub fn open<'a>(
        leaves: impl Iterator<Item = (u64, &'a Leaf, Option<&'a Opening>)>,
        frozen_size: u64,
        reach: Window,
        control: &ControlId,
        catalog: &Catalog,
    ) -> Result<Self, Doubt> {
        let mut overlay = Self::default();
        for (index, leaf, opening) in leaves {
            overlay.run_times.extend(leaf.from.filter(|_| leaf.is::<Run>() && index < frozen_size));
            if leaf.is::<Correction>() && leaf.concerns(reach) {
                let sealed = leaf.open::<Correction>(index, opening);
                let checked = sealed.and_then(|it| it.body.check(control, catalog).map(|()| it));
                overlay.corrections.push(checked.map_err(|doubt| doubt.about(format!("entry {index}")))?);
            }
        }
        Ok(overlay)
    }

    /// `window`, widened to the true slots that hold its edges; `None` if no correction is of the schedule.
    pub fn reach(corrections: &[Sealed<Correction>], schedule: &Schedule, window: Window) -> Option<Window> {
        let of_schedule = corrections.iter().filter(|it| matches!(it.body.claim, Claim::Schedule { .. }));
        let window = schedule.reach(window);
        let widened = of_schedule.cartesian_product(schedule.terms()).filter_map(|(it, term)| {
            let truly = truly(term, [it]).ok()?;
            let start = truly.slot_across(window.start).map_or(window.start, |slot| slot.start);
            Some(Window { start, end: truly.slot_across(window.end).map_or(window.end, |slot| slot.end) })
        });
        widened.reduce(|a, b| Window { start: a.start.min(b.start), end: a.end.max(b.end) })
    }
}

/// The term's definition as these corrections have it. A later one overrides an earlier, and exempt days add up.
fn truly<'a>(term: &Term, corrections: impl IntoIterator<Item = &'a Sealed<Correction>>) -> Result<Schedule, Invalid> {
    let mut definition = term.definition.clone();
    let body = &mut definition.body;
    for it in corrections {
        if let Claim::Schedule { frequency, effective_to, exempt_dates } = &it.body.claim {
            body.frequency = frequency.unwrap_or(body.frequency);
            body.effective_to = effective_to.or(body.effective_to);
            body.exempt_dates.extend(exempt_dates);
        }
    }
    Schedule::new(vec![definition])
}

impl Population {
    /// Without the items that were not due, and with the others as their corrections have them.
    pub fn as_corrected(&self) -> impl Iterator<Item = &Item> {
        let due = self.items.iter().filter(|it| it.corrected != Some(Corrected::NotDue));
        due.map(|it| self.rederived.get(&it.id).unwrap_or(it))
    }

    pub fn count_as_corrected(&self, status: ItemStatus) -> u64 {
        self.as_corrected().filter(|item| item.status == status).count() as u64
    }

    /// How many deviations are proposed as sealed, and how many as corrected.
    pub fn deviations(&self) -> (u64, u64) {
        let is_one = |item: &&Item| item.deviation().is_some();
        (self.items.iter().filter(is_one).count() as u64, self.as_corrected().filter(is_one).count() as u64)
    }

    pub(super) fn correct(&mut self, run_times: &[Time]) -> Result<(), Invalid> {
        let (corrections, ours) = (&self.corrections, self.schedule.own_times(self.window));
        if corrections.is_empty() {
            return Ok(());
        }
        let takes_out = |it: &Sealed<Correction>, run: &Sealed<Run>| {
            it.body.run == Some(run.index) && it.body.holds(run.body.slot_time())
        };
        let is_kept = |run: &&Sealed<Run>| !corrections.iter().any(|it| takes_out(it, run));
        let received = corrections.iter().filter_map(Sealed::received).collect_vec();
        let inside = self.runs.values().filter(|run| self.counts(run)).filter(is_kept).chain(&received);
        let outside = run_times.iter().copied().filter(|time| !ours.holds(*time));
        let times = inside.map(|run| run.body.slot_time()).chain(outside).sorted().collect_vec();
        let was_kept = |slot: &Slot| {
            let next = times.get(times.partition_point(|time| *time < slot.start));
            self.sealed_by <= slot.end || next.is_some_and(|time| *time < slot.end)
        };

        let context = Context {
            control: &self.control_id,
            sealed_by: self.sealed_by,
            follow_ups: &self.follow_ups,
            rule_sets: &self.rule_sets,
        };
        let (mut marks, mut rederived, mut missed) = (Vec::new(), BTreeMap::new(), HashMap::new());
        for (at, item) in self.items.iter().enumerate() {
            let Some(term) = self.schedule.terms().iter().find(|it| it.definition.index == item.definition) else {
                continue;
            };
            let own = || self.runs_of(&item.runs);
            let added = || received.iter().filter(|run| (item.start..item.end).contains(&run.body.slot_time()));
            let removing = corrections.iter().filter(|it| own().any(|run| takes_out(it, run)));
            let mut entries = removing.map(|it| it.index).chain(added().map(|run| run.index)).collect_vec();
            let runs = own().filter(is_kept).chain(added()).sorted_by_key(|run| run.index).collect_vec();

            // An event is nothing but its run.
            let mut is_due = !runs.is_empty() || item.start < item.end;
            let of_schedule = |it: &&Sealed<Correction>| matches!(it.body.claim, Claim::Schedule { .. });
            let amending = corrections.iter().filter(of_schedule).filter(|it| it.body.holds(item.start)).collect_vec();
            if is_due && runs.is_empty() && !amending.is_empty() {
                let key = (item.definition, amending.iter().map(|it| it.index).collect_vec());
                if !missed.contains_key(&key) {
                    let truly = truly(term, amending.iter().copied())?;
                    let slots = truly.slot_across(ours.start).into_iter().chain(truly.slots(ours).map(|it| it.0));
                    missed.insert(key.clone(), slots.take(MAX_SLOTS).filter(|slot| !was_kept(slot)).collect_vec());
                }
                let missed = &missed[&key];
                let next = missed.get(missed.partition_point(|slot| slot.end <= item.start));
                is_due = next.is_some_and(|slot| slot.start < item.end);
                entries.extend(key.1.into_iter().filter(|_| !is_due));
            }
            if entries.is_empty() {
                continue;
            }
            entries.sort();
            let anew = context.item(
                Slot { start: item.start, end: item.end, deadline: item.deadline, counts_at: item.start },
                term,
                &runs,
            );
            let corrected = Some(if is_due { Corrected::Status(anew.status) } else { Corrected::NotDue });
            rederived
                .insert(item.id.clone(), Item { id: item.id.clone(), corrected, corrections: entries.clone(), ..anew });
            marks.push((at, corrected, entries));
        }
        for (at, corrected, entries) in marks {
            (self.items[at].corrected, self.items[at].corrections) = (corrected, entries);
        }
        self.rederived = rederived;
        Ok(())
    }
}
