//! Where a refusal shows, and the demo's witness.

use std::{fs, io::Cursor, net::TcpStream};

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::{
    LogName,
    time::{DAY, HOUR},
    witness::Cosigned,
};

use super::{Witness, sealed, send};
use crate::{
    faults::clock::with_a_clock,
    routes::caller::{Caller, Server},
    scripted::{Scripted, says},
    support::{Home, each, items, text},
};

const ALWAYS: &str = "2020-01-01..2040-12-31";
const REFUSED: &str = "witness witness.example refused this archive at ";

/// Lets a copy of the home get ahead at the witness, which then refuses the home.
fn fork(home: &Home) {
    let copy = home.copy();
    (0..3).for_each(|_| drop(copy.ok(&["checkpoint"])));
    home.run(&["checkpoint"]).exits(1);
}

/// Doctor's checks of the witnesses, each as its name and outcome.
fn doctor(home: &Home, flags: &[&str]) -> Vec<String> {
    let report = home.run(&[&["doctor", "--json"], flags].concat()).json();
    let all = items(&report["checks"]).iter().map(|it| format!("{}: {}", text(&it["name"]), text(&it["outcome"])));
    all.filter(|it| it.starts_with("witness") || it.starts_with("submission")).collect()
}

fn report(home: &Home, period: &str, status: i32) -> Value {
    home.run(&["access", "report", "--period", period, "--json"]).exits(status).json()["witnesses"].take()
}

fn workbook(committee: &Caller, query: &str) -> String {
    let mut zip =
        zip::ZipArchive::new(Cursor::new(committee.get(&format!("/report.xlsx{query}")).is(200).bytes)).unwrap();
    (0..zip.len()).map(|at| std::io::read_to_string(zip.by_index(at).unwrap()).unwrap()).collect()
}

#[test]
fn a_refusal_shows_everywhere_though_the_report_is_older_and_the_witness_is_removed() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let home = Home::new();
    witness.join(&home);
    let server = Server::start(&home, &["--only", "portal"]);
    let [auditor, committee] = ["auditor", "committee"].map(|role| server.caller(&home, role, &[]));
    let frozen = home.json(&["checkpoint"]);
    let query = format!("?period=2026-Q1&checkpoint={}.{}", frozen["size"], text(&frozen["root"]));
    auditor.get("/health").says("witness.example").says("Up to date").hides("Alarm");
    auditor.get("/metrics").says("tickmark_witness_refusals 0\n").says("tickmark_witnesses 1\n");
    committee.get(&format!("/report{query}")).says("Outside witnesses: witness.example").hides("Alarm");
    assert_eq!(doctor(&home, &[]), ["submission key: ok", "witness 1: ok"]);
    assert_eq!(home.json(&["verify"])["cosignatures"], sealed(&home, "cosigned").len());

    fork(&home);
    assert_eq!(auditor.json("/api/v1/health")["witnesses"][0]["state"], "refused");
    for _ in 0..2 {
        auditor.get("/health").says("Alarm").says(REFUSED);
        assert!(text(&auditor.json("/api/v1/health")["alarms"][0]).contains(REFUSED));
        auditor.get("/metrics").says("tickmark_witness_refusals 1\n").hides("witness.example");
        committee.get(&format!("/report{query}")).says("Alarm").says(REFUSED);
        committee.get(&format!("/report.csv{query}&table=witnesses")).says("still stands");
        assert_eq!(committee.json(&format!("/api/v1/access{query}"))["witnesses"]["refusals"][0]["stands"], true);
        assert!(workbook(&committee, &query).contains(REFUSED));
        home.run(&["access", "report", "--period", "2026-Q1"]).exits(1).says(REFUSED);
        assert_eq!(home.findings(&[]), ["witness_refused witness.example"]);
        assert_eq!(doctor(&home, &["--seal"]).last().unwrap(), "witness 1: problem");
        home.run(&["witness", "remove", "witness.example"]);
    }
    let last = report(&home, ALWAYS, 1);
    assert_eq!((each(&last["changes"], "change"), &last["listed"]), (vec!["added", "removed"], &json!([])));
}

#[test]
fn a_refusal_alerts_once_and_stays_in_its_periods_report() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let (mut home, pager) = (Home::new(), Scripted::in_turn(vec![says(202, json!({}))]));
    witness.join(&home);
    fork(&home);
    home.configure(&format!("[sinks.pagerduty]\nrouting_key_env = \"KEY\"\nurl = \"{}\"", pager.url));
    home.env.push(("KEY".into(), "key".into()));
    for _ in 0..2 {
        home.ok(&["sinks", "deliver"]);
        assert_eq!(send(&home), ["refused"]);
        home.run(&["verify", "--seal"]).exits(1);
    }
    let [alert] = &pager.heard()[..] else { panic!("{:?}", pager.heard()) };
    assert_eq!(alert.json["payload"]["severity"], "critical");
    assert!(alert.json["payload"]["custom_details"].to_string().contains("witness.example"));

    witness.forget();
    assert_eq!(send(&home), ["cosigned"]);
    home.ok(&["verify", "--seal"]);
    let past = &report(&home, ALWAYS, 0)["refusals"][0];
    assert!(past["stands"] == false && past["lifted_at"].is_string(), "{past}");
    assert_eq!(report(&home, "2020", 0), json!({ "listed": [witness.key], "changes": [], "refusals": [] }));

    // A new refusal is news, which the command itself brings.
    home.copy().ok(&["checkpoint"]);
    assert_eq!(send(&home), ["refused"]);
    crate::faults::eventually(|| pager.heard().into_iter().find(|it| it.json["dedup_key"] != alert.json["dedup_key"]));
}

