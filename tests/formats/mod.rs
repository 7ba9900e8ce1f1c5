//! What a release sealed must open in every later one. Never rebuild a fixture: add one for each new format.
//!
//! `1.zip` is a fictional company's home, with keys that guard nothing else, and a bundle that was drawn from it.

use std::fs::File;

use crate::support::{Home, each};

#[test]
fn a_home_and_a_bundle_of_format_1_open_whole() {
    let home = Home::empty();
    let fixture = File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1.zip")).unwrap();
    zip::ZipArchive::new(fixture).unwrap().extract(home.path("")).unwrap();
    assert_eq!(home.json(&["verify", "--against", "kept"])["records"], 23);
    let population = home.json(&["population", "--control", "CTL-1", "--period", "2026-Q3", "--checkpoint", "kept"]);
    assert_eq!(each(&population["items"], "status"), ["pass", "fail", "missed", "pass"]);
    assert_eq!(population["items"][1]["followed_up"], "late");
    assert_eq!(home.json(&["engagement", "list"])["engagements"][0]["name"], "Audit");
    home.ok(&["access", "report", "--period", "2026-Q4", "--checkpoint", "kept", "--json"]).says("owner@example.org");
    home.ok(&["bundle", "verify", "bundle.zip", "--key", "key.pem", "--against", "kept"])
        .says("Effective with exceptions (current)");

    home.ok(&["emit", "--error", "out of memory", "--source", "ledger", "--control", "CTL-1"]);
    assert_eq!(home.json(&["verify", "--against", "kept"])["records"], 24);
}
