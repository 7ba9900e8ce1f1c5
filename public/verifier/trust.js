// The steps that every proof starts with: from the key that the reader trusts to one log's checkpoint.

import { verifyAnchor } from "./anchor.js";
import { verifyHeld } from "./history.js";
import { anyObject } from "./shape.js";
import { demand } from "./verdict.js";

/**
 * What the reader brings. It must be read before the proof is asked for, or a newer checkpoint from another tab
 * would make an honest reply look old.
 * @typedef {object} Trust
 * @property {string | null} pin The first key's fingerprint, obtained another way.
 * @property {import("./history.js").Held[]} held
 */

/**
 * Whether the reader pinned this catalog's first key. Fails if they pinned another.
 * @param {import("./catalog.js").Catalog} catalog
 * @param {string | null} pin
 */
export function verifyPin(catalog, pin) {
  demand(pin === null || pin === catalog.keys[0].logs.fingerprint, "the archive's key is not the one that you pinned");
  return pin !== null;
}

/**
 * @param {import("./steps.js").Steps} steps
 * @param {Promise<{reply: unknown, trust: Trust}>} asked The server's reply, which holds an `anchor`.
 * @param {string} name The log that was asked for.
 */
export async function checkLog(steps, asked, name) {
  const anchored = await steps.run("signature", "The control's log is signed", name, async (_, step) => {
    const { reply, trust } = await asked;
    const proof = anyObject(reply, "the proof");
    const log = await verifyAnchor(proof.anchor, name);
    step.note = "the signature is good, and the log holds all that the company-wide catalog last recorded of it";
    step.details.push(["Log's checkpoint", log.checkpoint.note], ["Catalog's checkpoint", log.catalog.checkpoint.note]);
    return { proof, trust, log };
  });

  await steps.run("key", "The signing key is the company's", anchored, ({ trust, log: { catalog } }, step) => {
    step.details.push(["Archive's first key", catalog.keys[0].logs.fingerprint]);
    if (trust.pin) step.details.push(["Key that you pinned", trust.pin]);
    if (verifyPin(catalog, trust.pin)) {
      const rotated = catalog.keys.length > 1;
      step.note = rotated ? "it is the key that you pinned, or one that it handed over to" : "it is the key that you pinned";
    } else {
      step.state = "unpinned";
      step.note = "so far you have only this portal's word for that";
    }
  });

  const extended = await steps.run("history", "No history was rewritten", anchored, async ({ trust, log }, step) => {
    const compared = [];
    for (const held of trust.held) {
      const label = held.fingerprint ? "Seen earlier" : "Pasted";
      const shown = step.details.push([label, held.checkpoint.note]);
      if (await verifyHeld(held, log.catalog, log)) compared.push(held);
      else step.details.length = shown - 1;
    }
    const sources = new Set(compared.map((it) => (it.fingerprint ? "this browser saw earlier" : "you pasted")));
    if (sources.size > 0) {
      step.note = `the archive still holds everything in the checkpoints that ${[...sources].join(" and that ")}`;
    } else {
      step.claim = "Nothing contradicts an earlier checkpoint";
      step.note = "this browser holds none yet, so it cannot tell what happened before today";
    }
    return compared;
  });

  return anchored && { ...anchored, extended };
}
