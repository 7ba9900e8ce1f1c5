import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";

import { isPrefixOf, leafHashes, rootOf } from "../../public/verifier/merkle.js";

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
