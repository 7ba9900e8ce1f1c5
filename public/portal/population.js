// The population's page: proves what the address names, and rewrites the page from the proven entries.

import { controlLog } from "../verifier/anchor.js";
import { counted } from "../verifier/caution.js";
import { populationNoun } from "../verifier/derive.js";
import { checkPopulation } from "../verifier/population.js";
import { Steps } from "../verifier/steps.js";
import { dateOfDay } from "../verifier/time.js";
import { checkLog } from "../verifier/trust.js";
import { Doubt } from "../verifier/verdict.js";
import { element, only } from "../workbench/dom.js";
import { showPending, showVerdict } from "../workbench/panel.js";
import { calendarPart, enableArrowKeys } from "../workbench/population-calendar.js";
import { differencesPart, itemsPart, termsPart, totalsPart } from "../workbench/population-parts.js";
import { utc } from "../workbench/text.js";
import { adoptedRuns } from "../workbench/worksheet-parts.js";
import { fetchJson, sinceQuery } from "./api.js";
import { recall, remember } from "./memory.js";
import { replaceParts } from "./rewrite.js";

/** @typedef {import("../verifier/population.js").Population} Population */

// The address is what the reader asked for; the HTML is only what the server answered.
const query = new URLSearchParams(location.search);
const subject = {
  control: /^\/controls\/([\w.-]+)\/population$/.exec(location.pathname)?.[1].toUpperCase() ?? "",
  period: query.get("period") ?? "",
  freeze: query.get("freeze") ?? "",
};

async function ask() {
  const { control, period, freeze } = subject;
  if (!control || !period || !freeze) throw new Doubt("unchecked", "this address names no frozen population");
  const trust = recall();
  const wanted = { period, freeze, ...sinceQuery(trust.held, controlLog(control)) };
  return { trust, reply: await fetchJson(`/api/v1/controls/${control}/population/proof`, wanted) };
}

/**
 * Puts the proven parts in place of the server's, and fails if they differ.
 * @param {Population} population
 * @param {import("../verifier/steps.js").Step} step
 */
function rewrite(population, step) {
  const parts = {
    calendar: calendarPart(population),
    items: itemsPart(population, query.get("show") ?? "", Number(query.get("cursor"))),
    totals: totalsPart(population),
    differences: differencesPart(population),
    terms: termsPart(population),
  };
  replaceParts(Object.entries(parts).map(([id, nodes]) => element("div", { id }, ...nodes)), step);
  step.note = "yes, your browser wrote the calendar, the tables and the totals of schedule and log afresh";
}

/**
 * Words the verdict on a proven population, and folds its steps away.
 * @param {Element} panel
 * @param {Population} population
 * @param {boolean} isPinned
 */
function showComplete(panel, population, isPinned) {
  const { control_id, items, days, sealed_by, provisional, definitions, runs } = population;
  const frozenRuns = runs.size - population.sealed_later.length;
  const what = definitions.length > 0 ? counted(items.length, populationNoun(population)) : `No schedule; ${counted(frozenRuns, "run")}`;
  panel.querySelector("h2")?.replaceChildren(`${what}, complete as sealed by ${utc(sealed_by)}${provisional ? " (provisional)" : ""}`);
  const gaps = population.items.every((item) => item.start === item.end)
    ? "A run that was never sent cannot show here."
    : "A run that was never sent shows as a missed slot.";
  const meaning = element(
    "p",
    {},
    element("strong", {}, isPinned ? "Verified in your browser." : "Verified in your browser, against a key that you have not pinned."),
    ` Of the runs of ${control_id} for ${dateOfDay(days.first)} to ${dateOfDay(days.last)}, none that was sealed is left out. ${gaps}${adoptedRuns(population)} `,
    provisional && "The period and its grace had not ended at that time, so more may follow. ",
    !isPinned && element("a", { href: "/trust" }, "Pin the company's key"),
    !isPinned && " to rule out that the portal made up a key of its own.",
  );
  panel.querySelector("p")?.replaceWith(meaning);
  const folded = element("details", { class: "folded" }, element("summary", {}, "How it was checked"), panel.querySelector("ol"));
  folded.append(element("p", { class: "hash" }, `Freeze: ${population.freeze}`));
  panel.append(folded);
  addEventListener("beforeprint", () => (folded.open = true));
}

/** The rows were replaced after the browser had looked for the address's anchor. */
function revealAnchor() {
  document.querySelector("tr.target")?.classList.remove("target");
  const target = document.getElementById(location.hash.slice(1));
  const row = target?.closest("tr");
  row?.classList.add("target");
  target?.scrollIntoView({ block: row ? "center" : "start" });
}

/** @param {Element} panel */
async function verifyPage(panel) {
  showPending(panel);
  const steps = new Steps();
  const anchored = await checkLog(steps, ask(), controlLog(subject.control));
  const population = await checkPopulation(steps, anchored, subject);
  await steps.run("page", "Does this page show what was sealed?", population, rewrite);

  const holds = () => steps.state === "verified" || steps.state === "unpinned";
  if (anchored?.extended && holds()) {
    try {
      remember(anchored.log, anchored.extended);
    } catch (error) {
      await steps.run("memory", "Is today's checkpoint remembered?", error, () => Promise.reject(error));
    }
  }
  showVerdict(panel, steps, "population");
  const calendar = only("calendar");
  if (calendar) enableArrowKeys(calendar);
  if (population && holds()) {
    showComplete(panel, population, steps.state === "verified");
    revealAnchor();
    addEventListener("hashchange", revealAnchor);
  } else {
    // A link to a row must not scroll past the alarm.
    panel.scrollIntoView({ block: "nearest" });
  }
}

const section = document.getElementById("verification");
if (section) verifyPage(section);

// A page that the Back button restores was judged before the reader pinned or pasted anything since.
addEventListener("pageshow", (event) => event.persisted && location.reload());
