// One control of the engagement: what was proven, all that she decides on, and her conclusion.

import { counted } from "../verifier/caution.js";
import { conclusionCard, matterCard, reviewCard } from "./cards.js";
import { element } from "./dom.js";
import { samplePart } from "./engagement-sample.js";
import { MEANING_WORDS, PROOF_WORDS, signOffDoubts } from "./engagement-table.js";
import { fold, labelled, occurrences, settingOf } from "./matter-facts.js";
import { badge, bareTable, link, notice, section, status } from "./parts.js";
import { number, sentence } from "./text.js";
import { localTime } from "./when.js";

/** @typedef {import("./cards.js").Bench} Bench */
/** @typedef {import("./work.js").Examined} Examined */

/**
 * All that a conclusion rests on, in a line.
 * @param {Bench} bench
 * @param {Examined} examined
 */
export function summaryOf({ sitting }, examined) {
  const [{ proven, state, findings, unchecked }, { deviations, matters }] = [examined, sitting.standing(examined)];
  const doubt = [...findings, ...unchecked][0];
  const why = doubt ? `${PROOF_WORDS[state][0]}. ${sentence(doubt.detail)} ` : "";
  if (!proven) return why;
  const unauthorized = matters.filter((it) => it.mark?.decision === "not_authorized").length;
  const signed = proven.signOffs.at(-1);
  const parts = [
    `${counted(proven.items.length, "item")}${proven.provisional ? " so far" : ""}`,
    `${counted(deviations.hers, "deviation")}${deviations.hers > 0 ? ` or ${(Math.ceil((1000 * deviations.hers) / proven.items.length) / 10).toFixed(1)}%` : ""}${deviations.hers === deviations.sealed ? "" : ` (${number(deviations.sealed)} proposed as sealed)`}`,
    proven.incidents.length > 0 && counted(proven.incidents.length, "incident"),
    proven.changes.length > 0 && `${counted(proven.changes.length, "change")}${unauthorized > 0 ? ` (${number(unauthorized)} not authorized)` : ""}`,
    proven.corrections.length > 0 && counted(proven.corrections.length, "correction"),
    proven.cautions.length > 0 && counted(proven.cautions.length, "caution"),
  ];
  const doubts = signed ? signOffDoubts(signed).join(", ") : "";
  return `${why}${parts.filter(Boolean).join(", ")}. ${signed ? `Owner: ${MEANING_WORDS[signed.meaning].toLowerCase()}${doubts && ` (${doubts})`}` : "The owner has not signed"}.`;
}

/**
 * @param {Bench} bench
 * @param {Examined} examined
 * @param {import("./work.js").Proven} proven
 */
function provenParts({ links }, examined, proven) {
  const [{ control, period, freeze, checks }, { definition, items, zone }, setting] = [examined, proven, settingOf({ links }, examined, proven)];
  const about = definition?.about;
  const having = /** @type {const} */ (["pass", "fail", "exception", "incomplete", "missed"]).map((it) => /** @type {const} */ ([it, items.filter((item) => item.status === it).length]));
  const signOffs = proven.signOffs.map((it) => {
    const doubts = signOffDoubts(it).join(", ");
    const words = `${it.period}: ${MEANING_WORDS[it.meaning]}${doubts && ` (${doubts})`}. ${it.name}, ${it.capacity}, ${localTime(it.sealedAt, zone)}.`;
    return element("div", {}, words, element("small", {}, it.exceptions), element("small", {}, it.detail && sentence(it.detail)));
  });
  const described = labelled([
    ["Description", about?.description ?? null],
    ["Risks", about?.risks?.join("\n") ?? null],
    ["Assertions", about?.assertions?.join(", ") ?? null],
    ["Process", about?.process ?? null],
    ["Owner", definition?.owner ?? "None: it is unregistered, so nothing can show a missed run"],
    ["Frequency", definition && `${definition.frequency} (${zone})`],
    ["Owner's sign-off", signOffs.length > 0 ? element("div", {}, ...signOffs) : "None is sealed for this period"],
  ]);
  const population = [
    element("p", {}, `${counted(items.length, "item")} from ${proven.days.first} to ${proven.days.last}, as of ${localTime(proven.sealedBy, zone)}${proven.provisional ? ", before the period had ended" : ""}.`),
    element("p", { class: "actions" }, ...having.map(([it, n]) => n > 0 && element("span", {}, `${number(n)} `, status(it, false)))),
    ...proven.notes.map((it) => element("p", { class: "muted" }, it)),
    fold("What your browser checked", () => element("ul", {}, ...checks.map((it) => element("li", {}, it)))),
    items.length > 0 && fold("List every item", () => occurrences(setting, items)),
    !!links && element("p", {}, link(`${links.unfrozen({ control_id: control, period })}&freeze=${freeze}`, "Open its calendar and runs")),
  ];
  return [element("div", { class: "halves" }, section("Control", described), section("Population", ...population)), proven.sample && samplePart(setting)];
}

/**
 * @param {Bench} bench
 * @param {Examined} examined
 * @returns {import("./cards.js").Part}
 */
export function controlView(bench, examined) {
  const [{ sitting }, { control, state, findings, unchecked, proven }] = [bench, examined];
  const summary = element("p");
  const matters = sitting.standing(examined).matters.map((matter) => matterCard(bench, [{ examined, matter }], false));
  const parts = [...matters, conclusionCard(bench, examined, [summary]), reviewCard(bench, examined, [])];
  const doubts = [...findings, ...unchecked].map((it) => [it.subject, sentence(it.detail)]);
  const alarm =
    state === "failed" ? notice("bad", "Do not rely on this control's evidence.", "Ask the company to explain.") : notice("warn", "It could not be checked.", "This says nothing for or against the evidence.");
  const node = element(
    "div",
    { class: "control" },
    element("h2", {}, sitting.title(examined) || control, " ", badge(PROOF_WORDS[state]), element("small", {}, control)),
    ...(doubts.length > 0 ? [alarm, bareTable("Findings", ["Subject", "What is wrong"], doubts)] : []),
    ...(proven ? provenParts(bench, examined, proven) : []),
    ...parts.map((it) => it.node),
  );
  const refresh = () => {
    summary.replaceChildren(element("span", {}, summaryOf(bench, examined)));
    for (const part of parts) part.refresh();
  };
  return { node, refresh };
}