#[test]
fn a_witness_that_is_away_for_over_a_day_is_a_warning() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    witness.stop();
    for (away, state, warnings) in [(DAY - HOUR, "waiting", 0), (DAY + HOUR, "overdue", 1)] {
        let home = &with_a_clock(Home::empty());
        home.write("offset", (-away).to_string());
        home.ok(&["init", "--company", "Example"]);
        home.ok(&["witness", "add", &witness.url, "--key", &witness.key]);
        home.write("offset", "0");
        let server = Server::start(home, &["--only", "portal"]);
        let auditor = server.caller(home, "auditor", &[]);
        let health = auditor.json("/api/v1/health");
        assert_eq!((&health["alarms"], items(&health["warnings"]).len()), (&json!([]), warnings));
        assert_eq!(health["witnesses"][0]["state"], state);
        assert_eq!(auditor.get("/health").hides("Alarm").text().matches("over a day behind").count(), warnings);
        assert_eq!(doctor(home, &[]), ["submission key: ok", "witness 1: warning"]);
    }
}

#[test]
fn doctor_finds_a_submission_key_that_is_swapped_or_lost() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let home = Home::new();
    witness.join(&home);
    let file = home.write(&format!("keys/{}.key", text(&sealed(&home, "witnesses")[0]["key_id"])), "7".repeat(64));
    assert_eq!(doctor(&home, &[])[0], "submission key: problem");
    fs::remove_file(file).unwrap();
    assert_eq!(doctor(&home, &[])[0], "submission key: problem");
}

#[test]
fn verify_finds_a_bad_cosignature_and_one_of_another_history() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let home = Home::new();
    witness.join(&home);
    let (copy, other) = (home.copy(), home.copy());
    let note = copy.ok(&["checkpoint"]).stdout;
    let seal = |home: &Home, note: &str| {
        let vault = home.emitter(None, Clock::default()).vault;
        vault.append_one(&LogName::Catalog, &Cosigned { checkpoint: note.parse().unwrap() }).unwrap();
        Vec::from_iter(home.findings(&[]).iter().map(|it| it.split(' ').next().unwrap().to_owned()))
    };
    // Within the signature, which ends the last line.
    let (mut bad, at) = (note.clone(), note.len() - 20);
    bad.replace_range(at..=at, if note[at..].starts_with('A') { "B" } else { "A" });
    assert_eq!(seal(&copy, &bad), ["cosignature_invalid"]);
    assert_eq!(seal(&home, &note), ["cosignature_invalid"], "it is longer than this catalog");
    other.emitter(None, Clock::default()).seal_heads().unwrap();
    assert_eq!(seal(&other, &note), ["history_rewritten"]);
}

#[test]
fn the_demo_has_a_real_witness_and_leaves_nothing_running() {
    let Some(_) = Witness::start("witness.example") else { return };
    let (mut home, tools) = (Home::empty(), concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/witness/usr/bin"));
    home.env.push(("PATH".into(), format!("{tools}:{}", std::env::var("PATH").unwrap())));
    let built = home.json(&["demo", "--no-serve", "--home", "."]);
    let listed = home.json(&["witness", "list"]);
    assert_eq!([&listed["trust"], &listed["witnesses"][0]["key"]], [&built["trust"], &built["witness"]]);
    assert!(TcpStream::connect(text(&listed["witnesses"][0]["url"]).trim_start_matches("http://")).is_err());
    assert!(!home.path("witness/agent.sock").exists());

    let day = |ago: i64| Clock::default().now().plus(-ago * DAY).to_string()[..10].to_owned();
    let period = format!("{}..{}", day(3), day(0));
    home.ok(&["bundle", "export", "--period", &period, "--control", "CTL-CDE-SWR-001-001", "--output", "b.zip"]);
    let report = home.json(&["bundle", "verify", "b.zip", "--trust", text(&built["trust"])]);
    let count = |kind: &str| items(&report["cautions"]).iter().find(|it| it["kind"] == kind).map(|it| &it["count"]);
    let in_time = report["controls"][0]["items"].as_u64().unwrap() - count("sealed_late").unwrap().as_u64().unwrap();
    assert!(count("unpinned").is_none() && (20..=25).contains(&in_time), "{report}");
}
