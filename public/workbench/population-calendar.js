// The heat map. A column is a day; a row is an hour for a control that runs several times a day, and else a month.

import { groupBy } from "../verifier/groups.js";
import { isLateItem } from "../verifier/item.js";
import { DAY_SECONDS, calendarOf, dayOfDate, firstOfMonth, secondOf } from "../verifier/time.js";
import { element, shape } from "./dom.js";
import { itemName, localStart } from "./item.js";
import { statusWords } from "./parts.js";
import { ROWS } from "./population-parts.js";
import { number } from "./text.js";

/** @typedef {import("../verifier/population.js").Population} Population */
/** @typedef {import("./source.js").Links} Links */
/** @typedef {Map<number, number[]>} Cells Items' positions, by the hour since 1970 on the control's clocks. */
/** @typedef {{first: number, length: number, name: string}} Month */

const [MAX_DAYS_OF_HOURS, BAND_MONTHS, WIDTH, LEFT, TOP] = [400, 3, 1256, 60, 18];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

/** The class, the sign and the legend of each kind of cell, from best to worst. */
const KINDS = [
  ["pass", "", "Pass"],
  ["repeated", "R", "Pass, repeated"],
  ["late", "L", "Pass, late"],
  ["warn", "▲", "Fail (warning)"],
  ["exception", "◆", "No result"],
  ["fail", "✕", "Fail"],
  ["incomplete", "◐", "Incomplete"],
  ["missed", "○", "Missed"],
];

/** @param {import("../verifier/item.js").Item} item */
function kindOf(item) {
  const marked = isLateItem(item) ? "late" : item.repeated ? "repeated" : "pass";
  return KINDS.findIndex(([name]) => name === (item.status === "pass" ? marked : statusWords(item.status, item.warning)[1]));
}

/** @type {(name: string, x: number, y: number, words: string | number) => Element} */
const label = (name, x, y, words) => shape("text", { class: name, x, y }, String(words));

/** @type {(area: number[], more?: Record<string, string>) => Element} */
const rect = ([x, y, width, height], more = {}) => shape("rect", { ...more, x, y, width: width - 1, height: height - 1 });

/** @type {(name: string, height: number) => Element} */
const sheet = (name, height) => shape("svg", { class: name, viewBox: `0 0 ${WIDTH} ${TOP + height}` });

/**
 * It shows the first of its worst items, and leads to its run if that is all there is, and else to its row.
 * @param {Population} population
 * @param {Links} links
 * @param {number[]} positions
 * @param {number[][]} areas
 */
function cell(population, links, positions, areas) {
  const [{ items }, [x, y, width, height]] = [population, areas[0]];
  const at = positions.reduce((worst, it) => (kindOf(items[it]) > kindOf(items[worst]) ? it : worst));
  const [item, isAlone] = [items[at], positions.length === 1];
  const [name, sign, legend] = KINDS[kindOf(item)];
  const row = () => links.list(population, "", at - (at % ROWS), `item-${at + 1}`);
  const among = isAlone ? "" : `, the worst of ${number(positions.length)}`;
  return shape(
    "a",
    { class: name, href: isAlone && item.runs.length === 1 ? links.run(population, item.runs[0]) : row(), tabindex: -1 },
    shape("title", {}, `${itemName(population, item)}: ${legend}${among}`),
    ...areas.map((area) => rect(area)),
    sign && shape("text", { x: x + Math.floor(width / 2), y: y + height / 2 }, sign),
  );
}

/** @type {(population: Population, links: Links, cells: Cells, months: Month[]) => Element[]} */
function byHour(population, links, cells, months) {
  const hours = [...new Set([...cells.keys()].map((key) => key % 24))].sort((a, b) => a - b);
  const [width, height] = [13, hours.length > 8 ? 12 : 20];
  return Array.from({ length: Math.ceil(months.length / BAND_MONTHS) }, (_, band) => {
    const svg = sheet("hours", hours.length * height);
    for (const [row, hour] of hours.entries()) {
      const words = `${String(hour).padStart(2, "0")}:00`;
      if (hours.length <= 8 || row % 3 === 0) svg.append(label("row", LEFT - 6, TOP + row * height + height / 2, words));
    }
    let x = LEFT;
    for (const { first, length, name } of months.slice(band * BAND_MONTHS, (band + 1) * BAND_MONTHS)) {
      for (let date = 1; date <= length; date++, x += width) {
        if (date === 1) svg.append(label("column month", x, TOP / 2, name));
        if ([8, 15, 22].includes(date)) svg.append(label("column", x, TOP / 2, date));
        for (const [row, hour] of hours.entries()) {
          const positions = cells.get((first + date - 1) * 24 + hour);
          if (positions) svg.append(cell(population, links, positions, [[x, TOP + row * height, width, height]]));
        }
      }
    }
    return svg;
  });
}

