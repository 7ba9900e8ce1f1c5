// The population's page, and each way to hide a failed run from it.

import { readFileSync, rmSync } from "node:fs";
import { spawnSync } from "node:child_process";
import { join } from "node:path";

import { expect, test } from "./support/fixtures.js";

const DAY = "/controls/CTL-1/population?period=2026-07-01";
const PASSED = { checks: [{ name: "No trip is missing", result: "pass" }] };

/** An hourly control that passes at midnight, fails at one (entry 2) and passes at two. */
function sealDay(company) {
  company.register("CTL-1");
  return [company.seal(PASSED), company.seal(), company.seal(PASSED)][1];
}

/** The address to which the server leads, at which the page can be forged. */
async function stable(visitor, path) {
  await visitor.sees(path, "verified");
  return visitor.page.url().slice(visitor.portal.url.length);
}

test("a population is proven, stays frozen, and leads to its runs and rows", async ({ company, auditor, page }) => {
  const failed = sealDay(company);
  await auditor.open("/controls?period=2026-Q3");
  await page.getByRole("link", { name: "Fares add up" }).click();
  await expect(auditor.panel.locator("h2")).toHaveText(/^2,208 occurrences, complete as sealed by \d{4}-\d\d-\d\d [\d:]{8} UTC$/);
  const frozen = page.url();
  await expect(page.locator(".calendar svg a")).toHaveCount(2208);
  await expect(page.getByRole("link", { name: "Draw a sample" })).toHaveAttribute("href", /samples\?period=2026-Q3&freeze=4\./);

  await expect(page.locator('.calendar a:not([tabindex="-1"])')).toHaveCount(1);
  await page.locator(".calendar a").first().focus();
  for (const key of ["ArrowRight", "ArrowDown", "ArrowLeft"]) await page.keyboard.press(key);
  await expect(page.locator(":focus title")).toHaveText("2026-07-01 01:00: Fail");
  await page.keyboard.press("Enter");
  await page.waitForURL(company.url + failed.page);

  company.seal({ started_at: "2026-08-10T05:30:00Z" });
  await page.goto(frozen);
  await expect(auditor.panel).toHaveAttribute("data-state", "verified");
  await expect(page.locator("#differences")).toContainText("Sealed after the freeze: 1 run.");
  const requests = [];
  page.on("request", (it) => requests.push(it.url()));
  await page.locator(".calendar a", { hasText: "2026-08-10 05:00: Missed" }).click();
  await expect(page.locator("tr.target")).toContainText(/2026-08-10 05:00.*Missed/);
  await expect(page.locator("tr.target")).toBeInViewport();
  await page.getByRole("link", { name: "Next page" }).click();
  await expect(page.locator(".pager")).toContainText("1,001 to 1,050 of 2,208");
  await page.getByRole("link", { name: "Failed (1)" }).click();
  await expect(page.locator(".pager")).toHaveText("1 to 1 of 1");
  await expect(page).toHaveURL(`${frozen}&show=fail#items`);
  await page.goBack();
  await expect(page.locator(".pager")).toContainText("1,001 to 1,050 of 2,208");
  expect(requests.filter((url) => !url.includes("/assets/"))).toEqual([]);
  await auditor.open("/trust");
  await page.goto(`${frozen}&cursor=950#item-966`);
  await expect(page.locator("tr.target")).toContainText("2026-08-10 05:00");
  await expect(page.locator("tr.target")).toBeInViewport();
  await expect(auditor.panel).toHaveAttribute("data-state", "verified");
  await page.locator("#differences").getByRole("link", { name: "freeze anew" }).click();
  await expect(page.getByRole("link", { name: "Failed (2)" })).toBeVisible();
  await expect(auditor.panel).toHaveAttribute("data-state", "verified");
  await expect(page.locator("#differences")).toBeEmpty();
});

