// Row changes: proves each batch's files against its run, and reads the changes in them.

import { sha256 } from "./bytes.js";
import { foundText, openManifest } from "./run.js";
import { aCount, aText, anyObject, listOf, matching, objectOf, oneOf, optional } from "./shape.js";
import { about, demand } from "./verdict.js";

/** @typedef {string | null | {masked: string}} Value */
/** @typedef {import("./item.js").SealedRun} SealedRun */

/** @type {import("./shape.js").Shape<Value>} */
const aValue = (value, where) => (value === null || typeof value === "string" ? value : objectOf({ masked: aText })(value, where));

/** @type {import("./shape.js").Shape<Map<string, Value>>} */
const anImage = (value, where) => new Map(Object.entries(anyObject(value, where)).map(([name, it]) => [name, aValue(it, where)]));

const aSeq = matching(/^\d{35}$/);

const aChange = objectOf({
  after: optional(anImage),
  before: optional(anImage),
  key: listOf(aValue),
  old_key: optional(listOf(aValue)),
  op: oneOf("insert", "update", "delete", "truncate", "load", "before"),
  seq: aSeq,
  table: aText,
  time: aText,
  transaction: optional(aText),
  user: aValue,
});

const aFinding = objectOf({
  seq: aSeq,
  table: aText,
  kind: oneOf("changed", "appeared", "vanished", "repeat_differs", "out_of_order", "late"),
  key: listOf(aValue),
  column: optional(aText),
  last_recorded: aValue,
  before_image: aValue,
});

/** @typedef {ReturnType<typeof aChange>} Change */
/** @typedef {ReturnType<typeof aFinding> & {explainedBy?: number}} Finding */

/**
 * What the server is asked for. No answer is believed.
 * @typedef {object} Source
 * @property {(index: number) => Promise<unknown>} proof
 * @property {(index: number, position: number) => Promise<import("./bytes.js").Bytes>} attachment
 */

/** @param {SealedRun} run */
export function isBatch({ body }) {
  return body.engine === "qlik_replicate" && /^\d*\.\.\d*#/.test(body.batch ?? "");
}

/**
 * A batch whose manifest is proven, with its findings, and a reader of each chunk.
 * @param {SealedRun} run Its entry, which the caller has proven.
 * @param {Source} source
 */
export function openBatch(run, source) {
  const subject = `the batch of entry ${run.index}`;
  return about(subject, async () => {
    const proof = anyObject(await source.proof(run.index), "the proof");
    const manifest = await openManifest(run.body, foundText(proof.manifest, run, proof.held));
    // A file that the sender attached has another role, whatever its name.
    const own = [...manifest.attachments.entries()].filter(([, file]) => file.role === "engine_output");
    /** @param {(typeof own)[number]} listed */
    const proven = async ([position, file]) => {
      const bytes = await source.attachment(run.index, position);
      demand((await sha256(bytes)) === file.sha256, `${file.name} is not what was sealed`);
      return new Blob([bytes]);
    };
    const listed = own.find(([, file]) => file.name === "findings.json");
    const aList = objectOf({ findings: listOf(aFinding), unlisted: aCount });
    const { findings, unlisted } = listed ? aList(JSON.parse(await (await proven(listed)).text()), "findings") : { findings: [], unlisted: 0 };
    const chunks = own
      .filter(([, file]) => file.name.startsWith("changes-"))
      .map((chunk) => () =>
        about(subject, async () => {
          const text = await new Response((await proven(chunk)).stream().pipeThrough(new DecompressionStream("gzip"))).text();
          return text.split("\n").slice(0, -1).map((line) => aChange(JSON.parse(line), "a change"));
        }),
      );
    return { run, findings, unlisted, chunks };
  });
}

/**
 * A change's id as an item of a population.
 * @param {string} control
 * @param {{table: string, seq: string}} change
 */
export function changeId(control, { table, seq }) {
  return `${control}/${table}/${seq}`;
}

/**
 * The value of a column, whatever the case of its name; `undefined` if the image lacks it.
 * @param {Map<string, Value> | null} image
 * @param {string} column
 */
export function valueIn(image, column) {
  if (image?.has(column)) return image.get(column);
  return [...(image ?? [])].find(([name]) => name.toLowerCase() === column.toLowerCase())?.[1];
}

/**
 * What a row's changes, in the order of `seq`, say that it held at a time. `image` is `null` if it did not exist, and
 * `by` is `null` if they say nothing.
 * @template {Change} C
 * @param {C[]} changes With the truncates of its table.
 * @param {(key: Value[] | null) => boolean} isRow
 * @param {(time: string) => boolean} hasHappened
 * @returns {{image: Map<string, Value> | null, by: C | null, next: C | null}}
 */
export function rowAsOf(changes, isRow, hasHappened) {
  const all = changes.filter((change, at) => change.op !== "before" && change.seq !== changes[at - 1]?.seq);
  const past = all.filter((change) => hasHappened(change.time));
  /** @type {Map<string, Value> | null} */
  let image = null;
  for (const { op, key, old_key, before, after } of past) {
    /** @type {[string, Value][]} */
    const earlier = op === "update" && !old_key ? [...(image ?? [])] : [];
    image = after && isRow(key) ? new Map([...earlier, ...(before ?? []), ...after]) : null;
  }
  return { image, by: past.at(-1) ?? null, next: all.find((change) => !hasHappened(change.time)) ?? null };
}
