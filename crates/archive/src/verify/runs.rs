//! Checks every object that a control's runs and follow-ups name.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    hash::BuildHasher,
    sync::Mutex,
};

use rayon::prelude::*;
use tickmark_evidence::{
    ControlId, Digest, LogName,
    changes::Authorization,
    correction::Correction,
    definition::Definition,
    delegation::Delegation,
    entry::{Body, Entry, Sealed},
    follow_up::FollowUp,
    record::{Hashed, Record, signed_message},
    run::{Attachment, ListedRecord, ObjectRef, Run},
    sign_off::SignOff,
    time::Window,
    verdict::{Doubt, require},
};

use super::{Checked, Claims, Kind, Name, Verifier, locked};
use crate::{Error, Result, index::Row, keys::map_at_once, retention::Holds};

/// Runs that one core takes at a time, and that share a visit to the index if they need one.
const RUNS_AT_ONCE: usize = 8;

impl Verifier<'_> {
    pub(super) fn check_control(&self, id: &ControlId, claims: Claims) -> Result<Checked> {
        let name = LogName::Control(id.clone());
        let window = self.window(id)?;
        let cursor = self.block.map(|it| it.cursor).or_else(|| self.index?.cursor(id).ok()).unwrap_or(0);
        let (mut unreadable, mut identities, mut outcomes) = (BTreeSet::new(), HashMap::new(), HashMap::new());
        let (attachments, holds) = (Mutex::default(), self.archive.holds_on(id)?);
        let subject = |index: u64| format!("{name} entry {index}");
        let size = self.check_log(&name, claims, &mut |entries| {
            let (mut runs, count) = (Vec::new(), entries.len());
            for (index, entry) in entries {
                let opened = entry.map(|entry| open_entry(id, index, &entry));
                match opened.map(|it| it.map_err(|doubt| self.doubt(Kind::EntryChanged, subject(index), doubt))) {
                    Some(Ok(Opened::Run(run))) => runs.extend(window.holds(run.body.slot_time()).then_some(*run)),
                    Some(Ok(Opened::FollowUp(it))) => self.check_follow_up(&it, window, &attachments),
                    Some(Ok(Opened::Correction(it))) => {
                        if let Err(doubt) = it.check(id, &*self.archive.catalog()?) {
                            self.doubt(Kind::EntryChanged, subject(index), doubt);
                        }
                    }
                    Some(Ok(Opened::SignOff(it))) if it.body.from < window.end && window.start <= it.body.to => {
                        self.check_sign_off(id, &it)?;
                    }
                    Some(Ok(_)) => {}
                    _ => drop(unreadable.insert(index)),
                }
            }
            if let Some(block) = self.block {
                identities.extend(block.earlier_runs(&runs)?);
            }
            for sealed @ Sealed { index, body: run, .. } in &runs {
                if let Err(doubt) = sealed.check_time() {
                    self.doubt(Kind::EntryMisdated, subject(*index), doubt);
                }
                if let Some(first) = identities.insert(run.identity, *index) {
                    self.find(Kind::RunSealedTwice, subject(*index), format!("it repeats entry {first}"));
                }
                let (first, digest) =
                    *outcomes.entry(self.hasher.hash_one(run.execution())).or_insert((*index, run.outcomes));
                if digest != run.outcomes {
                    self.note(format!(
                        "{id}: entries {first} and {index} are both run {:?}, with different results",
                        run.run_id
                    ));
                }
            }
            (self.progress)((count - runs.len()) as u64);
            let shares = runs.par_chunks(RUNS_AT_ONCE).with_max_len(1);
            let lost = shares.flat_map_iter(|runs| self.check_runs(runs, cursor, &holds, &attachments));
            unreadable.extend(lost.collect::<Vec<_>>());
            Ok(())
        })?;
        if self.block.is_none() {
            self.check_cursor(id, size);
        }
        Ok(Checked { size, window, unreadable })
    }

    pub(super) fn window(&self, control: &ControlId) -> Result<Window> {
        self.options.period.map_or(Ok(Window::ALL), |period| self.archive.reach_of(control, period, &self.catalog))
    }

    fn check_follow_up(&self, follow_up: &FollowUp, window: Window, attachments: &Mutex<HashSet<String>>) {
        let Some(file @ Attachment { object, .. }) = &follow_up.attachment else { return };
        locked(&self.named).extend([self.name_key(&object.key)]);
        let concerns = follow_up.interval().is_some_and(|(from, to)| from < window.end && window.start <= to);
        if concerns && locked(attachments).insert(object.key.clone()) {
            self.check_attachment(object, self.archive.attachment_digest(file));
        }
    }

    fn check_attachment(&self, object: &ObjectRef, found: Result<Option<Digest>>) {
        let kinds = (Kind::AttachmentMissing, Kind::AttachmentChanged);
        self.judge_digest(object, found.as_ref().copied(), &object.key, kinds);
    }

    /// Returns the entries whose manifests are lost.
    fn check_runs(
        &self,
        runs: &[Sealed<Run>],
        cursor: u64,
        holds: &Holds,
        attachments: &Mutex<HashSet<String>>,
    ) -> Vec<u64> {
        let (mut lost, mut rows, mut named, mut records) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for sealed in runs {
            let (Sealed { index, body: run, .. }, has_expired) =
                (sealed, holds.expiry(sealed, self.archive.clock.now()).is_some());
            let has_lapsed = |object: &ObjectRef| has_expired && self.count_if_gone(object);
            let kinds = (Kind::ManifestMissing, Kind::ManifestChanged);
            let manifest = (!has_lapsed(&run.manifest))
                .then(|| self.open(&run.manifest, &run.manifest.key, kinds, |bytes| run.open_manifest(bytes)))
                .flatten();
            named.extend([&run.manifest.key, &run.rules.key].map(|key| self.name_key(key)));
            let Some(manifest) = manifest else {
                lost.push(*index);
                continue;
            };
            for (object, file) in
                manifest.attachments.iter().map(|it| (&it.object, Some(it))).chain([(&run.rules, None)])
            {
                named.push(self.name_key(&object.key));
                // A run that is still kept needs its attachment, though an older one that shares it has expired.
                let mark = if has_expired { " (past)" } else { "" };
                if locked(attachments).insert(format!("{}{mark}", object.key)) && !has_lapsed(object) {
                    let of_rules = || Ok(self.archive.get(object)?.map(Digest::of));
                    self.check_attachment(object, file.map_or_else(of_rules, |it| self.archive.attachment_digest(it)));
                }
            }
            named.extend(manifest.records.iter().map(|it| self.name_key(&it.object.key)));
            let kept: Vec<_> = manifest.records.iter().filter(|it| !has_lapsed(&it.object)).collect();
            let stored = self.archive.get_all(kept.iter().map(|it| &it.object));
            let stored: Vec<_> = kept.iter().copied().zip(stored).collect();
            let read = map_at_once(&run.key_id, &stored, |(listed, it)| (*listed, self.check_record(run, listed, it)));
            if let Err(doubt) = run.check_summary(read.iter().filter_map(|(_, record)| record.as_ref())) {
                self.doubt(
                    Kind::EntryChanged,
                    format!("{} entry {index}", LogName::Control(run.control_id.clone())),
                    doubt,
                );
            }
            if !self.settle_rows(sealed, &read) {
                named.extend(manifest.records.iter().map(|it| self.hasher.hash_one(Name::EvidenceId(&it.evidence_id))));
                rows.extend(read.iter().map(|(listed, it)| (Row::new(*index, run, listed, it.as_ref()), it.is_some())));
            }
            let warm = stored.iter().filter(|(_, stored)| !matches!(stored, Err(Error::Archived(_))));
            records += if run.control_id.is_built_in() { 0 } else { warm.count() as u64 };
        }
        self.check_rows(&rows, cursor);
        locked(&self.named).extend(named);
        let mut report = locked(&self.report);
        report.records += records;
        let built_in = runs.iter().filter(|run| run.body.control_id.is_built_in()).count();
        report.runs += (runs.len() - built_in) as u64;
        report.health_runs += built_in as u64;
        drop(report);
        (self.progress)(runs.len() as u64);
        lost
    }

    fn check_record(&self, run: &Run, listed: &ListedRecord, stored: &Result<Option<Vec<u8>>>) -> Option<Record> {
        let id = &listed.evidence_id;
        let check_mac = |signed| {
            // An adopted record's MAC is another emitter's, and was checked before its entry was sealed.
            if !run.adopted
                && let Err(doubt) = self.archive.check_signature(&self.catalog, signed)
            {
                self.doubt(Kind::RecordMacInvalid, id, doubt);
            }
        };
        if let Ok(Some(bytes)) = stored
            && let hashed = Hashed::new(bytes)
            && let Ok(record) = run.open_hashed(listed, &hashed)
        {
            if self.block.is_none_or(|it| !it.slice.was_clean) {
                check_mac(hashed.signed_message(&record));
            }
            return Some(record);
        }
        // Something is wrong, and the longer way says what.
        self.judge(&listed.object, stored, id, (Kind::RecordMissing, Kind::RecordChanged), |bytes| {
            check_mac(signed_message(bytes));
            run.open_record(listed, bytes)
        })
    }

    /// Counts an expired run's object, if it is gone.
    fn count_if_gone(&self, object: &ObjectRef) -> bool {
        let has_lapsed = matches!(self.archive.store.stream(object.into()), Ok(None));
        if has_lapsed && locked(&self.lapsed).insert(self.hasher.hash_one(Name::Key(&object.key))) {
            locked(&self.report).expired += 1;
        }
        has_lapsed
    }

    /// Reads an object, and has `read` look at it if it is the sealed one.
    pub(super) fn open<T>(
        &self,
        object: &ObjectRef,
        subject: &str,
        kinds: (Kind, Kind),
        read: impl FnOnce(&[u8]) -> Result<T, Doubt>,
    ) -> Option<T> {
        self.judge(object, &self.archive.get(object), subject, kinds, read)
    }

    fn judge<T>(
        &self,
        object: &ObjectRef,
        stored: &Result<Option<Vec<u8>>>,
        subject: &str,
        kinds: (Kind, Kind),
        read: impl FnOnce(&[u8]) -> Result<T, Doubt>,
    ) -> Option<T> {
        self.judge_digest(object, stored.as_ref().map(|bytes| bytes.as_ref().map(Digest::of)), subject, kinds)?;
        read(stored.as_ref().ok()?.as_ref()?).map_err(|doubt| self.doubt(kinds.1, subject, doubt)).ok()
    }

    /// `None` unless the object was read, and is the sealed one.
    fn judge_digest(
        &self,
        object: &ObjectRef,
        found: Result<Option<Digest>, &Error>,
        subject: &str,
        (missing, changed): (Kind, Kind),
    ) -> Option<()> {
        let (key, sealed) = (&object.key, object.sha256);
        let (kind, doubt) = match found {
            Ok(Some(found)) if found == sealed => return Some(()),
            Ok(Some(found)) => {
                (changed, Doubt::Failed(format!("{key} has the SHA-256 {found}, but {sealed} was sealed")))
            }
            Ok(None) => (missing, Doubt::Failed(format!("{key} is gone"))),
            Err(Error::Archived(_)) => (changed, self.judge_archived(object, changed).err()?),
            Err(error) => (changed, Doubt::Unchecked(error.to_string())),
        };
        self.doubt(kind, subject, doubt);
        None
    }

    /// Its bytes are two days away, but S3 still tells the checksum that it verified when they were put.
    fn judge_archived(&self, ObjectRef { key, version, sha256 }: &ObjectRef, changed: Kind) -> Result<(), Doubt> {
        let found = version.as_ref().map_or(Ok(None), |version| self.archive.store.checksum(key, version));
        match found.map_err(|error| Doubt::Unchecked(error.to_string()))? {
            Some(found) if found != *sha256 => {
                Err(Doubt::Failed(format!("{key} has the SHA-256 {found}, but {sha256} was sealed")))
            }
            // Not a manifest or a stamp: further checks need their bytes.
            Some(_) if matches!(changed, Kind::AttachmentChanged | Kind::RecordChanged | Kind::ImportChanged) => {
                locked(&self.report).archived += 1;
                Ok(())
            }
            None if changed == Kind::AttachmentChanged && self.options.passes_cold_attachments => {
                locked(&self.report).archived += 1;
                Ok(())
            }
            // Without its key, so that they are counted together.
            _ => Err(Doubt::Unchecked(crate::ARCHIVED.into())),
        }
    }
}

