// An item of a population, as people read it.

import { counted } from "../verifier/caution.js";
import { isProductionRun, slotTime } from "../verifier/run.js";
import { Zone } from "../verifier/time.js";
import { element } from "./dom.js";
import { badge, runStatus } from "./parts.js";
import { number, utc } from "./text.js";
import { localTime, occurrenceName } from "./when.js";

/** @typedef {import("../verifier/item.js").Item} Item */

/** Each with its badge's class, if it has one. */
export const FOLLOW_UP_WORDS = {
  not_needed: ["Not needed"],
  in_time: ["In time", "pass"],
  late: ["Late", "warn"],
  not_yet_due: ["Not yet due"],
  overdue: ["Overdue", "fail"],
};

/**
 * The worst result sealed for its slot after the freeze, unless that is a pass. Its frozen status would hide it.
 * @param {import("../verifier/population.js").Population} population
 * @param {Item} item
 */
export function worstSince({ runs, sealed_later }, { start, end }) {
  const later = sealed_later.flatMap((entry) => runs.get(entry)?.body ?? []);
  const filling = later.filter((run) => isProductionRun(run) && start <= slotTime(run) && slotTime(run) < end);
  return filling.find((run) => run.result === "fail") ?? filling.find((run) => run.result === "exception");
}

/** @type {(...item: Parameters<typeof worstSince>) => HTMLElement | null} */
export function resultSince(population, item) {
  const worst = worstSince(population, item);
  return worst ? element("small", {}, runStatus(worst), " sealed after the freeze") : null;
}

/**
 * What its status does not say.
 * @param {Item} item
 */
export function markWords({ status, result, timing, repeated, missing }) {
  const marks = {
    "started late": timing === "started_late",
    "sealed late": timing === "sealed_late",
    adopted: timing === "adopted",
    repeated,
    "a check failed": status === "incomplete" && result === "fail",
    "a check gave no result": status === "incomplete" && result === "exception",
  };
  const lacking = missing.map((it) => `lacks ${Object.entries(it).map((part) => part.join(" ")).join(", ")}`);
  return [...Object.entries(marks).flatMap(([word, holds]) => (holds ? [word] : [])), ...lacking];
}

/** @param {Item} item */
export function itemMarks(item) {
  return element("span", { class: "marks" }, ...markWords(item).map((mark) => element("span", { class: "tag" }, mark)));
}

/**
 * Of a missed item, it is the gap that existed.
 * @type {(item: Item, time?: (at: string) => string) => HTMLElement | null}
 */
export const itemWitnessed = ({ witnessed, runs }, time = utc) =>
  witnessed ? element("small", {}, `${runs.length > 0 ? "Existed" : "The gap existed"} by ${time(witnessed.at)}, witnessed by ${witnessed.by.join(", ")}`) : null;

/**
 * How many are witnessed, by when, and by whom; `null` if none is.
 * @param {Item[]} items
 */
export function witnessedTally(items) {
  const all = items.flatMap((it) => it.witnessed ?? []);
  const [at, by] = [all.reduce((last, it) => (it.at > last ? it.at : last), ""), [...new Set(all.flatMap((it) => it.by))]];
  return all.length > 0 ? { share: `${number(all.length)} of ${counted(items.length, "item")}`, at: utc(at), by } : null;
}

/** @param {Item} item */
export function itemFollowUp(item) {
  return badge(FOLLOW_UP_WORDS[item.followed_up]);
}

/**
 * What a follow-up says of earlier handling, if anything.
 * @param {import("../verifier/definition.js").FollowUp} followUp
 */
export function handledWords({ handled }) {
  return handled && `Handled earlier, by the company's word: on ${handled.on}, in ${handled.ticket}`;
}

/** @typedef {{schedule: import("../verifier/schedule.js").Schedule, items: Item[]}} Scheduled */

/** @type {(population: Scheduled, item: Item) => Zone} */
export const itemZone = ({ schedule }, item) => schedule.terms.find((it) => it.definition.index === item.definition)?.zone ?? new Zone("UTC");

/** @type {(population: Scheduled, item: Item) => string} */
export const itemName = (population, item) => occurrenceName(item, itemZone(population, item));

/**
 * The name of the item with that id, or else the time in the id.
 * @param {(Scheduled | null | undefined)[]} populations
 * @param {string} id
 */
export function itemNameOf(populations, id) {
  for (const population of populations) {
    const item = population?.items.find((it) => it.id === id);
    if (population && item) return itemName(population, item);
  }
  return utc(id.split("/")[1] ?? id);
}

/** @type {(population: Scheduled, item: Item) => string} */
export const localStart = (population, item) => localTime(item.start, itemZone(population, item));
