// An existing archive's record is the server's word; an adopted one is proven, from its adoption on.

import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "./support/fixtures.js";

const FAILED = "ev_2026010306000700_ctl-a";

test("a record is checked by the server, and once adopted is proven in the browser", async ({ company, auditor, page }, info) => {
  const [python, emitter] = ["../.tools/services/bin/python", "../tests/independent/old_emitter.py"].map((it) => join(import.meta.dirname, it));
  const { settings, keys } = JSON.parse(execFileSync(python, [emitter, "embedded", join(company.folder, "old")], { encoding: "utf8" }));
  await company.offline(() => appendFileSync(join(company.home, "tickmark.toml"), settings + keys));
  company.register("CTL-A", { frequency: "daily", effective_from: "2026-01-01" });
  const look = (name) => page.screenshot({ path: info.outputPath(`${name}.png`), fullPage: true });

  await auditor.open("/");
  await page.getByRole("link", { name: "Existing archive" }).click();
  await expect(page.locator("tbody tr")).toHaveCount(24);
  await look("list");
  await auditor.isAccessible();
  await auditor.sees(`/existing/${FAILED}`, "server", /Checked by the server; completeness not proven/);
  await look("existing");
  await auditor.isAccessible();

  expect(company.json("adopt").records).toBe(24);
  await page.reload();
  await page.getByRole("link", { name: "Have your browser prove the adopted record" }).click();
  await expect(auditor.panel).toHaveAttribute("data-state", "verified");
  await expect(auditor.panel).toContainText("The proof dates from the adoption");
  await expect(auditor.panel.locator('[data-step="hmac"] .who')).toHaveText("Nothing to compare");
  await look("adopted");
  for (const path of ["/records/ev_2026010606000000_ctl_b", "/controls/CTL-A/runs/1"]) await auditor.sees(path, "verified", /Adopted/);
  await auditor.sees("/controls/CTL-A/population?period=2026-01-01..2026-01-06", "verified", /existing archive: 6 runs/);
  await look("population");

  const [copy] = company.stored(FAILED);
  writeFileSync(copy, readFileSync(copy, "utf8").replace("fail", "pass"));
  await auditor.sees(`/records/${FAILED}`, "failed", /not what was sealed/);
});
