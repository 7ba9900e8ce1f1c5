// What stands beside a verdict on a population: each caution, which opens to its items, and how far the check reached.

import { counted } from "../verifier/caution.js";
import { element } from "./dom.js";
import { itemNameOf } from "./item.js";
import { link } from "./parts.js";
import { number } from "./text.js";

/** @typedef {import("./item.js").Scheduled} Scheduled */

/** A longer list would bury the page; the population's own table has them all. */
const LISTED = 100;

/** @type {(sentence: string) => string} */
const readable = (sentence) => sentence.replace(/(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)Z/g, "$1 $2 UTC");

/**
 * @param {import("../verifier/caution.js").Caution} caution
 * @param {string} control_id
 * @param {(Scheduled | null | undefined)[]} populations
 * @param {import("./source.js").Links} [links]
 */
function cautionItem({ kind, detail, items, entries }, control_id, populations, links) {
  /** @type {(entry: number) => Node | string} */
  const entryName = (entry) => link(kind === "sealed_since" ? undefined : links?.run({ control_id }, entry), `Entry ${entry}`);
  const all = items.length + entries.length;
  const named = [...items.slice(0, LISTED).map((id) => itemNameOf(populations, id)), ...entries.slice(0, LISTED).map(entryName)];
  if (all > LISTED) named.push(`and ${number(all - LISTED)} more`);
  const list = element("ul", {}, ...named.map((name) => element("li", {}, name)));
  return element(
    "li",
    { "data-caution": kind },
    readable(detail),
    kind === "unpinned" && !!links && element("span", {}, " ", link(links.trust, "Give a checkpoint"), detail.includes("witnesses") ? ", or wait for them." : ", or pin a witness."),
    kind === "archive_name" && !!links && element("span", {}, " ", link(links.trust, "Pin its name"), "."),
    all > 0 && element("details", {}, element("summary", {}, `List ${counted(all, items.length > 0 ? "item" : "entry")}`), list),
  );
}

/**
 * @param {import("../verifier/caution.js").Caveats & Partial<Scheduled> & {control_id?: string, populations?: (Scheduled | null | undefined)[]}} caveats
 * @param {import("./source.js").Links} [links]
 */
export function caveatsPart({ cautions, notes, control_id = "", schedule, items, populations = [] }, links) {
  const about = schedule && items ? [{ schedule, items }] : populations;
  return element(
    "div",
    { class: "caveats" },
    cautions.length > 0 &&
      element(
        "div",
        { class: "cautions" },
        element("strong", {}, `${counted(cautions.length, "caution")}: what this proof leaves open`),
        element("ul", {}, ...cautions.map((it) => cautionItem(it, control_id, about, links))),
      ),
    ...notes.map((note) => element("div", { class: "reach" }, readable(note))),
  );
}
