// Reading JSON that nobody vouches for. A shape returns the value if it is of the right type, and fails otherwise.
// Members that a shape does not name are dropped, so later releases can add some.

import { Doubt, demand } from "./verdict.js";

/**
 * @template T
 * @typedef {(value: unknown, where: string) => T} Shape
 */

/**
 * @template T
 * @param {(value: any) => boolean} fits
 * @returns {Shape<T>}
 */
function shapeOf(fits) {
  return (value, where) => {
    if (fits(value) !== true) throw new Doubt("failed", `${where} is ${value === undefined ? "missing" : "malformed"}`);
    return /** @type {T} */ (value);
  };
}

/** @type {(pattern: RegExp) => Shape<string>} */
export const matching = (pattern) => shapeOf((value) => typeof value === "string" && pattern.test(value));

/** @type {Shape<string>} */
export const aText = shapeOf((value) => typeof value === "string");

/** @type {Shape<boolean>} */
export const aFlag = shapeOf((value) => typeof value === "boolean");

/** @type {Shape<number>} */
export const aCount = shapeOf((value) => Number.isSafeInteger(value) && value >= 0);

/** @returns {value is Record<string, unknown>} */
export const hasMembers = (/** @type {unknown} */ value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @type {Shape<Record<string, unknown>>} */
export const anyObject = shapeOf(hasMembers);

/** @type {(value: unknown) => string | null} */
export const textOrNull = (value) => (typeof value === "string" ? value : null);

/** @type {Shape<unknown[]>} */
const anyList = shapeOf(Array.isArray);

export const aDigest = matching(/^[0-9a-f]{64}$/);

/** A control's or a CDE's id. */
export const anId = matching(/^[A-Z0-9]([A-Z0-9._-]{0,98}[A-Z0-9])?$/);

/**
 * A time has one spelling, `2026-07-01T00:00:00Z`, so text order is time order.
 * @type {Shape<string>}
 */
export const aTime = shapeOf(
  (value) =>
    typeof value === "string" &&
    /^(19[7-9]|[2-8]\d\d)\d-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])T([01]\d|2[0-3]):[0-5]\d:[0-5]\dZ$/.test(value) &&
    // Asking Date is slow, and every month has 28 days.
    (value.slice(8, 10) <= "28" || new Date(value).toJSON() === value.replace("Z", ".000Z")),
);

/** @type {<const T extends string>(...choices: T[]) => Shape<T>} */
export const oneOf = (...choices) => shapeOf((value) => choices.includes(value));

/**
 * The member must be there, and may be `null`.
 * @type {<T>(shape: Shape<T>) => Shape<T | null>}
 */
export const orNull = (shape) => (value, where) => (value === null ? null : shape(value, where));

/**
 * An absent member reads as `null`.
 * @type {<T>(shape: Shape<T>) => Shape<T | null>}
 */
export const optional = (shape) => (value, where) => orNull(shape)(value ?? null, where);

/** @type {<T>(shape: Shape<T>) => Shape<T[]>} */
export const listOf = (shape) => (value, where) =>
  anyList(value, where).map((item, index) => shape(item, `${where}[${index}]`));

/**
 * An object whose members are named by whole numbers.
 * @type {<T>(shape: Shape<T>) => Shape<Map<number, T>>}
 */
export const byNumber = (shape) => (value, where) =>
  new Map(
    Object.entries(anyObject(value, where)).map(([name, item]) => [
      Number(matching(/^(0|[1-9]\d{0,14})$/)(name, where)),
      shape(item, `${where}[${name}]`),
    ]),
  );

/**
 * @template {Record<string, Shape<unknown>>} S
 * @param {S} members
 * @returns {Shape<{[Name in keyof S]: ReturnType<S[Name]>}>}
 */
export function objectOf(members) {
  const shapes = Object.entries(members);
  return (value, where) => {
    const [given, read] = [anyObject(value, where), /** @type {any} */ ({})];
    for (const [name, shape] of shapes) read[name] = shape(given[name], `${where}.${name}`);
    return read;
  };
}

/**
 * Parses sealed text. A member that is named twice fails, because two readers could each take another.
 * @template T
 * @param {string} text
 * @param {Shape<T>} shape
 * @param {string} where
 */
export function readJson(text, shape, where) {
  let value;
  try {
    value = JSON.parse(text);
  } catch {
    throw new Doubt("failed", `${where} is malformed`);
  }
  /** @type {(json: string) => number} */
  const colons = (json) => json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, "").split(":").length;
  const again = JSON.stringify(value);
  demand(again === text || colons(text) === colons(again), `${where} names a member twice`);
  return shape(value, where);
}
