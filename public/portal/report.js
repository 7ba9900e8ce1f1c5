// The committee's report: proves the trail, and writes the first page and the checkpoint afresh from it.

import { checkEventsOfPeriod } from "../verifier/trail.js";
import { accessFigures } from "../verifier/visits.js";
import { element } from "../workbench/dom.js";
import { query, verifyFrozenPage } from "./frozen.js";
import { accessPart } from "./report-parts.js";
import { replaceParts } from "./rewrite.js";

verifyFrozenPage("/api/v1/access/proof", "period", "report", async (steps, trails) => {
  const period = await checkEventsOfPeriod(steps, trails, query.get("period") ?? "");
  return steps.run("page", "Do the access figures follow from the events?", period, (it, step) => {
    const title = element("h1", { id: "title" }, `Audit committee report, ${it.days.text}`);
    const access = element("section", { id: "access", class: "sheet" }, ...accessPart(accessFigures(it.events, it.days), it.days, it.asOf));
    replaceParts([title, access, element("pre", { id: "minutes" }, it.checkpoint.note)], step);
    step.note = "yes, your browser wrote “Access through the portal” and the checkpoint afresh";
    return "“Access through the portal” follows from every event that the checkpoint pins. This mark covers that part and the checkpoint, and nothing else.";
  });
});
