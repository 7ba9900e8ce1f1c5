// A list of checks, each with its own outcome, and the one verdict that they add up to.

import { asDoubt } from "./verdict.js";

/** @typedef {"verified" | "unpinned" | "failed" | "unchecked"} State */

/**
 * @typedef {object} Step
 * @property {string} id
 * @property {string} question
 * @property {"browser" | "server"} by
 * @property {State} state
 * @property {boolean} reached Whether it was tried at all.
 * @property {boolean} idle It had nothing to check, so it neither earns a tick nor spoils the verdict.
 * @property {boolean} [aside] It concerns the storage and not the evidence, so its outcome stands beside the verdict.
 * @property {string} note What was found, or the reason for doubt.
 * @property {[string, string][]} details Labelled hashes, for those who want to repeat the check.
 */

/** @type {State[]} */
const WORST_FIRST = ["failed", "unchecked", "unpinned", "verified"];

export class Steps {
  /** @type {Step[]} */
  list = [];
  /** @type {(import("./caution.js").Caveats & {control_id: string}) | null} Those of the population that the steps prove, if they prove one. */
  caveats = null;

  /** The worst step's state. No steps prove nothing. */
  get state() {
    return WORST_FIRST.find((state) => this.list.some((step) => step.state === state && !step.aside)) ?? "unchecked";
  }

  /** Whether every step is verified, under a key that is pinned or not. */
  get holds() {
    return this.state === "verified" || this.state === "unpinned";
  }

  /**
   * Adds a step and runs its check, unless an earlier step failed or did not yield what this one needs.
   * @template Needs, Result
   * @param {string} id
   * @param {string} question
   * @param {Needs | undefined} needs
   * @param {(needs: Needs, step: Step) => Result | Promise<Result>} check Verified if it returns.
   * @returns {Promise<Result | undefined>}
   */
  async run(id, question, needs, check) {
    const reached = needs !== undefined && this.state !== "failed";
    /** @type {Step} */
    const step = { id, question, by: "browser", state: "unchecked", reached, idle: false, note: "", details: [] };
    this.list.push(step);
    if (!reached) return undefined;
    try {
      const draft = { ...step, state: /** @type {State} */ ("verified") };
      const result = await check(needs, draft);
      Object.assign(step, draft);
      return result;
    } catch (error) {
      const doubt = asDoubt(error);
      Object.assign(step, { state: doubt.state, note: doubt.message, details: [...doubt.details, ...step.details] });
      return undefined;
    }
  }
}
