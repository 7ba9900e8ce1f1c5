use serde_json::{Value, json};

use super::*;
use crate::{
    definition::Definition,
    draw::{Draw, Method, Replacement, rank},
    period::FiscalCalendar,
    record::CheckResult,
    testing::{definition, merged},
    time::DAY,
};

mod incidents;

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

/// A log in the making.
#[derive(Default)]
struct Log {
    size: u64,
    definitions: Vec<Sealed<Definition>>,
    runs: Vec<Sealed<Run>>,
    follow_ups: Vec<Sealed<FollowUp>>,
    fiscal: FiscalCalendar,
}

impl Log {
    fn new(definition: Value) -> Self {
        Self::default().define("2020-01-01T00:00:00Z", definition)
    }

    fn sealed<B>(&mut self, at: Time, body: B) -> Sealed<B> {
        self.size += 1;
        Sealed { index: self.size - 1, sealed_at: at, body }
    }

    fn define(mut self, at: &str, more: Value) -> Self {
        let sealed = self.sealed(time(at), definition(more));
        self.definitions.push(sealed);
        self
    }

    /// It is sealed a minute after it starts.
    fn run(mut self, at: &str, result: &str, more: Value) -> Self {
        let object = json!({ "key": "k", "sha256": Digest::of("rules") });
        let mut counts = json!({ "pass": 0, "fail": 0, "warn": 0, "exception": 0 });
        counts[result] = json!(1);
        let usual = json!({
            "control_id": "C", "identity": Digest::of(self.size.to_string()), "time": at, "engine": "e", "source": "s",
            "run_id": self.size.to_string(), "outcomes": Digest::of(result), "result": result.replace("warn", "fail"), "counts": counts,
            "inputs_hashed": 0, "key_id": "k", "rules": object, "manifest": object, "retention_expires": at,
        });
        let sealed = self.sealed(time(at).plus(60), merged(usual, more));
        self.runs.push(sealed);
        self
    }

    fn follow_up(mut self, at: &str, from: &str, to: &str) -> Self {
        let body = json!({ "control_id": "C", "from": from, "to": to, "by": "o", "cause": "c", "action": "a", "resolved": true });
        let sealed = self.sealed(time(at), merged(body, json!({})));
        self.follow_ups.push(sealed);
        self
    }

    fn frozen(&self, period: &str, sealed_by: &str, size: u64) -> Population {
        let (period, schedule): (Period, _) =
            (period.parse().unwrap(), Schedule::new(self.definitions.clone()).unwrap());
        let rules =
            json!({ "rules": [{ "key": "k1", "name": "Fare is set", "rule_id": "not_null", "column": "fare" }] });
        Population::derive(Basis {
            control: "C".parse().unwrap(),
            period,
            freeze: Freeze { head: Head { size, root: Digest::default() }, catalog_size: 2 },
            sealed_by: time(sealed_by),
            window: schedule.window(period.days(self.fiscal)),
            schedule,
            runs: self.runs.clone(),
            follow_ups: self.follow_ups.clone(),
            delegations: Vec::new(),
            overlay: Default::default(),
            rule_sets: [(Digest::of("rules"), serde_json::from_value(rules).unwrap())].into(),
        })
        .unwrap()
    }

    fn of(&self, period: &str) -> Population {
        self.frozen(period, "2030-01-01T00:00:00Z", self.size)
    }
}

fn statuses(population: &Population) -> Vec<&str> {
    population.items.iter().map(|item| item.status.as_str()).collect()
}

