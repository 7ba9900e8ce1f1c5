// Periods: `2026-Q3`, `2026-09`, `2026` or `2026-07-01..2026-09-30`.

import { dateOfDay, dayOfDate, firstOfMonth } from "./time.js";
import { Doubt } from "./verdict.js";

/** @typedef {{start_month: number, named_by_start: boolean}} FiscalCalendar */

/**
 * A period in its one spelling, with its first and its last day.
 * @param {string} given
 * @param {FiscalCalendar} fiscal
 * @returns {{text: string, first: number, last: number}}
 */
export function readPeriod(given, fiscal) {
  const text = given.trim().toUpperCase();
  const isInRange = (/** @type {string} */ it) => it.slice(0, 4) >= "1990" && it.slice(0, 4) <= "2200";

  const [, year, quarter, month] = /^(\d{4})(?:-Q([1-4])|-(0[1-9]|1[0-2]))?$/.exec(text) ?? [];
  if (year && isInRange(year)) {
    const late = Math.min(Math.max(fiscal.start_month, 1), 12) - 1;
    const opening = 1 + (late === 0 || fiscal.named_by_start ? late : late - 12);
    const [start, months] = month ? [Number(month), 1] : quarter ? [opening + 3 * (Number(quarter) - 1), 3] : [opening, 12];
    return { text, first: firstOfMonth(Number(year), start), last: firstOfMonth(Number(year), start + months) - 1 };
  }

  const [, from, to = from] = /^(\d{4}-\d\d-\d\d)(?:\s*\.\.\s*(\d{4}-\d\d-\d\d))?$/.exec(text) ?? [];
  const exists = (/** @type {string} */ date) => dayOfDate(date) >= 0 && dateOfDay(dayOfDate(date)) === date;
  if (from && from <= to && [from, to].every((date) => isInRange(date) && exists(date))) {
    return { text: `${from}..${to}`, first: dayOfDate(from), last: dayOfDate(to) };
  }
  throw new Doubt("unchecked", `“${given}” is not a period; write it like 2026-Q3, 2026-09, 2026 or 2026-07-01..2026-09-30`);
}
