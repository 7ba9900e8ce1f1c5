// What the deviations that the auditor counts mean, in sentences.

import { counted } from "../verifier/caution.js";
import { basisOf, isExtendedSample, isSeededDraw } from "../verifier/draw.js";
import { finiteLimit, isWithinTolerable, upperLimit } from "../verifier/limit.js";
import { number } from "./text.js";
import { hasDifferingVerdict, percentText } from "./worksheet-parts.js";

/** @typedef {import("../verifier/worksheet.js").WorksheetRow} WorksheetRow */
/** @typedef {import("../verifier/draw.js").Sample} Sample */

/** Rounded up, as the upper limit is. @type {(part: number, all: number) => string} */
const rateText = (part, all) => `${(Math.ceil((1000 * part) / all) / 10).toFixed(1)}%`;

/** Periods are pooled only if the densest has at most this many times the share of the sparsest. */
const MAX_DENSITY_RATIO = 1.25;

/**
 * What some deviations show, without a full stop; and whether that is enough, if it can be.
 * @typedef {{words: string, isMet: boolean | null}} Finding
 */

/** @type {(finding: Finding) => string} */
const conclusionText = ({ words, isMet }) =>
  isMet === null ? `${words}.` : `${words}, so the sample ${isMet ? "supports" : "does not support"} relying on the control.`;

/** @type {(deviations: number, size: number) => string} */
const deviationsText = (deviations, size) => `${counted(deviations, "deviation")} in ${counted(size, "item")}`;

/**
 * @param {Sample["objective"]} objective
 * @param {ReturnType<typeof basisOf>} basis
 * @param {number} size
 * @param {number} deviations
 * @param {number} [all] The population's size.
 * @returns {Finding}
 */
function findingBy(objective, basis, size, deviations, all) {
  const [{ confidence, tolerable }, found] = [objective, deviationsText(deviations, size)];
  /** @type {(meaning: string, isMet: boolean, aside?: string) => Finding} */
  const compared = (meaning, isMet, aside = "") => ({
    words: `${meaning} That is ${isMet ? `within${aside}` : "above"} the tolerable ${percentText(tolerable)}`,
    isMet,
  });
  if (size === all) {
    return compared(`Every item of the population is tested: ${found} is a rate of ${rateText(deviations, all)}.`, (100 * deviations) / all <= tolerable);
  }
  if (basis === "table") {
    return { words: `With ${found}, the table by frequency, which allows none, is ${deviations === 0 ? "met" : "not met"}`, isMet: deviations === 0 };
  }
  const [limit, isWithin] = [upperLimit(confidence, size, deviations), isWithinTolerable(objective, size, deviations)];
  const meaning = `With ${found}, you can be ${percentText(confidence)} confident that the population's deviation rate is at most ${limit.toFixed(1)}%.`;
  if (all !== undefined && (basis === "finite" || (basis === "own" && !isWithin))) {
    const most = finiteLimit(confidence, size, deviations, all);
    const finite = `Allowing for the population's size, at most ${number(most)} of its ${number(all)} items deviate (${rateText(most, all)}).`;
    const isMet = (100 * most) / all <= tolerable;
    if (isMet || basis === "finite") return compared(`${meaning} ${finite}`, isMet);
  }
  return compared(meaning, isWithin, limit > tolerable ? ", before rounding up," : "");
}

/**
 * The same words as `tickmark sample evaluate`.
 * @param {Sample["objective"]} objective
 * @param {number} size
 * @param {number} deviations
 * @param {number} [all] The population's size.
 * @param {ReturnType<typeof basisOf>} [basis]
 */
export function limitSentence(objective, size, deviations, all, basis = all === undefined ? "binomial" : "finite") {
  return conclusionText(findingBy(objective, basis, size, deviations, all));
}

/** @typedef {{at: number, size: number, deviations: number, all: number}} DrawTally */

/**
 * By the method that sized the draw.
 * @param {Sample} sample
 * @param {DrawTally} tally
 * @returns {Finding}
 */
function drawFinding(sample, { at, size, deviations, all }) {
  const [{ objective }, { method }, found] = [sample, sample.draws[at], deviationsText(deviations, size)];
  if (size < all && method === "failures") {
    return { words: `${found}. They were chosen because they did not pass, so they support no statistical conclusion about the population`, isMet: null };
  }
  if (size < all && method === "list") {
    const limit = `the upper limit at ${percentText(objective.confidence)} confidence is ${upperLimit(objective.confidence, size, deviations).toFixed(1)}%`;
    return { words: `${found}. A list supports no statistical conclusion unless your tool drew it at random from this whole population. If it did, ${limit}`, isMet: null };
  }
  // The table has no size that allows a deviation, so a sample that was extended after one is her own number.
  const isOutgrown = basisOf(sample, at) === "table" && deviations > 0 && isExtendedSample(sample);
  return findingBy(objective, isOutgrown ? "own" : basisOf(sample, at), size, deviations, all);
}

