// What the reader pins besides the key: her witnesses, by their keys or by a C2SP tlog-policy, and the archive's name.
//
//     log VKEY [URL]                       One line holds it all, but for groups within groups:
//     witness NAME VKEY [URL]
//     group NAME all|any|K MEMBER…             key=FINGERPRINT&archive=NAME&witness=VKEY&witness=VKEY&quorum=2
//     quorum NAME

import { LOG_KEY, readVerifierKey } from "./cosignature.js";
import { readFingerprint } from "./keys.js";
import { Doubt, about } from "./verdict.js";

/** @typedef {import("./cosignature.js").VerifierKey} VerifierKey */
/** @typedef {{need: number, members: (number | Group)[]}} Group A number is a witness's place in the policy. */
/** @typedef {{keys: VerifierKey[], quorum: Group, archives: string[]}} Policy `archives` are the names in its `log` lines. */
/** @typedef {{key: string | null, archives: string[], witnesses: Policy | null}} Pinned */

/** @type {(reason: string) => Doubt} */
const unreadable = (reason) => new Doubt("unchecked", reason);

/**
 * Witnesses know an archive by its catalog's origin, so that does as well as its name.
 * @type {(text: string) => string}
 */
export const readArchiveName = (text) => text.trim().replace(/\/catalog$/, "");

/**
 * The names that she pinned, of which the archive must have one.
 * @param {Partial<Pinned>} pinned
 */
export function pinnedNames({ archives = [], witnesses }) {
  return [...new Set([...archives, ...(witnesses?.archives ?? [])])];
}

/**
 * Why the archive is not the one that she named; `null` if it is, or she named none.
 * @param {string} found
 * @param {Partial<Pinned>} pinned
 */
export function misnamed(found, pinned) {
  const names = pinnedNames(pinned);
  return names.length === 0 || names.includes(found) ? null : `the archive is named ${found}, not ${names.join(" or ")}, which you gave`;
}

/**
 * Gives its place. A witness's name is not signed, so one key under two names would count twice.
 * @param {VerifierKey[]} keys
 * @param {string} text
 */
async function addWitness(keys, text) {
  const key = await readVerifierKey(text);
  if (key.type === LOG_KEY) throw unreadable(`the key of ${key.name} is a log's, not a witness's; ask the witness for its own`);
  if (keys.some((it) => it.publicKey === key.publicKey)) throw unreadable(`the key of ${key.name} is given twice; give each witness once`);
  return keys.push(key) - 1;
}

/**
 * @param {string} threshold
 * @param {Group["members"]} members
 * @returns {Group}
 */
function groupOf(threshold, members) {
  const need = threshold === "all" ? members.length : threshold === "any" ? 1 : /^\d+$/.test(threshold) ? Number(threshold) : 0;
  if (need < 1 || need > members.length) throw unreadable(`it needs “${threshold}” of ${members.length}; give all, any or a number from 1 to the number of its members`);
  return { need, members };
}

/**
 * @param {string[]} texts
 * @returns {Promise<Policy>}
 */
async function policyOfKeys(texts, threshold = "all") {
  const [keys, members] = [/** @type {VerifierKey[]} */ ([]), /** @type {number[]} */ ([])];
  for (const text of texts) members.push(await addWitness(keys, text));
  return { keys, quorum: await about("the quorum", () => groupOf(threshold, members)), archives: [] };
}

/**
 * @param {string[][]} lines The words of each.
 * @returns {Promise<Policy>}
 */
