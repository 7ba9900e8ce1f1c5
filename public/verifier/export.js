// An engagement's export, bundle format 2: what it says of itself, and what concerns all its controls at once.

import { Findings, exactText } from "./bundle-files.js";
import { compareSeeds, formatOf, noteNoKey } from "./bundled.js";
import { fileCautions, seedCautions } from "./caution.js";
import { isPrefixOf } from "./merkle.js";
import { byCodePoints } from "./run.js";
import { aCount, aText, aTime, anId, listOf, objectOf, orNull, readJson } from "./shape.js";
import { demand } from "./verdict.js";
import { BundleFiles } from "./zip.js";

/** @typedef {import("./bundle.js").Brought} Brought */
/** @typedef {Awaited<ReturnType<typeof read>>} Export */
/** @typedef {ReturnType<typeof partOf>} Part */

/**
 * What a proof that holds says of the archive. `hashes` are those of the catalog's leaves.
 * @typedef {{catalog: import("./checkpoint.js").Checkpoint, hashes: string[], fingerprint: string,
 *   checkpoint: import("./checkpoint.js").Checkpoint, extended: import("./history.js").Held[]}} History
 */

/** @type {import("./shape.js").Shape<number | "by_frequency">} */
const aSize = (value, where) => {
  demand(value !== 0, `${where} is malformed`);
  return value === "by_frequency" ? value : aCount(value, where);
};

const someContents = objectOf({
  product: aText,
  made_at: aTime,
  period: aText,
  sampling: orNull(objectOf({ seed: aText, size: aSize })),
  controls: listOf(objectOf({ control_id: anId, freeze: orNull(aText), sample: listOf(aText), damaged: orNull(aText) })),
});

/** @type {WeakMap<Blob, Promise<Export>>} */
const OPENED = new WeakMap();

/** @param {Blob} zip */
async function read(zip) {
  const files = await BundleFiles.open(zip);
  const bytes = await files.read("bundle.json");
  const format = formatOf(bytes);
  const none = { product: "", made_at: "", period: "", sampling: null, controls: [] };
  const { controls: listed, ...contents } = format === 1 ? none : readJson(exactText(bytes), someContents, "bundle.json");
  return { format, ...contents, controls: [...new Set(listed.map((it) => it.control_id))], listed, files, folders: files.foldersIn("controls/") };
}

/**
 * What the ZIP says of itself, none of which is proven. It throws a `Doubt`. A sample's bundle, of format 1, names no controls.
 * @param {Blob} zip
 */
export function readExport(zip) {
  const opened = OPENED.get(zip) ?? read(zip);
  OPENED.set(zip, opened);
  return opened;
}

/**
 * One control's share of an export, as plain data for a worker.
 * @param {Export} opened
 * @param {string} control
 */
export function partOf({ files, folders, listed, period, sampling }, control) {
  return { control, period, sampling, listed: listed.find((it) => it.control_id === control), blob: files.blob, files: folders.get(control) ?? [] };
}

/** What no one control shows: one history, her list, her seed and stray files. The portal gives an export for each control. */
export class Whole {
  findings = new Findings();
  /** @type {Set<Export>} */
  #exports = new Set();
  /** @type {(History & {control: string}) | undefined} */
  #longest;
  /** Compares one history at a time. */
  #compared = Promise.resolve();
  /** Whether two proofs that each hold are of different histories. Nothing then says which is the true one. */
  isForked = false;

  /** @param {Brought} brought */
  constructor(brought) {
    this.brought = brought;
  }

  /** @param {Export} opened */
  takeExport(opened) {
    this.#exports.add(opened);
  }

  /**
   * @param {string} control
   * @param {History} history
   */
  takeHistory(control, history) {
    return (this.#compared = this.#compared.then(async () => {
      const [ours, other] = [{ ...history, control }, this.#longest];
      if (!other) return void (this.#longest = ours);
      const [short, long] = ours.hashes.length > other.hashes.length ? [other, ours] : [ours, other];
      const [{ head }, isAsLong] = [short.catalog, short.hashes.length === long.hashes.length];
      if (isAsLong ? head.root === long.catalog.head.root : await isPrefixOf(head, long.hashes)) return void (this.#longest = long);
      const why = `the proofs of ${[control, other.control].sort().join(" and ")} are of different archives or histories`;
      if (!this.isForked) this.findings.add("history", "the catalog", why);
      this.isForked = true;
    }));
  }

  /** @param {string[]} examined The controls that were asked for. */
  end(examined) {
    const [{ findings, brought }, exports] = [this, [...this.#exports]];
    // In the portal, each control's state says that no key is pinned.
    if (brought.key === null && !brought.held) noteNoKey(findings);
    const seeds = [...new Set(exports.flatMap((it) => it.sampling?.seed ?? []))];
    if (exports.length > 0) compareSeeds(seeds, brought.seeds ?? [], "bundle.json", findings);
    if (new Set(exports.map((it) => JSON.stringify([it.period, it.sampling]))).size > 1) {
      findings.add("sample", "bundle.json", "the controls' exports differ in their period, seed or size");
    }

    const [listed, seen] = [exports.flatMap((it) => it.listed.map((one) => one.control_id)), new Set()];
    for (const id of listed) if (seen.size === seen.add(id).size) findings.add("controls", id, "the export lists it twice");
    for (const id of [...seen].filter((it) => !examined.includes(it))) findings.add("controls", id, "it is in the export, but was not examined", "unchecked");
    if (listed.length + examined.length === 0) findings.add("controls", "bundle.json", "it holds no control, so nothing was checked", "unchecked");
    const hers = [...new Set(brought.controls?.map((id) => id.toUpperCase()))];
    for (const id of hers.filter((it) => !examined.includes(it))) findings.add("controls", id, "it is on your list, but not in the export");
    for (const id of examined.filter((it) => hers.length > 0 && !hers.includes(it))) findings.add("controls", id, "it is in the export, but not on your list");

    const others = new Set(/** @type {string[]} */ ([]));
    for (const { files, folders, controls } of exports) {
      const owned = new Set(controls.flatMap((id) => folders.get(id)?.map(([path]) => path) ?? []));
      for (const path of [...files.unread].filter((it) => !owned.has(it) && it !== "README.txt")) {
        if (/^controls\//i.test(path)) findings.add("unexpected", path, "it lies among the controls, but belongs to none that the export lists");
        else others.add(path);
      }
    }
    const cautions = [...seedCautions(seeds), ...fileCautions([...others].sort(byCodePoints))];
    return { findings: findings.failed, unchecked: findings.unchecked, cautions };
  }
}
