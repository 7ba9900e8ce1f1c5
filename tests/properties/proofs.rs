//! Proofs: both verifiers take every true one, and refuse every altered one.

use proptest::{prelude::*, sample::select};
use serde_json::json;
use tickmark_evidence::{
    Digest,
    canonical::MAX_SAFE_INTEGER,
    merkle::{Head, TILE, Tree, leaf_hash, node_hash, verify_consistency_proof, verify_inclusion_proof},
};

use super::{Twin, cases};

/// That the leaf `at`, or the older tree of size `at`, has `hash` and lies within `head`.
#[derive(Debug, Clone)]
struct Claim {
    is_of_leaf: bool,
    proof: Vec<Digest>,
    head: Head,
    at: u64,
    hash: Digest,
}

impl Claim {
    /// Rust's answer, which is expected of the twin too.
    fn holds(&self, twin: &mut Twin) -> bool {
        let Self { proof, head, at, hash, .. } = self;
        let older = Head { size: *at, root: *hash };
        let (function, given, holds) = match self.is_of_leaf {
            true => ("inclusion", json!([proof, head, at, hash]), verify_inclusion_proof(proof, *head, *at, *hash)),
            false => ("consistency", json!([proof, older, head]), verify_consistency_proof(proof, older, *head)),
        };
        twin.expect(function, given, holds.into());
        holds
    }

    fn try_with_alterations(&self, dice: usize, twin: &mut Twin) {
        assert!(self.holds(twin), "{self:?}");
        let flip = |digest: &mut Digest| digest.0[dice % 32] ^= 1 << (dice / 32 % 8);
        let (length, place) = (self.proof.len(), dice % self.proof.len().max(1));
        // Each with the number of hashes that it needs.
        type Alteration<'a, T> = (usize, &'a dyn Fn(&mut T));
        let alterations: [Alteration<Self>; _] = [
            (0, &|it| flip(&mut it.hash)),
            (0, &|it| flip(&mut it.head.root)),
            (0, &|it| it.proof.insert(dice % (length + 1), it.hash)),
            (0, &|it| it.at = it.head.size + u64::from(!it.is_of_leaf)),
            (0, &|it| it.head.size = 0),
            (0, &|it| it.head.size += MAX_SAFE_INTEGER),
            (0, &|it| it.at = if it.is_of_leaf { it.at ^ 1 } else { 0 }),
            (1, &|it| flip(&mut it.proof[place])),
            (1, &|it| _ = it.proof.remove(place)),
            (1, &|it| it.proof.clear()),
            (2, &|it| it.proof.swap(place, (place + 1) % length)),
        ];
        for (number, (_, alter)) in alterations.iter().enumerate().filter(|(_, (needs, _))| *needs <= length) {
            let mut altered = self.clone();
            alter(&mut altered);
            assert!(!altered.holds(twin), "alteration {number} of {self:?}");
        }
        // A path may fit trees of several sizes, which is why a checkpoint signs the size. The two must only agree.
        for by in [-1, 1, 1 << 32] {
            let size = self.head.size.saturating_add_signed(by);
            Self { head: Head { size, ..self.head }, ..self.clone() }.holds(twin);
            Self { at: self.at.saturating_add_signed(by), ..self.clone() }.holds(twin);
        }
    }
}

/// Up to `2^bits`, and often next to a power of two.
fn size(bits: u32) -> BoxedStrategy<u64> {
    let near = (0..bits, -1..=1_i64).prop_map(|(power, by)| (1_u64 << power).saturating_add_signed(by).max(1));
    prop_oneof![near, 1..1_u64 << bits].boxed()
}

fn place_in(size: u64) -> BoxedStrategy<u64> {
    prop_oneof![1 => select(vec![0, size - 1, (size.next_power_of_two() / 2).saturating_sub(1)]), 2 => 0..size].boxed()
}

fn places(bits: u32) -> BoxedStrategy<(u64, u64, usize)> {
    size(bits).prop_flat_map(|size| (Just(size), place_in(size), 0..1_usize << 16)).boxed()
}

#[test]
fn a_trees_proofs_hold_and_altered_ones_do_not() {
    let leaves = Vec::from_iter((0..8 * TILE).map(|n| leaf_hash(n.to_string())));
    let tile = |n: u64| Some(leaves[(n * TILE) as usize..][..TILE as usize].to_vec());
    let mut twin = Twin::default();
    for (size, at, dice) in cases(60, places(11)) {
        let (own, mut grown) = (&leaves[..size as usize], Tree::default());
        own.iter().for_each(|leaf| grown.push(*leaf));
        let (tree, head) = (Tree::from_parts(grown.tiles(), grown.tail()), Head::of(own));
        assert_eq!([grown.head(), tree.head()], [head; 2]);
        if size <= 2 * TILE {
            twin.expect("root", json!(own), json!(head.root));
        }
        let (proof, hash) = (tree.inclusion_proof(at, &tile).unwrap(), own[at as usize]);
        Claim { is_of_leaf: true, proof, head, at, hash }.try_with_alterations(dice, &mut twin);
        let (proof, hash) = (tree.consistency_proof(at + 1, &tile).unwrap(), Head::of(&own[..=at as usize]).root);
        Claim { is_of_leaf: false, proof, head, at: at + 1, hash }.try_with_alterations(dice, &mut twin);
    }
    twin.agrees();
}

/// Makes up the path to a leaf of a tree that is too large to build, and gives its root.
fn made_up(at: u64, size: u64, leaf: Digest, proof: &mut Vec<Digest>) -> Digest {
    if size == 1 {
        return leaf;
    }
    let (left, sibling) = (size.next_power_of_two() / 2, Digest::of(size.to_string()));
    let root = match at < left {
        true => node_hash(made_up(at, left, leaf, proof), sibling),
        false => node_hash(sibling, made_up(at - left, size - left, leaf, proof)),
    };
    proof.push(sibling);
    root
}

/// JavaScript's bit operators stop at 32 bits.
#[test]
fn so_it_is_in_trees_of_any_size() {
    let mut twin = Twin::default();
    for (size, at, dice) in cases(40, places(53)) {
        let (hash, mut proof) = (leaf_hash("leaf"), Vec::new());
        let head = Head { size, root: made_up(at, size, hash, &mut proof) };
        Claim { is_of_leaf: true, proof, head, at, hash }.try_with_alterations(dice, &mut twin);
    }
    twin.agrees();
}
