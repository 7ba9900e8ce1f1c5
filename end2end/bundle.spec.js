// From sign-in to a bundle that verifies offline; and bundles that must not verify. Each is also given to the command.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { Desk, Unpacked, workbookText, zipOf } from "./support/bundles.js";
import { Visitor, expect, test } from "./support/fixtures.js";

const PASSED = { checks: [{ name: "No trip is missing", result: "pass" }] };
/** Its run is entry 2. */
const FAILED = "CTL-1/2026-07-01T01:00:00Z";
const [PROOF, RECORD, REPORT] = ["proofs/1.json", "evidence/2/record-1.json", "evidence/2/attachment-2-ra_port__.txt"];

/** An hourly control that passes at midnight, fails at one, passes at two and three, and then stops. */
function sealDay(company) {
  company.register("CTL-1");
  company.seal(PASSED);
  company.seal({ flags: ["--attach", company.file("rażport 😀.txt", "17 rows")] });
  company.seal(PASSED);
  company.seal(PASSED);
}

function drawDay(company, ...flags) {
  const path = join(company.folder, "drawn.zip");
  const how = flags.length > 0 ? flags : ["--seed", "<b>s", "--size", "24"];
  company.run("sample", "draw", "--control", "CTL-1", "--period", "2026-07-01", "--bundle", path, ...how);
  return readFileSync(path);
}

/** Firefox's driver reports no download of a blob, so it is taken as the page hands it to the browser. */
async function blobSavedBy(button) {
  const page = button.page();
  await page.evaluate(() => {
    window.saved = new Promise((resolve) => (URL.createObjectURL = (blob) => (resolve(blob), "#")));
    HTMLAnchorElement.prototype.click = () => {};
  });
  await button.click();
  return Buffer.from(await page.evaluate(async () => [...new Uint8Array(await (await window.saved).arrayBuffer())]));
}

test("an auditor goes from sign-in to a bundle that verifies with the portal gone", { tag: "@firefox" }, async ({ company, auditor, page, browserName }) => {
  sealDay(company);
  for (let hour = 4; hour < 23; hour++) company.seal(PASSED);
  company.seal({ ...PASSED, started_at: "2026-07-02T00:00:00Z" });
  const minutes = company.run("checkpoint");
  company.run("keys", "rotate");

  await auditor.open("/controls?period=2026-07-01");
  await page.getByRole("link", { name: "Fares add up" }).click();
  await expect(auditor.panel.locator("h2")).toContainText("24 occurrences, complete as sealed by");
  await page.getByRole("link", { name: "Draw a sample" }).click();
  const draw = async (seed, size) => {
    await page.getByLabel("Your own number").check();
    await page.getByLabel("Number of items").fill(size);
    await page.getByLabel("Seed").fill(seed);
    await page.getByRole("button", { name: "Draw the sample" }).click();
    await expect(auditor.panel).toHaveAttribute("data-state", "verified");
  };
  await draw("chosen after the freeze", "24");
  await page.getByLabel("Period to add").fill("2026-07-02");
  await page.getByRole("button", { name: "Roll forward" }).click();
  await draw("another seed", "5");
  const sampleId = page.url().split("/").pop();
  const cells = (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent));
  const worksheet = await page.locator("#sheet tbody tr").evaluateAll(cells);
  expect(worksheet).toHaveLength(29);
  expect(worksheet.find((row) => row[1] === "2026-07-01 01:00").join()).toMatch(/Verified,Fail,Overdue,No,No timely follow-up/);
  const written = async () => {
    const button = page.getByRole("button", { name: "Write the workbook" });
    if (browserName === "firefox") return workbookText(await blobSavedBy(button));
    const [file] = await Promise.all([page.waitForEvent("download"), button.click()]);
    return workbookText(readFileSync(await file.path()));
  };
  await page.locator("#sheet tbody input:not(:checked)").first().check();
  const [counted, conclusion] = [await page.locator("#sheet tbody input:checked").count(), await page.locator(".conclusion").last().textContent()];
  const inPortal = await written();
  for (const words of ["Verified in the auditor's browser", `${counted} of 29 sampled items`, conclusion, company.fingerprint]) expect(inPortal).toContain(words);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Download the bundle" }).click()]);
  expect(download.suggestedFilename()).toContain(sampleId);
  const zip = readFileSync(await download.path());

  const [desk, files] = [new Desk(page, company), await Unpacked.of(zip)];
  await desk.open(files.get("verify.html"));
  await auditor.isAccessible();
  const found = await desk.check(zip, { key: company.run("keys", "export"), checkpoint: minutes });
  expect(found.state).toBe("verified");
  expect(found.text).toMatch(/2026-07-01 has 24 occurrences, complete as sealed by.*2 did not pass.*2026-07-02 has 24 occurrences/);
  expect(found.rows).toEqual(worksheet);
  await expect(desk.panel.locator('li[data-state="verified"]')).toHaveCount(6);
  await expect(page.locator("#result")).toContainText(new RegExp(`Sample ${sampleId}.*chosen after the freeze.*another seed`));
  await auditor.isAccessible();

  expect(await written()).toMatch(/Verified in the auditor's browser[^]*No timely follow-up/);
  await page.locator("#key").fill("");
  await page.getByRole("button", { name: "Check the bundle" }).click();
  const keyless = await written();
  expect(keyless).toContain("Nothing in this workbook is proven");
  expect(keyless).not.toMatch(/Verified|relying on/);
});

