// An auditor's own trail: proves its events, and writes the table afresh. It mirrors app/src/pages/trail.rs.

import { aText, listOf, objectOf, readJson } from "../verifier/shape.js";
import { demand } from "../verifier/verdict.js";
import { element } from "../workbench/dom.js";
import { table, text } from "../workbench/parts.js";
import { utc } from "../workbench/text.js";
import { verifyFrozenPage } from "./frozen.js";
import { replaceParts } from "./rewrite.js";

const aDrawnSample = objectOf({ control_id: aText, draws: listOf(objectOf({ period: aText, seed: aText })) });

/**
 * @param {string} action
 * @param {string | null} item
 */
function describe(action, item) {
  demand(item !== null, "the item of an event was withheld");
  if (action !== "draw") return readJson(item, objectOf({ address: aText }), "an item").address;
  const { control_id, draws } = readJson(item, aDrawnSample, "a sample");
  return `Sample of ${control_id}: ${draws.map((it) => (it.seed ? `${it.period} with the seed ${it.seed}` : it.period)).join("; ")}`;
}

verifyFrozenPage("/api/v1/trail/proof", "cursor", "trail", (steps, trails) =>
  steps.run("page", "Does this page show what was sealed?", trails, ({ events, asOf }, step) => {
    const rows = events.toReversed().flatMap(({ body: it, item }) => {
      return it ? [[utc(it.at), it.subject, it.action.split(" ")[0], describe(it.action, item), String(it.status)].map(text)] : [];
    });
    const listed = table("Events", ["Time", "Who", "Action", "Item", "#Answer"], rows).lastChild;
    const body = rows.length > 0 ? listed : element("p", { class: "empty" }, "No event.");
    replaceParts([element("section", { id: "events" }, element("h2", {}, `As sealed by ${utc(asOf)}`), body)], step);
    step.note = "yes, your browser wrote the table afresh";
    return "Each event below is as it was sealed, and no trail lacks an event. Other people's events stay closed, so you have only the server's word that none of yours is left off this list.";
  }),
);
