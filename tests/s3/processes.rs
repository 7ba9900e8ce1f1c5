//! Emitters and portals that share nothing but the bucket.

use std::{thread, time::Duration};

use serde_json::json;

use super::{home, home_behind, keys, proxy::Action};
use crate::{
    routes::caller::Server,
    services::{aws_env, minio, python},
    support::{Home, Ran, TIME, hour, items, plain, text},
};

#[test]
fn two_emitters_racing_on_one_control_lose_and_double_nothing() {
    let (first, _) = home();
    let second = first.copy();
    // Both send the even hours, and each has odd ones of its own.
    let send = |home: &Home, hours: [usize; 6]| {
        let is_new = |n| home.emit(&plain("CTL-1", &hour(n), &["pass", "fail"]), &[])["runs"][0]["new"] == true;
        hours.into_iter().filter(|n| is_new(*n)).collect::<Vec<_>>()
    };
    let mut sealed = thread::scope(|scope| {
        let other = scope.spawn(|| send(&second, [0, 1, 2, 5, 4, 6]));
        [send(&first, [0, 3, 2, 7, 4, 6]), other.join().unwrap()].concat()
    });
    sealed.sort_unstable();
    assert_eq!(sealed, [0, 1, 2, 3, 4, 5, 6, 7]);
    first.ok(&["reindex"]);
    let report = first.json(&["verify"]);
    assert_eq!([&report["runs"], &report["records"]], [8, 16]);
}

#[test]
fn the_portal_needs_to_write_nothing_but_its_trail() {
    let (home, bucket) = home();
    home.register("CTL-1", json!({}));
    let run = home.emit(&plain("CTL-1", &hour(0), &["pass"]), &[]);
    let (id, token) = (text(&run["runs"][0]["evidence_ids"][0]), home.token("auditor", &[]));
    let mut confined = home.copy();
    let credentials = Ran::of(python("s3/portal_credentials.py").arg(&bucket).envs(aws_env(minio(), minio())));
    confined.env.extend(serde_json::from_str::<Vec<(String, String)>>(&credentials.exits(0).stdout).unwrap());

    let before = keys(minio(), &bucket);
    let server = Server::start(&confined, &["--only", "portal"]);
    let auditor = server.with_token(&token);
    for path in [format!("/records/{id}"), "/api/v1/controls/CTL-1/population/proof?period=2026-01".into()] {
        auditor.get(&path).is(200);
    }
    assert_eq!(auditor.json(&format!("/api/v1/evidence/{id}/proof"))["versions"], json!({ "doubt": null }));
    let file = confined.write("forged.json", plain("CTL-1", TIME, &["pass"]).to_string());
    confined.run(&["emit", &file]).exits(2).says("403 AccessDenied");
    confined.run(&["checkpoint"]).exits(2).says("403 AccessDenied");

    let added: Vec<_> = keys(minio(), &bucket).into_iter().filter(|key| !before.contains(key)).collect();
    assert!(added.len() == 3 && added.iter().all(|key| key.starts_with("_trail/")), "{added:?}");
    assert_eq!(confined.json(&["verify"])["records"], 1);
}

#[test]
fn the_records_of_a_run_are_put_at_once() {
    let (home, _, proxy) = home_behind(minio());
    proxy.delay(Duration::from_millis(180));
    let run = home.emit(&plain("CTL-1", TIME, &["pass"; 78]), &[]);
    assert_eq!(items(&run["runs"][0]["evidence_ids"]).len(), 78);
    assert!(proxy.most_at_once() > 8, "{} at once", proxy.most_at_once());
}

#[test]
fn an_outage_in_the_middle_of_a_proof_is_not_called_damage() {
    let (home, _, proxy) = home_behind(minio());
    home.emit(&plain("CTL-1", TIME, &["pass"]), &[]);
    home.ok(&["checkpoint"]);
    let token = home.token("auditor", &[]);
    let path = "/api/v1/controls/CTL-1/runs/0/proof";
    let server = Server::start(&home, &["--only", "portal"]);
    let auditor = server.with_token(&token);
    let whole = auditor.json(path);
    proxy.take_requests();
    auditor.json(path);
    for failing in 1..=proxy.take_requests().len() {
        let mut count = 0;
        proxy.script(move |_| {
            count += 1;
            if count == failing { Action::Refuse(403, "AccessDenied") } else { Action::Pass }
        });
        let answer = auditor.get(path);
        let is_honest =
            || answer.json() == whole || ["unavailable", "unchecked"].iter().any(|it| answer.text().contains(it));
        assert!(answer.status == 503 || answer.status == 200 && is_honest(), "request {failing}: {}", answer.text());
    }
}
