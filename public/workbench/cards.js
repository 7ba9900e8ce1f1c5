// The cards on which she decides: a matter, a conclusion, a review, or many alike at once.

import { counted } from "../verifier/caution.js";
import { element } from "./dom.js";
import { factsOf, settingOf } from "./matter-facts.js";
import { badge } from "./parts.js";
import { Refusal } from "./sitting.js";
import { DECISIONS, DECISION_WORDS, VERDICT_WORDS, isProven } from "./work.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./work.js").Examined} Examined */

/**
 * A part of the page. `refresh` brings it up to her work in place, so that focus and typing survive.
 * @typedef {{node: HTMLElement, refresh: () => void}} Part
 */

/**
 * What the parts are drawn on. `done` hears of each act, with the card that it was made on.
 * @typedef {{sitting: import("./sitting.js").Sitting, links?: import("./source.js").Links,
 *   done: (words: string, card: HTMLElement, before: import("./work.js").Work) => void}} Bench
 */

/** @typedef {{words: string | (() => string), act: (note: string) => void, isChosen?: () => boolean, isBarred?: () => boolean}} Choice */

const ACTS = { accepted: "Accept", rejected: "Reject", question: "Ask the company" };
const TONES = { deviation: "fail", rejected: "warn", not_authorized: "fail", question: "warn", not_effective: "fail" };
const KIND_WORDS = { incident: "Incident", correction: "Correction", change: "Change", caution: "Caution", version: "Rule version" };

/** @type {(value: string, words: Record<string, string>) => HTMLElement} */
export const decided = (value, words) => badge([words[value], /** @type {Record<string, string>} */ (TONES)[value] ?? "decided"]);

/** @type {(act: import("./work.js").Act) => string} */
const signature = ({ by, at }) => ` by ${by}, ${new Date(at).toLocaleDateString("sv")}`;

/** @type {(words: string, act: import("./work.js").Act) => HTMLElement} */
const lapsedPart = (words, act) => element("small", {}, `Lapsed, as what it covered has changed: ${words}${signature(act)}${act.note && `. “${act.note}”`}`);

/** @type {(bench: Bench, examined: Examined) => HTMLElement} */
export const controlLink = ({ sitting }, examined) => element("a", { href: `#control/${examined.control}` }, sitting.title(examined) || examined.control);

/**
 * @param {Bench} bench
 * @param {object} card
 * @param {string} card.key Names the note while she types it.
 * @param {string} card.kind
 * @param {Child[]} card.kicker
 * @param {string} card.title
 * @param {Child[]} card.facts
 * @param {Choice[]} card.choices
 * @param {() => {isOpen: boolean, note?: string, says: Child[]}} card.state
 * @returns {Part}
 */
export function card({ sitting, done }, { key, kind, kicker, title, facts, choices, state }) {
  const note = element("textarea", { rows: "1", "aria-label": `Note: ${title}`, placeholder: "Note" });
  const [says, refusal] = [element("div", { class: "says" }), element("p", { class: "refusal", role: "alert" })];
  const buttons = choices.map((_, at) => element("button", { type: "button", class: "button quiet", "aria-keyshortcuts": String(at + 1) }));
  const head = element("div", { class: "card-head" }, element("div", {}, element("p", { class: "kicker" }, ...kicker), element("h3", {}, title)), says);
  const node = element("article", { class: "card panel", tabindex: "-1", "data-kind": kind }, head, ...facts, element("div", { class: "choices" }, ...buttons, note), refusal);

  /** @type {(choice: Choice, button?: HTMLElement) => void} */
  const choose = (choice, button) => {
    const [before, typed, words] = [sitting.work, note.value, button?.textContent];
    try {
      choice.act(typed);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusal.textContent = error.message;
      return button && note.focus();
    }
    sitting.typed.delete(key);
    refusal.textContent = "";
    refresh();
    if (words) done(`Done: ${words}.`, node, before);
  };
  buttons.forEach((button, at) => button.addEventListener("click", () => choose(choices[at], button)));
  note.addEventListener("input", () => (note.value.trim() === (state().note ?? "") ? sitting.typed.delete(key) : sitting.typed.set(key, note.value)));
  note.addEventListener("keydown", (event) => event.key === "Escape" && node.focus());
  // A note that she rewrites belongs to the decision that stands, unless she is on her way to make another.
  note.addEventListener("blur", ({ relatedTarget }) => {
    const chosen = choices.find((it) => it.isChosen?.());
    if (chosen && note.value.trim() !== state().note && !buttons.some((it) => it === relatedTarget)) choose(chosen);
  });

  const refresh = () => {
    const now = state();
    node.toggleAttribute("data-open", now.isOpen);
    says.replaceChildren(element("div", {}, ...now.says));
    note.value = sitting.typed.get(key) ?? now.note ?? "";
    choices.forEach(({ words, isChosen, isBarred }, at) => {
      buttons[at].textContent = typeof words === "string" ? words : words();
      buttons[at].disabled = isBarred?.() ?? false;
      if (isChosen) buttons[at].setAttribute("aria-pressed", String(isChosen()));
    });
  };
  refresh();
  return { node, refresh };
}

/**
 * @param {Bench} bench
 * @param {import("./sitting.js").Placed[]} alike One matter, in each control that has it.
 * @param {boolean} namesControl
 */
