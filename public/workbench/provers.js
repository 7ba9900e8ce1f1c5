// Proves every control of an engagement in workers, so that the page stays responsive.
//
// Pages call `examineAll` of portal/provers.js or offline/provers.js, which say where workers and ZIPs come from.

import { notProven } from "../verifier/examined.js";
import { Whole, controlPart, readExport } from "../verifier/export.js";
import { Doubt } from "../verifier/verdict.js";

/** More would only compete for memory. */
const MOST_WORKERS = 6;

/** @typedef {import("../verifier/examined.js").Examined} Examined */
/** @typedef {import("../verifier/bundle.js").Brought} Brought */
/** @typedef {Awaited<ReturnType<typeof import("../verifier/examined.js").examinePart>>} Outcome */
/** @typedef {ReturnType<Whole["end"]>} WholeReport */

/**
 * `onEach` hears of each control once. If a later proof discredits one that it was told was proven, it hears of that one again,
 * and the later word replaces the earlier.
 * @typedef {(jobs: {control: string, zip: Blob | string}[], brought: Brought, onEach: (examined: Examined) => void) => Promise<WholeReport>} ExamineAll
 */

/**
 * @template Zip
 * @typedef {object} Host
 * @property {() => Worker} startWorker It runs prover.js.
 * @property {(zip: Zip) => Blob | Promise<Blob>} load
 * @property {(history: import("../verifier/export.js").History) => void} [remember]
 */

/** A worker that takes one part at a time. */
class Prover {
  /** @type {Promise<unknown>} */
  #busy = Promise.resolve();

  /** @param {Worker} worker */
  constructor(worker) {
    this.worker = worker;
    /** @type {Promise<never>} */
    this.broken = new Promise((_, reject) => {
      worker.onerror = worker.onmessageerror = () => reject(new Doubt("unchecked", "the browser stopped the check; reload the page"));
    });
    this.broken.catch(() => {});
  }

  /**
   * @param {import("../verifier/export.js").Part} part
   * @param {Brought} brought
   * @returns {Promise<Outcome>}
   */
  examine(part, brought) {
    const ask = () =>
      new Promise((resolve) => {
        this.worker.onmessage = ({ data }) => resolve(data);
        this.worker.postMessage({ part, brought });
      });
    return (this.#busy = Promise.race([this.#busy.then(ask), this.broken]));
  }
}

/**
 * @template Zip
 * @param {Host<Zip>} host
 * @param {{control: string, zip: Zip}[]} jobs
 * @param {Brought} brought
 * @param {(examined: Examined) => void} onEach
 */
export async function examineWith(host, jobs, brought, onEach) {
  const [whole, waiting] = [new Whole(brought), jobs.values()];
  /** @type {Map<string, string>} The periods of those that `onEach` last heard were proven. */
  const shown = new Map();

  /** @type {(prover: Prover, job: (typeof jobs)[number]) => Promise<Examined>} */
  const examine = async (prover, { control, zip }) => {
    const opened = await readExport(await host.load(zip));
    whole.takeExport(opened);
    const { examined, history } = await prover.examine(controlPart(opened, control), brought);
    if (!history) return examined;
    await whole.takeHistory(opened, control, history);
    await whole.findings.note("history", "this browser's memory", () => host.remember?.(history));
    return examined;
  };
  const work = async (/** @type {Prover} */ prover) => {
    for (const job of waiting) {
      const examined = await examine(prover, job).catch((error) => notProven(job.control, brought.period ?? "", error));
      const doubts = whole.discredited();
      if (examined.proven) shown.set(job.control, examined.period);
      if (!doubts.has(job.control)) onEach(examined);
      for (const [control, doubt] of doubts) {
        const period = shown.get(control);
        if (period !== undefined && shown.delete(control)) onEach(notProven(control, period, doubt, "history"));
      }
    }
  };
  const provers = Array.from({ length: Math.min(jobs.length, navigator.hardwareConcurrency, MOST_WORKERS) }, () => new Prover(host.startWorker()));
  try {
    // Each has two jobs in hand, so that one is fetched while the other is proven.
    await Promise.all([...provers, ...provers].map(work));
  } finally {
    for (const { worker } of provers) worker.terminate();
  }
  return whole.end(jobs.map((it) => it.control));
}
