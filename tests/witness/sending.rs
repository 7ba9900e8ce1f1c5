//! The emitter and a real witness.

use std::sync::Arc;

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::time::HOUR;

use super::{Witness, company::Company, relay, sealed, send, settled, standing};
use crate::{
    direct::logs,
    faults::{eventually, side_by_side},
    format::independently,
    routes::caller::Server,
    scripted::Scripted,
    stamps::authority::stamping,
    support::{Home, TIME, hour, plain, text},
};

/// The names that signed a note.
fn signers(note: &str) -> Vec<&str> {
    note.lines().filter_map(|line| line.strip_prefix("— ")?.split(' ').next()).collect()
}

#[test]
fn the_first_contact_succeeds_once_the_witness_knows_us() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let home = Home::new();
    let log = home.json(&["witness", "log"]);
    let origin = text(&log["origin"]);
    assert!(origin.ends_with("/catalog") && text(&log["key"]).starts_with(&format!("{origin}+")), "{log}");
    assert_eq!(home.json(&["witness", "log"]), log);

    home.ok(&["witness", "add", &witness.url, "--key", &witness.key]).says("tickmark witness log");
    assert_eq!(send(&home), ["unanswered"]);
    assert_eq!(signers(&home.ok(&["checkpoint"]).says("witness.example").stdout).last(), Some(&origin));
    assert_eq!(standing(&home)["size"], Value::Null);

    witness.register(&home);
    assert_eq!(send(&home), ["cosigned"]);
    // The entry that holds a cosignature is no reason to seal another.
    assert_eq!(send(&home), ["cosigned"]);
    assert_eq!(sealed(&home, "cosigned").len(), 1);
    let note = home.ok(&["checkpoint"]).stdout;
    assert_eq!(signers(&note).last(), Some(&"witness.example"));
    assert_eq!(sealed(&home, "cosigned")[1]["checkpoint"], note);
    assert_eq!(note.lines().nth(1).unwrap(), standing(&home)["size"].to_string());
    assert!(sealed(&home, "refusal").is_empty());
    home.ok(&["verify", "--against", &home.write("kept", note)]);
    independently(&home).exits(0);

    home.ok(&["witness", "remove", "witness.example"]);
    assert!(!home.ok(&["checkpoint"]).stdout.contains("witness.example"));
    assert_eq!(home.json(&["witness", "log"]), log);
}

#[test]
fn a_lost_state_on_either_side_is_no_alarm() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let home = Home::new();
    witness.join(&home);
    home.ok(&["checkpoint"]).says("— witness.example ");
    witness.forget();
    home.ok(&["checkpoint"]).says("— witness.example ");

    // The witness cosigned, but its answer never arrived.
    let url = witness.url.clone();
    let lossy = Scripted::start(move |_, heard| match relay(&url, heard) {
        (200, ..) => (0, "", Vec::new()),
        other => other,
    });
    home.ok(&["witness", "remove", &witness.url]);
    home.ok(&["witness", "add", &lossy.url, "--key", &witness.key]);
    assert_eq!(send(&home), ["unanswered"]);
    home.ok(&["witness", "remove", &lossy.url]);
    home.ok(&["witness", "add", &witness.url, "--key", &witness.key]);
    assert_eq!(send(&home), ["cosigned"]);
    assert!(sealed(&home, "refusal").is_empty());
}

#[test]
fn emitters_that_race_raise_no_alarm() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let home = Home::new();
    witness.join(&home);
    let emit_and_send = |control: usize, n: usize| {
        let run = plain(&format!("CTL-{control}"), &hour(n), &["pass"]).to_string();
        settled(&home, &["emit", &home.write(&format!("{control}.json"), run)]).exits(0);
        home.ok(&["checkpoint"]);
    };
    for n in 0..3 {
        side_by_side(0..3, |control| emit_and_send(control, n));
    }
    assert_eq!(send(&home), ["cosigned"]);
    assert!(sealed(&home, "refusal").is_empty());
    assert_eq!(home.json(&["verify"])["records"], 9);
}

#[test]
fn an_emitter_that_is_overtaken_on_its_way_to_the_witness_raises_no_alarm() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let home = Arc::new(Home::new());
    witness.register(&home);
    let (url, other) = (witness.url.clone(), home.clone());
    let slow = Scripted::start(move |before, heard| {
        if before == 1 {
            other.ok(&["checkpoint"]).says("— witness.example ");
        }
        relay(&url, heard)
    });
    home.ok(&["witness", "add", &slow.url, "--key", &witness.key]);
    home.ok(&["checkpoint"]).says("— witness.example ");
    assert!(slow.heard().len() > 2 && sealed(&home, "refusal").is_empty());
}

