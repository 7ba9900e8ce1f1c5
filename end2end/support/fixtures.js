// What the browser tests share. Every test also fails on a script error, a breach of the content security policy,
// or a request to another host.

import { test as base, expect } from "@playwright/test";
import axe from "axe-core";

import { Company } from "./company.js";

export { expect };

/** The address of any proof. */
export const PROOF = /\/api\/v1\/.*\/proof/;

/** A person at the portal. */
export class Visitor {
  constructor(page, portal) {
    this.page = page;
    this.portal = portal;
    this.panel = page.locator("#verification");
  }

  open(path) {
    return this.page.goto(this.portal.url + path);
  }

  /** An auditor's Home takes a checkpoint and proves every control, so she comes in by the list and starts with nothing seen. */
  async signIn(role = "auditor", ...flags) {
    await this.page.goto(this.portal.link(role, ...flags) + (role === "auditor" ? "?next=/controls" : ""));
    await expect(this.page.getByRole("button", { name: "Sign out" })).toBeVisible();
  }

  /** Opens a run or a record, and expects its verdict: the state, and words that the panel must hold. */
  async sees(path, state, words) {
    await this.open(path);
    await this.page.locator('#verification:not([data-state="pending"])').waitFor();
    const text = await this.panel.innerText();
    expect(await this.panel.getAttribute("data-state"), `${path}\n${text}`).toBe(state);
    if (words) expect(text).toMatch(words);
    if (state === "failed" || state === "unchecked") await expect(this.panel.locator("h2")).not.toContainText(/verified/i);
  }

  async pin(key = this.portal.fingerprint) {
    await this.open("/trust");
    await this.page.getByLabel("Fingerprint, or public key").fill(key);
    await this.page.getByRole("button", { name: "Pin this" }).click();
    await expect(this.page.locator("#pinned .hash").first()).toBeVisible();
  }

  /** Pastes a checkpoint, and returns the line that says what its check found. */
  async paste(checkpoint) {
    await this.open("/trust");
    await this.page.getByRole("textbox", { name: "Checkpoint" }).fill(checkpoint);
    await this.page.getByRole("button", { name: "Check and keep" }).click();
    return this.page.locator('[data-source="pasted"] .outcome');
  }

  memory() {
    return this.page.evaluate(() => Object.entries(localStorage).sort());
  }

  /** From now on, changes the text of each answer to `pattern` on its way to the browser. */
  async forge(pattern, change) {
    await this.page.unrouteAll();
    await this.page.route(pattern, async (route) => {
      const response = await route.fetch();
      await route.fulfill({ response, body: await change(await response.text()) });
    });
  }

  forgeProof(change) {
    return this.forge(PROOF, (text) => {
      const proof = JSON.parse(text);
      change(proof);
      return JSON.stringify(proof);
    });
  }

  /** Expects axe-core to find nothing on the open page, in light and in dark. */
  async isAccessible() {
    await expect(this.page.locator('[data-state="pending"]')).toHaveCount(0);
    await this.page.evaluate(axe.source);
    // Only the colours differ between the two.
    for (const [colorScheme, rules] of [["dark", { runOnly: ["color-contrast", "link-in-text-block"] }], ["light", {}]]) {
      await this.page.emulateMedia({ colorScheme });
      const { violations } = await this.page.evaluate((it) => window.axe.run({ preload: false, resultTypes: ["violations"], ...it }), rules);
      const found = violations.flatMap((it) => it.nodes.map((node) => `${it.id}: ${node.html}`));
      expect.soft(found, `${this.page.url()} in ${colorScheme}`).toEqual([]);
    }
  }
}

export const test = base.extend({
  context: async ({ context }, use) => {
    const faults = [];
    context.on("weberror", (error) => faults.push(String(error.error())));
    context.on("console", (it) => /Content Security Policy/i.test(it.text()) && faults.push(it.text()));
    context.on("request", (it) => ["127.0.0.1", ""].includes(new URL(it.url()).hostname) || faults.push(it.url()));
    await use(context);
    expect(faults).toEqual([]);
  },

  /** A new, empty archive that is being served. */
  // eslint-disable-next-line no-empty-pattern
  company: async ({}, use) => {
    const company = new Company();
    await company.serve();
    await use(company);
    await company.close();
  },

  /** An auditor who is signed in, and has pinned nothing. */
  newcomer: async ({ page, company }, use) => {
    const visitor = new Visitor(page, company);
    await visitor.signIn();
    await use(visitor);
  },

  /** An auditor who is signed in, and has pinned the company's key. */
  auditor: async ({ newcomer, company, page }, use) => {
    await page.evaluate((key) => localStorage.setItem("tickmark.pin", key), company.fingerprint);
    await use(newcomer);
  },
});
