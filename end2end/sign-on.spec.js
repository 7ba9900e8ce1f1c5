// Single sign-on and engagements, against a real provider.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

import { start } from "./support/company.js";
import { Visitor } from "./support/fixtures.js";
import { expect, test } from "./support/people.js";

const TERMS = ["--period", "2026", "--to", "2199-01-01", "--by", "admin@example.com"];
const main = (visitor) => visitor.page.locator("main");

test("an admin grants, a second approves, the auditor sees only that, and a revocation ends her session", async ({ browser, company, staff, firm, visitor }) => {
  for (const control of ["CTL-1", "CTL-2"]) company.register(control, { title: `Title of ${control}` });
  const run = company.seal();
  const { page } = visitor;
  await visitor.open("/");
  await visitor.isAccessible();
  await staff.signIn(visitor, "admin", "/engagements");
  await page.getByLabel("Name").fill("Annual audit");
  await page.getByLabel("Evidence period").fill("2026-Q3");
  await page.getByLabel("Last day").fill("2199-01-01");
  await page.getByLabel("e-mail addresses").fill("Associate@firm.example; senior");
  await page.getByLabel("CTL-1").check();
  await page.getByLabel("second admin").check();
  await page.getByRole("button", { name: "Grant" }).click();
  await expect(main(visitor)).toContainText('"senior" is not an e-mail address');
  await expect(page.getByLabel("CTL-1")).toBeChecked();
  await page.getByLabel("e-mail addresses").fill("Associate@firm.example");
  await page.getByRole("button", { name: "Grant" }).click();
  await expect(main(visitor)).toContainText("Awaiting approval");
  await expect(page.getByRole("button", { name: "Approve" })).toHaveCount(0);

  const auditor = new Visitor(await (await browser.newContext()).newPage(), company);
  await firm.signIn(auditor, "associate");
  await expect(main(auditor)).toContainText("No open engagement names associate@firm.example");
  await staff.signIn(visitor, "second", "/engagements");
  await page.getByRole("button", { name: "Approve" }).click();
  await expect(main(visitor)).toContainText("approved by second@example.com");
  await visitor.isAccessible();

  await firm.signIn(auditor, "associate", run.page);
  await expect(auditor.page).toHaveURL(company.url + run.page);
  await auditor.open("/");
  await expect(main(auditor)).toContainText("Title of CTL-1");
  await expect(main(auditor)).not.toContainText("CTL-2");
  expect((await auditor.open("/engagements")).status()).toBe(403);

  await page.getByText("Revoke…").first().click();
  await page.getByRole("button", { name: "Revoke now" }).first().click();
  await expect(main(visitor)).toContainText("revoked");
  expect((await auditor.open(run.page)).status()).toBe(401);
  expect(company.json("verify").findings).toEqual([]);
  await auditor.page.context().close();
});

test("an address stays bound to its first account until an admin unbinds it", async ({ company, staff, visitor }) => {
  company.register("CTL-1");
  await staff.signIn(visitor, "owner");
  await expect(visitor.page.getByRole("button", { name: "Sign out" })).toBeVisible();
  const cookies = await visitor.page.context().cookies();
  staff.accounts.successor = { ...staff.accounts.owner, email: "OWNER@example.com" };
  await staff.signIn(visitor, "successor");
  await expect(main(visitor)).toContainText("first signed in with another account");

  company.run("people", "unbind", "owner@example.com", "--by", "admin@example.com");
  await staff.signIn(visitor, "successor");
  expect(company.json("people", "list").people).toEqual([{ email: "owner@example.com", issuer: staff.issuer, subject: "successor" }]);
  await visitor.page.context().addCookies(cookies);
  expect((await visitor.open("/")).status()).toBe(401);
});

test("a provider vouches only for confirmed addresses of its own domains, in a group that has a role", async ({ company, staff, firm, visitor }) => {
  firm.accounts.outsider = { email: "owner@example.com", email_verified: true, groups: ["owners"] };
  staff.accounts.owner.email_verified = false;
  delete staff.accounts.admin.email_verified;
  for (const [provider, account, words] of [
    [firm, "outsider", "may not vouch for addresses at example.com"],
    [staff, "owner", "has not confirmed"],
    [staff, "admin", "has not confirmed"],
    [staff, "clerk", "has no role here"],
  ]) {
    await provider.signIn(visitor, account);
    await expect(main(visitor)).toContainText(words);
    expect((await visitor.open("/")).status()).toBe(401);
  }
  expect(company.json("people", "list").people).toEqual([]);
});

