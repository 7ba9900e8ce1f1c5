//! An item of a population, as people read it. `public/workbench/item.js` has the same words.

use tickmark_evidence::{
    population::{FollowedUp, Item, ItemStatus, Timing},
    record::CheckResult,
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
