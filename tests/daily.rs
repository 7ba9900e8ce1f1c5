//! The daily check, which reads what is new and a share of the rest.

use std::{
    collections::BTreeSet,
    fs,
    ops::{ControlFlow, Range},
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use serde_json::json;
use tickmark_archive::{
    Archive, Clock, Result,
    keys::{KeyFiles, MacChecker},
    store::{Folder, Reader},
    verify::{Coverage, Finding, Kind, Options, Report, Unchecked},
};
use tickmark_emitter::Emitter;
use tickmark_evidence::{Digest, time::DAY};

use crate::{
    monitoring::metrics,
    retention::eventually,
    routes::caller::Server,
    scripted::{Scripted, says},
    support::*,
};

const LOG: &str = "archive/_logs/control/ctl-1";

/// What `serve` does, with no least size for a share.
pub fn check(emitter: &Emitter) -> Report {
    let mut report = emitter.vault.verify_due(&*emitter.index, 0).unwrap();
    emitter.seal_verification(&mut report, emitter.now(), 0).unwrap();
    report
}

fn grow(home: &Home, hours: Range<usize>) {
    hours.for_each(|n| drop(home.write(&format!("runs/{n:04}.json"), plain("CTL-1", &hour(n), &["pass"]).to_string())));
    home.ok(&["emit", "runs"]);
    fs::remove_dir_all(home.path("runs")).unwrap();
}

/// A control with so many runs, which was verified whole.
fn verified(runs: usize) -> Home {
    let home = Home::new();
    grow(&home, 0..runs);
    home.ok(&["checkpoint"]);
    assert!(check(&after(&home, 0)).extent.since().is_none());
    home
}

/// Another emitter, so many days from now.
fn after(home: &Home, days: i64) -> Emitter {
    let clock = Clock::default();
    clock.set(clock.now().plus(days * DAY));
    home.emitter(None, clock)
}

fn records(home: &Home) -> Vec<PathBuf> {
    home.objects("").into_iter().filter(|it| it.to_string_lossy().contains("/ev_")).collect()
}

fn kinds(findings: &[Finding]) -> Vec<String> {
    findings.iter().map(|it| it.kind.to_string()).collect()
}

/// A home's store and keys, which note what is asked of them.
struct Counting {
    real: (Folder, KeyFiles),
    read: Mutex<Vec<String>>,
    macs: AtomicU64,
}

impl Reader for Counting {
    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Vec<u8>>> {
        self.read.lock().unwrap().push(key.into());
        self.real.0.get(key, version)
    }

    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        assert!(prefix.starts_with("_logs/") || prefix.starts_with("_trail/"), "it lists {prefix}");
        self.real.0.list(prefix, visit)
    }

    fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        self.real.0.folders(prefix)
    }
}

impl MacChecker for Counting {
    fn verify_mac(&self, key_id: &str, message: Digest, mac: Digest) -> Result<bool> {
        self.macs.fetch_add(1, Relaxed);
        self.real.1.verify_mac(key_id, message, mac)
    }
}

/// The keys that a clean share reads, and how many MACs it checks.
fn counted(home: &Home, days: i64) -> (Vec<String>, u64) {
    let real = (Folder::new(home.path("archive")), KeyFiles::new(home.path("keys")));
    let counting = Arc::new(Counting { real, read: Mutex::default(), macs: AtomicU64::new(0) });
    let emitter = after(home, days);
    let key = emitter.vault.catalog().unwrap().first_key().fingerprint();
    let archive = Archive::new(counting.clone(), counting.clone(), emitter.vault.clock.clone(), key);
    let mut report = archive.verify_due(&*emitter.index, 0).unwrap();
    assert!(report.findings.is_empty() && report.unchecked.is_empty(), "{report:?}");
    assert!(report.extent.since().is_some());
    emitter.seal_verification(&mut report, emitter.now(), 0).unwrap();
    let read = counting.read.lock().unwrap().clone();
    (read, counting.macs.load(Relaxed))
}

fn having(read: &[String], part: &str) -> usize {
    read.iter().filter(|key| key.contains(part)).count()
}

#[test]
fn a_round_reads_every_record_once_though_days_are_missed() {
    let (home, mut read) = (verified(300), Vec::new());
    for day in [1, 2, 30, 31, 70, 100, 119, 120] {
        read.extend(counted(&home, day).0);
    }
    assert_eq!(having(&read, "/ev_"), 300);
    let read = BTreeSet::from_iter(read.iter().map(|key| home.path("archive").join(key)));
    let mut all = [records(&home), files_in(home.path(LOG)), home.objects("_manifests"), home.objects("_attachments")];
    all.iter_mut().for_each(|files| files.retain(|file| !read.contains(file)));
    assert_eq!(all.concat(), [] as [PathBuf; 0]);
    assert_eq!(check(&after(&home, 121)).extent.since().unwrap().second() / DAY, after(&home, 2).now().second() / DAY);
    assert!(check(&after(&home, 241)).extent.since().is_none());
}

