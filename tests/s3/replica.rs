//! Reading from a replica that may be behind. The tests do the replicating, so that they decide how far behind.

use tickmark_archive::{
    Clock,
    store::{Reader, S3, S3Settings},
};

use super::{
    bucket, call, client, home_behind, keys,
    proxy::{Action, Proxy},
    sdk, store,
};
use crate::{
    routes::caller::Server,
    services::minio,
    support::{Home, TIME, each, hour, items, plain, text},
};

struct Pair {
    home: Home,
    bucket: String,
    replica: String,
    to_bucket: Proxy,
    to_replica: Proxy,
}

impl Pair {
    /// With one run, whose record's id it gives.
    fn new() -> (Self, String) {
        let (replica, to_replica) = (bucket(minio()), Proxy::start(minio()));
        let (home, bucket, to_bucket) = home_behind(minio());
        let settings =
            format!("[archive]\nreplica = \"s3://{replica}\"\nreplica_endpoint = \"{}\"\nurl", to_replica.url);
        crate::support::edit(home.path("tickmark.toml"), "[archive]\nurl", &settings);
        let id = text(&home.emit(&plain("CTL-1", TIME, &["pass"]), &[])["runs"][0]["evidence_ids"][0]).to_owned();
        (Self { home, bucket, replica, to_bucket, to_replica }, id)
    }

    fn replicate(&self, picks: impl Fn(&str) -> bool) {
        let (from, client, held) = (store(minio(), &self.bucket), client(minio()), keys(minio(), &self.replica));
        for key in keys(minio(), &self.bucket).into_iter().filter(|key| picks(key) && !held.contains(key)) {
            let bytes = from.get(&key, None).unwrap().unwrap();
            call(client.put_object().bucket(&self.replica).key(key).body(bytes.into()).send()).unwrap();
        }
    }

    /// With a refusal that the SDK does not retry, which would only take longer.
    fn fail(&self, picks: fn(&super::proxy::Request) -> bool) {
        self.to_bucket
            .script(move |it| if picks(it) { Action::Refuse(403, "AllAccessDisabled") } else { Action::Pass });
    }
}

const POPULATION: [&str; 5] = ["population", "--control", "CTL-1", "--period", "2026"];

#[test]
fn the_portal_reads_objects_from_the_replica_and_calls_none_missing() {
    let (pair, id) = Pair::new();
    pair.home.ok(&["checkpoint"]);
    let token = pair.home.token("auditor", &[]);
    let server = Server::start(&pair.home, &["--only", "portal"]);
    let (auditor, path) = (server.with_token(&token), format!("/api/v1/evidence/{id}"));
    let (bytes, mut proof) = (auditor.get(&path).is(200).bytes, auditor.json(&format!("{path}/proof")));
    assert!(pair.to_replica.take_requests().is_empty());

    pair.replicate(|key| !key.contains("/ev_"));
    pair.fail(|it| it.method == "GET" && !it.is_listing());
    auditor.get(&path).is(503).hides("missing");
    let lacking = auditor.json(&format!("{path}/proof"));
    assert!(text(&lacking["records"]["0"]["unavailable"]).contains("the replica has no copy"), "{lacking}");
    pair.replicate(|_| true);
    let mut copied = auditor.json(&format!("{path}/proof"));
    // Only the bucket can tell its locks.
    assert_eq!([&proof["lock"].take()["state"], &copied["lock"].take()["state"]], ["locked", "unchecked"]);
    assert_eq!((auditor.get(&path).is(200).bytes, copied), (bytes, proof));

    // The replica knows nothing of this revocation, so it must not say who may enter.
    pair.fail(|_| false);
    let listed = pair.home.json(&["token", "list"]);
    pair.home.ok(&["token", "revoke", text(&listed["tokens"][0]["id"])]);
    pair.fail(|it| it.target.contains("grants"));
    auditor.get(&path).is(503);
}

#[test]
fn a_stale_replica_yields_no_finding_and_no_false_population() {
    let (pair, _) = Pair::new();
    let (home, population) = (&pair.home, pair.home.json(&POPULATION));
    pair.replicate(|_| true);
    home.emit(&plain("CTL-1", &hour(1), &["fail"]), &[]);
    home.ok(&["checkpoint"]);
    let verify = || {
        let report = home.run(&["verify", "--json"]).exits(2).json();
        assert!(items(&report["findings"]).is_empty(), "{report}");
        assert!(each(&report["unchecked"], "first_subject").contains(&"the bucket"), "{report}");
        report
    };
    pair.fail(|_| true);
    assert_eq!(verify()["records"], 1);
    let older = home.ok(&[&POPULATION[..], &["--json"]].concat()).says("the replica's log").json();
    assert_eq!([&older["sealed_by"], &older["items"]], [&population["sealed_by"], &population["items"]]);

    // The catalog arrives before the log that it pins.
    pair.replicate(|key| key.contains("catalog") || key.contains("_heads"));
    verify();
    home.run(&POPULATION).exits(2).says("could not be checked");

    pair.replicate(|_| true);
    assert_eq!(verify()["records"], 2);
    pair.to_replica.take_requests();
    home.run(&["emit", &home.write("third.json", plain("CTL-1", &hour(2), &["pass"]).to_string())]).exits(2);
    home.run(&["checkpoint"]).exits(2);
    assert!(pair.to_replica.take_requests().is_empty());
}

#[test]
fn lag_over_fifteen_minutes_is_reported() {
    let (pair, _) = Pair::new();
    let url = |name| format!("s3://{name}").parse().unwrap();
    let settings = S3Settings { replica: Some(url(&pair.replica)), ..S3Settings::new(url(&pair.bucket)) };
    let (store, now) = (S3::new(&sdk(minio()), &settings).unwrap(), Clock::default().now());
    pair.replicate(|key| !key.contains("ctl-1"));
    let lag = store.replication_lag(now).unwrap().unwrap();
    assert!(lag.key.starts_with("_logs/control/ctl-1/checkpoints/"), "{lag:?}");
    assert_eq!(store.replication_warning(now.plus(900 - lag.seconds)), None);
    assert!(store.replication_warning(now.plus(901 - lag.seconds)).unwrap().contains("901 s behind"));

    fn age(answer: &mut Vec<u8>) {
        *answer = String::from_utf8_lossy(answer).replace("<LastModified>20", "<LastModified>19").into_bytes();
    }
    pair.to_bucket.script(|it| if it.is_listing() { Action::EditAnswer(age) } else { Action::Pass });
    pair.home.ok(&["verify"]).says("s behind, over the limit of 900 s");
    pair.home.run(&["doctor"]).says("s: it lacks _logs/control/ctl-1/");
    pair.replicate(|_| true);
    assert!(items(&pair.home.json(&["verify"])["notes"]).is_empty());
    pair.to_replica.script(|_| Action::Refuse(403, "AccessDenied"));
    pair.home.ok(&["verify"]).says("could not be measured");
}
