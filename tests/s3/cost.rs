//! The yearly bill of the company in docs/performance.md, with no setting changed. `--nocapture` prints it.

use std::sync::Arc;

use serde_json::json;
use tickmark_archive::Clock;
use tickmark_evidence::time::DAY;

use super::{home_behind, requests::count, store};
use crate::{
    daily::check,
    routes::caller::Server,
    services::minio,
    support::{hour, plain, text},
};

const RUNS: f64 = 287_000.0;
const CONTROLS: f64 = 90.0;
/// The runs that are counted, of 78 checks each. The company's have 72 on average.
const COUNTED: usize = 4;
/// Dollars for a million PUTs, LISTs and GETs, each with its data event.
const PRICES: [f64; 3] = [6.0, 6.0, 1.4];
const MAC: f64 = 3e-6;
const SIGNATURE: f64 = 15e-6;

fn dollars(requests: [usize; 3]) -> f64 {
    requests.iter().zip(PRICES).map(|(count, price)| *count as f64 * price / 1e6).sum()
}

#[test]
fn the_seventh_year_costs_a_large_company_under_12_000_dollars() {
    let (home, bucket, proxy) = home_behind(minio());
    home.register("CTL-1", json!({ "frequency": "hourly" }));
    let emitter = home.emitter(Some(Arc::new(store(&proxy.url, &bucket))), Clock::default());
    let cost = |work: &dyn Fn()| dollars(count(&proxy, work));
    let daily = || cost(&|| assert_eq!(check(&emitter).findings, []));
    let locks = || cost(&|| drop(home.ok(&["retention", "check"])));
    let seal = |n| home.emit(&plain("CTL-1", &hour(n), &["pass"; 78]), &[]);
    let each = |all: f64, fixed: f64| (all - fixed) / COUNTED as f64;

    let record = text(&seal(0)["runs"][0]["evidence_ids"][0]).to_owned();
    let heads = cost(&|| drop(emitter.seal_heads().unwrap()));
    daily();
    let (fixed, fixed_locks) = (daily(), locks());
    let run = each(cost(&|| (1..=COUNTED).for_each(|n| drop(seal(n)))), 0.0);
    let (new, lock) = (each(daily(), fixed), each(locks(), fixed_locks));
    // After a whole check of 119 days ago, all but one share is due.
    let mut whole = emitter.vault.verify(&*emitter.index, &Default::default(), &|_| ()).unwrap();
    emitter.seal_verification(&mut whole, emitter.now().plus(-119 * DAY), 0).unwrap();
    let old = (daily() - fixed) / (COUNTED + 1) as f64;
    assert!(old > dollars([0, 0, 78]), "the share did not hold these runs");
    emitter.keep_up().unwrap();
    let upkeep = cost(&|| emitter.keep_up().unwrap());
    let (token, server) = (home.token("auditor", &[]), Server::start(&home, &["--only", "portal"]));
    let paths = [format!("/records/{record}"), format!("/api/v1/evidence/{record}/proof")];
    let visit = || paths.iter().for_each(|path| drop(server.with_token(&token).get(path).is(200)));
    visit();
    let page = cost(&visit);

    // What KMS is asked is counted in `requests` and `daily`. Storage follows from the volumes alone.
    let bill = |years: f64, storage: f64, keys: f64| {
        // Each day lists the three keys that a run leaves in its log, twice, at a thousand a request.
        let listing = dollars([0, 6, 0]) / 1000.0;
        [
            ("storage and replication", storage + 505.0),
            ("runs", RUNS * (run + 82.0 * MAC + SIGNATURE) + 12.0 * keys),
            ("pages", 1e6 * (page + MAC + 2.0 * SIGNATURE)),
            ("the daily check", RUNS * (new + 80.0 * MAC + years * 365.0 * (old / 120.0 + listing))),
            ("locks, heads and upkeep", RUNS * years * lock + 365.0 * (CONTROLS * (fixed + heads) + 288.0 * upkeep)),
        ]
    };
    let (first, seventh) = (bill(0.5, 3106.0, 8.0), bill(6.5, 7873.0, 32.0));
    first.iter().zip(&seventh).for_each(|((what, first), (_, seventh))| println!("{what}: {first:.0}, {seventh:.0}"));
    let total: f64 = seventh.iter().map(|(_, dollars)| dollars).sum();
    assert!(total < 12_000.0, "{total}");
}
