// Checks a bundle: the key, each population, the draw, the listing and every object. It is the twin of crates/audit/src/bundle/.

import { controlLog, pinnedHead, verifyAnchor } from "./anchor.js";
import { BundleObjects, Findings, checkListing, exactText } from "./bundle-files.js";
import { isUnderKey, lastPin, signerOf } from "./catalog.js";
import { fileCautions, sampleCaveats } from "./caution.js";
import { isSeededDraw, readSample, selectItems, takenOutItems } from "./draw.js";
import { someLeaves } from "./entry.js";
import { logOf } from "./history.js";
import { itemDeviation } from "./item.js";
import { isPrefixOf, leafHashes, sameHead } from "./merkle.js";
import { Packs } from "./pack.js";
import { readPeriod } from "./period.js";
import { checkPopulation, readFreeze } from "./population.js";
import { byCodePoints } from "./run.js";
import { aText, aTime, anyObject, listOf, objectOf, readJson } from "./shape.js";
import { checkSignOff } from "./sign-off.js";
import { Steps } from "./steps.js";
import { Doubt, about, demand } from "./verdict.js";
import { BundleFiles } from "./zip.js";

const BUNDLE_FORMAT = 1;
/** For people. Nothing seals them, and the auditor edits the workbook. */
const UNSEALED_FILES = ["README.txt", "workpaper.xlsx", "summary.html", "verify.html"];

const someContents = objectOf({ product: aText, made_at: aTime, sample_id: aText, items: listOf(listOf(aText)) });

/**
 * What the reader brings, from elsewhere than the bundle.
 * @typedef {{key: string | null, against: import("./checkpoint.js").Checkpoint[], providerKeys?: string[],
 *   seeds?: string[]}} Brought
 */

/**
 * @typedef {object} BundleReport
 * @property {Findings} findings
 * @property {import("./caution.js").Caveats} caveats
 * @property {import("./draw.js").Sample} [sample]
 * @property {import("./anchor.js").AnchoredLog} [log]
 * @property {(import("./population.js").Population | undefined)[]} populations One for each draw.
 * @property {import("./worksheet.js").WorksheetRow[]} rows
 * @property {import("./sign-off.js").CheckedSignOff[]} signOffs As they stand at the proofs' checkpoint.
 * @property {boolean} isWhole Whether every draw could be repeated, so that every later check was made.
 * @property {number} objects
 * @property {string[]} otherFiles Those that are no part of the format.
 */

/** @param {import("./bytes.js").Bytes | undefined} bytes */
function demandFormat(bytes) {
  let format;
  try {
    format = JSON.parse(exactText(bytes)).tickmark_bundle;
  } catch {
    // It is refused below.
  }
  if (format === BUNDLE_FORMAT) return;
  const isNewer = Number.isInteger(format) && format > BUNDLE_FORMAT;
  const why = isNewer ? `it is a bundle of format ${format}; use a newer release` : "its bundle.json is not a bundle's; download the bundle again";
  throw new Doubt("unchecked", why);
}

/**
 * No portal draws such a sample, so what would be a slip in an address is damage here.
 * @param {string} text
 */
async function readBundledSample(text) {
  const sample = await readSample(text);
  const { confidence, tolerable, expected } = sample.objective;
  demand(confidence >= 50 && confidence <= 99.9999 && expected < tolerable, "its objective is impossible");
  try {
    for (const { period, freeze } of sample.draws) {
      readPeriod(period, { start_month: 1, named_by_start: true });
      readFreeze(freeze);
    }
  } catch {
    throw new Doubt("failed", "a draw's period or freeze is malformed");
  }
  return sample;
}

/**
 * @param {import("./anchor.js").AnchoredLog} log
 * @param {Record<string, unknown>} proof The outcome counts only once it is verified.
 * @param {import("./checkpoint.js").Checkpoint} held
 */
