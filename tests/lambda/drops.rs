//! Files dropped in a bucket.

use std::{fs, time::Duration};

use serde_json::{Value, json};

use super::{Function, records};
use crate::{
    s3,
    services::{minio, unique},
    support::{TIME, each, files_in, hour, plain, sample},
};

/// Uploads a file, and gives the record of the event that S3 would send.
fn put(bucket: &str, key: &str, bytes: impl AsRef<[u8]>, metadata: &[(&str, &str)]) -> Value {
    let request = s3::client(minio()).put_object().bucket(bucket).key(key).body(bytes.as_ref().to_vec().into());
    let made = s3::call(metadata.iter().fold(request, |it, (name, value)| it.metadata(*name, *value)).send()).unwrap();
    let encoded = serde_urlencoded::to_string([("", key)]).unwrap()[1..].replace("%2F", "/");
    let etag = made.e_tag.unwrap().replace('"', "");
    let object = json!({ "key": encoded, "size": bytes.as_ref().len(), "eTag": etag, "versionId": made.version_id });
    json!({
        "eventSource": "aws:s3", "eventName": "ObjectCreated:Put", "userIdentity": { "principalId": "AWS:EXAMPLE:airflow" },
        "s3": { "bucket": { "name": bucket }, "object": object },
    })
}

fn event(records: &[&Value]) -> Value {
    json!({ "Records": records })
}

fn run(n: usize) -> String {
    plain("CTL-1", &hour(n), &["pass"]).to_string()
}

