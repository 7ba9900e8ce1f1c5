//! The four clerical slips, put right on the command line and derived by both verifiers.

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::{
    LogName,
    correction::{Claim, Correction},
    time::Window,
};

use super::{in_the_browser, proof_of, proven_with};
use crate::support::{Home, Ran, each, items, plain, text};

const JULY: &str = "2026-07-01..2026-07-21";

fn emit(home: &Home, control: &str, day: &str, result: &str) {
    home.emit(&plain(control, &format!("2026-{day}T06:00:00Z"), &[result]), &["--run-id", &format!("run-{day}")]);
}

fn proposing(home: &Home, control: &str, period: &str, flags: &[&str]) -> Ran {
    let usual = ["correction", "propose", "--control", control, "--period", period, "--json"];
    home.run(&[&usual[..], &["--reason", "A slip", "--by", "Pat Owner"], flags].concat())
}

fn correct(home: &Home, control: &str, period: &str, flags: &[&str]) {
    let proposal = proposing(home, control, period, flags).exits(0).json();
    home.ok(&["correction", "approve", text(&proposal["id"]), "--by", "Sam Admin"]);
}

fn population(home: &Home, control: &str, period: &str) -> Value {
    home.json(&["population", "--control", control, "--period", period])
}

/// A letter for each item: its corrected status, `n` for not due, or `.` with no correction. Both verifiers agree on it.
fn corrected(home: &Home, control: &str, period: &str) -> String {
    let population = population(home, control, period);
    in_the_browser(home, control, period, &population).exits(0);
    let marks: String =
        items(&population["items"]).iter().map(|it| &it["corrected"].as_str().unwrap_or(".")[..1]).collect();
    let caution = items(&population["cautions"]).iter().find(|it| it["kind"] == "corrected");
    assert_eq!(caution.map_or(0, |it| it["count"].as_u64().unwrap()), marks.replace('.', "").len() as u64);
    marks
}

#[test]
fn a_true_schedule_excuses_only_what_it_did_not_ask_for() {
    let home = Home::new();
    home.register("CTL-A", json!({}));
    // The weeks start on 29 June, 6, 13 and 20 July. The first and the last are kept outside the period.
    ["06-30", "07-08", "07-23"].iter().for_each(|day| emit(&home, "CTL-A", day, "pass"));
    home.ok(&["checkpoint"]);
    let before = population(&home, "CTL-A", JULY);
    let id = proposing(&home, "CTL-A", JULY, &["--frequency", "weekly"]).exits(0).json()["id"].clone();
    assert_eq!(proposing(&home, "CTL-A", JULY, &["--frequency", "Weekly"]).json()["id"], id);
    home.run(&["correction", "approve", text(&id), "--by", " pat  OWNER"]).exits(2).says("someone else");
    assert_eq!(population(&home, "CTL-A", JULY)["items"], before["items"]);

    for _ in 0..2 {
        home.ok(&["correction", "approve", text(&id), "--by", "Sam Admin"]).says("approved by Sam Admin");
    }
    assert_eq!(corrected(&home, "CTL-A", JULY), "nnnnnnn.nnnn.......nn");
    assert_eq!(each(&population(&home, "CTL-A", JULY)["items"], "status"), each(&before["items"], "status"));
    assert_eq!(corrected(&home, "CTL-A", "2026-07-20..2026-07-22"), "nn.");
    let frozen = ["population", "--control", "CTL-A", "--period", JULY, "--freeze", text(&before["freeze"])];
    assert_eq!(home.json(&frozen)["items"], before["items"]);
    home.ok(&frozen[..5]).says("20 proposed deviations as sealed, 7 as corrected").says("as the operator states");
    home.run(&["correction", "decline", text(&id), "--by", "Sam Admin"]).exits(2).says("has approved");

    correct(&home, "CTL-A", JULY, &["--effective-to", "2026-07-12"]);
    assert_eq!(corrected(&home, "CTL-A", JULY), "nnnnnnn.nnnnnnnnnnnnn");
    correct(&home, "CTL-A", "2026-08", &["--exempt", "2026-08-02", "--exempt", "2026-08-04"]);
    assert_eq!(corrected(&home, "CTL-A", "2026-08-01..2026-08-05"), ".n.n.");
    assert!(home.findings(&[]).is_empty());
}

