// Whether today's archive extends checkpoints from before. Whoever holds the keys can sign any history, and only
// this shows that they rewrote one.

import { pinnedHead } from "./anchor.js";
import { signerOf } from "./catalog.js";
import { isPrefixOf, sameHead, verifyConsistencyProof } from "./merkle.js";
import { Doubt, about, demand } from "./verdict.js";

/**
 * A checkpoint that the reader holds.
 * @typedef {object} Held
 * @property {import("./checkpoint.js").Checkpoint} checkpoint
 * @property {string | null} fingerprint The first key under which the reader verified it; `null` if it was pasted.
 */

/**
 * The log that a checkpoint's origin names; `null` if it names none.
 * @param {import("./checkpoint.js").Checkpoint} checkpoint
 */
export function logOf({ origin }) {
  return /^tickmark\/[^/]+\/(catalog|grants|direct|(?:control|trail)\/[a-z0-9._-]+)$/.exec(origin)?.[1] ?? null;
}

/**
 * The sizes of one log's held checkpoints, from which the server must prove that it only grew.
 * @param {Held[]} held
 * @param {string} log
 */
export function heldSizes(held, log) {
  return [...new Set(held.filter((it) => logOf(it.checkpoint) === log).map((it) => it.checkpoint.head.size))];
}

/**
 * Checks one held checkpoint against the catalog, and against a log if one is given.
 * @param {Held} held
 * @param {import("./catalog.js").Catalog} catalog
 * @param {import("./anchor.js").AnchoredLog | null} log
 * @param {string[]} [hashes] Of all the log's leaves, which need no consistency proof.
 * @returns {Promise<boolean>} Whether it is of the catalog or of that log, and so is now known to be extended.
 */
export function verifyHeld({ checkpoint, fingerprint }, catalog, log, hashes) {
  const { origin, head } = checkpoint;
  const whose = fingerprint ? "a checkpoint that this browser saw earlier" : "a checkpoint that you pasted";
  return about(whose, async () => {
    const name = logOf(checkpoint);
    const isOurs = name !== null && origin === `${catalog.archive}/${name}`;
    demand(isOurs, `it is of ${origin}, but the portal now shows the archive ${catalog.archive}`);
    if (fingerprint) {
      demand(fingerprint === catalog.keys[0].logs.fingerprint, "the archive had another first key then");
    } else {
      await signerOf(catalog, name, checkpoint).catch((error) => {
        if (!(error instanceof Doubt && error.state === "failed")) throw error;
        throw new Doubt("failed", "no key of this archive signed it; it was miscopied, or the keys were replaced");
      });
    }

    const now = name === "catalog" ? catalog.checkpoint.head : name === log?.name ? log.checkpoint.head : null;
    if (now === null) return false;
    const what = name === "catalog" ? "the catalog" : "the log";
    demand(head.size <= now.size, `${what} had ${head.size} entries then, but the portal now shows only ${now.size}`);
    const rewritten = `${what} no longer starts with the ${head.size} entries that it had then`;
    if (name === "catalog") {
      demand(await isPrefixOf(head, catalog.hashes), rewritten);
      if (log) await pinnedHead(log, head.size);
    } else if (!sameHead(head, now)) {
      demand(await (hashes ? isPrefixOf(head, hashes) : verifyConsistencyProof(log?.since.get(head.size) ?? [], head, now)), rewritten);
    }
    return true;
  });
}
