// What her workbook and her memo are written from, and the words that both use for how far a control is proven.

import { bad, warn } from "./sheets.js";

/** @typedef {import("../verifier/examined.js").Examined} Examined */

/**
 * @typedef {object} Filing
 * @property {Examined[]} examined
 * @property {import("./work.js").Work} work
 * @property {import("../verifier/bundle.js").Brought} brought
 * @property {{findings: Examined["findings"], unchecked: Examined["findings"], cautions: {detail: string}[]}} whole What concerns all the controls together.
 * @property {string} madeAt
 * @property {string} version
 */

/** @type {(doubt: {subject: string, detail: string}) => string} */
export const doubtWords = ({ subject, detail }) => `${subject}: ${detail}`;

/** @type {(filing: Filing) => boolean} */
export const isWholeInDoubt = ({ whole }) => whole.findings.length + whole.unchecked.length > 0;

/** @type {(examined: Examined, filing: Filing) => import("./xlsx.js").Cell} */
export function proofCell({ state, proven }, filing) {
  if (state === "failed") return bad("Verification failed");
  if (state === "unchecked") return bad("Could not be checked");
  if (state === "unpinned") return warn("Not proven: key not pinned");
  if (isWholeInDoubt(filing)) return warn("Proven alone, but the whole is in doubt");
  return proven?.provisional ? warn("Proven so far: provisional") : { value: "Proven", style: "good" };
}

/** The company, as sealed, and the period. @param {Filing} filing */
export function subjectOf({ examined }) {
  const distinct = (/** @type {(string | undefined)[]} */ all) => [...new Set(all)].filter(Boolean).join(" and ");
  return [distinct(examined.map((it) => it.proven?.company)), distinct(examined.map((it) => it.period))].filter(Boolean).join(", ");
}
