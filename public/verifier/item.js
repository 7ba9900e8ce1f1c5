// One item of a population: a slot, or for a per-event control a run.

import { globMatches } from "./definition.js";
import { onlyWarns, slotTime } from "./run.js";
import { DAY_SECONDS, dateOfDay, secondOf, timeOfSecond } from "./time.js";

export const DEFAULT_FOLLOW_UP_DAYS = 5;
/** How long an unresolved follow-up can stand for more of the same failure. */
const STANDS_DAYS = 14;

// Each from best to worst.
const RESULT_ORDER = /** @type {const} */ (["pass", "exception", "fail"]);
const TIMING_ORDER = /** @type {const} */ (["on_time", "sealed_late", "adopted", "started_late"]);

/** @typedef {import("./entry.js").Sealed<import("./run.js").Run>} SealedRun */
/** @typedef {import("./entry.js").Sealed<import("./definition.js").FollowUp>} SealedFollowUp */
/** @typedef {Map<string, import("./definition.js").RuleSet>} RuleSets By their digests. */

/**
 * @typedef {object} Item
 * @property {string} id
 * @property {typeof RESULT_ORDER[number] | "incomplete" | "missed"} status
 * @property {string} start
 * @property {string} end
 * @property {string} deadline
 * @property {string} month The month of its start in the control's time zone: `2026-07`.
 * @property {number} definition The entry of the definition that governs it.
 * @property {number[]} runs The entries of its runs, in the log's order.
 * @property {typeof RESULT_ORDER[number] | null} result The worst of its runs' results.
 * @property {boolean} warning It failed on warnings alone.
 * @property {import("./definition.js").Requirement[]} missing The requirements that it does not meet.
 * @property {typeof TIMING_ORDER[number] | null} timing Each source and requirement counts with its most timely run.
 * @property {boolean} repeated One source ran more than once on one batch.
 * @property {string} rule_version The short digests of its runs' rule sets, sorted, with `+` between.
 * @property {"all" | "some" | "none"} inputs_hashed
 * @property {string} failure What went wrong, as text that is equal for items that went wrong in the same way.
 * @property {"not_needed" | "in_time" | "late" | "not_yet_due" | "overdue"} followed_up
 * @property {string} follow_up_due
 * @property {number[]} follow_ups The entries of the follow-ups that answer it.
 * @property {typeof RESULT_ORDER[number] | "incomplete" | "missed" | "not_due" | null} corrected What approved corrections make of its status.
 * @property {number[]} corrections Their entries.
 * @property {import("./witnessed.js").Witnessed} [witnessed] Only if the reader's witnesses confirm it.
 */

/**
 * What is the same for every item of a population.
 * @typedef {{control: string, sealedBy: string, followUps: SealedFollowUp[], ruleSets: RuleSets}} ItemContext
 */

/**
 * @param {import("./definition.js").Requirement} requirement
 * @param {import("./run.js").Run} run
 * @param {RuleSets} ruleSets
 */
function meetsRequirement({ source, check, column }, run, ruleSets) {
  /** @type {(glob: string | undefined, ...texts: (string | null)[]) => boolean} */
  const matches = (glob, ...texts) => glob === undefined || texts.some((it) => it !== null && globMatches(glob, it));
  if (!matches(source, run.source)) return false;
  if (check === undefined && column === undefined) return true;
  const rules = ruleSets.get(run.rules.sha256)?.rules ?? [];
  return rules.some((rule) => matches(check, rule.name, rule.rule_id, rule.key) && matches(column, rule.column));
}

/**
 * The worst among the groups of each one's best run.
 * @param {SealedRun[][]} groups
 * @param {string} deadline
 * @returns {Item["timing"]}
 */
function timingOfRuns(groups, deadline) {
  const rankOf = (/** @type {SealedRun} */ { body, sealedAt }) =>
    body.time > deadline ? 3 : sealedAt <= deadline ? 0 : body.adopted ? 2 : 1;
  const best = groups.map((runs) => runs.reduce((rank, run) => Math.min(rank, rankOf(run)), Infinity));
  return TIMING_ORDER.findLast((_, rank) => best.includes(rank)) ?? null;
}

/**
 * @param {import("./run.js").Run[]} runs
 * @param {Item["missing"]} missing
 */
function failureOfRuns(runs, missing) {
  const failed = runs.flatMap((run) => {
    const kind = run.result === "fail" && onlyWarns(run) ? "warn" : run.result;
    return kind === "pass" ? [] : [`${kind} ${run.failing?.slice(0, 16) ?? "-"}`];
  });
  const gaps = missing.map(({ source, check, column }) => {
    const given = Object.entries({ source, check, column }).filter(([, glob]) => glob !== undefined);
    return `lacks ${given.map((it) => it.join(" ")).join(", ")}`;
  });
  return runs.length === 0 ? "missed" : [...[...new Set(failed)].sort(), ...gaps].join("; ");
}

/**
 * The follow-ups that answer an item: the last one before its failure, if that still stands, and those after it.
 * @param {SealedFollowUp[]} all
 * @param {string} start
 * @param {string} failure
 * @param {(it: SealedFollowUp) => boolean} precedes
 */
