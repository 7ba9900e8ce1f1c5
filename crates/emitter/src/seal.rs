//! Sealing planned runs: objects, then manifests, then entries. Runs sealed together share syncs and a checkpoint.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use tickmark_archive::{
    Error, LogWriter, Result, Snapshot,
    index::Row,
    keys, overlap,
    store::{Content, HELD_BYTES, Object},
};
use tickmark_evidence::{
    ControlId, Digest, LogName, Time,
    catalog::Catalog,
    entry::Sealed,
    layout,
    record::Signature,
    run::{Attachment, ListedRecord, Manifest, ObjectRef, Run, conflicting, summary_of},
    time::Window,
};

use crate::{
    Emitter, PlannedRun, SealedRun,
    first_reading::{Earlier, Near, as_sealed_then, manifest_text},
};

/// How many other keys are tried for an object whose own key holds something else.
const SPARE_KEYS: u32 = 8;

/// A run whose objects are durable, and which only lacks its entry.
pub(crate) struct Stored {
    pub run: Run,
    manifest: Manifest,
}

impl Emitter {
    /// Each run's outcome, in the order given. A control whose log fails does not stop the others.
    pub fn seal(&self, runs: &[&PlannedRun]) -> Vec<Result<SealedRun, String>> {
        let by_control = (0..runs.len()).into_group_map_by(|at| &runs[*at].control).into_iter().sorted().collect_vec();
        let seal = |(control, places): &(&ControlId, Vec<usize>)| {
            let sealed = self.seal_control(control, &places.iter().map(|at| runs[*at]).collect::<Vec<_>>());
            let outcome = |n: usize| sealed.as_ref().map(|sealed| sealed[n].clone()).map_err(Error::to_string);
            places.iter().enumerate().map(|(n, at)| (*at, outcome(n))).collect::<Vec<_>>()
        };
        let outcomes = overlap::batches(self.vault.store.is_remote()).map(&by_control, seal);
        BTreeMap::from_iter(outcomes.into_iter().flatten()).into_values().collect()
    }

    pub(crate) fn seal_control(&self, control: &ControlId, planned: &[&PlannedRun]) -> Result<Vec<SealedRun>> {
        let mut stored = HashMap::<Digest, Stored>::new();
        // By leaf hash, which tells our own commits from another writer's commits of the same runs.
        let mut ours = BTreeSet::new();
        let mut logged = HashMap::<Digest, (Sealed<Run>, bool)>::new();
        let mut earlier = HashMap::new();
        let (_, log) = self.vault.appended(&LogName::Control(control.clone()), |writer| -> Result<_> {
            logged = logged_near(writer, planned, &ours)?;
            let near = Near::new(&self.vault, logged.values().map(|(run, _)| run));
            for run in planned.iter().filter(|it| !logged.contains_key(&it.identity)) {
                earlier.extend(near.find(run)?.map(|found| (run.identity, found)));
            }
            let is_new = |id| !logged.contains_key(&id) && !matches!(earlier.get(&id), Some(Earlier::Same(_)));
            let due = planned.iter().filter(|it| is_new(it.identity)).unique_by(|it| it.identity).collect_vec();
            let unstored: Vec<_> = due.iter().filter(|it| !stored.contains_key(&it.identity)).map(|it| **it).collect();
            stored.extend(self.store_runs(writer, &unstored)?.into_iter().map(|it| (it.run.identity, it)));
            let mut entries = Vec::new();
            for (index, run) in (writer.snapshot.size()..).zip(due) {
                let mut body = stored[&run.identity].run.clone();
                if let Some(Earlier::Execution(outcomes)) = earlier.get(&run.identity) {
                    body.outcomes = *outcomes;
                }
                let entry = writer.entry_after(&body, body.time)?;
                ours.insert(entry.hash());
                logged.insert(run.identity, (entry.open(index)?, true));
                entries.push(entry);
            }
            Ok(entries)
        })?;

        let conflicts = conflicting(logged.values().map(|(run, _)| run));
        let mut rows = HashMap::new();
        let sealed = planned.iter().map(|run| {
            let known_as = match earlier.get(&run.identity) {
                Some(Earlier::Same(identity)) if !logged.contains_key(&run.identity) => identity,
                _ => &run.identity,
            };
            let (Sealed { index, body, .. }, is_ours) = &logged[known_as];
            let fresh = stored.remove(&run.identity).filter(|_| *is_ours);
            if let Some(Stored { manifest, .. }) = &fresh {
                let listed = manifest.records.iter().zip(&run.records);
                rows.insert(*index, listed.map(|(listed, it)| Row::new(*index, body, listed, Some(it))).collect());
            }
            let conflict = conflicts.contains(index);
            let sealed = SealedRun { new: fresh.is_some(), entry: Some(*index), conflict, ..SealedRun::from(*run) };
            if *known_as == run.identity { Ok(sealed) } else { as_sealed_then(&self.vault, sealed, body) }
        });
        let mut sealed = sealed.collect::<Result<Vec<_>>>()?;
        self.follow_to(control, Ok(Some(log)), rows);
        self.authorize_runs(control, planned, &mut sealed)?;
        Ok(sealed)
    }

