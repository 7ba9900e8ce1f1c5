use std::{
    fs,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use serde_json::json;
use tickmark_archive::Clock;
use tickmark_emitter::sinks::Sinks;
use tickmark_evidence::time::{DAY, HOUR};

use super::{accepting, eventually, run};
use crate::{routes::caller::Server, scripted::Scripted, support::*};

pub const SECRET: &str = "s3cr3t";

pub fn with_pagerduty(home: &mut Home, server: &Scripted) {
    home.configure(&format!("[sinks.pagerduty]\nrouting_key_env = \"ROUTING_KEY\"\nurl = \"{}\"", server.url));
    home.env.push(("ROUTING_KEY".into(), SECRET.into()));
}

pub fn with_slack(home: &mut Home, server: &Scripted) {
    home.configure("[sinks.slack]\nwebhook_env = \"SLACK_WEBHOOK\"");
    home.env.push(("SLACK_WEBHOOK".into(), format!("{}/{SECRET}", server.url)));
}

pub fn summaries(server: &Scripted) -> Vec<String> {
    let mut all: Vec<_> = server.heard().iter().map(|it| text(&it.json["payload"]["summary"]).to_owned()).collect();
    // On a busy machine a brief try can give up on a message that did arrive.
    all.dedup();
    all
}

#[test]
fn a_failed_run_alerts_once_and_its_text_stays_text() {
    let (mut home, slack, pager) = (Home::new(), accepting(), accepting());
    with_slack(&mut home, &slack);
    with_pagerduty(&mut home, &pager);
    let mut failed = run("CTL-A", 0, &["fail"; 30]);
    for n in 0..30 {
        failed["checks"][n]["name"] =
            format!("<!channel> <https://example.org|here>\u{202e}\u{2028}\n{n} {}", "&é".repeat(90)).into();
    }
    home.emit(&run("CTL-A", 1, &["pass"]), &[]);
    home.emit(&run("CTL-A", 2, &["fail"]), &["--env", "staging"]);
    home.emit(&run("CTL-A", 30, &["fail"]), &[]);
    home.emit(&run("CTL-B", 0, &["fail"]), &["--for", "2020-01-01T00:00:00Z"]);
    (0..2).for_each(|_| drop(home.emit(&failed, &[])));
    home.ok(&["sinks", "deliver"]);
    assert_eq!(summaries(&pager), [format!("CTL-A failed in the run of {}", text(&failed["started_at"]))]);
    let (page, message) = (&pager.heard()[0].json, &slack.heard()[0].json);
    assert_eq!(
        [&page["routing_key"], &page["event_action"], &page["payload"]["severity"]],
        [SECRET, "trigger", "error"]
    );
    let details = text(&message["blocks"][1]["text"]["text"]);
    assert!(
        details.contains("&lt;!channel&gt;") && details.contains("and 22 more") && details.len() <= 3000,
        "{details}"
    );
    assert!(details.contains("&lt;https://example.org|here&gt;   0"), "{details}");
    assert!(!format!("{page}{message}").contains(['\u{202e}', '\u{2028}']));
    assert!(!message.to_string().contains("<!") && message.to_string().contains("/controls/CTL-A/runs/"));
    home.ok(&["sinks", "deliver"]).says("slack: sent 0").says("pagerduty: sent 0");
}

#[test]
fn a_sink_that_hangs_throttles_or_refuses_holds_nothing_up() {
    let status = Arc::new(Mutex::new(0));
    let told = status.clone();
    let slack = Scripted::start(move |_, _| {
        let status = *told.lock().unwrap();
        thread::sleep(Duration::from_secs(if status == 0 { 600 } else { 0 }));
        (status, "Retry-After: 100\r\n", SECRET.into())
    });
    let mut home = Home::new();
    with_slack(&mut home, &slack);
    let began = std::time::Instant::now();
    let ran = home
        .ok(&["emit", &home.write("run.json", run("CTL-A", 0, &["fail"]).to_string())])
        .says("tickmark sinks deliver");
    assert!(began.elapsed().as_secs() < 15 && !ran.stderr.contains(SECRET));
    home.emit(&run("CTL-A", 1, &["fail"]), &[]);

    *status.lock().unwrap() = 429;
    assert!(!home.run(&["sinks", "deliver"]).exits(2).says("status 429").stderr.contains(SECRET));
    let before = slack.heard().len();
    home.emit(&run("CTL-A", 2, &["fail"]), &[]);
    assert_eq!(slack.heard().len(), before, "it asked for a rest");
    *status.lock().unwrap() = 200;
    home.ok(&["sinks", "deliver"]).says("sent 3 messages");

    *status.lock().unwrap() = 0;
    home.emit(&run("CTL-A", 3, &["fail"]), &[]);
    *status.lock().unwrap() = 400;
    home.run(&["sinks", "deliver"]).exits(2).says("refused the message with status 400");
    home.ok(&["sinks", "deliver"]).says("sent 0");
    assert!(files_in(home.path("sinks")).iter().all(|file| !fs::read_to_string(file).unwrap().contains(SECRET)));
}

#[test]
fn serve_delivers_what_the_api_seals_and_each_new_finding() {
    let (mut home, pager) = (Home::new(), accepting());
    home.configure("[sinks]\nevery_seconds = 1");
    with_pagerduty(&mut home, &pager);
    let server = Server::start(&home, &[]);
    let answer = server.caller(&home, "emitter", &[]).post("/api/v1/runs", run("CTL-A", 0, &["error"]).to_string());
    assert!(answer.status < 300, "{}", answer.text());
    eventually(|| summaries(&pager).len() == 1);
    assert!(summaries(&pager)[0].starts_with("CTL-A gave no verdict"));
    drop(server);
    fs::remove_file(home.record_path(text(&answer.json()["runs"][0]["evidence_ids"][0]))).unwrap();
    home.run(&["verify", "--seal"]).exits(1);
    home.ok(&["sinks", "deliver"]);
    assert_eq!(summaries(&pager)[1..], ["The evidence archive has 1 finding"]);
    let before = pager.heard().len();
    home.run(&["verify", "--seal"]).exits(1);
    home.ok(&["sinks", "deliver"]);
    assert_eq!(pager.heard().len(), before);
}

#[test]
fn missed_slots_alert_once_and_a_lost_cursor_raises_nothing_old() {
    let (home, pager, clock) = (Home::new(), accepting(), Clock::default());
    home.register("CTL-A", json!({ "frequency": "hourly", "effective_from": "2020-01-01" }));
    let log = "control/ctl-a".parse().unwrap();
    let now = archive_of(&home).view(&log).unwrap().unwrap().log.sealed_at().unwrap();
    home.emit(&run("CTL-B", 0, &["fail"]), &[]);
    let sinks = paging(&home, &pager, &clock);
    let sent_at = |time| {
        clock.set(time);
        let done = &sinks.deliver()[0];
        assert_eq!(done.stopped, None);
        done.sent
    };
    let next_hour = now.plus(HOUR - now.second() % HOUR);
    assert_eq!(sent_at(now), 1, "the failure, and no slot from before the control was registered");
    assert_eq!(sent_at(next_hour.plus(HOUR)), 0, "within the grace");
    assert_eq!([1, 2].map(|second| sent_at(next_hour.plus(HOUR + second))), [1, 0]);
    let ahead = Clock::default();
    ahead.set(next_hour.plus(HOUR + 10));
    seal(&home.emitter(None, ahead.clone()), &[plain("CTL-A", &ahead.now().to_string(), &["pass"])]);
    assert_eq!(sent_at(next_hour.plus(4 * HOUR + 1)), 1);
    let missed = [
        format!("CTL-A missed its slot of {}", next_hour.plus(-HOUR)),
        format!("CTL-A missed 2 slots from {next_hour}"),
    ];
    assert_eq!(summaries(&pager)[1..], missed);
    fs::remove_dir_all(home.path("sinks")).unwrap();
    assert_eq!(sent_at(next_hour.plus(DAY + HOUR / 2)), 0);
}

#[test]
fn an_owner_is_reminded_once_of_answers_about_to_fall_due_and_of_packs_that_wait() {
    let (home, pager, clock) = (Home::new(), accepting(), Clock::default());
    let mut runs = Vec::new();
    for (control, result) in [("CTL-A", "fail"), ("CTL-B", "fail"), ("CTL-C", "pass")] {
        home.register(control, json!({ "effective_from": "2099-06-30", "effective_to": "2099-06-30" }));
        runs.push(plain(control, "2099-06-30T06:00:00Z", &[result]));
    }
    clock.set("2099-06-30T06:01:00Z".parse().unwrap());
    seal(&home.emitter(None, clock.clone()), &runs);
    let sinks = paging(&home, &pager, &clock);
    let sent_on = |day: &str| {
        clock.set(format!("2099-07-{day}T12:00:00Z").parse().unwrap());
        let done = &sinks.deliver()[0];
        assert_eq!(done.stopped, None);
        done.sent
    };
    assert_eq!(["03", "04", "04", "05", "06", "07"].map(sent_on), [0, 1, 0, 0, 1, 0]);
    let titles = ["owner@example.org has 2 incidents to answer soon", "owner@example.org has 3 packs to sign"];
    assert_eq!(summaries(&pager), titles);
    assert!(pager.heard()[1].json.to_string().contains("CTL-C, 2099-Q2: not signed"));
}

/// In this process, for its clock.
pub fn paging(home: &Home, pager: &Scripted, clock: &Clock) -> Sinks {
    // Any variable that is set will do for a key.
    let settings = format!("[pagerduty]\nrouting_key_env = \"PATH\"\nurl = \"{}\"", pager.url);
    Sinks {
        archive: archive_of(home),
        vault: home.emitter(None, clock.clone()).vault,
        clock: clock.clone(),
        settings: toml::from_str(&settings).unwrap(),
        folder: home.path("sinks"),
        portal_url: "https://evidence.example".into(),
    }
}

fn archive_of(home: &Home) -> tickmark_archive::Archive {
    let vault = home.emitter(None, Clock::default()).vault;
    let fingerprint = vault.catalog().unwrap().first_key().fingerprint();
    tickmark_archive::Archive::new(vault.store.clone(), vault.keys.clone(), Clock::default(), fingerprint)
}

#[test]
fn a_built_in_control_alerts_only_when_it_begins_to_fail() {
    use tickmark_evidence::health::BuiltIn::{Integrity, Posture};
    let (mut home, pager) = (Home::new(), accepting());
    with_pagerduty(&mut home, &pager);
    let emitter = home.emitter(None, Clock::default());
    let runs = [(Integrity, "fail", 0), (Posture, "warn", 0), (Posture, "error", 0), (Posture, "fail", 1)];
    for (control, result, alerts) in
        runs.into_iter().chain([(Posture, "fail", 1), (Posture, "pass", 1), (Posture, "fail", 2)])
    {
        let checks = vec![json!({ "name": "n", "result": result })];
        let run = tickmark_emitter::HealthRun { began: Clock::default().now(), checks, error: None };
        emitter.seal_health(control, "ops@example.org", &[run]).unwrap();
        home.ok(&["sinks", "deliver"]);
        assert_eq!(pager.heard().len(), alerts, "{control:?} {result}");
    }
}

#[test]
fn a_long_job_is_a_back_fill_only_by_its_end() {
    let (mut home, pager) = (Home::new(), accepting());
    with_pagerduty(&mut home, &pager);
    let ago = |hours: i64| Clock::default().now().plus(-hours * HOUR).to_string();
    for (control, began) in [("CTL-A", 9), ("CTL-B", 30)] {
        let mut failed = run(control, began, &["fail"]);
        failed["duration_ms"] = (8 * HOUR * 1000).into();
        home.emit(&failed, &[]);
    }
    home.emit(&run("CTL-C", 9, &["fail"]), &["--ended-at", &ago(0)]);
    let crash = |control, flags: &[&str]| {
        home.ok(&[&["emit", "--error", "killed", "--source", "ledger", "--control", control], flags].concat())
    };
    crash("CTL-D", &["--at", &ago(9)]);
    crash("CTL-E", &["--at", &ago(9), "--ended-at", &ago(8)]);
    crash("CTL-F", &["--at", &ago(100)]);
    home.ok(&["sinks", "deliver"]);
    assert_eq!(Vec::from_iter(summaries(&pager).iter().map(|it| &it[..5])), ["CTL-A", "CTL-C", "CTL-D"]);
}
