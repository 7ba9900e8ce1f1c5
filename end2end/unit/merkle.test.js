import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";

import { verifyConsistencyProof, verifyInclusionProof } from "../../public/verifier/merkle.js";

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
