// The graph and the explanation: proves each record as its own page would, and draws from those.

import { controlLog } from "../verifier/anchor.js";
import { counted } from "../verifier/caution.js";
import { Graph, activityOf } from "../verifier/lineage.js";
import { adoptionCaveat, checkRun, controlOf, reportServerCheck } from "../verifier/proof.js";
import { aCount, aText, listOf, objectOf, readJson } from "../verifier/shape.js";
import { Steps } from "../verifier/steps.js";
import { checkLog } from "../verifier/trust.js";
import { demand } from "../verifier/verdict.js";
import { element, fill } from "../workbench/dom.js";
import { rememberProven } from "../workbench/source.js";
import { utc } from "../workbench/text.js";
import { askEach, askProof, proofPath } from "./api.js";
import { compareFacts } from "./compare.js";
import { explanationParts } from "./lineage-explanation.js";
import { LIMITS, graphFigure, graphParts, recordFacts } from "./lineage-parts.js";
import { portal, verifyPage } from "./source.js";

/** @typedef {import("../verifier/steps.js").Step} Step */

const aListing = listOf(objectOf({ id: aText, traced: aCount }));

/** @param {{id: string, traced: number}} listed */
async function prove({ id, traced }) {
  const [steps, subject] = [new Steps(), { control: controlOf(id) ?? "", evidenceId: id }];
  const log = controlLog(subject.control);
  const anchored = await checkLog(steps, askProof(proofPath(subject), log), log);
  const proven = await checkRun(steps, anchored, subject);
  await reportServerCheck(steps, proven && anchored?.proof, { isAdopted: proven?.run.adopted ?? false });
  const caveat = proven?.run.adopted && `${id} was adopted from an existing archive. ${adoptionCaveat(proven.sealedAt)}`;
  return { id, steps, anchored, caveat, activity: proven && activityOf(proven.records[0].record, traced) };
}

/** @type {(step: Step) => number} */
const doubtOf = ({ state, reached, idle }) => 2 * ["verified", "unpinned", "unchecked", "failed"].indexOf(state) + Number(reached && !idle);

/**
 * Each question once, with the worst answer that any record got.
 * @param {{id: string, steps: Steps}[]} proofs
 */
function worstSteps(proofs) {
  /** @type {Map<string, Step>} */
  const worst = new Map();
  for (const { id, steps } of proofs) {
    for (const step of steps.list) {
      const [known, isDoubt] = [worst.get(step.id), step.reached && ["failed", "unchecked"].includes(step.state)];
      const shown = isDoubt ? { ...step, note: `for ${id}, ${step.note}` } : { ...step, details: [] };
      if (!known || doubtOf(step) > doubtOf(known)) worst.set(step.id, shown);
    }
  }
  return [...worst.values()];
}

/**
 * @param {Graph} graph
 * @param {boolean} explains
 * @param {Step} step
 */
function draw(graph, explains, step) {
  const [{ dataset, name, control, time }] = graph.records;
  const kind = explains ? "How this output was produced" : "Lineage";
  fill({ lineage: explains ? [...explanationParts(graph), graphFigure(graph)] : graphParts(graph), limits: [element("p", { class: "muted limits" }, LIMITS)] });
  compareFacts({ subject: [kind, dataset ?? name, `${name} · ${control} · ${utc(time)}`], ...(!explains && { records: recordFacts(graph) }) });
  step.note = "yes, your browser joined the records by the hashes in their sealed text, and compared what the server said of them";
}

verifyPage(async (panel) => {
  const [, asked, view] = /^\/records\/([\w.-]+)\/(lineage|explanation)$/.exec(decodeURIComponent(location.pathname)) ?? [];
  const { steps } = panel;
  const listing = await steps.run("listing", "Is this page about the record that you asked for?", panel, (_, step) => {
    const listed = readJson(panel.section.getAttribute("data-records") ?? "", aListing, "the page's list of records");
    demand(listed.length > 0 && listed[0].id === asked, "the server sent the page of another record");
    demand(new Set(listed.map((it) => it.id)).size === listed.length, "the page lists a record twice");
    step.note = "yes, and the questions below were asked of each record that it shows";
    return listed;
  });
  const proofs = await askEach(listing ?? [], prove);
  steps.list.push(...worstSteps(proofs));

  const records = proofs.flatMap((it) => it.activity ?? []);
  const whole = records.length === listing?.length ? records : undefined;
  await steps.run("page", "Does this page show what was sealed?", whole, (all, step) => {
    const keys = new Set(proofs.map((it) => it.anchored?.log.catalog.keys[0].logs.fingerprint));
    demand(keys.size === 1, "its records come from archives with different keys");
    draw(new Graph(all), view === "explanation", step);
  });

  for (const { anchored } of proofs) await rememberProven(steps, portal, anchored);
  panel.showVerdict("set of records").after(...proofs.flatMap(({ caveat }) => (caveat ? element("p", {}, caveat) : [])));
  // The steps stay out of the way of the graph, unless one of them needs reading.
  const title = `The checks made on ${counted(records.length, "record")}`;
  if (steps.holds && !steps.list.some((it) => it.state === "failed")) panel.foldSteps({ title });
  const [frame, focus] = [document.querySelector(".graph"), document.querySelector(".node.focus rect")];
  if (frame && focus) frame.scrollBy(0, focus.getBoundingClientRect().top - frame.getBoundingClientRect().top - frame.clientHeight / 2);
});

const button = document.getElementById("print");
button?.removeAttribute("hidden");
button?.addEventListener("click", () => print());
