// One link pins her witnesses, and what they confirm needs no checkpoint: in the portal, in her files and in verify.html.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { Desk, workbookText } from "./support/bundles.js";
import { expect } from "./support/fixtures.js";
import { PERIOD, sealDays } from "./support/sampled.js";
import { test } from "./support/witness.js";

const POPULATION = `/controls/CTL-1/population?period=${PERIOD}`;
const WITNESSED = /xisted by \d{4}-\d\d-\d\d [\d:]{8} UTC, witnessed by witness\.example/;

test("the letter's link pins a witness once she confirms it, and each view says what it witnessed", async ({ newcomer, company, witness, page }) => {
  sealDays(company);
  company.run("checkpoint");
  const line = company.json("witness", "list").trust;
  await newcomer.open(`/trust#${line}`);
  await expect(page.locator("#offered")).toContainText(witness.key);
  expect(await newcomer.memory()).toEqual([]);
  await page.getByRole("button", { name: "Pin all of it" }).click();
  await expect(page.locator("#pinned .outcome")).toHaveAttribute("data-state", "verified");
  await expect(page.locator("#letter .hash")).toHaveText([line, `${company.url}/trust#${line}`]);
  await newcomer.open("/trust#archive=tickmark/other");
  await expect(page.locator("#offered")).toContainText(`in place of${witness.archive}`);
  await newcomer.isAccessible();
  await page.getByRole("button", { name: "Leave it" }).click();

  await newcomer.sees(POPULATION, "verified", WITNESSED);
  await expect(page.locator('[data-caution^="un"], [data-caution="archive_name"]')).toHaveCount(0);
  await expect(page.locator("#items tbody tr", { hasText: WITNESSED })).toHaveCount(20);

  await newcomer.open(`/?period=${PERIOD}`);
  await expect(page.locator(".verdict")).toContainText(/20 of 20 items existed by .* witnessed by witness\.example/);

  const [desk, zip] = [new Desk(page, company), join(company.folder, "export.zip")];
  company.run("bundle", "export", "--period", PERIOD, "--output", zip);
  await desk.open();
  await page.getByLabel("Bundle", { exact: true }).setInputFiles(zip);
  await page.getByLabel("The company's key").fill(company.fingerprint);
  await page.getByLabel("Your witnesses").fill(witness.key);
  await page.getByLabel("The archive's name").fill("tickmark/other");
  await page.getByRole("button", { name: "Check the bundle" }).click();
  await expect(page.locator('.verdict[data-state="failed"]')).toContainText(`is named ${witness.archive}, not tickmark/other`);
  await page.getByText("The ZIP, and what you brought").click();
  await page.getByLabel("The archive's name").fill("");
  await page.getByLabel("The company's key").fill(line);
  await page.getByRole("button", { name: "Check the bundle" }).click();
  await expect(page.locator('.verdict[data-state="verified"]')).toContainText(WITNESSED);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "Workbook" }).click()]);
  const workbook = workbookText(readFileSync(await download.path()));
  expect(workbook).toMatch(/20 of 20 items existed by[^]*does not establish[^]*Existed by.*Witnessed by/);
  expect(workbook).not.toMatch(/None was given|Not witnessed/);
  expect(await newcomer.memory()).toEqual([]);
});

test("an archive that is put back and continued differently is not witnessed @firefox", async ({ auditor, company, witness, page }) => {
  company.register("CTL-1", { frequency: "daily" });
  const restore = await company.backUp();
  const seal = (result) => (company.seal({ started_at: "2026-07-20T06:00:00Z", checks: [{ name: "Net amounts agree", result }] }), company.run("checkpoint"));
  seal("fail");
  await restore();
  seal("pass");
  await auditor.pin(witness.key);
  await auditor.sees(POPULATION, "verified", /witnesses have not confirmed[^]*witness\.example refused this archive[^]*You gave no name/);
  await expect(page.locator("#items tbody tr").first()).not.toContainText("witnessed");
});
