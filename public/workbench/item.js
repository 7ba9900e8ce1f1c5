// An item of a population, as people read it.

import { isProductionRun } from "../verifier/derive.js";
import { slotTime } from "../verifier/run.js";
import { secondOf, timeOfSecond } from "../verifier/time.js";
import { element } from "./dom.js";
import { status as runStatus } from "./parts.js";
import { plainText } from "./text.js";

/** @typedef {import("../verifier/item.js").Item} Item */

const ITEM_WORDS = {
  pass: "Pass",
  warn: "Fail (warning)",
  fail: "Fail",
  exception: "Exception",
  incomplete: "Incomplete",
  missed: "Missed",
};

/** Each with its badge's class, if it has one. */
const FOLLOW_UP_WORDS = {
  not_needed: ["Not needed"],
  in_time: ["In time", "pass"],
  late: ["Late", "warn"],
  not_yet_due: ["Not yet due"],
  overdue: ["Overdue", "fail"],
};

/**
 * The class and the word of its status.
 * @param {Item} item
 */
export function statusOf({ status, warning }) {
  const name = warning ? "warn" : status;
  return [name, ITEM_WORDS[name]];
}

/** @param {Item} item */
export function itemStatus(item) {
  const [name, word] = statusOf(item);
  return element("span", { class: `status ${name}` }, word);
}

/**
 * The worst result sealed for its slot after the freeze, unless that is a pass. Its frozen status would hide it.
 * @param {import("../verifier/population.js").Population} population
 * @param {Item} item
 */
export function resultSince({ runs, sealed_later }, { start, end }) {
  const later = sealed_later.flatMap((entry) => runs.get(entry)?.body ?? []);
  const filling = later.filter((run) => isProductionRun(run) && start <= slotTime(run) && slotTime(run) < end);
  const worst = filling.find((run) => run.result === "fail") ?? filling.find((run) => run.result === "exception");
  if (!worst) return null;
  const badge = runStatus(worst.result, worst.counts.fail === 0 && worst.counts.exception === 0);
  return element("small", {}, badge, " sealed after the freeze");
}

/**
 * What its status does not say.
 * @param {Item} item
 */
function marksOf({ status, result, timing, repeated, missing }) {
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
  const tags = marksOf(item).map((mark) => element("span", { class: "tag" }, plainText(mark)));
  return element("span", { class: "marks" }, ...tags);
}

/** @param {Item} item */
export function itemFollowUp(item) {
  const [words, name] = FOLLOW_UP_WORDS[item.followed_up];
  return element("span", { class: name ? `status ${name}` : "muted" }, words);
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
