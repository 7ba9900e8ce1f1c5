use serde_json::{Value, json};

use super::*;
use crate::{
    Digest, canonical,
    merkle::Head,
    population::Basis,
    schedule::Schedule,
    testing::{definition, merged},
};

/// Day 1 is 1 July 2026, the first of the period.
fn day(n: i64) -> Time {
    "2026-06-30T06:00:00Z".parse::<Time>().unwrap().plus(n * DAY)
}

fn rule(key: &str, dataset: &str, max: u32) -> Value {
    json!({ "key": key, "name": key, "rule_id": "r", "dataset": dataset, "thresholds": { "max": max } })
}

/// A daily control's log.
#[derive(Default)]
struct Log {
    runs: Vec<Sealed<Run>>,
    rule_sets: RuleSets,
    redefined: Vec<(Time, Value)>,
}

impl Log {
    fn run(&mut self, n: i64, rules: &[Value], more: Value) -> &mut Self {
        let (set, index) = (json!({ "rules": rules }), self.runs.len() as u64 + 10);
        let object = json!({ "key": "k", "sha256": canonical::digest(&set) });
        self.rule_sets.insert(canonical::digest(&set), merged(set, json!({})));
        let exception = u8::from(more.get("result").is_some());
        let usual = json!({
            "control_id": "C", "identity": Digest::default(), "time": day(n), "engine": "e", "engine_version": "1", "source": "s",
            "run_id": index.to_string(), "outcomes": Digest::default(), "result": "pass", "inputs_hashed": 0, "key_id": "k",
            "counts": { "pass": rules.len(), "fail": 0, "warn": 0, "exception": exception },
            "rules": object, "manifest": object, "retention_expires": day(n),
        });
        self.runs.push(Sealed { index, sealed_at: day(n), body: merged(usual, more) });
        self
    }

    /// One rule, with this threshold on each day from `first`.
    fn of(first: i64, maxima: &[u32]) -> Self {
        let mut log = Self::default();
        (first..).zip(maxima).for_each(|(n, max)| _ = log.run(n, &[rule("a", "t", *max)], json!({})));
        log
    }

    fn changes(&self, sees_earlier: bool) -> Changes {
        let definitions = [(day(-900), json!({}))].into_iter().chain(self.redefined.clone());
        let sealed = |(index, (sealed_at, more))| Sealed { index, sealed_at, body: definition(more) };
        let schedule = Schedule::new((0..).zip(definitions).map(sealed).collect()).unwrap();
        let period: Period = "2026-07".parse().unwrap();
        let window = schedule.window(period.days(Default::default()));
        let basis = Basis {
            control: "C".parse().unwrap(),
            period,
            freeze: Freeze { head: Head { size: 100, root: Digest::default() }, catalog_size: 2 },
            sealed_by: day(99),
            window,
            schedule,
            runs: self.runs.clone(),
            follow_ups: Vec::new(),
            delegations: Vec::new(),
            overlay: Default::default(),
            rule_sets: self.rule_sets.clone(),
        };
        let earlier = self.runs.iter().filter(|run| sees_earlier && run.body.slot_time() < window.start);
        let background = Background { earlier_runs: earlier.cloned().collect(), ..Background::default() };
        Changes::of(&Population::derive(basis).unwrap(), &background)
    }

    fn lines(&self) -> Vec<String> {
        let line = |it: Line| match it.kind {
            "Unchanged" | "Not compared" => it.subject,
            kind => format!("{} {kind} {}: {} > {}", &it.time.to_string()[5..10], it.subject, it.before, it.after),
        };
        self.changes(true).lines().into_iter().map(line).collect()
    }
}

#[test]
fn a_change_and_its_reversal_are_two_changes() {
    let log = Log::of(1, &[0, 0, 5, 0, 0]);
    assert_eq!(log.lines(), ["07-03 Threshold a: max: 0 > 5", "07-04 Threshold a: max: 5 > 0"]);
    let source = &log.changes(true).sources[0];
    assert_eq!([source.changes[0].before, source.changes[0].after].map(|it| it.unwrap().entry), [11, 12]);
    assert_eq!(source.unchanged_since.unwrap().time, day(4));
}

#[test]
fn the_periods_edge_counts_only_for_a_reader_who_sees_across_it() {
    let log = Log::of(-2, &[1, 0, 0, 5, 5]);
    assert_eq!(log.lines(), ["07-01 Threshold a: max: 0 > 5"]);
    let limited = log.changes(false);
    assert_eq!((limited.count(), limited.sources[0].unchanged_since.unwrap().time), (0, day(1)));
    assert!(limited.notes[0].starts_with("No run before the period") && log.changes(true).notes.is_empty());
    let steady = Log::of(-2, &[1, 0, 0, 0, 0]).lines();
    assert_eq!(steady, ["Unchanged since 2026-06-29 06:00 UTC, in 4 runs up to 2026-07-02 06:00 UTC."]);
    assert_eq!(Log::of(1, &[0]).lines(), ["Too few whole runs to compare."]);
}

