// A run as it is sealed: its entry commits to its manifest, and its manifest to each record.

import { sha256 } from "./bytes.js";
import { RUN_SPAN, readExisting } from "./existing.js";
import { aCount, aDigest, aFlag, aText, aTime, anId, anyObject } from "./shape.js";
import { listOf, matching, objectOf, oneOf, optional, readJson } from "./shape.js";
import { secondOf } from "./time.js";
import { Doubt, demand } from "./verdict.js";

/** In seconds: how far two machines' clocks may differ before a time counts as being in the future. */
const CLOCK_SKEW = 300;

const aResult = oneOf("pass", "fail", "exception");
const anObjectRef = { key: aText, sha256: aDigest, version: optional(aText) };

/**
 * A count, as digits. Past 2^53 it is stored as a string.
 * @type {import("./shape.js").Shape<string>}
 */
const aLargeCount = (value, where) => matching(/^\d+$/)(typeof value === "number" ? String(value) : value, where);

const aRun = objectOf({
  control_id: anId,
  identity: aDigest,
  time: aTime,
  scheduled_for: optional(aTime),
  environment: optional(aText),
  engine: aText,
  engine_version: optional(aText),
  source: aText,
  source_version: optional(aText),
  batch: optional(aText),
  run_id: aText,
  outcomes: aDigest,
  result: aResult,
  counts: objectOf({ pass: aCount, fail: aCount, warn: aCount, exception: aCount }),
  failing: optional(aDigest),
  inputs_hashed: aCount,
  key_id: aText,
  rules: objectOf(anObjectRef),
  manifest: objectOf(anObjectRef),
  retention_expires: aTime,
  adopted: optional(aFlag),
});

const aManifest = objectOf({
  records: listOf(objectOf({ evidence_id: aText, result: aResult, warning: aFlag, ...anObjectRef })),
  attachments: listOf(objectOf({ name: aText, role: aText, size: aCount, ...anObjectRef })),
  original_sha256: optional(aDigest),
  removed: listOf(aText),
  notes: listOf(aText),
  sent_by: optional(aText),
});

const aRecord = objectOf({
  evidence_version: aText,
  evidence_id: aText,
  timestamp_utc: aTime,
  scheduled_for: optional(aTime),
  control_id: anId,
  cde_id: anId,
  engine: objectOf({
    tool: aText,
    version: optional(aText),
    run_id: aText,
    expectation_suite_version: optional(aText),
    source: aText,
    batch: optional(aText),
    runner: optional(aText),
    git_sha: optional(aText),
    environment: optional(aText),
    duration_ms: optional(aLargeCount),
  }),
  input_state: objectOf({
    dataset_fqn: optional(aText),
    snapshot_at: optional(aTime),
    snapshot_pointer: optional(aText),
    row_count: optional(aLargeCount),
    input_hash: optional(aText),
    input_recipe: optional(objectOf({ name: aText, key: listOf(aText), columns: listOf(aText) })),
    file_hash: optional(aText),
  }),
  rule: objectOf({
    rule_id: aText,
    key: aText,
    name: aText,
    version: optional(aText),
    column: optional(aText),
    severity: optional(aText),
    thresholds: optional(anyObject),
    tags: listOf(aText),
  }),
  result: aResult,
  observed_values: anyObject,
  numerator: optional(aLargeCount),
  denominator: optional(aLargeCount),
  duration_ms: optional(aLargeCount),
  zero_rows: optional(aFlag),
  exception: optional(objectOf({ code: aText, message: optional(aText) })),
  signature: optional(objectOf({ algorithm: aText, key_id: aText, message: aText, value: aDigest })),
});

/** @typedef {ReturnType<typeof aRun>} Run */
/** @typedef {ReturnType<typeof aManifest>} Manifest */
/** @typedef {ReturnType<typeof aRecord>} EvidenceRecord */

/**
 * A run that names no environment counts as production.
 * @param {{environment: string | null}} run
 */
export function isProductionRun({ environment }) {
  return environment === null || /^(production|prod|prd)$/i.test(environment);
}

/** @type {import("./entry.js").Kind<Run>} */
export const RUN = { name: "run", shape: aRun, interval: (run) => [slotTime(run), slotTime(run)] };

/**
 * The time that decides a run's slot and its period.
 * @param {Run} run
 */
export function slotTime(run) {
  return run.scheduled_for ?? run.time;
}

/**
 * All that can be checked without its objects. It fails if it was sealed before it ran, or ran before the slot that it
 * claims, by more than an emitter allows.
 * @param {Run} run
 * @param {string} sealedAt
 */
export function checkRunEntry(run, sealedAt) {
  const [slot, ran, sealed] = [slotTime(run), run.time, sealedAt].map(secondOf);
  demand(ran <= sealed + CLOCK_SKEW, `it claims to have run at ${run.time}, but was sealed before that, at ${sealedAt}`);
  demand(slot <= ran + CLOCK_SKEW, `it claims the slot at ${slotTime(run)}, but ran before that, at ${run.time}`);
  const { pass, fail, warn, exception } = run.counts;
  const worst = fail + warn > 0 ? "fail" : exception > 0 ? "exception" : "pass";
  // A run that held no check has one record that says so.
  const addsUp = (run.failing === null) === (worst === "pass") && Math.max(run.inputs_hashed, 1) <= pass + fail + warn + exception;
  demand(addsUp && run.result === worst, "its result does not follow from its counts");
}

