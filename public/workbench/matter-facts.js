// The proven facts that stand beside each of her decisions.

import { counted } from "../verifier/caution.js";
import { actorWords } from "../verifier/correction.js";
import { KINDS } from "../verifier/differences.js";
import { groupBy } from "../verifier/groups.js";
import { hasMembers } from "../verifier/shape.js";
import { element } from "./dom.js";
import { handledWords, itemFollowUp, itemWitnessed } from "./item.js";
import { ABSENT, badge, bareTable, link, status } from "./parts.js";
import { number } from "./text.js";
import { localDay, localTime, occurrenceName } from "./when.js";

/** @typedef {import("./work.js").Proven} Proven */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{control_id: string, proven: Proven, isPinned: boolean, links?: import("./source.js").Links}} Setting */

/** More rows would bury the decision, so they are folded, and built only when she asks. */
const UNFOLDED = 12;

const AUTHENTIC = {
  verified: ["Authentic", "proven"],
  failed: ["Not authentic", "fail"],
  unchecked: ["Could not be checked", "warn"],
  untested: ["No run"],
};

/** @type {(setting: Setting, authentic: keyof typeof AUTHENTIC) => HTMLElement} */
export const authenticity = ({ isPinned }, authentic) => badge(authentic === "verified" && !isPinned ? ["Key not pinned", "unpinned"] : AUTHENTIC[authentic]);

/** @type {(bench: {links?: Setting["links"]}, examined: import("./work.js").Examined, proven: Proven) => Setting} */
export const settingOf = ({ links }, { control, state }, proven) => ({ control_id: control, proven, isPinned: state !== "unpinned", links });

/** @type {(words: string, build: () => Child) => HTMLElement} */
export function fold(words, build) {
  const details = element("details", {}, element("summary", {}, words));
  details.addEventListener("toggle", () => details.append(build() || ""), { once: true });
  return details;
}

/** @type {<T>(label: string, header: string[], all: T[], row: (it: T) => (Child | Child[])[]) => Child[]} */
const someRows = (label, header, all, row) => [
  bareTable(label, header, all.slice(0, UNFOLDED).map(row)),
  all.length > UNFOLDED && fold(`The other ${number(all.length - UNFOLDED)}`, () => bareTable(`More: ${label}`, header, all.slice(UNFOLDED).map(row))),
];

/** @type {(rows: [string, Child][]) => HTMLElement} */
export const labelled = (rows) =>
  element("dl", { class: "pairs" }, ...rows.map(([label, it]) => !!it && element("div", {}, element("dt", {}, label), element("dd", {}, it))));

/**
 * A threshold or an observation as its author wrote it: SQL keeps its lines, and nothing is quoted or escaped.
 * @param {unknown} value
 * @returns {Child}
 */
function readable(value) {
  if (Array.isArray(value)) return value.some((it) => typeof it === "object") ? element("div", {}, ...value.map(readable)) : value.join(", ") || "None";
  if (hasMembers(value)) {
    const set = Object.entries(value).filter(([, it]) => it !== null);
    return element("dl", { class: "values" }, ...set.flatMap(([name, it]) => [element("dt", {}, name), element("dd", {}, readable(it))]));
  }
  if (typeof value === "string" && (value.includes("\n") || value.length > 60)) return element("pre", {}, value.replace(/\r\n/g, "\n").replace(/^\s*\n/, "").trimEnd());
  return value === null || value === undefined ? element("span", { class: "muted" }, ABSENT) : String(value);
}

/**
 * @param {Setting} setting
 * @param {Proven["items"]} items
 */
export function occurrences({ control_id, proven, links }, items) {
  const row = (/** @type {Proven["items"][number]} */ it) => [
    link(it.runs.length > 0 ? links?.run({ control_id }, it.runs[it.runs.length - 1]) : undefined, occurrenceName(it, proven.zone)),
    [status(it.status, it.warning), itemWitnessed(it, (at) => localTime(at, proven.zone, true))],
    itemFollowUp(it),
    it.corrected === "not_due" ? "Not due" : it.corrected && status(it.corrected, false),
  ];
  return bareTable("Occurrences", [`Occurrence (${proven.zone})`, "As sealed", "Follow-up", "As corrected"], items.map(row));
}

/** @type {(setting: Setting, ids: string[]) => Child} */
const foldedItems = (setting, ids) =>
  ids.length > 0 &&
  fold(`List ${counted(ids.length, "occurrence")}`, () => {
    const wanted = new Set(ids);
    return occurrences(setting, setting.proven.items.filter((it) => wanted.has(it.id)));
  });

/** @type {(setting: Setting, it: Proven["incidents"][number]["followUps"][number]) => HTMLElement} */
const followUpPart = ({ control_id, proven, links }, it) =>
  labelled([
    ["Cause", it.cause],
    ["Action", it.action],
    ["Ticket", it.ticket],
    ["Compensating control", it.compensating_control],
    ["Attachment", it.attachment && link(links?.attachment({ control_id }, it.entry), it.attachment.name)],
    ["Earlier", handledWords(it)],
    ["By", `${it.by}${it.delegate_of ? ` for ${it.delegate_of}` : ""}, ${localTime(it.sealedAt, proven.zone)}. ${it.resolved ? "Resolved" : "Not resolved"}`],
  ]);

/**
 * @param {Setting} setting
 * @param {Proven["incidents"][number]} incident
 */
