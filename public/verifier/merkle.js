// RFC 6962 trees. A leaf's hash is SHA-256(0x00 ‖ leaf), a node's SHA-256(0x01 ‖ left ‖ right).
//
// Proofs are checked by walking down from the root, as the RFC defines them. JavaScript's bit operators stop at
// 32 bits, so none is used on a size.

import { fromHex, sha256 } from "./bytes.js";

/** @typedef {{size: number, root: string}} Head A tree's size and root. */

/** @param {...(string | import("./bytes.js").Bytes)} leaf */
export function leafHash(...leaf) {
  return sha256(Uint8Array.of(0), ...leaf);
}

/**
 * @param {string} left
 * @param {string} right
 */
export function nodeHash(left, right) {
  return sha256(Uint8Array.of(1), fromHex(left), fromHex(right));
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
 * @param {string[]} hashes The hashes of all leaves.
 * @returns {Promise<string>}
 */
export async function rootOf(hashes) {
  if (hashes.length <= 1) return hashes[0] ?? sha256();
  const split = leftSize(hashes.length);
  const [left, right] = await Promise.all([rootOf(hashes.slice(0, split)), rootOf(hashes.slice(split))]);
  return nodeHash(left, right);
}

/**
 * Whether the tree over these leaves began as `head`.
 * @param {Head} head
 * @param {string[]} hashes
 */
export async function isPrefixOf(head, hashes) {
  return head.size <= hashes.length && (await rootOf(hashes.slice(0, head.size))) === head.root;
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
