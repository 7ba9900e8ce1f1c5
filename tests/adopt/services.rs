//! An existing archive in S3, KMS and Snowflake.

use aws_sdk_s3::primitives::ByteStream;

use super::*;
use crate::{
    keys,
    routes::caller::Server,
    s3::{self, call},
    services::{aws_env, minio, ministack, snowduck, unique},
};

/// Fills the bucket, and points the home at it. Gives what the emitter printed.
pub fn fill(home: &mut Home, bucket: &str) -> Value {
    let name = unique("old");
    home.env = aws_env(minio(), ministack());
    home.env.push(("AWS_DEFAULT_REGION".into(), crate::services::REGION.into()));
    let mut emitter = python("independent/old_emitter.py");
    let facts =
        Ran::of(emitter.args(["services", minio(), ministack(), snowduck(), bucket, &name]).envs(home.env.clone()));
    let facts = facts.exits(0).json();
    let index = format!(
        "account = 'a'\nuser = 'u'\nprivate_key_file = 'reader.p8'\nurl = '{}'\ndatabase = '{name}'",
        snowduck()
    );
    let settings = format!(
        "[existing]\narchive = 's3://{bucket}'\nregion = 'eu-west-1'\ntable = 'audit.old_index'\n[existing.snowflake]\n{index}\n"
    );
    home.write("reader.p8", text(&facts["private_key"]));
    home.configure(&(settings + text(&facts["keys"])));
    home.register("CTL-A", json!({}));
    facts
}

pub fn key(id: &str) -> String {
    format!("cde-1/ctl-a/year=2026/month=01/day={}/{id}.json", &id[9..11])
}

#[test]
fn read_only_credentials_are_enough_and_a_moved_alias_breaks_nothing() {
    let (mut home, bucket, client) = (Home::new(), s3::bucket(minio()), s3::client(minio()));
    let facts = fill(&mut home, &bucket);
    home.env.extend(facts["read_only"].as_object().unwrap().iter().map(|(name, it)| (name.clone(), text(it).into())));
    assert_eq!(home.json(&["verify"])["existing_records"], 24);
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &["--control", "CTL-A", "--period", "2026-01-02..2026-01-03"]);
    assert_eq!(each(&auditor.json("/api/v1/existing")["items"], "state"), ["checked_by_server"; 4]);

    // Copies of the first day's record under new ids: one is forged, and one is too long for KMS.
    let stored = call(client.get_object().bucket(&bucket).key(key(&id(1))).send()).unwrap();
    let stored = String::from_utf8(call(stored.body.collect()).unwrap().to_vec()).unwrap();
    let [forged, long] = ["01", "02"].map(|serial| id(1).replace("00_", &format!("{serial}_")));
    for (name, value) in [(&forged, "0.75".into()), (&long, format!("{:?}", "x".repeat(4096)))] {
        let body = ByteStream::from(stored.replace(&id(1), name).replace("0.25", &value).into_bytes());
        call(client.put_object().bucket(&bucket).key(key(name)).body(body).send()).unwrap();
    }
    // A retry puts the same bytes again, and that is no finding.
    for name in [id(1), id(4)] {
        let body = ByteStream::from(stored.clone().into_bytes());
        call(client.put_object().bucket(&bucket).key(key(&name)).body(body).send()).unwrap();
    }
    call(client.delete_object().bucket(&bucket).key(key(&id(5))).send()).unwrap();
    let all = server.caller(&home, "auditor", &[]);
    let states = [1, 4, 5].map(|day| all.json(&format!("/api/v1/existing/{}", id(day)))["state"].take());
    assert_eq!(states, ["checked_by_server", "failed", "checked_by_server"]);
    let second = text(&facts["keys"]).lines().filter_map(|line| line.strip_prefix("key = ")).nth(1).unwrap();
    keys::ask("DisableKey", json!({ "KeyId": second.trim_matches('"') }));
    auditor.get(&format!("/existing/{}", id(2))).is(200).says("Could not be checked");
    let expected =
        [("record_changed", &id(4)), ("mac_invalid", &forged), ("row_missing", &forged), ("row_missing", &long)];
    let (markers, others): (Vec<_>, Vec<_>) = home.findings(&[]).into_iter().partition(|it| it.starts_with("delete"));
    assert_eq!(others, expected.map(|(kind, id)| format!("existing_{kind} {id}")));
    assert_eq!(markers, [format!("delete_marker {}", id(5))]);

    let summary = home.run(&["adopt", "--control", "CTL-A", "--json"]).exits(1).says("4,096 bytes").json();
    assert_eq!(figures(&summary), json!([3, 6, 0, 3]));
    assert_eq!(each(&population(&home), "status"), ["missed", "missed", "fail", "missed", "pass", "pass"]);
}

#[test]
fn in_the_same_bucket_records_stay_in_place() {
    let (mut home, bucket) = s3::home();
    fill(&mut home, &bucket);
    home.emit(&crate::support::plain("CTL-A", "2026-01-07T06:00:00Z", &["pass"]), &[]);
    assert_eq!(figures(&home.json(&["adopt"])), json!([12, 24, 0, 0]));
    let report = home.json(&["verify"]);
    assert_eq!([&report["records"], &report["existing_records"], &report["leftovers"]], [25, 24, 0]);
    let versions = call(s3::client(minio()).list_object_versions().bucket(&bucket).prefix("cde-1/").send()).unwrap();
    assert_eq!(versions.versions().len(), 25);
}
