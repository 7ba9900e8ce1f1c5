//! A run's page and a record's page. Their script proves them; the server only says what it finds wrong.

use tickmark_app::{EvidencePage, facts};
use tickmark_archive::Archive;
use tickmark_evidence::{
    entry::Sealed,
    lineage::Activity,
    record::{Record, parse_id},
    run::{ListedRecord, Run},
};

use crate::web::{Call, Control, Problem, Reply, Result};

pub fn open_record(call: &Call, run: &Sealed<Run>, listed: &ListedRecord, stored: Option<Vec<u8>>) -> Result<Record> {
    if stored.is_none()
        && let Some(until) = call.portal.archive.expiry(run)?
    {
        return Err(tickmark_archive::Error::Expired(until).into());
    }
    let record = Archive::found(Ok(stored)).bytes().and_then(|bytes| run.body.open_record(listed, bytes));
    record.map_err(|doubt| doubt.about(&listed.evidence_id).into()).inspect_err(|problem| call.suspect(run, problem))
}

fn page(control: &Control, run: &Sealed<Run>, facts: facts::Facts) -> Result<EvidencePage> {
    Ok(EvidencePage {
        control: control.id.clone(),
        entry: Some(run.index),
        facts,
        is_registered: control.schedule.latest().is_some() || control.damage.is_some(),
        conflicts: control.conflicts(&run.body)?,
        damage: control.damage.clone(),
        lineage: None,
    })
}

/// Damage still gets the page, so that the browser gives its own verdict; what is damaged is not shown as fact.
fn render(call: &Call, kind: &str, page: Result<EvidencePage>) -> Result<Reply> {
    match page {
        Ok(page) => call.render(page),
        Err(problem) if problem.is_damage() || problem.is_expiry() => {
            let named = parse_id(call.request.part("id")).map(|(control, _)| control);
            let control = named.map_or_else(|| call.request.part_as("control"), Ok)?;
            let facts = if problem.is_expiry() { facts::Facts::expired(kind) } else { facts::Facts::unreadable(kind) };
            call.render(EvidencePage {
                control,
                entry: None,
                facts,
                is_registered: true,
                conflicts: Vec::new(),
                damage: problem.is_damage().then_some(problem.detail),
                lineage: None,
            })
        }
        Err(problem) => Err(problem),
    }
}

pub fn run(call: &Call) -> Result<Reply> {
    let page = call.named_run().and_then(|(control, run)| {
        let manifest = call.manifest(&run)?;
        let stored =
            manifest.records.iter().zip(call.portal.archive.get_all(manifest.records.iter().map(|it| &it.object)));
        let records: Vec<_> = stored.map(|(listed, stored)| open_record(call, &run, listed, stored?)).collect();
        let doubt = records.iter().filter_map(|record| record.as_ref().err()).min_by_key(|it| it.is_expiry()).cloned();
        if let Some(problem) = doubt.clone().filter(|problem| !problem.is_damage()) {
            return Err(problem);
        }
        let doubt = doubt.or_else(|| call.check_attachments(&run, &manifest).err().filter(Problem::is_damage));
        let records: Vec<_> = records.into_iter().map(Result::ok).collect();
        let page = page(&control, &run, facts::of_run(&run, &manifest, &records))?;
        Ok(EvidencePage { damage: doubt.map(|problem| problem.detail).or(page.damage), ..page })
    });
    render(call, "Run", page)
}

pub fn record(call: &Call) -> Result<Reply> {
    let page = call.run_of_named_record().and_then(|(control, run, manifest)| {
        let listed = manifest.records.iter().find(|it| it.evidence_id == call.request.part("id"));
        let listed = listed.ok_or_else(Problem::not_found)?;
        let record = open_record(call, &run, listed, call.portal.archive.get(&listed.object)?)?;
        let page = page(&control, &run, facts::of_record(&run, &manifest, listed, &record))?;
        Ok(EvidencePage { lineage: Some(Activity::of(&record)), ..page })
    });
    render(call, "Record", page)
}
