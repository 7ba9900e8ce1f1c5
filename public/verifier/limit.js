// The one-sided upper limit of a deviation rate, in percent. It takes the steps of crates/evidence/src/statistics.rs.

/** A probability that equals the risk meets it, however either was rounded. */
const RISK_TIE = 1 + 1e-12;
/** Terms this far below the largest change no sum. */
const NEGLIGIBLE_TERM = 1e-22;

/** @param {number} confidence */
function riskOf(confidence) {
  return (Math.round((100 - confidence) * 1e10) / 1e12) * RISK_TIE;
}

/**
 * P(X ≤ k) for X from `least` to `most`. Terms are weighed against the one near the mode.
 * @param {number} k
 * @param {[least: number, mode: number, most: number]} range
 * @param {(x: number) => number} step P(x + 1) / P(x).
 */
function chanceOfAtMost(k, [least, near, most], step) {
  const mode = Math.min(Math.max(Math.floor(near), least), most);
  let [below, all] = [mode <= k ? 1 : 0, 1];
  for (let x = mode, weight = 1; x > least && weight > NEGLIGIBLE_TERM; all += weight) {
    weight /= step(--x);
    if (x <= k) below += weight;
  }
  for (let x = mode, weight = 1; x < most && weight > NEGLIGIBLE_TERM; all += weight) {
    weight *= step(x++);
    if (x <= k) below += weight;
  }
  return below / all;
}

/**
 * @param {number} k
 * @param {number} n
 * @param {number} odds p / (1 − p).
 */
function binomialChance(k, n, odds) {
  return chanceOfAtMost(k, [0, ((n + 1) * odds) / (1 + odds), n], (x) => ((n - x) / (x + 1)) * odds);
}

/**
 * The smallest whole number above 0 for which `holds`, which is taken to hold for `enough`.
 * @param {number} enough
 * @param {(n: number) => boolean} holds
 */
function smallestThat(enough, holds) {
  for (let tooLow = 0; enough - tooLow > 1; ) {
    const middle = Math.floor((tooLow + enough) / 2);
    if (holds(middle)) enough = middle;
    else tooLow = middle;
  }
  return enough;
}

/**
 * The smallest multiple of 0.1% at which P(X ≤ deviations) ≤ 1 − confidence, by the exact binomial.
 * @param {number} confidence
 * @param {number} size
 * @param {number} deviations
 */
export function upperLimit(confidence, size, deviations) {
  return smallestThat(1000, (rate) => binomialChance(deviations, size, rate / (1000 - rate)) <= riskOf(confidence)) / 10;
}

/**
 * The most items of a population of `all` that can deviate, at this confidence, by the hypergeometric distribution.
 * @param {number} confidence
 * @param {number} size
 * @param {number} deviations
 * @param {number} all
 */
export function finiteLimit(confidence, size, deviations, all) {
  /** @param {number} bad */
  const isRuledOut = (bad) => {
    const step = (/** @type {number} */ x) => ((bad - x) * (size - x)) / ((x + 1) * (all - bad - size + x + 1));
    const mode = ((size + 1) * (bad + 1)) / (all + 2);
    return chanceOfAtMost(deviations, [Math.max(0, size + bad - all), mode, Math.min(size, bad)], step) <= riskOf(confidence);
  };
  return smallestThat(all + 1, isRuledOut) - 1;
}

/**
 * Whether the sample shows a rate within the tolerable one, by the exact binomial.
 * @param {{confidence: number, tolerable: number}} objective
 * @param {number} size
 * @param {number} deviations
 */
export function isWithinTolerable({ confidence, tolerable }, size, deviations) {
  return binomialChance(deviations, size, tolerable / (100 - tolerable)) <= riskOf(confidence);
}
