// An operator who holds the keys and will sign anything. The real emitter refuses to seal nonsense, so only this can
// show that the verifier refuses it too. It shares no code with the verifier.

import { createHash, generateKeyPairSync, sign } from "node:crypto";

export const ARCHIVE = "tickmark/acme-1";
export const LOG = "control/ctl-1";
export const TIME = "2026-07-01T00:00:00Z";
export const LATER = "2026-07-02T00:00:00Z";
export const OTHER = "ab".repeat(32);
const SALT = "5a".repeat(32);
const EMPTY = "00".repeat(32);

const raw = (hex) => Buffer.from(hex, "hex");
export const hash = (...parts) => parts.reduce((it, part) => it.update(part), createHash("sha256")).digest("hex");
const leafHash = (...parts) => hash(raw("00"), ...parts);
const nodeHash = (left, right) => hash(raw(`01${left}${right}`));
const halves = (list, at = 2 ** Math.ceil(Math.log2(list.length) - 1)) => [list.slice(0, at), list.slice(at)];
const rootOf = (hashes) => (hashes.length === 1 ? hashes[0] : nodeHash(...halves(hashes).map(rootOf)));
const hashesOf = (entries) => entries.map((it) => leafHash(it.leaf));
const headOf = (entries) => ({ size: entries.length, root: rootOf(hashesOf(entries)) });

function path(index, hashes) {
  if (hashes.length === 1) return [];
  const [left, right] = halves(hashes);
  if (index < left.length) return [...path(index, left), rootOf(right)];
  return [...path(index - left.length, right), rootOf(left)];
}

function subproof(size, hashes, whole = true) {
  if (size >= hashes.length) return whole ? [] : [rootOf(hashes)];
  const [left, right] = halves(hashes);
  if (size <= left.length) return [...subproof(size, left, whole), rootOf(right)];
  return [...subproof(size - left.length, right, false), rootOf(left)];
}

export function newKey() {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const der = publicKey.export({ type: "spki", format: "der" });
  return { text: der.toString("base64"), fingerprint: hash(der), sign: (it) => sign("sha256", Buffer.from(it), privateKey) };
}

export function entry(kind, value, changes = {}) {
  const body = typeof value === "string" ? value : JSON.stringify(value);
  const leaf = { digest: hash(raw(SALT), body), from: null, kind, sealed_at: LATER, to: null, v: 1, ...changes };
  return { leaf: JSON.stringify(leaf), salt: SALT, body };
}

export function note(origin, entries, key) {
  const { size, root } = headOf(entries);
  const text = `${origin}\n${size}\n${raw(root).toString("base64")}\n`;
  return `${text}\n— ${ARCHIVE} ${Buffer.concat([raw(key.fingerprint.slice(0, 8)), key.sign(text)]).toString("base64")}\n`;
}

export const settings = (archive = ARCHIVE) =>
  entry("settings", { archive, company: "Acme", fiscal: { start_month: 1, named_by_start: false }, retention_years: 7 });

export const evidenceId = (n) => `ev_2026070100000000_ctl-1_${String(n).padStart(16, "0")}`;

export class Operator {
  key = newKey();
  first = this.key;
  trail = newKey();
  catalog = [settings(), this.keys(this.key, null)];
  log = [entry("definition", {})];
  /** The pinned head, by catalog index. */
  pins = new Map();

  keys(key, rotation) {
    const named = (it) => ({ key_id: "k", public_key: it.text });
    return entry("keys", { records: "r", logs: named(key), trail: named(this.trail), rotation });
  }

