// An owner corrects a slip, an admin approves, and the auditor's browser shows both counts.

import { expect, test } from "./support/fixtures.js";

const REASON = "The matrix says <b>weekly</b>";

test("a slip goes from Home through approval to the population, the worksheet and the pack", async ({ auditor, company, page }) => {
  company.register("CTL-1", { frequency: "daily", effective_from: "2026-07-06", effective_to: "2026-07-26" });
  for (const day of ["06", "13", "20"]) company.seal({ started_at: `2026-07-${day}T06:00:00Z`, checks: [{ name: "Totals agree", result: "pass" }] });
  company.seal({ started_at: "2026-07-13T09:00:00Z" });
  const main = page.locator("main");
  const press = (name) => Promise.all([page.waitForEvent("load"), page.getByRole("button", { name }).first().click()]);

  await auditor.signIn("owner");
  await page.getByRole("link", { name: "Correct CTL-1" }).click();
  await expect(page.getByLabel("Its true frequency")).toHaveValue("weekly");
  await page.getByLabel("Reason").fill(REASON);
  await press("Propose");
  await expect(main).toContainText(/COR-\d+ is proposed/);
  await page.getByRole("link", { name: "A run was a test" }).click();
  await page.getByRole("checkbox", { name: "2026-07-13 09:00" }).check();
  await page.getByLabel("The environment").fill("production");
  await page.getByLabel("Reason").fill("A trial");
  await press("Propose");
  await expect(main).toContainText("This was not accepted");
  await auditor.isAccessible();
  await page.getByLabel("The environment").fill("staging");
  await press("Propose");

  await auditor.signIn("admin");
  await auditor.isAccessible();
  for (const words of [REASON, "A trial"]) {
    await auditor.open("/");
    await expect(main).toContainText(words);
    await press("Approve COR-");
  }

  await auditor.signIn("auditor");
  await auditor.sees("/controls/CTL-1/population?period=2026-Q3", "verified");
  await expect(page.getByRole("row", { name: "As sealed" }).getByRole("cell").last()).toHaveText("19");
  await expect(page.getByRole("row", { name: /^As corrected/ }).getByRole("cell").last()).toHaveText("0");
  await expect(page.locator("#corrections")).toContainText(new RegExp(`${REASON}.*owner@example.com.*admin@example.com`));
  await expect(page.locator("#items")).toContainText("As corrected: Pass");
  await auditor.isAccessible();

  await auditor.open("/controls/CTL-1/samples?period=2026-Q3");
  await page.locator("#method-failures").check();
  await press("Draw the sample");
  await page.locator("#sheet tr", { hasText: "2026-07-07" }).filter({ hasText: "As corrected: Not due" }).click();
  await expect(main).toContainText(REASON);

  const pack = "/controls/CTL-1/pack?period=2026-Q3";
  await auditor.sees(pack, "verified");
  await expect(page.locator("#corrections")).toContainText(REASON);
  await auditor.forge(/\/pack\?/, (text) => text.replace("admin@example.com", "cfo@example.com"));
  await auditor.sees(pack, "failed", /cfo@example.com/);
});
