// Fuzzes the verifier's parsers from the Rust targets' seeds. Each either answers or doubts, and never breaks down.
// It is the same run each time; MUTATIONS=100000 MUTATION_SEED=2 makes a longer, other one.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { checkBundle } from "../../public/verifier/bundle.js";
import { readPastedCheckpoint } from "../../public/verifier/checkpoint.js";
import { cosignedAt, readVerifierKey } from "../../public/verifier/cosignature.js";
import { DEFINITION, FOLLOW_UP } from "../../public/verifier/definition.js";
import { readSample } from "../../public/verifier/draw.js";
import { readLeaf } from "../../public/verifier/entry.js";
import { contentHash } from "../../public/verifier/envelope.js";
import { examineControl } from "../../public/verifier/examined.js";
import { readExisting } from "../../public/verifier/existing.js";
import { aProviderKey, openIdToken, readThumbprints } from "../../public/verifier/id-token.js";
import { readFingerprint } from "../../public/verifier/keys.js";
import { readPeriod } from "../../public/verifier/period.js";
import { readTrustLine, readWitnesses } from "../../public/verifier/policy.js";
import { RUN } from "../../public/verifier/run.js";
import { anyObject, readJson } from "../../public/verifier/shape.js";
import { Doubt } from "../../public/verifier/verdict.js";
import { mergedWork, readWork, workText } from "../../public/workbench/work-file.js";
import { DECISIONS, mattersOf, newWork, standingOf } from "../../public/workbench/work.js";
import { Unpacked, zipOf } from "../support/bundles.js";

const MUTATIONS = Number(process.env.MUTATIONS ?? 600);
const ODD_VALUES = [null, true, 0, -1, 0.5, 1e308, 2 ** 53, "", "é", "\ud800", "__proto__", "2026-02-30T00:00:00Z", [], [null], {}];
const ODD_BYTES = [0, 1, 0x7f, 0x80, 0xff, ...Buffer.from('"\\\n\r {}[],:-.9=')];

const [root, folder] = [join(import.meta.dirname, "../.."), mkdtempSync(join(tmpdir(), "tickmark-"))];
after(() => rmSync(folder, { recursive: true }));
execFileSync("python3", [join(root, "fuzz/seed.py"), folder]);
execFileSync("python3", ["-m", "zipfile", "-e", join(root, "tests/formats/1.zip"), join(folder, "home")]);
execFileSync("python3", ["-m", "zipfile", "-e", join(root, "tests/formats/2.zip"), join(folder, "exported")]);
const seeds = (target) => readdirSync(join(folder, target)).sort().map((name) => readFileSync(join(folder, target, name)));

const exported = [...(await Unpacked.of(readFileSync(join(folder, "exported/export.zip"))))];
const brought = { key: await readFingerprint(readFileSync(join(folder, "exported/key.pem"), "utf8")), against: [] };
const examine = (files) => examineControl(new Blob([zipOf(files)]), "CTL-1", brought);

class Mutator {
  state = Number(process.env.MUTATION_SEED ?? 1);

