// Quarterly sign-offs, against a real provider.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

import { start } from "./support/company.js";
import { expect, test } from "./support/people.js";

const PACK = "/controls/CTL-1/pack?period=2026-Q3";
const PASSED = [{ name: "No trip is missing", result: "pass" }];
const main = (visitor) => visitor.page.locator("main");
const cards = (visitor) => visitor.page.locator(".sign-off");
const choice = (page, meaning) => page.getByRole("radio", { name: new RegExp(`^${meaning} (I|Not)`) });
const signOffs = (company) => company.stored("/entries/").filter((path) => readFileSync(path, "utf8").includes("sign_off")).length;

/** CTL-1 passed in the third quarter of 2026, and CTL-2 failed. Neither is in force after it. */
function twoControls(company) {
  for (const control of ["CTL-1", "CTL-2"]) {
    company.register(control, { title: `Title of ${control}`, frequency: "quarterly", effective_to: "2026-09-30" });
  }
  company.seal({ checks: PASSED });
  company.seal({ control: "CTL-2" });
}

/** Chooses "effective" for CTL-1, which leads to the provider. */
async function choose(visitor) {
  await visitor.open(PACK);
  await choice(visitor.page, "Effective").check();
  await visitor.page.getByRole("button", { name: "Sign as" }).click();
}

test("an owner signs two packs in one sign-in, and an auditor verifies one alone", async ({ company, staff, visitor }) => {
  const { page } = visitor;
  twoControls(company);
  await staff.signIn(visitor, "owner");
  await expect(page.getByRole("group", { name: "Packs that await" }).getByRole("link")).toHaveCount(2);
  await page.getByRole("link", { name: "Sign several at once" }).click();
  const [first, second] = ["CTL-1", "CTL-2"].map((id) => page.getByRole("group", { name: `Title of ${id}` }));
  await expect(choice(second, "Effective")).toBeDisabled();
  await choice(first, "Effective").check();
  await choice(second, "Effective with exceptions").check();
  await second.getByRole("textbox").fill("The ledger was late.\n<b>Zażółć</b>");
  await visitor.isAccessible();
  await page.getByRole("button", { name: "Sign as owner@example.com" }).click();
  await staff.answer(page, "owner");
  await expect(page.getByRole("status").getByRole("listitem")).toHaveCount(2);
  await expect(main(visitor)).toContainText("No pack awaits");
  expect(staff.signIns).toBe(2);
  await visitor.sees("/controls/CTL-2/pack?period=2026-Q3", "unpinned");
  await expect(cards(visitor)).toContainText("<b>Zażółć</b>");
  await visitor.isAccessible();

  const jwks = await (await fetch(`${staff.issuer}/jwks`)).text();
  await visitor.signIn("auditor", "--control", "CTL-1");
  await visitor.pin();
  await visitor.sees(PACK, "verified");
  await expect(cards(visitor).locator("h4")).toHaveText("Could not be checked");
  await expect(page.locator("#signing")).toHaveCount(0);
  await cards(visitor).getByRole("link", { name: "Pin the provider's key" }).click();
  await page.getByLabel("JWKS").fill(jwks);
  await page.getByRole("button", { name: "Add these keys" }).click();
  await expect(page.locator("#providers .hash")).toHaveCount(1);
  await visitor.sees(PACK, "verified");
  await expect(cards(visitor).locator(".verdict")).toHaveAttribute("data-state", "verified");
  await expect(cards(visitor)).toContainText("does not show what they saw");
  await visitor.isAccessible();
  expect(await (await page.request.get(`${company.url}/api/v1/controls/CTL-1/population/proof?period=2026-Q3`)).text()).not.toMatch(/CTL-2|ledger was/i);

  const zip = join(company.folder, "bundle.zip");
  company.run("sample", "draw", "--control", "CTL-1", "--period", "2026-Q3", "--seed", "s", "--size", "1", "--bundle", zip);
  const report = company.json("bundle", "verify", zip, "--key", company.fingerprint, "--provider-key", company.file("jwks.json", jwks));
  expect([report.state, report.sign_offs[0].state, company.json("verify").findings]).toEqual(["intact", "verified", []]);
  await page.goto(pathToFileURL(company.file("verify.html", company.run("bundle", "verifier"))).href);
  await page.getByLabel("Bundle", { exact: true }).setInputFiles(zip);
  await page.getByLabel("The company's key").fill(company.fingerprint);
  for (const [keys, state] of [["", "unchecked"], [jwks, "verified"]]) {
    await page.getByLabel("provider's keys").fill(keys);
    await page.getByRole("button", { name: "Check the bundle" }).click();
    await expect(cards(visitor).locator(".verdict")).toHaveAttribute("data-state", state);
    await expect(visitor.panel).toHaveAttribute("data-state", "verified");
  }
});

