//! The system's clock is wrong under `emit`, and under a running `serve`.

use std::{fs, process::Command};

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::{
    Time,
    time::{DAY, HOUR, MINUTE},
};

use super::{Dice, Oracle, file, run};
use crate::{
    routes::caller::{Server, trail},
    scripted::{Scripted, says},
    support::{Home, Ran, each, items, plain, read_json, text},
};

/// A home whose processes read the clock through `clock.c`.
fn home_with_a_clock() -> Home {
    with_a_clock(Home::new())
}

pub fn with_a_clock(mut home: Home) -> Home {
    let (source, library) = (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faults/clock.c"), home.write("clock.so", ""));
    Ran::of(Command::new("cc").args(["-shared", "-fPIC", "-o", &library, source])).exits(0);
    let offset = home.write("offset", "0");
    home.env.extend([("LD_PRELOAD".into(), library), ("CLOCK_OFFSET_FILE".into(), offset)]);
    home
}

fn set_back(home: &Home, seconds: i64) {
    fs::rename(home.write("next", (-seconds).to_string()), home.path("offset")).unwrap();
}

/// More than the hour by which an entry may be older than heads that lack it.
fn step() -> i64 {
    2 * HOUR + Dice::new("clock").below(20 * 3600) as i64
}

fn member(json: &Value, name: &str) -> Option<Time> {
    serde_json::from_str::<Value>(text(json)).unwrap()[name].as_str().map(|it| it.parse().unwrap())
}

#[test]
fn no_time_of_sealing_and_no_heads_go_back_with_it() {
    let (home, began) = (home_with_a_clock(), Clock::default().now());
    let oracle = Oracle::of(&home);
    oracle.send(&home, "CTL-1", 0).exits(0);
    let kept = home.write("kept", home.ok(&["checkpoint"]).stdout);
    set_back(&home, step());
    for (n, command) in [(1, &["checkpoint"][..]), (2, &["keys", "rotate"])] {
        home.ok(command);
        oracle.send(&home, "CTL-1", n).exits(0);
        oracle.send(&home, &format!("NEW-{n}"), 0).exits(0);
    }
    oracle.recovered(&home, 5);
    for entry in home.objects("_logs/control").iter().map(read_json).filter(|it| it["leaf"].is_string()) {
        assert!(member(&entry["leaf"], "sealed_at") >= Some(began), "{entry}");
    }
    let catalog = home.emitter(None, Clock::default()).vault.catalog().unwrap();
    assert!(catalog.pins.iter().map(|(_, heads)| heads.unwrap().at).is_sorted(), "{:?}", catalog.pins);
    set_back(&home, 0);
    home.ok(&["verify", "--against", &kept]);
}

#[test]
fn a_server_goes_on_and_lengthens_no_session() {
    let home = home_with_a_clock();
    let (oracle, server) = (Oracle::of(&home), Server::start(&home, &[]));
    let (sender, early) = (server.caller(&home, "emitter", &[]), server.signed_in(&home, "auditor", &[]));
    let revoked = home.json(&["token", "create", "--subject", "gone@example.org", "--role", "auditor"]);
    home.ok(&["token", "revoke", text(&revoked["id"]), "--by", "admin@example.org"]);
    let post = |n| oracle.hears(&sender.post("/api/v1/runs", run("CTL-1", n).to_string()).is(201).json());
    post(0);
    set_back(&home, MINUTE);
    early.get("/controls/CTL-1").is(200);

    set_back(&home, step());
    post(1);
    early.get("/api/v1/controls").is(401).says("sign in again");
    server.with_token(text(&revoked["token"])).get("/api/v1/controls").is(401);
    server.signed_in(&home, "auditor", &[]).get("/controls/CTL-1").is(200);
    home.ok(&["checkpoint"]);
    drop(server);

    let batches: Vec<_> = home.objects("_trail").iter().rev().map(read_json).collect();
    let entries = batches.iter().flat_map(|batch| items(&batch["entries"]));
    assert!(entries.map(|it| member(&it["leaf"], "sealed_at").unwrap()).is_sorted());
    assert!(!trail(&home).iter().map(|event| text(&event["at"]).to_owned()).is_sorted(), "the clock never stepped");
    oracle.recovered(&home, 2);
}

#[test]
fn a_run_from_the_server_s_future_waits_in_the_spool() {
    let (home, mut sender) = (home_with_a_clock(), Home::empty());
    let (oracle, server) = (Oracle::of(&home), Server::start(&home, &[]));
    sender.env.push(("TICKMARK_TOKEN".into(), home.token("emitter", &[])));
    let file = sender.write("run.json", plain("CTL-1", &Clock::default().now().to_string(), &["fail"]).to_string());
    set_back(&home, step());
    sender.run(&["emit", &file, "--server", &server.url]).exits(2).says("in the future").says("waits in the spool");
    sender.run(&["emit", "--server", &server.url]).exits(2).says("still waiting");
    set_back(&home, 0);
    oracle.hears(&sender.json(&["emit", "--server", &server.url]));
    oracle.recovered(&home, 1);
}

#[test]
fn a_sink_s_rest_does_not_grow_by_the_step() {
    let (home, sink) = (home_with_a_clock(), Scripted::in_turn(vec![says(503, json!({}))]));
    home.configure(&format!("[sinks.openlineage]\nurl = {:?}", sink.url));
    home.emit(&run("CTL-1", 0), &[]);
    home.run(&["sinks", "deliver"]).exits(2);
    let before = sink.heard().len();
    set_back(&home, step());
    super::eventually(|| (home.emit(&run("CTL-1", 1), &[]), (sink.heard().len() > before).then_some(())).1);
}

const YEAR: i64 = 365 * DAY;

#[test]
fn a_clock_that_is_ahead_of_the_store_s_seals_nothing() {
    for home in [home_with_a_clock(), with_a_clock(crate::s3::home().0)] {
        home.register("CTL-1", json!({}));
        let (token, sent) = (home.token("auditor", &[]), file(&home, "CTL-1", 0));
        let before = home.json(&["verify"])["logs"].clone();
        set_back(&home, -2 * HOUR);
        let server = Server::start(&home, &["--only", "portal"]);
        server.with_token(&token).get("/api/v1/controls").is(503);
        drop(server);
        set_back(&home, -YEAR);
        let token = ["token", "create", "--subject", "a@example.org", "--role", "auditor"];
        for command in [&["emit", &sent][..], &["checkpoint"], &["keys", "rotate"], &token] {
            home.run(command).exits(2).says("this machine's clock says").says("nothing was sealed");
        }
        set_back(&home, -MINUTE);
        assert_eq!(home.json(&["verify"])["logs"], before);
        assert_eq!(home.json(&["emit", &sent])["runs"][0]["new"], true);
        home.ok(&["verify"]);
    }
}

#[test]
fn an_archive_that_is_dated_ahead_has_a_way_out_which_its_populations_tell() {
    let (home, now) = (Home::new(), Clock::default().now());
    let today = now.to_string()[..10].to_owned();
    let period = format!("{today}..{}", &now.plus(3 * DAY).to_string()[..10]);
    for control in ["CTL-1", "CTL-2"] {
        home.register(control, json!({ "effective_from": today }));
    }
    home.run(&["checkpoint", "--reset-clock"]).exits(2).says("nothing to reset");
    let ahead = home.emitter(None, Clock::default());
    ahead.vault.clock.set(now.plus(YEAR));
    let kept = home.write("kept", ahead.vault.seal_heads().unwrap().to_string());
    let emit =
        |control| home.ok(&["emit", &home.write("run.json", plain(control, &now.to_string(), &["pass"]).to_string())]);
    let population = |control| home.json(&["population", "--control", control, "--period", &period]);
    emit("CTL-1").says("--reset-clock");
    home.register("CTL-1", json!({ "effective_from": today, "frequency": "weekdays" }));
    let wrong = population("CTL-1");
    assert_eq!(each(&wrong["items"], "status"), ["pass", "missed", "missed", "missed"]);
    home.run(&["verify"]).exits(1).says("in the future").says("--reset-clock");

    home.ok(&["checkpoint", "--reset-clock"]).says("set back from");
    assert_eq!(population("CTL-2")["not_yet_due"], 4);
    assert!(!emit("CTL-2").stderr.contains("--reset-clock"));
    home.token("auditor", &[]);
    home.ok(&["checkpoint"]);
    for (control, timing, kinds) in [
        ("CTL-1", "sealed_late", &["unpinned", "sealed_late", "clock_reset"][..]),
        ("CTL-2", "on_time", &["unpinned", "clock_reset"]),
    ] {
        let now = population(control);
        assert_eq!(each(&now["items"], "timing"), [timing]);
        assert_eq!(each(&now["cautions"], "kind"), kinds);
        crate::population::in_the_browser(&home, control, &period, &now).exits(0);
    }
    // The definition that was dated ahead governs from tomorrow, and what was frozen stays as it was.
    let due = (1..4).filter(|days| now.plus(days * DAY).timestamp().strftime("%u").to_string().as_str() < "6").count();
    assert_eq!(population("CTL-1")["not_yet_due"], due);
    let frozen =
        home.json(&["population", "--control", "CTL-1", "--period", &period, "--freeze", text(&wrong["freeze"])]);
    assert_eq!(frozen["items"], wrong["items"]);
    home.ok(&["verify", "--against", &kept]).says("set the archive's clock back");
    crate::format::independently(&home).exits(0);
    assert!(!home.run(&["doctor"]).stdout.contains("--reset-clock"));
    home.run(&["checkpoint", "--reset-clock"]).exits(2).says("nothing to reset");
}

#[test]
fn a_clock_that_was_ahead_keeps_no_later_alert_back() {
    let (mut home, pager) = (home_with_a_clock(), Scripted::in_turn(vec![says(202, json!({}))]));
    home.configure(&format!("[sinks.pagerduty]\nrouting_key_env = \"KEY\"\nurl = {:?}", pager.url));
    home.env.push(("KEY".into(), "key".into()));
    home.register("CTL-1", json!({ "frequency": "hourly" }));
    set_back(&home, -YEAR);
    home.ok(&["sinks", "deliver"]);
    set_back(&home, 0);
    home.ok(&["sinks", "deliver"]);
    let before = pager.heard().len();
    set_back(&home, -3 * HOUR);
    home.ok(&["sinks", "deliver"]);
    assert!(text(&pager.heard()[before].json["payload"]["summary"]).starts_with("CTL-1 missed"));
}