function incidentFacts(setting, { items, checks, followUps, authentic, corrections, status: was }) {
  const ids = new Set(items);
  const own = setting.proven.items.filter((it) => ids.has(it.id));
  const timings = [...new Map(own.map((it) => [it.followed_up, it])).values()].flatMap((it) => [" ", itemFollowUp(it)]);
  const lacks = own[0].missing.map((it) => element("p", {}, `It lacks the required ${Object.entries(it).map((part) => part.join(" ")).join(", ")}.`));
  const what = [
    element("h4", {}, "What went wrong ", authentic !== "untested" && authenticity(setting, authentic)),
    was === "missed" && element("p", {}, "No run was sealed."),
    ...lacks,
    ...(checks.length > 0 ? someRows("Checks that did not pass", ["Check", "Result", items.length > 1 ? "Observed at first" : "Observed"], checks, (it) => [it.name, status(it.result, it.isWarning), readable(it.observed)]) : []),
    corrections.length > 0 && element("p", {}, `The company has corrected it by ${corrections.join(", ")}.`),
    foldedItems(setting, items),
  ];
  const none = followUps.length === 0 && element("p", {}, `None is sealed.${own[0].followed_up === "not_needed" ? "" : ` The first was due by ${localTime(own[0].follow_up_due, setting.proven.zone)}.`}`);
  const answer = [element("h4", {}, "The owner's follow-up", ...timings), none, ...followUps.map((it) => followUpPart(setting, it))];
  return [element("div", { class: "halves" }, element("div", {}, ...what), element("div", {}, ...answer))];
}

/**
 * @param {Setting} setting
 * @param {Proven["corrections"][number]} it
 */
function correctionFacts(setting, it) {
  const act = (/** @type {typeof it.proposed} */ own) => `${actorWords(own)}, ${localTime(own.at, setting.proven.zone)}`;
  const effect = `${counted(it.items.length, "occurrence")}, with ${counted(it.deviationsAsSealed, "proposed deviation")} as sealed and ${number(it.deviationsAsCorrected)} as corrected`;
  return [labelled([["Reason", it.reason], ["Effect", effect], ["Proposed by", act(it.proposed)], ["Approved by", act(it.approved)]]), foldedItems(setting, it.items)];
}

/**
 * A side of a difference is canonical JSON, unless it is plain words.
 * @param {string | null} side
 */
function sideOf(side) {
  if (side === null) return "–";
  const lines = side.split("\n").map((line) => line.replace(/^([\w ]+: )?("(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*")$/, (all, name = "", text) => (/\p{Cc}/u.test(text) ? all : name + JSON.parse(text))));
  return lines.join("\n");
}

/** Where only the quotes differ, they are the change. @param {import("../verifier/differences.js").Difference} it */
const sidesOf = ({ before, after }) => (sideOf(before) === sideOf(after) ? [before, after] : [before, after].map(sideOf)).map(readable);

/**
 * @param {Setting} setting
 * @param {Proven["changes"][number]} change
 */
function changeFacts({ proven }, { differences, authorization: it, needsAuthorization }) {
  const what = someRows("Differences", ["What", "Before", "After"], differences, (own) => [[own.subject, element("small", {}, KINDS[own.kind])], ...sidesOf(own)]);
  const lacking = needsAuthorization ? element("p", {}, badge(["None is sealed", "warn"])) : element("p", { class: "muted" }, "Tickmark asks for none for this kind of change.");
  const given = it && labelled([["Reason", it.reason], ["Ticket", it.ticket], ["Approver", `${it.approver} (the company's word)`], ["Sealed", `${localTime(it.sealed_at, proven.zone)}, by ${it.by ?? `the ${it.role}`}`]]);
  return [element("div", { class: "halves wide" }, element("div", {}, element("h4", {}, "What changed"), ...what), element("div", {}, element("h4", {}, "Authorization"), given || lacking))];
}

/**
 * @param {Setting} setting
 * @param {Proven["versions"][number]} it
 */
function versionFacts(setting, it) {
  const { control_id, proven, links } = setting;
  const results = groupBy(it.results, (own) => own.name);
  const namesakes = groupBy(it.rules, (own) => own.name);
  const row = (/** @type {typeof it.rules[number]} */ rule) => {
    // Results are known by name, so those of rules that share one stand together.
    const own = results.get(rule.name) ?? [];
    const isShared = (namesakes.get(rule.name)?.length ?? 0) > 1;
    const on = element("small", {}, [rule.dataset, rule.column, rule.severity && `severity ${rule.severity}`].filter(Boolean).join(" · "));
    const found = isShared ? [...groupBy(own, (one) => one.result)].map(([result, all]) => element("div", {}, status(result, false), ` ${all.length} of ${own.length} with this name`)) : own.map((one) => status(one.result, one.isWarning));
    return [[rule.name, on], readable(rule.thresholds), found, isShared ? null : readable(own[0]?.observed)];
  };
  const run = link(links?.run({ control_id }, it.entry), `Run ${it.runId}`);
  return [
    element("p", { class: "muted" }, run, " ", authenticity(setting, it.authentic), ` These rules were last run on ${localDay(it.last, proven.zone)}.`),
    ...(it.rules.length > 0 ? someRows("Rules", ["Rule", "Thresholds and SQL", "Result", "Observed"], it.rules, row) : [element("p", {}, "It broke before it reached a rule, or had none.")]),
  ];
}

/**
 * @param {Setting} setting
 * @param {import("./work.js").Matter} matter
 * @returns {Child[]}
 */
export function factsOf(setting, { kind, fact }) {
  if (kind === "incident") return incidentFacts(setting, fact);
  if (kind === "correction") return correctionFacts(setting, fact);
  if (kind === "change") return changeFacts(setting, fact);
  return kind === "version" ? versionFacts(setting, fact) : [foldedItems(setting, fact.items)];
}