function answersOfItem(all, start, failure, precedes) {
  const about = all.filter(
    ({ body }) => body.from <= start && (start <= body.to || start <= (body.until ?? "")) && (body.failure ?? failure) === failure,
  );
  const standing = about
    .filter((it) => it.body.failure !== null && precedes(it))
    .slice(-1)
    .filter(({ body }) => !body.resolved && body.until !== null)
    .filter(({ sealedAt }) => secondOf(start) <= secondOf(sealedAt) + STANDS_DAYS * DAY_SECONDS);
  return [...standing, ...about.filter((it) => start <= it.body.to && !precedes(it))];
}

/**
 * @param {ItemContext} context
 * @param {import("./schedule.js").Slot} slot
 * @param {SealedRun[]} runs
 * @returns {Item}
 */
export function slotItem({ control, sealedBy, followUps, ruleSets }, slot, runs) {
  const [definition, bodies] = [slot.term.definition.body, runs.map((run) => run.body)];
  const [start, end, deadline] = [slot.start, slot.end, slot.deadline].map(timeOfSecond);
  const missing = definition.requires.filter(
    (it) => runs.length > 0 && !bodies.some((run) => meetsRequirement(it, run, ruleSets)),
  );
  const result = RESULT_ORDER.findLast((it) => bodies.some((run) => run.result === it)) ?? null;
  const status = result === null ? "missed" : missing.length > 0 ? "incomplete" : result;
  const warning = status === "fail" && bodies.every(onlyWarns);
  const ofSources = [...new Set(bodies.map((run) => run.source))].map((it) => runs.filter((run) => run.body.source === it));
  const ofRequirements = definition.requires.map((it) => runs.filter((run) => meetsRequirement(it, run.body, ruleSets)));
  const isHashed = (/** @type {import("./run.js").Run} */ { counts, inputs_hashed }) =>
    inputs_hashed === counts.pass + counts.fail + counts.warn + counts.exception;

  const [failure, isGap] = [failureOfRuns(bodies, missing), status === "missed" || status === "incomplete"];
  const lastFailure = runs.findLast((run) => run.body.result !== "pass")?.index ?? -1;
  const precedes = (/** @type {SealedFollowUp} */ it) =>
    it.index < lastFailure || (isGap && it.body.to < start && it.sealedAt <= deadline);
  const answers = status === "pass" ? [] : answersOfItem(followUps, start, failure, precedes);
  // A gap is known only once the deadline has passed.
  const known = isGap ? slot.deadline : slot.end;
  const due = timeOfSecond(known + DAY_SECONDS * (definition.follow_up_days ?? DEFAULT_FOLLOW_UP_DAYS));
  /** @type {Item["followed_up"]} */
  let followedUp = sealedBy <= due ? "not_yet_due" : "overdue";
  if (answers.length > 0) followedUp = answers[0].sealedAt <= due ? "in_time" : "late";
  if (status === "pass" || (warning && !definition.follow_up_warnings)) followedUp = "not_needed";

  return {
    id: `${control}/${start}`,
    status,
    start,
    end,
    deadline,
    month: dateOfDay(slot.term.zone.dayAt(slot.start)).slice(0, 7),
    definition: slot.term.definition.index,
    runs: runs.map((run) => run.index),
    result,
    warning,
    missing,
    timing: timingOfRuns([...ofSources, ...ofRequirements], deadline),
    repeated: new Set(bodies.map((run) => JSON.stringify([run.source, run.batch]))).size < runs.length,
    rule_version: [...new Set(bodies.map((run) => run.rules.sha256.slice(0, 16)))].sort().join("+"),
    inputs_hashed: bodies.every((run) => run.inputs_hashed === 0) ? "none" : bodies.every(isHashed) ? "all" : "some",
    failure,
    followed_up: followedUp,
    follow_up_due: due,
    follow_ups: answers.map((it) => it.index),
    corrected: null,
    corrections: [],
  };
}

/**
 * A run of a per-event control, which has a day to be sealed unless the definition says otherwise.
 * @param {ItemContext} context
 * @param {SealedRun} run
 * @param {import("./schedule.js").Term} term
 * @returns {Item}
 */
export function eventItem(context, run, term) {
  const start = secondOf(slotTime(run.body));
  const deadline = term.businessDeadline(start) ?? start + (term.definition.body.grace_seconds ?? DAY_SECONDS);
  const item = slotItem(context, { start, end: start, deadline, term }, [run]);
  return { ...item, id: `${item.id}/${run.body.identity.slice(0, 16)}` };
}

/** @param {Item} item */
export function isLateItem({ timing }) {
  return timing !== null && timing !== "on_time";
}

/**
 * Why it is proposed as a deviation, authenticity aside. A failed check alone is none.
 * @param {Item} item
 */
export function itemDeviation({ status, followed_up }) {
  if (status === "missed" || status === "incomplete") return status;
  return followed_up === "late" || followed_up === "overdue" ? "no timely follow-up" : null;
}
