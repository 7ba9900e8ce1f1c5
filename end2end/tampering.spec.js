// Bytes changed on disk, and pages and proofs forged in transit.

import { readFileSync, rmSync, writeFileSync } from "node:fs";

import { expect, test } from "./support/fixtures.js";

/** Replaces text that must be there. */
function swap(text, from, to) {
  const changed = text.replace(from, to);
  expect(changed, `${from} is not there`).not.toBe(text);
  return changed;
}

function overwrite(path, text) {
  rmSync(path);
  writeFileSync(path, text);
}

const edit = (path, from, to) => overwrite(path, swap(readFileSync(path, "utf8"), from, to));
const recordFile = (company, run, n) => company.stored(run.evidence_ids[n])[0];
const entryFile = (company, run) => company.stored("control/ctl-1/entries", `0${run.entry}.json`)[0];
const PASS = ['"result":"fail"', '"result":"pass"'];

const DAMAGE = {
  "a record edited": (company, run) => edit(recordFile(company, run, 0), ...PASS),
  "a record deleted": (company, run) => rmSync(recordFile(company, run, 0)),
  "a record swapped": (company, run) => overwrite(recordFile(company, run, 0), readFileSync(recordFile(company, run, 1))),
  "a manifest edited": (company) => edit(company.stored("_manifests/ctl-1").find((it) => /"fail"/.test(readFileSync(it))), ...PASS),
  "an entry edited": (company, run) => edit(entryFile(company, run), '\\"result\\":\\"fail', '\\"result\\":\\"pass'),
  "an entry deleted": (company, run) => rmSync(entryFile(company, run)),
};

for (const [name, damage] of Object.entries(DAMAGE)) {
  test(`on disk, ${name} fails`, async ({ company, auditor }) => {
    const run = company.seal();
    const other = company.seal({ control: "CTL-2" });
    await auditor.sees(run.page, "verified");
    await company.offline(() => damage(company, run));
    for (const path of [run.page, run.records[0]]) await auditor.sees(path, "failed", /Do not rely/);
    await auditor.sees(other.page, "verified");
  });
}

test("an altered attachment fails its run", async ({ company, auditor }) => {
  const run = company.seal({ flags: ["--attach", company.file("note.txt", "checked by hand")] });
  await auditor.sees(run.page, "verified", /does not mean passed\. The data failed\./);
  edit(company.stored("_attachments").find((it) => readFileSync(it, "utf8") === "checked by hand"), "hand", "nobody");
  await auditor.sees(run.page, "failed", /attachment note\.txt is missing or is not what was sealed/);
  await auditor.sees(run.records[0], "verified");
});

test("a failure sealed after the freeze shows in its slot's row", async ({ company, auditor, page }) => {
  company.register("CTL-1", { frequency: "daily" });
  company.seal({ checks: [{ name: "All is well", result: "pass" }] });
  await auditor.sees("/controls/CTL-1/population?period=2026-07-01", "verified");
  company.seal();
  await auditor.sees(page.url().slice(company.url.length), "verified");
  await expect(page.locator("#items tbody tr")).toContainText("Fail sealed after the freeze");
});

test("an explained finding still fails, even if the server keeps quiet about it", async ({ company, auditor }) => {
  const run = company.seal();
  edit(recordFile(company, run, 0), ...PASS);
  company.run("explain", company.json("verify").findings[0].subject, "--text", "A slip", "--by", "admin@example.com");
  expect(company.run("verify")).toContain("A slip");
  await auditor.forgeProof((proof) => (proof.server_doubt = null));
  await auditor.sees(run.records[0], "failed", /not what was sealed/);
  await auditor.sees(run.records[1], "verified");
});

