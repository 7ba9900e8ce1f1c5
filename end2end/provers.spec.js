// What the browser's workers prove of an export: its facts, what they refuse, and what they remember.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { readPastedCheckpoint } from "../public/verifier/checkpoint.js";
import { examineControl } from "../public/verifier/examined.js";
import { Desk, Unpacked, zipOf } from "./support/bundles.js";
import { expect, test } from "./support/fixtures.js";

const PERIOD = "2026-07-01..2026-07-06";
const day = (n) => `CTL-1/2026-07-0${n}T00:00:00Z`;
const checks = (result, max = 0) => [{ name: "Totals agree", result, thresholds: { max }, observed: { value: 7 } }];

/** CTL-1 passes, fails twice alike, is missed, passes under a new threshold, and passes in a trial. Day N's run is entry N, then N − 1. */
function sealWeek(company) {
  for (const control of ["CTL-1", "CTL-2"]) company.register(control, { frequency: "daily" });
  for (const [n, result, max] of [[1, "pass"], [2, "fail"], [3, "fail"], [5, "pass", 9], [6, "pass", 9]]) {
    company.seal({ started_at: `2026-07-0${n}T06:00:00Z`, run_id: `run-${n}`, checks: checks(result, max) });
  }
  company.seal({ control: "CTL-2", started_at: "2026-07-01T06:00:00Z" });
}

function exported(company, ...flags) {
  const path = join(company.folder, `export-${crypto.randomUUID()}.zip`);
  company.run("bundle", "export", "--period", PERIOD, "--output", path, ...flags);
  return readFileSync(path);
}

/** All that the page hears from the portal's provers, in order. */
function examineInPortal(page, controls = ["CTL-1", "CTL-2"], query = "") {
  const jobs = controls.map((control) => ({ control, zip: `/api/v1/controls/${control}/export?period=${PERIOD}${query}` }));
  return page.evaluate(async (all) => {
    const [{ examineAll, remembered }, last] = [await import("/assets/portal/provers.js"), {}];
    const whole = await examineAll(all, remembered(), (it) => (last[it.control] = it));
    return { whole, examined: all.map((it) => last[it.control]) };
  }, jobs);
}

const outcomes = ({ examined }) => examined.map(({ state, proven, findings }) => [state, proven !== null, ...findings.map((it) => it.kind)].join(" "));

test("incidents, corrections, changes and versions follow from an export, and an altered file spoils only its own", async ({ company }) => {
  sealWeek(company);
  const [exempt, trial] = [["--exempt", "2026-07-04"], ["--run", "run-6", "--environment", "staging"]].map((claim) => {
    const { id } = company.json("correction", "propose", "--control", "CTL-1", "--period", PERIOD, "--reason", "A slip", "--by", "Ann", ...claim);
    company.run("correction", "approve", id, "--by", "Bob");
    return id;
  });
  const against = [readPastedCheckpoint(company.run("checkpoint"))];
  const files = await Unpacked.of(exported(company, "--seed", "hers", "--size", "by_frequency"));
  const examine = (given, key = company.fingerprint) => examineControl(new Blob([zipOf(given)]), "CTL-1", { key, against });

  const { state, proven } = await examine(files);
  expect(state).toBe("verified");
  expect(proven.incidents).toMatchObject([
    { status: "fail", items: [day(2), day(3)], deviations: [day(2), day(3)], authentic: "verified", checks: [{ name: "Totals agree", observed: { value: 7 } }] },
    { status: "missed", deviations: [day(4)], asCorrected: { items: [], deviations: [] }, authentic: "untested", corrections: [exempt] },
    { status: "missed", deviations: [], asCorrected: { deviations: [day(6)] }, onlyIf: trial },
  ]);
  expect(proven.corrections.map((it) => [it.items, it.deviationsAsSealed, it.deviationsAsCorrected])).toEqual([[[day(4)], 1, 0], [[day(6)], 0, 1]]);
  expect(proven.changes).toMatchObject([{ time: "2026-07-05T06:00:00Z", differences: [{ kind: "threshold", before: "0", after: "9" }], authorization: null }]);
  expect(proven.versions.map((it) => [it.runId, it.runs, it.authentic, it.rules[0].thresholds.max])).toEqual([["run-1", 3, "verified", 0], ["run-5", 2, "verified", 9]]);
  expect([proven.sample.size, proven.cautions.map((it) => it.kind)]).toEqual([6, ["defined_late", "rules_changed", "sealed_late", "corrected"]]);

  const spoiled = async (entry) => {
    const found = await examine(new Unpacked(files).edit(`controls/CTL-1/evidence/${entry}/record-1.json`, /"value":7/, '"value":0'));
    expect([found.state, found.findings.map((it) => it.kind), found.checks.join()]).toEqual(["failed", ["object"], expect.not.stringContaining("The evidence")]);
    const { incidents, versions, sample } = found.proven;
    return [incidents, versions, sample.rows].map((all) => all.filter((it) => it.authentic === "failed").map((it) => it.runId ?? it.item ?? it.id));
  };
  expect(await spoiled(3)).toEqual([[day(2)], [], [day(3)]]);
  expect(await spoiled(4)).toEqual([[], ["run-5"], [day(5)]]);
  expect(await examine(files, "0".repeat(64))).toMatchObject({ state: "failed", proven: null, checks: [], findings: [{ kind: "key" }] });
  expect(await examine(files, null)).toMatchObject({ state: "unpinned" });
});

