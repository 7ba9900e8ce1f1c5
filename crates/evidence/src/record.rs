//! The record: one check's signed result. Its stored bytes are its RFC 8785 form.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};

use crate::{CdeId, ControlId, Digest, Time, canonical};

pub const EVIDENCE_VERSION: &str = "1.0";
/// The severity that makes a `fail` a warning.
pub const WARN: &str = "warn";

/// Ordered from best to worst: a known failure is never hidden behind a check that gave no verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckResult {
    Pass,
    Exception,
    Fail,
}

impl CheckResult {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Exception => "exception",
            Self::Fail => "fail",
        }
    }
}

impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub evidence_version: String,
    pub evidence_id: String,
    pub timestamp_utc: Time,
    /// The slot that the scheduler named.
    pub scheduled_for: Option<Time>,
    pub control_id: ControlId,
    pub cde_id: CdeId,
    pub engine: Engine,
    pub input_state: InputState,
    pub rule: Rule,
    pub result: CheckResult,
    pub observed_values: Map<String, Value>,
    pub numerator: Option<Count>,
    pub denominator: Option<Count>,
    pub duration_ms: Option<Count>,
    /// A pass that looked at no rows.
    #[serde(default)]
    pub zero_rows: bool,
    pub exception: Option<Exception>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
}

/// A count, which is stored as a string past 2^53.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Count(pub u64);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let count = value.as_u64().or_else(|| value.as_str()?.parse().ok());
        count.map(Self).ok_or_else(|| serde::de::Error::custom("not a count"))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Engine {
    pub tool: String,
    pub version: Option<String>,
    pub run_id: String,
    pub expectation_suite_version: Option<String>,
    pub source: String,
    pub batch: Option<String>,
    pub runner: Option<String>,
    pub git_sha: Option<String>,
    pub environment: Option<String>,
    pub duration_ms: Option<Count>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct InputState {
    pub dataset_fqn: Option<String>,
    pub snapshot_at: Option<Time>,
    pub snapshot_pointer: Option<String>,
    pub row_count: Option<Count>,
    pub input_hash: Option<String>,
    /// How `input_hash` was made, where Tickmark made it or was told.
    pub input_recipe: Option<Recipe>,
    /// The digest of the input file's bytes, as `sha256:…`.
    pub file_hash: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub name: String,
    pub key: Vec<String>,
    pub columns: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub rule_id: String,
    /// Identifies the check within its source from run to run.
    pub key: String,
    pub name: String,
    pub version: Option<String>,
    pub column: Option<String>,
    pub severity: Option<String>,
    pub thresholds: Option<Map<String, Value>>,
    pub tags: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exception {
    /// `check_error`, `skipped`, `run_error` or `no_checks`.
    pub code: String,
    pub message: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub algorithm: String,
    pub key_id: String,
    pub message: String,
    pub value: Digest,
}

impl Signature {
    const ALGORITHM: &str = "HMAC-SHA256";
    const MESSAGE: &str = "jcs-sha256";

    pub fn new(key_id: &str, value: Digest) -> Self {
        Self { algorithm: Self::ALGORITHM.into(), key_id: key_id.into(), message: Self::MESSAGE.into(), value }
    }

    fn is_ours(&self) -> bool {
        self.algorithm == Self::ALGORITHM && self.message == Self::MESSAGE
    }
}

impl Record {
    pub fn is_warning(&self) -> bool {
        self.result == CheckResult::Fail && self.rule.severity.as_deref() == Some(WARN)
    }

    /// The stored bytes. `mac` signs the digest of the canonical form without `signature`.
    pub fn sign<E>(&self, mac: impl FnOnce(Digest) -> Result<Signature, E>) -> Result<String, E> {
        let mut text = canonical::to_string(self);
        let signature = canonical::to_string(&mac(Digest::of(&text))?);
        // Only `timestamp_utc` and `zero_rows` sort after `signature`, and neither holds users' text.
        let at = text.rfind(r#""timestamp_utc":"#).unwrap_or_default();
        text.insert_str(at, &format!(r#""signature":{signature},"#));
        Ok(text)
    }
}

/// The signature of a stored record, and the message that it must cover.
///
/// Cutting a member out of a canonical object leaves a canonical object, so nothing is serialized again.
pub fn signed_message(stored: &[u8]) -> Option<(Signature, Digest)> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        #[serde(borrow)]
        signature: &'a RawValue,
    }
    let raw = serde_json::from_slice::<Outline>(stored).ok()?.signature.get();
    let signature: Signature = serde_json::from_str(raw).ok()?;
    let start = (raw.as_ptr() as usize).checked_sub(stored.as_ptr() as usize)?;
    let before = stored.get(..start)?.strip_suffix(br#","signature":"#)?;
    let message = Digest::of_parts(&[before, stored.get(start + raw.len()..)?]);
    signature.is_ours().then_some((signature, message))
}

/// A record's stored bytes, hashed in one pass for the manifest and for the MAC.
pub struct Hashed<'a> {
    pub bytes: &'a [u8],
    pub sha256: Digest,
    /// Known if they end as [`Record::sign`] ends them.
    message: Option<Digest>,
}

impl<'a> Hashed<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let Some((start, end)) = signature_in(bytes) else {
            return Self { bytes, sha256: Digest::of(bytes), message: None };
        };
        let [sha256, message] = Digest::of_each(&bytes[..start], [&bytes[start..], &bytes[end..]]);
        Self { bytes, sha256, message: Some(message) }
    }

    /// As [`signed_message`], with no second parse. `record` is what these bytes were read as.
    pub fn signed_message(&self, record: &Record) -> Option<(Signature, Digest)> {
        let Some(message) = self.message else { return signed_message(self.bytes) };
        record.signature.clone().filter(Signature::is_ours).map(|signature| (signature, message))
    }
}

