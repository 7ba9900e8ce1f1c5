//! What a proven history leaves open, on the command line and in the browser's verifier.

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_emitter::{EmitOptions, Emitter, Registry, Submission};
use tickmark_evidence::time::DAY;

use super::{proof_of, proven_with};
use crate::{
    routes::caller::Server,
    support::{Home, each, items, plain, text},
};

/// 2025-08-01.
const FOUNDED: i64 = 1_754_006_400;
pub const WEEK: &str = "2025-09-01..2025-09-07";

/// A company whose clock the test sets. Its control `C` is daily, with an hour's grace.
pub struct Story {
    pub home: Home,
    pub emitter: Emitter,
}

impl Story {
    /// Before the control is defined.
    pub fn begin() -> Self {
        let home = crate::keys::home_aged((Clock::default().now().second() - FOUNDED) / DAY);
        let emitter = home.emitter(None, Clock::default());
        Self { home, emitter }
    }

    pub fn new() -> Self {
        let story = Self::begin();
        story.define("08-29T10", json!({}));
        story
    }

    /// `when` is like `09-01T06`.
    pub fn at(&self, when: &str) -> &Self {
        self.emitter.vault.clock.set(format!("2025-{when}:01:00Z").parse().unwrap());
        self
    }

    pub fn define(&self, when: &str, more: Value) {
        let mut body = json!({
            "control_id": "C", "cde_id": "D", "title": "", "owner": "o@example.org", "frequency": "daily", "time_zone": "UTC",
            "offset_minutes": 0, "quarter_start_month": 1, "exempt_dates": [], "effective_from": "2025-09-01", "grace_seconds": 3600,
            "follow_up_warnings": false, "regulations": [], "match": [], "requires": [], "keep_row_values": false,
        });
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.at(when).emitter.define(&serde_json::from_value(body).unwrap()).unwrap();
    }

    /// Seals a run of that hour by the clock as it stands. `more` replaces members of its plain form.
    pub fn seal(&self, when: &str, results: &[&str], more: Value) {
        let mut run = plain("C", &format!("2025-{when}:00:00Z"), results);
        run.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let (output, vault) = (tickmark_engines::read(run.to_string().as_bytes(), None).unwrap(), &self.emitter.vault);
        let options = EmitOptions { control: "C".parse().ok(), ..EmitOptions::default() };
        let submission = Submission { output: Some(&output), options: &options, attached: &[], sent_by: None };
        let plan = submission.plan(&Registry::load(vault, &[]).unwrap(), vault.clock.now()).unwrap();
        self.emitter.seal(&Vec::from_iter(&plan.runs)).into_iter().for_each(|sealed| drop(sealed.unwrap()));
    }

    /// A run that is sealed at once.
    pub fn run(&self, when: &str, results: &[&str], more: Value) {
        self.at(when).seal(when, results, more);
    }

    /// Two passing checks on each of these days of September, each pinned.
    pub fn days(&self, days: impl IntoIterator<Item = u8>) -> &Self {
        for day in days {
            self.run(&format!("09-{day:02}T06"), &["pass", "pass"], json!({}));
            self.emitter.vault.seal_heads().unwrap();
        }
        self
    }

    /// The file of a checkpoint that is taken then.
    pub fn checkpoint(&self, when: &str) -> String {
        self.home.write(when, self.at(when).emitter.vault.seal_heads().unwrap().to_string())
    }

    /// The week's population under a checkpoint of some days later. The browser must derive the same.
    #[track_caller]
    fn population(&self) -> Value {
        let kept = self.checkpoint("09-10T09");
        let population = self.home.json(&["population", "--control", "C", "--period", WEEK, "--checkpoint", &kept]);
        let proof = proof_of(&self.home, "C", WEEK, &population);
        proven_with(&self.home, &population, &proof, &[std::fs::read_to_string(kept).unwrap()]).exits(0);
        population
    }

    /// Each as its kind and count.
    #[track_caller]
    fn cautions(&self) -> Vec<String> {
        items(&self.population()["cautions"])
            .iter()
            .map(|it| format!("{} {}", text(&it["kind"]), it["count"]))
            .collect()
    }
}

#[test]
fn an_honest_pinned_population_has_none_and_says_what_is_pinned() {
    let story = Story::new();
    story.days(1..=3).run("09-04T06", &["pass", "fail"], json!({}));
    let population = story.days(6..=8).population();
    assert_eq!(each(&population["items"], "status"), ["pass", "pass", "pass", "fail", "missed", "pass", "pass"]);
    assert_eq!(population["cautions"], json!([]));
    assert_eq!(population["notes"], json!(["Your checkpoint pins the archive as of 2025-09-10T09:01:00Z."]));

    let unpinned = story.home.ok(&["population", "--control", "C", "--period", WEEK]);
    unpinned.says("Caution: Only the company's key vouches for 7 of 7 items, as you gave no checkpoint");
    let auditor = Server::start(&story.home, &["--only", "portal"]);
    let answer =
        auditor.caller(&story.home, "auditor", &[]).json(&format!("/api/v1/controls/C/population?period={WEEK}"));
    assert_eq!(each(&answer["cautions"], "kind"), ["unpinned"]);
}

