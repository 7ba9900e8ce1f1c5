// verify.html: checks a bundle that is picked from disk. `tickmark bundle verifier` joins it with all that it imports.

import { checkBundle } from "../verifier/bundle.js";
import { readPastedCheckpoint } from "../verifier/checkpoint.js";
import { readExport } from "../verifier/export.js";
import { readThumbprints } from "../verifier/id-token.js";
import { Doubt, about, asDoubt } from "../verifier/verdict.js";
import { element } from "../workbench/dom.js";
import { signOffCard, signOffVerdict } from "../workbench/pack-parts.js";
import { NOTHING_PINNED, PINNED_LABELS, pinnedWith, readPinned, replacedBy } from "../workbench/pinned.js";
import { checkedBundle } from "../workbench/sample-workbook.js";
import { controlsIn } from "../workbench/sitting.js";
import { sentence } from "../workbench/text.js";
import { sampleParameters } from "../workbench/worksheet-parts.js";
import { worksheetView } from "../workbench/worksheet-view.js";
import { closeExport, showExport } from "./engagement.js";
import { bundleVerdict, findingsTable, verdictPanel } from "./verdict.js";

const field = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** Counts the changes to the form, so that no verdict stands beside other input than it was reached for. */
let turn = 0;

/**
 * @param {Node | null} verdict
 * @param {...import("../workbench/dom.js").Child} rest
 */
function show(verdict, ...rest) {
  closeExport();
  field("outcome").replaceChildren(verdict ?? "");
  field("result").replaceChildren(element("div", {}, ...rest));
}

/** The line may stand in any of the three boxes. */
async function readAllPinned() {
  let pinned = NOTHING_PINNED;
  for (const [id, label] of Object.entries(PINNED_LABELS)) {
    if (field(id).value.trim() === "") continue;
    const given = await about(label, () => readPinned(field(id).value)).catch((error) => Promise.reject(new Doubt("unchecked", error.message)));
    const [twice] = replacedBy(pinned, given);
    if (twice) throw new Doubt("unchecked", `two boxes differ on ${PINNED_LABELS[twice].toLowerCase()}; empty one of them`);
    pinned = pinnedWith(pinned, given);
  }
  return pinned;
}

/** @returns {Promise<import("../verifier/bundle.js").Brought>} */
async function readBrought() {
  const [pinned, pasted] = [await readAllPinned(), field("checkpoint").value.trim()];
  const providerKeys = field("provider").value.trim() ? await readThumbprints(field("provider").value) : [];
  const controls = controlsIn(field("controls").value);
  try {
    return { ...pinned, providerKeys, controls, seeds: field("seed").value.split("\n").filter(Boolean), against: pasted ? [readPastedCheckpoint(pasted)] : [] };
  } catch {
    throw new Doubt("unchecked", "the checkpoint is not whole; paste its origin, size and root, and the line that starts with a long dash");
  }
}

/**
 * @param {import("../verifier/sign-off.js").CheckedSignOff} checked
 * @param {boolean} hasKey
 */
function signOffOf(checked, hasKey) {
  const card = signOffCard(checked);
  const unproven = element("p", { class: "muted" }, "Could not be checked: nothing vouches for the log that holds it.");
  card.append(hasKey ? signOffVerdict(checked, true, "Give the provider's keys above.") : unproven);
  return card;
}

/**
 * @param {import("../verifier/bundle.js").BundleReport} report
 * @param {import("../verifier/bundle.js").Brought} brought
 * @returns {import("../workbench/dom.js").Child[]}
 */
function worksheetOf(report, brought) {
  const [{ sample, rows, signOffs, isWhole, findings }, hasKey, checked] = [report, brought.key !== null, checkedBundle(report, brought)];
  // Under another key, or after a rewrite, the rows are a stranger's word.
  if (!sample || !isWhole || findings.failed.some((it) => it.kind === "key" || it.kind === "history")) return [];
  const { sheet, evaluation } = worksheetView(sample, rows, { isPinned: hasKey, checked: async () => checked });
  const isWithheld = findings.failed.some((it) => it.kind === "sign_off");
  const none = element("p", {}, isWithheld ? "See the findings." : "None is sealed for a whole quarter within the sample's period.");
  return [
    element("h2", {}, `Sample ${sample.id} of ${sample.control_id}`),
    element("div", { id: "sheet" }, ...sheet),
    checked.isConclusive && element("section", { id: "evaluation", class: "panel" }, element("h2", {}, "Evaluation"), evaluation),
    element("div", { id: "parameters" }, ...sampleParameters(sample, rows)),
    element("h2", {}, "Sign-offs"),
    element("div", { id: "sign-offs" }, ...signOffs.map((it) => signOffOf(it, hasKey)), !signOffs.length && none),
  ];
}

/** @param {File} zip */
async function check(zip) {
  const ours = ++turn;
  show(element("section", { class: "verdict", "data-state": "pending" }, element("h2", {}, "Checking in your browser…")));
  const named = element("p", { class: "muted" }, `File: ${zip.name}`);
  try {
    const brought = await readBrought();
    const opened = await readExport(zip).catch((error) => (asDoubt(error).state === "failed" ? asDoubt(error) : Promise.reject(error)));
    if (ours !== turn) return;
    if (opened instanceof Doubt) {
      const findings = { failed: [{ kind: "control", subject: "bundle.json", detail: opened.message }] };
      return show(verdictPanel("failed", element("p", {}, "Do not rely on this export. Make it again.")), findingsTable({ findings }), named);
    }
    if (opened.format === 2) {
      show(null);
      return await showExport(field("result"), zip, opened, brought);
    }
    const report = await checkBundle(zip, brought);
    if (ours === turn) show(bundleVerdict(report, brought), findingsTable(report), ...worksheetOf(report, brought), named);
  } catch (error) {
    const reason = `${sentence(asDoubt(error).message)} This says nothing for or against the evidence.`;
    if (ours === turn) show(verdictPanel("unchecked", element("p", {}, reason)), named);
  }
}

field("given").addEventListener("input", () => {
  turn++;
  show(null);
});
field("given").addEventListener("submit", (event) => {
  event.preventDefault();
  const zip = field("bundle").files?.[0];
  if (zip) check(zip);
});
