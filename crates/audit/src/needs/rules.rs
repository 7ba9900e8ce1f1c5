//! Telling from the recent days alone that new runs show no change of rules. What a change is, only a whole reading says.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use tickmark_evidence::{
    Time,
    changes::{Background, Change, Changes, Kind},
    population::Population,
    run::Run,
    time::DAY,
};

/// In fewer rounds, a new source would not show as one.
const LEAST_ROUNDS: usize = 3;

/// Stand for a run's source, and for its batch of that source. A batch's name may be new in every run.
fn lanes_of(run: &Run) -> [u64; 2] {
    [None, Some(&run.batch)].map(|batch| {
        let mut hasher = DefaultHasher::new();
        (&run.source, batch).hash(&mut hasher);
        hasher.finish()
    })
}

#[derive(Default)]
struct Lane {
    first: usize,
    last: usize,
    longest_gap: usize,
    /// Its last two rounds with a run that shows all its rules.
    whole: [Option<usize>; 2],
}

/// The sources and batches of a whole population.
pub struct Lanes {
    /// The runs from this time on show the rules and the rhythm of each that is not overdue.
    pub from: Time,
    overdue: HashSet<u64>,
}

#[derive(Clone)]
pub struct Baseline {
    overdue: HashSet<u64>,
    changes: Vec<(String, Change)>,
}

/// Those that need an authorization, each with its source.
fn of_rules(changes: &Changes) -> Vec<(String, Change)> {
    let all = changes.sources.iter().flat_map(|it| it.changes.iter().map(move |change| (&it.source, change)));
    all.filter(|(_, it)| it.needs_authorization).map(|(source, it)| (source.clone(), it.clone())).collect()
}

fn within(population: &Population) -> Vec<(String, Change)> {
    of_rules(&Changes::of(population, &Background::default()))
}

impl Lanes {
    /// `None` if it has too few runs.
    pub fn of(population: &Population) -> Option<Self> {
        let mut runs: Vec<_> = population.runs.values().filter(|it| it.body.is_production()).collect();
        runs.sort_by_key(|it| (it.body.time, it.index));
        let (items, mut rounds, mut lanes) = (&population.items, Vec::new(), HashMap::<u64, Lane>::new());
        for run in runs.into_iter().map(|it| &it.body) {
            // As changes count them: a round is a slot that holds a run, and outside any slot a day.
            let time = run.slot_time();
            let slot = items[..items.partition_point(|it| it.start <= time)].last().filter(|it| time < it.end);
            let start = slot.map_or(Time::from_second(time.second() / DAY * DAY), |it| it.start);
            if rounds.last() != Some(&start) {
                rounds.push(start);
            }
            let (round, rules) = (rounds.len() - 1, population.rule_sets.get(&run.rules.sha256));
            let is_whole =
                run.counts.exception == 0 && rules.is_some_and(|it| it.rules.len() as u64 == run.counts.total());
            for lane in lanes_of(run) {
                let lane = lanes.entry(lane).or_insert(Lane { first: round, last: round, ..Lane::default() });
                (lane.longest_gap, lane.last) = (lane.longest_gap.max(round - lane.last).max(1), round);
                if is_whole && lane.whole[1] != Some(round) {
                    lane.whole = [lane.whole[1], Some(round)];
                }
            }
        }
        let (mut first, mut overdue) = (rounds.len().checked_sub(LEAST_ROUNDS)?, HashSet::new());
        for (key, lane) in lanes {
            if lane.last + lane.longest_gap + 1 < rounds.len() {
                overdue.insert(key);
            } else {
                first = first.min(lane.whole[0].or(lane.whole[1]).unwrap_or(lane.first));
            }
        }
        Some(Self { from: rounds[first..].iter().copied().min()?, overdue })
    }

    /// `None` if the recent days take something for stopped that the `whole` does not yet: that would pass unseen.
    pub fn baseline(self, whole: &Changes, recent: &Population) -> Option<Baseline> {
        let (whole, changes) = (of_rules(whole), within(recent));
        let is_stop = |it: &&(String, Change)| it.1.differences.iter().any(|it| it.kind == Kind::Stopped);
        let agrees = changes.iter().filter(is_stop).all(|it| whole.contains(it));
        agrees.then_some(Baseline { overdue: self.overdue, changes })
    }
}

impl Baseline {
    /// Whether the entries from `size` on leave the changes as they were.
    pub fn holds(&self, recent: &Population, size: u64) -> bool {
        let mut lanes = recent.runs.range(size..).flat_map(|(_, run)| lanes_of(&run.body));
        !lanes.any(|it| self.overdue.contains(&it))
            && recent.authorizations.iter().all(|it| it.index < size)
            && within(recent) == self.changes
    }
}
