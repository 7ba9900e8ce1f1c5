// The population's totals and tables.

import { counted } from "../verifier/caution.js";
import { populationNoun } from "../verifier/derive.js";
import { isLateItem } from "../verifier/item.js";
import { slotTime } from "../verifier/run.js";
import { dayOfDate, duration, spanHolds } from "../verifier/time.js";
import { correctedMark } from "./corrections.js";
import { element } from "./dom.js";
import { handledWords, itemFollowUp, itemMarks, itemName, itemWitnessed, resultSince } from "./item.js";
import { bareTable, link, notice, runStatus, status, table } from "./parts.js";
import { number, utc } from "./text.js";
import { localTime } from "./when.js";

/** @typedef {import("../verifier/population.js").Population} Population */
/** @typedef {import("../verifier/item.js").Item} Item */
/** @typedef {import("./source.js").Links} Links */
/** @typedef {import("./dom.js").Child} Child */

/** How many rows the list shows at a time. */
export const ROWS = 50;

/** @type {[string, string, (item: Item) => boolean][]} */
const ITEM_FILTERS = [
  ["", "All", () => true],
  ["pass", "Passed", (it) => it.status === "pass"],
  ["fail", "Failed", (it) => it.status === "fail"],
  ["exception", "No result", (it) => it.status === "exception"],
  ["incomplete", "Incomplete", (it) => it.status === "incomplete"],
  ["missed", "Missed", (it) => it.status === "missed"],
  ["late", "Late", isLateItem],
  ["repeated", "Repeated", (it) => it.repeated],
  ["unanswered", "No timely follow-up", (it) => it.followed_up === "late" || it.followed_up === "overdue"],
  ["corrected", "Corrected", (it) => it.corrected !== null],
];

const RUN_FILTERS = /** @type {const} */ ([
  ["unscheduled", "Unscheduled runs"],
  ["not_production", "Runs outside production"],
  ["conflicts", "Runs with two results"],
  ["sealed_later", "Runs sealed after the freeze"],
]);

/** @type {(population: Population, links: Links, at: number) => (Child | Child[])[]} */
function itemRow(population, links, at) {
  const item = population.items[at];
  const runs = item.runs.flatMap((entry) => population.runs.get(entry) ?? []).map(({ index, body }) => {
    const name = link(links.run(population, index), body.source);
    return element("span", { class: "run" }, name, " ", item.runs.length > 1 && item.status !== "pass" && runStatus(body));
  });
  const answer = population.followUps.find((it) => it.index === item.follow_ups.at(-1));
  const handled = answer?.body.handled && `Sealed ${utc(answer.sealedAt)}. ${handledWords(answer.body)}`;
  return [
    element("span", { id: `item-${at + 1}` }, number(at + 1)),
    itemName(population, item),
    utc(item.start),
    [status(item.status, item.warning), " ", itemMarks(item), resultSince(population, item), correctedMark(population, item)],
    [...runs, itemWitnessed(item)],
    [itemFollowUp(item), answer ? element("small", {}, answer.body.cause) : null, handled ? element("small", {}, handled) : null],
  ];
}

/** @type {(population: Population, links: Links, run: import("../verifier/item.js").SealedRun) => Child[]} */
const runRow = (population, links, { index, sealedAt, body }) => [
  number(index),
  link(links.run(population, index), utc(slotTime(body))),
  runStatus(body),
  body.source,
  body.environment ?? "Not supplied",
  utc(sealedAt),
];

/**
 * @param {Population} population
 * @param {Links} links
 * @param {string} show
 * @param {number} asked How many rows come before this page's.
 */
export function itemsPart(population, links, show, asked) {
  const positions = [...population.items.keys()];
  const filters = [
    ...ITEM_FILTERS.map(([value, name, keep]) => ({ value, name, rows: positions.filter((at) => keep(population.items[at])) })),
    ...RUN_FILTERS.map(([value, name]) => ({ value, name, rows: population[value] })),
  ];
  const choices = filters
    .filter(({ value, rows }) => rows.length > 0 || value === show || value === "")
    .map(({ value, name, rows }) => {
      const attributes = { href: links.list(population, value), "aria-current": value === show ? "true" : null };
      return element("a", attributes, `${name} (${number(rows.length)})`);
    });
  const all = filters.find(({ value }) => value === show)?.rows ?? [];
  const cursor = asked < all.length ? asked : 0;
  const end = Math.min(all.length, cursor + ROWS);
  const rows = all.slice(cursor, end);
  const listed = RUN_FILTERS.some(([value]) => value === show)
    ? bareTable(
        "Runs",
        ["#Entry", "Time", "Result", "Source", "Environment", "Sealed"],
        rows.flatMap((entry) => population.runs.get(entry) ?? []).map((run) => runRow(population, links, run)),
      )
    : bareTable(
        "Items",
        ["#No.", "Occurrence, local time", "Start", "Status", "Runs", "Follow-up"],
        rows.map((at) => itemRow(population, links, at)),
      );
  /** @type {(words: string, to: number) => Element} */
  const turn = (words, to) => element("a", { class: "button quiet", href: links.list(population, show, to) }, words);
  return [
    element("h2", {}, "Items"),
    element("nav", { class: "filters", "aria-label": "Filter the items" }, ...choices),
    all.length > 0 ? listed : element("p", { class: "empty" }, "There is none in this period."),
    element(
      "div",
      { class: "pager" },
      all.length > 0 && element("span", { class: "muted" }, `${number(cursor + 1)} to ${number(end)} of ${number(all.length)}`),
      cursor > 0 && turn("Previous page", Math.max(0, cursor - ROWS)),
      end < all.length && turn("Next page", end),
    ),
  ];
}

