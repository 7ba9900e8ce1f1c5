// What the catalog's heads saw of one log. They tie the log to one history, and bound its times of sealing.

import { pinnedHead } from "./anchor.js";
import { lastPin } from "./catalog.js";
import { sameHead } from "./merkle.js";
import { checkRunEntry } from "./run.js";
import { DAY_SECONDS, secondOf } from "./time.js";
import { Doubt, demand } from "./verdict.js";

/** Every bundle opens this many of the newest heads: two years of daily ones. */
const RECENT_HEADS = 750;
/** In seconds. Clocks differ, and a writer reads its own some time before a checkpoint covers the entry. */
const SEALING_ALLOWANCE = 3600;

export class Pins {
  /**
   * @param {import("./catalog.js").Catalog} catalog
   * @param {Map<number, import("./merkle.js").Head | null>} heads The log's, in each opened heads, by their index.
   */
  constructor(catalog, heads) {
    this.catalog = catalog;
    this.heads = heads;
    /** The opened heads that set the clock back, from `from` to `to`. */
    this.resets = [...catalog.pins].flatMap(([index, it]) => (it?.reset_from ? [{ index, from: it.reset_from, to: it.at }] : []));
  }

  /**
   * Checks that the log extends each of the opened heads, and never shrinks in them.
   * @param {import("./anchor.js").AnchoredLog} log
   */
  static async read(log) {
    const indexes = [...log.catalog.pins].flatMap(([index, heads]) => (heads && log.pins.has(index) ? [index] : []));
    const heads = await Promise.all(indexes.map((index) => pinnedHead(log, index + 1)));
    const shrunk = heads.findIndex((head, at) => (head?.size ?? 0) < (heads[at - 1]?.size ?? 0));
    demand(shrunk < 0, `catalog entry ${indexes[shrunk]} pins less of the log than earlier heads did`);
    return new Pins(log.catalog, new Map(indexes.map((index, at) => [index, heads[at]])));
  }

  /** @param {string} time */
  #resetsOver(time) {
    return this.resets.filter(({ from, to }) => to < time && time <= from);
  }

  /**
   * The first opened heads that hold this entry.
   * @param {number} entry
   */
  #firstHolding(entry) {
    for (const [index, head] of this.heads) if (entry < (head?.size ?? 0)) return index;
    return Infinity;
  }

  /**
   * Withheld heads could pin another history, which her checkpoint would then fit as well. Dates are the company's word,
   * so opened heads that pin the period's first run count as lying in the period.
   * @param {string} start The period's.
   * @param {number} firstRun
   */
  demandOpen(start, firstRun = Infinity) {
    const dated = this.catalog.dates.findIndex((date) => start <= date);
    const first = Math.min(dated < 0 ? Infinity : dated, this.#firstHolding(firstRun));
    const needed = [...this.catalog.pins.keys()].filter((index) => first <= index).reverse();
    const at = needed.findIndex((index) => !this.heads.has(index));
    if (at >= RECENT_HEADS) throw new Doubt("unchecked", `the heads of catalog entry ${needed[at]} are not in the proof; download it again`);
    demand(at < 0, `the heads of catalog entry ${needed[at]} are withheld`);
  }

  /**
   * A definition that was dated back could erase a gap.
   * @param {import("./entry.js").Leaf[]} leaves
   */
  checkSealing(leaves) {
    const isReset = (/** @type {number} */ next) => this.#resetsOver(leaves[next - 1].sealed_at).some((it) => this.heads.get(it.index)?.size === next);
    const backwards = leaves.findIndex((leaf, next) => next > 0 && leaf.sealed_at < leaves[next - 1].sealed_at && !isReset(next));
    demand(backwards < 0, `the log's times of sealing go backwards at entry ${backwards}`);
    for (const [index, head] of this.heads) {
      const [at, next] = [this.catalog.pins.get(index)?.at ?? "", head?.size ?? 0];
      if (next >= leaves.length || this.#resetsOver(at).some((reset) => index < reset.index)) continue;
      const isInOrder = secondOf(at) <= secondOf(leaves[next].sealed_at) + SEALING_ALLOWANCE;
      demand(isInOrder, `entry ${next} is dated back: the log did not hold it yet at ${at}`);
    }
  }

  /**
   * Its leaf may be dated forward with it, which the first heads that hold it give away.
   * @param {import("./item.js").SealedRun} run
   */
  checkRun({ index, body, sealedAt }) {
    checkRunEntry(body, sealedAt);
    const pinnedAt = this.catalog.dates[this.#firstHolding(index)];
    // Another machine's clock dated the heads, so only a gross difference counts.
    const isInOrder = !pinnedAt || secondOf(body.time) <= secondOf(pinnedAt) + DAY_SECONDS || this.#resetsOver(body.time).length > 0;
    demand(isInOrder, `it claims to have run at ${body.time}, but was pinned before that, at ${pinnedAt}`);
  }

  /**
   * The later of the last frozen leaf's sealing and of the catalog's last heads, if they pin this very head.
   * @param {{head: import("./merkle.js").Head, catalogSize: number}} freeze
   * @param {string} lastLeaf
   */
  sealedBy({ head, catalogSize }, lastLeaf) {
    const index = lastPin(this.catalog, catalogSize);
    if (index === undefined) return lastLeaf;
    const [at, pinned] = [this.catalog.pins.get(index)?.at, this.heads.get(index)];
    demand(at !== undefined && pinned !== undefined, `the heads of catalog entry ${index} are withheld`);
    const wasReset = this.#resetsOver(lastLeaf).some((reset) => reset.index < catalogSize);
    return sameHead(head, pinned) && (wasReset || at > lastLeaf) ? at : lastLeaf;
  }
}
