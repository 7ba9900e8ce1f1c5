// A sample's worksheet: the draw repeated on proven populations, and every record of every sampled run checked.

import { sampleCaveats } from "./caution.js";
import { selectItems, takenOutItems } from "./draw.js";
import { itemDeviation } from "./item.js";
import { recompute } from "./recompute.js";
import { EXPIRED, checkSummary, foundText, openManifest, openRecord } from "./run.js";
import { anyObject, byNumber } from "./shape.js";
import { Doubt, about, asDoubt, demand } from "./verdict.js";

/** @typedef {import("./population.js").Population} Population */

const ADMITTED = "the server says that an attachment or a rule set of this item is not what was sealed";

/**
 * A run's objects as they were found: `{manifest, records}`, the records by their places in the manifest.
 * @typedef {(entry: number) => unknown} ObjectsOf It may return a promise, and throw a `Doubt`.
 */

/**
 * @typedef {object} TestedRun
 * @property {import("./item.js").SealedRun} run
 * @property {{record: import("./run.js").EvidenceRecord, recomputed: ReturnType<typeof recompute>}[]} records
 *   Only those that are authentic.
 * @property {Doubt[]} doubts
 */

/**
 * Four columns are the item's: `timing`, `result`, `followed_up` and `inputs_hashed`. The fifth is `authentic`.
 * @typedef {object} WorksheetRow
 * @property {number} draw Its draw's place in the sample, from 0.
 * @property {import("./item.js").Item} item
 * @property {Population} population
 * @property {"untested" | "no_run" | "verified" | "failed" | "unchecked"} authentic
 * @property {TestedRun[]} runs Empty while it is untested.
 * @property {string | null} deviation Why it is proposed as one.
 * @property {boolean} isReplaced
 */

/**
 * A replaced item is checked like any other, and stays if it is a deviation.
 * @param {WorksheetRow[]} rows
 */
export function countedRows(rows) {
  return rows.filter((row) => !row.isReplaced || row.deviation !== null);
}

/**
 * Adds the step that repeats each draw.
 * @param {import("./steps.js").Steps} steps
 * @param {import("./draw.js").Sample | undefined} sample
 * @param {(Population | undefined)[]} populations One for each draw, from `checkPopulation`.
 * @returns {Promise<WorksheetRow[] | undefined>}
 */
export function checkDraws(steps, sample, populations) {
  const isReady = populations.every((it) => it !== undefined);
  return steps.run("draw", "Does the sample follow from its parameters?", isReady ? sample : undefined, async (it, step) => {
    /** @type {WorksheetRow[]} */
    const rows = [];
    for (const [at, draw] of it.draws.entries()) {
      const population = populations[at];
      const isIts = population?.control_id === it.control_id && population.period === draw.period;
      demand(isIts && population.freeze === draw.freeze, `the draw for ${draw.period} is of another population`);
      const { start, end } = population.window;
      const overlaps = populations.slice(0, at).some((other) => other && other.window.start < end && start < other.window.end);
      demand(!overlaps, `${draw.period} overlaps an earlier period of the sample`);
      const selected = await about(`the draw for ${draw.period}`, () => selectItems(draw, population.items));
      for (const [place, item] of [...selected, ...takenOutItems(draw, population.items)].entries()) {
        const authentic = item.runs.length > 0 ? "untested" : "no_run";
        rows.push({ draw: at, item, population, authentic, runs: [], deviation: itemDeviation(item), isReplaced: place >= selected.length });
      }
    }
    steps.caveats = { ...sampleCaveats(it, populations), control_id: it.control_id };
    step.details.push(["Sample", it.id]);
    step.note = "yes, your browser made the same selection from the complete population";
    return rows;
  });
}

/**
 * One record that cannot be read must not hide another that is altered, so each is tried.
 * @param {import("./item.js").SealedRun} run
 * @param {ObjectsOf} objectsOf
 */
async function testSampledRun(run, objectsOf) {
  /** @type {TestedRun} */
  const tested = { run, records: [], doubts: [] };
  const note = (/** @type {unknown} */ error) => void tested.doubts.push(asDoubt(error));
  await about(`entry ${run.index}`, async () => {
    const objects = await objectsOf(run.index);
    demand(objects !== undefined, "its records were withheld");
    const given = anyObject(objects, "its objects");
    const manifest = await about("the manifest", () => openManifest(run.body, foundText(given.manifest, run, given.held)));
    const found = byNumber((it) => it)(given.records, "its list of records");
    const opening = manifest.records.map((listed, position) =>
      about(`record ${listed.evidence_id}`, () => openRecord(run.body, listed, foundText(found.get(position), run, given.held))).catch(note),
    );
    for (const record of await Promise.all(opening)) {
      if (record) tested.records.push({ record, recomputed: recompute(record) });
    }
    await checkSummary(run.body, tested.records.map((it) => it.record));
  }).catch(note);
  return tested;
}

/**
 * That is a reason to replace an item, so it leaves the sample whole.
 * @param {WorksheetRow} row
 */
function isReplacedAndExpired({ isReplaced, runs }) {
  return isReplaced && runs.every(({ doubts }) => doubts.every((it) => it.state === "unchecked" && it.message.includes(EXPIRED)));
}

/**
 * Adds the step that checks every record, and fills in each row's `runs`, `authentic` and `deviation`.
 * @param {import("./steps.js").Steps} steps
 * @param {WorksheetRow[] | undefined} rows
 * @param {ObjectsOf} objectsOf
 * @param {string[]} [altered] Items of which the server admits that another file is altered.
 */
export async function checkSampledRecords(steps, rows, objectsOf, altered = []) {
  await steps.run("records", "Is every sampled record unchanged?", rows, async (all, step) => {
    for (const row of all.filter(({ item }) => item.runs.length > 0)) {
      const testing = row.item.runs.map((entry) => {
        const run = row.population.runs.get(entry);
        demand(run !== undefined, `entry ${entry} is not in the population`);
        return testSampledRun(run, objectsOf);
      });
      row.runs = await Promise.all(testing);
      if (altered.includes(row.item.id)) row.runs[0].doubts.push(new Doubt("failed", ADMITTED));
      const states = row.runs.flatMap((run) => run.doubts.map((doubt) => doubt.state));
      row.authentic = states.includes("failed") ? "failed" : states.length > 0 ? "unchecked" : "verified";
      if (row.authentic === "failed") row.deviation = row.deviation ? `${row.deviation}, not authentic` : "not authentic";
    }
    for (const state of /** @type {const} */ (["failed", "unchecked"])) {
      const [first, ...others] = all.filter((row) => row.authentic === state && !isReplacedAndExpired(row));
      if (!first) continue;
      const cause = first.runs.flatMap((run) => run.doubts).find((doubt) => doubt.state === state);
      const more = others.length > 0 ? ` (and ${others.length} more of the items)` : "";
      throw new Doubt(state, `${first.item.id}: ${cause?.message}${more}`, cause?.details);
    }
    const records = all.flatMap((row) => row.runs).reduce((sum, run) => sum + run.records.length, 0);
    step.idle = records === 0;
    step.note = step.idle
      ? "no sampled item has a run"
      : `yes, not one character differs from what was sealed (records checked: ${records.toLocaleString("en-US")})`;
  });
}
