//! What checking a bundle found.

use serde::Serialize;
use tickmark_evidence::{
    Digest, Time,
    caution::Caveats,
    draw::Sample,
    period::Period,
    population::{Item, ItemStatus, Population},
    verdict::Doubt,
};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// `key`, `history`, `population`, `sample`, `seed`, `listing`, `sign_off`, `object` or `unexpected`.
    pub kind: &'static str,
    pub subject: String,
    pub detail: String,
}

/// A population whose proof holds.
#[derive(Serialize)]
pub struct Proven {
    pub period: Period,
    /// The period as times, which the fiscal calendar and the time zone decide.
    pub start: Time,
    pub end: Time,
    pub size: u64,
    #[serde(skip)]
    pub noun: &'static str,
    pub not_passed: u64,
    pub sealed_by: Time,
    pub provisional: bool,
    /// Runs of the period that are in no item.
    pub unscheduled: usize,
    pub not_production: usize,
    pub sealed_later: usize,
    /// What the proof does not show, if some runs were adopted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopted: Option<String>,
}

impl Proven {
    pub fn of(population: &Population) -> Self {
        let size = population.items.len() as u64;
        Self {
            period: population.period,
            start: population.window.start,
            end: population.window.end,
            size,
            noun: population.noun(),
            not_passed: size - population.count(ItemStatus::Pass),
            sealed_by: population.sealed_by,
            provisional: population.provisional,
            unscheduled: population.unscheduled.len(),
            not_production: population.not_production.len(),
            sealed_later: population.sealed_later.len(),
            adopted: crate::population::adoption_caveat(population),
        }
    }
}

/// A sampled item, as the verifier derives it.
#[derive(Serialize)]
pub struct Checked {
    #[serde(flatten)]
    pub item: Item,
    /// Whether all its objects are as sealed; `None` if it has no run, one has expired, or the key is not known to be the company's.
    pub authentic: Option<bool>,
    pub deviation: Option<&'static str>,
    /// It was taken out of the sample, and still counts as it is a deviation.
    pub replaced: bool,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub sample_id: Option<String>,
    pub sample: Option<Sample>,
    /// The first key's fingerprint, on the bundle's own word.
    pub bundle_key: Option<Digest>,
    pub populations: Vec<Proven>,
    pub items: Vec<Checked>,
    pub sign_offs: Vec<super::sign_offs::CheckedSignOff>,
    pub objects: u64,
    #[serde(flatten)]
    pub caveats: Caveats,
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Finding>,
    /// Files that are no part of the format.
    pub other_files: Vec<String>,
}

impl Report {
    /// The value, or else the doubt noted.
    pub fn note<T>(&mut self, kind: &'static str, subject: &str, result: Result<T, Doubt>) -> Option<T> {
        let (list, detail) = match result {
            Ok(value) => return Some(value),
            Err(Doubt::Failed(detail)) => (&mut self.findings, detail),
            Err(Doubt::Unchecked(detail)) => (&mut self.unchecked, detail),
        };
        let finding = Finding { kind, subject: subject.into(), detail };
        // Each draw's proof repeats the checks of the key and of the history.
        if !matches!(kind, "key" | "history") || !list.contains(&finding) {
            list.push(finding);
        }
        None
    }

    pub fn fail(&mut self, kind: &'static str, subject: &str, detail: impl Into<String>) {
        self.note::<()>(kind, subject, Err(Doubt::Failed(detail.into())));
    }

    pub fn state(&self) -> &'static str {
        match (self.findings.len(), self.unchecked.len()) {
            (0, 0) => "intact",
            (0, _) => "unchecked",
            _ => "findings",
        }
    }
}
