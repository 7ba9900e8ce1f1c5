// Comparing the facts on the server's page with those that the browser has proven.
//
// The server marks a part of its page with an id. All of that part is read: each line, each cell and each word, in
// order. So is every element and attribute that is not known to be mere layout, as it could link, colour or hide.

import { demand } from "../verifier/verdict.js";
import { element, only } from "../workbench/dom.js";
import { plainText } from "../workbench/text.js";

/** @typedef {{tag: string, attributes: Record<string, string | number>, words: Words[]}} Marked */
/** @typedef {string | Marked} Words */
/** @typedef {Words | (Words | Words[])[]} Line A heading or a sentence; or the cells of a row, or a label and its value. */

// No text holds these, as `plainText` spells out control characters.
const [LINE, CELL, OPEN, CLOSE] = ["\x01", "\x02", "\x03", "\x04"];

/** Mere layout, as a tag with its class. */
const LAYOUT = new Map(
  Object.entries({
    [LINE]: `h1,h2,h3,p,p.kicker,p.muted,p.empty,p.none,pre,table,thead,tbody,tr,dl.pairs,dl.tiles,div,div.table,div.chart,
      div.halves,div.when,div.who,div.what,div.repeats,section,section.panel,section.panel full,section.wide,section.sheet`,
    [CELL]: "dt,dd,th,td,th.figure,td.figure",
    "": "code,strong,span.muted,span.unbroken",
  }).flatMap(([gap, names]) => names.split(/,\s*/).map((name) => [name, gap])),
);
const NEUTRAL_ATTRIBUTES = ["role", "aria-label", "scope", "tabindex"];

/** @type {(tag: string, attributes: Marked["attributes"], ...words: Words[]) => Marked} */
export const marked = (tag, attributes, ...words) => ({ tag, attributes, words });

/** @type {(href: string, words: string) => Marked} */
export const linked = (href, words) => marked("a", { href }, words);

/**
 * The labelled values beneath a heading. One that is `null` is left out.
 * @type {(title: string, rows: [string, Words | null][]) => Line[]}
 */
export function pairs(title, rows) {
  const shown = rows.flatMap(([label, value]) => (value === null ? [] : [[label, value]]));
  return [title, ...(shown.length > 0 ? shown : ["Not captured"])];
}

/** @type {(title: string, header: string[], rows: Words[][], ifNone?: string) => Line[]} */
export const table = (title, header, rows, ifNone = "None") => (rows.length > 0 ? [title, header, ...rows] : [title, ifNone]);

/** @type {(tag: string, attributes: [string, string | number][], inner: string) => string} */
function withMark(tag, attributes, inner) {
  const named = attributes.map(([name, value]) => ` ${name}=${JSON.stringify(String(value))}`).sort();
  return `${OPEN}${plainText(`<${tag}${named.join("")}>`)}${OPEN}${inner}${CLOSE}`;
}

/** @type {(words: Words) => string} */
const spell = (words) =>
  typeof words === "string" ? plainText(words) : withMark(words.tag, Object.entries(words.attributes), words.words.map(spell).join(""));

/** @type {(node: Node, root: Element) => string} */
function read(node, root) {
  if (!(node instanceof Element)) return node instanceof Text ? plainText(node.data) : "";
  const inner = [...node.childNodes].map((child) => read(child, root)).join("");
  const name = node.getAttribute("class")?.trim() ?? "";
  const tells = (/** @type {Attr} */ it) => it.name !== "class" && !NEUTRAL_ATTRIBUTES.includes(it.name) && !(it.name === "id" && node === root);
  /** @type {[string, string][]} */
  const attributes = [...node.attributes].filter(tells).map((it) => [it.name, it.value]);
  const gap = attributes.length === 0 ? LAYOUT.get(name ? `${node.localName}.${name}` : node.localName) : undefined;
  if (gap === undefined) return withMark(node.localName, name ? [...attributes, ["class", name]] : attributes, inner);
  return gap + inner + gap;
}

/** @type {(spelled: string) => string[][]} */
const linesOf = (spelled) => spelled.split(LINE).map((line) => line.split(CELL).map((it) => it.trim())).filter((cells) => cells.join(CELL) !== "");

/** @type {(cell: string) => string} */
const wordsOf = (cell) => cell.split(OPEN).filter((_, at) => at % 2 === 0).join("").replaceAll(CLOSE, "");

/**
 * The first difference between two lines, in words if it shows in them.
 * @type {(theirs?: string[], ours?: string[]) => string}
 */
function difference(theirs = [], ours = []) {
  const at = [...theirs, null].findIndex((cell, index) => cell !== (ours[index] ?? null));
  const [said, sealed] = [theirs, ours].map((cells) => cells[at] || cells.filter(Boolean).join(" "));
  const isOnlyMarkup = wordsOf(said) === wordsOf(sealed);
  const quote = (/** @type {string} */ cell) => {
    const shown = isOnlyMarkup ? cell.replaceAll(OPEN, "").replaceAll(CLOSE, "") : wordsOf(cell);
    return shown ? `“${shown.length > 80 ? `${shown.slice(0, 80)}…` : shown}”` : "nothing";
  };
  return `it said ${quote(said)} where the evidence says ${quote(sealed)}, which is what you see now`;
}

/**
 * Fails unless each part of the page states exactly these lines. One that does not gives way to them, as plain text.
 * @param {Record<string, Line[]>} parts By their ids.
 */
export function compareFacts(parts) {
  const differences = Object.entries(parts).flatMap(([id, lines]) => {
    const served = only(id);
    if (!served) return [`its part “${id}” is missing or doubled`];
    const proven = lines.map((line) => (Array.isArray(line) ? line.map((cell) => CELL + [cell].flat().map(spell).join("") + CELL).join("") : spell(line)));
    const [theirs, ours] = [linesOf(read(served, served)), linesOf(proven.join(LINE))];
    const at = [...theirs, null].findIndex((cells, index) => cells?.join(CELL) !== ours[index]?.join(CELL));
    if (at < 0) return [];
    const sealed = ours.map((cells) => cells.map(wordsOf).filter(Boolean).join("\t")).join("\n");
    served.replaceWith(element("div", { id }, element("pre", { class: "wide" }, sealed)));
    return [difference(theirs[at], ours[at])];
  });
  demand(differences.length === 0, `the page that the server sent differs from what was sealed: ${differences[0]}`);
}
