//! The browser's verifier against the Rust one, on the same proofs.

use std::{collections::BTreeSet, process::Command};

use serde_json::{Value, json};
use tickmark_archive::{Clock, Error};
use tickmark_emitter::Emitter;
use tickmark_evidence::{
    ControlId, Digest, LogName, Time,
    changes::Changes,
    definition::Definition,
    follow_up::FollowUp,
    period::Period,
    population::{Freeze, Population},
    run::{Counts, Run},
    time::{DAY, HOUR, MINUTE, Window},
};

use crate::support::{Home, Ran, TIME, items, plain};

/// A period, the days on which runs fall, the items that it has, and each definition with its time of sealing.
type Case = (&'static str, &'static str, Option<usize>, Vec<(&'static str, Value)>);

/// Node.js has time-zone rules of its own, so the changes of clocks are long past ones.
fn cases() -> Vec<Case> {
    let one = |frequency, zone, mut more: Value| {
        (more["frequency"], more["time_zone"]) = (json!(frequency), json!(zone));
        vec![("2010-01-01T00:00:00Z", more)]
    };
    let usual = |frequency, zone| one(frequency, zone, json!({}));
    let then = |mut first: Vec<_>, at, frequency, zone, more| {
        first.push((at, one(frequency, zone, more).remove(0).1));
        first
    };
    let strict = json!({
        "requires": [{ "source": "LED*" }, { "check": "check ?", "source": "b" }, { "check": "*k 1" }],
        "grace_seconds": 600, "follow_up_days": 1, "follow_up_warnings": true,
    });
    let exempt = json!({ "exempt_dates": ["2026-07-06", "2026-07-07", "2026-07-11"], "effective_to": "2026-07-29" });
    let moved = |minutes: u32| json!({ "offset_minutes": minutes });
    let due = |days: u16| json!({ "due_business_days": days, "holidays": ["2024-01-01", "2024-07-04"] });
    let fiscal = |mut more: Value| {
        more["quarter_start_month"] = json!(11);
        more
    };
    let yearly = || one("annual", "UTC", fiscal(json!({})));
    const MARCH: &str = "2024-03-10T12:00:00Z";
    let daily_then_hourly =
        then(usual("daily", "Asia/Tokyo"), "2026-07-10T03:10:00Z", "hourly", "America/Denver", json!({}));
    let day = |day, n, definitions| (day, day, Some(n), definitions);
    let described = json!({
        "title": "New", "cde_id": "E", "regulations": ["SOX"], "match": [{ "tag": "t", "engine": "e" }], "grace_seconds": 93_700,
        "requires": [{ "check": "c", "source": "b" }], "keep_row_values": true, "production_environments": ["live"],
        "row_changes": { "key": ["a", "b"], "clear": [], "headers": { "seq": "s" } }, "holidays": ["2026-12-25"],
        "about": { "description": "d", "risks": ["r", "s"], "assertions": ["a"], "process": "p", "key": false, "nature": "n" },
        "follow_up_days": 9, "follow_up_warnings": true,
    });
    vec![
        ("2026-07", "2026-07", None, then(usual("daily", "UTC"), "2026-07-10T12:00:00Z", "daily", "UTC", described)),
        day("2024-03-31", 23, usual("hourly", "Europe/Warsaw")),
        day("2024-10-27", 25, usual("hourly", "Europe/Warsaw")),
        day("2024-11-03", 100, one("every 15 minutes", "America/New_York", json!({}))),
        day("2024-03-10", 12, usual("every 2 hours", "America/New_York")),
        day("2024-10-27", 16, one("every 90 minutes", "Europe/Warsaw", moved(45))),
        // Midnight is skipped, or comes twice.
        day("2024-09-08", 23, usual("hourly", "America/Santiago")),
        day("2024-04-06", 25, usual("hourly", "America/Santiago")),
        day("2024-11-03", 25, usual("hourly", "America/Havana")),
        ("2018-11", "2018-11-03..2018-11-05", Some(30), usual("daily", "America/Sao_Paulo")),
        // A whole day is skipped.
        ("2011-12", "2011-12-28..2011-12-31", Some(30), usual("daily", "Pacific/Apia")),
        // Clocks change by half an hour.
        day("2024-10-06", 24, usual("hourly", "Australia/Lord_Howe")),
        day("2024-04-07", 49, usual("every 30 minutes", "Australia/Lord_Howe")),
        day("2026-07-01", 206, usual("every 7 minutes", "Asia/Kathmandu")),
        ("2024-03", "2024-03-09..2024-03-11", Some(124), one("every 6 hours", "America/St_Johns", moved(150))),
        ("2024-03", "2024-03-27..2024-04-01", Some(31), one("daily", "Europe/Warsaw", moved(150))),
        ("2024-02", "2024-02-27..2024-03-01", Some(29), usual("daily", "Asia/Kolkata")),
        ("2026-07", "2026-07", Some(19), one("weekdays", "Europe/London", exempt.clone())),
        ("2026-07", "2026-07", Some(26), one("daily", "Pacific/Kiritimati", exempt)),
        ("2026-07", "2026-06-25..2026-08-05", Some(5), one("weekly", "Pacific/Pago_Pago", moved(3000))),
        // The fiscal year starts in November.
        ("2024", "2024", Some(12), one("monthly", "America/New_York", moved(4 * 1440))),
        ("2024", "2024", Some(4), one("quarterly", "Africa/Casablanca", json!({ "quarter_start_month": 11 }))),
        ("2026-Q1", "2025-12-30..2026-01-02", Some(2208), usual("hourly", "UTC")),
        ("2026-07", "2026-07", Some(31), one("daily", "UTC", strict.clone())),
        ("2026-07", "2026-07", Some(17), one("daily", "UTC", json!({ "effective_from": "2026-07-15" }))),
        ("2026-07", "2026-06-28..2026-08-02", None, usual("per event", "Europe/Warsaw")),
        ("2026-07", "2026-07", None, one("per event", "UTC", strict)),
        ("2026-07", "2026-07", Some(0), vec![]),
        (
            "2026-07",
            "2026-07",
            Some(31),
            then(usual("daily", "UTC"), "2026-07-10T12:00:00Z", "daily", "UTC", json!({ "owner": "new@example.org" })),
        ),
        (
            "2026-Q3",
            "2026-Q3",
            Some(31 + 2),
            then(usual("daily", "UTC"), "2026-05-10T12:00:00Z", "monthly", "UTC", json!({})),
        ),
        (
            "2026-07",
            "2026-07",
            None,
            then(usual("weekly", "UTC"), "2026-07-15T00:00:00Z", "per event", "UTC", json!({})),
        ),
        (
            "2026-07",
            "2026-07",
            Some(10),
            then(
                usual("daily", "UTC"),
                "2026-07-10T12:00:00Z",
                "daily",
                "UTC",
                json!({ "effective_to": "2026-07-02" }),
            ),
        ),
        (
            "2026-09",
            "2026-09",
            Some(1),
            then(
                usual("monthly", "UTC"),
                "2026-09-10T00:00:00Z",
                "monthly",
                "UTC",
                json!({ "effective_to": "2026-09-30" }),
            ),
        ),
        (
            "2026-07",
            "2026-07",
            None,
            then(
                usual("daily", "UTC"),
                "2026-07-20T12:00:00Z",
                "daily",
                "UTC",
                json!({ "exempt_dates": ["2026-07-21", "2026-07-22", "2026-07-23"] }),
            ),
        ),
        (
            "2026-10",
            "2026-09-29..2026-10-02",
            None,
            then(
                usual("hourly", "Pacific/Auckland"),
                "2026-09-30T17:00:00Z",
                "hourly",
                "America/Los_Angeles",
                json!({}),
            ),
        ),
        (
            "2026-10",
            "2026-09-29..2026-10-02",
            None,
            then(
                usual("hourly", "America/Los_Angeles"),
                "2026-09-30T17:00:00Z",
                "hourly",
                "Pacific/Auckland",
                json!({}),
            ),
        ),
        (
            "2026-07",
            "2026-07-08..2026-07-13",
            None,
            then(daily_then_hourly, "2026-07-12T00:00:00Z", "weekdays", "Australia/Adelaide", json!({})),
        ),
        // Years, half-years and business days.
        ("2024", "2023-06-01..2025-03-01", Some(1), one("annual", "Europe/Warsaw", fiscal(json!({})))),
        ("2024-Q4", "2024", Some(1), one("annual", "America/New_York", fiscal(moved(4 * 1440)))),
        ("2024-Q1", "2024", Some(0), one("annual", "America/New_York", fiscal(moved(4 * 1440)))),
        ("2024-Q3", "2024", Some(0), one("semi-annual", "UTC", fiscal(json!({})))),
        ("2024-Q2", "2024", Some(1), one("semi-annual", "Asia/Tokyo", fiscal(due(10)))),
        ("2024", "2024", Some(1), one("annual", "UTC", fiscal(json!({ "effective_from": "2024-05-15" })))),
        ("2024", "2024", Some(5 + 1), then(usual("monthly", "UTC"), MARCH, "annual", "UTC", fiscal(json!({})))),
        ("2024", "2024", Some(1 + 7), then(yearly(), MARCH, "monthly", "UTC", json!({}))),
        ("2024", "2024", Some(1), then(yearly(), MARCH, "annual", "America/Denver", fiscal(json!({})))),
        ("2024", "2024", Some(12), one("monthly", "America/New_York", due(5))),
        ("2024-07", "2024-07", Some(22), one("weekdays", "Europe/London", due(1))),
        ("2024-07", "2024-07", None, one("per event", "Asia/Tokyo", due(0))),
    ]
}

/// One control's log, filled with made-up entries.
struct Story<'a> {
    emitter: &'a Emitter,
    control: ControlId,
    rolls: u64,
}

impl Story<'_> {
    /// The same numbers each time.
    fn roll(&mut self, below: i64) -> i64 {
        self.rolls += 1;
        let [a, b, c, d, ..] = Digest::of(format!("{} {}", self.control, self.rolls)).0;
        i64::from(u32::from_be_bytes([a, b, c, d])) % below
    }

    fn log(&self) -> LogName {
        LogName::Control(self.control.clone())
    }

    fn define(&self, at: Time, more: &Value) {
        let mut body = json!({
            "control_id": self.control, "cde_id": "D", "title": "", "owner": "o@example.org", "offset_minutes": 0,
            "quarter_start_month": 1, "exempt_dates": [], "effective_from": "2010-01-01", "follow_up_warnings": false,
            "regulations": [], "match": [], "requires": [], "keep_row_values": false,
        });
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.emitter.vault.clock.set(at);
        self.emitter.define(&serde_json::from_value::<Definition>(body).unwrap()).unwrap();
    }

    fn run(&mut self, models: &[Run], time: Time) -> Run {
        let [fail, warn, exception] = [6, 8, 10].map(|one_in| u32::from(self.roll(one_in) == 0));
        let counts = Counts { pass: 1, fail, warn, exception };
        let scheduled_for = (self.roll(6) == 0).then_some(time);
        Run {
            control_id: self.control.clone(),
            identity: Digest::of(self.rolls.to_string()),
            time: if scheduled_for.is_some() { time.plus(self.roll(3 * DAY)) } else { time },
            scheduled_for,
            environment: [None, None, None, Some("PROD"), Some("prd"), Some("staging")][self.roll(6) as usize]
                .map(Into::into),
            source: ["ledger", "b"][self.roll(2) as usize].into(),
            batch: (self.roll(4) == 0).then(|| "eu".into()),
            run_id: self.roll(60).to_string(),
            outcomes: Digest::of(self.roll(2).to_string()),
            result: counts.result(),
            counts,
            failing: (counts.total() > 1).then_some(Digest::default()),
            inputs_hashed: (self.roll(3) as u32).min(counts.total() as u32),
            adopted: time.second() % 5 == 0,
            ..models[self.roll(2) as usize].clone()
        }
    }

    /// Seals runs at about `times`, then a follow-up on some of them.
    fn seal(&mut self, models: &[Run], times: &[Time]) {
        let mut runs: Vec<_> = times.iter().map(|time| self.run(models, *time)).collect();
        runs.sort_by_key(|run| run.time);
        let (Some(first), Some(last)) = (times.first(), times.last()) else { return };
        let follow_up = json!({
            "control_id": self.control, "from": first.plus(-HOUR), "to": times[times.len() / 2], "by": "o@example.org",
            "cause": "A late feed", "action": "Loaded again", "resolved": true,
        });
        let follow_up: FollowUp = serde_json::from_value(follow_up).unwrap();
        // Sealed before the runs, these stand for some of their failures, until the last one ends that.
        let standing = [
            ("missed", false),
            ("fail 0000000000000000", false),
            ("exception 0000000000000000", false),
            ("missed", times.len().is_multiple_of(2)),
        ];
        let standing = standing.map(|(failure, resolved)| FollowUp {
            to: follow_up.from,
            until: Some(last.plus(30 * DAY)),
            failure: Some(failure.into()),
            resolved,
            ..follow_up.clone()
        });
        self.emitter.vault.clock.set(last.plus(self.roll(2 * DAY)).max(runs[runs.len() - 1].time));
        let sealed = self.emitter.vault.append(&self.log(), |writer| -> Result<_, Error> {
            let runs = runs.iter().map(|run| writer.entry_after(run, run.time));
            let standing = standing.iter().map(|it| writer.entry_after(it, *first));
            standing.chain(runs).chain([writer.entry(&follow_up)]).collect()
        });
        sealed.unwrap();
    }

    fn freeze(&self) -> Freeze {
        self.emitter.vault.signed(&self.log()).unwrap().unwrap().freeze()
    }
}

