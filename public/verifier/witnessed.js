// What the reader's witnesses confirm of one log. A witness cosigns only what extends all that it saw before, and dates it.

import { aCheckpoint } from "./checkpoint.js";
import { cosignedAt, readVerifierKey } from "./cosignature.js";
import { openEntry } from "./entry.js";
import { isPrefixOf } from "./merkle.js";
import { misnamed, pinnedNames, quorumTime } from "./policy.js";
import { aCount, aText, objectOf, optional } from "./shape.js";
import { DAY_SECONDS, secondOf, timeOfSecond } from "./time.js";
import { about, demand } from "./verdict.js";

const COSIGNED = { name: "cosigned", shape: objectOf({ checkpoint: aCheckpoint }) };
const REFUSAL = { name: "refusal", shape: objectOf({ witness: aText, size: aCount, theirs: optional(aCount) }) };

/** In seconds. Heads that are dated further ahead of their witnessing vouch for no time that had not come yet. */
const CLOCK_ALLOWANCE = 3600;

/** @typedef {import("./cosignature.js").VerifierKey} VerifierKey */
/** @typedef {import("./catalog.js").Catalog} Catalog */
/** @typedef {{at: string, by: string[]}} Witnessed It existed by that time, say these witnesses. */
/** @typedef {{head: import("./merkle.js").Head, origin: string, times: number[]}} Cosigned Each witness's time is `Infinity` if it gave none. */
/** @typedef {{size: number, reached: string, witnessed: Witnessed}} Confirmed Heads: the log's size in them, and how late they show it. */

/** @type {Map<string, Promise<Cosigned>>} By her witnesses and the entry. Every control of an export repeats thousands of them. */
const CHECKED = new Map();
/** Those that the catalog with this root is known to extend. */
let extended = { root: "", all: /** @type {WeakSet<Cosigned>} */ (new WeakSet()) };

/**
 * @param {Catalog} catalog
 * @param {Catalog["witnessing"][number]} entry
 * @param {VerifierKey[]} keys
 */
async function openCosigned(catalog, { index, leaf, opening }, keys) {
  const check = async () => {
    const [{ checkpoint }, times] = [await openEntry(COSIGNED, leaf, opening), /** @type {number[]} */ ([])];
    for (const key of keys) times.push((await cosignedAt(checkpoint, key)) ?? Infinity);
    return { head: checkpoint.head, origin: checkpoint.origin, times };
  };
  const name = `${keys.map((it) => it.text).join(" ")}\n${catalog.hashes[index]}${opening?.salt}${opening?.body}`;
  const checking = CHECKED.get(name) ?? check();
  CHECKED.set(name, checking);
  const [cosigned, { origin, head }] = [await checking, catalog.checkpoint];
  if (extended.root !== head.root) extended = { root: head.root, all: new WeakSet() };
  const [{ all }, first] = [extended, keys[cosigned.times.findIndex(Number.isFinite)]];
  if (first && !all.has(cosigned)) {
    demand(cosigned.origin === origin && (await isPrefixOf(cosigned.head, catalog.hashes)), `${first.name} cosigned another history`);
    all.add(cosigned);
  }
  return { size: cosigned.head.size, times: cosigned.times };
}

/** @param {Catalog["witnessing"][number]} entry */
async function openRefusal({ index, leaf, opening }) {
  const key = await readVerifierKey((await openEntry(REFUSAL, leaf, opening)).witness).catch(() => null);
  demand(key !== null, "refusal.witness is malformed");
  return { index, at: leaf.sealed_at, publicKey: key.publicKey };
}

/**
 * The opened entries of one kind, or the doubt about the first that has one.
 * @template T
 * @param {Catalog} catalog
 * @param {string} kind
 * @param {(entry: Catalog["witnessing"][number]) => Promise<T>} open
 */
async function openAll({ witnessing }, kind, open) {
  const all = await Promise.allSettled(witnessing.filter((it) => it.leaf.kind === kind).map((it) => about(`catalog entry ${it.index}`, () => open(it))));
  return all.map((it) => {
    if (it.status === "rejected") throw it.reason;
    return it.value;
  });
}

/**
 * @param {import("./pins.js").Pins} pins
 * @param {import("./policy.js").Policy} policy
 * @param {{size: number, times: number[]}[]} cosigned
 * @returns {Confirmed[]}
 */
