// The committee's report: proves the trail, and compares the first part and the checkpoint with it.

import { checkEventsOfPeriod } from "../verifier/trail.js";
import { accessFigures } from "../verifier/visits.js";
import { compareFacts } from "./compare.js";
import { query, verifyFrozenPage } from "./frozen.js";
import { accessFacts } from "./report-facts.js";

verifyFrozenPage("/api/v1/access/proof", "period", "report", async (steps, frozen) => {
  const period = await checkEventsOfPeriod(steps, frozen, query.get("period") ?? "");
  return steps.run("page", "Do the access figures follow from the events?", period, (it, step) => {
    const access = accessFacts(accessFigures(it.events, it.days), it.days, it.asOf);
    compareFacts({ title: [`Audit committee report, ${it.days.text}`], access, minutes: [it.checkpoint.note] });
    step.note = "yes, your browser computed each figure of “Access through the portal”, and compared them and the checkpoint";
    return "“Access through the portal” follows from every event that the trails took in during the period. Your browser would not miss one that was written at another time and dated in the period. This mark covers that part and the checkpoint, and nothing else.";
  });
});