test("every kind of schedule and list is drawn, with the items that the server finds", { tag: "@firefox" }, async ({ company, auditor, page }) => {
  const served = async () => (await page.request.get(page.url().replace("/controls/", "/api/v1/controls/").split("&show")[0])).json();
  const schedules = [
    ["2026-10-24..2026-10-26", { frequency: "every 20 minutes", time_zone: "Europe/Warsaw" }, /219 occurrences/],
    ["2026-07-01..2026-10-31", { frequency: "every 6 hours", time_zone: "Australia/Lord_Howe", offset: "90m" }, /492 occurrences/],
    ["2026-07-01..2026-10-31", { frequency: "weekdays", exempt_dates: ["2026-07-06"], requires: ["a <b>"] }, /87 occurrences/],
    ["2026-07-01..2026-10-31", { frequency: "weekly", time_zone: "America/Santiago", grace: "90m" }, /17 occurrences/],
    ["2026-Q3", { frequency: "quarterly", grace: "1h" }, /1 occurrence,/],
    ["2200", { frequency: "daily" }, /0 occurrences.*\(provisional\)/],
    ["2026", { frequency: "per event" }, /3 events/],
    ["2026", null, /No schedule; 4 runs/],
  ];
  for (const [n, [period, schedule, headline]] of schedules.entries()) {
    const control = `CTL-${n}`;
    if (schedule) company.register(control, schedule);
    const run = { control, started_at: "2026-07-07T06:00:00Z", run_id: "twice", source: "<i>ledger</i>\u202e" };
    company.seal(run);
    company.seal({ ...run, ...PASSED });
    company.seal({ control, started_at: "2026-10-25T00:30:00Z", ...PASSED });
    company.seal({ control, started_at: "2026-07-11T06:00:00Z", flags: ["--environment", "staging"] });
    await auditor.sees(`/controls/${control}/population?period=${period}`, "verified", headline);
    const { items } = await served();
    const starts = items.slice(0, 50).map(({ start }) => start.replace("T", " ").replace("Z", " UTC"));
    expect(await page.locator("#items td:nth-child(3)").allTextContents()).toEqual(starts);
    const cells = await page.locator(".calendar svg a title").allTextContents();
    expect(cells.reduce((sum, words) => sum + Number(/worst of (\d+)/.exec(words)?.[1] ?? 1), 0)).toBe(items.length);
  }
  const weekdays = "/controls/CTL-2/population?period=2026-07-01..2026-10-31";
  await auditor.sees(`${weekdays}&show=missed&cursor=9`, "verified");
  await expect(page.locator(".pager")).toContainText("10 to 59 of 86");
  const { items, unscheduled, not_production, conflicts } = await served();
  const lists = {
    incomplete: items.filter((it) => it.status === "incomplete"),
    late: items.filter((it) => it.timing?.endsWith("_late")),
    repeated: items.filter((it) => it.repeated),
    unanswered: items.filter((it) => ["late", "overdue"].includes(it.followed_up)),
    ...{ unscheduled, not_production, conflicts },
  };
  for (const [show, rows] of Object.entries(lists)) {
    await auditor.sees(`${weekdays}&show=${show}`, "verified");
    await expect(page.locator("#items [aria-current]"), show).toContainText(`(${rows.length})`);
    await expect(page.locator("#items tbody tr"), show).toHaveCount(Math.min(rows.length, 50));
  }
});

test("a failed run removed from the index is still shown, and named", async ({ company, auditor, page }) => {
  const failed = sealDay(company);
  const remove = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('DELETE FROM evidence_index WHERE entry_index = 2'); db.commit()";
  expect(spawnSync("python3", ["-c", remove, join(company.home, "index.db")]).status).toBe(0);
  await auditor.sees(DAY, "verified", /24 occurrences, complete/);
  await expect(page.getByRole("link", { name: "Failed (1)" })).toBeVisible();
  await expect(page.locator(".notice.warn")).toContainText("The index disagrees with the log on 1 run.");
  await expect(page.locator("#index li")).toHaveText("Fail 2026-07-01 01:00:00 UTC is missing from the index.");
  await expect(page.locator("#index li a")).toHaveAttribute("href", failed.page);
  await auditor.isAccessible();
});

