// A population's corrections, as people read them. app/src/corrections/applied.rs has the same words.

import { asCorrected } from "../verifier/corrected.js";
import { actorWords, claimWords } from "../verifier/correction.js";
import { itemDeviation } from "../verifier/item.js";
import { element } from "./dom.js";
import { bareTable, statusWords } from "./parts.js";
import { number, utc } from "./text.js";

/** @typedef {import("../verifier/population.js").Population} Population */
/** @typedef {import("../verifier/item.js").Item} Item */

export const CORRECTION_COLUMNS = ["Correction", "It says", "About", "Items", "Reason", "Proposed by", "Approved by"];

/** @type {(act: {by: string, at: string, stated: boolean}) => string} */
const actWords = (act) => `${actorWords(act)}, ${utc(act.at)}`;

/**
 * One row for each decision, however many entries it took.
 * @param {Population} population
 */
export function correctionRows({ corrections, items }) {
  const ids = [...new Set(corrections.map((it) => it.body.id))].sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
  return ids.map((id) => {
    const entries = corrections.filter((it) => it.body.id === id);
    const [{ claim, reason, proposed, approved }, indexes] = [entries[0].body, new Set(entries.map((it) => it.index))];
    const times = entries.flatMap(({ body }) => [body.from, body.to]).sort();
    const about = [...new Set([times[0], times[times.length - 1]])].map((time) => utc(time)).join(" to ");
    const corrected = items.filter((item) => item.corrections.some((entry) => indexes.has(entry)));
    return [id, claimWords(claim), about, number(corrected.length), reason, actWords(proposed), actWords(approved)];
  });
}

/**
 * How many are proposed as sealed, and how many as corrected.
 * @param {Population} population
 */
export function deviationCounts(population) {
  return [population.items, asCorrected(population)].map((items) => items.filter(itemDeviation).length);
}

/** @type {(population: Population, item: Item) => Population["corrections"]} */
const correctionsOf = ({ corrections }, item) =>
  corrections.filter((it) => item.corrections.includes(it.index)).filter((it, at, all) => all.findIndex(({ body }) => body.id === it.body.id) === at);

/**
 * Stands beneath an item's sealed status.
 * @param {Population} population
 * @param {Item} item
 */
export function correctedMark(population, item) {
  if (item.corrected === null) return null;
  const words = item.corrected === "not_due" ? "Not due" : statusWords(item.corrected, false)[0];
  return element("small", {}, `As corrected: ${words} (${correctionsOf(population, item).map((it) => it.body.id).join(", ")})`);
}

/**
 * Stands beneath what is proposed of an item as sealed.
 * @param {Population} population
 * @param {Item} item
 */
export function correctedDeviation(population, item) {
  if (item.corrected === null) return null;
  const anew = asCorrected(population).find((it) => it.id === item.id);
  return element("small", {}, `As corrected: ${(anew && itemDeviation(anew)) ?? "none"}`);
}

/**
 * A paragraph for each correction of an item.
 * @param {Population} population
 * @param {Item} item
 */
export function itemCorrections(population, item) {
  return correctionsOf(population, item).map(({ body: { id, claim, reason, proposed, approved } }) => {
    const who = element("small", {}, `Proposed by ${actWords(proposed)}. Approved by ${actWords(approved)}.`);
    return element("p", {}, element("strong", {}, `${id}: ${claimWords(claim)}.`), ` ${reason}`, who);
  });
}

/** @param {Population} population */
export function correctionsPart(population) {
  if (population.corrections.length === 0) return [];
  const both = [population.items, asCorrected(population)];
  const having = (/** @type {string} */ status) => both.map((items) => items.filter((it) => it.status === status).length);
  const counts = [both.map((items) => items.length), ...["pass", "fail", "exception", "incomplete", "missed"].map(having), deviationCounts(population)];
  const header = ["Count", "#Items", "#Passed", "#Failed", "#No result", "#Incomplete", "#Missed", "#Proposed deviations"];
  return [
    element("h2", {}, "Corrections"),
    bareTable("As sealed and as corrected", header, ["As sealed", "As corrected"].map((name, at) => [name, ...counts.map((it) => number(it[at]))])),
    element("p", { class: "muted" }, "A correction is the company's statement, for you to accept or reject. Everything else on this page is as sealed."),
    bareTable("Corrections", CORRECTION_COLUMNS, correctionRows(population)),
  ];
}
