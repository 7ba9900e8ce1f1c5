// A sample's page: proves its populations, repeats its draws, checks its records, and rewrites the page from them.

import { controlLog } from "../verifier/anchor.js";
import { readSample } from "../verifier/draw.js";
import { checkPopulation } from "../verifier/population.js";
import { aText, byNumber, listOf, matching, objectOf, optional, orNull } from "../verifier/shape.js";
import { Steps } from "../verifier/steps.js";
import { checkLog } from "../verifier/trust.js";
import { demand } from "../verifier/verdict.js";
import { checkDraws, checkSampledRecords, countedRows } from "../verifier/worksheet.js";
import { element, only, textsOf } from "../workbench/dom.js";
import { showPending, showVerdict } from "../workbench/panel.js";
import { WORKSHEET_COLUMNS, checkedDraws, sampleParameters, worksheetCells, worksheetTable } from "../workbench/worksheet-parts.js";
import { worksheetView } from "../workbench/worksheet-view.js";
import { fetchJson, sinceQuery } from "./api.js";
import { recall, remember } from "./memory.js";

/** @typedef {import("../verifier/draw.js").Sample} Sample */
/** @typedef {import("../verifier/worksheet.js").WorksheetRow} WorksheetRow */

// The address is what the reader asked for; the HTML is only what the server answered.
const sampleId = /^\/samples\/([0-9a-f]{16})$/.exec(location.pathname)?.[1];

const aSampleProof = objectOf({ sample: aText, runs: byNumber((it) => it), altered: optional(listOf(aText)), next_cursor: orNull(matching(/^\d{1,15}$/)) });

/** @param {string} cursor */
async function fetchSampleProof(cursor) {
  return aSampleProof(await fetchJson(`/api/v1/samples/${sampleId}/proof`, { cursor }), "the sample's proof");
}

/**
 * Fetches further pages only as their runs are asked for.
 * @param {ReturnType<typeof aSampleProof>} first
 * @returns {import("../verifier/worksheet.js").ObjectsOf}
 */
function objectsFrom(first) {
  const pages = [Promise.resolve(first)];
  return async (entry) => {
    for (let at = 0, from = -1; ; at++) {
      const { runs, next_cursor } = await pages[at];
      if (next_cursor === null || entry < Number(next_cursor)) return runs.get(entry);
      demand(Number(next_cursor) > from, "the server's pages go round in a circle");
      from = Number(next_cursor);
      pages[at + 1] ??= fetchSampleProof(next_cursor);
    }
  };
}

/**
 * Each checkpoint is remembered before the next is asked for, so all the draws are shown to be from one history.
 * @param {Steps} steps Gets each question once, with its worst answer.
 * @param {Sample} sample
 */
async function provePopulations(steps, { control_id: control, draws }) {
  const log = controlLog(control);
  const populations = [];
  for (const { period, freeze } of draws) {
    const own = new Steps();
    const ask = async () => {
      const trust = recall();
      const query = { period, freeze, ...sinceQuery(trust.held, log) };
      return { trust, reply: await fetchJson(`/api/v1/controls/${control}/population/proof`, query) };
    };
    const anchored = await checkLog(own, ask(), log);
    populations.push(await checkPopulation(own, anchored, { control, period, freeze }));
    const holds = () => own.state === "verified" || own.state === "unpinned";
    try {
      if (anchored?.extended && holds()) remember(anchored.log, anchored.extended);
    } catch (error) {
      await own.run("memory", "Is today's checkpoint remembered?", error, () => Promise.reject(error));
    }
    for (const step of own.list) {
      const at = steps.list.findIndex(({ id }) => id === step.id);
      if (at < 0) steps.list.push(step);
      else if (step.state !== "verified" && steps.list[at].state !== "failed") steps.list[at] = step;
    }
    if (!holds()) return [...populations, undefined];
  }
  return populations;
}

/**
 * Puts the proven parts in place of the server's, and fails if they read differently.
 * @param {Sample} sample
 * @param {WorksheetRow[]} rows
 * @param {import("../verifier/steps.js").Step} step
 */
function rewriteWorksheet(sample, rows, step) {
  const parts = {
    subject: [
      element("p", { class: "kicker" }, `Sample ${sample.id}`),
      element("h1", {}, `${sample.control_id}, ${sample.draws.map((draw) => draw.period).join(" and ")}`),
    ],
    sheet: [worksheetTable(WORKSHEET_COLUMNS, rows.map((row, at) => worksheetCells(row, at, false)))],
    parameters: sampleParameters(sample, rows),
  };
  const differences = Object.entries(parts).flatMap(([id, nodes]) => {
    const [served, proven] = [only(id), element("div", { id }, ...nodes)];
    if (!served) return [`its part “${id}” is missing or doubled`];
    served.replaceWith(proven);
    // Without a script, these links are the only way to an item's runs.
    served.querySelectorAll(".run-links").forEach((links) => links.remove());
    const [theirs, ours] = [textsOf(served), textsOf(proven)];
    const at = [...theirs, ""].findIndex((text, index) => text !== (ours[index] ?? ""));
    const quote = (text = "") => (text ? `“${text.slice(0, 80)}”` : "nothing");
    return at < 0 ? [] : [`it said ${quote(theirs[at])} where your browser finds ${quote(ours[at])}, which is what you see now`];
  });
  if (!only("evaluation")) differences.push("its evaluation is missing or doubled");
  demand(differences.length === 0, `the page that the server sent is not this sample's: ${differences[0]}`);
  step.note = "yes, your browser wrote the rows and the parameters afresh";
}

