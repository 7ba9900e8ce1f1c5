//! Checks every row and every record of an existing archive, one control at a time.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::ControlFlow,
};

use tickmark_evidence::{
    ControlId, Digest, Time, canonical, layout,
    record::{parse_id, without_hash},
    time::Window,
    verdict::Doubt,
};

use super::{Examined, Existing, ExistingQuery, ExistingRow};
use crate::{
    Result,
    store::Shadowed,
    verify::{Kind, Report},
};

/// A record whose MAC matches, and whose digest does where the index has one.
pub struct Genuine {
    pub evidence_id: String,
    pub key: String,
    pub sha256: Digest,
    pub time: Time,
    pub signer: String,
    /// Equal for records of one engine, environment and run id.
    pub execution: Digest,
    /// Equal for records of one rule, with the same thresholds, on the same data.
    pub check: Digest,
}

#[derive(Default)]
pub struct Surveyed {
    /// In the order of their times, and each id once.
    pub genuine: Vec<Genuine>,
    /// Every time that is claimed for a record which failed, is gone or could not be checked.
    pub doubtful: Vec<Time>,
}

/// A row, or an object that no row names.
struct Candidate {
    id: String,
    key: String,
    row: Option<ExistingRow>,
}

impl Candidate {
    fn times(&self) -> impl Iterator<Item = Time> {
        parse_id(&self.id).map(|(_, time)| time).into_iter().chain(self.row.as_ref().and_then(|row| row.time))
    }
}

/// What is kept of a candidate, so that a control's records need not all be in memory.
struct Outcome {
    genuine: Result<Genuine, (Kind, Doubt)>,
    time: Option<Time>,
    differences: Vec<&'static str>,
}

impl Existing {
    /// Adds what is wrong to `report`, and gives each control to `then`. `window` says which of its times to check.
    pub fn survey(
        &self,
        only: Option<&ControlId>,
        window: &dyn Fn(&ControlId) -> Result<Window>,
        report: &mut Report,
        progress: &(dyn Fn(u64) + Sync),
        then: &mut dyn FnMut(&ControlId, Surveyed) -> Result<()>,
    ) -> Result<()> {
        let shadowed: HashMap<_, _> = self.store.shadowed("")?.into_iter().map(|it| (it.key.clone(), it)).collect();
        for (control, mut candidates) in self.candidates()? {
            if only.is_some_and(|only| Some(only) != control.as_ref()) {
                continue;
            }
            let window = control.as_ref().map_or(Ok(Window::ALL), window)?;
            candidates.retain(|it| window == Window::ALL || it.times().any(|time| window.holds(time)));
            let outcomes = self.overlap().map(&candidates, |candidate| {
                progress(1);
                self.check(candidate, &shadowed)
            });
            for Candidate { id, key, .. } in &candidates {
                if let Some(it) = shadowed.get(key).filter(|it| !it.delete_markers.is_empty()) {
                    let detail = format!("a delete marker was put on {key} ({})", it.delete_markers.join(", "));
                    report.find(Kind::DeleteMarker, id, detail);
                }
            }
            let surveyed = judge(&candidates, outcomes, report);
            control.map_or(Ok(()), |control| then(&control, surveyed))?;
        }
        Ok(())
    }

    /// By the control that the id names. The index is read last, so a record written meanwhile has its row.
    fn candidates(&self) -> Result<BTreeMap<Option<ControlId>, Vec<Candidate>>> {
        let is_shared = !self.store.folders(layout::LOGS)?.is_empty();
        // In a bucket that also holds our archive, our records are those whose ids end in a hash, at spare keys too.
        let is_ours = |id: &str| {
            let id = id.rsplit_once('.').filter(|(_, attempt)| attempt.len() == 1).map_or(id, |(id, _)| id);
            is_shared && without_hash(id) != id
        };
        let mut candidates = Vec::new();
        self.store.list("", &mut |key| {
            let name = key.rsplit('/').next().and_then(|name| name.strip_suffix(".json"));
            let id = name.filter(|name| name.starts_with("ev_") && !is_ours(name));
            candidates.extend(id.map(|id| Candidate { id: id.into(), key: key.into(), row: None }));
            ControlFlow::Continue(())
        })?;
        let rows = self.index.rows(&ExistingQuery::default())?;
        // By key and id, or a row with an edited id would take its record away from its control.
        let indexed: HashSet<_> = rows.iter().map(|row| (&*row.s3_key, row.evidence_id.to_ascii_lowercase())).collect();
        candidates.retain(|it| !indexed.contains(&(&*it.key, it.id.to_ascii_lowercase())));
        let of_row =
            |row: ExistingRow| Candidate { id: row.evidence_id.clone(), key: row.s3_key.clone(), row: Some(row) };
        let mut by_control = BTreeMap::<_, Vec<_>>::new();
        for it in rows.into_iter().map(of_row).chain(candidates).filter(|it| !is_ours(&it.id)) {
            let control =
                parse_id(&it.id).map(|(control, _)| control).or_else(|| it.row.as_ref()?.control_id.parse().ok());
            by_control.entry(control).or_default().push(it);
        }
        Ok(by_control)
    }