    /// The index follows when it can. Its failure never fails a run, and `verify` reports it.
    pub(crate) fn follow(&self, control: &ControlId) {
        let log = self.vault.log(LogName::Control(control.clone())).snapshot();
        self.follow_to(control, log.map(|log| log.map(|(_, log)| log)), HashMap::new());
    }

    fn follow_to(&self, control: &ControlId, log: Result<Option<Snapshot>>, rows: HashMap<u64, Vec<Row>>) {
        let followed =
            log.and_then(|log| log.map_or(Ok(0), |log| self.vault.follow(&*self.index, control, &log, rows)));
        if let Err(error) = followed {
            tracing::warn!("{control} is sealed, but not yet searchable: {error}");
        }
    }

    /// One reading of the clock gives both the locks and the sealed dates, so that no lock is a second short.
    fn store_runs(&self, writer: &LogWriter, runs: &[&PlannedRun]) -> Result<Vec<Stored>> {
        let (catalog, now) = (&writer.catalog, self.vault.clock.now().max(writer.floor()));
        let (settings, mut by_years) = (catalog.settings(), BTreeMap::<_, Vec<_>>::new());
        runs.iter().for_each(|run| by_years.entry(settings.years_under(&run.regulations)).or_default().push(*run));
        let mut stored = Vec::new();
        for (years, runs) in by_years {
            stored.extend(self.store_until(catalog, &runs, settings.kept_until(now, years))?);
        }
        Ok(stored)
    }

    /// A crash in here leaves objects that no entry names, and a retry adopts them.
    pub(crate) fn store_until(
        &self,
        catalog: &Catalog,
        runs: &[&PlannedRun],
        retention_expires: Time,
    ) -> Result<Vec<Stored>> {
        let key_id = &catalog.keys().records;
        let sign = |message| self.vault.keys.mac(key_id, message).map(|mac| Signature::new(key_id, mac));
        let unsigned = Vec::from_iter(runs.iter().filter(|run| run.originals.is_none()).flat_map(|run| &run.records));
        let mut signed = overlap::requests(keys::is_in_kms(key_id)).try_map(&unsigned, |it| it.sign(sign))?.into_iter();
        let records = runs.iter().map(|run| match &run.originals {
            Some(originals) => originals.texts.clone(),
            None => signed.by_ref().take(run.records.len()).collect(),
        });
        let texts = Vec::from_iter(records);
        // For each object in turn: its key, if it is among the large ones.
        let (mut objects, mut large, mut order) = (Vec::new(), BTreeMap::new(), Vec::new());
        for (run, records) in runs.iter().zip(&texts) {
            let (control, time) = (&run.control, run.first().timestamp_utc);
            let keys =
                run.records.iter().map(|it| layout::record_key(&it.cde_id, control, it.timestamp_utc, &it.evidence_id));
            objects.extend(keys.zip(records.iter().map(String::as_bytes)));
            order.extend(records.iter().map(|_| None));
            for content in run.attachments.iter().map(|(_, file)| &file.content).chain([&run.rules.0]) {
                let key = layout::attachment_key(control, time, content.sha256());
                let small = content.in_memory().filter(|_| content.size() <= HELD_BYTES);
                order.push(small.is_none().then(|| key.clone()));
                match small {
                    Some(bytes) => objects.push((key, bytes)),
                    None => drop(large.insert(key, content)),
                }
            }
        }
        // First, so that a file which has changed leaves no records behind.
        let large = Vec::from_iter(large);
        let streamed = overlap::batches(self.vault.store.is_remote())
            .try_map(&large, |(key, content)| self.place_streamed(key, content, retention_expires))?;
        let streamed: HashMap<_, _> = large.into_iter().map(|(key, _)| key).zip(streamed).collect();
        let mut small = self.place_until(&objects, retention_expires)?.into_iter();
        drop(objects);
        drop(texts);
        let mut placed =
            order.iter().filter_map(|it| it.as_ref().map_or_else(|| small.next(), |key| streamed.get(key).cloned()));
        let (manifests, rules): (Vec<_>, Vec<_>) =
            runs.iter().map(|run| (manifest(run, &mut placed), placed.next())).unzip();

        let texts: Vec<_> = manifests.iter().map(manifest_text).collect();
        let key =
            |run: &PlannedRun, text| layout::manifest_key(&run.control, run.first().timestamp_utc, Digest::of(text));
        let objects: Vec<_> = runs.iter().zip(&texts).map(|(run, text)| (key(run, text), text.as_bytes())).collect();
        let refs = self.place_until(&objects, retention_expires)?.into_iter().zip(rules.into_iter().flatten());
        let stored = runs.iter().zip(manifests).zip(refs).map(|((run, manifest), (listed, rules))| Stored {
            run: entry_body(run, key_id, listed, rules, retention_expires),
            manifest,
        });
        Ok(stored.collect())
    }

