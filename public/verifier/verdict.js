// The three ways in which a check ends: verified, failed, or could not be checked.

/** Thrown by a check that does not end in "verified". */
export class Doubt extends Error {
  /**
   * @param {"failed" | "unchecked"} state "failed": it is not what was sealed. "unchecked": nothing is known.
   * @param {string} reason
   * @param {[string, string][]} details Labelled hashes that bear it out.
   */
  constructor(state, reason, details = []) {
    super(reason);
    this.state = state;
    this.details = details;
  }
}

/**
 * Fails with the reason unless the condition is exactly `true`, so that a forgotten `await` cannot pass.
 * @param {boolean} condition
 * @param {string} reason
 * @param {[string, string][]} [details]
 * @returns {asserts condition}
 */
export function demand(condition, reason, details) {
  if (condition !== true) throw new Doubt("failed", reason, details);
}

/**
 * Anything thrown, as a doubt. A fault of this program or of the browser says nothing about the evidence.
 * @param {unknown} error
 */
export function asDoubt(error) {
  return error instanceof Doubt ? error : new Doubt("unchecked", `the check itself broke down (${error})`);
}

/** @type {(subject: string, error: unknown) => Doubt} */
function doubtAbout(subject, error) {
  const { state, message, details } = asDoubt(error);
  return new Doubt(state, `${subject}: ${message}`, details);
}

/**
 * Runs a check, and says what its doubt is about: "entry 7: …".
 * @template T
 * @param {string} subject
 * @param {() => T | Promise<T>} check
 * @returns {Promise<T>}
 */
export async function about(subject, check) {
  try {
    return await check();
  } catch (error) {
    throw doubtAbout(subject, error);
  }
}

/**
 * The same for a check of each of many, which does not wait. It stops at the first doubt.
 * @template T, Result
 * @param {T[]} all
 * @param {(one: T, index: number) => string} subjectOf
 * @param {(one: T) => Result} check
 */
export function aboutEach(all, subjectOf, check) {
  return all.map((one, index) => {
    try {
      return check(one);
    } catch (error) {
      throw doubtAbout(subjectOf(one, index), error);
    }
  });
}
