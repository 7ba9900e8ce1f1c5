//! One source's runs, each compared with the run before it.
//!
//! A source may check several batches in each slot, and a batch's name may be new each time. So its runs are laid in
//! lanes: a run follows its own batch, or else takes over the likest lane that its round leaves free.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

use super::{
    Background, Change, RunAt,
    diff::{self, Difference, Kind, Rules},
};
use crate::{
    entry::Sealed,
    population::Population,
    run::{RuleSet, RuleSummary, Run},
    time::Window,
};

#[derive(Debug, Clone, Serialize)]
pub struct Timeline {
    pub source: String,
    /// Those of the period, oldest first.
    pub changes: Vec<Change>,
    /// The run from which no later one differs, up to `last_run`. `None` if fewer than two could be compared.
    pub unchanged_since: Option<RunAt>,
    pub last_run: RunAt,
    /// The period's production runs.
    pub runs: u64,
    /// Those of them that broke or held no check, and so do not show all the rules.
    pub broken: u64,
    /// All that in a sentence or two.
    pub statement: String,
}

pub(super) struct Seen<'a> {
    pub run: &'a Sealed<Run>,
    pub in_period: bool,
    /// `None` if the rule set could not be read.
    pub rules: Option<&'a RuleSet>,
    /// Counts the control's slots that hold a run; outside any slot, its days.
    round: usize,
}

impl Seen<'_> {
    /// A run that broke or is empty has one record more than it has rules.
    fn is_whole(&self) -> bool {
        self.rules.is_some_and(|set| set.rules.len() as u64 == self.run.body.counts.total())
    }

    fn datasets(&self) -> BTreeSet<&str> {
        self.rules.iter().flat_map(|set| &set.rules).filter_map(|rule| rule.dataset.as_deref()).collect()
    }

    fn change(&self, before: Option<&Self>, differences: Vec<Difference>) -> Change {
        let (before, after) = (before.map(|it| RunAt::of(it.run)), Some(RunAt::of(self.run)));
        Change::new(self.run.body.time, before, after, differences)
    }

    fn presence(&self, kind: Kind, subject: String) -> Vec<Difference> {
        let datasets = Some(self.datasets().iter().join(", ")).filter(|it| !it.is_empty());
        let (before, after) = if kind == Kind::Stopped { (datasets, None) } else { (None, datasets) };
        vec![Difference { kind, subject, before, after }]
    }

    fn batch(&self) -> String {
        self.run.body.batch.as_ref().map_or("The batch without a name".into(), |name| format!("Batch {name}"))
    }
}

/// In the order in which they ran, so that catching up on an old slot under new rules is no change.
pub(super) fn in_order<'a>(
    mut runs: Vec<&'a Sealed<Run>>,
    population: &'a Population,
    background: &'a Background,
) -> Vec<Seen<'a>> {
    runs.sort_by_key(|run| (run.body.time, run.index));
    let end = population.window.end;
    let start = runs.iter().map(|run| run.body.slot_time()).min().unwrap_or(end);
    let round_of = population.rounds_in(Window { start, end });
    let (mut round, mut last) = (0, None);
    let see = |run: &'a Sealed<Run>| {
        let (key, digest) = (round_of(run.body.slot_time()), &run.body.rules.sha256);
        round += usize::from(last.replace(key).is_some_and(|last| last != key));
        let rules = population.rule_sets.get(digest).or(background.rule_sets.get(digest));
        Seen { run, in_period: population.runs.contains_key(&run.index), rules, round }
    };
    runs.into_iter().map(see).collect()
}

/// The run of `all` by which `own` had been absent for longer than ever between two of its runs.
fn overdue<'a, 'b>(own: &[&Seen], all: &'a [Seen<'b>]) -> Option<&'a Seen<'b>> {
    let due = own.last()?.round + longest_gap(own);
    all.get(all.partition_point(|it| it.round <= due))
}

fn longest_gap(own: &[&Seen]) -> usize {
    own.windows(2).map(|pair| pair[1].round - pair[0].round).fold(1, usize::max)
}

