//! Drawing a sample from a frozen population.
//!
//! Items are ranked by `SHA-256(seed + "\n" + item id)`, so `sha256sum` and `sort` repeat a random draw.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::{
    ControlId, Digest, Invalid, Time,
    period::Period,
    population::{Freeze, Item, ItemStatus, Population},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Random,
    ByMonth,
    ByRuleVersion,
    /// Every item that did not pass.
    Failures,
    /// The items that the auditor's own tool chose.
    List,
}

impl Method {
    /// Whether a seed and a size decide it, so that it can be extended and its items replaced.
    pub fn is_seeded(self) -> bool {
        !matches!(self, Self::Failures | Self::List)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Random => "Random",
            Self::ByMonth => "Random, stratified by month",
            Self::ByRuleVersion => "Random, stratified by rule version",
            Self::Failures => "All that did not pass",
            Self::List => "The auditor's own list",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replacement {
    pub item: String,
    pub reason: String,
}

/// One selection from one frozen population.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Draw {
    pub period: Period,
    pub freeze: Freeze,
    pub method: Method,
    /// Empty unless the method is seeded.
    pub seed: String,
    /// With its extensions; 0 unless the method is seeded.
    pub size: u64,
    /// Item ids, for [`Method::List`].
    pub list: Vec<String>,
    /// In the order in which they were made.
    pub replaced: Vec<Replacement>,
}

/// What the sample is meant to show, in percent.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Objective {
    pub confidence: f64,
    pub tolerable: f64,
    pub expected: f64,
}

/// What one workpaper covers. Extending it, replacing an item or rolling it forward makes a new one that follows it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub control_id: ControlId,
    /// The first draw, then each roll-forward. Their periods do not overlap.
    pub draws: Vec<Draw>,
    pub objective: Objective,
    /// Where each draw's size came from, in words that [`Sample::basis`] reads.
    pub size_basis: String,
    pub drawn_by: String,
    pub drawn_at: Time,
    pub engagement: Option<String>,
    /// The id of the sample that it changes.
    pub follows: Option<String>,
}

impl Sample {
    pub fn id(&self) -> String {
        crate::canonical::digest(self).short()
    }
}

/// How a sample stands among its team's others.
pub struct Standing {
    pub superseded_by: Vec<String>,
    /// Its seeds that the team had used before, other than in the samples that it follows.
    pub reused_seeds: Vec<String>,
}

pub fn rank(seed: &str, item_id: &str) -> Digest {
    Digest::of(format!("{seed}\n{item_id}"))
}

fn refuse<T>(why: String) -> Result<T, Invalid> {
    Err(Invalid(why))
}

pub fn check_seed(seed: &str) -> Result<(), Invalid> {
    if seed.trim().is_empty() || seed.contains(char::is_control) {
        return refuse("the seed is one line of text that you choose now, after the freeze; give one".into());
    }
    Ok(())
}

impl Draw {
    /// The sampled items, in the order of the draw, without those that were replaced.
    pub fn select<'p>(&self, population: &'p Population) -> Result<Vec<&'p Item>, Invalid> {
        let (items, period) = (&population.items, self.period);
        population.check_not_empty()?;
        if !self.method.is_seeded() && !self.replaced.is_empty() {
            return refuse(
                "only an item that was drawn at random can be replaced; make a new selection instead".into(),
            );
        }
        match self.method {
            Method::Failures if items.iter().all(|item| item.status == ItemStatus::Pass) => {
                refuse(format!("everything in {period} passed; draw a random sample instead"))
            }
            Method::Failures => Ok(items.iter().filter(|item| item.status != ItemStatus::Pass).collect()),
            Method::List => self.listed(items),
            _ => self.seeded(items),
        }
    }

    /// The items that were taken out, in the order in which they were.
    pub fn taken_out<'p>(&self, population: &'p Population) -> impl Iterator<Item = &'p Item> {
        self.replaced.iter().filter_map(|it| population.item(&it.item))
    }

    pub fn has_replaced(&self, item: &Item) -> bool {
        self.replaced.iter().any(|it| it.item == item.id)
    }

    /// The selection, and then each replaced item that the population shows as a deviation: it still counts.
    pub fn counted<'p>(&self, population: &'p Population) -> Result<Vec<&'p Item>, Invalid> {
        let deviating = self.taken_out(population).filter(|item| item.deviation().is_some());
        Ok(self.select(population)?.into_iter().chain(deviating).collect())
    }

    fn listed<'p>(&self, items: &'p [Item]) -> Result<Vec<&'p Item>, Invalid> {
        if self.list.is_empty() {
            return refuse("the list is empty; give one item on each line".into());
        }
        let mut unused: HashMap<_, _> = items.iter().map(|item| (item.id.as_str(), item)).collect();
        let take = |id: &String| {
            unused.remove(id.as_str()).ok_or_else(|| {
                Invalid(format!("{id:?} is listed twice or is not in the population; take it off the list"))
            })
        };
        self.list.iter().map(take).collect()
    }

    fn seeded<'p>(&self, items: &'p [Item]) -> Result<Vec<&'p Item>, Invalid> {
        check_seed(&self.seed)?;
        let mut strata: BTreeMap<&str, Vec<&Item>> = BTreeMap::new();
        for item in items {
            let name = match self.method {
                Method::ByMonth => &item.month,
                Method::ByRuleVersion => &item.rule_version,
                _ => "",
            };
            strata.entry(name).or_default().push(item);
        }
        strata.values_mut().for_each(|stratum| stratum.sort_by_cached_key(|item| rank(&self.seed, &item.id)));
        let (size, most) =
            (usize::try_from(self.size).unwrap_or(usize::MAX), items.len().saturating_sub(self.replaced.len()));
        match size {
            0 => return refuse("a sample has at least one item; raise its size".into()),
            _ if size > most => {
                return refuse(format!(
                    "a sample of {size} is larger than the {most} items there are to draw from; lower the size to {most} to test them all, or choose a longer period"
                ));
            }
            _ if size < strata.len() => {
                let least = strata.len();
                return refuse(format!("each of the {least} strata needs an item; raise the size to {least} or more"));
            }
            _ => {}
        }
        let mut replaced = BTreeSet::new();
        for Replacement { item: id, reason } in &self.replaced {
            match first(&strata, &replaced, size).iter().find(|item| item.id == *id) {
                None => return refuse(format!("{id:?} is not in the sample, so it cannot be replaced")),
                Some(item) if item.status >= ItemStatus::Incomplete => {
                    let status = item.status.as_str();
                    return refuse(format!("{id} is {status}, so it stays in the sample as a deviation"));
                }
                Some(_) if reason.trim().is_empty() => return refuse(format!("give the reason for replacing {id}")),
                Some(_) => replaced.insert(id.as_str()),
            };
        }
        Ok(first(&strata, &replaced, size))
    }
}

/// Takes the k-th item (from 0) of a stratum of N in ascending order of k/N, then of the stratum's name.
///
/// So each stratum gets one item, then its share; and a larger sample always holds the smaller.
fn first<'p>(strata: &BTreeMap<&str, Vec<&'p Item>>, replaced: &BTreeSet<&str>, size: usize) -> Vec<&'p Item> {
    let mut turns = Vec::new();
    for stratum in strata.values() {
        let kept = stratum.iter().filter(|item| !replaced.contains(item.id.as_str())).take(size);
        turns.extend(kept.enumerate().map(|(k, item)| (k as u64, stratum.len() as u64, *item)));
    }
    turns.sort_by(|(j, m, _), (k, n, _)| (j * n).cmp(&(k * m)));
    turns.into_iter().take(size).map(|(.., item)| item).collect()
}