/** @type {(population: Population, links: Links) => Element[]} */
export function totalsPart(population, links) {
  /** @type {(title: string, total: number, lines: [string, number, string?][]) => Element} */
  const sum = (title, total, lines) => {
    const rows = lines.map(([words, n, show], at) => {
      const figure = n > 0 && show ? link(links.list(population, show), number(n)) : number(n);
      return element("div", { class: at === total ? "total" : null }, element("dt", {}, words), element("dd", {}, figure));
    });
    return element("section", { class: "panel" }, element("h3", {}, title), element("dl", { class: "sum" }, ...rows));
  };
  const [{ items, runs }, noun] = [population, populationNoun(population)];
  const records = [...runs.values()].flatMap(({ body }) => Object.values(body.counts));
  return [
    sum("The schedule", 3, [
      ["With one run", items.filter((it) => it.runs.length === 1).length],
      ["With several runs", items.filter((it) => it.runs.length > 1).length],
      ["Missed", items.filter((it) => it.runs.length === 0).length, "missed"],
      [`All ${noun}s`, items.length],
      ["Not yet due, and not counted", population.not_yet_due],
    ]),
    sum("The log", 4, [
      [`Runs in those ${noun}s`, items.reduce((n, it) => n + it.runs.length, 0)],
      ["Unscheduled", population.unscheduled.length, "unscheduled"],
      ["Outside production", population.not_production.length, "not_production"],
      ["Sealed after the freeze", population.sealed_later.length, "sealed_later"],
      ["All runs", runs.size],
      ["Their records", records.reduce((a, b) => a + b, 0)],
    ]),
  ];
}

/** @type {(population: Population, links: Links) => (Element | false)[]} */
export function differencesPart(population, links) {
  /** @type {(show: "sealed_later" | "conflicts", title: string, lead: string, ...rest: Child[]) => Element | false} */
  const warning = (show, title, lead, ...rest) => {
    const [{ length }, listed] = [population[show], link(links.list(population, show), "List them")];
    return length > 0 && notice("warn", `${title}: ${counted(length, "run")}.`, `${lead} `, listed, ...rest);
  };
  const [lead, anew] = ["Such runs are not in this population or its samples.", link(links.unfrozen(population), "freeze anew")];
  return [
    warning("sealed_later", "Sealed after the freeze", lead, ", or ", anew, " to take them in."),
    warning("conflicts", "Sealed with two results", "An occurrence takes the worse.", ", and ask the company why they differ."),
  ];
}

/** @param {Population} population */
export function termsPart({ schedule, items, window }) {
  const rows = schedule.terms.flatMap(({ definition: { index, sealedAt, body }, zone }) => {
    const governed = items.filter((item) => item.definition === index);
    if (governed.length === 0) return [];
    const offset = body.offset_minutes > 0 ? `, moved by ${duration(body.offset_minutes * 60)}` : "";
    const daysOff = new Set([...body.exempt_dates, ...(body.frequency === "weekdays" ? (body.holidays ?? []) : [])]);
    const grace = body.grace_seconds === null ? "Default" : duration(body.grace_seconds);
    const cells = [
      localTime(governed[0].start, zone),
      number(governed.length),
      `${body.frequency} (${body.time_zone})${offset}`,
      [...daysOff].sort().filter((date) => spanHolds(window, zone.instant(dayOfDate(date)))).join(", ") || "None",
      body.due_business_days === null ? grace : counted(body.due_business_days, "business day"),
      counted(body.follow_up_days ?? 5, "day"),
      body.owner,
      utc(sealedAt),
    ];
    return [cells];
  });
  const header = ["From", "#Items", "Frequency", "Exempt dates", "Grace", "Follow-up within", "Owner", "Definition sealed"];
  return rows.length > 0 ? [...table("The sealed schedule", header, rows).children] : [];
}
