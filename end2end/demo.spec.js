// The demo, as a first visitor meets it.

import { join } from "node:path";

import { start } from "./support/company.js";
import { Visitor, expect, test } from "./support/fixtures.js";

test("the demo verifies, and started again with --tamper, both changes are caught", async ({ company, page }) => {
  // It builds the demo twice, and proves every control.
  test.setTimeout(900_000);
  const begin = (name, ...flags) => start("demo", "--home", join(company.folder, name), ...flags);
  const targets = (links) => page.locator(links).evaluateAll((all) => all.map((it) => it.getAttribute("href")));
  const hrefs = (part) => targets(`main a[href*="${part}"]`);
  let demo = await begin("honest", "--listen", "127.0.0.1:0");
  const visitor = new Visitor(page, demo);
  const signIn = async (state) => {
    await visitor.open("/sign-in");
    await expect(page.getByText("fictional").first()).toBeVisible();
    await visitor.isAccessible();
    await page.locator(".persona", { has: page.getByText("auditor", { exact: true }) }).first().click();
    await expect(visitor.panel).toHaveAttribute("data-state", state, { timeout: 120_000 });
    await visitor.isAccessible();
  };
  const pin = () => visitor.pin(/\b[0-9a-f]{64}\b/.exec(demo.printed)[0]);

  try {
    await signIn("unpinned");
    // The last quarter, as in this one's first hours most controls have no run yet.
    const last = new Date().getUTCFullYear() * 4 + Math.floor(new Date().getUTCMonth() / 3) - 1;
    await visitor.open(`/controls?period=${Math.floor(last / 4)}-Q${(last % 4) + 1}`);
    const controls = new Set(await targets('tbody td:first-child a[href*="/controls/"]'));
    expect(controls.size).toBeGreaterThanOrEqual(5);
    await pin();
    for (const control of controls) {
      await visitor.sees(control, "verified", /complete as sealed by/);
      // The row changes, the pipeline, the retired control and the mistyped id are of an earlier quarter.
      if (/SWR-(00[89]|011|01O)/.test(control)) continue;
      await visitor.sees((await hrefs("/runs/")).at(-1), "verified");
      await visitor.sees((await hrefs("/records/"))[0], "verified");
    }
    for (const [file, kinds] of [["gold_payout_holds.json", ".source, .check"], ["gold_rerun.json", ".break"]]) {
      await visitor.open("/lineage");
      await page.getByLabel("Drop a file").and(page.locator(":enabled")).setInputFiles(join(company.folder, "honest/pipeline", file));
      await page.getByRole("group", { name: "Made by" }).getByRole("link", { name: "decide_payout_holds" }).click();
      await expect(visitor.panel).toHaveAttribute("data-state", "verified");
      await expect(page.locator(`.node:is(${kinds})`)).toHaveCount(kinds === ".break" ? 1 : 3);
    }
    const remembered = await visitor.memory();
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.waitForURL("**/sign-in");
    expect(await visitor.memory()).toEqual(remembered);

    await demo.stop();
    demo = await begin("tampered", "--tamper", "--listen", new URL(demo.url).host);
    await signIn("failed");
    await expect(page.locator('tr[data-state="unpinned"]').first()).toBeVisible();
    expect((await visitor.memory()).filter(([key]) => remembered.some(([old]) => old === key))).toEqual([["tickmark.demo", expect.any(String)]]);
    const [record, control] = await targets(".notice:has-text('Tampered') a");
    await pin();
    await visitor.sees(record, "failed", /not what was sealed/);
    await visitor.isAccessible();
    await visitor.sees(control, "failed", /Entry \d+ is missing \(after an entry for/);
    await expect(page.locator(".notice.bad")).toContainText(/Entry \d+ of \S+ is missing/);
    await visitor.isAccessible();
  } finally {
    await demo.stop();
  }
});
