// What a sample's bundle and an engagement's export have in common: a population's proof, held against what she brought.

import { controlLog, pinnedHead, verifyAnchor } from "./anchor.js";
import { exactText } from "./bundle-files.js";
import { isUnderKey, lastPin, signerOf } from "./catalog.js";
import { logOf, verifyHeld } from "./history.js";
import { isPrefixOf } from "./merkle.js";
import { Packs } from "./pack.js";
import { readPeriod } from "./period.js";
import { misnamed } from "./policy.js";
import { checkPopulation, readFreeze } from "./population.js";
import { anyObject, readJson } from "./shape.js";
import { checkSignOff } from "./sign-off.js";
import { Steps } from "./steps.js";
import { Doubt, demand } from "./verdict.js";

const NEWEST_FORMAT = 2;

/** @typedef {import("./bundle-files.js").Findings} Findings */
/** @typedef {import("./anchor.js").AnchoredLog} AnchoredLog */

/** @type {(period: string) => string} */
export const spelled = (period) => readPeriod(period, { start_month: 1, named_by_start: true }).text;

/**
 * @param {import("./bytes.js").Bytes | undefined} bytes Those of `bundle.json`.
 * @returns {1 | 2}
 */
export function formatOf(bytes) {
  let format;
  try {
    format = JSON.parse(exactText(bytes)).tickmark_bundle;
  } catch {
    // It is refused below.
  }
  if (format === 1 || format === NEWEST_FORMAT) return format;
  const isNewer = Number.isInteger(format) && format > NEWEST_FORMAT;
  const why = isNewer ? `it is a bundle of format ${format}; use a newer release` : "its bundle.json is not a bundle's; download the bundle again";
  throw new Doubt("unchecked", why);
}

/**
 * No portal writes such a period or freeze, so what would be a slip in an address is damage here.
 * @param {{period: string, freeze: string | null}[]} named
 * @param {string} reason
 */
export function demandWellNamed(named, reason) {
  try {
    for (const { period, freeze } of named) {
      spelled(period);
      if (freeze !== null) readFreeze(freeze);
    }
  } catch {
    throw new Doubt("failed", reason);
  }
}

/** @param {Findings} findings */
export function noteNoKey(findings) {
  const why = "only the bundle itself vouches for its key, and anyone can sign a bundle with a key of their own";
  findings.add("key", "the key", `${why}; get the company's key or its fingerprint another way, and give it here`, "unchecked");
}

/**
 * @param {AnchoredLog} log
 * @param {string[]} own The hashes of its leaves.
 * @param {import("./checkpoint.js").Checkpoint} held
 */
async function demandExtends(log, own, held) {
  const [{ catalog }, name] = [log, logOf(held)];
  demand(name !== null && held.origin === `${catalog.archive}/${name}`, `the bundle is of another archive, ${catalog.archive}`);
  if (name !== "catalog" && name !== log.name) {
    throw new Doubt("unchecked", `it is of another log; give one of the catalog, or of ${log.name}`);
  }
  const hashes = name === "catalog" ? catalog.hashes : own;
  if (held.head.size > hashes.length) {
    throw new Doubt("unchecked", "it is later than the bundle, which so cannot show that they agree; download the bundle again, or give an earlier one");
  }
  await signerOf(catalog, name, held);
  demand(await isPrefixOf(held.head, hashes), `the bundle's log does not start with the ${held.head.size} entries that it had then`);
  const pin = name === "catalog" ? lastPin(catalog, held.head.size) : undefined;
  if (pin === undefined) return true;
  if (!log.pins.has(pin)) throw new Doubt("unchecked", "the bundle does not hold the heads of that time; give a later checkpoint");
  await pinnedHead(log, held.head.size);
  return true;
}

/**
 * The sign-offs as they stand at the proof's checkpoint.
 * @param {import("./population.js").Population} population
 * @param {AnchoredLog} log
 * @param {string[]} providerKeys
 * @param {Findings} findings
 */
async function checkSignOffs(population, log, providerKeys, findings) {
  /** @type {import("./sign-off.js").CheckedSignOff[]} */
  const signOffs = [];
  await findings.note("sign_off", `the sign-offs of ${population.period}`, async () => {
    const packs = await Packs.of(population);
    for (const signed of await packs.signed(packs.leaves.length)) {
      const checked = await checkSignOff(packs, log.catalog, signed, providerKeys);
      const failed = checked.steps.list.find((step) => step.state === "failed");
      if (failed) findings.add("sign_off", `entry ${signed.index}`, failed.note);
      signOffs.push(checked);
    }
  });
  return signOffs;
}

