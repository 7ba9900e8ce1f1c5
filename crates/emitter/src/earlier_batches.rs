//! The batches of row changes that a control's log holds. Every byte that is read is checked against the log.

use tickmark_archive::{Archive, Error, Result, Snapshot};
use tickmark_evidence::{
    entry::Sealed,
    run::{Manifest, Run, is_production},
    time::Window,
};
use tickmark_tables::changes::{Batch, Checking, ENGINE, Report, read_keys};

use crate::{
    SealedRun,
    row_changes::{CHUNK_PREFIX, KEYS, ROLE, SUMMARY, Summary},
};

pub(crate) struct Earlier<'a> {
    archive: &'a Archive,
    /// In the log's order.
    runs: Vec<Sealed<Run>>,
    damage: Option<String>,
}

/// The lowest and the highest `seq`, both empty for an empty batch.
fn span(run: &Run) -> Option<(&str, &str)> {
    run.batch.as_deref()?.split_once('#')?.0.split_once("..")
}

/// History that is lost or in cold storage must not stop a batch from being sealed; it only leaves it unchecked.
fn unless_lost<T>(result: Result<T>) -> Result<Result<T, String>> {
    match result {
        Err(error @ (Error::Damaged(_) | Error::Archived(_) | Error::Expired(_))) => Ok(Err(error.to_string())),
        result => result.map(Ok),
    }
}

impl<'a> Earlier<'a> {
    /// Each environment has a history of its own.
    pub fn read(archive: &'a Archive, log: &Snapshot, environment: Option<&str>) -> Result<Self> {
        let listing = log.concerning::<Run>(Window::ALL)?;
        let is_peer = |run: &Run| match is_production(environment) {
            true => run.is_production(),
            false => run.environment.as_deref() == environment,
        };
        let is_batch = |run: &Sealed<Run>| run.body.engine == ENGINE && span(&run.body).is_some() && is_peer(&run.body);
        Ok(Self { archive, runs: listing.bodies.into_iter().filter(is_batch).collect(), damage: listing.damage })
    }

    fn manifest(&self, run: &Sealed<Run>) -> Result<Manifest> {
        Ok(run.body.open_manifest(&self.archive.get_of_run(run, &run.body.manifest)?)?)
    }

    fn file(&self, manifest: &Manifest, name: &str) -> Result<Vec<u8>> {
        let file = manifest.attachments.iter().find(|it| it.role == ROLE && it.name == name);
        self.archive.get_sealed(&file.ok_or_else(|| Error::Damaged(format!("a batch has no {name}")))?.object)
    }

    fn summary(&self, manifest: &Manifest) -> Result<Summary> {
        serde_json::from_slice(&self.file(manifest, SUMMARY)?)
            .map_err(|_| Error::Damaged(format!("a batch's {SUMMARY} is malformed")))
    }

    pub fn named(&self, name: &str) -> Result<Option<SealedRun>> {
        let Some(run @ Sealed { index, body, .. }) = self.runs.iter().find(|it| it.body.batch.as_deref() == Some(name))
        else {
            return Ok(None);
        };
        Ok(Some(SealedRun {
            control_id: body.control_id.clone(),
            run_id: body.run_id.clone(),
            result: body.result,
            evidence_ids: self.manifest(run)?.records.into_iter().map(|it| it.evidence_id).collect(),
            new: false,
            source: body.source.clone(),
            time: body.time,
            counts: body.counts,
            registered: true,
            entry: Some(*index),
            conflict: false,
            authorization: None,
            unauthorized: None,
        }))
    }

    /// The id of the key that they are masked under.
    pub fn mask_key(&self) -> Result<Option<String>> {
        for run in self.runs.iter().rev() {
            let summary = unless_lost(self.manifest(run).and_then(|it| self.summary(&it)))?;
            if let Some(key) = summary.ok().and_then(|it| it.mask_key) {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    pub fn check(&self, batch: &Batch) -> Result<Report> {
        let mut checking = Checking::new(batch);
        checking.doubt.clone_from(&self.damage);
        let mut runs: Vec<_> = self.runs.iter().filter_map(|run| Some((span(&run.body)?.1, run))).collect();
        runs.sort_by_key(|(last, _)| std::cmp::Reverse(*last));
        for (last, run) in runs {
            if !checking.is_open(last) {
                break;
            }
            let is_near = batch.span().is_some_and(|(first, _)| first <= last);
            let recalled = self.recall(&mut checking, run, last, is_near);
            // History ends where it was removed after its date.
            if matches!(recalled, Err(Error::Expired(_))) {
                break;
            }
            if let Err(why) = unless_lost(recalled)? {
                checking.doubt.get_or_insert(why);
                // Older states would pass for the last ones, and show as breaks.
                break;
            }
        }
        Ok(checking.finish()?)
    }

    fn recall(&self, checking: &mut Checking, run: &Sealed<Run>, last: &str, is_near: bool) -> Result<()> {
        let manifest = self.manifest(run)?;
        let is_wanted = is_near || checking.has_unmet_tables();
        let tables = if is_wanted { self.summary(&manifest)?.tables } else { Default::default() };
        checking.note_names(&tables);
        let overlaps = is_near && checking.meets(&tables);
        let chunks = manifest.attachments.iter().filter(|it| it.role == ROLE && it.name.starts_with(CHUNK_PREFIX));
        let chunks: Vec<_> = chunks.zip(read_keys(&self.file(&manifest, KEYS)?)).collect();
        // Newest first, so that nothing older than a lost chunk has been taken.
        for (chunk, keys) in chunks.into_iter().rev() {
            if overlaps || checking.needs(&keys, last) {
                checking.recall(run.index, last, &self.archive.get_sealed(&chunk.object)?)?;
            }
        }
        Ok(())
    }
}
