//! What a company could do to an export. Neither verifier may call it intact.

use serde_json::{Value, json};

use super::{Bundle, SAMPLE, company, entries, exported, verify};
use crate::support::{Home, each, items, plain};

const ONE: &str = "controls/CTL-1/";
const TWO: &str = "controls/CTL-2/";
const HERS: [&str; 8] = ["--control", "CTL-1", "--control", "CTL-2", "--control", "CTL-SECRET", SAMPLE[0], SAMPLE[1]];

impl Bundle {
    fn listed(&self, n: usize) -> Value {
        serde_json::from_str::<Value>(&self.text("bundle.json")).unwrap()["controls"][n].clone()
    }

    fn set(&mut self, pointer: &str, value: Value) {
        self.edit_json("bundle.json", |it| *it.pointer_mut(pointer).unwrap() = value);
    }

    fn unlist(&mut self, n: usize) {
        self.edit_json("bundle.json", |it| drop(it["controls"].as_array_mut().unwrap().remove(n)));
    }

    /// Puts the files of one folder of `other` in place of those of another.
    fn graft(&mut self, to: &str, other: &Self, from: &str) {
        self.remove(to);
        let moved =
            other.0.iter().filter_map(|(path, it)| Some((format!("{to}{}", path.strip_prefix(from)?), it.clone())));
        self.0.extend(moved);
    }
}

/// The kinds of the findings on `export` after `change` must be exactly `kinds`.
#[track_caller]
fn finds(home: &Home, export: &Bundle, flags: &[&str], kinds: &str, change: impl FnOnce(&mut Bundle)) {
    let mut changed = export.clone();
    change(&mut changed);
    let report = verify(home, &changed.zip(), flags).exits(1).json();
    let found = std::collections::BTreeSet::from_iter(each(&report["findings"], "kind"));
    assert_eq!(Vec::from_iter(found).join(" "), kinds, "{}", report["findings"]);
}

#[test]
fn a_control_cannot_be_dropped_repeated_swapped_or_excused() {
    let home = &company();
    let export = &exported(home, &SAMPLE);
    verify(home, &export.zip(), &HERS).exits(0);
    finds(home, export, &[], "unexpected", |it| it.unlist(0));
    finds(home, export, &[], "population", |it| it.remove(ONE));
    finds(home, export, &HERS, "control", |it| {
        it.unlist(0);
        it.remove(ONE);
    });
    finds(home, export, &HERS[..4], "control", |_| ());
    finds(home, export, &[], "control", |it| {
        it.set("/controls/2", export.listed(1));
        it.remove("controls/CTL-SECRET/");
    });
    finds(home, export, &[], "population", |it| {
        it.graft(ONE, export, TWO);
        it.set("/controls/0/freeze", export.listed(1)["freeze"].clone());
    });
    finds(home, export, &[], "population", |it| it.set("/controls/0/freeze", Value::Null));
    for reason in ["a disk failed", ""] {
        finds(home, export, &[], "damaged", |it| it.set("/controls/0/damaged", json!(reason)));
    }
    let mut emptied = export.clone();
    emptied.set("/controls", json!([]));
    emptied.remove("controls/");
    home.run(&["bundle", "verify", &home.write("empty", emptied.zip()), "--key", "key.pem"])
        .exits(1)
        .says("no control");
}

