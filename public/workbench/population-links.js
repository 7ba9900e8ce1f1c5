// What the parts of the population's page share. It mirrors app/src/pages/population/mod.rs.

import { secondOf, timeOfSecond } from "../verifier/time.js";

/** @typedef {import("../verifier/population.js").Population} Population */

export const ROWS = 50;

/** @type {(population: Population, entry: number) => string} */
export const runHref = ({ control_id }, entry) => `/controls/${control_id}/runs/${entry}`;

/** @type {(population: Population) => string} */
export const unfrozenHref = ({ control_id, period }) => `/controls/${control_id}/population?period=${period}`;

/**
 * @param {Population} population
 * @param {string} show
 */
export function listHref(population, show, cursor = 0, anchor = "items") {
  const state = `${show && `&show=${show}`}${cursor > 0 ? `&cursor=${cursor}` : ""}`;
  return `${unfrozenHref(population)}&freeze=${population.freeze}${state}#${anchor}`;
}

/**
 * Its start on the clocks of the control's time zone: `2026-07-01 02:00`.
 * @param {Population} population
 * @param {import("../verifier/item.js").Item} item
 */
export function localStart({ schedule }, item) {
  const [term, second] = [schedule.terms.find((it) => it.definition.index === item.definition), secondOf(item.start)];
  return timeOfSecond(second + (term?.zone.offsetAt(second) ?? 0)).slice(0, 16).replace("T", " ");
}
