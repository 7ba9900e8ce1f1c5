// The differences between two rule sets, runs, definitions or sets of keys, in words.

import { counted } from "./caution.js";
import { DEFAULT_FOLLOW_UP_DAYS } from "./item.js";
import { byCodePoints } from "./run.js";
import { hasMembers } from "./shape.js";
import { duration } from "./time.js";

const NOT_CAPTURED = "not captured";
const MILLISECONDS = new Map(Object.entries({ millisecond: 1, second: 1e3, minute: 6e4, hour: 3.6e6, day: 8.64e7 }));

/** Each kind of difference with its words on a page, in the order in which a change lists them. */
export const KINDS = {
  rule_removed: "Rule removed",
  rule_added: "Rule added",
  threshold: "Threshold",
  rule_renamed: "Rule renamed",
  severity: "Severity",
  rule: "Rule",
  rule_version: "Rule version",
  dataset: "Dataset",
  source_version: "Source version",
  engine: "Engine",
  first_seen: "First seen",
  stopped: "Stopped running",
  schedule: "Schedule",
  definition: "Definition",
  key: "Key",
};

/** @typedef {keyof typeof KINDS} Kind */
/** @typedef {{kind: Kind, subject: string, before: string | null, after: string | null}} Difference */
/** @typedef {import("./definition.js").RuleSet["rules"][number]} Rule */
/** @typedef {Map<string, Rule>} Rules By their keys. */
/** @typedef {import("./definition.js").Definition} Definition */

