// What verify.html says of a bundle: one verdict, each step, and every finding.

import { counted, isUnconfirmed } from "../verifier/caution.js";
import { populationNoun } from "../verifier/derive.js";
import { caveatsPart } from "../workbench/cautions.js";
import { element } from "../workbench/dom.js";
import { HEADINGS, glyph, stepList } from "../workbench/panel.js";
import { code, table } from "../workbench/parts.js";
import { number, sealedBy } from "../workbench/text.js";
import { adoptedRuns, notCounted, periodWithDays } from "../workbench/worksheet-parts.js";

/** @typedef {import("../verifier/bundle.js").BundleReport} BundleReport */

/**
 * @param {keyof typeof HEADINGS} state
 * @param {...import("../workbench/dom.js").Child} children
 */
export function verdictPanel(state, ...children) {
  const attributes = { id: "verification", class: "verdict", "data-state": state };
  return element("section", attributes, glyph(state), element("h2", {}, HEADINGS[state]), ...children);
}

/** @param {import("../verifier/population.js").Population} it */
function completeness(it) {
  const notPassed = `${number(it.items.filter((item) => item.status !== "pass").length)} did not pass`;
  return `${periodWithDays(it)} has ${counted(it.items.length, populationNoun(it))}, complete as sealed by ${sealedBy(it)}; ${notPassed}${notCounted(it)}`;
}

/**
 * @param {BundleReport} report
 * @param {import("../verifier/bundle.js").Brought} brought
 * @returns {import("../verifier/steps.js").Step[]}
 */
function bundleSteps({ findings, log, populations, rows, isWhole, objects, caveats }, { key, against, witnesses, seeds = [] }) {
  const proven = populations.flatMap((it) => it ?? []);
  const isProven = populations.length > 0 && proven.length === populations.length;
  // What follows from a log that anyone could have signed earns no tick.
  const isTrusted = key !== null && !findings.failed.some((it) => it.kind === "key" || it.kind === "history");
  /** @type {[string[], string, boolean, string, Record<string, string | undefined | null>?][]} */
  const all = [
    [["key"], "Is it signed with the company's key?", !!log, "yes, with the key that you gave, or one that it took over from or handed over to", { "Bundle's first key": log?.catalog.keys[0].logs.fingerprint, "Key that you gave": key }],
    [["history"], "Does it agree with a checkpoint kept elsewhere?", !!log, "yes, the archive has only grown since", { "Catalog's checkpoint": log?.catalog.checkpoint.note }],
    [["population"], "Is the population complete?", isProven, `yes, ${proven.map(completeness).join(". ")}`, { "Log's checkpoint": log?.checkpoint.note }],
    [["sample", "seed"], "Does the sample follow from its parameters?", isWhole, `yes, your browser drew the same ${counted(rows.length, "item")}${seeds.length > 0 ? " from your seed" : ""}`],
    [["listing"], "Does population.csv list every item as sealed?", isProven && isWhole, "yes, no row is left out, added or changed"],
    [["object", "unexpected"], "Is the evidence unchanged?", isWhole, `yes, each of ${counted(objects, "file")} is what was sealed`],
  ];
  return all.map(([kinds, question, reached, note, hashes = {}]) => {
    const [failed, unchecked] = [findings.failed, findings.unchecked].map((list) => list.filter((it) => kinds.includes(it.kind)));
    const [id, [first, ...others]] = [kinds[0], [...failed, ...unchecked]];
    const details = Object.entries(hashes).map(([label, value]) => /** @type {[string, string]} */ ([label, value ?? ""]));
    /** @type {import("../verifier/steps.js").Step} */
    const step = { id, question, by: "browser", state: "verified", reached, idle: false, note, details };
    if (first) {
      const about = id === "key" || id === "history" ? "" : `see ${first.subject}: `;
      const more = others.length > 0 ? ` (and ${number(others.length)} more, listed below)` : "";
      return { ...step, state: failed.length > 0 ? "failed" : "unchecked", reached: true, note: about + first.detail + more };
    }
    if (id === "history" && against.length === 0) {
      const open = caveats.cautions.some(isUnconfirmed) ? "you gave none, and your witnesses do not confirm all of it" : "none is needed, as your witnesses confirm it";
      const without = "you gave none; only one, or a witness, would show a rewrite by whoever holds the keys";
      return { ...step, idle: true, note: !witnesses ? without : isTrusted && isProven ? open : "you gave none" };
    }
    if (id === "object" && reached && objects === 0) return { ...step, idle: true, note: "no sampled item has a run" };
    if (!reached) return { ...step, state: "unchecked", note: "" };
    return isTrusted || id === "key" ? step : { ...step, state: "unchecked", note: "it agrees with the bundle's own log, but nothing vouches for that log" };
  });
}

/**
 * @param {BundleReport} report
 * @param {import("../verifier/bundle.js").Brought} brought
 */
export function bundleVerdict(report, brought) {
  const { failed, unchecked } = report.findings;
  const list = stepList(bundleSteps(report, brought));
  if (failed.length > 0) {
    const advice = ` It has ${counted(failed.length, "finding")}. Download it again; if they stay, print this page and ask the company to explain.`;
    return verdictPanel("failed", element("p", {}, element("strong", {}, "Do not rely on this bundle."), advice), list);
  }
  if (unchecked.length > 0 || !report.isWhole) {
    return verdictPanel("unchecked", element("p", {}, "Nothing was found wrong, but nothing on this page is proven. The steps say why."), list);
  }
  const meaning =
    "The population is complete, the sample follows from it, and its evidence is exactly what the company sealed. " +
    "Only this page's table is proven. The sample's parameters are not sealed, " +
    "so see that those below are the ones you chose. Each sign-off has a verdict of its own.";
  return verdictPanel("verified", element("p", {}, meaning, ...report.populations.map((it) => (it ? adoptedRuns(it) : ""))), caveatsPart(report.caveats), list);
}

/** @param {{findings: {failed: {kind: string, subject: string, detail: string}[]}}} report */
export function findingsTable({ findings: { failed } }) {
  const rows = failed.map(({ kind, subject, detail }) => [kind, code(subject), detail]);
  return rows.length > 0 && element("div", { id: "findings" }, table("Findings", ["Kind", "Subject", "What is wrong"], rows));
}