#[test]
fn rules_versions_engines_and_datasets_are_compared() {
    let mut log = Log::default();
    log.run(1, &[rule("a", "t", 0), rule("b", "t", 0), rule("c", "t", 0)], json!({}));
    log.run(
        2,
        &[rule("a", "u", 0), rule("b", "u", 0), rule("d", "u", 7)],
        json!({ "engine_version": "2", "source_version": "v2" }),
    );
    let expected = [
        "07-02 Rule removed c: max: 0 > ",
        "07-02 Rule added d:  > max: 7",
        "07-02 Dataset All 2 rules: t > u",
        "07-02 Source version s: not captured > v2",
        "07-02 Engine s: e 1 > e 2",
    ];
    assert_eq!((log.lines(), log.changes(true).count()), (expected.map(String::from).to_vec(), 1));
}

#[test]
fn crashes_other_environments_and_late_seals_are_no_changes() {
    let (both, broke) = ([rule("a", "t", 0), rule("b", "t", 0)], json!({ "result": "exception" }));
    let mut log = Log::default();
    log.run(1, &both[..1], broke.clone()).run(2, &both, json!({}));
    log.run(3, &[], json!({ "result": "exception", "engine": "unknown" })).run(4, &both[1..], broke.clone());
    log.run(5, &[rule("a", "dev", 9)], json!({ "environment": "staging" })).run(6, &both, json!({}));
    log.run(7, &[rule("a", "t", 9)], json!({})).runs.last_mut().unwrap().index = 100;
    let said = "Unchanged since 2026-07-02 06:00 UTC, in 2 runs up to 2026-07-06 06:00 UTC. \
                3 runs broke or held no check, and cannot show every rule.";
    assert_eq!(log.lines(), [said]);
    assert_eq!(log.run(8, &[rule("a", "t", 3)], broke).lines(), ["07-08 Threshold a: max: 0 > 3"]);
}

#[test]
fn batches_are_compared_each_with_its_own() {
    for renamed_daily in [false, true] {
        let mut log = Log::default();
        for n in 1..=8 {
            let mut tables = if n < 6 { vec!["eu", "us"] } else { vec!["eu"] };
            tables.rotate_left(usize::from(n == 2));
            for table in tables {
                let batch = if renamed_daily { format!("{table}-{n}") } else { table.into() };
                log.run(n, &[rule("a", table, u32::from(n >= 4))], json!({ "batch": batch }));
            }
            assert_eq!(log.changes(true).count(), [0, 0, 0, 0, 1, 1, 1, 2, 2][n as usize], "{:?}", log.lines());
        }
        assert!(log.lines()[1].starts_with("07-07 Stopped running Batch us"));
    }
}

#[test]
fn another_table_under_another_batch_name_is_a_change() {
    let mut log = Log::default();
    (1..)
        .zip(["t", "copy", "t"])
        .for_each(|(n, table)| _ = log.run(n, &[rule("a", table, 0)], json!({ "batch": table })));
    assert_eq!(log.lines(), ["07-02 Dataset a: t > copy", "07-03 Dataset a: copy > t"]);
}

#[test]
fn catching_up_on_an_old_slot_is_no_reversal() {
    let mut log = Log::of(2, &[0, 0, 5]);
    log.run(5, &[rule("a", "t", 5)], json!({ "scheduled_for": day(1) }));
    assert_eq!(log.lines(), ["07-04 Threshold a: max: 0 > 5"]);
}

#[test]
fn a_renamed_source_does_not_pass_for_two_unchanged_ones() {
    let mut log = Log::of(1, &[0, 0, 0]);
    (4..7).for_each(|n| _ = log.run(n, &[rule("a", "t", 9)], json!({ "source": "z" })));
    assert_eq!(log.lines(), ["07-05 Stopped running s: t > ", "07-04 First seen z:  > t"]);
}

#[test]
fn rules_that_cannot_be_read_are_never_called_unchanged() {
    let mut log = Log::of(1, &[0, 5, 0, 0]);
    log.rule_sets.remove(&log.runs[1].body.rules.sha256);
    assert_eq!(log.lines(), ["The rules of 1 run could not be read."]);
    assert_eq!(log.changes(true).sources[0].unchanged_since, None);
}

#[test]
fn an_age_in_another_unit_is_a_change_only_if_it_is_another_age() {
    let mut log = Log::default();
    for (n, limit, unit) in [(1, 86_400_000, "millisecond"), (2, 1, "day"), (3, 1, "hour")] {
        let thresholds = json!({ "definition": "d", "fail_when": [{ "greaterThan": limit }], "unit": unit });
        log.run(n, &[merged(rule("a", "t", 0), json!({ "thresholds": thresholds }))], json!({}));
    }
    assert_eq!(log.lines(), ["07-03 Threshold a: unit: \"day\" > \"hour\""]);
}

#[test]
fn a_definition_counts_from_its_first_slot() {
    let redefined = vec![(day(-9), json!({ "title": "x" })), (day(0), json!({ "title": "x", "frequency": "weekly" }))];
    assert_eq!(Log { redefined, ..Log::default() }.lines(), ["07-06 Schedule Frequency: daily > weekly"]);
}
