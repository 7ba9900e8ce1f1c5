// The steps that every proof starts with: from the key that the reader trusts to one log's checkpoint.

import { verifyAnchor } from "./anchor.js";
import { isUnderKey } from "./catalog.js";
import { verifyHeld } from "./history.js";
import { misnamed, pinnedNames } from "./policy.js";
import { anyObject } from "./shape.js";
import { demand } from "./verdict.js";

/**
 * What the reader brings. It must be read before the proof is asked for, or a newer checkpoint from another tab
 * would make an honest reply look old.
 * @typedef {object} Trust
 * @property {string | null} pin A log key's fingerprint, obtained another way.
 * @property {import("./history.js").Held[]} held
 * @property {import("./policy.js").Policy | null} [witnesses]
 * @property {string[]} [archives] The archive must have one of these names, if there are any.
 */

/**
 * Whether the reader pinned one of this catalog's log keys. Fails if they pinned another, or another name.
 * @param {import("./catalog.js").Catalog} catalog
 * @param {Trust} trust
 */
export function verifyPin(catalog, trust) {
  const [{ pin }, otherName] = [trust, misnamed(catalog.archive, trust)];
  demand(pin === null || isUnderKey(catalog, pin), "the archive's key is not the one that you pinned");
  demand(otherName === null, otherName ?? "");
  return pin !== null;
}

/**
 * @param {import("./steps.js").Steps} steps
 * @param {Promise<{reply: unknown, trust: Trust}>} asked The server's reply, which holds an `anchor`.
 * @param {string} name The log that was asked for.
 */
export async function checkLog(steps, asked, name) {
  const anchored = await steps.run("signature", "Is the control's log signed?", name, async (_, step) => {
    const { reply, trust } = await asked;
    const proof = anyObject(reply, "the proof");
    const log = await verifyAnchor(proof.anchor, name);
    step.note = "yes, and it holds all that the company-wide catalog last recorded of it";
    step.details.push(["Log's checkpoint", log.checkpoint.note], ["Catalog's checkpoint", log.catalog.checkpoint.note]);
    return { proof, trust, log };
  });

  const extended = await checkKeyAndHistory(steps, anchored && { ...anchored, catalog: anchored.log.catalog });
  return anchored && { ...anchored, extended };
}

/**
 * Gives the held checkpoints that are now known to be extended.
 * @param {import("./steps.js").Steps} steps
 * @param {{trust: Trust, catalog: import("./catalog.js").Catalog, log: import("./anchor.js").AnchoredLog | null} | undefined} anchored
 */
export async function checkKeyAndHistory(steps, anchored) {
  await steps.run("key", "Is the signing key the company's?", anchored, ({ trust, catalog }, step) => {
    step.details.push(["Archive's first key", catalog.keys[0].logs.fingerprint]);
    if (trust.pin) step.details.push(["Key that you pinned", trust.pin]);
    for (const name of pinnedNames(trust)) step.details.push(["Name that you pinned", name]);
    if (verifyPin(catalog, trust)) {
      step.note = `yes, it is the key that you pinned${catalog.keys.length > 1 ? ", or one that it took over from or handed over to" : ""}`;
    } else {
      step.state = "unpinned";
      step.note = "so far you have only this portal's word for that";
    }
  });

  const question = "Does it agree with earlier checkpoints?";
  return steps.run("history", question, anchored, async ({ trust, catalog, log }, step) => {
    const compared = [];
    for (const held of trust.held) {
      // Listed first, so that one which fails is shown.
      step.details.push([held.fingerprint ? "Seen earlier" : "Pasted", held.checkpoint.note]);
      if (await verifyHeld(held, catalog, log)) compared.push(held);
      else step.details.pop();
    }
    const sources = new Set(compared.map((it) => (it.fingerprint ? "this browser saw earlier" : "you pasted")));
    step.idle = compared.length === 0;
    step.note = step.idle
      ? "this browser holds none yet; it will remember today's"
      : `yes, it has only grown since those that ${[...sources].join(" and that ")}`;
    return compared;
  });
}
