// Cautions: what a proven history still leaves open. They stand beside a verdict, and never change it.
//
// The Rust verifier derives the same, word for word.

import { lastPin } from "./catalog.js";
import { asCorrected } from "./corrected.js";
import { isSeededDraw } from "./draw.js";
import { isLateItem, itemDeviation } from "./item.js";
import { ruleChanges } from "./rules.js";
import { Schedule } from "./schedule.js";
import { DAY_SECONDS, dateOfDay, secondOf, timeOfSecond } from "./time.js";

/**
 * `items` are ids, and `entries` are of the log.
 * @typedef {{kind: string, count: number, detail: string, items: string[], entries: number[]}} Caution
 */

/**
 * All that stands beside a verdict. The notes say how far the check reached.
 * @typedef {{cautions: Caution[], notes: string[]}} Caveats
 */

/**
 * @typedef {ReturnType<typeof import("./derive.js").derivePopulation> & {schedule: Schedule,
 *   window: import("./time.js").Span, ruleSets: import("./item.js").RuleSets}} Derived
 */

/**
 * What a proof shows besides its population.
 * @typedef {object} Around
 * @property {import("./pins.js").Pins} pins
 * @property {import("./entry.js").Leaf[]} leaves
 * @property {number} frozenSize
 * @property {import("./time.js").Span} ours The times of the population's runs.
 * @property {import("./item.js").SealedRun[]} earlier The opened runs before those.
 * @property {string | null} closed The time of the last run there that is not opened.
 * @property {import("./checkpoint.js").Checkpoint[]} given The reader's, of the catalog or of this log, which the proof extends.
 * @property {string} sealedBy
 * @property {import("./witnessed.js").Witnessing | null} [witnessing] Only if she has witnesses.
 */

/** @type {(n: number) => string} */
const figure = (n) => n.toLocaleString("en-US");

/**
 * `1 run`, `2,208 runs`, `3 entries`.
 * @type {(n: number, noun: string) => string}
 */
export const counted = (n, noun) => `${figure(n)} ${n === 1 ? noun : `${noun.replace(/(?<![aeo])y$/, "ie")}s`}`;

/**
 * None for a count of 0.
 * @type {(kind: string, count: number, detail: string, about?: Partial<Caution>) => Caution[]}
 */
const caution = (kind, count, detail, about) => (count > 0 ? [{ kind, count, detail, items: [], entries: [], ...about }] : []);

/**
 * Whether it says that something rests on the company's key alone, in spite of her witnesses.
 * @type {(caution: Caution) => boolean}
 */
export const isUnconfirmed = ({ kind }) => kind === "unpinned" || kind === "unwitnessed";

/** @type {(population: Derived, keep: (item: import("./item.js").Item) => boolean) => string[]} */
const idsOf = ({ items }, keep) => items.filter(keep).map((item) => item.id);

/** @type {(population: Derived, entries: number[]) => string} */
const notPassed = ({ runs }, entries) => figure(entries.filter((entry) => runs.get(entry)?.body.result !== "pass").length);

/**
 * How much of the log the best of the reader's checkpoints holds fast. `asOf` is empty if it pins no log yet.
 * @param {Around} around
 */
function bestCover({ given, pins, leaves }) {
  const covers = given.map(({ origin, head }) => {
    const isOfCatalog = origin === pins.catalog.checkpoint.origin;
    if (!isOfCatalog) return { size: head.size, asOf: leaves[head.size - 1]?.sealed_at ?? "", isOfCatalog };
    const index = lastPin(pins.catalog, head.size) ?? -1;
    return { size: pins.heads.get(index)?.size ?? 0, asOf: pins.catalog.pins.get(index)?.at ?? "", isOfCatalog };
  });
  return covers.sort((a, b) => a.size - b.size || a.asOf.localeCompare(b.asOf) || Number(a.isOfCatalog) - Number(b.isOfCatalog)).at(-1);
}

/**
 * @param {Derived} population
 * @param {ReturnType<typeof bestCover>} cover
 * @param {Around} around
 */
