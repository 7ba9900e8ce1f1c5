// The verification panel: one verdict, then each step with who checked it.

import { EXPIRED } from "../verifier/run.js";
import { caveatsPart } from "./cautions.js";
import { element } from "./dom.js";
import { plainText, sentence } from "./text.js";

/** @typedef {import("../verifier/steps.js").Step} Step */

export const GLYPHS = { verified: "✓", unpinned: "!", failed: "✕", unchecked: "?" };

const FEW_HASHES = 4;

export const HEADINGS = {
  verified: "Verified in your browser",
  unpinned: "Verified in your browser, against a key that you have not pinned",
  failed: "Verification failed",
  unchecked: "Could not be checked",
};

/** @param {Step} step */
function whoChecked({ by, state, reached, idle }) {
  if (idle) return "Nothing to compare";
  if (!reached) return "Not checked";
  if (state === "unchecked") return by === "server" ? "The server could not check it" : "Could not be checked";
  if (state === "unpinned") return "Not pinned";
  if (state === "failed") return by === "server" ? "Failed on the server" : "Failed in your browser";
  return by === "server" ? "Checked by the server" : "Verified in your browser";
}

/** @param {Step} step */
export function stepItem(step) {
  const hashes = step.details
    .filter(([, value]) => value !== "")
    .map(([label, value]) =>
      element("div", {}, element("dt", {}, plainText(label)), element("dd", { class: "hash" }, plainText(value.trim()))),
    );
  const summary = element("summary", { "aria-label": `Hashes: ${step.question}` }, "Hashes");
  const tried = step.reached && !step.idle;
  // Open where it failed, so that a printed page holds the evidence of it.
  const open = step.state === "failed" && hashes.length <= FEW_HASHES ? "" : null;
  return element(
    "li",
    { "data-state": tried ? step.state : "unchecked", "data-step": step.id, class: tried ? null : "skipped" },
    element("span", { class: "glyph", "aria-hidden": "true" }, tried ? GLYPHS[step.state] : "–"),
    element(
      "div",
      { class: "what" },
      element("strong", {}, step.question),
      step.note !== "" && element("span", { class: "why" }, " ", sentence(step.note)),
    ),
    element("span", { class: "who" }, whoChecked(step)),
    hashes.length > 0 && element("details", { open }, summary, element("dl", {}, ...hashes)),
  );
}

/**
 * A sentence to follow another, if no key is pinned.
 * @param {import("../verifier/steps.js").Steps} steps
 */
export function pinAdvice({ state }) {
  const pin = element("a", { href: "/trust" }, "Pin the company's key");
  return state === "unpinned" ? [" ", pin, " to rule out that the portal made up a key of its own."] : [];
}

/**
 * What the verdict means, and what to do about it.
 * @param {import("../verifier/steps.js").Steps} steps
 * @param {string} noun
 * @param {string} apart
 * @returns {import("./dom.js").Child[]}
 */
function meaning(steps, noun, apart) {
  const { state, list } = steps;
  const cause = list.find((step) => step.state === state && step.reached && !step.aside);
  const reason = cause ? sentence(cause.note) : "";
  if (state === "verified") return [`This ${noun} is authentic: it is exactly what the company sealed. ${apart}`];
  if (state === "unpinned") return [`This ${noun} is exactly what that key sealed.`, ...pinAdvice(steps), ` ${apart}`];
  if (state === "unchecked") {
    const rewritten = list.some((step) => step.id === "page" && step.state === "verified");
    const caveat = rewritten ? "" : " What follows is only the server's word.";
    return [`${reason} This says nothing for or against the ${noun}.${caveat}`];
  }
  const alarm = element("strong", {}, `Do not rely on this ${noun}.`);
  const advice = ` ${reason} Print this page, and ask the company to explain.`;
  const isHeld = cause?.id === "key" || cause?.id === "history";
  return [alarm, advice, ...(isHeld ? [" ", element("a", { href: "/trust" }, "See what this browser holds"), "."] : [])];
}

/**
 * A finding in the storage leaves the verdict as it is, and must not go unseen beneath it.
 * @param {import("../verifier/steps.js").Steps} steps
 */
function findingBeside({ list }) {
  const words = " The server reports a finding in the archive's storage, below; ask the company to explain it.";
  if (list.some((step) => step.aside && step.state === "failed")) return element("strong", {}, words);
  const isUnread = list.some((step) => step.id === "attachments" && step.reached && step.state === "unchecked");
  return isUnread && element("strong", {}, " Its attachments could not be checked, and this verdict does not cover them.");
}

/** @param {Element} panel */
export function showPending(panel) {
  panel.setAttribute("data-state", "pending");
  panel.setAttribute("role", "status");
  panel.replaceChildren(element("h2", { id: "verdict" }, "Checking in your browser…"));
}

/**
 * @param {Element} panel
 * @param {import("../verifier/steps.js").Steps} steps
 * @param {string} noun What was checked: "run" or "record".
 * @param {string} apart What is said of the data beside a good verdict.
 */
export function showVerdict(panel, steps, noun, apart = "Whether the data passed is a separate question, answered below.") {
  const glyph = element("span", { class: "glyph", "aria-hidden": "true" }, GLYPHS[steps.state]);
  const hasExpired = steps.state === "unchecked" && steps.list.some((step) => step.note.includes(EXPIRED));
  panel.replaceChildren(
    glyph,
    element("h2", { id: "verdict" }, hasExpired ? "Expired: it can no longer be checked" : HEADINGS[steps.state]),
    element("p", {}, ...meaning(steps, noun, apart), findingBeside(steps)),
    steps.caveats && steps.holds ? caveatsPart(steps.caveats) : "",
    element("ol", { class: "steps" }, ...steps.list.map(stepItem)),
  );
  panel.setAttribute("data-state", steps.state);
}

/**
 * Puts the steps of a verdict out of the way, but on paper.
 * @param {Element} panel
 * @param {...Node} more
 */
export function foldSteps(panel, ...more) {
  const folded = element("details", { class: "folded" }, element("summary", {}, "How it was checked"), panel.querySelector("ol"), ...more);
  panel.append(folded);
  addEventListener("beforeprint", () => (folded.open = true));
}
