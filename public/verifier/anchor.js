// An anchor ties one log's checkpoint to the company's first key.

import { lastPin, signerOf, verifyCatalog } from "./catalog.js";
import { aCheckpoint } from "./checkpoint.js";
import { someLeaves } from "./entry.js";
import { aHeadOpening, verifyHeadOpening } from "./heads.js";
import { sameHead, verifyConsistencyProof } from "./merkle.js";
import { aDigest, byNumber, listOf, objectOf } from "./shape.js";
import { demand } from "./verdict.js";

/** @type {import("./shape.js").Shape<ReturnType<typeof aHeadOpening> & {consistency: string[]}>} */
const aPin = (value, where) => ({ ...aHeadOpening(value, where), ...objectOf({ consistency: listOf(aDigest) })(value, where) });

const anAnchor = objectOf({
  catalog_checkpoint: aCheckpoint,
  catalog: someLeaves,
  checkpoint: aCheckpoint,
  pins: byNumber(aPin),
  since: byNumber(listOf(aDigest)),
});

/**
 * A log whose checkpoint is validly signed and no older than the catalog's last heads.
 * @typedef {object} AnchoredLog
 * @property {string} name
 * @property {import("./checkpoint.js").Checkpoint} checkpoint
 * @property {import("./catalog.js").Catalog} catalog
 * @property {Map<number, ReturnType<typeof aPin>>} pins Unchecked; `pinnedHead` checks one.
 * @property {Map<number, string[]>} since Unchecked consistency proofs, from the sizes that the reader asked about.
 */

/** @type {{text: string, catalog: import("./catalog.js").Catalog} | undefined} An export's proofs mostly repeat one catalog to the letter. */
let last;

/** @param {string} controlId */
export function controlLog(controlId) {
  return `control/${controlId.toLowerCase()}`;
}

/**
 * The caller still compares the catalog's first key with one that it got another way.
 * @param {unknown} json
 * @param {string} name The log that the caller asked for.
 * @returns {Promise<AnchoredLog>}
 */
export async function verifyAnchor(json, name) {
  const { catalog: leaves, catalog_checkpoint, checkpoint, pins, since } = anAnchor(json, "the proof's anchor");
  const text = JSON.stringify([catalog_checkpoint.note, leaves.leaves, [...leaves.opened]]);
  const catalog = last?.text === text ? last.catalog : await verifyCatalog(leaves, catalog_checkpoint);
  last = { text, catalog };
  const log = { name, checkpoint, catalog, pins, since };
  const { retiredBy } = await signerOf(catalog, name, checkpoint);
  if (retiredBy !== undefined) {
    const vouched = sameHead(checkpoint.head, await pinnedHead(log, retiredBy + 1));
    demand(vouched, "the checkpoint is signed by a retired key, beyond what that key may vouch for");
  }
  await pinnedHead(log, catalog.checkpoint.head.size);
  return log;
}

/**
 * The log's head as the catalog had last pinned it at `catalogSize`, once the log is shown to extend that head.
 * @param {AnchoredLog} log
 * @param {number} catalogSize
 * @returns {Promise<import("./merkle.js").Head | null>} `null` if it had pinned none.
 */
export async function pinnedHead({ name, checkpoint, catalog, pins }, catalogSize) {
  const index = lastPin(catalog, catalogSize);
  if (index === undefined) return null;
  const [heads, pin] = [catalog.pins.get(index), pins.get(index)];
  demand(!!heads && !!pin, `the heads of catalog entry ${index} are withheld`);
  demand(await verifyHeadOpening(pin, name, heads.root), `the heads of catalog entry ${index} are altered`);
  if (pin.pinned) {
    const extended = await verifyConsistencyProof(pin.consistency, pin.pinned, checkpoint.head);
    demand(extended, `the log does not extend what catalog entry ${index} pinned`);
  }
  return pin.pinned;
}
