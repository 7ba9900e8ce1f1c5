// A control's changes, a record's recomputed verdict, and the commands that repeat its input hash.

import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";

import { BINARY } from "./support/company.js";
import { expect, test } from "./support/fixtures.js";

const check = (limit, more) => ({
  name: "<b>Net</b> agrees",
  result: "pass",
  dataset: "warehouse.marts.trips",
  thresholds: { fail_when: [{ greaterThan: limit }] },
  observed: { value: 3 },
  ...more,
});
const fact = (page, label) => page.locator("#facts .pairs > div", { has: page.getByText(label, { exact: true }) }).locator("dd");

/** Runs the page's command in a shell, in this folder. */
async function repeat(page, label, cwd) {
  const env = { PATH: `${dirname(BINARY)}:${process.env.PATH}` };
  return execFileSync("sh", ["-c", await fact(page, label).innerText()], { cwd, env, encoding: "utf8" }).trim();
}

test("the changes page links each change to the runs before and after it", async ({ company, auditor, page }) => {
  company.register("CTL-1");
  const runs = [5, 5, 50, 5].map((limit) => company.seal({ checks: [check(limit)] }));
  company.run("keys", "rotate");
  await auditor.open("/controls/CTL-1?period=2026-07-01..2036-12-31");
  await page.getByRole("link", { name: "Changes", exact: true }).click();
  await expect(page.locator(".notice.info")).toContainText("Not checked by your browser");
  await expect(page.locator("main")).not.toContainText(/verified/i);
  const [raised, lowered, keys] = await page.locator(".timeline > li").all();
  await expect(raised.locator("td")).toHaveText(["Threshold", "<b>Net</b> agrees: fail_when", /:5}/, /:50}/]);
  await expect(lowered.locator("del")).toContainText(":50}");
  await expect(keys).toContainText("The key that signs logs");
  await expect(raised.getByRole("link", { name: "Run before" })).toHaveAttribute("href", runs[1].page);
  await auditor.isAccessible();
  await auditor.sees(await raised.getByRole("link", { name: "Run after" }).getAttribute("href"), "verified");
  expect(new URL(page.url()).pathname).toBe(runs[2].page);
  await auditor.open("/controls/CTL-1/changes?period=2026-01");
  await auditor.isAccessible();
});

test("an authentic record can hold a verdict that does not follow", async ({ company, auditor, page }) => {
  const { records } = company.seal({ checks: [check(5), check(2, { name: "b" }), check(0, { name: "c", thresholds: { max: 0 } })] });
  const lines = [/Yes\. The figure is 3; the check fails if it is more than 5/, /No\..*a pass was recorded/, /cannot be recomputed/];
  for (const [at, line] of lines.entries()) {
    await auditor.sees(records[at], "verified");
    await expect(page.locator("#recomputed")).toContainText(line);
    await auditor.isAccessible();
  }
  await auditor.forgeProof((proof) => (proof.records = []));
  await auditor.open(records[0]);
  await auditor.panel.and(page.locator(':not([data-state="pending"], [data-state="verified"])')).waitFor();
  await expect(page.locator("#recomputed")).toContainText("Not recomputed");
});

test("the page's command repeats the hash, and odd names in it stay text", async ({ company, auditor, page }) => {
  const table = company.file("input.csv.gz", `id,"it's $(touch ran), ""so""",-é\n2,a,\n1,b,""\n`);
  const flags = ["--input", table, "--key", "id", "--snapshot-at", "2026-07-01T00:00:00Z"];
  const { records } = company.seal({ checks: [check(5, { dataset: 'snowflake.marts.t"; --' })], flags });
  await auditor.sees(records[0], "verified");
  expect(await repeat(page, "Command for an export", company.folder)).toBe(await fact(page, "Input hash").innerText());
  expect(existsSync(join(company.folder, "ran"))).toBe(false);
  const sql = await fact(page, "Export, if it is in Snowflake").innerText();
  expect(sql).toContain(`SELECT "ID", "it's $(touch ran), ""so""", "-é"\n`);
  expect(sql).toContain(`FROM "MARTS"."t""; --" AT(TIMESTAMP => '2026-07-01T00:00:00Z'::TIMESTAMP_TZ)`);
  await expect(fact(page, "Caution")).toContainText("90 days at most");
  await auditor.isAccessible();

  await auditor.forge(/\/records\//, (html) => html.replace("--key=id", "--key=other"));
  await auditor.sees(records[0], "failed", /differs from what was sealed/);
});

test("an attached table is offered, and a hash without a recipe gets no command", async ({ company, auditor, page }) => {
  const table = company.file("Q3 rates (Ann's).csv", "pair,rate\nEUR/PLN,4.2500\n");
  const attached = company.seal({ checks: [check(5)], flags: ["--input", table, "--key", "pair", "--attach", table] });
  await auditor.sees(attached.records[0], "verified");
  await expect(fact(page, "The file that was hashed").getByRole("link")).toHaveText("Q3 rates (Ann's).csv");
  expect(await repeat(page, "Command for that file", company.folder)).toBe(await fact(page, "It must print").innerText());

  const flags = ["--input-hash", "0".repeat(64), "--snapshot-at", "2026-07-01T00:00:00Z"];
  await auditor.sees(company.seal({ checks: [check(5, { dataset: 'db."Fx ""v1.2""".rates' })], flags }).records[0], "verified");
  await expect(fact(page, "Export, if it is in Snowflake")).toContainText('FROM "DB"."Fx ""v1.2"""."RATES" AT');
  await expect(fact(page, "Recipe")).toContainText("Not captured");
  await expect(fact(page, "Command for an export")).toHaveCount(0);
});
