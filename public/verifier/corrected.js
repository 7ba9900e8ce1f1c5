// Lays approved corrections over a population's items. An item keeps its status, and gains `corrected`.

import { slotItem } from "./item.js";
import { RUN, isProductionRun, slotTime } from "./run.js";
import { Schedule } from "./schedule.js";
import { secondOf, spanHolds } from "./time.js";

/** @typedef {import("./correction.js").SealedCorrection} SealedCorrection */
/** @typedef {import("./item.js").Item} Item */
/** @typedef {import("./item.js").SealedRun} SealedRun */

/**
 * Outside the period only the runs' leaves are shown, and they judge a true slot that reaches past it.
 * @typedef {{corrections: SealedCorrection[], leaves: import("./entry.js").Leaf[]}} Overlay
 */

/**
 * Without the items that were not due, and with the others as their corrections have them.
 * @param {{items: Item[], rederived: Map<string, Item>}} population
 */
export function asCorrected({ items, rederived }) {
  return items.filter((it) => it.corrected !== "not_due").map((it) => rederived.get(it.id) ?? it);
}

/**
 * The term's definition as these corrections have it. A later one overrides an earlier, and exempt days add up.
 * @param {import("./schedule.js").Term} term
 * @param {SealedCorrection[]} corrections
 */
function truly({ definition }, corrections) {
  const body = { ...definition.body };
  for (const { claim } of corrections.map((it) => it.body)) {
    if (claim.kind !== "schedule") continue;
    body.frequency = claim.frequency ?? body.frequency;
    body.effective_to = claim.effective_to ?? body.effective_to;
    body.exempt_dates = [...body.exempt_dates, ...claim.exempt_dates];
  }
  return new Schedule([{ ...definition, body }]);
}

/**
 * The first of `sorted` that is not before what is looked for.
 * @type {<T>(sorted: T[], isBefore: (it: T) => boolean) => T | undefined}
 */
const firstFrom = (sorted, isBefore) => {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(sorted[middle])) low = middle + 1;
    else high = middle;
  }
  return sorted[low];
};

/**
 * Marks `items`, and gives those that it marked as they would be derived from the corrected runs.
 * @param {import("./item.js").ItemContext & Overlay} context
 * @param {{items: Item[], runs: Map<number, SealedRun>, schedule: Schedule, ours: import("./time.js").Span, frozenSize: number}} population
 */
export function correctItems(context, { items, runs, schedule, ours, frozenSize }) {
  const [{ corrections, leaves }, rederived] = [context, /** @type {Map<string, Item>} */ (new Map())];
  if (corrections.length === 0) return rederived;
  /** @type {(it: SealedCorrection, time: string) => boolean} */
  const holds = ({ body }, time) => body.from <= time && time <= body.to;
  const takingOut = (/** @type {SealedRun} */ run) => corrections.filter((it) => it.body.run === run.index && holds(it, slotTime(run.body)));
  const isKept = (/** @type {SealedRun} */ run) => takingOut(run).length === 0;
  const received = corrections.flatMap((it) => it.received ?? []);
  const inside = [...runs.values()].filter((run) => run.index < frozenSize && isProductionRun(run.body) && isKept(run));
  const outside = leaves.slice(0, frozenSize).flatMap(({ kind, from }) => (kind === RUN.name && from ? [secondOf(from)] : []));
  const times = [...inside, ...received].map((run) => secondOf(slotTime(run.body))).concat(outside.filter((time) => !spanHolds(ours, time)));
  times.sort((a, b) => a - b);
  const wasKept = (/** @type {import("./time.js").Span} */ { start, end }) =>
    secondOf(context.sealedBy) <= end || (firstFrom(times, (time) => time < start) ?? end) < end;

  /** @type {Map<string, import("./time.js").Span[]>} */
  const missed = new Map();
  for (const item of items) {
    const term = schedule.terms.find((it) => it.definition.index === item.definition);
    if (!term) continue;
    const own = item.runs.flatMap((entry) => runs.get(entry) ?? []);
    const added = received.filter((run) => item.start <= slotTime(run.body) && slotTime(run.body) < item.end);
    const entries = [...own.flatMap(takingOut), ...added].map((it) => it.index);
    const left = [...own.filter(isKept), ...added].sort((a, b) => a.index - b.index);

    // An event is nothing but its run.
    let isDue = left.length > 0 || item.start < item.end;
    const amending = corrections.filter((it) => it.body.claim.kind === "schedule" && holds(it, item.start));
    if (isDue && left.length === 0 && amending.length > 0) {
      const key = [item.definition, ...amending.map((it) => it.index)].join();
      if (!missed.has(key)) {
        const real = truly(term, amending);
        missed.set(key, [real.slotAcross(ours.start) ?? [], [...real.slots(ours)]].flat().filter((slot) => !wasKept(slot)));
      }
      const next = firstFrom(missed.get(key) ?? [], (slot) => slot.end <= secondOf(item.start));
      isDue = next !== undefined && next.start < secondOf(item.end);
      if (!isDue) entries.push(...amending.map((it) => it.index));
    }
    if (entries.length === 0) continue;
    const [start, end, deadline] = [item.start, item.end, item.deadline].map(secondOf);
    const anew = slotItem(context, { start, end, deadline, term }, left);
    item.corrected = isDue ? anew.status : "not_due";
    item.corrections = entries.sort((a, b) => a - b);
    rederived.set(item.id, { ...anew, id: item.id, corrected: item.corrected, corrections: item.corrections });
  }
  return rederived;
}
