// What an auditor decides on, from a proven population and its checked evidence.

import { worstOf } from "./bundle-files.js";
import { changesOf } from "./changes.js";
import { claimWords } from "./correction.js";
import { groupBy } from "./groups.js";
import { itemDeviation } from "./item.js";
import { isWarning } from "./run.js";
import { signerCapacity } from "./sign-off.js";
import { dateOfDay } from "./time.js";

/** @typedef {import("./population.js").Population} Population */
/** @typedef {import("./item.js").Item} Item */
/** @typedef {Pick<import("./bundle-files.js").BundleObjects, "entries" | "records">} Checked */

/** @type {(item: Item) => boolean} */
const wentWrong = (item) => item.followed_up !== "not_needed" && item.corrected !== "not_due";

/** @type {(items: Item[]) => string[]} */
const itemIds = (items) => items.map((it) => it.id);

/** @type {(population: Population, item: Item) => Item} */
const correctedItem = ({ rederived }, item) => rederived.get(item.id) ?? item;

/** @type {(item: Item) => boolean} */
const isStillProposed = (item) => item.corrected !== "not_due" && itemDeviation(item) !== null;

/**
 * @param {Checked} checked
 * @param {number[]} runs
 * @param {number[]} followUps
 * @returns {import("./examined.js").Authentic}
 */
function authenticOf({ entries }, runs, followUps = []) {
  return worstOf([...runs, ...followUps].flatMap((entry) => entries.get(entry) ?? [])) ?? (runs.some((entry) => entries.has(entry)) ? "verified" : "untested");
}

/** @type {(checked: Checked, runs: number[]) => import("./examined.js").Result[]} */
const resultsOf = ({ records }, runs) =>
  runs
    .flatMap((entry) => records.get(entry) ?? [])
    .map((record) => ({ name: record.rule.name, result: record.result, isWarning: isWarning(record), observed: record.observed_values }));

/**
 * The stretches of consecutive items that have one key. Those whose key is `null` lie between them.
 * @param {Item[]} items
 * @param {(item: Item) => string | null} keyOf
 */
function streaksOf(items, keyOf) {
  const [streaks, keys] = [/** @type {Item[][]} */ ([]), items.map(keyOf)];
  for (const [at, key] of keys.entries()) {
    if (key !== null && key === keys[at - 1]) streaks[streaks.length - 1].push(items[at]);
    else if (key !== null) streaks.push([items[at]]);
  }
  return streaks;
}

/**
 * @param {Population} population
 * @param {Checked} checked
 * @returns {import("./examined.js").Incident[]}
 */
function incidentsOf(population, checked) {
  const { items, followUps } = population;
  const names = new Map(population.corrections.map((it) => [it.index, it.body.id]));
  const correctionsOf = (/** @type {Item[]} */ own) => [...new Set(own.flatMap((it) => it.corrections.flatMap((entry) => names.get(entry) ?? [])))];
  // An export holds the first of the items that failed alike, which may itself have needed no follow-up.
  const leaders = new Map(streaksOf(items, (it) => it.failure).flatMap((own) => own.map((it) => [it.id, own[0]])));

  /** @type {(own: Item[], leader: Item) => import("./examined.js").Incident} */
  const incident = (own, leader) => {
    const [[{ id, status, failure, start }], anew] = [own, own.map((it) => correctedItem(population, it))];
    const answers = new Set(own.flatMap((it) => it.follow_ups));
    return {
      id,
      status,
      failure,
      items: itemIds(own),
      start,
      end: own[own.length - 1].end,
      deviations: itemIds(own.filter(itemDeviation)),
      asCorrected: { items: itemIds(anew.filter(wentWrong)), deviations: itemIds(anew.filter(isStillProposed)) },
      checks: resultsOf(checked, leader.runs).filter((it) => it.result !== "pass"),
      authentic: authenticOf(checked, [leader, ...own].flatMap((it) => it.runs), [...answers]),
      followUps: followUps.filter((it) => answers.has(it.index)).map(({ index, sealedAt, body }) => ({ entry: index, sealedAt, ...body })),
      corrections: correctionsOf(own),
    };
  };
  const sealed = streaksOf(items, (it) => (it.followed_up === "not_needed" ? null : it.failure));
  const worsened = streaksOf(items, (it) => {
    const anew = correctedItem(population, it);
    const isNew = it.followed_up === "not_needed" ? wentWrong(anew) : itemDeviation(it) === null && isStillProposed(anew);
    return isNew ? JSON.stringify([anew.failure, correctionsOf([it])]) : null;
  });
  return [
    ...sealed.map((own) => incident(own, leaders.get(own[0].id) ?? own[0])),
    ...worsened.map((own) => {
      const anew = own.map((it) => correctedItem(population, it));
      return { ...incident(anew, anew[0]), deviations: [], onlyIf: correctionsOf(own)[0] };
    }),
  ].sort((a, b) => (a.id < b.id ? -1 : Number(a.id > b.id)));
}

/**
 * One for each decision, however many entries it took.
 * @param {Population} population
 * @returns {import("./examined.js").Decision[]}
 */
