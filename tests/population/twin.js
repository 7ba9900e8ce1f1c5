// Proves each population in a file of JSON lines with the browser's verifier, and compares it with the Rust one's.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { controlLog } from "../../public/verifier/anchor.js";
import { changesOf } from "../../public/verifier/changes.js";
import { readPastedCheckpoint } from "../../public/verifier/checkpoint.js";
import { checkPopulation } from "../../public/verifier/population.js";
import { Steps } from "../../public/verifier/steps.js";
import { checkLog } from "../../public/verifier/trust.js";

const cases = readFileSync(process.argv[2], "utf8").trim().split("\n").map((line) => JSON.parse(line));
for (const { name, population, proof, changes, pasted = [] } of cases) {
  const expected = { ...population, index: undefined };
  const held = pasted.map((text) => ({ checkpoint: readPastedCheckpoint(text), fingerprint: null }));
  const { control_id: control, period, freeze } = expected;
  const steps = new Steps();
  const anchored = await checkLog(steps, Promise.resolve({ reply: proof, trust: { pin: null, held } }), controlLog(control));
  const derived = await checkPopulation(steps, anchored, { control, period, freeze });
  assert.equal(steps.state, "unpinned", `${name}, ${period}: ${steps.list.map((step) => step.note).join("\n")}`);
  for (const [at, item] of expected.items.entries()) assert.deepEqual(derived.items[at], item, `${name}, ${period}: ${item.id}`);
  for (const member in expected) assert.deepEqual(derived[member], expected[member], `${name}, ${period}: ${member}`);
  if (changes) assert.deepEqual(changesOf(derived), changes, `${name}, ${period}: its changes`);
}
console.log(`${cases.length} populations agree`);
