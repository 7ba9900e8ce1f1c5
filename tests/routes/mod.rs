//! The HTTP server, called as each role calls it.

pub mod access;
mod calendar;
pub mod caller;
mod changes;
mod conclusions;
mod corrections;
mod engagements;
mod evidence;
mod follow_ups;
mod lineage;
mod memory;
mod outages;
mod report;
mod runs;
mod samples;
mod sign_in;
mod trail_growth;
mod trails;
mod words;

use serde_json::json;

use crate::support::{Home, plain, text};

/// Two controls with two owners. `CTL-A` has a run in the second quarter (entry 1) and one in the third (entry 2).
pub struct Sealed {
    pub home: Home,
    /// A record of each of those runs, and one of `CTL-B`'s.
    pub a_june: String,
    pub a_july: String,
    pub b_july: String,
}

impl Sealed {
    pub fn new() -> Self {
        let home = Home::new();
        home.register("CTL-A", json!({ "time_zone": "Europe/Warsaw" }));
        home.register(
            "CTL-B",
            json!({ "owner": "other@example.org", "title": "Payroll is secret", "cde_id": "CDE-B" }),
        );
        let seal = |control, time, results: &[&str]| {
            text(&home.emit(&plain(control, time, results), &[])["runs"][0]["evidence_ids"][0]).to_owned()
        };
        // In Warsaw the third quarter starts at 22:00 UTC.
        let a_june = seal("CTL-A", "2026-06-30T21:59:59Z", &["pass"]);
        let a_july = seal("CTL-A", "2026-06-30T22:00:00Z", &["fail", "pass", "pass"]);
        let b_july = seal("CTL-B", "2026-07-02T06:00:00Z", &["pass"]);
        Self { home, a_june, a_july, b_july }
    }
}
