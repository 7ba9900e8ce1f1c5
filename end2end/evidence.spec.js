// Honest evidence verifies, and the page never says so without proof.

import { appendFileSync, readFileSync } from "node:fs";

import { sample } from "./support/company.js";
import { PROOF, Visitor, expect, test } from "./support/fixtures.js";

const ENGINE_FILES = [
  "great_expectations/1.17.1/fail.store.json",
  "great_expectations/1.25.0/nonfinite.result.json",
  "great_expectations/0.18.22/error.store.json",
  "soda/3.5.6/warn.scan_results.json",
  "soda/4.28.0/fail.cloud_payload.json",
  "dbt/1.12.8/build_fail/run_results.json",
  "dbt/1.12.8/freshness/sources.json",
  "openlineage/python-1.56.0/fail.jsonl",
  "openlineage/python-1.56.0/job_crashed.jsonl",
  "anomalo/constructed.get_run_result.json",
];

for (const file of ENGINE_FILES) {
  test(`every run and record of ${file} verifies`, async ({ company, auditor }) => {
    const runs = company.emit(sample(file));
    expect(runs.length).toBeGreaterThan(0);
    for (const path of runs.flatMap((run) => [run.page, ...run.records])) await auditor.sees(path, "verified");
  });
}

test("a failed check is authentic, and each step says who checked it", async ({ company, auditor, page }) => {
  const [record] = company.seal().records;
  await auditor.sees(record, "verified", /authentic/);
  await expect(auditor.panel.locator('[data-step="history"] .who')).toHaveText("Nothing to compare");
  await auditor.sees(record, "verified");
  await expect(page.locator("#facts .status")).toHaveText("Fail");
  await expect(auditor.panel).toHaveRole("status");
  const inBrowser = Array(7).fill("Verified in your browser");
  await expect(auditor.panel.locator(".who")).toHaveText([...inBrowser, "Checked by the server"]);

  const digest = await page.locator("#facts dt:text-is('SHA-256') + dd").innerText();
  await expect(auditor.panel.getByText(digest)).toBeHidden();
  await auditor.panel.locator('[data-step="records"] summary').press("Enter");
  await expect(auditor.panel.getByText(digest)).toBeVisible();
});

test("a crash, and a run with every flag, verify", async ({ company, auditor }) => {
  const [crash] = company.emit("--error", "Out of memory", "--source", "nightly", "--control", "CTL-2");
  const flags = Object.entries({
    ...{ for: "2026-07-01T00:00:00Z", environment: "staging", runner: "airflow", "git-sha": "4f2a9c1" },
    ...{ "engine-version": "2", "rule-version": "v3", snapshot: "v17", "snapshot-at": "2026-06-30T23:59:00Z" },
    "input-hash": `sha256:${"ab".repeat(32)}`,
  }).flatMap(([name, value]) => [`--${name}`, value]);
  const run = company.seal({ flags });
  for (const path of [crash.page, ...crash.records, run.page, ...run.records]) await auditor.sees(path, "verified");
  await auditor.sees(run.page.toLowerCase(), "verified");
});

test("hostile text stays text, and odd values read the same on both sides", async ({ company, auditor, page }) => {
  const markup = `<img src=x onerror="document.title='ran'"></h1><!><script>document.title='ran'</script>&amp;`;
  const odd = "a\r\nb\0\u202e\u0085\u2028\u007f\ufeff  \t😀 ";
  const numbers = { 10: 1e21, 9: 1e-7, "\uffff": 0.1 + 0.2, "😀": 5e-324, ["__proto__"]: -0, "": "" };
  const thresholds = { [markup]: odd, ...numbers, nested: [{ ...numbers, [odd]: null }] };
  const check = { name: markup, result: "warn", dataset: odd, column: markup, thresholds, observed: numbers };
  const run = company.seal({ source: markup, checks: [check, { name: odd, result: "error", message: odd }] });
  for (const path of [run.records[1], run.page, run.records[0]]) {
    await auditor.sees(path, "verified");
    await expect(page.locator("main :is(img, script)")).toHaveCount(0);
    expect(await page.locator("main").innerText()).not.toContain("\u202e");
  }
  await expect(page.locator("h1")).toHaveText(markup);
});