/** @type {(sample: Sample, tallies: DrawTally[]) => boolean} */
const usesTable = (sample, tallies) => tallies.some(({ at, size, all }) => size < all && basisOf(sample, at) === "table");

/**
 * What the draws of a sample that was rolled forward show together.
 * @param {Sample} sample
 * @param {DrawTally[]} tallies
 * @returns {Finding}
 */
function overallFinding(sample, tallies) {
  const sum = (/** @type {keyof DrawTally} */ name) => tallies.reduce((total, it) => total + it[name], 0);
  const pooled = findingBy(sample.objective, "binomial", sum("size"), sum("deviations"), sum("all"));
  if (sum("size") === sum("all")) return pooled;
  const each = tallies.map((it) => drawFinding(sample, it).isMet);
  if (each.includes(null)) return { words: "Not all were drawn at random, so no statistical conclusion follows", isMet: null };
  if (!each.includes(false)) return { words: "Each period is enough by itself", isMet: true };
  const shares = tallies.map(({ size, all }) => size / all);
  const here = `${tallies.map(({ size, all }) => rateText(size, all)).join(" and ")} of their items`;
  if (usesTable(sample, tallies)) return { words: "A size from the table cannot be pooled, and not each period is enough by itself", isMet: false };
  if (Math.max(...shares) > MAX_DENSITY_RATIO * Math.min(...shares)) {
    return { words: `The periods are sampled too unevenly to be pooled (${here}), and not each is enough by itself`, isMet: false };
  }
  return { ...pooled, words: `The periods are sampled about equally densely (${here}). ${pooled.words}` };
}

/**
 * @param {Sample} sample
 * @param {WorksheetRow[]} rows
 * @param {DrawTally[]} tallies
 */
function conclusionsOf(sample, rows, tallies) {
  const found = deviationsText(tallies.reduce((total, it) => total + it.deviations, 0), rows.length);
  const altered = rows.filter((row) => row.authentic === "failed").length;
  if (altered > 0) {
    return [`${found}. No conclusion follows: the evidence of ${counted(altered, "item")} is not authentic, which puts the archive in doubt whatever the rate.`];
  }
  const open = rows.filter((row) => !row.isReplaced && (row.authentic === "unchecked" || row.authentic === "untested")).length;
  if (open > 0) return [`${found} so far. ${counted(open, "item")} could not be checked, so no conclusion follows yet; reload the page to try again.`];
  if (tallies.length === 1) return [conclusionText(drawFinding(sample, tallies[0]))];
  const periods = tallies.map((it) => `${sample.draws[it.at].period}: ${drawFinding(sample, it).words}.`);
  return [...periods, `Together: ${conclusionText(overallFinding(sample, tallies))}`];
}

/**
 * One conclusion, after a sentence for each draw if there are several; and then what is still open.
 * @param {Sample} sample
 * @param {WorksheetRow[]} rows Those that count.
 * @param {(row: WorksheetRow) => boolean} isDeviation
 * @returns {{conclusions: string[], notes: string[]}}
 */
export function evaluateWorksheet(sample, rows, isDeviation) {
  const tallies = sample.draws.map((_, at) => {
    const own = rows.filter((row) => row.draw === at);
    return { at, size: own.length, deviations: own.filter(isDeviation).length, all: own[0].population.items.length };
  });
  /** @type {[number, string][]} */
  const counts = [
    [rows.filter((row) => row.isReplaced).length, "Replaced though a proposed deviation, so still counted"],
    [rows.filter((row) => row.item.followed_up === "not_yet_due").length, "Still had time for a follow-up at the freeze"],
    [rows.filter(hasDifferingVerdict).length, "With a verdict that differs when recomputed"],
    [rows.filter((row) => isDeviation(row) !== (row.deviation !== null)).length, "Ticked otherwise than proposed"],
  ];
  const notes = counts.filter(([n]) => n > 0).map(([n, what]) => `${what}: ${counted(n, "item")}.`);
  const isStratified = (/** @type {DrawTally} */ { at, size, all }) => size < all && isSeededDraw(sample.draws[at]) && sample.draws[at].method !== "random";
  if (tallies.some(isStratified)) notes.push("The limit treats the stratified sample as a simple random one.");
  if (usesTable(sample, tallies)) notes.push("A size from the table rests on your firm's judgement, and claims no statistical confidence.");
  if (rows.some((row) => row.population.provisional)) notes.push("The population is provisional, so this says nothing of the rest of its period.");
  if (isExtendedSample(sample)) notes.push("A sample that is extended after deviations were seen gives less confidence than the limit states.");
  return { conclusions: conclusionsOf(sample, rows, tallies), notes };
}
