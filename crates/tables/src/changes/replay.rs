//! Replays each row's changes in order, and holds each before-image against the state so far.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound::Excluded,
};

use serde::{Deserialize, Serialize};
use tickmark_evidence::Invalid;

use super::{
    Cell, Change, Finding, Kind, Op, Report, SORT_BYTES,
    change::{Image, cell, row_digest, short},
    each_line, from_json, push_line, to_json,
};
use crate::hash::sort::Sorter;

/// What a change does to one key. An update that moves a row is two: a delete there and an insert here.
#[derive(Serialize, Deserialize)]
struct Step(String, Vec<Cell>, Op, Option<Image>, Option<Image>);

enum State {
    Unknown,
    Absent,
    Present(Image),
}

pub(super) struct Replay {
    steps: Sorter,
    truncates: BTreeMap<String, BTreeSet<String>>,
    /// Tables in which an update may have freed a key unseen.
    blind: BTreeSet<String>,
}

/// `image`, with the columns that only `earlier` has.
fn over(mut image: Image, earlier: Image) -> Image {
    for (name, value) in earlier {
        if cell(&image, &name).is_none() {
            image.insert(name, value);
        }
    }
    image
}

impl Replay {
    pub fn new() -> Self {
        Self { steps: Sorter::new(SORT_BYTES), truncates: BTreeMap::new(), blind: BTreeSet::new() }
    }

    /// `origin` orders the sealed batches, and is `None` for the one that is being checked.
    pub fn add(
        &mut self,
        change: Change,
        origin: Option<&str>,
        mut is_wanted: impl FnMut(u64) -> bool,
    ) -> Result<(), Invalid> {
        let Change { after, before, key, old_key, op, seq, table, .. } = change;
        if op == Op::Truncate {
            self.truncates.entry(table).or_default().insert(seq);
            return Ok(());
        }
        if op == Op::Update && before.is_none() {
            self.blind.insert(table.clone());
        }
        let steps = match old_key {
            None => vec![Step(table, key, op, before, after)],
            Some(old_key) => {
                let after = after.zip(before.clone()).map(|(after, before)| over(after, before));
                vec![Step(table.clone(), old_key, Op::Delete, before, None), Step(table, key, Op::Insert, None, after)]
            }
        };
        for step in steps {
            let row = row_digest(&step.0, &step.1);
            if is_wanted(short(row)) {
                push_line(&mut self.steps, &[&row.to_string(), &seq, origin.unwrap_or_default(), &to_json(&step)])?;
            }
        }
        Ok(())
    }

    pub fn finish(self, report: &mut Report) -> Result<(), Invalid> {
        let Self { steps, truncates, blind } = self;
        let (mut last_row, mut last_seq, mut was_own) = (String::new(), String::new(), false);
        let mut state = State::Unknown;
        each_line(steps, |[row, seq, origin, json]| {
            if row != last_row {
                (last_row, last_seq, was_own, state) = (row.into(), String::new(), false, State::Unknown);
            } else if seq == last_seq {
                return Ok(());
            }
            let step: Step = from_json(json)?;
            let since = (Excluded(last_seq.as_str()), Excluded(seq));
            if truncates.get(&step.0).is_some_and(|it| it.range::<str, _>(since).next().is_some()) {
                state = State::Absent;
            }
            // A sealed change is judged again if a late batch has come in just before it.
            if origin.is_empty() || was_own {
                judge(&step, seq, &state, blind.contains(&step.0), report);
            }
            let Step(_, _, op, before, after) = step;
            state = match (after, std::mem::replace(&mut state, State::Unknown)) {
                (None, _) => State::Absent,
                (Some(after), State::Present(last)) if op == Op::Update => {
                    State::Present(over(over(after, before.unwrap_or_default()), last))
                }
                (Some(after), _) => State::Present(over(after, before.unwrap_or_default())),
            };
            (last_seq, was_own) = (seq.into(), origin.is_empty());
            Ok(())
        })
    }
}

fn judge(Step(table, key, op, before, after): &Step, seq: &str, state: &State, is_blind: bool, report: &mut Report) {
    let finding = |kind| Finding::new(kind, table, seq, key);
    match (before, state) {
        // Without a `seq`, a row that is exported twice cannot be told from one that is inserted twice.
        (None, State::Present(_)) if *op == Op::Insert && !is_blind && report.has_seq => {
            report.add(finding(Kind::Vanished));
        }
        (Some(_), State::Absent) if report.has_seq => report.add(finding(Kind::Appeared)),
        (Some(_), State::Absent) => report.tally(table).unexplained += 1,
        (None, State::Present(last)) if matches!(op, Op::Insert | Op::Load) => {
            let differs =
                |(name, it): (&String, &Cell)| cell(last, name).is_some_and(|was| it.equals(was) != Some(true));
            report.tally(table).unexplained += u64::from(after.iter().flatten().any(differs));
        }
        (None, _) => {}
        (Some(_), State::Unknown) => report.tally(table).first_seen += 1,
        (Some(before), State::Present(last)) => {
            let mut shared = 0;
            for (column, value, recorded) in before.iter().filter_map(|(name, it)| Some((name, it, cell(last, name)?)))
            {
                shared += 1;
                match value.equals(recorded) {
                    Some(true) => {}
                    None => report.tally(table).not_comparable += 1,
                    Some(false) => report.add(Finding {
                        column: Some(column.clone()),
                        last_recorded: recorded.clone(),
                        before_image: value.clone(),
                        ..finding(Kind::Changed)
                    }),
                }
            }
            let tally = report.tally(table);
            if shared > key.len() || last.len() == before.len() && shared == before.len() {
                tally.compared += 1;
            } else if before.len() > key.len() {
                tally.first_seen += 1;
            }
        }
    }
}
