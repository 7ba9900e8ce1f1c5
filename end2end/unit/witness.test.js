import assert from "node:assert/strict";
import { generateKeyPairSync, sign } from "node:crypto";
import { test } from "node:test";

import { verifyAnchor } from "../../public/verifier/anchor.js";
import { Pins } from "../../public/verifier/pins.js";
import { readTrustLine, readWitnesses, trustLine } from "../../public/verifier/policy.js";
import { verifyPin } from "../../public/verifier/trust.js";
import { Witnessing } from "../../public/verifier/witnessed.js";
import { quorumWords, readPinned, replacedBy } from "../../public/workbench/pinned.js";
import { ARCHIVE, LATER, LOG, OTHER, Operator, entry, hash, note } from "./operator.js";

const hour = (n) => Date.parse(LATER) / 1000 + 3600 * n;
const timeOf = (n) => new Date(hour(n) * 1000).toISOString().replace(".000", "");

function newWitness(name, type = 4, pair = generateKeyPairSync("ed25519")) {
  const key = Buffer.concat([Buffer.of(type), pair.publicKey.export({ type: "spki", format: "der" }).subarray(-32)]);
  const id = hash(`${name}\n`, key).slice(0, 8);
  const cosign = (text, hours, change = (it) => it) => {
    const signature = sign(null, Buffer.from(`cosignature/v1\ntime ${hour(hours)}\n${text.split("\n\n")[0]}\n`), pair.privateKey);
    return `${text}— ${name} ${change(Buffer.concat([Buffer.from(id + hour(hours).toString(16).padStart(16, "0"), "hex"), signature])).toString("base64")}\n`;
  };
  return { pair, cosign, vkey: `${name}+${id}+${key.toString("base64")}` };
}

const [a, b, c] = ["a.example", "b.example", "c.example"].map((name) => newWitness(name));
const NAMED = `witness A ${a.vkey}\nwitness B ${b.vkey} https://b.example\nwitness C ${c.vkey}\n`;
const TWO_OF_THREE = `${NAMED}group G 2 A B C\nquorum G\n`;

/** Seals what `cosign` makes of the catalog's newest checkpoint. */
function cosigned(operator, cosign) {
  operator.catalog.push(entry("cosigned", { checkpoint: cosign(operator.checkpoints().catalog) }));
  return operator;
}

const begun = () => new Operator().seal().pinHeads();
const item = (runs, deadline = LATER) => ({ definition: 0, runs, deadline, follow_ups: [], corrections: [] });

async function witnessing(operator, policy = a.vkey, archives = [ARCHIVE]) {
  return Witnessing.read(await Pins.read(await verifyAnchor(operator.proof().anchor, LOG)), await readWitnesses(policy), archives);
}

test("an item is witnessed by the first cosigned heads that hold it, and by no earlier ones", async () => {
  const operator = cosigned(begun(), (it) => a.cosign(it, 1));
  cosigned(operator.seal(), (it) => a.cosign(it, 2));
  cosigned(operator.pinHeads(), (it) => a.cosign(it, 25)).seal().pinHeads();
  const seen = await witnessing(operator);
  assert.deepEqual([1, 2, 3].map((run) => seen.of(item([run]))?.at), [timeOf(1), timeOf(25), undefined]);
  assert.deepEqual([1, 2, 3].map((run) => seen.isLate(item([run]), operator.log.map((it) => JSON.parse(it.leaf)))), [false, true, false]);
  assert.deepEqual([[], [2], [3]].map((follow_ups) => seen.covers({ ...item([1]), witnessed: {}, follow_ups })), [true, true, false]);
});

test("a gap is witnessed only once its time is up by the witness's clock too", async () => {
  const seen = await witnessing(cosigned(begun(), (it) => a.cosign(it, -5)));
  assert.deepEqual([-5, -4, -1].map((deadline) => seen.of(item([], timeOf(deadline)))?.at), [timeOf(-5), undefined, undefined]);
});

