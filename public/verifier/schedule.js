// Slots: the half-open calendar intervals in which a control is due, derived from its sealed definitions.

import { slotMinutes } from "./definition.js";
import { DAY_SECONDS, LAST_SECOND, Zone, calendarOf, clampSecond } from "./time.js";
import { dayOfDate, firstOfMonth, secondOf, spanHolds } from "./time.js";

/** No slot of up to a quarter, with its offset, reaches further than this from the day that it is counted from. */
const REACH = 125 * DAY_SECONDS;
/** The same for a long slot: a half-year, or a year. */
const LONG_REACH = 400 * DAY_SECONDS;
/** A shorter rest of a long slot is not asked for. This passes over what a new offset or time zone leaves, too. */
const SHORTEST_REST = 28 * DAY_SECONDS;
/** Bounds the work that a definition can ask of a verifier. */
const MAX_BUSINESS_DAYS = 366;
const MONTHS = new Map(Object.entries({ monthly: 1, quarterly: 3, "semi-annual": 6, annual: 12 }));

/** @typedef {import("./time.js").Span} Span */
/** @typedef {import("./entry.js").Sealed<import("./definition.js").Definition>} SealedDefinition */
/** @typedef {Span & {deadline: number, term: Term}} Slot The deadline is the end plus the grace. */
/** @typedef {Slot & {countsAt: number}} CountedSlot The period that holds `countsAt` has it: its start or, if long, its last second before any offset. */

/** A definition, and the times at which its slots may start. */
export class Term {
  /** When a later definition takes over, cutting the last slot short. */
  replacedAt = LAST_SECOND;
  /** @type {Span | null} What is left of the long slot within which it takes effect. */
  rest = null;

  /**
   * @param {SealedDefinition} definition
   * @param {boolean} isFirst Only the first may reach back before its sealing.
   */
  constructor(definition, isFirst) {
    const { time_zone, effective_from, effective_to, exempt_dates, holidays, frequency } = definition.body;
    this.definition = definition;
    this.zone = new Zone(time_zone);
    this.minutes = slotMinutes(definition.body);
    this.exempt = new Set(exempt_dates.map(dayOfDate));
    this.holidays = new Set(holidays?.map(dayOfDate));
    this.months = MONTHS.get(frequency) ?? 0;
    this.isLong = this.months > 3;
    this.reach = this.isLong ? LONG_REACH : REACH;
    this.starts = {
      start: Math.max(this.zone.instant(dayOfDate(effective_from)), isFirst ? 0 : secondOf(definition.sealedAt) + 1),
      end: effective_to === null ? LAST_SECOND : this.zone.instant(dayOfDate(effective_to) + 1),
    };
  }

