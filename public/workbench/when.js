// Times and occurrences on the clocks of a control's time zone.

import { DAY_SECONDS, Zone, dateOfDay, secondOf, timeOfSecond } from "../verifier/time.js";

/** @type {Map<string, Zone>} Making one is slow. */
const zones = new Map();

/** @param {string | Zone} zone */
function clocksOf(zone) {
  if (typeof zone !== "string") return zone;
  const known = zones.get(zone) ?? new Zone(zone);
  zones.set(zone, known);
  return known;
}

/**
 * What the zone's clocks show, in seconds since their 1970.
 * @type {(time: string, zone: string | Zone) => number}
 */
export const wallSecond = (time, zone) => secondOf(time) + clocksOf(zone).offsetAt(secondOf(time));

/** @type {(time: string, zone: string | Zone) => string} */
export const localDay = (time, zone) => dateOfDay(clocksOf(zone).dayAt(secondOf(time)));

/**
 * `2026-07-01 02:00`. When clocks go back, the hour that they show again is marked.
 * @param {string} time
 * @param {string | Zone} zone
 * @param {boolean} withSeconds
 */
export function localTime(time, zone, withSeconds = false) {
  const [clocks, second, wall] = [clocksOf(zone), secondOf(time), wallSecond(time, zone)];
  const earlier = wall - clocks.offsetAt(second - DAY_SECONDS);
  const isRepeat = earlier < second && earlier + clocks.offsetAt(earlier) === wall;
  return `${timeOfSecond(wall).slice(0, withSeconds ? 19 : 16).replace("T", " ")}${isRepeat ? " (second time)" : ""}`;
}

/**
 * An occurrence's day, `2026-07-01`, or days, `2026-07-01 to 2026-07-31`, or else its hour. An event has its second.
 * @param {{start: string, end: string}} item
 * @param {string | Zone} zone
 */
export function occurrenceName({ start, end }, zone) {
  const clocks = clocksOf(zone);
  const [from, to] = [secondOf(start), secondOf(end)];
  const opensDay = (/** @type {number} */ second) => clocks.dayAt(second - 1) < clocks.dayAt(second);
  if (from === to || !opensDay(from) || !opensDay(to)) return localTime(start, clocks, from === to);
  const [first, last] = [from, to - 1].map((second) => dateOfDay(clocks.dayAt(second)));
  return first === last ? first : `${first} to ${last}`;
}
