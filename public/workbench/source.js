// The one way in which the workbench reaches evidence. The portal puts its API behind it.

import { controlLog } from "../verifier/anchor.js";
import { checkPopulation } from "../verifier/population.js";
import { checkLog } from "../verifier/trust.js";

/** @typedef {{control: string, period: string, freeze: string}} Frozen Names one population. */
/** @typedef {import("../verifier/population.js").Population} Population */
/** @typedef {import("../verifier/worksheet.js").WorksheetRow} WorksheetRow */
/** @typedef {{log: Pick<import("../verifier/anchor.js").AnchoredLog, "checkpoint" | "catalog">, extended?: import("../verifier/history.js").Held[]}} Proven */

/**
 * Nothing that it gives is believed: it is material for the verifier. Any method may throw a `Doubt`.
 * @typedef {object} Source
 * @property {(subject: Frozen) => Promise<{reply: unknown, trust: import("../verifier/trust.js").Trust}>} population
 *   Its proof, and the key and checkpoints that the reader held before it was asked for.
 * @property {(id: string) => Promise<{text: string, objectsOf: import("../verifier/worksheet.js").ObjectsOf, altered: string[]}>} sample
 *   Its parameters, its runs' objects, and the items of which the source admits that a file is altered.
 * @property {(log: Proven["log"], extended: import("../verifier/history.js").Held[]) => void} remember
 *   Keeps a proven log's checkpoints in place of those that they extend.
 * @property {(sample: import("../verifier/draw.js").Sample) => Ticks} ticks
 * @property {Links} links
 */

/**
 * Keeps her ticks beyond the page.
 * @typedef {{get: (row: WorksheetRow) => boolean, set: (row: WorksheetRow, isTicked: boolean) => void}} Ticks
 */

/**
 * Where the views lead.
 * @typedef {object} Links
 * @property {string} trust Where she pins a key and gives a checkpoint.
 * @property {(population: {control_id: string}, entry: number) => string} run
 * @property {(evidenceId: string) => string} record
 * @property {(population: {control_id: string}, entry: number) => string} attachment That of a follow-up.
 * @property {(population: Population, show: string, cursor?: number, anchor?: string) => string} list
 *   The rows of one filter, after the first `cursor`.
 * @property {(population: {control_id: string, period: string}) => string} unfrozen The same period, as it is sealed today.
 */

/**
 * @param {import("../verifier/steps.js").Steps} steps
 * @param {Source} source
 * @param {Frozen} subject
 */
export async function provePopulation(steps, source, subject) {
  const anchored = await checkLog(steps, source.population(subject), controlLog(subject.control));
  const population = await checkPopulation(steps, anchored, subject);
  await rememberProven(steps, source, anchored);
  return population;
}

/**
 * Keeps the checkpoints, if every step holds. That they cannot be kept is a step of its own.
 * @param {import("../verifier/steps.js").Steps} steps
 * @param {Source} source
 * @param {Proven | undefined} proven
 */
export async function rememberProven(steps, source, proven) {
  try {
    if (proven?.extended && steps.holds) source.remember(proven.log, proven.extended);
  } catch (error) {
    await steps.run("memory", "Is today's checkpoint remembered?", error, () => Promise.reject(error));
  }
}
