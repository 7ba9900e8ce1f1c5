//! The heads tree: one root that commits to every log's size and root.
//!
//! It is a sparse binary tree of depth 64. A log's place is the first 8 bytes of the SHA-256 of its name, so that no
//! log can be in it twice, and so that a log's absence can be proven too.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, LogName,
    merkle::{Head, leaf_hash, node_hash},
};

const DEPTH: usize = 64;
const EMPTY: Digest = Digest([0; 32]);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pinned {
    pub log: LogName,
    #[serde(flatten)]
    pub head: Head,
    pub salt: Digest,
}

impl Pinned {
    fn text(&self) -> String {
        format!("{}\n{}\n{}\n", self.log, self.head.size, self.head.root)
    }

    fn hash(&self) -> Digest {
        leaf_hash([&self.salt.0, self.text().as_bytes()].concat())
    }
}

/// Every log's head, as stored beside the catalog.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HeadsTree {
    pub logs: Vec<Pinned>,
}

/// One log's place in the tree, opened alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HeadOpening {
    /// `None` where the log did not exist yet.
    pub pinned: Option<Pinned>,
    /// Siblings from the root down. Those left off at the end are empty.
    pub siblings: Vec<Digest>,
}

/// A tree that is hashed once, to open many logs. A server keeps thousands, so it holds little besides the pins.
pub struct HashedHeads {
    pub root: Digest,
    /// In the order of their places.
    leaves: Vec<Placed>,
}

#[derive(Clone)]
struct Placed {
    place: u64,
    pinned: Pinned,
    /// The two subtrees of the fork that parts it from the leaf before.
    fork: [Digest; 2],
}

fn place_of(log: &LogName) -> u64 {
    Digest::of(log.to_string()).0.first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes))
}

fn bit(place: u64, depth: usize) -> bool {
    place >> (DEPTH - 1 - depth) & 1 == 1
}

fn join(left: Digest, right: Digest) -> Digest {
    if (left, right) == (EMPTY, EMPTY) { EMPTY } else { node_hash(left, right) }
}

/// Also fills in the forks.
fn subtree(leaves: &mut [Placed], depth: usize) -> Digest {
    match leaves {
        [] => EMPTY,
        [first, ..] if depth == DEPTH => first.pinned.hash(),
        _ => {
            let (left, right) = leaves.split_at_mut(left_of(leaves, depth));
            let hashes = [subtree(left, depth + 1), subtree(right, depth + 1)];
            if let Some(first) = right.first_mut().filter(|_| !left.is_empty()) {
                first.fork = hashes;
            }
            join(hashes[0], hashes[1])
        }
    }
}

/// How many of them lie to the left at this depth.
fn left_of(leaves: &[Placed], depth: usize) -> usize {
    leaves.partition_point(|it| !bit(it.place, depth))
}

impl HeadsTree {
    pub fn root(&self) -> Digest {
        self.clone().hashed().root
    }

    /// In the order of their names.
    pub fn trails(&self) -> Vec<&Pinned> {
        self.logs.iter().filter(|it| matches!(it.log, LogName::Trail(_))).sorted_by_key(|it| &it.log).collect()
    }

    pub fn trails_digest(&self) -> Digest {
        Digest::of(self.trails().into_iter().map(Pinned::text).collect::<String>())
    }

    pub fn get(&self, log: &LogName) -> Option<&Pinned> {
        self.logs.iter().find(|pinned| pinned.log == *log)
    }

    pub fn open(&self, log: &LogName) -> HeadOpening {
        self.clone().hashed().open(log)
    }

    pub fn hashed(self) -> HashedHeads {
        let placed = |pinned: Pinned| Placed { place: place_of(&pinned.log), pinned, fork: [EMPTY; 2] };
        let mut leaves = Vec::from_iter(self.logs.into_iter().map(placed));
        leaves.sort_by_key(|it| it.place);
        HashedHeads { root: subtree(&mut leaves, 0), leaves }
    }
}

impl HashedHeads {
    pub fn logs(&self) -> usize {
        self.leaves.len()
    }

    pub fn open(&self, log: &LogName) -> HeadOpening {
        let (place, mut ours, mut siblings) = (place_of(log), self.leaves.as_slice(), Vec::new());
        for depth in 0..DEPTH {
            let ((left, right), goes_right) = (ours.split_at(left_of(ours, depth)), bit(place, depth));
            let theirs;
            (ours, theirs) = if goes_right { (right, left) } else { (left, right) };
            siblings.push(match (left, right) {
                ([_, ..], [first, ..]) => first.fork[usize::from(!goes_right)],
                _ => subtree(&mut theirs.to_vec(), depth + 1),
            });
        }
        siblings.truncate(siblings.iter().rposition(|sibling| *sibling != EMPTY).map_or(0, |last| last + 1));
        siblings.shrink_to_fit();
        HeadOpening { pinned: ours.iter().map(|it| &it.pinned).find(|it| it.log == *log).cloned(), siblings }
    }
}

impl HeadOpening {
    #[must_use]
    pub fn verify(&self, log: &LogName, root: Digest) -> bool {
        let place = place_of(log);
        let computed = (0..DEPTH).rev().fold(self.pinned.as_ref().map_or(EMPTY, Pinned::hash), |hash, depth| {
            let sibling = self.siblings.get(depth).copied().unwrap_or(EMPTY);
            if bit(place, depth) { join(sibling, hash) } else { join(hash, sibling) }
        });
        computed == root && self.pinned.as_ref().is_none_or(|pinned| pinned.log == *log)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(n: u64) -> LogName {
        format!("control/ctl-{n}").parse().unwrap()
    }

    #[test]
    fn a_log_opens_alone_and_cannot_be_denied() {
        let pinned = |n| Pinned { log: log(n), head: Head { size: n, root: Digest::of("r") }, salt: Digest::of("s") };
        let tree = HeadsTree { logs: (1..20).map(pinned).collect() };
        for n in 1..30 {
            let opening = tree.open(&log(n));
            assert!(opening.verify(&log(n), tree.root()));
            assert_eq!(opening.pinned.is_some(), n < 20);
        }
        let mut opening = tree.open(&log(7));
        assert!(!opening.verify(&log(8), tree.root()));
        opening.pinned.as_mut().unwrap().head.size = 6;
        assert!(!opening.verify(&log(7), tree.root()));
        opening.pinned = None;
        assert!(!opening.verify(&log(7), tree.root()));
    }
}
