// Repeats a draw: items are ranked by SHA-256(seed + "\n" + item id). It is the twin of crates/evidence/src/draw.rs.

import { sha256 } from "./bytes.js";
import { groupBy } from "./groups.js";
import { aCount, aText, aTime, anId, listOf, objectOf, oneOf, optional, readJson } from "./shape.js";
import { demand } from "./verdict.js";

/** @typedef {import("./item.js").Item} Item */

/** @type {import("./shape.js").Shape<number>} */
const aPercentage = (value, where) => {
  demand(typeof value === "number" && value >= 0 && value < 100, `${where} is malformed`);
  return value;
};

const aDraw = objectOf({
  period: aText,
  freeze: aText,
  method: oneOf("random", "by_month", "by_rule_version", "failures", "list"),
  seed: aText,
  size: aCount,
  list: listOf(aText),
  replaced: listOf(objectOf({ item: aText, reason: aText })),
});

const aSample = objectOf({
  control_id: anId,
  draws: listOf(aDraw),
  objective: objectOf({ confidence: aPercentage, tolerable: aPercentage, expected: aPercentage }),
  size_basis: aText,
  drawn_by: aText,
  drawn_at: aTime,
  engagement: optional(aText),
  follows: optional(aText),
});

/** @typedef {ReturnType<typeof aDraw>} Draw */
/** @typedef {ReturnType<typeof aSample> & {id: string}} Sample */

/**
 * A sample from its canonical text. Its `id` follows from that text; the caller compares it with the one asked for.
 * @param {string} text
 * @returns {Promise<Sample>}
 */
export async function readSample(text) {
  const sample = readJson(text, aSample, "the sample");
  demand(sample.draws.length > 0, "the sample has no draw");
  return { ...sample, id: (await sha256(text)).slice(0, 16) };
}

/**
 * Whether a seed and a size decide it.
 * @param {Draw} draw
 */
export function isSeededDraw({ method }) {
  return method !== "failures" && method !== "list";
}

/**
 * What sized the draw at this place. Sealed samples hold these words, so they never change.
 * @param {Pick<Sample, "size_basis">} sample
 * @param {number} at
 */
export function basisOf({ size_basis }, at) {
  const words = size_basis.split(". For ")[at] ?? "";
  if (words.includes("The exact binomial")) return "binomial";
  if (words.includes("The finite-population size")) return "finite";
  return words.includes("The table by frequency") ? "table" : "own";
}

/** @param {Pick<Sample, "size_basis">} sample */
export function isExtendedSample({ size_basis }) {
  return size_basis.includes("; extended by ");
}

/**
 * The items that were taken out, in the order in which they were. One that is a deviation still counts.
 * @param {Draw} draw
 * @param {Item[]} items All of the population's.
 */
export function takenOutItems(draw, items) {
  return draw.replaced.flatMap(({ item }) => items.find(({ id }) => id === item) ?? []);
}

/** @param {string} text */
function isBlankText(text) {
  return /^\p{White_Space}*$/u.test(text);
}

/** @param {string} seed */
export function demandSeed(seed) {
  demand(!isBlankText(seed) && !/\p{Cc}/u.test(seed), "its seed is not one line of text");
}

/**
 * The strata in the order of their names, each in the order of its items' ranks.
 * @param {Draw} draw
 * @param {Item[]} items
 */
async function rankedStrata({ method, seed }, items) {
  const ranked = await Promise.all(items.map(async (item) => ({ item, rank: await sha256(`${seed}\n${item.id}`) })));
  const inOrder = ranked.sort((a, b) => (a.rank < b.rank ? -1 : Number(a.rank > b.rank))).map(({ item }) => item);
  const strata = groupBy(inOrder, (item) => (method === "by_month" ? item.month : method === "by_rule_version" ? item.rule_version : ""));
  return [...strata].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, stratum]) => stratum);
}

/**
 * Takes the k-th item (from 0) of a stratum of N in ascending order of k/N, then of the stratum's name.
 * @param {Item[][]} strata
 * @param {Set<string>} replaced
 * @param {number} size
 */
function firstInTurn(strata, replaced, size) {
  const turns = strata.flatMap((stratum) => {
    const kept = stratum.filter((item) => !replaced.has(item.id)).slice(0, size);
    return kept.map((item, k) => ({ item, k, n: stratum.length }));
  });
  return turns.sort((a, b) => a.k * b.n - b.k * a.n).slice(0, size).map(({ item }) => item);
}

/**
 * The sampled items, in the order of the draw, without those that were replaced.
 * @param {Draw} draw
 * @param {Item[]} items All of the population's.
 * @returns {Promise<Item[]>}
 */
export async function selectItems(draw, items) {
  demand(items.length > 0, "the population is empty");
  demand(isSeededDraw(draw) || draw.replaced.length === 0, "it replaces an item that was not drawn at random");
  if (draw.method === "failures") {
    const failures = items.filter((item) => item.status !== "pass");
    demand(failures.length > 0, "it takes all that did not pass, but everything passed");
    return failures;
  }
  if (draw.method === "list") {
    demand(draw.list.length > 0, "its list is empty");
    const unused = new Map(items.map((item) => [item.id, item]));
    return draw.list.map((id) => {
      const item = unused.get(id);
      demand(item !== undefined, `${id} is listed twice or is not in the population`);
      unused.delete(id);
      return item;
    });
  }
  demandSeed(draw.seed);
  const strata = await rankedStrata(draw, items);
  const fits = strata.length <= draw.size && draw.size <= items.length - draw.replaced.length;
  demand(fits, `a sample of ${draw.size} cannot be drawn from this population`);
  const replaced = new Set();
  for (const { item: id, reason } of draw.replaced) {
    const item = firstInTurn(strata, replaced, draw.size).find((it) => it.id === id);
    demand(item !== undefined, `it replaces ${id}, which was not in the sample`);
    demand(item.status !== "missed" && item.status !== "incomplete", `it replaces ${id}, which is ${item.status}`);
    demand(!isBlankText(reason), `it replaces ${id} without a reason`);
    replaced.add(id);
  }
  return firstInTurn(strata, replaced, draw.size);
}
