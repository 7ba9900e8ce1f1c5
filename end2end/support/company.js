// A real Tickmark home, with the real binary serving it on a free loopback port.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const REPOSITORY = resolve(import.meta.dirname, "../..");
export const BINARY = join(resolve(REPOSITORY, process.env.CARGO_TARGET_DIR ?? "target"), "debug/tickmark");
const env = { ...process.env, AWS_EC2_METADATA_DISABLED: "true", TICKMARK_HOME: undefined };

export const sample = (name) => join(REPOSITORY, "tests/samples", name);

/** Starts a command that serves. Resolves with its address, what it printed, and a function that ends it. */
export async function start(...args) {
  const child = spawn(BINARY, args, { env, stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(child, "exit");
  let printed = "";
  child.stderr.on("data", (chunk) => (printed += chunk));
  const url = await new Promise((found, failed) => {
    child.stdout.on("data", (chunk) => {
      const address = /Listening on (\S+)\n/.exec((printed += chunk));
      if (address) found(address[1]);
    });
    exited.then(() => failed(new Error(`tickmark ${args.join(" ")} ended:\n${printed}`)), failed);
  });
  return { url, printed, stop: () => (child.kill("SIGKILL"), exited) };
}

export class Company {
  folder = mkdtempSync(join(tmpdir(), "tickmark-"));
  home = join(this.folder, "home");
  #server;
  #runs = 0;

  constructor() {
    this.init();
  }

  init() {
    this.fingerprint = this.json("init", "--company", "Example Rides").key_fingerprint;
  }

  /** Runs a command, and returns what it printed. Findings (status 1) are an answer too. */
  run(...args) {
    const done = spawnSync(BINARY, ["--home", this.home, ...args], { env, encoding: "utf8", maxBuffer: 1 << 28 });
    if (done.status !== 0 && done.status !== 1) throw done.error ?? new Error(`${args.join(" ")}:\n${done.stderr}`);
    return done.stdout;
  }

  json(...args) {
    return JSON.parse(this.run("--json", ...args));
  }

  file(name, text) {
    writeFileSync(join(this.folder, name), text);
    return join(this.folder, name);
  }

  /** Seals a file. Each run comes with the addresses of its page and of its records' pages. */
  emit(...args) {
    return this.json("emit", ...args).runs.map((run) => ({
      ...run,
      page: `/controls/${run.control_id}/runs/${run.entry}`,
      records: run.evidence_ids.map((id) => `/records/${id}`),
    }));
  }

  /** Seals one more run of a home-made script: by default a failed check and a passed one. */
  seal({ control = "CTL-1", flags = [], ...members } = {}) {
    const checks = [
      { name: "Net amounts agree", result: "fail", thresholds: { max: 0 }, numerator: 17, denominator: 2400 },
      { name: "No trip is missing", result: "pass", observed: { value: 0 }, dataset: "marts.trips" },
    ];
    const started_at = new Date(Date.UTC(2026, 6, 1, this.#runs++)).toISOString();
    const results = { tickmark: 1, engine: "parity.py", source: "ledger_vs_marts", started_at, checks, ...members };
    return this.emit(this.file("results.json", JSON.stringify(results)), "--control", control, ...flags)[0];
  }

  register(control, more = {}) {
    const definition = { control_id: control, cde_id: "CDE-1", title: "Fares add up", owner: "owner@example.com" };
    const schedule = { frequency: "hourly", time_zone: "UTC", effective_from: "2026-07-01" };
    const controls = [{ ...definition, ...schedule, ...more }];
    this.run("controls", "import", this.file("controls.json", JSON.stringify({ controls })));
  }

  /** The archive's files whose paths hold every part, in order. */
  stored(...parts) {
    const all = readdirSync(join(this.home, "archive"), { recursive: true, withFileTypes: true });
    const paths = all.filter((it) => it.isFile()).map((it) => join(it.parentPath, it.name));
    return paths.filter((path) => parts.every((part) => path.includes(part))).sort();
  }

  /** Serves the home. A restart keeps the address, and so what browsers remember of it. */
  async serve(...flags) {
    await this.#server?.stop();
    const address = this.url ? new URL(this.url).host : "127.0.0.1:0";
    this.#server = await start("--home", this.home, "serve", "--listen", address, ...flags);
    this.url = this.#server.url;
  }

  /** Changes the disk while no server runs, so that none answers from its caches. */
  async offline(change) {
    await this.#server.stop();
    const result = change();
    await this.serve();
    return result;
  }

  /** Copies the home as it is now. The function that it resolves with puts that copy back. */
  async backUp() {
    const copy = mkdtempSync(join(this.folder, "copy-"));
    await this.offline(() => cpSync(this.home, copy, { recursive: true }));
    return () =>
      this.offline(() => {
        rmSync(this.home, { recursive: true });
        cpSync(copy, this.home, { recursive: true });
      });
  }

  link(role = "auditor", ...flags) {
    const printed = this.run("link", "create", "--subject", `${role}@example.com`, "--role", role, ...flags);
    return /http\S+/.exec(printed)[0];
  }

  async close() {
    await this.#server?.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