#[test]
fn the_browser_derives_the_same_population_from_the_same_proof() {
    let home = Home::empty();
    home.ok(&["init", "--company", "Example", "--fiscal-year-start", "11"]);
    home.emit(&plain("MODEL", TIME, &["pass"]), &[]);
    home.emit(&plain("MODEL", TIME, &["pass", "pass"]), &[]);
    let emitter = home.emitter(None, Clock::replaying(MINUTE));
    let vault = &emitter.vault;
    let model = vault.signed(&LogName::Control("MODEL".parse().unwrap())).unwrap().unwrap();
    let models = [0, 1].map(|index| model.log.body::<Run>(index).unwrap().body);

    let (cases, mut told) = (cases(), Vec::new());
    for (n, (_, busy, _, definitions)) in cases.iter().enumerate() {
        let mut story = Story { emitter: &emitter, control: format!("C-{n}").parse().unwrap(), rolls: 0 };
        let (first, last) = busy.parse::<Period>().unwrap().days(model.catalog.settings().fiscal);
        let [start, end] = [first, last].map(|day| format!("{day}T00:00:00Z").parse::<Time>().unwrap());
        // On the quarter-hour or a second before it, so that many lie at a slot's edge.
        let quarters = (end.second() - start.second() + 2 * DAY) / 900;
        let mut times: Vec<_> =
            (0..36).map(|_| start.plus(story.roll(quarters) * 900 - 12 * HOUR - story.roll(2))).collect();
        times.sort();
        let mut rest = &times[..];
        for (at, definition) in definitions {
            let at: Time = at.parse().unwrap();
            let before;
            (before, rest) = rest.split_at(rest.partition_point(|time| *time < at));
            story.seal(&models, before);
            story.define(at, definition);
        }
        let (earlier, later) = rest.split_at(rest.len() / 2);
        story.seal(&models, earlier);
        let midway = story.freeze();
        story.seal(&models, later);
        told.push((story, midway));
    }
    vault.clock.set("2027-06-01T00:00:00Z".parse().unwrap());
    vault.seal_heads().unwrap();

    let (mut lines, mut seen) = (String::new(), BTreeSet::new());
    for ((story, midway), (period, _, expected, definitions)) in told.iter().zip(&cases) {
        let view = vault.signed(&story.log()).unwrap().unwrap();
        for freeze in [*midway, view.freeze()] {
            let read =
                vault.population(&view, &story.control, period.parse().unwrap(), freeze).unwrap().intact().unwrap();
            let (population, proof) = vault.prove(&view, &read, Window::ALL, &[]).unwrap();
            let changes = Changes::of(&population, &population.baseline);
            let read = json!(Population { caveats: population.caveats.clone(), ..read });
            let (name, population) = (format!("{} {}", story.control, json!(definitions)), json!(population));
            assert_eq!(read, population, "{name}: the page's population is not the proven one");
            seen.extend(items(&population["cautions"]).iter().map(|it| it["kind"].to_string()));
            if let Some(expected) = expected.filter(|_| freeze != *midway) {
                assert_eq!(items(&population["items"]).len(), expected, "{name}");
            }
            for member in ["status", "timing", "followed_up", "inputs_hashed", "warning", "repeated"] {
                seen.extend(items(&population["items"]).iter().map(|item| format!("{member} {}", item[member])));
            }
            let stands = |it: &Value| it["follow_ups"][0].as_u64().is_some_and(|at| Some(at) < it["runs"][0].as_u64());
            seen.extend(items(&population["items"]).iter().any(stands).then(|| "a follow-up stands".into()));
            let lists = ["unscheduled", "not_production", "sealed_later", "conflicts"];
            seen.extend(lists.into_iter().filter(|list| population[list] != json!([])).map(String::from));
            seen.insert(format!("provisional {}", population["provisional"]));
            lines +=
                &format!("{}\n", json!({ "name": name, "population": population, "proof": proof, "changes": changes }));
        }
    }
    assert_eq!(seen.len(), 5 + 5 + 5 + 3 + 2 + 2 + 4 + 2 + 1 + 5, "some value was never compared: {seen:?}");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/population/twin.js");
    let compared = Ran::of(Command::new("node").args([script, &home.write("cases.jsonl", lines)]));
    compared.exits(0).says(&format!("{} populations agree", 2 * cases.len()));
}
