// Known answers, given to the verifier in each browser, as it rests on the browser's own cryptography.

import { ECDH } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";

import { expect, test } from "./support/fixtures.js";
import { newKey } from "./unit/operator.js";

const REFERENCE = new URL("../../shared/reference/merkle/", import.meta.url);
const hex = (base64) => Buffer.from(base64 ?? "", "base64").toString("hex");

test.beforeEach(({ company, page }) => page.goto(`${company.url}/sign-in`));

/** Calls one of the verifier's functions in the page, with each list of arguments. */
function answers(page, module, name, calls) {
  const callEach = async (it) => {
    const verifier = await import(`/assets/verifier/${it.module}.js`);
    return Promise.all(it.calls.map((given) => verifier[it.name](...given)));
  };
  return page.evaluate(callEach, { module, name, calls });
}

test("the reference proofs are accepted and refused as marked", { tag: "@firefox" }, async ({ page }) => {
  if (!existsSync(REFERENCE)) {
    console.log("skipped: ../shared/reference/merkle is absent");
    test.skip();
  }
  const head = (size, root) => ({ size, root: hex(root) });
  for (const [file, name, rest] of [
    ["inclusion.jsonl", "verifyInclusionProof", (it) => [head(it.treeSize, it.root), it.leafIdx, hex(it.leafHash)]],
    ["consistency.jsonl", "verifyConsistencyProof", (it) => [head(it.size1, it.root1), head(it.size2, it.root2)]],
  ]) {
    const cases = readFileSync(new URL(file, REFERENCE), "utf8").trim().split("\n").map(JSON.parse);
    const marked = cases.map((it) => !it.wantErr);
    expect(new Set(marked)).toEqual(new Set([true, false]));
    expect(await answers(page, "merkle", name, cases.map((it) => [(it.proof ?? []).map(hex), ...rest(it)])), file).toEqual(marked);
  }
});

test("signatures verify whatever the length of their numbers, and only in their one encoding", { tag: "@firefox" }, async ({ page }) => {
  const [signer, byLength] = [newKey(), new Map()];
  // One signature in 256 starts with a number that is shorter than 32 bytes.
  while (![31, 32, 33].every((length) => byLength.has(length))) {
    const signature = [...signer.sign("text")];
    byLength.set(signature[3], signature);
  }
  const cases = [...byLength.values()].flatMap((signature) => {
    const longer = (...bytes) => [0x30, signature[1] + 1, ...bytes];
    const wrong = [longer(2, signature[3] + 1, 0, ...signature.slice(4)), longer(...signature.slice(2), 0), signature.slice(0, -1), []];
    return [["text", signature, true], ["other", signature, false], ...wrong.map((it) => ["text", it, false])];
  });
  const verifyEach = async ([text, all]) => {
    const { readKey, verifySignature } = await import("/assets/verifier/keys.js");
    const key = await readKey(text);
    return Promise.all(all.map(([message, bytes]) => verifySignature(key, message, Uint8Array.from(bytes))));
  };
  expect(await page.evaluate(verifyEach, [signer.text, cases])).toEqual(cases.map((it) => it[2]));

  // WebCrypto may take the compressed form, which has another fingerprint.
  const point = Buffer.from(signer.text, "base64").subarray(26);
  const prefix = Buffer.from("3039301306072a8648ce3d020106082a8648ce3d030107032200", "hex");
  const compressed = Buffer.concat([prefix, ECDH.convertKey(point, "prime256v1", null, null, "compressed")]);
  await expect(answers(page, "keys", "readKey", [[compressed.toString("base64")]])).rejects.toThrow(/not a P-256 public key/);
});
