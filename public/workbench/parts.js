// The pieces of which facts are shown.

import { onlyWarns } from "../verifier/run.js";
import { element } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

/** Stands where the engine and the sender gave nothing. */
export const ABSENT = "Not captured";

const STATUS_WORDS = { pass: "Pass", fail: "Fail", warn: "Fail (warning)", exception: "No result", incomplete: "Incomplete", missed: "Missed" };

/** @type {(value: string | null) => Child} */
export const code = (value) => (value === null ? null : element("code", {}, value));

/**
 * With nowhere to lead, only its words.
 * @type {(href: string | undefined, words: string) => Node | string}
 */
export const link = (href, words) => (href ? element("a", { href }, words) : words);

/** @type {(tone: string, title: string, ...rest: Child[]) => HTMLElement} */
export const notice = (tone, title, ...rest) => element("div", { class: `notice ${tone}` }, element("strong", {}, title), " ", ...rest);

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const section = (title, ...children) => element("section", { class: "panel" }, element("h2", {}, title), ...children);

/**
 * Words, with their badge's class if they have one.
 * @type {(words: string[]) => HTMLElement}
 */
export const badge = ([words, name]) => element("span", { class: name ? `status ${name}` : "muted" }, words);

/** @type {(result: import("../verifier/item.js").Item["status"], isWarning: boolean) => string[]} */
export function statusWords(result, isWarning) {
  const name = result === "fail" && isWarning ? "warn" : result;
  return [STATUS_WORDS[name], name];
}

/** @type {(...status: Parameters<typeof statusWords>) => HTMLElement} */
export const status = (result, isWarning) => badge(statusWords(result, isWarning));

/** @type {(run: import("../verifier/run.js").Run) => HTMLElement} */
export const runStatus = (run) => status(run.result, onlyWarns(run));

/**
 * A section of labelled values. A row whose value is `null` is left out.
 * @param {string} title
 * @param {[string, Child][]} rows
 */
export function pairs(title, rows) {
  const shown = rows
    .filter(([, cell]) => cell !== null)
    .map(([label, cell]) => element("div", {}, element("dt", {}, label), element("dd", {}, cell)));
  return section(title, shown.length > 0 ? element("dl", { class: "pairs" }, ...shown) : element("p", { class: "empty" }, ABSENT));
}

/**
 * A heading that starts with `#` is that of a column of figures.
 * @param {string} label
 * @param {string[]} header
 * @param {(Child | Child[])[][]} rows
 */
export function bareTable(label, header, rows) {
  const classes = header.map((name) => (name.startsWith("#") ? "figure" : null));
  const names = header.map((name, at) => element("th", { scope: "col", class: classes[at] }, name.replace("#", "")));
  const lines = element("tbody");
  for (const cells of rows) {
    lines.append(element("tr", {}, ...cells.map((cell, at) => element("td", { class: classes[at] }, ...[cell].flat()))));
  }
  const grid = element("table", {}, element("thead", {}, element("tr", {}, ...names)), lines);
  return element("div", { class: "table", role: "group", "aria-label": label, tabindex: "0" }, grid);
}

/** @type {(...table: Parameters<typeof bareTable>) => HTMLElement} */
export function table(title, header, rows) {
  const body = rows.length > 0 ? bareTable(title, header, rows) : element("p", { class: "empty" }, "None");
  return element("section", { class: "wide" }, element("h2", {}, title), body);
}