async function demandExtends(log, proof, held) {
  const [{ catalog }, name] = [log, logOf(held)];
  demand(name !== null && held.origin === `${catalog.archive}/${name}`, `the bundle is of another archive, ${catalog.archive}`);
  if (name !== "catalog" && name !== log.name) {
    throw new Doubt("unchecked", `it is of another log; give one of the catalog, or of ${log.name}`);
  }
  const leaves = () => someLeaves(proof.log, "the proof's log").leaves;
  const hashes = name === "catalog" ? catalog.hashes : await leafHashes(leaves().map((leaf) => leaf ?? ""));
  if (held.head.size > hashes.length) {
    throw new Doubt("unchecked", "it is later than the bundle, which so cannot show that they agree; download the bundle again, or give an earlier one");
  }
  await signerOf(catalog, name, held);
  demand(await isPrefixOf(held.head, hashes), `the bundle's log does not start with the ${held.head.size} entries that it had then`);
  const pin = name === "catalog" ? lastPin(catalog, held.head.size) : undefined;
  if (pin === undefined) return;
  if (!log.pins.has(pin)) throw new Doubt("unchecked", "the bundle does not hold the heads of that time; give a later checkpoint");
  await pinnedHead(log, held.head.size);
}

/**
 * One draw's population, if its proof holds.
 * @param {BundleFiles} files
 * @param {string} path
 * @param {{control: string, period: string, freeze: string}} subject
 * @param {Brought} brought
 * @param {BundleReport} report
 */
async function proveDraw(files, path, subject, { key, against, providerKeys = [] }, report) {
  const [bytes, { findings }] = [await files.read(path), report];
  const proven = await findings.note("population", path, async () => {
    const proof = readJson(exactText(bytes), anyObject, "it");
    const [log, steps] = [await verifyAnchor(proof.anchor, controlLog(subject.control)), new Steps()];
    const extending = await Promise.allSettled(against.map((held) => demandExtends(log, proof, held)));
    const extended = against.flatMap((checkpoint, at) => (extending[at].status === "fulfilled" ? [{ checkpoint, fingerprint: null }] : []));
    const population = await checkPopulation(steps, { proof, log, extended }, subject);
    const cause = steps.list.find((step) => step.state === steps.state)?.note ?? "";
    if (!population || steps.state !== "verified") throw new Doubt(steps.state === "failed" ? "failed" : "unchecked", cause);
    const first = (report.log ??= log);
    const isSame = sameHead(log.checkpoint.head, first.checkpoint.head) && sameHead(log.catalog.checkpoint.head, first.catalog.checkpoint.head);
    demand(isSame, "it is of another log than the first proof");
    return { extending, log, population };
  });
  if (!proven) return undefined;
  const found = proven.log.catalog.keys[0].logs.fingerprint;
  if (key !== null && !isUnderKey(proven.log.catalog, key)) {
    const advice = "if yours is newer than the bundle, ask the company for its first key";
    findings.add("key", "the key", `the bundle is signed under the key ${found}, not under ${key}, which you gave; ${advice}`);
  }
  for (const [at, outcome] of proven.extending.entries()) {
    const { origin, head } = against[at];
    if ("reason" in outcome) await findings.note("history", `${origin} at ${head.size}`, () => Promise.reject(outcome.reason));
  }
  await findings.note("sign_off", `the sign-offs of ${proven.population.period}`, async () => {
    const packs = await Packs.of(proven.population);
    for (const signed of await packs.signed(packs.leaves.length)) {
      const checked = await checkSignOff(packs, proven.log.catalog, signed, providerKeys);
      const failed = checked.steps.list.find((step) => step.state === "failed");
      if (failed) findings.add("sign_off", `entry ${signed.index}`, failed.note);
      report.signOffs.push(checked);
    }
  });
  return proven.population;
}

/**
 * @param {import("./item.js").Item[]} selected
 * @param {string[]} listed
 * @param {Findings} findings
 */
function compareListed(selected, listed, findings) {
  const [allDrawn, allListed] = [new Set(selected.map((item) => item.id)), new Set(listed)];
  const [left, added] = [selected.filter((item) => !allListed.has(item.id)), listed.filter((id) => !allDrawn.has(id))];
  for (const { id, status } of left) {
    findings.add("sample", id, `the draw selects it, but the bundle's list leaves it out; its status is ${status}`);
  }
  for (const id of added) findings.add("sample", id, "the bundle lists it, but the draw does not select it");
  if (left.length + added.length === 0 && listed.some((id, at) => id !== selected[at]?.id)) {
    findings.add("sample", "bundle.json", "its items are not in the order of the draw, each once");
  }
}

/**
 * A draw that takes no seed is not hers either, if she gave one and no draw has it.
 * @param {import("./draw.js").Sample} sample
 * @param {string[]} hers
 * @param {Findings} findings
 */
