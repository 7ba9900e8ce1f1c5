//! Properties of random values, in Rust and against the browser's verifier.
//!
//! Every run draws the same cases. For others, and more of them:
//! `PROPERTY_SEED=7 PROPERTY_TIMES=20 cargo test --test tickmark properties::`

mod canonical;
mod proofs;
mod sampling;
mod slots;

use std::process::Command;

use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};

use crate::support::{Home, Ran};

fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(1, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// All are drawn before any is tried, so that Node.js starts once. A failing case is printed as drawn, not shrunk.
fn cases<S: Strategy>(count: u64, strategy: S) -> Vec<S::Value> {
    let rng_seed = RngSeed::Fixed(setting("PROPERTY_SEED"));
    let mut runner = TestRunner::new(Config { rng_seed, failure_persistence: None, ..Config::default() });
    (0..count * setting("PROPERTY_TIMES")).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// Questions for one of the functions of `twin.js`, each with Rust's answer.
#[derive(Default)]
struct Twin(Vec<String>);

impl Twin {
    fn expect(&mut self, function: &str, given: Value, answer: Value) {
        self.0.push(json!({ "function": function, "given": given, "answer": answer }).to_string());
    }

    #[track_caller]
    fn agrees(self) {
        let (folder, script) = (Home::empty(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/properties/twin.js"));
        let ran = Ran::of(Command::new("node").args([script, &folder.write("cases.jsonl", self.0.join("\n"))]));
        assert_eq!(ran.exits(0).stdout, format!("{} answers agree\n", self.0.len()));
    }
}
