// Building the page from nodes, never from markup, so that users' text stays text.

import { demand } from "../verifier/verdict.js";
import { plainText } from "./text.js";

/** @typedef {Node | string | null | false} Child */

/**
 * @template {Element} Made
 * @param {Made} made
 * @param {Record<string, string | number | null>} attributes Those that are `null` are left out.
 * @param {Child[]} children
 */
function furnish(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value !== null) made.setAttribute(name, String(value));
  for (const child of children) if (child) made.append(typeof child === "string" ? plainText(child) : child);
  return made;
}

/** @type {<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, attributes?: Record<string, string | null>, ...children: Child[]) => HTMLElementTagNameMap[Tag]} */
export const element = (tag, attributes = {}, ...children) => furnish(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: Child[]) => SVGElement} */
export const shape = (tag, attributes, ...children) => furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * The one element with this id; `null` if there is none, or if a second could be shown in its place.
 * @param {string} id
 */
export function only(id) {
  const found = document.querySelectorAll(`[id="${id}"]`);
  return found.length === 1 ? found[0] : null;
}

/**
 * Gives each part of the page, named by its id, new content. It fails, and fills none, unless each is there once.
 * @param {Record<string, Child[]>} parts
 */
export function fill(parts) {
  for (const id of Object.keys(parts)) demand(only(id) !== null, `the page's part “${id}” is missing or doubled`);
  for (const [id, children] of Object.entries(parts)) only(id)?.replaceWith(element("div", { id }, ...children));
}

/**
 * @param {Blob} blob
 * @param {string} name
 */
export function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Has Enter in the field submit its form. In a box of several lines, Shift and Enter starts a new one.
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 * @param {HTMLElement | null} button If not the form's first.
 */
export function submitOnEnter(field, button = null) {
  field.addEventListener("keydown", (event) => {
    if (!(event instanceof KeyboardEvent) || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    field.form?.requestSubmit(button);
  });
}