test("a quorum has the time of the last witness that it needs", async () => {
  const operator = cosigned(cosigned(begun(), (it) => c.cosign(it, 1)), (it) => a.cosign(it, 3));
  const under = async (policy) => (await witnessing(operator, policy)).of(item([1]));
  assert.deepEqual(await under(TWO_OF_THREE), { at: timeOf(3), by: ["a.example", "c.example"] });
  assert.deepEqual(await under(`${NAMED}group X any A B\ngroup Y any X C\nquorum Y`), { at: timeOf(1), by: ["c.example"] });
  assert.equal(await under(`${a.vkey} ${b.vkey}`), undefined);
  const twice = cosigned(begun(), (it) => newWitness("b.example", 4, a.pair).cosign(a.cosign(a.cosign(it, 1), 2), 1));
  assert.equal((await witnessing(twice, TWO_OF_THREE)).last, undefined);
});

test("a doctored cosignature fails, also after the true one was seen, and a stranger's is ignored", async () => {
  const flipped = (at) => (line) => line.map((byte, place) => byte ^ Number(place === at));
  const operator = cosigned(begun(), (it) => b.cosign(a.cosign(it, 1), 1, flipped(40)));
  assert.ok((await witnessing(operator)).last);
  await assert.rejects(witnessing(operator, b.vkey), { state: "failed" });
  operator.catalog[3].body = operator.catalog[3].body.replace("\\n3\\n", "\\n2\\n");
  await assert.rejects(witnessing(operator), /catalog entry 3: its contents are not what was sealed/);

  const invalid = { state: "failed", message: "catalog entry 3: the cosignature of a.example is not valid" };
  for (const change of [flipped(11), flipped(75), (it) => it.subarray(0, 75), (it) => Buffer.concat([it, it])]) {
    await assert.rejects(witnessing(cosigned(begun(), (it) => a.cosign(a.cosign(it, 1), 1, change))), invalid);
  }
  await assert.rejects(witnessing(cosigned(begun(), (it) => a.cosign(it, 1e8))), invalid);
});

test("a true cosignature of another history or log fails", async () => {
  const other = { state: "failed", message: "catalog entry 3: a.example cosigned another history" };
  const [theirs, operator] = [cosigned(begun(), (it) => a.cosign(it, 1)), begun()];
  assert.ok((await witnessing(theirs)).last);
  await assert.rejects(witnessing(cosigned(begun(), () => JSON.parse(theirs.catalog[3].body).checkpoint)), other);
  await assert.rejects(witnessing(cosigned(operator, () => a.cosign(note("tickmark/acme-2/catalog", operator.catalog, operator.key), 1))), other);
});

test("under another name nothing is witnessed, and the key's step fails", async () => {
  const operator = cosigned(begun(), (it) => a.cosign(it, 1));
  assert.equal((await witnessing(operator, a.vkey, ["tickmark/acme-2"])).last, undefined);
  assert.equal((await witnessing(operator, a.vkey, [])).unnamed, ARCHIVE);
  const { catalog } = await verifyAnchor(operator.proof().anchor, LOG);
  const witnesses = await readWitnesses(`log ${newWitness("tickmark/acme-2/catalog", 1).vkey}\n${TWO_OF_THREE}`);
  assert.throws(() => verifyPin(catalog, { pin: null, witnesses }), { state: "failed", message: `the archive is named ${ARCHIVE}, not tickmark/acme-2, which you gave` });
});

test("a refusal stands until that witness cosigns again", async () => {
  const operator = cosigned(begun(), (it) => a.cosign(it, 1));
  operator.catalog.push(entry("refusal", { witness: a.vkey, size: 4, theirs: null }));
  cosigned(operator, (it) => b.cosign(it, 2));
  assert.deepEqual((await witnessing(operator, TWO_OF_THREE)).refusals, [{ name: "a.example", at: LATER }]);
  assert.deepEqual((await witnessing(cosigned(operator, (it) => a.cosign(it, 3)), TWO_OF_THREE)).refusals, []);
});

