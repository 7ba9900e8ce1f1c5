// What a run's or a record's page states, from proven bytes alone. It mirrors app/src/facts.rs word for word:
// a page whose text differs from this fails.

import { isWarning } from "../verifier/run.js";
import { element } from "../workbench/dom.js";
import { code, figure, given, heading, link, pairs, status, table, text } from "../workbench/parts.js";
import { asStored, sortedMembers, tally, utc } from "../workbench/text.js";
import { RECIPE, TIME_TRAVEL, hashCommand, snowflakeCommands } from "./reperform.js";

/** @typedef {import("../verifier/proof.js").ProvenRun} ProvenRun */
/** @typedef {import("../verifier/run.js").Run} Run */
/** @typedef {import("../workbench/parts.js").Cell} Cell */

/** @type {(value: string | null) => Cell} */
const time = (value) => text(value && utc(value));

/** @type {(items: string[], between: string) => Cell} */
const listed = (items, between) => text(items.length > 0 ? items.join(between) : null);

/** @type {(values: object | null) => [string, Cell][]} */
const members = (values) => sortedMembers(values ?? {}).map(([name, value]) => [name, code(asStored(value))]);

/** @type {(run: Run) => string} */
const sealedWord = (run) => (run.adopted ? "Adopted and sealed" : "Sealed");

/** @param {Run} run */
function engine(run) {
  return text(run.engine_version === null ? run.engine : `${run.engine} ${run.engine_version}`);
}

/** @param {Run} run */
function environment({ environment: name }) {
  return given(text(name === null || /^(production|prod|prd)$/i.test(name) ? name : `${name} (fills no slot)`));
}

/** @type {(proven: Pick<ProvenRun, "run" | "index" | "manifest">, position: number) => Cell} */
const download = ({ run, index, manifest }, position) =>
  link(`/api/v1/controls/${run.control_id}/runs/${index}/attachments/${position}`, manifest.attachments[position].name);

/** @type {(result: "fail" | "exception") => string} */
export const dataAlert = (result) => (result === "fail" ? "The data failed." : "A check gave no result.");

/**
 * Comes before the verdict, whose green would otherwise be read as a pass.
 * @param {Run["result"]} result
 * @param {boolean} isOnlyWarning
 * @param {string} checks
 */
function alertOf(result, isOnlyWarning, checks) {
  if (result === "pass") return [];
  const tone = result === "fail" && !isOnlyWarning ? "bad" : "warn";
  const rest = ` ${checks} The verdict below says only whether this evidence is authentic.`;
  return [element("div", { class: `notice ${tone}` }, element("strong", {}, dataAlert(result)), rest)];
}

/** @param {ProvenRun} proven */
export function runPage({ index, sealedAt, run, manifest, records }) {
  const all = records.map(({ record }) => record);
  const passedLast = [...all.filter((it) => it.result !== "pass"), ...all.filter((it) => it.result === "pass")];
  const rows = passedLast.map((record) => [
    status(record.result, isWarning(record)),
    link(`/records/${encodeURIComponent(record.evidence_id)}`, record.rule.name),
    given(text(record.input_state.dataset_fqn), "–"),
    given(text(record.rule.column), "–"),
    given(figure(record.numerator), "–"),
    given(figure(record.denominator), "–"),
  ]);
  const attachments = manifest.attachments.map((file, position) => [
    download({ run, index, manifest }, position),
    text(file.role === "engine_output" ? "The engine's output" : "Attached by the sender"),
    figure(file.size),
    code(file.sha256),
  ]);
  const facts = [
    pairs("Did the data pass?", [
      ["Result", status(run.result, run.counts.fail === 0 && run.counts.exception === 0)],
      ["Checks", text(tally(run.counts))],
      ["Started", time(run.time)],
      ["Scheduled for", time(run.scheduled_for)],
      ["Engine", engine(run)],
      ["Source version", text(run.source_version)],
      ["Environment", environment(run)],
      ["Run id", code(run.run_id)],
      ["Notes", listed(manifest.notes, "\n")],
    ]),
    pairs("Seal", [
      [sealedWord(run), time(sealedAt)],
      ["Log entry", text(String(index))],
      ["Sent by", text(manifest.sent_by)],
      ["Kept until", time(run.retention_expires)],
      ["SHA-256 of the engine's file", code(manifest.original_sha256)],
      ["Removed before sealing", listed(manifest.removed, ", ")],
    ]),
    table("Records", ["Result", "Check", "Dataset", "Column", "#Numerator", "#Denominator"], rows),
    table("Attachments", ["File", "Origin", "#Bytes", "SHA-256"], attachments),
  ];
  const alert = alertOf(run.result, run.counts.fail === 0 && run.counts.exception === 0, `Checks: ${tally(run.counts)}.`);
  return { subject: [...heading("Run", run.source, `${run.control_id} · ${utc(run.time)}`), ...alert], facts };
}

