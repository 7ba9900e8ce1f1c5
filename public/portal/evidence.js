// The pages of a run and of a record: proves what the address names, and compares the page with the proven bytes.

import { controlLog } from "../verifier/anchor.js";
import { adoptionCaveat, checkRun, controlOf, reportAttachments, reportLock, reportServerCheck, reportVersions } from "../verifier/proof.js";
import { recompute } from "../verifier/recompute.js";
import { Steps } from "../verifier/steps.js";
import { checkLog } from "../verifier/trust.js";
import { Doubt } from "../verifier/verdict.js";
import { element, only } from "../workbench/dom.js";
import { showPending, showVerdict } from "../workbench/panel.js";
import { plainText } from "../workbench/text.js";
import { fetchJson, proofPath, sinceQuery } from "./api.js";
import { compareFacts } from "./compare.js";
import { dataAlert, recordPage, runPage } from "./facts.js";
import { recall, remember } from "./memory.js";

/** @typedef {import("../verifier/proof.js").Subject} Subject */

/**
 * The address is what the reader asked for; the HTML is only what the server answered.
 * @returns {Subject | null}
 */
function subjectOfAddress() {
  const path = decodeURIComponent(location.pathname);
  const run = /^\/controls\/([\w.-]+)\/runs\/(\d{1,15})$/.exec(path);
  if (run) return { control: run[1].toUpperCase(), index: Number(run[2]) };
  const evidenceId = /^\/records\/([\w.-]+)$/.exec(path)?.[1] ?? "";
  const control = controlOf(evidenceId);
  return control === null ? null : { control, evidenceId };
}

/** @param {Subject | null} subject */
async function ask(subject) {
  if (!subject) throw new Doubt("unchecked", "this address names no run or record");
  const trust = recall();
  return { trust, reply: await fetchJson(proofPath(subject), sinceQuery(trust.held, controlLog(subject.control))) };
}

const RECOMPUTED_WORDS = { agrees: "Yes.", differs: "No.", not_possible: "It cannot be recomputed." };

/**
 * A line apart from the steps, as an authentic record can still hold a wrong verdict.
 * @param {import("../verifier/run.js").EvidenceRecord} record
 */
function showRecomputed(record) {
  const { state, reason } = recompute(record);
  const line = element("p", {}, element("strong", {}, RECOMPUTED_WORDS[state]), ` ${plainText(reason)}`);
  const question = element("h2", {}, "Does the verdict follow from the figures?");
  only("recomputed")?.replaceWith(element("section", { id: "recomputed", class: "panel", "data-state": state }, question, line));
}

/** @param {Element} panel */
async function verifyPage(panel) {
  showPending(panel);
  const [subject, steps] = [subjectOfAddress(), new Steps()];
  const isRun = subject !== null && "index" in subject;
  const anchored = await checkLog(steps, ask(subject), controlLog(subject?.control ?? ""));
  const proven = subject ? await checkRun(steps, anchored, subject) : undefined;
  await steps.run("page", "Does this page show what was sealed?", proven, (it, step) => {
    compareFacts(isRun ? runPage(it) : recordPage(it));
    step.note = "yes, your browser compared the heading and each fact with the sealed text";
  });
  if (proven && !isRun) showRecomputed(proven.records[0].record);
  await reportServerCheck(steps, proven && anchored?.proof, proven?.run.adopted ?? false);
  if (isRun) await reportAttachments(steps, proven && anchored?.proof);
  await reportVersions(steps, proven && anchored?.proof);
  await reportLock(steps, proven && anchored?.proof);

  if (anchored?.extended && (steps.state === "verified" || steps.state === "unpinned")) {
    try {
      remember(anchored.log, anchored.extended);
    } catch (error) {
      await steps.run("memory", "Is today's checkpoint remembered?", error, () => Promise.reject(error));
    }
  }
  const result = isRun ? proven?.run.result : proven?.records[0].record.result;
  showVerdict(panel, steps, isRun ? "run" : "record", result && result !== "pass" ? `Authentic does not mean passed. ${dataAlert(result)}` : undefined);
  if (proven?.run.adopted) {
    const title = element("strong", {}, "Adopted from an existing archive.");
    panel.querySelector("p")?.after(element("p", {}, title, ` ${adoptionCaveat(proven.sealedAt)}`));
  }
}

const section = document.getElementById("verification");
if (section) verifyPage(section);

// A page that the Back button restores was judged before the reader pinned or pasted anything since.
addEventListener("pageshow", (event) => event.persisted && location.reload());
