// The pieces of which facts are shown.

import { element } from "./dom.js";
import { plainText } from "./text.js";

/** Stands where the engine and the sender gave nothing. */
const ABSENT = "Not captured";

const STATUS_WORDS = { pass: "Pass", fail: "Fail", warn: "Fail (warning)", exception: "Exception" };

/**
 * A cell, or `null` where there is no value.
 * @typedef {Node | null} Cell
 */

/** @type {(value: string | null) => Cell} */
export const text = (value) => (value === null ? null : new Text(plainText(value)));

/** @type {(value: string | null) => Cell} */
export const code = (value) => (value === null ? null : element("code", {}, plainText(value)));

/** @type {(href: string, words: string) => Cell} */
export const link = (href, words) => element("a", { href }, plainText(words));

/**
 * The class and the word of a result.
 * @type {(result: "pass" | "fail" | "exception", isWarning: boolean) => string[]}
 */
export function statusWords(result, isWarning) {
  const name = result === "fail" && isWarning ? "warn" : result;
  return [name, STATUS_WORDS[name]];
}

/** @type {(result: "pass" | "fail" | "exception", isWarning: boolean) => HTMLElement} */
export function status(result, isWarning) {
  const [name, word] = statusWords(result, isWarning);
  return element("span", { class: `status ${name}` }, word);
}

/**
 * A section of labelled values. A row whose cell is `null` is left out.
 * @param {string} title
 * @param {[string, Cell][]} rows
 */
export function pairs(title, rows) {
  const shown = rows
    .filter(([, cell]) => cell !== null)
    .map(([label, cell]) => element("div", {}, element("dt", {}, plainText(label)), element("dd", {}, cell)));
  const body = shown.length > 0 ? element("dl", { class: "pairs" }, ...shown) : element("p", { class: "empty" }, ABSENT);
  return element("section", { class: "panel" }, element("h2", {}, title), body);
}

/**
 * A section with a table. A heading that starts with `#` is that of a column of figures.
 * @param {string} title
 * @param {string[]} header
 * @param {Cell[][]} rows
 */
export function table(title, header, rows) {
  const classes = header.map((name) => (name.startsWith("#") ? "figure" : null));
  const names = header.map((name, at) => element("th", { scope: "col", class: classes[at] }, name.replace("#", "")));
  const lines = element("tbody");
  for (const cells of rows) {
    lines.append(element("tr", {}, ...cells.map((cell, at) => element("td", { class: classes[at] }, cell))));
  }
  const grid = element("table", {}, element("thead", {}, element("tr", {}, ...names)), lines);
  const frame = element("div", { class: "table", role: "group", "aria-label": title, tabindex: "0" }, grid);
  const body = rows.length > 0 ? frame : element("p", { class: "empty" }, "None");
  return element("section", { class: "wide" }, element("h2", {}, title), body);
}