  /** Seals a run of a pass and a warning. Each hook may change a part before it is hashed. */
  seal({ record = () => {}, text = (it) => it, manifest = () => {}, run = () => {}, leaf = {} } = {}) {
    const results = ["pass", "fail"];
    const texts = results.map((result, n) => {
      const value = {
        ...{ evidence_version: "1.0", evidence_id: evidenceId(n), timestamp_utc: TIME, control_id: "CTL-1", cde_id: "C" },
        ...{ engine: { tool: "t", run_id: "1", source: "s" }, input_state: {}, result, observed_values: {} },
        rule: { rule_id: "r", key: "k", name: "n", severity: "warn", tags: [] },
      };
      record(value);
      return text(JSON.stringify(value));
    });
    const object = (it) => ({ key: "k", sha256: hash(it), version: null });
    const records = results.map((result, n) => ({ evidence_id: evidenceId(n), result, warning: n > 0, ...object(texts[n]) }));
    const listing = { records, attachments: [], removed: [], notes: [] };
    manifest(listing);
    const body = {
      ...{ control_id: "CTL-1", identity: hash(`${evidenceId(0)}\n${evidenceId(1)}\n`), time: TIME, engine: "t" },
      ...{ source: "s", run_id: "1", outcomes: OTHER, result: "fail", failing: hash('["k"]'), inputs_hashed: 0, key_id: "r" },
      ...{ counts: { pass: 1, fail: 0, warn: 1, exception: 0 }, retention_expires: "8999-01-01T00:00:00Z" },
      ...{ rules: object(""), manifest: object(JSON.stringify(listing)) },
    };
    run(body);
    const objects = { manifest: { text: JSON.stringify(listing) }, records: { ...texts.map((it) => ({ text: it })) } };
    this.log.push({ ...entry("run", body, { from: TIME, to: TIME, ...leaf }), objects });
    return this;
  }

  #heads(head = headOf(this.log)) {
    const pinned = head && { log: LOG, ...head, salt: SALT };
    this.pins.set(this.catalog.length, pinned);
    if (!pinned) return { at: LATER, root: EMPTY };
    const bits = [...BigInt(`0x${hash(LOG).slice(0, 16)}`).toString(2).padStart(64, "0")];
    const leaf = leafHash(raw(SALT), `${LOG}\n${head.size}\n${head.root}\n`);
    return { at: LATER, root: bits.reduceRight((it, bit) => (bit === "1" ? nodeHash(EMPTY, it) : nodeHash(it, EMPTY)), leaf) };
  }

  pinHeads(head) {
    this.catalog.push(entry("heads", this.#heads(head)));
    return this;
  }

  rotate({ key = newKey(), oldSigner = this.key, newSigner = key } = {}) {
    const [heads, before] = [this.#heads(), headOf(this.catalog)];
    const statement = `tickmark rotation 1\n${ARCHIVE}\n${before.size}\n${before.root}\n${key.text}\n${heads.root}\n`;
    const [old_signature, new_signature] = [oldSigner, newSigner].map((it) => it.sign(statement).toString("base64"));
    this.catalog.push(this.keys(key, { heads, old_signature, new_signature }));
    this.key = key;
    return this;
  }

  checkpoints() {
    return { catalog: note(`${ARCHIVE}/catalog`, this.catalog, this.key), log: note(`${ARCHIVE}/${LOG}`, this.log, this.key) };
  }

  proof(index = 1) {
    const [hashes, { objects, ...opened }] = [hashesOf(this.log), this.log[index]];
    const pin = (pinned) => ({ pinned, siblings: [], consistency: pinned ? subproof(pinned.size, hashes) : [] });
    const anchor = {
      catalog_checkpoint: this.checkpoints().catalog,
      catalog: { leaves: this.catalog.map((it) => it.leaf), opened: { ...this.catalog } },
      checkpoint: this.checkpoints().log,
      pins: Object.fromEntries([...this.pins].map(([at, pinned]) => [at, pin(pinned)])),
      since: Object.fromEntries(hashes.map((_, n) => [n + 1, subproof(n + 1, hashes)])),
    };
    return structuredClone({ anchor, index, ...opened, inclusion: path(index, hashes), ...objects, server_doubt: null });
  }
}
