// The engagement, in the portal and in verify.html: one verdict, her progress, and the view that the address names.
//
// N and P lead through all that is open. On a card, a digit presses its button.

import { counted } from "../verifier/caution.js";
import { groupBy } from "../verifier/groups.js";
import { element } from "./dom.js";
import { controlView } from "./engagement-control.js";
import { fileButtons, filed, openWork } from "./engagement-files.js";
import { sampleView } from "./engagement-sample.js";
import { STEPS } from "./engagement-steps.js";
import { controlsTable } from "./engagement-table.js";
import { memoView } from "./memo.js";
import { HEADINGS, glyph } from "./panel.js";
import { witnessedTally } from "./item.js";
import { bareTable, link } from "./parts.js";
import { number, sentence, utc } from "./text.js";
import { isIntact, isProven } from "./work.js";

/** @typedef {import("./sitting.js").Sitting} Sitting */
/** @typedef {import("./cards.js").Part} Part */

/** More causes or controls would bury the verdict; the table has them all. */
const FEW = 5;

/**
 * What differs between the portal and verify.html.
 * @typedef {object} Host
 * @property {() => import("../verifier/bundle.js").Brought} brought
 * @property {string} version
 * @property {() => string} reach Whose word the list of controls is.
 * @property {HTMLElement} [pinForm]
 * @property {HTMLElement} [listForm] Takes her own list of controls.
 * @property {boolean} [isNamed] Whether the page knows who she is.
 * @property {import("./source.js").Links} [links]
 * @property {(sampling: import("./work.js").Sampling) => void} [draw]
 * @property {(onBytes: (bytes: number) => void) => Promise<Blob>} [exportAll]
 */

/**
 * @param {Sitting} sitting
 * @param {Host} host
 */
function verdictOf({ all, listed, whole }, { pinForm, listForm, reach, links }) {
  if (whole === null) {
    const progress = element("progress", { max: String(listed.length), value: String(all.length), "aria-label": "Controls checked" });
    return { state: "pending", parts: [element("h2", {}, `Checking in your browser: ${number(all.length)} of ${counted(listed.length, "control")}`), element("p", {}, progress)] };
  }
  const having = (/** @type {string} */ state) => all.filter((it) => it.state === state).length;
  const isUnchecked = having("unchecked") + whole.unchecked.length > 0 || all.length === 0;
  const state = having("failed") + whole.findings.length > 0 ? "failed" : isUnchecked ? "unchecked" : having("unpinned") > 0 ? "unpinned" : "verified";
  const proven = all.filter(isIntact).flatMap((it) => it.proven ?? []);
  const [asOf] = proven.map((it) => it.sealedBy).sort();
  const items = counted(proven.reduce((sum, it) => sum + it.items.length, 0), "item");
  const causes = groupBy(all.filter((it) => !isIntact(it)), (it) => [...it.findings, ...it.unchecked][0]?.detail ?? "");
  const bad = [...causes].slice(0, FEW).map(([cause, own]) => {
    const named = own.slice(0, FEW).flatMap((it, at) => [at > 0 && ", ", element("a", { href: `#control/${it.control}` }, it.control)]);
    const isHeld = own[0].findings.some((it) => it.kind === "key" || it.kind === "history");
    const held = isHeld && !!links && link(links.trust, "See what this browser holds");
    return element("p", {}, "Not proven: ", ...named, own.length > FEW ? ` and ${number(own.length - FEW)} more. ` : ". ", `${sentence(cause)} `, held);
  });
  const under = having("unpinned") > 0 ? ", under a key that anyone could have made" : "";
  const words = `Complete: ${number(proven.length)} of ${counted(listed.length, "population")}${asOf ? `, with ${items}, as of ${utc(asOf)}` : ""}${under}. `;
  const seen = witnessedTally(proven.flatMap((it) => it.items));
  const witnessed = seen && `${seen.share} existed by ${seen.at}, witnessed by ${seen.by.join(", ")}. `;
  const cautions = proven.flatMap((it) => it.cautions).length;
  const beside = cautions > 0 ? [element("a", { href: "#cautions" }, counted(cautions, "caution")), ` ${cautions > 1 ? "stand" : "stands"} beside this. `] : [];
  const doubts = [...whole.findings, ...whole.unchecked].map((it) => [it.subject, sentence(it.detail)]);
  const parts = [
    glyph(state),
    element("h2", {}, HEADINGS[state]),
    element("p", {}, words, witnessed, ...beside, reach()),
    ...bad,
    ...whole.cautions.map((it) => element("p", { "data-caution": it.kind }, element("strong", {}, "Caution: "), it.detail)),
    doubts.length > 0 && bareTable("Findings", ["Subject", "What is wrong"], doubts),
    having("unpinned") > 0 ? pinForm : listForm,
  ];
  return { state, parts };
}

