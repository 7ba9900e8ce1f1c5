// Drawing a sample and working through it.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";

import { Visitor, expect, test } from "./support/fixtures.js";
import { PERIOD, itemId, sealDays } from "./support/sampled.js";

const SAMPLE_PROOF = /\/samples\/\w+\/proof/;

test.beforeEach(({ company }) => sealDays(company));

const rowOf = (page, day) => page.locator("#sheet tr", { has: page.locator(`[data-item*="2026-${day}T"]`) });
const pathOf = (page) => new URL(page.url()).pathname;

/** The worksheet's items, once the browser has drawn them. */
async function ids(page) {
  await page.locator("#sheet table").waitFor();
  return page.locator("#sheet [data-item]").evaluateAll((all) => all.map((it) => it.dataset.item));
}

async function submit({ page }, button) {
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: button }).click()]);
}

/** Fills in the open form and sends it. */
async function send(visitor, { method = "random", size, seed, list, file }) {
  const { page } = visitor;
  await page.locator(`#method-${method}`).check();
  if (size) await page.locator("#basis-own").check().then(() => page.getByLabel("Number of items").fill(String(size)));
  if (seed) await page.getByLabel("Seed").first().fill(seed);
  if (list) await page.getByLabel("Paste the list").fill(list);
  if (file) await page.getByLabel("Or choose a file").setInputFiles(file);
  await submit(visitor, "Draw the sample");
}

async function draw(visitor, choices, period = PERIOD) {
  await visitor.open(`/controls/CTL-1/samples?period=${period}`);
  await send(visitor, choices);
  await expect(visitor.panel).toHaveAttribute("data-state", "verified");
  return pathOf(visitor.page);
}

test("a failure sealed after the freeze shows beside its item's pass", async ({ auditor, company, page }) => {
  const path = await draw(auditor, { method: "list", list: `${itemId("07-21")}\n${itemId("07-23")}` });
  company.seal({ started_at: "2026-07-21T09:00:00Z" });
  await auditor.sees(path, "verified");
  await expect(rowOf(page, "07-21")).toContainText("Fail sealed after the freeze");
  await expect(rowOf(page, "07-23")).not.toContainText("Fail");
});

test("each method draws, and the browser repeats it", async ({ auditor, company, page }) => {
  const evaluation = page.locator("#evaluation");
  await draw(auditor, { seed: "it's <b>$HOME</b>  %s", size: 8 });
  await expect(auditor.panel).toContainText("Random, with the seed it's <b>$HOME</b>");
  await expect(evaluation).toContainText("in 8 items, you can be 95% confident");
  const population = await page.request.get(company.url + (await page.getByText("population.json").first().getAttribute("href")));
  company.file("population.json", await population.text());
  const printed = execFileSync("sh", ["-c", await page.locator("pre").textContent()], { cwd: company.folder, encoding: "utf8" });
  expect(printed.trim().split("\n").map((line) => line.slice(65))).toEqual(await ids(page));

  await draw(auditor, { method: "by_month", seed: "b", size: 5 });
  expect((await ids(page)).filter((id) => id.includes("-07-"))).toHaveLength(3);
  await draw(auditor, { method: "by_rule_version", seed: "c", size: 3 });
  await expect(rowOf(page, "07-25")).toContainText("Missed");
  await draw(auditor, { method: "failures" });
  expect(await ids(page)).toEqual([itemId("07-22"), itemId("07-25")]);
  await expect(evaluation).toContainText("2 deviations in 2 items. They were chosen because they did not pass");
  // They differ, as the same request twice in one second is one sample.
  const lists = { "08-01": { list: "8/1/2026 0:00\n7/22/2026 0:00" }, "08-02": { file: company.file("list.csv", "Slot;Note\n02.08.2026;a\n22.07.2026;b") } };
  for (const [first, given] of Object.entries(lists)) {
    await draw(auditor, { method: "list", ...given });
    expect(await ids(page)).toEqual([itemId(first), itemId("07-22")]);
    await expect(evaluation).toContainText("no statistical conclusion unless");
  }
  await auditor.open(`/controls/CTL-1/samples?period=${PERIOD}`);
  await expect(page.getByRole("group", { name: "Draws" }).locator("tbody tr")).toHaveCount(6);
  await auditor.isAccessible();
});