struct Lane<'a> {
    runs: Vec<&'a Seen<'a>>,
    last: &'a Seen<'a>,
    rules: Rules<'a>,
    /// Whether `rules` are all that there are.
    is_whole: bool,
}

/// An engine may leave out the thresholds of a check that gave no verdict, or those that it derives from a definition.
fn is_faded(old: &RuleSummary, new: &RuleSummary) -> bool {
    let has_less = match (&old.thresholds, &new.thresholds) {
        (Some(old), Some(new)) => {
            new.contains_key("definition") && new.len() < old.len() && new.iter().all(|(k, v)| old.get(k) == Some(v))
        }
        (old, new) => old.is_some() && new.is_none(),
    };
    has_less && (&old.version, &old.dataset) == (&new.version, &new.dataset)
}

impl<'a> Lane<'a> {
    fn new(seen: &'a Seen) -> Self {
        Self { runs: vec![seen], last: seen, rules: Self::rules_of(seen), is_whole: seen.is_whole() }
    }

    fn rules_of(seen: &'a Seen) -> Rules<'a> {
        seen.rules.iter().flat_map(|set| &set.rules).map(|rule| (rule.key.as_str(), rule)).collect()
    }

    fn follow(&mut self, seen: &'a Seen) -> Vec<Difference> {
        let (old, new) = (&self.last.run.body, &seen.run.body);
        let mut differences = Vec::new();
        if old.rules.sha256 != new.rules.sha256 || old.counts != new.counts {
            let mut rules = Self::rules_of(seen);
            for (key, known) in &self.rules {
                // A broken run says nothing of the checks that it lost.
                if rules.get(key).map_or(!seen.is_whole(), |it| new.counts.exception > 0 && is_faded(known, it)) {
                    rules.insert(key, known);
                }
            }
            differences = diff::of_rules(&self.rules, &rules, self.is_whole);
            self.rules = rules;
        }
        differences.extend(diff::of_runs(old, new));
        differences.sort_by_key(|it| it.kind);
        self.is_whole |= seen.is_whole();
        self.runs.push(seen);
        self.last = seen;
        differences
    }

    /// Higher for a lane that `seen` is more likely to continue.
    fn likeness(&self, seen: &Seen) -> u8 {
        let has_same_rules = self.last.run.body.rules.sha256 == seen.run.body.rules.sha256;
        u8::from(has_same_rules) + u8::from(self.last.datasets() == seen.datasets())
    }
}

/// Every change among `runs`, in order.
fn compare<'a>(runs: &[&'a Seen<'a>], all: &[Seen]) -> Vec<Change> {
    let (mut lanes, mut changes, mut previous) = (Vec::<Lane>::new(), Vec::<Change>::new(), None);
    for round in runs.chunk_by(|a, b| a.round == b.round) {
        let named: BTreeSet<_> = round.iter().map(|it| &it.run.body.batch).collect();
        let mut told: Vec<(usize, Vec<Difference>)> = Vec::new();
        for (position, seen) in round.iter().enumerate() {
            let own = lanes.iter().position(|lane| lane.last.run.body.batch == seen.run.body.batch);
            let is_free = |lane: &Lane| {
                let is_wanted = |later: &&Seen| lane.likeness(seen) == 0 && lane.likeness(later) > 0;
                Some(lane.last.round) == previous
                    && !named.contains(&lane.last.run.body.batch)
                    && !round[position + 1..].iter().any(is_wanted)
            };
            let likest = |fits: &dyn Fn(&Lane) -> bool| {
                lanes.iter().positions(fits).max_by_key(|at| (lanes[*at].likeness(seen), lanes[*at].last.round))
            };
            let at = match (own.or_else(|| likest(&is_free)), likest(&|lane| lane.likeness(seen) > 0)) {
                (Some(at), _) => at,
                // One more batch of a dataset that is checked already starts from that dataset's rules.
                (None, Some(like)) if previous.is_some() => {
                    let Lane { last, rules, is_whole, .. } = &lanes[like];
                    lanes.push(Lane { runs: Vec::new(), last, rules: rules.clone(), is_whole: *is_whole });
                    lanes.len() - 1
                }
                (None, _) => {
                    // The first round may have lost a batch to a crash.
                    if seen.round > runs[0].round + 1 {
                        changes.push(seen.change(None, seen.presence(Kind::FirstSeen, seen.batch())));
                    }
                    lanes.push(Lane::new(seen));
                    continue;
                }
            };
            let (before, differences) = (lanes[at].last, lanes[at].follow(seen));
            if !differences.is_empty() && !told.iter().any(|(lane, said)| *lane != at && *said == differences) {
                told.push((at, differences.clone()));
                changes.push(seen.change(Some(before), differences));
            }
        }
        previous = Some(round[0].round);
    }
    for Lane { runs: own, last, .. } in &lanes {
        let goes_on = |lane: &Lane| lane.last.round > last.round && lane.last.datasets() == last.datasets();
        let due = overdue(own, all).and_then(|due| runs.iter().find(|it| it.round >= due.round));
        if let Some(due) = due.filter(|_| !lanes.iter().any(goes_on)) {
            changes.push(due.change(Some(last), last.presence(Kind::Stopped, last.batch())));
        }
    }
    changes
}

