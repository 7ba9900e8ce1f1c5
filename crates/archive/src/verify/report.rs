//! What `verify` says.

use std::fmt;

use serde::{Deserialize, Serialize};
use tickmark_evidence::{Digest, Time, catalog::Explanation, entry::Sealed};

use super::Extent;

/// Enough leftovers to see what they are; the count says how many.
const LEFTOVERS_SHOWN: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    CatalogDamaged,
    HeadsDamaged,
    StampMissing,
    StampInvalid,
    CosignatureInvalid,
    WitnessRefused,
    LogMissing,
    LogCutShort,
    HistoryRewritten,
    CheckpointInvalid,
    EntryMissing,
    EntryChanged,
    EntryUnexpected,
    EntryMisdated,
    TileDamaged,
    TrailDamaged,
    RunSealedTwice,
    SignOffInvalid,
    ManifestMissing,
    ManifestChanged,
    RecordMissing,
    RecordChanged,
    RecordMacInvalid,
    AttachmentMissing,
    AttachmentChanged,
    ImportMissing,
    ImportChanged,
    NewerVersion,
    DeleteMarker,
    ExistingRecordMissing,
    ExistingRecordChanged,
    ExistingMacInvalid,
    ExistingRowMissing,
    ExistingRowChanged,
    IndexUnreadable,
    IndexBehind,
    IndexRowMissing,
    IndexRowChanged,
    IndexRowAdded,
}

impl Kind {
    /// Whether it concerns the index alone, which can be rebuilt.
    pub fn is_of_the_index(self) -> bool {
        use Kind::*;
        matches!(self, IndexUnreadable | IndexBehind | IndexRowMissing | IndexRowChanged | IndexRowAdded)
    }

    pub(super) fn is_of_an_existing_archive(self) -> bool {
        (Self::ExistingRecordMissing..=Self::ExistingRowChanged).contains(&self)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub subject: String,
    pub detail: String,
    /// Covers the detail too, so that an explanation of one edit does not excuse the next.
    pub id: String,
    pub explanation: Option<Explained>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Explained {
    pub text: String,
    pub by: String,
    pub sealed_at: Time,
}

impl Finding {
    pub fn new(kind: Kind, subject: impl ToString, detail: impl ToString) -> Self {
        let (subject, detail) = (subject.to_string(), detail.to_string());
        let id = Digest::of(format!("{kind}\n{subject}\n{detail}")).short();
        Self { kind, subject, detail, id, explanation: None }
    }
}

/// Things that could not be checked for one reason.
#[derive(Debug, Clone, Serialize)]
pub struct Unchecked {
    pub reason: String,
    pub count: u64,
    pub first_subject: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub records: u64,
    pub runs: u64,
    pub logs: u64,
    /// Those that passed.
    pub stamps: u64,
    pub cosignatures: u64,
    /// Those of an existing archive, whose completeness nothing proves.
    pub existing_records: u64,
    /// Runs of the built-in controls. They are checked too, and counted in neither `records` nor `runs`.
    pub health_runs: u64,
    /// Objects that are gone after their sealed dates. They are not verified, and are no findings.
    pub expired: u64,
    /// Objects in cold storage whose checksum in S3 is the sealed digest. They were not read, and are not in `records`.
    pub archived: u64,
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    /// Objects that no entry names. A crash leaves them, and they are never evidence.
    pub leftovers: u64,
    pub leftover_keys: Vec<String>,
    /// Worth knowing, and nothing wrong with the archive.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub extent: Extent,
}

impl Report {
    pub(crate) fn find(&mut self, kind: Kind, subject: impl ToString, detail: impl ToString) {
        self.findings.push(Finding::new(kind, subject, detail));
    }

    pub(crate) fn add_unchecked(&mut self, subject: String, reason: String) {
        self.count_unchecked(Unchecked { reason, count: 1, first_subject: subject });
    }

    fn count_unchecked(&mut self, more: Unchecked) {
        match self.unchecked.iter_mut().find(|unchecked| unchecked.reason == more.reason) {
            Some(unchecked) => unchecked.count += more.count,
            None => self.unchecked.push(more),
        }
    }

    /// Takes in the report of some of a log's entries.
    pub(super) fn add(&mut self, part: Self) {
        self.records += part.records;
        self.runs += part.runs;
        self.logs += part.logs;
        self.health_runs += part.health_runs;
        self.expired += part.expired;
        self.archived += part.archived;
        self.findings.extend(part.findings);
        part.unchecked.into_iter().for_each(|it| self.count_unchecked(it));
    }

    pub(super) fn add_leftover(&mut self, key: &str) {
        self.leftovers += 1;
        self.leftover_keys.insert(self.leftover_keys.partition_point(|it| it.as_str() < key), key.into());
        self.leftover_keys.truncate(LEFTOVERS_SHOWN);
    }

    pub fn finish(&mut self, explanations: &[Sealed<Explanation>]) {
        self.findings.sort();
        self.findings.dedup();
        for finding in &mut self.findings {
            let explains = |it: &&Sealed<Explanation>| {
                (&it.body.finding_id, &it.body.subject, &it.body.detail)
                    == (&finding.id, &finding.subject, &finding.detail)
            };
            finding.explanation = explanations.iter().rfind(explains).map(|Sealed { body, sealed_at, .. }| Explained {
                text: body.text.clone(),
                by: body.by.clone(),
                sealed_at: *sealed_at,
            });
        }
    }
}