export function matterCard(bench, alike, namesControl) {
  const [{ sitting }, [{ examined, matter }]] = [bench, alike];
  const { control, proven } = examined;
  const factsIn = (/** @type {typeof alike[number]} */ it) => (it.examined.proven ? factsOf(settingOf(bench, it.examined, it.examined.proven), it.matter) : []);
  // A run that moves is told from each side.
  const otherSides = alike.slice(1).flatMap((it) => (it.matter.kind === "correction" ? [element("h4", {}, `In ${it.examined.control}, ${it.matter.title}`), ...factsIn(it)] : []));
  const where = alike.length > 1 && matter.kind === "change" ? [` · In ${counted(alike.length, "control")}`] : [` · ${control} · `, controlLink(bench, examined)];
  const now = () => sitting.standing(examined).matters.find((it) => it.id === matter.id) ?? matter;
  const choice = (/** @type {import("./work.js").Mark["decision"]} */ decision) => ({
    words: /** @type {Record<string, string>} */ (ACTS)[decision] ?? DECISION_WORDS[decision],
    act: (/** @type {string} */ note) => sitting.decide(alike, decision, note),
    isChosen: () => now().mark?.decision === decision,
    isBarred: () => now().settled !== null,
  });
  return card(bench, {
    key: `${control} ${matter.id}`,
    kind: matter.kind,
    kicker: [KIND_WORDS[matter.kind], ...(namesControl ? where : []), ` · ${proven?.zone} time`],
    title: matter.title,
    facts: [...factsIn(alike[0]), ...otherSides],
    choices: [...DECISIONS[matter.kind], /** @type {const} */ ("question")].map(choice),
    state() {
      const [{ mark, lapsed, isNew, settled }, proposed] = [now(), sitting.standing(examined).deviating.get(matter.id)?.proposed.length];
      const proposal = proposed === undefined ? null : proposed > 0 ? badge([counted(proposed, "proposed deviation"), "warn"]) : badge(["No deviation is proposed"]);
      const says = settled ? [badge([settled])] : mark ? [decided(mark.decision, DECISION_WORDS), element("small", {}, signature(mark))] : [isNew && badge(["New", "new"]), " ", proposal];
      return { isOpen: !mark && !settled, note: mark?.note, says: [...says, lapsed && lapsedPart(DECISION_WORDS[lapsed.decision], lapsed)] };
    },
  });
}

/**
 * @param {Bench} bench
 * @param {Examined} examined
 * @param {Child[]} facts
 */
export function conclusionCard(bench, examined, facts) {
  const { sitting } = bench;
  const choice = (/** @type {import("./work.js").Conclusion["verdict"]} */ verdict) => ({
    words: VERDICT_WORDS[verdict],
    act: (/** @type {string} */ note) => sitting.conclude([examined], verdict, note),
    isChosen: () => sitting.standing(examined).conclusion?.verdict === verdict,
    isBarred: () => verdict === "effective" && !isProven(examined),
  });
  return card(bench, {
    key: `${examined.control} conclusion`,
    kind: "conclusion",
    kicker: [`Conclusion · ${examined.control}`],
    title: sitting.title(examined) || examined.control,
    facts,
    choices: [choice("effective"), choice("not_effective")],
    state() {
      const { conclusion, lapsed, reservations, review } = sitting.standing(examined);
      const unproven = `It is not proven${examined.state === "unpinned" ? " until you give the company's key" : ""}, so it cannot be concluded effective.`;
      const bar = isProven(examined) ? reservations.length > 0 && `It has ${reservations.join(", ")}, so “Effective” needs your note.` : unproven;
      const says = conclusion ? [decided(conclusion.verdict, VERDICT_WORDS), element("small", {}, signature(conclusion))] : [bar];
      const point = !!review && !review.signed && element("small", {}, `Review note${signature(review)}: “${review.note}”`);
      return { isOpen: !conclusion, note: conclusion?.note, says: [...says, point, lapsed.conclusion && lapsedPart(VERDICT_WORDS[lapsed.conclusion.verdict], lapsed.conclusion)] };
    },
  });
}

/** @type {(review: import("./work.js").Review) => HTMLElement} */
export const reviewed = ({ signed }) => badge(signed ? ["Signed off", "decided"] : ["Review note", "warn"]);

/**
 * @param {Bench} bench
 * @param {Examined} examined
 * @param {Child[]} facts
 */
export function reviewCard(bench, examined, facts) {
  const { sitting } = bench;
  /** @type {(words: string, signed: boolean) => Choice} */
  const choice = (words, signed) => ({
    words,
    act: (note) => sitting.review([examined], signed, note),
    isChosen: () => sitting.standing(examined).review?.signed === signed,
  });
  return card(bench, {
    key: `${examined.control} review`,
    kind: "review",
    kicker: [`Review · ${examined.control}`],
    title: sitting.title(examined) || examined.control,
    facts,
    choices: [choice("Sign off", true), choice("Leave the note", false)],
    state() {
      const { review, lapsed } = sitting.standing(examined);
      const says = review ? [reviewed(review), element("small", {}, signature(review))] : [];
      return { isOpen: !review && sitting.canSign(examined), note: review?.note, says: [...says, lapsed.review && lapsedPart(lapsed.review.signed ? "Signed off" : "Review note", lapsed.review)] };
    },
  });
}
