// The heads tree: one root that commits to every log's size and root.
//
// It is a sparse binary tree of depth 64. A log's place is the first 8 bytes of the SHA-256 of its name, so no log can
// be in it twice, and a log's absence can be proven too.

import { DIGEST_BYTES, digestOf, fromHex, sha256, toHex } from "./bytes.js";
import { NODE, leafHash } from "./merkle.js";
import { aCount, aDigest, aText, listOf, objectOf, orNull } from "./shape.js";

const HEADS_DEPTH = 64;
const EMPTY_SUBTREE = new Uint8Array(DIGEST_BYTES);

/** @type {(hash: import("./bytes.js").Bytes) => boolean} */
const isEmpty = (hash) => hash.every((byte) => byte === 0);

export const aHeadOpening = objectOf({
  /** `null` if the log did not exist. */
  pinned: orNull(objectOf({ log: aText, size: aCount, root: aDigest, salt: aDigest })),
  /** From the root down. Those left off at the end are empty. */
  siblings: listOf(aDigest),
});

/**
 * Whether the tree with this root holds, at the log's place, what the opening says.
 * @param {ReturnType<typeof aHeadOpening>} opening
 * @param {string} log
 * @param {string} root
 */
export async function verifyHeadOpening({ pinned, siblings }, log, root) {
  if (pinned && pinned.log !== log) return false;
  const place = fromHex(await sha256(log));
  // A proof has thousands of these steps, so they stay in bytes.
  let hash = pinned ? fromHex(await leafHash(fromHex(pinned.salt), `${log}\n${pinned.size}\n${pinned.root}\n`)) : EMPTY_SUBTREE;
  for (let depth = HEADS_DEPTH - 1; depth >= 0; depth--) {
    const sibling = depth < siblings.length ? fromHex(siblings[depth]) : EMPTY_SUBTREE;
    if (isEmpty(hash) && isEmpty(sibling)) continue;
    const goesRight = (place[depth >> 3] >> (7 - (depth % 8))) & 1;
    hash = new Uint8Array(await digestOf(goesRight ? [NODE, sibling, hash] : [NODE, hash, sibling]));
  }
  return toHex(hash) === root;
}
