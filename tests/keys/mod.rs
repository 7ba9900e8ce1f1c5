//! Keys in KMS.

#![allow(dead_code, reason = "each helper serves only some of the tests")]

mod contract;
mod rotation;
mod sealing;

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use aws_config::Region;
pub use rotation::home_aged;
use serde_json::{Value, json};
use tempfile::TempDir;
use tickmark_archive::{aws, keys::Kms};

use crate::{
    services::{ACCESS_KEY, REGION, SECRET_KEY, aws_env, ministack, python, unique},
    support::{Home, text},
};

/// One call to ministack's KMS, which reads the region from the signature and checks no more of it.
pub fn ask_in(region: &str, action: &str, body: Value) -> Value {
    let scope = format!("Credential={ACCESS_KEY}/20260101/{region}/kms/aws4_request");
    let request = (ureq::Agent::config_builder().proxy(None).build().new_agent().post(ministack()))
        .header("authorization", format!("AWS4-HMAC-SHA256 {scope}, SignedHeaders=host, Signature=0"))
        .header("x-amz-target", format!("TrentService.{action}"))
        .content_type("application/x-amz-json-1.1");
    let answer = request.send(body.to_string()).unwrap().body_mut().read_to_vec().unwrap();
    serde_json::from_slice(&answer).unwrap_or_default()
}

pub fn ask(action: &str, body: Value) -> Value {
    ask_in(REGION, action, body)
}

/// The ARN of a new key.
pub fn key_in(region: &str, spec: &str) -> String {
    let usage = if spec.starts_with("HMAC") { "GENERATE_VERIFY_MAC" } else { "SIGN_VERIFY" };
    text(&ask_in(region, "CreateKey", json!({ "KeySpec": spec, "KeyUsage": usage }))["KeyMetadata"]["Arn"]).into()
}

pub fn mac_key() -> String {
    key_in(REGION, "HMAC_256")
}

pub fn signing_key() -> String {
    key_in(REGION, "ECC_NIST_P256")
}

pub fn alias(key: &str) -> String {
    let name = unique("alias/evidence-");
    ask("CreateAlias", json!({ "AliasName": name, "TargetKeyId": key }));
    name
}

/// The library's keyring on ministack.
pub fn kms() -> Kms {
    let credentials = aws_sdk_s3::config::Credentials::new(ACCESS_KEY, SECRET_KEY, None, None, "test");
    let loader = aws::loader().endpoint_url(ministack()).region(Region::new(REGION)).credentials_provider(credentials);
    Kms::new(&tickmark_archive::runtime::wait(loader.load()).unwrap())
}

/// Before `init`.
pub fn empty_home() -> Home {
    let mut home = Home::empty();
    home.env = aws_env(ministack(), ministack());
    home
}

/// A folder archive with these records, log and trail keys.
pub fn home_with([mac, log, trail]: [&str; 3], flags: &[&str]) -> Home {
    let home = empty_home();
    home.ok(&[&["init", "--mac-key", mac, "--log-key", log, "--trail-key", trail], flags].concat());
    home
}

/// With the ARNs of its records, log and trail keys.
pub fn home(flags: &[&str]) -> (Home, [String; 3]) {
    let keys = [mac_key(), signing_key(), signing_key()];
    (home_with(keys.each_ref().map(String::as_str), flags), keys)
}

/// `front.py`, between a home and ministack.
pub struct Front {
    child: Child,
    folder: TempDir,
}

impl Front {
    pub fn of(home: &mut Home) -> Self {
        let (folder, mut command) = (TempDir::new().unwrap(), python("keys/front.py"));
        command.arg(ministack()).arg(folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut front = Self { child: command.spawn().unwrap(), folder };
        let url = BufReader::new(front.child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        home.env.push(("AWS_ENDPOINT_URL_KMS".into(), url));
        front.set(json!({}));
        front
    }

    /// Forgets the calls so far.
    pub fn set(&self, rules: Value) {
        fs::write(self.folder.path().join("calls"), "").unwrap();
        fs::write(self.folder.path().join("next"), rules.to_string()).unwrap();
        fs::rename(self.folder.path().join("next"), self.folder.path().join("rules.json")).unwrap();
    }

    /// For each call of `action`, how many requests were then under way.
    pub fn calls(&self, action: &str) -> Vec<u32> {
        let calls = fs::read_to_string(self.folder.path().join("calls")).unwrap();
        calls.lines().filter_map(|line| line.strip_prefix(action)?.trim().parse().ok()).collect()
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
