// The verification panel: one verdict, then each step with who checked it.

import { EXPIRED } from "../verifier/run.js";
import { Steps } from "../verifier/steps.js";
import { caveatsPart } from "./cautions.js";
import { element } from "./dom.js";
import { link } from "./parts.js";
import { sentence } from "./text.js";

/** @typedef {import("../verifier/steps.js").Step} Step */

const GLYPHS = { verified: "✓", unpinned: "!", failed: "✕", unchecked: "?", skipped: "–" };

const FEW_HASHES = 4;

export const HEADINGS = {
  verified: "Verified in your browser",
  unpinned: "Verified in your browser, against a key that you have not pinned",
  failed: "Verification failed",
  unchecked: "Could not be checked",
};

/** @type {(state: keyof typeof GLYPHS) => HTMLElement} */
export const glyph = (state) => element("span", { class: "glyph", "aria-hidden": "true" }, GLYPHS[state]);

/** @type {(steps: Step[]) => HTMLElement} */
export const stepList = (steps) => element("ol", { class: "steps" }, ...steps.map(stepItem));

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
function stepItem(step) {
  const hashes = step.details
    .filter(([, value]) => value !== "")
    .map(([label, value]) => element("div", {}, element("dt", {}, label), element("dd", { class: "hash" }, value.trim())));
  const summary = element("summary", { "aria-label": `Hashes: ${step.question}` }, "Hashes");
  const tried = step.reached && !step.idle;
  // Open where it failed, so that a printed page holds the evidence of it.
  const open = step.state === "failed" && hashes.length <= FEW_HASHES ? "" : null;
  return element(
    "li",
    { "data-state": tried ? step.state : "unchecked", "data-step": step.id, class: tried ? null : "skipped" },
    glyph(tried ? step.state : "skipped"),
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

/** A page's steps, and the section that gives their verdict. Until then it says that they are being checked. */
export class Panel {
  steps = new Steps();

  /**
   * @param {Element} section
   * @param {import("./source.js").Links} links
   */
  constructor(section, links) {
    this.section = section;
    this.links = links;
    section.setAttribute("data-state", "pending");
    section.setAttribute("role", "status");
    section.replaceChildren(element("h2", { id: "verdict" }, "Checking in your browser…"));
  }

  /** A sentence to follow another, if no key is pinned. */
  #pinAdvice() {
    const pin = link(this.links.trust, "Pin the company's key");
    return this.steps.state === "unpinned" ? [" ", pin, " to rule out that the portal made up a key of its own."] : [];
  }

  /**
   * What the verdict means, and what to do about it.
   * @param {string} noun
   * @param {string} apart
   */
  #meaning(noun, apart) {
    const { state, list } = this.steps;
    const cause = list.find((step) => step.state === state && step.reached && !step.aside);
    const reason = cause ? sentence(cause.note) : "";
    if (state === "verified") return [`This ${noun} is authentic: it is exactly what the company sealed. ${apart}`];
    if (state === "unpinned") return [`This ${noun} is exactly what that key sealed.`, ...this.#pinAdvice(), ` ${apart}`];
    if (state === "unchecked") {
      const rewritten = list.some((step) => step.id === "page" && step.state === "verified");
      const caveat = rewritten ? "" : " What follows is not checked by your browser.";
      return [`${reason} This says nothing for or against the ${noun}.${caveat}`];
    }
    const alarm = element("strong", {}, `Do not rely on this ${noun}.`);
    const advice = ` ${reason} Print this page, and ask the company to explain.`;
    const isHeld = cause?.id === "key" || cause?.id === "history";
    return [alarm, advice, ...(isHeld ? [" ", link(this.links.trust, "See what this browser holds"), "."] : [])];
  }

  /** A finding in the storage leaves the verdict as it is, and must not go unseen beneath it. */
  #findingBeside() {
    const words = " The server reports a finding in the archive's storage, below; ask the company to explain it.";
    if (this.steps.list.some((step) => step.aside && step.state === "failed")) return element("strong", {}, words);
    const isUnread = this.steps.list.some((step) => step.id === "attachments" && step.reached && step.state === "unchecked");
    return isUnread && element("strong", {}, " Its attachments could not be checked, and this verdict does not cover them.");
  }

  /**
   * @param {string} noun What was checked: "run" or "record".
   * @param {string} apart What is said of the data beside a good verdict.
   * @returns {HTMLElement} The paragraph that says what it means.
   */
  showVerdict(noun, apart = "Whether the data passed is a separate question, answered below.") {
    const { state, list, caveats, holds } = this.steps;
    const hasExpired = state === "unchecked" && list.some((step) => step.note.includes(EXPIRED));
    const heading = element("h2", { id: "verdict" }, hasExpired ? "Expired: it can no longer be checked" : HEADINGS[state]);
    const meaning = element("p", {}, ...this.#meaning(noun, apart), this.#findingBeside());
    this.section.replaceChildren(glyph(state), heading, meaning, caveats && holds ? caveatsPart(caveats, this.links) : "", stepList(list));
    this.section.setAttribute("data-state", state);
    return meaning;
  }

  /**
   * Says what a good verdict means, in the page's own words.
   * @param {...import("./dom.js").Child} words
   */
  explain(...words) {
    this.section.querySelector("p")?.replaceWith(element("p", {}, ...words, ...this.#pinAdvice()));
  }

  /** Puts the steps out of the way. */
  foldSteps({ title = "How it was checked", isPrinted = false } = {}) {
    const folded = element("details", { class: "folded" }, element("summary", {}, title), this.section.querySelector("ol"));
    if (isPrinted) addEventListener("beforeprint", () => (folded.open = true));
    return this.section.appendChild(folded);
  }
}
