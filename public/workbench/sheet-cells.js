// Proven facts as cells, alike in an engagement's workbook and in a sample's.

import { KINDS } from "../verifier/differences.js";
import { itemDeviation } from "../verifier/item.js";
import { FOLLOW_UP_WORDS, handledWords, markWords } from "./item.js";
import { MEANINGS } from "./pack-parts.js";
import { statusWords } from "./parts.js";
import { bad, dayCell, lines, timeCell, warn } from "./sheets.js";
import { localTime, occurrenceName } from "./when.js";

/** @typedef {import("./xlsx.js").Cell} Cell */
/** @typedef {import("../verifier/item.js").Item} Item */

/** @type {(words: string) => string} */
export const capital = (words) => words.charAt(0).toUpperCase() + words.slice(1);

/** A sentence of the verifier's, with its times on the control's clocks. @type {(words: string, zone: string) => string} */
export const inZone = (words, zone) => words.replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, (time) => localTime(time, zone));

/** Its first day, or else its hour. @type {(item: Item, zone: string) => Cell} */
export function occurrenceCell(item, zone) {
  const name = occurrenceName(item, zone);
  return name.includes(":") ? timeCell(item.start, zone) : dayCell(name.slice(0, 10));
}

/** @type {(authentic: string, isPinned: boolean) => Cell} */
export function authenticCell(authentic, isPinned) {
  if (authentic === "verified") return isPinned ? "Verified" : warn("Key not pinned");
  if (authentic === "failed") return bad("Not authentic");
  return authentic === "no_run" ? "No run" : warn(authentic === "unchecked" ? "Could not be checked" : "Not checked");
}

/** @type {import("./sheets.js").Column[]} */
export const ITEM_COLUMNS = [["Occurrence", 16], ["Status", 13], ["Ran on time", 11], ["Runs", 7], ["Follow-up", 12], ["Proposed deviation", 18], ["As corrected", 12], ["Input hash", 10], ["Remarks", 26]];

/** @type {(item: Item, zone: string, deviation?: string | null, remarks?: string[]) => Cell[]} */
export function itemCells(item, zone, deviation = itemDeviation(item), remarks = []) {
  const [status] = statusWords(item.status, item.warning);
  return [
    occurrenceCell(item, zone),
    item.status === "pass" ? status : warn(status),
    item.timing === null ? "No" : item.timing === "on_time" ? "Yes" : warn(item.timing === "adopted" ? "Not proven" : "No"),
    item.runs.length,
    FOLLOW_UP_WORDS[item.followed_up][0],
    deviation && bad(capital(deviation)),
    item.corrected && (item.corrected === "not_due" ? "Not due" : statusWords(item.corrected, false)[0]),
    item.runs.length > 0 ? { all: "Yes", some: "In part", none: "No" }[item.inputs_hashed] : null,
    capital([...markWords(item), ...remarks].join("; ")),
  ];
}

/**
 * Two more columns, unless none of these items is witnessed.
 * @param {Item[]} items
 * @returns {{columns: import("./sheets.js").Column[], cells: (item: Item, zone: string) => Cell[]}}
 */
export function witnessedColumns(items) {
  if (!items.some((it) => it.witnessed)) return { columns: [], cells: () => [] };
  return {
    columns: [["Existed by", 19], ["Witnessed by", 24]],
    cells: ({ witnessed }, zone) => (witnessed ? [timeCell(witnessed.at, zone), witnessed.by.join(", ")] : [null, warn("Not witnessed")]),
  };
}

/** @type {(definition: import("../verifier/definition.js").Definition) => [string, Cell | undefined][]} */
export const definitionFacts = ({ title, about, owner, cde_id, frequency, due_business_days: days, time_zone, regulations }) => [
  ["Title", title],
  ["Description", about?.description ?? "The company's registry gives none."],
  ["Risk", about?.risks?.join("\n") || "The company's registry gives none."],
  ["Assertions", about?.assertions?.join(", ")],
  ["Process", about?.process],
  ["Key control", typeof about?.key === "boolean" ? (about.key ? "Yes" : "No") : null],
  ["Nature", about?.nature && capital(about.nature)],
  ["Owner", owner],
  ["Data element", cde_id],
  ["Frequency", `${capital(frequency)}${days === null ? "" : `, due by business day ${days}`} (${time_zone})`],
  ["Regulations", regulations.join(", ")],
];

/** @type {(items: Item[]) => string} */
export function statusTally(items) {
  const counts = new Map();
  for (const { status, warning } of items) {
    const [words] = statusWords(status, warning);
    counts.set(words, (counts.get(words) ?? 0) + 1);
  }
  return [...counts].map(([words, n]) => `${words}: ${n.toLocaleString("en-US")}`).join(". ");
}

/** @type {(it: import("../verifier/definition.js").FollowUp & {sealedAt: string}, zone: string) => string} */
export const followUpWords = (it, zone) =>
  lines(
    `${it.by}${it.delegate_of ? ` for ${it.delegate_of}` : ""}, ${localTime(it.sealedAt, zone)}${it.corrects === null ? "" : ", correcting an earlier one"}. ${it.resolved ? "Resolved" : "Not resolved"}.`,
    it.ticket && `Ticket: ${it.ticket}`,
    it.attachment && `Attachment: ${it.attachment.name}`,
    handledWords(it),
    `Cause: ${it.cause}`,
    it.compensating_control && `Compensating control: ${it.compensating_control}`,
    `Action: ${it.action}`,
  );

/** @type {(it: import("../verifier/differences.js").Difference) => string} */
export const differenceWords = ({ kind, subject, before, after }) =>
  lines(`${KINDS[kind]}: ${subject}`, before !== null && `Before: ${before}`, after !== null && `After: ${after}`);

/** @type {(it: {approver: string, ticket: string, reason: string, sealed_at: string} | null, zone: string) => string} */
export const authorizationWords = (it, zone) =>
  it ? lines(`Approved by ${it.approver}, in ${it.ticket}. Sealed ${localTime(it.sealed_at, zone)}.`, it.reason) : "None is sealed";

/** @type {(it: {meaning: keyof typeof MEANINGS, standing: string}) => string} */
export const signOffMeaning = ({ meaning, standing }) => `${MEANINGS[meaning]}${standing === "current" ? "" : ` (${standing})`}`;

/** How far the signer's identity is proven. @type {(signOff: {state: string, isUnconfirmed?: boolean}, isPinned: boolean) => Cell} */
export function signerCell({ state, isUnconfirmed }, isPinned) {
  const caveat = isUnconfirmed ? "; the address is the company's word" : "";
  if (state === "verified") return isPinned ? (caveat ? warn(`Account verified${caveat}`) : "Verified") : warn("Key not pinned");
  if (state === "not_fresh") return warn(isPinned ? `Account verified, with no fresh sign-in${caveat}` : "Key not pinned; no fresh sign-in");
  if (state === "weaker") return warn("One-time link: only the company says who signed");
  if (state === "untested") return warn("Not checked here: the quarter's pack checks it");
  return state === "failed" ? bad("Verification failed") : warn("Signer could not be checked");
}
