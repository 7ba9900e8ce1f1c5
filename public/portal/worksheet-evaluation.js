// What the deviations that the auditor counts mean, in sentences.

import { isSeededDraw } from "../verifier/draw.js";
import { finiteLimit, isWithinTolerable, upperLimit } from "../verifier/limit.js";
import { number } from "./text.js";
import { hasDifferingVerdict, percentText } from "./worksheet-parts.js";

/** @typedef {import("../verifier/worksheet.js").WorksheetRow} WorksheetRow */
/** @typedef {import("../verifier/draw.js").Sample} Sample */

/** @type {(n: number, noun: string) => string} */
const soMany = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Rounded up, as the upper limit is. @type {(part: number, all: number) => string} */
const rateText = (part, all) => `${(Math.ceil((1000 * part) / all) / 10).toFixed(1)}%`;

/** @type {(isWithin: boolean, tolerable: number, aside?: string) => string} */
const relianceText = (isWithin, tolerable, aside = "") =>
  `That is ${isWithin ? `within${aside}` : "above"} the tolerable ${percentText(tolerable)}, so the sample ${isWithin ? "supports" : "does not support"} relying on the control.`;

/**
 * The same words as `tickmark sample evaluate`.
 * @param {Sample["objective"]} objective
 * @param {number} size
 * @param {number} deviations
 * @param {number} [all] The population's size, which decides where the binomial alone falls short.
 */
export function limitSentence(objective, size, deviations, all) {
  const { confidence, tolerable } = objective;
  const [limit, isWithin] = [upperLimit(confidence, size, deviations), isWithinTolerable(objective, size, deviations)];
  const meaning = `With ${soMany(deviations, "deviation")} in ${soMany(size, "item")}, you can be ${percentText(confidence)} confident that the population's deviation rate is at most ${limit.toFixed(1)}%.`;
  const most = all === undefined || isWithin ? Infinity : finiteLimit(confidence, size, deviations, all);
  if (all !== undefined && (100 * most) / all <= tolerable) {
    return `${meaning} Allowing for the population's size, at most ${number(most)} of its ${number(all)} items deviate (${rateText(most, all)}). ${relianceText(true, tolerable)}`;
  }
  return `${meaning} ${relianceText(isWithin, tolerable, limit > tolerable ? ", before rounding up," : "")}`;
}

/**
 * @param {Sample} sample
 * @param {number} at
 * @param {WorksheetRow[]} rows That draw's.
 * @param {number} deviations
 */
function drawSentence({ draws, objective }, at, rows, deviations) {
  const [{ method }, size, all] = [draws[at], rows.length, rows[0].population.items.length];
  const found = `${soMany(deviations, "deviation")} in ${soMany(size, "item")}`;
  const open = rows.filter((row) => row.authentic === "unchecked" || row.authentic === "untested").length;
  if (open > 0) return `${found} so far. ${soMany(open, "item")} could not be checked, so no conclusion follows yet; reload the page to try again.`;
  if (size === all) {
    const rate = `Every item of the population is tested: ${found} is a rate of ${rateText(deviations, all)}.`;
    return `${rate} ${relianceText((100 * deviations) / all <= objective.tolerable, objective.tolerable)}`;
  }
  if (method === "failures") return `${found}. They were chosen because they did not pass, so they support no statistical conclusion about the population.`;
  if (method === "list") {
    const limit = upperLimit(objective.confidence, size, deviations).toFixed(1);
    return `${found}. A list supports no statistical conclusion unless your tool drew it at random from this whole population. If it did, the upper limit at ${percentText(objective.confidence)} confidence is ${limit}%.`;
  }
  if (method === "random") return limitSentence(objective, size, deviations, all);
  return `${limitSentence(objective, size, deviations)} The limit treats the stratified sample as a simple random one.`;
}

/**
 * A sentence for each draw, one for all together if there are several, and then what is still open.
 * @param {Sample} sample
 * @param {WorksheetRow[]} rows
 * @param {(row: WorksheetRow) => boolean} isDeviation
 * @returns {{conclusions: string[], notes: string[]}}
 */
export function evaluateWorksheet(sample, rows, isDeviation) {
  const { draws, objective } = sample;
  const parts = draws.map((_, at) => rows.filter((row) => row.draw === at));
  const conclusions = parts.map(
    (own, at) => (draws.length > 1 ? `${draws[at].period}: ` : "") + drawSentence(sample, at, own, own.filter(isDeviation).length),
  );
  const isTested = rows.every((row) => row.authentic !== "unchecked" && row.authentic !== "untested");
  if (draws.length > 1 && isTested && draws.every(isSeededDraw)) {
    const shares = parts.map((own) => rateText(own.length, own[0].population.items.length)).join(" and ");
    const together = limitSentence(objective, rows.length, rows.filter(isDeviation).length);
    conclusions.push(`Together, if the periods are sampled about equally densely (here ${shares} of their items): ${together}`);
  }
  /** @type {[number, string][]} */
  const counts = [
    [rows.filter((row) => row.authentic === "failed").length, "Not authentic, which puts the archive in doubt whatever the rate"],
    [rows.filter((row) => row.item.followed_up === "not_yet_due").length, "Still had time for a follow-up at the freeze"],
    [rows.filter(hasDifferingVerdict).length, "With a verdict that differs when recomputed"],
    [rows.filter((row) => isDeviation(row) !== (row.deviation !== null)).length, "Ticked otherwise than proposed"],
  ];
  const notes = counts.filter(([n]) => n > 0).map(([n, what]) => `${what}: ${soMany(n, "item")}.`);
  if (rows.some((row) => row.population.provisional)) notes.push("The population is provisional, so this says nothing of the rest of its period.");
  if (/\bextended\b/.test(sample.size_basis)) notes.push("A sample that is extended after deviations were seen gives less confidence than the limit states.");
  return { conclusions, notes };
}
