//! The requests of a run, a page and a population, which docs/performance.md prices.

use std::{collections::BTreeMap, fs, ops::Range};

use serde_json::json;
use tickmark_archive::store::{Object, Reader, Store};

use super::{
    bucket, far_off, hide,
    proxy::{Proxy, Request},
    put_over, store,
};
use crate::{
    routes::caller::Server,
    services::{aws_env, minio, ministack, snowduck},
    snowflake::Database,
    support::{Home, hour, plain, read_json, text},
};

const LOG: &str = "_logs/control/ctl-1";
const POPULATION: [&str; 5] = ["population", "--control", "CTL-1", "--period", "2026-Q1"];

fn grow(home: &Home, hours: Range<usize>) {
    hours.for_each(|n| drop(home.write(&format!("runs/{n:04}.json"), plain("CTL-1", &hour(n), &["pass"]).to_string())));
    home.ok(&["emit", "runs"]);
    home.ok(&["checkpoint"]);
}

/// Seals 78 checks, and gives a record's page.
fn seal(home: &Home, n: usize) -> String {
    let report = home.emit(&plain("CTL-1", &hour(n), &["pass"; 78]), &[]);
    format!("/records/{}", text(&report["runs"][0]["evidence_ids"][0]))
}

fn proof_of(page: &str) -> String {
    page.replace("/records", "/api/v1/evidence") + "/proof"
}

/// An hourly control with this many full tiles and five more entries. It is sealed on a folder, which is quick, and
/// the bucket gets what a run, a page and a population read.
fn in_a_bucket(tiles: usize) -> (Home, String, Proxy) {
    with_more_entries(tiles, 5)
}

fn with_more_entries(tiles: usize, more: usize) -> (Home, String, Proxy) {
    let (mut home, bucket, proxy) = (Home::new(), bucket(minio()), Proxy::start(minio()));
    home.register("CTL-1", json!({ "frequency": "hourly" }));
    grow(&home, 0..tiles * 256 + more - 1);
    let (root, entries) = (home.path("archive"), home.objects(&format!("{LOG}/entries")));
    let run: serde_json::Value = serde_json::from_str(text(&read_json(entries.last().unwrap())["body"])).unwrap();
    let mut files = [home.objects("_logs"), home.objects("_heads")].concat();
    files.retain(|file| !entries[1..(tiles * 256).max(1)].contains(file));
    files.push(root.join(text(&run["rules"]["key"])));
    let held: Vec<_> = files.iter().map(|it| (it.strip_prefix(&root).unwrap(), fs::read(it).unwrap())).collect();
    let objects: Vec<_> = held.iter().map(|(key, bytes)| Object { key: key.to_str().unwrap(), bytes }).collect();
    store(minio(), &bucket).create(&objects, far_off()).unwrap();
    home.configure(&format!("[archive]\nurl = \"s3://{bucket}\"\n"));
    home.env = aws_env(&proxy.url, &proxy.url);
    (home, bucket, proxy)
}

/// The puts, listings and gets of `work`.
pub fn count<T>(proxy: &Proxy, work: impl FnOnce() -> T) -> [usize; 3] {
    proxy.take_requests();
    work();
    let mut requests = proxy.take_requests();
    // Whether a reused object's lock is too short depends on the second in which it was made.
    requests.retain(|it| !it.target.contains("retention") || !it.target.contains("_attachments"));
    let puts = requests.iter().filter(|it| it.method == "PUT").count();
    let listings = requests.iter().filter(|it| it.is_listing()).count();
    [puts, listings, requests.len() - puts - listings]
}

#[test]
fn a_longer_log_costs_a_population_one_request_a_tile_and_a_run_or_a_page_none() {
    let counts = [1, 3].map(|tiles| {
        let (home, _, proxy) = in_a_bucket(tiles);
        let population = count(&proxy, || home.ok(&POPULATION));
        let page = seal(&home, 1000);
        let run = count(&proxy, || seal(&home, 1001));
        let (token, server) = (home.token("auditor", &[]), Server::start(&home, &["--only", "portal"]));
        let visit = |path: &str| count(&proxy, || server.with_token(&token).get(path).is(200));
        let (cold, warm, proof) = (visit(&page), visit(&page), visit(&proof_of(&page)));
        println!("{tiles} tiles: run {run:?}, page {cold:?} then {warm:?}, proof {proof:?}, population {population:?}");
        (run, [cold, warm, proof], population)
    });
    let [(run, pages, [puts, listings, gets]), longer] = counts;
    assert_eq!(longer, (run, pages, [puts, listings, gets + 2]));
    assert_eq!(run, [84, 14, 8]);
    assert!(puts == 0 && listings + gets < 40, "{listings} listings and {gets} gets");
    assert!(pages.iter().all(|page| page.iter().sum::<usize>() < 60), "{pages:?}");
}

