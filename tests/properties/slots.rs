//! Slots, under definitions that replace each other around a change of the clocks.

use std::collections::BTreeSet;

use jiff::{ToSpan, civil::Date};
use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::json;
use tickmark_evidence::{
    Time,
    definition::{Definition, Frequency, zone_named},
    entry::Sealed,
    schedule::{Schedule, Slot},
    time::DAY,
};

use super::{Twin, cases};

/// Their clocks change at night, at midnight, by half an hour, by two hours, by a day, for Ramadan, or never.
const ZONES: [&str; 14] = [
    "Europe/Warsaw",
    "Europe/Dublin",
    "America/New_York",
    "America/St_Johns",
    "America/Santiago",
    "America/Havana",
    "America/Sao_Paulo",
    "Australia/Lord_Howe",
    "Antarctica/Troll",
    "Pacific/Apia",
    "Pacific/Chatham",
    "Africa/Casablanca",
    "Asia/Kathmandu",
    "UTC",
];

/// Daily in UTC.
pub fn definition(effective_from: Date) -> Definition {
    let body = json!({
        "control_id": "C", "cde_id": "D", "title": "", "owner": "", "frequency": "daily", "time_zone": "UTC",
        "offset_minutes": 0, "quarter_start_month": 1, "exempt_dates": [], "effective_from": effective_from,
        "follow_up_warnings": false, "regulations": [], "match": [], "requires": [], "keep_row_values": false,
    });
    serde_json::from_value(body).unwrap()
}

/// Each with the minutes that its offset stays below.
fn frequency() -> BoxedStrategy<(Frequency, u32)> {
    use Frequency::*;
    let minutes = prop_oneof![select(vec![30, 60, 90, 120, 360]), 20..1440_u16];
    let days = vec![(Daily, 1), (Weekdays, 1), (Weekly, 7), (Monthly, 28), (Quarterly, 28), (PerEvent, 0)];
    prop_oneof![
        minutes.prop_map(|n| (Minutes(n), u32::from(n))),
        select(days).prop_map(|(frequency, days): (_, u32)| (frequency, (days * 1440).max(1))),
    ]
    .boxed()
}

/// A definition that is sealed, and mostly takes effect, within days of `change`.
fn sealed(zone: &'static str, change: Time) -> BoxedStrategy<Sealed<Definition>> {
    let day = move |by: i32| change.date_in(&zone_named(zone).unwrap()) + by.days();
    let zone = prop_oneof![3 => Just(zone), 1 => select(ZONES.to_vec())];
    let offset = prop_oneof![select(vec![0_u32, 0, 120, 150]), 0..40_320_u32];
    let days = (prop_oneof![Just(-200), -6..4], option::weighted(0.2, 0..8), vec(-4..5, 0..3));
    let all = (frequency(), zone, offset, days, option::of(0..100_000_u32), 1..=12_u8, -5 * 96..5 * 96_i64, -1..=0_i64);
    let build = all.prop_map(move |((frequency, most), zone, offset, days, grace, month, quarters, second)| {
        let (from, length, exempt): (i32, Option<i32>, Vec<i32>) = days;
        let body = Definition {
            frequency,
            time_zone: zone.into(),
            offset_minutes: offset % most,
            quarter_start_month: month,
            exempt_dates: BTreeSet::from_iter(exempt).into_iter().map(day).collect(),
            effective_to: length.map(|length| day(from.max(-6) + length)),
            grace_seconds: grace,
            ..definition(day(from))
        };
        Sealed { index: 0, sealed_at: change.plus(quarters * 900 + second), body }
    });
    build.boxed()
}

/// The day of a change of clocks, and definitions in the order of their sealing. Node.js has time-zone rules of its
/// own, so the changes are long past ones: 2011 to 2024.
fn history() -> BoxedStrategy<(Date, Vec<Sealed<Definition>>)> {
    let around = (select(ZONES.to_vec()), 1_293_840_000..1_704_067_200_i64).prop_flat_map(|(name, second)| {
        let (zone, after) = (zone_named(name).unwrap(), Time::from_second(second));
        let change = zone.following(after.timestamp()).next().map_or(after, |it| it.timestamp().into());
        (Just(change.date_in(&zone)), vec(sealed(name, change), 1..4))
    });
    let ordered = around.prop_map(|(day, mut definitions)| {
        definitions.sort_by_key(|it| it.sealed_at);
        (0..).zip(&mut definitions).for_each(|(index, it)| it.index = index);
        (day, definitions)
    });
    ordered.boxed()
}

