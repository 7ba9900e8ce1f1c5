//! The built-in controls, and the health page.

use serde_json::json;
use tickmark_archive::Clock;
use tickmark_emitter::HealthRun;
use tickmark_evidence::{health::BuiltIn, time::DAY};

use super::{eventually, runs_of};
use crate::{
    routes::caller::Server,
    support::{Home, TIME, each, edit, plain, text},
};

#[test]
fn an_auditor_of_one_control_sees_that_the_archive_failed_and_not_where() {
    let home = Home::new();
    home.emit(&plain("CTL-A", TIME, &["pass"]), &[]);
    let secret = home.emit(&plain("CTL-SECRET", TIME, &["fail"]), &[]);
    edit(home.record_path(text(&secret["runs"][0]["evidence_ids"][0])), "\"fail\"", "\"pass\"");
    home.run(&["verify", "--seal"]).exits(1).says("health page");
    home.run(&["doctor", "--seal"]).says("TICKMARK-POSTURE");
    for prefix in ["tickmark-archive", "_attachments/tickmark-integrity", "_logs/control/tickmark-integrity"] {
        let stored = home.stored_text(prefix).to_lowercase();
        assert!(!stored.is_empty() && !stored.contains("ctl-secret"), "{stored}");
    }

    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &["--control", "CTL-A", "--period", "2020-Q1"]);
    let page = auditor.get("/health").is(200).says("record changed: 1").says("Fail: 1").says("which has no locks");
    let page = page.hides("CTL-SECRET").hides("GOVERNANCE").text();
    let proof = page.split("href=\"").find(|it| it.starts_with("/controls/TICKMARK-INTEGRITY/population")).unwrap();
    let population = auditor.json(&format!("/api/v1{}", proof.split('"').next().unwrap()));
    assert_eq!(each(&population["items"], "status"), ["fail"]);
    auditor.get("/api/v1/controls/TICKMARK-INTEGRITY/runs/1/proof").is(200).hides("CTL-SECRET");

    let (admin, owner) = (server.caller(&home, "admin", &[]), server.caller(&home, "owner", &[]));
    for (caller, path) in [(&admin, "/controls"), (&admin, "/api/v1/evidence"), (&admin, "/search"), (&owner, "/")] {
        caller.get(path).is(200).hides("TICKMARK-INTEGRITY");
    }
    assert_eq!(each(&home.json(&["controls", "list"])["controls"], "control_id"), ["CTL-A", "CTL-SECRET"]);
    let report = home.run(&["verify", "--json"]).json();
    assert_eq!([&report["records"], &report["runs"], &report["health_runs"]], [2, 2, 2]);
}

#[test]
fn nobody_else_seals_or_registers_a_built_in_control() {
    let home = Home::new();
    home.ok(&["verify", "--seal"]);
    let (named, other) = (plain("tickmark-integrity", TIME, &["pass"]).to_string(), plain("CTL-A", TIME, &["pass"]));
    home.run(&["emit", &home.write("named.json", &named)]).exits(2).says("built in");
    home.run(&["emit", &home.write("other.json", other.to_string()), "--control", "TICKMARK-LOCKS"])
        .exits(2)
        .says("built in");
    let registry = "control_id,cde_id,title,owner,frequency,time_zone,effective_from\n\
                    TICKMARK-INTEGRITY,C,T,o@example.org,monthly,UTC,2026-01-01\n";
    home.run(&["controls", "import", &home.write("registry.csv", registry)]).exits(2).says("built-in");
    let server = Server::start(&home, &[]);
    server.caller(&home, "admin", &[]).post("/api/v1/runs", named).is(422).says("built in");
    assert_eq!(runs_of(&home, "TICKMARK-INTEGRITY").len(), 1);
}

#[test]
fn days_and_years_without_a_check_show_though_nothing_was_sealed_since() {
    let (home, clock) = (Home::new(), Clock::default());
    let emitter = home.emitter(None, clock.clone());
    let seal = |control, time: &str| {
        clock.set(time.parse().unwrap());
        let run = HealthRun { began: clock.now(), checks: vec![json!({ "name": "n", "result": "pass" })], error: None };
        emitter.seal_health(control, "ops@example.org", &[run]).unwrap();
    };
    seal(BuiltIn::Integrity, "2024-12-27T01:00:00Z");
    seal(BuiltIn::Integrity, "2024-12-29T01:00:00Z");
    seal(BuiltIn::AllLocks, "2023-05-01T01:00:00Z");
    let server = Server::start(&home, &[]);
    let page = server.caller(&home, "auditor", &[]).get("/health?period=2024").is(200);
    page.says("Not checked: 2024-12-28, 2024-12-30, 2024-12-31.").says("Not checked: 2024.").says("Never run");
}