#[test]
fn an_unfinished_tile_is_read_from_its_start_if_that_is_the_sealed_one() {
    let (home, bucket, proxy) = with_more_entries(0, 128 + 5);
    let (key, before) = (format!("{LOG}/starts/000000000128.json"), home.json(&POPULATION));
    let gets = || count(&proxy, || assert_eq!(home.json(&POPULATION), before))[2];
    assert!(gets() < 30);
    let text = String::from_utf8(store(minio(), &bucket).get(&key, None).unwrap().unwrap()).unwrap();
    let mut copies: serde_json::Value = serde_json::from_str(&text).unwrap();
    copies["entries"].as_array_mut().unwrap().pop();
    for other in [text.replace("ledger", "other"), text.replace("sealed_at", "sealed_on"), copies.to_string()] {
        put_over(&bucket, &key, &other);
        assert!(gets() > 128);
    }
}

#[test]
fn further_controls_cost_a_run_no_request() {
    let (home, _, proxy) = in_a_bucket(0);
    seal(&home, 10);
    let alone = count(&proxy, || seal(&home, 11));
    ["CTL-2", "CTL-3"].iter().for_each(|id| home.register(id, json!({})));
    assert_eq!(count(&proxy, || seal(&home, 12)), alone);
}

#[test]
fn a_shadow_on_a_tile_or_a_definition_is_not_taken_for_it() {
    let (home, bucket, _) = in_a_bucket(1);
    home.register("CTL-1", json!({ "frequency": "hourly", "title": "Tips add up" }));
    let seen = || (home.json(&POPULATION), home.json(&["controls", "list"]));
    let (before, tile) = (seen(), format!("{LOG}/tiles/000000000.json"));
    let (definition, sealed) = (format!("{LOG}/entries/000000000261.json"), store(minio(), &bucket));
    for (key, from, to) in [(&tile, "hourly", "weekly"), (&tile, "ledger", "other"), (&definition, "Tips", "Tops")] {
        // Its leaves are the sealed ones, and a body is not.
        let bytes = sealed.get(key, None).unwrap().unwrap();
        let text = String::from_utf8(bytes).unwrap();
        assert!(text.contains(from), "{from} is not in {key}");
        put_over(&bucket, key, &text.replace(from, to));
        assert_eq!(seen(), before);
    }
    [tile, definition].iter().for_each(|key| hide(&bucket, key));
    assert_eq!(seen(), before);
}

#[test]
fn kms_and_snowflake_are_asked_as_often_whatever_the_log_s_length() {
    let ((mut home, _), kms, snowflake) = (crate::keys::home(&[]), Proxy::start(ministack()), Proxy::start(snowduck()));
    home.configure(&Database::new().toml_at(&snowflake.url));
    home.env = aws_env(&kms.url, &kms.url);
    home.register("CTL-1", json!({ "frequency": "hourly" }));
    let (token, server) = (home.token("auditor", &[]), Server::start(&home, &["--only", "portal"]));
    let asked = || {
        let action = |it: &Request| it.head.split("trentservice.").nth(1).unwrap().lines().next().unwrap().to_owned();
        let mut calls = BTreeMap::<_, usize>::new();
        kms.take_requests().iter().for_each(|it| *calls.entry(action(it)).or_default() += 1);
        (json!(calls), snowflake.take_requests().len())
    };
    for hours in [0..2, 3..12] {
        grow(&home, hours.clone());
        asked();
        let page = seal(&home, hours.end);
        assert_eq!(asked(), (json!({ "generatemac": 80, "verifymac": 2, "sign": 1 }), 3));
        // The first request also checks the hints of each log that has grown: the grants' only once.
        let first = json!({ "verifymac": if hours.start == 0 { 3 } else { 2 }, "sign": 1 });
        let again = json!({ "verifymac": 1, "sign": 1 });
        for (path, expected) in [(proof_of(&page), first), (proof_of(&page), again), (page, json!({ "sign": 1 }))] {
            server.with_token(&token).get(&path).is(200);
            let (calls, statements) = asked();
            assert!(calls == expected && statements <= 1, "{path}: {calls} and {statements} statements");
        }
        home.ok(&POPULATION);
        assert_eq!(asked(), (json!({ "verifymac": 1 }), 3));
    }
}
