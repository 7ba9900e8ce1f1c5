// A bundle's evidence and its listing, compared with what the proven entries say.

import { sha256 } from "./bytes.js";
import { openRuleSet } from "./definition.js";
import { recompute } from "./recompute.js";
import { checkSummary, openManifest, openRecord, stopIfExpired } from "./run.js";
import { Doubt, asDoubt, demand } from "./verdict.js";

const EXACTLY = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const LISTING = "population.csv";
const LISTED_COLUMNS = ["item", "status", "result", "timing", "repeated", "followed_up", "inputs_hashed", "entries"];

/**
 * @typedef {"key" | "history" | "population" | "control" | "damaged" | "sample" | "seed" | "listing" | "sign_off" | "object" | "unexpected"} FindingKind
 * @typedef {{kind: FindingKind, subject: string, detail: string}} Finding
 */

/** What checking a bundle found. */
export class Findings {
  /** @type {Finding[]} */
  failed = [];
  /** @type {Finding[]} */
  unchecked = [];

  /**
   * @param {FindingKind} kind
   * @param {string} subject
   * @param {string} detail
   * @param {"failed" | "unchecked"} state
   */
  add(kind, subject, detail, state = "failed") {
    // Each draw's proof repeats the checks of the key and of the history.
    const isRepeat = ["key", "history"].includes(kind) && this[state].some((it) => it.subject === subject && it.detail === detail);
    if (!isRepeat) this[state].push({ kind, subject, detail });
  }

  /**
   * The check's result, or else its doubt noted.
   * @template T
   * @param {FindingKind} kind
   * @param {string} subject
   * @param {() => T | Promise<T>} check
   */
  async note(kind, subject, check) {
    try {
      return await check();
    } catch (error) {
      const { message, state } = asDoubt(error);
      this.add(kind, subject, message, state);
      return undefined;
    }
  }
}

/**
 * The text that has exactly these bytes.
 * @param {import("./bytes.js").Bytes | undefined} bytes
 */
export function exactText(bytes) {
  demand(bytes !== undefined, "it is missing from the bundle");
  try {
    return EXACTLY.decode(bytes);
  } catch {
    throw new Doubt("failed", "it is not valid text");
  }
}

/** @type {(doubts: Doubt[]) => "failed" | "unchecked" | undefined} */
export const worstOf = (doubts) => (doubts.find((it) => it.state === "failed") ?? doubts[0])?.state;

export class BundleObjects {
  count = 0;
  /** @type {Map<number, Doubt[]>} What is wrong with each entry's objects. */
  entries = new Map();
  /** @type {Map<number, import("./run.js").EvidenceRecord[]>} Each run's that are as sealed. */
  records = new Map();
  /** @type {import("./run.js").DatedRun | null} The run whose objects are being checked. */
  inHand = null;

  /**
   * @param {import("./zip.js").BundleFiles} files
   * @param {Findings} findings
   * @param {string} folder Holds a folder for each entry.
   */
  constructor(files, findings, folder = "evidence") {
    this.files = files;
    this.findings = findings;
    this.folder = folder;
  }

  /**
   * Checks the objects of the item's runs and follow-ups.
   * @param {import("./population.js").Population} population
   * @param {import("./item.js").Item} item
   * @returns {Promise<Pick<import("./worksheet.js").WorksheetRow, "authentic" | "runs">>}
   */
  async check(population, item) {
    const runs = [];
    for (const run of item.runs.flatMap((entry) => population.runs.get(entry) ?? [])) {
      const { records, doubts } = await this.checkRun(run);
      runs.push({ run, records: records.map((record) => ({ record, recomputed: recompute(record) })), doubts });
    }
    const all = runs.flatMap((it) => it.doubts);
    for (const it of population.followUps) if (item.follow_ups.includes(it.index)) all.push(...(await this.checkFollowUp(it)));
    return { runs, authentic: worstOf(all) ?? (runs.length > 0 ? "verified" : "no_run") };
  }

  /** @param {import("./item.js").SealedRun} run */
  async checkRun(run) {
    const records = this.records.get(run.index) ?? [];
    this.records.set(run.index, records);
    return { records, doubts: await this.once(run.index, () => this.run(`${this.folder}/${run.index}/`, run, records)) };
  }

  /** @param {import("./item.js").SealedFollowUp} followUp */
  async checkFollowUp({ index, body: { attachment } }) {
    return attachment ? this.once(index, () => this.attachment(`${this.folder}/${index}/`, 0, attachment)) : [];
  }

  /**
   * One follow-up can answer many items.
   * @param {number} entry
   * @param {() => Promise<unknown>} check
   */
  async once(entry, check) {
    if (!this.entries.has(entry)) {
      const { findings } = this;
      const before = { failed: findings.failed.length, unchecked: findings.unchecked.length };
      await check();
      this.inHand = null;
      const since = (/** @type {"failed" | "unchecked"} */ state) =>
        findings[state].slice(before[state]).map((it) => new Doubt(state, `the file ${it.subject}: ${it.detail}`));
      this.entries.set(entry, [...since("failed"), ...since("unchecked")]);
    }
    return this.entries.get(entry) ?? [];
  }