#[test]
fn each_version_of_a_dropped_file_is_sealed_once() {
    let ((home, _), drops) = (s3::home(), s3::bucket(minio()));
    let mut function = Function::start(&home, &drops);
    let (files, key) = (function.files(), "nightly runs/a+b&c=d%20/résultat 1.json");
    let (first, second) = (put(&drops, key, run(1), &[]), put(&drops, key, run(2), &[]));
    let others = [
        put(&drops, "nightly runs/", "", &[]),
        put(&drops, "job.log", "started", &[]),
        put(&drops, "settings.json", r#"{"threads": 4}"#, &[]),
    ];
    assert_eq!(function.invoke(&event(&[&first])).unwrap()["new"], 1);
    let answer = function.invoke(&event(&[&first, &second, &others[0], &others[1], &others[2]])).unwrap();
    assert_eq!(
        json!([answer["runs"], answer["new"], answer["passed_over"][2]]),
        json!([2, 1, format!("s3://{drops}/settings.json")])
    );

    // The outermost folder names the control, whatever else the sender says.
    let metadata = [("tickmark-control", "CTL-3"), ("tickmark-run-id", "nightly-7"), ("mtime", "0")];
    let held =
        put(&drops, "control=CTL-2/control=CTL-4/result.json", plain("CTL-1", TIME, &["fail"]).to_string(), &metadata);
    assert_eq!(function.invoke(&event(&[&held])).unwrap()["new"], 1);
    assert_eq!(records(&home), 3);
    let row = |row: &rusqlite::Row| Ok([row.get::<_, String>(0)?, row.get(1)?]);
    let sql = "SELECT control_id, run_id FROM evidence_index WHERE result = 'fail'";
    assert_eq!(home.index().query_row(sql, [], row).unwrap(), ["CTL-2", "nightly-7"]);
    assert_eq!(function.files(), files);
}

#[test]
fn a_file_that_is_not_sealed_fails_its_event_and_stops_no_other() {
    let ((home, archive), drops) = (s3::home(), unique("drops-"));
    s3::call(s3::client(minio()).create_bucket().bucket(&drops).send()).unwrap();
    let mut function = Function::start(&home, &drops);
    let (cut, good) = (put(&drops, "cut.json", &run(1)[..60], &[]), put(&drops, "good.json", run(1), &[]));
    function.fails(&event(&[&cut, &good]), &format!("s3://{drops}/cut.json: "));
    assert_eq!(records(&home), 1);

    let misspelt = put(&drops, "other.json", run(2), &[("tickmark-contrl", "CTL-2")]);
    function.fails(&event(&[&misspelt]), "its metadata tickmark-contrl");
    put(&drops, "good.json", run(3), &[]);
    function.fails(&event(&[&good]), "turn on the bucket's versioning");
    let mut elsewhere = good.clone();
    elsewhere["s3"]["bucket"]["name"] = json!(archive);
    function.fails(&event(&[&elsewhere]), "not in TICKMARK_DROP_BUCKET");
    let mut gone = good;
    gone["s3"]["object"]["key"] = json!("gone.txt");
    function.fails(&event(&[&gone]), "NoSuchKey");
    assert_eq!(records(&home), 1);
}

#[test]
fn dbt_results_wait_for_their_manifest_and_keep_to_it() {
    let ((home, _), drops) = (s3::home(), s3::bucket(minio()));
    let has_results = |path: &std::path::PathBuf| path.with_file_name("run_results.json").exists();
    let manifest =
        files_in(sample("dbt")).into_iter().find(|it| it.ends_with("manifest.json") && has_results(it)).unwrap();
    let results = manifest.with_file_name("run_results.json");
    let mut function = Function::start(&home, &drops);
    let dropped = event(&[&put(&drops, "target/run_results.json", fs::read(&results).unwrap(), &[])]);
    function.fails(&dropped, "no manifest.json lies beside");

    let beside = put(&drops, "target/manifest.json", fs::read(&manifest).unwrap(), &[]);
    assert_eq!(function.invoke(&event(&[&beside])).unwrap()["runs"], 0);
    let sealed = function.invoke(&dropped).unwrap();
    assert!(sealed["new"].as_u64() > Some(0), "{sealed}");
    // S3 dates objects to the second.
    std::thread::sleep(Duration::from_millis(1100));
    put(&drops, "target/manifest.json", "{}", &[]);
    assert_eq!(function.invoke(&dropped).unwrap()["new"], 0);

    // `emit` reads the manifest beside the file too, so it finds these very runs sealed.
    let emitted = home.json(&["emit", results.to_str().unwrap()]);
    assert_eq!(sealed["runs"], each(&emitted["runs"], "control_id").len());
    assert!(emitted["runs"].as_array().unwrap().iter().all(|run| run["new"] == false), "{emitted}");

    let alone = put(&drops, "alone/run_results.json", fs::read(&results).unwrap(), &[("tickmark-manifest", "none")]);
    assert!(function.invoke(&event(&[&alone])).unwrap()["new"].as_u64() > Some(0));
}

#[test]
fn what_is_sealed_leaves_the_bucket_with_its_secrets() {
    let ((home, _), drops) = (s3::home(), unique("drops-"));
    let client = s3::client(minio());
    s3::call(client.create_bucket().bucket(&drops).send()).unwrap();
    let versioning = aws_sdk_s3::types::VersioningConfiguration::builder().status("Enabled".into()).build();
    s3::call(client.put_bucket_versioning().bucket(&drops).versioning_configuration(versioning).send()).unwrap();
    let mut function = Function::start(&home, &drops);
    let with_secret = |name: &str| {
        let mut file = crate::support::read_json(sample(&format!("dbt/1.12.8/{name}")));
        file["metadata"]["env"] = json!({ "KEY": "hunter2hunter2" });
        put(&drops, &format!("target/{}", name.rsplit('/').next().unwrap()), file.to_string(), &[])
    };
    with_secret("build_fail/manifest.json");
    // The second finds the manifest's cleaned copy.
    for name in ["build_fail/run_results.json", "freshness/sources.json"] {
        let dropped = event(&[&with_secret(name)]);
        let [first, again] = [(); 2].map(|()| function.invoke(&dropped).unwrap());
        assert!(first["new"].as_u64() > Some(0) && again["new"] == 0 && again["runs"] == first["runs"], "{first}");
    }
    let left = s3::call(client.list_object_versions().bucket(&drops).send()).unwrap().versions.unwrap();
    for key in left.into_iter().map(|it| it.key.unwrap()) {
        let body = s3::call(client.get_object().bucket(&drops).key(&key).send()).unwrap().body;
        let bytes = s3::call(body.collect()).unwrap().to_vec();
        assert!(key.starts_with("_sealed/") && !String::from_utf8_lossy(&bytes).contains("hunter2"), "{key}");
    }
    let logged = put(&drops, "job.log", format!("INFO done\n{}", run(1)), &[]);
    function.fails(&event(&[&logged]), "such as a log line");
}