#[test]
fn a_time_before_the_first_check_was_not_watched_and_a_day_leads_to_its_worst_run() {
    let (home, clock) = (Home::new(), Clock::default());
    let emitter = home.emitter(None, clock.clone());
    for (time, result) in
        [("2024-12-27T01:00:00Z", "pass"), ("2024-12-27T02:00:00Z", "fail"), ("2024-12-27T03:00:00Z", "pass")]
    {
        clock.set(time.parse().unwrap());
        let run = HealthRun { began: clock.now(), checks: vec![json!({ "name": "n", "result": result })], error: None };
        emitter.seal_health(BuiltIn::Integrity, "ops@example.org", &[run]).unwrap();
    }
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let page = |period| auditor.get(&format!("/health?period={period}")).is(200).hides("Nothing was due");
    page("2024-Q3").says("nothing here shows that it was watched").says("Not watched before 2024-12-27");
    let quarter = page("2024-Q4").says("Not watched before 2024-12-27").text();
    let day = quarter.split("<a ").find(|it| it.contains("2024-12-27: Fail")).unwrap();
    assert!(day.contains("/controls/TICKMARK-INTEGRITY/runs/2\""), "{day}");
    page("2025-Q1").hides("Not watched before");
    page("2190").says("has not begun");
}

#[test]
fn one_of_several_emitters_makes_each_check() {
    let home = Home::new();
    home.configure("[health]\nstart_after = \"0s\"");
    let _servers = [(); 3].map(|()| Server::start(&home, &["--only", "emitter"]));
    let controls = ["TICKMARK-INTEGRITY", "TICKMARK-POSTURE"];
    eventually(|| controls.iter().all(|it| !runs_of(&home, it).is_empty()));
    // One turn for each day, lest the test cross midnight.
    let turns = home.objects("_logs/turns");
    assert!(turns.len() >= 2 && turns.iter().all(|it| it.ends_with("000000.json")), "{turns:?}");
    for control in controls {
        let days: Vec<_> = runs_of(&home, control).iter().map(|it| it.body.time.second() / DAY).collect();
        assert!(days.windows(2).all(|pair| pair[0] != pair[1]), "{control}");
    }
    let vault = home.emitter(None, Clock::default()).vault;
    assert_eq!(vault.catalog().unwrap().verifications(u64::MAX).unwrap()[0].findings, 0);
    assert!(runs_of(&home, "TICKMARK-LOCKS").is_empty());
}

#[test]
fn the_daily_verification_alone_can_be_switched_off() {
    let home = Home::new();
    home.configure("[health]\nstart_after = \"0s\"\ndaily_verify = false");
    let _server = Server::start(&home, &["--only", "emitter"]);
    eventually(|| !runs_of(&home, "TICKMARK-POSTURE").is_empty());
    // A check takes its turn first of all.
    assert!(!home.path("archive/_logs/turns/tickmark-integrity").exists());
    assert!(home.path("archive/_logs/turns/tickmark-posture").exists());
}

#[test]
fn a_turn_passes_on_once_its_lease_is_over() {
    let (home, clock) = (Home::new(), Clock::default());
    let (vault, start) = (home.emitter(None, clock.clone()).vault, clock.now());
    let taken = [0, 0, 99, 100, 101].map(|later| {
        clock.set(start.plus(later));
        vault.take_turn("job", 100).unwrap()
    });
    assert_eq!(taken, [true, false, false, true, false]);
}

#[test]
fn a_check_that_broke_off_is_made_again_but_not_for_ever() {
    for (broken, turns) in [(2, 1), (3, 0)] {
        let (home, began) = (Home::new(), Clock::default().now());
        let runs: Vec<_> = (0..broken).map(|_| HealthRun { began, checks: Vec::new(), error: Some("Broke") }).collect();
        home.emitter(None, Clock::default()).seal_health(BuiltIn::Integrity, "ops@example.org", &runs).unwrap();
        home.configure("[health]\nstart_after = \"0s\"");
        let _server = Server::start(&home, &["--only", "emitter"]);
        eventually(|| {
            !runs_of(&home, "TICKMARK-POSTURE").is_empty() && runs_of(&home, "TICKMARK-INTEGRITY").len() >= 3
        });
        let day = format!("tickmark-integrity/{}", &began.to_string()[..10]);
        let taken = home.objects("_logs/turns").iter().filter(|it| it.to_string_lossy().contains(&day)).count();
        assert!(taken == turns || Clock::default().now().second() / DAY != began.second() / DAY, "{broken}: {taken}");
    }
}