/// The entries that need more checks.
enum Opened {
    Run(Box<Sealed<Run>>),
    FollowUp(Box<FollowUp>),
    Correction(Box<Correction>),
    SignOff(Box<Sealed<SignOff>>),
    Other,
}

/// Opens the kinds that this release knows.
fn open_entry(control: &ControlId, index: u64, entry: &Entry) -> Result<Opened, Doubt> {
    let (named, opened) = match entry.checked_leaf()?.kind.as_str() {
        Run::KIND => entry.open::<Run>(index).map(|it| (it.body.control_id.clone(), Opened::Run(it.into())))?,
        FollowUp::KIND => {
            let follow_up = entry.open::<FollowUp>(index)?.body;
            (follow_up.control_id.clone(), Opened::FollowUp(follow_up.into()))
        }
        Definition::KIND => (entry.open::<Definition>(index)?.body.control_id, Opened::Other),
        Delegation::KIND => (entry.open::<Delegation>(index)?.body.control_id, Opened::Other),
        Correction::KIND => return Ok(Opened::Correction(entry.open::<Correction>(index)?.body.into())),
        Authorization::KIND => (entry.open::<Authorization>(index)?.body.control_id, Opened::Other),
        SignOff::KIND => return Ok(Opened::SignOff(entry.open(index)?.into())),
        _ => return Ok(Opened::Other),
    };
    require(named == *control, || "it is of another control".into()).map(|()| opened)
}
