// Times, days and time zones. Sealed times are text; arithmetic is on seconds, and on days, since 1970.

import { Doubt } from "./verdict.js";

export const DAY_SECONDS = 86_400;

/** The end of the year 8999, where arithmetic stops. */
export const LAST_SECOND = 221_845_391_999;

/** @typedef {{start: number, end: number}} Span The seconds from `start` up to, but not including, `end`. */

/** @type {(time: string) => number} */
export const secondOf = (time) => Date.parse(time) / 1000;

/** @type {(second: number) => number} */
export const clampSecond = (second) => Math.min(Math.max(second, 0), LAST_SECOND);

/** @type {(second: number) => string} */
export const timeOfSecond = (second) => `${new Date(clampSecond(second) * 1000).toISOString().slice(0, 19)}Z`;

/** @type {(span: Span, second: number) => boolean} */
export const spanHolds = ({ start, end }, second) => start <= second && second < end;

/** @type {(date: string) => number} */
export const dayOfDate = (date) => secondOf(`${date}T00:00:00Z`) / DAY_SECONDS;

/** @type {(day: number) => string} */
export const dateOfDay = (day) => new Date(day * DAY_SECONDS * 1000).toISOString().slice(0, 10);

/**
 * The first day of a month. Months below 1 and above 12 run on into other years.
 * @type {(year: number, month: number) => number}
 */
export const firstOfMonth = (year, month) => Date.UTC(year, month - 1) / 1000 / DAY_SECONDS;

/**
 * Months count from 1, and weekdays from Monday as 0.
 * @param {number} day
 */
export function calendarOf(day) {
  const it = new Date(day * DAY_SECONDS * 1000);
  return { year: it.getUTCFullYear(), month: it.getUTCMonth() + 1, date: it.getUTCDate(), weekday: (it.getUTCDay() + 6) % 7 };
}

/** A named time zone, by this browser's own rules. */
export class Zone {
  /** @type {Map<number, number>} Asking Intl is slow. */
  #offsets = new Map();
  #format;

  /** @param {string} name */
  constructor(name) {
    this.name = name;
    try {
      this.#format = new Intl.DateTimeFormat("en-US", { timeZone: name, timeZoneName: "longOffset" });
    } catch {
      throw new Doubt("unchecked", `this browser does not know the time zone ${name}; use a newer browser`);
    }
  }

  /** @param {number} second */
  #ask(second) {
    let offset = this.#offsets.get(second);
    if (offset === undefined) {
      const parts = /GMT(?:([+\-−])(\d\d):(\d\d)(?::(\d\d))?)?$/.exec(this.#format.format(second * 1000));
      if (!parts) throw new Doubt("unchecked", `this browser cannot tell the time in ${this.name}; use a newer browser`);
      const [hours, minutes, seconds] = parts.slice(2).map((digits) => Number(digits ?? 0));
      const size = hours * 3600 + minutes * 60 + seconds;
      offset = parts[1] === "+" ? size : 0 - size;
      this.#offsets.set(second, offset);
    }
    return offset;
  }

  /**
   * Seconds ahead of UTC. No zone changes its clocks and changes them back within one day.
   * @param {number} second
   */
  offsetAt(second) {
    const midnight = Math.floor(second / DAY_SECONDS) * DAY_SECONDS;
    const offset = this.#ask(midnight);
    return offset === this.#ask(midnight + DAY_SECONDS) ? offset : this.#ask(second);
  }

  /** @param {number} second */
  dayAt(second) {
    return Math.floor((second + this.offsetAt(second)) / DAY_SECONDS);
  }

  /**
   * The instant of a wall-clock time: the earlier of a repeated one, and for a skipped one, as much later as the gap.
   * @param {number} day
   * @param {number} minutes
   */
  instant(day, minutes = 0) {
    const wall = day * DAY_SECONDS + minutes * 60;
    const offsets = [this.offsetAt(wall - DAY_SECONDS), this.offsetAt(wall + DAY_SECONDS)];
    return clampSecond(wall - (offsets.find((offset) => this.offsetAt(wall - offset) === offset) ?? offsets[0]));
  }
}

/**
 * `1 h 30 min`.
 * @param {number} seconds
 */
export function duration(seconds) {
  const parts = { d: seconds / 86_400, h: (seconds % 86_400) / 3600, min: (seconds % 3600) / 60, s: seconds % 60 };
  return Object.entries(parts).flatMap(([unit, n]) => (n >= 1 ? `${Math.floor(n)} ${unit}` : [])).join(" ") || "0 min";
}
