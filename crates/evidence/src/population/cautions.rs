//! The cautions of a population whose proof holds.

use jiff::civil::Date;

use super::{Item, MAX_SLOTS, Population, witnessed::Testimony};
use crate::{
    Time,
    catalog::Catalog,
    caution::{Caution, Caveats, Kind},
    definition::Frequency,
    entry::{Leaf, Sealed},
    record::CheckResult,
    run::Run,
    schedule::Schedule,
    sign_off::SignOff,
    words::{count, number},
};

/// How much of the log a checkpoint of the reader's holds fast.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cover {
    pub size: u64,
    /// `None` if it pins no log yet.
    pub as_of: Option<Time>,
    pub is_of_catalog: bool,
}

/// What a proof shows besides its population.
pub(super) struct Around<'a> {
    pub catalog: &'a Catalog,
    pub leaves: &'a [&'a Leaf],
    /// The opened runs of [`Population::look_back`].
    pub earlier: &'a [Sealed<Run>],
    /// The time of the last run there that is not opened.
    pub closed: Option<Time>,
    /// The best of the reader's checkpoints.
    pub cover: Option<Cover>,
    pub testimony: Option<Testimony>,
}

fn of_items(kind: Kind, items: Vec<String>, detail: impl FnOnce(u64) -> String) -> Option<Caution> {
    Caution::of(kind, items.len(), detail).map(|caution| Caution { items, ..caution })
}

fn of_entries(kind: Kind, entries: Vec<u64>, detail: impl FnOnce(u64) -> String) -> Option<Caution> {
    Caution::of(kind, entries.len(), detail).map(|caution| Caution { entries, ..caution })
}

impl Population {
    pub(super) fn caveats_from(&self, around: &Around) -> Caveats {
        let (changed, uncompared) = self.rule_changes(around.earlier, around.closed);
        let cautions = [
            self.defined_late(),
            self.rules_changed(changed.into_iter().collect()),
            of_entries(Kind::OtherEnvironment, self.not_production.clone(), |n| {
                let (runs, failed) = (count(n, "run"), self.not_passed(&self.not_production));
                format!("This population leaves out {runs} from other environments, of which {failed} did not pass.")
            }),
            self.sealed_since(around.leaves),
            self.sealed_late(around),
            self.corrected(),
        ];
        let resets = around.catalog.resets().filter_map(|(_, reset)| {
            let (from, to) = (reset.reset_from?, reset.at);
            of_items(Kind::ClockReset, self.ids(|it| it.start <= from && to <= it.deadline), |n| {
                let items = count(n, "item");
                format!("The company set the archive's clock back from {from} to {to}, so only its word dates {items}.")
            })
        });
        let covered = around.cover.map(|cover| match cover {
            Cover { as_of: None, .. } => "Your checkpoint pins no log yet.".into(),
            Cover { as_of: Some(time), is_of_catalog: true, .. } => {
                format!("Your checkpoint pins the archive as of {time}.")
            }
            Cover { as_of: Some(time), .. } => format!("Your checkpoint pins this control's log as of {time}."),
        });
        let uncompared = (!uncompared.is_empty()).then(|| {
            format!(
                "The proof opens no earlier run of {}, so a change of rules at the period's start would not show.",
                uncompared.join(", ")
            )
        });
        let pinning = self.unpinned(around).into_iter().chain(around.testimony.iter().flat_map(|it| it.cautions(self)));
        let witnessed = around.testimony.as_ref().and_then(Testimony::note);
        Caveats {
            cautions: pinning.chain(cautions.into_iter().flatten()).chain(resets).collect(),
            notes: [covered, witnessed, uncompared].into_iter().flatten().collect(),
        }
    }

    fn ids(&self, keep: impl Fn(&Item) -> bool) -> Vec<String> {
        self.items.iter().filter(|item| keep(item)).map(|item| item.id.clone()).collect()
    }

    fn not_passed(&self, entries: &[u64]) -> String {
        number(self.runs_of(entries).filter(|run| run.body.result != CheckResult::Pass).count() as u64)
    }

