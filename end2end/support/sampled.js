// A daily control with something of everything, to draw from.

import { mkdirSync } from "node:fs";
import { join } from "node:path";

export const PERIOD = "2026-07-20..2026-08-08";
export const itemId = (day) => `CTL-1/2026-${day}T00:00:00Z`;

/** It ran each day of `PERIOD` but 25 July, and failed on 22 July. Its rules changed on 4 August. */
export function sealDays(company) {
  company.register("CTL-1", { frequency: "daily" });
  mkdirSync(join(company.folder, "runs"));
  for (let day = 20; day < 40; day++) {
    const checks = [{ name: "Net amounts agree", result: day === 22 ? "fail" : "pass", observed: { value: 1700 + day } }];
    if (day >= 35) checks.push({ name: "No trip is missing", result: "pass" });
    const run = { tickmark: 1, engine: "parity.py", source: "ledger", started_at: new Date(Date.UTC(2026, 6, day, 6)), checks };
    if (day !== 25) company.file(`runs/${day}.json`, JSON.stringify(run));
  }
  company.emit(join(company.folder, "runs"), "--control", "CTL-1");
}
