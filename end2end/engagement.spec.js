// The whole engagement in one sitting: in the portal, and in verify.html with a saved file and a reviewer.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { Desk, Unpacked, workbookParts, zipOf } from "./support/bundles.js";
import { Visitor, expect, test } from "./support/fixtures.js";

const [INTERIM, FINAL] = ["2026-07-01..2026-07-03", "2026-07-01..2026-07-05"];
const SQL = 'select count(*)\nfrom "marts"."trips"\nwhere net < 0';
const idOf = (n) => `CTL-${String(n).padStart(2, "0")}`;

/**
 * Daily controls that pass from 1 to 3 July, but: 1 misses two days, 2 fails once, 3 raises a threshold with an
 * authorization, and 4 misses a day on which, by a correction, it was not due.
 */
function sealEngagement(company, size) {
  const ids = Array.from({ length: size }, (_, at) => idOf(at + 1));
  const controls = ids.map((control_id, at) => ({
    control_id,
    cde_id: "CDE-1",
    title: `Fares <b>${at + 1}</b> add up`,
    owner: "owner@example.com",
    frequency: "daily",
    time_zone: "UTC",
    effective_from: "2026-07-01",
    process: at % 2 ? "Payouts" : "Revenue",
    key: at < 2,
  }));
  company.run("controls", "import", company.file("controls.json", JSON.stringify({ controls })));
  const run = (day, result = "pass", max = 0) => {
    const checks = [{ name: "Net amounts agree", result, thresholds: { max, sql: SQL }, observed: { value: result === "pass" ? 0 : 17 } }];
    return company.file(`${day}.json`, JSON.stringify({ tickmark: 1, engine: "parity.py", source: "ledger", started_at: `2026-07-0${day}T06:00:00Z`, checks }));
  };
  const special = [() => [run(1)], () => [run(1), run(2, "fail"), run(3)], () => [run(1), run(2)], () => [run(1), run(3)]];
  ids.forEach((id, at) => company.emit(...(special[at]?.() ?? [run(1), run(2), run(3)]), "--control", id));
  company.emit(run(3, "pass", 5), "--control", idOf(3), "--change-reason", "Rounding", "--change-ticket", "CHG-7", "--change-approver", "The controller");
  const { id } = company.json("correction", "propose", "--control", idOf(4), "--period", INTERIM, "--exempt", "2026-07-02", "--reason", "A holiday", "--by", "Owner");
  company.run("correction", "approve", id, "--by", "Admin");
}

/** The page as she works it, with a count of her clicks. A field that she fills takes one too. */
function benchOf(page) {
  const bench = {
    clicks: 0,
    verdict: page.locator("#verification"),
    row: (n) => page.locator(`tr[data-control="${idOf(n)}"]`),
    card: (kind, n) => page.locator(`.card[data-kind="${kind}"]`, n ? { hasText: idOf(n) } : {}),
    stage: (name) => page.getByRole("navigation", { name: "Your work" }).getByRole("link", { name: new RegExp(`^${name}`) }),
    click: (target) => (bench.clicks++, target.click()),
    press: (name, within = page) => bench.click(within.getByRole("button", { name, exact: true })),
    fill: (field, text) => (bench.clicks++, field.fill(text)),
    async download(name) {
      const [file] = await Promise.all([page.waitForEvent("download"), bench.press(name)]);
      return readFileSync(await file.path());
    },
    open: (text) => page.getByLabel("Saved work").setInputFiles({ name: "work.json", mimeType: "application/json", buffer: Buffer.from(text) }),
  };
  return bench;
}