test("the form plans, refuses with advice, keeps what was typed, and warns of an old seed", async ({ auditor, page }) => {
  await draw(auditor, { seed: "old", size: 2 });
  await auditor.open("/controls/CTL-1/samples?period=2026-07");
  await page.getByLabel("Expected rate").fill("5");
  await page.keyboard.press("Tab");
  await expect(page.locator("#plan-advice")).toContainText("lower the expected rate");
  await page.getByLabel("Expected rate").fill("1");
  await page.keyboard.press("Tab");
  await expect(page.locator('[data-size="size"]')).toHaveText("93");
  await send(auditor, { seed: "old" });
  await expect(page.locator(".notice.bad")).toContainText("lower the size to 31");
  await page.locator("#basis-table").check();
  await page.getByLabel("Daily (this control)").fill("4");
  await auditor.isAccessible();
  await submit(auditor, "Draw the sample");
  await page.getByLabel("use it anyway").check();
  await submit(auditor, "Draw the sample");
  await expect(page.locator(".notice.warn")).toContainText("had used this seed before");
  expect(await ids(page)).toHaveLength(4);

  await auditor.open("/controls/CTL-1/samples?period=2026-08");
  await expect(page.locator('[name="table_daily"]')).toHaveValue("4");
  const list = "2026-08-01\n</textarea><h1>&amp;";
  await send(auditor, { method: "list", list });
  await expect(page.locator(".notice.bad")).toContainText("Row 2");
  await expect(page.getByLabel("Paste the list")).toHaveValue(list);
  await auditor.isAccessible();
});

test("without JavaScript she draws, extends, replaces and rolls forward; with it, all is verified", async ({ auditor, browser, company, page: scripted }) => {
  const context = await browser.newContext({ javaScriptEnabled: false, storageState: await scripted.context().storageState() });
  const plain = new Visitor(await context.newPage(), company);
  const { page } = plain;
  await plain.open("/controls/CTL-1/samples?period=2026-07-26..2026-07-31");
  await page.getByLabel("Confidence").fill("90");
  await submit(plain, "Update sizes");
  await expect(page.locator('[data-size="size"]')).toHaveText("45");
  await send(plain, { seed: "first", size: 2 });
  const first = pathOf(page);
  await expect(page.locator("main")).not.toContainText(/verified/i);
  await expect(page.locator("#parameters")).toContainText(/Not checked by your browser.*population6.*sample2/);
  await expect(page.getByRole("link", { name: "CSV" })).toHaveAttribute("href", /population\.csv\?period=.*&freeze=/);
  const served = async () => (await (await page.request.get(`${company.url}/api/v1${pathOf(page)}`)).json()).items.map((it) => it.id);
  await page.getByLabel("Items to add").fill("2");
  await submit(plain, "Extend the sample");
  const [gone, ...kept] = await served();
  await page.locator('[name="item"]').selectOption(gone);
  await page.getByLabel("Reason").fill("Used in the <walkthrough>");
  await submit(plain, "Replace the item");
  expect((await served()).slice(0, 3)).toEqual(kept);
  await expect(page.getByLabel("Period to add")).toHaveValue("2026-08-01..2026-12-31");
  await page.getByLabel("Period to add").fill("2026-08-01..2026-08-08");
  await submit(plain, "Roll forward");
  await send(plain, { seed: "first", size: 5 });
  await expect(page.locator(".notice.bad")).toContainText("give a new one");
  await send(plain, { seed: "second" });

  await auditor.sees(pathOf(page), "verified", /4 of the 6 occurrences .* seed first, 1 replaced[^]*5 of the 8 occurrences .* seed second/);
  await expect(scripted.locator("#evaluation")).toContainText(/Together.*0 deviations in 9 items, you can be 90%/);
  await expect(scripted.locator("#parameters")).toContainText(`${gone.slice(6, 16)}: Used in the <walkthrough>`);
  await auditor.isAccessible();
  await auditor.sees(first, "verified");
  await expect(scripted.locator(".notice.warn")).toContainText("superseded");
  await expect(scripted.locator(".amendments")).toHaveCount(0);
  await context.close();
});

