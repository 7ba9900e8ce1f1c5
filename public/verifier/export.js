// An engagement's export, bundle format 2: what it says of itself, and what concerns all its controls at once.

import { Findings, exactText } from "./bundle-files.js";
import { compareControls, compareSeeds, demandWellNamed, formatOf, noteNoKey } from "./bundled.js";
import { fileCautions, seedCautions } from "./caution.js";
import { demandSeed } from "./draw.js";
import { isPrefixOf } from "./merkle.js";
import { byCodePoints } from "./run.js";
import { aCount, aText, aTime, anId, listOf, objectOf, optional, readJson } from "./shape.js";
import { Doubt, demand } from "./verdict.js";
import { BundleFiles } from "./zip.js";

/** @typedef {import("./bundle.js").Brought} Brought */
/** @typedef {Awaited<ReturnType<typeof read>>} Export */
/** @typedef {ReturnType<typeof controlPart>} Part */
/** @typedef {[number, number]} Moment The catalog's size in a proof, and at its freeze. */

/**
 * What a proof that holds says of the archive. `hashes` are those of the catalog's leaves, and `frozenAt` is its size at the freeze.
 * @typedef {{catalog: import("./checkpoint.js").Checkpoint, hashes: string[], frozenAt: number, fingerprint: string,
 *   checkpoint: import("./checkpoint.js").Checkpoint, extended: import("./history.js").Held[]}} History
 */

/** @type {import("./shape.js").Shape<number | "by_frequency">} */
const aSize = (value, where) => {
  demand(value !== 0 && !(Number(value) >= 2 ** 32), `${where} is malformed`);
  return value === "by_frequency" ? value : aCount(value, where);
};

const anExportsContents = objectOf({
  product: aText,
  made_at: aTime,
  period: aText,
  sampling: optional(objectOf({ seed: aText, size: aSize })),
  controls: listOf(objectOf({ control_id: anId, freeze: optional(aText), sample: listOf(aText), damaged: optional(aText) })),
});

/** For people. */
const UNSEALED = ["README.txt", "verify.html"];
const FORKED = new Doubt("failed", "the controls' proofs are not all of one archive and one history");
const STALE = new Doubt("failed", "it is of an earlier moment than the export's other controls; export them all again");

/** @type {WeakMap<Blob, Promise<Export>>} */
const OPENED = new WeakMap();

/** @param {import("./bytes.js").Bytes | undefined} bytes */
function readContents(bytes) {
  const contents = readJson(exactText(bytes), anExportsContents, "bundle.json");
  const { period, sampling, controls } = contents;
  demand(controls.length > 0, "bundle.json lists no control");
  demandWellNamed(controls.map(({ freeze }) => ({ period, freeze })), "the period or a freeze in bundle.json is malformed");
  if (sampling) demandSeed(sampling.seed);
  return contents;
}

