//! `envelope verify`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use tickmark_tables::envelope::{self, Checked, Envelope};

use super::{
    as_output,
    logged::{Logged, Search, Wanted},
    output_named, unsealed,
};
use crate::{Status, cli::Global, home::CONFIG};

const NO_KEY: &str = "Whether it is sealed was not checked. The hash has no key, so whoever edits the file can compute \
                      it again; give a home with --home to check the envelope against the archive.";
const NOT_SEALED: &str = "no log holds it: the file was never emitted, or was edited and given a new envelope";

pub fn print(envelope: &Envelope) {
    let rows = [
        ("Job", &envelope.job_id),
        ("Run", &envelope.run_id),
        ("Time", &envelope.timestamp_utc),
        ("Parent", &envelope.parent_invocation),
        ("Prompt", &envelope.prompt_version),
        ("Output", &envelope.output_hash),
    ];
    for (label, value) in rows {
        value.iter().for_each(|value| say!("  {label:7} {}", value.replace('\n', " ")));
    }
    for input in &envelope.inputs {
        say!("  Input   {}  {}", input.hash, input.name.as_deref().unwrap_or_default().replace('\n', " "));
    }
}

pub fn run(given: &Path, global: &Global) -> Result<Status> {
    let path = &output_named(given);
    let (checked, name) = (envelope::check(path)?, path.display());
    let is_edited = !checked.edits.is_empty();
    ensure!(is_edited || checked.envelope.is_some(), unsealed(path));
    let has_home = global.home.is_some() || global.folder().join(CONFIG).exists();
    let mut findings: Vec<_> = checked.edits.iter().map(|edit| ("edited", edit.clone())).collect();
    let unchecked = || format!("{name} matches its envelope, but whether that is sealed could not be checked");
    let wanted = checked.envelope.as_ref().filter(|_| has_home && !is_edited);
    let searched =
        wanted.map(|envelope| search(path, &checked, envelope, global)).transpose().with_context(unchecked)?;
    let Search { found: records, others, .. } = searched.unwrap_or_default();
    if wanted.is_some() && records.is_empty() {
        findings.push(("not_sealed", NOT_SEALED.into()));
    }
    let note = (!has_home && !is_edited).then_some(NO_KEY);
    let finding =
        |(kind, detail): &(&str, String)| json!({ "kind": kind, "subject": name.to_string(), "detail": detail });
    let report = json!({
        "output": name.to_string(), "beside": checked.beside.as_ref().map(|path| path.to_string_lossy()),
        "audit": checked.envelope, "content_hash": checked.content_hash, "intact": !is_edited,
        "sealed": wanted.map(|_| !records.is_empty()), "records": records, "other_contents": others,
        "findings": findings.iter().map(finding).collect::<Vec<_>>(), "note": note,
    });
    global.report(&report, || {
        match findings.first() {
            None => say!("{name} matches its envelope."),
            Some(_) if is_edited => say!("FAILED: {name} is not as it was when its envelope was filled."),
            Some(_) => say!("FAILED: the envelope of {name} is not sealed."),
        }
        findings.iter().for_each(|(_, detail)| say!("  - {detail}"));
        checked.envelope.iter().filter(|_| findings.is_empty()).for_each(print);
        for Logged { control_id, evidence_id, sealed_at, .. } in &records {
            say!("The log of {control_id} proves that this envelope was sealed at {sealed_at}, as {evidence_id}.");
        }
        for other in &others {
            say!("Warning: this run of the job has another envelope for this name, with other content: {other}.");
        }
        note.iter().for_each(|note| say!("{note}"));
    })?;
    Ok(if findings.is_empty() { Status::Done } else { Status::Findings })
}

/// An error unless the envelope is found, or every log was read.
fn search(path: &Path, checked: &Checked, envelope: &Envelope, global: &Global) -> Result<Search> {
    let archive = global.open()?.archive();
    // What `emit` would refuse, it cannot have sealed.
    let Ok(output) = as_output(path, checked, envelope) else { return Ok(Search::default()) };
    let execution = output.executions.first().context("the envelope holds no run")?;
    let (check, time) = execution.checks.first().zip(execution.started_at).context("the envelope holds no run")?;
    let search = Wanted { observed: &check.observed, time: time.into(), name: check.dataset_fqn() }.search(&archive)?;
    match search.doubts.first() {
        Some(doubt) if search.found.is_empty() => bail!("{doubt}; run `tickmark verify`"),
        _ => Ok(search),
    }
}