/**
 * None where the record says nothing by which its input could be had again.
 * @param {Pick<ProvenRun, "run" | "index" | "manifest">} proven
 * @param {import("./reperform.js").InputState} input
 */
function reperformance(proven, input) {
  if (input.input_hash === null && input.snapshot_pointer === null) return [];
  const [recipe, files] = [input.input_recipe, proven.manifest.attachments];
  const position = files.findIndex((file) => input.file_hash === `sha256:${file.sha256}`);
  const command = (file = "") => (recipe?.name === RECIPE ? hashCommand(recipe, file) : null);
  const sql = snowflakeCommands(input);
  const section = pairs("Reperform", [
    ["Recipe", given(code(recipe && recipe.name), "Not captured, so no hash can be repeated from this record alone")],
    ["Key", text(recipe && recipe.key.join(", "))],
    ["Columns", text(recipe && recipe.columns.join(", "))],
    ["Hash of the file's bytes", code(input.file_hash)],
    ["The file that was hashed", position < 0 ? null : download(proven, position)],
    ["Command for that file", position < 0 ? null : code(command(files[position].name))],
    ["Export, if it is in Snowflake", code(sql)],
    ["Caution", text(sql && TIME_TRAVEL)],
    ["Command for an export", code(command())],
    ["It must print", code(command() && input.input_hash)],
  ]);
  section.classList.add("full");
  return [section];
}

/** @param {ProvenRun} proven */
export function recordPage({ index, sealedAt, run, manifest, records: [{ position, record }] }) {
  const { rule, input_state: input, engine: by, exception } = record;
  const facts = [
    pairs("Did the data pass?", [
      ["Result", status(record.result, isWarning(record))],
      ["Caution", text(record.zero_rows ? "The check looked at no rows." : null)],
      ["Exception", code(exception && exception.code)],
      ["Message", text(exception && exception.message)],
      ["Numerator", figure(record.numerator)],
      ["Denominator", figure(record.denominator)],
    ]),
    pairs("Rule", [
      ["Rule", code(rule.rule_id)],
      ["Version", given(code(rule.version))],
      ["Column", text(rule.column)],
      ["Severity", text(rule.severity)],
      ["Tags", listed(rule.tags, ", ")],
    ]),
    pairs("Observed values", members(record.observed_values)),
    pairs("Thresholds", members(rule.thresholds)),
    pairs("Input", [
      ["Critical data element", text(record.cde_id)],
      ["Dataset", given(text(input.dataset_fqn))],
      ["Rows", given(figure(input.row_count))],
      ["Snapshot time", given(time(input.snapshot_at))],
      ["Snapshot pointer", given(code(input.snapshot_pointer))],
      ["Input hash", given(code(input.input_hash))],
    ]),
    pairs("Run", [
      ["Source", link(`/controls/${run.control_id}/runs/${index}`, run.source)],
      ["Scheduled for", time(run.scheduled_for)],
      ["Engine", engine(run)],
      ["Source version", text(by.expectation_suite_version)],
      ["Environment", environment(run)],
      ["Run id", code(by.run_id)],
      ["Runner", text(by.runner)],
      ["Git commit", code(by.git_sha)],
      ["Duration (ms)", figure(record.duration_ms)],
    ]),
    pairs("Seal", [
      ["Evidence id", link(`/api/v1/evidence/${encodeURIComponent(record.evidence_id)}`, record.evidence_id)],
      ["SHA-256", code(manifest.records[position].sha256)],
      [sealedWord(run), time(sealedAt)],
      ["Kept until", time(run.retention_expires)],
    ]),
    ...reperformance({ run, index, manifest }, input),
  ];
  const alert = alertOf(record.result, isWarning(record), isWarning(record) ? "This check only warns." : "The figures are below.");
  return { subject: [...heading("Record", rule.name, `${record.control_id} · ${utc(record.timestamp_utc)}`), ...alert], facts };
}
