// The catalog: the company-wide log of settings, keys and heads. It leads from the first key to the current one.

import { fromBase64 } from "./bytes.js";
import { isSignedBy } from "./checkpoint.js";
import { openEntry, readLeaf, verifyLeaves } from "./entry.js";
import { readKey, verifySignature } from "./keys.js";
import { rootOf } from "./merkle.js";
import { aCount, aDigest, aFlag, aText, aTime, objectOf, optional } from "./shape.js";
import { about, demand } from "./verdict.js";

const aFiscalCalendar = objectOf({ start_month: aCount, named_by_start: aFlag });
const aSigningKey = objectOf({ key_id: aText, public_key: aText });

const SETTINGS = {
  name: "settings",
  shape: objectOf({ archive: aText, company: aText, fiscal: aFiscalCalendar, retention_years: aCount }),
};
const HEADS = {
  name: "heads",
  shape: objectOf({ at: aTime, root: aDigest, trails: optional(aDigest), damaged_trails: optional(aCount), reset_from: optional(aTime) }),
};
const aRotation = objectOf({ heads: HEADS.shape, old_signature: aText, new_signature: aText });
const KEYS = {
  name: "keys",
  shape: objectOf({ records: aText, logs: aSigningKey, trail: aSigningKey, rotation: optional(aRotation) }),
};

/**
 * What a verified catalog says. Each list is in the order of sealing.
 * @typedef {object} Catalog
 * @property {import("./checkpoint.js").Checkpoint} checkpoint
 * @property {string[]} hashes Of all its leaves.
 * @property {string[]} dates When each entry was sealed.
 * @property {string} archive The start of every log's origin.
 * @property {({index: number} & ReturnType<typeof SETTINGS.shape>)[]} settings
 * @property {{index: number, records: string, logs: import("./keys.js").PublicKey, trail: import("./keys.js").PublicKey}[]} keys
 * @property {Map<number, ReturnType<typeof HEADS.shape> | null>} pins Entries that pin heads; `null` where not opened.
 * @property {{index: number, leaf: import("./entry.js").Leaf, opening?: import("./entry.js").Opening}[]} witnessing
 *   The opened cosignatures and all refusals, unchecked: they say nothing to a reader who has no witnesses.
 */

/**
 * Rebuilds the catalog's root, follows the chain of keys, and checks that the current key signed the checkpoint.
 * @param {import("./entry.js").Leaves} given
 * @param {import("./checkpoint.js").Checkpoint} checkpoint
 */
export async function verifyCatalog(given, checkpoint) {
  const { texts, hashes } = await about("the catalog", () => verifyLeaves(given, checkpoint.head));
  /** @type {Catalog} */
  const catalog = { checkpoint, hashes, dates: [], archive: "", settings: [], keys: [], pins: new Map(), witnessing: [] };
  for (const [index, text] of texts.entries()) {
    await about(`catalog entry ${index}`, () => takeEntry(catalog, index, readLeaf(text), given.opened.get(index)));
  }
  const current = catalog.keys.at(-1);
  demand(current !== undefined, "the catalog names no keys");
  demand(checkpoint.origin === `${catalog.archive}/catalog`, "the catalog's checkpoint is of another log");
  demand(await isSignedBy(checkpoint, current.logs), "the catalog's checkpoint is not signed by the current log key");
  return catalog;
}

/**
 * Kinds that this release does not know were hashed with the rest, and say nothing here.
 * @param {Catalog} catalog
 * @param {number} index
 * @param {import("./entry.js").Leaf} leaf
 * @param {import("./entry.js").Opening | undefined} opening
 */
async function takeEntry(catalog, index, leaf, opening) {
  catalog.dates.push(leaf.sealed_at);
  if (index === 0 || leaf.kind === SETTINGS.name) {
    const settings = await openEntry(SETTINGS, leaf, opening);
    if (index === 0) catalog.archive = settings.archive;
    demand(settings.archive === catalog.archive, "it renames the archive");
    catalog.settings.push({ index, ...settings });
  } else if (leaf.kind === KEYS.name) {
    const { records, logs, trail, rotation } = await openEntry(KEYS, leaf, opening);
    const keys = { index, records, logs: await readKey(logs.public_key), trail: await readKey(trail.public_key) };
    const old = catalog.keys.at(-1);
    if (old) {
      const unsigned = "the change of keys is not signed by both the old and the new key";
      demand(rotation !== null, unsigned);
      const before = await rootOf(catalog.hashes, index);
      const lines = ["tickmark rotation 1", catalog.archive, index, before, keys.logs.text, rotation.heads.root];
      const statement = `${lines.join("\n")}\n`;
      demand(await verifySignature(old.logs, statement, fromBase64(rotation.old_signature)), unsigned);
      demand(await verifySignature(keys.logs, statement, fromBase64(rotation.new_signature)), unsigned);
      catalog.pins.set(index, rotation.heads);
    }
    catalog.keys.push(keys);
  } else if (leaf.kind === HEADS.name) {
    catalog.pins.set(index, opening ? await openEntry(HEADS, leaf, opening) : null);
  } else if (leaf.kind === "refusal" || (opening && leaf.kind === "cosigned")) {
    catalog.witnessing.push({ index, leaf, opening });
  }
}

/**
 * Whether the key with this fingerprint vouches for the catalog. Any of its log keys does: at its rotation it signed
 * the root of all before, and it signed the next rotation or the checkpoint. A trail key signed neither.
 * @param {Catalog} catalog
 * @param {string} fingerprint
 */
export function isUnderKey(catalog, fingerprint) {
  return catalog.keys.some((it) => it.logs.fingerprint === fingerprint);
}

/**
 * The index of the last entry that pinned heads when the catalog had `size` entries.
 * @param {Catalog} catalog
 * @param {number} size
 */
export function lastPin(catalog, size) {
  return [...catalog.pins.keys()].findLast((index) => index < size);
}

/**
 * The fiscal calendar when the catalog had `size` entries.
 * @type {(catalog: Catalog, size: number) => import("./period.js").FiscalCalendar}
 */
export const fiscalAt = ({ settings }, size) => (settings.findLast(({ index }) => index < size) ?? settings[0]).fiscal;

/**
 * Fails unless a key for that log's purpose signed this checkpoint. Gives the rotation that retired it, if one did.
 * @param {Catalog} catalog
 * @param {string} log
 * @param {import("./checkpoint.js").Checkpoint} checkpoint
 */
export async function signerOf(catalog, log, checkpoint) {
  demand(checkpoint.origin === `${catalog.archive}/${log}`, "the checkpoint is of another log");
  const keys = catalog.keys.map((it) => (log.startsWith("trail/") ? it.trail : it.logs));
  const last = (await Promise.all(keys.map((key) => isSignedBy(checkpoint, key)))).lastIndexOf(true);
  demand(last >= 0, "the checkpoint is not signed by a key that the catalog lists");
  return { retiredBy: catalog.keys.at(last + 1)?.index };
}