#[test]
fn slots_follow_daylight_saving_leap_days_and_the_calendar() {
    let count =
        |frequency, zone, period| Log::new(json!({ "frequency": frequency, "time_zone": zone })).of(period).items.len();
    let hours = ["2026-03-29", "2026-10-25", "2026-Q1", "2026-Q3", "2026-Q4", "2024"]
        .map(|it| count("hourly", "Europe/Warsaw", it));
    assert_eq!(hours, [23, 25, 2159, 2208, 2209, 8784]);
    assert_eq!(["2026-03-29", "2026-10-25"].map(|day| count("every 6 hours", "Europe/Warsaw", day)), [4, 4]);
    // Santiago's clocks skip midnight.
    assert_eq!([count("daily", "America/Santiago", "2026-09"), count("daily", "UTC", "2024-02")], [30, 29]);
    assert_eq!(
        ["weekdays", "weekly", "monthly", "quarterly"].map(|it| count(it, "Asia/Kolkata", "2026-Q3")),
        [66, 13, 3, 1]
    );
    let mut log = Log::new(json!({ "frequency": "quarterly", "quarter_start_month": 2 }));
    log.fiscal = FiscalCalendar { start_month: 2, named_by_start: false };
    assert_eq!(log.of("2027-Q1").items[0].id, "C/2026-02-01T00:00:00Z");
}

#[test]
fn a_later_definition_erases_no_gap() {
    let log = Log::new(json!({ "frequency": "hourly" }))
        .define("2026-07-02T10:30:00Z", json!({ "owner": "new@example.org" }));
    let population = log.of("2026-07-01..2026-07-04");
    assert_eq!(population.count(ItemStatus::Missed), 48 + 2);
    assert_eq!((population.items[47].definition, population.items[48].definition), (0, 1));
    let ended = Log::new(json!({})).define("2026-07-10T12:00:00Z", json!({ "effective_to": "2026-07-01" }));
    assert_eq!(ended.of("2026-07").items.len(), 10);
}

#[test]
fn days_off_hold_from_the_day_after_they_are_sealed() {
    let items =
        |more| Log::new(json!({})).define("2026-07-10T12:00:00Z", more).of("2026-07-10..2026-07-13").items.len();
    assert_eq!(
        [json!({ "exempt_dates": ["2026-07-11", "2026-07-12"] }), json!({ "frequency": "weekdays" })].map(items),
        [2, 2]
    );
}

#[test]
fn a_change_of_zone_leaves_no_hour_between_two_periods() {
    let months = |before, after| {
        let hourly = |zone| json!({ "frequency": "hourly", "time_zone": zone });
        let log = Log::new(hourly(before)).define("2026-09-30T17:00:00Z", hourly(after));
        ["2026-09", "2026-10"].map(|month| log.of(month).items.len())
    };
    // Auckland's September had ended by then, and stays as it was.
    assert_eq!(months("Pacific/Auckland", "America/Los_Angeles"), [719, 744 + 20]);
    assert_eq!(months("America/Los_Angeles", "Pacific/Auckland"), [720 - 13, 744 - 7]);
}

#[test]
fn an_announced_retirement_lets_the_open_slot_run_to_its_end() {
    let log = Log::new(json!({ "frequency": "monthly" }))
        .define("2026-09-10T00:00:00Z", json!({ "frequency": "monthly", "effective_to": "2026-09-30" }))
        .run("2026-09-29T06:00:00Z", "fail", json!({}));
    assert_eq!(statuses(&log.of("2026-09-01..2026-12-31")), ["fail"]);
}

#[test]
fn a_required_check_that_comes_late_makes_its_slot_late() {
    let log = Log::new(json!({ "requires": [{ "check": "not_null" }] }))
        .run("2026-09-01T06:00:00Z", "pass", json!({ "rules": { "key": "k", "sha256": Digest::of("other") } }))
        .run("2026-12-25T06:00:00Z", "pass", json!({ "scheduled_for": "2026-09-01T06:00:00Z" }));
    assert_eq!(log.of("2026-09").items[0].timing, Some(Timing::StartedLate));
}

