// Bytes, their spellings, and SHA-256. A digest is always held as 64 lower-case hex digits.

import { Doubt, demand } from "./verdict.js";

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

export const DIGEST_BYTES = 32;
/** Digests that are asked for before any is awaited. */
const AT_ONCE = 1024;

const UTF8_ENCODER = new TextEncoder();
const HEX_PAIRS = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

/**
 * The encoder would replace half a surrogate pair, and so give two texts one digest.
 * @param {string} text
 */
function validText(text) {
  demand(!/\p{Surrogate}/u.test(text), "it is not valid text");
  return text;
}

/** @param {string} text */
export function utf8(text) {
  return UTF8_ENCODER.encode(validText(text));
}

/**
 * Says how many bytes it wrote.
 * @param {string} text
 * @param {Bytes} room Three bytes for each of the text's units are always enough.
 */
export function utf8Into(text, room) {
  const { read, written } = UTF8_ENCODER.encodeInto(validText(text), room);
  if (read !== text.length) throw new RangeError("no room for the text");
  return written;
}

/**
 * Other letters stay, or the Kelvin sign could pass for a k.
 * @param {string} text
 */
export function asciiLower(text) {
  return text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** @param {Bytes} bytes */
export function toHex(bytes) {
  let hex = "";
  for (let at = 0; at < bytes.length; at++) hex += HEX_PAIRS[bytes[at]];
  return hex;
}

/** @param {string} hex */
export function fromHex(hex) {
  demand(hex.length % 2 === 0 && !/[^0-9a-f]/.test(hex), "a digest is malformed");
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

/**
 * The digests of many messages, end to end. WebCrypto copies a message when it is asked, so all can share one buffer.
 * @param {number} count
 * @param {(index: number) => Bytes} message
 */
export async function sha256OfEach(count, message) {
  const [subtle, digests] = [webCrypto(), new Uint8Array(count * DIGEST_BYTES)];
  for (let first = 0; first < count; first += AT_ONCE) {
    const asked = Array.from({ length: Math.min(AT_ONCE, count - first) }, (_, n) => subtle.digest("SHA-256", message(first + n)));
    (await Promise.all(asked)).forEach((digest, n) => digests.set(new Uint8Array(digest), (first + n) * DIGEST_BYTES));
  }
  return digests;
}
