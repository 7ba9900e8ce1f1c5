//! An item of a population, as people read it. `public/workbench/item.js` has the same words.

use std::cmp::Reverse;

use tickmark_evidence::{
    population::{FollowedUp, Item, ItemStatus, Population, Timing},
    record::CheckResult,
    run::Run,
};

/// The class and the word of its status.
pub fn status_of(item: &Item) -> (&'static str, &'static str) {
    match item.status {
        ItemStatus::Pass => ("pass", "Pass"),
        ItemStatus::Fail if item.warning => ("warn", "Fail (warning)"),
        ItemStatus::Fail => ("fail", "Fail"),
        ItemStatus::Exception => ("exception", "No result"),
        ItemStatus::Incomplete => ("incomplete", "Incomplete"),
        ItemStatus::Missed => ("missed", "Missed"),
    }
}

/// The worst run sealed for its slot after the freeze, unless that passed. Its frozen status would hide it.
pub fn failure_since<'a>(population: &'a Population, item: &Item) -> Option<&'a Run> {
    let fills = |run: &&Run| run.is_production() && (item.start..item.end).contains(&run.slot_time());
    let later = population.runs_of(&population.sealed_later).map(|it| &it.body).filter(fills);
    later.filter(|run| run.result != CheckResult::Pass).min_by_key(|run| Reverse(run.result))
}

/// What its status does not say.
pub fn marks_of(item: &Item) -> Vec<String> {
    let is_incomplete = item.status == ItemStatus::Incomplete;
    let marks = [
        (item.timing == Some(Timing::StartedLate), "started late"),
        (item.timing == Some(Timing::SealedLate), "sealed late"),
        (item.timing == Some(Timing::Adopted), "adopted"),
        (item.repeated, "repeated"),
        (is_incomplete && item.result == Some(CheckResult::Fail), "a check failed"),
        (is_incomplete && item.result == Some(CheckResult::Exception), "a check gave no result"),
    ];
    let marks = marks.iter().filter(|(holds, _)| *holds).map(|(_, word)| (*word).to_owned());
    marks.chain(item.missing.iter().map(|it| format!("lacks {it}"))).collect()
}

pub fn follow_up_words(item: &Item) -> &'static str {
    match item.followed_up {
        FollowedUp::NotNeeded => "Not needed",
        FollowedUp::InTime => "In time",
        FollowedUp::Late => "Late",
        FollowedUp::NotYetDue => "Not yet due",
        FollowedUp::Overdue => "Overdue",
    }
}
