// A third party's real witness on loopback.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";

import { test as base } from "./fixtures.js";

export const test = base.extend({
  /** It knows the company's archive, which sends to it. */
  witness: async ({ company }, use) => {
    const child = spawn("python3", [resolve(import.meta.dirname, "../../tests/witness/start.py")], { stdio: ["pipe", "pipe", "inherit"] });
    const [exited, lines] = [once(child, "exit"), createInterface(child.stdout)[Symbol.asyncIterator]()];
    const witness = JSON.parse((await lines.next()).value);
    base.skip("skipped" in witness, witness.skipped);
    const { origin, key } = company.json("witness", "log");
    child.stdin.write(`register ${origin} ${key}\n`);
    await lines.next();
    company.run("witness", "add", witness.url, "--key", witness.key);
    await use({ ...witness, archive: origin.replace(/\/catalog$/, "") });
    child.stdin.end();
    await exited;
  },
});