test("25 controls go from sign-in to a workbook in 15 clicks, and one for each incident, change and correction", async ({ company, page }) => {
  test.setTimeout(240_000);
  sealEngagement(company, 25);
  const [visitor, bench, sent] = [new Visitor(page, company), benchOf(page), []];
  page.on("request", (it) => sent.push(`${it.method()} ${it.url()} ${it.postData() ?? ""}`));

  bench.clicks++;
  await page.goto(company.link("auditor", "--period", INTERIM));
  await expect(bench.verdict).toHaveAttribute("data-state", "unpinned", { timeout: 60_000 });
  await bench.fill(page.getByLabel("The key's fingerprint"), company.fingerprint);
  await bench.press("Pin this");
  await expect(bench.verdict).toHaveAttribute("data-state", "verified", { timeout: 60_000 });
  await expect(bench.verdict).toContainText("25 of 25 populations, with 75 items");
  await expect(page.locator("tfoot td")).toHaveText(["25 controls", "25 of 25", /\d+/, "75", "4", "3", "1", "1", "0 of 25", "0 of 25", "0 of 25"]);
  const checkpoint = new URL(page.url()).searchParams.get("checkpoint");
  expect(sent.filter((it) => it.includes("/export?") && !it.includes(`checkpoint=${checkpoint}`))).toEqual([]);
  expect(sent.filter((it) => it.startsWith("POST") && it.includes("/freeze"))).toHaveLength(1);

  await bench.click(bench.stage("Decide"));
  await expect(bench.card("incident", 1)).toContainText(/Missed: 2 occurrences from 2026-07-02 to 2026-07-03.*2 proposed deviations/);
  await expect(bench.card("incident", 2)).toContainText(/Net amounts agreeFailvalue17.*Overdue.*None is sealed/);
  await expect(bench.card("change", 3)).toContainText(/Net amounts agree: maxThreshold05.*Rounding.*CHG-7/);
  const decisions = [["incident", 1, "Deviation"], ["incident", 2, "Deviation"], ["change", 3, "Authorized"], ["correction", 4, "Accept"]];
  for (const [kind, n, name] of decisions) await bench.press(name, bench.card(kind, n));
  await expect(bench.card("incident", 4)).toContainText(/Settled by COR-\d+/);

  await bench.click(bench.stage("Inspect"));
  expect(await bench.card("version", 1).locator("pre").textContent()).toBe(SQL);
  await bench.press("Mark 26 versions as inspected");
  const cautions = page.getByRole("button", { name: /^Mark \d+ cautions? as reviewed/ });
  await expect(cautions).toHaveCount(5);
  for (let kind = 0; kind < 5; kind++) await bench.click(cautions.first());
  await bench.press("Conclude 23 controls effective");
  await bench.press("Conclude 2 controls not effective");
  const workbook = workbookParts(await bench.download("Workbook"));
  expect(bench.clicks - decisions.length).toBeLessThanOrEqual(15);

  expect([...workbook.keys()].filter((it) => it.startsWith("xl/worksheets/sheet")).length).toBeGreaterThan(25);
  expect([...workbook.values()].join()).toMatch(/Not effective/);
  await expect(page.locator("tfoot td").nth(9)).toHaveText("25 of 25");
  await expect(bench.row(4)).toContainText(/1you count 0.*Effective/);
  expect(sent.join()).not.toMatch(/effective|deviation|inspected/i);

  await page.getByRole("button", { name: "Proposed deviations" }).click();
  await page.getByLabel("Process").selectOption("Revenue");
  await expect(page.locator("tfoot td").first()).toHaveText("13 of 25 controls");
  await page.getByLabel("Key or non-key").selectOption("Key");
  await expect(page.locator("tbody tr")).toHaveText([/^Fares <b>1<\/b> add up.*Not effective/]);
  await visitor.isAccessible();
});

