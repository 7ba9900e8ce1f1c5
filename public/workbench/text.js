// Numbers and users' text, as people read them. It mirrors app/src/text.rs.

/**
 * Shows, as `\u{…}`, each character that could move a cursor or reorder the text around it.
 * @param {string} text
 */
export function plainText(text) {
  const unsafe = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
  return text.replace(unsafe, (char) => `\\u{${char.charCodeAt(0).toString(16)}}`);
}

/**
 * `2,208`.
 * @param {number | string} digits
 */
export function number(digits) {
  return String(digits).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * A reason as a sentence. An e-mail address keeps its case.
 * @param {string} words
 */
export function sentence(words) {
  const first = /^[^ ]*@/.test(words) ? words.charAt(0) : words.charAt(0).toUpperCase();
  return plainText(`${first}${words.slice(1).replace(/\.$/, "")}.`);
}

/**
 * `2026-09-15 06:00:00 UTC`.
 * @param {string} time
 */
export function utc(time) {
  return time.replace("T", " ").replace("Z", " UTC");
}

/** @type {(population: {sealed_by: string, provisional: boolean}) => string} */
export const sealedBy = ({ sealed_by, provisional }) => `${utc(sealed_by)}${provisional ? " (provisional)" : ""}`;

/**
 * `7 passed, 1 failed`.
 * @param {import("../verifier/run.js").Run["counts"]} counts
 */
export function tally({ pass, fail, warn, exception }) {
  const parts = Object.entries({ passed: pass, failed: fail, warned: warn, "gave no result": exception });
  return parts.filter(([, n]) => n > 0).map(([what, n]) => `${number(n)} ${what}`).join(", ");
}

/**
 * A parsed value as RFC 8785 writes it. It is only shown, never hashed.
 * @param {unknown} value
 * @returns {string}
 */
export function asStored(value) {
  if (Array.isArray(value)) return `[${value.map(asStored).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  return `{${sortedMembers(value).map(([name, it]) => `${JSON.stringify(name)}:${asStored(it)}`).join(",")}}`;
}

/**
 * In UTF-16 order.
 * @param {object} value
 */
export function sortedMembers(value) {
  return Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
}
