//! Newer versions and delete markers: findings that change nothing that the auditor sees.

use serde_json::{Value, json};
use tickmark_archive::store::{Object, Reader, Store};

use super::{bucket, create, far_off, hide, home, keys, store};
use crate::{
    routes::caller::Server,
    services::minio,
    support::{TIME, hour, items, plain, text},
};

fn put_over(bucket: &str, key: &str) {
    super::put_over(bucket, key, "{}");
}

#[test]
fn the_daily_check_sees_a_version_over_what_is_new() {
    let (home, bucket) = super::home();
    let store = std::sync::Arc::new(super::store(crate::services::minio(), &bucket));
    let emitter = home.emitter(Some(store), Default::default());
    crate::daily::check(&emitter);
    home.emit(&crate::support::plain("CTL-NEW", crate::support::TIME, &["pass"]), &[]);
    let keys = super::keys(crate::services::minio(), &bucket);
    for part in ["/ev_", "_logs/control/ctl-new/entries/"] {
        super::put_over(&bucket, keys.iter().find(|key| key.contains(part)).unwrap(), "{}");
    }
    let report = crate::daily::check(&emitter);
    assert_eq!(Vec::from_iter(report.findings.iter().map(|it| it.kind.to_string())), ["newer_version"; 2]);
    assert_eq!(crate::daily::check(&emitter).findings, report.findings);
}

#[test]
fn the_oldest_version_is_the_object() {
    let bucket = bucket(minio());
    let (store, all) = (store(minio(), &bucket), ["a/buried", "b/hidden"]);
    let versions = all.map(|key| create(&store, key, "first").unwrap().version);
    // More than a listing's first page holds.
    (0..22).for_each(|_| put_over(&bucket, "a/buried"));
    hide(&bucket, "b/hidden");
    assert_eq!(keys(minio(), &bucket), all);
    assert_eq!(store.folders("").unwrap(), ["a", "b"]);
    let shadows: Vec<_> =
        store.shadowed("").unwrap().iter().map(|it| (it.newer.len(), it.delete_markers.len())).collect();
    assert_eq!(shadows, [(22, 0), (0, 1)]);

    for (key, version) in all.into_iter().zip(versions) {
        assert_eq!(store.get(key, None).unwrap().unwrap(), b"first");
        // Over a delete marker, the conditional put itself succeeds.
        assert_eq!(store.create_in_order(&[Object { key, bytes: b"second" }], far_off()).unwrap(), 0);
        assert_eq!(create(&store, key, "first").unwrap().version, version);
        for bytes in [b"first", b"other"] {
            let objects = [Object { key, bytes }];
            hide(&bucket, key);
            let named = store.create_named(&objects, far_off()).unwrap().remove(0);
            hide(&bucket, key);
            for created in [named, store.create_then(&objects, far_off(), &|| ()).unwrap().remove(0)] {
                assert_eq!(created.version, version);
                assert_eq!(created.other_bytes, (bytes != b"first").then(|| b"first".to_vec()));
            }
        }
    }
    let read = <dyn Reader>::get_keys(&store, &all.map(String::from)).unwrap();
    assert_eq!(read, [Some(b"first".to_vec()), Some(b"first".to_vec())]);
}

#[test]
fn shadows_on_all_that_is_sealed_are_findings_and_change_nothing_else() {
    let (home, bucket) = home();
    let run = home.emit(&plain("CTL-1", TIME, &["fail"]), &[]);
    home.emit(&plain("CTL-2", TIME, &["pass"]), &[]);
    home.ok(&["checkpoint"]);
    let (id, server) = (text(&run["runs"][0]["evidence_ids"][0]), Server::start(&home, &["--only", "portal"]));
    let (auditor, path) = (server.caller(&home, "auditor", &[]), format!("/api/v1/evidence/{id}"));
    let seen = |server: &Server| {
        let mut proof = auditor.at(server).json(&format!("{path}/proof"));
        let versions = proof["versions"].take();
        let population = home.json(&["population", "--control", "CTL-1", "--period", "2026-09"]);
        ((auditor.at(server).get(&path).is(200).bytes, proof, population), versions)
    };
    let (before, versions) = seen(&server);
    assert_eq!(versions, json!({ "doubt": null }));

    let (sealed, mut expected) = (keys(minio(), &bucket), Vec::new());
    for (n, key) in sealed.iter().enumerate() {
        let subject =
            key.rsplit_once("/ev_").map_or(key.clone(), |(_, rest)| format!("ev_{}", rest.replace(".json", "")));
        let (kind, shadow): (_, fn(&str, &str)) =
            if n % 2 == 0 { ("newer_version", put_over) } else { ("delete_marker", hide) };
        shadow(&bucket, key);
        expected.push(format!("{kind} {subject}"));
    }
    // What no entry names is a leftover, however many versions it has.
    (0..2).for_each(|_| put_over(&bucket, "stray/file"));
    expected.sort();
    let sorted = |flags: &[&str]| {
        let mut findings = home.findings(flags);
        findings.sort();
        findings
    };
    assert_eq!(sorted(&[]), expected);
    expected.retain(|it| ["ctl-1", "_logs/catalog/", "_heads/"].iter().any(|part| it.contains(part)));
    expected.retain(|it| !it.contains("_logs/notices/"));
    assert_eq!(sorted(&["--control", "CTL-1"]), expected);

    let (after, versions) = seen(&Server::start(&home, &["--only", "portal"]));
    assert_eq!(after, before);
    assert_eq!(versions["doubt"]["state"], "failed");
    assert!(text(&versions["doubt"]["reason"]).contains("the log entry"), "{versions}");

    assert_eq!(home.emit(&plain("CTL-1", TIME, &["fail"]), &[])["runs"][0]["new"], false);
    home.emit(&plain("CTL-1", &hour(1), &["pass"]), &[]);
    let report: Value = home.run(&["verify", "--json"]).exits(1).json();
    assert_eq!(report["runs"], 3);
    assert!(
        items(&report["findings"]).iter().all(|it| ["newer_version", "delete_marker"].contains(&text(&it["kind"])))
    );
}
