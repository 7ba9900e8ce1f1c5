//! A verification's outcome, sealed in the catalog so that a report can cite it.

use serde::{Deserialize, Serialize};
use tickmark_evidence::{Time, entry::Body};

use super::Report;
use crate::{CatalogView, Result};

/// Every process holds the catalog in memory, and a lost disk can mean millions of findings.
const FINDINGS_LISTED: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    /// When it began.
    pub at: Time,
    pub records: u64,
    pub logs: u64,
    pub findings: u64,
    /// The first of them.
    pub listed: Vec<Listed>,
    /// How many things could not be checked.
    pub unchecked: u64,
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

impl Verification {
    /// `report` is of the whole archive.
    pub fn of(report: &Report, at: Time) -> Self {
        let listed = report.findings.iter().take(FINDINGS_LISTED).map(|it| Listed {
            id: it.id.clone(),
            kind: it.kind.to_string(),
            subject: it.subject.clone(),
            detail: it.detail.clone(),
        });
        Self {
            at,
            records: report.records,
            logs: report.logs,
            findings: report.findings.len() as u64,
            listed: listed.collect(),
            unchecked: report.unchecked.iter().map(|it| it.count).sum(),
        }
    }
}

impl CatalogView {
    /// Those sealed when the catalog had `size` entries, oldest first.
    pub fn verifications(&self, size: u64) -> Result<Vec<Verification>> {
        Ok(self.bodies(size)?.into_iter().map(|it| it.body).collect())
    }
}