  /**
   * @param {string} folder
   * @param {import("./run.js").DatedRun} sealed
   * @param {import("./run.js").EvidenceRecord[]} records Gets those that are as sealed.
   */
  async run(folder, sealed, records) {
    this.inHand = sealed;
    const run = sealed.body;
    await this.open(`${folder}rules.json`, (text) => openRuleSet(run.rules.sha256, text));
    const manifest = await this.open(`${folder}manifest.json`, (text) => openManifest(run, text));
    // Without it, nothing says what else belongs in its folder.
    if (!manifest) for (const path of this.files.unread) if (path.startsWith(folder)) this.files.size(path);
    for (const [position, listed] of manifest?.records.entries() ?? []) {
      const record = await this.open(`${folder}record-${position + 1}.json`, (text) => openRecord(run, listed, text));
      if (record) records.push(record);
    }
    if (manifest) await this.findings.note("object", folder, () => checkSummary(run, records));
    for (const [position, it] of manifest?.attachments.entries() ?? []) await this.attachment(folder, position, it);
  }

  /**
   * @template T
   * @param {string} path
   * @param {(text: string) => Promise<T>} open
   */
  async open(path, open) {
    const bytes = await this.files.read(path);
    return this.judge(path, () => open(exactText(bytes)));
  }

  /**
   * @param {string} folder
   * @param {number} position
   * @param {{name: string, size: number, sha256: string}} sealed
   */
  async attachment(folder, position, sealed) {
    const name = sealed.name.replace(/\.+$/, "").replace(/[^A-Za-z0-9._-]/gu, "_").slice(-60);
    const path = `${folder}attachment-${position + 1}-${name}`;
    const bytes = this.files.size(path) === sealed.size ? await this.files.unpack(path) : null;
    await this.judge(path, async () => demand(!!bytes && (await sha256(bytes)) === sealed.sha256, "it is not what was sealed"));
  }

  /**
   * @template T
   * @param {string} path
   * @param {() => Promise<T>} check
   */
  judge(path, check) {
    this.count++;
    return this.findings.note("object", path, () => {
      if (this.files.size(path) !== undefined) return check();
      if (this.files.size(`${path}.expired.txt`) !== undefined && this.inHand) stopIfExpired(this.inHand);
      const noted = "it is missing; a note in its place says that the archive had lost or changed it";
      throw new Doubt("failed", this.files.size(`${path}.damaged.txt`) === undefined ? "it is missing from the bundle" : noted);
    });
  }
}

/**
 * The cells of each row, if every spreadsheet would read the same ones: one separator, which no other stands beside, and
 * quotes only around a whole cell, which no line break divides.
 * @param {string} text
 */
function rowsOf(text) {
  const lines = text.split(/\r\n?|\n/);
  const separator = /[,;\t]/.exec(text)?.[0] ?? ",";
  const aCell = new RegExp(`${separator}(?:"((?:[^"]|"")*)"|([^"${separator}]*))(?=${separator}|$)`, "gy");
  const isStray = (/** @type {string} */ it) => it !== separator && (it < " " || ",;".includes(it));
  const rows = lines.map((line, at) => {
    const cells = [...(separator + line).matchAll(aCell)];
    const isPlain = cells.map(([whole]) => whole).join("") === separator + line && ![...line].some(isStray);
    demand(isPlain, `spreadsheets could differ on its line ${at + 1}, which mixes separators or has a stray quote; check the bundle as it was downloaded`);
    return cells.map(([, quoted, bare]) => quoted ?? bare);
  });
  return rows.filter((row) => row.some(Boolean));
}

/**
 * It may have been sorted, saved by a spreadsheet, or given more columns on the right. Says whether it has such columns.
 * @param {import("./zip.js").BundleFiles} files
 * @param {import("./item.js").Item[]} items
 * @param {Findings} findings
 */
export async function checkListing(files, items, findings) {
  const bytes = await files.read(LISTING);
  const [header, ...rows] = (await findings.note("listing", LISTING, () => {
    demand(bytes !== undefined, "it is missing from the bundle");
    const all = rowsOf(new TextDecoder().decode(bytes));
    const [first = []] = all;
    const isOurs = LISTED_COLUMNS.every((name, at) => first[at] === name);
    const isRepeated = first.slice(LISTED_COLUMNS.length).some((name) => LISTED_COLUMNS.includes(name.trim().toLowerCase()));
    demand(isOurs && !isRepeated, `it does not start with the columns ${LISTED_COLUMNS.join(", ")}, each once; check the bundle as it was downloaded`);
    return all;
  })) ?? [];
  if (!header) return false;
  const unlisted = new Map(items.map((item) => [item.id, item]));
  for (const found of rows) {
    const [id, it] = [found[0], unlisted.get(found[0])];
    if (!it) {
      findings.add("listing", id, `${LISTING} lists it twice, or it is not in the population`);
      continue;
    }
    unlisted.delete(id);
    const repeated = it.repeated ? "yes" : "no";
    const sealed = [id, it.status, it.result ?? "", it.timing ?? "", repeated, it.followed_up, it.inputs_hashed, it.runs.join(" ")];
    const at = sealed.findIndex((cell, place) => cell !== (found[place] ?? ""));
    if (at >= 0) {
      findings.add("listing", id, `${LISTING} gives its ${LISTED_COLUMNS[at]} as “${found[at] ?? ""}”, but the log says “${sealed[at]}”`);
    }
  }
  for (const { id, status } of unlisted.values()) findings.add("listing", id, `${LISTING} leaves it out; its status is ${status}`);
  return [header, ...rows].some((row) => row.slice(LISTED_COLUMNS.length).some(Boolean));
}
