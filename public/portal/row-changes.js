// The page of row changes: proves the period's batches complete and each chunk authentic, and only then shows any.

import { controlLog } from "../verifier/anchor.js";
import { counted } from "../verifier/caution.js";
import { isProductionRun } from "../verifier/derive.js";
import { LateChanges } from "../verifier/late-changes.js";
import { checkPopulation, readFreeze } from "../verifier/population.js";
import { changeId, isBatch, openBatch } from "../verifier/row-changes.js";
import { Steps } from "../verifier/steps.js";
import { secondOf } from "../verifier/time.js";
import { checkLog } from "../verifier/trust.js";
import { Doubt, demand } from "../verifier/verdict.js";
import { element, only } from "../workbench/dom.js";
import { showPending, showVerdict } from "../workbench/panel.js";
import { utc } from "../workbench/text.js";
import { fetchBytes, fetchJson, proofPath, sinceQuery } from "./api.js";
import { recall, remember } from "./memory.js";
import { rowChangeParts } from "./row-changes-parts.js";
import { Selection, asked } from "./row-changes-query.js";

/** As many requests as a browser sends to one server at once. */
const AT_ONCE = 6;

const control = /^\/controls\/([\w.-]+)\/row-changes$/.exec(location.pathname)?.[1].toUpperCase() ?? "";
const frozen = { period: asked("period"), freeze: asked("freeze") };

/** @type {import("../verifier/row-changes.js").Source} */
const source = {
  proof: (index) => fetchJson(proofPath({ control, index }), {}),
  attachment: (index, position) => fetchBytes(`/api/v1/controls/${control}/runs/${index}/attachments/${position}`),
};

async function ask() {
  if (!control || !frozen.period || !frozen.freeze) throw new Doubt("unchecked", "this address names no frozen population");
  const trust = recall();
  const query = { ...frozen, ...sinceQuery(trust.held, controlLog(control)) };
  return { trust, reply: await fetchJson(`/api/v1/controls/${control}/population/proof`, query) };
}

/** @param {import("../verifier/row-changes.js").Finding[]} all */
function byChange(all) {
  const findings = new Map();
  for (const it of all) findings.set(changeId(control, it), [...(findings.get(changeId(control, it)) ?? []), it]);
  return findings;
}

/**
 * @param {import("../verifier/population.js").Population} population
 * @param {import("../verifier/steps.js").Step} step
 * @param {Element} panel
 */
async function readBatches(population, step, panel) {
  const { size } = readFreeze(frozen.freeze).head;
  const runs = [...population.runs.values()].filter((run) => run.index < size && isBatch(run) && isProductionRun(run.body));
  const batches = [];
  for (let at = 0; at < runs.length; at += AT_ONCE) {
    batches.push(...(await Promise.all(runs.slice(at, at + AT_ONCE).map((run) => openBatch(run, source)))));
  }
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

/** @param {Element} panel */
async function verifyPage(panel) {
  showPending(panel);
  const steps = new Steps();
  const anchored = await checkLog(steps, ask(), controlLog(control));
  const population = await checkPopulation(steps, anchored, { control, ...frozen });
  const read = await steps.run("chunks", "Are the changes as they were sealed?", population, (it, step) => readBatches(it, step, panel));
  await steps.run("page", "Does this page show what was sealed?", read, ({ selection, batches }, step) => {
    const place = only("row-changes");
    demand(place !== null, "the page has no single place for the changes");
    place.replaceWith(element("div", { id: "row-changes" }, ...rowChangeParts(selection, batches)));
    step.note = "yes, your browser wrote every change below from the sealed files";
  });
  const holds = () => steps.state === "verified" || steps.state === "unpinned";
  if (anchored?.extended && holds()) {
    try {
      remember(anchored.log, anchored.extended);
    } catch (error) {
      await steps.run("memory", "Is today's checkpoint remembered?", error, () => Promise.reject(error));
    }
  }
  showVerdict(panel, steps, "list of changes");
  if (!read || !holds()) return;
  const { sealed_by, provisional } = read.population;
  panel.querySelector("p")?.replaceChildren(
    `The period's batches hold ${counted(read.selection.total, "change")}, complete as sealed by ${utc(sealed_by)}${provisional ? " (provisional)" : ""}. `,
    "They are authentic; whether the trail is unbroken is a separate question, which the emitter checked when it sealed each batch. ",
    steps.state === "unpinned" ? element("a", { href: "/trust" }, "Pin the company's key") : "",
  );
  panel.append(element("details", { class: "folded" }, element("summary", {}, "How it was checked"), panel.querySelector("ol")));
}

const section = document.getElementById("verification");
if (section) verifyPage(section);

addEventListener("pageshow", (event) => event.persisted && location.reload());
