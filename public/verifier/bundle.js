// Checks a sample's bundle: the key, each population, the draw, the listing and every object. It is the twin of crates/audit/src/bundle/.

import { BundleObjects, Findings, checkListing, exactText } from "./bundle-files.js";
import { compareControls, compareListed, compareSeeds, demandWellNamed, formatOf, noteNoKey, proveBundled } from "./bundled.js";
import { fileCautions, sampleCaveats } from "./caution.js";
import { isSeededDraw, readSample, selectItems, takenOutItems } from "./draw.js";
import { itemDeviation } from "./item.js";
import { sameHead } from "./merkle.js";
import { byCodePoints } from "./run.js";
import { aText, aTime, listOf, objectOf, optional, readJson } from "./shape.js";
import { Doubt, about, demand } from "./verdict.js";
import { BundleFiles } from "./zip.js";

/** For people. Nothing seals them. Only earlier releases wrote the workbook and the summary. */
const UNSEALED_FILES = ["README.txt", "workpaper.xlsx", "summary.html", "verify.html"];

const aStanding = { superseded_by: optional(listOf(aText)), reused_seeds: optional(listOf(aText)) };
const someContents = objectOf({ product: aText, made_at: aTime, sample_id: aText, items: listOf(listOf(aText)), ...aStanding });

/**
 * What the reader brings, from elsewhere than the bundle.
 * @typedef {object} Brought
 * @property {string | null} key
 * @property {import("./checkpoint.js").Checkpoint[]} against
 * @property {import("./policy.js").Policy | null} [witnesses]
 * @property {string[]} [archives] The archive must have one of these names, if there are any.
 * @property {string[]} [providerKeys]
 * @property {string[]} [seeds]
 * @property {string[]} [controls] Her own list.
 * @property {string} [period] Hers, for an export.
 * @property {string} [size] The same, of its samples: a number, or `by_frequency`.
 * @property {import("./history.js").Held[]} [held] Only in the portal, whose answer is no older than any of these.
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
 * @property {Record<keyof typeof aStanding, string[] | null>} [standing] The server's word.
 * @property {string[]} otherFiles Those that are no part of the format.
 */

/** @param {string} text */
async function readBundledSample(text) {
  const sample = await readSample(text);
  const { confidence, tolerable, expected } = sample.objective;
  demand(confidence >= 50 && confidence <= 99.9999 && expected < tolerable, "its objective is impossible");
  demandWellNamed(sample.draws, "a draw's period or freeze is malformed");
  return sample;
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
  if (formatOf(contentsBytes) !== 1) throw new Doubt("unchecked", "it is an engagement's export, and not a sample's bundle");
  if (brought.key === null) noteNoKey(findings);
  const contents = await findings.note("sample", "bundle.json", () => readJson(exactText(contentsBytes), someContents, "it"));
  const sample = await findings.note("sample", "sample.json", () => readBundledSample(exactText(sampleBytes)));
  if (!contents || !sample) return report;
  if (sample.id !== contents.sample_id || sample.draws.length !== contents.items.length) {
    findings.add("sample", "sample.json", `it is not the sample ${contents.sample_id} that the bundle was made for`);
  }
  compareSeeds(sample.draws.filter(isSeededDraw).map((draw) => draw.seed), brought.seeds ?? [], "sample.json", findings);
  compareControls([sample.control_id], brought.controls ?? [], findings);

  const demandOneLog = (/** @type {import("./anchor.js").AnchoredLog} */ log) => {
    const first = (report.log ??= log);
    const isSame = sameHead(log.checkpoint.head, first.checkpoint.head) && sameHead(log.catalog.checkpoint.head, first.catalog.checkpoint.head);
    demand(isSame, "it is of another log than the first proof");
  };
  for (const [at, { period, freeze }] of sample.draws.entries()) {
    const subject = { control: sample.control_id, period, freeze };
    const proven = await proveBundled({ files, findings }, `proofs/${at + 1}.json`, subject, brought, demandOneLog);
    report.populations.push(proven?.population);
    report.signOffs.push(...(proven?.signOffs ?? []));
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
    compareListed(selected, contents.items[draw] ?? [], "bundle.json", findings);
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
  return { ...report, sample, standing: contents, isWhole, objects: objects.count };
}
