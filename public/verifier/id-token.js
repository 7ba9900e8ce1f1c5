// A provider's ID token as a sign-off keeps it: a JWS in compact form (RFC 7515), and the key that signed it.

import { asciiLower, fromBase64, fromHex, sha256, utf8, webCrypto } from "./bytes.js";
import { aText, anyObject, objectOf, oneOf } from "./shape.js";
import { Doubt, demand } from "./verdict.js";

const LEAST_RSA_BITS = 2048;

/** By the header's `alg`. None rests on a shared secret. */
const TOKEN_ALGORITHMS = new Map([
  ["RS256", { kty: "RSA", name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" }],
  ["PS256", { kty: "RSA", name: "RSA-PSS", hash: "SHA-256", saltLength: 32 }],
  ["ES256", { kty: "EC", name: "ECDSA", hash: "SHA-256", namedCurve: "P-256" }],
]);

/** The claims in which providers say whether they vouch for the address: OpenID's, Entra ID's, and other spellings. */
const VOUCHING_CLAIMS = ["email_verified", "xms_edov", "verified_email", "emailVerified"];

/** Google calls a private account's address verified too. It answers only for Gmail, and for a Workspace, named in `hd`. */
const GOOGLE = "https://accounts.google.com";

/** @type {(flag: unknown) => boolean} */
const isYes = (flag) => (typeof flag === "string" ? /^(true|1)$/i.test(flag) : flag === true || flag === 1);

// Their members are in the order in which RFC 7638 hashes them.
const anRsaKey = objectOf({ e: aText, kty: oneOf("RSA"), n: aText });
const aCurveKey = objectOf({ crv: aText, kty: oneOf("EC"), x: aText, y: aText });

/** @typedef {ReturnType<typeof anRsaKey> | ReturnType<typeof aCurveKey>} ProviderKey */

/** @type {import("./shape.js").Shape<ProviderKey>} */
export const aProviderKey = (value, where) => (anyObject(value, where).kty === "RSA" ? anRsaKey : aCurveKey)(value, where);

/** @param {string} text */
function fromBase64Url(text) {
  const padded = text.replaceAll("-", "+").replaceAll("_", "/").padEnd(Math.ceil(text.length / 4) * 4, "=");
  const bytes = /^[\w-]*$/.test(text) ? fromBase64(padded) : null;
  demand(bytes !== null, "the ID token or its key is malformed");
  return bytes;
}

/** @param {Uint8Array} bytes */
function toBase64Url(bytes) {
  return btoa(String.fromCharCode(...bytes)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/**
 * RFC 7638, with SHA-256.
 * @param {ProviderKey} key
 */
export async function thumbprintOf(key) {
  return toBase64Url(fromHex(await sha256(JSON.stringify(aProviderKey(key, "the provider's key")))));
}

/**
 * Reads thumbprints, a JWK or a JWKS into thumbprints.
 * @param {string} text
 */
export async function readThumbprints(text) {
  const words = text.trim().split(/\s+/);
  if (words.every((word) => /^[\w-]{43}$/.test(word))) return words;
  try {
    const set = JSON.parse(text.trim());
    const keys = (set.keys ?? [set]).filter((/** @type {any} */ key) => key.kty === "RSA" || key.kty === "EC");
    if (keys.length > 0) return /** @type {string[]} */ (await Promise.all(keys.map(thumbprintOf)));
  } catch {
    // It is refused below.
  }
  throw new Doubt("unchecked", "this is no provider's key; give its RFC 7638 thumbprint (43 characters), or the provider's JWKS");
}

/** @param {string} part */
function tokenJson(part) {
  const text = new TextDecoder().decode(fromBase64Url(part));
  try {
    return anyObject(JSON.parse(text), "");
  } catch {
    throw new Doubt("failed", "the ID token is malformed");
  }
}

/**
 * @param {ProviderKey} key
 * @param {string[]} parts
 */
async function isSignedWith(key, [header, payload, signature]) {
  const { alg, crit } = tokenJson(header);
  const [algorithm, subtle] = [TOKEN_ALGORITHMS.get(/** @type {string} */ (alg)), webCrypto()];
  if (algorithm?.kty !== key.kty || crit !== undefined) return false;
  // Some providers write the modulus with a sign byte.
  const unsigned = (/** @type {Uint8Array} */ bytes) => toBase64Url(bytes.subarray(bytes.findIndex(Boolean)));
  const jwk = key.kty === "RSA" ? { ...key, n: unsigned(fromBase64Url(key.n)) } : key;
  const imported = await subtle.importKey("jwk", jwk, algorithm, false, ["verify"]).catch(() => null);
  const bits = /** @type {RsaKeyAlgorithm | undefined} */ (imported?.algorithm)?.modulusLength ?? LEAST_RSA_BITS;
  if (!imported || bits < LEAST_RSA_BITS) return false;
  return subtle.verify(algorithm, imported, fromBase64Url(signature), utf8(`${header}.${payload}`));
}

/**
 * The claims of a token that this key signed. Whose key it is, is the caller's to check.
 * @param {string} token
 * @param {ProviderKey} key
 */
export async function openIdToken(token, key) {
  const parts = token.split(".");
  demand(parts.length === 3 && (await isSignedWith(key, parts)), "the ID token is not signed by the key that is sealed with it");
  const claims = tokenJson(parts[1]);
  const { iss, sub, email, nonce } = objectOf({ iss: aText, sub: aText, email: aText, nonce: aText })(claims, "the ID token");
  const { iat, auth_time } = claims;
  demand(VOUCHING_CLAIMS.every((name) => isYes(claims[name] ?? true)), "the provider has not confirmed the e-mail address");
  demand(typeof iat === "number", "the ID token has no iat");
  const authTime = typeof auth_time === "number" ? Math.trunc(auth_time) : null;
  const isPrivate = iss === GOOGLE && typeof claims.hd !== "string" && !/@(gmail|googlemail)\.com$/.test(asciiLower(email));
  const isConfirmed = VOUCHING_CLAIMS.some((name) => isYes(claims[name])) && !isPrivate;
  return { issuer: iss, subject: sub, email: asciiLower(email), isConfirmed, nonce, issuedAt: Math.trunc(iat), authTime };
}
