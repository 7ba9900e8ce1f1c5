//! A company with ten days behind it. A witness's clock cannot be set, so the company's is set back.

use std::fs;

use serde_json::json;
use tickmark_archive::Clock;
use tickmark_evidence::time::{DAY, HOUR, MINUTE};

use super::{sealed, settled};
use crate::{
    faults::clock::with_a_clock,
    support::{Home, plain},
};

pub struct Company {
    pub home: Home,
    /// Hours behind UTC. It is noon there now, so that no day ends during a test.
    west: i64,
}

impl Company {
    /// With the daily control `CTL-1`, and its key in `key.pem`. Its clock is left ten days behind.
    pub fn new() -> Self {
        let west = Clock::default().now().second() % DAY / HOUR - 12;
        let company = Self { home: with_a_clock(Home::empty()), west };
        let home = &company.home;
        company.hours_ago(240);
        home.ok(&["init", "--company", "Example"]);
        home.register("CTL-1", json!({ "time_zone": format!("Etc/GMT{west:+}"), "effective_from": company.day(9) }));
        home.write("key.pem", home.ok(&["keys", "export"]).stdout);
        company
    }

    /// A backup, with a clock of its own.
    pub fn copy(&self) -> Self {
        let mut home = self.home.copy();
        home.env.push(("CLOCK_OFFSET_FILE".into(), home.path("offset").to_str().unwrap().into()));
        Self { home, west: self.west }
    }

    /// Sets its clock.
    pub fn hours_ago(&self, hours: i64) {
        fs::rename(self.home.write("next", (-hours * HOUR).to_string()), self.home.path("offset")).unwrap();
    }

    fn day(&self, days_ago: i64) -> String {
        Clock::default().now().plus(-self.west * HOUR - days_ago * DAY).to_string()[..10].into()
    }

    /// So many days, up to yesterday.
    pub fn last_days(&self, days: i64) -> String {
        format!("{}..{}", self.day(days), self.day(1))
    }

    /// A run that is sealed at once, so many hours ago.
    pub fn run_at(&self, hours_ago: i64, result: &str) {
        self.hours_ago(hours_ago);
        let run = plain("CTL-1", &Clock::default().now().plus(-hours_ago * HOUR - MINUTE).to_string(), &[result]);
        settled(&self.home, &["emit", &self.home.write("run.json", run.to_string())]).exits(0);
    }

    /// The run of a day's evening. Yesterday's is less than a day old.
    pub fn run_on(&self, days_ago: i64, result: &str) {
        self.run_at(24 * days_ago - 6, result);
    }

    /// Sets its clock right, and seals heads for the witnesses.
    pub fn checkpoint(&self) -> String {
        self.hours_ago(0);
        self.home.ok(&["checkpoint"]).stdout
    }

    pub fn heads(&self) -> usize {
        sealed(&self.home, "heads").len()
    }
}
