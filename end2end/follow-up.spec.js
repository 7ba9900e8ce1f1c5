// An owner answers an incident, and an auditor finds the answer in her worksheet.

import { readFileSync } from "node:fs";

import { Visitor } from "./support/fixtures.js";
import { expect, test } from "./support/people.js";
import { PERIOD, sealDays } from "./support/sampled.js";

const CAUSE = "The ledger's <b>feed</b> was late &amp; torn </textarea>";

test("the owner answers and delegates, the delegate corrects, and the auditor's browser proves both", async ({ browser, company, staff, visitor, page }) => {
  sealDays(company);
  const main = page.locator("main");
  const press = (name) => Promise.all([page.waitForEvent("load"), page.getByRole("button", { name, exact: true }).click()]);
  await staff.signIn(visitor, "owner");
  await expect(main.getByRole("row", { name: /Net amounts agree/ })).toContainText(/Unanswered.*Overdue by \d+ days/);
  await visitor.isAccessible();
  await page.getByRole("link", { name: "Answer the incident of 2026-07-22" }).click();
  await page.getByLabel("Cause:").fill(CAUSE);
  await page.getByLabel("Action:").fill("Loaded it again.\nTotals agree.");
  await page.getByLabel("Compensating control").fill("Weekly review by Treasury");
  await page.getByLabel("Ticket link").fill("DQ-17");
  await page.getByLabel("Handled earlier?").fill("2026-07-23");
  await page.getByLabel("In which ticket").fill("INC-9");
  await page.getByLabel("Yes, the cause").check();
  await press("Seal the follow-up");
  await expect(main).toContainText("not a web address");
  await expect(page.getByLabel("Cause:")).toHaveValue(CAUSE);
  await visitor.isAccessible();
  await page.getByLabel("Ticket link").fill("https://tickets.example.com/DQ-17");
  await page.getByLabel("Attachment").setInputFiles(company.file("Zażółć 合計.csv", "ledger,marts\n5,5\n"));
  await press("Seal the follow-up");
  await expect(main.getByRole("row", { name: /Net amounts agree/ })).toContainText(/Resolved.*Answered late/);

  await page.getByRole("link", { name: "Home" }).click();
  await expect(main).not.toContainText("Net amounts agree");
  await page.getByLabel("The delegate's e-mail").fill("deputy@example.com");
  await page.getByLabel("Last day").fill(new Date(Date.now() + 5 * 864e5).toISOString().slice(0, 10));
  await page.getByRole("checkbox", { name: "CTL-1" }).check();
  await press("Delegate");
  await expect(page.getByRole("button", { name: /End the delegation/ })).toBeVisible();

  await staff.signIn(visitor, "deputy");
  await visitor.open(`/controls/CTL-1/follow-ups?period=${PERIOD}`);
  await page.getByRole("link", { name: /Correct entry/ }).click();
  await page.getByLabel("Cause:").fill("The marts were early");
  await press("Seal the follow-up");
  await expect(main).toContainText("deputy@example.com, delegate of owner@example.com");
  await visitor.isAccessible();

  const auditor = new Visitor(await (await browser.newContext()).newPage(), company);
  await auditor.signIn();
  await auditor.pin();
  await auditor.open(`/controls/CTL-1/samples?period=${PERIOD}`);
  await auditor.page.locator("#method-failures").check();
  await auditor.page.getByRole("button", { name: "Draw the sample" }).click();
  await expect(auditor.panel).toHaveAttribute("data-state", "verified");
  await auditor.page.locator("#sheet tr", { hasText: "2026-07-22" }).click();
  const [first, second] = [0, 1].map((at) => auditor.page.locator(".answer").nth(at));
  for (const words of [CAUSE, "Totals agree.", "Weekly review by Treasury", "DQ-17", "corrected by entry"]) await expect(first).toContainText(words);
  await expect(second).toContainText(/The marts were early.*delegate of owner@example.com.*the company's word: on 2026-07-23, in INC-9/s);
  await expect(second).toContainText(/Weekly review by Treasury.*合計.csv/s);
  const [download] = await Promise.all([auditor.page.waitForEvent("download"), first.getByRole("link", { name: "Zażółć 合計.csv" }).click()]);
  expect(download.suggestedFilename()).toBe("Zażółć 合計.csv");
  expect(readFileSync(await download.path(), "utf8")).toBe("ledger,marts\n5,5\n");
  await auditor.isAccessible();

  const worksheet = new URL(auditor.page.url()).pathname;
  await auditor.forge(/population\/proof/, (text) => text.replace("The marts were early", "Nothing went wrong"));
  await auditor.sees(worksheet, "failed", /follow-up.*not what was sealed/);
  await auditor.forge(/population\/proof/, (text) => text.replace(/,"\d+":\{"salt":"\w+","body":"[^}]*first_day[^}]*\}"\}/, ""));
  await auditor.sees(worksheet, "failed", /delegation.*withheld/);
  await auditor.page.context().close();
});
