// Answers on loopback as a sign-on service documents it: node services.js SERVICE REDIRECT
// It prints its issuer. Whoever comes is signed in, and `test` in the request's query says as whom.

import { createHash, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const [name, redirect] = process.argv.slice(2);
const [email, STANDARD, HOUR] = ["owner@example.org", ["openid", "email", "profile"], 3600];
const confirmed = { email, email_verified: true };

/** `token` and `info` give the claims for a request's scopes. */
const SERVICES = {
  entra: {
    path: "/tenant/v2.0",
    token: () => ({ email, tid: "tenant", xms_edov: true, roles: ["owners"] }),
    info: () => ({ email }),
  },
  okta: {
    scopes: [...STANDARD, "groups"],
    token: () => ({ email }),
    info: (scopes) => ({ ...confirmed, groups: scopes.includes("groups") ? ["Everyone", "owners"] : undefined }),
  },
  google: { claims: ["sub", "email", "email_verified"], token: () => ({ ...confirmed, hd: "example.org" }) },
  auth0: {
    path: "/",
    token: (scopes) => ({
      ...confirmed,
      "https://example.org/roles": ["owners"],
      updated_at: scopes.includes("profile") ? "2026-01-02T03:04:05.678Z" : undefined,
    }),
  },
  // It lists `groups`, which is another client's scope.
  keycloak: { path: "/realms/staff", listed: [...STANDARD, "groups"], token: () => ({ ...confirmed, groups: ["/owners"] }) },
};
const { path = "", scopes = STANDARD, listed = scopes, claims = ["sub", "email", "auth_time"], token, info = token } = SERVICES[name];

const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
const grants = new Map();
const base = () => `http://127.0.0.1:${server.address().port}`;

function authorize({ client_id, redirect_uri, state, test = "{}", ...asked }) {
  if (client_id !== "portal" || redirect_uri !== redirect) {
    return name === "google" ? [302, {}, "/signin/oauth/error?authError=x"] : [400, {}];
  }
  const back = (query) => [302, {}, `${redirect}?${new URLSearchParams({ ...query, state })}`];
  const [told, code] = [JSON.parse(test), randomUUID()];
  const unknown = asked.scope.split(" ").find((it) => !scopes.includes(it));
  if (told.refuse) return back(told.refuse);
  if (unknown) return back({ error: "invalid_scope", error_description: `There is no scope '${unknown}'.` });
  if (asked.prompt === "none") return back({ error: "login_required" });
  if (name === "google" && asked.prompt === "login") return [400, {}];
  grants.set(code, { ...asked, told });
  return back({ code });
}

function idToken({ scope, nonce, prompt, max_age, told }) {
  const now = Math.floor(Date.now() / 1000);
  const auth_time = prompt === "login" ? now : now - HOUR;
  const times = { iat: now, exp: now + HOUR, auth_time: name === "google" ? undefined : auth_time };
  if (name === "entra") Object.assign(times, { iat: now - 300 }, max_age && { exp: auth_time + Number(max_age) });
  const all = { iss: base() + path, aud: "portal", sub: "1", nonce, ...times, ...token(scope.split(" ")), ...told.token };
  const encode = (it) => Buffer.from(JSON.stringify(it, (_, value) => value ?? undefined)).toString("base64url");
  const message = `${encode({ alg: "ES256", kid: "1" })}.${encode(all)}`;
  return `${message}.${sign("sha256", Buffer.from(message), { key: privateKey, dsaEncoding: "ieee-p1363" }).toString("base64url")}`;
}

function exchange({ grant_type, code, code_verifier = "" }, authorization) {
  const grant = grants.get(code);
  const isGranted = grant?.code_challenge === createHash("sha256").update(code_verifier).digest("base64url");
  const noGrant = [400, { error: "invalid_grant" }];
  if (name === "entra" && grant_type === "authorization_code" && !isGranted) return noGrant;
  if (authorization !== `Basic ${btoa("portal:secret")}`) {
    return [401, { error: name === "auth0" ? "access_denied" : "invalid_client", error_description: "That is not the secret." }];
  }
  if (grant_type === "client_credentials") return [200, { access_token: "own", token_type: "Bearer" }];
  return isGranted ? [200, { access_token: code, token_type: "Bearer", id_token: idToken(grant) }] : noGrant;
}

async function answer(request) {
  const [url, { authorization }] = [new URL(request.url, base()), request.headers];
  if (url.pathname === "/keys") return [200, { keys: [{ ...publicKey.export({ format: "jwk" }), kid: "1" }] }];
  if (url.pathname === "/authorize") return authorize(Object.fromEntries(url.searchParams));
  if (url.pathname === "/token") return exchange(Object.fromEntries(new URLSearchParams(await text(request))), authorization);
  if (url.pathname === "/userinfo") {
    const { scope, told } = grants.get(authorization.slice("Bearer ".length));
    return [told.status ?? 200, { sub: "1", ...info(scope.split(" ")), ...told.info }];
  }
  const endpoints = { authorization_endpoint: "authorize", token_endpoint: "token", userinfo_endpoint: "userinfo", jwks_uri: "keys" };
  return [200, {
    issuer: base() + path,
    ...Object.fromEntries(Object.entries(endpoints).map(([key, at]) => [key, `${base()}/${at}`])),
    response_types_supported: ["code"],
    subject_types_supported: ["public"],
    id_token_signing_alg_values_supported: ["ES256"],
    scopes_supported: listed,
    claims_supported: claims,
  }];
}

const server = createServer(async (request, response) => {
  const [status, body, location] = await answer(request);
  response.writeHead(status, { "content-type": "application/json", ...(location && { location }) }).end(JSON.stringify(body));
});
server.listen(0, "127.0.0.1", () => console.log(`Listening on ${base()}${path}`));