test("the rules of concluding hold, a sample hides nothing, and the draft is hers alone", async ({ auditor, company, page, browser }) => {
  sealEngagement(company, 5);
  const [bench, home] = [benchOf(page), `/?period=${INTERIM}`];
  await auditor.sees(`${home}#control/CTL-03`, "verified");
  const conclusion = bench.card("conclusion");
  await bench.press("Effective", conclusion);
  await expect(conclusion.getByRole("alert")).toContainText(/1 open change, \d open cautions.*Say in the note/);
  await conclusion.getByRole("textbox").fill("Seen with the controller");
  await bench.press("Effective", conclusion);
  await bench.press("Sign off", bench.card("review"));
  await expect(bench.card("review").getByRole("alert")).toContainText("someone else");
  await auditor.isAccessible();

  // N leads on from here, and a digit decides and goes to the next.
  await bench.stage("Controls").evaluate((link) => {
    link.click();
    link.dispatchEvent(new KeyboardEvent("keydown", { key: "n", bubbles: true }));
  });
  await expect(bench.card("incident", 1)).toBeFocused();
  await page.keyboard.press("2");
  await page.keyboard.type("Run by hand, n times");
  await bench.press("No deviation", bench.card("incident", 1));
  for (const key of "n11") await page.keyboard.press(key);
  await expect(bench.card("correction", 4)).toBeFocused();
  await expect(bench.stage("Decide")).toContainText("3 of 5");
  await expect(bench.stage("Conclude")).toContainText("0 of 5");
  await bench.press("Undo");
  await expect(bench.stage("Conclude")).toContainText("1 of 5");

  await bench.click(bench.stage("Sample"));
  await page.getByLabel("Seed").fill("dice 4-1-6");
  await page.getByLabel("Items for each control").fill("1");
  await page.getByText("For 5 of 5 controls").click();
  await page.getByRole("checkbox", { name: "CTL-05" }).uncheck();
  await bench.press("Draw the sample");
  const samples = page.getByRole("group", { name: "Samples" }).locator("tbody tr");
  await expect(samples).toHaveCount(4);
  await expect(samples.first()).toContainText(/(0 .* has 2|1 .* has 1) that the sample missed/);
  await expect(bench.verdict).toHaveAttribute("data-state", "verified");
  const zip = company.file("export.zip", await bench.download("Export"));
  expect(company.json("bundle", "verify", zip, "--key", company.fingerprint, "--seed", "dice 4-1-6").findings).toEqual([]);
  await bench.press("Memo");
  await expect(page.locator(".memo")).toContainText("Example Rides");

  await page.getByText("Compare with your own list").click();
  await page.getByLabel("The ids in your control matrix").fill("CTL-01 CTL-02 CTL-03 CTL-04 CTL-05 CTL-99");
  await bench.press("Compare");
  await expect(bench.verdict).toContainText(/Verification failed.*CTL-99You named it/);

  await page.evaluate(async () => (await import("/assets/portal/memory.js")).forgetEverything());
  await bench.press("Sign out");
  await page.waitForURL("**/sign-in");
  await page.goto(company.run("link", "create", "--subject", "senior@example.com", "--role", "auditor", "--period", INTERIM).match(/http\S+/)[0]);
  await expect(bench.row(3)).toContainText(/Key not pinned.*\d open/);
  await auditor.signIn();
  await auditor.sees(home, "unpinned");
  await expect(bench.row(3)).toContainText("Effective");
  await bench.click(bench.row(5).getByRole("link"));
  await expect(conclusion.getByRole("button", { name: "Effective", exact: true })).toBeDisabled();

  const plain = await browser.newContext({ javaScriptEnabled: false, storageState: { cookies: await page.context().cookies(), origins: [] } });
  const still = await plain.newPage();
  await still.goto(company.url + home);
  await expect(still.locator("#engagement")).toContainText(/Not checked by your browser.*CTL-05/);
  await plain.close();
});

