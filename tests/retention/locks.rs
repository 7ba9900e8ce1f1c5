//! Real locks, on MinIO.

use aws_sdk_s3::{
    primitives::DateTime,
    types::{ObjectLockLegalHoldStatus, ObjectLockRetention},
};
use serde_json::json;
use tickmark_archive::{Clock, store::Reader};
use tickmark_evidence::{Time, time::DAY};

use super::eventually;
use crate::{
    routes::caller::Server,
    s3::{self, call, client},
    services::{aws_env, minio},
    support::{Home, TIME, each, edit, plain, text},
};

const FIRST_ENTRY: &str = "_logs/catalog/entries/000000000000.json";

fn keys(bucket: &str, prefix: &str) -> Vec<String> {
    <dyn Reader>::keys(&s3::store(minio(), bucket), prefix).unwrap()
}

fn lock(bucket: &str, key: &str) -> (String, Time) {
    let found = call(client(minio()).get_object_retention().bucket(bucket).key(key).send()).unwrap().retention.unwrap();
    (found.mode.unwrap().to_string(), Time::from_second(found.retain_until_date.unwrap().secs()))
}

fn is_held(bucket: &str, key: &str) -> bool {
    let head = call(client(minio()).head_object().bucket(bucket).key(key).send()).unwrap();
    head.object_lock_legal_hold_status == Some(ObjectLockLegalHoldStatus::On)
}

fn in_years(years: u8) -> Time {
    Clock::default().now().plus_years(years)
}

#[test]
fn short_absent_and_weaker_locks_are_found_by_the_oldest_version() {
    let (home, bucket) = s3::home();
    home.emit(&plain("CTL-A", TIME, &["pass"; 8]), &[]);
    assert_eq!(home.json(&["retention", "check"])["objects"], keys(&bucket, "").len());
    assert_eq!(home.json(&["retention", "check", "--sample", "5"])["objects"], 5);

    let put = |name: &str, lock: Option<(&str, Time)>| {
        let request = client(minio()).put_object().bucket(&bucket).key(format!("_heads/{name}")).body(vec![1].into());
        let request = request.set_object_lock_mode(lock.map(|it| it.0.into()));
        call(request.set_object_lock_retain_until_date(lock.map(|it| DateTime::from_secs(it.1.second()))).send())
            .unwrap();
    };
    put("absent", None);
    put("absent", Some(("COMPLIANCE", in_years(20))));
    put("short", Some(("COMPLIANCE", in_years(1))));
    let report = home.run(&["retention", "check", "--json", "--seal"]).exits(1).json();
    assert_eq!(each(&report["findings"], "kind"), ["lock_absent", "lock_short"]);
    home.ok(&["retention", "extend"]).says("Extended the locks of 2 objects");
    home.ok(&["retention", "check"]).says("Locked as sealed");
    put("weaker", Some(("GOVERNANCE", in_years(20))));
    home.run(&["retention", "check"]).exits(1).says("lock_weaker _heads/weaker");

    let server = Server::start(&home, &[]);
    server.caller(&home, "auditor", &[]).get("/health").is(200).says("lock absent: 1").says("COMPLIANCE mode");
}

#[test]
fn logs_and_reused_attachments_outlast_the_records_that_need_them() {
    let (home, bucket) = s3::home();
    home.emit(&plain("CTL-A", TIME, &["pass"]), &[]);
    home.register("CTL-A", json!({ "regulations": ["EU AI Act"] }));
    let (before, first) = (keys(&bucket, "_attachments/"), keys(&bucket, "unassigned/").remove(0));
    home.emit(&plain("CTL-A", "2026-09-16T06:00:00Z", &["pass"]), &[]);
    let (_, needed) = lock(&bucket, &keys(&bucket, "cde-1/")[0]);
    assert!(needed > in_years(10).plus(-DAY));
    assert_eq!(
        before.iter().filter(|key| lock(&bucket, key).1 >= needed).count(),
        1,
        "the rule set, and not the output"
    );
    home.run(&["retention", "check"]).exits(1).says(&format!("lock_short {FIRST_ENTRY}"));

    home.configure("[health]\nstart_after = \"0s\"");
    let server = Server::start(&home, &["--only", "emitter"]);
    eventually(|| text(&home.json(&["retention", "show"])["logs_until"]).parse::<Time>().unwrap() > needed);
    eventually(|| {
        ["locks", "all-locks"].iter().all(|it| {
            !keys(&bucket, &format!("_logs/control/tickmark-{it}/entries/")).get(1..).unwrap_or_default().is_empty()
        })
    });
    drop(server);
    assert!(lock(&bucket, FIRST_ENTRY).1 > needed && lock(&bucket, &first).1 < in_years(8));

    let day = &in_years(15).to_string()[..10];
    home.run(&["retention", "extend", "--until", day]).exits(2).says("--yes");
    home.run(&["retention", "extend", "--until", "2020-01-01", "--yes"]).exits(2).says("not within");
    home.ok(&[
        "retention",
        "extend",
        "--until",
        day,
        "--control",
        "CTL-A",
        "--period",
        "2026-09-15..2026-09-15",
        "--yes",
    ]);
    assert!([&first, FIRST_ENTRY].iter().all(|key| lock(&bucket, key).1 > in_years(15).plus(-DAY)));
    assert_eq!(lock(&bucket, &keys(&bucket, "cde-1/")[0]).1, needed);
    home.emit(&plain("CTL-A", "2026-09-17T06:00:00Z", &["pass"]), &[]);
    assert!(lock(&bucket, keys(&bucket, "_logs/control/ctl-a/entries/").last().unwrap()).1 > in_years(15));
    home.ok(&["retention", "check"]);
}

