// What a person types into a form stays in their browser until it is accepted, so that an ended session loses nothing.
//
// Every form that posts and has a text field takes part. It is known by its address and its hidden fields, and its draft
// goes once the server answers it with a redirect. A part with `data-draft` is known by that name, which must change
// once it is accepted.

import { element } from "../workbench/dom.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */
/** @typedef {{at: number, basis: string, values: Record<string, string | boolean>}} Draft */

const [DRAFTS, SENT] = ["tickmark.draft ", "tickmark.sent"];
/** Longer than a weekend, but a shared computer keeps nobody's words for good. */
const KEPT_MS = 7 * 864e5;
/** Hidden fields that move on with the evidence, while the form stays about the same thing. */
const MOVING = ["freeze", "seen", "to"];
const FIELDS = "textarea[name], select[name], input[name]:not([type=hidden], [type=file], [type=password])";
const TEXTS = "textarea, input:not([type]), input[type=text], input[type=email]";

const { archive, viewer } = document.querySelector("main")?.dataset ?? {};
const mine = `${DRAFTS}${archive} ${viewer} `;

/** @type {(field: Field) => boolean} */
const isChoice = (field) => ["checkbox", "radio"].includes(field.type);
/** @type {(field: Field) => string | boolean} */
const valueOf = (field) => (isChoice(field) && "checked" in field ? field.checked : field.value);
/** @type {(field: Field) => boolean} */
const isTypedIn = (field) => "defaultValue" in field && !isChoice(field) && field.value !== field.defaultValue;
/** @type {(part: Element) => Field[]} */
const fieldsOf = (part) => /** @type {Field[]} */ ([...part.querySelectorAll(FIELDS)]).filter((it) => !it.disabled);
/** @type {(part: Element) => HTMLInputElement[]} */
const hiddenOf = (part) => [...part.querySelectorAll("input")].filter((it) => it.type === "hidden");
/** @type {(key: string) => Draft | null} */
const read = (key) => JSON.parse(localStorage.getItem(key) ?? "null");

/** @param {(key: string) => boolean} isGone */
function forget(isGone) {
  for (const key of Object.keys(localStorage)) if (key.startsWith(DRAFTS) && isGone(key)) localStorage.removeItem(key);
}

/**
 * Restores the draft of a form or of a part of one, and keeps it from now on.
 * @param {HTMLFormElement} form
 * @param {Element} part
 */
function keep(form, part) {
  const naming = hiddenOf(part).filter((it) => !MOVING.includes(it.name)).map((it) => [it.name, it.value]);
  const { pathname, searchParams } = new URL(form.getAttribute("action") ?? "", location.href);
  // An incident is the same in every period that shows it, and a running one's period grows.
  if (searchParams.has("incident")) searchParams.delete("period");
  const key = mine + (part.getAttribute("data-draft") ?? JSON.stringify([pathname, ...searchParams, ...naming]));
  const basis = hiddenOf(part).map((it) => it.value).join("\n");
  // The number that ends a name is its part's place on this page.
  const nameOf = (/** @type {Field} */ it) => (part === form ? it.name : it.name.replace(/\.\d+$/, "")) + (isChoice(it) ? `=${it.value}` : "");
  const values = () => Object.fromEntries(fieldsOf(part).map((it) => [nameOf(it), valueOf(it)]));
  const save = () => localStorage.setItem(key, JSON.stringify({ at: Date.now(), basis, values: values() }));
  const put = (/** @type {Field} */ field, /** @type {string | boolean} */ value) =>
    Object.assign(field, typeof value === "boolean" ? { checked: value } : { value });

  const [draft, served] = [read(key), values()];
  // They may have been quicker than this script.
  const early = fieldsOf(part).filter(isTypedIn);
  const restored = fieldsOf(part).filter((it) => {
    const value = draft?.values[nameOf(it)];
    // A choice was made on what they saw, so it is not carried over to anything else.
    const isStale = early.includes(it) || (it.type === "radio" && draft?.basis !== basis);
    return value !== undefined && !isStale && String(value).trim() !== String(served[nameOf(it)]).trim() && put(it, value);
  });
  if (restored.length > 0) {
    const discard = element("button", { type: "button", class: "button quiet" }, "Discard it");
    const words = `Your unsent draft is back. ${part.querySelector("[type=file]") ? "Choose any file again. " : ""}`;
    const notice = element("p", { class: "notice info draft" }, words, discard);
    discard.addEventListener("click", () => {
      for (const it of fieldsOf(part)) put(it, served[nameOf(it)]);
      localStorage.removeItem(key);
      notice.remove();
    });
    const heading = part.querySelector(":scope > :is(h2, h3, legend)");
    if (heading) heading.after(notice);
    else part.prepend(notice);
    part.closest("details")?.setAttribute("open", "");
  }
  if (early.length > 0) save();
  part.addEventListener("input", save);
  form.addEventListener("submit", () => {
    // Another tab may have replaced the draft meanwhile.
    save();
    if (part === form) sessionStorage.setItem(SENT, JSON.stringify({ key, from: location.href.split("#")[0] }));
  });
}

function start() {
  const sent = JSON.parse(sessionStorage.getItem(SENT) ?? "null");
  const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const isAccepted = arrival?.redirectCount > 0 && document.referrer === sent?.from;
  sessionStorage.removeItem(SENT);
  forget((key) => (isAccepted && key === sent.key) || (read(key)?.at ?? 0) + KEPT_MS < Date.now());
  if (!viewer) return;
  document.querySelector("form.viewer")?.addEventListener("submit", () => forget((key) => key.startsWith(mine)));
  // A sample's seed is chosen afresh for each draw.
  for (const form of [...document.forms].filter((it) => it.matches("[method=post]:not(#draw)") && it.querySelector(TEXTS))) {
    // Or the browser's own history would show the text to whoever comes next.
    form.setAttribute("autocomplete", "off");
    const parts = form.querySelectorAll("[data-draft]");
    for (const part of parts.length > 0 ? parts : [form]) keep(form, part);
  }
}

try {
  start();
} catch {
  // A browser that refuses storage keeps no drafts, and its forms work as they are.
}
