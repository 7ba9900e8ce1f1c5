import assert from "node:assert/strict";
import { test } from "node:test";

import { aCheckpoint } from "../../public/verifier/checkpoint.js";
import { checkRun, reportLock, reportServerCheck } from "../../public/verifier/proof.js";
import { Steps } from "../../public/verifier/steps.js";
import { checkLog } from "../../public/verifier/trust.js";
import { ARCHIVE, LATER, LOG, OTHER, Operator, entry, evidenceId, newKey, note, settings } from "./operator.js";

/** Three runs, with heads pinned after the second. */
const honest = () => new Operator().seal().seal().pinHeads().seal();

async function verify(reply, { pin = null, held = [], subject = { index: 1 } } = {}) {
  const steps = new Steps();
  const anchored = await checkLog(steps, Promise.resolve({ reply, trust: { pin, held } }), LOG);
  const proven = await checkRun(steps, anchored, { control: "CTL-1", ...subject });
  await reportServerCheck(steps, proven && anchored.proof);
  const cause = steps.list.find((step) => step.state === steps.state && step.reached);
  return { state: steps.state, note: cause.note, proven };
}

async function ends(state, reason, reply, options) {
  const found = await verify(reply, options);
  assert.equal(found.state, state, found.note);
  assert.match(found.note, reason);
}

const seen = (operator, log) => ({
  checkpoint: aCheckpoint(operator.checkpoints()[log], log),
  fingerprint: operator.first.fingerprint,
});

test("an honest proof is verified only under a pinned key", async () => {
  const operator = honest();
  const { state, proven } = await verify(operator.proof(), { pin: operator.key.fingerprint });
  assert.deepEqual([state, proven.records.map((it) => it.record.result)], ["verified", ["pass", "fail"]]);
  assert.equal((await verify(operator.proof())).state, "unpinned");
  await ends("failed", /not the one that you pinned/, operator.proof(), { pin: operator.trail.fingerprint });
  assert.equal(new Steps().state, "unchecked");
});

test("unknown kinds, later members and a log that the heads do not know yet are no fault", async () => {
  const operator = new Operator().pinHeads(null).seal({ run: (it) => (it.later = 1), record: (it) => (it.later = 1) });
  operator.catalog.push(entry("invented later", {}));
  assert.equal((await verify(operator.proof())).state, "unpinned");
});

test("no part of a proof can be left out, retyped or altered", async () => {
  const operator = new Operator().seal();
  const held = [seen(operator, "log")];
  const proof = operator.seal().rotate().seal().proof();
  proof.anchor.since = { 2: proof.anchor.since[2] };
  for (const opening of Object.values(proof.anchor.catalog.opened)) delete opening.leaf;
  const options = { pin: operator.first.fingerprint, held };
  assert.equal((await verify(proof, options)).state, "verified");

  const flip = (text, at) => text.slice(0, at) + (text[at] === "1" ? "2" : "1") + text.slice(at + 1);
  let tried = 0;
  async function damage(parent, where) {
    for (const [name, value] of Object.entries(parent)) {
      const flips = typeof value === "string" ? [flip(value, 0), flip(value, value.length - 8), `${value} `] : [];
      for (const wrong of [undefined, null, 7, "", true, [], {}, [OTHER], ...flips]) {
        if (JSON.stringify(wrong) === JSON.stringify(value)) continue;
        parent[name] = wrong;
        const { state } = await verify(JSON.parse(JSON.stringify(proof)), options);
        assert.equal(state, "failed", `${where}.${name} = ${JSON.stringify(wrong)}`);
        tried++;
      }
      parent[name] = value;
      if (value && typeof value === "object") await damage(value, `${where}.${name}`);
    }
  }
  await damage(proof, "proof");
  assert.ok(tried > 400);
});