/// Where the member `signature` lies, with the comma before it, given that the bytes are a JSON object.
///
/// No string can hold a bare quote, and one closing brace after the member leaves it no depth but the top.
fn signature_in(bytes: &[u8]) -> Option<(usize, usize)> {
    let start = (0..bytes.len()).rfind(|at| bytes[*at] == b',' && bytes[*at..].starts_with(br#","signature":{"#))?;
    let end = start + bytes[start..].iter().position(|byte| *byte == b'}')? + 1;
    let rest = bytes[end..].strip_prefix(br#","timestamp_utc":"#)?.strip_suffix(b"}")?;
    (!rest.contains(&b'}')).then_some((start, end))
}

/// Gives each record of one run its id. `attached` are the digests of the files that the sender attached.
///
/// The hash covers the whole run, so a record belongs to one run only, and a retry repeats every id.
pub fn assign_ids(records: &mut [Record], attached: &[Digest]) {
    let contents: Vec<_> = records.iter().map(canonical::digest).collect();
    let run = canonical::digest(&(contents, attached)).to_string();
    for (position, record) in records.iter_mut().enumerate() {
        let time = record.timestamp_utc.timestamp().strftime("%Y%m%d%H%M%S00");
        let hash = Digest::of(format!("{run}\n{position}"));
        record.evidence_id = format!("ev_{time}_{}_{}", record.control_id.lower(), hash.short());
    }
}

/// An evidence id without its last part, which another emitter's ids lack.
pub fn without_hash(evidence_id: &str) -> &str {
    let is_hash = |part: &str| part.len() == 16 && part.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    let cut = evidence_id.rsplit_once('_').filter(|(start, last)| is_hash(last) && start.matches('_').count() > 1);
    cut.map_or(evidence_id, |(start, _)| start)
}

/// The control and the time that an evidence id names.
pub fn parse_id(evidence_id: &str) -> Option<(ControlId, Time)> {
    let (time, rest) = without_hash(evidence_id).strip_prefix("ev_")?.split_once('_')?;
    let time = jiff::civil::DateTime::strptime("%Y%m%d%H%M%S", time.get(..14)?).ok()?;
    Some((rest.parse().ok()?, jiff::tz::Offset::UTC.to_timestamp(time).ok()?.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_pass_finds_the_message_that_a_parse_finds() {
        let signature = canonical::to_string(&Signature::new("key-1", Digest::of("mac")));
        let odd_key = canonical::to_string(&Signature::new(r#"},"timestamp_utc":"#, Digest::of("mac")));
        let member = format!(r#","signature":{signature},"timestamp_utc":"x""#);
        let quoted = Value::from(member.as_str());
        for (text, is_found) in [
            (format!(r#"{{"a":1{member},"zero_rows":false}}"#), true),
            (format!(r#"{{"a":{{"b":1{member}}}{member}}}"#), true),
            (format!(r#"{{"a":1{member},"z":{quoted}}}"#), false),
            (format!(r#"{{"a":1{member},"z":{{"b":1{member}}}}}"#), false),
            (format!(r#"{{"a":1{member},"z":[{{"b":1{member}}}]}}"#), false),
            (format!(r#"{{"a":1,"signature":{odd_key},"timestamp_utc":"x"}}"#), false),
        ] {
            let (hashed, (_, message)) = (Hashed::new(text.as_bytes()), signed_message(text.as_bytes()).unwrap());
            assert_eq!((hashed.sha256, hashed.message), (Digest::of(&text), is_found.then_some(message)), "{text}");
        }
    }
}
