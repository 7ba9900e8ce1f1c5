//! RFC 6962 trees. A leaf's hash is `SHA-256(0x00 ‖ leaf)`, a node's `SHA-256(0x01 ‖ left ‖ right)`.
//!
//! ```
//! use tickmark_evidence::merkle::{Tree, leaf_hash, verify_inclusion_proof};
//!
//! let mut tree = Tree::default();
//! ["a", "b", "c"].iter().for_each(|leaf| tree.push(leaf_hash(leaf)));
//! let proof = tree.inclusion_proof(1, &|_| None).unwrap();
//! assert!(verify_inclusion_proof(&proof, tree.head(), 1, leaf_hash("b")));
//! ```

use serde::{Deserialize, Serialize};
use tlog_tiles::{Hash, HashReader};

use crate::{Digest, canonical::MAX_SAFE_INTEGER};

const TILE_HEIGHT: u8 = 8;
/// Entries in a tile: few enough to read for one proof, many enough that seven hourly years are 240 reads.
pub const TILE: u64 = 1 << TILE_HEIGHT;

/// A tree's size and root.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub size: u64,
    pub root: Digest,
}

impl Head {
    pub fn of(leaf_hashes: &[Digest]) -> Self {
        Self { size: leaf_hashes.len() as u64, root: root_of(leaf_hashes) }
    }

    /// Whether the tree over `leaf_hashes` began as this one.
    pub fn is_prefix_of(self, leaf_hashes: &[Digest]) -> bool {
        leaf_hashes.get(..self.size as usize).is_some_and(|prefix| Self::of(prefix) == self)
    }
}

pub fn leaf_hash(leaf: impl AsRef<[u8]>) -> Digest {
    Digest::of_parts(&[&[0], leaf.as_ref()])
}

pub fn node_hash(left: Digest, right: Digest) -> Digest {
    Digest::of_parts(&[&[1], &left.0, &right.0])
}

pub fn root_of(hashes: &[Digest]) -> Digest {
    match hashes {
        [] => Digest::of([]),
        [only] => *only,
        _ => {
            let (left, right) = hashes.split_at(hashes.len().next_power_of_two() / 2);
            node_hash(root_of(left), root_of(right))
        }
    }
}

/// Gives the leaf hashes of a full tile.
pub type TileHashes<'a> = &'a dyn Fn(u64) -> Option<Vec<Digest>>;

/// A growing tree, held as the roots of its full tiles and the leaf hashes after them.
#[derive(Debug, Clone, Default)]
pub struct Tree {
    tiles: Vec<Digest>,
    tail: Vec<Digest>,
    /// The right edge: one root for each bit that is set in the size.
    edge: Vec<Digest>,
}

impl Tree {
    pub fn from_parts(tiles: &[Digest], tail: &[Digest]) -> Self {
        let mut tree = Self::default();
        for root in tiles {
            tree.merge(*root, tree.tiles.len() as u64);
            tree.tiles.push(*root);
        }
        tail.iter().for_each(|hash| tree.push(*hash));
        tree
    }

    pub fn tiles(&self) -> &[Digest] {
        &self.tiles
    }

    pub fn tail(&self) -> &[Digest] {
        &self.tail
    }

    pub fn size(&self) -> u64 {
        self.tiles.len() as u64 * TILE + self.tail.len() as u64
    }

    pub fn head(&self) -> Head {
        let root = self.edge.iter().rev().copied().reduce(|right, left| node_hash(left, right));
        Head { size: self.size(), root: root.unwrap_or_else(|| root_of(&[])) }
    }

    pub fn push(&mut self, leaf_hash: Digest) {
        self.merge(leaf_hash, self.size());
        self.tail.push(leaf_hash);
        if self.tail.len() as u64 == TILE {
            self.tiles.push(root_of(&std::mem::take(&mut self.tail)));
        }
    }

    fn merge(&mut self, hash: Digest, equals_before: u64) {
        let keep = self.edge.len().saturating_sub(equals_before.trailing_ones() as usize);
        let merged = self.edge.drain(keep..).rev().fold(hash, |right, left| node_hash(left, right));
        self.edge.push(merged);
    }