#[test]
fn what_is_new_costs_the_same_at_ten_times_the_history_and_only_its_records_macs_are_asked_for() {
    let [few, many] = [20, 200].map(|runs| {
        let home = verified(runs);
        // Its time is long before that of the last run.
        home.emit(&plain("CTL-1", "2020-01-01T00:00:00Z", &["pass"; 50]), &[]);
        let (read, macs) = counted(&home, 0);
        assert!(having(&read, "/ev_") == 50 && (50..60).contains(&macs), "{macs}");
        let later = [60, 120].map(|day| counted(&home, day));
        assert!(later[0].1 + later[1].1 < runs as u64 + 40);
        (having(&read, "_manifests/"), having(&read, "_attachments/"), having(&read, "/checkpoints/"), macs)
    });
    assert_eq!(few, many);
}

#[test]
fn damage_is_found_in_its_turn_as_verify_finds_it_and_stays_until_it_is_mended() {
    let (mut home, pager) = (verified(300), Scripted::in_turn(vec![says(202, json!({}))]));
    let record = records(&home).swap_remove(70);
    let files = [
        record,
        home.path(&format!("{LOG}/entries/000000000130.json")),
        files_in(home.path(&format!("{LOG}/checkpoints"))).swap_remove(0),
        home.objects("_manifests").swap_remove(0),
    ];
    let kept = files.clone().map(|it| fs::read(it).unwrap());
    edit(&files[0], "\"pass\"", "\"fail\"");
    edit(&files[1], "ledger", "legend");
    edit(&files[2], "\"key_id\":\"", "\"key_id\":\"x");
    fs::remove_file(&files[3]).unwrap();
    let copy = "CREATE TEMP TABLE t AS SELECT * FROM evidence_index WHERE entry_index = 200;
        UPDATE t SET evidence_id = 'ev_made_up'; INSERT INTO evidence_index SELECT * FROM t";
    home.index().execute_batch(copy).unwrap();
    let emitter = after(&home, 0);
    let all = emitter.vault.verify(&*emitter.index, &Options::default(), &|_| ()).unwrap().findings;
    assert!(all.len() >= 5, "{all:?}");

    check(&after(&home, 60));
    for day in [120, 121, 122] {
        assert_eq!(check(&after(&home, day)).findings, all);
    }
    home.configure(&format!("[sinks.pagerduty]\nrouting_key_env = \"KEY\"\nurl = \"{}\"", pager.url));
    home.env.push(("KEY".into(), "key".into()));
    home.run(&["sinks", "deliver"]);
    let told = pager.heard().len();
    assert_eq!(check(&after(&home, 123)).findings, all);
    home.run(&["sinks", "deliver"]);
    assert!(told > 0 && pager.heard().len() == told);

    files.iter().zip(kept).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
    home.index().execute("DELETE FROM evidence_index WHERE evidence_id = 'ev_made_up'", []).unwrap();
    assert_eq!(check(&after(&home, 123)).findings, []);
    assert_eq!(having(&counted(&home, 123).0, "/ev_"), 0);
}

#[test]
fn a_log_that_is_cut_or_gone_is_found_at_once() {
    let home = verified(3);
    grow(&home, 3..4);
    check(&after(&home, 0));
    fs::remove_file(files_in(home.path(&format!("{LOG}/checkpoints"))).swap_remove(0)).unwrap();
    assert_eq!(kinds(&check(&after(&home, 0)).findings), ["log_cut_short", "index_row_added"]);
    fs::remove_dir_all(home.path(LOG)).unwrap();
    assert!(kinds(&check(&after(&home, 0)).findings).contains(&"log_missing".into()));
}

#[test]
fn what_a_whole_check_found_is_not_lost_to_a_share() {
    let home = verified(3);
    home.configure("[health]\ndaily_at_least = 0");
    let emitter = home.emitter(None, Clock::default());
    let mut overtaken = emitter.vault.verify_due(&*emitter.index, 0).unwrap();
    fs::remove_file(&records(&home)[0]).unwrap();
    home.run(&["verify", "--seal"]).exits(1);
    emitter.seal_verification(&mut overtaken, emitter.now(), 0).unwrap();
    for report in [overtaken, check(&emitter), check(&emitter)] {
        assert_eq!(kinds(&report.findings), ["record_missing"]);
    }
    home.ok(&["checkpoint"]);
    home.run(&["access", "report", "--period", "2026"]).exits(1);

    // Progress that is not the sealed one spares nothing.
    home.objects("_logs/verifications").iter().for_each(|it| edit(it, "\"records\":", "\"records\":1"));
    assert!(check(&emitter).extent.since().is_none());
}

#[test]
fn what_could_not_be_checked_does_not_count_as_seen() {
    let coverage = |emitter: &Emitter| {
        let catalog = emitter.vault.catalog().unwrap();
        Coverage::of(&catalog.verifications(catalog.head.size).unwrap()).unwrap()
    };
    let unchecked = |emitter: &Emitter| {
        let mut report = emitter.vault.verify(&*emitter.index, &Options::default(), &|_| ()).unwrap();
        report.unchecked.push(Unchecked { reason: "KMS is down".into(), count: 3, first_subject: "ev_1".into() });
        emitter.seal_verification(&mut report, emitter.now(), 0).unwrap();
        coverage(emitter)
    };
    let (never, home) = (Home::new(), verified(3));
    assert_eq!(unchecked(&after(&never, 0)).since, None);
    let (since, later) = (coverage(&after(&home, 0)).since, after(&home, 121));
    let stuck = unchecked(&later);
    assert!(stuck.since == since && stuck.is_overdue(later.now()));
    assert!(stuck.words(later.now()).starts_with("The last verification could not check everything"));
}

