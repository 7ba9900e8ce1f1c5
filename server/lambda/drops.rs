//! S3 events: a file that was dropped in a bucket is sealed as `emit` would seal it, and then deleted, as
//! it still holds its secrets and row values.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tickmark_archive::inbox::{Dropped, Inbox, KEPT};
use tickmark_emitter::{EmitOptions, Emitter, Receipt, SealedRun, Submission};
use tickmark_engines::{foreign, limits};
use tickmark_evidence::Digest;

use crate::commands::emit::files::MANIFEST_NAMES;

/// Metadata named so holds one of `emit`'s flags. Other tools add their own.
const OPTION: &str = "tickmark-";

/// Tries every record, and then fails if any did. Lambda sends the whole event again, and nothing is sealed twice.
pub fn seal(emitter: &Emitter, buckets: &[String], records: &[Value]) -> Result<Value> {
    let (mut all, mut passed_over, mut failures) = (Receipt::default(), Vec::new(), Vec::new());
    for record in records {
        let (bucket, key) = (record["s3"]["bucket"]["name"].as_str().unwrap_or_default(), key(record));
        let object = format!("s3://{bucket}/{key}");
        let outcome = match buckets.iter().any(|listed| listed == bucket) {
            true => seal_one(emitter, bucket, &key, record),
            false => Err(anyhow::anyhow!("its bucket is not in TICKMARK_DROP_BUCKET, so it was not read")),
        };
        match outcome {
            Ok(Some(receipt)) => {
                let new = receipt.runs.iter().filter(|run| run.new).count();
                tracing::info!(object, runs = receipt.runs.len(), new, "sealed");
                receipt
                    .warnings
                    .iter()
                    .for_each(|warning| tracing::warn!(object, "{}", tickmark_evidence::words::plain_text(warning)));
                all.extend(receipt);
            }
            Ok(None) => {
                tracing::info!(object, "passed over, as it holds no results");
                passed_over.push(object);
            }
            Err(error) => failures.push(format!("{object}: {error:#}")),
        }
    }
    ensure!(failures.is_empty(), failures.join("; "));
    // Counts only: the ids of a large run would not fit in an answer.
    let new = all.runs.iter().filter(|run| run.new).count();
    Ok(json!({ "runs": all.runs.len(), "new": new, "passed_over": passed_over, "warnings": all.warnings }))
}

/// An event spells it as a form would, with `+` for a space.
fn key(record: &Value) -> String {
    let encoded = record["s3"]["object"]["key"].as_str().unwrap_or_default().replace('&', "%26");
    let pairs: Vec<(String, String)> = serde_urlencoded::from_str(&format!("key={encoded}")).unwrap_or_default();
    pairs.into_iter().map(|(_, key)| key).collect()
}

