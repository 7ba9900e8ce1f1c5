//! An Audit Envelope as a check, and the report in which `emit` sends a file's envelope without the file.

use serde_json::{Map, Value, json};
use tickmark_evidence::Digest;

use crate::{
    Check, Document, Execution, Outcome, ReadError,
    clean::Cleaned,
    format::{Choice, Format},
    shape::Shape::{self, *},
    value::Lenient,
};

/// The `rule_id` of an envelope's record, and the engine of a run that is a file's envelope.
pub const RULE_ID: &str = "audit_envelope";
/// An envelope's members, but for its `inputs`.
pub const FIELDS: [&str; 7] =
    ["job_id", "run_id", "timestamp_utc", "input_hash", "output_hash", "prompt_version", "parent_invocation"];
pub(crate) const MARK: &str = "tickmark_envelope";

/// The sender has found `audit` to match its output. Reading the report gives the envelope's run.
pub fn report(output: &str, file_hash: &str, audit: &Value) -> Vec<u8> {
    json!({ MARK: 1, "output": output, "file_hash": file_hash, "audit": audit }).to_string().into_bytes()
}

/// `sha256:` and lower-case digits, if it is a SHA-256 in any usual spelling.
fn hash(value: &Value) -> Option<String> {
    let digest: Digest = value.as_str()?.trim().to_ascii_lowercase().trim_start_matches("sha256:").parse().ok()?;
    Some(format!("sha256:{digest}"))
}

/// It passes only if it is complete.
pub(crate) fn check(audit: &Value, output: Option<String>, file_hash: &Value) -> Check {
    let field = |name: &str| if name.ends_with("_hash") { hash(&audit[name]) } else { audit[name].label() };
    let mut observed: Map<_, _> = FIELDS.iter().map(|name| ((*name).to_owned(), field(name).into())).collect();
    let (input_hash, listed) = (field("input_hash"), audit["inputs"].items());
    let input = |it: &Value| Some(json!({ "name": it["name"].text(), "hash": hash(&it["hash"])? }));
    let mut inputs: Vec<_> = listed.iter().filter_map(input).collect();
    let mut lacking: Vec<_> = FIELDS[..5].iter().copied().filter(|name| field(name).is_none()).collect();
    lacking.extend((inputs.len() < listed.len()).then_some("hash for one of its inputs"));
    if inputs.is_empty() {
        inputs.extend(input_hash.as_ref().map(|hash| json!({ "name": null, "hash": hash })));
    }
    observed.extend([("inputs".to_owned(), inputs.into()), ("file_hash".to_owned(), hash(file_hash).into())]);
    Check {
        key: RULE_ID.into(),
        name: "Audit Envelope".into(),
        rule_id: RULE_ID.into(),
        dataset: output,
        outcome: if lacking.is_empty() { Outcome::Pass } else { Outcome::Error },
        message: (!lacking.is_empty()).then(|| format!("The envelope has no valid {}.", lacking.join(", "))),
        observed,
        input_hash,
        ..Check::default()
    }
}

/// An engine's results can be a job's output too. Their envelope is sealed by itself.
pub(crate) fn remove_from_results(file: &mut Value) {
    let is_enveloped = file.get(MARK).is_none() && file["audit"].get("output_hash").is_some();
    if let Some(members) = file.as_object_mut().filter(|_| is_enveloped) {
        members.remove("audit");
    }
}

pub(crate) const AUDIT: Shape = Object(&[
    ("_producer _schemaURL input_hash job_id output_hash parent_invocation prompt_version", Single),
    ("envelope_hash run_id timestamp_utc", Single),
    ("inputs", TextOr(&Object(&[("hash name", Single)]))),
]);
const REPORT: Shape = Object(&[(MARK, Single), ("file_hash output", Single), ("audit", AUDIT)]);

pub(crate) const FORMAT: Format = Format { prepare: None, remove_secrets, remove_rows: |_| {}, executions, part };

fn remove_secrets(Cleaned { file, removed, .. }: &mut Cleaned) {
    REPORT.keep(file, "", removed);
}

fn executions(Cleaned { file, .. }: &Cleaned) -> Result<Vec<Execution>, ReadError> {
    let audit = &file["audit"];
    let (Some(1), Some(source), Some(run_id), Some(time)) =
        (file[MARK].as_u64(), audit["job_id"].text(), audit["run_id"].text(), audit["timestamp_utc"].time())
    else {
        return Err(ReadError::Broken(
            "its envelope lacks a job, a run or a time; write it with `tickmark envelope seal`".into(),
        ));
    };
    Ok(vec![Execution {
        engine: RULE_ID.into(),
        source,
        // One run of a job may write several outputs.
        batch: file["output"].text(),
        run_id,
        started_at: Some(time),
        runner: audit["parent_invocation"].text(),
        checks: vec![check(audit, file["output"].text(), &file["file_hash"])],
        ..Execution::default()
    }])
}

fn part(Cleaned { file, .. }: &Cleaned, choice: &Choice) -> Vec<Document> {
    choice.is_all.then(|| Document::new("envelope.json", file)).into_iter().collect()
}
