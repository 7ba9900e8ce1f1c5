// The Trust page's first part: what she has pinned, what a link offers, and her own line for the engagement letter.

import { readTrustLine, trustLine } from "../verifier/policy.js";
import { verifyPin } from "../verifier/trust.js";
import { asDoubt } from "../verifier/verdict.js";
import { element } from "../workbench/dom.js";
import { notice } from "../workbench/parts.js";
import { NOTHING_PINNED, PINNED_LABELS, pinnedWith, pinnedWords, readPinned, replacedBy } from "../workbench/pinned.js";
import { sentence } from "../workbench/text.js";
import { recallPinned, setPinned } from "./memory.js";
import { forgetButton, outcome } from "./trust-parts.js";

/** @typedef {import("../verifier/policy.js").Pinned} Pinned */

const MEMBERS = /** @type {const} */ (["key", "archives", "witnesses"]);

export const offered = element("div", { id: "offered", role: "alert" });

/** @type {(label: string, words: string, ...rest: import("../workbench/dom.js").Child[]) => HTMLElement} */
const pinnedRow = (label, words, ...rest) => element("p", { class: "pinned" }, element("strong", {}, label), element("span", { class: "hash" }, words), ...rest);

/**
 * Shows what would be pinned, and in place of what. Only her click pins it.
 * @param {Pinned} given
 * @param {string} warning
 * @param {() => void} refresh
 */
function offer(given, warning, refresh) {
  const pinned = recallPinned();
  const [replaced, now, then] = [replacedBy(pinned, given), pinnedWords(pinned), pinnedWords(given)];
  const rows = MEMBERS.flatMap((it) => [!!then[it] && pinnedRow(PINNED_LABELS[it], then[it]), replaced.includes(it) && pinnedRow("in place of", now[it])]);
  const [accept, decline] = [element("button", { class: "button" }, replaced.length > 0 ? "Replace what I pinned" : "Pin all of it"), element("button", { class: "button quiet" }, "Leave it")];
  accept.addEventListener("click", () => {
    // Another tab may have pinned something that she has not seen here.
    if (JSON.stringify(recallPinned()) !== JSON.stringify(pinned)) return offer(given, warning, refresh);
    setPinned(pinnedWith(pinned, given));
    offered.replaceChildren();
    refresh();
  });
  decline.addEventListener("click", () => offered.replaceChildren());
  const title = replaced.length > 0 ? "This differs from what you pinned." : "This link is not pinned yet.";
  offered.replaceChildren(notice("warn", title, warning, ...rows, element("p", {}, accept, " ", decline)));
  offered.scrollIntoView({ block: "nearest" });
}

/**
 * Anyone can make a link, the portal too, so none pins anything by itself.
 * @param {() => void} refresh
 */
export async function offerLink(refresh) {
  const { hash } = location;
  if (!hash.includes("=")) return;
  history.replaceState(null, "", location.pathname);
  try {
    const [given, pinned] = [await readTrustLine(hash), recallPinned()];
    if (JSON.stringify(pinnedWith(pinned, given)) === JSON.stringify(pinned)) offered.replaceChildren(notice("info", "All that this link holds is pinned already."));
    else offer(given, "Pin it only if you opened the link in your engagement letter, or it agrees with that letter. A link that the portal showed you proves nothing.", refresh);
  } catch (error) {
    offered.replaceChildren(notice("warn", "The link pinned nothing.", sentence(asDoubt(error).message)));
  }
}

/**
 * A key that she types alone is meant to replace the old one. Anything else may replace more than she expects.
 * @param {string} text
 * @param {() => void} refresh
 */
export async function pinText(text, refresh) {
  const [given, pinned] = [await readPinned(text), recallPinned()];
  offered.replaceChildren();
  const isKeyAlone = given.archives.length === 0 && given.witnesses === null && !text.includes("key=");
  if (isKeyAlone || replacedBy(pinned, given).length === 0) setPinned(pinnedWith(pinned, given));
  else offer(given, "To keep a witness beside a new one, give their keys together.", refresh);
}

/**
 * @param {Pinned} pinned
 * @param {Promise<import("../verifier/catalog.js").Catalog>} catalog
 * @param {() => void} refresh
 */
export function pinnedPart(pinned, catalog, refresh) {
  const [{ key, archives, witnesses }, words] = [pinned, pinnedWords(pinned)];
  const matches = outcome(async () => {
    if (key !== null || archives.length > 0) verifyPin(await catalog, { pin: key, archives, held: [] });
    if (key === null) return ["unpinned", "no key is pinned in this browser"];
    return ["verified", `the archive that this portal shows is signed under the key that you pinned${archives.length > 0 ? ", and has the name that you pinned" : ""}`];
  });
  const rows = MEMBERS.filter((it) => words[it]).map((it) => {
    const unpin = () => (setPinned({ ...recallPinned(), [it]: NOTHING_PINNED[it] }), refresh());
    return pinnedRow(PINNED_LABELS[it], words[it], forgetButton("Unpin", PINNED_LABELS[it].toLowerCase(), unpin));
  });
  const unnamed = archives.length === 0 && element("strong", {}, " Pin the archive's name too: under a second name, the company could show them a second history.");
  return [matches, ...rows, ...(witnesses ? [element("p", { class: "muted" }, "Each population says how far your witnesses confirm it.", unnamed)] : [])];
}

/**
 * Made of her own pins, and of nothing that the portal says.
 * @param {Pinned} pinned
 */
export function letterPart(pinned) {
  const line = trustLine(pinned);
  if (line === null) {
    const isEmpty = !Object.values(pinnedWords(pinned)).some(Boolean);
    return [element("p", { class: "muted" }, isEmpty ? "Nothing is pinned yet." : "Your policy says more than one line can hold. Attach the policy itself to the letter.")];
  }
  return Object.entries({ Line: line, Link: `${location.origin}/trust#${line}` }).map(([name, text]) => {
    const copy = element("button", { type: "button", class: "button quiet" }, `Copy the ${name.toLowerCase()}`);
    copy.addEventListener("click", async () => {
      copy.textContent = await navigator.clipboard.writeText(text).then(() => "Copied", () => "Select it, and copy by hand");
    });
    return pinnedRow(name, text, copy);
  });
}