#[test]
fn a_slot_takes_its_worst_run_and_other_runs_are_listed_apart() {
    let log = Log::new(json!({ "frequency": "weekdays" }))
        .run("2026-07-01T06:00:00Z", "fail", json!({}))
        .run("2026-07-09T06:00:00Z", "pass", json!({ "scheduled_for": "2026-07-01T06:00:00Z" }))
        .run("2026-07-02T06:00:00Z", "pass", json!({ "environment": "staging" }))
        .run("2026-07-06T06:00:00Z", "pass", json!({ "scheduled_for": "2026-07-03T00:00:00Z" }))
        .run("2026-07-04T06:00:00Z", "fail", json!({}))
        .run("2026-07-02T07:00:00Z", "pass", json!({}));
    let population = log.frozen("2026-07-01..2026-07-05", "2026-08-01T00:00:00Z", 6);
    assert_eq!(statuses(&population), ["fail", "missed", "pass"]);
    let [rerun, _, late] = &population.items[..] else { panic!() };
    assert_eq!((&rerun.runs[..], rerun.repeated, rerun.timing), (&[1, 2][..], true, Some(Timing::OnTime)));
    assert_eq!(late.timing, Some(Timing::StartedLate));
    assert_eq!([population.not_production, population.unscheduled, population.sealed_later], [[3], [5], [6]]);
}

#[test]
fn each_run_of_a_week_that_straddles_two_periods_is_in_one() {
    let log = Log::new(json!({ "frequency": "weekly" })).run("2026-07-02T06:00:00Z", "pass", json!({}));
    assert_eq!(log.of("2026-Q2").items.last().unwrap().runs, [1]);
    assert!(log.of("2026-Q3").runs.is_empty());
}

#[test]
fn a_slot_is_missed_only_past_its_grace() {
    let log = Log::new(json!({}));
    let at = |sealed_by| log.frozen("2026-07", sealed_by, 1);
    assert_eq!(
        ["2026-07-03T00:00:00Z", "2026-07-03T00:00:01Z"].map(|it| (at(it).items.len(), at(it).not_yet_due)),
        [(0, 31), (1, 30)]
    );
    assert_eq!(["2026-08-01T12:00:00Z", "2026-08-02T00:00:01Z"].map(|it| at(it).provisional), [true, false]);
}

#[test]
fn a_slot_that_lacks_a_required_source_or_check_is_incomplete() {
    let requires = json!([{ "source": "s", "check": "NOT_*", "column": "fare" }, { "source": "dbt*" }]);
    let other_rules = json!({ "rules": { "key": "k", "sha256": Digest::of("other") } });
    let log = Log::new(json!({ "requires": requires }))
        .run("2026-07-01T06:00:00Z", "pass", json!({}))
        .run("2026-07-01T07:00:00Z", "pass", json!({ "source": "dbt marts" }))
        .run("2026-07-02T06:00:00Z", "fail", json!({}))
        .run("2026-07-03T06:00:00Z", "pass", other_rules)
        .run("2026-07-03T07:00:00Z", "pass", json!({ "source": "dbt marts" }));
    let population = log.of("2026-07-01..2026-07-03");
    assert_eq!(statuses(&population), ["pass", "incomplete", "incomplete"]);
    assert_eq!((population.items[0].repeated, population.items[1].result), (false, Some(CheckResult::Fail)));
    assert_eq!(population.items[2].missing[0].column.as_deref(), Some("fare"));
}

#[test]
fn a_failure_is_a_deviation_only_without_a_timely_follow_up() {
    let day = |n: u8| format!("2026-07-{n:02}T00:00:00Z");
    let log = Log::new(json!({}))
        .run(&day(1), "fail", json!({}))
        .run(&day(2), "fail", json!({}))
        .run(&day(3), "warn", json!({}))
        .follow_up(&day(8), &day(1), &day(5))
        .run(&day(4), "fail", json!({}))
        .run(&day(6), "exception", json!({}));
    let population = log.frozen("2026-07-01..2026-07-06", &day(11), log.size);
    let followed: Vec<_> = population.items.iter().map(|item| (item.followed_up, item.deviation().is_some())).collect();
    use FollowedUp::*;
    assert_eq!(
        followed,
        [(Late, true), (InTime, false), (NotNeeded, false), (Overdue, true), (InTime, true), (NotYetDue, false)]
    );
}

