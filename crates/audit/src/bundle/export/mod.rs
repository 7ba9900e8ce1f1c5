//! The export, which is format 2: every control of a period, each with its proof and the evidence for a test in full.

mod check;
mod write;

use std::{collections::BTreeMap, fmt, num::NonZeroU32, str::FromStr};

pub(super) use check::check;
use serde::{Deserialize, Serialize};
use tickmark_evidence::{
    ControlId, Invalid, Time,
    draw::{Draw, Method, check_seed},
    entry::Sealed,
    period::Period,
    population::{Freeze, Item, ItemStatus, Population},
    run::Run,
};
pub use write::{Export, Exported, Order};

use crate::sizes::SizeRow;

pub(super) const FORMAT: u64 = 2;
const CONTROLS: &str = "controls/";
const PROOF: &str = "proof.json";

/// `bundle.json`. It is not sealed: a verifier derives the same and compares.
#[derive(Serialize, Deserialize)]
struct Contents {
    tickmark_bundle: u64,
    product: String,
    made_at: Time,
    period: Period,
    sampling: Option<Sampling>,
    controls: Vec<Listed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Listed {
    pub control_id: ControlId,
    pub freeze: Option<Freeze>,
    /// In the order of the draw.
    pub sample: Vec<String>,
    /// Why the server could not prove it.
    pub damaged: Option<String>,
}

/// One seed and one sizing rule for all controls.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sampling {
    pub seed: String,
    pub size: SampleSize,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SampleSize {
    ByFrequency,
    #[serde(untagged)]
    Items(NonZeroU32),
}

impl FromStr for SampleSize {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let neither = || format!("{text:?} is not a sample's size; give a number of items from 1, or by_frequency");
        match text.trim().replace('-', "_").as_str() {
            "by_frequency" => Ok(Self::ByFrequency),
            number => number.parse().map(Self::Items).map_err(|_| Invalid(neither())),
        }
    }
}

impl fmt::Display for SampleSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ByFrequency => f.write_str("by frequency"),
            Self::Items(size) => size.fmt(f),
        }
    }
}

impl Sampling {
    /// `None` if neither is given.
    pub fn of(seed: Option<&str>, size: Option<SampleSize>) -> Result<Option<Self>, Invalid> {
        match (seed, size) {
            (None, None) => Ok(None),
            (Some(seed), Some(size)) => check_seed(seed).map(|()| Some(Self { seed: seed.into(), size })),
            _ => Err(Invalid("a sample takes both a seed and a size; give both, or neither to test every item".into())),
        }
    }

    /// A control with fewer items gives them all.
    fn draw<'p>(&self, population: &'p Population) -> Result<Vec<&'p Item>, Invalid> {
        let size = match self.size {
            SampleSize::ByFrequency => SizeRow::of(population).size,
            SampleSize::Items(size) => size.get().into(),
        };
        match size.min(population.items.len() as u64) {
            0 => Ok(Vec::new()),
            size => Draw::new(population, Method::Random, &self.seed, size, Vec::new()).select(population),
        }
    }
}

fn folder_of(control: &ControlId) -> String {
    format!("{CONTROLS}{control}/")
}

/// Those of each proposed deviation, of each item that went wrong unlike the one before it and of the sample, and the
/// first under each rule set. In the log's order.
fn runs_to_hold<'p>(population: &'p Population, sample: &[&'p Item]) -> Vec<&'p Sealed<Run>> {
    let items = &population.items;
    let is_new =
        |n: usize, item: &Item| item.status != ItemStatus::Pass && (n == 0 || items[n - 1].failure != item.failure);
    let wrong = items.iter().enumerate().filter(|(n, item)| item.deviation().is_some() || is_new(*n, item));
    let mut first = BTreeMap::new();
    for run in items.iter().flat_map(|item| population.runs_of(&item.runs)) {
        let entry = first.entry(run.body.rules.sha256).or_insert(run.index);
        *entry = run.index.min(*entry);
    }
    let shown = wrong.map(|(_, item)| item).chain(sample.iter().copied()).flat_map(|item| &item.runs);
    let runs = shown.chain(first.values()).filter_map(|entry| population.runs.get_key_value(entry));
    BTreeMap::from_iter(runs).into_values().collect()
}
