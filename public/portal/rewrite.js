// Putting what the browser has proven in place of what the server sent.

import { demand } from "../verifier/verdict.js";
import { only, textsOf } from "../workbench/dom.js";

/**
 * All that a part tells its reader: its words, then where each link leads, and how each cell looks and where it lies.
 * @param {Element} part
 */
function factsOf(part) {
  const telling = ["href", "class", "x", "y", "width", "height"];
  const marks = [...part.querySelectorAll("a, rect")].map((it) => telling.flatMap((name) => it.getAttribute(name) || []));
  return [...textsOf(part), ...marks.map((values) => values.join(" "))];
}

/**
 * Puts each part in place of the server's of the same id, and fails if they differ.
 * @param {Element[]} parts
 * @param {import("../verifier/steps.js").Step} step
 */
export function replaceParts(parts, step) {
  const differences = parts.flatMap((proven) => {
    const served = only(proven.id);
    if (!served) return [`its part “${proven.id}” is missing or doubled`];
    served.replaceWith(proven);
    if (served.isEqualNode(proven)) return [];
    const [theirs, ours] = [factsOf(served), factsOf(proven)];
    const at = [...theirs, null].findIndex((fact, index) => fact !== (ours[index] ?? null));
    if (at < 0) return [];
    step.details.push(["The server's page said", theirs.slice(Math.max(0, at - 1), at + 2).join("\n")]);
    step.details.push(["What was sealed says", ours.slice(Math.max(0, at - 1), at + 2).join("\n")]);
    const quote = (fact = "") => (fact ? `“${fact.length > 80 ? `${fact.slice(0, 80)}…` : fact}”` : "nothing");
    return [`it said ${quote(theirs[at])} where the evidence says ${quote(ours[at])}, which is what you see now`];
  });
  demand(differences.length === 0, `the page that the server sent differs from what was sealed: ${differences[0]}`);
}