/** @type {(population: Population, links: Links, cells: Cells, months: Month[]) => Element[]} */
function byDay(population, links, cells, months) {
  const [width, height] = [38, 26];
  const svg = sheet("days", months.length * height);
  for (let column = 0; column < 31; column++) svg.append(label("date", LEFT + column * width + width / 2, TOP / 2, column + 1));
  for (const [row, { length, name }] of months.entries()) {
    const y = TOP + row * height;
    svg.append(label("row", LEFT - 6, y + height / 2, name));
    svg.append(rect([LEFT, y, length * width, height], { class: "none" }));
  }
  for (const [key, positions] of [...cells].sort(([a], [b]) => a - b)) {
    const { start, end } = population.items[positions[0]];
    const [from, days] = [key / 24, Math.floor((secondOf(end) - secondOf(start) + 2 * 3600) / DAY_SECONDS)];
    const areas = months.flatMap(({ first, length }, row) => {
      const [left, right] = [Math.max(from, first), Math.min(from + Math.max(days, 1), first + length)];
      return left < right ? [[LEFT + (left - first) * width, TOP + row * height, (right - left) * width, height]] : [];
    });
    svg.append(cell(population, links, positions, areas));
  }
  return [svg];
}

/** @type {(population: Population, links: Links) => Element[]} */
export function calendarPart(population, links) {
  const { items, schedule } = population;
  if (items.length === 0) return [];
  const terms = schedule.terms.filter((term) => items.some((item) => item.definition === term.definition.index));
  const extent = secondOf(items[items.length - 1].start) - secondOf(items[0].start);
  const isHourly = extent <= MAX_DAYS_OF_HOURS * DAY_SECONDS && terms.some((term) => term.minutes !== null);
  const cells = groupBy([...items.keys()], (at) => {
    const [date, time] = localStart(population, items[at]).split(" ");
    return dayOfDate(date) * 24 + (isHourly ? Number(time.slice(0, 2)) : 0);
  });
  const days = [...cells.keys()].map((key) => Math.floor(key / 24)).sort((a, b) => a - b);
  const months = [];
  for (let day = days[0] - calendarOf(days[0]).date + 1; day <= days[days.length - 1]; ) {
    const { year, month } = calendarOf(day);
    months.push({ first: day, length: firstOfMonth(year, month + 1) - day, name: `${MONTHS[month - 1]} ${year}` });
    day = firstOfMonth(year, month + 1);
  }
  const zones = terms.map((term) => term.zone.name).filter((name, at, all) => name !== all[at - 1]);
  const legend = KINDS.map(([name, sign, words]) => element("li", {}, element("span", { class: name, "aria-hidden": "true" }, sign), words));
  const described = { class: "bands", role: "group", "aria-label": "Calendar. The arrow keys move between its cells." };
  const drawing = element("div", described, ...(isHourly ? byHour : byDay)(population, links, cells, months));
  enableArrowKeys(drawing);
  return [
    element(
      "section",
      { class: "panel calendar" },
      element("h2", {}, "Calendar", element("span", { class: "muted" }, `Times in ${zones.join(", then ")}`)),
      drawing,
      element("ul", { class: "legend" }, ...legend),
    ),
  ];
}

/**
 * Makes the calendar one tab stop, within which the arrow keys move.
 * @param {HTMLElement} drawing
 */
function enableArrowKeys(drawing) {
  const cells = [...drawing.querySelectorAll("svg a")].filter((it) => it instanceof SVGElement);
  cells[0].setAttribute("tabindex", "0");
  /** @type {(it: Element, name: string) => number} */
  const place = (it, name) => Number(it.querySelector("rect")?.getAttribute(name));
  drawing.addEventListener("keydown", (event) => {
    const at = cells.findIndex((it) => it === event.target);
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (at < 0 || !step || event.altKey || event.metaKey) return;
    event.preventDefault();
    // Cells are in the order of time, which runs down a day's hours, or along a month's days.
    const [along, across] = cells[at].closest(".hours") ? ["y", "x"] : ["x", "y"];
    const onward = step > 0 ? cells.slice(at + 1) : cells.slice(0, at).reverse();
    const isAbreast = (/** @type {Element} */ it) =>
      place(it, across) !== place(cells[at], across) && step * (place(it, along) - place(cells[at], along)) >= 0;
    const next = (/Up|Down/.test(event.key) === (along === "y") ? null : onward.find(isAbreast)) ?? onward[0];
    if (!next) return;
    cells[at].setAttribute("tabindex", "-1");
    next.setAttribute("tabindex", "0");
    next.focus();
  });
}
