// One source's runs, each compared with the run before it.
//
// A source may check several batches in each slot, and a batch's name may be new each time. So its runs are laid in
// lanes: a run follows its own batch, or else takes over the likest lane that its round leaves free.

import { KINDS, canonical, ofRules, ofRuns, sortedUnion } from "./differences.js";
import { secondOf } from "./time.js";

/** @typedef {import("./differences.js").Difference} Difference */
/** @typedef {import("./differences.js").Rule} Rule */
/** @typedef {{entry: number, time: string}} RunAt */
/** @typedef {{time: string, before: RunAt | null, after: RunAt | null, differences: Difference[]}} Found */

/**
 * @typedef {object} Seen
 * @property {import("./item.js").SealedRun} run
 * @property {boolean} inPeriod
 * @property {Rule[] | null} rules `null` if they could not be read.
 * @property {number} round Counts the control's slots that hold a run; outside any slot, its days.
 */

/** @typedef {{runs: Seen[], last: Seen, rules: import("./differences.js").Rules, isWhole: boolean}} Lane */

/** @type {(seen: Seen) => RunAt} */
const runAt = ({ run }) => ({ entry: run.index, time: run.body.time });

/** @type {(a: RunAt, b: RunAt) => number} */
const byPlace = (a, b) => secondOf(a.time) - secondOf(b.time) || a.entry - b.entry;

/**
 * A run that broke or is empty has one record more than it has rules.
 * @param {Seen} seen
 */
const isWhole = ({ rules, run }) => rules?.length === Object.values(run.body.counts).reduce((sum, n) => sum + n);

const datasets = (/** @type {Seen} */ { rules }) => sortedUnion((rules ?? []).flatMap((rule) => rule.dataset ?? []));
const sameDatasets = (/** @type {Seen} */ a, /** @type {Seen} */ b) => canonical(datasets(a)) === canonical(datasets(b));
const rulesOf = (/** @type {Seen} */ { rules }) => new Map(rules?.map((rule) => [rule.key, rule]));
const batchOf = (/** @type {Seen} */ { run }) => (run.body.batch === null ? "The batch without a name" : `Batch ${run.body.batch}`);

/** @type {(seen: Seen, before: Seen | null, differences: Difference[]) => Found & {after: RunAt}} */
const change = (seen, before, differences) => ({ time: seen.run.body.time, before: before && runAt(before), after: runAt(seen), differences });

/** @type {(seen: Seen, subject: string) => ReturnType<typeof change>} */
const firstSeen = (seen, subject) => change(seen, null, [{ kind: "first_seen", subject, before: null, after: datasets(seen).join(", ") || null }]);

/** @type {(due: Seen, last: Seen, subject: string) => ReturnType<typeof change>} */
const stopped = (due, last, subject) => change(due, last, [{ kind: "stopped", subject, before: datasets(last).join(", ") || null, after: null }]);

const longestGap = (/** @type {Seen[]} */ own) => own.slice(1).reduce((most, it, at) => Math.max(most, it.round - own[at].round), 1);

/**
 * The run of `all` by which `own` had been absent for longer than ever between two of its runs.
 * @type {(own: Seen[], all: Seen[]) => Seen | undefined}
 */
function overdue(own, all) {
  const due = own[own.length - 1].round + longestGap(own);
  return all.find((it) => it.round > due);
}

/**
 * An engine may leave out the thresholds of a check that gave no verdict, or those that it derives from a definition.
 * @type {(old: Rule, now: Rule) => boolean}
 */
function isFaded(old, now) {
  const [had, has] = [old.thresholds, now.thresholds];
  if (had === null || old.version !== now.version || old.dataset !== now.dataset) return false;
  if (has === null) return true;
  const names = Object.keys(has);
  const isKept = (/** @type {string} */ name) => Object.hasOwn(had, name) && canonical(had[name]) === canonical(has[name]);
  return "definition" in has && names.length < Object.keys(had).length && names.every(isKept);
}

/** @type {(lane: Lane, seen: Seen) => Difference[]} */
function follow(lane, seen) {
  const [old, now, order] = [lane.last.run.body, seen.run.body, Object.keys(KINDS)];
  let differences = ofRuns(old, now);
  if (old.rules.sha256 !== now.rules.sha256 || JSON.stringify(old.counts) !== JSON.stringify(now.counts)) {
    const rules = rulesOf(seen);
    for (const [key, known] of lane.rules) {
      const rule = rules.get(key);
      // A broken run says nothing of the checks that it lost.
      if (rule ? now.counts.exception > 0 && isFaded(known, rule) : !isWhole(seen)) rules.set(key, known);
    }
    differences = [...ofRules(lane.rules, rules, lane.isWhole), ...differences];
    lane.rules = rules;
  }
  lane.isWhole ||= isWhole(seen);
  lane.runs.push(seen);
  lane.last = seen;
  return differences.sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
}

/**
 * Higher for a lane that `seen` is more likely to continue.
 * @type {(lane: Lane, seen: Seen) => number}
 */
const likeness = ({ last }, seen) => Number(last.run.body.rules.sha256 === seen.run.body.rules.sha256) + Number(sameDatasets(last, seen));

