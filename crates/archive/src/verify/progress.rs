//! How far the daily check has come, and what it takes next.
//!
//! Each block of a log's entries belongs for good to one of [`SHARES`] shares, and each day that passes makes the share
//! due that has waited longest. So no entry waits for more days than there are shares, whenever it was sealed and
//! whatever time it concerns.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use serde::{Deserialize, Serialize};
use tickmark_evidence::{Digest, LogName, Time, merkle::Head, time::DAY};

/// Three rounds a year keep the daily check of seven large years under $1,000.
pub const SHARES: u64 = 120;
/// Entries that are checked together. It divides a tile, and an hourly control fills it in under three days.
pub(super) const BLOCK: u64 = 64;
/// From a block's share to the next one's. It has no factor of [`SHARES`], and spreads a short log over the round.
const STRIDE: u64 = 47;

/// It is stored beside the catalog, whose entry has its digest. Without it, everything is checked.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Progress {
    /// About how many the archive holds.
    pub records: u64,
    /// When the last check of each share began.
    pub shares: Vec<Time>,
    /// All of any other log is new.
    pub logs: BTreeMap<LogName, Reached>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Reached {
    pub head: Head,
    /// Blocks with a finding, or something that could not be checked. They are checked daily until they are clean.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub open: BTreeSet<u64>,
    /// Blocks that wait for the index to answer.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub uncompared: BTreeSet<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edge: Option<Edge>,
}

/// The tree of a trail that is in use. A trail has no hints from which to take it up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Edge {
    pub grew_at: Time,
    pub tiles: Vec<Digest>,
    pub tail: Vec<Digest>,
}

impl From<Head> for Reached {
    fn from(head: Head) -> Self {
        Self { head, open: BTreeSet::new(), uncompared: BTreeSet::new(), edge: None }
    }
}

/// In UTC, by the calendar.
pub(super) fn days_between(earlier: Time, later: Time) -> u64 {
    u64::try_from(later.second() / DAY - earlier.second() / DAY).unwrap_or(0)
}

impl Progress {
    /// How many records and entries a whole check reads.
    pub fn weight(&self) -> u64 {
        self.records + self.logs.values().map(|it| it.head.size).sum::<u64>()
    }

    /// Makes all of the archive new, where it is not known which blocks have findings. The next check counts it again.
    pub fn forget(&mut self) {
        self.records = self.weight();
        self.logs.clear();
    }

    /// A share for each day since the last check, and enough for `at_least` of [`Progress::weight`].
    /// `None` if that is all of them, or if a wrong clock has dated one ahead.
    pub fn due(&self, now: Time, at_least: u64) -> Option<Due> {
        let last = *self.shares.iter().max().filter(|last| **last <= now.plus(DAY))?;
        let count = days_between(last, now).max(SHARES.saturating_mul(at_least).div_ceil(self.weight().max(1)));
        let mut waiting = Vec::from_iter(self.shares.iter().zip(0..));
        waiting.sort();
        let oldest = waiting.into_iter().take(count as usize).map(|(_, share)| share);
        (count < SHARES && self.shares.len() as u64 == SHARES).then(|| Due(oldest.collect()))
    }
}

/// The shares of one check.
pub(super) struct Due(pub BTreeSet<u64>);

impl Due {
    pub fn takes(&self, log: &LogName, block: u64) -> bool {
        let [a, b, ..] = Digest::of(log.to_string()).0;
        self.0.contains(&((u64::from(u16::from_be_bytes([a, b])) + block * STRIDE) % SHARES))
    }

    /// What to check of a log that now has `size` entries.
    pub fn slices(&self, log: &LogName, size: u64, before: Option<&Reached>, has_index: bool) -> Vec<Slice> {
        let known = before.map_or(0, |it| it.head.size);
        let slice = |block: u64| {
            let is_open = before.is_some_and(|it| it.open.contains(&block));
            let is_comparable = has_index && before.is_some_and(|it| it.uncompared.contains(&block));
            let (start, end) = (block * BLOCK, size.min((block + 1) * BLOCK));
            let start = if is_open || is_comparable || self.takes(log, block) { start } else { start.max(known) };
            let new = end.saturating_sub(start.max(known));
            (start < end).then_some(Slice { entries: start..end, new, was_clean: !is_open && new == 0 })
        };
        (0..size.div_ceil(BLOCK)).filter_map(slice).collect()
    }
}

/// A block, or its new end.
pub(super) struct Slice {
    pub entries: Range<u64>,
    /// How many of them were never checked.
    pub new: u64,
    /// If so, a record with its sealed digest is the one whose MAC has matched.
    pub was_clean: bool,
}