#[test]
fn a_release_leaves_what_another_hold_covers() {
    let (home, bucket) = s3::home();
    ["CTL-A", "CTL-B", "CTL-C"].iter().for_each(|it| drop(home.emit(&plain(it, TIME, &["pass"]), &[])));
    let watched = [keys(&bucket, "unassigned/"), vec![FIRST_ENTRY.into()]].concat();
    let held = || watched.iter().map(|key| is_held(&bucket, key)).collect::<Vec<_>>();
    let run = |args: &[&str]| {
        home.run(&[&["retention"], args, &["--by", "counsel@example.org", "--reason", "Subpoena"]].concat())
    };
    run(&["hold", "one", "--control", "CTL-X"]).exits(2).says("no control CTL-X");
    run(&["hold", "one", "--control", "CTL-A", "--control", "CTL-B"]).exits(0);
    run(&["hold", "two", "--control", "CTL-B"]).exits(0);
    run(&["hold", "two", "--control", "CTL-C"]).exits(2).says("covers something else");
    assert_eq!(held(), [true, true, false, true]);
    run(&["release", "one"]).exits(0).says("stay under another hold");
    assert_eq!(held(), [false, true, false, true]);
    assert_eq!(each(&home.json(&["retention", "show"])["holds"], "name"), ["two"]);
    run(&["release", "one"]).exits(2).says("no hold named");
    run(&["release", "two"]).exits(0);
    assert_eq!(held(), [false; 4]);
    home.ok(&["verify"]);
}

#[test]
fn governance_is_chosen_at_init_and_every_page_says_so() {
    let (mut home, bucket) = (Home::empty(), s3::bucket(minio()));
    home.env = aws_env(minio(), minio());
    home.ok(&["init", "--archive", &format!("s3://{bucket}"), "--lock-mode", "governance", "--yes"]).says("GOVERNANCE");
    let receipt = home.emit(&plain("CTL-A", TIME, &["pass"]), &[]);
    let (id, key) = (text(&receipt["runs"][0]["evidence_ids"][0]), keys(&bucket, "unassigned/").remove(0));
    assert!(keys(&bucket, "").iter().all(|key| lock(&bucket, key).0 == "GOVERNANCE"));
    home.ok(&["retention", "check"]);

    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    for path in ["/", "/health", "/trust", "/nothing", &format!("/records/{id}")] {
        auditor.get(path).says("GOVERNANCE mode.");
    }
    let proof = format!("/api/v1/evidence/{id}/proof");
    assert_eq!(
        auditor.json(&proof)["lock"],
        json!({ "state": "locked", "mode": "governance", "until": lock(&bucket, &key).1 })
    );
    let shorter = ObjectLockRetention::builder()
        .mode("GOVERNANCE".into())
        .retain_until_date(DateTime::from_secs(in_years(1).second()));
    let request = client(minio()).put_object_retention().bucket(&bucket).key(&key).bypass_governance_retention(true);
    call(request.retention(shorter.build()).send()).unwrap();
    assert_eq!(auditor.json(&proof)["lock"]["state"], "failed");
    home.run(&["retention", "check"]).exits(1).says(&format!("lock_short {key}"));

    edit(home.path("tickmark.toml"), "\nlock_mode = \"governance\"", "");
    let file = home.write("next.json", plain("CTL-B", TIME, &["pass"]).to_string());
    home.run(&["emit", &file]).exits(2).says("made in GOVERNANCE mode");
    assert!(keys(&bucket, "unassigned/ctl-b/").is_empty());
}
