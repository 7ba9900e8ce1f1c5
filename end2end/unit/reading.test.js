import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { Script } from "node:vm";

import { fromHex } from "../../public/verifier/bytes.js";
import { isSignedBy, readPastedCheckpoint } from "../../public/verifier/checkpoint.js";
import { readFingerprint, readKey } from "../../public/verifier/keys.js";
import { Operator, newKey } from "./operator.js";

test("a digest and a key's hint have one spelling each", async () => {
  for (const hex of ["0g", "AB", "abc"]) assert.throws(() => fromHex(hex), /malformed/);

  const operator = new Operator();
  const key = await readKey(operator.key.text);
  operator.key.fingerprint = newKey().fingerprint;
  assert.equal(await isSignedBy(readPastedCheckpoint(operator.checkpoints().catalog), key), false);
});

test("a fingerprint is read as people write it, or from the key", async () => {
  const { text, fingerprint } = newKey();
  const pem = `-----BEGIN PUBLIC KEY-----\r\n${text.slice(0, 64)}\r\n${text.slice(64)}\r\n-----END PUBLIC KEY-----`;
  const colons = fingerprint.toUpperCase().match(/../g).join(":");
  for (const typed of [pem, colons, `Fingerprint: ${fingerprint}\n`, `sha256:${fingerprint}`]) {
    assert.equal(await readFingerprint(typed), fingerprint);
  }
  for (const typed of ["", fingerprint.slice(1), `${fingerprint}0`]) assert.equal(await readFingerprint(typed), null);
  await assert.rejects(readFingerprint(pem.replace("MFkw", "MFkx")), /not a P-256 public key/);
});

test("a checkpoint survives an e-mail, and one cut short is refused", async () => {
  const operator = new Operator();
  const note = operator.checkpoints().catalog;
  const mailed = readPastedCheckpoint(`\ufeff\r\n  ${note.replace("\n\n", "\n").replaceAll("\n", " \r\n\r\n\t")}`);
  assert.equal(mailed.note, note);
  assert.equal(await isSignedBy(mailed, await readKey(operator.key.text)), true);
  const wrong = ["", note.split("—")[0], note.replace("\n2\n", "\n02\n"), note.replace("=\n\n", "\n\n")];
  wrong.push(note.replace("\n2\n", `\n${2 ** 53}\n`), note.replace(/\n.{4}(.*=\n\n)/, "\n$1"), `${note.trim()}!`);
  for (const text of wrong) assert.throws(() => readPastedCheckpoint(text), /malformed/);
});

test("the verifier's modules can be joined into one script", () => {
  const folder = new URL("../../public/verifier/", import.meta.url);
  const joined = readdirSync(folder).map((name) => readFileSync(new URL(name, folder), "utf8")).join("\n");
  // In a block, a function declared twice is an error too.
  assert.doesNotThrow(() => new Script(`"use strict"; {${joined.replace(/^import [^;]*;$|^export /gm, "")}}`));
});
