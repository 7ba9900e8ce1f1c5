//! A verification's outcome, sealed in the catalog so that a report can cite it and the next one can go on from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tickmark_evidence::{
    Digest, LogName, Time, canonical,
    entry::{Body, Sealed},
    layout,
    merkle::Head,
    run::ObjectRef,
};

use super::{
    Finding, Report,
    progress::{Progress, SHARES},
};
use crate::{CatalogView, Result, Vault, store::Object};

/// Every process holds the catalog in memory, and a lost disk can mean millions of findings.
const FINDINGS_LISTED: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    /// When it began.
    pub at: Time,
    pub records: u64,
    pub logs: u64,
    /// Of a share: all that stand, wherever they were first found.
    pub findings: u64,
    /// How many of them are of an existing archive, which the daily check does not read.
    #[serde(default)]
    pub of_existing: u64,
    /// The first of those, and of the others.
    pub listed: Vec<Listed>,
    /// How many things could not be checked.
    pub unchecked: u64,
    /// How many objects were in cold storage, and not read.
    #[serde(default)]
    pub archived: u64,
    /// Only of a share: no part was last checked before this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<ObjectRef>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub id: String,
    pub kind: String,
    pub subject: String,
    pub detail: String,
}

impl Body for Verification {
    const KIND: &'static str = "verification";
}

/// A kind of its own, so that no reader takes it for a verification of the whole.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Partial(Verification);

impl Body for Partial {
    const KIND: &'static str = "partial_verification";
}

impl Listed {
    pub(super) fn finding(&self) -> Option<Finding> {
        Some(Finding::new(serde_json::from_value(self.kind.as_str().into()).ok()?, &self.subject, &self.detail))
    }
}

/// What a check took in.
#[derive(Debug, Default)]
pub struct Extent {
    /// The catalog's size when it began.
    pub(super) began_at_size: u64,
    /// Of each log that was checked whole.
    pub(super) heads: BTreeMap<LogName, Head>,
    /// `None` unless it was of a share.
    pub(super) share: Option<Progress>,
    /// Findings of an existing archive that stand, and that the last verification had no room to list.
    pub(super) unlisted: u64,
}

impl Extent {
    /// For a share: no part was last checked before this.
    pub fn since(&self) -> Option<Time> {
        self.share.as_ref()?.shares.iter().min().copied()
    }
}

impl Report {
    fn progress(&self, began: Time) -> Progress {
        self.extent.share.clone().unwrap_or_else(|| {
            let mut whole = Progress {
                records: self.records,
                shares: vec![began; SHARES as usize],
                logs: self.extent.heads.iter().map(|(log, head)| (log.clone(), (*head).into())).collect(),
            };
            if !self.unchecked.is_empty() || self.findings.iter().any(|it| !it.kind.is_of_an_existing_archive()) {
                whole.forget();
            }
            whole
        })
    }
}

impl Vault {
    /// `report` is of the whole archive, or of what was due. It gains what another check found while this one ran,
    /// which would else be hidden behind it. The daily check reads an archive of up to `small` whole.
    pub fn seal_verification(&self, report: &mut Report, began: Time, small: u64) -> Result<()> {
        let (catalog, mut progress) = (self.catalog()?, report.progress(began));
        let meanwhile = catalog.sealed_verifications(catalog.head.size)?;
        let meanwhile = meanwhile.iter().filter(|it| it.index >= report.extent.began_at_size);
        let mut others: Vec<_> = meanwhile.flat_map(|it| &it.body.listed).filter_map(Listed::finding).collect();
        others.retain(|other| report.findings.iter().all(|it| it.id != other.id));
        if !others.is_empty() {
            report.findings.extend(others);
            report.finish(&catalog.explanations);
            progress.forget();
        }
        let (existing, ours): (Vec<_>, Vec<_>) =
            report.findings.iter().partition(|it| it.kind.is_of_an_existing_archive());
        let listed = ours.iter().take(FINDINGS_LISTED).chain(existing.iter().take(FINDINGS_LISTED)).map(|it| Listed {
            id: it.id.clone(),
            kind: it.kind.to_string(),
            subject: it.subject.clone(),
            detail: it.detail.clone(),
        });
        let verification = Verification {
            at: began,
            records: report.records,
            logs: report.logs,
            findings: report.findings.len() as u64 + report.extent.unlisted,
            of_existing: existing.len() as u64 + report.extent.unlisted,
            listed: listed.collect(),
            unchecked: report.unchecked.iter().map(|it| it.count).sum(),
            archived: report.archived,
            since: report.extent.since(),
            // A crash after this put leaves an object that nothing names, and the next check repeats this one.
            progress: (progress.weight() > small).then(|| self.store_progress(&progress, &catalog)).transpose()?,
        };
        match verification.since {
            Some(_) => self.append_one(&LogName::Catalog, &Partial(verification)).map(drop),
            None => self.append_one(&LogName::Catalog, &verification).map(drop),
        }
    }

    fn store_progress(&self, progress: &Progress, catalog: &CatalogView) -> Result<ObjectRef> {
        let text = canonical::to_string(progress);
        let sha256 = Digest::of(&text);
        let key = format!("{}verifications/{sha256}.json", layout::LOGS);
        let created = self.store.create(&[Object { key: &key, bytes: text.as_bytes() }], self.retain_until(catalog))?;
        Ok(ObjectRef { key, sha256, version: created.into_iter().next().and_then(|it| it.version) })
    }
}

impl CatalogView {
    /// Those sealed when the catalog had `size` entries, oldest first, whether of the whole or of a share.
    pub fn verifications(&self, size: u64) -> Result<Vec<Verification>> {
        Ok(self.sealed_verifications(size)?.into_iter().map(|it| it.body).collect())
    }

    pub fn sealed_verifications(&self, size: u64) -> Result<Vec<Sealed<Verification>>> {
        let mut all = self.bodies::<Verification>(size)?;
        let partial = self.bodies::<Partial>(size)?.into_iter();
        all.extend(partial.map(|Sealed { index, sealed_at, body }| Sealed { index, sealed_at, body: body.0 }));
        all.sort_by_key(|it| it.index);
        Ok(all)
    }
}