#[test]
fn the_evidence_is_exactly_what_the_population_asks_for() {
    let home = &company();
    let (export, whole) = (&exported(home, &[]), &exported(home, &["--seed", "s", "--size", "6"]));
    for control in ["CTL-1", "CTL-2"] {
        for entry in entries(export, control) {
            finds(home, export, &[], "object", |it| it.remove(&format!("controls/{control}/evidence/{entry}/")));
        }
    }
    let (failed, passed) = (format!("{TWO}evidence/2/"), format!("{TWO}evidence/4/"));
    let record = format!("{failed}record-1.json");
    finds(home, export, &[], "object", |it| it.edit(&record, "\"fail\"", "\"pass\""));
    finds(home, export, &[], "object", |it| it.graft(&failed, whole, &passed));
    finds(home, export, &[], "object", |it| {
        it.remove(&record);
        it.put(&format!("{record}.expired.txt"), "EXPIRED");
    });
    finds(home, export, &[], "unexpected", |it| it.graft(&passed, whole, &passed));
    for stray in [&format!("{failed}record-2.json"), "controls/CTL-2/notes.txt", "controls/ctl-2/x", "Controls/CTL-9/x"]
    {
        finds(home, export, &[], "unexpected", |it| it.put(stray, "{}"));
    }
    let mut padded = export.clone();
    padded.put("summary.html", "All passed");
    verify(home, &padded.zip(), &[]).exits(0).says("Nothing proves 1 file in this bundle: summary.html");
}

#[test]
fn a_sample_is_the_draw_of_her_seed_in_her_period() {
    let home = &company();
    let export = &exported(home, &SAMPLE);
    let drawn = items(&export.listed(1)["sample"]).to_vec();
    for list in [json!([drawn[1], drawn[0]]), json!([drawn[0]]), json!([drawn[0], drawn[1], drawn[1]])] {
        finds(home, export, &[], "sample", |it| it.set("/controls/1/sample", list));
    }
    finds(home, export, &[], "sample", |it| it.set("/controls/1/sample/0", export.listed(0)["sample"][0].clone()));
    finds(home, &exported(home, &[]), &[], "sample", |it| it.set("/controls/1/sample", json!(drawn)));
    finds(home, &exported(home, &[]), &HERS, "seed", |_| ());
    finds(home, &exported(home, &["--seed", "dice 4-1-7", "--size", "2"]), &HERS, "seed", |_| ());

    let hers = ["bundle", "verify", "export.zip", "--key", "key.pem", "--period", super::PERIOD, "--size", "2"];
    home.ok(&hers);
    exported(home, &["--seed", "s", "--size", "1"]);
    home.run(&hers).exits(1).says("size is 1, not 2");
    home.ok(
        &[&["bundle", "export", "--period", "2026-01-01..2026-01-02", "--output", "export.zip"], &SAMPLE[..]].concat()
    );
    home.run(&hers).exits(1).says("not of 2026-01-01..2026-01-06");
}

#[test]
fn all_controls_are_of_one_history_and_one_moment() {
    let home = &company();
    let (fork, before) = (home.copy(), exported(home, &[]));
    home.emit(&plain("CTL-2", "2026-01-04T07:00:00Z", &["fail"]), &[]);
    home.write("later", home.ok(&["checkpoint"]).stdout);
    fork.emit(&plain("CTL-2", "2026-01-04T07:00:00Z", &["pass"]), &[]);
    fork.ok(&["checkpoint"]);
    let (export, frozen) = (&exported(home, &[]), exported(home, &["--checkpoint", "kept"]));
    let forked = exported(&fork, &[]);
    for other in [&before, &frozen, &forked] {
        finds(home, export, &[], "history", |it| {
            it.graft(TWO, other, TWO);
            it.set("/controls/1", other.listed(1));
        });
    }
    // The older head of the log, as if it were of the others' catalog.
    let [old, new] = [&frozen, export].map(|it| it.listed(1)["freeze"].as_str().unwrap().to_owned());
    let [old, new] = [&old, &new].map(|it| Vec::from_iter(it.split('.')));
    finds(home, export, &[], "population", |it| {
        it.graft(TWO, &frozen, TWO);
        it.set("/controls/1/freeze", json!([old[0], new[1], old[2]].join(".")));
    });
    finds(home, &forked, &["--against", "later"], "history", |_| ());
    verify(home, &before.zip(), &["--against", "later"]).exits(2).says("later than the bundle");

    let stranger = Home::new();
    stranger.register("CTL-2", json!({}));
    let theirs = exported(&stranger, &[]);
    finds(home, export, &[], "history key", |it| {
        it.graft(TWO, &theirs, TWO);
        it.set("/controls/1", theirs.listed(0));
    });
}