    fn check(&self, Candidate { id, key, row }: &Candidate, shadowed: &HashMap<String, Shadowed>) -> Outcome {
        let Examined { contents, signer } = self.examine_at(key, id, row.as_ref().map(|row| &*row.evidence_sha256));
        let record = contents.as_ref().map(|it| &it.record);
        let (time, differences) =
            (record.map(|it| it.timestamp_utc), row.as_ref().zip(record).map(|(row, it)| row.differences(it)));
        let genuine = signer.and_then(|signer| {
            let unread = || (Kind::ExistingRecordChanged, Doubt::Unchecked("it could not be read".into()));
            let super::Contents { sha256, record, .. } = contents.ok_or_else(unread)?;
            shadowed.get(key).map_or(Ok(()), |it| self.check_versions(it, sha256))?;
            Ok(Genuine {
                execution: canonical::digest(&(&record.engine.tool, &record.engine.environment, &record.engine.run_id)),
                check: canonical::digest(&(&record.rule.key, &record.rule.thresholds)),
                evidence_id: record.evidence_id,
                key: key.clone(),
                sha256,
                time: record.timestamp_utc,
                signer,
            })
        });
        Outcome { genuine, time, differences: differences.unwrap_or_default() }
    }
}

fn judge(candidates: &[Candidate], outcomes: Vec<Outcome>, report: &mut Report) -> Surveyed {
    let (mut surveyed, mut by_id) = (Surveyed::default(), HashMap::<&String, Vec<Genuine>>::new());
    for (candidate, Outcome { genuine, time, differences }) in candidates.iter().zip(outcomes) {
        let (id, key) = (&candidate.id, &candidate.key);
        // Rows come first. In a shared bucket with other keys than ours, an adoption leaves such a copy of each record.
        let is_copy = |it: &Genuine| by_id.get(id).into_iter().flatten().any(|first| first.sha256 == it.sha256);
        if candidate.row.is_none() && genuine.as_ref().is_ok_and(is_copy) {
            continue;
        }
        report.existing_records += 1;
        if candidate.row.is_none() {
            report.find(Kind::ExistingRowMissing, id, format!("no row of the index has this id and the key {key}"));
        }
        match genuine {
            Ok(genuine) => {
                if !differences.is_empty() {
                    let detail = format!("the index contradicts the signed record in {}", differences.join(", "));
                    report.find(Kind::ExistingRowChanged, id, detail);
                }
                by_id.entry(id).or_default().push(genuine);
            }
            Err((kind, doubt)) => {
                surveyed.doubtful.extend(candidate.times().chain(time));
                match doubt {
                    Doubt::Failed(why) => report.find(kind, id, format!("{key}: {why}")),
                    Doubt::Unchecked(why) => report.add_unchecked(id.clone(), why),
                }
            }
        }
    }
    for (id, mut copies) in by_id {
        if copies.iter().all(|it| it.sha256 == copies[0].sha256) {
            surveyed.genuine.push(copies.swap_remove(0));
        } else {
            surveyed.doubtful.extend(copies.iter().map(|it| it.time));
            report.find(Kind::ExistingRecordChanged, id, "two different records have this id");
        }
    }
    surveyed.genuine.sort_by(|a, b| (a.time, &a.evidence_id).cmp(&(b.time, &b.evidence_id)));
    surveyed
}
