//! What checking a bundle found.

use serde::Serialize;
use tickmark_evidence::{
    ControlId, Digest, Time,
    caution::Caveats,
    changes::Changes,
    draw::Sample,
    period::Period,
    population::{Freeze, Item, ItemStatus, Population},
    verdict::Doubt,
};

use super::{Brought, Sampling};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// `key`, `history`, `control`, `damaged`, `population`, `sample`, `seed`, `listing`, `sign_off`, `object` or `unexpected`.
    pub kind: &'static str,
    pub subject: String,
    pub detail: String,
}

impl Finding {
    /// Each proof repeats the checks of the key and of the history.
    fn join(self, list: &mut Vec<Self>) {
        if !matches!(self.kind, "key" | "history") || !list.contains(&self) {
            list.push(self);
        }
    }
}

/// A population whose proof holds.
#[derive(Serialize)]
pub struct Proven {
    pub control_id: ControlId,
    pub period: Period,
    pub freeze: Freeze,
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
            control_id: population.control_id.clone(),
            period: population.period,
            freeze: population.freeze,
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

/// One control, as the verifier derives it. The counts are `None` unless its proofs hold.
#[derive(Serialize)]
pub struct Tested {
    pub control_id: ControlId,
    /// As [`Report::state`], of this control and of all that it rests on.
    pub state: &'static str,
    /// Whether its freeze came before the period and its grace had ended, so that items may yet be added.
    pub provisional: bool,
    pub items: Option<usize>,
    /// The proposed ones of the whole population, as sealed.
    pub deviations: Option<Vec<String>>,
    /// In the order of the draw.
    pub sample: Vec<String>,
    pub changes: Option<usize>,
    /// How many of the report's cautions are its own.
    pub cautions: usize,
}

pub(super) fn deviations_of(population: &Population) -> impl Iterator<Item = String> {
    population.items.iter().filter(|item| item.deviation().is_some()).map(|item| item.id.clone())
}

impl Tested {
    pub(super) fn unproven(id: &ControlId) -> Self {
        let (control_id, sample) = (id.clone(), Vec::new());
        Self {
            control_id,
            state: "intact",
            provisional: false,
            items: None,
            deviations: None,
            sample,
            changes: None,
            cautions: 0,
        }
    }

    pub(super) fn add(&mut self, population: &Population, sample: &[&Item]) {
        self.provisional |= population.provisional;
        *self.items.get_or_insert(0) += population.items.len();
        self.deviations.get_or_insert_default().extend(deviations_of(population));
        self.sample.extend(sample.iter().map(|item| item.id.clone()));
        *self.changes.get_or_insert(0) += Changes::of(population, &population.baseline).count();
        self.cautions += population.caveats.as_ref().map_or(0, |it| it.cautions.len());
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

impl Checked {
    pub(super) fn of(item: &Item, authentic: Option<bool>, replaced: bool) -> Self {
        let deviation = item.deviation().or((authentic == Some(false)).then_some("not authentic"));
        Self { item: item.clone(), authentic, deviation, replaced }
    }
}

#[derive(Default, Serialize)]
pub struct Report {
    pub format: u64,
    /// These two are an export's, on its own word.
    pub period: Option<Period>,
    pub sampling: Option<Sampling>,
    pub controls: Vec<Tested>,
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
        Finding { kind, subject: subject.into(), detail }.join(list);
        None
    }

    /// Takes in the report on one control of an export, but for its caveats.
    pub(super) fn absorb(&mut self, own: Self) {
        let state = own.state();
        self.controls.extend(own.controls.into_iter().map(|it| Tested { state, ..it }));
        self.bundle_key = self.bundle_key.or(own.bundle_key);
        self.populations.extend(own.populations);
        self.items.extend(own.items);
        self.sign_offs.extend(own.sign_offs);
        self.objects += own.objects;
        own.findings.into_iter().for_each(|it| it.join(&mut self.findings));
        own.unchecked.into_iter().for_each(|it| it.join(&mut self.unchecked));
    }

    /// Whether the logs are known to be the company's.
    pub(super) fn is_trusted(&self, brought: &Brought) -> bool {
        brought.trust.key.is_some() && !self.findings.iter().any(|it| matches!(it.kind, "key" | "history"))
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