test("forged HTML fails, and gives way to what was sealed", async ({ company, auditor, page }) => {
  const [run, other] = [company.seal(), company.seal()];
  const html = async (path) => (await page.request.get(company.url + path)).text();
  const [otherRun, otherRecord] = [await html(other.page), await html(other.records[0])];
  const forgeries = [
    [run.records[0], (it) => swap(it, /(status fail"[^>]*>)Fail/, "$1Pass")],
    [run.records[0], (it) => swap(it, ">17<", ">1<")],
    [run.records[0], (it) => swap(it, /Numerator(.*?)Denominator/s, "Denominator$1Numerator")],
    [run.records[0], (it) => swap(it, "Numerator</dt><dd>17", "Numerator1</dt><dd>7")],
    [run.records[0], (it) => swap(it, "</dl>", "<div><dt>Waived</dt><dd>Yes</dd></div></dl>")],
    [run.records[0], (it) => swap(it, /<h1>[^<]*/, "<h1>Another check")],
    [run.records[0], () => otherRecord],
    [run.page, () => otherRun],
    [run.page, (it) => swap(it, /<tbody><tr>.*?<\/tr>/s, "<tbody>")],
    [run.page, (it) => swap(it, /<tbody>(<tr>.*?<\/tr>)/s, "<tbody>$1$1")],
    [run.page, (it) => swap(it, /(<\/section>)(<\/div><\/main>)/, "$1<p>Reviewed</p>$2")],
    [run.page, (it) => swap(it, /<section class="wide"><h2>Attachments.*?<\/section>/s, "")],
    // The words are the same here, but not their colour, their place, their link or whether they show.
    [run.page, (it) => swap(it, /status fail/g, "status pass")],
    [run.page, (it) => swap(it, "<tbody><tr>", "<tbody><tr hidden>")],
    [run.page, (it) => swap(it, "<tbody><tr>", '<tbody><tr class="skip">')],
    [run.page, (it) => swap(it, "<tbody><tr>", "<tbody><tr><td></td>")],
    [run.page, (it) => swap(it, '<div id="facts">', '<div id="facts" hidden>')],
    [run.page, (it) => swap(it, 'href="/records/', 'href="/records/other-')],
    [run.records[0], (it) => swap(it, ">17<", ">1<template>7</template><")],
    [run.records[0], (it) => swap(it, ">17</dd>", ">1</dd>7")],
    [run.records[0], (it) => swap(it, ">17<", ">1<small>7</small><")],
  ];
  const facts = async () => (await page.locator("#subject, #facts").allTextContents()).map((it) => it.replace(/\s/g, ""));
  const honest = {};
  for (const path of [run.page, run.records[0]]) {
    await auditor.sees(path, "verified");
    honest[path] = await facts();
  }
  for (const [path, forge] of forgeries) {
    await auditor.forge(company.url + path, forge);
    await auditor.sees(path, "failed", /page that the server sent differs/);
    expect(await facts()).toEqual(honest[path]);
    await expect(page.locator("#facts")).toBeVisible();
  }

  for (const decoy of ['<div id="facts" hidden></div><div id="facts">', '<div id="other">']) {
    await auditor.forge(company.url + run.page, (it) => swap(it, '<div id="facts">', decoy));
    await auditor.sees(run.page, "failed", /missing or doubled/);
  }
});

test("each part of a proof, forged, fails and is not remembered", async ({ company, auditor }) => {
  await auditor.sees(company.seal().page, "verified");
  const run = company.seal();
  company.run("checkpoint");
  company.seal();
  const remembered = await auditor.memory();

  const other = "ab".repeat(32);
  const resign = (note) => note.replace(/.(?=.{12}\n$)/, (char) => (char === "A" ? "B" : "A"));
  const last = (members) => Object.values(members).at(-1);
  const forgeries = [
    [/not what was sealed/, (it) => (it.records[0].text = swap(it.records[0].text, ...PASS))],
    [/withheld/, (it) => delete it.records[0]],
    [/manifest: it is not/, (it) => (it.manifest.text = swap(it.manifest.text, ...PASS))],
    [/contents are not/, (it) => (it.body = swap(it.body, ...PASS))],
    [/contents are not/, (it) => (it.salt = other)],
    [/does not hold it/, (it) => (it.leaf = swap(it.leaf, '"sealed_at":"20', '"sealed_at":"21'))],
    [/does not hold it/, (it) => (it.inclusion[0] = other)],
    [/log is damaged/, (it) => (it.inclusion = null)],
    [/another entry/, (it) => it.index++],
    [/not signed by a key/, ({ anchor }) => (anchor.checkpoint = resign(anchor.checkpoint))],
    [/current log key/, ({ anchor }) => (anchor.catalog_checkpoint = resign(anchor.catalog_checkpoint))],
    [/do not add up/, ({ anchor }) => anchor.catalog.leaves.pop()],
    [/entry 1: its contents/, ({ anchor }) => (anchor.catalog.opened[1].salt = other)],
    [/withheld/, ({ anchor }) => (anchor.pins = {})],
    [/altered/, ({ anchor }) => (last(anchor.pins).pinned = null)],
    [/does not extend/, ({ anchor }) => (last(anchor.pins).consistency = [other])],
    [/no longer starts/, ({ anchor }) => (anchor.since = {})],
    [/server_doubt is missing/, (it) => delete it.server_doubt],
    [/Failed on the server/, (it) => (it.server_doubt = { state: "failed", reason: "the HMAC is wrong" })],
    [/anchor is missing/, (it) => delete it.anchor],
  ];
  for (const [words, forge] of forgeries) {
    await auditor.forgeProof(forge);
    await auditor.sees(run.page, "failed", words);
  }
  expect(await auditor.memory()).toEqual(remembered);
  await auditor.forgeProof(() => {});
  await auditor.sees(run.page, "verified");
  expect(await auditor.memory()).not.toEqual(remembered);
});

test("a true page with the true proof of something else fails", async ({ company, auditor, page }) => {
  const [run, later, foreign] = [company.seal(), company.seal(), company.seal({ control: "CTL-2" })];
  const proofOf = (path) => `/api/v1${path.replace("/records/", "/evidence/")}/proof`;
  for (const [asked, sent, words] of [
    [run.page, later.page, /another entry/],
    [run.page, foreign.page, /another log/],
    [run.records[0], run.records[1], /withheld/],
    [run.records[0], later.records[0], /does not hold it/],
  ]) {
    await page.unrouteAll();
    for (const to of [(path) => path, proofOf]) {
      const response = await page.request.get(company.url + to(sent));
      await page.route((url) => url.pathname === to(asked), (route) => route.fulfill({ response }));
    }
    await auditor.sees(asked, "failed", words);
  }
});