#[test]
fn the_items_of_a_per_event_control_are_its_runs() {
    let log = Log::new(json!({ "frequency": "per event" })).run("2026-07-01T06:00:00Z", "pass", json!({})).run(
        "2026-07-01T06:00:00Z",
        "fail",
        json!({}),
    );
    let population = log.of("2026-07");
    assert_eq!((population.noun(), population.items.len(), population.count(ItemStatus::Fail)), ("event", 2, 1));
    assert!(population.item(&format!("C/2026-07-01T06:00:00Z/{}", Digest::of("1").short())).is_some());
}

fn draw(method: Method, size: u64) -> Draw {
    let freeze = Freeze { head: Head::of(&[]), catalog_size: 2 };
    Draw {
        period: Period::Year(2026),
        freeze,
        method,
        seed: "tick".into(),
        size,
        list: Vec::new(),
        replaced: Vec::new(),
    }
}

fn ids(draw: &Draw, population: &Population) -> Vec<String> {
    draw.select(population).unwrap().iter().map(|item| item.id.clone()).collect()
}

fn passing(period: &str) -> Population {
    let days = (0..92).map(|n| time("2026-07-01T06:00:00Z").plus(n * DAY).to_string());
    days.fold(Log::new(json!({})), |log, at| log.run(&at, "pass", json!({}))).of(period)
}

#[test]
fn a_random_sample_is_the_first_ranks_and_a_replacement_takes_the_next() {
    let population = passing("2026-Q3");
    let mut all: Vec<_> = population.items.iter().map(|item| item.id.clone()).collect();
    all.sort_by_key(|id| Digest::of(format!("tick\n{id}")));
    assert_eq!(rank("tick", &all[0]), Digest::of(format!("tick\n{}", all[0])));
    assert_eq!(ids(&draw(Method::Random, 5), &population), all[..5]);
    let replace = |id: &String| Draw {
        replaced: vec![Replacement { item: id.clone(), reason: "a drill".into() }],
        ..draw(Method::Random, 5)
    };
    assert_eq!(ids(&replace(&all[0]), &population), all[1..6]);
    assert!(replace(&all[5]).select(&population).unwrap_err().0.contains("not in the sample"));
    let missed = Log::new(json!({})).of("2026-Q3");
    assert!(replace(&all[0]).select(&missed).unwrap_err().0.contains("stays in the sample"));
    assert!(draw(Method::Random, 93).select(&population).unwrap_err().0.contains("lower the size to 92"));
    assert!(draw(Method::Random, 1).select(&passing("2019")).unwrap_err().0.contains("nothing due"));
}

#[test]
fn strata_get_one_item_then_their_share_and_keep_them_when_extended() {
    let population = passing("2026-07-30..2026-09-15");
    let shares = |draw: &Draw| {
        ["2026-07", "2026-08", "2026-09"]
            .map(|month| ids(draw, &population).iter().filter(|id| id.contains(month)).count())
    };
    assert_eq!([3, 24].map(|size| shares(&draw(Method::ByMonth, size))), [[1, 1, 1], [1, 15, 8]]);
    assert_eq!(ids(&draw(Method::ByMonth, 24), &population)[..9], ids(&draw(Method::ByMonth, 9), &population));
    let item = ids(&draw(Method::ByMonth, 3), &population).remove(0);
    assert_eq!(
        shares(&Draw { replaced: vec![Replacement { item, reason: "a drill".into() }], ..draw(Method::ByMonth, 3) }),
        [1, 1, 1]
    );
    assert!(draw(Method::ByMonth, 2).select(&population).unwrap_err().0.contains("raise the size to 3"));
}
