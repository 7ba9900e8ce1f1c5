// The steps of her work, each across all controls: decide, inspect, review the cautions, conclude, and have it reviewed.

import { counted } from "../verifier/caution.js";
import { groupBy } from "../verifier/groups.js";
import { card, conclusionCard, controlLink, decided, matterCard, reviewCard } from "./cards.js";
import { element } from "./dom.js";
import { summaryOf } from "./engagement-control.js";
import { labelled } from "./matter-facts.js";
import { badge, bareTable, link } from "./parts.js";
import { number } from "./text.js";
import { DECISION_WORDS, VERDICT_WORDS, isOfKeys, isProven } from "./work.js";

/** @typedef {import("./cards.js").Bench} Bench */
/** @typedef {import("./cards.js").Part} Part */
/** @typedef {import("./work.js").Examined} Examined */
/** @typedef {import("./sitting.js").Placed} Placed */

/** More cards at once would make the page slow. */
const ON_A_PAGE = 100;

/** @type {Record<string, string[]>} Each kind's name, and what to do about it. */
const CAUTIONS = {
  unpinned: ["No checkpoint or witness of yours covers these items", "The company could have rewritten them. Pin a witness that has seen them, or give a later checkpoint that was kept elsewhere."],
  unwitnessed: ["Your witnesses do not confirm the whole archive", "Ask the company why, and ask your witnesses. A refusal means that the archive was rewritten or put back from a backup."],
  archive_name: ["The archive's name is not pinned", "A witness keeps one history for each name. Pin the name in your engagement letter."],
  defined_late: ["Registered after it was first due", "Its dates could have been cut to fit. Compare the control matrix of that time."],
  rules_changed: ["The rules changed", "Each change stands under Decide, with its authorization."],
  other_environment: ["Runs outside production", "They count for no occurrence. Ask about those that did not pass."],
  sealed_since: ["Sealed after the freeze", "Take a fresh checkpoint to count them."],
  sealed_late: ["Sealed or witnessed late", "Their times are the company's word. Ask for other evidence."],
  corrected: ["Corrected by the company", "Each correction stands under Decide."],
  clock_reset: ["The archive's clock was set back", "See that you got no checkpoint near the date that the company calls wrong."],
};

/** @type {(it: {matter: import("./work.js").Marked}) => boolean} */
const isUndecided = ({ matter }) => !matter.mark && !matter.settled;

/**
 * What is open comes first. `more` builds the rest when she asks.
 * @template T
 * @param {string} advice
 * @param {string} none
 * @param {T[]} all
 * @param {(it: T) => Part} draw
 * @param {(shown: T[]) => Part[]} lead Cards that act on many of those that are shown.
 * @returns {Part}
 */
function listView(advice, none, all, draw, lead = () => []) {
  const shown = all.slice(0, ON_A_PAGE);
  const [leading, parts] = [all.length > 0 ? lead(shown) : [], shown.map(draw)];
  const more = element("button", { type: "button", class: "button quiet more" });
  const refresh = () => {
    for (const part of [...leading, ...parts]) part.refresh();
    more.textContent = `Show more: ${number(all.length - shown.length)} left`;
    more.hidden = shown.length === all.length;
  };
  more.addEventListener("click", () => {
    const next = all.slice(shown.length, shown.length + ON_A_PAGE);
    shown.push(...next);
    parts.push(...next.map(draw));
    more.before(...parts.slice(-next.length).map((it) => it.node));
    refresh();
  });
  const words = element("p", { class: all.length > 0 ? "muted" : "empty" }, all.length > 0 ? advice : none);
  return { node: element("div", {}, words, ...[...leading, ...parts].map((it) => it.node), more), refresh };
}

/** @type {<T>(all: T[], isOpen: (it: T) => boolean) => T[]} */
const openFirst = (all, isOpen) => [...all.filter(isOpen), ...all.filter((it) => !isOpen(it))];

/** @type {(bench: Bench, placed: Placed[]) => Placed[]} As they stand now. */
const anew = ({ sitting }, placed) => placed.map(({ examined, matter }) => ({ examined, matter: sitting.standing(examined).matters.find((it) => it.id === matter.id) ?? matter }));

/**
 * A card that acts on all that are left of something, and goes once none is.
 * @template T
 * @param {Bench} bench
 * @param {{key: string, title: string, left: () => T[], facts: (left: T[]) => import("./dom.js").Child[],
 *   acts: [(n: number) => string, (left: T[], note: string) => void][]}} bulk
 * @returns {Part}
 */
