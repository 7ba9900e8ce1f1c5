//! What S3 does on a bad day, and MinIO never does.

use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use tickmark_archive::store::{Object, Reader, S3, S3Settings, Store};

use super::{
    bucket, create, far_off, home_behind,
    proxy::{Action, Proxy},
    sdk, store,
};
use crate::{
    services::{minio, unique},
    support::{TIME, hour, plain},
};

fn behind_proxy() -> (Proxy, S3) {
    let proxy = Proxy::start(minio());
    let store = store(&proxy.url, &bucket(minio()));
    (proxy, store)
}

fn flip_last(bytes: &mut Vec<u8>) {
    let last = bytes.pop().unwrap();
    bytes.push(last ^ 1);
}

#[test]
fn a_conflict_and_throttling_are_waited_out() {
    let (proxy, store) = behind_proxy();
    let conflict = || Action::Refuse(409, "ConditionalRequestConflict");
    proxy.on_puts("key", vec![conflict(), conflict(), Action::Refuse(503, "SlowDown")]);
    assert_eq!(create(&store, "key", "one").unwrap().other_bytes, None);
    let puts: Vec<_> = proxy.take_requests().into_iter().filter(|it| it.puts("key")).collect();
    assert_eq!(puts.len(), 4);
    // MinIO would take a locked put without a checksum, and S3 would not.
    for header in ["if-none-match: *", "x-amz-sdk-checksum-algorithm: sha256", "x-amz-checksum-sha256: "] {
        assert!(puts.iter().all(|put| put.head.contains(header)), "{header} is not in {puts:?}");
    }
    assert_eq!(store.get("key", None).unwrap().unwrap(), b"one");
}

#[test]
fn a_put_that_timed_out_but_landed_is_our_commit() {
    let proxy = Proxy::start(minio());
    let impatient = TimeoutConfig::builder().read_timeout(Duration::from_secs(3)).build();
    let sdk = sdk(&proxy.url).into_builder().timeout_config(impatient).build();
    let store = S3::new(&sdk, &S3Settings::new(format!("s3://{}", bucket(minio())).parse().unwrap())).unwrap();
    proxy.on_puts("log/0", vec![Action::Stall]);
    assert_eq!(store.create_in_order(&[Object { key: "log/0", bytes: b"ours" }], far_off()).unwrap(), 1);
    assert!(proxy.take_requests().iter().filter(|it| it.puts("log/0")).count() > 1);
    assert!(store.shadowed("").unwrap().is_empty());
}

#[test]
fn bytes_that_change_on_the_way_are_neither_stored_nor_read() {
    let (proxy, store) = behind_proxy();
    proxy.on_puts("key", vec![Action::EditBody(flip_last)]);
    assert!(create(&store, "key", "one").is_err());
    assert_eq!(store.get("key", None).unwrap(), None);
    let version = create(&store, "key", "one").unwrap().version;
    proxy.script(|_| Action::EditAnswer(flip_last));
    assert!(store.get("key", version.as_deref()).unwrap_err().to_string().contains("did not arrive whole"));
}

#[test]
fn no_failure_passes_for_an_absent_object() {
    let (proxy, behind) = behind_proxy();
    let version = create(&behind, "a/key", "one").unwrap().version;
    let fails = |store: &S3| {
        assert!(store.get("a/key", None).is_err() && store.get("a/key", version.as_deref()).is_err());
        assert!(<dyn Reader>::keys(store, "a/").is_err() && store.folders("").is_err());
    };
    fails(&store(minio(), &unique("absent-")));
    for (status, code) in [(403, "AccessDenied"), (404, "NotFound")] {
        proxy.script(move |_| Action::Refuse(status, code));
        fails(&behind);
    }
}

#[test]
fn lost_answers_and_a_refused_commit_lose_and_double_nothing() {
    let (home, _, proxy) = home_behind(minio());
    let mut lost = Vec::new();
    proxy.script(move |request| {
        let is_first = request.method == "PUT" && !lost.contains(&request.target);
        lost.push(request.target.clone());
        if is_first { Action::LoseAnswer } else { Action::Pass }
    });
    assert_eq!(home.emit(&plain("CTL-1", TIME, &["pass", "fail"]), &[])["runs"][0]["new"], true);

    let file = home.write("second.json", plain("CTL-1", &hour(1), &["pass"]).to_string());
    for part in ["/entries/", "/checkpoints/"] {
        proxy.on_puts(part, vec![Action::Refuse(403, "AccessDenied")]);
        home.run(&["emit", &file]).exits(2).says("403 AccessDenied");
    }
    home.ok(&["emit", &file]);
    let report = home.json(&["verify"]);
    assert_eq!([&report["runs"], &report["records"], &report["leftovers"]], [2, 3, 0]);
}