test("a provider that cannot sign someone in afresh gives a sign-off that says so", async ({ company, staff, visitor }) => {
  const settings = join(company.home, "tickmark.toml");
  writeFileSync(settings, readFileSync(settings, "utf8").replaceAll("\n[[oidc]]\n", "$&reauthenticates = false\nassume_email_verified = true\n"));
  await company.serve();
  twoControls(company);
  delete staff.accounts.owner.email_verified;
  await staff.signIn(visitor, "owner");
  staff.intercept = (request) => void (request.url = request.url.replace(/&(max_age=0|prompt=login)/g, ""));
  await choose(visitor);
  await expect(cards(visitor)).toContainText("Single sign-on, with no fresh sign-in");
  await visitor.pin();
  await visitor.page.getByLabel("JWKS").fill(await (await fetch(`${staff.issuer}/jwks`)).text());
  await visitor.page.getByRole("button", { name: "Add these keys" }).click();
  await expect(visitor.page.locator("#providers .hash")).toHaveCount(1);
  await visitor.sees(PACK, "verified");
  await expect(cards(visitor).locator("h4")).toHaveText("No fresh sign-in");
  await expect(cards(visitor).locator(".verdict")).toHaveAttribute("data-state", "unchecked");
  await expect(cards(visitor)).toContainText(/does not show who was at that browser.*that is the company's word/);
  await visitor.isAccessible();

  await visitor.signIn("auditor", "--control", "CTL-1");
  await visitor.sees("/?period=2026-Q3", "verified");
  await expect(main(visitor)).toContainText("no fresh sign-in · address is the company's word");
  await visitor.page.getByRole("button", { name: "Memo", exact: true }).click();
  await expect(visitor.page.locator(".memo")).toContainText(/1 sealed; for 1, .* no fresh sign-in; for 1, only the company says that the signer's address/);
});

test("a stale, another person's or a replayed sign-in cannot sign", async ({ company, staff, visitor }) => {
  const { page } = visitor;
  twoControls(company);
  let earlier;
  staff.forgeTokens = (answer) => (earlier = answer);
  await staff.signIn(visitor, "owner");

  staff.forgeTokens = () => earlier;
  await choose(visitor);
  await staff.answer(page, "owner");
  await expect(page.getByRole("alert")).toContainText(/token is not valid.*nonce/);
  staff.forgeTokens = (answer) => answer;

  // The provider is told that its old sign-in will do.
  await page.waitForTimeout(4000);
  await page.route(/max_age=0/, (route) => {
    const location = route.request().url().replace("max_age=0", "max_age=3600").replace("&prompt=login", "");
    return route.fulfill({ status: 303, headers: { location } });
  });
  await choose(visitor);
  await expect(page.getByRole("alert")).toContainText("was not a fresh one");
  await page.unrouteAll();

  // With the same address, but another account.
  staff.accounts.twin = staff.accounts.owner;
  for (const account of ["deputy", "twin"]) {
    await page.context().clearCookies({ name: /^session-/ });
    await choose(visitor);
    await staff.answer(page, account);
    await expect(page.getByRole("alert")).toContainText("nobody signs for another person");
  }
  await page.context().clearCookies({ name: /^session-/ });
  staff.accounts.owner.groups = ["owners", "admins"];
  await choose(visitor);
  await staff.answer(page, "owner");
  await expect(page.getByRole("alert")).toContainText("admins never sign");
  staff.accounts.owner.groups = ["owners"];
  expect(signOffs(company)).toBe(0);

  const [asked, answered] = [page.waitForRequest(/\/auth\?/), page.waitForRequest(/\/callback\?/)];
  await choose(visitor);
  await page.getByLabel("Account").waitFor();
  const cookies = (await page.context().cookies()).filter((it) => it.name.startsWith("tickmark-"));
  await staff.answer(page, "owner");
  await expect(cards(visitor)).toContainText("Effective (current)");
  await page.context().addCookies(cookies);
  await page.goto((await answered).url());
  await expect(page.getByRole("alert")).toContainText("provider refused this sign-in");
  await page.context().addCookies(cookies);
  await page.goto((await asked).url());
  await staff.answer(page, "owner");
  await expect(page.getByRole("alert")).toContainText("has been signed since");
  expect(signOffs(company)).toBe(1);
});

test("through a portal that runs alone, a pack that changes during the sign-in is refused", async ({ company, staff, visitor }) => {
  const { page } = visitor;
  twoControls(company);
  const settings = join(company.home, "tickmark.toml");
  const prepend = (line) => writeFileSync(settings, `${line}\n${readFileSync(settings, "utf8")}`);
  prepend(`public_url = "${company.url}"`);
  const emitter = await start("--home", company.home, "serve", "--listen", "127.0.0.1:0", "--only", "emitter");
  try {
    prepend(`emitter_url = "${emitter.url}"`);
    await company.serve("--only", "portal");
    await staff.signIn(visitor, "owner", "/sign-offs");
    // Letters that do not compress.
    const noise = (length) => Array.from({ length }, () => String.fromCharCode(0x4e00 + Math.floor(Math.random() * 20000))).join("");
    const fill = async (length) => {
      for (const pack of await page.getByRole("group").all()) {
        await choice(pack, "Not effective").check();
        await pack.getByRole("textbox").fill(`Mine: ${noise(length)}`);
      }
      await page.getByRole("button", { name: "Sign as" }).click();
    };
    await fill(1900);
    await expect(page.getByRole("alert")).toContainText("more than one sign-in can carry");
    await fill(600);
    await page.getByLabel("Account").waitFor();
    expect((await page.context().cookies()).filter((it) => it.name.includes("signing"))).toHaveLength(2);
    company.seal({ source: "late_source" });
    await staff.answer(page, "owner");
    await expect(page.getByRole("status")).toContainText("Pack of CTL-2");
    await expect(page.getByRole("alert")).toContainText("changed while you were reviewing");
    await expect(main(visitor)).toContainText("A run of late_source");
    await expect(page.getByRole("textbox")).toHaveValue(/^Mine: /);
    await expect(page.getByRole("radio", { name: "Not now" })).toBeChecked();
    expect(signOffs(company)).toBe(1);
  } finally {
    await emitter.stop();
  }
});

test("a link gives the weaker kind, and a forged page or proof fails", async ({ company, visitor }) => {
  twoControls(company);
  await visitor.signIn("owner");
  await visitor.pin();
  await choose(visitor);
  await expect(cards(visitor).locator("h4")).toHaveText("The weaker kind");
  const before = await (await visitor.page.request.get(company.url + PACK)).text();
  company.seal();
  await visitor.sees(PACK, "verified");
  await expect(cards(visitor)).toContainText("Effective (overtaken)");

  for (const [from, to] of [["(overtaken)", "(current)"], ["One-time link (the weaker kind)", "Fresh single sign-on"], ["Fail</dt><dd>1", "Fail</dt><dd>0"], ['value="CTL-1 ', 'value="CTL-2 ']]) {
    await visitor.forge(/\/pack\?/, (html) => html.replace(from, to));
    await visitor.sees(PACK, "failed", /differs from what was sealed/);
  }
  await visitor.forge(/\/pack\?/, () => before);
  await visitor.sees(PACK, "unchecked", /changed since/);
  await visitor.forgeProof((proof) => delete proof.log.opened[2]);
  await visitor.sees(PACK, "failed", /sign-off.*withheld/);
  await visitor.forgeProof(({ log: { opened } }) => (opened[2].body = opened[2].body.replace("owner@", "other@")));
  await visitor.sees(PACK, "failed", /not what was sealed/);
  await expect(cards(visitor).locator(".verdict")).toHaveCount(0);
});
