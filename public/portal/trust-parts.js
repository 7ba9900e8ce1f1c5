// What the parts of the Trust page share.

import { asDoubt } from "../verifier/verdict.js";
import { element } from "../workbench/dom.js";
import { glyph } from "../workbench/panel.js";
import { sentence } from "../workbench/text.js";

/** @typedef {import("../verifier/steps.js").State} State */

const LEADS = { verified: "", unpinned: "", failed: "Failed. ", unchecked: "Could not be checked. " };

/**
 * A line that says "Checking…" until the check ends.
 * @param {() => Promise<[State, string]>} check
 */
export function outcome(check) {
  const line = element("p", { class: "outcome", "data-state": "pending" }, "Checking…");
  /** @type {(found: [State, string]) => void} */
  const show = ([state, words]) => {
    line.replaceChildren(glyph(state), element("span", {}, LEADS[state] + sentence(words)));
    line.dataset.state = state;
  };
  check().then(show, (error) => show([asDoubt(error).state, asDoubt(error).message]));
  return line;
}

/**
 * A button that drops something from memory, once the reader confirms it.
 * @param {string} label
 * @param {string} what
 * @param {() => void} drop
 */
export function forgetButton(label, what, drop) {
  const button = element("button", { type: "button", class: "button quiet", "aria-label": `${label}: ${what}` }, label);
  button.addEventListener("click", () => {
    if (!confirm(`Forget ${what}? Later pages can then no longer be checked against it.`)) return;
    drop();
    document.getElementById("paste-text")?.focus();
  });
  return button;
}
