//! `doctor` on a bucket.

use serde_json::{Value, json};

use super::Said;
use crate::{
    s3,
    services::{REGION, aws_env, minio, ministack, python},
    support::{Home, Ran, TIME, plain, text},
};

fn aws(endpoint: &str, calls: Value) -> Value {
    let mut command = python("doctor/aws.py");
    command.envs(aws_env(endpoint, endpoint)).env("AWS_DEFAULT_REGION", REGION).arg(calls.to_string());
    Ran::of(&mut command).exits(0).json()
}

#[test]
fn each_setting_is_judged_and_comes_with_its_fix() {
    let ((home, bucket), replica) = (s3::home_on(ministack()), s3::bucket(ministack()));
    (Said::by(&home, &[]).is("versioning", "ok", "enabled").is("lock default", "problem", "Mode=COMPLIANCE,Years=7"))
        .is("replication", "problem", "no enabled rule")
        .is("public access", "problem", &format!("put-public-access-block --bucket {bucket}"))
        .is("logging", "problem", "put-bucket-logging")
        .is("clock", "warning", "time_server")
        .is("portal's writes", "unchecked", "--portal-profile");

    let put = |bucket: &str, name: &str, member: &str, value: Value| json!(["s3", format!("put_{name}"), { "Bucket": bucket, member: value }]);
    let lock = |bucket: &str, default: Value| {
        let value = json!({ "ObjectLockEnabled": "Enabled", "Rule": { "DefaultRetention": default } });
        put(bucket, "object_lock_configuration", "ObjectLockConfiguration", value)
    };
    let settings = |default: Value, algorithm: &str, prefix: &str, blocked: bool| {
        let encryption = json!({ "Rules": [{ "ApplyServerSideEncryptionByDefault": { "SSEAlgorithm": algorithm } }] });
        let rule = json!({
            "Status": "Enabled", "Priority": 1, "Filter": { "Prefix": prefix }, "DeleteMarkerReplication": { "Status": "Disabled" },
            "SourceSelectionCriteria": { "SseKmsEncryptedObjects": { "Status": "Enabled" } },
            "Destination": { "Bucket": format!("arn:aws:s3:::{replica}"), "EncryptionConfiguration": { "ReplicaKmsKeyID": "arn:aws:kms:eu-west-1:111122223333:key/replica" } },
        });
        let replication = json!({ "Role": "arn:aws:iam::111122223333:role/replication", "Rules": [rule] });
        let block = json!({ "BlockPublicAcls": true, "IgnorePublicAcls": true, "BlockPublicPolicy": blocked, "RestrictPublicBuckets": true });
        let logging = json!({ "LoggingEnabled": { "TargetBucket": "example-logs", "TargetPrefix": "evidence/" } });
        let calls = json!([
            lock(&bucket, default),
            put(&bucket, "bucket_encryption", "ServerSideEncryptionConfiguration", encryption),
            put(&bucket, "bucket_replication", "ReplicationConfiguration", replication),
            put(&bucket, "public_access_block", "PublicAccessBlockConfiguration", block),
            put(&bucket, "bucket_logging", "BucketLoggingStatus", logging),
        ]);
        aws(ministack(), calls);
        Said::by(&home, &[])
    };
    (settings(json!({ "Mode": "COMPLIANCE", "Days": 30 }), "AES256", "_logs/", false).is(
        "lock default",
        "problem",
        "30 days",
    ))
    .is("encryption", "warning", "AES256")
    .is("replication", "problem", "whole bucket")
    .is("public access", "problem", "does not set BlockPublicPolicy");
    (settings(json!({ "Mode": "COMPLIANCE", "Years": 7 }), "aws:kms", "", true).is("lock default", "ok", "7 years"))
        .is("encryption", "ok", "SSE-KMS")
        .is("replication", "warning", &format!("s3://{replica}"))
        .is("public access", "ok", "")
        .is("logging", "ok", "example-logs");

    crate::support::edit(
        home.path("tickmark.toml"),
        "\n[archive]\n",
        &format!("\n[archive]\nreplica = \"s3://{replica}\"\n"),
    );
    let suspend = put(&bucket, "bucket_versioning", "VersioningConfiguration", json!({ "Status": "Suspended" }));
    aws(ministack(), json!([lock(&replica, json!({ "Mode": "GOVERNANCE", "Years": 7 })), suspend]));
    (Said::by(&home, &[]).is("replication", "ok", &replica).is("replica's lock", "warning", "GOVERNANCE")).is(
        "versioning",
        "problem",
        "Status=Enabled",
    );
}

/// Gives the profile `portal` credentials that may read the bucket, and put beneath these prefixes.
fn portal(home: &Home, bucket: &str, prefixes: &[&str], actions: &[&str]) -> [String; 3] {
    let arn = format!("arn:aws:s3:::{bucket}");
    let reads = ["s3:GetObject", "s3:GetObjectVersion", "s3:ListBucket", "s3:ListBucketVersions"];
    let policy = json!({ "Version": "2012-10-17", "Statement": [
        { "Effect": "Allow", "Action": reads, "Resource": [arn, format!("{arn}/*")] },
        { "Effect": "Allow", "Action": actions, "Resource": Vec::from_iter(prefixes.iter().map(|it| format!("{arn}/{it}*"))) },
    ] });
    let role = json!({ "RoleArn": "arn:aws:iam::111122223333:role/portal", "RoleSessionName": "portal", "Policy": policy.to_string() });
    let given = aws(minio(), json!([["sts", "assume_role", role]]));
    let parts = ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(|it| text(&given["Credentials"][it]).to_owned());
    let [id, secret, token] = &parts;
    let profile =
        format!("[portal]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\naws_session_token = {token}\n");
    home.write(".aws/credentials", profile);
    parts
}

#[test]
fn the_portal_is_tried_with_puts_that_cannot_land() {
    let (mut home, bucket) = s3::home();
    home.emit(&plain("CTL-1", TIME, &["pass"]), &[]);
    let versions = || aws(minio(), json!([["s3", "list_object_versions", { "Bucket": bucket }]]))["Versions"].clone();
    let (before, name, flags) = (versions(), "portal's writes", ["--portal-profile", "portal"]);
    Said::by(&home, &["--as-portal"]).is(name, "problem", "_trail/*").is(
        "public access",
        "unchecked",
        "no such setting",
    );

    // It may put only what is not locked.
    portal(&home, &bucket, &["_trail/", "_logs/control/"], &["s3:PutObject"]);
    Said::by(&home, &flags).is(name, "problem", "at _logs/control/ctl-1");
    let given = portal(&home, &bucket, &["_trail/"], &["s3:PutObject", "s3:PutObjectRetention"]);
    Said::by(&home, &flags).is(name, "ok", "denied at 7 sample keys");
    home.write(".aws/credentials", "[portal]\naws_access_key_id = nobody\naws_secret_access_key = nothing\n");
    Said::by(&home, &flags).is(name, "unchecked", "cannot read the archive");
    assert_eq!(versions(), before);

    home.env.extend(
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(String::from).into_iter().zip(given),
    );
    Said::by(&home, &["--as-portal"]).is(name, "ok", "denied").is(
        "versioning",
        "unchecked",
        "allow s3:GetBucketVersioning",
    );
}