function confirmedHeads({ heads, catalog }, { keys, quorum }, cosigned) {
  const [waiting, confirmed] = [cosigned.toSorted((a, b) => a.size - b.size), /** @type {Confirmed[]} */ ([])];
  let earliest = keys.map(() => Infinity);
  // From the newest back, as a cosignature holds for all that lies beneath it.
  for (const [index, head] of [...heads].reverse()) {
    while ((waiting.at(-1)?.size ?? 0) > index) earliest = waiting.pop()?.times.map((time, at) => Math.min(time, earliest[at])) ?? earliest;
    const time = quorumTime(quorum, earliest);
    if (time === Infinity) continue;
    const by = [...new Set(keys.filter((_, at) => earliest[at] <= time).map((it) => it.name))];
    const reached = timeOfSecond(Math.min(secondOf(catalog.pins.get(index)?.at ?? ""), time + CLOCK_ALLOWANCE));
    confirmed.push({ size: head?.size ?? 0, reached, witnessed: { at: timeOfSecond(time), by } });
  }
  confirmed.reverse();
  for (const [at, it] of confirmed.entries()) if (at > 0 && it.reached < confirmed[at - 1].reached) it.reached = confirmed[at - 1].reached;
  return confirmed;
}

export class Witnessing {
  /**
   * @param {Confirmed[]} confirmed In the catalog's order, in which none of their members ever falls.
   * @param {{name: string, at: string}[]} refusals Those of her witnesses that stand.
   * @param {string | null} unnamed The archive's name, if she pinned none.
   */
  constructor(confirmed, refusals, unnamed) {
    this.confirmed = confirmed;
    this.refusals = refusals;
    this.unnamed = unnamed;
    this.last = confirmed.at(-1);
  }

  /**
   * @param {import("./pins.js").Pins} pins
   * @param {import("./policy.js").Policy} policy
   * @param {string[]} archives
   */
  static async read(pins, policy, archives) {
    const [{ catalog }, pinned] = [pins, { archives, witnesses: policy }];
    const cosigned = await openAll(catalog, COSIGNED.name, (it) => openCosigned(catalog, it, policy.keys));
    const refused = await openAll(catalog, REFUSAL.name, openRefusal);
    const refusals = policy.keys.flatMap(({ name, publicKey }, at) => {
      const last = refused.findLast((it) => it.publicKey === publicKey);
      // Not by the cosignature's own entry, as an old one can be sealed again.
      return last && !cosigned.some((it) => it.size > last.index && it.times[at] < Infinity) ? [{ name, at: last.at }] : [];
    });
    // A witness keeps one history for each name, so what it says of another name is not of hers.
    const confirmed = misnamed(catalog.archive, pinned) ? [] : confirmedHeads(pins, policy, cosigned);
    return new Witnessing(confirmed, refusals, pinnedNames(pinned).length > 0 ? null : catalog.archive);
  }

  /**
   * From the first confirmed heads that hold this entry, and show the log after that time.
   * @param {number} entry
   */
  #first(entry, after = "") {
    let [low, high] = [0, this.confirmed.length];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (entry < this.confirmed[middle].size && after < this.confirmed[middle].reached) high = middle;
      else low = middle + 1;
    }
    return this.confirmed.at(low)?.witnessed;
  }

  /**
   * That a slot has no run is witnessed once its time is up.
   * @param {import("./item.js").Item} item
   */
  of({ definition, runs, deadline }) {
    return this.#first(Math.max(definition, runs.at(-1) ?? 0), runs.length > 0 ? "" : deadline);
  }

  /**
   * Whether they confirm the item with all that was said of it.
   * @param {import("./item.js").Item} item
   */
  covers({ witnessed, follow_ups, corrections }) {
    return !!witnessed && [...follow_ups, ...corrections].every((entry) => entry < (this.last?.size ?? 0));
  }

  /**
   * Whether they first saw a part of the item over a day after its claimed sealing.
   * @param {import("./item.js").Item} item
   * @param {import("./entry.js").Leaf[]} leaves
   */
  isLate({ runs, follow_ups }, leaves) {
    return [...runs, ...follow_ups].some((entry) => {
      const first = this.#first(entry);
      return !!first && secondOf(first.at) > secondOf(leaves[entry].sealed_at) + DAY_SECONDS;
    });
  }
}
