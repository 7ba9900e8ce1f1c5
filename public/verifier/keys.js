// ECDSA P-256 public keys. A key's text is the base64 of its DER SubjectPublicKeyInfo.

import { fromBase64, sha256, toHex, utf8, webCrypto } from "./bytes.js";
import { Doubt, demand } from "./verdict.js";

/** What the DER form of every uncompressed P-256 key starts with. */
const P256_PREFIX = "3059301306072a8648ce3d020106082a8648ce3d03010703420004";
const ECDSA = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/**
 * @typedef {object} PublicKey
 * @property {string} text
 * @property {string} fingerprint What an auditor pins: the SHA-256 of the DER form.
 * @property {CryptoKey} imported
 */

/**
 * @param {string} text
 * @returns {Promise<PublicKey>}
 */
export async function readKey(text) {
  const [der, reason] = [fromBase64(text), "this is not a P-256 public key"];
  demand(der !== null && der.length === 91 && toHex(der).startsWith(P256_PREFIX), reason);
  const imported = await webCrypto()
    .importKey("spki", der, ECDSA, false, ["verify"])
    .catch((error) => Promise.reject(error.name === "DataError" ? new Doubt("failed", reason) : error));
  return { text, fingerprint: await sha256(der), imported };
}

/**
 * The fingerprint that a person typed, or that of the PEM which they pasted; `null` if it is neither.
 * @param {string} text
 */
export async function readFingerprint(text) {
  const pem = /-----BEGIN PUBLIC KEY-----([^-]*)-----END PUBLIC KEY-----/.exec(text);
  if (pem) return (await readKey(pem[1].replace(/\s/g, ""))).fingerprint;
  const digits = text.replace(/^\s*(fingerprint|sha-?256)\s*:/i, "").replace(/[\s:-]/g, "");
  return /^[0-9a-f]{64}$/i.test(digits) ? digits.toLowerCase() : null;
}

/**
 * WebCrypto wants r ‖ s, 32 bytes each, where DER has SEQUENCE { INTEGER r, INTEGER s }.
 * @param {import("./bytes.js").Bytes} der
 */
function rawSignature(der) {
  if (der[0] !== 0x30 || der[1] !== der.length - 2) return null;
  const raw = new Uint8Array(64);
  let at = 2;
  for (const end of [32, 64]) {
    const integer = der.subarray(at + 2, at + 2 + der[at + 1]);
    const digits = integer[0] === 0 ? integer.subarray(1) : integer;
    // A leading zero is there if, and only if, the number would otherwise read as negative.
    const minimal = (integer[0] === 0) === digits[0] >= 0x80;
    if (der[at] !== 0x02 || !minimal || digits.length > 32) return null;
    raw.set(digits, end - digits.length);
    at += 2 + der[at + 1];
  }
  return at === der.length ? raw : null;
}

/**
 * @param {PublicKey} key
 * @param {string} message
 * @param {import("./bytes.js").Bytes | null} derSignature
 */
export async function verifySignature(key, message, derSignature) {
  const signature = derSignature && rawSignature(derSignature);
  return signature !== null && webCrypto().verify(ECDSA, key.imported, signature, utf8(message));
}
