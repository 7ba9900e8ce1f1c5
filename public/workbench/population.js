// A population: proves it, gives the verdict, and draws it from the proven entries.

import { counted } from "../verifier/caution.js";
import { populationNoun } from "../verifier/derive.js";
import { dateOfDay } from "../verifier/time.js";
import { correctionsPart } from "./corrections.js";
import { element, fill } from "./dom.js";
import { HEADINGS } from "./panel.js";
import { calendarPart } from "./population-calendar.js";
import { differencesPart, itemsPart, termsPart, totalsPart } from "./population-parts.js";
import { provePopulation } from "./source.js";
import { sealedBy } from "./text.js";
import { adoptedRuns } from "./worksheet-parts.js";

/**
 * @param {import("./panel.js").Panel} panel
 * @param {import("./source.js").Population} population
 */
function showComplete(panel, population) {
  const { control_id, items, days, provisional, definitions, runs } = population;
  const frozenRuns = runs.size - population.sealed_later.length;
  const what = definitions.length > 0 ? counted(items.length, populationNoun(population)) : `No schedule; ${counted(frozenRuns, "run")}`;
  panel.section.querySelector("h2")?.replaceChildren(`${what}, complete as sealed by ${sealedBy(population)}`);
  const gaps = items.every((item) => item.start === item.end)
    ? "A run that was never sent cannot show here."
    : "A run that was never sent shows as a missed occurrence.";
  const { schedule, window } = population;
  const isShared = [window.start, window.end].some((edge) => {
    const slot = schedule.slotAcross(edge);
    return slot?.term.isLong && (slot.countsAt < window.start || window.end <= slot.countsAt);
  });
  const but = isShared ? ", but those of a year or half-year that counts in another period" : "";
  panel.explain(
    element("strong", {}, `${HEADINGS[panel.steps.state]}.`),
    ` Of the runs of ${control_id} for ${dateOfDay(days.first)} to ${dateOfDay(days.last)}, none that was sealed is left out${but}. ${gaps}${adoptedRuns(population)}`,
    provisional && " The period and its grace had not ended at that time, so more may follow.",
  );
  panel.foldSteps({ isPrinted: true }).append(element("p", { class: "hash" }, `Freeze: ${population.freeze}`));
}

/**
 * Fills the page's parts `differences`, `corrections`, `calendar`, `totals`, `items` and `terms`. If the proof breaks off, they stay.
 * @param {import("./panel.js").Panel} panel
 * @param {import("./source.js").Source} source
 * @param {import("./source.js").Frozen} subject
 * @returns {Promise<((show: string, cursor: number) => void) | undefined>} Lists other rows, with no new proof.
 */
export async function showPopulation(panel, source, subject) {
  const { steps, links } = panel;
  const proven = await provePopulation(steps, source, subject);
  const population = await steps.run("page", "Does this page show what was sealed?", proven, (it, step) => {
    fill({
      differences: differencesPart(it, links),
      corrections: correctionsPart(it),
      calendar: calendarPart(it, links),
      totals: totalsPart(it, links),
      items: itemsPart(it, links, "", 0),
      terms: termsPart(it),
    });
    step.note = "yes, your browser drew the calendar, the tables and the totals of schedule and log";
    return it;
  });
  panel.showVerdict("population");
  if (population && steps.holds) showComplete(panel, population);
  return population && ((show, cursor) => fill({ items: itemsPart(population, links, show, cursor) }));
}
