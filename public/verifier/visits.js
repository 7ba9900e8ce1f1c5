// The access figures of a period. It mirrors crates/audit/src/report/figures.rs.

import { actionOf } from "./actions.js";
import { groupBy } from "./groups.js";
import { dayOfDate } from "./time.js";

/** @typedef {import("./trail.js").Access} Visit */
/** @typedef {(event: Visit) => string | null} Sorting */

const MAX_BARS = 92;
const OF_POPULATIONS = ["drew", "opened_population", "checked_population", "exported_population"];
const EXPORTS = new Map([
  ["exported_bundle", "Sample bundle"],
  ["exported_period", "A period's evidence"],
  ["downloaded_attachment", "Attachment"],
  ["exported_population", "Population"],
  ["exported_report", "This report"],
  ["exported_pack", "Workbook or CSV"],
  ["exported_packs", "Workbook or CSV"],
]);

/** @type {(event: Visit) => boolean} */
const isDrawEvent = (it) => actionOf(it).name === "drew";

/**
 * A redirect gives nothing, and the address that it leads to may be refused.
 * @type {(event: Visit) => boolean}
 */
const isGiven = (it) => it.status < 300;

/**
 * A search is answered whatever control it names, in scope or not, so only these show that one was looked at.
 * @type {(event: Visit) => boolean}
 */
const isCoverage = (it) => it.role === "auditor" && isGiven(it) && actionOf(it).isOfAControl;

/** @type {(event: Visit) => number} */
const dayOfVisit = (it) => dayOfDate(it.at.slice(0, 10));

/** @type {Sorting} */
const exportKind = (it) => (it.status === 200 && EXPORTS.get(actionOf(it).name)) || null;

/** @type {Sorting} */
function refusalReason(event) {
  const { status } = event;
  if (status === 401) return "Access had ended";
  if (status === 403) return "Not allowed";
  return status === 404 && actionOf(event).name !== "unknown" ? "Out of scope or absent" : null;
}

/** @param {Visit[]} events */
function tallyVisits(events) {
  const draws = events.filter(isDrawEvent).length;
  return {
    requests: events.length - draws,
    draws,
    opened: events.filter((it) => isGiven(it) && ["opened_run", "opened_record"].includes(actionOf(it).name)).length,
    exports: events.filter(exportKind).length,
    refusals: events.filter(refusalReason).length,
  };
}

/** @param {Visit[]} events */
function visitorsOf(events) {
  const visitors = [...groupBy(events, (it) => JSON.stringify([it.subject, it.role, it.engagement])).values()].map((own) => {
    const [{ subject, role, engagement, at: first }, last] = [own[0], own[own.length - 1].at];
    return { subject, role, engagement, first, last, days: new Set(own.map(dayOfVisit)).size, ...tallyVisits(own) };
  });
  return visitors.sort((a, b) => Number(b.role === "auditor") - Number(a.role === "auditor") || b.requests - a.requests);
}

/** @param {Visit[]} events */
function controlsCovered(events) {
  const groups = [...groupBy(events, (it) => (isCoverage(it) ? it.control_id : null)).values()];
  const covered = groups.map((own) => {
    const periods = own.filter((it) => OF_POPULATIONS.includes(actionOf(it).name)).flatMap((it) => it.period ?? []);
    return { control: own[0].control_id ?? "", populations: [...new Set(periods)].sort(), ...tallyVisits(own) };
  });
  return covered.sort((a, b) => b.requests - a.requests);
}

/**
 * @param {Visit[]} events
 * @param {Sorting} what
 */
function repeatedVisits(events, what) {
  const groups = [...groupBy(events, (it) => what(it) && JSON.stringify([it.subject, what(it)])).values()];
  const rows = groups.map((own) => ({ subject: own[0].subject, what: what(own[0]) ?? "", count: own.length, last: own[own.length - 1].at }));
  return rows.sort((a, b) => b.count - a.count);
}

/**
 * @param {Visit[]} events Those of these days, oldest first.
 * @param {{first: number, last: number}} days
 */
export function accessFigures(events, { first, last }) {
  const people = events.filter((it) => it.role !== "emitter");
  const daysPerBar = Math.ceil((last - first + 1) / MAX_BARS);
  const length = Math.ceil((last - first + 1) / daysPerBar);
  const bars = Array.from({ length }, (_, at) => ({ from: first + at * daysPerBar, auditors: 0, company: 0 }));
  for (const event of people.filter((it) => !isDrawEvent(it))) {
    bars[Math.floor((dayOfVisit(event) - first) / daysPerBar)][event.role === "auditor" ? "auditors" : "company"]++;
  }
  return {
    total: tallyVisits(people),
    daysPerBar,
    bars,
    people: visitorsOf(people),
    covered: controlsCovered(people),
    exports: repeatedVisits(people, exportKind),
    refusals: repeatedVisits(people, refusalReason),
    emitters: visitorsOf(events.filter((it) => it.role === "emitter")),
  };
}
