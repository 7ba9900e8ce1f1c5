//! Local servers in place of S3, KMS, Snowflake and Kafka. Each starts when a test first asks, and ends with the tests.
//! Tests share them, so each test names its own buckets, keys, databases and topics.

#![allow(dead_code, reason = "each helper serves only some of the tests")]

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::OnceLock,
};

pub const REGION: &str = "eu-west-1";
pub const ACCESS_KEY: &str = "testroot";
pub const SECRET_KEY: &str = "testrootsecret";

/// A script of `tests/`, run by the Python that has the servers and their clients.
pub fn python(script: &str) -> Command {
    let root = env!("CARGO_MANIFEST_DIR");
    let mut command = Command::new(format!("{root}/.tools/services/bin/python"));
    command.arg(format!("{root}/tests/{script}")).env_clear().env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

/// Holds the launcher's standard input open: it ends its server when this process ends, however that happens.
type Started = OnceLock<(Child, String)>;

fn address(started: &'static Started, name: &str) -> &'static str {
    let start = || {
        let launched = python("services/start.py").arg(name).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = launched.expect("run `scripts/test install` first");
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next();
        (child, line.unwrap_or_else(|| panic!("{name} did not start")).unwrap())
    };
    &started.get_or_init(start).1
}

/// S3, with the SSE-KMS key `evidence-key`.
pub fn minio() -> &'static str {
    static STARTED: Started = Started::new();
    address(&STARTED, "minio")
}

/// KMS, and an S3 that has Deep Archive, replication and bucket settings.
pub fn ministack() -> &'static str {
    static STARTED: Started = Started::new();
    address(&STARTED, "ministack")
}

/// Snowflake's SQL API v2.
pub fn snowduck() -> &'static str {
    static STARTED: Started = Started::new();
    address(&STARTED, "snowduck")
}

/// A broker's host and port.
pub fn kafka() -> &'static str {
    static STARTED: Started = Started::new();
    address(&STARTED, "kafka")
}

/// A name that no other test has.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}{:.12}", tickmark_archive::random().unwrap().short())
}

/// The SDK's variables, with dummy credentials. Any other service's calls go to `s3` too, and so never leave the machine.
pub fn aws_env(s3: &str, kms: &str) -> Vec<(String, String)> {
    let variables = [
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_REGION", REGION),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
        ("AWS_ENDPOINT_URL", s3),
        ("AWS_ENDPOINT_URL_S3", s3),
        ("AWS_ENDPOINT_URL_KMS", kms),
    ];
    variables.map(|(name, value)| (name.into(), value.into())).into()
}