#[test]
fn a_witness_learns_a_name_a_size_and_hashes() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let (home, url) = (Home::new(), witness.url.clone());
    let listener = Scripted::start(move |_, heard| relay(&url, heard));
    home.emit(&plain("CTL-1", TIME, &["fail"]), &[]);
    witness.register(&home);
    home.ok(&["witness", "add", &format!("{}/", listener.url), "--key", &witness.key]);
    let old = standing(&home)["size"].clone();
    let (note, heard) = (home.ok(&["checkpoint"]).stdout, listener.heard());
    assert_eq!(heard.len(), 2);
    assert!(heard[0].text.starts_with("old 0\n\n"), "{heard:?}");

    assert_eq!(heard[1].line, "POST /add-checkpoint");
    let [proof, checkpoint, signature] = heard[1].text.split("\n\n").collect::<Vec<_>>()[..] else {
        panic!("{heard:?}")
    };
    assert!(proof.starts_with(&format!("old {old}\n")) && proof.lines().skip(1).all(|hash| hash.len() == 44));
    assert_eq!(Vec::from_iter(checkpoint.lines()), Vec::from_iter(note.lines().take(3)));
    assert_eq!(signers(signature), [note.lines().next().unwrap()]);
    let usual = ["host", "accept", "accept-encoding", "content-length", "content-type", "user-agent"];
    assert!(heard[1].headers.keys().all(|name| usual.contains(&&**name)), "{heard:?}");
}

#[test]
fn emit_seals_heads_hourly_and_only_after_a_change() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let company = Company::new();
    company.run_at(20, "pass");
    let daily = company.heads();
    company.run_at(18, "pass");
    assert_eq!(company.heads(), daily, "without a witness");

    witness.join(&company.home);
    company.run_at(16, "pass");
    let (hourly, cosigned) = (company.heads(), sealed(&company.home, "cosigned").len());
    assert!(hourly == daily + 2 && cosigned == 2, "{hourly} {cosigned}");
    company.hours_ago(14);
    settled(&company.home, &["emit", "run.json"]).exits(0);
    // As a server does every few minutes.
    let clock = Clock::default();
    clock.set(clock.now().plus(-12 * HOUR));
    company.home.emitter(None, clock).keep_up().unwrap();
    assert_eq!((company.heads(), sealed(&company.home, "cosigned").len()), (hourly, 2), "nothing changed");
    company.run_at(10, "pass");
    company.run_at(10, "fail");
    assert_eq!((company.heads(), sealed(&company.home, "cosigned").len()), (hourly + 1, 3));
}

#[test]
fn the_heads_of_an_import_of_access_logs_are_sent() {
    let (Some(mut witness), home) = (Witness::start("witness.example"), crate::direct::home()) else { return };
    witness.join(&home);
    let log = logs::cloudtrail(&[logs::record("1", "01T06:00", serde_json::json!({}))]);
    home.ok(&["access", "import", &home.write("trail.json", log)]);
    assert_eq!(sealed(&home, "cosigned").len(), 2);
}

#[test]
fn a_server_sends_by_itself() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let company = Company::new();
    let home = &company.home;
    company.run_at(3, "pass");
    witness.join(home);
    company.run_at(3, "fail");
    let (heads, token) = (company.heads(), home.token("auditor", &[]));
    company.hours_ago(0);
    let server = Server::start(home, &[]);
    let is_cosigned = || {
        let catalog = home.emitter(None, Clock::default()).vault.catalog().unwrap();
        (standing(home)["size"].as_u64() > catalog.pins.last().map(|it| it.0)).then_some(())
    };
    eventually(|| (company.heads() > heads).then(is_cosigned)?);
    server.with_token(&token).post("/api/v1/freeze?back=/", "").is(303);
    assert_eq!(company.heads(), heads + 2);
    eventually(is_cosigned);
}

#[test]
fn a_time_stamp_covers_the_note_with_its_cosignatures() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let home = Home::new();
    witness.join(&home);
    let (openssl, _authority) = stamping(&home);
    let note = home.ok(&["checkpoint", "--stamp", "kept.tsr"]).says("— witness.example ").stdout;
    openssl.write("kept", note.as_bytes());
    openssl.write("kept.tsr", &std::fs::read(home.path("kept.tsr")).unwrap());
    openssl.run("ts -verify -data kept -in kept.tsr -CAfile tsa.crt").says("Verification: OK");
    assert_eq!(home.json(&["verify"])["stamps"], json!(1));
    independently(&home).exits(0);
}
