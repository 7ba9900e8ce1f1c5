// Row changes as people read them. Everything here is written from proven bytes.

import { counted } from "../verifier/caution.js";
import { BREAKS } from "../verifier/late-changes.js";
import { changeId, rowAsOf, valueIn } from "../verifier/row-changes.js";
import { element } from "../workbench/dom.js";
import { code, link, notice, pairs, status, table } from "../workbench/parts.js";
import { number, plainText, tally, utc } from "../workbench/text.js";
import { PAGE, SHOWN_DIGITS, addressOfPage, addressWith, asked, isAskedRow, isUpTo, keyText, keyWords, seed, timeAsked, unpadded } from "./row-changes-query.js";

/** @typedef {import("../verifier/row-changes.js").Value} Value */
/** @typedef {import("../verifier/row-changes.js").Finding} Finding */
/** @typedef {import("./row-changes-query.js").Shown} Shown */
/** @typedef {import("./row-changes-query.js").Selection} Selection */
/** @typedef {Awaited<ReturnType<typeof import("../verifier/row-changes.js").openBatch>>} Batch */

const OPERATIONS = { insert: "Insert", update: "Update", delete: "Delete", truncate: "Truncate", load: "Full load", before: "Before-image" };
const FINDINGS = {
  appeared: "The trail had removed this row, and no change put it back.",
  vanished: "This key was in use, and no change freed it.",
  repeat_differs: "This change was also sent with other content.",
  out_of_order: "In the export, this change stood before an earlier one.",
  late: "A later change of this table was sealed first.",
};

/** @type {(words: string) => HTMLElement} */
const muted = (words) => element("span", { class: "muted" }, words);

/** @type {(time: string) => string} */
const exactTime = (time) => utc(time.replace(/\.0+Z$|(\.\d*[1-9])0*Z$/, "$1Z"));

/** @param {Value | undefined} value */
function shown(value) {
  if (value === undefined) return muted("not given");
  if (value === null || value === "") return element("span", { class: "tag" }, value === null ? "NULL" : "empty text");
  if (typeof value === "string") return element("code", {}, value);
  return element("span", { class: "tag", title: value.masked }, `masked ${value.masked.slice(0, SHOWN_DIGITS)}`);
}

/** @type {(table: string, key: Value[]) => Node | string} */
const rowLink = (name, key) => link(addressWith({ table: name, key: keyText(key) }), keyWords(key));

/**
 * @param {Finding} it
 * @param {Shown} change
 * @param {Selection} selection
 */
function findingLine({ kind, column, last_recorded, before_image, explainedBy }, { entry }, { control, lastOfEarlierPeriod }) {
  if (explainedBy !== undefined) {
    const batch = link(`/controls/${control}/runs/${explainedBy}`, "a batch that came late");
    const what = column === null ? ["A break was sealed here"] : ["A break in ", code(column), " was sealed here"];
    return element("p", { class: "row-explained" }, element("span", { class: "tag" }, "Explained"), " ", ...what, ", but ", batch, " holds the change that was missing.");
  }
  const isOpen = BREAKS.includes(kind) && lastOfEarlierPeriod > entry;
  const words = kind === "changed" ? [code(column), " was last recorded as ", shown(last_recorded), ", but this change found ", shown(before_image), "."] : [FINDINGS[kind]];
  const cause = isOpen ? " A run of an earlier period was sealed since, and may hold the missing change: widen the period." : kind === "changed" && " It was changed outside the trail.";
  return element("p", { class: "row-finding" }, element("span", { class: "status fail" }, BREAKS.includes(kind) ? "Break" : "Finding"), " ", ...words, cause);
}

/**
 * Field by field. Outside a row's history, only the fields that differ.
 * @param {Shown} change
 */
function difference({ op, key, before, after }) {
  if (op === "truncate") return muted("Every row of the table was removed.");
  if (op === "delete" && before?.size === key.length) return muted("The source gave only the key.");
  const names = [...(after?.keys() ?? []), ...[...(before?.keys() ?? [])].filter((name) => valueIn(after, name) === undefined)];
  const fields = names.flatMap((name) => {
    const [old, now] = [valueIn(before, name), valueIn(after, name)];
    const differs = before !== null && now !== undefined && JSON.stringify(old) !== JSON.stringify(now);
    if (before && after && !differs && !asked("key")) return [];
    const values = differs ? [element("del", {}, shown(old)), " → ", element("ins", {}, shown(now))] : [shown(now === undefined ? old : now)];
    return [element("div", { class: differs ? "differs" : null }, element("dt", {}, name), element("dd", {}, ...values))];
  });
  const remark = op === "update" && !before ? "The source gave no before-image." : fields.length === 0 && "No field differs.";
  return element("div", {}, fields.length > 0 && element("dl", { class: "row-fields" }, ...fields), remark && muted(remark));
}

/**
 * @param {Shown} change
 * @param {Selection} selection
 */
