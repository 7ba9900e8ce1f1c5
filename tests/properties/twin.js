// Answers each question in a file of JSON lines with the browser's verifier, and compares that with Rust's answer.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { sha256 } from "../../public/verifier/bytes.js";
import { selectItems } from "../../public/verifier/draw.js";
import { rootOf, verifyConsistencyProof, verifyInclusionProof } from "../../public/verifier/merkle.js";
import { Schedule } from "../../public/verifier/schedule.js";
import { readJson } from "../../public/verifier/shape.js";
import { dayOfDate } from "../../public/verifier/time.js";
import { Doubt } from "../../public/verifier/verdict.js";

// The verifier serializes nothing, but RFC 8785 is defined by JavaScript's own `JSON.stringify` and order of strings.
function canonicalText(value) {
  if (Array.isArray(value)) return `[${value.map(canonicalText)}]`;
  if (value?.bits) return JSON.stringify(Buffer.from(value.bits, "hex").readDoubleBE());
  if (value?.digits) return Number.isSafeInteger(Number(value.digits)) ? value.digits : `"${value.digits}"`;
  if (!value?.members) return JSON.stringify(value);
  const members = value.members.toSorted(([a], [b]) => (a < b ? -1 : 1));
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${canonicalText(member)}`)}}`;
}

const functions = {
  async canonical(value) {
    const text = canonicalText(value);
    readJson(text, (it) => it, "the text");
    return [text, await sha256(text)];
  },
  root: rootOf,
  inclusion: (given) => verifyInclusionProof(...given),
  consistency: (given) => verifyConsistencyProof(...given),
  slots({ definitions, first, last }) {
    const schedule = new Schedule(definitions);
    const window = schedule.window({ first: dayOfDate(first), last: dayOfDate(last) });
    const slots = [...schedule.slots(window)].map((it) => [it.start, it.end, it.deadline, it.term.definition.index]);
    return { window: [window.start, window.end], reach: schedule.reach(window).end, slots };
  },
  async draw({ draw, items }) {
    try {
      return (await selectItems(draw, items)).map((item) => item.id);
    } catch (error) {
      if (error instanceof Doubt && error.state === "failed") return null;
      throw error;
    }
  },
};

const lines = readFileSync(process.argv[2], "utf8").split("\n");
for (const line of lines) {
  const { function: name, given, answer } = JSON.parse(line);
  try {
    assert.deepEqual(await functions[name](given), answer);
  } catch (error) {
    console.error(`${name} of ${JSON.stringify(given)}`);
    throw error;
  }
}
console.log(`${lines.length} answers agree`);
