// RFC 6962 trees. A leaf's hash is SHA-256(0x00 ‖ leaf), a node's SHA-256(0x01 ‖ left ‖ right).
//
// Proofs are checked by walking down from the root, as the RFC defines them. JavaScript's bit operators stop at
// 32 bits, so none is used on a size.

import { DIGEST_BYTES, fromHex, sha256, sha256OfEach, toHex, utf8Into } from "./bytes.js";
import { demand } from "./verdict.js";

/** @typedef {{size: number, root: string}} Head A tree's size and root. */
/** @typedef {import("./bytes.js").Bytes} Bytes */

/** @type {WeakMap<readonly string[], Bytes[]>} */
const LEVELS = new WeakMap();

const LEAF = Uint8Array.of(0);
export const NODE = Uint8Array.of(1);

/** @param {...(string | Bytes)} leaf */
export function leafHash(...leaf) {
  return sha256(LEAF, ...leaf);
}

/**
 * @param {string} left
 * @param {string} right
 */
export function nodeHash(left, right) {
  return sha256(NODE, fromHex(left), fromHex(right));
}

/**
 * How many of a tree's leaves lie in its left half: the largest power of two below its size.
 * @param {number} size
 */
function leftSize(size) {
  let left = 1;
  while (left * 2 < size) left *= 2;
  return left;
}

/**
 * @param {Bytes} digests
 * @param {number} index
 */
function hexAt(digests, index) {
  return toHex(digests.subarray(index * DIGEST_BYTES, (index + 1) * DIGEST_BYTES));
}

/**
 * The roots of all whole subtrees: for each height from the leaves up, their digests end to end.
 * @param {Bytes} hashes
 */
async function levelsOver(hashes) {
  const [levels, node, pair] = [[hashes], new Uint8Array(1 + 2 * DIGEST_BYTES), 2 * DIGEST_BYTES];
  node[0] = 1;
  while (levels[levels.length - 1].length >= pair) {
    const below = levels[levels.length - 1];
    const nodeAt = (/** @type {number} */ index) => {
      node.set(below.subarray(index * pair, (index + 1) * pair), 1);
      return node;
    };
    levels.push(await sha256OfEach(Math.floor(below.length / pair), nodeAt));
  }
  return levels;
}

/**
 * The hashes of all leaves. The list is frozen and its tree is kept, so any earlier root then takes only a few hashes.
 * @param {string[]} leaves
 */
export async function leafHashes(leaves) {
  const message = new Uint8Array(1 + 3 * leaves.reduce((most, leaf) => Math.max(most, leaf.length), 0));
  const text = message.subarray(1);
  const digests = await sha256OfEach(leaves.length, (index) => message.subarray(0, 1 + utf8Into(leaves[index], text)));
  const hashes = leaves.map((_, index) => hexAt(digests, index));
  LEVELS.set(Object.freeze(hashes), await levelsOver(digests));
  return hashes;
}

/**
 * The root over the first `size` of the leaves with these hashes.
 * @param {string[]} hashes
 */
export async function rootOf(hashes, size = hashes.length) {
  const levels = LEVELS.get(hashes);
  demand(size <= hashes.length && wellFormed([size], levels ? [] : hashes), "a digest is malformed");
  let [root, count] = [/** @type {string | null} */ (null), size];
  // The tree is one whole subtree for each binary 1 of its size, and the lowest lies furthest right.
  for (const level of levels ?? (await levelsOver(fromHex(hashes.slice(0, size).join(""))))) {
    if (count % 2 === 1) root = root === null ? hexAt(level, count - 1) : await nodeHash(hexAt(level, count - 1), root);
    count = Math.floor(count / 2);
  }
  return root ?? sha256();
}

/**
 * Whether the tree over these leaves began as `head`.
 * @param {Head} head
 * @param {string[]} hashes
 */
export async function isPrefixOf(head, hashes) {
  return head.size <= hashes.length && (await rootOf(hashes, head.size)) === head.root;
}

/**
 * @param {Head} one
 * @param {Head | null} other
 */