function compareSeeds({ draws }, hers, findings) {
  const seeds = draws.filter(isSeededDraw).map((draw) => draw.seed);
  const others = seeds.filter((seed) => hers.length > 0 && !hers.includes(seed));
  for (const seed of others) findings.add("seed", "sample.json", `a draw has the seed “${seed}”, which is not one that you gave`);
  for (const seed of hers.filter((it) => others.length === 0 && !seeds.includes(it))) findings.add("seed", "sample.json", `no draw has your seed “${seed}”`);
}

/**
 * It throws a `Doubt` if the ZIP cannot be read.
 * @param {Blob} zip
 * @param {Brought} brought
 */
export async function checkBundle(zip, brought) {
  const [files, findings] = [await BundleFiles.open(zip), new Findings()];
  /** @type {BundleReport} */
  const report = { findings, caveats: { cautions: [], notes: [] }, populations: [], rows: [], signOffs: [], isWhole: false, objects: 0, otherFiles: [] };
  const [contentsBytes, sampleBytes] = [await files.read("bundle.json"), await files.read("sample.json")];
  demandFormat(contentsBytes);
  if (brought.key === null) {
    const why = "only the bundle itself vouches for its key, and anyone can sign a bundle with a key of their own";
    findings.add("key", "the key", `${why}; get the company's key or its fingerprint another way, and give it here`, "unchecked");
  }
  const contents = await findings.note("sample", "bundle.json", () => readJson(exactText(contentsBytes), someContents, "it"));
  const sample = await findings.note("sample", "sample.json", () => readBundledSample(exactText(sampleBytes)));
  if (!contents || !sample) return report;
  if (sample.id !== contents.sample_id || sample.draws.length !== contents.items.length) {
    findings.add("sample", "sample.json", `it is not the sample ${contents.sample_id} that the bundle was made for`);
  }
  compareSeeds(sample, brought.seeds ?? [], findings);

  for (const [at, { period, freeze }] of sample.draws.entries()) {
    const subject = { control: sample.control_id, period, freeze };
    report.populations.push(await proveDraw(files, `proofs/${at + 1}.json`, subject, brought, report));
  }
  const objects = new BundleObjects(files, findings);
  let isWhole = true;
  for (const [draw, population] of report.populations.entries()) {
    const repeat = () => about("the draw cannot be repeated", () => selectItems(sample.draws[draw], population?.items ?? []));
    const selected = population && (await findings.note("sample", "sample.json", repeat));
    if (!population || !selected) {
      isWhole = false;
      continue;
    }
    compareListed(selected, contents.items[draw] ?? [], findings);
    for (const [place, item] of [...selected, ...takenOutItems(sample.draws[draw], population.items)].entries()) {
      const isReplaced = place >= selected.length;
      const isHeld = !isReplaced || [...files.unread].some((path) => item.runs.some((entry) => path.startsWith(`evidence/${entry}/`)));
      const tested = isHeld ? await objects.check(population, item) : { authentic: /** @type {const} */ ("untested"), runs: [] };
      const deviation = itemDeviation(item) ?? (tested.authentic === "failed" ? "not authentic" : null);
      if (!isReplaced || deviation) report.rows.push({ draw, item, population, deviation, isReplaced, ...tested });
    }
  }
  const unproven = ["workpaper.xlsx", "summary.html"].filter((path) => files.size(path) !== undefined);
  if (report.populations.every((it) => it !== undefined)) {
    const items = report.populations.flatMap((it) => it.items);
    if (new Set(items.map((item) => item.id)).size < items.length) findings.add("sample", "sample.json", "the periods of its draws overlap");
    else if (await checkListing(files, items, findings)) unproven.push("population.csv (its added columns)");
  }
  for (const path of [...files.unread].filter((it) => isWhole && !UNSEALED_FILES.includes(it))) {
    if (/^evidence\//i.test(path)) findings.add("unexpected", path, "it lies among the evidence, but no sampled item names it");
    else report.otherFiles.push(path);
  }
  report.caveats = sampleCaveats(sample, report.populations);
  report.caveats.cautions.push(...fileCautions([...unproven, ...report.otherFiles.sort(byCodePoints)]));
  return { ...report, sample, isWhole, objects: objects.count };
}
