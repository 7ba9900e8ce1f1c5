//! What changed in a control during a period: its definition, the keys, and what each source checked.
//!
//! `public/verifier/changes.js` derives the same. It is a reading of the sealed runs and their rule sets.
//! Nothing is claimed of a time for which no run was read.

mod authorization;
mod diff;
mod timeline;

use std::collections::BTreeMap;

pub use authorization::{Authorization, Authorized, Grounds, Speaker};
pub use diff::{Difference, Kind};
use itertools::Itertools;
use serde::Serialize;
pub use timeline::Timeline;

use crate::{
    ControlId, Time,
    catalog::Keys,
    entry::Sealed,
    period::Period,
    population::{Freeze, Population, RuleSets},
    run::Run,
    time::{DAY, Window},
};

/// How far before a period runs are read: a year's baseline, and a little more for a late run.
pub const LOOK_BACK: i64 = 400 * DAY;
/// Stands for the source in the lines on the definition and the keys.
pub const WHOLE_CONTROL: &str = "(the control)";

/// What a population does not hold. With the default, only the period's own runs are compared.
#[derive(Debug, Clone, Default)]
pub struct Background {
    /// Every run from some time up to the period, with none left out.
    pub earlier_runs: Vec<Sealed<Run>>,
    pub rule_sets: RuleSets,
    /// Those of `earlier_runs`: a run that catches up on an old slot can be the first to show a change.
    pub authorizations: Vec<Sealed<Authorization>>,
    /// Why the runs before the period could not be read, if they could not.
    pub damage: Option<String>,
    /// The catalog's key entries, in order.
    pub keys: Vec<Sealed<Keys>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct RunAt {
    pub entry: u64,
    pub time: Time,
}

impl RunAt {
    fn of(run: &Sealed<Run>) -> Self {
        Self { entry: run.index, time: run.body.time }
    }
}

/// All that differs between two runs, two definitions or two sets of keys.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    /// The start of the first run that shows it; for a definition or a key, when it took effect.
    pub time: Time,
    pub before: Option<RunAt>,
    pub after: Option<RunAt>,
    pub differences: Vec<Difference>,
    /// Whether it changes a source's rules, thresholds or presence.
    pub needs_authorization: bool,
    /// The last that was sealed for it.
    pub authorization: Option<Authorized>,
    /// The others, oldest first.
    pub superseded: Vec<Authorized>,
}

impl Change {
    pub const LACKING: &str = "No authorization is sealed.";

    fn new(time: Time, before: Option<RunAt>, after: Option<RunAt>, differences: Vec<Difference>) -> Self {
        let is_of_rules = |it: &Difference| ![Kind::SourceVersion, Kind::Engine].contains(&it.kind);
        let needs_authorization = after.is_some() && differences.iter().any(is_of_rules);
        Self { time, before, after, differences, needs_authorization, authorization: None, superseded: Vec::new() }
    }

    pub fn lacks_authorization(&self) -> bool {
        self.needs_authorization && self.authorization.is_none()
    }