test("an HTML attachment downloads, and does not run", async ({ company, auditor, page }) => {
  const report = "<script>localStorage.setItem('ran', 'yes')</script>";
  company.register("CTL-1", { keep_row_values: "yes" });
  const run = company.seal({ flags: ["--attach", company.file("report.html", report)] });
  await auditor.sees(run.page, "verified");
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("report.html").click()]);
  expect([download.suggestedFilename(), readFileSync(await download.path(), "utf8")]).toEqual(["report.html", report]);
  expect(page.url()).toBe(company.url + run.page);
  expect(await page.evaluate(() => localStorage.getItem("ran"))).toBeNull();
});

test("with the script blocked or switched off, no page says verified", async ({ company, auditor, page, browser }) => {
  const run = company.seal();
  const storageState = await page.context().storageState();
  const plain = await browser.newContext({ javaScriptEnabled: false, storageState });
  await page.route("**/verifier/merkle.js", (route) => route.abort());
  for (const visitor of [auditor, new Visitor(await plain.newPage(), company)]) {
    for (const path of [run.page, run.records[0]]) {
      await visitor.open(path);
      await expect(visitor.panel).toHaveAttribute("data-state", "pending");
      await expect(visitor.page.locator("#facts")).toContainText("2,400");
      expect(await visitor.page.content()).not.toMatch(/verified|✓/i);
    }
  }
  await plain.close();
});

test("an outage could not be checked, and is not called tampering", async ({ company, auditor, page }) => {
  const run = company.seal();
  const outages = [
    [/could not be reached/, (route) => route.abort()],
    [/no longer signed in/, (route) => route.fulfill({ status: 401, json: { title: "Sign in first" } })],
    [/error 503/, (route) => route.fulfill({ status: 503, json: { title: "Not available now" } })],
    [/error 409/, (route) => route.fulfill({ status: 409, body: "A proxy's own page" })],
    [/broke off/, (route) => route.fulfill({ body: '{"anchor":' })],
  ];
  for (const [words, answer] of outages) {
    await page.route(PROOF, answer);
    await auditor.sees(run.page, "unchecked", words);
    await expect(auditor.panel).not.toContainText(/verified|failed|tamper/i);
  }
  await auditor.forgeProof((proof) => (proof.server_doubt = { state: "unchecked", reason: "the key service is down" }));
  await auditor.sees(run.page, "unchecked", /The server could not check it/);
});

for (const [lack, words, remove] of [
  ["WebCrypto", /https/, () => delete Crypto.prototype.subtle],
  ["storage", /memory of keys/, () => delete window.localStorage],
  ["room to remember", /memory of keys/, () => delete Storage.prototype.setItem],
]) {
  test(`a browser without ${lack} could not check`, async ({ company, auditor, page }) => {
    await page.addInitScript(remove);
    await auditor.sees(company.seal().page, "unchecked", words);
  });
}

test("a newer version in the bucket shows as the server's finding, and the record stays authentic", async ({ company, auditor }) => {
  const [record] = company.seal().records;
  const step = auditor.panel.locator('[data-step="versions"]');
  for (const [doubt, who, beside] of [
    [null, "Checked by the server", 0],
    [{ state: "unchecked", reason: "the bucket did not list its versions" }, "The server could not check it", 0],
    [{ state: "failed", reason: "someone put another version over the log entry" }, "Failed on the server", 1],
  ]) {
    await auditor.forgeProof((proof) => (proof.versions = { doubt }));
    await auditor.sees(record, "verified", /is authentic/);
    await expect(step.locator(".who")).toHaveText(who);
    await expect(step).toHaveAttribute("data-state", doubt?.state ?? "verified");
    await expect(auditor.panel.getByText("reports a finding")).toHaveCount(beside);
  }
  await auditor.forgeProof((proof) => Object.assign(proof, { versions: { doubt: null }, manifest: "missing" }));
  await auditor.sees(record, "failed", /missing/);
});

test("a long run is paged, and each page's verdict claims only its own records", async ({ company, auditor, page }) => {
  const checks = Array.from({ length: 502 }, (_, n) => ({ name: `check ${n}`, result: n === 501 ? "fail" : "pass" }));
  const run = company.seal({ checks });
  await auditor.sees(run.page, "verified", /This page of the run is authentic.*checked 500 of the run's 502 records/s);
  await expect(page.locator("#facts tbody a").first()).toHaveText("check 501");
  await page.getByRole("link", { name: "Next page" }).click();
  await expect(auditor.panel).toContainText("checked 2 of the run's 502 records");
  await expect(auditor.panel).toHaveAttribute("data-state", "verified");

  appendFileSync(company.stored(run.evidence_ids[500])[0], " ");
  await auditor.sees(`${run.page}?cursor=500`, "failed");
});