/**
 * @param {Sitting} sitting
 * @returns {Part & {mark: (view: string) => void}}
 */
function stepLinks(sitting) {
  const sampled = () => sitting.all.filter((it) => it.proven?.sample).length;
  const tiles = [
    { id: "controls", name: "Controls", about: "proven", count: () => ({ done: sitting.all.filter(isProven).length, all: sitting.listed.length }) },
    ...STEPS,
    { id: "sample", name: "Sample", about: "optional", count: () => ({ done: sampled(), all: sampled() }) },
  ];
  const links = tiles.map(({ id }) => element("a", { href: `#${id}` }));
  const refresh = () =>
    tiles.forEach(({ name, about, count }, at) => {
      const { done, all } = count(sitting);
      const figure = element("span", {}, ...(all === 0 ? ["None"] : [element("b", {}, number(done)), ` of ${number(all)}`]));
      links[at].replaceChildren(element("strong", {}, name), figure, element("small", {}, about), element("progress", { max: String(all || 1), value: String(done), "aria-hidden": "true" }));
    });
  const mark = (/** @type {string} */ view) => tiles.forEach(({ id }, at) => (links[at].ariaCurrent = id === view || (id === "controls" && view.startsWith("control/")) ? "page" : null));
  return { node: element("nav", { class: "stages", "aria-label": "Your work" }, ...links), refresh, mark };
}

const hashView = () => new URL(document.URL).hash.slice(1);

export class Engagement {
  #view = "";
  /** @type {Part} */
  #part;
  #place = element("div", { class: "view", tabindex: "-1" });
  #verdict = element("section", { id: "verification", class: "verdict" });
  #said = element("div", { class: "said", role: "status" });
  #listening = new AbortController();
  #isDue = false;