function unpinned(population, cover, { frozenSize, witnessing }) {
  const items = idsOf(population, (item) => {
    const { runs, follow_ups, corrections, definition, deadline } = item;
    if (witnessing?.covers(item)) return false;
    // That a slot has no run is pinned once its time is up.
    const isSettled = !!cover && (runs.length > 0 || deadline < cover.asOf || frozenSize <= cover.size);
    return !isSettled || [...runs, ...follow_ups, ...corrections, definition].some((entry) => entry >= cover.size);
  });
  const why = witnessing ? "which your witnesses have not confirmed" : cover ? "sealed after what your checkpoint pins" : "as you gave no checkpoint kept elsewhere";
  const detail = `Only the company's key vouches for ${figure(items.length)} of ${counted(population.items.length, "item")}, ${why}.`;
  return caution("unpinned", items.length, detail, { items });
}

/**
 * @param {Derived} population
 * @param {Around} around
 */
function unwitnessed({ window }, { witnessing, sealedBy }) {
  if (!witnessing) return [];
  const { last, refusals, unnamed } = witnessing;
  const [reached, sealed] = [secondOf(last?.reached ?? ""), secondOf(sealedBy)];
  const isBehind = reached < sealed && (reached <= window.end || reached + 2 * DAY_SECONDS < sealed);
  return [
    caution("unwitnessed", Number(!last), "Your witnesses have confirmed nothing of this period."),
    caution("unwitnessed", Number(isBehind), `Your witnesses confirm the archive only up to ${last?.reached}, so entries sealed since could have been taken out.`),
    ...refusals.map(({ name, at }) => caution("unwitnessed", 1, `The witness ${name} refused this archive at ${at}, as it has seen another history.`)),
    caution("archive_name", Number(unnamed !== null), `You gave no name for the archive, and a second name would get a second history; see that yours is ${unnamed}.`),
  ].flat();
}

/**
 * @param {Derived} population
 * @param {Around} around
 */
function sealedLate(population, { witnessing, leaves }) {
  const items = idsOf(population, (item) => isLateItem(item) || !!witnessing?.isLate(item, leaves));
  const or = items.length > idsOf(population, isLateItem).length ? ", or first witnessed over a day after sealing" : "";
  return caution("sealed_late", items.length, `Only the company's word dates ${counted(items.length, "item")} sealed after the grace${or}.`, { items });
}

/**
 * Only the first definition reaches back, and so can be cut to fit the runs that there were.
 * @param {Derived} population
 */
function definedLate(population) {
  const { schedule, window } = population;
  if (schedule.terms.length === 0) return [];
  const { definition, zone } = schedule.terms[0];
  // To say that late that a control has no schedule leaves out every day.
  const [frequency, noun] = definition.body.frequency === "per event" ? ["daily", "day"] : [definition.body.frequency, "occurrence"];
  const body = { ...definition.body, frequency, effective_from: "1970-01-01", effective_to: null, exempt_dates: [], holidays: [] };
  // After a reset of the clock, the next definition has the true date.
  const sealedAt = Math.min(...schedule.terms.map((it) => secondOf(it.definition.sealedAt)));
  const isOver = (/** @type {number} */ end) => Math.min(end, window.end) <= sealedAt;
  let possible = 0;
  for (const slot of new Schedule([{ ...definition, body }]).slotsIn(window)) {
    if (slot.start >= sealedAt) break;
    possible += Number(isOver(slot.end));
  }
  const items = idsOf(population, (item) => item.definition === definition.index && isOver(secondOf(item.end)));
  const leftOut = noun === "occurrence" && possible > items.length ? `, and leaves out ${figure(possible - items.length)} of them` : "";
  const detail = `The control's definition was sealed on ${dateOfDay(zone.dayAt(sealedAt))}, after ${counted(possible, noun)} of this period${leftOut}.`;
  return caution("defined_late", possible, detail, { items });
}

/**
 * @param {Derived} population
 * @param {number[]} entries
 */
function rulesChanged({ runs }, entries) {
  const [first] = entries.flatMap((entry) => runs.get(entry)?.body ?? []).sort((a, b) => secondOf(a.time) - secondOf(b.time));
  const detail = `The checks or thresholds changed ${counted(entries.length, "time")}, first in the run of ${first?.source} at ${first?.time}.`;
  return caution("rules_changed", entries.length, detail, { entries });
}

