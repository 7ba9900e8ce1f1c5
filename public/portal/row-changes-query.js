// What the address asks of the row changes, and picking that from a stream of them.

import { sha256 } from "../verifier/bytes.js";
import { changeId } from "../verifier/row-changes.js";
import { Doubt } from "../verifier/verdict.js";

/** @typedef {import("../verifier/row-changes.js").Value} Value */
/** @typedef {import("../verifier/row-changes.js").Change & {entry: number, rank?: string}} Shown */

export const PAGE = 50;
const MAX_SAMPLE = 1000;

const query = new URLSearchParams(location.search);

/** @type {(name: string) => string} */
export const asked = (name) => query.get(name)?.trim() ?? "";

/** As it was typed: a seed's spaces count. */
export const seed = asked("key") || !asked("seed") ? "" : (query.get("seed") ?? "");

/** @type {(value: Value) => string} */
const plain = (value) => (typeof value === "string" ? value : (value?.masked ?? ""));

/**
 * A key as the address names it: its parts with commas between, or as JSON if that would be ambiguous.
 * @param {Value[]} key
 */
export function keyText(key) {
  const parts = key.map(plain);
  return parts.some((part) => /,|^$|^[\s[]|\s$/.test(part)) ? JSON.stringify(parts) : parts.join(",");
}

/** How much of a masked value pages show. */
export const SHOWN_DIGITS = 8;

/** @type {(key: Value[]) => string} */
export const keyWords = (key) => key.map((part) => (typeof part === "string" ? part : `masked ${part?.masked.slice(0, SHOWN_DIGITS)}`)).join(", ");

/** @type {(part: Value, typed: string) => boolean} */
function isTypedAs(part, typed) {
  if (typeof part === "string") return part === typed;
  const digits = typed.toLowerCase().replace(/^masked\s*/, "");
  return digits.length >= SHOWN_DIGITS && plain(part).startsWith(digits);
}

const askedKey = asked("key");
const askedParts = askedKey.split(",").map((part) => part.trim());

/**
 * By its key as a link gives it, or as the page shows it.
 * @param {Value[] | null} key
 */
export function isAskedRow(key) {
  if (key === null || key.length === 0) return false;
  const isTyped = key.length === askedParts.length && key.every((part, at) => isTypedAs(part, askedParts[at]));
  return isTyped || keyText(key) === askedKey || keyWords(key) === askedKey;
}

/**
 * This page, with the same frozen population and other parameters.
 * @param {Record<string, string>} parameters
 */
export function addressWith(parameters) {
  const all = Object.entries({ period: asked("period"), freeze: asked("freeze"), ...parameters });
  return `${location.pathname}?${new URLSearchParams(all.filter(([, value]) => value !== ""))}`;
}

/** @param {number} cursor */
export function addressOfPage(cursor) {
  return addressWith({ ...Object.fromEntries(query), cursor: cursor > 0 ? String(cursor) : "" });
}

/**
 * A typed time as the start of a sealed one, so that `06:00` covers that whole minute.
 * @param {string} name
 */
export function timeAsked(name) {
  const text = asked(name).replace(/\s*(Z|UTC)$/i, "").replace(" ", "T");
  if (text === "" || /^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$/.test(text) && !Number.isNaN(Date.parse(text))) return text;
  throw new Doubt("unchecked", `“${asked(name)}” is not a time; write it in UTC, like 2026-09-15 06:00`);
}

/** @type {(time: string, limit: string) => boolean} */
export const isUpTo = (time, limit) => time.slice(0, limit.length) <= limit;

/** @type {(transaction: string) => string} */
export const unpadded = (transaction) => transaction.replace(/^0+(?=.)/, "");

/** Keeps what one page shows, so that a batch of any size fits. */
export class Selection {
  /** @type {Shown[]} */
  kept = [];
  /** Distinct changes: all, and those that the filters let through. */
  total = 0;
  matching = 0;
  skipped = seed ? 0 : Math.max(0, Math.trunc(Number(asked("cursor"))) || 0);
  size = seed ? Number(asked("size") || 25) : PAGE;
  table = asked("table");
  key = asked("key");
  operation = asked("operation");
  user = asked("user");
  transaction = asked("transaction");
  show = asked("show");
  from = timeAsked("from");
  to = timeAsked("to");
  /** The entry of the last run that was sealed for an earlier period. */
  lastOfEarlierPeriod = -1;
  /** Overlapping batches repeat changes. Each id is here with whether it was let through. */
  #seen = /** @type {Map<string, boolean>} */ (new Map());
  /** The row that the asked key has found in each table. */
  #rows = /** @type {Map<string, string>} */ (new Map());

  /**
   * @param {string} control
   * @param {Map<string, import("../verifier/row-changes.js").Finding[]>} findings By the change's id.
   */
  constructor(control, findings) {
    this.control = control;
    this.findings = findings;
    if (!Number.isInteger(this.size) || this.size < 1 || this.size > MAX_SAMPLE) {
      throw new Doubt("unchecked", `a sample's size is a whole number from 1 to ${MAX_SAMPLE}`);
    }
  }

  /** @type {(change: Shown) => boolean} */
  isOfRow = ({ table, op, key, old_key }) =>
    (!this.table || `.${table}`.endsWith(`.${this.table.toUpperCase()}`)) &&
    (!this.key || op === "truncate" || isAskedRow(key) || isAskedRow(old_key));

  /** @type {(change: Shown) => boolean} */
  matches = (change) =>
    this.isOfRow(change) &&
    (!this.operation || change.op === this.operation) &&
    (!this.user || plain(change.user).toLowerCase() === this.user.toLowerCase()) &&
    (!this.transaction || unpadded(change.transaction ?? "") === unpadded(this.transaction)) &&
    change.time >= this.from &&
    isUpTo(change.time, this.to) &&
    (this.show !== "findings" || this.findings.has(changeId(this.control, change)));

  /**
   * Two rows' changes must never read as one history.
   * @param {Shown} change
   */
  #demandOneRow({ table, key, old_key }) {
    for (const text of [key, old_key].flatMap((it) => (it && isAskedRow(it) ? keyText(it) : []))) {
      const first = this.#rows.get(table) ?? text;
      if (first !== text) throw new Doubt("unchecked", `two rows of ${table} fit that key; give one in full: ${first} or ${text}`);
      this.#rows.set(table, text);
    }
  }

  /** @param {Shown[]} changes One chunk's. */
  async add(changes) {
    const added = [];
    for (const change of changes) {
      const [id, matches] = [changeId(this.control, change), this.matches(change)];
      if (this.key && this.isOfRow(change)) this.#demandOneRow(change);
      // Without a change_seq, two batches may give one id to changes of different rows.
      const name = id + JSON.stringify(change.key);
      const earlier = change.op === "before" ? true : this.#seen.get(name);
      if (earlier === undefined) this.total++;
      if (!earlier && matches) this.matching++;
      if (!earlier) this.#seen.set(name, matches);
      const isOtherVersion = !seed && this.findings.get(id)?.some((it) => it.kind === "repeat_differs");
      // A row's whole history is kept whatever the other filters say, as its state follows from all of it.
      if (this.key ? this.isOfRow(change) && (earlier === undefined || isOtherVersion) : matches && (!earlier || isOtherVersion)) added.push(change);
    }
    if (seed) await Promise.all(added.map(async (it) => (it.rank = await sha256(`${seed}\n${changeId(this.control, it)}`))));
    /** @type {(change: Shown) => string} */
    const place = (change) => change.rank ?? change.seq + change.table;
    this.kept = this.kept.concat(added).sort((a, b) => (place(a) < place(b) ? -1 : Number(place(a) > place(b))));
    if (!this.key) this.kept.splice(this.skipped + this.size + (seed ? 0 : 1));
  }

  /** The page's changes, and whether more follow. */
  page() {
    const all = this.kept.filter(this.matches);
    return { changes: all.slice(this.skipped, this.skipped + this.size), hasMore: all.length > this.skipped + this.size };
  }
}