function decisionsOf(population) {
  const byId = [...groupBy(population.corrections, (it) => it.body.id)].sort(([a], [b]) => a.length - b.length || (a < b ? -1 : 1));
  return byId.map(([id, entries]) => {
    const [{ claim, reason, proposed, approved }, indexes] = [entries[0].body, new Set(entries.map((it) => it.index))];
    const own = population.items.filter((item) => item.corrections.some((entry) => indexes.has(entry)));
    const deviationsAsCorrected = own.filter((it) => isStillProposed(correctedItem(population, it))).length;
    return { id, words: claimWords(claim), reason, proposed, approved, items: itemIds(own), deviationsAsSealed: own.filter(itemDeviation).length, deviationsAsCorrected };
  });
}

/**
 * An id is the same in every export that shows the change.
 * @param {import("./changes.js").Changes} changes
 * @returns {import("./examined.js").Change[]}
 */
function changesInOrder({ control, sources }) {
  const [all, seen] = [[{ source: null, changes: control }, ...sources], new Map()];
  const flat = all.flatMap(({ source, changes }) =>
    changes.map(({ time, after, differences, authorization, needs_authorization }) => {
      const name = source === null ? time : `${after?.entry} ${source}`;
      seen.set(name, (seen.get(name) ?? 0) + 1);
      return { id: `${name} #${seen.get(name)}`, time, source, differences, needsAuthorization: needs_authorization, authorization };
    }),
  );
  return flat.sort((a, b) => (a.time < b.time ? -1 : Number(a.time > b.time)));
}

/**
 * The items' runs of each rule set, in the log's order.
 * @param {Population} population
 */
export function runsByRules({ items, runs }) {
  const entries = items.flatMap((it) => it.runs).sort((a, b) => a - b);
  return [...groupBy(entries.flatMap((entry) => runs.get(entry) ?? []), (run) => run.body.rules.sha256).values()];
}

/**
 * @param {Population} population
 * @param {Checked} checked
 * @returns {import("./examined.js").Version[]}
 */
function versionsOf(population, checked) {
  return runsByRules(population).map((runs) => {
    const [[{ index, body }], times] = [runs, runs.map((it) => it.body.time).sort()];
    const when = { runs: runs.length, first: times[0], last: times[times.length - 1] };
    const inspected = { entry: index, runId: body.run_id, authentic: authenticOf(checked, [index]), results: resultsOf(checked, [index]) };
    return { id: body.rules.sha256, source: body.source, ...when, ...inspected, rules: population.ruleSets.get(body.rules.sha256)?.rules ?? [] };
  });
}

/**
 * @param {import("./sign-off.js").CheckedSignOff} checked
 * @param {boolean} hasKey
 * @returns {import("./examined.js").SignOffFact}
 */
function signOffFact({ statement, sealedAt, standing, state, steps, isUnconfirmed }, hasKey) {
  const { period, name, meaning, words } = statement;
  const said = { period, name, capacity: signerCapacity(statement), meaning, exceptions: words, sealedAt, standing };
  if (!hasKey && state !== "failed") return { ...said, state: "unchecked", isUnconfirmed: false, detail: "nothing vouches for the log that holds it, as you gave no key" };
  return { ...said, state, isUnconfirmed, detail: steps.list.find((it) => it.state === steps.state && it.state !== "verified")?.note ?? "" };
}

/**
 * @param {Checked} checked
 * @param {{seed: string, size: number | "by_frequency", drawn: Item[]}} sampling
 * @returns {import("./examined.js").Sample}
 */
function sampleOf(checked, { seed, size, drawn }) {
  const rows = drawn.map((item) => {
    const authentic = authenticOf(checked, item.runs, item.follow_ups);
    return { item: item.id, authentic, deviation: itemDeviation(item) ?? (authentic === "failed" ? "not authentic" : null) };
  });
  return { seed, size: drawn.length, basis: size === "by_frequency" ? "table" : "own", rows };
}

/**
 * @param {{population: Population, log: import("./anchor.js").AnchoredLog, signOffs: import("./sign-off.js").CheckedSignOff[]}} proof One that holds.
 * @param {Checked} checked
 * @param {Parameters<typeof sampleOf>[1] | null} sampling
 * @param {boolean} hasKey
 * @returns {import("./examined.js").Proven}
 */
export function provenOf({ population, log: { catalog }, signOffs }, checked, sampling, hasKey) {
  const { items, days, window, schedule, provisional, cautions } = population;
  const governing = schedule.terms.findLast((it) => (items.length > 0 ? it.definition.index === items.at(-1)?.definition : it.starts.start < window.end));
  const [definition, changes] = [(governing ?? schedule.terms[0])?.definition.body ?? null, changesOf(population)];
  return {
    archive: catalog.archive,
    company: catalog.settings[catalog.settings.length - 1].company,
    key: catalog.keys[0].logs.fingerprint,
    catalogCheckpoint: catalog.checkpoint.note,
    sealedBy: population.sealed_by,
    provisional,
    days: { first: dateOfDay(days.first), last: dateOfDay(days.last) },
    zone: definition?.time_zone ?? "UTC",
    definition,
    items,
    notYetDue: population.not_yet_due,
    runs: items.reduce((sum, it) => sum + it.runs.length, 0),
    cautions,
    notes: [...population.notes, ...changes.notes],
    incidents: incidentsOf(population, checked),
    corrections: decisionsOf(population),
    changes: changesInOrder(changes),
    versions: versionsOf(population, checked),
    signOffs: signOffs.map((it) => signOffFact(it, hasKey)),
    sample: sampling && sampleOf(checked, sampling),
  };
}
