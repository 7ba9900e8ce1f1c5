// The committee's report and an auditor's own trail, against a real provider.

import { cpSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";

import { Visitor } from "./support/fixtures.js";
import { expect, test } from "./support/people.js";

const REPORT = /\/report\?period=.*&checkpoint=/;
const TERMS = ["--period", "2026", "--to", "2199-01-01", "--by", "admin@example.com"];

const here = ({ page, portal }) => page.url().slice(portal.url.length);

async function printedPages(page) {
  const pdf = await page.pdf({ format: "A4", path: test.info().outputPath("report.pdf") });
  return pdf.toString("latin1").match(/\/Type\s*\/Page\b/g).length;
}

test("a quarter that was refused is not covered, for the browser as for the server", async ({ company, visitor }) => {
  company.register("CTL-1");
  company.register("CTL-2");
  await visitor.signIn("auditor", "--period", "2026-Q3", "--control", "CTL-1");
  await visitor.sees("/controls/CTL-1/population?period=2026-Q3", "unpinned");
  expect((await visitor.open("/controls/CTL-1/population?period=2026-Q2")).status()).toBe(404);
  await visitor.open("/search?control=CTL-2");
  await visitor.signIn("committee");
  await visitor.sees("/report", "unpinned");
  const covered = visitor.page.getByRole("group", { name: "What auditors covered" });
  await expect(covered).toContainText("2026-Q3");
  await expect(covered).not.toContainText(/2026-Q2|CTL-2/);
});

test("the server and the browser give each item of My trail the same name", async ({ company, visitor }) => {
  company.register("CTL-1");
  await visitor.signIn("auditor");
  const items = {
    "/controls/CTL-1/changes?period=2026-Q3&freeze=": "Control CTL-1, period 2026-Q3",
    "/api/v1/controls/CTL-1/runs/99/attachments/0": "Attachment of a run of CTL-1, log entry 99, position 0",
    "/records/*$&": "Check result *$&",
    "/lineage?prompt_version=%3Cb%3E+%C3%A9%2B&cursor=5": "Jobs and their outputs, prompt version <b> é+",
    "/search??id=%FF%E2%82%zz%EF%BF%BF%00%0D": "Check results, ?id \ufffd\ufffd%zz\uffff\\u{0}\\u{d}",
    "/nowhere?a=1": "/nowhere?a=1",
  };
  for (const address of Object.keys(items)) await visitor.page.request.get(visitor.portal.url + address);
  await visitor.sees("/trail", "unpinned");
  expect(await visitor.page.locator("#events td:nth-child(4)").allTextContents()).toEqual(expect.arrayContaining(Object.values(items)));
});

test("the committee reads a proven report, in which a forged figure and a dropped event are caught", async ({ browser, company, staff, firm, visitor }) => {
  company.register("CTL-1");
  const run = company.seal();
  company.json("engagement", "create", "Annual audit", "--person", "associate@firm.example", ...TERMS);
  const auditor = new Visitor(await (await browser.newContext()).newPage(), company);
  await firm.signIn(auditor, "associate");
  await expect(auditor.page.getByRole("link", { name: "My trail" })).toBeVisible();
  await auditor.sees(run.page, "unpinned");
  await auditor.open("/report");
  await auditor.sees("/trail", "unpinned", /not checked by your browser that none of yours is left off/);
  await expect(auditor.page.locator("#events")).toContainText(`opened a runRun of CTL-1, log entry ${run.page.split("/").pop()}Given`);
  await auditor.isAccessible();
  await auditor.forgeProof((proof) => proof.trails.flatMap((it) => Object.values(it.items)).forEach((it) => (it.body = '{"address":"/"}')));
  await auditor.sees(here(auditor), "failed", /item of event \d+ is not what was sealed/);
  await auditor.forgeProof((proof) => (proof.trails[0].place.opening.pinned.salt = "0".repeat(64)));
  await auditor.sees(here(auditor), "failed", /is not as the catalog pins it/);
  await auditor.page.context().close();

  // The restart ends the trail, so its last checkpoint is under the key that is then retired.
  await company.offline(() => company.json("keys", "rotate"));
  company.json("checkpoint");
  const { page } = visitor;
  await staff.signIn(visitor, "member");
  await expect(page).toHaveURL(REPORT);
  await visitor.pin();
  await visitor.sees("/", "verified", /covers that part and the checkpoint, and nothing else/);
  const frozen = here(visitor);
  await expect(page.getByRole("group", { name: "Who came" })).toContainText("associate@firm.exampleAnnual audit");
  await expect(page.getByRole("group", { name: "Refusals" })).toContainText("Not allowed");
  await expect(page.locator("#oversight")).toContainText("Never verified");
  await expect(page.locator("main")).not.toContainText(run.page);
  await visitor.isAccessible();
  expect(await printedPages(page)).toBeLessThan(3);

  await visitor.forge(REPORT, (html) => html.replace("<dt>Refusals</dt><dd>1</dd>", "<dt>Refusals</dt><dd>0</dd>"));
  await visitor.sees(frozen, "failed", /it said “0” where the evidence says “1”/);
  const forgeries = [
    [/withheld 1 of the period's/, (proof) => delete proof.trails[0].opened[0]],
    [/do not add up/, (proof) => proof.trails[0].leaves.pop()],
    [/left out or altered/, (proof) => proof.trails.shift()],
    [/not what was sealed/, (proof) => (proof.trails[0].opened[0].body += " ")],
    [/retired key/, (proof) => proof.trails.forEach((it) => (it.limit = null))],
    [/another checkpoint/, (proof) => (proof.checkpoint = proof.trails[0].checkpoint)],
  ];
  for (const [words, change] of forgeries) {
    await visitor.forgeProof(change);
    await visitor.sees(frozen, "failed", words);
  }
  await visitor.forgeProof((proof) => Object.keys(proof.earlier).forEach((index) => (proof.earlier[index] = {})));
  await visitor.sees("/report", "failed", /heads of catalog entry \d+ are altered/);

  await page.unrouteAll();
  await visitor.signIn("committee", "--control", "CTL-2");
  await visitor.sees(frozen, "unchecked", /concern controls outside your access/);
});

test("a past quarter is proven from its own stretch of the trail, which cannot be narrowed", async ({ visitor }) => {
  await visitor.signIn("committee");
  await visitor.sees("/report", "unpinned");
  const past = here(visitor).replace(/period=[^&]*/, "period=2026-Q1");
  await visitor.sees(past, "unpinned", /would not miss one that was written at another time/);
  const { trails } = await (await visitor.page.request.get(visitor.portal.url + past.replace("/report", "/api/v1/access/proof"))).json();
  expect(trails.map((it) => it.leaves.filter((leaf) => typeof leaf === "string").length)).toEqual([1]);
  await visitor.forgeProof((proof) => proof.trails.forEach((it) => (it.leaves = [])));
  await visitor.sees(past, "failed", /Event 0 of .* is left out/);
});

test("a trail that is rewritten after the minutes' checkpoint is caught", async ({ company, visitor }) => {
  await visitor.signIn("committee");
  await visitor.sees("/report", "unpinned");
  const minutes = await visitor.page.locator("#minutes").textContent();
  // While the earlier heads are out of its sight, the emitter pins the archive without the trail.
  const [heads, aside] = [join(company.home, "archive/_heads"), join(company.home, "aside")];
  await company.offline(() => {
    rmSync(join(company.home, "archive/_trail"), { recursive: true });
    renameSync(heads, aside);
    company.json("checkpoint");
    cpSync(aside, heads, { recursive: true });
  });
  await visitor.page.evaluate(() => localStorage.clear());
  await visitor.paste(minutes);
  await visitor.sees("/report", "failed", /no longer starts with the \d+ events/);
});

test("ninety controls and a crowd of visitors print with no cell cut, and every unsigned control is named", async ({ company, visitor, request }) => {
  test.slow();
  const ids = Array.from({ length: 90 }, (_, n) => `CTL-CDE-FIN-${String(n).padStart(3, "0")}-001`);
  const title = "Every posting in the general ledger agrees with its subledger and carries an approver";
  const rows = ids.map((id) => `${id},CDE-1,${title},owner@example.com,monthly,UTC,2026-01-01`);
  company.json("controls", "import", company.file("controls.csv", ["control_id,cde_id,title,owner,frequency,time_zone,effective_from", ...rows].join("\n")));
  for (let n = 0; n < 10; n++) {
    const subject = `someone.with.a.long.name.${n}@a-large-audit-firm.example`;
    if (n < 5) company.json("engagement", "create", `Integrated audit of the year, part ${n}`, "--person", subject, ...TERMS);
    const { token } = company.json("token", "create", "--subject", subject, "--role", "auditor");
    const paths = ["/report", ...ids.slice(n * 2, n * 2 + 2).map((id) => `/controls/${id}/population.csv?period=2026-Q1`)];
    for (const path of paths) await request.get(company.url + path, { headers: { authorization: `Bearer ${token}` } });
  }
  company.json("verify", "--seal");
  await visitor.signIn("committee");
  await visitor.sees("/report", "unpinned");
  await expect(visitor.page.locator("#oversight")).toContainText("82 more in the workbook");
  await expect(visitor.page.locator("#unsigned tbody td:first-child")).toHaveText(ids);
  await visitor.page.setViewportSize({ width: 688, height: 1000 });
  await visitor.page.emulateMedia({ media: "print" });
  const cut = (cells) => cells.filter((it) => it.scrollWidth > it.clientWidth || it.getBoundingClientRect().right > innerWidth).map((it) => it.textContent);
  expect(await visitor.page.locator(".report :is(th, td)").evaluateAll(cut)).toEqual([]);
  expect(await printedPages(visitor.page)).toBeLessThan(9);
});