  /** @param {number} day */
  #isBusinessDay(day) {
    return calendarOf(day).weekday < 5 && !this.holidays.has(day);
  }

  /**
   * The end of the business day by which something that lasted until `last`, included, is due.
   * @param {number} last
   */
  businessDeadline(last) {
    const days = this.definition.body.due_business_days ?? null;
    if (days === null) return null;
    let day = this.zone.dayAt(last);
    for (let left = Math.min(days, MAX_BUSINESS_DAYS); left > 0; ) if (this.#isBusinessDay(++day)) left--;
    return this.zone.instant(day + 1);
  }

  /**
   * A long slot is not waited for, or a control could go a year without one. It starts once `earlier`'s has ended.
   * @param {Schedule} earlier
   * @returns {Span | null}
   */
  restAfter(earlier) {
    if (!this.isLong) return null;
    const from = this.starts.start;
    const whole = [...this.uncut({ start: clampSecond(from - LONG_REACH), end: from })].at(-1);
    const start = earlier.slotAcross(from)?.end ?? from;
    return whole && start + SHORTEST_REST <= whole.end ? { start, end: whole.end } : null;
  }

  /**
   * The day after the last of those that the slots counted from `day` cover; `null` if none is counted from it.
   * @param {number} day
   */
  #dayAfter(day) {
    const { frequency, quarter_start_month } = this.definition.body;
    const { year, month, date, weekday } = calendarOf(day);
    if (this.minutes !== null || frequency === "daily" || (frequency === "weekdays" && this.#isBusinessDay(day))) return day + 1;
    if (frequency === "weekly" && weekday === 0) return day + 7;
    const opens = this.months > 0 && date === 1 && (month - quarter_start_month) % this.months === 0;
    return opens ? firstOfMonth(year, month + this.months) : null;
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
    if (this.rest && spanHolds(starts, this.rest.start)) yield this.rest;
    const last = this.zone.dayAt(starts.end);
    for (let day = this.zone.dayAt(starts.start) - (this.minutes === null ? 30 : 2); day <= last; day++) {
      yield* this.#slotsOf(day).filter((slot) => spanHolds(starts, slot.start));
    }
  }

  /**
   * @param {Span} starts
   * @returns {Generator<CountedSlot>}
   */
  *slots(starts) {
    const shared = { start: Math.max(starts.start, this.starts.start), end: Math.min(starts.end, this.starts.end) };
    for (const whole of this.uncut(shared)) {
      const grace = this.definition.body.grace_seconds ?? whole.end - whole.start;
      const end = Math.min(whole.end, this.replacedAt);
      const deadline = this.businessDeadline(end - 1) ?? clampSecond(end + grace);
      let countsAt = whole.start;
      if (this.isLong) {
        const { year, month } = calendarOf(this.zone.dayAt(whole.end));
        countsAt = Math.max(countsAt, Math.min(this.zone.instant(firstOfMonth(year, month)), end) - 1);
      }
      yield { start: whole.start, end, deadline, countsAt, term: this };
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
      term.rest = term.restAfter(this);
      // The old definition holds until the new one's first slot, so that no time goes ungoverned.
      // A day off is governed too, or the definition before would fill it with missed slots.
      const { frequency } = definition.body;
      const body = { ...definition.body, exempt_dates: [], frequency: frequency === "weekdays" ? "daily" : frequency };
      const soon = { start, end: Math.min(end, start + term.reach) };
      const [first] = Object.assign(new Term({ ...definition, body }, false), { rest: term.rest }).uncut(soon);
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
   * The slots of the period whose times are `window`, in order.
   * @param {Span} window
   */
  *slotsIn(window) {
    for (const slot of this.slots({ start: this.reach(window).start, end: window.end })) {
      if (spanHolds(window, slot.countsAt)) yield slot;
    }
  }

  /**
   * The slot that started before that time and is still open then.
   * @param {number} second
   */
  slotAcross(second) {
    for (const term of this.terms) {
      const start = clampSecond(second - (term.minutes === null ? term.reach : 2 * DAY_SECONDS));
      for (const slot of term.slots({ start, end: second })) if (slot.end > second) return slot;
    }
    return null;
  }

  /**
   * The window, widened to the whole of each of its slots: all the times at which its runs can fall.
   * @param {Span} window
   * @returns {Span}
   */
  reach(window) {
    const across = [window.start, window.end].map((second) => this.slotAcross(second));
    const [first, last] = across.map((slot) => (slot && spanHolds(window, slot.countsAt) ? slot : window));
    return { start: first.start, end: last.end };
  }

  /**
   * The times of the window's own runs: its reach, less what other periods' slots keep.
   * @param {Span} window
   */
  own(window) {
    const reach = this.reach(window);
    const [start, later] = [this.slotAcross(reach.start)?.end ?? reach.start, this.slotAcross(reach.end)];
    if (!later || later.countsAt < window.end) return { start, end: reach.end };
    // No entry concerns the empty one, however long its interval.
    return later.start <= start ? { start: 0, end: 0 } : { start, end: later.start };
  }
}
