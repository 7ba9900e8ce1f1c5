// What a population rests on besides runs: the control's definitions, delegations, follow-ups, and the runs' rule sets.

import { asciiLower, sha256 } from "./bytes.js";
import { aCount, aDigest, aFlag, aText, aTime, anId, anyObject } from "./shape.js";
import { listOf, matching, objectOf, oneOf, optional, readJson } from "./shape.js";
import { demand } from "./verdict.js";

/** @type {import("./shape.js").Shape<string>} */
export const aCalendarDate = (value, where) => {
  const date = matching(/^\d{4}-\d\d-\d\d$/)(value, where);
  demand(new Date(date).toJSON()?.slice(0, 10) === date, `${where} is malformed`);
  return date;
};

/**
 * Globs by name. Those that are absent stay absent.
 * @type {<const Name extends string>(...names: Name[]) => import("./shape.js").Shape<Partial<Record<Name, string>>>}
 */
const someGlobs = (...names) => (value, where) => {
  const read = names.map((name) => [name, optional(aText)(anyObject(value, where)[name], `${where}.${name}`)]);
  return Object.fromEntries(read.filter(([, glob]) => glob !== null));
};

export const aFrequency = matching(/^(every [1-9]\d{0,3} (minutes|hours)|hourly|daily|weekdays|weekly|monthly|quarterly|semi-annual|annual|per event)$/);

const aDefinition = objectOf({
  control_id: anId,
  cde_id: anId,
  title: aText,
  owner: aText,
  frequency: aFrequency,
  time_zone: aText,
  offset_minutes: aCount,
  quarter_start_month: aCount,
  exempt_dates: listOf(aCalendarDate),
  effective_from: aCalendarDate,
  effective_to: optional(aCalendarDate),
  grace_seconds: optional(aCount),
  due_business_days: optional(aCount),
  holidays: optional(listOf(aCalendarDate)),
  follow_up_days: optional(aCount),
  follow_up_warnings: aFlag,
  regulations: listOf(aText),
  match: listOf(someGlobs("engine", "source", "dataset", "column", "name", "tag")),
  requires: listOf(someGlobs("source", "check", "column")),
  keep_row_values: aFlag,
  about: optional(
    objectOf({
      description: optional(aText),
      risks: optional(listOf(aText)),
      assertions: optional(listOf(aText)),
      process: optional(aText),
      key: optional(aFlag),
      nature: optional(aText),
    }),
  ),
  production_environments: optional(listOf(aText)),
  row_changes: optional(objectOf({ key: listOf(aText), clear: listOf(aText), headers: anyObject })),
});

const aFollowUp = objectOf({
  control_id: anId,
  from: aTime,
  to: aTime,
  failure: optional(aText),
  until: optional(aTime),
  by: aText,
  delegate_of: optional(aText),
  cause: aText,
  action: aText,
  ticket: optional(aText),
  compensating_control: optional(aText),
  attachment: optional(
    objectOf({ name: aText, role: aText, size: aCount, key: aText, sha256: aDigest, version: optional(aText) }),
  ),
  resolved: aFlag,
  corrects: optional(aCount),
  handled: optional(objectOf({ on: aCalendarDate, ticket: aText })),
});

const aDelegation = objectOf({
  control_id: anId,
  owner: aText,
  delegate: aText,
  first_day: aCalendarDate,
  last_day: aCalendarDate,
  ends: optional(aCount),
});

const anAuthorization = objectOf({
  control_id: anId,
  run: aCount,
  slot_time: aTime,
  source: aText,
  reason: aText,
  ticket: aText,
  approver: aText,
  role: oneOf("owner", "delegate", "pipeline"),
  by: optional(aText),
});

const aRuleSet = objectOf({
  rules: listOf(
    objectOf({
      key: aText,
      name: aText,
      rule_id: aText,
      version: optional(aText),
      dataset: optional(aText),
      column: optional(aText),
      severity: optional(aText),
      thresholds: optional(anyObject),
    }),
  ),
});

/** @typedef {ReturnType<typeof aDefinition>} Definition */
/** @typedef {Definition["requires"][number]} Requirement */
/** @typedef {ReturnType<typeof aFollowUp>} FollowUp */
/** @typedef {ReturnType<typeof aDelegation>} Delegation */
/** @typedef {ReturnType<typeof aRuleSet>} RuleSet */

/** @type {import("./entry.js").Kind<Definition>} */
export const DEFINITION = { name: "definition", shape: aDefinition };

/** @type {import("./entry.js").Kind<FollowUp>} */
export const FOLLOW_UP = {
  name: "follow_up",
  shape: aFollowUp,
  interval: ({ from, to, until }) => [from, until !== null && until > to ? until : to],
};

/** @type {import("./entry.js").Kind<Delegation>} */
export const DELEGATION = { name: "delegation", shape: aDelegation };

/** @type {import("./entry.js").Kind<ReturnType<typeof anAuthorization>>} */
export const AUTHORIZATION = { name: "authorization", shape: anAuthorization, interval: ({ slot_time }) => [slot_time, slot_time] };

/**
 * The rule set, if this is the text of the one with that digest.
 * @param {string} digest
 * @param {string} text
 */
export async function openRuleSet(digest, text) {
  demand((await sha256(text)) === digest, "it is not what was sealed");
  return readJson(text, aRuleSet, "the rule set");
}

/**
 * The length of a slot in minutes; `null` if it is a day or more, or the control runs per event.
 * @param {Definition} definition
 */
export function slotMinutes({ frequency }) {
  const [, n, unit] = /^every (\d+) (\w+)$/.exec(frequency === "hourly" ? "every 1 hours" : frequency) ?? [];
  return n ? Number(n) * (unit === "hours" ? 60 : 1) : null;
}

/**
 * `*` is any run of characters and `?` any one; ASCII case is ignored.
 * @param {string} pattern
 * @param {string} candidate
 */
export function globMatches(pattern, candidate) {
  const [glob, text] = [pattern, candidate].map((it) => [...asciiLower(it)]);
  let [g, t, afterStar, from] = [0, 0, -1, 0];
  while (t < text.length) {
    if (glob[g] === "*") [g, afterStar, from] = [g + 1, g + 1, t];
    else if (glob[g] === "?" || glob[g] === text[t]) [g, t] = [g + 1, t + 1];
    else if (afterStar >= 0) [g, t, from] = [afterStar, from + 1, from + 1];
    else return false;
  }
  return glob.slice(g).every((char) => char === "*");
}
