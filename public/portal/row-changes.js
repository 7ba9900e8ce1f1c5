// The page of row changes: proves the period's batches complete and each chunk authentic, and only then shows any.

import { controlLog } from "../verifier/anchor.js";
import { counted } from "../verifier/caution.js";
import { isProductionRun } from "../verifier/run.js";
import { groupBy } from "../verifier/groups.js";
import { LateChanges } from "../verifier/late-changes.js";
import { checkPopulation, readFreeze } from "../verifier/population.js";
import { changeId, isBatch, openBatch } from "../verifier/row-changes.js";
import { secondOf } from "../verifier/time.js";
import { checkLog } from "../verifier/trust.js";
import { demand } from "../verifier/verdict.js";
import { element, only } from "../workbench/dom.js";
import { rememberProven } from "../workbench/source.js";
import { sealedBy } from "../workbench/text.js";
import { askEach, fetchBytes, fetchJson, proofPath } from "./api.js";
import { rowChangeParts } from "./row-changes-parts.js";
import { Selection, asked } from "./row-changes-query.js";
import { portal, verifyPage } from "./source.js";

const control = /^\/controls\/([\w.-]+)\/row-changes$/.exec(location.pathname)?.[1].toUpperCase() ?? "";
const frozen = { control, period: asked("period"), freeze: asked("freeze") };

/** @type {import("../verifier/row-changes.js").Source} */
const source = {
  proof: (index) => fetchJson(proofPath({ control, index }), {}),
  attachment: (index, position) => fetchBytes(`/api/v1/controls/${control}/runs/${index}/attachments/${position}`),
};

/** @param {import("../verifier/row-changes.js").Finding[]} all */
const byChange = (all) => groupBy(all, (it) => changeId(control, it));

/**
 * @param {import("../verifier/population.js").Population} population
 * @param {import("../verifier/steps.js").Step} step
 * @param {Element} panel
 */
async function readBatches(population, step, panel) {
  const { size } = readFreeze(frozen.freeze).head;
  const runs = [...population.runs.values()].filter((run) => run.index < size && isBatch(run) && isProductionRun(run.body));
  const batches = await askEach(runs, (run) => openBatch(run, source));
  const late = new LateChanges(batches);
  const selection = new Selection(control, byChange(late.found.map((it) => it.finding)));
  for (const [at, { run, chunks }] of batches.entries()) {
    panel.querySelector("h2")?.replaceChildren(`Checking in your browser… batch ${at + 1} of ${batches.length}`);
    for (const chunk of chunks) {
      const changes = (await chunk()).map((change) => ({ ...change, entry: run.index }));
      late.add(changes);
      await selection.add(changes);
    }
  }
  selection.findings = byChange(late.settled());
  // A batch of an earlier period is not opened here, so only its leaf shows that it came late.
  selection.lastOfEarlierPeriod = population.leaves.slice(0, size).findLastIndex((it) => it.kind === "run" && it.from !== null && secondOf(it.from) < population.reach.start);
  step.idle = batches.length === 0;
  step.note = step.idle ? "the period has no batch" : "yes, each file has the SHA-256 that its run sealed";
  return { population, selection, batches };
}

verifyPage(async (panel) => {
  const { steps } = panel;
  const anchored = await checkLog(steps, portal.population(frozen), controlLog(control));
  const population = await checkPopulation(steps, anchored, frozen);
  const read = await steps.run("chunks", "Are the changes as they were sealed?", population, (it, step) => readBatches(it, step, panel.section));
  await steps.run("page", "Does this page show what was sealed?", read, ({ selection, batches }, step) => {
    const place = only("row-changes");
    demand(place !== null, "the page has no single place for the changes");
    place.replaceWith(element("div", { id: "row-changes" }, ...rowChangeParts(selection, batches)));
    step.note = "yes, your browser wrote every change below from the sealed files";
  });
  await rememberProven(steps, portal, anchored);
  panel.showVerdict("list of changes");
  if (!read || !steps.holds) return;
  panel.explain(
    `The period's batches hold ${counted(read.selection.total, "change")}, complete as sealed by ${sealedBy(read.population)}. `,
    "They are authentic; whether the trail is unbroken is a separate question, which the emitter checked when it sealed each batch.",
  );
  panel.foldSteps();
});