/**
 * The order of UTF-8 bytes, which is not JavaScript's own.
 * @param {string} a
 * @param {string} b
 */
export function byCodePoints(a, b) {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

/**
 * Fails unless the entry sums these records up truly. It says nothing unless they are all of the run's.
 * @param {Run} run
 * @param {EvidenceRecord[]} records
 */
export async function checkSummary({ counts, failing, inputs_hashed }, records) {
  if (records.length !== counts.pass + counts.fail + counts.warn + counts.exception) return;
  const keys = [...new Set(records.flatMap((it) => (it.result === "pass" ? [] : [it.rule.key])))].sort(byCodePoints);
  const hashed = records.filter((it) => it.input_state.input_hash !== null).length;
  const agrees = failing === (keys.length > 0 ? await sha256(JSON.stringify(keys)) : null) && inputs_hashed === hashed;
  demand(agrees, "the log entry and the records disagree on which checks did not pass, or on how many inputs are hashed");
}

/** @param {EvidenceRecord} record */
export function isWarning(record) {
  return record.result === "fail" && record.rule.severity === "warn";
}

/** @param {Run} run */
export function onlyWarns({ counts }) {
  return counts.fail === 0 && counts.exception === 0;
}

export const EXPIRED = "it has expired";

/** @typedef {{body: Run, sealedAt: string}} DatedRun */

/**
 * Ends the check of an object that is gone, if the run's date has passed by this browser's clock.
 * No setting keeps a run for less than a year, so an earlier sealed date excuses nothing.
 * @param {DatedRun} run
 */
export function stopIfExpired({ body, sealedAt }) {
  const nextYear = String(Math.min(Number(sealedAt.slice(0, 4)) + 1, 9999)).padStart(4, "0");
  const least = nextYear + sealedAt.slice(4).replace("-02-29", "-02-28");
  const until = least > body.retention_expires ? least : body.retention_expires;
  if (!(Date.parse(until) < Date.now())) return;
  throw new Doubt("unchecked", `${EXPIRED}: it was to be kept until ${until}, and has since been removed`);
}

/**
 * The text of a stored object as the server found it: `{"text": …}`, `"missing"` or `{"unavailable": why}`.
 * @param {unknown} found
 * @param {DatedRun} run The proven run that names it.
 * @param {unknown} [held] The server's word that a legal hold covers the run, which can only make the verdict worse.
 */
export function foundText(found, run, held) {
  demand(found !== undefined, "the server withheld it");
  demand(found !== "missing" || held !== true, "it is missing from the archive, though a legal hold covers it");
  if (found === "missing") stopIfExpired(run);
  demand(found !== "missing", "it is missing from the archive");
  const { text, unavailable } = anyObject(found, "what the server sent");
  if (typeof unavailable === "string") throw new Doubt("unchecked", `the server could not read it (${unavailable})`);
  return aText(text, "its text");
}

/**
 * @param {string} text
 * @param {string} sealed
 */
async function demandDigest(text, sealed) {
  const found = await sha256(text);
  demand(found === sealed, "it is not what was sealed", [["SHA-256 of what the server sent", found]]);
}

/**
 * The manifest, if this is its text and it says of the run what the entry says. The entry has passed `checkRunEntry`.
 * @param {Run} run
 * @param {string} text
 */
export async function openManifest(run, text) {
  await demandDigest(text, run.manifest.sha256);
  const manifest = readJson(text, aManifest, "manifest");
  const counts = { pass: 0, fail: 0, warn: 0, exception: 0 };
  for (const { result, warning } of manifest.records) counts[result === "fail" && warning ? "warn" : result]++;
  const identity = await sha256(manifest.records.map((listed) => `${listed.evidence_id}\n`).join(""));
  demand(identity === run.identity, "it disagrees with the log entry on the run's records");
  demand(JSON.stringify(counts) === JSON.stringify(run.counts), "it disagrees with the log entry on the run's result");
  return manifest;
}

/**
 * The record, if this is its text and it says what the manifest and the entry say.
 * @param {Run} run
 * @param {Manifest["records"][number]} listed
 * @param {string} text
 */
export async function openRecord(run, listed, text) {
  await demandDigest(text, listed.sha256);
  const record = run.adopted ? aRecord(readExisting(text), "record") : readJson(text, aRecord, "record");
  const after = (Date.parse(record.timestamp_utc) - Date.parse(run.time)) / 1000;
  for (const [what, own, runs] of [
    ["id", record.evidence_id, listed.evidence_id],
    ["result", record.result, listed.result],
    ["severity", isWarning(record), listed.warning],
    ["control", record.control_id, run.control_id],
    ["time", after >= 0 && after <= (run.adopted ? RUN_SPAN : 0), true],
    ["slot", record.scheduled_for, run.scheduled_for],
    ["source", record.engine.source, run.source],
    ["environment", record.engine.environment, run.environment],
  ]) {
    demand(own === runs, `it disagrees with its run on its ${what}`);
  }
  return record;
}