test("in verify.html a reviewer signs off her saved work, which lapses where a later export differs", async ({ company, page }) => {
  sealEngagement(company, 6);
  let exports = 0;
  const exported = (period) => {
    const path = join(company.folder, `${exports++}.zip`);
    company.run("bundle", "export", "--period", period, "--output", path);
    return readFileSync(path);
  };
  const [bench, interim] = [benchOf(page), exported(INTERIM)];
  const begin = async (buffer, name, state = "verified", list = "") => {
    await new Desk(page, company).open();
    await page.getByLabel("Bundle", { exact: true }).setInputFiles({ name: "export.zip", mimeType: "application/zip", buffer });
    await page.getByLabel("The company's key").fill(company.fingerprint);
    await page.getByLabel("Your list of controls").fill(list);
    await bench.press("Check the bundle");
    await expect(bench.verdict).toHaveAttribute("data-state", state);
    await page.getByLabel("Your name").fill(name);
  };
  const isWarned = () => page.evaluate(() => !dispatchEvent(new Event("beforeunload", { cancelable: true })));
  page.on("dialog", (it) => it.accept());

  await begin(interim, "An associate");
  await bench.click(bench.stage("Decide"));
  await page.keyboard.press("n");
  // Four decisions, the versions, five kinds of caution, and two kinds of conclusion.
  for (let step = 0; step < 12; step++) await page.keyboard.press("1");
  await expect(page.locator("tfoot td").nth(9)).toHaveText("6 of 6");
  expect(await isWarned()).toBe(true);
  const prepared = await bench.download(/^Save work/);
  expect(await isWarned()).toBe(false);
  expect(await page.evaluate(() => localStorage.length + sessionStorage.length)).toBe(0);

  await begin(interim, "Her manager");
  const edited = (change) => JSON.stringify(((it) => (change(it), it))(JSON.parse(prepared)));
  for (const [text, words] of [
    [prepared.subarray(0, 900), /cut short or edited/],
    [interim, /it is a ZIP/],
    [edited((it) => (it.archive = "tickmark/other")), /another archive/],
    [edited((it) => (it.tickmark_work = 2)), /newer release/],
    [edited((it) => (Object.values(it.controls["CTL-05"].marks)[0].decision = "accepted")), /does not fit/],
  ]) {
    await bench.open(text);
    await expect(page.locator(".said .bad")).toContainText(words);
  }
  await bench.open(`\ufeff${prepared}`);
  await expect(page.locator(".said")).toContainText("Conclusions that hold: 6. Lapsed: 0");
  await bench.click(bench.stage("Review"));
  await bench.card("review", 1).getByRole("textbox").fill("Is there a compensating control?");
  await bench.press("Leave the note", bench.card("review", 1));
  await bench.press("Sign off 5 controls");
  const reviewed = await bench.download(/^Save work/);
  expect(JSON.parse(reviewed)).toMatchObject({ preparer: "An associate", reviewer: "Her manager" });

  company.seal({ control: "CTL-05", source: "ledger", started_at: "2026-07-02T09:00:00Z" });
  await begin(exported(INTERIM), "An associate");
  await bench.open(reviewed);
  await expect(page.locator(".said")).toContainText("Conclusions that hold: 5. Lapsed: 1");
  await expect(bench.row(6)).toContainText(/Effective.*Signed off/);
  await expect(bench.row(1)).toContainText("Review note");
  await expect(bench.row(5)).toContainText(/Lapsed.*\d new.*Lapsed/);

  await begin(exported(FINAL), "An associate");
  await bench.open(reviewed);
  await bench.click(bench.stage("Decide"));
  await expect(bench.card("change", 3)).toContainText("Authorized by An associate");
  await expect(bench.card("incident", 1)).toContainText(/4 occurrences.*New.*Lapsed/);

  const files = await Unpacked.of(interim);
  const record = [...files.keys()].find((it) => it.startsWith("controls/CTL-06/evidence/") && it.includes("record"));
  await begin(zipOf([...files.edit(record, "Net", "Wet")]), "Her manager", "failed", "ctl-01, CTL-02;CTL-03\nCTL-04\tCTL-05 CTL-06 CTL-99");
  await expect(bench.verdict).toContainText(/Not proven: CTL-06.*CTL-99You named it/);
  await bench.open(reviewed);
  await expect(bench.row(6)).toContainText(/Failed.*Lapsed/);
  await expect(bench.row(5)).toContainText(/Proven.*Signed off/);
  await bench.click(bench.row(6).getByRole("link"));
  await expect(bench.card("conclusion").getByRole("button", { name: "Effective", exact: true })).toBeDisabled();
});
