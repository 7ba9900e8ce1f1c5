// The heads tree: one root that commits to every log's size and root.
//
// It is a sparse binary tree of depth 64. A log's place is the first 8 bytes of the SHA-256 of its name, so no log can
// be in it twice, and a log's absence can be proven too.

import { fromHex, sha256 } from "./bytes.js";
import { leafHash, nodeHash } from "./merkle.js";
import { aCount, aDigest, aText, listOf, objectOf, orNull } from "./shape.js";

const HEADS_DEPTH = 64;
const EMPTY_SUBTREE = "0".repeat(64);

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
  let hash = pinned ? await leafHash(fromHex(pinned.salt), `${log}\n${pinned.size}\n${pinned.root}\n`) : EMPTY_SUBTREE;
  for (let depth = HEADS_DEPTH - 1; depth >= 0; depth--) {
    const sibling = siblings[depth] ?? EMPTY_SUBTREE;
    if (hash === EMPTY_SUBTREE && sibling === EMPTY_SUBTREE) continue;
    const goesRight = (place[depth >> 3] >> (7 - (depth % 8))) & 1;
    hash = await (goesRight ? nodeHash(sibling, hash) : nodeHash(hash, sibling));
  }
  return hash === root;
}
