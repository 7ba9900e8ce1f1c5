//! Runs, records, attachments and their proofs.

use serde_json::json;

use super::controls::describe_run;
use crate::web::{Call, Problem, Reply, Result};

pub fn search(call: &Call) -> Result<Reply> {
    let page = call.search()?.1?;
    Reply::json(&json!({ "items": page.items, "next_cursor": page.next_cursor }))
}

pub fn record(call: &Call) -> Result<Reply> {
    let (_, run, manifest) = call.run_of_named_record()?;
    let listed = manifest.records.into_iter().find(|it| it.evidence_id == call.request.part("id"));
    Ok(Reply::new(
        "application/json",
        call.portal.archive.get_of_run(&run, &listed.ok_or_else(Problem::not_found)?.object)?,
    ))
}

pub fn record_proof(call: &Call) -> Result<Reply> {
    let (control, run, _) = call.run_of_named_record()?;
    Reply::json(&call.with_storage(&control, &run, call.proof(&control, &run, Some(call.request.part("id")))?))
}

pub fn run(call: &Call) -> Result<Reply> {
    let (control, run) = call.named_run()?;
    let (mut described, manifest) = (describe_run(&run), call.manifest(&run)?);
    described["records"] = json!(manifest.records);
    described["attachments"] = json!(manifest.attachments);
    described["conflicts_with"] = json!(control.conflicts(&run.body)?);
    Reply::json(&described)
}

pub fn run_proof(call: &Call) -> Result<Reply> {
    let (control, run) = call.named_run()?;
    let mut proof = json!(call.with_storage(&control, &run, call.proof(&control, &run, None)?));
    proof["attachment_doubt"] = json!(call.attachment_doubt(&run));
    Reply::json(&proof)
}

pub fn attachment(call: &Call) -> Result<Reply> {
    let run = call.named_run()?.1;
    let manifest = call.manifest(&run)?;
    let attachment =
        manifest.attachments.get(call.request.part_as::<usize>("position")?).ok_or_else(Problem::not_found)?;
    Ok(Reply::download(&attachment.name, call.portal.archive.get_of_run(&run, &attachment.object)?))
}

pub fn catalog(call: &Call) -> Result<Reply> {
    let catalog = call.portal.archive.catalog()?;
    let leaves = catalog.leaves(&catalog.last_pins(&call.wanted()?));
    Reply::json(&json!({ "catalog_checkpoint": catalog.checkpoint, "catalog": leaves }))
}
