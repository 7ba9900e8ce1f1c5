// A record that another emitter wrote, read into the shape of our own. It mirrors crates/evidence/src/existing.

import { aText, aTime, anyObject, hasMembers, readJson, textOrNull } from "./shape.js";
import { demand } from "./verdict.js";

/** The most by which a record of an adopted run may be later than the run's first, in seconds. */
export const RUN_SPAN = 30 * 60;

/** @type {(value: unknown) => Record<string, unknown>} */
const partOf = (value) => (hasMembers(value) ? value : {});

/** @type {(value: unknown) => Record<string, unknown> | null} */
const membersOf = (value = null) => (value === null || hasMembers(value) ? value : { value });

/**
 * A time with any fraction of a second, which is dropped. Without an offset it is in UTC.
 * @param {unknown} value
 */
function existingTime(value) {
  const parts = /^(\S{10})[T ](\S{8})(?:\.\d*)?(?:Z|([+-])(\d\d):(\d\d))?$/.exec(textOrNull(value) ?? "");
  if (!parts) return null;
  const [, day, clock, sign, hours = 0, minutes = 0] = parts;
  const ahead = (Number(hours) * 60 + Number(minutes)) * (sign === "-" ? -60_000 : 60_000);
  try {
    return aTime(new Date(Date.parse(aTime(`${day}T${clock}Z`, "")) - ahead).toJSON().replace(".000", ""), "");
  } catch {
    return null;
  }
}

/**
 * Quotes the numbers that a double cannot hold, as our own records do.
 * @param {string} text
 */
function quoteNumbers(text) {
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[\w.+-]+/g, (word) => {
    const isLarge = /^-?[1-9]\d*$/.test(word) && !Number.isSafeInteger(Number(word));
    return isLarge || ["NaN", "Infinity", "-Infinity"].includes(word) ? `"${word}"` : word;
  });
}

/**
 * What the record says. The caller checks the shape.
 * @param {string} text
 */
export function readExisting(text) {
  const given = readJson(quoteNumbers(text), anyObject, "record");
  const [engine, input, rule, exception] = [given.engine, given.input_state, given.rule, given.exception].map(partOf);
  demand(given.evidence_version === "1.0", "it is not a version 1.0 record");
  const [time, dataset] = [existingTime(given.timestamp_utc), textOrNull(input.dataset_fqn)];
  const column = textOrNull(rule.column) ?? textOrNull(partOf(rule.thresholds).column);
  return {
    evidence_version: given.evidence_version,
    evidence_id: given.evidence_id,
    timestamp_utc: time,
    control_id: aText(given.control_id, "record.control_id").toUpperCase(),
    cde_id: textOrNull(given.cde_id)?.toUpperCase() ?? "UNASSIGNED",
    engine: {
      tool: engine.tool,
      source: engine.tool,
      run_id: typeof engine.run_id === "number" ? String(engine.run_id) : (textOrNull(engine.run_id) ?? time),
      version: textOrNull(engine.version),
      environment: textOrNull(engine.environment),
      expectation_suite_version: textOrNull(engine.expectation_suite_version),
    },
    input_state: { dataset_fqn: dataset, input_hash: textOrNull(input.input_hash), snapshot_at: existingTime(input.snapshot_at) },
    rule: {
      rule_id: rule.rule_id,
      name: rule.rule_id,
      key: [rule.rule_id, dataset, column].filter((part) => part !== null).join(" "),
      column,
      severity: textOrNull(rule.severity),
      thresholds: membersOf(rule.thresholds),
      tags: [],
    },
    result: given.result,
    observed_values: membersOf(given.observed_values) ?? {},
    exception:
      (given.exception ?? null) === null
        ? null
        : { code: textOrNull(exception.code) ?? "exception", message: textOrNull(given.exception) ?? textOrNull(exception.message) },
  };
}