test("a failed run removed from the server's reply is caught", async ({ company, auditor, page }) => {
  sealDay(company);
  const path = await stable(auditor, DAY);
  const edit = (holder, member, from, to) => (holder[member] = holder[member].replace(from, to));
  for (const [forge, words] of [
    [({ log }) => log.leaves.splice(2, 1), /signed log has 4 entries, but 3 were given, so 1 is left out/],
    [({ log }) => (log.leaves[2] = null), /Entry 2 is missing \(after an entry for 2026-07-01T00:00:00Z and before an entry for 2026-07-01T02/],
    [({ log }) => delete log.opened[2], /Entry 2, a run for 2026-07-01T01:00:00Z: it was withheld/],
    [({ log }) => delete log.opened[0], /Entry 0, a definition: it was withheld/],
    [({ log }) => edit(log.opened[2], "body", '"result":"fail"', '"result":"pass"'), /Entry 2, .*not what was sealed/],
    [({ log }) => edit(log.leaves, 2, /2026-07-01T01/g, "2025-07-01T01"), /do not add up/],
    [({ log }) => ([log.leaves[2], log.opened[2]] = [log.leaves[1], log.opened[1]]), /do not add up/],
    [(proof) => (proof.rule_sets = {}), /rule set of entry \d: the server withheld it/],
  ]) {
    await auditor.forgeProof(forge);
    await auditor.sees(path, "failed", words);
    await expect(auditor.panel).not.toContainText("complete as sealed");
    await expect(page.getByRole("link", { name: "Draw a sample" })).toBeHidden();
    await expect(page.getByRole("link", { name: "Download as CSV" })).toBeVisible();
    await expect(page.locator(".unproven")).toHaveCount(3);
  }
  await auditor.isAccessible();
});

test("a failed run removed from the page is put back, and a second list is caught", async ({ company, auditor, page }) => {
  sealDay(company);
  const path = await stable(auditor, DAY);
  await auditor.forge(/CTL-1\/population\?/, (html) => html.replace("Failed</dt><dd>1", "Failed</dt><dd>0").replace('<div id="items">', "$&All is well."));
  await auditor.sees(path, "verified");
  await expect(page.locator(".unproven")).toHaveCount(0);
  await expect(page.locator("main")).not.toContainText("All is well");
  await expect(page.locator(".calendar a.fail")).toHaveAttribute("href", "/controls/CTL-1/runs/2");
  await expect(page.locator("#items tr", { hasText: "Fail" })).toHaveCount(1);
  await expect(page.locator("#totals")).toContainText("All occurrences24");
  await auditor.forge(/CTL-1\/population\?/, (html) => html.replace("</main>", '<p id="items">All is well.</p></main>'));
  await auditor.sees(path, "failed", /“items” is missing or doubled/);
});

test("without a proof, the page keeps the server's totals, marked as its word, and the CSV", async ({ company, auditor, browser, page }) => {
  sealDay(company);
  const isOfUse = async (shown) => {
    await expect(shown.locator(".unproven").first()).toContainText(/Not checked by your browser.*Failed1.*Missed21All24/);
    await expect(shown.locator("main")).toContainText("Not checked by your browser");
    const [download] = await Promise.all([shown.waitForEvent("download"), shown.getByRole("link", { name: "Download as CSV" }).click()]);
    expect(readFileSync(await download.path(), "utf8")).toContain("CTL-1/2026-07-01T01:00:00Z,2,fail");
  };
  // As over plain http.
  await page.addInitScript(() => delete Crypto.prototype.subtle);
  await auditor.sees(DAY, "unchecked", /https/);
  await isOfUse(page);
  await auditor.isAccessible();

  const context = await browser.newContext({ javaScriptEnabled: false, storageState: await page.context().storageState() });
  const plain = await context.newPage();
  await plain.goto(company.url + DAY);
  await isOfUse(plain);
  await context.close();
});

test("a failure sealed after the freeze shows in its row", async ({ company, auditor, page }) => {
  company.register("CTL-1");
  company.seal(PASSED);
  company.seal(PASSED);
  const path = await stable(auditor, DAY);
  company.seal({ started_at: "2026-07-01T00:30:00Z" });
  company.seal({ started_at: "2026-07-01T01:30:00Z", flags: ["--environment", "dev"] });
  company.seal({ started_at: "2026-07-01T01:40:00Z", ...PASSED });
  await auditor.sees(path, "verified");
  await expect(page.locator("tr:has(#item-1)")).toContainText("Fail sealed after the freeze");
  await expect(page.locator("tr:has(#item-2)")).not.toContainText("Fail");
});

test("a failed run removed from disk is caught", async ({ company, auditor, page }) => {
  sealDay(company);
  const path = await stable(auditor, DAY);
  const remove = (...parts) => rmSync(company.stored("control/ctl-1", ...parts)[0]);
  await company.offline(() => remove("entries", "02.json"));
  await auditor.sees(path, "failed", /Entry 2 is missing/);
  await expect(page.locator(".unproven").first()).toContainText("All24");

  // With all that came after it, the log is whole in itself, and shorter than what was pinned and seen.
  await company.offline(() => [remove("entries", "03.json"), remove("checkpoints"), remove("checkpoints")]);
  await auditor.sees(DAY, "failed", /had 4 entries then|does not extend/);
});

test("other time-zone rules, or none, are no sign of tampering", async ({ company, auditor, page }) => {
  company.register("CTL-1", { time_zone: "Europe/Warsaw" });
  await auditor.forgeProof((proof) => (proof.offsets[0].seconds -= 3600));
  await auditor.sees(DAY, "unchecked", /disagree on the time in Europe\/Warsaw/);
  await page.unrouteAll();
  await page.addInitScript(() => {
    const Real = Intl.DateTimeFormat;
    Intl.DateTimeFormat = function (locale, options) {
      return new Real(locale, { ...options, timeZone: options.timeZone.replace("Warsaw", "Atlantis") });
    };
  });
  await auditor.sees(DAY, "unchecked", /does not know the time zone Europe\/Warsaw/);
});

test("each band of the calendar lies below the last, on screen and on paper", async ({ company, auditor, page }) => {
  company.register("CTL-1", { frequency: "every 12 hours" });
  await auditor.sees("/controls/CTL-1/population?period=2026-07-01..2026-10-31", "verified");
  for (const media of ["screen", "print"]) {
    await page.emulateMedia({ media });
    const [first, second] = await Promise.all([0, 1].map((n) => page.locator(".calendar svg").nth(n).boundingBox()));
    expect(first.height).toBeGreaterThan(0);
    expect(second.y).toBeGreaterThanOrEqual(first.y + first.height);
  }
});

test("the page is accessible, and without a pinned key says so", async ({ company, newcomer, page }) => {
  sealDay(company);
  await newcomer.sees(DAY, "unpinned", /against a key that you have not pinned/);
  await page.getByText("How it was checked").click();
  await newcomer.isAccessible();
  company.register("CTL-2", { frequency: "daily" });
  await newcomer.sees("/controls/CTL-2/population?period=2026-07", "unpinned");
  await newcomer.isAccessible();
});