async function readPolicy(lines) {
  const [keys, archives] = [/** @type {VerifierKey[]} */ ([]), /** @type {string[]} */ ([])];
  const [named, quorums] = [/** @type {Map<string, number | Group>} */ (new Map()), /** @type {Group[]} */ ([])];
  const used = new Set();
  const known = (/** @type {string} */ name) => {
    const member = named.get(name);
    if (member === undefined) throw unreadable(`no earlier line defines ${name}`);
    return member;
  };
  const member = (/** @type {string} */ name) => {
    if (used.size === used.add(name).size) throw unreadable(`${name} is a member twice, and would count twice`);
    return known(name);
  };
  const define = (/** @type {string} */ name, /** @type {number | Group} */ it) => {
    if (name === "none" || named.has(name)) throw unreadable(`the name ${name} is taken; choose another`);
    named.set(name, it);
  };
  const take = async (/** @type {string[]} */ [word, ...rest]) => {
    if (word === "log" && [1, 2].includes(rest.length)) {
      const key = await readVerifierKey(rest[0]);
      if (key.type !== LOG_KEY) throw unreadable(`the key of ${key.name} is a witness's, not a log's`);
      archives.push(readArchiveName(key.name));
    } else if (word === "witness" && [2, 3].includes(rest.length)) define(rest[0], await addWitness(keys, rest[1]));
    else if (word === "group" && rest.length >= 2) define(rest[0], groupOf(rest[1], rest.slice(2).map(member)));
    else if (word === "quorum" && rest.length === 1) {
      if (rest[0] === "none") throw unreadable("“quorum none” asks for no witness, and so would prove nothing; name a witness or a group");
      const it = known(rest[0]);
      quorums.push(typeof it === "number" ? { need: 1, members: [it] } : it);
    } else throw unreadable("it is none of “log KEY”, “witness NAME KEY”, “group NAME K MEMBER…” and “quorum NAME”");
  };
  for (const [at, words] of lines.entries()) if (words.length > 0) await about(`line ${at + 1} of the policy`, () => take(words));
  if (quorums.length !== 1) throw unreadable(`the policy has ${quorums.length} quorum lines, and needs exactly one`);
  return { keys, quorum: quorums[0], archives };
}

/**
 * A policy, or witnesses' keys, which are then all needed. It throws a `Doubt` that names the cause.
 * @param {string} text
 */
export async function readWitnesses(text) {
  const lines = text.split(/\r\n?|\n/).map((line) => (line.trim().startsWith("#") ? [] : (line.match(/\S+/g) ?? [])));
  if (lines.some(([word]) => ["log", "witness", "group", "quorum"].includes(word))) return readPolicy(lines);
  if (lines.flat().length === 0) throw unreadable("no witness is given; give a key of the form NAME+ID+KEY, or a policy");
  return policyOfKeys(lines.flat());
}

/**
 * The line, or a link that ends in it. It throws a `Doubt` that names the cause.
 * @param {string} text
 * @returns {Promise<Pinned>}
 */
export async function readTrustLine(text) {
  /** @type {Map<string, string[]>} */
  const given = new Map(["key", "archive", "witness", "quorum"].map((name) => [name, []]));
  const members = text.replace(/\s/g, "").replace(/^[^#]*#/, "").split("&");
  for (const member of members) {
    const [, name = member.slice(0, 40), value] = /^([^=]*)=(.*)$/.exec(member) ?? [];
    const values = given.get(name);
    if (!values || !value) throw unreadable(`the line has a part that is unknown or empty, “${name}”; copy all of it again from the engagement letter`);
    if (values.length > 0 && name !== "witness") throw unreadable(`the line gives its ${name} twice; give it once`);
    try {
      values.push(decodeURIComponent(value));
    } catch {
      throw unreadable(`the line's ${name} has a stray %; copy it again`);
    }
  }
  const [[typed], archives, witnesses, [quorum]] = given.values();
  const key = typed === undefined ? null : await readFingerprint(typed);
  if (typed !== undefined && key === null) throw unreadable("the line's key is not a fingerprint of 64 hex digits; copy it again");
  if (quorum !== undefined && witnesses.length === 0) throw unreadable("the line has a quorum, but no witness; copy it whole");
  return { key, archives: archives.map(readArchiveName), witnesses: witnesses.length > 0 ? await policyOfKeys(witnesses, quorum) : null };
}

/**
 * `null` if nothing is pinned, or more than a line can say.
 * @param {Pinned} pinned
 */
export function trustLine(pinned) {
  const [{ key, witnesses }, names] = [pinned, pinnedNames(pinned)];
  const { keys = [], quorum: { need, members } = { need: 0, members: [] } } = witnesses ?? {};
  if (names.length > 1 || members.length !== keys.length || members.some((it) => typeof it !== "number")) return null;
  const all = { key: key ? [key] : [], archive: names, witness: keys.map((it) => it.text), quorum: need < keys.length ? [String(need)] : [] };
  const spelled = (/** @type {string} */ value) => value.replace(/[^\w+/.:-]/gu, encodeURIComponent);
  return Object.entries(all).flatMap(([name, values]) => values.map((it) => `${name}=${spelled(it)}`)).join("&") || null;
}

/**
 * When enough of a group had cosigned; `Infinity` if they have not.
 * @param {Group} group
 * @param {number[]} times Each witness's.
 * @returns {number}
 */
export function quorumTime({ need, members }, times) {
  return members.map((it) => (typeof it === "number" ? times[it] : quorumTime(it, times))).sort((a, b) => a - b)[need - 1];
}
