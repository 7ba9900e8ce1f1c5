// Bundles: taking one apart, putting it together again, and asking both verifiers about it.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { pathToFileURL } from "node:url";
import { crc32, deflateRawSync, inflateRawSync } from "node:zlib";

import { BundleFiles } from "../../public/verifier/zip.js";
import { BINARY } from "./company.js";
import { expect } from "./fixtures.js";

const STATES = ["verified", "failed", "unchecked"];

/** Little-endian numbers, each as its width in bytes and its value. */
function fields(...numbers) {
  return Buffer.concat(
    numbers.map(([width, value]) => {
      const bytes = Buffer.alloc(8);
      bytes.writeBigUInt64LE(BigInt(value));
      return bytes.subarray(0, width);
    }),
  );
}

/** A ZIP of `[name, contents, size to claim]`. With `zip64` it has the records that a very large one needs. */
export function zipOf(files, { zip64 = false } = {}) {
  const [body, directory] = [[], []];
  let start = 0;
  for (const [path, contents, claimed] of files) {
    const [name, bytes] = [Buffer.from(path), Buffer.from(contents)];
    const packed = deflateRawSync(bytes);
    const sizes = [[4, packed.length], [4, claimed ?? bytes.length]];
    const shared = fields([2, 45], [2, 0x800], [2, 8], [2, 0], [2, 33], [4, crc32(bytes)], ...sizes, [2, name.length]);
    const extra = zip64 ? fields([2, 1], [2, 8], [8, start]) : Buffer.alloc(0);
    const rest = fields([2, extra.length], [2, 0], [8, 0], [4, zip64 ? 0xffffffff : start]);
    body.push(fields([4, 0x04034b50]), shared, fields([2, 0]), name, packed);
    directory.push(fields([4, 0x02014b50], [2, 45]), shared, rest, name, extra);
    start += 30 + name.length + packed.length;
  }
  const [list, count] = [Buffer.concat(directory), directory.length / 5];
  const large = fields([4, 0x06064b50], [8, 44], [2, 45], [2, 45], [8, 0], [8, count], [8, count], [8, list.length], [8, start]);
  const locator = fields([4, 0x07064b50], [4, 0], [8, start + list.length], [4, 1]);
  const [few, at] = zip64 ? [0xffff, 0xffffffff] : [count, start];
  const end = fields([4, 0x06054b50], [4, 0], [2, few], [2, few], [4, list.length], [4, at], [2, 0]);
  return Buffer.concat([...body, list, ...(zip64 ? [large, locator] : []), end]);
}

/** A bundle's files, by name. */
export class Unpacked extends Map {
  static async of(bytes) {
    const [files, unpacked] = [await BundleFiles.open(new Blob([bytes])), new Unpacked()];
    for (const path of [...files.unread]) unpacked.set(path, Buffer.from(await files.read(path)));
    return unpacked;
  }

  edit(name, from, to) {
    const before = this.get(name).toString();
    expect(before).toMatch(from);
    return this.set(name, before.replace(from, to));
  }

  editJson(name, change) {
    const value = JSON.parse(this.get(name));
    change(value);
    return this.set(name, JSON.stringify(value));
  }

  /** Changes the sample, and its id to match. */
  editSample(change) {
    const id = createHash("sha256").update(this.editJson("sample.json", change).get("sample.json")).digest("hex");
    return this.editJson("bundle.json", (it) => (it.sample_id = id.slice(0, 16)));
  }

  without(prefix) {
    return new Unpacked([...this].filter(([name]) => !name.startsWith(prefix)));
  }
}

/** The XML of a workbook's parts, by name. Its ZIP has no comment and no extra fields. */
export function workbookParts(bytes) {
  const parts = new Map();
  for (let at = 0; bytes.readUInt32LE(at) === 0x04034b50; ) {
    const start = at + 30 + bytes.readUInt16LE(at + 26);
    const end = start + bytes.readUInt32LE(at + 18);
    parts.set(bytes.toString("utf8", at + 30, start), inflateRawSync(bytes.subarray(start, end)).toString());
    at = end;
  }
  return parts;
}

export const workbookText = (bytes) => [...workbookParts(bytes).values()].join();

/** An auditor's own computer: a verify.html on its disk, and no network. */
export class Desk {
  constructor(page, company) {
    this.page = page;
    this.company = company;
    this.panel = page.locator("#verification");
  }

  async open(html = this.company.run("bundle", "verifier")) {
    await this.page.context().setOffline(true);
    await this.page.goto(pathToFileURL(this.company.file("verify.html", html)).href);
  }

  /** Gives the ZIP to the page and to the command, expects them to agree, and returns what they found. */
  async check(zip, { key = this.company.fingerprint, checkpoint = "", seed = "" } = {}) {
    const path = this.company.file("given.zip", zip);
    await this.page.getByLabel("Bundle", { exact: true }).setInputFiles({ name: "given.zip", mimeType: "application/zip", buffer: zip });
    await this.page.getByLabel("The company's key").fill(key);
    await this.page.getByLabel("Checkpoint").fill(checkpoint);
    await this.page.getByLabel("Your seed").fill(seed);
    await expect(this.panel).toHaveCount(0);
    await this.page.getByRole("button", { name: "Check the bundle" }).click();
    const [state, text] = [await this.panel.getAttribute("data-state"), await this.panel.innerText()];
    const cells = (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent));
    const findings = (await this.page.locator("#findings tbody tr").evaluateAll(cells)).map(([kind, subject]) => `${kind} ${subject}`);
    const rows = await this.page.locator("#sheet tbody tr").evaluateAll(cells);

    const flags = Object.entries({ key, against: checkpoint, seed }).flatMap(([name, value]) => (value ? `--${name}=${value}` : []));
    const ran = spawnSync(BINARY, ["bundle", "verify", path, "--json", ...flags], { encoding: "utf8", env: {} });
    const report = JSON.parse(ran.stdout);
    const theirs = { state: STATES[ran.status], findings: report.findings?.map((it) => `${it.kind} ${it.subject}`) ?? [] };
    expect({ state, findings }, `${text}\n${ran.stdout.slice(-900)}`).toEqual(theirs);
    if (rows.length > 0 || state === "verified") {
      const authentic = { Verified: true, "Not authentic": false };
      const ids = await this.page.locator("#sheet [data-item]").evaluateAll((all) => all.map((it) => it.dataset.item));
      const ours = rows.map((row, at) => [ids[at], authentic[row[3]] ?? null, row[7].toLowerCase()]);
      expect(ours).toEqual(report.items.map((it) => [it.id, it.authentic, it.deviation ?? "none"]));
    }
    if (state !== "verified") await expect(this.panel.locator("h2")).not.toContainText(/verified/i);
    return { state, findings, text, rows };
  }
}
