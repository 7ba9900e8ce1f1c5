//! Runs that were sealed under the first reading of engines' output.
//!
//! A run is known again by its records' ids, which follow from how its file is read and cleaned. That has changed, so
//! such a run is known by what has not: its execution, its file or its verdicts as they were read, and its flags.

use std::collections::HashMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tickmark_archive::{Archive, Error, Result};
use tickmark_engines::{Execution, REMOVED};
use tickmark_evidence::{
    Digest, Time, canonical,
    entry::Sealed,
    record::Record,
    run::{Manifest, Run, is_production},
};

use crate::{EmitOptions, PlannedRun, SealedRun, records::digest_of_outcomes};

/// The first reading's manifests have no number.
const READING: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Numbered<M> {
    #[serde(flatten)]
    manifest: M,
    reading: Option<u32>,
}

pub(crate) fn manifest_text(manifest: &Manifest) -> String {
    canonical::to_string(&Numbered { manifest, reading: Some(READING) })
}

/// What the first reading made of an execution.
#[derive(Debug, Clone)]
pub(crate) struct FirstReading {
    pub time: Option<Time>,
    environment: Option<String>,
    outcomes: Digest,
    /// Such an id follows from the cleaning.
    has_derived_id: bool,
}

impl FirstReading {
    pub fn of(given: &Execution, is_crash: bool, options: &EmitOptions) -> Self {
        let verdicts = given.checks.iter().flat_map(|check| {
            let (outcome, value, repeats) = match &check.former {
                Some(it) => (it.outcome, it.value.as_ref(), &it.repeats[..]),
                None => (check.outcome, check.observed.get("value"), &[][..]),
            };
            [&check.key].into_iter().chain(repeats).map(move |key| (key, outcome, value))
        });
        Self {
            time: given.former_start.map(Time::from),
            environment: given.environment.clone().or_else(|| options.environment.clone()),
            outcomes: digest_of_outcomes(verdicts, given),
            has_derived_id: (given.run_id_is_derived || is_crash) && options.run_id.is_none(),
        }
    }
}

/// What the log holds of a planned run.
pub(crate) enum Earlier {
    /// This very run, by the identity that it got then.
    Same(Digest),
    /// Its execution under other flags. With these outcomes the further run is no conflict.
    Execution(Digest),
}

/// The runs near those that are being sealed, by their times.
pub(crate) struct Near<'a> {
    archive: &'a Archive,
    runs: HashMap<Time, Vec<&'a Sealed<Run>>>,
}

impl<'a> Near<'a> {
    pub fn new(archive: &'a Archive, logged: impl Iterator<Item = &'a Sealed<Run>>) -> Self {
        Self { archive, runs: logged.filter(|it| !it.body.adopted).into_group_map_by(|it| it.body.time) }
    }

    pub fn find(&self, run: &PlannedRun) -> Result<Option<Earlier>> {
        let (Some(first), engine) = (&run.first_reading, &run.first().engine) else { return Ok(None) };
        let is_execution = |old: &&Run| {
            (old.engine == engine.tool && alike(&old.source, &engine.source))
                && (old.batch.as_ref().zip(engine.batch.as_ref()))
                    .map_or(old.batch == engine.batch, |(a, b)| alike(a, b))
                && (first.has_derived_id || alike(&old.run_id, &engine.run_id))
        };
        let near = self.runs.get(&first.time.unwrap_or(run.first().timestamp_utc));
        let mut found = None;
        for old in near.into_iter().flatten().map(|it| &it.body).filter(is_execution) {
            match self.compare(old, run, first) {
                Ok(Some(same @ Earlier::Same(_))) => return Ok(Some(same)),
                Ok(other) => found = found.or(other),
                // Sealing again is the best that can be done for a run that is damaged.
                Err(Error::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(found)
    }

    fn compare(&self, old: &Run, run: &PlannedRun, first: &FirstReading) -> Result<Option<Earlier>> {
        let Numbered::<Manifest> { manifest, reading } = self.archive.read_sealed(&old.manifest)?;
        let is_same_file = run.manifest.original_sha256.is_some_and(|it| manifest.original_sha256 == Some(it));
        // One file may hold two endings of an OpenLineage run, but those differ in their outcomes as read then too.
        if reading.is_some() || !is_same_file && old.outcomes != first.outcomes {
            return Ok(None);
        }
        let mut attached = run.attachments.iter().filter(|(role, _)| *role == "attached");
        let environments = [old.environment.as_deref(), first.environment.as_deref()];
        let mut is_same = old.scheduled_for == run.first().scheduled_for
            && environments[0].zip(environments[1]).is_some_and(|(a, b)| a == b)
                | environments.into_iter().all(is_production)
            && manifest.records.len() >= run.records.len()
            && old.inputs_hashed as usize
                >= run.records.iter().filter(|it| it.input_state.input_hash.is_some()).count()
            && attached
                .all(|(_, file)| manifest.attachments.iter().any(|it| it.object.sha256 == file.content.sha256()));
        for (listed, new) in manifest.records.iter().zip(&run.records) {
            // Records are paired by their places, which hold only while their number does.
            is_same = is_same && adds_nothing(&self.archive.read_sealed(&listed.object)?, new);
            if manifest.records.len() > run.records.len() {
                break;
            }
        }
        Ok(Some(if is_same { Earlier::Same(old.identity) } else { Earlier::Execution(old.outcomes) }))
    }
}

/// Equal, as far as the new cleaning left the text.
fn alike(old: &str, new: &str) -> bool {
    new.split_once(REMOVED).map_or(old == new, |(start, _)| old.starts_with(start))
}

/// Whether the old record has all that flags, the registry or a manifest give the new one.
fn adds_nothing(old: &Record, new: &Record) -> bool {
    fn texts(it: &Record) -> [&Option<String>; 7] {
        let (engine, input) = (&it.engine, &it.input_state);
        let version = &it.rule.version;
        [
            &engine.version,
            &engine.runner,
            &engine.git_sha,
            &engine.expectation_suite_version,
            version,
            &input.snapshot_pointer,
            &input.input_hash,
        ]
    }
    let is_held = |(old, new): (&Option<String>, &Option<String>)| {
        new.as_ref().is_none_or(|new| old.as_ref().is_some_and(|old| alike(old, new)))
    };
    texts(old).into_iter().zip(texts(new)).all(is_held)
        && old.cde_id == new.cde_id
        && new.input_state.snapshot_at.is_none_or(|at| old.input_state.snapshot_at == Some(at))
        && (new.rule.thresholds.is_none() || old.rule.thresholds.is_some())
}

/// The receipt tells what the archive holds, and not what would be sealed now.
pub(crate) fn as_sealed_then(archive: &Archive, receipt: SealedRun, old: &Run) -> Result<SealedRun> {
    let evidence_ids = archive.read_sealed::<Manifest>(&old.manifest)?.records.into_iter().map(|it| it.evidence_id);
    let (run_id, evidence_ids) = (old.run_id.clone(), evidence_ids.collect());
    Ok(SealedRun { run_id, evidence_ids, time: old.time, result: old.result, counts: old.counts, ..receipt })
}
