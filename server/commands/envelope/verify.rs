//! `envelope verify`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use tickmark_tables::envelope::{self, Checked, Envelope};

use super::{
    as_output,
    logged::{Logged, Wanted},
    unsealed,
};
use crate::{Status, cli::Global, home::CONFIG};

const NO_KEY: &str = "Whether it is sealed was not checked. The hash has no key, so whoever edits the file can compute \
                      it again; give a home with --home to check the envelope against the archive.";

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

pub fn run(path: &Path, global: &Global) -> Result<Status> {
    let (checked, name) = (envelope::check(path)?, path.display());
    let is_edited = !checked.edits.is_empty();
    ensure!(is_edited || checked.envelope.is_some(), unsealed(path));
    let has_home = global.home.is_some() || global.folder().join(CONFIG).exists();
    let mut findings: Vec<_> = checked.edits.iter().map(|edit| ("edited", edit.clone())).collect();
    let mut records = Vec::new();
    if let Some(envelope) = checked.envelope.as_ref().filter(|_| has_home && !is_edited) {
        let unchecked = || format!("{name} matches its envelope, but whether that is sealed could not be checked");
        match logged(path, &checked, envelope, global).with_context(unchecked)? {
            Ok(found) => records = found,
            Err(why) => findings.push(("not_sealed", why)),
        }
    }
    let note = (!has_home && !is_edited).then_some(NO_KEY);
    let finding =
        |(kind, detail): &(&str, String)| json!({ "kind": kind, "subject": name.to_string(), "detail": detail });
    let report = json!({
        "output": name.to_string(), "beside": checked.beside.as_ref().map(|path| path.to_string_lossy()),
        "audit": checked.envelope, "content_hash": checked.content_hash, "intact": !is_edited,
        "sealed": (has_home && !is_edited).then_some(!records.is_empty()), "records": records,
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
        note.iter().for_each(|note| say!("{note}"));
    })?;
    Ok(if findings.is_empty() { Status::Done } else { Status::Findings })
}

/// The envelope's records, or a sentence on there being none.
fn logged(path: &Path, checked: &Checked, envelope: &Envelope, global: &Global) -> Result<Result<Vec<Logged>, String>> {
    let archive = global.open()?.archive();
    let Ok(output) = as_output(path, checked, envelope) else {
        return Ok(Err("it lacks a job, a run or a time, so `emit` cannot have sealed it".into()));
    };
    let execution = output.executions.first().context("the envelope holds no run")?;
    let (check, time) = execution.checks.first().zip(execution.started_at).context("the envelope holds no run")?;
    let search = Wanted { observed: &check.observed, time: time.into() }.search(&archive)?;
    Ok(match (search.doubts.first(), search.others.first()) {
        _ if !search.found.is_empty() => Ok(search.found),
        (Some(doubt), _) => bail!("{doubt}; run `tickmark verify`"),
        (None, Some(other)) => Err(format!(
            "this run of the job was sealed with another envelope ({other}): this file is a further output that was \
             never emitted, or was edited and given a new envelope"
        )),
        (None, None) => {
            Err("no log holds it: the file was never emitted, or was edited and given a new envelope".into())
        }
    })
}
