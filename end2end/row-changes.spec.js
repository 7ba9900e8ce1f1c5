// Row changes: from a changed amount to the break in its trail.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";

import { expect, test } from "./support/fixtures.js";

const SAMPLE = new URL("../tests/row_changes/samples/constructed.DRIVER_EARNINGS__ct.broken_chain.csv", import.meta.url);
const PAGE = "/controls/CTL-1/row-changes?period=2026-Q3";

/** Seals the broken sample as two batches that overlap, with the break in the second. */
function sealTrail(company) {
  const settings = { change_key: "trip_id", clear_columns: "trip_id, net_amount, city", change_headers: "user=changed_by" };
  company.register("CTL-1", { frequency: "per event", match: "dataset=DRIVER_EARNINGS", ...settings });
  const [header, ...rows] = readFileSync(SAMPLE, "utf8").trim().split(/\r?\n/);
  const withUser = rows.map((row) => `${row},${row.includes(",INSERT,") ? "" : "app_payouts"}`);
  for (const part of [withUser.slice(0, 9), withUser.slice(7)]) {
    company.emit(company.file("DRIVER_EARNINGS__ct.csv", [`${header},changed_by`, ...part].join("\n")));
  }
}

test("a changed amount leads to the break in its trail", async ({ company, auditor, page }) => {
  test.slow();
  sealTrail(company);
  const rows = page.locator(".row-list tbody tr");
  const submit = async (name, fields) => {
    for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
    await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name, exact: true }).click()]);
    await expect(auditor.panel).toHaveAttribute("data-state", "verified");
  };
  await auditor.open("/controls/CTL-1?period=2026-Q3");
  await page.getByRole("link", { name: "Row changes" }).click();
  await expect(auditor.panel).toContainText("hold 10 changes");
  await expect(rows).toHaveCount(10);
  await expect(rows.first()).toContainText("User not supplied by the source");
  await expect(page.locator(".notice.bad")).toContainText("1 break in the trail");
  await expect(page.locator("main")).not.toContainText("D0007");
  await expect(rows.nth(4)).toContainText("NULL → empty text");
  await auditor.isAccessible();

  await rows.filter({ hasText: "36.56 → 38.00" }).getByRole("link", { name: "T100001" }).click();
  await expect(rows).toHaveCount(3);
  await expect(page.locator(".row-finding")).toHaveText(/net_amount was last recorded as 38.00, but this change found 380.00/);
  const state = page.locator(".row-state");
  for (const [time, amount] of [["06:00:00", "36.56"], ["06:00:05", "38.00"], ["06:01", "380.00"]]) {
    await submit("Show the row", { "The row as of (UTC)": `2026-09-15 ${time}` });
    await expect(state.locator("div", { hasText: "net_amount" }).locator("dd")).toHaveText(amount);
  }
  await auditor.isAccessible();

  await rows.last().getByRole("link", { name: "Transaction A46" }).click();
  await expect(rows).toHaveCount(2);
  await rows.first().getByRole("link", { name: "20260915060006850000000000000001013" }).click();
  await expect(auditor.panel).toHaveAttribute("data-state", "verified");
  await expect(page.locator("tr", { hasText: "Each before-image" })).toContainText("Fail");

  await auditor.sees(`${PAGE}&key=T100002&as_of=2026-09-16`, "verified");
  await expect(state).toContainText("did not exist under this key");
  for (const [filter, count] of Object.entries({ "operation=insert": 3, "user=APP_PAYOUTS": 7, "table=other": 0, "show=findings": 1 })) {
    await auditor.sees(`${PAGE}&${filter}`, "verified");
    await expect(rows, filter).toHaveCount(count);
  }
  await auditor.sees(PAGE, "verified");
  await submit("Filter", { "From (UTC)": "2026-09-15 06:00:01", "To (UTC)": "2026-09-15 06:00:04" });
  await expect(rows).toHaveCount(3);

  await auditor.sees(PAGE, "verified");
  const drawn = () => rows.locator('a[href*="/runs/"]').allTextContents();
  const rank = (seq) => createHash("sha256").update(`my seed\nCTL-1/DRIVER_EARNINGS/${seq}`).digest("hex");
  const expected = (await drawn()).sort((a, b) => (rank(a) < rank(b) ? -1 : 1)).slice(0, 4);
  await submit("Draw a sample", { "Seed, of your own choice": "my seed", "Sample size": "4" });
  expect(await drawn()).toEqual(expected);
  expect(company.stored("_trail").some((path) => /freeze=.*seed=my\+seed&size=4/.test(readFileSync(path, "utf8")))).toBe(true);
});

