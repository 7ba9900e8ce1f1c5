// The worksheet as the auditor works through it: her ticks, the item in hand, and the evaluation.

import { asDoubt } from "../verifier/verdict.js";
import { element, saveFile } from "./dom.js";
import { itemName } from "./item.js";
import { bareTable } from "./parts.js";
import { sampleWorkbook } from "./sample-workbook.js";
import { number, sentence } from "./text.js";
import { evaluateWorksheet } from "./worksheet-evaluation.js";
import { WORKSHEET_COLUMNS, worksheetCells, worksheetDetail } from "./worksheet-parts.js";

/** @typedef {import("../verifier/worksheet.js").WorksheetRow} WorksheetRow */

/**
 * @typedef {object} WorksheetOptions
 * @property {boolean} isPinned Whether the key that vouches for the records was obtained another way.
 * @property {() => Promise<import("./sample-workbook.js").Checked>} checked For the workbook.
 * @property {import("./source.js").Links} [links]
 * @property {import("./source.js").Ticks} [ticks]
 */

/**
 * @param {import("../verifier/draw.js").Sample} sample
 * @param {WorksheetRow[]} rows
 * @param {WorksheetOptions} options
 * @returns {{sheet: Node[], evaluation: HTMLElement}}
 */
export function worksheetView(sample, rows, { isPinned, checked, links, ticks }) {
  const boxes = rows.map((row, at) => {
    const box = element("input", { type: "checkbox", "aria-label": `Item ${at + 1}, ${itemName(row.population, row.item)}, is a deviation`, tabindex: "-1" });
    box.checked = ticks ? ticks.get(row) : row.deviation !== null;
    return box;
  });
  const cells = rows.map((row, at) => [...worksheetCells(row, at, isPinned), boxes[at]]);
  const table = bareTable("Sampled items", [...WORKSHEET_COLUMNS, "Your count"], cells);
  const lines = [...table.querySelectorAll("tbody tr")];
  const pane = element("section", { class: "panel in-hand", "aria-label": "The item in hand", tabindex: "0" });
  const evaluation = element("div", { role: "status" });
  let current = 0;

  const hers = () => {
    const ticked = new Set(rows.filter((_, at) => boxes[at].checked));
    return (/** @type {WorksheetRow} */ row) => ticked.has(row);
  };
  const evaluate = () => {
    const { conclusions, notes } = evaluateWorksheet(sample, rows, hers());
    const paragraphs = (/** @type {string[]} */ all, /** @type {string} */ name) => all.map((it) => element("p", { class: name }, it));
    evaluation.replaceChildren(...paragraphs(conclusions, "conclusion"), ...paragraphs(notes, "muted"));
  };
  /** @param {number} at */
  const take = (at) => {
    lines[current].removeAttribute("aria-current");
    boxes[current].tabIndex = -1;
    current = at;
    lines[at].setAttribute("aria-current", "true");
    boxes[at].tabIndex = 0;
    const title = element("h2", {}, `Item ${number(at + 1)} of ${number(rows.length)}`);
    pane.replaceChildren(element("div", {}, title, ...worksheetDetail(rows[at], links)));
  };

  for (const [at, line] of lines.entries()) {
    line.addEventListener("click", () => getSelection()?.isCollapsed !== false && boxes[at].focus({ preventScroll: true }));
    boxes[at].addEventListener("focus", () => take(at));
    boxes[at].addEventListener("change", () => {
      evaluate();
      ticks?.set(rows[at], boxes[at].checked);
    });
  }
  table.addEventListener("keydown", (event) => {
    const [next, previous] = [current + 1, current - 1];
    const proposed = rows.findIndex((row, at) => at > current && row.deviation !== null);
    const n = proposed < 0 ? rows.findIndex((row) => row.deviation !== null) : proposed;
    const at = { ArrowDown: next, j: next, ArrowUp: previous, k: previous, Home: 0, End: rows.length - 1, n }[event.key];
    if (at === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    (boxes[at] ?? boxes[current]).focus();
  });
  const [write, problem] = [element("button", { type: "button", class: "button" }, "Write the workbook"), element("span", { role: "alert" })];
  write.addEventListener("click", async () => {
    problem.replaceChildren();
    try {
      saveFile(await sampleWorkbook(sample, rows, hers(), await checked()), `${sample.control_id}_sample_${sample.id}.xlsx`);
    } catch (error) {
      problem.append(`The workbook was not written. ${sentence(asDoubt(error).message)}`);
    }
  });
  take(0);
  evaluate();
  const keys = "Click a row or Tab into the table. ↓ ↑ or J K step, N goes to the next proposed deviation, Space ticks.";
  const kept = ticks ? " Your ticks stay in this browser." : " Ticks here are kept only in the workbook.";
  return { sheet: [element("div", { class: "actions" }, write, problem), element("p", { class: "muted keys" }, keys, kept), element("div", { class: "worksheet" }, table, pane)], evaluation };
}
