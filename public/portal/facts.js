// What a run's or a record's page must state, from proven bytes alone. app/src/evidence/facts.rs writes the page.

import { isProductionRun, isWarning, onlyWarns } from "../verifier/run.js";
import { ABSENT, statusWords } from "../workbench/parts.js";
import { asStored, number, sortedMembers, tally, utc } from "../workbench/text.js";
import { linked, marked, pairs, table } from "./compare.js";
import { RECIPE, TIME_TRAVEL, hashCommand, snowflakeCommands } from "./reperform.js";

/** @typedef {import("../verifier/proof.js").ProvenRun} ProvenRun */
/** @typedef {import("../verifier/run.js").Run} Run */

/** @type {(value: string | null) => string | null} */
const time = (value) => value && utc(value);

/** @type {(count: number | string | null) => string | null} */
const figure = (count) => (count === null ? null : number(count));

/** @type {(items: string[], between: string) => string | null} */
const listed = (items, between) => (items.length > 0 ? items.join(between) : null);

/** @type {(values: object | null) => [string, string][]} */
const members = (values) => sortedMembers(values ?? {}).map(([name, value]) => [name, asStored(value)]);

/** @type {(result: Run["result"], isOnlyWarning: boolean) => import("./compare.js").Marked} */
export function status(result, isOnlyWarning) {
  const [word, name] = statusWords(result, isOnlyWarning);
  return marked("span", { class: `status ${name}` }, word);
}

/** @type {(run: Run) => string} */
const sealedWord = (run) => (run.adopted ? "Adopted and sealed" : "Sealed");

/** @type {(run: Run) => string} */
const engine = (run) => (run.engine_version === null ? run.engine : `${run.engine} ${run.engine_version}`);

/** @type {(run: Run) => string} */
const environment = (run) => (isProductionRun(run) ? (run.environment ?? ABSENT) : `${run.environment} (fills no occurrence)`);

/** @type {(proven: Pick<ProvenRun, "run" | "index" | "manifest">, position: number) => import("./compare.js").Marked} */
const download = ({ run, index, manifest }, position) =>
  linked(`/api/v1/controls/${run.control_id}/runs/${index}/attachments/${position}`, manifest.attachments[position].name);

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
  return [marked("div", { class: `notice ${tone}` }, dataAlert(result), rest)];
}

/**
 * The line above a run's records and the links below them, where the page shows only some.
 * @param {ProvenRun} proven
 * @param {number} skipped
 */
function paging({ index, run, manifest, records }, skipped) {
  const [last, all, path] = [skipped + records.length, manifest.records.length, `/controls/${run.control_id}/runs/${index}`];
  if (records.length === all) return { above: [], below: [] };
  const first = skipped > 0 ? [marked("a", { class: "button quiet", href: path }, "First page")] : [];
  const next = last < all ? [marked("a", { class: "button quiet", rel: "next", href: `${path}?cursor=${last}` }, "Next page")] : [];
  const words = `${number(skipped + 1)} to ${number(last)} of ${number(all)}. What did not pass comes first.`;
  return { above: [words], below: [marked("div", { class: "pager" }, ...first, ...next)] };
}

/**
 * @param {ProvenRun} proven With the records of one page, in its order.
 * @param {number} skipped
 */