const SEALED_NONSENSE = [
  [/another control's run/, { run: (it) => (it.control_id = "CTL-2") }],
  [/another time than its leaf/, { leaf: { from: LATER } }],
  [/another time than its leaf/, { leaf: { to: LATER } }],
  [/not a "run" entry/, { leaf: { kind: "follow_up" } }],
  [/leaf is malformed/, { leaf: { v: 0 } }],
  [/sealed_at is malformed/, { leaf: { sealed_at: "2026-02-30T00:00:00Z" } }],
  [/on the run's records/, { run: (it) => (it.identity = OTHER) }],
  [/does not follow from its counts/, { run: (it) => (it.result = "pass") }],
  [/which checks did not pass/, { run: (it) => (it.failing = OTHER) }],
  [/how many inputs are hashed/, { run: (it) => (it.inputs_hashed = 1) }],
  [/sealed before that/, { leaf: { sealed_at: "2020-01-01T00:00:00Z" } }],
  [/on the run's result/, { run: (it) => (it.counts.pass = 2) }],
  [/on its id/, { record: (it) => (it.evidence_id = evidenceId(9)) }],
  [/on its result/, { record: (it) => (it.result = "exception") }],
  [/on its severity/, { record: (it) => (it.rule.severity = "error") }],
  [/on its control/, { record: (it) => (it.control_id = "CTL-2") }],
  [/on its time/, { record: (it) => (it.timestamp_utc = LATER) }],
  [/on its slot/, { record: (it) => (it.scheduled_for = LATER) }],
  [/on its source/, { record: (it) => (it.engine.source = "x") }],
  [/on its environment/, { record: (it) => (it.engine.environment = "dev") }],
  [/names a member twice/, { text: (it) => it.replace("{", '{"result":"exception",') }],
  [/record is malformed/, { text: (it) => it.slice(1) }],
];

for (const [reason, hooks] of SEALED_NONSENSE) {
  test(`validly signed nonsense fails: ${reason.source}`, () => ends("failed", reason, new Operator().seal(hooks).proof()));
}

test("a proof of something else fails", async () => {
  await ends("failed", /another entry/, honest().proof(2));
  await ends("failed", /does not hold it/, honest().proof(), { subject: { evidenceId: evidenceId(9) } });
  const one = honest().proof();
  delete one.records[0];
  assert.equal((await verify(one, { subject: { evidenceId: evidenceId(1) } })).state, "unpinned");
  await ends("failed", /withheld/, one, { subject: { evidenceId: evidenceId(0) } });
  await ends("failed", /withheld/, one);
});

test("half a surrogate pair does not pass for the character that stands in for it", async () => {
  const proof = new Operator().seal({ record: (it) => (it.rule.name = "\ufffd") }).proof();
  proof.records[0].text = proof.records[0].text.replace("\ufffd", "\ud800");
  await ends("failed", /not valid text/, proof);
});

test("a newer format and an outage are unchecked, and hide no failure", async () => {
  await ends("unchecked", /newer release/, new Operator().seal({ leaf: { v: 2 } }).proof());
  const proof = honest().proof();
  await ends("failed", /does not hold it/, { ...proof, leaf: proof.leaf.replace('"v":1', '"v":2') });
  await ends("unchecked", /KMS/, { ...proof, server_doubt: { state: "unchecked", reason: "KMS is down" } });
  await ends("failed", /MAC/, { ...proof, server_doubt: { state: "failed", reason: "bad MAC" } });
  await ends("failed", /malformed/, { ...proof, server_doubt: { state: "verified", reason: "" } });
  proof.records[0] = { unavailable: "timed out" };
  await ends("unchecked", /timed out/, proof);
  await ends("failed", /missing from the archive/, { ...proof, records: { ...proof.records, 1: "missing" } });
});

test("what is gone after its sealed date has expired, and hides no change", async () => {
  const sealedAt = (time) => {
    const run = (it) => Object.assign(it, { time, retention_expires: "2001-01-01T00:00:00Z" });
    return new Operator().seal({ run, record: (it) => (it.timestamp_utc = time), leaf: { sealed_at: time, from: time, to: time } }).proof();
  };
  await ends("failed", /missing from the archive/, { ...sealedAt(`${new Date().toISOString().slice(0, 19)}Z`), manifest: "missing" });
  await ends("unchecked", /has expired.*2005-02-28/, { ...sealedAt("2004-02-29T00:00:00Z"), manifest: "missing" });
  const proof = sealedAt("1994-01-01T00:00:00Z");
  await ends("failed", /legal hold/, { ...proof, manifest: "missing", held: true });
  await ends("failed", /legal hold/, { ...proof, records: { ...proof.records, 1: "missing" }, held: true });
  await ends("unchecked", /has expired.*2001-01-01/, { ...proof, manifest: "missing" });
  await ends("unchecked", /has expired/, { ...proof, records: { ...proof.records, 1: "missing" } });
  await ends("failed", /not what was sealed/, { ...proof, records: { 0: "missing", 1: { text: "{}" } } });
  await ends("failed", /withheld/, { ...proof, records: {} });
});

test("the server's word on a lock is a step of its own, and never a tick unless it is whole", async () => {
  for (const [lock, state, words] of [
    [{ state: "locked", mode: "governance", until: LATER }, "verified", /GOVERNANCE mode until 2026-07-02; .* can lift/],
    [{ state: "failed", reason: "it has no lock" }, "failed", /no lock/],
    [{ state: "unchecked", reason: "denied" }, "unchecked", /denied/],
    [{ state: "locked", until: LATER }, "failed", /mode/],
  ]) {
    const steps = new Steps();
    await reportLock(steps, { lock });
    assert.deepEqual([steps.list[0].state, steps.list[0].by, steps.list[0].aside], [state, "server", true]);
    assert.match(steps.list[0].note, words);
  }
});

test("a checkpoint needs the right origin and a key for logs", async () => {
  const operator = honest();
  const forged = (anchor) => ({ ...operator.proof(), anchor: { ...operator.proof().anchor, ...anchor } });
  await ends("failed", /another log/, forged({ checkpoint: note(`${ARCHIVE}/control/ctl-2`, operator.log, operator.key) }));
  await ends("failed", /another log/, forged({ catalog_checkpoint: note(`${ARCHIVE}/grants`, operator.catalog, operator.key) }));
  for (const key of [operator.trail, { ...newKey(), fingerprint: operator.key.fingerprint }]) {
    await ends("failed", /not signed by a key/, forged({ checkpoint: note(`${ARCHIVE}/${LOG}`, operator.log, key) }));
    await ends("failed", /current log key/, forged({ catalog_checkpoint: note(`${ARCHIVE}/catalog`, operator.catalog, key) }));
  }
});

test("a catalog starts with its settings, keeps its name and names keys", async () => {
  const changed = (change, operator = new Operator().seal()) => (change(operator.catalog), operator.proof());
  await ends("failed", /not a "settings" entry/, changed((catalog) => catalog.reverse()));
  await ends("failed", /renames/, changed((catalog) => catalog.push(settings("tickmark/other"))));
  await ends("failed", /names no keys/, changed((catalog) => catalog.pop()));
});

test("a rotation needs both keys, and the old key then vouches only for the heads pinned there", async () => {
  await ends("failed", /both the old and the new/, honest().rotate({ oldSigner: newKey() }).proof());
  await ends("failed", /both the old and the new/, honest().rotate({ newSigner: newKey() }).proof());
  const seized = honest();
  seized.catalog.push(seized.keys((seized.key = newKey()), null));
  await ends("failed", /both the old and the new/, seized.proof());

  const operator = honest().rotate().rotate();
  const byOldKey = (member, log, entries) => {
    const proof = operator.proof();
    proof.anchor[member] = note(`${ARCHIVE}/${log}`, entries, operator.first);
    return proof;
  };
  const pin = operator.first.fingerprint;
  assert.equal((await verify(byOldKey("checkpoint", LOG, operator.log), { pin })).state, "verified");
  await ends("failed", /current log key/, byOldKey("catalog_checkpoint", "catalog", operator.catalog));
  assert.equal((await verify(operator.proof(), { pin: operator.key.fingerprint })).state, "verified");
  await ends("failed", /not the one that you pinned/, operator.proof(), { pin: operator.trail.fingerprint });
  operator.seal().pinHeads();
  await ends("failed", /retired key/, byOldKey("checkpoint", LOG, operator.log));
});

test("a log must extend the catalog's last heads", async () => {
  const operator = honest();
  const denied = operator.proof();
  denied.anchor.pins[2].pinned = null;
  await ends("failed", /altered/, denied);
  operator.log.length = 2;
  await ends("failed", /does not extend/, operator.proof());
  await ends("failed", /does not extend/, operator.seal({ run: (it) => (it.run_id = "2") }).seal().proof());
});

test("held checkpoints catch a replay, a fork, and another key or archive", async () => {
  const operator = new Operator().seal();
  const before = operator.proof();
  const [log, catalog] = ["log", "catalog"].map(seen.bind(null, operator.seal().pinHeads()));
  const pasted = { ...catalog, fingerprint: null };
  assert.equal((await verify(operator.seal().pinHeads().proof(), { held: [log, catalog, pasted] })).state, "unpinned");
  for (const held of [log, catalog, pasted]) await ends("failed", /now shows only/, before, { held: [held] });

  await ends("failed", /another first key/, honest().proof(), { held: [log] });
  await ends("failed", /no key of this archive/, honest().proof(), { held: [pasted] });
  const foreign = aCheckpoint(note("tickmark/other/control/ctl-9", operator.log, operator.key), "it");
  await ends("failed", /now shows the archive/, operator.proof(), { held: [{ ...log, checkpoint: foreign }] });

  // The catalog only grows, but its newest heads pin a log that was rewritten.
  operator.log.length = 2;
  operator.seal({ run: (it) => (it.run_id = "2") }).pinHeads();
  assert.equal((await verify(operator.proof())).state, "unpinned");
  await ends("failed", /does not extend what catalog entry 2/, operator.proof(), { held: [catalog] });
  await ends("failed", /log no longer starts/, operator.proof(), { held: [log] });
  await ends("failed", /log no longer starts/, operator.seal().proof(), { held: [log] });
  operator.catalog.length = 2;
  await ends("failed", /catalog no longer starts/, operator.pinHeads().proof(), { held: [catalog] });
});