/** @type {(lanes: Lane[], seen: Seen) => Lane | undefined} */
const likest = (lanes, seen) => lanes.sort((a, b) => likeness(a, seen) - likeness(b, seen) || a.last.round - b.last.round).at(-1);

/**
 * Every change among `runs`, in order.
 * @param {Seen[]} runs
 * @param {Seen[]} all
 */
function compare(runs, all) {
  const [lanes, changes, rounds] = [/** @type {Lane[]} */ ([]), /** @type {ReturnType<typeof change>[]} */ ([]), /** @type {Seen[][]} */ ([])];
  for (const [at, seen] of runs.entries()) {
    if (runs[at - 1]?.round !== seen.round) rounds.push([]);
    rounds[rounds.length - 1].push(seen);
  }
  for (const [n, round] of rounds.entries()) {
    const [named, previous] = [new Set(round.map((it) => it.run.body.batch)), rounds[n - 1]?.[0].round];
    /** @type {[Lane, string][]} */
    const told = [];
    for (const [position, seen] of round.entries()) {
      const isFree = (/** @type {Lane} */ lane) =>
        lane.last.round === previous &&
        !named.has(lane.last.run.body.batch) &&
        !(likeness(lane, seen) === 0 && round.slice(position + 1).some((later) => likeness(lane, later) > 0));
      let lane = lanes.find((it) => it.last.run.body.batch === seen.run.body.batch) ?? likest(lanes.filter(isFree), seen);
      // One more batch of a dataset that is checked already starts from that dataset's rules.
      const like = !lane && n > 0 && likest(lanes.filter((it) => likeness(it, seen) > 0), seen);
      if (like) lanes.push((lane = { ...like, runs: [] }));
      if (!lane) {
        // The first round may have lost a batch to a crash.
        if (seen.round > runs[0].round + 1) changes.push(firstSeen(seen, batchOf(seen)));
        lanes.push({ runs: [seen], last: seen, rules: rulesOf(seen), isWhole: isWhole(seen) });
        continue;
      }
      const [before, differences] = [lane.last, follow(lane, seen)];
      if (differences.length === 0) continue;
      const words = canonical(differences);
      if (told.some(([other, said]) => other !== lane && said === words)) continue;
      told.push([lane, words]);
      changes.push(change(seen, before, differences));
    }
  }
  for (const { runs: own, last } of lanes) {
    const late = overdue(own, all);
    const due = late && runs.find((it) => it.round >= late.round);
    if (due && !lanes.some((it) => it.last.round > last.round && sameDatasets(it.last, last))) changes.push(stopped(due, last, batchOf(last)));
  }
  return changes;
}

/**
 * `null` for a source that the period has nothing to say of.
 * @param {Seen[]} own One source's among `all`.
 * @param {Seen[]} all
 */
export function timelineOf(own, all) {
  const [first, last, opening] = [own[0], own[own.length - 1], all.find((it) => it.inPeriod)];
  if (!opening) return null;
  const [{ source }, telling, due] = [first.run.body, own.filter((it) => it.rules?.length), overdue(own, all)];
  const found = compare(telling, all);
  if (first.round > longestGap(own)) found.push(firstSeen(first, source));
  if (due) found.push(stopped(due, last, source));
  found.sort((a, b) => byPlace(a.after, b.after));

  // Nothing is claimed across a change, or across a run whose rules could not be read.
  const from = [...found.map((it) => it.after), ...own.filter((it) => it.rules === null).map(runAt)].sort(byPlace).at(-1);
  const steady = telling.filter((it) => isWhole(it) && (!from || byPlace(runAt(it), from) >= 0));
  const changes = found.filter((it) => byPlace(it.after, runAt(opening)) >= 0);
  const ours = own.filter((it) => it.inPeriod);
  const unread = ours.filter((it) => it.rules === null).length;
  const broken = ours.filter((it) => !isWhole(it)).length - unread;
  const span = steady.length > 1 && steady[steady.length - 1].inPeriod && unread === 0 ? [steady[0], steady[steady.length - 1]].map(runAt) : null;

  /** @type {(n: number, noun: string) => string} */
  const plural = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
  const sentences = changes.length > 0 ? [`${plural(changes.length, "change")} in the period.`] : [];
  const [since, upTo] = (span ?? []).map(({ time }) => `${time.slice(0, 16).replace("T", " ")} UTC`);
  if (unread > 0) sentences.push(`The rules of ${plural(unread, "run")} could not be read.`);
  else if (span) sentences.push(`Unchanged since ${since}, in ${steady.length} runs up to ${upTo}.`);
  else if (changes.length === 0) sentences.push("Too few whole runs to compare.");
  if (broken > 0) sentences.push(`${plural(broken, "run")} broke or held no check, and cannot show every rule.`);
  if (ours.length === 0 && changes.length === 0) return null;
  const ends = { unchanged_since: span?.[0] ?? null, last_run: span?.[1] ?? runAt(last) };
  return { source, changes, ...ends, runs: ours.length, broken, statement: sentences.join(" ") };
}