#[test]
fn a_run_leaves_production_or_moves_to_its_control() {
    let home = Home::new();
    home.register("CTL-A", json!({ "requires": [{ "check": "check 0" }] }));
    home.register("CTL-E", json!({ "frequency": "per event" }));
    emit(&home, "CTL-A", "07-01", "pass");
    home.emit(&plain("CTL-A", "2026-07-01T09:00:00Z", &["fail"]), &["--run-id", "trial"]);
    emit(&home, "CTL-A", "07-02", "pass");
    emit(&home, "CLT-A", "07-03", "pass");
    emit(&home, "CTL-E", "07-04", "fail");
    let days = "2026-07-01..2026-07-05";
    correct(&home, "CTL-A", days, &["--run", "trial", "--run", "run-07-02", "--environment", "test"]);
    correct(&home, "CLT-A", days, &["--run", "run-07-03", "--belongs-to", "CTL-A"]);
    correct(&home, "CTL-E", days, &["--belongs-to", "CTL-A"]);
    home.ok(&["checkpoint"]);
    assert_eq!(
        each(&population(&home, "CTL-A", days)["items"], "status"),
        ["fail", "pass", "missed", "missed", "missed"]
    );
    assert_eq!(corrected(&home, "CTL-A", days), "pmpf.");
    assert_eq!(corrected(&home, "CTL-E", days), "n");
    assert!(home.findings(&[]).is_empty());

    let (token, server) = (home.token("owner", &[]), crate::routes::caller::Server::start(&home, &[]));
    let open = server.with_token(&token).json(&format!("/api/v1/controls/CTL-A/follow-ups?period={days}"));
    let days_of = |list| each(list, "from").iter().map(|time| time[8..10].to_owned()).collect::<Vec<_>>();
    assert_eq!(days_of(&open["incidents"]), ["02", "04", "05"]);

    for (flags, why) in [
        (&["--run", "trial", "--environment", "staging"][..], "corrected already"),
        (&["--run", "run-07-01", "--environment", "PROD"], "name the environment"),
        (&["--run", "absent", "--environment", "test"], "has no run \"absent\""),
        (&["--run", "run-07-01", "--belongs-to", "CLT-A"], "no other registered control"),
        (&["--frequency", "daily"], "as it was sealed"),
        (&["--exempt", "2026-08-01"], "is not in"),
        (&["--frequency", "weekly", "--run", "trial"], "cannot be used with"),
        (&[], "required"),
    ] {
        proposing(&home, "CTL-A", days, flags).exits(2).says(why);
    }
    let id = proposing(&home, "CTL-A", days, &["--frequency", "weekly"]).json()["id"].clone();
    home.ok(&["correction", "decline", text(&id), "--by", "Sam Admin"]);
    home.run(&["correction", "approve", text(&id), "--by", "Kim"]).exits(2).says("has declined");
    let listed = home.json(&["correction", "list", "--control", "CTL-A"]);
    assert_eq!(each(&listed["corrections"], "state"), ["approved", "declined"]);
}

#[test]
fn a_correction_that_is_forged_or_withheld_fails_in_both_verifiers() {
    let honest = Home::new();
    honest.register("CTL-A", json!({}));
    emit(&honest, "CLT-A", "07-03", "fail");
    correct(&honest, "CLT-A", JULY, &["--belongs-to", "CTL-A"]);
    let (log, population) = (LogName::Control("CTL-A".parse().unwrap()), population(&honest, "CTL-A", JULY));
    let mut proof = proof_of(&honest, "CTL-A", JULY, &population);
    proof["log"]["opened"].as_object_mut().unwrap().remove("1").unwrap();
    proven_with(&honest, &population, &proof, &[]).exits(1).says("it was withheld");

    type Forgery = (fn(&mut Correction), &'static str);
    let forgeries: [Forgery; 3] = [
        (|it| it.approved.by = it.proposed.by.to_uppercase(), "its proposer approved it"),
        (|it| (it.from, it.to) = (it.from.plus(86_400), it.to.plus(86_400)), "it is malformed"),
        (
            |it| {
                let Claim::Received { proof, .. } = &mut it.claim else { panic!("{it:?}") };
                let (run, salt) = (proof.run().unwrap(), proof.opening.salt);
                let other = tickmark_evidence::run::Run { run_id: "invented".into(), ..run.body };
                let entry = tickmark_evidence::entry::Entry::new(&other, salt, run.sealed_at);
                (proof.leaf, proof.opening) = (entry.leaf, entry.opening);
            },
            "does not hold its run",
        ),
    ];
    for (forge, why) in forgeries {
        let home = honest.copy();
        let vault = home.emitter(None, Clock::default()).vault;
        let sealed = vault.signed(&log).unwrap().unwrap().log.concerning::<Correction>(Window::ALL).unwrap();
        let mut correction = sealed.bodies[0].body.clone();
        forge(&mut correction);
        vault.append_one(&log, &correction).unwrap();
        home.run(&["population", "--control", "CTL-A", "--period", JULY]).exits(1).says(why);
        assert_eq!(home.findings(&[])[0], "entry_changed control/ctl-a entry 2");
        proven_with(&home, &population, &proof_of(&home, "CTL-A", JULY, &population), &[]).exits(1).says(why);
    }
}
