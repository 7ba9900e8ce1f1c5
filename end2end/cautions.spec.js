// What stands beside a good verdict, on the population's page, on the worksheet and in verify.html.

import { readFileSync } from "node:fs";

import { Desk } from "./support/bundles.js";
import { expect, test } from "./support/fixtures.js";
import { PERIOD, sealDays } from "./support/sampled.js";

const SEED = "hers\u00a0alone";

test("each view gives the cautions and how far her checkpoint reaches, and her seed finds another", async ({ auditor, company, page }) => {
  sealDays(company);
  company.seal({ started_at: "2026-07-23T09:00:00Z", flags: ["--environment", "staging"] });
  const minutes = company.run("checkpoint");
  const cautions = () => page.locator("[data-caution]").evaluateAll((all) => all.map((it) => it.dataset.caution));
  const pinned = ["defined_late", "rules_changed", "other_environment", "sealed_late"];
  const reach = page.locator(".reach", { hasText: /Your checkpoint pins the archive as of \d{4}-\d\d-\d\d [\d:]{8} UTC/ });

  const population = `/controls/CTL-1/population?period=${PERIOD}`;
  await auditor.sees(population, "verified", /5 cautions/);
  expect(await cautions()).toEqual(["unpinned", ...pinned]);
  await expect(reach).toHaveCount(0);
  await expect(page.getByRole("link", { name: "Give a checkpoint" })).toHaveAttribute("href", "/trust");
  await expect(await auditor.paste(minutes)).toBeVisible();
  await auditor.sees(population, "verified", /leaves out 1 run from other environments, of which 1 did not pass/);
  expect(await cautions()).toEqual(pinned);
  await expect(reach).toBeVisible();
  const left = page.locator('[data-caution="other_environment"]');
  await left.getByText("List 1 entry").click();
  await expect(left.getByRole("link")).toHaveAttribute("href", "/controls/CTL-1/runs/20");

  await page.getByRole("link", { name: "Draw a sample" }).click();
  await page.getByLabel("Number of items").fill("3");
  await page.getByLabel("Seed").fill(SEED);
  await page.getByLabel("Your own number").check();
  await page.getByRole("button", { name: "Draw the sample" }).click();
  await expect(auditor.panel).toHaveAttribute("data-state", "verified");
  expect(await cautions()).toEqual([...pinned, "seed"]);
  await expect(page.locator('[data-caution="seed"]')).toContainText("U+00A0");
  await expect(reach).toBeVisible();

  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Download the bundle" }).click()]);
  const [desk, zip] = [new Desk(page, company), readFileSync(await download.path())];
  await desk.open();
  expect(await desk.check(zip, { checkpoint: minutes, seed: SEED })).toMatchObject({ state: "verified", text: expect.stringContaining("from your seed") });
  expect(await cautions()).toEqual([...pinned, "seed"]);
  await expect(reach).toBeVisible();
  await page.emulateMedia({ media: "print" });
  await expect(left).toBeVisible();
  await page.emulateMedia({ media: "screen" });

  // It looks the same, and draws other items.
  const other = await desk.check(zip, { checkpoint: minutes, seed: "hers alone" });
  expect(other).toMatchObject({ state: "failed", findings: ["seed sample.json"], text: expect.stringContaining("not one that you gave") });
});
