// Log entries. The tree holds an entry's leaf, which shows its kind and times and hides its body:
//
//     {"digest":"<SHA-256(salt ‖ body)>","from":"…","kind":"run","sealed_at":"…","to":"…","v":1}
//
// Both arrive as strings, so the verifier hashes what it was given and never serializes anything.

import { fromHex, sha256 } from "./bytes.js";
import { leafHashes, rootOf, sameHead } from "./merkle.js";
import { aCount, aDigest, aText, aTime, anyObject, byNumber, listOf, objectOf, optional, orNull, readJson } from "./shape.js";
import { Doubt, demand } from "./verdict.js";

const FORMAT = 1;

const aLeaf = objectOf({
  v: aCount,
  kind: aText,
  from: optional(aTime),
  to: optional(aTime),
  sealed_at: aTime,
  digest: aDigest,
});

export const anOpening = objectOf({ salt: aDigest, body: aText });

/** Every leaf of a log (`null` where the archive has lost it), and the entries that are opened to the reader. */
export const someLeaves = objectOf({ leaves: listOf(orNull(aText)), opened: byNumber(anOpening) });

/** @typedef {ReturnType<typeof aLeaf>} Leaf */
/** @typedef {ReturnType<typeof anOpening>} Opening */
/** @typedef {ReturnType<typeof someLeaves>} Leaves */

/**
 * What an entry of one kind holds.
 * @template T
 * @typedef {object} Kind
 * @property {string} name
 * @property {import("./shape.js").Shape<T>} shape
 * @property {(body: T) => [string, string]} [interval] The first and last time that it concerns; without it, all.
 */

/**
 * A body with its place in a log.
 * @template T
 * @typedef {{index: number, sealedAt: string, body: T}} Sealed
 */

/**
 * Call this only once the leaf is known to be in its log, or a forger could pass damage off as a newer format.
 * @param {string} text
 */
export function readLeaf(text) {
  const leaf = readJson(text, anyObject, "its leaf");
  const v = aCount(leaf.v, "its leaf.v");
  if (v > FORMAT) throw new Doubt("unchecked", `it is of format ${v}; use a newer release`);
  demand(v === FORMAT, "its leaf is malformed");
  return aLeaf(leaf, "its leaf");
}

/**
 * The body, if it is the one that the leaf commits to and lies within the leaf's interval.
 * @template T
 * @param {Kind<T>} kind
 * @param {Leaf} leaf
 * @param {Opening | undefined} opening
 */
export async function openEntry(kind, leaf, opening) {
  demand(leaf.kind === kind.name, `it is not a "${kind.name}" entry`);
  demand(opening !== undefined, "it was withheld");
  demand((await sha256(fromHex(opening.salt), opening.body)) === leaf.digest, "its contents are not what was sealed");
  const body = readJson(opening.body, kind.shape, kind.name);
  const [from, to] = kind.interval?.(body) ?? [null, null];
  demand(from === leaf.from && to === leaf.to, "its contents concern another time than its leaf shows");
  return body;
}

/**
 * The leaves and their hashes, if they are the whole of the tree with this head.
 * @param {Leaves} given
 * @param {import("./merkle.js").Head} head
 */
export async function verifyLeaves({ leaves }, head) {
  demand(leaves.every((leaf) => leaf !== null), `entry ${leaves.indexOf(null)} is missing`);
  const hashes = await leafHashes(leaves);
  const rebuilt = { size: hashes.length, root: await rootOf(hashes) };
  demand(sameHead(rebuilt, head), "its entries do not add up to its checkpoint");
  return { texts: leaves, hashes };
}