export function sameHead(one, other) {
  return one.size === other?.size && one.root === other.root;
}

/**
 * @param {number[]} numbers
 * @param {string[]} digests
 */
function wellFormed(numbers, digests) {
  return numbers.every((n) => Number.isSafeInteger(n) && n >= 0) && digests.every((it) => /^[0-9a-f]{64}$/.test(it));
}

/**
 * Whether the leaf with this hash is number `index` of the tree.
 * @param {string[]} proof Siblings from the leaf up.
 * @param {Head} head
 * @param {number} index
 * @param {string} hash
 */
export async function verifyInclusionProof(proof, head, index, hash) {
  if (!wellFormed([head.size, index], [...proof, hash]) || index >= head.size) return false;
  const siblings = [...proof];

  /** @type {(at: number, size: number) => Promise<string | null>} */
  const subtree = async (at, size) => {
    if (size === 1) return siblings.length === 0 ? hash : null;
    const [sibling, split] = [siblings.pop(), leftSize(size)];
    if (!sibling) return null;
    const ours = await (at < split ? subtree(at, split) : subtree(at - split, size - split));
    return ours && (at < split ? nodeHash(ours, sibling) : nodeHash(sibling, ours));
  };
  return (await subtree(index, head.size)) === head.root;
}

/**
 * Whether the newer tree holds all of the older one, unchanged and in order.
 * @param {string[]} proof
 * @param {Head} older
 * @param {Head} newer
 */
export async function verifyConsistencyProof(proof, older, newer) {
  if (!wellFormed([older.size, newer.size], proof)) return false;
  if (older.size === 0 || older.size > newer.size) return false;
  const hashes = [...proof];

  /**
   * The roots of one subtree as it was and as it is.
   * @type {(was: number, is: number, leftmost: boolean) => Promise<[string, string] | null>}
   */
  const subtree = async (was, is, leftmost) => {
    if (was === is) {
      const root = leftmost ? older.root : hashes.pop();
      return root && hashes.length === 0 ? [root, root] : null;
    }
    const [sibling, split] = [hashes.pop(), leftSize(is)];
    if (!sibling) return null;
    if (was <= split) {
      const left = await subtree(was, split, leftmost);
      return left && [left[0], await nodeHash(left[1], sibling)];
    }
    const right = await subtree(was - split, is - split, false);
    return right && [await nodeHash(sibling, right[0]), await nodeHash(sibling, right[1])];
  };
  const roots = await subtree(older.size, newer.size, true);
  return roots !== null && roots[0] === older.root && roots[1] === newer.root;
}

/**
 * A tree that is given as some of its leaves and, in place of the others, the heads of whole subtrees.
 * @param {(string | Head)[]} pieces In order.
 */
export async function sparseTree(pieces) {
  const [leaves, subtrees] = [/** @type {Map<number, string>} */ (new Map()), /** @type {Map<number, Head>} */ (new Map())];
  let size = 0;
  for (const piece of pieces) {
    if (typeof piece === "string") leaves.set(size, piece);
    else subtrees.set(size, piece);
    size += typeof piece === "string" ? 1 : piece.size;
  }
  const [hashes, places] = [await leafHashes([...leaves.values()]), new Map([...leaves.keys()].map((index, at) => [index, at]))];

  /** @type {(first: number, count: number) => Promise<string | null>} */
  const root = async (first, count) => {
    const [subtree, from, to] = [subtrees.get(first), places.get(first), places.get(first + count - 1)];
    if (subtree?.size === count) return subtree.root;
    if (from !== undefined && to === from + count - 1) return rootOf(hashes.slice(from, to + 1));
    if (count < 2) return null;
    const split = leftSize(count);
    const left = await root(first, split);
    const right = left && (await root(first + split, count - split));
    return left && right && nodeHash(left, right);
  };
  /** @type {(head: Head) => Promise<boolean>} Whether it began as this tree, and no subtree lies across its end. */
  const startsWith = async (head) => head.size <= size && (await root(0, head.size)) === head.root;
  return { size, leaves, startsWith };
}