/**
 * Where she departs from a proposal in this sample. That lapses if the proposal changes. A sample that follows another
 * starts with a copy of its ticks.
 * @param {Sample} sample
 * @returns {NonNullable<import("../workbench/worksheet-view.js").WorksheetOptions["ticks"]>}
 */
function storedTicks({ id, follows }) {
  const [own, earlier] = [id, follows].map((it) => `tickmark.ticks ${it} `);
  if (follows !== null && localStorage.getItem(own) === null) {
    const inherited = Object.entries(localStorage).filter(([key]) => key.startsWith(earlier));
    for (const [key, value] of [...inherited, [earlier, ""]]) localStorage.setItem(own + key.slice(earlier.length), value);
  }
  return {
    get: ({ item, deviation }) => (deviation !== null) !== (localStorage.getItem(own + item.id) === String(deviation)),
    set: ({ item, deviation }, isTicked) =>
      isTicked === (deviation !== null) ? localStorage.removeItem(own + item.id) : localStorage.setItem(own + item.id, String(deviation)),
  };
}

/**
 * Says what was checked, as nothing but her memory ties the parameters to what she typed.
 * @param {Element} panel
 * @param {Sample} sample
 * @param {WorksheetRow[]} rows
 * @param {boolean} isPinned
 */
function showChecked(panel, sample, rows, isPinned) {
  const advice = "Each sampled record is exactly what was sealed. See that the parameters above are the ones you gave.";
  const pin = [" ", element("a", { href: "/trust" }, "Pin the company's key"), " to rule out that the portal made up a key of its own."];
  panel.querySelector("p")?.replaceWith(...checkedDraws(sample, rows), element("p", {}, advice, ...(isPinned ? [] : pin)));
  const folded = element("details", { class: "folded" }, element("summary", {}, "How it was checked"), panel.querySelector("ol"));
  panel.append(folded);
  addEventListener("beforeprint", () => (folded.open = true));
}

/** @param {Element} panel */
async function verifyWorksheet(panel) {
  showPending(panel);
  const steps = new Steps();
  const asked = await steps.run("sample", "Is it the sample that you opened?", sampleId, async (id, step) => {
    const proof = await fetchSampleProof("");
    const sample = await readSample(proof.sample);
    demand(sample.id === id, `the server sent the parameters of another sample, ${sample.id}`);
    step.note = "yes, its id is the digest of its parameters";
    return { sample, objectsOf: objectsFrom(proof), altered: proof.altered ?? [] };
  });
  const rows = asked && (await checkDraws(steps, asked.sample, await provePopulations(steps, asked.sample)));
  if (asked) {
    await steps.run("page", "Does this page show that sample?", rows, (it, step) => rewriteWorksheet(asked.sample, countedRows(it), step));
    await checkSampledRecords(steps, rows, asked.objectsOf, asked.altered);
  }
  const none = element("p", {}, "No conclusion follows from a sample that your browser has not checked.");
  const stateOf = (/** @type {string} */ id) => steps.list.find((step) => step.id === id)?.state;
  if (asked && rows && stateOf("page") === "verified") {
    const { sample } = asked;
    const links = {
      run: (/** @type {number} */ entry) => `/controls/${sample.control_id}/runs/${entry}`,
      record: (/** @type {string} */ id) => `/records/${encodeURIComponent(id)}`,
      attachment: (/** @type {number} */ entry) => `/api/v1/controls/${sample.control_id}/follow-ups/${entry}/attachment`,
    };
    const view = worksheetView(sample, countedRows(rows), { isPinned: stateOf("key") === "verified", links, ticks: storedTicks(sample) });
    const stays = new Set(rows.filter((row) => row.deviation !== null).map((row) => row.item.id));
    for (const option of document.querySelectorAll('[name="item"] option')) if (stays.has(option.getAttribute("value") ?? "")) option.remove();
    only("sheet")?.replaceChildren(...view.sheet);
    only("evaluation")?.replaceChildren(view.evaluation);
    // The evaluation names the rows that are in doubt. Any other doubt leaves it nothing to stand on.
    const isInDoubt = countedRows(rows).some((row) => row.authentic === "failed" || (row.authentic !== "verified" && row.item.runs.length > 0 && !row.isReplaced));
    if (!isInDoubt && steps.state !== "verified" && steps.state !== "unpinned") only("evaluation")?.replaceChildren(none);
  } else {
    only("evaluation")?.replaceChildren(none);
  }
  showVerdict(panel, steps, "sample");
  if (asked && rows && (steps.state === "verified" || steps.state === "unpinned")) {
    showChecked(panel, asked.sample, rows, steps.state === "verified");
  }
}

const worksheetPanel = document.getElementById("verification");
if (worksheetPanel) verifyWorksheet(worksheetPanel);

// A page that the Back button restores was judged before the reader pinned or pasted anything since.
addEventListener("pageshow", (event) => event.persisted && location.reload());