test("a chunk that was altered on its way fails, one that is withheld is unchecked, and neither is shown", async ({ company, auditor, page }) => {
  sealTrail(company);
  await page.route("**/attachments/*", async (route) => {
    const response = await route.fetch();
    const body = await response.body();
    await route.fulfill({ response, body: body[0] === 0x1f ? gzipSync(String(gunzipSync(body)).replaceAll("380.00", "38.00")) : body });
  });
  await auditor.sees(PAGE, "failed", /changes-0001.jsonl.gz is not what was sealed/);
  await expect(page.locator(".row-list")).toHaveCount(0);
  await page.unrouteAll();
  await page.route("**/attachments/*", (route) => route.fulfill({ status: 503, body: "" }));
  await auditor.sees(PAGE, "unchecked");
  await expect(page.locator(".row-list")).toHaveCount(0);
});

test("a late batch explains the breaks that its absence caused, and no other", async ({ company, auditor, page }) => {
  company.register("CTL-1", { frequency: "per event", match: "dataset=T", change_key: "id", clear_columns: "*" });
  const send = (day, ...changes) => {
    const line = ([nth, op, id, net]) => `${day.replaceAll("-", "")}06000000${String(nth).padStart(19, "0")},${op},${day} 06:00:00,${id},${net}`;
    company.emit(company.file("T__ct.csv", ["header__change_seq,header__change_oper,header__timestamp,id,net", ...changes.map(line)].join("\n")));
  };
  const update = (nth, id, from, to) => [[nth, "B", id, from], [nth, "U", id, to]];
  send("2026-06-29", [1, "I", "a", 1], [2, "I", "b", 1], [3, "I", "c", 1], [4, "I", "d", 1], [5, "I", "e", 1], [6, "D", "e", 1]);
  send("2026-07-01", ...update(1, "a", 2, 3), ...update(2, "b", 9, 3), ...update(3, "c", 7, 3), [4, "I", "d", 5], ...update(5, "e", 2, 3));
  const year = "/controls/CTL-1/row-changes?period=2026";
  await auditor.sees(year, "verified");
  await expect(page.locator(".notice.bad")).toContainText("5 breaks in the trail");

  send("2026-06-30", ...update(1, "a", 1, 2), ...update(2, "b", 1, 2), [3, "D", "d", 1], [4, "I", "e", 2]);
  await auditor.sees(year, "verified");
  await expect(page.locator(".notice.bad")).toContainText("2 breaks in the trail, 4 other findings");
  await expect(page.locator(".row-explained")).toHaveCount(3);
  await expect(page.locator(".row-finding", { hasText: "outside the trail" })).toHaveText([/as 2, but this change found 9/, /as 1, but this change found 7/]);
  await auditor.isAccessible();
  // The late batch lies in the quarter before.
  await auditor.sees(PAGE, "verified");
  await expect(page.locator(".row-list")).not.toContainText("outside the trail");
  await expect(page.locator(".row-finding").first()).toContainText("widen the period");
});

test("a row is found by its composite, partly masked key as the page shows it", async ({ company, auditor, page }) => {
  company.register("CTL-1", { frequency: "per event", match: "dataset=DRIVER_EARNINGS", change_key: "trip_id, driver_id", clear_columns: "trip_id" });
  company.emit(company.file("DRIVER_EARNINGS__ct.csv", readFileSync(SAMPLE)));
  await auditor.sees(PAGE, "verified");
  const shown = await page.locator(".row-list").getByRole("link", { name: /^T100001, masked/ }).first().innerText();
  for (const typed of [shown, shown.toUpperCase().replace(" MASKED ", "")]) {
    await page.getByLabel("Row's key").fill(typed);
    await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
    await expect(page.locator(".row-list tbody tr")).toHaveCount(3);
  }
});