fn slots(schedule: &Schedule, first: Date, last: Date) -> Vec<Slot> {
    schedule.slots(schedule.window((first, last))).map(|(slot, _)| slot).collect()
}

#[test]
fn the_browser_derives_the_same_slots() {
    let (mut twin, mut uneven) = (Twin::default(), 0);
    for ((day, definitions), before, after) in cases(300, (history(), 0..5, select(vec![0, 1, 2, 3, 4, 5, 6, 35]))) {
        let (first, last) = (day - i32::days(before), day + i32::days(after));
        let given =
            definitions.iter().map(|it| json!({ "index": it.index, "sealedAt": it.sealed_at, "body": it.body }));
        let given = json!({ "definitions": Vec::from_iter(given), "first": first, "last": last });
        let schedule = Schedule::new(definitions).unwrap();
        let window = schedule.window((first, last));
        let slots = Vec::from_iter(schedule.slots(window).map(|(it, term)| {
            json!([it.start.second(), it.end.second(), it.deadline.second(), term.definition.index])
        }));
        let ([start, end], reach) = ([window.start, window.end].map(Time::second), schedule.reach(window).end.second());
        uneven += usize::from((end - start) % DAY != 0 && !slots.is_empty());
        twin.expect("slots", given, json!({ "window": [start, end], "reach": reach, "slots": slots }));
    }
    assert!(uneven > 100, "the clocks changed in only {uneven} periods with slots");
    twin.agrees();
}

#[test]
fn no_time_is_in_two_slots_and_no_slot_in_two_periods() {
    for ((day, definitions), cut) in cases(300, (history(), -3..3)) {
        let schedule = Schedule::new(definitions.clone()).unwrap();
        let (first, cut, last) = (day - 4.days(), day + i32::days(cut), day + 4.days());
        let all = slots(&schedule, first, last);
        assert!(all.iter().all(|it| it.start < it.end && it.end <= it.deadline), "{definitions:?}");
        assert!(all.windows(2).all(|pair| pair[0].end <= pair[1].start), "{definitions:?}");
        let halves = [slots(&schedule, first, cut), slots(&schedule, cut + 1.days(), last)];
        assert_eq!(halves.concat(), all, "{definitions:?}");
    }
}

#[test]
fn a_definition_without_days_off_leaves_no_gap() {
    for (day, mut definitions) in cases(200, history()) {
        definitions.truncate(1);
        let body = &mut definitions[0].body;
        body.exempt_dates.clear();
        let reach = match body.frequency {
            Frequency::Weekdays => continue,
            Frequency::Minutes(_) => 3.days(),
            _ => 100.days(),
        };
        let all = slots(&Schedule::new(definitions.clone()).unwrap(), day - reach, day + reach);
        assert!(all.windows(2).all(|pair| pair[0].end == pair[1].start), "{definitions:?}");
    }
}

/// Samoa left out 30 December 2011.
#[test]
fn a_day_that_is_skipped_doubles_no_slot() {
    let [first, last] = [29, 31].map(|day| jiff::civil::date(2011, 12, day));
    let (frequency, time_zone) = (Frequency::Minutes(720), "Pacific/Apia".into());
    let body = Definition { frequency, time_zone, offset_minutes: 0, ..definition(first) };
    let starts = |body| {
        let schedule = Schedule::new(vec![Sealed { index: 0, sealed_at: Time::MIN, body }]).unwrap();
        Vec::from_iter(slots(&schedule, first, last).iter().map(|it| it.start.to_string()[8..16].to_owned()))
    };
    assert_eq!(starts(body.clone()), ["29T10:00", "29T22:00", "30T10:00", "30T22:00"]);
    let late = Definition { frequency: Frequency::Minutes(1080), offset_minutes: 480, ..body };
    assert_eq!(starts(late), ["29T12:00", "29T18:00", "30T12:00", "30T18:00"]);
}

#[test]
fn a_later_definition_neither_erases_nor_adds_a_slot_that_has_started() {
    for (day, definitions) in cases(300, history()).into_iter().filter(|(_, all)| all.len() > 1) {
        let (later, earlier) = definitions.split_last().unwrap();
        let started = |definitions: &[Sealed<Definition>]| {
            let all = slots(&Schedule::new(definitions.to_vec()).unwrap(), day - 8.days(), day + 8.days());
            Vec::from_iter(all.iter().map(|it| it.start).filter(|start| *start <= later.sealed_at))
        };
        assert_eq!(started(&definitions), started(earlier), "{definitions:?}");
    }
}
