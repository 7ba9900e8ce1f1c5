// The Trust page: what is pinned, and the checkpoints that this browser holds. Only their sizes are sent to the server.

import { readPastedCheckpoint } from "../verifier/checkpoint.js";
import { logOf } from "../verifier/history.js";
import { readThumbprints } from "../verifier/id-token.js";
import { Doubt, asDoubt } from "../verifier/verdict.js";
import { element, submitOnEnter } from "../workbench/dom.js";
import { section } from "../workbench/parts.js";
import { number, plainText, sentence } from "../workbench/text.js";
import { forget, forgetEverything, hold, providerKeys, recall, recallPinned, setProviderKey } from "./memory.js";
import { checkHeld, fetchCatalog } from "./trust-check.js";
import { forgetButton, outcome } from "./trust-parts.js";
import { letterPart, offerLink, offered, pinText, pinnedPart } from "./trust-pins.js";

/** @typedef {Promise<import("../verifier/catalog.js").Catalog>} LatestCatalog */

/**
 * A form of one text box. `take` throws a doubt to refuse the text, which then stays in the box.
 * @param {{id: string, label: string, action: string, rows: string}} words
 * @param {(text: string) => Promise<void>} take
 */
function textForm({ id, label, action, rows }, take) {
  const box = element("textarea", { id: `${id}-text`, rows, spellcheck: "false", "aria-describedby": `${id}-refusal` });
  const refusal = element("p", { id: `${id}-refusal`, class: "refusal", role: "alert" });
  const submit = element("button", { class: "button" }, action);
  const form = element("form", {}, element("label", { for: box.id }, label), box, refusal, submit);
  submitOnEnter(box);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      await take(box.value);
      box.value = refusal.textContent = "";
      refresh();
    } catch (error) {
      refusal.textContent = sentence(asDoubt(error).message);
    }
    box.setAttribute("aria-invalid", String(refusal.textContent !== ""));
  });
  return form;
}

/** @param {string} text */
async function pasteCheckpoint(text) {
  let checkpoint;
  try {
    checkpoint = readPastedCheckpoint(text);
  } catch {
    const parts = "the line that starts with tickmark/, the size, the root, and the line that starts with a long dash";
    throw new Doubt("unchecked", `this is not a checkpoint; it needs all four lines: ${parts}`);
  }
  if (!/^(catalog$|control\/)/.test(logOf(checkpoint) ?? "")) {
    throw new Doubt("unchecked", "this checkpoint is of neither the catalog nor a control; check its first line");
  }
  hold({ checkpoint, fingerprint: null });
  holdings.scrollIntoView({ block: "center" });
}

/**
 * @param {ReturnType<typeof recall>["held"][number]} held
 * @param {LatestCatalog} catalog
 */
function heldItem(held, catalog) {
  const { checkpoint, fingerprint, at } = held;
  const log = logOf(checkpoint) ?? checkpoint.origin;
  const name = log === "catalog" ? "The catalog" : plainText(log.replace("control/", "").toUpperCase());
  const title = `${name}, at size ${number(checkpoint.head.size)}`;
  const when = `${fingerprint ? "Seen" : "Pasted"} on ${at.slice(0, 10)} at ${at.slice(11, 16)} UTC`;
  const extended = outcome(async () => {
    await checkHeld(held, await catalog);
    const logs = "; each control's log is checked against it when you open one of its runs";
    return ["verified", log === "catalog" ? `the catalog has only grown since${logs}` : "the log has only grown since"];
  });
  const note = element("p", { class: "hash" }, plainText(checkpoint.note.trim()));
  return element(
    "li",
    { "data-source": fingerprint ? "seen" : "pasted" },
    element("p", {}, element("strong", {}, title), " ", element("span", { class: "muted" }, when)),
    forgetButton("Forget", title, () => (forget(held), refresh())),
    extended,
    element("details", {}, element("summary", {}, "Checkpoint"), note),
  );
}

/** @param {string} text */
async function pinProviderKeys(text) {
  for (const thumbprint of await readThumbprints(text)) setProviderKey(thumbprint, true);
}

/** @param {string} thumbprint */
function providerItem(thumbprint) {
  const unpin = forgetButton("Remove", `the provider's key ${thumbprint}`, () => (setProviderKey(thumbprint, false), refresh()));
  return element("p", { class: "pinned" }, element("span", { class: "hash" }, thumbprint), unpin);
}

const pinned = element("div", { id: "pinned", role: "status" });
const letter = element("div", { id: "letter" });
const providers = element("div", { id: "providers", role: "status" });
const holdings = element("div", { id: "held", role: "status" });

function refresh() {
  const everything = forgetButton("Forget everything", "all that is pinned, and all checkpoints", () => (forgetEverything(), refresh()));
  try {
    const [{ held }, hers] = [recall(), recallPinned()];
    const catalog = fetchCatalog();
    // Each line that waits for the catalog reports its failure.
    catalog.catch(() => {});
    pinned.replaceChildren(...pinnedPart(hers, catalog, refresh));
    letter.replaceChildren(...letterPart(hers));
    providers.replaceChildren(...providerKeys().map(providerItem));
    const pastedFirst = [...held.filter((it) => !it.fingerprint), ...held.filter((it) => it.fingerprint)];
    const list = element("ul", { class: "held" }, ...pastedFirst.map((it) => heldItem(it, catalog)));
    const none = element("p", { class: "muted" }, "None yet. Open a run, or paste a checkpoint above.");
    holdings.replaceChildren(...(held.length > 0 ? [list, everything] : [none]));
  } catch (error) {
    holdings.replaceChildren(outcome(() => Promise.reject(error)), everything);
  }
}

/** @type {(heading: string, why: string, ...parts: Node[]) => Node} */
const topic = (heading, why, ...parts) => section(heading, element("p", { class: "muted" }, why), ...parts);

document.getElementById("trust")?.replaceChildren(
  topic(
    "Pin the company's key, and your witnesses",
    "Get them by another way than this portal, such as the engagement letter or a call. Your browser then refuses evidence " +
      "that any other key sealed. A witness is an outside server that dates the archive, and signs only one history of it.",
    offered,
    pinned,
    textForm({ id: "pin", label: "Fingerprint, or public key; witnesses' keys or policy; the archive's name; or the letter's line", action: "Pin this", rows: "3" }, (text) => pinText(text, refresh)),
  ),
  topic("For the engagement letter", "One line holds all that you pinned. Your team pastes it here or in verify.html, or opens the link once signed in.", letter),
  topic(
    "Paste a checkpoint from elsewhere",
    "A checkpoint is four signed lines that fix what the archive held at one time. One from the audit committee's " +
      "minutes or last year's file shows whether the company has rewritten anything since. What your witnesses confirm needs none.",
    textForm({ id: "paste", label: "Checkpoint", action: "Check and keep", rows: "5" }, pasteCheckpoint),
  ),
  topic(
    "Checkpoints in this browser",
    "Every run and record that you open is checked against these. They are kept in this browser only.",
    holdings,
  ),
  topic(
    "Pin the sign-on provider's keys",
    "An owner's sign-off holds a token from the company's sign-on provider. Get the provider's keys from the provider " +
      "itself (its JWKS address), never from this portal. Providers replace their keys, so keep a copy each quarter.",
    providers,
    textForm({ id: "provider", label: "JWKS, or thumbprints (RFC 7638)", action: "Add these keys", rows: "3" }, pinProviderKeys),
  ),
);
refresh();
offerLink(refresh);
addEventListener("hashchange", () => offerLink(refresh));
