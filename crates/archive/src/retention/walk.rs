//! Listing the objects that must be kept. Runs' objects come from the logs, never from the index.

use std::{cmp::Reverse, collections::HashSet, ops::ControlFlow};

use tickmark_evidence::{
    ControlId, Invalid, LogName, Time, entry::Sealed, follow_up::FollowUp, layout, period::Period, run::Run,
};

use super::{Kept, past_date};
use crate::{Archive, Error, Result};

/// Bound the memory that a walk takes.
const RUNS_AT_ONCE: usize = 64;
const KEYS_AT_ONCE: usize = 1000;

#[derive(Debug, Clone, Default)]
pub struct Extent {
    /// Empty for all.
    pub controls: Vec<ControlId>,
    pub period: Option<Period>,
}

pub(super) type Visit<'a> = &'a mut dyn FnMut(Vec<Kept>) -> Result<()>;

pub(super) struct Walk<'a> {
    archive: &'a Archive,
    extent: Extent,
    /// The latest sealed date of the runs that were read.
    pub latest: Time,
    /// Follow-ups' attachments have no sealed date, and are kept as the logs are.
    undated: Vec<Kept>,
    /// Why some objects could not be listed.
    pub gaps: Vec<String>,
    /// The same for runs past their date, whose manifests are gone.
    pub lapsed: Vec<String>,
}

impl<'a> Walk<'a> {
    pub fn new(archive: &'a Archive, extent: Extent) -> Self {
        Self { archive, extent, latest: Time::MIN, undated: Vec::new(), gaps: Vec::new(), lapsed: Vec::new() }
    }

    pub fn controls(&self) -> Result<Vec<ControlId>> {
        let (all, chosen) = (self.archive.controls(&*self.archive.catalog()?)?, &self.extent.controls);
        if let Some(id) = chosen.iter().find(|id| !all.contains(id)) {
            return Err(Invalid(format!("the archive has no control {id}; `tickmark controls list` names them")).into());
        }
        Ok(all.into_iter().filter(|id| chosen.is_empty() || chosen.contains(id)).collect())
    }

    pub fn runs(&mut self, control: &ControlId) -> Result<Vec<Sealed<Run>>> {
        let read = || {
            let Some(view) = self.archive.signed(&LogName::Control(control.clone()))? else { return Ok(None) };
            let window = view.reach(self.extent.period)?;
            Ok(Some((view.log.concerning::<Run>(window)?, view.log.concerning::<FollowUp>(window)?)))
        };
        let (runs, follow_ups) = match read() {
            Ok(Some(read)) => read,
            Ok(None) => return Ok(Vec::new()),
            Err(error @ Error::Damaged(_)) => {
                self.gaps.push(error.to_string());
                return Ok(Vec::new());
            }
            Err(error) => return Err(error),
        };
        self.gaps.extend(runs.damage.or(follow_ups.damage).map(|why| Error::Damaged(why).to_string()));
        let attached = follow_ups.bodies.iter().filter_map(|it| it.body.attachment.as_ref());
        self.undated.extend(attached.map(|it| Kept::new(&it.object, Time::MIN)));
        self.latest = runs.bodies.iter().map(|run| run.body.retention_expires).fold(self.latest, Time::max);
        Ok(runs.bodies)
    }

    /// Visits the objects of every run, a control at a time.
    pub fn objects(&mut self, visit: Visit) -> Result<()> {
        for control in self.controls()? {
            let runs = self.runs(&control)?;
            self.objects_of(runs, visit)?;
        }
        Ok(())
    }

    /// Visits each object once. One that several runs share has the latest of their dates.
    pub fn objects_of(&mut self, mut runs: Vec<Sealed<Run>>, visit: Visit) -> Result<()> {
        runs.sort_by_key(|run| Reverse(run.body.retention_expires));
        let (archive, now, mut shared) = (self.archive, self.archive.clock.now(), HashSet::new());
        let read = |run: &Sealed<Run>| match (archive.get_sealed(&run.body.manifest), past_date(run, now)) {
            (Err(Error::Damaged(_)), Some(until)) if archive.get(&run.body.manifest)?.is_none() => {
                Err(Error::Expired(until))
            }
            (bytes, _) => Ok(run.body.open_manifest(&bytes?)?),
        };
        for runs in runs.chunks(RUNS_AT_ONCE) {
            let mut objects = Vec::new();
            for (Sealed { index, body: run, .. }, manifest) in runs.iter().zip(archive.requests().map(runs, read)) {
                let (records, attachments) = match manifest {
                    Ok(manifest) => (manifest.records, manifest.attachments),
                    Err(Error::Expired(_)) => {
                        self.lapsed.push(format!(
                            "the manifest of entry {index} of {} is gone, so what may be left of its records and \
                             attachments could not be listed",
                            run.control_id
                        ));
                        Default::default()
                    }
                    Err(error @ (Error::Damaged(_) | Error::Archived(_))) => {
                        self.gaps.push(error.to_string());
                        Default::default()
                    }
                    Err(error) => return Err(error),
                };
                let files = attachments.iter().map(|it| &it.object).chain([&run.rules]);
                let own = records.iter().map(|it| &it.object).chain([&run.manifest]);
                let all = own.chain(files.filter(|it| shared.insert(it.key.clone())));
                objects.extend(all.map(|object| Kept::new(object, run.retention_expires)));
            }
            visit(objects)?;
        }
        Ok(())
    }

    /// Visits all that proofs rest on: logs, heads, trails and imports. Read the runs first.
    pub fn logs(&mut self, until: Time, visit: Visit) -> Result<()> {
        visit(self.undated.drain(..).map(|it| Kept { until, ..it }).collect())?;
        let prefixes = match &self.extent.controls[..] {
            [] => [layout::LOGS, layout::HEADS, layout::TRAIL, layout::DIRECT].map(String::from).into(),
            controls => {
                let logs = controls.iter().cloned().map(LogName::Control).chain([LogName::Catalog]);
                logs.map(|log| format!("{}{log}/", layout::LOGS)).chain([layout::HEADS.into()]).collect::<Vec<_>>()
            }
        };
        for prefix in prefixes {
            let (mut batch, mut outcome) = (Vec::new(), Ok(()));
            self.archive.store.list(&prefix, &mut |key| {
                batch.push(Kept { key: key.into(), version: None, until });
                if batch.len() == KEYS_AT_ONCE {
                    outcome = visit(std::mem::take(&mut batch));
                }
                if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            outcome.and_then(|()| visit(batch))?;
        }
        Ok(())
    }
}
