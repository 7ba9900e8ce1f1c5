// The pieces of a worksheet.

import { counted } from "../verifier/caution.js";
import { populationNoun } from "../verifier/derive.js";
import { isSeededDraw } from "../verifier/draw.js";
import { dateOfDay } from "../verifier/time.js";
import { correctedDeviation, correctedMark, itemCorrections } from "./corrections.js";
import { element } from "./dom.js";
import { handledWords, itemFollowUp, itemMarks, itemName, itemNameOf, itemWitnessed, itemZone, resultSince } from "./item.js";
import { badge, code, link, pairs, status } from "./parts.js";
import { asStored, number, sealedBy, sentence, tally, utc } from "./text.js";
import { localTime } from "./when.js";

/** @typedef {import("../verifier/worksheet.js").WorksheetRow} WorksheetRow */
/** @typedef {import("./source.js").Links} Links */

export const WORKSHEET_COLUMNS = [
  "No.",
  "Item",
  "Ran on time",
  "Authentic",
  "Data passed",
  "Failure followed up",
  "Input hash present",
  "Proposed deviation",
];

export const METHOD_WORDS = {
  random: "Random",
  by_month: "Random, stratified by month",
  by_rule_version: "Random, stratified by rule version",
  failures: "All that did not pass",
  list: "The auditor's own list",
};

// Each as its words and its badge's class.
const TIMING_WORDS = {
  on_time: ["Yes", "pass"],
  sealed_late: ["Sealed late", "warn"],
  adopted: ["Adopted", "warn"],
  started_late: ["Started late", "warn"],
};
const HASHED_WORDS = { all: ["Yes", "pass"], some: ["In part"], none: ["No"] };
const AUTHENTIC_WORDS = {
  untested: ["Not checked"],
  no_run: ["No run"],
  verified: ["Verified", "proven"],
  failed: ["Not authentic", "fail"],
  unchecked: ["Could not be checked", "unknown"],
};
const RECOMPUTED_WORDS = { agrees: "Recomputed: agrees.", differs: "Recomputed: differs.", not_possible: "Not recomputed." };

/** @type {(percent: number) => string} */
export const percentText = (percent) =>
  `${percent.toLocaleString("en-US", { maximumSignificantDigits: 21, useGrouping: false })}%`;

/** @param {WorksheetRow} row */
export function hasDifferingVerdict({ runs }) {
  return runs.some((run) => run.records.some(({ recomputed }) => recomputed.state === "differs"));
}

/**
 * One for each of `WORKSHEET_COLUMNS`.
 * @param {WorksheetRow} row
 * @param {number} at
 * @param {boolean} isPinned Whether the key that vouches for it was obtained another way.
 * @returns {import("./dom.js").Child[]}
 */
export function worksheetCells(row, at, isPinned) {
  const { item, authentic, deviation } = row;
  const differs = hasDifferingVerdict(row) && element("small", {}, "recomputed: differs");
  const proposed = deviation ? element("strong", {}, deviation[0].toUpperCase() + deviation.slice(1)) : badge(["None"]);
  return [
    number(at + 1),
    element("span", {}, element("span", { class: "unbroken", "data-item": item.id }, itemName(row.population, item)), row.isReplaced && element("small", {}, "Replaced, and still counts"), correctedMark(row.population, item)),
    item.timing && item.status !== "incomplete" ? badge(TIMING_WORDS[item.timing]) : status(item.status, item.warning),
    badge(authentic === "verified" && !isPinned ? ["Key not pinned", "unpinned"] : AUTHENTIC_WORDS[authentic]),
    element("span", {}, item.result ? status(item.result, item.warning) : badge(["No run"]), differs, resultSince(row.population, item)),
    itemFollowUp(item),
    badge(item.result ? HASHED_WORDS[item.inputs_hashed] : ["No run"]),
    element("span", {}, proposed, authentic !== "failed" && correctedDeviation(row.population, item)),
  ];
}

/**
 * @param {import("../verifier/draw.js").Sample} sample
 * @param {WorksheetRow[]} rows
 */
