//! A pack's facts and tables. `public/portal/pack.js` compares those that the browser proves.

use tickmark_evidence::{
    changes::Changes,
    incident::State,
    population::ItemStatus,
    sign_off::{Signed, Standing},
    words::wall_time,
};

use super::Review;
use crate::{
    IncidentRow,
    sheets::{Cell, Column, Section},
    text::utc,
};

pub const INCIDENTS: &[Column] = &[
    ("From (local time)", 20),
    ("To (local time)", 20),
    ("Occurrences", 12),
    ("What went wrong", 40),
    ("State", 22),
    ("Cause and action", 70),
];
pub const CHANGES: &[Column] = &[
    ("Time (UTC)", 20),
    ("Source", 24),
    ("What", 16),
    ("Subject", 50),
    ("Before", 30),
    ("After", 30),
    ("Authorization", 50),
];
pub const SIGN_OFFS: &[Column] = &[
    ("Quarter", 9),
    ("Meaning", 24),
    ("Standing", 12),
    ("Signed by", 32),
    ("Role", 20),
    ("Signed at (UTC)", 20),
    ("Sign-in", 30),
    ("Statement", 60),
    ("Own words", 50),
    ("Signed pack's digest", 66),
    ("Checkpoint", 74),
    ("Entry", 8),
];

pub fn sign_off_row(it: &Signed) -> Vec<Cell> {
    let said = &it.statement;
    let marked = |words: &str, is_alert| if is_alert { Cell::Alert(words.into()) } else { words.into() };
    vec![
        said.period.to_string().into(),
        said.meaning.words().into(),
        marked(it.standing.words(), it.standing == Standing::Overtaken),
        said.name.clone().into(),
        said.capacity().into(),
        it.sealed_at.into(),
        marked(it.authentication.words(), it.authentication.is_link() || it.authentication.is_not_fresh()),
        said.text.clone().into(),
        said.words.clone().into(),
        said.pack.to_string().into(),
        said.freeze.to_string().into(),
        it.entry.into(),
    ]
}

pub fn change_rows(changes: &Changes) -> Vec<Vec<Cell>> {
    let cells = |it: tickmark_evidence::changes::Line| {
        let texts = [it.source, it.kind.into(), it.subject, it.before, it.after, it.authorization];
        [it.time.into()].into_iter().chain(texts.map(Cell::from)).collect()
    };
    changes.lines().into_iter().map(cells).collect()
}

/// `no_result` is the name of an item whose checks gave none.
pub fn what_went_wrong(row: &IncidentRow, no_result: &str) -> String {
    let (incident, details) = (&row.incident, row.details());
    let word = match incident.first.status {
        ItemStatus::Missed => return "Missed".into(),
        ItemStatus::Incomplete => "Incomplete",
        ItemStatus::Exception => no_result,
        _ if incident.first.warning => "Warned",
        _ => "Failed",
    };
    if details.is_empty() { word.into() } else { format!("{word}: {details}") }
}

/// Coverage, results and identity: all that the browser compares.
pub(super) fn proven_sections(review: &Review) -> Vec<Section> {
    let it = &review.population;
    let (due, missed) = (it.items.len() as u64, it.count(ItemStatus::Missed));
    let late = it.items.iter().filter(|item| item.is_late()).count() as u64;
    let sealed_by = format!("{}{}", utc(it.sealed_by), if it.provisional { " (provisional)" } else { "" });
    let section = |heading: &str, facts| Section { heading: heading.into(), facts };
    let coverage = vec![
        (if it.noun() == "event" { "Events" } else { "Occurrences due" }, due.into()),
        ("With a run", (due - missed).into()),
        ("Of those, late", late.into()),
        ("Missed", missed.into()),
        ("Not yet due", it.not_yet_due.into()),
    ];
    let results = vec![
        ("Pass", it.count(ItemStatus::Pass).into()),
        ("Fail", it.count(ItemStatus::Fail).into()),
        ("No result", it.count(ItemStatus::Exception).into()),
        ("Incomplete", it.count(ItemStatus::Incomplete).into()),
        ("Runs in no occurrence", ((it.unscheduled.len() + it.not_production.len()) as u64).into()),
        ("Proposed deviations, as sealed", it.deviations().0.into()),
        ("Proposed deviations, as corrected", it.deviations().1.into()),
    ];
    let identity = vec![
        ("From", utc(it.window.start).into()),
        ("Until", utc(it.window.end).into()),
        ("Complete as sealed by", sealed_by.into()),
        ("Entries covered", (review.pack.entries.len() as u64).into()),
        ("Digest", review.pack.digest.to_string().into()),
    ];
    vec![section("Coverage", coverage), section("Results", results), section("This pack", identity)]
}

pub(super) fn incident_rows(review: &Review) -> Vec<Vec<Cell>> {
    let cells = |row: &IncidentRow| {
        let it = &row.incident;
        let state = match (it.state, it.answered_late) {
            (State::Unanswered, _) => Cell::Alert("Unanswered".into()),
            (State::Answered, _) => Cell::Alert("Answered, unresolved".into()),
            (State::Resolved, true) => Cell::Alert("Resolved, answered late".into()),
            (State::Resolved, false) => "Resolved".into(),
        };
        let said = it.follow_ups.last().map(|it| &it.body).map(|it| {
            let ticket = it.ticket.as_ref().map(|ticket| format!(" ({ticket})")).unwrap_or_default();
            format!("{} {}{ticket}", crate::text::sentence(&it.cause), crate::text::sentence(&it.action))
        });
        let what = what_went_wrong(row, "No result");
        let [from, to] = [it.first.start, it.last.end].map(|time| wall_time(time, &it.zone));
        vec![from.into(), to.into(), it.count.into(), what.into(), state, said.into()]
    };
    review.incidents.iter().map(cells).collect()
}
