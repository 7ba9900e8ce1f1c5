//! Proving some of a trail's leaves. The others are given as the roots of whole subtrees.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tickmark_evidence::{
    Digest,
    entry::Entry,
    merkle::{Head, TILE, leaf_hash, root_of},
};

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Piece {
    Leaf(String),
    /// Its size is a power of two, and divides the number of leaves before it.
    Subtree(Head),
}

/// A trail's tree, as far as it has been read.
#[derive(Clone, Default)]
pub(super) struct Sparse {
    /// The root of each full tile.
    pub tiles: Vec<Digest>,
    /// Those of some tiles, and all after the last.
    pub leaves: BTreeMap<u64, String>,
}

impl Sparse {
    pub fn of(entries: &[Entry]) -> Self {
        let tiles = entries.chunks_exact(TILE as usize).map(crate::log::root_of).collect();
        Self { tiles, leaves: (0..).zip(entries.iter().map(|it| it.leaf.clone())).collect() }
    }

    fn subtree(&self, first: u64, size: u64) -> Option<Piece> {
        let root = if size < TILE {
            let hashes = (first..first + size).map(|index| self.leaves.get(&index).map(leaf_hash));
            root_of(&hashes.collect::<Option<Vec<_>>>()?)
        } else {
            root_of(self.tiles.get((first / TILE) as usize..((first + size) / TILE) as usize)?)
        };
        Some(Piece::Subtree(Head { size, root }))
    }

    /// The first `size` leaves, of which only those `shown` are spelled out. No subtree lies across one of `cuts`, so
    /// the root at each of those sizes follows too. They end early where a leaf is lost.
    pub fn pieces(&self, size: u64, shown: &BTreeSet<u64>, cuts: &BTreeSet<u64>) -> Vec<Piece> {
        let (mut pieces, mut at) = (Vec::new(), 0);
        while at < size {
            let (piece, width) = if shown.contains(&at) {
                (self.leaves.get(&at).cloned().map(Piece::Leaf), 1)
            } else {
                let next = [shown, cuts].into_iter().filter_map(|it| it.range(at + 1..).next().copied());
                let width = 1_u64 << (next.fold(size, u64::min) - at).ilog2().min(at.trailing_zeros());
                (self.subtree(at, width), width)
            };
            let Some(piece) = piece else { break };
            pieces.push(piece);
            at += width;
        }
        pieces
    }
}
