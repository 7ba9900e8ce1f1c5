//! What a server asks of the bucket while nothing happens, and what it still notices.

use std::{fs, sync::Arc, thread, time::Duration};

use serde_json::{Value, json};
use tickmark_archive::{
    Archive, Clock,
    store::{Object, Store},
};
use tickmark_emitter::{Emitter, sinks::Sinks};
use tickmark_evidence::Time;

use super::{
    bucket, far_off,
    proxy::{Action, Proxy},
    store,
};
use crate::{
    routes::caller::Server,
    services::{aws_env, minio},
    sinks::{accepting, alerts::summaries, eventually, run},
    support::{Home, each, hour, plain, seal},
};

/// Daily controls `CTL-0` and on, which are registered on a folder, as that is quick. `CTL-0` has a run.
fn company(controls: usize, from: &str) -> (Home, String, Proxy) {
    let (mut home, bucket, proxy) = (Home::new(), bucket(minio()), Proxy::start(minio()));
    let rows = (0..controls).map(|n| format!("CTL-{n},CDE-1,Fares add up,owner@example.org,daily,UTC,{from}\n"));
    let registry = "control_id,cde_id,title,owner,frequency,time_zone,effective_from\n".to_owned();
    home.ok(&["controls", "import", &home.write("registry.csv", registry + &rows.collect::<String>())]);
    home.emit(&plain("CTL-0", &hour(1), &["pass"]), &[]);
    let (root, files) = (home.path("archive"), home.objects(""));
    let held: Vec<_> = files.iter().map(|it| (it.strip_prefix(&root).unwrap(), fs::read(it).unwrap())).collect();
    let objects: Vec<_> = held.iter().map(|(key, bytes)| Object { key: key.to_str().unwrap(), bytes }).collect();
    store(minio(), &bucket).create(&objects, far_off()).unwrap();
    home.configure(&format!("[archive]\nurl = \"s3://{bucket}\"\n"));
    home.env = aws_env(&proxy.url, &proxy.url);
    (home, bucket, proxy)
}

/// It has an index of its own, and no sink.
fn elsewhere(home: &Home, endpoint: &str, bucket: &str, clock: Clock) -> Emitter {
    let index = Arc::new(tickmark_archive::index::Sqlite::new(home.path("other.db")));
    Emitter { index, ..home.emitter(Some(Arc::new(store(endpoint, bucket))), clock) }
}

/// As an earlier release does: the store hears of no notice.
fn seal_unnoticed(home: &Home, bucket: &str, work: impl FnOnce(&Home)) {
    let mut old = home.copy();
    old.write(
        "tickmark.toml",
        fs::read_to_string(home.path("tickmark.toml")).unwrap().split("\n[archive]").next().unwrap(),
    );
    old.env.clear();
    let before = old.objects("");
    work(&old);
    for file in old.objects("").iter().filter(|it| !before.contains(it)) {
        let key = file.strip_prefix(old.path("archive")).unwrap().to_str().unwrap();
        store(minio(), bucket).create(&[Object { key, bytes: &fs::read(file).unwrap() }], far_off()).unwrap();
    }
}

#[test]
fn an_idle_server_polls_three_times_a_beat_whatever_its_controls_and_sinks() {
    let ((mut home, bucket, proxy), sink, pager) = (company(20, "2026-01-01"), accepting(), accepting());
    home.configure(&format!(
        "[sinks]\nevery_seconds = 1\nslack.webhook_env = \"HOOK\"\nopenlineage.url = \"{}\"\n\
         pagerduty = {{ routing_key_env = \"HOOK\", url = \"{}\" }}",
        sink.url, pager.url
    ));
    home.env.push(("HOOK".into(), sink.url.clone()));
    let _server = Server::start(&home, &[]);
    let has_looked = |sink| fs::read_to_string(home.path(sink)).is_ok_and(|it| it.contains("\"looked\":\""));
    eventually(|| has_looked("sinks/slack.json") && has_looked("sinks/pagerduty.json"));
    let is_quiet = (0..10).any(|_| {
        proxy.take_requests();
        thread::sleep(Duration::from_secs(2));
        let requests = proxy.take_requests();
        let looks = requests.iter().filter(|it| it.target.contains("notices")).count();
        // The edges of the two seconds may each cut a look.
        (1..=3).contains(&looks) && requests.len() <= 3 * looks + 2
    });
    assert!(is_quiet);
    let failed = run("CTL-19", 0, &["fail"]);
    seal(&elsewhere(&home, minio(), &bucket, Clock::default()), &[failed]);
    eventually(|| summaries(&pager).iter().any(|it| it.starts_with("CTL-19 failed")));
}

