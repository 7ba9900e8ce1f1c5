// Asking the server. No reply is believed: it is only material for the verifier.

import { heldSizes } from "../verifier/history.js";
import { Doubt } from "../verifier/verdict.js";
import { recall } from "./memory.js";

/** Long enough for a run of thousands of records; without a limit a page could say "checking" for ever. */
const PATIENCE_MS = 120_000;

/** As many requests as a browser keeps open to one host. */
const AT_ONCE = 6;

/** @type {Record<number, string>} */
const REFUSALS = {
  401: "you are no longer signed in; sign in and open this page again",
  403: "your access does not cover this",
  404: "the server has no such evidence, or your access does not cover it",
  410: "the server says that evidence which this needs was removed after its sealed date",
};

/**
 * An answer with the status 200.
 * @param {string} address
 * @param {AbortSignal | null} signal
 */
async function fetchAnswer(address, signal = AbortSignal.timeout(PATIENCE_MS)) {
  const response = await fetch(address, {
    headers: { accept: "application/json" },
    cache: "no-store",
    redirect: "error",
    signal,
  }).catch(() => {
    throw new Doubt("unchecked", "the server could not be reached; check your connection and reload the page");
  });
  if (response.status === 200) return response;
  const body = await response.json().catch(() => undefined);
  if (response.status === 409 && typeof body?.title === "string") {
    throw new Doubt("failed", `the server itself found the archive damaged: ${body.detail ?? body.title}`);
  }
  const reason = `the server answered with error ${response.status}; reload the page in a moment`;
  throw new Doubt("unchecked", REFUSALS[response.status] ?? reason);
}

/** @returns {never} */
function brokeOff() {
  throw new Doubt("unchecked", "the server's reply broke off or is no proof; reload the page");
}

/**
 * @param {string} path
 * @param {Record<string, string>} query Empty values are left out.
 * @returns {Promise<unknown>}
 */
export async function fetchJson(path, query) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value !== "")));
  return (await fetchAnswer(search ? `${path}?${search}` : path)).json().catch(brokeOff);
}

/** @param {string} address */
export async function fetchBlob(address) {
  return (await fetchAnswer(address)).blob().catch(brokeOff);
}

/**
 * A download of any length, which tells how far it has come.
 * @param {string} address
 * @param {(bytes: number) => void} onBytes
 */
export async function fetchLong(address, onBytes) {
  let bytes = 0;
  const counter = new TransformStream({ transform: (chunk, next) => (onBytes((bytes += chunk.length)), next.enqueue(chunk)) });
  return new Response((await fetchAnswer(address, null)).body?.pipeThrough(counter)).blob().catch(brokeOff);
}

/** @param {string} path */
export async function fetchBytes(path) {
  return new Uint8Array(await (await fetchAnswer(path)).arrayBuffer().catch(brokeOff));
}

/**
 * The query that asks for proofs from every held checkpoint of the catalog and of one log.
 * @param {import("../verifier/history.js").Held[]} held
 * @param {string} log
 */
export function sinceQuery(held, log) {
  return { since: heldSizes(held, log).join(","), catalog_sizes: heldSizes(held, "catalog").join(",") };
}

/**
 * The proof, with what this browser held before it was asked for.
 * @param {string} path
 * @param {string} log Empty for the catalog alone.
 * @param {Record<string, string>} query
 */
export async function askProof(path, log, query = {}) {
  const trust = recall();
  return { trust, reply: await fetchJson(path, { ...query, ...sinceQuery(trust.held, log) }) };
}

/**
 * @template T, Result
 * @param {T[]} items
 * @param {(item: T) => Promise<Result>} ask
 */
export async function askEach(items, ask) {
  const results = [];
  for (let at = 0; at < items.length; at += AT_ONCE) results.push(...(await Promise.all(items.slice(at, at + AT_ONCE).map(ask))));
  return results;
}

/** @param {import("../verifier/proof.js").Subject} subject */
export function proofPath(subject) {
  return "index" in subject
    ? `/api/v1/controls/${encodeURIComponent(subject.control)}/runs/${subject.index}/proof`
    : `/api/v1/evidence/${encodeURIComponent(subject.evidenceId)}/proof`;
}