/** @param {Blob} zip */
async function read(zip) {
  const files = await BundleFiles.open(zip);
  const bytes = await files.read("bundle.json");
  const format = formatOf(bytes);
  const none = { product: "", made_at: "", period: "", sampling: null, controls: [] };
  const { controls: listed, ...contents } = format === 1 ? none : readContents(bytes);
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
export function controlPart({ files, folders, listed, controls, period, sampling }, control) {
  const own = { listed: listed.find((it) => it.control_id === control), files: folders.get(control) ?? [] };
  return { control, others: controls.filter((it) => it !== control), period, sampling, blob: files.blob, ...own };
}

/** What no one control shows: one history, her list, her seed and stray files. The portal gives an export for each control. */
export class Whole {
  findings = new Findings();
  /** @type {Map<Export, Map<string, Moment>>} With the moment of each control's proof that holds. */
  #exports = new Map();
  /** @type {{control: string, history: History} | undefined} */
  #longest;
  /** Compares one history at a time. */
  #compared = Promise.resolve();
  #isForked = false;

  /** @param {Brought} brought */
  constructor(brought) {
    this.brought = brought;
  }

  /** @param {Export} opened */
  takeExport(opened) {
    if (!this.#exports.has(opened)) this.#exports.set(opened, new Map());
  }

  /**
   * @param {Export} opened
   * @param {string} control
   * @param {History} history
   */
  takeHistory(opened, control, history) {
    return (this.#compared = this.#compared.then(async () => {
      this.#exports.get(opened)?.set(control, [history.hashes.length, history.frozenAt]);
      const [ours, other] = [{ control, history }, (this.#longest ??= { control, history })];
      const [short, long] = history.hashes.length > other.history.hashes.length ? [other, ours] : [ours, other];
      const [{ head }, { catalog, hashes }] = [short.history.catalog, long.history];
      if (head.size === catalog.head.size ? head.root === catalog.head.root : await isPrefixOf(head, hashes)) this.#longest = long;
      else if (!this.#isForked) {
        this.#isForked = true;
        this.findings.add("history", "the catalog", `the proofs of ${[control, other.control].sort().join(" and ")} are of different archives or histories`);
      }
    }));
  }

  /**
   * The controls whose proofs hold, but which the others' discredit. Of two histories, nothing says which is the true one.
   * Within one ZIP, an older proof could hide what was sealed since.
   * @returns {Map<string, Doubt>}
   */
  discredited() {
    const doubts = new Map();
    for (const moments of this.#exports.values()) {
      const latest = [...moments.values()].reduce((a, b) => ((b[0] - a[0] || b[1] - a[1]) > 0 ? b : a), [0, 0]);
      for (const [control, [size, frozenAt]] of moments) {
        if (this.#isForked) doubts.set(control, FORKED);
        else if (size !== latest[0] || frozenAt !== latest[1]) doubts.set(control, STALE);
      }
    }
    return doubts;
  }

  /** @param {string[]} examined The controls that were asked for. */
  end(examined) {
    const [{ findings, brought }, exports] = [this, [...this.#exports.keys()]];
    // In the portal, each control's state says that no key is pinned.
    if (brought.key === null && !brought.held) noteNoKey(findings);
    const seeds = [...new Set(exports.flatMap((it) => it.sampling?.seed ?? []))];
    if (exports.length > 0) compareSeeds(seeds, brought.seeds ?? [], "bundle.json", findings);
    for (const size of new Set(exports.map((it) => String(it.sampling?.size ?? 0)))) {
      if (size !== (brought.size ?? size)) findings.add("sample", "bundle.json", `the sample's size is ${size}, not ${brought.size}, which you gave`);
    }

    const [listed, seen] = [exports.flatMap((it) => it.listed.map((one) => one.control_id)), new Set()];
    for (const id of listed) if (seen.size === seen.add(id).size) findings.add("control", id, "the export lists it twice");
    for (const id of [...seen].filter((it) => !examined.includes(it))) findings.add("control", id, "it is in the export, but was not examined", "unchecked");
    if (listed.length + examined.length === 0) findings.add("control", "bundle.json", "there is no control, so nothing was checked", "unchecked");
    compareControls(examined, brought.controls ?? [], findings);

    const others = new Set(/** @type {string[]} */ ([]));
    for (const { files, folders, controls } of exports) {
      const owned = new Set(controls.flatMap((id) => folders.get(id)?.map(([path]) => path) ?? []));
      for (const path of [...files.unread].filter((it) => !owned.has(it) && !UNSEALED.includes(it))) {
        if (/^controls\//i.test(path)) findings.add("unexpected", path, "it lies among the controls, but belongs to none that the export lists");
        else others.add(path);
      }
    }
    const cautions = [...seedCautions(seeds), ...fileCautions([...others].sort(byCodePoints))];
    return { findings: findings.failed, unchecked: findings.unchecked, cautions };
  }
}
