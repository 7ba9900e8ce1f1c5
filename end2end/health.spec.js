// The health page, and evidence that has expired.

import { rmSync } from "node:fs";

import { test } from "./support/fixtures.js";

test("an auditor of one control proves that the archive was verified", async ({ company, auditor, page }) => {
  company.seal();
  company.run("verify", "--seal");
  await page.context().clearCookies();
  await auditor.signIn("auditor", "--control", "CTL-1", "--period", "2026-Q3");
  await page.getByRole("link", { name: "Health" }).click();
  await auditor.isAccessible();
  await auditor.sees(await page.locator(".slots a").first().getAttribute("href"), "verified");
  await auditor.open("/health");
  await auditor.sees(await page.getByRole("link", { name: "Prove this population" }).getAttribute("href"), "verified");
});

test("a record that is gone fails before its sealed date, and has expired after it", async ({ company, auditor, page }) => {
  const run = company.seal();
  await company.offline(() => rmSync(company.stored(run.evidence_ids[0])[0]));
  await auditor.sees(run.records[0], "failed", /missing from the archive/);
  await page.clock.setFixedTime(Date.now() + 8 * 365 * 86_400_000);
  await auditor.sees(run.records[0], "unchecked", /Expired: it can no longer be checked/);
  await auditor.sees(run.records[1], "verified");
});
