// The graph and the explanation: proves each record as its own page would, and draws from those.

import { controlLog } from "../verifier/anchor.js";
import { Graph, activityOf } from "../verifier/lineage.js";
import { adoptionCaveat, checkRun, controlOf, reportLock, reportServerCheck, reportVersions } from "../verifier/proof.js";
import { aCount, aText, listOf, objectOf, readJson } from "../verifier/shape.js";
import { Steps } from "../verifier/steps.js";
import { checkLog } from "../verifier/trust.js";
import { demand } from "../verifier/verdict.js";
import { element, fill } from "../workbench/dom.js";
import { showPending, showVerdict } from "../workbench/panel.js";
import { plainText, utc } from "../workbench/text.js";
import { fetchJson, proofPath, sinceQuery } from "./api.js";
import { compareFacts } from "./compare.js";
import { explanationParts } from "./lineage-explanation.js";
import { LIMITS, count, graphParts, recordFacts } from "./lineage-parts.js";
import { recall, remember } from "./memory.js";

/** @typedef {import("../verifier/steps.js").Step} Step */

/** As many requests as a browser keeps open to one host. */
const AT_ONCE = 6;

const aListing = listOf(objectOf({ id: aText, traced: aCount }));

/** @param {{id: string, traced: number}} listed */
async function prove({ id, traced }) {
  const [steps, subject] = [new Steps(), { control: controlOf(id) ?? "", evidenceId: id }];
  const log = controlLog(subject.control);
  const ask = async () => {
    const trust = recall();
    return { trust, reply: await fetchJson(proofPath(subject), sinceQuery(trust.held, log)) };
  };
  const anchored = await checkLog(steps, ask(), log);
  const proven = await checkRun(steps, anchored, subject);
  await reportServerCheck(steps, proven && anchored?.proof, proven?.run.adopted ?? false);
  await reportVersions(steps, proven && anchored?.proof);
  await reportLock(steps, proven && anchored?.proof);
  const caveat = proven?.run.adopted && `${id} was adopted from an existing archive. ${adoptionCaveat(proven.sealedAt)}`;
  return { id, steps, anchored, caveat, activity: proven && activityOf(proven.records[0].record, traced) };
}

/** @param {ReturnType<typeof aListing>} listing */
async function proveAll(listing) {
  const proofs = [];
  for (let at = 0; at < listing.length; at += AT_ONCE) {
    proofs.push(...(await Promise.all(listing.slice(at, at + AT_ONCE).map(prove))));
  }
  return proofs;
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
  fill({ lineage: explains ? explanationParts(graph) : graphParts(graph), limits: [element("p", { class: "muted limits" }, LIMITS)] });
  compareFacts({ subject: [kind, dataset ?? name, `${name} · ${control} · ${utc(time)}`], ...(!explains && { records: recordFacts(graph) }) });
  step.note = "yes, your browser joined the records by the hashes in their sealed text, and compared what the server said of them";
}

/**
 * Keeps the steps out of the way of the graph, unless one of them needs reading.
 * @param {Element} panel
 * @param {number} records
 */
function foldSteps(panel, records) {
  const summary = element("summary", {}, `The checks made on ${count(records, "record")}`);
  panel.append(element("details", { class: "folded" }, summary, panel.querySelector(".steps")));
}

/** @param {Element} panel */
async function verifyPage(panel) {
  showPending(panel);
  const [, asked, view] = /^\/records\/([\w.-]+)\/(lineage|explanation)$/.exec(decodeURIComponent(location.pathname)) ?? [];
  const steps = new Steps();
  const listing = await steps.run("listing", "Is this page about the record that you asked for?", panel, (_, step) => {
    const listed = readJson(panel.getAttribute("data-records") ?? "", aListing, "the page's list of records");
    demand(listed.length > 0 && listed[0].id === asked, "the server sent the page of another record");
    demand(new Set(listed.map((it) => it.id)).size === listed.length, "the page lists a record twice");
    step.note = "yes, and the questions below were asked of each record that it shows";
    return listed;
  });
  const proofs = await proveAll(listing ?? []);
  steps.list.push(...worstSteps(proofs));

  const records = proofs.flatMap((it) => it.activity ?? []);
  const whole = records.length === listing?.length ? records : undefined;
  await steps.run("page", "Does this page show what was sealed?", whole, (all, step) => {
    const keys = new Set(proofs.map((it) => it.anchored?.log.catalog.keys[0].logs.fingerprint));
    demand(keys.size === 1, "its records come from archives with different keys");
    draw(new Graph(all), view === "explanation", step);
  });

  const holds = () => steps.state === "verified" || steps.state === "unpinned";
  try {
    for (const { anchored } of proofs) if (anchored?.extended && holds()) remember(anchored.log, anchored.extended);
  } catch (error) {
    await steps.run("memory", "Is today's checkpoint remembered?", error, () => Promise.reject(error));
  }
  showVerdict(panel, steps, "set of records");
  panel.querySelector("p")?.after(...proofs.flatMap(({ caveat }) => (caveat ? element("p", {}, plainText(caveat)) : [])));
  if (holds() && !steps.list.some((it) => it.state === "failed")) foldSteps(panel, records.length);
  const [frame, focus] = [document.querySelector(".drawing"), document.querySelector(".node.focus rect")];
  if (frame && focus) frame.scrollBy(0, focus.getBoundingClientRect().top - frame.getBoundingClientRect().top - frame.clientHeight / 2);
}

const section = document.getElementById("verification");
if (section) verifyPage(section);

const button = document.getElementById("print");
button?.removeAttribute("hidden");
button?.addEventListener("click", () => print());

// A page that the Back button restores was judged before the reader pinned or pasted anything since.
addEventListener("pageshow", (event) => event.persisted && location.reload());
