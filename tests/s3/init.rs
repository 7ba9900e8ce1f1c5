//! `init` on a bucket.

use aws_sdk_s3::types::{ObjectLockMode, ServerSideEncryption};
use tickmark_archive::{Clock, store::Reader};
use tickmark_evidence::time::DAY;

use super::{bucket, call, client, home, store};
use crate::{
    services::{aws_env, minio, unique},
    support::{Home, TIME, files_in, plain},
};

fn empty() -> Home {
    let mut home = Home::empty();
    home.env = aws_env(minio(), minio());
    home
}

#[test]
fn every_object_is_locked_encrypted_and_has_a_checksum() {
    let (home, bucket) = (empty(), bucket(minio()));
    home.ok(&["init", "--archive", &format!("s3://{bucket}"), "--sse-key", "evidence-key", "--yes"]).says("COMPLIANCE");
    home.emit(&plain("CTL-1", TIME, &["pass", "fail", "pass", "pass", "pass"]), &[]);
    assert_eq!(home.json(&["verify"])["records"], 5);
    assert!(!home.path("archive").exists());

    let (keys, client) = (<dyn Reader>::keys(&store(minio(), &bucket), "").unwrap(), client(minio()));
    assert!(keys.len() > 12, "{keys:?}");
    for key in keys {
        let head = call(client.head_object().bucket(&bucket).key(&key).checksum_mode("ENABLED".into()).send()).unwrap();
        assert_eq!(head.object_lock_mode, Some(ObjectLockMode::Compliance), "{key}");
        assert!(head.object_lock_retain_until_date.unwrap().secs() > Clock::default().now().second() + 7 * 365 * DAY);
        assert_eq!(head.server_side_encryption, Some(ServerSideEncryption::AwsKms), "{key}");
        assert!(head.checksum_sha256.is_some(), "{key}");
    }
}

#[test]
fn says_what_cannot_be_undone_and_does_nothing_without_consent() {
    let (home, bucket) = (empty(), bucket(minio()));
    let ran = home.run(&["init", "--archive", &format!("s3://{bucket}")]).exits(2);
    ran.says("cannot be undone").says("7 years").says("--yes");
    assert!(store(minio(), &bucket).folders("").unwrap().is_empty());
    assert!(files_in(home.path("")).is_empty());
}

#[test]
fn refuses_a_bucket_that_cannot_take_the_archive_and_leaves_nothing() {
    let ((_, used), unlocked, home) = (home(), unique("plain-"), empty());
    call(client(minio()).create_bucket().bucket(&unlocked).send()).unwrap();
    let refusals = [
        (format!("s3://{used}"), "already holds an archive"),
        (format!("s3://{unlocked}"), "has no Object Lock"),
        (format!("s3://{}", unique("absent-")), "check the bucket's name"),
        (format!("s3://{used}/evidence"), "with no path"),
    ];
    for (url, why) in refusals {
        home.run(&["init", "--archive", &url, "--yes"]).exits(2).says(why);
        assert!(files_in(home.path("")).is_empty());
    }
}

#[test]
fn can_be_run_again_after_its_first_put_was_refused() {
    let (home, url) = (empty(), format!("s3://{}", bucket(minio())));
    home.run(&["init", "--archive", &url, "--sse-key", "no-such-key", "--yes"]).exits(2).says("S3 answered");
    home.ok(&["init", "--archive", &url, "--sse-key", "evidence-key", "--yes"]);
    assert_eq!(home.findings(&[]), [""; 0]);
}
