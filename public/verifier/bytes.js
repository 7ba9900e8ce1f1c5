// Bytes, their spellings, and SHA-256. A digest is always held as 64 lower-case hex digits.

import { Doubt, demand } from "./verdict.js";

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

/** @param {string} text */
export function utf8(text) {
  // The encoder would replace half a surrogate pair, and so give two texts one digest.
  demand(!/\p{Surrogate}/u.test(text), "it is not valid text");
  return new TextEncoder().encode(text);
}

/** @param {Bytes} bytes */
export function toHex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {string} hex */
export function fromHex(hex) {
  demand(/^([0-9a-f]{2})*$/.test(hex), "a digest is malformed");
  return Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

/**
 * `null` unless the text is base64 in its one padded spelling.
 * @param {string} text
 */
export function fromBase64(text) {
  try {
    const binary = atob(text);
    return btoa(binary) === text ? Uint8Array.from(binary, (char) => char.charCodeAt(0)) : null;
  } catch {
    return null;
  }
}

export function webCrypto() {
  if (typeof crypto === "undefined" || !crypto.subtle) {
    throw new Doubt("unchecked", "this browser offers no cryptography here; open the portal through https");
  }
  return crypto.subtle;
}

/**
 * The digest of the parts joined with nothing between them. Text counts as its UTF-8 bytes.
 * @param {...(string | Bytes)} parts
 */
export async function sha256(...parts) {
  const chunks = parts.map((part) => (typeof part === "string" ? utf8(part) : part));
  const joined = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let at = 0;
  for (const chunk of chunks) {
    joined.set(chunk, at);
    at += chunk.length;
  }
  return toHex(new Uint8Array(await webCrypto().digest("SHA-256", joined)));
}
