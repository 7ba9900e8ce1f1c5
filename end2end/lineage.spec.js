// From a gold output back to its source file, with real envelopes.

import { appendFileSync, readFileSync } from "node:fs";
import { basename } from "node:path";

import { sample } from "./support/company.js";
import { PROOF, expect, test } from "./support/fixtures.js";

/** Writes a job's output, puts an envelope on it, and seals that. */
function produce(company, [name, content], job, inputs, ...flags) {
  const path = company.file(name, content);
  company.run("envelope", "seal", path, "--job", job, ...inputs.flatMap((it) => ["--input", it.path]), ...flags);
  const [record] = company.emit(path, "--control", "CTL-1")[0].records;
  return { path, record, graph: `${record}/lineage`, account: `${record}/explanation` };
}

function pipeline(company) {
  const source = { path: company.file("payments.csv", "id,amount\n1,10\n2,20\n") };
  const bronze = produce(company, ["bronze.json", '{"rows": [10, 20]}\n'], "ingest", [source], "--parent", "nightly/ingest");
  const silver = produce(company, ["silver.csv", "id,net\n1,8\n2,16\n"], "clean <b>&", [bronze, source]);
  company.seal({ control: "CTL-2", flags: ["--input", silver.path, "--key", "id"] });
  const gold = produce(company, ["gold.md", "# Payout held\n"], "décide", [silver], "--prompt-version", "v3");
  return { source, bronze, silver, gold };
}

async function drop(page, path) {
  await expect(page.getByText("The file stays on your computer")).toBeVisible();
  const dataTransfer = await page.evaluateHandle(
    ([name, bytes]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], name));
      return transfer;
    },
    [basename(path), [...readFileSync(path)]],
  );
  await page.dispatchEvent("main", "drop", { dataTransfer });
}

test("a gold output that is dropped on the page leads back to its source file", async ({ company, auditor, page }) => {
  const { source, gold } = pipeline(company);
  const sent = [];
  page.on("request", (it) => sent.push(`${it.method()} ${it.url()}`));
  await auditor.open("/search");
  await page.getByRole("link", { name: "Lineage" }).click();
  await auditor.isAccessible();
  await drop(page, gold.path);
  await page.getByRole("group", { name: "Made by" }).getByRole("link", { name: "décide" }).click();
  await expect(auditor.panel).toHaveAttribute("data-state", "verified");
  expect(sent.filter((it) => !it.startsWith("GET") || /gold|Payout/.test(it))).toEqual([]);
  expect(sent.filter((it) => PROOF.test(it))).toHaveLength(5);
  await expect(page.locator(".node.job .name")).toHaveText(["décide", "clean <b>&", "ingest"]);
  await expect(page.locator(".node.check")).toHaveCount(2);
  await expect(page.locator(".node.parent")).toContainText("nightly/ingest");
  await auditor.isAccessible();
  await page.emulateMedia({ media: "print" });
  await expect(page.locator(".node.focus")).toBeVisible();
  await page.emulateMedia({ media: "screen" });

  await page.getByRole("link", { name: "How this output was produced" }).click();
  await expect(auditor.panel).toHaveAttribute("data-state", "verified");
  await expect(page.locator(".account")).toContainText(/came from “payments.csv”.*Step 3 used a language model.*1 passed, 1 failed/);
  await expect(page.locator(".account")).toContainText("exactly as step 1 made it");
  await auditor.isAccessible();

  await auditor.sees(gold.record, "verified");
  await page.getByRole("link", { name: "Show the lineage graph" }).click();
  await expect(auditor.panel).toHaveAttribute("data-state", "verified");
  await page.locator(".node.source", { hasText: "payments.csv" }).click();
  await expect(page.getByText("No sealed job in your scope made this content")).toBeVisible();
  const reached = new URL(page.url()).searchParams.get("hash");

  // The file that the auditor holds is that source: by the keyboard, its hash is the same.
  // Listening takes Chromium a moment, and a chooser that opens before then is never heard of.
  const chooser = page.waitForEvent("filechooser");
  await auditor.open("/lineage");
  await expect(page.getByLabel("Drop a file")).toBeEnabled();
  await page.getByLabel("Drop a file").press("Space");
  await (await chooser).setFiles(source.path);
  await page.waitForURL((url) => url.searchParams.get("hash") === reached);
  await expect(page.getByRole("link", { name: "ingest" })).toBeVisible();
  await auditor.isAccessible();
});

