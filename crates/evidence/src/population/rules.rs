//! Whether the rules of a population's sources changed. [`crate::changes`] says how.
//!
//! A source may check several batches in a slot, each with rules of its own, so its runs are compared in *rounds*: those
//! of one slot or, outside any slot, of one day.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Population;
use crate::{
    Digest, Time,
    changes::LOOK_BACK,
    entry::Sealed,
    run::Run,
    time::{DAY, Window},
};

/// One source's runs in one round.
#[derive(Default)]
struct Round<'a> {
    runs: Vec<&'a Sealed<Run>>,
    /// Each batch's last rules.
    rules: BTreeMap<Option<&'a str>, Digest>,
    /// A run that broke does not show all its rules.
    is_broken: bool,
}

impl Round<'_> {
    fn versions(&self) -> BTreeSet<Digest> {
        self.rules.values().copied().collect()
    }
}

impl Population {
    /// For each time in `times`, the start of its round.
    pub(crate) fn rounds_in(&self, times: Window) -> impl Fn(Time) -> Time {
        let start = self.schedule.slot_across(times.start).map_or(times.start, |slot| slot.start);
        let slots: Vec<_> = self.schedule.slots(Window { start, ..times }).map(|(slot, _)| slot).collect();
        move |time| {
            let slot = slots[..slots.partition_point(|slot| slot.start <= time)].last().filter(|slot| time < slot.end);
            slot.map_or(Time::from_second(time.second() / DAY * DAY), |slot| slot.start)
        }
    }

    pub(crate) fn counts(&self, run: &Sealed<Run>) -> bool {
        run.index < self.freeze.head.size && run.body.is_production()
    }

    fn sources(&self) -> BTreeSet<&str> {
        self.runs.values().filter(|run| self.counts(run)).map(|run| run.body.source.as_str()).collect()
    }

    /// The times of the runs before the period that its rules may be compared with.
    pub fn look_back(&self) -> Window {
        let start = self.schedule.reach(self.window).start.plus(-LOOK_BACK);
        Window { start, end: self.schedule.own_times(self.window).start }
    }

    /// From when on `earlier` must be opened, to show the last round before the period and each source's.
    pub fn baseline_start(&self, earlier: &[Sealed<Run>]) -> Option<Time> {
        let last = |source: Option<&str>| {
            let fits = |run: &&Sealed<Run>| self.counts(run) && source.is_none_or(|it| it == run.body.source);
            let time = |is_whole: bool| {
                let runs = earlier.iter().filter(fits).filter(|run| !is_whole || run.body.counts.exception == 0);
                runs.map(|run| run.body.slot_time()).max()
            };
            time(true).or_else(|| time(false))
        };
        let start = self.sources().into_iter().map(Some).chain([None]).filter_map(last).min()?;
        Some(self.rounds_in(Window { start, end: start.plus(1) })(start))
    }

    /// The period's runs that show a change, in the log's order, and the sources that `earlier` has nothing of.
    ///
    /// `earlier` are the opened runs before the period, and `closed` is the time of the last one that is not.
    pub(super) fn rule_changes(&self, earlier: &[Sealed<Run>], closed: Option<Time>) -> (BTreeSet<u64>, Vec<&str>) {
        let mut runs: Vec<_> = earlier.iter().chain(self.runs.values()).filter(|run| self.counts(run)).collect();
        let start = runs.iter().map(|run| run.body.slot_time()).min().unwrap_or(self.window.end);
        let round_of = self.rounds_in(Window { start, end: self.window.end });
        runs.retain(|run| self.runs.contains_key(&run.index) || closed < Some(round_of(run.body.slot_time())));
        // In the order in which they ran, so that catching up on an old slot under new rules is no change of its own.
        runs.sort_by_key(|run| (run.body.time, run.index));

        let (mut changed, mut last) = (BTreeSet::new(), HashMap::new());
        let mut sources = BTreeMap::<&str, BTreeMap<Time, Round>>::new();
        for run in &runs {
            let (Run { source, batch, counts, .. }, rules) = (&run.body, run.body.rules.sha256);
            let round = sources.entry(source).or_default().entry(round_of(run.body.slot_time())).or_default();
            round.runs.push(run);
            if counts.exception > 0
                && self.rule_sets.get(&rules).is_none_or(|it| (it.rules.len() as u64) < counts.total())
            {
                round.is_broken = true;
                continue;
            }
            round.rules.insert(batch.as_deref(), rules);
            changed.extend(last.insert((source, batch), rules).filter(|old| *old != rules).map(|_| run.index));
        }
        let all: BTreeSet<_> = sources.values().flat_map(BTreeMap::keys).copied().collect();
        for rounds in sources.values() {
            let whole: Vec<_> = rounds.iter().filter(|(_, round)| !round.is_broken).collect();
            for pair in whole.windows(2) {
                let (before, (start, round), now) = (pair[0].1.versions(), pair[1], pair[1].1.versions());
                // More batches may follow in a slot that is still open.
                let is_open = self.provisional && all.last() == Some(start) && now.is_subset(&before);
                if before != now && !is_open && !round.runs.iter().any(|run| changed.contains(&run.index)) {
                    changed.insert(round.runs[0].index);
                }
            }
            changed.extend(after_stop(rounds, &sources, &all));
        }
        changed.retain(|entry| self.runs.contains_key(entry));
        let is_earlier = |round: &Round| !round.is_broken && !self.runs.contains_key(&round.runs[0].index);
        let is_compared = |source: &str| sources.get(source).is_some_and(|rounds| rounds.values().any(is_earlier));
        (changed, self.sources().into_iter().filter(|source| closed.is_some() && !is_compared(source)).collect())
    }
}

/// The first run after a source's last, if that source's checks are gone: it was regular, or a new one took its place.
fn after_stop(
    own: &BTreeMap<Time, Round>,
    sources: &BTreeMap<&str, BTreeMap<Time, Round>>,
    all: &BTreeSet<Time>,
) -> Option<u64> {
    let ((first, _), (last, round)) = own.first_key_value().zip(own.last_key_value())?;
    let later: Vec<_> = all.iter().filter(|start| *start > last).collect();
    let next: Vec<_> = sources.values().filter_map(|rounds| rounds.get(later.first()?)).collect();
    let was_regular = own.len() > 1 && own.len() == all.range(first..=last).count() && later.len() > 1;
    let is_replaced = sources.values().any(|rounds| rounds.keys().next() > Some(last));
    let lives_on = round.versions().iter().all(|version| next.iter().any(|it| it.versions().contains(version)));
    next.iter().map(|it| it.runs[0].index).min().filter(|_| (was_regular || is_replaced) && !lives_on)
}