test("assuming that addresses are confirmed never overrides a provider that says otherwise", async ({ company, staff, visitor }) => {
  const settings = join(company.home, "tickmark.toml");
  writeFileSync(settings, readFileSync(settings, "utf8").replaceAll("\n[[oidc]]\n", "$&assume_email_verified = true\n"));
  await company.serve();
  const { email, groups } = staff.accounts.admin;
  for (const [claims, status] of [[{ xms_edov: false }, 401], [{ xms_edov: "0", email_verified: true }, 401], [{ xms_edov: true }, 200], [{}, 200]]) {
    staff.accounts.admin = { email, groups, ...claims };
    await staff.signIn(visitor, "admin");
    if (status === 401) await expect(main(visitor)).toContainText("has not confirmed");
    expect((await visitor.open("/")).status()).toBe(status);
  }
});

test("a new key is followed; an altered or replayed token, and another browser's callback, sign nobody in", async ({ staff, visitor }) => {
  let earlier;
  staff.forgeTokens = (answer) => (earlier = answer);
  await staff.signIn(visitor, "admin");
  await expect(visitor.page.getByRole("link", { name: "Engagements" })).toBeVisible();
  staff.forgeTokens = () => earlier;
  await staff.signIn(visitor, "member");
  await expect(main(visitor)).toContainText(/token is not valid.*nonce/i);

  staff.forgeTokens = (answer) => {
    const [header, claims, signature] = answer.id_token.split(".");
    const raised = Buffer.from(claims, "base64url").toString().replace("committee", "admins");
    return { ...answer, id_token: [header, Buffer.from(raised).toString("base64url"), signature].join(".") };
  };
  await staff.signIn(visitor, "member");
  await expect(main(visitor)).toContainText(/token is not valid.*signature/i);
  const callback = visitor.page.url();
  await visitor.page.goto(callback);
  await expect(main(visitor)).toContainText("provider refused this sign-in");
  await visitor.page.goto(callback.replace("state=", "state=x"));
  await expect(main(visitor)).toContainText("not started in this browser");

  staff.forgeTokens = (answer) => answer;
  staff.rotateKey();
  await staff.signIn(visitor, "admin", "/sign-in?next=//example.org");
  await expect(visitor.page.getByRole("link", { name: "Engagements" })).toBeVisible();
  staff.close();
  expect((await visitor.open("/sign-on/0")).status()).toBe(503);
  expect((await visitor.open("/engagements")).status()).toBe(200);
});

test("a provider that is down or throttles signs nobody in and ends no session, and a slow one is waited for", async ({ company, staff, visitor }) => {
  const down = (response) => response.destroy();
  const throttle = (response) => response.writeHead(429, { "content-type": "application/json" }).end('{"error":"temporarily_unavailable"}');
  for (const fault of [down, throttle]) {
    staff.intercept = (request, response) => request.url === "/token" && fault(response);
    await staff.signIn(visitor, "admin");
    await expect(main(visitor)).toContainText(/the sign-in provider does not answer; try again/i);
    expect((await visitor.open("/engagements")).status()).toBe(401);
  }
  staff.intercept = (request) => request.url === "/token" && setTimeout(1000, false);
  await staff.signIn(visitor, "admin");
  for (const fault of [down, throttle]) {
    staff.intercept = (_, response) => fault(response);
    expect((await visitor.open("/sign-on/0")).status()).toBe(503);
    expect((await visitor.open("/engagements")).status()).toBe(200);
  }
  expect(company.json("verify").findings).toEqual([]);
});

test("an auditor acts under one engagement at a time, on any replica, through a portal that runs alone", async ({ company, firm, visitor }) => {
  for (const control of ["CTL-1", "CTL-2"]) {
    company.register(control);
    company.run("engagement", "create", `Review of ${control}`, "--person", "associate@firm.example", "--control", control, ...TERMS);
  }
  const settings = join(company.home, "tickmark.toml");
  const prepend = (line) => writeFileSync(settings, `${line}\n${readFileSync(settings, "utf8")}`);
  prepend(`public_url = "${company.url}"`);
  const emitter = await start("--home", company.home, "serve", "--only", "emitter", "--listen", "127.0.0.1:0");
  const replica = await start("--home", company.home, "serve", "--only", "portal", "--listen", "127.0.0.1:0");
  try {
    prepend(`emitter_url = "${emitter.url}"`);
    await company.serve("--only", "portal");
    await firm.signIn(visitor, "associate");
    const statuses = async () => {
      const answers = ["CTL-1", "CTL-2"].map((id) => visitor.page.request.get(`${replica.url}/api/v1/controls/${id}`));
      return (await Promise.all(answers)).map((answer) => answer.status());
    };
    expect(await statuses()).toEqual([404, 200]);
    await visitor.page.getByRole("link", { name: "Switch" }).click();
    await visitor.isAccessible();
    await visitor.page.getByRole("button", { name: "Review of CTL-1" }).click();
    await expect(visitor.page.locator("footer")).toContainText("Review of CTL-1");
    expect(await statuses()).toEqual([200, 404]);
    for (const role of ["admin", "auditor"]) {
      expect((await visitor.page.request.post(`${company.url}/switch`, { form: { role } })).status()).toBe(403);
    }
  } finally {
    await Promise.all([emitter.stop(), replica.stop()]);
  }
});