    fn unpinned(&self, Around { cover, testimony, .. }: &Around) -> Option<Caution> {
        let covers = |Cover { size, as_of, .. }: Cover, item: &Item| {
            // That a slot has no run is pinned once its time is up.
            let is_settled = !item.runs.is_empty() || Some(item.deadline) < as_of || self.freeze.head.size <= size;
            let entries = [&item.runs, &item.follow_ups, &item.corrections].into_iter().flatten();
            is_settled && entries.chain([&item.definition]).all(|entry| *entry < size)
        };
        let is_pinned = |item: &Item| {
            cover.is_some_and(|cover| covers(cover, item)) || testimony.as_ref().is_some_and(|it| it.covers(item))
        };
        of_items(Kind::Unpinned, self.ids(|item| !is_pinned(item)), |n| {
            let why = match (testimony, cover) {
                (Some(_), _) => "which your witnesses have not confirmed",
                (None, Some(_)) => "sealed after what your checkpoint pins",
                (None, None) => "as you gave no checkpoint kept elsewhere",
            };
            let items = count(self.items.len() as u64, "item");
            format!("Only the company's key vouches for {} of {items}, {why}.", number(n))
        })
    }

    fn sealed_late(&self, Around { testimony, leaves, .. }: &Around) -> Option<Caution> {
        let items = self.ids(|item| item.is_late() || testimony.as_ref().is_some_and(|it| it.came_late(item, leaves)));
        let is_by_witnesses = items.len() > self.ids(Item::is_late).len();
        let or = if is_by_witnesses { ", or first witnessed over a day after sealing" } else { "" };
        of_items(Kind::SealedLate, items, |n| {
            format!("Only the company's word dates {} sealed after the grace{or}.", count(n, "item"))
        })
    }

    /// Only the first definition reaches back, and so can be cut to fit the runs that there were.
    fn defined_late(&self) -> Option<Caution> {
        let (term, window) = (self.schedule.terms().first()?, self.window);
        let (Sealed { index, sealed_at, .. }, mut uncut, mut noun) =
            (&term.definition, term.definition.clone(), "occurrence");
        (uncut.body.effective_from, uncut.body.effective_to) = (Date::constant(1970, 1, 1), None);
        (uncut.body.exempt_dates, uncut.body.holidays) = (Vec::new(), Vec::new());
        // To say that late that a control has no schedule leaves out every day.
        if uncut.body.frequency == Frequency::PerEvent {
            (uncut.body.frequency, noun) = (Frequency::Daily, "day");
        }
        // After a reset of the clock, the next definition has the true date.
        let sealed_at = self.schedule.terms().iter().map(|it| it.definition.sealed_at).fold(*sealed_at, Time::min);
        let is_over = |end: Time| end.min(window.end) <= sealed_at;
        let uncut = Schedule::new(vec![uncut]).ok()?;
        let begun = uncut.slots_in(window).take_while(|(slot, _)| slot.start < sealed_at);
        let possible = begun.take(MAX_SLOTS).filter(|(slot, _)| is_over(slot.end)).count();
        let items = self.ids(|item| item.definition == *index && is_over(item.end));
        let caution = Caution::of(Kind::DefinedLate, possible, |n| {
            let left_out = n.saturating_sub(items.len() as u64);
            let left_out = match left_out {
                1.. if noun == "occurrence" => format!(", and leaves out {} of them", number(left_out)),
                _ => String::new(),
            };
            let day = sealed_at.date_in(&term.zone);
            format!("The control's definition was sealed on {day}, after {} of this period{left_out}.", count(n, noun))
        });
        caution.map(|caution| Caution { items, ..caution })
    }

    fn rules_changed(&self, entries: Vec<u64>) -> Option<Caution> {
        let first = self.runs_of(&entries).min_by_key(|run| (run.body.time, run.index))?;
        let (source, time) = (first.body.source.clone(), first.body.time);
        of_entries(Kind::RulesChanged, entries, |n| {
            format!("The checks or thresholds changed {}, first in the run of {source} at {time}.", count(n, "time"))
        })
    }

    fn corrected(&self) -> Option<Caution> {
        let (sealed, corrected) = self.deviations();
        of_items(Kind::Corrected, self.ids(|item| item.corrected.is_some()), |n| {
            format!(
                "The company has corrected {}, for you to accept or reject: {} as sealed, {} as corrected.",
                count(n, "item"),
                count(sealed, "proposed deviation"),
                number(corrected)
            )
        })
    }

    /// A sign-off is meant to come later, and is shown wherever it lies.
    fn sealed_since(&self, leaves: &[&Leaf]) -> Option<Caution> {
        let ours = self.schedule.own_times(self.window);
        let later = (0..).zip(leaves).skip(self.freeze.head.size as usize);
        let later = later.filter(|(_, leaf)| leaf.from.is_some() && leaf.concerns(ours) && !leaf.is::<SignOff>());
        of_entries(Kind::SealedSince, later.map(|(index, _)| index).collect(), |n| {
            let (entries, failed) = (count(n, "entry"), self.not_passed(&self.sealed_later));
            format!("The log gained {entries} about this period after the freeze, of which {failed} did not pass.")
        })
    }
}