  /**
   * @param {Sitting} sitting
   * @param {Host} host
   */
  constructor(sitting, host) {
    this.sitting = sitting;
    this.host = host;
    /** @type {import("./cards.js").Bench} */
    this.bench = { sitting, links: host.links, done: (words, card, before) => this.#done(words, card, before) };
    this.#part = this.table = controlsTable(this.bench);
    this.steps = stepLinks(sitting);
    this.files = fileButtons(sitting, host, (...said) => this.say(...said));

    const name = element("input", { value: sitting.name, autocomplete: "off", placeholder: "Every mark bears it" });
    name.addEventListener("input", () => ((sitting.name = name.value), this.#refresh()));
    const keys = element("p", { class: "muted shortcuts" }, element("kbd", {}, "N"), " next open · ", element("kbd", {}, "P"), " previous · ", element("kbd", {}, "1"), element("kbd", {}, "2"), element("kbd", {}, "3"), " choose · ", element("kbd", {}, "T"), " type a note");
    const tools = element("div", { class: "tools" }, !host.isNamed && element("label", {}, "Your name", name), keys, this.files.node);
    this.node = element("div", { class: "engagement" }, this.#verdict, tools, this.steps.node, this.#place, this.#said);

    const { signal } = this.#listening;
    // The event's own address may be one that she has left since.
    addEventListener("hashchange", () => this.#show(hashView(), true), { signal });
    addEventListener("keydown", (event) => this.#press(event), { signal });
    sitting.listeners.push((what) => signal.aborted || this.#hear(what));
    this.#show(hashView());
    if (this.#view === "") this.#show("");
    this.#judge();
  }

  close() {
    this.#listening.abort();
  }

  /** @param {File} file */
  open(file) {
    return openWork(this.sitting, file, (...said) => this.say(...said));
  }

  /**
   * @param {string} words
   * @param {import("./work.js").Work} [before] What Undo brings back.
   */
  say(words, tone = "info", before) {
    const [undo, close] = ["Undo", "Close"].map((it) => element("button", { type: "button", class: "button quiet" }, it));
    undo.addEventListener("click", () => before && (this.sitting.replace(before), this.say("Undone.")));
    close.addEventListener("click", () => this.#said.replaceChildren());
    this.#said.replaceChildren(element("p", { class: `notice ${tone}` }, element("span", {}, words), !!before && undo, close));
    this.files.refresh();
  }

  /** @param {"proven" | "whole" | "work"} what */
  #hear(what) {
    if (what === "work") {
      // An older Undo would take this act back too.
      this.#said.querySelector(".info")?.remove();
      return this.#refresh();
    }
    if (what === "whole") return (this.#draw(), this.#judge());
    // Proofs can come faster than frames.
    if (!this.#isDue) requestAnimationFrame(() => ((this.#isDue = false), this.sitting.whole || (this.#refresh(), this.#judge())));
    this.#isDue = true;
  }

  #judge() {
    const { state, parts } = verdictOf(this.sitting, this.host);
    this.#verdict.replaceChildren(...parts.filter((it) => it instanceof Node));
    this.#verdict.dataset.state = state;
  }

  #refresh() {
    for (const part of [this.#part, this.steps, this.files]) part.refresh();
  }

  /** @returns {Part} */
  #build() {
    const { sitting, bench, host } = this;
    const [view, still] = [this.#view, (/** @type {import("./dom.js").Child[]} */ ...children) => ({ node: element("div", {}, ...children), refresh() {} })];
    const [examined, step] = [sitting.examined.get(view.replace("control/", "")), STEPS.find((it) => it.id === view)];
    if (view === "controls") return this.table;
    if (examined) return controlView(bench, examined);
    if (sitting.whole === null) return still(element("p", { class: "empty" }, "This opens once every control is checked."));
    if (step) return step.view(bench);
    if (view === "sample") return sampleView(bench, this.table.shown(), host.draw);
    if (view !== "memo") return still(element("p", { class: "empty" }, "This engagement has no such control."));
    const printing = element("button", { type: "button", class: "button" }, "Print, or save as PDF");
    printing.addEventListener("click", () => print());
    return still(element("p", { class: "actions" }, printing), memoView(filed(sitting, host)));
  }

  #draw() {
    this.#part = this.#build();
    if (this.#place.firstChild !== this.#part.node) this.#place.replaceChildren(this.#part.node);
    this.node.dataset.view = this.#view;
    this.steps.mark(this.#view);
    this.#refresh();
  }

  /** @param {string} named */
  #show(named, takesFocus = false) {
    const view = named || "controls";
    const isOurs = view.startsWith("control/") || ["controls", "sample", "memo", ...STEPS.map((it) => it.id)].includes(view);
    if (!isOurs || view === this.#view) return;
    this.#view = view;
    this.#draw();
    if (!takesFocus) return;
    this.#place.focus({ preventScroll: true });
    if (this.steps.node.getBoundingClientRect().top < 0) this.steps.node.scrollIntoView();
  }

  /** @param {string} view */
  #go(view) {
    element("a", { href: `#${view}` }).click();
    this.#show(view, true);
  }

  /**
   * Goes to the next card that is open, in this view or else in the next step that has one.
   * @param {Element | null} from
   * @param {1 | -1} way
   * @param {boolean} leaves Whether it may leave this view.
   */
  #advance(from, way, leaves) {
    const cards = () => /** @type {HTMLElement[]} */ ([...this.#place.querySelectorAll(".card")])[way > 0 ? "slice" : "toReversed"]();
    const isOpen = (/** @type {Element} */ it) => it.hasAttribute("data-open");
    const here = cards();
    let next = here.slice(here.findIndex((it) => it === from) + 1).find(isOpen);
    if (!next && leaves) {
      const [order, more] = [way > 0 ? STEPS : STEPS.toReversed(), this.#place.querySelector(".more:not([hidden])")];
      const at = order.findIndex((it) => it.id === this.#view);
      const step = [...order.slice(at + 1), ...order.slice(0, at + 1)].find((it) => it.count(this.sitting).left > 0);
      // Drawing this step again brings what is open to its first page.
      if (more && way > 0 && STEPS[at]?.count(this.sitting).left > 0 && !here.some(isOpen)) this.#draw();
      else if (step) this.#go(step.id);
      else this.#go("controls");
      next = cards().find(isOpen);
    }
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "nearest" });
  }

  /** @type {import("./cards.js").Bench["done"]} */
  #done(words, card, before) {
    const step = STEPS.find((it) => it.id === this.#view);
    const isFinished = step?.count(this.sitting).left === 0 && card.matches("[data-kind=bulk], [data-kind=caution]");
    this.say(words, "info", before);
    if (card.hidden || isFinished) this.#advance(card, 1, isFinished);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { target, key, ctrlKey, metaKey, altKey, repeat } = event;
    if (ctrlKey || metaKey || altKey || !(target instanceof Element) || target.matches("input, textarea, select") || this.sitting.whole === null) return;
    // A key can come between a link's click and its hashchange.
    this.#show(hashView(), true);
    const [card, letter, before] = [target.isConnected ? target.closest(".card") : null, key.toLowerCase(), this.sitting.work];
    const button = /^\d$/.test(key) && card?.querySelector(`[aria-keyshortcuts="${key}"]`);
    if (letter === "n" || letter === "p") this.#advance(card, letter === "n" ? 1 : -1, true);
    else if (letter === "t" && card) card.querySelector("textarea")?.focus();
    // A key that is held down must not decide what she has not seen.
    else if (button instanceof HTMLElement && !repeat) button.click();
    else return;
    event.preventDefault();
    if (this.sitting.work !== before && card?.contains(document.activeElement)) this.#advance(card, 1, true);
  }
}
