// The pinned key and earlier checkpoints: what catches an operator who holds the disk and the keys.

import { rmSync } from "node:fs";

import { PROOF, Visitor, expect, test } from "./support/fixtures.js";

const proofOf = async ({ page, portal }, run) => (await page.request.get(`${portal.url}/api/v1${run.page}/proof`)).text();

test("a key is amber until pinned, and a wrong pin fails", async ({ company, newcomer, page }) => {
  const run = company.seal();
  await newcomer.sees(run.page, "unpinned", /Verified in your browser, against a key that you have not pinned/);
  await page.getByRole("link", { name: "Pin the company's key" }).click();
  await expect(page.locator("#pinned .outcome")).toHaveAttribute("data-state", "unpinned");
  expect(await page.content()).not.toContain(company.fingerprint);

  await page.getByLabel("Fingerprint, or public key").fill(company.fingerprint.slice(1));
  await page.keyboard.press("Enter");
  await expect(page.locator("#pin-refusal")).toContainText("64 characters");

  await newcomer.pin("ab".repeat(32));
  await expect(page.locator("#pinned .outcome")).toHaveAttribute("data-state", "failed");
  await newcomer.sees(run.page, "failed", /not the one that you pinned/);

  await newcomer.pin(company.run("keys", "export"));
  await expect(page.locator("#pinned .outcome")).toHaveAttribute("data-state", "verified");
  await newcomer.sees(run.page, "verified");
});

test("runs from before and after a rotation verify under the first key", async ({ company, auditor }) => {
  const [before, idle] = [company.seal(), company.seal({ control: "CTL-2" })];
  await auditor.sees(before.page, "verified");
  const checkpoint = company.run("checkpoint");
  company.run("keys", "rotate");
  const between = company.seal();
  company.run("keys", "rotate");
  await auditor.signIn();
  await expect(await auditor.paste(checkpoint)).toHaveAttribute("data-state", "verified");
  for (const run of [before, idle, between, company.seal()]) await auditor.sees(run.page, "verified", /handed over/);
});

test("any log key of the chain can be pinned, and no trail key", async ({ company, newcomer, page }) => {
  const run = company.seal();
  for (let n = 0; n < 2; n++) company.run("keys", "rotate");
  await newcomer.signIn();
  const { catalog } = await (await page.request.get(`${company.url}/api/v1/catalog`)).json();
  const [, middle, current] = Object.values(catalog.opened).map((it) => JSON.parse(it.body)).filter((it) => it.logs);
  for (const [key, state] of [[current.logs, "verified"], [middle.logs, "verified"], [current.trail, "failed"]]) {
    await newcomer.pin(`-----BEGIN PUBLIC KEY-----\n${key.public_key}\n-----END PUBLIC KEY-----`);
    await expect(page.locator("#pinned .outcome")).toHaveAttribute("data-state", state);
    await newcomer.sees(run.page, state);
  }
});

test("a page from before an upgrade asks to be reloaded, and raises no alarm", async ({ company, auditor, page }) => {
  const run = company.seal();
  const older = (html) => html.replaceAll(/\/assets\/\w+\//g, "/assets/0123456789abcdef/").replace("Did the data pass?", "Outcome");
  await auditor.forge(company.url + run.page, older);
  await auditor.sees(run.page, "unchecked", /upgraded after this page was made/);
  await page.unrouteAll();
  await page.getByRole("button", { name: "Reload the page" }).click();
  await expect(auditor.panel).toHaveAttribute("data-state", "verified");
});

test("an older checkpoint, replayed, fails", async ({ company, auditor }) => {
  const run = company.seal();
  const older = await proofOf(auditor, run);
  await auditor.sees(company.seal().page, "verified");
  await auditor.forge(PROOF, () => older);
  await auditor.sees(run.page, "failed", /had \d entries then, but the portal now shows only/);
  await auditor.sees(run.page, "failed");
});

test("a rewritten history fails until the reader forgets the true one", async ({ company, auditor, page }) => {
  company.seal();
  const restore = await company.backUp();
  await auditor.sees(company.seal().page, "verified");
  await restore();
  const [instead] = [company.seal({ checks: [{ name: "All is well", result: "pass" }] }), company.seal()];
  await auditor.sees(instead.page, "failed", /no longer starts with/);

  await page.getByRole("link", { name: "See what this browser holds" }).click();
  await expect(page.locator('#held li:has-text("CTL-1, at size") .outcome')).toHaveAttribute("data-state", "failed");
  page.on("dialog", (dialog) => dialog.accept());
  await page.getByRole("button", { name: "Forget: CTL-1" }).click();
  await auditor.sees(instead.page, "verified");
});

for (const log of ["catalog", "control"]) {
  test(`a pasted ${log} checkpoint shows a fork that this browser never saw`, async ({ company, auditor }) => {
    const run = company.seal();
    const restore = await company.backUp();
    company.seal();
    const kept = log === "catalog" ? company.run("checkpoint") : JSON.parse(await proofOf(auditor, run)).anchor.checkpoint;
    company.seal();
    await expect(await auditor.paste(kept.replaceAll("\n", " \r\n"))).toHaveAttribute("data-state", "verified");

    await restore();
    company.seal();
    company.seal();
    company.run("checkpoint");
    await expect(await auditor.paste(kept)).toHaveAttribute("data-state", "failed");
    await auditor.sees(run.page, "failed", /checkpoint that you pasted: the \w+ no longer starts/);
  });
}

test("text that is no checkpoint is refused and stays in the box", async ({ company, auditor, page }) => {
  const cut = company.run("checkpoint").split("—")[0];
  await expect(await auditor.paste(cut)).toHaveCount(0);
  await expect(page.locator("#paste-refusal")).toContainText("all four lines");
  await expect(page.getByRole("textbox", { name: "Checkpoint" })).toHaveValue(cut);
});

test("another archive at the same address fails, also with no key pinned", async ({ company, newcomer }) => {
  await newcomer.sees(company.seal().page, "unpinned");
  await company.offline(() => (rmSync(company.home, { recursive: true }), company.init()));
  await newcomer.signIn();
  await newcomer.sees(company.seal().page, "failed", /the portal now shows the archive/);
});

test("a slow tab neither raises a false alarm nor sets the memory back", async ({ company, auditor, context }) => {
  const run = company.seal();
  const tab = new Visitor(await context.newPage(), company);
  let older;
  await auditor.forge(PROOF, async (text) => {
    if (!older) await tab.sees(company.seal().page, "verified");
    return (older ??= text);
  });
  await auditor.sees(run.page, "verified");
  await auditor.sees(run.page, "failed", /now shows only/);
  await tab.sees(run.page, "verified");
});

test("the memory does not grow with the archive", async ({ company, auditor }) => {
  for (let round = 0; round < 4; round++) {
    company.run("checkpoint");
    await auditor.sees(company.seal().page, "verified");
  }
  const logs = (await auditor.memory()).map(([key]) => /\/(catalog|control)/.exec(key)?.[1] ?? key);
  expect(logs).toEqual(["catalog", "catalog", "control", "tickmark.pin"]);
});