test("each signature is checked once, and a browser without Ed25519 cannot check it", async (t) => {
  const verify = t.mock.method(crypto.subtle, "verify");
  const operator = cosigned(begun(), (it) => a.cosign(it, 1));
  for (let n = 0; n < 3; n++) await witnessing(operator.pinHeads());
  assert.equal(verify.mock.calls.filter((it) => it.arguments[0] === "Ed25519").length, 1);

  const [fresh, importKey] = [newWitness("d.example"), crypto.subtle.importKey.bind(crypto.subtle)];
  t.mock.method(crypto.subtle, "importKey", (...all) => (all[2] === "Ed25519" ? Promise.reject(new DOMException("", "NotSupportedError")) : importKey(...all)));
  await assert.rejects(witnessing(cosigned(begun(), (it) => fresh.cosign(it, 1)), fresh.vkey), { state: "unchecked", message: /Ed25519/ });
});

test("a bad key or policy is refused with its cause", async () => {
  const cases = [
    [a.vkey.slice(0, -3), /not a whole key/],
    [a.vkey.replace("a.", "x."), /miscopied/],
    [newWitness("log", 1).vkey, /is a log's/],
    [newWitness("new", 6).vkey, /unknown type 6/],
    [`${a.vkey}\n${newWitness("alias", 4, a.pair).vkey}`, /given twice/],
    [NAMED, /0 quorum lines/],
    [`${NAMED}quorum none`, /line 4 .*no witness/],
    [`${NAMED}quorum D`, /no earlier line defines D/],
    ...["0 A", "3 A B", "all", "most A B"].map((group) => [`${NAMED}group G ${group}\nquorum G`, /a number from 1/]),
    [`${NAMED}group G any A\ngroup H 2 G A\nquorum H`, /member twice/],
    [`${NAMED}group A any B\nquorum A`, /name A is taken/],
  ];
  for (const [text, cause] of cases) await assert.rejects(readWitnesses(text), cause);
});

test("the line survives a letter, and a bad one is refused", async () => {
  const line = `key=${OTHER}&archive=${ARCHIVE}&witness=${a.vkey}&witness=${newWitness("b&ü#%").vkey.replace("&ü#%", encodeURIComponent)}&quorum=1`;
  const wrapped = line.replace(/.{40}/g, "$&\r\n  ");
  for (const text of [line, wrapped, `<https://portal.example/trust#${wrapped}>.`, `“${line.replace("&", "\u200b&")}”`, line.replace(ARCHIVE, "$&/catalog")]) {
    assert.equal(trustLine(await readPinned(text)), line);
  }
  const cases = { "&witnes=x": /unknown or empty, “witnes”/, "&": /unknown or empty/, "&quorum=2": /quorum twice/, "0": /needs “10” of 2/, "%": /stray %/ };
  for (const [end, cause] of Object.entries(cases)) await assert.rejects(readTrustLine(line + end), cause);
  await assert.rejects(readTrustLine("quorum=1"), /no witness/);
  await assert.rejects(readTrustLine("key=abc"), /64 hex digits/);
});

test("one box takes each form, and a weaker quorum is a replacement", async () => {
  const policy = await readPinned(`\ufeff# key=ours\r\nlog ${newWitness(`${ARCHIVE}/catalog`, 1).vkey}\r\n${TWO_OF_THREE.replaceAll("\n", "\r\n")}`);
  assert.deepEqual([policy.archives, quorumWords(policy.witnesses)], [[ARCHIVE], "any 2 of a.example, b.example and c.example"]);
  assert.deepEqual(replacedBy(policy, await readPinned(trustLine(policy))), []);
  assert.deepEqual(replacedBy(policy, await readPinned(trustLine(policy).replace("quorum=2", "quorum=1"))), ["witnesses"]);
  assert.deepEqual(replacedBy(policy, await readPinned("tickmark/acme-2/catalog")), ["archives"]);
  assert.deepEqual(replacedBy(policy, await readPinned(OTHER)), []);
  assert.equal(trustLine(await readPinned(`${NAMED}group X all A B\ngroup Y any X C\nquorum Y`)), null);
});