test("a break, a cycle and a cut graph are drawn", async ({ company, auditor, page }) => {
  const { source, bronze, silver, gold } = pipeline(company);
  const back = produce(company, ["again.csv", readFileSync(source.path)], "export", [gold], "--run-id", "r1");
  appendFileSync(silver.path, "3,999\n");
  const broken = produce(company, ["report.yaml", "total: 1023\n"], "report", [silver, bronze], "--parent", "export/r1");
  await auditor.sees(broken.graph, "verified");
  await expect(page.locator(".notice.bad")).toContainText("Break at silver.csv");
  await auditor.isAccessible();
  await auditor.sees(broken.account, "verified");
  await expect(page.locator(".account")).toContainText("The chain is broken at “silver.csv”");
  for (const [path, words] of [
    [back.graph, "export"],
    [back.account, "Step 4: export"],
    [bronze.graph, "only later made"],
    [bronze.account, "No quality check of these data"],
    [`${gold.account}?size=1`, "This account is incomplete"],
    [`${gold.graph}?size=1`, "not shown"],
  ]) {
    await auditor.sees(path, "verified");
    await expect(page.locator("#lineage")).toContainText(words);
  }
  const shown = await page.locator(".node").count();
  await page.getByRole("link", { name: "Show more" }).click();
  await expect.poll(() => page.locator(".node").count()).toBeGreaterThan(shown);

  await auditor.open("/lineage");
  await drop(page, silver.path);
  await expect(page.getByText("No sealed job in your scope made this content")).toBeVisible();
});

test("nothing is verified that the browser did not prove", async ({ company, auditor, page }) => {
  const { bronze, gold } = pipeline(company);
  const [goldId, bronzeId] = [gold, bronze].map((it) => basename(it.record));
  await auditor.forge(/\/(lineage|explanation)$/, (html) => html.replaceAll("gold.md", "approved.md").replace('<div id="lineage">', "$&approved.csv"));
  for (const path of [gold.graph, gold.account]) {
    await auditor.sees(path, "failed", /differs from what was sealed/);
    await expect(page.locator("#lineage")).toContainText("payments.csv");
    await expect(page.locator("#subject, #lineage, #records").filter({ hasText: "approved" })).toHaveCount(0);
  }
  await auditor.forge(/\/lineage$/, (html) => html.replaceAll("bronze.json", "approved.json"));
  await auditor.sees(gold.graph, "failed", /it said “approved.json” where the evidence says “bronze.json”/);
  await auditor.isAccessible();
  await auditor.forge(/\/lineage$/, (html) => html.replaceAll(goldId, bronzeId));
  await auditor.sees(gold.graph, "failed", /page of another record/);
  await auditor.forge(PROOF, (proof) => proof.replace("nightly/ingest", "someone/else"));
  await auditor.sees(gold.graph, "failed", new RegExp(`${bronzeId}.*not what was sealed`));
  await page.unrouteAll();
  await page.route(`**/${bronzeId}/proof*`, (route) => route.abort());
  await auditor.sees(gold.graph, "unchecked", /not checked by your browser/);
});