/**
 * RFC 8785.
 * @param {unknown} value
 * @returns {string}
 */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (!hasMembers(value)) return JSON.stringify(value);
  return `{${Object.keys(value).sort().map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`)}}`;
}

/** @type {(kind: Kind, subject: string, both: string[]) => Difference[]} */
const differing = (kind, subject, [before, after]) => (before === after ? [] : [{ kind, subject, before, after }]);

/** @type {(...lists: Iterable<string>[]) => string[]} */
export const sortedUnion = (...lists) => [...new Set(lists.flatMap((it) => [...it]))].sort(byCodePoints);

const label = (/** @type {Rule} */ { name, column }) => (column === null || name.includes(column) ? name : `${name} on ${column}`);

/** A text of several lines, such as a check's YAML, is shown as it was written. */
const shown = (/** @type {unknown} */ value) => (typeof value === "string" && value.includes("\n") ? value : canonical(value));

/** @param {Rule} rule */
function allThresholds({ thresholds }) {
  if (thresholds === null) return `thresholds ${NOT_CAPTURED}`;
  const set = sortedUnion(Object.keys(thresholds)).filter((name) => thresholds[name] !== null);
  return set.map((name) => `${name}: ${shown(thresholds[name]).trimEnd()}`).join("\n") || "no thresholds";
}

/**
 * Soda gives one age limit in milliseconds or in the contract's unit, by its release and by whether the check ran.
 * @param {Record<string, unknown>} thresholds
 */
function inMilliseconds(thresholds) {
  const { unit, ...scaled } = JSON.parse(canonical(thresholds));
  const factor = typeof unit === "string" && MILLISECONDS.get(unit);
  const ranges = [scaled.fail_when, scaled.warn_when].filter(Array.isArray).flat().filter(hasMembers);
  const bounds = ranges.flatMap((range) => Object.values(range));
  if (!factor || bounds.length === 0 || bounds.some((it) => typeof it !== "number") || !("definition" in scaled)) return null;
  for (const range of ranges) for (const name of Object.keys(range)) range[name] = Number(range[name]) * factor;
  return canonical(scaled);
}

/**
 * Its thresholds without its name, which Soda repeats in a check's definition.
 * @param {Rule} rule
 */
function unnamed({ thresholds, name }) {
  if (typeof thresholds?.definition !== "string") return thresholds;
  const lines = thresholds.definition.split("\n").filter((line) => line !== "" && !(/^ *name:/.test(line) && line.includes(name)));
  return { ...thresholds, definition: lines.map((line) => line.replace(/:+$/, "")).join("\n") };
}

/**
 * All that a rule checks; `null` if too little was captured to tell it from another.
 * @param {Rule} rule
 */
function substance(rule) {
  // The plain form lets a name stand in for the kind of check.
  const [kind, thresholds] = [rule.rule_id === rule.name && rule.key === rule.name ? null : rule.rule_id, unnamed(rule)];
  const isKnown = Object.keys(thresholds ?? {}).length > 0 || (kind !== null && rule.column !== null);
  return isKnown ? canonical([kind, rule.dataset, rule.column, rule.severity, thresholds]) : null;
}

/**
 * The old rules, with each that was renamed under its new key: it alone went, and it alone came, with that substance.
 * @param {Rules} old
 * @param {Rules} now
 */
function underNewKeys(old, now) {
  const [gone, come] = [[old, now], [now, old]].map(([rules, other]) => {
    /** @type {Map<string | null, Rule | null>} */
    const only = new Map();
    for (const rule of rules.values()) if (!other.has(rule.key)) only.set(substance(rule), only.has(substance(rule)) ? null : rule);
    return only;
  });
  const moved = new Map(old);
  for (const [what, rule] of come) {
    const former = gone.get(what);
    if (what !== null && rule && former && former.name !== rule.name) moved.set(rule.key, former).delete(former.key);
  }
  return moved;
}

/** @type {(old: Rule, now: Rule) => Difference[]} */
function ofThresholds(old, now) {
  const [a, b, name] = [old.thresholds, now.thresholds, label(now)];
  if (old.name !== now.name && canonical(unnamed(old)) === canonical(unnamed(now))) return [];
  if (a === null || b === null) return differing("threshold", name, [old, now].map(allThresholds));
  if (inMilliseconds(a) !== null && inMilliseconds(a) === inMilliseconds(b)) return [];
  return sortedUnion(Object.keys(a), Object.keys(b)).flatMap((member) =>
    differing("threshold", `${name}: ${member}`, [a, b].map((all) => (Object.hasOwn(all, member) ? shown(all[member]) : "not set"))),
  );
}

/** @type {(old: Rule, now: Rule) => Difference[]} */
function ofRule(old, now) {
  const name = label(now);
  const both = (/** @type {Exclude<keyof Rule, "thresholds">} */ member) => [old, now].map((it) => it[member] ?? NOT_CAPTURED);
  return [
    ...differing("severity", name, both("severity")),
    ...differing("rule_renamed", name, both("name")),
    ...([old, now].some((it) => it.rule_id !== it.name) ? differing("rule", `${name}: kind of check`, both("rule_id")) : []),
    ...differing("rule", `${name}: column`, both("column")),
    ...differing("rule_version", name, both("version")),
    ...differing("dataset", name, both("dataset")),
    ...ofThresholds(old, now),
  ];
}

/**
 * @param {Rules} known
 * @param {Rules} now
 * @param {boolean} withAdded False while `known` may be only a part of what there was.
 */
export function ofRules(known, now, withAdded) {
  const old = underNewKeys(known, now);
  /** @type {Difference[]} */
  let found = sortedUnion(old.keys(), now.keys()).flatMap((key) => {
    const [before, after] = [old.get(key), now.get(key)];
    if (before && after) return ofRule(before, after);
    if (before) return [{ kind: "rule_removed", subject: label(before), before: allThresholds(before), after: null }];
    return after && withAdded ? [{ kind: "rule_added", subject: label(after), before: null, after: allThresholds(after) }] : [];
  });
  // A new table or version is usually that of all the rules at once.
  const kept = [...old.keys()].filter((key) => now.has(key)).length;
  for (const kind of ["rule_version", "dataset"]) {
    const alike = found.filter((it) => it.kind === kind);
    if (kept > 1 && alike.length === kept && alike.every((it) => it.before === alike[0].before && it.after === alike[0].after)) {
      found = [...found.filter((it) => it.kind !== kind), { ...alike[0], subject: `All ${kept} rules` }];
    }
  }
  return found;
}

/** @type {(old: import("./item.js").SealedRun["body"], now: import("./item.js").SealedRun["body"]) => Difference[]} */
export const ofRuns = (old, now) => [
  ...differing("source_version", now.source, [old, now].map((it) => it.source_version ?? NOT_CAPTURED)),
  ...differing("engine", now.source, [old, now].map((it) => `${it.engine} ${it.engine_version ?? `(version ${NOT_CAPTURED})`}`)),
];

/**
 * @param {Definition} it
 * @returns {[Kind, string, string][]}
 */
function described(it) {
  /** @type {(given: unknown) => string} */
  const list = (given) => {
    const items = [given ?? []].flat();
    return items.length === 0 ? "none" : items.join("; ");
  };
  const yes = (/** @type {boolean} */ flag) => (flag ? "yes" : "no");
  const grace = it.grace_seconds === null ? "one interval" : duration(it.grace_seconds);
  const required = it.requires.map((globs) => Object.entries(globs).map((pair) => pair.join(" ")).join(", "));
  return [
    ["schedule", "Frequency", it.frequency],
    ["schedule", "Time zone", it.time_zone],
    ["schedule", "Offset in minutes", list(it.offset_minutes)],
    ["schedule", "Month in which a quarter starts", list(it.quarter_start_month)],
    ["schedule", "Exempt dates", list(it.exempt_dates)],
    ["schedule", "Effective from", it.effective_from],
    ["schedule", "Effective to", list(it.effective_to)],
    ["schedule", "Grace", it.due_business_days === null ? grace : counted(it.due_business_days, "business day")],
    ["schedule", "Holidays", list(it.holidays)],
    ["definition", "Description", list(it.about?.description)],
    ["definition", "Risks", list(it.about?.risks)],
    ["definition", "Assertions", list(it.about?.assertions)],
    ["definition", "Process", list(it.about?.process)],
    ["definition", "Key control", typeof it.about?.key === "boolean" ? yes(it.about.key) : "none"],
    ["definition", "Nature", list(it.about?.nature)],
    ["definition", "Title", it.title],
    ["definition", "Owner", it.owner],
    ["definition", "Critical data element", it.cde_id],
    ["definition", "Days for a follow-up", list(it.follow_up_days ?? DEFAULT_FOLLOW_UP_DAYS)],
    ["definition", "Warnings need a follow-up", yes(it.follow_up_warnings)],
    ["definition", "Regulations", list(it.regulations)],
    ["definition", "Checks matched", list(it.match.map(canonical))],
    ["definition", "Required in each occurrence", list(required)],
    ["definition", "Row values kept", yes(it.keep_row_values)],
    ["definition", "Other names of production", list(it.production_environments)],
    ["definition", "Key of row changes", list(it.row_changes?.key)],
    ["definition", "Columns kept in the clear", list(it.row_changes?.clear)],
    ["definition", "Headers of row changes", list(it.row_changes && canonical(it.row_changes.headers))],
  ];
}

/** @type {(old: Definition, now: Definition) => Difference[]} */
export function ofDefinitions(old, now) {
  const after = described(now);
  return described(old).flatMap(([kind, subject, before], at) => differing(kind, subject, [before, after[at][2]]));
}

/** @type {(...both: {records: string, logs: {fingerprint: string}}[]) => Difference[]} */
export const ofKeys = (...both) => [
  ...differing("key", "The key that signs records", both.map((it) => it.records)),
  ...differing("key", "The key that signs logs (fingerprint)", both.map((it) => it.logs.fingerprint)),
];