test("a failed run that is taken out of a bundle, and every other change, is caught by both verifiers", async ({ company, page }) => {
  sealDay(company);
  const [desk, intact] = [new Desk(page, company), await Unpacked.of(drawDay(company))];
  const unlist = (it) => it.editJson("bundle.json", ({ items }) => (items[0] = items[0].filter((id) => id !== FAILED)));
  const dropRow = (it) => it.edit("population.csv", new RegExp(`${FAILED}.*\r\n`), "");
  const withhold = (it) => it.editJson(PROOF, ({ log }) => delete log.opened[2]);
  const redraw = (it, more) => it.editSample(({ draws }) => Object.assign(draws[0], more(draws[0])));
  const [population, sample] = [`population ${PROOF}`, "sample sample.json"];
  const cases = [
    [(it) => it],
    [(it) => it.set("workpaper.xlsx", "edited").set("notes.txt", "mine").edit("population.csv", /,/g, ";")],
    [dropRow, `listing ${FAILED}`],
    [(it) => it.edit("population.csv", "fail,fail", "pass,pass"), `listing ${FAILED}`],
    [(it) => it.edit("population.csv", /$/, `${FAILED},pass`), `listing ${FAILED}`],
    [(it) => it.without("population.csv"), "listing population.csv"],
    [unlist, `sample ${FAILED}`],
    [(it) => it.without("evidence/2/"), "object evidence/2/rules.json", "object evidence/2/manifest.json"],
    [(it) => it.without(RECORD), `object ${RECORD}`],
    [withhold, population],
    [(it) => it.editJson(PROOF, ({ log }) => (log.leaves[2] = null)), population],
    [(it) => it.editJson(PROOF, ({ log }) => log.leaves.splice(2, 1)), population],
    [(it) => it.editJson(PROOF, ({ log }) => (log.opened[2].body = log.opened[2].body.replace('"result":"fail"', '"result":"pass"'))), population],
    [(it) => it.set(PROOF, "{"), population],
    [(it) => withhold(unlist(dropRow(it))).without("evidence/2/"), population],
    [(it) => it.edit(RECORD, '"fail"', '"pass"'), `object ${RECORD}`],
    [(it) => it.edit(RECORD, /^/, "\ufeff"), `object ${RECORD}`],
    [(it) => it.set(RECORD, Buffer.from([0xff])), `object ${RECORD}`],
    [(it) => it.set("evidence/2/manifest.json", it.get("evidence/1/manifest.json")), "object evidence/2/manifest.json"],
    [(it) => it.edit("evidence/2/rules.json", '"max":0', '"max":99'), "object evidence/2/rules.json"],
    [(it) => it.set("evidence/2/record-3.json", "{}"), "unexpected evidence/2/record-3.json"],
    [(it) => it.edit("sample.json", '"tolerable":5', '"tolerable":50'), sample],
    [(it) => it.editSample(({ objective }) => (objective.confidence = 100)), sample],
    [(it) => it.without("sample.json"), sample],
    [(it) => redraw(it, () => ({ seed: "another" })), "sample bundle.json"],
    [(it) => redraw(it, () => ({ size: 25 })), sample],
    [(it) => redraw(it, ({ freeze }) => ({ freeze: freeze.replace(/^5/, "2") })), population],
    [(it) => redraw(it, () => ({ freeze: "never" })), sample],
    [(it) => redraw(it, () => ({ period: "never" })), sample],
    [(it) => unlist(dropRow(it)).set(REPORT, "18 rows"), `sample ${FAILED}`, `object ${REPORT}`, `listing ${FAILED}`],
  ];
  await desk.open();
  for (const [change, ...findings] of cases) {
    const found = await desk.check(zipOf(change(new Unpacked(intact))));
    expect([found.state, ...found.findings], String(change)).toEqual([findings.length > 0 ? "failed" : "verified", ...findings]);
  }
  await expect(page.locator("#sheet tr", { hasText: "2026-07-01 01:00" })).toContainText("Not authentic");
  await new Visitor(page, company).isAccessible();
  for (const method of [["--method", "failures"], ["--method", "by_rule_version", "--seed", "s", "--size", "7"]]) {
    expect((await desk.check(drawDay(company, ...method))).state).toBe("verified");
  }
});