test("she steps by keyboard, and her count stays in the browser", async ({ auditor, page }) => {
  const path = await draw(auditor, { seed: "all but one", size: 19 });
  const [order, pane, evaluation] = [await ids(page), page.locator(".in-hand"), page.locator("#evaluation")];
  await expect(rowOf(page, "07-22")).toContainText(/Verified.*Fail.*Overdue.*No timely follow-up/);
  await expect(evaluation).toContainText("With 2 deviations in 19 items");
  const requests = [];
  page.on("request", (it) => requests.push(it.url()));
  await page.getByRole("group", { name: "Sampled items" }).focus();
  for (const key of ["Tab", "ArrowDown", "j", "k"]) await page.keyboard.press(key);
  await expect(pane).toContainText("Item 2 of 19");
  for (const key of ["End", "ArrowDown"]) await page.keyboard.press(key);
  await expect(pane).toContainText("Item 19 of 19");
  await page.keyboard.press("n");
  await expect(pane).toContainText(`Item ${order.findIndex((id) => /07-2[25]/.test(id)) + 1} of`);
  await page.keyboard.press("Space");
  await expect(evaluation).toContainText(/With 1 deviation in 19 items.*at most 22.7%.*otherwise than proposed: 1 item/);
  await rowOf(page, "07-22").getByText("2026-07-22", { exact: true }).click();
  await expect(pane).toContainText(/None was sealed.*Net amounts agree.*Not recomputed/);
  expect(requests).toEqual([]);
  await auditor.isAccessible();
  await auditor.sees(path, "verified");
  await expect(evaluation).toContainText("With 1 deviation in 19 items");
});

test("a forged page or reply is caught", async ({ auditor, page }) => {
  const path = await draw(auditor, { seed: "all but one", size: 19 });
  const order = await ids(page);
  await auditor.forge(`**${path}`, (html) => html.replace(/<div id="(subject|sheet|parameters|evaluation)">/g, "$&All is well."));
  await auditor.sees(path, "verified");
  expect(await ids(page)).toEqual(order);
  await expect(page.locator("main")).not.toContainText("All is well");
  await auditor.forge(`**${path}`, (html) => html.replace("</main>", '<p id="evaluation">All is well.</p></main>'));
  await auditor.sees(path, "failed", /“evaluation” is missing or doubled/);
  const forgeJson = (pattern, change) => auditor.forge(pattern, (text) => JSON.stringify(((it) => (change(it), it))(JSON.parse(text))));
  await auditor.forge(SAMPLE_PROOF, (text) => text.replace("all but one", "a kind seed"));
  await auditor.sees(path, "failed", /parameters of another sample/);
  await expect(page.locator("#sheet")).not.toContainText("Verified");
  await forgeJson(SAMPLE_PROOF, (proof) => delete proof.runs[3]);
  await auditor.sees(path, "failed", /entry 3: its records were withheld/);
  await forgeJson(SAMPLE_PROOF, (proof) => (proof.runs[3].records = {}));
  await auditor.sees(path, "failed", /withheld/);
  await forgeJson(/population\/proof/, (proof) => delete proof.log.opened[3]);
  await auditor.sees(path, "failed", /entry 3, a run for 2026-07-22/i);
  await expect(page.locator("#evaluation")).toContainText("No conclusion");
  await expect(page.locator("#parameters")).toContainText(/Not checked by your browser.*sample19Proposed deviations2/);

  await forgeJson(SAMPLE_PROOF, (proof) => (proof.runs[3].records[0] = { unavailable: "timed out" }));
  await auditor.sees(path, "unchecked", /timed out/);
  await expect(rowOf(page, "07-22")).toContainText("Could not be checked");
  await expect(page.locator("#evaluation")).toContainText("1 item could not be checked, so no conclusion");
  await auditor.isAccessible();

  // The same runs on two pages.
  await page.unrouteAll();
  await page.route(SAMPLE_PROOF, async (route) => {
    const [proof, isFirst] = [await (await route.fetch({ url: route.request().url().split("?")[0] })).json(), !route.request().url().includes("?")];
    const runs = Object.fromEntries(Object.entries(proof.runs).filter(([entry]) => entry < 9 === isFirst));
    await route.fulfill({ json: { ...proof, runs, next_cursor: isFirst ? "9" : null } });
  });
  await auditor.sees(path, "verified");
});