test("the portal's provers remember checkpoints, count only hers as pinning, and see a rollback", { tag: "@firefox" }, async ({ company, auditor, page }) => {
  sealWeek(company);
  const minutes = company.run("checkpoint");
  const rollBack = await company.backUp();
  company.seal({ started_at: "2026-07-04T06:00:00Z" });
  const isUnpinned = ({ examined }) => examined.map((it) => it.proven.cautions.some(({ kind }) => kind === "unpinned"));

  expect(outcomes(await examineInPortal(page))).toEqual(["verified true", "verified true"]);
  expect((await auditor.memory()).join()).toMatch(/catalog.*control\/ctl-1 7 .*control\/ctl-2 2 /s);
  expect(isUnpinned(await examineInPortal(page))).toEqual([true, true]);
  await expect(await auditor.paste(minutes)).toContainText(/\w/);
  expect(isUnpinned(await examineInPortal(page))).toEqual([true, false]);

  await rollBack();
  const remembered = await auditor.memory();
  expect(outcomes(await examineInPortal(page, ["CTL-1"]))).toEqual([expect.stringMatching(/^failed false history/)]);
  expect(await auditor.memory()).toEqual(remembered);
});

test("a portal that answers with another seed, size, period or history is found out", async ({ company, auditor, page }) => {
  sealWeek(company);
  company.run("checkpoint");
  const address = (control, query) => `${company.url}/api/v1/controls/${control}/export?${query}`;
  const answer = async (control, query) => (await page.request.get(address(control, query))).body();
  const answering = async (body, query) => {
    await page.unrouteAll();
    await page.route(/CTL-2\/export/, (route) => route.fulfill({ body }));
    return examineInPortal(page, undefined, query);
  };

  const seeded = await answering(await answer("CTL-2", `period=${PERIOD}&seed=theirs&size=1`), "&seed=hers&size=2");
  expect(seeded.whole.findings.map((it) => it.kind)).toEqual(["seed", "sample"]);
  expect(outcomes(await answering(await answer("CTL-2", "period=2026-07-01")))).toEqual(["verified true", "failed false population"]);
  expect(outcomes(await answering("no ZIP"))).toEqual(["verified true", "unchecked false"]);

  const rollBack = await company.backUp();
  company.seal({ control: "CTL-2", started_at: "2026-07-02T06:00:00Z" });
  company.run("checkpoint");
  const otherHistory = await answer("CTL-2", `period=${PERIOD}&catalog_sizes=3`);
  await rollBack();
  company.seal({ control: "CTL-2", started_at: "2026-07-03T06:00:00Z" });
  company.run("checkpoint");
  const forked = await answering(otherHistory);
  expect(outcomes(forked)).toEqual(["failed false history", "failed false history"]);
  expect(forked.whole.findings).toMatchObject([{ kind: "history" }]);
  await auditor.sees("/controls/CTL-1/runs/1", "failed", /saw earlier/);
});

test("from disk, a worker that verify.html starts has no network either", { tag: "@firefox" }, async ({ browser, company }) => {
  // Apart from the shared context, in which a refusal by the policy fails a test.
  const page = await browser.newPage();
  await new Desk(page, company).open();
  await page.context().setOffline(false);
  const heard = await page.evaluate((url) => {
    const code = `${document.querySelector("script").text}; fetch("${url}", { mode: "no-cors" }).then(() => "reached", () => "refused").then((it) => postMessage(it));`;
    const worker = new Worker(URL.createObjectURL(new Blob([code], { type: "text/javascript" })));
    return new Promise((resolve) => (worker.onmessage = worker.onerror = (it) => resolve(it.data ?? it.message)));
  }, `${company.url}/healthz`);
  expect(heard).toBe("refused");
  await page.close();
});