test("only a key and a checkpoint from elsewhere vouch for a bundle", async ({ company, page }) => {
  sealDay(company);
  const restore = await company.backUp();
  company.seal();
  const kept = company.run("checkpoint");
  const [desk, honest] = [new Desk(page, company), drawDay(company)];
  const later = company.run("checkpoint");
  await restore();
  company.seal({ ...PASSED, started_at: "2026-07-01T04:00:00Z" });
  company.run("checkpoint");
  const rewritten = drawDay(company);

  await desk.open();
  for (const [zip, brought, state, words] of [
    [honest, { checkpoint: kept }, "verified", "has only grown since"],
    [rewritten, {}, "verified", "only one, or a witness, would show a rewrite"],
    [rewritten, { checkpoint: kept }, "failed", "does not start with"],
    [honest, { checkpoint: later }, "unchecked", "later than the bundle"],
    [honest, { checkpoint: kept.slice(0, 70) }, "unchecked", "checkpoint is not whole"],
    [honest, { key: "ab".repeat(32) }, "failed", "which you gave"],
    [honest, { key: "abab" }, "unchecked", "paste it whole"],
    [honest, { key: "" }, "unchecked", "Only the bundle itself vouches"],
  ]) {
    expect(await desk.check(zip, brought)).toMatchObject({ state, text: expect.stringContaining(words) });
    if ("key" in brought) await expect(page.locator('main [data-state="verified"], .status.proven')).toHaveCount(0);
  }
  await new Visitor(page, company).isAccessible();
});

test("a ZIP that was made again is read, and one that could mislead is refused", { tag: "@firefox" }, async ({ company, page }) => {
  sealDay(company);
  const desk = new Desk(page, company);
  const files = await Unpacked.of(drawDay(company));
  const renamed = (rename) => [...files].map(([name, bytes]) => [rename(name), bytes]);
  const [whole, rest, padding] = [zipOf(files), [...files.without(PROOF)], Buffer.alloc(130 << 20, " ")];
  const flipped = Buffer.from(whole);
  flipped[whole.indexOf(RECORD) + 100] ^= 1;
  await desk.open();
  for (const zip of [
    zipOf([["Próbka/", ""], ...renamed((name) => `Próbka/${name}`), ["__MACOSX/Próbka/._bundle.json", "x"], ["Próbka/evidence/.DS_Store", "x"]]),
    zipOf(renamed((name) => name.replaceAll("/", "\\"))),
    zipOf(files, { zip64: true }),
  ]) {
    expect((await desk.check(zip)).state).toBe("verified");
  }
  for (const [zip, words] of [
    [Buffer.from("not a ZIP"), "not a ZIP file"],
    [whole.subarray(0, -30), "cut short"],
    [flipped, "cannot be unpacked"],
    [zipOf([["xl/workbook.xml", ""]]), "it is no bundle"],
    [zipOf([...files, [RECORD, "{}"]]), "two files of one name"],
    [zipOf([["Population.csv", "x"], ...files]), "two files of one name"],
    [zipOf([...files, ["../x", "x"]]), "leads out of its folder"],
    [zipOf([...files, ["old/bundle.json", "{}"]]), "several bundles"],
    [Buffer.from(whole.toString("latin1").replace("verify.html", "verify.htmx"), "latin1"), "list of files is damaged"],
    [zipOf([...rest, [PROOF, padding, 2 ** 31]]), "far more than a bundle holds"],
    [zipOf([...rest, [PROOF, padding, 1000]]), "cannot be unpacked"],
    [zipOf(new Unpacked(files).edit("bundle.json", '"tickmark_bundle": 1', '"tickmark_bundle": 3')), "use a newer release"],
  ]) {
    expect(await desk.check(zip)).toMatchObject({ state: "unchecked", text: expect.stringContaining(words) });
  }
  const posing = zipOf(new Unpacked(files).edit("bundle.json", '"tickmark_bundle": 1', '"tickmark_bundle": 2'));
  expect(await desk.check(posing)).toMatchObject({ state: "failed", findings: ["control bundle.json"] });
});
