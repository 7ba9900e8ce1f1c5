// A witness's key and its line under a checkpoint: C2SP signed-note and tlog-cosignature.
//
//     key      witness.example+<key id, hex>+<base64 of the type and the Ed25519 key>
//     line     — witness.example <base64 of the key id (4 bytes), the time (8) and the signature (64)>
//     signed   "cosignature/v1\ntime <seconds>\n" and the checkpoint's text

import { fromBase64, fromHex, sha256, toHex, utf8, webCrypto } from "./bytes.js";
import { LAST_SECOND } from "./time.js";
import { Doubt, demand } from "./verdict.js";

export const LOG_KEY = 1;
const WITNESS_KEY = 4;
const [ID_END, TIME_END, LINE_END] = [4, 12, 76];

/** @typedef {{text: string, name: string, id: string, type: number, publicKey: string}} VerifierKey `id` and `publicKey` are in hex. */

/** @type {Map<string, Promise<CryptoKey | null>>} */
const IMPORTED = new Map();

/**
 * @param {string} text
 * @returns {Promise<VerifierKey>}
 */
export async function readVerifierKey(text) {
  const [, name, id, encoded] = /^([^+\s\p{Cc}]+)\+([0-9a-fA-F]{8})\+(\S+)$/u.exec(text) ?? [];
  const bytes = name ? fromBase64(encoded) : null;
  if (!bytes) throw new Doubt("unchecked", `“${text.slice(0, 120)}” is not a whole key of the form NAME+ID+KEY; copy it again, on one line`);
  const type = bytes[0];
  if (type !== LOG_KEY && type !== WITNESS_KEY) throw new Doubt("unchecked", `the key of ${name} is of the unknown type ${type}; ask for its Ed25519 cosignature key`);
  if (bytes.length !== 33 || !(await sha256(name, "\n", bytes)).startsWith(id.toLowerCase())) {
    throw new Doubt("unchecked", `the id in the key of ${name} does not fit its name and key, so it is miscopied; copy it again`);
  }
  return { text: `${name}+${id.toLowerCase()}+${encoded}`, name, id: id.toLowerCase(), type, publicKey: toHex(bytes.subarray(1)) };
}

/**
 * `null` for bytes that are no key, under which nothing is valid.
 * @param {VerifierKey} witness
 */
function importedKey({ publicKey }) {
  const old = () => new Doubt("unchecked", "this browser cannot check a witness's signature (Ed25519); use Chrome or Edge 137, Firefox 129, Safari 17 or a later one");
  const key = IMPORTED.get(publicKey) ?? webCrypto().importKey("raw", fromHex(publicKey), "Ed25519", false, ["verify"]).catch((error) => (error.name === "DataError" ? null : Promise.reject(old())));
  IMPORTED.set(publicKey, key);
  return key;
}

/**
 * When this witness cosigned the checkpoint, in seconds; `null` if it did not. It fails if a line in its name is bad.
 * @param {import("./checkpoint.js").Checkpoint} checkpoint
 * @param {VerifierKey} witness
 */
export async function cosignedAt({ signedText, signers, signatures }, witness) {
  const [times, invalid] = [/** @type {number[]} */ ([]), `the cosignature of ${witness.name} is not valid`];
  for (const line of signatures.filter((it, at) => signers[at] === witness.name && toHex(it.subarray(0, ID_END)) === witness.id)) {
    demand(line.length === LINE_END, invalid);
    const [time, key] = [BigInt(`0x${toHex(line.subarray(ID_END, TIME_END))}`), await importedKey(witness)];
    const message = utf8(`cosignature/v1\ntime ${time}\n${signedText}`);
    demand(time <= LAST_SECOND && key !== null && (await webCrypto().verify("Ed25519", key, line.subarray(TIME_END), message)), invalid);
    times.push(Number(time));
  }
  return times.length > 0 ? Math.min(...times) : null;
}
