// An auditor's own trail: proves its events, and compares the page's table with them.

import { actionOf } from "../verifier/actions.js";
import { aText, listOf, objectOf, readJson } from "../verifier/shape.js";
import { checkOpenedEvents } from "../verifier/trail.js";
import { demand } from "../verifier/verdict.js";
import { utc } from "../workbench/text.js";
import { compareFacts, table } from "./compare.js";
import { verifyFrozenPage } from "./frozen.js";
import { nameOf } from "./trail-item.js";

const aDrawnSample = objectOf({ control_id: aText, draws: listOf(objectOf({ period: aText, seed: aText })) });

/**
 * @param {string} action
 * @param {string | null} item
 */
function describe(action, item) {
  demand(item !== null, "the item of an event was withheld");
  if (action !== "draw") {
    const { address } = readJson(item, objectOf({ address: aText }), "an item");
    return nameOf(address) ?? address;
  }
  const { control_id, draws } = readJson(item, aDrawnSample, "a sample");
  return `Sample of ${control_id}: ${draws.map((it) => (it.seed ? `${it.period} with the seed ${it.seed}` : it.period)).join("; ")}`;
}

/** @param {number} status */
function outcome(status) {
  if (status < 300) return "Given";
  if (status < 400) return "Sent on";
  return status < 500 ? "Refused" : "Not available";
}

verifyFrozenPage("/api/v1/trail/proof", "cursor", "trail", async (steps, frozen) =>
  steps.run("page", "Does this page show what was sealed?", await checkOpenedEvents(steps, frozen), ({ events, asOf }, step) => {
    const rows = events.toReversed().flatMap(({ body: it, item }) => {
      return it ? [[utc(it.at), it.subject, actionOf(it).words, describe(it.action, item), outcome(it.status)]] : [];
    });
    compareFacts({ events: table(`As sealed by ${utc(asOf)}`, ["Time", "Who", "Action", "Item", "Answer"], rows, "No event.") });
    step.note = "yes, your browser compared each row with its event";
    return "Each event below is as it was sealed. Other people's events stay closed, so it is not checked by your browser that none of yours is left off this list, or was added afterwards.";
  }),
);
