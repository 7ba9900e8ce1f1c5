// What she pins, as she pastes it and as she reads it back: the company's key, the archive's name and her witnesses.

import { readFingerprint } from "../verifier/keys.js";
import { pinnedNames, readArchiveName, readTrustLine, readWitnesses } from "../verifier/policy.js";
import { Doubt } from "../verifier/verdict.js";

/** @typedef {import("../verifier/policy.js").Pinned} Pinned */
/** @typedef {import("../verifier/policy.js").Policy} Policy */

/** @type {Pinned} */
export const NOTHING_PINNED = { key: null, archives: [], witnesses: null };

const FORMS =
  "this is no key, witness or line; paste it whole. A fingerprint has 64 characters from 0-9 and a-f, a key starts with -----BEGIN PUBLIC KEY-----, " +
  "a witness's key is like NAME+1a2b3c4d+KEY, the archive's name starts with tickmark/, and the line with key=";

/**
 * Any one of the forms. It throws a `Doubt` that names the cause.
 * @param {string} pasted
 * @returns {Promise<Pinned>}
 */
export async function readPinned(pasted) {
  // A letter adds invisible breaks, quotes and a full stop.
  const text = pasted.replace(/[\u00ad\u200b\u2060]/g, "").replace(/^[\s<"'“‘(]+|[\s>"'”’).]+$/g, "");
  const isPolicy = /^\s*(log|witness|group|quorum)[ \t]+[^\s=]/m.test(text);
  const key = isPolicy ? null : await readFingerprint(text);
  // A PEM is found among other text, which must not be dropped unseen.
  if (key && !/\+[0-9a-f]{8}\+|tickmark\//i.test(text)) return { ...NOTHING_PINNED, key };
  if (/^tickmark\/[^\s/+&]+(\/catalog)?$/.test(text)) return { ...NOTHING_PINNED, archives: [readArchiveName(text)] };
  if (!isPolicy && /(key|archive|witness|quorum)=/.test(text.replace(/\s/g, ""))) return readTrustLine(text);
  if (key) throw new Doubt("unchecked", "this holds a key and more; give one thing at a time, or the line that holds them all");
  if (!isPolicy && !text.includes("+")) throw new Doubt("unchecked", FORMS);
  const witnesses = await readWitnesses(text);
  return { key: null, archives: witnesses.archives, witnesses: { ...witnesses, archives: [] } };
}

/**
 * What `given` does not name stays.
 * @type {(pinned: Pinned, given: Pinned) => Pinned}
 */
export const pinnedWith = (pinned, { key, archives, witnesses }) => ({
  key: key ?? pinned.key,
  archives: archives.length > 0 ? archives : pinned.archives,
  witnesses: witnesses ?? pinned.witnesses,
});

/**
 * The members of `pinned` that `given` would replace with something else.
 * @param {Pinned} pinned
 * @param {Pinned} given
 */
export function replacedBy(pinned, given) {
  const [anew, names] = [pinnedWith(pinned, given), /** @type {const} */ (["key", "archives", "witnesses"])];
  return names.filter((name) => ![NOTHING_PINNED[name], anew[name]].some((it) => JSON.stringify(it) === JSON.stringify(pinned[name])));
}

/**
 * `a.example`, `any 2 of a.example, b.example and c.example`.
 * @param {Policy} policy
 * @returns {string}
 */
export function quorumWords({ keys, quorum: { need, members } }) {
  const named = members.map((it) => (typeof it === "number" ? keys[it].name : `(${quorumWords({ keys, quorum: it, archives: [] })})`));
  if (named.length === 1) return named[0];
  const lead = need < named.length ? `any ${need} of` : need === 2 ? "both" : "all of";
  return `${lead} ${named.slice(0, -1).join(", ")} and ${named.at(-1)}`;
}

export const PINNED_LABELS = { key: "The company's key", archives: "The archive's name", witnesses: "Your witnesses" };

/**
 * Each member in words; empty if it is not pinned.
 * @param {Partial<Pinned>} pinned
 */
export function pinnedWords(pinned) {
  const { key, witnesses } = pinned;
  const keys = witnesses ? [`An item counts as witnessed once it is signed by ${quorumWords(witnesses)}.`, ...witnesses.keys.map((it) => it.text)] : [];
  return { key: key ?? "", archives: pinnedNames(pinned).join(" or "), witnesses: keys.join("\n") };
}