function changeCells(change, selection) {
  const { control, findings } = selection;
  const { op, key, old_key, seq, time, transaction, user } = change;
  /** @type {(...children: import("../workbench/dom.js").Child[]) => HTMLElement} */
  const small = (...children) => element("small", {}, ...children);
  const found = findings.get(changeId(control, change)) ?? [];
  return [
    element("div", {}, element("span", { class: "unbroken" }, exactTime(time)), small(link(`/controls/${control}/runs/${change.entry}`, seq))),
    element("div", {}, key.length > 0 && rowLink(change.table, key), old_key && small("was ", rowLink(change.table, old_key)), small(change.table)),
    element("div", {}, OPERATIONS[op], transaction !== null && small(link(addressWith({ transaction }), `Transaction ${unpadded(transaction)}`))),
    user === null ? muted("User not supplied by the source") : typeof user === "string" ? user : shown(user),
    element("div", {}, ...found.map((it) => findingLine(it, change, selection)), difference(change)),
  ];
}

/**
 * One part for each table that has a row of the asked key.
 * @param {Selection} selection
 */
function asOfParts({ kept }) {
  const limit = timeAsked("as_of");
  const tables = new Set(kept.filter((change) => change.op !== "truncate").map((change) => change.table));
  return [...(limit ? tables : [])].map((name) => {
    const { image, by, next } = rowAsOf(kept.filter((change) => change.table === name), isAskedRow, (time) => isUpTo(time, limit));
    const inferred = !by && next?.before && isAskedRow(next.old_key ?? next.key) ? next.before : null;
    const part = pairs(`The row of ${name} as of ${asked("as_of")} UTC`, [...(image ?? inferred ?? [])].map(([column, it]) => [column, shown(it)]));
    part.querySelector(".empty")?.remove();
    const basis = by
      ? `${image ? "As last recorded" : "The row did not exist under this key, following the change"} at ${exactTime(by.time)}.`
      : inferred
        ? "No change of this period is that early, so this is the before-image of the next one."
        : "No change of this period is that early. Widen the period to look further back.";
    part.append(element("p", { class: "muted" }, `${basis} A change outside the trail, or in a batch of another period, does not show here.`));
    part.classList.add("row-state");
    return part;
  });
}

/**
 * What the batches' own checks found. An authentic batch may well hold a break.
 * @param {Selection} selection
 * @param {Batch[]} batches
 */
function outcome(selection, batches) {
  const all = [...selection.findings.values()].flat();
  const findings = all.filter((it) => it.explainedBy === undefined);
  const breaks = findings.filter((it) => BREAKS.includes(it.kind)).length;
  const [others, explained] = [findings.length - breaks, all.length - findings.length];
  const unlisted = batches.reduce((sum, batch) => sum + batch.unlisted, 0);
  const unchecked = batches.filter((batch) => batch.run.body.counts.exception > 0).length;
  const title = [breaks > 0 && `${counted(breaks, "break")} in the trail`, others > 0 && counted(others, "other finding")].filter(Boolean).join(", ");
  return [
    title !== "" && notice("bad", `${title}.`, unlisted > 0 && `${number(unlisted)} more are counted in the records, and not marked here. `, link(addressWith({ show: "findings" }), "Show these changes")),
    explained > 0 && notice("info", `A batch that came late explains ${counted(explained, "earlier break")}.`, "The run that found a break stays failed, as it was sealed."),
    unchecked > 0 && notice("warn", `${number(unchecked)} of the batches could not be checked in full.`, "A break may go unmarked in them; their records give the reason."),
  ];
}

/**
 * @param {Selection} selection
 * @param {Batch[]} batches
 * @returns {import("../workbench/dom.js").Child[]}
 */
export function rowChangeParts(selection, batches) {
  const { control, matching, total, skipped } = selection;
  const { changes, hasMore } = selection.page();
  const title = seed
    ? `A sample of ${number(changes.length)} from ${counted(matching, "change")}`
    : asked("key")
      ? `History of the row ${plainText(asked("key"))}`
      : asked("transaction")
        ? `${counted(matching, "change")} of transaction ${plainText(asked("transaction"))}`
        : `${matching < total ? `${number(matching)} of ` : ""}${counted(total, "change")}`;
  const rows = changes.map((change, at) => [...(seed ? [String(at + 1)] : []), ...changeCells(change, selection)]);
  const list = table(title, [...(seed ? ["#Drawn"] : []), "Time and change_seq", "Row", "Operation", "User", "Fields"], rows);
  list.classList.add("row-list");
  const pages = [
    skipped > 0 && element("a", { class: "button quiet", href: addressOfPage(0) }, "First page"),
    hasMore && element("a", { class: "button quiet", rel: "next", href: addressOfPage(skipped + PAGE) }, "Next page"),
  ];
  const batchRows = batches.map(({ run: { index, body } }) => [link(`/controls/${control}/runs/${index}`, utc(body.time)), status(body.result, false), tally(body.counts)]);
  return [
    ...outcome(selection, batches),
    ...(asked("key") ? asOfParts(selection) : []),
    list,
    asked("key") !== "" && matching === 0 && element("p", { class: "muted" }, "Write a key as the list shows it, with commas between its parts. A masked part is found by its digest, as neither the portal nor your browser has the mask key."),
    seed !== "" &&
      element("p", { class: "muted" }, "Drawn in your browser with the seed ", code(seed), ": the first in the order of ", code(`SHA-256(seed + "\\n" + "${control}/TABLE/change_seq")`), ". This page's address repeats the draw, and is recorded under My trail."),
    element("div", { class: "pager" }, ...pages),
    element("details", { class: "folded" }, element("summary", {}, "The batches"), table("Batches", ["Time", "Result", "Checks"], batchRows)),
  ];
}
