// Whether the rules of a population's sources changed.
//
// A source may check several batches in a slot, each with rules of its own, so its runs are compared in rounds: those of
// one slot or, outside any slot, of one day.

import { roundsIn } from "./derive.js";
import { byCodePoints, isProductionRun } from "./run.js";
import { secondOf } from "./time.js";

/** @typedef {import("./item.js").SealedRun} SealedRun */

/**
 * One source's runs in one round.
 * @typedef {object} Round
 * @property {number} start
 * @property {SealedRun[]} runs
 * @property {Map<string | null, string>} rules Each batch's last.
 * @property {boolean} isBroken A run that broke does not show all its rules.
 */

/** @type {(round: Round, other: Round) => boolean} */
const isWithin = (round, other) => [...round.rules.values()].every((it) => [...other.rules.values()].includes(it));

/**
 * The first run after a source's last, if that source's checks are gone: it was regular, or a new one took its place.
 * @param {Round[]} own
 * @param {Round[][]} sources
 * @param {number[]} all The starts of all rounds.
 */
function afterStop(own, sources, all) {
  const last = own[own.length - 1];
  const later = all.filter((start) => start > last.start);
  const next = sources.flat().filter((round) => round.start === later[0]);
  const wasRegular = own.length > 1 && own.length === all.indexOf(last.start) - all.indexOf(own[0].start) + 1 && later.length > 1;
  const isReplaced = sources.some((rounds) => rounds[0].start > last.start);
  const livesOn = [...last.rules.values()].every((version) => next.some((it) => [...it.rules.values()].includes(version)));
  return next.length > 0 && (wasRegular || isReplaced) && !livesOn ? [Math.min(...next.map((it) => it.runs[0].index))] : [];
}

/**
 * The period's runs that show a change, in the log's order, and the sources that `earlier` has nothing of.
 * @param {import("./caution.js").Derived} population
 * @param {import("./caution.js").Around} around
 */
export function ruleChanges({ runs: ours, schedule, window, ruleSets, provisional }, { earlier, closed, frozenSize }) {
  const counted = [...earlier, ...ours.values()].filter((run) => run.index < frozenSize && isProductionRun(run.body));
  const roundOf = roundsIn(schedule, counted, window.end);
  const runs = counted.filter((run) => ours.has(run.index) || closed === null || secondOf(closed) < roundOf(run));
  // In the order in which they ran, so that catching up on an old slot under new rules is no change of its own.
  runs.sort((a, b) => secondOf(a.body.time) - secondOf(b.body.time) || a.index - b.index);

  const [changed, last] = [/** @type {Set<number>} */ (new Set()), new Map()];
  /** @type {Map<string, Map<number, Round>>} */
  const bySource = new Map();
  for (const run of runs) {
    const [{ source, batch, counts, rules }, start] = [run.body, roundOf(run)];
    const rounds = bySource.get(source) ?? new Map();
    const round = rounds.get(start) ?? { start, runs: [], rules: new Map(), isBroken: false };
    bySource.set(source, rounds.set(start, round));
    round.runs.push(run);
    if (counts.exception > 0 && (ruleSets.get(rules.sha256)?.rules.length ?? 0) < counts.pass + counts.fail + counts.warn + counts.exception) {
      round.isBroken = true;
      continue;
    }
    const lane = JSON.stringify([source, batch]);
    if ((last.get(lane) ?? rules.sha256) !== rules.sha256) changed.add(run.index);
    last.set(lane, rules.sha256);
    round.rules.set(batch, rules.sha256);
  }
  const sources = [...bySource.values()].map((rounds) => [...rounds.values()].sort((a, b) => a.start - b.start));
  const all = [...new Set(sources.flat().map((round) => round.start))].sort((a, b) => a - b);
  for (const rounds of sources) {
    const whole = rounds.filter((round) => !round.isBroken);
    for (const [at, round] of whole.slice(1).entries()) {
      // More batches may follow in a slot that is still open.
      const isSame = isWithin(round, whole[at]) && (isWithin(whole[at], round) || (provisional && round.start === all.at(-1)));
      if (!isSame && !round.runs.some((run) => changed.has(run.index))) changed.add(round.runs[0].index);
    }
    for (const entry of afterStop(rounds, sources, all)) changed.add(entry);
  }
  const uncompared = [...bySource].flatMap(([source, rounds]) => {
    const [earlierRounds, own] = [false, true].map((isOurs) => [...rounds.values()].filter((it) => ours.has(it.runs[0].index) === isOurs));
    const isOurs = own.length > 0 || earlierRounds.some((round) => round.runs.some((run) => ours.has(run.index)));
    return closed !== null && isOurs && earlierRounds.every((round) => round.isBroken) ? [source] : [];
  });
  return { changed: [...changed].filter((entry) => ours.has(entry)).sort((a, b) => a - b), uncompared: uncompared.sort(byCodePoints) };
}