export function sampleParameters(sample, rows) {
  const draws = sample.draws.map((draw, at) => {
    const own = rows.filter((row) => row.draw === at && !row.isReplaced);
    const { population } = own[0];
    const replaced = draw.replaced.map(({ item, reason }) => `${itemNameOf([population], item)}: ${reason}`);
    return pairs(`${at === 0 ? "Draw" : "Roll-forward"} for ${draw.period}`, [
      ["Method", METHOD_WORDS[draw.method]],
      ["Seed", isSeededDraw(draw) ? code(draw.seed) : null],
      ["Items", `${number(own.length)} of ${number(population.items.length)}`],
      ["Population", `As sealed by ${sealedBy(population)}`],
      ["Freeze", code(draw.freeze)],
      ["Replaced", replaced.length > 0 ? replaced.join("\n") : null],
    ]);
  });
  const [confidence, tolerable, expected] = Object.values(sample.objective).map(percentText);
  const whole = pairs("Sample", [
    ["Control", sample.control_id],
    ["Objective", `Confidence ${confidence}, tolerable rate ${tolerable}, expected rate ${expected}`],
    ["Size from", sample.size_basis],
    ["Drawn by", `${sample.drawn_by}, ${utc(sample.drawn_at)}`],
    ["Engagement", sample.engagement],
    ["Follows", code(sample.follows)],
  ]);
  return [whole, ...draws];
}

/**
 * A fiscal calendar decides what "2026-Q3" means, and the company can change it.
 * @param {import("../verifier/population.js").Population} population
 */
export function periodWithDays({ period, days }) {
  return period.includes("..") ? period : `${period} (${dateOfDay(days.first)} to ${dateOfDay(days.last)})`;
}

/**
 * What "complete" does not show if some runs were adopted, as sentences that follow another. Else nothing.
 * @param {import("../verifier/population.js").Population} population
 */
export function adoptedRuns({ items, runs }) {
  const filling = items.flatMap((item) => item.runs.map((entry) => runs.get(entry)));
  const times = filling.flatMap((run) => (run?.body.adopted ? [run.sealedAt] : [])).sort();
  const last = times.at(-1);
  if (last === undefined) return "";
  const which = `${counted(times.length, "run")}, the last at ${utc(last)}`;
  return ` Adopted from an existing archive: ${which}. Their proof dates from the adoption: it does not show that nothing was changed or left out before.`;
}

/**
 * The period's runs that are in no item, as the end of a sentence.
 * @param {import("../verifier/population.js").Population} population
 */
export function notCounted({ unscheduled, not_production, sealed_later }) {
  const apart = { "in no occurrence": unscheduled, "outside production": not_production, "sealed after the freeze": sealed_later };
  const aside = Object.entries(apart).flatMap(([what, { length }]) => (length > 0 ? [`${counted(length, "run")} ${what}`] : []));
  return aside.length > 0 ? `; not counted: ${aside.join(", ")}` : "";
}

/**
 * A paragraph for each draw, with all that decides it.
 * @param {import("../verifier/draw.js").Sample} sample
 * @param {WorksheetRow[]} rows
 */
export function checkedDraws(sample, rows) {
  return sample.draws.map((draw, at) => {
    const own = rows.filter((row) => row.draw === at && !row.isReplaced);
    const { population } = own[0];
    const all = counted(population.items.length, populationNoun(population));
    const seed = isSeededDraw(draw) ? [", with the seed ", code(draw.seed)] : [];
    const replaced = draw.replaced.length > 0 && `, ${number(draw.replaced.length)} replaced`;
    const what = `${number(own.length)} of the ${all} of ${sample.control_id} in ${periodWithDays(population)}, complete as sealed by ${sealedBy(population)}${notCounted(population)}. `;
    return element("p", { class: "checked-draw" }, what, element("strong", {}, METHOD_WORDS[draw.method], ...seed, replaced, "."), adoptedRuns(population));
  });
}

/**
 * @param {import("../verifier/worksheet.js").TestedRun} tested
 * @param {WorksheetRow} row
 * @param {Links} [links]
 */
