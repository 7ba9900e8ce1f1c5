// A population's items, from entries that are already proven.

import { correctItems } from "./corrected.js";
import { eventItem, slotItem } from "./item.js";
import { isProductionRun, slotTime } from "./run.js";
import { DAY_SECONDS, secondOf, spanHolds, timeOfSecond } from "./time.js";
import { Doubt } from "./verdict.js";

/** Two years of a control that runs every minute. */
const MAX_SLOTS = 1_100_000;

/** @typedef {import("./item.js").SealedRun} RunEntry */

/**
 * The entries of the runs whose execution is also sealed with other results.
 * @param {RunEntry[]} runs
 */
function conflictingRuns(runs) {
  const executions = runs.map(({ body }) => JSON.stringify([body.source, body.batch, body.run_id]));
  const outcomes = new Map(executions.map((execution) => [execution, new Set()]));
  runs.forEach((run, at) => outcomes.get(executions[at])?.add(run.body.outcomes));
  return runs.filter((_, at) => outcomes.get(executions[at])?.size !== 1).map((run) => run.index);
}

/**
 * The position of the slot that holds this time, or -1.
 * @param {import("./schedule.js").Slot[]} slots In order.
 * @param {number} second
 */
export function slotPosition(slots, second) {
  let [low, high] = [0, slots.length];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (slots[middle].start <= second) low = middle + 1;
    else high = middle;
  }
  return low > 0 && second < slots[low - 1].end ? low - 1 : -1;
}

/**
 * For each of these runs, the start of its round: its slot or, outside any slot, its day.
 * @param {import("./schedule.js").Schedule} schedule
 * @param {RunEntry[]} runs
 * @param {number} end No slot starts after it.
 */
export function roundsIn(schedule, runs, end) {
  const timeOf = (/** @type {RunEntry} */ run) => secondOf(slotTime(run.body));
  const first = runs.reduce((least, run) => Math.min(least, timeOf(run)), end);
  const slots = [...schedule.slots({ start: schedule.slotAcross(first)?.start ?? first, end })];
  return (/** @type {RunEntry} */ run) => slots[slotPosition(slots, timeOf(run))]?.start ?? timeOf(run) - (timeOf(run) % DAY_SECONDS);
}

/**
 * @param {import("./item.js").ItemContext & import("./corrected.js").Overlay} context
 * @param {import("./schedule.js").Schedule} schedule
 * @param {import("./time.js").Span} window The period's days as times.
 * @param {RunEntry[]} concerning Those of the schedule's reach of the window, in the log's order, past the freeze too.
 * @param {number} frozenSize
 */
export function derivePopulation(context, schedule, window, concerning, frozenSize) {
  const slots = [];
  for (const slot of schedule.slotsIn(window)) {
    if (slots.push(slot) > MAX_SLOTS) throw new Doubt("unchecked", "the period has too many occurrences; choose a shorter one");
  }
  const ours = schedule.own(window);
  const runs = concerning.filter((run) => spanHolds(ours, secondOf(slotTime(run.body))));

  const filled = slots.map(() => /** @type {RunEntry[]} */ ([]));
  /** @type {Record<"unscheduled" | "not_production" | "sealed_later", number[]>} */
  const apart = { unscheduled: [], not_production: [], sealed_later: [] };
  const events = [];
  for (const run of runs) {
    const second = secondOf(slotTime(run.body));
    const at = slotPosition(slots, second);
    const perEvent = schedule.terms.find((it) => it.definition.body.frequency === "per event" && spanHolds(it.starts, second));
    if (run.index >= frozenSize) apart.sealed_later.push(run.index);
    else if (!isProductionRun(run.body)) apart.not_production.push(run.index);
    else if (at >= 0) filled[at].push(run);
    else if (perEvent) events.push(eventItem(context, run, perEvent));
    else apart.unscheduled.push(run.index);
  }
  const sealedBy = secondOf(context.sealedBy);
  const due = slots.flatMap((slot, at) =>
    filled[at].length > 0 || slot.deadline < sealedBy ? [slotItem(context, slot, filled[at])] : [],
  );
  const isOpen = slots.some((it) => sealedBy <= it.deadline) || events.some((it) => context.sealedBy <= it.deadline);
  // An id is the control and the start, so this is the order of their starts.
  const items = [...events, ...due].sort((a, b) => (a.id < b.id ? -1 : Number(a.id > b.id)));
  const byEntry = new Map(runs.map((run) => [run.index, run]));
  const corrections = context.corrections.filter(({ body }) => secondOf(body.from) < ours.end && ours.start <= secondOf(body.to));
  return {
    provisional: isOpen || context.sealedBy <= timeOfSecond(window.end),
    items,
    corrections,
    rederived: correctItems({ ...context, corrections }, { items, runs: byEntry, schedule, ours, frozenSize }),
    not_yet_due: slots.length - due.length,
    ...apart,
    conflicts: conflictingRuns(runs.filter((run) => run.index < frozenSize)),
    runs: byEntry,
  };
}

/**
 * What a population's items are called: `slot`, or `event` if they are all runs.
 * @param {{items: import("./item.js").Item[]}} population
 */
export function populationNoun({ items }) {
  return items.length > 0 && items.every((item) => item.start === item.end) ? "event" : "occurrence";
}
