// Slots: the half-open calendar intervals in which a control is due, derived from its sealed definitions.

import { slotMinutes } from "./definition.js";
import { DAY_SECONDS, LAST_SECOND, Zone, calendarOf, clampSecond } from "./time.js";
import { dayOfDate, firstOfMonth, secondOf, spanHolds } from "./time.js";

/** No slot, with its offset, reaches further than this many days from the day that it is counted from. */
const REACH_DAYS = 125;

/** @typedef {import("./time.js").Span} Span */
/** @typedef {import("./entry.js").Sealed<import("./definition.js").Definition>} SealedDefinition */
/** @typedef {Span & {deadline: number, term: Term}} Slot The deadline is the end plus the grace. */

/** A definition, and the times at which its slots may start. */
export class Term {
  /** When a later definition takes over, cutting the last slot short. */
  replacedAt = LAST_SECOND;

  /**
   * @param {SealedDefinition} definition
   * @param {boolean} isFirst Only the first may reach back before its sealing.
   */
  constructor(definition, isFirst) {
    const { time_zone, effective_from, effective_to, exempt_dates } = definition.body;
    this.definition = definition;
    this.zone = new Zone(time_zone);
    this.minutes = slotMinutes(definition.body);
    this.exempt = new Set(exempt_dates.map(dayOfDate));
    this.starts = {
      start: Math.max(this.zone.instant(dayOfDate(effective_from)), isFirst ? 0 : secondOf(definition.sealedAt) + 1),
      end: effective_to === null ? LAST_SECOND : this.zone.instant(dayOfDate(effective_to) + 1),
    };
  }

  /**
   * The day after the last of those that the slots counted from `day` cover; `null` if none is counted from it.
   * @param {number} day
   */
  #dayAfter(day) {
    const { frequency, quarter_start_month } = this.definition.body;
    const { year, month, date, weekday } = calendarOf(day);
    if (this.minutes !== null || frequency === "daily" || (frequency === "weekdays" && weekday < 5)) return day + 1;
    if (frequency === "weekly" && weekday === 0) return day + 7;
    if (frequency === "monthly" && date === 1) return firstOfMonth(year, month + 1);
    const opensQuarter = date === 1 && (month - quarter_start_month) % 3 === 0;
    return frequency === "quarterly" && opensQuarter ? firstOfMonth(year, month + 3) : null;
  }

  /**
   * The slots counted from `day`, before any later definition cuts them.
   * @param {number} day
   * @returns {Span[]}
   */
  #slotsOf(day) {
    const [next, step] = [this.#dayAfter(day), this.minutes];
    if (next === null || Array.from({ length: next - day }).every((_, n) => this.exempt.has(day + n))) return [];
    /** @type {(on: number, minutes: number) => number} */
    const at = (on, minutes) => this.zone.instant(on, minutes + this.definition.body.offset_minutes);
    const [start, end] = [at(day, 0), at(next, 0)];
    const starts = [start];
    // Short intervals follow elapsed time, so a repeated hour has slots; long ones follow the wall clock.
    if (step !== null && step <= 60) for (let edge = start; edge < end; edge += step * 60) starts.push(edge);
    if (step !== null && step > 60) for (let minutes = 0; minutes < 1440; minutes += step) starts.push(at(day, minutes));
    const edges = [...new Set(starts)].filter((edge) => start <= edge && edge < end).sort((a, b) => a - b);
    return edges.map((edge, n) => ({ start: edge, end: edges[n + 1] ?? end }));
  }

  /**
   * Uncut slots that start within `starts`, in order.
   * @param {Span} starts
   */
  *uncut(starts) {
    if (starts.start >= starts.end) return;
    const last = this.zone.dayAt(starts.end);
    for (let day = this.zone.dayAt(starts.start) - (this.minutes === null ? 30 : 2); day <= last; day++) {
      yield* this.#slotsOf(day).filter((slot) => spanHolds(starts, slot.start));
    }
  }

  /**
   * @param {Span} starts
   * @returns {Generator<Slot>}
   */
  *slots(starts) {
    const shared = { start: Math.max(starts.start, this.starts.start), end: Math.min(starts.end, this.starts.end) };
    for (const whole of this.uncut(shared)) {
      const grace = this.definition.body.grace_seconds ?? whole.end - whole.start;
      const end = Math.min(whole.end, this.replacedAt);
      yield { start: whole.start, end, deadline: clampSecond(end + grace), term: this };
    }
  }
}

export class Schedule {
  /** @type {Term[]} */
  terms = [];

  /** @param {SealedDefinition[]} definitions All of one control's, in the order of its log. */
  constructor(definitions) {
    for (const definition of definitions) {
      const term = new Term(definition, this.terms.length === 0);
      const { start, end } = term.starts;
      // The old definition holds until the new one's first slot, so that no time goes ungoverned.
      // A day off is governed too, or the definition before would fill it with missed slots.
      const { frequency } = definition.body;
      const body = { ...definition.body, exempt_dates: [], frequency: frequency === "weekdays" ? "daily" : frequency };
      const soon = { start, end: Math.min(end, start + REACH_DAYS * DAY_SECONDS) };
      const [first] = new Term({ ...definition, body }, false).uncut(soon);
      // With no slot to make way for, the one that is open runs to its end.
      const replacedAt = first?.start ?? this.slotAcross(start)?.end ?? start;
      for (const earlier of this.terms) {
        earlier.starts.end = Math.min(earlier.starts.end, first?.start ?? start);
        earlier.replacedAt = Math.min(earlier.replacedAt, replacedAt);
      }
      this.terms.push(term);
    }
  }

  /**
   * A change of zone moves no midnight that has passed, and puts none into the past: periods meet, and stay put.
   * @param {number} day
   */
  #midnight(day) {
    const at = this.terms.findIndex((term) => term.zone.instant(day) <= term.replacedAt);
    return Math.max((this.terms[at]?.zone ?? new Zone("UTC")).instant(day), this.terms[at - 1]?.replacedAt ?? 0);
  }

  /**
   * Days as times.
   * @param {{first: number, last: number}} days
   * @returns {Span}
   */
  window({ first, last }) {
    return { start: this.#midnight(first), end: this.#midnight(last + 1) };
  }

  /**
   * The slots that start within `starts`, in order.
   * @param {Span} starts
   */
  *slots(starts) {
    for (const term of this.terms) yield* term.slots(starts);
  }

  /**
   * The slot that started before that time and is still open then.
   * @param {number} second
   */
  slotAcross(second) {
    for (const term of this.terms) {
      const start = clampSecond(second - (term.minutes === null ? REACH_DAYS : 2) * DAY_SECONDS);
      for (const slot of term.slots({ start, end: second })) if (slot.end > second) return slot;
    }
    return null;
  }

  /**
   * The window, widened to the end of the last slot that starts in it: all the times at which its runs can fall.
   * @param {Span} window
   * @returns {Span}
   */
  reach({ start, end }) {
    const last = this.slotAcross(end);
    return { start, end: last && last.start >= start ? last.end : end };
  }

  /**
   * The times of the window's own runs: its reach, less what a slot that started before it keeps.
   * @param {Span} window
   */
  own(window) {
    return { start: this.slotAcross(window.start)?.end ?? window.start, end: this.reach(window).end };
  }
}