#[test]
fn a_first_definition_that_came_after_its_slots_is_told_however_it_leaves_them_out() {
    for (more, expected) in [
        (json!({}), "sealed on 2025-09-09, after 7 occurrences of this period."),
        (json!({ "effective_from": "2025-09-04" }), "after 7 occurrences of this period, and leaves out 3 of them."),
        (json!({ "effective_from": "2025-10-01" }), "and leaves out 7 of them."),
        (json!({ "effective_to": "2025-09-05" }), "and leaves out 2 of them."),
        (json!({ "exempt_dates": ["2025-09-01", "2025-09-02", "2025-09-03"] }), "and leaves out 3 of them."),
        (json!({ "frequency": "per event" }), "after 7 days of this period."),
    ] {
        let story = Story::begin();
        story.days(4..=7).define("09-09T08", more);
        let cautions = story.population()["cautions"].clone();
        assert_eq!(each(&cautions, "kind"), ["defined_late"]);
        assert!(text(&cautions[0]["detail"]).ends_with(expected), "{cautions}");
    }
    let story = Story::begin();
    story.define("09-01T05", json!({}));
    story.days(1..=3).define("09-03T12", json!({ "exempt_dates": ["2025-09-02", "2025-09-06"] }));
    assert_eq!(story.cautions(), [""; 0]);
}

#[test]
fn a_change_of_rules_is_told_under_any_name_of_batch_or_source() {
    let cut = |more: fn(u8) -> Value| {
        let story = Story::new();
        for day in 1..=7 {
            story.run(&format!("09-0{day}T06"), if day < 4 { &["pass", "pass"] } else { &["pass"] }, more(day));
        }
        story.population()["cautions"].clone()
    };
    for more in [
        (|_| json!({})) as fn(u8) -> Value,
        |day| json!({ "batch": format!("day {day}") }),
        |day| json!({ "source": if day < 4 { "ledger" } else { "ledger2" } }),
    ] {
        let cautions = cut(more);
        assert_eq!((each(&cautions, "kind"), &cautions[0]["entries"]), (vec!["rules_changed"], &json!([4])));
    }

    let loosened = Story::new();
    let limit = |max: u8| json!({ "checks": [{ "name": "late", "result": "pass", "control_id": "C", "thresholds": { "max": max } }] });
    (1..=7).for_each(|day| loosened.run(&format!("09-0{day}T06"), &[], limit(if day == 5 { 90 } else { 1 })));
    assert_eq!(loosened.cautions(), ["rules_changed 2"]);

    let stopped = Story::new();
    for day in 1..=7 {
        if day < 4 {
            stopped.run(&format!("09-0{day}T05"), &["pass"; 3], json!({ "source": "strict" }));
        }
        stopped.run(&format!("09-0{day}T06"), &["pass"], json!({}));
    }
    assert_eq!(stopped.cautions(), ["rules_changed 1"]);
}

#[test]
fn batches_sources_and_broken_runs_are_no_change_of_rules() {
    let story = Story::new();
    for day in 1..=7 {
        story.run(&format!("09-0{day}T04"), &["pass"], json!({ "batch": format!("trips {day}") }));
        match day {
            3 => story.run("09-03T05", &[], json!({ "batch": "fares 3" })),
            _ => story.run(&format!("09-0{day}T05"), &["pass"; 2], json!({ "batch": format!("fares {day}") })),
        }
        if day % 3 == 1 {
            story.run(&format!("09-0{day}T06"), &["pass"; 3], json!({ "source": "now and then" }));
        }
    }
    assert_eq!(story.cautions(), [""; 0]);
}

#[test]
fn rules_are_compared_with_the_last_run_before_the_period_if_the_reader_may_see_it() {
    let story = Story::new();
    story.run("08-30T06", &["pass"; 3], json!({ "run_id": "older-secret" }));
    story.run("08-31T06", &["pass"; 3], json!({ "run_id": "last-secret" }));
    let population = story.days(1..=7).population();
    assert_eq!(population["cautions"][0]["entries"], json!([3]));
    assert!(!proof_of(&story.home, "C", WEEK, &population).to_string().contains("older-secret"));

    let server = Server::start(&story.home, &["--only", "portal"]);
    let (auditor, path) = (server.caller(&story.home, "auditor", &["--period", WEEK]), "/api/v1/controls/C/population");
    auditor.get(&format!("{path}/proof?period={WEEK}")).is(200).hides("-secret");
    let limited = auditor.json(&format!("{path}?period={WEEK}"));
    assert_eq!(each(&limited["cautions"], "kind"), ["unpinned"]);
    assert!(text(&limited["notes"][0]).starts_with("The proof opens no earlier run of ledger"), "{limited}");
}

#[test]
fn runs_of_other_environments_late_ones_and_those_since_the_freeze_are_told() {
    let story = Story::new();
    story.days(1..=3).run("09-04T05", &["fail"], json!({ "environment": "dev" }));
    story.run("09-04T05", &["pass"], json!({ "environment": "staging" }));
    story.days(4..=6).at("09-09T06").seal("09-07T06", &["pass", "pass"], json!({}));
    let frozen = story.population();
    assert_eq!(each(&frozen["cautions"], "kind"), ["other_environment", "sealed_late"]);
    assert!(text(&frozen["cautions"][0]["detail"]).contains("2 runs from other environments, of which 1 did not pass"));
    assert_eq!(frozen["cautions"][1]["items"], json!(["C/2025-09-07T00:00:00Z"]));

    story.at("09-11T06").seal("09-02T05", &["fail", "pass"], json!({}));
    story.days([11]);
    let since =
        story.home.json(&["population", "--control", "C", "--period", WEEK, "--freeze", text(&frozen["freeze"])]);
    assert_eq!(
        since["cautions"][2]["detail"],
        "The log gained 1 entry about this period after the freeze, of which 1 did not pass."
    );
    super::in_the_browser(&story.home, "C", WEEK, &since).exits(0);
}