fn seal_one(emitter: &Emitter, bucket: &str, key: &str, record: &Value) -> Result<Option<Receipt>> {
    let (folder, name) = key.split_at(key.rfind('/').map_or(0, |at| at + 1));
    let is_new = record["eventName"].as_str().is_some_and(|event| event.contains("ObjectCreated:"));
    let (object, is_stray) = (&record["s3"]["object"], !foreign::is_called_json(name));
    let is_huge = object["size"].as_u64().is_some_and(|size| size > limits::MAX_FILE_BYTES as u64);
    if !is_new || key.starts_with(KEPT) || name.is_empty() || MANIFEST_NAMES.contains(&name) || (is_stray && is_huge) {
        return Ok(None);
    }
    let inbox = Inbox::new(bucket)?;
    let version = object["versionId"].as_str().filter(|id| !["", "null"].contains(id));
    let etag = object["eTag"].as_str();
    let receipt_key = format!("{KEPT}{}", Digest::of(json!([key, version, etag]).to_string()));
    let file = match inbox.get(key, version, etag, limits::MAX_FILE_BYTES) {
        // Only the receipt tells a repeated event from a file that was lost before it was sealed.
        Err(error @ tickmark_archive::Error::Storage { .. }) => {
            let kept = inbox.get(&receipt_key, None, None, limits::MAX_FILE_BYTES).map_err(|_| error)?;
            return Ok(Some(serde_json::from_slice(&kept.bytes)?));
        }
        file => file?,
    };
    let manifest = manifest(&inbox, folder, &file)?;
    let output = match tickmark_engines::read(&file.bytes, manifest.as_ref().map(|it| &it.file.bytes[..])) {
        Err(error) if manifest.is_none() && foreign::is_other_file(name, &file.bytes, &error) => return Ok(None),
        output => output?,
    };
    let principal = record["userIdentity"]["principalId"].as_str().unwrap_or("someone");
    let (options, sent_by) = (options(folder, &file)?, format!("{principal} through s3://{bucket}"));
    let submission = Submission { output: Some(&output), options: &options, attached: &[], sent_by: Some(&sent_by) };
    let plan = submission.plan(&emitter.registry(&[])?, emitter.now())?;
    let mut receipt = match Receipt::of(&plan, emitter.seal(&plan.runs.iter().collect::<Vec<_>>()).into_iter()) {
        (_, Some(cause)) => bail!("not every run could be sealed: {cause}"),
        (receipt, None) => receipt,
    };
    // Each copy is durable before its original goes, so a crash in here leaves an event that can be repeated.
    let forget = || -> Result<()> {
        let runs = receipt.runs.iter().map(|run| SealedRun { new: false, evidence_ids: Vec::new(), ..run.clone() });
        inbox.put(&receipt_key, serde_json::to_vec(&Receipt { runs: runs.collect(), ..Receipt::default() })?)?;
        // Other results may need the manifest yet.
        if let Some(Beside { key, version, file }) = manifest.filter(|it| !it.key.starts_with(KEPT)) {
            inbox.put(&Inbox::copy_key(&key, file.modified), tickmark_engines::cleaned_manifest(&file.bytes)?)?;
            inbox.delete(&key, version.as_deref(), file.etag.as_deref())?;
        }
        Ok(inbox.delete(key, version, etag)?)
    };
    if let Err(error) = forget() {
        receipt.warnings.insert(format!(
            "s3://{bucket}/{key} is sealed, but stays there with its secrets ({error:#}); \
             let the emitter delete in that bucket, and put under {KEPT}"
        ));
    }
    Ok(Some(receipt))
}

struct Beside {
    key: String,
    version: Option<String>,
    file: Dropped,
}

/// Results that were sealed before their manifest arrived would be sealed again with it, so they wait for it.
fn manifest(inbox: &Inbox, folder: &str, file: &Dropped) -> Result<Option<Beside>> {
    let is_waived = file.metadata.get(&format!("{OPTION}manifest")).is_some_and(|it| it == "none");
    if is_waived || !tickmark_engines::wants_manifest(&file.bytes) {
        return Ok(None);
    }
    let keys = MANIFEST_NAMES.map(|name| format!("{folder}{name}"));
    let (key, version) = inbox.version_at(&keys, file.modified)?.context(
        "no manifest.json lies beside these results of dbt; upload it, or drop them again with the metadata \
         tickmark-manifest=none",
    )?;
    let file = inbox.get(&key, version.as_deref(), None, limits::MAX_MANIFEST_BYTES).context(key.clone())?;
    Ok(Some(Beside { key, version, file }))
}

fn options(folder: &str, file: &Dropped) -> Result<EmitOptions> {
    let mut options = EmitOptions::default();
    for (name, value) in &file.metadata {
        if let Some(flag) = name.strip_prefix(OPTION).filter(|flag| (*flag, value.as_str()) != ("manifest", "none")) {
            options.set(flag, value).with_context(|| format!("its metadata {name}"))?;
        }
    }
    // Last, and the outermost folder, so that a policy on a prefix holds a sender to one control.
    if let Some(control) = folder.split('/').find_map(|part| part.strip_prefix("control=")) {
        options.set("control", control)?;
    }
    Ok(options)
}