    /// `None` if the index is outside the tree, or a tile that the proof needs cannot be read.
    pub fn inclusion_proof(&self, index: u64, tile: TileHashes) -> Option<Vec<Digest>> {
        tlog_tiles::prove_record(self.size(), index, &Subtrees(self, tile)).ok().map(digests)
    }

    pub fn consistency_proof(&self, old_size: u64, tile: TileHashes) -> Option<Vec<Digest>> {
        tlog_tiles::prove_tree(self.size(), old_size, &Subtrees(self, tile)).ok().map(digests)
    }
}

struct Subtrees<'a>(&'a Tree, TileHashes<'a>);

impl HashReader for Subtrees<'_> {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        let Self(tree, read_tile) = self;
        let mut loaded: Option<(u64, Vec<Digest>)> = None;
        let mut subtree = |level: u8, n: u64| {
            let part = |hashes: &[Digest], first: u64, height: u8| {
                hashes.get(first as usize..(first + (1 << height)) as usize).map(root_of)
            };
            let (tile, within) = ((n << level) / TILE, (n << level) % TILE);
            if level >= TILE_HEIGHT {
                return part(&tree.tiles, tile, level - TILE_HEIGHT);
            }
            if tile == tree.tiles.len() as u64 {
                return part(&tree.tail, within, level);
            }
            if loaded.as_ref().is_none_or(|(number, _)| *number != tile) {
                loaded = Some((tile, read_tile(tile)?));
            }
            part(&loaded.as_ref()?.1, within, level)
        };
        let positions = indexes.iter().map(|index| tlog_tiles::split_stored_hash_index(*index));
        let hashes = positions.map(|(level, n)| subtree(level, n).map(|digest| Hash(digest.0)));
        hashes.collect::<Option<_>>().ok_or(tlog_tiles::Error::IndexesNotInTree)
    }
}

fn digests(hashes: Vec<Hash>) -> Vec<Digest> {
    hashes.into_iter().map(|hash| Digest(hash.0)).collect()
}

fn hashes(digests: &[Digest]) -> Vec<Hash> {
    digests.iter().map(|digest| Hash(digest.0)).collect()
}

#[must_use]
pub fn verify_inclusion_proof(proof: &[Digest], head: Head, index: u64, leaf_hash: Digest) -> bool {
    head.size <= MAX_SAFE_INTEGER
        && tlog_tiles::check_record(&hashes(proof), head.size, Hash(head.root.0), index, Hash(leaf_hash.0)).is_ok()
}

#[must_use]
pub fn verify_consistency_proof(proof: &[Digest], old: Head, new: Head) -> bool {
    new.size <= MAX_SAFE_INTEGER
        && tlog_tiles::check_tree(&hashes(proof), new.size, Hash(new.root.0), old.size, Hash(old.root.0)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proofs_hold_across_tile_boundaries() {
        let all: Vec<_> = (0..1100_u32).map(|n| leaf_hash(n.to_be_bytes())).collect();
        let tile = |n: u64| Some(all[(n * TILE) as usize..][..TILE as usize].to_vec());
        let mut grown = Tree::default();
        for size in 1..=all.len() {
            grown.push(all[size - 1]);
            if ![1, 2, 7, 255, 256, 257, 512, 768, 1024, 1100].contains(&size) {
                continue;
            }
            let (tree, head) = (Tree::from_parts(grown.tiles(), grown.tail()), Head::of(&all[..size]));
            assert_eq!((grown.head(), tree.head()), (head, head));
            for at in (0..size).step_by(51).chain([size - 1]) {
                let proof = tree.inclusion_proof(at as u64, &tile).unwrap();
                assert!(verify_inclusion_proof(&proof, head, at as u64, all[at]));
                assert!(!verify_inclusion_proof(&proof, head, at as u64, leaf_hash("other")));
                let proof = tree.consistency_proof(at as u64 + 1, &tile).unwrap();
                assert!(verify_consistency_proof(&proof, Head::of(&all[..=at]), head));
            }
        }
    }
}