#[test]
fn a_look_finds_what_was_sealed_after_a_crash_a_lost_notice_or_with_none() {
    let (home, bucket, proxy) = company(3, "2026-01-01");
    let watch = elsewhere(&home, minio(), &bucket, Clock::default()).vault.watch.clone();
    let size = |id: &str| watch.look().unwrap().size(&id.parse().unwrap());
    assert_eq!(size("CTL-2"), 1);
    seal_unnoticed(&home, &bucket, |old| drop(old.emit(&plain("CTL-0", &hour(30), &["pass"]), &[])));
    assert_eq!(size("CTL-0"), 3, "it is that log's turn");

    let file = home.write("run.json", plain("CTL-0", &hour(60), &["pass"]).to_string());
    let refuse = |part: &'static str| {
        proxy.script(move |it| if it.puts(part) { Action::Refuse(403, "AccessDenied") } else { Action::Pass });
    };
    refuse("/notices/");
    home.run(&["emit", &file]).exits(2);
    assert_eq!(size("CTL-0"), 3, "no checkpoint is put without its notice");
    refuse("nothing");
    home.ok(&["emit", &file]);
    assert_eq!(size("CTL-0"), 4);

    home.emit(&plain("CTL-NEW", &hour(1), &["pass"]), &[]);
    assert_eq!(size("CTL-NEW"), 1);
    assert_eq!(home.findings(&[]), [""; 0]);
}

#[test]
fn a_sink_that_leaves_a_log_alone_still_tells_a_missed_slot_and_reminds() {
    let ((home, bucket, proxy), pager, clock) = (company(1, "2099-06-29"), accepting(), Clock::default());
    let vault = elsewhere(&home, &proxy.url, &bucket, clock.clone()).vault;
    let fingerprint = vault.catalog().unwrap().first_key().fingerprint();
    let archive = Archive::new(vault.store.clone(), vault.keys.clone(), clock.clone(), fingerprint);
    let settings = format!("every_seconds = 1\npagerduty = {{ routing_key_env = \"PATH\", url = \"{}\" }}", pager.url);
    let (settings, folder) = (toml::from_str(&settings).unwrap(), home.path("sinks"));
    let watch = vault.watch.clone();
    let sinks =
        Sinks { archive, vault, clock: clock.clone(), settings, folder, portal_url: "https://evidence.example".into() };
    let mut round = sinks.rounds(watch).remove(0).1;
    let mut at = |time: &str| {
        let before = pager.heard().len();
        clock.set(time.parse::<Time>().unwrap());
        proxy.take_requests();
        round();
        (summaries(&pager).split_off(before).join("; "), proxy.take_requests().len() > 3)
    };
    at("2099-06-30T12:00:00Z");
    assert_eq!(at("2099-07-01T00:00:00Z"), (String::new(), false));
    assert_eq!(at("2099-07-01T00:00:01Z"), ("CTL-0 missed its slot of 2099-06-29T00:00:00Z".into(), true));
    assert_eq!(at("2099-07-01T02:00:00Z").0, "");
    assert_eq!(at("2099-07-01T23:00:00Z"), (String::new(), false));
    assert!(at("2099-07-04T12:00:00Z").0.ends_with("has 1 incident to answer soon"));
}

#[test]
fn a_search_costs_the_same_at_ten_times_the_controls_and_finds_what_another_emitter_sealed() {
    let costs = [2, 20].map(|controls| {
        let (home, bucket, proxy) = company(controls, "2026-01-01");
        let server = Server::start(&home, &["--only", "portal"]);
        let callers = [server.caller(&home, "auditor", &["--period", "2026"]), server.caller(&home, "owner", &[])];
        let found = |at: usize| -> Value { callers[at].json("/api/v1/evidence")["items"].clone() };
        let cost = [0, 1].map(|at| {
            found(at);
            proxy.take_requests();
            assert_eq!(each(&found(at), "control_id"), ["CTL-0"]);
            proxy.take_requests().len()
        });
        seal(&elsewhere(&home, minio(), &bucket, Clock::default()), &[plain("CTL-1", &hour(2), &["pass"])]);
        assert_eq!(each(&found(0), "control_id"), ["CTL-1", "CTL-0"]);
        // No notice decides who may see a control.
        seal_unnoticed(&home, &bucket, |old| old.register("CTL-0", json!({ "owner": "other@example.org" })));
        assert_eq!(each(&found(1), "control_id"), ["CTL-1"]);
        cost
    });
    println!("an auditor's and an owner's search: {costs:?}");
    assert_eq!(costs[0], costs[1]);
}
