//! Histories that only the holder of the keys can make. No verifier may pass them.

use serde_json::{Value, json};
use tickmark_archive::{Error, random};
use tickmark_evidence::{LogName, Time, catalog::Heads, entry::Entry, run::Run};

use super::{
    cautions::{Story, WEEK},
    proof_of, proven_with,
};
use crate::{format::independently, routes::caller::Server};

const POPULATION: [&str; 5] = ["population", "--control", "C", "--period", WEEK];

fn time(when: &str) -> Time {
    format!("2025-{when}:00Z").parse().unwrap()
}

impl Story {
    /// Seals the first run again, changed, as another run.
    fn forge(&self, sealed_at: &str, change: impl Fn(&mut Run)) {
        let (vault, log) = (&self.emitter.vault, "control/c".parse().unwrap());
        let mut run: Run = vault.signed(&log).unwrap().unwrap().log.body(1).unwrap().body;
        run.identity = random().unwrap();
        change(&mut run);
        vault.append(&log, |_| Ok::<_, Error>(vec![Entry::new(&run, random()?, time(sealed_at))])).unwrap();
    }

    /// The command, the API and the browser's verifier all fail, for this reason.
    #[track_caller]
    fn fails(&self, why: &str) {
        self.home.run(&POPULATION).exits(1).says(why);
        let server = Server::start(&self.home, &["--only", "portal"]);
        let auditor = server.caller(&self.home, "auditor", &[]);
        auditor.get(&format!("/api/v1/controls/C/population?period={WEEK}")).is(409).says(why);
        let freeze = self.emitter.vault.signed(&"control/c".parse().unwrap()).unwrap().unwrap().freeze();
        let asked = json!({ "control_id": "C", "period": WEEK, "freeze": freeze });
        proven_with(&self.home, &asked, &proof_of(&self.home, "C", WEEK, &asked), &[]).exits(1).says(why);
    }
}

#[test]
fn heads_that_pin_less_than_earlier_ones_fail_whatever_their_date() {
    for at in ["09-02T06:01", "09-10T09:01"] {
        let story = Story::new();
        let vault = &story.emitter.vault;
        let old = story.days(1..=2).emitter.vault.catalog().unwrap().last_heads().unwrap();
        story.days(3..=7).at("09-10T09");
        vault.append_one(&LogName::Catalog, &Heads { at: time(at), ..old }).unwrap();
        story.fails("pins less of the log than earlier heads did");
        story.home.run(&["verify"]).exits(1).says("pins less of control/c");
        independently(&story.home).exits(1).says("control/c shrinks");
    }
}

#[test]
fn every_heads_from_the_period_s_start_on_must_be_opened() {
    let story = Story::new();
    story.checkpoint("08-30T06");
    story.days(1..=9);
    let population = story.home.json(&POPULATION);
    let proof = proof_of(&story.home, "C", WEEK, &population);
    let opened: Vec<_> = proof["anchor"]["pins"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(opened.len(), 9, "the heads before the period are not needed");
    let without = |index: &str, change: fn(&mut Value) -> &mut Value| {
        let mut proof = proof.clone();
        change(&mut proof["anchor"]).as_object_mut().unwrap().remove(index).unwrap();
        proven_with(&story.home, &population, &proof, &[])
            .exits(1)
            .says(&format!("catalog entry {index} are withheld"));
    };
    for index in ["4", "8", "11"] {
        without(index, |anchor| &mut anchor["pins"]);
        without(index, |anchor| &mut anchor["catalog"]["opened"]);
    }
    let lost = story.emitter.vault.catalog().unwrap().heads_at(8).unwrap().root;
    std::fs::remove_file(story.home.path(&format!("archive/_heads/{lost}.json"))).unwrap();
    story.fails("catalog entry 8 are withheld");
}

#[test]
fn heads_of_writers_that_race_never_shrink() {
    let story = Story::new();
    story.at("09-09T06");
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..8).for_each(|_| drop(story.emitter.vault.seal_heads().unwrap())));
        }
        (0..24).for_each(|hour| story.seal(&format!("09-01T{hour:02}"), &["pass"], json!({})));
    });
    story.home.ok(&POPULATION);
}

#[test]
fn a_run_that_was_sealed_before_it_ran_fails() {
    for (change, why) in [
        ((|run| run.time = time("09-02T07:06")) as fn(&mut Run), "but was sealed before that"),
        (|run| run.scheduled_for = Some(time("09-05T06:00")), "but ran before that"),
    ] {
        let story = Story::new();
        story.days([1]).forge("09-02T07:00", change);
        story.fails(why);
        story.home.run(&["verify"]).exits(1).says("entry_misdated").says(why);
        independently(&story.home).exits(1).says("before it");
    }
    // What the emitter allows.
    let story = Story::new();
    story.days([1]).forge("09-02T07:00", |run| run.time = time("09-02T07:05"));
    story.home.ok(&POPULATION);
}

#[test]
fn a_run_whose_sealing_is_dated_forward_with_it_fails_by_the_heads_that_hold_it() {
    let story = Story::new();
    story.days([1]).forge("09-05T06:01", |run| run.time = time("09-05T06:00"));
    story.checkpoint("09-02T07");
    story.fails("but was pinned before that");
}

#[test]
fn an_entry_whose_result_is_not_that_of_its_counts_fails() {
    let changes: [fn(&mut Run); 3] =
        [|run| run.counts.fail = 1, |run| run.counts.pass = 0, |run| run.inputs_hashed = 3];
    for change in changes {
        let story = Story::new();
        story.days([1]).forge("09-02T07:00", change);
        story.fails("its result does not follow from its counts");
    }
}
