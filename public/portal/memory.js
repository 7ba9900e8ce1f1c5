// What this browser remembers: the pinned key, name and witnesses, and checkpoints that it verified or that were pasted.
//
// Each checkpoint has a storage key of its own, and one is dropped only once a newer one is proven to extend it. So
// two tabs need no lock: if they were shown different histories, both stay, and the next page raises the alarm.

import { aCheckpoint } from "../verifier/checkpoint.js";
import { logOf } from "../verifier/history.js";
import { aCount, aDigest, aText, aTime, listOf, objectOf, orNull } from "../verifier/shape.js";
import { Doubt } from "../verifier/verdict.js";

const PREFIX = "tickmark.";
const PIN = `${PREFIX}pin`;
const ARCHIVES = `${PREFIX}archives`;
const WITNESSES = `${PREFIX}witnesses`;
const PROVIDER = `${PREFIX}provider `;
const HELD = `${PREFIX}held `;

const anItem = objectOf({ checkpoint: aCheckpoint, fingerprint: orNull(aDigest), at: aTime });
/** @type {import("../verifier/shape.js").Shape<import("../verifier/policy.js").Group>} */
const aGroup = objectOf({ need: aCount, members: listOf((value, where) => (typeof value === "number" ? aCount : aGroup)(value, where)) });
const aWitness = objectOf({ text: aText, name: aText, id: aText, type: aCount, publicKey: aDigest });
const aPolicy = objectOf({ keys: listOf(aWitness), quorum: aGroup, archives: listOf(aText) });

/** @typedef {import("../verifier/history.js").Held} Held */

/**
 * @template T
 * @param {() => T} use
 */
function withStorage(use) {
  try {
    return use();
  } catch {
    const reason = "this browser's memory of keys and checkpoints is blocked, full or damaged";
    throw new Doubt("unchecked", `${reason}; allow site data for this portal, or clear it on the Trust page`);
  }
}

/** @param {Held} held */
function keyOf({ checkpoint: { origin, head }, fingerprint }) {
  return `${HELD}${origin} ${head.size} ${head.root} ${fingerprint ?? "pasted"}`;
}

/** @returns {import("../verifier/policy.js").Pinned} */
export function recallPinned() {
  return withStorage(() => ({
    key: orNull(aDigest)(localStorage.getItem(PIN), PIN),
    archives: listOf(aText)(JSON.parse(localStorage.getItem(ARCHIVES) ?? "[]"), ARCHIVES),
    witnesses: orNull(aPolicy)(JSON.parse(localStorage.getItem(WITNESSES) ?? "null"), WITNESSES),
  }));
}

/** What is pinned, and the held checkpoints from the smallest up. */
export function recall() {
  const { key: pin, archives, witnesses } = recallPinned();
  return withStorage(() => {
    const stored = Object.entries(localStorage).filter(([key]) => key.startsWith(HELD));
    const held = stored.map(([key, text]) => anItem(JSON.parse(text), key));
    held.sort((a, b) => a.checkpoint.head.size - b.checkpoint.head.size);
    return { pin, archives, witnesses, held };
  });
}

/** @param {Held} held */
export function hold(held) {
  const at = new Date().toISOString().replace(/\.\d+/, "");
  const text = JSON.stringify({ checkpoint: held.checkpoint.note, fingerprint: held.fingerprint, at });
  withStorage(() => localStorage.getItem(keyOf(held)) ?? localStorage.setItem(keyOf(held), text));
}

/**
 * Remembers a verified log's and catalog's checkpoints in place of those that they were proven to extend.
 * @param {Pick<import("../verifier/anchor.js").AnchoredLog, "checkpoint" | "catalog">} log
 * @param {Held[]} extended From the smallest up.
 */
export function remember({ checkpoint, catalog }, extended) {
  rememberBoth(catalog.keys[0].logs.fingerprint, [checkpoint, catalog.checkpoint], extended);
}

/**
 * @param {string} fingerprint The archive's first key's.
 * @param {Held["checkpoint"][]} checkpoints A log's, and the catalog's.
 * @param {Held[]} extended
 */
export function rememberBoth(fingerprint, checkpoints, extended) {
  const newest = checkpoints.map((it) => ({ checkpoint: it, fingerprint }));
  newest.forEach(hold);
  const seen = extended.filter((held) => held.fingerprint !== null);
  // The first catalog checkpoint stays: its heads also bind the logs that this browser has not opened yet.
  const first = seen.find((held) => logOf(held.checkpoint) === "catalog");
  seen.filter((held) => held !== first && !newest.map(keyOf).includes(keyOf(held))).forEach(forget);
}

/** @param {Held} held */
export function forget(held) {
  withStorage(() => localStorage.removeItem(keyOf(held)));
}

/** @param {import("../verifier/policy.js").Pinned} pinned */
export function setPinned({ key, archives, witnesses }) {
  const texts = { [PIN]: key, [ARCHIVES]: archives.length > 0 && JSON.stringify(archives), [WITNESSES]: witnesses && JSON.stringify(witnesses) };
  withStorage(() => Object.entries(texts).forEach(([name, text]) => (text ? localStorage.setItem(name, text) : localStorage.removeItem(name))));
}

/** The thumbprints of the sign-on providers' keys that are pinned. */
export function providerKeys() {
  return withStorage(() => Object.keys(localStorage).flatMap((key) => (key.startsWith(PROVIDER) ? key.slice(PROVIDER.length) : [])).sort());
}

/**
 * @param {string} thumbprint
 * @param {boolean} isPinned
 */
export function setProviderKey(thumbprint, isPinned) {
  withStorage(() => (isPinned ? localStorage.setItem(PROVIDER + thumbprint, "") : localStorage.removeItem(PROVIDER + thumbprint)));
}

export function forgetEverything() {
  withStorage(() => {
    for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX)) localStorage.removeItem(key);
  });
}
