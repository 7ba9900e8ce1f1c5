// A pack's sign-offs, and the verdict on each.

import { counted } from "../verifier/caution.js";
import { UNCONFIRMED, signerCapacity } from "../verifier/sign-off.js";
import { element } from "./dom.js";
import { glyph, stepList } from "./panel.js";
import { pairs } from "./parts.js";
import { sentence, utc } from "./text.js";

/** @typedef {import("../verifier/sign-off.js").CheckedSignOff} CheckedSignOff */

export const MEANINGS = {
  effective: "Effective",
  effective_with_exceptions: "Effective with exceptions",
  not_effective: "Not effective",
  declined: "Declined",
};

/**
 * What it means and how it stands, and how its signer signed in.
 * @param {import("../verifier/pack.js").Signed} signed
 */
export function signOffWords({ statement, standing, body }) {
  const by = body.authentication;
  const how = by.kind === "link" ? "One-time link (the weaker kind)" : by.not_fresh ? "Single sign-on, with no fresh sign-in" : "Fresh single sign-on";
  return [`${MEANINGS[statement.meaning]} (${standing})`, how];
}

/** @param {import("../verifier/pack.js").Signed} signed */
export function signOffCard(signed) {
  const [{ statement, standing, sealedAt, late }, [title, signIn]] = [signed, signOffWords(signed)];
  const since = `${counted(late.length, "entry")} of this quarter, which it does not cover`;
  const card = pairs("", [
    ["Statement", statement.text],
    ["Own words", statement.words || null],
    ["Signed by", `${statement.name}, ${signerCapacity(statement)}`],
    ["Signed at", utc(sealedAt)],
    ["Sign-in", signIn],
    ["Sealed since", standing === "overtaken" ? since : null],
    ["Pack's digest", statement.pack],
    ["Checkpoint", statement.freeze],
  ]);
  card.querySelector("h2")?.replaceWith(element("h3", {}, title));
  card.classList.add("sign-off");
  return card;
}

/**
 * @param {CheckedSignOff} checked
 * @param {boolean} isPinned Whether the company's key is.
 * @param {import("./dom.js").Child} advice Where to give the provider's key.
 */
export function signOffVerdict({ steps, state, isUnconfirmed }, isPinned, advice) {
  const tone = steps.state === "verified" && !isPinned ? "unpinned" : steps.state;
  const cause = steps.list.find((step) => step.state === steps.state);
  const [whom, caveat] = isUnconfirmed ? ["an account", ` ${UNCONFIRMED}`] : ["this person", ""];
  const shown = `The provider authenticated ${whom} for this statement. That does not show what they saw.${caveat}`;
  /** @type {Record<string, import("./dom.js").Child[]>} */
  const words = {
    verified: ["Verified in your browser", shown],
    unpinned: ["Verified in your browser, in a log whose key you have not pinned", shown],
    not_fresh: [
      isPinned ? "No fresh sign-in" : "No fresh sign-in, in a log whose key you have not pinned",
      `The provider answered for this statement in a browser where ${whom} was signed in. That does not show who was at that browser, or what they saw.${caveat}`,
    ],
    weaker: ["The weaker kind", "The statement is sealed, but only the company says who signed. Whoever can make links could have."],
    unchecked: ["Could not be checked", "This says nothing for or against the sign-off. ", cause?.id === "provider" && advice],
    failed: ["Verification failed", `Do not rely on this sign-off. ${sentence(cause?.note ?? "")}`],
  };
  const [heading, ...meaning] = words[state === "verified" ? tone : state];
  const parts = [glyph(tone), element("h4", {}, heading), element("p", {}, ...meaning), stepList(steps.list)];
  return element("div", { class: "verdict", "data-state": tone }, ...parts);
}
