// What people type outlasts an ended session and a second tab, and is shown to nobody else.

import { expect, test } from "./support/people.js";

const CAUSE = "The <b>feed</b> was late.\nZażółć";

function failedQuarter(company) {
  company.register("CTL-1", { frequency: "quarterly", effective_to: "2026-09-30" });
  company.seal();
}

test("a follow-up outlasts the session, is hidden from the next person, and goes once it is sealed", async ({ company, staff, visitor, page, context }) => {
  failedQuarter(company);
  await staff.signIn(visitor, "owner");
  await page.getByLabel("The delegate's e-mail").fill("deputy@example.com");
  await page.getByLabel("Last day").fill(new Date(Date.now() + 5 * 864e5).toISOString().slice(0, 10));
  await page.getByRole("checkbox", { name: "CTL-1" }).check();
  await page.getByRole("button", { name: "Delegate", exact: true }).click();
  await expect(page.getByRole("button", { name: /End the delegation/ })).toBeVisible();
  await page.reload();
  await expect(page.getByLabel("The delegate's e-mail")).toHaveValue("");

  await page.getByRole("link", { name: "Answer the incident" }).click();
  await page.waitForLoadState();
  const [cause, seal] = [page.getByLabel("Cause:"), page.getByRole("button", { name: "Seal the follow-up" })];
  await cause.fill(CAUSE);
  await page.getByLabel("Action:").fill("Loaded it again");
  await page.getByLabel("Yes, the cause").check();
  const form = page.url();
  await context.clearCookies({ name: "tickmark-session" });
  await seal.click();
  // The provider still remembers the owner.
  await page.getByRole("link", { name: "Use another account" }).click();
  await staff.answer(page, "clerk");
  await expect(page.locator("main")).toContainText("has no role here");
  await visitor.isAccessible();
  await page.getByRole("link", { name: "Use another account" }).click();
  await staff.answer(page, "deputy");
  await expect(page).toHaveURL(form);
  await expect(page.locator("form.follow-up")).toHaveAttribute("autocomplete", "off");
  await expect(cause).toHaveValue("");
  await cause.fill("The deputy's words");
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.waitForURL(/sign-in/);
  expect(JSON.stringify(await visitor.memory())).not.toContain("The deputy's words");

  await staff.signIn(visitor, "owner", form.slice(company.url.length).replace("2026-Q3", "2026"));
  await expect(cause).toHaveValue(CAUSE);
  await visitor.isAccessible();
  await seal.click();
  await expect(page.locator(".answer").first()).toContainText("Loaded it again");
  await expect.poll(async () => JSON.stringify(await visitor.memory())).not.toContain("Loaded it again");
});

test("a signer's words follow the pack to another page, but their choice does not outlast a change of it", async ({ company, staff, visitor, page }) => {
  failedQuarter(company);
  await staff.signIn(visitor, "owner", "/sign-offs");
  const [words, choice] = [page.getByLabel("Your own words"), page.getByRole("radio", { name: /^Not effective/ })];
  await words.fill(CAUSE);
  await choice.check();
  await page.getByRole("button", { name: "Sign as" }).click();
  await page.getByLabel("Account").waitFor();
  await visitor.open("/controls/CTL-1/pack?period=2026-Q3");
  await expect(choice).toBeChecked();
  company.seal();
  await page.reload();
  await expect(words).toHaveValue(CAUSE);
  await expect(choice).not.toBeChecked();
  await choice.check();
  await page.getByRole("button", { name: "Sign as" }).click();
  await staff.answer(page, "owner");
  await expect(page.locator(".sign-off")).toContainText("Zażółć");
  await expect(words).toHaveValue("");
});

test("an owner who is an admin too is told why they cannot sign, and a switch in a second tab loses nothing", async ({ company, staff, visitor, page, context }) => {
  failedQuarter(company);
  staff.accounts.owner.groups = ["owners", "admins"];
  await staff.signIn(visitor, "owner", "/sign-offs");
  await expect(page.locator("main")).toContainText(/You cannot sign.*also have the admin role.*1 pack/s);
  await visitor.open("/");
  await page.getByRole("link", { name: "Answer the incident" }).click();
  await page.waitForLoadState();
  await page.getByLabel("Cause:").fill(CAUSE);
  await page.getByLabel("Action:").fill("Loaded it again");
  await page.getByLabel("Not yet").check();
  const second = await context.newPage();
  await second.goto(`${company.url}/engagements`);
  await second.getByRole("button", { name: "Act as admin" }).click();
  await expect(second).toHaveURL(/engagements/);
  await second.goto(`${company.url}/controls/CTL-1/pack?period=2026-Q3`);
  await expect(second.locator("main")).toContainText("admins never sign");

  await page.getByRole("button", { name: "Seal the follow-up" }).click();
  await page.getByRole("button", { name: "Act as owner" }).click();
  await expect(page.getByLabel("Cause:")).toHaveValue(CAUSE);
  await page.getByRole("button", { name: "Discard it" }).click();
  await expect(page.getByLabel("Cause:")).toHaveValue("");
});
