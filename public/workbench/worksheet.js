// A sample: proves its populations, repeats its draws, checks its records, and draws the worksheet from them.

import { readSample } from "../verifier/draw.js";
import { Packs } from "../verifier/pack.js";
import { Steps } from "../verifier/steps.js";
import { demand } from "../verifier/verdict.js";
import { checkDraws, checkSampledRecords, countedRows } from "../verifier/worksheet.js";
import { element, fill } from "./dom.js";
import { provePopulation } from "./source.js";
import { sentence } from "./text.js";
import { checkedDraws, sampleParameters } from "./worksheet-parts.js";
import { worksheetView } from "./worksheet-view.js";

/** @typedef {import("./source.js").Source} Source */

/**
 * Each checkpoint is remembered before the next is asked for, so all the draws are shown to be from one history.
 * @param {Steps} steps Gets each question once, with its worst answer.
 * @param {Source} source
 * @param {import("../verifier/draw.js").Sample} sample
 */
async function provePopulations(steps, source, { control_id: control, draws }) {
  const populations = [];
  for (const { period, freeze } of draws) {
    const own = new Steps();
    populations.push(await provePopulation(own, source, { control, period, freeze }));
    for (const step of own.list) {
      const at = steps.list.findIndex(({ id }) => id === step.id);
      if (at < 0) steps.list.push(step);
      else if (step.state !== "verified" && steps.list[at].state !== "failed") steps.list[at] = step;
    }
    if (!own.holds) return [...populations, undefined];
  }
  return populations;
}

/**
 * The sign-offs are sealed, but only a pack's page checks them.
 * @param {Steps} steps
 * @param {import("./source.js").WorksheetRow[]} rows
 */
async function checkedOnPage(steps, rows) {
  const packs = await Promise.all([...new Set(rows.map((row) => row.population))].map(Packs.of));
  const signed = await Promise.all(packs.map((it) => it.signed(it.leaves.length)));
  return {
    state: steps.state,
    doubts: steps.list.filter((step) => step.reached && step.state !== "verified").map((step) => `${step.question} ${sentence(step.note)}`),
    caveats: steps.caveats ?? { cautions: [], notes: [] },
    anchors: steps.list.filter(({ id }) => ["signature", "key", "history", "witnesses"].includes(id)).flatMap((step) => step.details),
    signOffs: signed.flat().map((it) => ({ ...it, state: "untested" })),
  };
}

/**
 * Fills the page's parts `subject`, `parameters`, `sheet` and `evaluation`. If the draw is not proven, they stay.
 * @param {import("./panel.js").Panel} panel
 * @param {Source} source
 * @param {string | undefined} id
 * @param {string[]} told The server's warnings on the page.
 * @returns {Promise<import("./source.js").WorksheetRow[]>} The rows that it shows.
 */
export async function showWorksheet(panel, source, id, told) {
  const { steps } = panel;
  const asked = await steps.run("sample", "Is it the sample that you opened?", id, async (wanted, step) => {
    const given = await source.sample(wanted);
    const sample = await readSample(given.text);
    demand(sample.id === wanted, `the server sent the parameters of another sample, ${sample.id}`);
    step.note = "yes, its id is the digest of its parameters";
    return { ...given, sample };
  });
  if (!asked) {
    panel.showVerdict("sample");
    return [];
  }
  const { sample } = asked;
  const drawn = await checkDraws(steps, sample, await provePopulations(steps, source, sample));
  const shown = await steps.run("page", "Does this page show that sample?", drawn, (rows, step) => {
    const title = `${sample.control_id}, ${sample.draws.map((draw) => draw.period).join(" and ")}`;
    fill({
      subject: [element("p", { class: "kicker" }, `Sample ${sample.id}`), element("h1", {}, title)],
      parameters: sampleParameters(sample, rows),
      sheet: [],
      evaluation: [element("p", {}, "No conclusion follows from a sample that your browser has not checked.")],
    });
    step.note = "yes, your browser drew the rows and the parameters";
    return { rows, ticks: source.ticks(sample) };
  });
  await checkSampledRecords(steps, shown?.rows, asked.objectsOf, asked.altered);
  panel.showVerdict("sample");
  if (!shown) return [];

  const rows = countedRows(shown.rows);
  const isPinned = steps.list.some((step) => step.id === "key" && step.state === "verified");
  // The evaluation names the rows that are in doubt. Any other doubt leaves it nothing to stand on.
  const isInDoubt = rows.some((row) => row.authentic === "failed" || (row.authentic !== "verified" && row.item.runs.length > 0 && !row.isReplaced));
  const isConclusive = isInDoubt || steps.holds;
  const checked = async () => ({ ...(await checkedOnPage(steps, rows)), isPinned, isConclusive, told });
  const { sheet, evaluation } = worksheetView(sample, rows, { isPinned, checked, links: source.links, ticks: shown.ticks });
  fill({ sheet });
  if (isConclusive) fill({ evaluation: [evaluation] });
  if (steps.holds) {
    // Nothing but her memory ties the parameters to what she typed.
    panel.explain("Each sampled record is exactly what was sealed. See that the parameters above are the ones you gave.");
    panel.section.querySelector("p")?.before(...checkedDraws(sample, rows));
    panel.foldSteps({ isPrinted: true });
  }
  return rows;
}