/** @param {Derived} population */
function corrected(population) {
  const items = idsOf(population, (item) => item.corrected !== null);
  const [sealed, left] = [population.items, asCorrected(population)].map((all) => all.filter(itemDeviation).length);
  const counts = `${counted(sealed, "proposed deviation")} as sealed, ${figure(left)} as corrected`;
  return caution("corrected", items.length, `The company has corrected ${counted(items.length, "item")}, for you to accept or reject: ${counts}.`, { items });
}

/**
 * A sign-off is meant to come later, and is shown wherever it lies.
 * @param {Derived} population
 * @param {Around} around
 */
function sealedSince(population, { leaves, frozenSize, ours }) {
  const [start, end] = [ours.start, ours.end].map(timeOfSecond);
  const entries = leaves.flatMap(({ kind, from, to }, index) =>
    index >= frozenSize && kind !== "sign_off" && from !== null && from < end && (to === null || start <= to) ? [index] : [],
  );
  const detail = `The log gained ${counted(entries.length, "entry")} about this period after the freeze, of which ${notPassed(population, population.sealed_later)} did not pass.`;
  return caution("sealed_since", entries.length, detail, { entries });
}

/**
 * @param {Derived} population
 * @param {Around} around
 * @returns {Caveats}
 */
export function caveatsOf(population, around) {
  const [cover, { changed, uncompared }] = [bestCover(around), ruleChanges(population, around)];
  const [others, last] = [population.not_production, around.witnessing?.last];
  const left = `This population leaves out ${counted(others.length, "run")} from other environments, of which ${notPassed(population, others)} did not pass.`;
  const cautions = [
    unpinned(population, cover, around),
    unwitnessed(population, around),
    definedLate(population),
    rulesChanged(population, changed),
    caution("other_environment", others.length, left, { entries: others }),
    sealedSince(population, around),
    sealedLate(population, around),
    corrected(population),
    ...around.pins.resets.map(({ from, to }) => {
      const items = idsOf(population, (item) => item.start <= from && to <= item.deadline);
      const detail = `The company set the archive's clock back from ${from} to ${to}, so only its word dates ${counted(items.length, "item")}.`;
      return caution("clock_reset", items.length, detail, { items });
    }),
  ];
  const notes = [];
  if (cover) notes.push(`Your checkpoint pins ${cover.asOf ? `${cover.isOfCatalog ? "the archive" : "this control's log"} as of ${cover.asOf}` : "no log yet"}.`);
  if (last) notes.push(`The archive as of ${last.reached} existed by ${last.witnessed.at}, witnessed by ${last.witnessed.by.join(", ")}.`);
  if (uncompared.length > 0) {
    notes.push(`The proof opens no earlier run of ${uncompared.join(", ")}, so a change of rules at the period's start would not show.`);
  }
  return { cautions: cautions.flat(), notes };
}

/**
 * A letter of another script can pass for the auditor's own, and gives another draw.
 * @param {string[]} seeds
 */
export function seedCautions(seeds) {
  const odd = [...new Set([...seeds.join("")].map((it) => it.codePointAt(0) ?? 0))].filter((it) => it < 0x20 || it > 0x7e);
  const named = odd.sort((a, b) => a - b).map((it) => `U+${it.toString(16).toUpperCase().padStart(4, "0")} (${String.fromCodePoint(it)})`);
  const detail = `The seed has ${counted(odd.length, "character")} outside printable ASCII, so it may only look like yours: ${named.join(", ")}.`;
  return caution("seed", odd.length, detail);
}

/** @param {string[]} names */
export function fileCautions(names) {
  return caution("unchecked_file", names.length, `Nothing proves ${counted(names.length, "file")} in this bundle: ${names.join(", ")}.`);
}

/**
 * Those of its proven populations, each caution led by its period if there are several, and of its seeds.
 * @param {import("./draw.js").Sample} sample
 * @param {((Caveats & {period: string}) | undefined)[]} populations
 * @returns {Caveats}
 */
export function sampleCaveats({ draws }, populations) {
  const proven = populations.flatMap((it) => it ?? []);
  const labelled = proven.flatMap(({ cautions, period }) => cautions.map((it) => (draws.length > 1 ? { ...it, detail: `${period}: ${it.detail}` } : it)));
  const cautions = [...labelled, ...seedCautions(draws.filter(isSeededDraw).map((draw) => draw.seed))];
  return { cautions, notes: [...new Set(proven.flatMap((it) => it.notes))] };
}
