// Bytes, their spellings, and SHA-256. A digest is always held as 64 lower-case hex digits.

import { Doubt, demand } from "./verdict.js";

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

export const DIGEST_BYTES = 32;
/** Digests that are asked for before any is awaited. */
const AT_ONCE = 1024;

const UTF8_ENCODER = new TextEncoder();
const HEX_CODES = [..."0123456789abcdef"].map((digit) => digit.charCodeAt(0));
/** Allocating a message costs more than hashing it. WebCrypto copies one when it is asked, so all that fit share this. */
const MESSAGE = new Uint8Array(2 ** 16);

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
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** @param {Bytes} bytes A digest or a key, and nothing long. */
export function toHex(bytes) {
  const codes = new Array(2 * bytes.length);
  for (let at = 0; at < bytes.length; at++) {
    codes[2 * at] = HEX_CODES[bytes[at] >> 4];
    codes[2 * at + 1] = HEX_CODES[bytes[at] & 15];
  }
  return String.fromCharCode(...codes);
}

/** @type {(code: number) => number} */
const digitOf = (code) => (code < HEX_CODES[10] ? code - HEX_CODES[0] : code - HEX_CODES[10] + 10);

/** @param {string} hex */
export function fromHex(hex) {
  demand(hex.length % 2 === 0 && !/[^0-9a-f]/.test(hex), "a digest is malformed");
  const bytes = new Uint8Array(hex.length / 2);
  for (let at = 0; at < bytes.length; at++) bytes[at] = 16 * digitOf(hex.charCodeAt(2 * at)) + digitOf(hex.charCodeAt(2 * at + 1));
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

const SUBTLE = typeof crypto === "undefined" ? undefined : crypto.subtle;

export function webCrypto() {
  if (!SUBTLE) throw new Doubt("unchecked", "this browser offers no cryptography here; open the portal through https");
  return SUBTLE;
}

/**
 * The digest of the parts joined with nothing between them. Text counts as its UTF-8 bytes.
 * @param {(string | Bytes)[]} parts
 */
export function digestOf(parts) {
  const most = parts.reduce((length, part) => length + (typeof part === "string" ? 3 : 1) * part.length, 0);
  const chunks = most <= MESSAGE.length ? parts : parts.map((part) => (typeof part === "string" ? utf8(part) : part));
  const joined = chunks === parts ? MESSAGE : new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let at = 0;
  for (const chunk of chunks) {
    if (typeof chunk !== "string") joined.set(chunk, at);
    at += typeof chunk === "string" ? utf8Into(chunk, joined.subarray(at)) : chunk.length;
  }
  return webCrypto().digest("SHA-256", joined.subarray(0, at));
}

/**
 * `digestOf`, in hex.
 * @param {...(string | Bytes)} parts
 */
export async function sha256(...parts) {
  return toHex(new Uint8Array(await digestOf(parts)));
}

/**
 * The digests of many messages, end to end. They too can share one buffer.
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
