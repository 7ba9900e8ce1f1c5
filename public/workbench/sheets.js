// Laying out sheets, so that all look and print alike.

import { wallSecond } from "./when.js";
import { MAX_SHEET_ROWS, styled } from "./xlsx.js";

/** @typedef {import("./xlsx.js").Cell} Cell */
/** @typedef {import("./xlsx.js").Sheet} Sheet */
/** @typedef {[string, number]} Column Its name, and its width in characters or, in a section, in columns. */

/** Words that need a look. They must say so too, as print may have no colour. @type {(value: string) => Cell} */
export const bad = (value) => ({ value, style: "bad" });
/** @type {(value: string) => Cell} */
export const warn = (value) => ({ value, style: "warn" });
/** Left for the reader to fill in. */
export const INPUT = { value: null, style: "input" };

/** @type {(time: string, zone: string) => Cell} */
export const timeCell = (time, zone) => ({ value: wallSecond(time, zone), style: "time" });
/** @type {(date: string) => Cell} */
export const dayCell = (date) => ({ value: Date.parse(date) / 1000, style: "day" });

/** A line for each part that is there. @type {(...parts: (string | false | null | undefined)[]) => string} */
export const lines = (...parts) => parts.filter(Boolean).join("\n");

/** A sheet that is written from the top down. */
export class Layout {
  /** @type {Sheet["rows"]} */
  rows = [];
  frozen = 1;
  /** @type {Sheet["filter"]} */
  filter;
  /** @type {Sheet["pages"]} */
  pages;

  /**
   * @param {string} name
   * @param {number[]} widths
   * @param {string} title
   */
  constructor(name, widths, title) {
    this.name = name;
    this.widths = widths;
    this.line({ value: title, style: "title" });
  }

  /** The number of the row that comes next. */
  get next() {
    return this.rows.length + 1;
  }

  /** One cell across the sheet. @param {Cell} cell */
  line(cell) {
    this.rows.push([{ ...styled(cell), span: this.widths.length }]);
  }

  /** @param {string} value */
  note(value) {
    this.line({ value, style: "note" });
  }

  /** @param {string} value */
  heading(value) {
    this.rows.push([]);
    this.line({ value, style: "heading" });
  }

  /** Labelled values. One that is `null` or empty is left out. @param {[string, Cell | undefined][]} facts */
  facts(facts) {
    for (const [value, cell] of facts) {
      if (cell || cell === 0) this.rows.push([{ value, style: "label" }, { ...styled(cell), span: this.widths.length - 1 }]);
    }
  }

  /**
   * One of several tables on the sheet.
   * @param {Column[]} columns
   * @param {Cell[][]} rows
   * @param {Cell} ifNone
   */
  table(columns, rows, ifNone = "None.") {
    if (rows.length === 0) return this.line(ifNone);
    this.rows.push(columns.map(([value, span]) => ({ value, span, style: "header" })));
    for (const cells of rows) this.rows.push(cells.map((cell, at) => ({ ...styled(cell), span: columns[at][1] })));
  }

  /**
   * The sheet's one table, with a filter.
   * @param {Column[]} columns
   * @param {Sheet["rows"]} rows
   */
  list(columns, rows) {
    this.filter = { header: this.next, last: this.next + rows.length };
    this.frozen = this.next;
    this.rows = [...this.rows, columns.map(([value]) => ({ value, style: "heading" })), ...rows];
    if (rows.length === 0) this.line("None.");
  }
}

/** Above a list are its title, its note and its header. */
const LIST_TOP = 3;
const LIST_ROWS = MAX_SHEET_ROWS - LIST_TOP;

/**
 * One table, on as many sheets as Excel needs for it.
 * @param {string} name
 * @param {string} note
 * @param {Column[]} columns
 * @param {Sheet["rows"]} rows
 */
export function listSheets(name, note, columns, rows, title = name) {
  const parts = Math.max(1, Math.ceil(rows.length / LIST_ROWS));
  return Array.from({ length: parts }, (_, at) => {
    const sheet = new Layout(name, columns.map(([, width]) => width), parts > 1 ? `${title}, part ${at + 1} of ${parts}` : title);
    sheet.note(note);
    sheet.list(columns, rows.slice(at * LIST_ROWS, (at + 1) * LIST_ROWS));
    return sheet;
  });
}

/** Where a row of `listSheets` lies. @type {(sheets: Sheet[], at: number) => {sheet: Sheet, row: number}} */
export const listPlace = (sheets, at) => ({ sheet: sheets[Math.floor(at / LIST_ROWS)], row: (at % LIST_ROWS) + LIST_TOP + 1 });
