//! Each built-in control's slots, and its last run.

use jiff::tz::TimeZone;
use tickmark_audit::health::HealthRow;
use tickmark_evidence::{
    Time,
    entry::Sealed,
    health::BuiltIn,
    population::{Item, Population},
    record::Record,
    run::Run,
};

use crate::{item::status_of, number};

pub const MISSED: (&str, &str) = ("missed", "Missed");

/// What a check counted, without its zeros.
pub fn figures(record: &Record) -> String {
    let counts = record.observed_values.iter().filter_map(|(name, it)| Some((name, it.as_u64().filter(|n| *n > 0)?)));
    counts.map(|(name, n)| format!("{}: {}", name.replace('_', " "), number(n))).collect::<Vec<_>>().join(", ")
}

/// One day, month or year.
pub struct Cell {
    pub name: String,
    pub status: (&'static str, &'static str),
    pub run: Option<u64>,
}

fn year_of(time: Time) -> i16 {
    time.date_in(&TimeZone::UTC).year()
}

/// How often it is due, what its slots are called, and how much of a time names one.
pub fn rhythm(row: &HealthRow) -> (&'static str, &'static str, usize) {
    match row.control {
        BuiltIn::Integrity | BuiltIn::Posture => ("Daily", "day", "2026-07-01".len()),
        BuiltIn::SomeLocks => ("Monthly", "month", "2026-07".len()),
        BuiltIn::AllLocks => ("Yearly", "year", "2026".len()),
    }
}

pub fn cells(row: &HealthRow, population: &Population, now: Time) -> Vec<Cell> {
    let gravity = |it: &&Sealed<Run>| (it.body.result, it.body.counts.fail + it.body.counts.exception > 0, it.index);
    let cell = |item: &Item| Cell {
        name: item.start.to_string()[..rhythm(row).2].into(),
        status: status_of(item),
        run: population.runs_of(&item.runs).max_by_key(gravity).map(|it| it.index),
    };
    if row.control != BuiltIn::AllLocks {
        return population.items.iter().map(cell).collect();
    }
    // Its items are runs. A year takes its worst, and is missed if all of it is shown, has passed and has none.
    let Some(first) = population.schedule.terms().first() else { return Vec::new() };
    let shown = year_of(population.window.start.plus(-1)) + 1..year_of(population.window.end.min(now));
    let year = |year| {
        let worst =
            population.items.iter().filter(|it| year_of(it.start) == year).max_by_key(|it| (it.status, !it.warning));
        worst
            .map(cell)
            .or_else(|| shown.contains(&year).then(|| Cell { name: year.to_string(), status: MISSED, run: None }))
    };
    (year_of(first.effective())..=year_of(now)).filter_map(year).collect()
}