test("candidates are drawn, and staging is left out", async ({ company, auditor, page }) => {
  const { source, silver, gold } = pipeline(company);
  const content = readFileSync(silver.path);
  const rival = produce(company, ["silver.csv", content], "backfill", [source], "--run-id", "night");
  const copy = produce(company, ["copy.csv", content], "copy", [source], "--run-id", "night");
  const [checked] = company.seal({ control: "CTL-2", started_at: new Date().toISOString(), flags: ["--input", silver.path, "--key", "id"] }).records;
  company.seal({ control: "CTL-3", flags: ["--input", silver.path, "--key", "id", "--environment", "staging"] });
  const report = produce(company, ["report.yaml", "total: 24\n"], "report", [silver], "--parent", "night");
  const other = produce(company, ["other.yaml", "total: 25\n"], "other", [{ path: company.file("renamed.csv", content) }]);
  for (const path of [rival.graph, copy.graph, gold.account, other.graph, other.account, `${checked}/lineage`, `${checked}/explanation`, report.graph]) {
    await auditor.sees(path, "verified");
  }
  await expect(page.locator(".node.job", { hasText: "a candidate" }).locator(".name")).toContainText(["backfill"]);
  await expect(page.locator("main")).not.toContainText("CTL-3");
  await auditor.isAccessible();
  await auditor.sees(report.account, "verified");
  await expect(page.locator(".account")).toContainText(/shows 1 step.*whose origin is not known/);
  await expect(page.getByRole("link", { name: "made the same content" })).toHaveCount(2);
  await expect(page.locator(".account")).toContainText(/2 passed, 2 failed.*“backfill” made the same/);
  await expect(page.locator(".account")).not.toContainText(/exactly as step|used a language model/);
  await auditor.sees(other.account, "verified");
  await expect(page.locator(".account")).toContainText(/shows 1 step.*made the same content as “(silver|copy).csv”/);
});

test("the explanation says that a job failed", async ({ company, auditor, page }) => {
  const [run] = company.emit(sample("openlineage/python-1.56.0/job_crashed.jsonl"));
  await auditor.open(run.page);
  await page.getByRole("group", { name: "Records" }).getByRole("link", { name: /envelope/i }).click();
  await page.getByRole("link", { name: "How this output was produced" }).click();
  await expect(page.locator(".account")).toContainText("The job of step 1 did not complete");
});

test("a dropped file whose envelope is not the sealed one is not matched silently", async ({ company, auditor, page }) => {
  const { source, gold } = pipeline(company);
  const alarm = page.locator(".notice.bad");
  const dropped = async () => {
    await auditor.open("/lineage");
    await drop(page, gold.path);
    await expect(page.getByRole("group", { name: "Made by" })).toContainText("décide");
  };
  await dropped();
  await expect(alarm).toHaveCount(0);
  company.file("gold.md", readFileSync(gold.path, "utf8").replace('"v3"', "null"));
  await dropped();
  await expect(alarm).toContainText("not one that was sealed");
  company.run("envelope", "seal", gold.path, "--job", "a person", "--input", source.path);
  await dropped();
  await expect(alarm).toContainText("not one that was sealed");
  await auditor.isAccessible();
});

test("a wide graph prints whole", async ({ company, auditor, page }) => {
  const sources = Array.from({ length: 11 }, (_, n) => ({ path: company.file(`source-${n}.csv`, `id\n${n}\n`) }));
  const gold = produce(company, ["gold.csv", "id\nall\n"], "merge", sources);
  await auditor.sees(gold.graph, "verified");
  await page.emulateMedia({ media: "print" });
  await page.setViewportSize({ width: 688, height: 1000 });
  await page.pdf({ format: "A4", path: test.info().outputPath("lineage.pdf") });
  const boxes = await page.locator(".graph .node rect").evaluateAll((all) => all.map((it) => it.getBoundingClientRect().toJSON()));
  expect(boxes.length).toBeGreaterThan(11);
  for (const box of boxes) expect([box.left >= 0, box.right <= 688, box.width > 90]).toEqual([true, true, true]);
  await auditor.sees(gold.account, "verified");
  await expect(page.locator(".node.focus")).toBeVisible();
});