function bulkCard(bench, { key, title, left, facts, acts }) {
  const listing = element("div");
  const choices = acts.map(([words, act]) => ({ words: () => words(left().length), act: (/** @type {string} */ note) => act(left(), note) }));
  const { node, refresh } = card(bench, { key, kind: "bulk", kicker: ["All at once"], title, facts: [listing], choices, state: () => ({ isOpen: left().length > 0, says: [] }) });
  const all = () => {
    refresh();
    node.hidden = left().length === 0;
    listing.replaceChildren(element("div", {}, ...facts(left())));
  };
  return { node, refresh: all };
}

/** @param {Bench} bench */
function decideView(bench) {
  const placed = openFirst(bench.sitting.matters("correction", "incident", "change"), isUndecided);
  // A change of keys is in every control, and a correction that moves a run is in two. She decides once.
  const sameness = (/** @type {Placed} */ { matter: it }) =>
    it.kind === "correction" || (it.kind === "change" && isOfKeys(it.fact)) ? JSON.stringify([it.kind === "change" ? it.basis : it.id, it.mark?.decision, it.mark?.note]) : it;
  const all = [...groupBy(placed, sameness).values()];
  const advice = "Every item was tested. Decide once for each correction, incident and change. A failed check that was followed up in time is no deviation.";
  return listView(advice, "No control had an incident, a change or a correction.", all, (it) => matterCard(bench, it, true));
}

/** @param {Bench} bench */
function inspectView(bench) {
  const lead = (/** @type {Placed[]} */ shown) =>
    bulkCard(bench, {
      key: "versions",
      title: "The rule versions below",
      left: () => anew(bench, shown).filter((it) => isUndecided(it) && it.matter.kind === "version" && it.matter.fact.authentic === "verified"),
      facts: () => [element("p", {}, "Read each, and mark any that you doubt. Then mark the rest, whose runs are proven authentic.")],
      acts: [[(n) => `Mark ${counted(n, "version")} as inspected`, (left, note) => bench.sitting.decide(left, "inspected", note)]],
    });
  const advice = "One run for each version of the rules. Do its thresholds and SQL do what the control says?";
  return listView(advice, "No control has a run in this period.", openFirst(bench.sitting.matters("version"), isUndecided), (it) => matterCard(bench, [it], true), (shown) => [lead(shown)]);
}

/**
 * @param {Bench} bench
 * @param {[string, Placed[]]} group
 * @returns {Part}
 */
function cautionsCard(bench, [kind, placed]) {
  const [[title, advice], listing] = [CAUTIONS[kind] ?? [kind, ""], element("div")];
  const left = () => anew(bench, placed).filter(isUndecided);
  const row = (/** @type {Placed} */ { examined, matter: { title: words, mark, isNew } }) => [
    [controlLink(bench, examined), element("small", {}, examined.control)],
    words,
    mark ? [decided(mark.decision, DECISION_WORDS), element("small", {}, mark.note)] : badge(isNew ? ["New", "new"] : ["Open"]),
  ];
  const { node, refresh } = card(bench, {
    key: `cautions ${kind}`,
    kind: "caution",
    kicker: [`Caution · ${counted(new Set(placed.map((it) => it.examined)).size, "control")}`],
    title,
    facts: [element("p", {}, advice, " ", (kind === "unpinned" || kind === "archive_name") && !!bench.links && link(bench.links.trust, "Open Trust")), listing],
    choices: [{ words: () => (left().length > 0 ? `Mark ${counted(left().length, "caution")} as reviewed` : "Reviewed"), act: (note) => bench.sitting.decide(left(), "reviewed", note), isBarred: () => left().length === 0 }],
    state: () => ({ isOpen: left().length > 0, says: [] }),
  });
  return { node, refresh: () => (refresh(), listing.replaceChildren(bareTable(title, ["Control", "Caution", "Your mark"], anew(bench, placed).map(row)))) };
}

/** @param {Bench} bench */
function cautionsView(bench) {
  const kinds = [...groupBy(bench.sitting.matters("caution"), ({ matter }) => (matter.kind === "caution" ? matter.fact.kind : null))];
  return listView("What the proofs leave open. To mark one control apart, open it.", "The proofs leave nothing open.", kinds, (it) => cautionsCard(bench, it));
}

/** @type {(bench: Bench, controls: Examined[]) => HTMLElement} */
const summaries = (bench, controls) =>
  bareTable("Controls", ["Control", "What you found"], controls.map((it) => [[controlLink(bench, it), element("small", {}, it.control)], summaryOf(bench, it)]));

