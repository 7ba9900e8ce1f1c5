// What changed in a control during a period, with each change's authorization, from its population's proof alone.
//
// That holds only the last runs before the period, so the server, which reads further back, can date an unchanged
// source earlier, and tell sooner that one came or stopped.

import { roundsIn } from "./derive.js";
import { ofDefinitions, ofKeys, sortedUnion } from "./differences.js";
import { isProductionRun } from "./run.js";
import { DAY_SECONDS, clampSecond, secondOf, spanHolds, timeOfSecond } from "./time.js";
import { timelineOf } from "./timeline.js";

/** In seconds: how far before a period the runs lie that its rules may be compared with. */
export const LOOK_BACK = 400 * DAY_SECONDS;

/** @typedef {import("./population.js").Population} Population */
/** @typedef {import("./timeline.js").Found} Found */
/** @typedef {ReturnType<typeof changesOf>} Changes The members are those of `tickmark changes --json`. */

/**
 * In the order in which they ran, so that catching up on an old slot under new rules is no change.
 * @param {Population} population
 * @returns {import("./timeline.js").Seen[]}
 */
function inOrder({ runs: ours, sealed_later, baseline, ruleSets, schedule, window }) {
  const later = new Set(sealed_later);
  const runs = [...baseline.runs, ...ours.values()].filter((run) => !later.has(run.index) && isProductionRun(run.body));
  runs.sort((a, b) => secondOf(a.body.time) - secondOf(b.body.time) || a.index - b.index);
  const starts = runs.map(roundsIn(schedule, runs, window.end));
  let round = 0;
  return runs.map((run, at) => {
    if (at > 0 && starts[at] !== starts[at - 1]) round++;
    const set = ruleSets.get(run.body.rules.sha256) ?? baseline.ruleSets.get(run.body.rules.sha256);
    return { run, inPeriod: ours.has(run.index), rules: set?.rules ?? null, round };
  });
}

/**
 * A definition belongs to the period in which it was sealed, and to the one that holds its first slot.
 * @param {Population} population
 * @returns {Found[]}
 */
function ofControl({ schedule: { terms }, window, baseline: { keys } }) {
  const definitions = terms.map((term, at) => {
    const [{ body, sealedAt }, { start }] = [term.definition, term.starts];
    const [first] = term.slots({ start, end: clampSecond(start + LOOK_BACK) });
    const second = first?.start ?? start;
    /** @type {Found["differences"]} */
    let differences = [];
    if (at > 0 && (spanHolds(window, second) || spanHolds(window, secondOf(sealedAt)))) {
      differences = ofDefinitions(terms[at - 1].definition.body, body);
    } else if (at === 0 && spanHolds(window, start) && start > window.start) {
      differences = [{ kind: "schedule", subject: "The control takes effect", before: null, after: `${body.frequency} (${body.time_zone})` }];
    }
    return { time: timeOfSecond(second), differences };
  });
  const rotations = keys.slice(1).map((now, at) => ({ time: now.sealedAt, differences: ofKeys(keys[at], now) }));
  const all = [...definitions, ...rotations.filter((it) => spanHolds(window, secondOf(it.time)))].filter((it) => it.differences.length > 0);
  return all.map((it) => ({ ...it, before: null, after: null })).sort((a, b) => secondOf(a.time) - secondOf(b.time));
}

/** @param {import("./timeline.js").Seen[]} seen */
function notesOn(seen) {
  const [earlier, unseen] = [seen.filter((it) => !it.inPeriod), "A change before a source's first run in the period"];
  if (earlier.length === 0) return [`No run before the period was read: there is none, or your access does not reach it. ${unseen} would not show.`];
  return earlier.some((it) => it.rules === null) ? [`The rules of a run before the period could not be read. ${unseen} might not show.`] : [];
}

/** @param {Population} population A proven one. */
export function changesOf(population) {
  const { control_id, period, freeze, authorizations } = population;
  const authorized = (/** @type {Found} */ change, /** @type {string | null} */ source) => {
    const own = authorizations.filter(({ body }) => body.source === source && body.run === change.after?.entry);
    const all = own.map(({ index, sealedAt, body }) => ({ entry: index, sealed_at: sealedAt, ...body }));
    const needs_authorization = source !== null && change.differences.some(({ kind }) => kind !== "source_version" && kind !== "engine");
    return { ...change, needs_authorization, authorization: all.at(-1) ?? null, superseded: all.slice(0, -1) };
  };
  const seen = inOrder(population);
  const sources = sortedUnion(seen.map((it) => it.run.body.source)).flatMap((source) => {
    const timeline = timelineOf(seen.filter((it) => it.run.body.source === source), seen);
    return timeline ? [{ ...timeline, changes: timeline.changes.map((it) => authorized(it, source)) }] : [];
  });
  return { control_id, period, freeze, control: ofControl(population).map((it) => authorized(it, null)), sources, notes: notesOn(seen) };
}