/**
 * A population, if its proof holds. That it is under her key and of her history is only noted in `findings`.
 * @param {{files: import("./zip.js").BundleFiles, findings: Findings}} bundle
 * @param {string} path
 * @param {{control: string, period: string, freeze: string}} subject
 * @param {import("./bundle.js").Brought} brought
 * @param {(log: AnchoredLog) => unknown} [demandMore] Of a proof that holds.
 */
export async function proveBundled({ files, findings }, path, subject, brought, demandMore) {
  const { key, against, held = [], providerKeys = [] } = brought;
  const [bytes, all] = [await files.read(path), [...against.map((checkpoint) => ({ checkpoint, fingerprint: null })), ...held]];
  /** @type {PromiseSettledResult<boolean>[]} */
  let outcomes = [];
  const extended = () => all.filter((_, at) => outcomes[at].status === "fulfilled" && outcomes[at].value);
  const proven = await findings.note("population", path, async () => {
    const proof = readJson(exactText(bytes), anyObject, "it");
    const [log, steps] = [await verifyAnchor(proof.anchor, controlLog(subject.control)), new Steps()];
    const compare = async (/** @type {string[]} */ hashes) => {
      const given = against.map((it) => demandExtends(log, hashes, it));
      outcomes = await Promise.allSettled([...given, ...held.map((it) => verifyHeld(it, log.catalog, log, hashes))]);
      return extended();
    };
    const population = await checkPopulation(steps, { proof, log, compare, trust: brought }, subject);
    const cause = steps.list.find((step) => step.state === steps.state)?.note ?? "";
    if (!population || steps.state !== "verified") throw new Doubt(steps.state === "failed" ? "failed" : "unchecked", cause);
    await demandMore?.(log);
    return { log, population };
  });
  if (!proven) return undefined;
  const found = proven.log.catalog.keys[0].logs.fingerprint;
  if (key !== null && !isUnderKey(proven.log.catalog, key)) {
    const advice = "if yours is newer than the bundle, ask the company for its first key";
    findings.add("key", "the key", `the bundle is signed under the key ${found}, not under ${key}, which you gave; ${advice}`);
  }
  const otherName = misnamed(proven.log.catalog.archive, brought);
  if (otherName) findings.add("key", "the archive's name", otherName);
  for (const [at, outcome] of outcomes.entries()) {
    const { origin, head } = all[at].checkpoint;
    if ("reason" in outcome) await findings.note("history", `${origin} at ${head.size}`, () => Promise.reject(outcome.reason));
  }
  return { ...proven, extended: extended(), signOffs: await checkSignOffs(proven.population, proven.log, providerKeys, findings) };
}

/**
 * @param {import("./item.js").Item[]} selected
 * @param {string[]} listed
 * @param {string} list What a wrong order is a finding of.
 * @param {Findings} findings
 */
export function compareListed(selected, listed, list, findings) {
  const [allDrawn, allListed] = [new Set(selected.map((item) => item.id)), new Set(listed)];
  const [left, added] = [selected.filter((item) => !allListed.has(item.id)), listed.filter((id) => !allDrawn.has(id))];
  for (const { id, status } of left) {
    findings.add("sample", id, `the draw selects it, but the bundle's list leaves it out; its status is ${status}`);
  }
  for (const id of added) findings.add("sample", id, "the bundle lists it, but the draw does not select it");
  if (left.length + added.length === 0 && listed.some((id, at) => id !== selected[at]?.id)) {
    findings.add("sample", list, "its items are not in the order of the draw, each once");
  }
}

/**
 * A draw that takes no seed is not hers either, if she gave one and no draw has it.
 * @param {string[]} seeds The draws'.
 * @param {string[]} hers
 * @param {string} path Where they are written.
 * @param {Findings} findings
 */
export function compareSeeds(seeds, hers, path, findings) {
  const others = seeds.filter((seed) => hers.length > 0 && !hers.includes(seed));
  for (const seed of others) findings.add("seed", path, `a draw has the seed “${seed}”, which is not one that you gave`);
  for (const seed of hers.filter((it) => others.length === 0 && !seeds.includes(it))) findings.add("seed", path, `no draw has your seed “${seed}”`);
}

/**
 * @param {string[]} found
 * @param {string[]} given Her list; with none, the bundle says which.
 * @param {Findings} findings
 */
export function compareControls(found, given, findings) {
  const hers = [...new Set(given.map((id) => id.toUpperCase()))].sort();
  for (const id of hers.filter((it) => !found.includes(it))) findings.add("control", id, "you named it, but the bundle leaves it out");
  for (const id of found.filter((it) => hers.length > 0 && !hers.includes(it)).sort()) findings.add("control", id, "the bundle holds it, but it is not one that you named");
}
