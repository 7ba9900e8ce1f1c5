// Checkpoints: C2SP tlog-checkpoint signed notes.
//
//     tickmark/acme-1f0c9a7be2d4/control/ctl-1
//     2208
//     <root, base64>
//
//     — tickmark/acme-1f0c9a7be2d4 <key hint (4 bytes) and DER signature, base64>

import { fromBase64, toHex } from "./bytes.js";
import { verifySignature } from "./keys.js";
import { aText } from "./shape.js";
import { demand } from "./verdict.js";

/**
 * A well-formed checkpoint. Nothing is known of who signed it until `isSignedBy` says.
 * @typedef {object} Checkpoint
 * @property {string} note The whole text.
 * @property {string} origin
 * @property {import("./merkle.js").Head} head
 * @property {string} signedText
 * @property {import("./bytes.js").Bytes[]} signatures
 * @property {string[]} signers The name on each signature's line.
 */

const NOTE = /^(([^\n]+)\n(0|[1-9]\d*)\n([^\n]+)\n(?:[^\n]+\n)*)\n((?:— [^ \n]* [^ \n]+\n)+)$/;

/** @type {import("./shape.js").Shape<Checkpoint>} */
export const aCheckpoint = (value, where) => {
  const [parts, malformed] = [NOTE.exec(aText(value, where)), `${where} is malformed`];
  demand(parts !== null, malformed);
  const [note, signedText, origin, size, rootText, lines] = parts;
  const root = fromBase64(rootText);
  demand(root !== null && root.length === 32 && Number.isSafeInteger(Number(size)), malformed);
  const words = lines.split("\n").slice(0, -1).map((line) => line.split(" "));
  const signatures = words.map((it) => fromBase64(it[2]));
  demand(signatures.every((signature) => signature !== null), malformed);
  return { note, origin, head: { size: Number(size), root: toHex(root) }, signedText, signatures, signers: words.map((it) => it[1]) };
};

/**
 * Reads a checkpoint that went through an editor, an e-mail or a committee's minutes.
 * @param {string} text
 */
export function readPastedCheckpoint(text) {
  const lines = text.split(/[\r\n]/).map((line) => line.trim()).filter((line) => line !== "");
  const body = lines.filter((line) => !line.startsWith("—"));
  const signatures = lines.filter((line) => line.startsWith("—"));
  return aCheckpoint(`${body.join("\n")}\n\n${signatures.join("\n")}\n`, "the checkpoint");
}

/**
 * @param {Checkpoint} checkpoint
 * @param {import("./keys.js").PublicKey} key
 */
export async function isSignedBy(checkpoint, key) {
  for (const signature of checkpoint.signatures) {
    const hinted = toHex(signature.subarray(0, 4)) === key.fingerprint.slice(0, 8);
    if (hinted && (await verifySignature(key, checkpoint.signedText, signature.subarray(4)))) return true;
  }
  return false;
}