test("an altered record is proposed as a deviation, and no other is", async ({ auditor, company, page }) => {
  const path = await draw(auditor, { method: "list", list: "2026-07-21\n2026-08-05" });
  const record = company.stored("month=08/day=05").find((it) => readFileSync(it, "utf8").includes("1736"));
  await company.offline(() => writeFileSync(record, readFileSync(record, "utf8").replace('"value":1736', '"value":0')));
  await auditor.sees(path, "failed", /2026-08-05T00:00:00Z: record ev_\S+: it is not what was sealed/);
  await expect(rowOf(page, "08-05")).toContainText("Not authentic");
  await expect(rowOf(page, "08-05").getByRole("checkbox")).toBeChecked();
  await expect(rowOf(page, "07-21")).toContainText("Verified");
  await expect(page.locator("#evaluation")).toContainText(/1 deviation in 2 items.*puts the archive in doubt/);
  await auditor.isAccessible();
});

test("nothing supports relying beneath a failed verification, whatever is ticked or replaced", async ({ auditor, company, page }) => {
  company.seal({ started_at: "2026-08-07T07:00:00Z", checks: [{ name: "a", result: "pass" }], flags: ["--attach", company.file("report.txt", "17 rows")] });
  const whole = await draw(auditor, { seed: "whole", size: 3 }, "2026-08-05..2026-08-07");
  await expect(page.locator("#evaluation")).toContainText("supports relying");
  await draw(auditor, { seed: "all but one", size: 5 }, "2026-08-01..2026-08-06");
  const [gone] = await ids(page);
  await page.locator('[name="item"]').selectOption(gone);
  await page.getByLabel("Reason").fill("Walkthrough");
  await submit(auditor, "Replace the item");
  const replaced = pathOf(page);
  await auditor.sees(replaced, "verified");
  expect(await ids(page)).not.toContain(gone);

  const attached = company.stored().find((it) => readFileSync(it, "utf8") === "17 rows");
  await company.offline(() => writeFileSync(attached, "0 rows"));
  await auditor.sees(whole, "failed", /an attachment or a rule set/);
  await rowOf(page, "08-07").getByRole("checkbox").uncheck();
  await expect(page.locator("#evaluation")).toContainText("0 deviations in 3 items. No conclusion follows");
  await expect(page.locator("main")).not.toContainText("relying");
  await expect(page.locator('[name="item"]')).not.toContainText("08-07");

  const record = company.stored(`month=08/day=${gone.slice(14, 16)}`, "ev_")[0];
  await company.offline(() => writeFileSync(record, `${readFileSync(record, "utf8")} `));
  await auditor.sees(replaced, "failed", /not what was sealed/);
  await expect(rowOf(page, gone.slice(11, 16))).toContainText(/Replaced, and still counts.*Not authentic/);
  await expect(page.locator("#evaluation")).toContainText("1 deviation in 6 items. No conclusion follows");
});

test("a tick belongs to its sample, and an extension starts with a copy", async ({ auditor, page }) => {
  const box = rowOf(page, "07-22").getByRole("checkbox");
  const first = await draw(auditor, { seed: "all but one", size: 19 });
  await box.uncheck();
  await draw(auditor, { method: "failures" });
  await expect(box).toBeChecked();
  await auditor.sees(first, "verified");
  await page.getByLabel("Items to add").fill("1");
  await submit(auditor, "Extend the sample");
  await expect(box).not.toBeChecked();
  await box.check();
  await auditor.sees(pathOf(page), "verified");
  await expect(box).toBeChecked();
  await auditor.sees(first, "verified");
  await expect(box).not.toBeChecked();
});

test("without a pinned key no row says verified", async ({ newcomer, page }) => {
  await newcomer.open(`/controls/CTL-1/samples?period=${PERIOD}`);
  await send(newcomer, { seed: "s", size: 4 });
  await expect(newcomer.panel).toHaveAttribute("data-state", "unpinned");
  await expect(page.locator("#sheet")).toContainText("Key not pinned");
  await expect(page.locator("#sheet")).not.toContainText("Verified");
});

test("Enter beside a rate updates the sizes, and beside the seed it draws", async ({ auditor, page }) => {
  const enter = async (label, text) => {
    await page.getByLabel(label).first().fill(text);
    await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  };
  await auditor.open(`/controls/CTL-1/samples?period=${PERIOD}`);
  await enter("Tolerable rate", "20");
  await expect(page.locator("[data-size=size]")).toHaveText("14");
  await enter("Seed", "entered");
  expect(await ids(page)).toHaveLength(14);
  await expect(page.locator("#sheet table")).not.toContainText("T00:00:00Z");
});