/** @param {Bench} bench */
function concludeView(bench) {
  const { sitting } = bench;
  const ready = () => sitting.all.filter((it) => isProven(it) && !sitting.standing(it).conclusion && sitting.standing(it).open.length === 0);
  const isClean = (/** @type {Examined} */ it) => sitting.standing(it).reservations.length === 0;
  const lead = () => [
    bulkCard(bench, {
      key: "clean",
      title: "Proven, fully tested, and without a deviation",
      left: () => ready().filter(isClean),
      facts: (left) => [summaries(bench, left)],
      acts: [[(n) => `Conclude ${counted(n, "control")} effective`, (left, note) => sitting.conclude(left, "effective", note)]],
    }),
    bulkCard(bench, {
      key: "deviating",
      title: "Proven and fully tested, with deviations or unauthorized changes",
      left: () => ready().filter((it) => sitting.standing(it).deviations.hers > 0 || sitting.standing(it).matters.some(({ mark }) => mark?.decision === "not_authorized")),
      facts: (left) => [summaries(bench, left), element("p", { class: "muted" }, "Where they differ, conclude each on its own card below.")],
      acts: [
        [(n) => `Conclude ${counted(n, "control")} not effective`, (left, note) => sitting.conclude(left, "not_effective", note)],
        [() => "Effective, as the note explains", (left, note) => sitting.conclude(left, "effective", note)],
      ],
    }),
  ];
  const draw = (/** @type {Examined} */ it) => conclusionCard(bench, it, [element("p", {}, summaryOf(bench, it), " ", element("a", { href: `#control/${it.control}` }, "Open it"))]);
  const all = openFirst(openFirst(sitting.all, (it) => !isClean(it) || !isProven(it)), (it) => !sitting.standing(it).conclusion);
  return listView("Whether a control operated is your conclusion. It lapses if the facts or your decisions beneath it change.", "There is no control.", all, draw, lead);
}

/** @param {Bench} bench */
function reviewView(bench) {
  const { sitting } = bench;
  const draw = (/** @type {Examined} */ it) => {
    const { conclusion, matters } = sitting.standing(it);
    const notes = matters.flatMap(({ title, mark }) => (mark?.note ? [element("div", {}, `${title}. `, decided(mark.decision, DECISION_WORDS), ` ${mark.note}`)] : []));
    const said = conclusion && element("span", {}, decided(conclusion.verdict, VERDICT_WORDS), ` by ${conclusion.by}. ${conclusion.note}`);
    const found = element("span", {}, summaryOf(bench, it), " ", element("a", { href: `#control/${it.control}` }, "Open it"));
    return reviewCard(bench, it, [labelled([["Conclusion", said], ["Found", found], ["Notes", notes.length > 0 && element("div", {}, ...notes)]])]);
  };
  const lead = (/** @type {Examined[]} */ shown) =>
    bulkCard(bench, {
      key: "reviews",
      title: "The conclusions below",
      left: () => shown.filter((it) => sitting.canSign(it) && !sitting.standing(it).review),
      facts: () => [element("p", {}, "Leave a note on any that needs more work. Then sign off the rest.")],
      acts: [[(n) => `Sign off ${counted(n, "control")}`, (left, note) => sitting.review(left, true, note)]],
    });
  const all = openFirst(sitting.all.filter((it) => sitting.standing(it).conclusion), (it) => !sitting.standing(it).review?.signed);
  const advice = "For the reviewer, who opens the preparer's saved work. A sign-off lapses if the facts, a decision or the conclusion change.";
  return listView(advice, "Nothing is concluded yet. To review someone's work, choose Open work.", all, draw, (shown) => [lead(shown)]);
}

/** @type {(...kinds: import("./work.js").Matter["kind"][]) => (sitting: Bench["sitting"]) => {done: number, all: number, left: number}} */
const tally = (...kinds) => (sitting) => {
  const all = sitting.matters(...kinds);
  const left = all.filter(isUndecided).length;
  return { done: all.length - left - all.filter((it) => it.matter.mark?.decision === "question").length, all: all.length, left };
};

/** In their order. `left` counts what she can do now, so not her questions, which wait for the company. */
export const STEPS = [
  { id: "decide", name: "Decide", about: "incidents, changes", view: decideView, count: tally("correction", "incident", "change") },
  { id: "inspect", name: "Inspect", about: "rule versions", view: inspectView, count: tally("version") },
  { id: "cautions", name: "Cautions", about: "reviewed", view: cautionsView, count: tally("caution") },
  {
    id: "conclude",
    name: "Conclude",
    about: "controls",
    view: concludeView,
    count(/** @type {Bench["sitting"]} */ sitting) {
      const done = sitting.all.filter((it) => sitting.standing(it).conclusion).length;
      return { done, all: sitting.listed.length, left: sitting.all.length - done };
    },
  },
  {
    id: "review",
    name: "Review",
    about: "signed off",
    view: reviewView,
    count: (/** @type {Bench["sitting"]} */ sitting) => ({
      done: sitting.all.filter((it) => sitting.standing(it).review?.signed).length,
      all: sitting.listed.length,
      left: sitting.all.filter((it) => sitting.canSign(it) && !sitting.standing(it).review).length,
    }),
  },
];