function testedRunPart({ run: { index, body, sealedAt }, records, doubts }, { population }, links) {
  const weight = (/** @type {typeof records[number]} */ it) => Number(it.recomputed.state !== "differs" && it.record.result === "pass");
  const list = element("ul", { class: "records" });
  for (const { record, recomputed } of [...records].sort((a, b) => weight(a) - weight(b))) {
    const values = `Thresholds ${asStored(record.rule.thresholds)}, observed ${asStored(record.observed_values)}`;
    list.append(
      element(
        "li",
        {},
        status(record.result, record.rule.severity === "warn"),
        " ",
        link(links?.record(record.evidence_id), [record.rule.name, record.rule.column].filter(Boolean).join(" · ")),
        element("small", { class: recomputed.state }, `${RECOMPUTED_WORDS[recomputed.state]} ${recomputed.reason}`),
        recomputed.state === "differs" && element("small", {}, values),
      ),
    );
  }
  return [
    element("h3", {}, link(links?.run(population, index), `Run of ${body.source}`)),
    element("small", {}, `Started ${utc(body.time)}, ${body.adopted ? "adopted" : "sealed"} ${utc(sealedAt)}. ${tally(body.counts)}.`),
    population.conflicts.includes(index) && element("p", { class: "notice warn" }, "This run was also sealed with other results."),
    ...doubts.map((it) => element("p", { class: `notice ${it.state === "failed" ? "bad" : "warn"}` }, sentence(it.message))),
    records.length > 0 && list,
  ];
}

/**
 * @param {import("../verifier/item.js").SealedFollowUp} followUp
 * @param {import("../verifier/item.js").SealedFollowUp[]} all The item's.
 * @param {string} [href] Of its attachment.
 */
function followUpPart({ index, sealedAt, body }, all, href) {
  const correction = all.find((it) => it.body.corrects === index);
  const file = body.attachment && link(href, body.attachment.name);
  const texts = { Cause: body.cause, Action: body.action, "Compensating control": body.compensating_control, Ticket: body.ticket };
  const remarks = [
    body.resolved ? "Resolved" : `Not resolved${body.until ? `; stands for the same failure until ${utc(body.until)}` : ""}`,
    `${body.by}${body.delegate_of ? `, delegate of ${body.delegate_of}` : ""}, sealed ${utc(sealedAt)}, entry ${index}`,
    handledWords(body),
  ].filter(Boolean);
  return element(
    "div",
    { class: "answer" },
    body.corrects !== null && element("span", { class: "tag" }, `corrects entry ${body.corrects}`),
    correction !== undefined && element("span", { class: "tag" }, `corrected by entry ${correction.index}`),
    ...Object.entries(texts).map(([label, words]) => words !== null && element("p", {}, `${label}: ${words}`)),
    file !== null && element("p", {}, "Attachment: ", file, element("small", {}, `Sealed with the SHA-256 ${body.attachment?.sha256}`)),
    element("small", {}, `${remarks.join(". ")}.`),
  );
}

/**
 * All that is known of one item.
 * @param {WorksheetRow} row
 * @param {Links} [links]
 * @returns {import("./dom.js").Child[]}
 */
export function worksheetDetail(row, links) {
  const { item, population, runs } = row;
  const answers = population.followUps.filter(({ index }) => item.follow_ups.includes(index));
  const isAnswerable = item.followed_up !== "not_needed" || answers.length > 0;
  const zone = itemZone(population, item);
  const when = `${itemName(population, item)} (${zone.name})`;
  return [
    element("p", {}, status(item.status, item.warning), " ", itemMarks(item), element("small", {}, `${when}, due by ${localTime(item.deadline, zone)}.`), itemWitnessed(item, (at) => localTime(at, zone, true))),
    item.runs.length === 0 && element("p", {}, "No run is sealed for this occurrence, so it stays in the sample as a proposed deviation."),
    ...itemCorrections(population, item),
    isAnswerable && element("h3", {}, "Follow-up"),
    isAnswerable && element("small", {}, `Due by ${localTime(item.follow_up_due, zone)}.${answers.length > 0 ? "" : " None was sealed before the freeze."}`),
    ...answers.map((it) => followUpPart(it, answers, links?.attachment(population, it.index))),
    ...runs.flatMap((run) => testedRunPart(run, row, links)),
  ];
}