    /// Its authorization or the lack of one; empty if it has none and needs none.
    pub fn authorization_words(&self) -> String {
        let earlier = self.superseded.iter().map(|it| format!("\nEarlier: {}", it.words()));
        match &self.authorization {
            Some(it) => [it.words()].into_iter().chain(earlier).collect(),
            None if self.needs_authorization => Self::LACKING.into(),
            None => String::new(),
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Changes {
    pub control_id: ControlId,
    pub period: Period,
    pub freeze: Freeze,
    /// Those of the definition and the keys, oldest first.
    pub control: Vec<Change>,
    pub sources: Vec<Timeline>,
    /// What limits this reading, as sentences.
    pub notes: Vec<String>,
}

/// One printable row. A source without a change has one row of the kind `Unchanged` or `Not compared`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Line {
    pub time: Time,
    pub source: String,
    pub kind: &'static str,
    pub subject: String,
    pub before: String,
    pub after: String,
    pub authorization: String,
}

impl Changes {
    pub fn of(population: &Population, background: &Background) -> Self {
        let earlier = background.earlier_runs.iter().filter(|run| !population.runs.contains_key(&run.index));
        let runs = population.runs.values().chain(earlier).filter(|run| population.counts(run)).collect();
        let seen = timeline::in_order(runs, population, background);
        let mut by_source: BTreeMap<_, Vec<_>> = BTreeMap::new();
        seen.iter().for_each(|it| by_source.entry(&it.run.body.source).or_default().push(it));
        let mut sources: Vec<_> = by_source.values().filter_map(|own| Timeline::of(own, &seen)).collect();
        let sealed = background.authorizations.iter().chain(&population.authorizations);
        let sealed: BTreeMap<_, _> = sealed.map(|it| (it.index, it)).collect();
        let by_change = sealed.range(..population.freeze.head.size).map(|(_, it)| *it);
        let by_change = by_change.into_group_map_by(|it| (it.body.source.clone(), it.body.run));
        for Timeline { source, changes, .. } in &mut sources {
            for change in changes {
                let own = change.after.and_then(|run| by_change.get(&(source.clone(), run.entry)));
                change.superseded = own.into_iter().flatten().map(|it| Authorized::from(*it)).collect();
                change.authorization = change.superseded.pop();
            }
        }

        let mut control = [definitions(population), keys(population, &background.keys)].concat();
        control.sort_by_key(|change| change.time);
        let note = match &background.damage {
            Some(why) => Some(format!("The runs before the period could not be read, as {why}.")),
            None if seen.iter().all(|it| it.in_period) => Some(
                "No run before the period was read: there is none, or your access does not reach it. \
                 A change before a source's first run in the period would not show."
                    .into(),
            ),
            None if seen.iter().any(|it| !it.in_period && it.rules.is_none()) => Some(
                "The rules of a run before the period could not be read. \
                 A change before a source's first run in the period might not show."
                    .into(),
            ),
            None => None,
        };
        let Population { control_id, period, freeze, .. } = population;
        let notes = note.into_iter().collect();
        Self { control_id: control_id.clone(), period: *period, freeze: *freeze, control, sources, notes }
    }

    pub fn count(&self) -> usize {
        self.control.len() + self.sources.iter().map(|source| source.changes.len()).sum::<usize>()
    }

    /// The changes of `source` that this run is the first to show.
    pub fn shown_by(&self, source: &str, run: u64) -> impl Iterator<Item = &Change> {
        let changes = self.sources.iter().filter(move |it| it.source == source).flat_map(|it| &it.changes);
        changes.filter(move |it| it.after.is_some_and(|it| it.entry == run))
    }

    /// The control's own first, then each source's, oldest first.
    pub fn lines(&self) -> Vec<Line> {
        let lines_of = |source: &str, changes: &[Change]| -> Vec<Line> {
            let line = |change: &Change, it: &Difference| Line {
                time: change.time,
                source: source.into(),
                kind: it.kind.words(),
                subject: it.subject.clone(),
                before: it.before.clone().unwrap_or_default(),
                after: it.after.clone().unwrap_or_default(),
                authorization: change.authorization_words(),
            };
            changes.iter().flat_map(|change| change.differences.iter().map(|it| line(change, it))).collect()
        };
        let mut lines = lines_of(WHOLE_CONTROL, &self.control);
        for it in &self.sources {
            lines.extend(lines_of(&it.source, &it.changes));
            if it.changes.is_empty() {
                let (time, kind) =
                    it.unchanged_since.map_or((it.last_run.time, "Not compared"), |run| (run.time, "Unchanged"));
                let (source, subject) = (it.source.clone(), it.statement.clone());
                let (before, after, authorization) = Default::default();
                lines.push(Line { time, source, kind, subject, before, after, authorization });
            }
        }
        lines
    }
}

/// A definition belongs to the period in which it was sealed, and to the one that holds its first slot.
fn definitions(Population { schedule, window, .. }: &Population) -> Vec<Change> {
    let terms = schedule.terms();
    let change = |(at, term): (usize, &crate::schedule::Term)| {
        let (now, start) = (&term.definition, term.starts.start);
        let time = term.slots(Window { start, end: start.plus(LOOK_BACK) }).next().map_or(start, |slot| slot.start);
        let differences = match at.checked_sub(1) {
            None if window.holds(start) && start > window.start => vec![diff::first_definition(&now.body)],
            Some(before) if window.holds(time) || window.holds(now.sealed_at) => {
                diff::of_definitions(&terms[before].definition.body, &now.body)
            }
            _ => Vec::new(),
        };
        of_control(time, differences)
    };
    terms.iter().enumerate().filter_map(change).collect()
}

fn keys(population: &Population, keys: &[Sealed<Keys>]) -> Vec<Change> {
    let counts = |it: &Sealed<Keys>| it.index < population.freeze.catalog_size && population.window.holds(it.sealed_at);
    let rotations = keys.iter().tuple_windows().filter(|(_, new)| counts(new));
    rotations.filter_map(|(old, new)| of_control(new.sealed_at, diff::of_keys(&old.body, &new.body))).collect()
}

fn of_control(time: Time, differences: Vec<Difference>) -> Option<Change> {
    (!differences.is_empty()).then(|| Change::new(time, None, None, differences))
}

#[cfg(test)]
mod tests;
