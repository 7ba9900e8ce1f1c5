use super::*;
use crate::{
    delegation::{Delegation, Standing},
    incident::{Incident, State, State::*},
    time::HOUR,
};

fn hour(n: i64) -> Time {
    time("2026-07-01T00:00:00Z").plus(n * HOUR)
}

fn hourly(more: Value) -> Log {
    Log::new(merged(json!({ "frequency": "hourly", "grace_seconds": 0, "follow_up_days": 1 }), more))
}

impl Log {
    fn hours(self, hours: std::ops::Range<i64>, result: &str, check: &str) -> Self {
        hours.fold(self, |log, n| log.run(&hour(n).to_string(), result, json!({ "failing": Digest::of(check) })))
    }

    /// Answers the hours `from` to `to` half an hour into the hour `at`.
    fn answer(mut self, at: i64, (from, to): (i64, i64), more: Value) -> Self {
        let usual = json!({
            "control_id": "C", "from": hour(from), "to": hour(to), "failure": self.at(at).items[from as usize].failure,
            "by": "o", "cause": "c", "action": "a", "resolved": true,
        });
        let sealed = self.sealed(hour(at).plus(1800), merged(usual, more));
        self.follow_ups.push(sealed);
        self
    }

    fn at(&self, n: i64) -> Population {
        self.frozen("2026-Q3", &hour(n).plus(1800).to_string(), self.size)
    }

    /// Each incident's items, unanswered items and state.
    fn incidents(&self, n: i64) -> Vec<(u64, u64, State)> {
        Incident::all(&self.at(n)).iter().map(|it| (it.count, it.unanswered, it.state)).collect()
    }
}

fn ongoing() -> Value {
    json!({ "resolved": false, "until": hour(9000) })
}

#[test]
fn three_hundred_bad_hours_are_one_incident() {
    let log = hourly(json!({})).hours(0..300, "fail", "a");
    let [incident] = &Incident::all(&log.at(299))[..] else { panic!() };
    assert_eq!((incident.first.start, incident.last.start, incident.due), (hour(0), hour(299), hour(25)));
    assert_eq!([25, 27].map(|n| incident.overdue_by(hour(n))), [None, Some(2 * HOUR)]);
    let log = log.answer(299, (0, 299), json!({}));
    let [incident] = &Incident::all(&log.at(299))[..] else { panic!() };
    assert_eq!((incident.state, incident.answered_late, incident.age(hour(999))), (Resolved, true, 299 * HOUR + 1800));
}

#[test]
fn a_pass_another_check_or_a_gap_starts_another_and_warnings_need_none() {
    let story = |log: Log| {
        let log = log.hours(0..2, "fail", "a").hours(2..3, "pass", "").hours(3..4, "fail", "a");
        let log = log.hours(4..7, "fail", "b").hours(11..16, "warn", "b");
        log.incidents(15).iter().map(|it| it.0).collect::<Vec<_>>()
    };
    assert_eq!(story(hourly(json!({}))), [2, 1, 3, 4]);
    assert_eq!(story(hourly(json!({ "follow_up_warnings": true }))), [2, 1, 3, 4, 5]);
    let waiting = hourly(json!({ "requires": [{ "source": "other" }] })).hours(0..1, "pass", "");
    assert_eq!([0, 1].map(|n| waiting.incidents(n).len()), [0, 1]);
}

#[test]
fn an_unresolved_answer_stands_for_the_same_failure_for_two_weeks_in_every_period() {
    let log = hourly(json!({})).hours(0..2, "fail", "a").answer(1, (0, 1), ongoing()).hours(2..338, "fail", "a");
    assert_eq!(log.incidents(337), [(338, 0, Answered)]);
    assert!(log.of("2026-07-09..2026-07-09").items.iter().all(|it| it.followed_up == FollowedUp::InTime));
    let log = log.hours(338..340, "fail", "a");
    assert_eq!((log.incidents(339), Incident::all(&log.at(339))[0].due), (vec![(340, 2, Unanswered)], hour(363)));

    let outage = hourly(json!({})).answer(2, (0, 1), ongoing());
    assert_eq!(outage.incidents(50), [(50, 0, Answered)]);
    assert_eq!(outage.hours(50..51, "fail", "a").incidents(50), [(50, 0, Answered), (1, 1, Unanswered)]);
}

#[test]
fn what_fails_after_a_resolution_or_in_another_way_is_unanswered() {
    let open = || hourly(json!({})).hours(0..2, "fail", "a").answer(1, (0, 1), ongoing()).hours(2..4, "fail", "a");
    let closed = || open().answer(3, (0, 3), json!({ "until": hour(9000) }));
    assert_eq!(closed().incidents(3), [(4, 0, Resolved)]);
    assert_eq!(closed().hours(4..5, "fail", "a").incidents(4), [(5, 1, Unanswered)]);
    assert_eq!(closed().hours(1..2, "fail", "a").incidents(3), [(4, 1, Unanswered)]);
    let late = open().hours(1..2, "fail", "b");
    assert_eq!(late.incidents(3), [(1, 0, Answered), (1, 1, Unanswered), (2, 0, Answered)]);
    // Nor does a later word on the first failure answer the second.
    assert_eq!(late.answer(3, (0, 3), json!({})).incidents(3)[1], (1, 1, Unanswered));
}

#[test]
fn a_correction_reopens_and_both_stay() {
    let log = hourly(json!({})).hours(0..1, "fail", "a").answer(0, (0, 0), json!({})).hours(1..99, "pass", "");
    let log = log.answer(98, (0, 0), json!({ "resolved": false, "corrects": 2 }));
    let [it] = &Incident::all(&log.at(98))[..] else { panic!() };
    assert_eq!((it.state, it.answered_late, it.follow_ups.len(), it.correction_of(2)), (Answered, false, 2, Some(101)));
}

#[test]
fn a_delegation_lasts_for_its_days_until_it_is_ended_or_the_owner_changes() {
    let mut log = hourly(json!({ "time_zone": "Europe/Warsaw" }));
    let schedule = |log: &Log| Schedule::new(log.definitions.clone()).unwrap();
    let first = schedule(&log);
    let body = json!({
        "control_id": "C", "owner": "o@example.org", "delegate": "d@example.org", "first_day": "2026-07-02", "last_day": "2026-07-03",
    });
    let mut all: Vec<Sealed<Delegation>> = vec![log.sealed(hour(0), merged(body.clone(), json!({})))];
    let acts = |schedule: &Schedule, all: &[_], n| Standing::of("D@example.org", schedule, all, hour(n)).is_some();
    assert_eq!([21, 22, 69, 70].map(|n| acts(&first, &all, n)), [false, true, true, false]);
    assert_eq!(Standing::of("x@example.org", &first, &all, hour(30)), None);
    all.push(log.sealed(hour(40), merged(body, json!({ "ends": 1 }))));
    assert_eq!([39, 40].map(|n| acts(&first, &all, n)), [true, false]);
    let away = log.define("2026-07-01T01:00:00Z", json!({ "owner": "new@example.org" }));
    assert!(!acts(&schedule(&away), &all, 30));
    let back = away.define("2026-07-01T02:00:00Z", json!({}));
    assert!(!acts(&schedule(&back), &all, 30));
}
