// A break is sealed as its batch found it. A batch that came later may hold the change that was missing.

import { groupBy } from "./groups.js";
import { valueIn } from "./row-changes.js";

/** @typedef {import("./row-changes.js").Change} Change */
/** @typedef {import("./row-changes.js").Finding} Finding */
/** @typedef {{run: {index: number}, findings: Finding[]}} Batch */
/** @typedef {{finding: Finding, entry: number, previous?: Change & {entry: number}}} Break */

export const BREAKS = ["changed", "appeared", "vanished"];

/** @type {(...parts: unknown[]) => string} */
const named = (...parts) => JSON.stringify(parts);

/**
 * What a change leaves under a break's key: `null` for no row.
 * @param {Change} change
 * @param {Finding} finding
 */
function leftBy({ key, before, after }, finding) {
  return after && named(key) === named(finding.key) ? new Map([...(before ?? []), ...after]) : null;
}

/** Holds each break against the change of its row that comes just before it, whenever that was sealed. */
export class LateChanges {
  /** The changes that no batch held before their own, though a later one was sealed. */
  #late = new Set();
  /** By their tables, and then their keys. */
  #breaks = /** @type {Map<string, Map<string, Break[]>>} */ (new Map());

  /** @param {Batch[]} batches In the order of the log. */
  constructor(batches) {
    const all = batches.flatMap(({ run, findings }) => findings.map((finding) => ({ finding, entry: run.index })));
    /** Each finding once, with the last batch that made it. @type {Break[]} */
    this.found = [...new Map(all.map((it) => [named(it.finding), it])).values()];
    for (const { finding, entry } of all) if (finding.kind === "late") this.#late.add(named(entry, finding.table, finding.seq));
    const breaks = this.found.filter(({ finding }) => this.#late.size > 0 && BREAKS.includes(finding.kind));
    for (const [table, own] of groupBy(breaks, (it) => it.finding.table)) this.#breaks.set(table, groupBy(own, (it) => named(it.finding.key)));
  }

  /** @param {(Change & {entry: number})[]} changes One chunk's, in the order of the log. */
  add(changes) {
    for (const change of changes) {
      const rows = this.#breaks.get(change.table);
      if (!rows || change.op === "before") continue;
      const touched = change.op === "truncate" ? [...rows.values()] : [change.key, change.old_key].map((key) => rows.get(named(key)) ?? []);
      for (const it of touched.flat()) {
        const [{ seq, column }, left] = [it.finding, leftBy(change, it.finding)];
        // A source may log only the columns that an update changed.
        const isSilent = column !== null && left !== null && change.op === "update" && valueIn(left, column) === undefined;
        if (!isSilent && change.seq < seq && change.seq > (it.previous?.seq ?? "")) it.previous = change;
      }
    }
  }

  /**
   * The findings that stand, once every chunk is added. A break that a late change accounts for has that change's
   * entry in `explainedBy`. One that the late batch found anew, from other values, gives way to the newer.
   * @returns {Finding[]}
   */
  settled() {
    return this.found.flatMap(({ finding, entry, previous }) => {
      if (!previous || previous.entry <= entry || !this.#late.has(named(previous.entry, previous.table, previous.seq))) return [finding];
      const { kind, table, key, seq, column, before_image } = finding;
      const left = leftBy(previous, finding);
      const value = column === null ? undefined : valueIn(left, column);
      const agrees = kind === "changed" ? value !== undefined && named(value) === named(before_image) : (left === null) === (kind === "vanished");
      if (agrees) return [{ ...finding, explainedBy: previous.entry }];
      const others = this.#breaks.get(table)?.get(named(key)) ?? [];
      const isRenewed = others.some((it) => it.entry >= previous.entry && it.finding.seq === seq && [column, null].includes(it.finding.column));
      return isRenewed ? [] : [finding];
    });
  }
}
