// A real OpenID Connect provider on a loopback port, with a sign-in form that asks only for the account.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import Provider from "oidc-provider";

const FORM = `<!DOCTYPE html><html lang="en"><title>Provider</title><link rel="icon" href="data:,">
  <form method="post"><label>Account <input name="account"></label><button>Continue</button></form>`;
const ROLES = '{ auditors = "auditor", owners = "owner", committee = "committee", admins = "admin" }';

export class IdentityProvider {
  /** Each account's claims, by its name. Tests may change them. */
  accounts = {};
  /** How many times its form was filled in. */
  signIns = 0;
  /** For faults: changes the JSON of the token endpoint's answer. */
  forgeTokens = (answer) => answer;
  /** For faults: sees each request first, and says whether it has dealt with it. */
  intercept = () => false;
  #server = createServer((request, response) => this.#answer(request, response));
  #provider;

  /** Starts one for the addresses of `domain`, and names it in the company's settings. The caller restarts the portal. */
  static async join(company, name, domain, groups) {
    const it = Object.assign(new IdentityProvider(), { name, callback: `${company.url}/callback` });
    await once(it.#server.listen(0, "127.0.0.1"), "listening");
    it.issuer = `http://127.0.0.1:${it.#server.address().port}`;
    for (const [account, member] of Object.entries(groups)) {
      it.accounts[account] = { email: `${account}@${domain}`, email_verified: true, groups: member };
    }
    it.rotateKey();
    const settings = { name, issuer: it.issuer, client_id: "portal", client_secret: "secret", domains: [domain] };
    const lines = Object.entries({ ...settings, scopes: ["email", "groups"] }).map(([key, value]) => `${key} = ${JSON.stringify(value)}`);
    appendFileSync(join(company.home, "tickmark.toml"), `\n[[oidc]]\n${lines.join("\n")}\nroles = ${ROLES}\n`);
    return it;
  }

  /** From now on it signs with a new key, and publishes no other. */
  rotateKey() {
    const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
    // Cookies do not tell ports apart.
    const cookie = (name) => `${name}-${new URL(this.issuer).port}`;
    this.#provider = new Provider(this.issuer, {
      clients: [{ client_id: "portal", client_secret: "secret", redirect_uris: [this.callback] }],
      claims: { email: ["email", "email_verified", "xms_edov"], groups: ["groups"] },
      conformIdTokenClaims: false,
      cookies: { keys: [randomUUID()], names: { session: cookie("session") } },
      features: { devInteractions: { enabled: false } },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...this.accounts[sub] }) }),
      jwks: { keys: [{ ...key, kid: randomUUID() }] },
      pkce: { required: () => true },
      renderError: (context, error) => (context.body = JSON.stringify(error)),
      ttl: Object.fromEntries(["AccessToken", "Grant", "IdToken", "Interaction", "Session"].map((it) => [it, 600])),
    });
    this.#provider.use(async (context, next) => {
      await next();
      if (context.path === "/token" && context.status === 200) context.body = this.forgeTokens(context.body);
    });
  }

  async #answer(request, response) {
    if (await this.intercept(request, response)) return;
    if (!request.url.startsWith("/interaction/")) return this.#provider.callback()(request, response);
    if (request.method === "GET") return response.setHeader("content-type", "text/html").end(FORM);
    const accountId = new URLSearchParams(await text(request)).get("account");
    const grant = new this.#provider.Grant({ accountId, clientId: "portal" });
    grant.addOIDCScope("openid email groups");
    this.signIns++;
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return this.#provider.interactionFinished(request, response, result);
  }

  /** Fills in the form, which the page must be showing. */
  async answer(page, account) {
    await page.getByLabel("Account").fill(account);
    await page.getByRole("button", { name: "Continue" }).click();
    await page.waitForURL((url) => url.origin !== this.issuer);
  }

  /** Signs a visitor in, with no session left at the portal or here, on the way to `path`. */
  async signIn(visitor, account, path = "/") {
    await visitor.page.context().clearCookies();
    await visitor.open(path);
    await visitor.page.getByRole("link", { name: `Sign in with ${this.name}` }).click();
    await this.answer(visitor.page, account);
  }

  close() {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}
