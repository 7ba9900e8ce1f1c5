import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";

import { isPrefixOf, leafHashes, rootOf, verifyConsistencyProof, verifyInclusionProof } from "../../public/verifier/merkle.js";

const folder = new URL("../../../shared/reference/merkle/", import.meta.url);
const skip = !existsSync(folder) && process.env.CI !== "true" && "../shared/reference/merkle is absent";

const cases = (name) => readFileSync(new URL(name, folder), "utf8").trim().split("\n").map(JSON.parse);
const hex = (base64) => Buffer.from(base64 ?? "", "base64").toString("hex");

test("the reference inclusion proofs are accepted and refused as marked", { skip }, async () => {
  const all = cases("inclusion.jsonl");
  assert.ok(all.some((it) => it.wantErr) && all.some((it) => !it.wantErr));
  for (const it of all) {
    const head = { size: it.treeSize, root: hex(it.root) };
    const accepted = await verifyInclusionProof((it.proof ?? []).map(hex), head, it.leafIdx, hex(it.leafHash));
    assert.equal(accepted, !it.wantErr, JSON.stringify(it));
  }
});

test("the reference consistency proofs are accepted and refused as marked", { skip }, async () => {
  const all = cases("consistency.jsonl");
  assert.ok(all.some((it) => it.wantErr) && all.some((it) => !it.wantErr));
  for (const it of all) {
    const older = { size: it.size1, root: hex(it.root1) };
    const newer = { size: it.size2, root: hex(it.root2) };
    const accepted = await verifyConsistencyProof((it.proof ?? []).map(hex), older, newer);
    assert.equal(accepted, !it.wantErr, JSON.stringify(it));
  }
});

test("every earlier root is the one that RFC 6962 defines", async () => {
  const digest = (...parts) => createHash("sha256").update(Buffer.concat(parts.map((it) => Buffer.from(it)))).digest();
  const defined = (hashes) => {
    if (hashes.length <= 1) return hashes[0] ?? digest();
    const split = 2 ** Math.floor(Math.log2(hashes.length - 1));
    return digest([1], defined(hashes.slice(0, split)), defined(hashes.slice(split)));
  };
  const leaves = Array.from({ length: 2100 }, (_, n) => "車😀".repeat(n % 7) + "x".repeat(n % 3));
  const [ours, theirs] = [await leafHashes(leaves), leaves.map((leaf) => digest([0], leaf))];
  assert.deepEqual(ours, theirs.map((it) => it.toString("hex")));
  for (const size of [...Array(18).keys(), 1023, 1024, 1025, 2048, 2099, 2100]) {
    const root = defined(theirs.slice(0, size)).toString("hex");
    assert.deepEqual([await rootOf(ours, size), await rootOf(ours.slice(0, size))], [root, root], `${size}`);
    assert.equal(await isPrefixOf({ size: size + 1, root }, ours), false);
  }
  await assert.rejects(leafHashes(["a", "\ud800"]), /not valid text/);
  await assert.rejects(rootOf([ours[0] + "00", ours[1].slice(2)]), /malformed/);
});