#[test]
fn a_day_on_which_the_index_fails_closes_none_of_its_findings() {
    let home = verified(3);
    grow(&home, 3..4);
    home.index().execute("DELETE FROM evidence_index WHERE entry_index = 3", []).unwrap();
    assert_eq!(kinds(&check(&after(&home, 0)).findings), ["index_row_missing"]);
    home.index().execute_batch("ALTER TABLE index_cursor RENAME TO away").unwrap();
    assert_eq!(kinds(&check(&after(&home, 0)).findings), ["index_unreadable"]);
    home.index().execute_batch("ALTER TABLE away RENAME TO index_cursor").unwrap();
    assert_eq!(kinds(&check(&after(&home, 0)).findings), ["index_row_missing"]);
}

#[test]
fn an_existing_archive_keeps_its_count_of_findings_from_day_to_day() {
    let home = verified(1);
    let emitter = after(&home, 0);
    let mut report = emitter.vault.verify(&*emitter.index, &Options::default(), &|_| ()).unwrap();
    let lost = |n| Finding::new(Kind::ExistingRecordMissing, format!("ev_{n}"), "it is gone");
    report.findings.extend((0..150).map(lost));
    emitter.seal_verification(&mut report, emitter.now(), 0).unwrap();
    (0..2).for_each(|_| drop(check(&emitter)));
    let catalog = emitter.vault.catalog().unwrap();
    assert_eq!(catalog.verifications(catalog.head.size).unwrap().pop().unwrap().findings, 150);
    assert_eq!(emitter.vault.summary().unwrap().last_report(), catalog.head.size - 1);
}

#[test]
fn a_trail_is_taken_up_where_the_last_check_left_it() {
    let home = verified(1);
    let server = Server::start(&home, &["--only", "portal"]);
    let admin = server.caller(&home, "admin", &[]);
    let visit = |times| (0..times).for_each(|_| drop(admin.get("/controls").is(200)));
    visit(10);
    assert!(having(&counted(&home, 0).0, "_trail/") >= 10);
    visit(2);
    assert_eq!(having(&counted(&home, 0).0, "_trail/"), 2);
    assert_eq!(having(&counted(&home, 0).0, "_trail/"), 0);
    edit(&home.objects("_trail")[5], "admin@", "other@");
    check(&after(&home, 60));
    assert!(kinds(&check(&after(&home, 120)).findings).contains(&"trail_damaged".into()));
}

#[test]
fn a_share_never_reads_as_the_whole_archive() {
    let home = Home::new();
    grow(&home, 0..3);
    let emitter = home.emitter(None, Clock::default());
    let (mut whole, then) = (emitter.vault.verify_due(&*emitter.index, 0).unwrap(), emitter.now().plus(-3 * DAY));
    emitter.seal_verification(&mut whole, then, 0).unwrap();
    home.configure("[health]\nstart_after = \"0s\"\ndaily_at_least = 0");
    let server = Server::start(&home, &[]);
    let admin = server.caller(&home, "admin", &[]);
    eventually(|| admin.json("/api/v1/health")["checks"][0]["result"] == "pass");
    let coverage =
        json!({ "whole": false, "since": then, "within_days": 120, "some_archived": false, "some_unchecked": false });
    assert_eq!(admin.json("/api/v1/health")["coverage"], coverage);
    let waited = format!("The part that has waited longest was checked on {}", &then.to_string()[..10]);
    admin.get("/health").says(&waited).says("in this share").hides("whole archive");
    let seen = metrics(&server);
    assert!(seen["verification_age_seconds"] < 600.0 && seen["verification_coverage_age_seconds"] >= 3.0 * 86_400.0);
    home.ok(&["checkpoint"]);
    let report = home.json(&["access", "report", "--period", "2026"]);
    assert_eq!(report["verification"]["coverage"], coverage);
    let page = admin.get(&format!("/report?period=2026&checkpoint={}", text(&report["checkpoint_id"]))).is(200);
    page.says("a part of the archive").says(&waited).hides("Intact");
    // An earlier release goes by the kind.
    assert_eq!(home.stored_text("_logs/catalog/entries").matches(r#"\"kind\":\"verification\""#).count(), 1);

    home.ok(&["verify", "--seal"]);
    admin.get("/health").says("The whole archive was checked on").hides("waited longest");
    let mut stale = emitter.vault.verify(&*emitter.index, &Options::default(), &|_| ()).unwrap();
    emitter.seal_verification(&mut stale, then.plus(-120 * DAY), 0).unwrap();
    assert!(text(&admin.json("/api/v1/health")["warnings"][0]).ends_with("more than 120 days ago."));
}
