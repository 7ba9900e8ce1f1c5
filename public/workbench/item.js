// An item of a population, as people read it.

import { isProductionRun, slotTime } from "../verifier/run.js";
import { secondOf, timeOfSecond } from "../verifier/time.js";
import { element } from "./dom.js";
import { badge, runStatus } from "./parts.js";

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
    "a check gave no verdict": status === "incomplete" && result === "exception",
  };
  const lacking = missing.map((it) => `lacks ${Object.entries(it).map((part) => part.join(" ")).join(", ")}`);
  return [...Object.entries(marks).flatMap(([word, holds]) => (holds ? [word] : [])), ...lacking];
}

/** @param {Item} item */
export function itemMarks(item) {
  return element("span", { class: "marks" }, ...markWords(item).map((mark) => element("span", { class: "tag" }, mark)));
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

/**
 * Its start on the clocks of the control's time zone: `2026-07-01 02:00`.
 * @param {import("../verifier/population.js").Population} population
 * @param {Item} item
 */
export function localStart({ schedule }, item) {
  const [term, second] = [schedule.terms.find((it) => it.definition.index === item.definition), secondOf(item.start)];
  return timeOfSecond(second + (term?.zone.offsetAt(second) ?? 0)).slice(0, 16).replace("T", " ");
}