    /// For objects that no run names, which are kept as long as the logs.
    pub(crate) fn place(&self, catalog: &Catalog, objects: &[(String, &[u8])]) -> Result<Vec<ObjectRef>> {
        self.place_until(objects, self.vault.retain_until(catalog))
    }

    /// As [`Emitter::place_until`], for one that may be too large to hold.
    pub(crate) fn place_streamed(&self, key: &str, content: &Content, until: Time) -> Result<ObjectRef> {
        for key in (0..=SPARE_KEYS).map(|attempt| layout::spare_key(key, attempt)) {
            if let Some(created) = self.vault.store.create_streamed(&key, content, until)? {
                return Ok(ObjectRef { key, sha256: content.sha256(), version: created.version });
            }
        }
        Err(Error::Damaged(format!("{key} holds something else")))
    }

    /// Creates or adopts each object. Where a key holds something else (damage, or a crash's leftover under a key
    /// that has since been rotated), a spare key keeps the new run whole.
    pub(crate) fn place_until(&self, objects: &[(String, &[u8])], until: Time) -> Result<Vec<ObjectRef>> {
        let mut placed = HashMap::new();
        let mut waiting: Vec<_> =
            objects.iter().map(|(key, bytes)| (key, *bytes)).collect::<BTreeMap<_, _>>().into_iter().collect();
        for attempt in 0..=SPARE_KEYS {
            let keys: Vec<_> = waiting.iter().map(|(key, _)| layout::spare_key(key, attempt)).collect();
            let puts: Vec<_> = keys.iter().zip(&waiting).map(|(key, (_, bytes))| Object { key, bytes }).collect();
            let created = self.vault.store.create_named(&puts, until)?;
            for ((key, created), (wanted, bytes)) in keys.into_iter().zip(created).zip(std::mem::take(&mut waiting)) {
                if created.other_bytes.is_none() {
                    placed.insert(wanted, ObjectRef { key, sha256: Digest::of(bytes), version: created.version });
                } else {
                    waiting.push((wanted, bytes));
                }
            }
        }
        let taken = |key| Error::Damaged(format!("{key} holds something else"));
        objects.iter().map(|(key, _)| placed.get(key).cloned().ok_or_else(|| taken(key))).collect()
    }
}

/// The log's runs in every tile that could hold one of `planned`, by identity, each with whether we committed it.
fn logged_near(
    writer: &LogWriter,
    planned: &[&PlannedRun],
    ours: &BTreeSet<Digest>,
) -> Result<HashMap<Digest, (Sealed<Run>, bool)>> {
    let times = planned.iter().flat_map(|run| {
        let former = run.first_reading.as_ref().map(|it| it.time.unwrap_or(run.first().timestamp_utc));
        [run.slot_time()].into_iter().chain(former)
    });
    let moments = times.map(|start| Window { start, end: start.plus(1) });
    let tiles: BTreeSet<_> = moments.flat_map(|moment| writer.snapshot.tiles_concerning(moment)).collect();
    let mut logged = HashMap::new();
    for tile in tiles {
        for (index, _, entry) in writer.snapshot.tile(tile)?.into_iter().filter(|(_, leaf, _)| leaf.is::<Run>()) {
            let run = entry.open::<Run>(index)?;
            logged.insert(run.body.identity, (run, ours.contains(&entry.hash())));
        }
    }
    Ok(logged)
}

/// Takes the run's records and then its attachments from `placed`.
fn manifest(run: &PlannedRun, placed: &mut impl Iterator<Item = ObjectRef>) -> Manifest {
    let records = run.records.iter().zip(&mut *placed).map(|(record, object)| ListedRecord {
        evidence_id: record.evidence_id.clone(),
        result: record.result,
        warning: record.is_warning(),
        object,
    });
    let records = records.collect();
    let held = run.attachments.iter().zip(placed).map(|((role, file), object)| Attachment {
        name: file.name.clone(),
        role: (*role).into(),
        size: file.content.size(),
        object,
    });
    Manifest { records, attachments: held.chain(run.manifest.attachments.clone()).collect(), ..run.manifest.clone() }
}

fn entry_body(run: &PlannedRun, key_id: &str, manifest: ObjectRef, rules: ObjectRef, retention_expires: Time) -> Run {
    let (first, engine) = (run.first(), run.first().engine.clone());
    let (failing, inputs_hashed) = summary_of(run.records.iter());
    Run {
        control_id: run.control.clone(),
        identity: run.identity,
        time: first.timestamp_utc,
        scheduled_for: first.scheduled_for,
        environment: engine.environment,
        engine: engine.tool,
        engine_version: engine.version,
        source: engine.source,
        source_version: engine.expectation_suite_version,
        batch: engine.batch,
        run_id: engine.run_id,
        outcomes: run.outcomes,
        result: run.counts().result(),
        counts: run.counts(),
        failing,
        inputs_hashed,
        key_id: run.originals.as_ref().map_or(key_id, |it| &it.key_id).into(),
        rules,
        manifest,
        retention_expires,
        adopted: run.originals.is_some(),
    }
}