  below(sides) {
    this.state = (this.state * 48_271) % 0x7fffffff;
    return this.state % sides;
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  /** Replaces or removes one value, at any depth. */
  value(given) {
    if (typeof given === "string" && this.below(2)) return this.bytes(Buffer.from(given)).toString();
    const names = given !== null && typeof given === "object" ? Object.keys(given) : [];
    if (names.length === 0 || this.below(8) === 0) return this.pick([undefined, ...ODD_VALUES]);
    const name = this.pick(names);
    return Object.assign(given, { [name]: this.value(given[name]) });
  }

  bytes(given) {
    const [at, length] = [this.below(given.length + 1), this.pick([1, 1, 2, 4, 16])];
    const odd = Buffer.alloc(length, this.pick([this.below(256), this.pick(ODD_BYTES)]));
    const put = this.pick([odd, odd, odd.subarray(0, 0), given.subarray(this.below(given.length + 1)).subarray(0, 32)]);
    return Buffer.concat([given.subarray(0, at), put, given.subarray(at + this.pick([0, length, length, given.length]))]);
  }

  file(given) {
    try {
      if (this.below(4)) return Buffer.from(JSON.stringify(this.value(JSON.parse(given))) ?? "");
    } catch {
      // It is no JSON.
    }
    return this.below(3) ? this.bytes(given) : this.bytes(this.bytes(given));
  }
}

async function doubted(read, input) {
  try {
    return await read(input);
  } catch (error) {
    assert.ok(error instanceof Doubt && !error.message.includes("broke down"), `${error.stack}\nfor ${input.toString("base64")}`);
  }
}

const ofText = (read) => (bytes) => read(bytes.toString());
const ofBody = (kind) => ofText((text) => readJson(text, kind.shape, "it"));

async function idToken(text) {
  const { key, token } = readJson(text, anyObject, "it");
  return openIdToken(`${token}`, aProviderKey(key, "key"));
}

const sample = JSON.stringify(JSON.parse(seeds("proof")[0]).sample);
const cosigned = JSON.parse(seeds("cosignature")[0]);
const TARGETS = {
  policy: [[cosigned.policy, cosigned.witness].map((it) => Buffer.from(it)), ofText(readWitnesses)],
  line: [[Buffer.from(cosigned.line)], ofText(readTrustLine)],
  zip: [seeds("zip"), Unpacked.of],
  checkpoint: [seeds("checkpoint"), ofText(readPastedCheckpoint)],
  key: [seeds("checkpoint"), ofText(readFingerprint)],
  leaf: [seeds("entry"), ofText(readLeaf)],
  run: [seeds("entry"), ofBody(RUN)],
  definition: [seeds("entry"), ofBody(DEFINITION)],
  "follow-up": [seeds("entry"), ofBody(FOLLOW_UP)],
  existing: [seeds("existing"), ofText(readExisting)],
  sample: [[Buffer.from(sample)], ofText(readSample)],
  period: [seeds("names"), ofText((text) => readPeriod(text, { start_month: 4, named_by_start: false }))],
  "ID token": [seeds("id_token"), ofText(idToken)],
  thumbprints: [seeds("id_token").map((it) => Buffer.from(JSON.stringify(JSON.parse(it).key))), ofText(readThumbprints)],
  envelope: [seeds("envelope"), (bytes) => Promise.all(["a.json", "a.yaml", "a.md"].map((name) => contentHash(name, bytes)))],
};

for (const [name, [inputs, read]] of Object.entries(TARGETS)) {
  test(`the ${name} reader answers or doubts`, async () => {
    const [mutator, good] = [new Mutator(), []];
    for (const input of inputs) if (await doubted(read, input)) good.push(input);
    assert.notEqual(good.length, 0);
    for (let n = 0; n < MUTATIONS; n++) await doubted(read, mutator.file(mutator.pick(good)));
  });
}

test("a changed bundle is doubted, or shows what it showed", async () => {
  const files = await Unpacked.of(readFileSync(join(folder, "home/bundle.zip")));
  const key = await readFingerprint(readFileSync(join(folder, "home/key.pem"), "utf8"));
  const sealed = [...files].filter(([name]) => /\.(json|csv)$/.test(name));
  const shown = async (zip) => {
    const { findings, rows } = await checkBundle(new Blob([zip]), { key, against: [] });
    const doubts = [...findings.failed, ...findings.unchecked].map((it) => it.detail);
    if (doubts.length > 0) throw new Doubt("failed", doubts.join("\n"));
    return rows.map(({ item, deviation, authentic }) => [item.id, item.status, deviation, authentic]);
  };
  const [mutator, before] = [new Mutator(), await shown(zipOf(sealed))];
  for (let n = 0; n < MUTATIONS / 4; n++) {
    const chosen = mutator.below(2) ? "proofs/1.json" : mutator.pick(sealed)[0];
    const zip = zipOf(sealed.map(([name, bytes]) => [name, name === chosen ? mutator.file(bytes) : bytes]));
    assert.deepEqual((await doubted(shown, zip)) ?? before, before, zip.toString("base64"));
  }
});

test("a changed note has no cosignature of another text or time", async () => {
  const [mutator, witness] = [new Mutator(), await readVerifierKey(cosigned.witness)];
  const said = async (bytes) => {
    const note = readPastedCheckpoint(bytes.toString());
    const time = await cosignedAt(note, witness);
    return time && [note.signedText, time];
  };
  const before = await said(cosigned.note);
  assert.ok(before);
  for (let n = 0; n < MUTATIONS; n++) assert.deepEqual((await doubted(said, mutator.file(Buffer.from(cosigned.note)))) ?? before, before);
});

test("a changed export is doubted, or shows what it showed of that period and freeze", async () => {
  const [mutator, before] = [new Mutator(), await examine(exported)];
  const facts = ({ proven }) => [proven.items, proven.incidents, proven.changes, proven.versions];
  assert.equal(before.state, "verified");
  for (let n = 0; n < MUTATIONS / 6; n++) {
    const chosen = mutator.pick(["bundle.json", "controls/CTL-1/proof.json", mutator.pick(exported)[0]]);
    const files = exported.map(([name, bytes]) => [name, name === chosen ? mutator.file(bytes) : bytes]);
    const [changed, change] = [await examine(files), `${chosen}: ${new Map(files).get(chosen)}`];
    for (const { detail } of [...changed.findings, ...changed.unchecked]) assert.ok(!detail.includes("broke down"), `${detail}\n${change}`);
    if (changed.state === "verified" && changed.period === before.period && changed.freeze === before.freeze) assert.deepEqual(facts(changed), facts(before), change);
  }
});

test("changed work is refused, or can be shown, merged and saved again", async () => {
  const [mutator, examined] = [new Mutator(), await examine(exported)];
  const { archive } = examined.proven;
  const act = (basis) => ({ note: "Seen.", basis, by: "A", at: "2026-10-01T00:00:00Z" });
  const marks = Object.fromEntries(mattersOf(examined).map((it) => [it.id, { decision: DECISIONS[it.kind][0], ...act(it.basis) }]));
  const own = { period: examined.period, freeze: examined.freeze, marks, seen: Object.keys(marks), conclusion: null, review: null };
  const work = { ...newWork(archive), sampling: { period: "2026-Q3", seed: "s", size: 2, controls: ["CTL-1"] }, controls: { "CTL-1": own } };
  own.conclusion = { verdict: "effective", ...act(standingOf(examined, work).basis.conclusion) };
  own.review = { signed: true, ...act(standingOf(examined, work).basis.review) };
  own.earlier = [{ period: "2026-Q2", freeze: null, conclusion: { verdict: "not_effective", ...act("") }, review: null }];
  const saved = Buffer.from(workText(work));
  assert.ok(standingOf(examined, readWork(saved.toString(), archive)).review);
  for (let n = 0; n < MUTATIONS; n++) {
    const read = await doubted(ofText((text) => readWork(text, archive)), mutator.file(saved));
    for (const it of read ? [read, mergedWork(work, read)] : []) {
      assert.deepEqual(standingOf(examined, readWork(workText(it), archive)).deviations, standingOf(examined, it).deviations);
    }
  }
});
