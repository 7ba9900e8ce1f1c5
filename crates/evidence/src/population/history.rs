//! What the catalog's heads saw of one log. They tie the log to one history, and bound its times of sealing.

use std::collections::BTreeMap;

use crate::{
    LogName, Time,
    catalog::Catalog,
    entry::{Leaf, Sealed},
    proof::Anchor,
    run::Run,
    time::DAY,
    verdict::{Doubt, require},
};

/// Every bundle opens this many of the newest heads: two years of daily ones.
pub const RECENT_HEADS: usize = 750;

/// The log's size in each opened heads, by their index in the catalog.
pub(super) struct History<'a> {
    catalog: &'a Catalog,
    pub sizes: BTreeMap<u64, u64>,
}

/// The heads that a population's proof must open: all from the period's start on.
///
/// Dates are the company's word, so opened heads that pin the period's `first_run` count as lying in the period.
pub fn heads_to_open(catalog: &Catalog, anchor: &Anchor, start: Time, first_run: Option<u64>) -> Vec<u64> {
    let dated = (0..).zip(&catalog.dates).find(|(_, date)| start <= **date).map(|(index, _)| index);
    let pinning = anchor.pins.iter().find(|(_, pin)| {
        pin.opening.pinned.as_ref().zip(first_run).is_some_and(|(pinned, run)| run < pinned.head.size)
    });
    let first = dated.into_iter().chain(pinning.map(|(index, _)| *index)).min().unwrap_or(u64::MAX);
    catalog.pins.iter().map(|(index, _)| *index).filter(|index| first <= *index).collect()
}

impl<'a> History<'a> {
    /// Checks that the anchor's log extends each of the opened heads, and never shrinks in them.
    pub fn read(anchor: &Anchor, catalog: &'a Catalog, log: &LogName) -> Result<Self, Doubt> {
        let mut sizes = BTreeMap::new();
        for index in anchor.pins.keys().copied().filter(|index| catalog.heads_at(*index).is_some()) {
            let size = anchor.pinned(catalog, log, index)?.map_or(0, |head| head.size);
            require(sizes.last_key_value().is_none_or(|(_, before)| *before <= size), || {
                format!("catalog entry {index} pins less of the log than earlier heads did")
            })?;
            sizes.insert(index, size);
        }
        Ok(Self { catalog, sizes })
    }

    /// Withheld heads could pin another history, which her checkpoint would then fit as well.
    pub fn require_open(&self, indexes: &[u64]) -> Result<(), Doubt> {
        match indexes.iter().rev().enumerate().find(|(_, index)| !self.sizes.contains_key(index)) {
            None => Ok(()),
            Some((RECENT_HEADS.., index)) => Err(Doubt::Unchecked(format!(
                "the heads of catalog entry {index} are not in the proof; download it again"
            ))),
            Some((_, index)) => Err(Doubt::Failed(format!("the heads of catalog entry {index} are withheld"))),
        }
    }

    /// A definition that was dated back could erase a gap.
    pub fn check_sealing(&self, leaves: &[&Leaf]) -> Result<(), Doubt> {
        for (next, pair) in (1..).zip(leaves.windows(2)).filter(|(_, pair)| pair[1].sealed_at < pair[0].sealed_at) {
            let mut resets = self.catalog.resets().filter(|(index, _)| self.sizes.get(index) == Some(&next));
            require(resets.any(|(_, reset)| reset.resets(pair[0].sealed_at)), || {
                format!("the log's times of sealing go backwards at entry {next}")
            })?;
        }
        for (index, next) in &self.sizes {
            if let Some((heads, leaf)) = self.catalog.timely_heads(*index).zip(leaves.get(*next as usize)) {
                require(heads.may_lack(leaf.sealed_at), || {
                    format!("entry {next} is dated back: the log did not hold it yet at {}", heads.at)
                })?;
            }
        }
        Ok(())
    }

    /// Its leaf may be dated forward with it, which the first heads that hold it give away.
    pub fn check_run(&self, run: &Sealed<Run>) -> Result<(), Doubt> {
        run.check()?;
        let (time, first) = (run.body.time, self.sizes.iter().find(|(_, size)| run.index < **size));
        let Some(pinned_at) = first.map(|(index, _)| self.catalog.dates[*index as usize]) else { return Ok(()) };
        // Another machine's clock dated the heads, so only a gross difference counts.
        require(time <= pinned_at.plus(DAY) || self.catalog.resets().any(|(_, it)| it.resets(time)), || {
            format!("it claims to have run at {time}, but was pinned before that, at {pinned_at}")
        })
    }
}
