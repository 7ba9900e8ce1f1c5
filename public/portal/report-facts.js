// What the report's first part must state. app/src/report/access.rs and charts.rs write it.

import { counted } from "../verifier/caution.js";
import { dateOfDay } from "../verifier/time.js";
import { number, utc } from "../workbench/text.js";
import { marked, table } from "./compare.js";

/** @typedef {ReturnType<typeof import("../verifier/visits.js").accessFigures>} Figures */
/** @typedef {import("./compare.js").Marked} Marked */

const [PEOPLE, CONTROLS, REPEATS] = [8, 6, 4];
const [WIDTH, LEFT, HEIGHT, TOP] = [920, 50, 80, 8];

/** @type {(time: string) => string} */
const day = (time) => time.slice(0, 10);

/** @type {(name: string, x: number, y: number, width: number, height: number) => Marked[]} */
const rect = (name, x, y, width, height) => (height > 0 ? [marked("rect", { class: name, x, y, width, height })] : []);

/** @type {(name: string, x: number, y: number, words: string) => Marked} */
const label = (name, x, y, words) => marked("text", { class: name, x, y }, words);

/**
 * @param {Figures["bars"]} bars
 * @param {string} asOf
 */
function visitsChart(bars, asOf) {
  const most = Math.max(1, ...bars.map((it) => it.auditors + it.company));
  const [step, floor] = [Math.floor(WIDTH / bars.length), TOP + HEIGHT];
  const marks = [label("end", LEFT - 6, TOP + 8, number(most)), label("end", LEFT - 6, floor, "0")];
  for (const [at, bar] of bars.entries()) {
    const [x, from] = [LEFT + at * step, dateOfDay(bar.from)];
    const [lower, upper] = [bar.auditors, bar.company].map((n) => Math.ceil((n * HEIGHT) / most));
    if (from > day(asOf)) marks.push(...rect("future", x, TOP, step, HEIGHT));
    marks.push(...rect("auditors", x, floor - lower, step - 2, lower), ...rect("company", x, floor - lower - upper, step - 2, upper));
    if (at % Math.ceil(bars.length / 7) === 0) marks.push(...rect("axis", x, floor, 1, 5), label("start", x, floor + 18, from));
  }
  marks.push(...rect("axis", LEFT, floor, step * bars.length, 1));
  return marked("svg", { viewBox: `0 0 ${LEFT + WIDTH} ${floor + 22}` }, ...marks);
}

/**
 * A table's first rows, and how many are left to the workbook.
 * @type {(title: string, header: string[], rows: (string | number)[][], most: number, ifNone: string) => import("./compare.js").Line[]}
 */
function excerpt(title, header, rows, most, ifNone) {
  const cells = rows.slice(0, most).map((row) => row.map((it) => (typeof it === "number" ? number(it) : it)));
  return [...table(title, header, cells, ifNone), rows.length > most ? marked("small", {}, `${number(rows.length - most)} more in the workbook.`) : ""];
}

/** @type {(title: string, column: string, rows: Figures["exports"]) => import("./compare.js").Line[]} */
const repeats = (title, column, rows) =>
  excerpt(title, ["Who", column, "Last", "Times"], rows.map((it) => [it.subject, it.what, day(it.last), it.count]), REPEATS, "None.");

/**
 * @param {Figures} figures
 * @param {{first: number, last: number}} days
 * @param {string} asOf
 */
export function accessFacts({ total, daysPerBar, bars, people, covered, exports, refusals, emitters }, days, asOf) {
  /** @type {(isAuditor: boolean) => number} */
  const heads = (isAuditor) => new Set(people.filter((it) => (it.role === "auditor") === isAuditor).map((it) => it.subject)).size;
  const tiles = Object.entries({
    Auditors: heads(true),
    "Company's people": heads(false),
    "Controls covered": covered.length,
    "Samples drawn": total.draws,
    Exports: total.exports,
    Refusals: total.refusals,
  }).map(([name, n]) => [name, number(n)]);
  const visitors = people.map((it) => {
    const under = it.engagement ?? (it.role === "auditor" ? "Auditor, no engagement" : `Company: ${it.role}`);
    return [it.subject, under, day(it.first), day(it.last), it.days, it.requests];
  });
  const controls = covered.map((it) => [it.control, it.populations.join(", ") || "None", it.draws, it.opened, it.exports, it.requests]);
  const [sent, refused] = emitters.reduce(([a, b], it) => [a + it.requests, b + it.refusals], [0, 0]);
  const keys = { auditors: "auditors (below)", company: "the company's people (above)", future: "after the checkpoint" };
  const legend = Object.entries(keys).map(([name, words]) => marked("span", { class: name }, words));
  const scale = `Requests per ${daysPerBar === 1 ? "day" : counted(daysPerBar, "day")}:`;
  const who = ["Who", "Engagement or role", "First", "Last", "Days", "Requests"];
  const what = ["Control", "Populations, by quarter", "Samples", "Runs, records", "Exports", "Requests"];
  const pipelines = `${counted(emitters.length, "pipeline")} with an emitter's token made ${counted(sent, "request")}`;
  return [
    `Access through the portal, ${dateOfDay(days.first)} to ${dateOfDay(days.last)}, as sealed by ${utc(asOf)}`,
    ...tiles,
    "When they came",
    marked("p", { class: "legend" }, scale, ...legend),
    visitsChart(bars, asOf),
    ...excerpt("Who came", who, visitors, PEOPLE, "Nobody."),
    ...excerpt("What auditors covered", what, controls, CONTROLS, "No control."),
    ...repeats("Exports", "What", exports),
    ...repeats("Refusals", "Why", refusals),
    emitters.length > 0 ? `Apart from these, ${pipelines} (${number(refused)} refused).` : "No pipeline came with an emitter's token.",
  ];
}
