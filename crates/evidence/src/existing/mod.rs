//! Records that another emitter wrote: version 1.0, without the id's last part and without `signature.message`.
//!
//! `public/verifier/existing.js` reads them in the same way.

mod json;
mod python;

use json::Json;
use python::Dumps;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    CdeId, Digest, Time, canonical,
    record::{EVIDENCE_VERSION, Record, parse_id},
    time::{DAY, HOUR, MINUTE},
    verdict::Doubt,
};

/// The most by which a record of an adopted run may be later than the run's first.
pub const RUN_SPAN: i64 = 30 * MINUTE;

/// How an emitter wrote the text that it signed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Serialization {
    Rfc8785,
    /// `json.dumps(record, sort_keys=True)`.
    Python,
    /// The same with `separators=(",", ":")`.
    PythonCompact,
}

#[derive(Debug)]
pub struct ExistingRecord {
    /// What it says, in the shape of our own records. It has no `signature`.
    pub record: Record,
    /// `signature.key_id`, which the MAC does not cover.
    pub alias: String,
    pub mac: Digest,
    unsigned: Json,
}

/// A time with any fraction of a second, which is dropped. Without an offset it is in UTC.
pub fn read_time(text: &str) -> Option<Time> {
    let (clock, rest) = text.split_at_checked(19)?;
    let time: Time = format!("{}Z", clock.replace(' ', "T")).parse().ok()?;
    let zone = rest.strip_prefix('.').map_or(rest, |it| it.trim_start_matches(|c: char| c.is_ascii_digit()));
    let pair =
        |tens: u8, ones: u8| Some(i64::from(char::from(tens).to_digit(10)? * 10 + char::from(ones).to_digit(10)?));
    let ahead = match *zone.as_bytes() {
        [] | [b'Z'] => 0,
        [sign @ (b'+' | b'-'), a, b, b':', c, d] => {
            (pair(a, b)? * HOUR + pair(c, d)? * MINUTE) * if sign == b'+' { 1 } else { -1 }
        }
        _ => return None,
    };
    Some(time.plus(-ahead)).filter(|it| it.second() == time.second() - ahead)
}

fn members(value: &Value) -> Option<Map<String, Value>> {
    match value {
        Value::Null => None,
        Value::Object(members) => Some(members.clone()),
        other => Some(Map::from_iter([("value".into(), other.clone())])),
    }
}

/// The error names the member that does not fit.
fn record_of(given: &Value) -> Result<Record, &'static str> {
    let (engine, input, rule, exception) =
        (&given["engine"], &given["input_state"], &given["rule"], &given["exception"]);
    let time = given["timestamp_utc"].as_str().and_then(read_time).ok_or("timestamp_utc")?;
    let id =
        given["evidence_id"].as_str().filter(|id| id.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b)));
    let (control, named_time) = id.and_then(parse_id).ok_or("evidence_id")?;
    let own_control = given["control_id"].as_str().filter(|it| it.eq_ignore_ascii_case(control.as_str()));
    own_control.filter(|_| (named_time.second() - time.second()).abs() < DAY).ok_or("evidence_id")?;
    let cde = match given["cde_id"].as_str() {
        None => CdeId::unassigned(),
        Some(id) => id.parse().ok().filter(|it: &CdeId| id.eq_ignore_ascii_case(it.as_str())).ok_or("cde_id")?,
    };
    (given["evidence_version"] == EVIDENCE_VERSION).then_some(()).ok_or("evidence_version")?;
    let (tool, rule_id) =
        (engine["tool"].as_str().ok_or("engine.tool")?, rule["rule_id"].as_str().ok_or("rule.rule_id")?);
    let (dataset, column) =
        (input["dataset_fqn"].as_str(), rule["column"].as_str().or(rule["thresholds"]["column"].as_str()));
    let run_id = engine["run_id"]
        .as_str()
        .map(String::from)
        .or_else(|| engine["run_id"].as_number().map(|_| canonical::as_stored(&engine["run_id"])));
    let record = json!({
        "evidence_version": EVIDENCE_VERSION, "evidence_id": id, "timestamp_utc": time, "control_id": control, "cde_id": cde,
        "engine": {
            "tool": tool, "source": tool, "run_id": run_id.unwrap_or_else(|| time.to_string()),
            "version": engine["version"].as_str(), "environment": engine["environment"].as_str(),
            "expectation_suite_version": engine["expectation_suite_version"].as_str(),
        },
        "input_state": {
            "dataset_fqn": dataset, "input_hash": input["input_hash"].as_str(),
            "snapshot_at": input["snapshot_at"].as_str().and_then(read_time),
        },
        "rule": {
            "rule_id": rule_id, "name": rule_id, "key": Vec::from_iter([Some(rule_id), dataset, column].into_iter().flatten()).join(" "),
            "column": column, "severity": rule["severity"].as_str(), "thresholds": members(&rule["thresholds"]), "tags": [],
        },
        "result": given["result"].as_str(),
        "observed_values": members(&given["observed_values"]).unwrap_or_default(),
        "exception": (!exception.is_null()).then(|| json!({
            "code": exception["code"].as_str().unwrap_or("exception"),
            "message": exception.as_str().or(exception["message"].as_str()),
        })),
    });
    serde_json::from_value(record).map_err(|_| "result")
}

impl ExistingRecord {
    /// What this reader cannot make sense of may still be what was signed, so the error is never a failure.
    pub fn read(stored: &[u8]) -> Result<Self, Doubt> {
        let odd = |what: &str| Doubt::Unchecked(format!("its {what} is not that of a version 1.0 record"));
        let Some(Json::Object(mut members)) = Json::parse(stored) else { return Err(odd("JSON")) };
        let signature = members.remove("signature").map(|it| it.to_value()).unwrap_or_default();
        let mac = signature["value"].as_str().and_then(|it| it.to_ascii_lowercase().parse().ok());
        let is_known = signature["algorithm"] == "HMAC-SHA256" && signature["message"].is_null();
        let (alias, mac) =
            signature["key_id"].as_str().zip(mac).filter(|_| is_known).ok_or_else(|| odd("signature"))?;
        let unsigned = Json::Object(members);
        Ok(Self { record: record_of(&unsigned.to_value()).map_err(odd)?, alias: alias.into(), mac, unsigned })
    }

    /// Each text that its emitter may have signed. All of them say the same.
    pub fn signed_texts(&self, serialization: Serialization) -> Result<Vec<String>, Doubt> {
        if serialization == Serialization::Rfc8785 {
            let inexact =
                |_| Doubt::Unchecked("it holds a number that RFC 8785 cannot hold exactly, so no MAC covers it".into());
            return Ok(vec![canonical::as_stored(&self.unsigned.to_doubles().map_err(inexact)?)]);
        }
        let is_compact = serialization == Serialization::PythonCompact;
        let mut texts =
            Vec::from([false, true].map(|has_integer_keys| Dumps { is_compact, has_integer_keys }.of(&self.unsigned)));
        texts.dedup();
        Ok(texts)
    }
}
