// The pages of a run and of a record: proves what the address names, and compares the page with the proven bytes.

import { controlLog } from "../verifier/anchor.js";
import { adoptionCaveat, checkRun, controlOf, reportServerCheck } from "../verifier/proof.js";
import { recompute } from "../verifier/recompute.js";
import { checkLog } from "../verifier/trust.js";
import { Doubt } from "../verifier/verdict.js";
import { element, only } from "../workbench/dom.js";
import { rememberProven } from "../workbench/source.js";
import { number } from "../workbench/text.js";
import { askProof, proofPath } from "./api.js";
import { compareFacts } from "./compare.js";
import { dataAlert, recordPage, runPage } from "./facts.js";
import { portal, verifyPage } from "./source.js";

/** @typedef {import("../verifier/proof.js").Subject} Subject */

/**
 * The address is what the reader asked for; the HTML is only what the server answered.
 * @returns {Subject | null}
 */
function subjectOfAddress() {
  const path = decodeURIComponent(location.pathname);
  const run = /^\/controls\/([\w.-]+)\/runs\/(\d{1,15})$/.exec(path);
  const cursor = new URLSearchParams(location.search).get("cursor") ?? "";
  if (run) return /^\d{0,15}$/.test(cursor) ? { control: run[1].toUpperCase(), index: Number(run[2]), skipped: Number(cursor) } : null;
  const evidenceId = /^\/records\/([\w.-]+)$/.exec(path)?.[1] ?? "";
  const control = controlOf(evidenceId);
  return control === null ? null : { control, evidenceId };
}

/** @param {Subject | null} subject */
async function ask(subject) {
  if (!subject) throw new Doubt("unchecked", "this address names no run or record");
  return askProof(proofPath(subject), controlLog(subject.control), "index" in subject ? { cursor: String(subject.skipped) } : {});
}

const RECOMPUTED_WORDS = { agrees: "Yes.", differs: "No.", not_possible: "It cannot be recomputed." };

/**
 * A line apart from the steps, as an authentic record can still hold a wrong verdict.
 * @param {import("../verifier/run.js").EvidenceRecord} record
 */
function showRecomputed(record) {
  const { state, reason } = recompute(record);
  const line = element("p", {}, element("strong", {}, RECOMPUTED_WORDS[state]), ` ${reason}`);
  const question = element("h2", {}, "Does the verdict follow from the figures?");
  only("recomputed")?.replaceWith(element("section", { id: "recomputed", class: "panel", "data-state": state }, question, line));
}

verifyPage(async (panel) => {
  const [subject, { steps }] = [subjectOfAddress(), panel];
  const isRun = subject !== null && "index" in subject;
  const anchored = await checkLog(steps, ask(subject), controlLog(subject?.control ?? ""));
  const proven = subject ? await checkRun(steps, anchored, subject) : undefined;
  await steps.run("page", "Does this page show what was sealed?", proven, (it, step) => {
    compareFacts(isRun ? runPage(it, subject.skipped ?? 0) : recordPage(it));
    step.note = "yes, your browser compared the heading and each fact with the sealed text";
  });
  if (proven && !isRun) showRecomputed(proven.records[0].record);
  await reportServerCheck(steps, proven && anchored?.proof, { isAdopted: proven?.run.adopted ?? false, withAttachments: isRun });
  await rememberProven(steps, portal, anchored);
  const result = isRun ? proven?.run.result : proven?.records[0].record.result;
  const [checked, all] = [proven?.records.length ?? 0, proven?.manifest.records.length ?? 0];
  const ofRun = checked < all ? "page of the run" : "run";
  const meaning = panel.showVerdict(isRun ? ofRun : "record", result && result !== "pass" ? `Authentic does not mean passed. ${dataAlert(result)}` : undefined);
  if (isRun && checked < all) {
    const title = element("strong", {}, `Your browser checked ${number(checked)} of the run's ${number(all)} records.`);
    meaning.after(element("p", {}, title, " It checks each other page when you open it."));
  }
  if (proven?.run.adopted) {
    const title = element("strong", {}, "Adopted from an existing archive.");
    meaning.after(element("p", {}, title, ` ${adoptionCaveat(proven.sealedAt)}`));
  }
});
