// Fixtures for tests with single sign-on: the company's provider, and an outside audit firm's.

import { test as base, Visitor } from "./fixtures.js";
import { IdentityProvider } from "./provider.js";

export { expect } from "./fixtures.js";

const STAFF = { owner: ["owners"], deputy: ["owners"], admin: ["admins"], second: ["admins"], member: ["committee"], clerk: [] };

export const test = base.extend({
  /** Its accounts have addresses at example.com. */
  staff: async ({ company }, use) => {
    const provider = await IdentityProvider.join(company, "Example staff", "example.com", STAFF);
    await company.serve();
    await use(provider);
    provider.close();
  },

  /** Its accounts have addresses at firm.example. */
  firm: async ({ company }, use) => {
    const provider = await IdentityProvider.join(company, "the firm", "firm.example", { associate: ["auditors"], senior: ["auditors"] });
    await company.serve();
    await use(provider);
    provider.close();
  },

  /** Someone who is not signed in yet. */
  visitor: ({ page, company }, use) => use(new Visitor(page, company)),
});