export function runPage(proven, skipped) {
  const { index, sealedAt, run, manifest, records } = proven;
  const { above, below } = paging(proven, skipped);
  const rows = records.map(({ record }) => [
    status(record.result, isWarning(record)),
    linked(`/records/${encodeURIComponent(record.evidence_id)}`, record.rule.name),
    record.input_state.dataset_fqn ?? "–",
    record.rule.column ?? "–",
    figure(record.numerator) ?? "–",
    figure(record.denominator) ?? "–",
  ]);
  const attachments = manifest.attachments.map((file, position) => {
    const origin = file.role === "engine_output" ? "The engine's output" : "Attached by the sender";
    return [download({ run, index, manifest }, position), origin, number(file.size), file.sha256];
  });
  const facts = [
    ...pairs("Did the data pass?", [
      ["Result", status(run.result, onlyWarns(run))],
      ["Checks", tally(run.counts)],
      ["Started", time(run.time)],
      ["Scheduled for", time(run.scheduled_for)],
      ["Engine", engine(run)],
      ["Source version", run.source_version],
      ["Environment", environment(run)],
      ["Run id", run.run_id],
      ["Notes", listed(manifest.notes, "\n")],
    ]),
    ...pairs("Seal", [
      [sealedWord(run), time(sealedAt)],
      ["Log entry", String(index)],
      ["Sent by", manifest.sent_by],
      ["Kept until", time(run.retention_expires)],
      ["SHA-256 of the engine's file", manifest.original_sha256],
      ["Removed before sealing", listed(manifest.removed, ", ")],
    ]),
    "Records",
    ...above,
    ["Result", "Check", "Dataset", "Column", "Numerator", "Denominator"],
    ...rows,
    ...below,
    ...table("Attachments", ["File", "Origin", "Bytes", "SHA-256"], attachments),
  ];
  const alert = alertOf(run.result, onlyWarns(run), `Checks: ${tally(run.counts)}.`);
  return { subject: ["Run", run.source, `${run.control_id} · ${utc(run.time)}`, ...alert], facts };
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
  return pairs("Reperform", [
    ["Recipe", recipe?.name ?? "Not captured, so no hash can be repeated from this record alone"],
    ["Key", recipe && recipe.key.join(", ")],
    ["Columns", recipe && recipe.columns.join(", ")],
    ["Hash of the file's bytes", input.file_hash],
    ["The file that was hashed", position < 0 ? null : download(proven, position)],
    ["Command for that file", position < 0 ? null : command(files[position].name)],
    ["Export, if it is in Snowflake", sql],
    ["Caution", sql && TIME_TRAVEL],
    ["Command for an export", command()],
    ["It must print", command() && input.input_hash],
  ]);
}

/** @param {ProvenRun} proven */
export function recordPage({ index, sealedAt, run, manifest, records: [{ position, record }] }) {
  const { rule, input_state: input, engine: by, exception } = record;
  const facts = [
    ...pairs("Did the data pass?", [
      ["Result", status(record.result, isWarning(record))],
      ["Caution", record.zero_rows ? "The check looked at no rows." : null],
      ["Why there is no result", exception && exception.code],
      ["Message", exception && exception.message],
      ["Numerator", figure(record.numerator)],
      ["Denominator", figure(record.denominator)],
    ]),
    ...pairs("Rule", [
      ["Rule", rule.rule_id],
      ["Version", rule.version ?? ABSENT],
      ["Column", rule.column],
      ["Severity", rule.severity],
      ["Tags", listed(rule.tags, ", ")],
    ]),
    ...pairs("Observed values", members(record.observed_values)),
    ...pairs("Thresholds", members(rule.thresholds)),
    ...pairs("Input", [
      ["Critical data element", record.cde_id],
      ["Dataset", input.dataset_fqn ?? ABSENT],
      ["Rows", figure(input.row_count) ?? ABSENT],
      ["Snapshot time", time(input.snapshot_at) ?? ABSENT],
      ["Snapshot pointer", input.snapshot_pointer ?? ABSENT],
      ["Input hash", input.input_hash ?? ABSENT],
    ]),
    ...pairs("Run", [
      ["Source", linked(`/controls/${run.control_id}/runs/${index}`, run.source)],
      ["Scheduled for", time(run.scheduled_for)],
      ["Engine", engine(run)],
      ["Source version", by.expectation_suite_version],
      ["Environment", environment(run)],
      ["Run id", by.run_id],
      ["Runner", by.runner],
      ["Git commit", by.git_sha],
      ["Duration (ms)", figure(record.duration_ms)],
    ]),
    ...pairs("Seal", [
      ["Evidence id", linked(`/api/v1/evidence/${encodeURIComponent(record.evidence_id)}`, record.evidence_id)],
      ["SHA-256", manifest.records[position].sha256],
      [sealedWord(run), time(sealedAt)],
      ["Kept until", time(run.retention_expires)],
    ]),
    ...reperformance({ run, index, manifest }, input),
  ];
  const alert = alertOf(record.result, isWarning(record), isWarning(record) ? "This check only warns." : "The figures are below.");
  return { subject: ["Record", rule.name, `${record.control_id} · ${utc(record.timestamp_utc)}`, ...alert], facts };
}
