// The completeness and accuracy memo, as a page to print and as a sheet.

import { element } from "./dom.js";
import { memoOf } from "./memo-words.js";
import { Layout } from "./sheets.js";

const SIGN = "Signature and date:";

/** @param {import("./filing.js").Filing} filing */
export function memoView(filing) {
  const { title, subject, purpose, sections, signers } = memoOf(filing);
  /** @type {(line: import("./memo-words.js").Line) => HTMLElement} */
  const pair = ([label, words, tone]) => element("div", { "data-tone": tone ?? null }, element("dt", {}, label), element("dd", {}, words));
  return element(
    "article",
    { class: "memo" },
    element("h2", {}, title),
    element("p", {}, element("strong", {}, subject)),
    element("p", { class: "muted" }, purpose),
    ...sections.flatMap(([heading, lines]) => [element("h3", {}, heading), element("dl", {}, ...lines.map(pair))]),
    element("div", { class: "signers" }, ...signers.map(([role, name]) => element("p", {}, `${role}: ${name}`, element("span", { class: "muted" }, SIGN)))),
  );
}

/** @type {(lines: import("./memo-words.js").Line[]) => [string, import("./xlsx.js").Cell][]} */
export const memoFacts = (lines) => lines.map(([label, value, style]) => [label, { value, style }]);

/** @param {import("./filing.js").Filing} filing */
export function memoSheet(filing) {
  const { title, subject, purpose, sections, signers } = memoOf(filing);
  const sheet = new Layout("Memo", [21, 38, 42], title);
  sheet.pages = 2;
  sheet.note(`${subject}\n${purpose}`);
  for (const [heading, lines] of sections) {
    sheet.heading(heading);
    sheet.facts(memoFacts(lines));
  }
  sheet.rows.push([], ...signers.map(([value, name]) => [{ value, style: "label" }, name, { value: `${SIGN}\n`, style: "input" }]));
  return sheet;
}
