// axe-core on every page, in light and in dark.

import { sample } from "./support/company.js";
import { PROOF, Visitor, expect, test } from "./support/fixtures.js";

test("the pages for those who are not signed in", async ({ company, page }) => {
  const visitor = new Visitor(page, company);
  for (const path of ["/", "/sign-in"]) {
    await visitor.open(path);
    await visitor.isAccessible();
  }
  const link = company.link();
  await page.route("**/sign-in.js", (route) => route.abort());
  await page.goto(link);
  await visitor.isAccessible();
  await page.locator("#redeem button").click();
  await expect(page.getByRole("button", { name: "Sign out" })).toBeVisible();
});

test("the pages that list and search", async ({ company, newcomer }) => {
  await newcomer.isAccessible();
  company.register("CTL-1");
  company.seal();
  company.emit(sample("dbt/1.12.8/build_fail/run_results.json"));
  const lists = ["/controls?period=2026", "/controls/CTL-1?period=2026", "/search?period=2026", "/search?dataset=none"];
  for (const path of [...lists, "/trust", "/nowhere", "/search?period=never"]) {
    await newcomer.open(path);
    await newcomer.isAccessible();
  }
});

test("a run, a record and the Trust page, in each state", async ({ company, newcomer, page }) => {
  const [run] = company.emit(sample("dbt/1.12.8/build_fail/run_results.json"), "--control", "CTL-1");
  const check = async (path, state) => {
    await newcomer.sees(path, state);
    await page.locator(".steps details").evaluateAll((all) => all.forEach((it) => (it.open = true)));
    await newcomer.isAccessible();
  };
  await check(run.page, "unpinned");
  await newcomer.pin();
  await check(run.records[0], "verified");
  await newcomer.paste(company.run("checkpoint").replace(/\n\d+\n/, "\n1\n"));
  await newcomer.isAccessible();
  await check(run.page, "failed");
  await page.route(PROOF, (route) => route.abort());
  await check(run.records[0], "unchecked");
});