impl Timeline {
    /// `own` are one source's among `all`. `None` for a source that the period has nothing to say of.
    pub(super) fn of(own: &[&Seen], all: &[Seen]) -> Option<Self> {
        let (first, last) = (own.first()?, own.last()?);
        let source = &first.run.body.source;
        let telling: Vec<_> =
            own.iter().copied().filter(|it| it.rules.is_some_and(|set| !set.rules.is_empty())).collect();
        let mut changes = compare(&telling, all);
        if first.round > longest_gap(own) {
            changes.push(first.change(None, first.presence(Kind::FirstSeen, source.clone())));
        }
        let stopped = overdue(own, all);
        changes.extend(stopped.map(|due| due.change(Some(last), last.presence(Kind::Stopped, source.clone()))));
        let place = |change: &Change| change.after.map(|run| (run.time, run.entry));
        changes.sort_by_key(place);

        // Nothing is claimed across a change, or across a run whose rules could not be read.
        let place_of = |it: &Seen| Some((it.run.body.time, it.run.index));
        let unread = own.iter().filter(|it| it.rules.is_none()).map(|it| place_of(it));
        let from = changes.iter().map(place).chain(unread).max().flatten();
        let steady: Vec<_> = telling.iter().filter(|it| it.is_whole() && place_of(it) >= from).collect();
        let opening = all.iter().find(|it| it.in_period)?;
        changes.retain(|change| place(change) >= place_of(opening));

        let count = |fits: fn(&Seen) -> bool| own.iter().filter(|it| it.in_period && fits(it)).count() as u64;
        let (runs, unread) = (count(|_| true), count(|it| it.rules.is_none()));
        let broken = count(|it| !it.is_whole()) - unread;
        let span = steady.first().zip(steady.last()).filter(|(_, to)| steady.len() > 1 && to.in_period && unread == 0);
        let plural = |n: u64, noun: &str| format!("{n} {noun}{}", if n == 1 { "" } else { "s" });
        let mut sentences = Vec::new();
        if !changes.is_empty() {
            sentences.push(format!("{} in the period.", plural(changes.len() as u64, "change")));
        }
        match span {
            _ if unread > 0 => sentences.push(format!("The rules of {} could not be read.", plural(unread, "run"))),
            Some((from, to)) => {
                let [from, to] = [from, to].map(|it| it.run.body.time.timestamp().strftime("%Y-%m-%d %H:%M UTC"));
                sentences.push(format!("Unchanged since {from}, in {} runs up to {to}.", steady.len()));
            }
            None if changes.is_empty() => sentences.push("Too few whole runs to compare.".into()),
            None => {}
        }
        if broken > 0 {
            sentences.push(format!("{} broke or held no check, and cannot show every rule.", plural(broken, "run")));
        }
        (runs > 0 || !changes.is_empty()).then(|| Self {
            source: source.clone(),
            changes,
            unchanged_since: span.map(|(from, _)| RunAt::of(from.run)),
            last_run: RunAt::of(span.map_or(last.run, |(_, to)| to.run)),
            runs,
            broken,
            statement: sentences.join(" "),
        })
    }
}
