//! The heads tree: one root that commits to every log's size and root.
//!
//! It is a sparse binary tree of depth 64. A log's place is the first 8 bytes of the SHA-256 of its name, so that no
//! log can be in it twice, and so that a log's absence can be proven too.

use std::collections::HashMap;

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

/// A tree that is hashed once, to open many logs.
pub struct HashedHeads {
    logs: Vec<Pinned>,
    leaves: Vec<(Digest, Digest)>,
    forks: Forks,
}

/// The subtrees on both sides of each fork, by their depth and their first place.
type Forks = HashMap<(usize, Digest), Digest>;

fn place_of(log: &LogName) -> Digest {
    Digest::of(log.to_string())
}

fn bit(place: &Digest, depth: usize) -> bool {
    place.0[depth / 8] >> (7 - depth % 8) & 1 == 1
}

fn join(left: Digest, right: Digest) -> Digest {
    if (left, right) == (EMPTY, EMPTY) { EMPTY } else { node_hash(left, right) }
}

/// Places with their hashes, sorted.
type Leaves = [(Digest, Digest)];

fn subtree(leaves: &Leaves, depth: usize, forks: &mut Forks) -> Digest {
    match leaves {
        [] => EMPTY,
        [(_, hash), ..] if depth == DEPTH => *hash,
        _ => {
            let (left, right) = split(leaves, depth);
            let hashes = [left, right].map(|side| subtree(side, depth + 1, forks));
            if let ([(first, _), ..], [(second, _), ..]) = (left, right) {
                forks.extend([(depth + 1, *first), (depth + 1, *second)].into_iter().zip(hashes));
            }
            join(hashes[0], hashes[1])
        }
    }
}

fn split(leaves: &Leaves, depth: usize) -> (&Leaves, &Leaves) {
    leaves.split_at(leaves.partition_point(|(place, _)| !bit(place, depth)))
}

impl HeadsTree {
    fn leaves(&self) -> Vec<(Digest, Digest)> {
        self.logs.iter().map(|it| (place_of(&it.log), it.hash())).sorted().collect()
    }

    pub fn root(&self) -> Digest {
        subtree(&self.leaves(), 0, &mut Forks::new())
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
        HashedHeads { logs: self.get(log).into_iter().cloned().collect(), leaves: self.leaves(), forks: Forks::new() }
            .open(log)
    }

    pub fn hashed(self) -> HashedHeads {
        let (leaves, mut forks) = (self.leaves(), Forks::new());
        subtree(&leaves, 0, &mut forks);
        HashedHeads { logs: self.logs, leaves, forks }
    }
}

impl HashedHeads {
    pub fn logs(&self) -> usize {
        self.logs.len()
    }

    pub fn open(&self, log: &LogName) -> HeadOpening {
        let (place, mut ours, mut siblings) = (place_of(log), self.leaves.as_slice(), Vec::new());
        for depth in 0..DEPTH {
            let (left, right) = split(ours, depth);
            let theirs;
            (ours, theirs) = if bit(&place, depth) { (right, left) } else { (left, right) };
            let known = theirs.first().and_then(|(first, _)| self.forks.get(&(depth + 1, *first)).copied());
            siblings.push(known.unwrap_or_else(|| subtree(theirs, depth + 1, &mut Forks::new())));
        }
        siblings.truncate(siblings.iter().rposition(|sibling| *sibling != EMPTY).map_or(0, |last| last + 1));
        HeadOpening { pinned: self.logs.iter().find(|it| it.log == *log).cloned(), siblings }
    }
}

impl HeadOpening {
    #[must_use]
    pub fn verify(&self, log: &LogName, root: Digest) -> bool {
        let place = place_of(log);
        let computed = (0..DEPTH).rev().fold(self.pinned.as_ref().map_or(EMPTY, Pinned::hash), |hash, depth| {
            let sibling = self.siblings.get(depth).copied().unwrap_or(EMPTY);
            if bit(&place, depth) { join(sibling, hash) } else { join(hash, sibling) }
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
            assert_eq!(tree.clone().hashed().open(&log(n)), opening);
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
