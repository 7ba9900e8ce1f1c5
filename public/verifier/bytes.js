// Bytes, their spellings, and SHA-256. A digest is always held as 64 lower-case hex digits.

import { Doubt, demand } from "./verdict.js";

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

const UTF8_ENCODER = new TextEncoder();
const HEX_PAIRS = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

/** @param {string} text */
export function utf8(text) {
  // The encoder would replace half a surrogate pair, and so give two texts one digest.
  demand(!/\p{Surrogate}/u.test(text), "it is not valid text");
  return UTF8_ENCODER.encode(text);
}

/** @param {Bytes} bytes */
export function toHex(bytes) {
  let hex = "";
  for (const byte of bytes) hex += HEX_PAIRS[byte];
  return hex;
}

/** @param {string} hex */
export function fromHex(hex) {
  demand(/^([0-9a-f]{2})*$/.test(hex), "a digest is malformed");
  const bytes = new Uint8Array(hex.length / 2);
  for (let at = 0; at < bytes.length; at++) bytes[at] = parseInt(hex.slice(2 * at, 2 * at + 2), 16);
  return bytes;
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
