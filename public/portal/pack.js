// The pack's page: proves the quarter that the address names, and each sign-off on it.

import { controlLog } from "../verifier/anchor.js";
import { populationNoun } from "../verifier/derive.js";
import { isLateItem } from "../verifier/item.js";
import { Packs } from "../verifier/pack.js";
import { checkPopulation, readFreeze } from "../verifier/population.js";
import { checkSignOff, signerCapacity } from "../verifier/sign-off.js";
import { timeOfSecond } from "../verifier/time.js";
import { checkLog } from "../verifier/trust.js";
import { Doubt, demand } from "../verifier/verdict.js";
import { CORRECTION_COLUMNS, correctionRows, deviationCounts } from "../workbench/corrections.js";
import { fill, only } from "../workbench/dom.js";
import { signOffCard, signOffVerdict, signOffWords } from "../workbench/pack-parts.js";
import { link } from "../workbench/parts.js";
import { number, sealedBy, utc } from "../workbench/text.js";
import { compareFacts, pairs, table } from "./compare.js";
import { providerKeys, remember } from "./memory.js";
import { portal, verifyPage } from "./source.js";

// The freeze is the server's word, so the pack is also compared with the newest checkpoint's.
const subject = {
  control: /^\/controls\/([\w.-]+)\/pack$/.exec(location.pathname)?.[1].toUpperCase() ?? "",
  period: /^\?period=(\d{4}-Q[1-4])$/.exec(location.search)?.[1] ?? "",
  freeze: document.getElementById("verification")?.dataset.freeze ?? "",
};

// At the foot of each printed page.
document.documentElement.style.setProperty("--running-title", `"Pack of ${subject.control} for ${subject.period}"`);

async function ask() {
  if (Object.values(subject).includes("")) throw new Doubt("unchecked", "this address names no pack");
  return portal.population(subject);
}

/**
 * @param {import("../verifier/population.js").Population} population
 * @param {import("../verifier/steps.js").Step} step
 */
async function provePack(population, step) {
  const [packs, { period, window, leaves }, { head }] = [await Packs.of(population), population, readFreeze(subject.freeze)];
  const times = { start: timeOfSecond(window.start), end: timeOfSecond(window.end) };
  const [pack, newest] = [await packs.pack(period, times, head.size), await packs.pack(period, times, leaves.length)];
  if (pack.digest !== newest.digest || packs.signOffs.some((it) => it.index >= head.size)) {
    throw new Doubt("unchecked", "the pack or its sign-offs have changed since the server made this page; reload it");
  }
  step.details.push(["Pack's digest", pack.digest]);
  step.note = "yes, your browser computed its digest from the log, and no sign-off on it is withheld";
  return { population, packs, pack, signed: (await packs.signed(head.size)).reverse() };
}

/**
 * @param {import("../verifier/population.js").Population} it
 * @param {{digest: string, entries: number[]}} pack
 */
function packFacts(it, pack) {
  const count = (/** @type {string} */ status) => it.items.filter((item) => item.status === status).length;
  const [asSealed, asCorrected] = deviationCounts(it);
  return [
    ...pairs("Coverage", [
      [populationNoun(it) === "event" ? "Events" : "Occurrences due", number(it.items.length)],
      ["With a run", number(it.items.length - count("missed"))],
      ["Of those, late", number(it.items.filter(isLateItem).length)],
      ["Missed", number(count("missed"))],
      ["Not yet due", number(it.not_yet_due)],
    ]),
    ...pairs("Results", [
      ["Pass", number(count("pass"))],
      ["Fail", number(count("fail"))],
      ["No result", number(count("exception"))],
      ["Incomplete", number(count("incomplete"))],
      ["Runs in no occurrence", number(it.unscheduled.length + it.not_production.length)],
      ["Proposed deviations, as sealed", number(asSealed)],
      ["Proposed deviations, as corrected", number(asCorrected)],
    ]),
    ...pairs("This pack", [
      ["From", utc(timeOfSecond(it.window.start))],
      ["Until", utc(timeOfSecond(it.window.end))],
      ["Complete as sealed by", sealedBy(it)],
      ["Entries covered", number(pack.entries.length)],
      ["Digest", pack.digest],
    ]),
  ];
}

/**
 * Compares the page with the pack. Then each sign-off's line gives way to its card.
 * @param {Awaited<ReturnType<typeof provePack>>} proven
 * @param {import("../verifier/steps.js").Step} step
 */
function comparePage({ population, pack, signed }, step) {
  const lines = signed.map((it) => [...signOffWords(it), `${it.statement.name}, ${signerCapacity(it.statement)}`, utc(it.sealedAt)].join(" · "));
  const corrections = population.corrections.length > 0 ? table("Corrections", CORRECTION_COLUMNS, correctionRows(population)) : [];
  compareFacts({ "pack-facts": packFacts(population, pack), corrections, "sign-offs": signed.length > 0 ? lines : ["Not signed."] });
  // What an owner signs is the pack that the form names.
  const named = [...document.querySelectorAll("#signing [name^='pack.']")].map((it) => it.getAttribute("value"));
  const isThisPack = named.every((it) => it === Object.values(subject).join(" "));
  demand(isThisPack, "the page that the server sent differs from what was sealed: its form would sign another pack");
  const cards = signed.map(signOffCard);
  if (cards.length > 0) fill({ "sign-offs": cards });
  step.note = "yes, your browser compared the coverage, the results and the digest, and wrote each sign-off from the sealed text";
  return cards;
}

verifyPage(async (panel) => {
  const { steps } = panel;
  const anchored = await checkLog(steps, ask(), controlLog(subject.control));
  const population = await checkPopulation(steps, anchored, subject);
  const proven = await steps.run("pack", "Is this the pack as it stands?", population, provePack);
  const cards = await steps.run("page", "Does this page show what was sealed?", proven, comparePage);

  if (anchored?.extended && proven && cards && steps.holds) {
    const [log, extended, isPinned] = [anchored.log, anchored.extended, steps.state === "verified"];
    const keys = await steps.run("memory", "Is today's checkpoint remembered?", log, () => (remember(log, extended), providerKeys()));
    if (keys) steps.list.pop();
    const checked = await Promise.all(proven.signed.map((it) => checkSignOff(proven.packs, log.catalog, it, keys ?? [])));
    checked.forEach((it, at) => cards[at].append(signOffVerdict(it, isPinned, link(panel.links.trust, "Pin the provider's key"))));
    const failed = checked.flatMap((it) => it.steps.list).find((step) => step.state === "failed");
    await (failed && steps.run("sign-offs", "Is each sign-off sound?", failed, ({ note }) => demand(false, `a sign-off is not: ${note}`)));
  }
  panel.showVerdict("pack");
  if (!steps.holds) return panel.section.scrollIntoView({ block: "nearest" });
  panel.explain("That holds for the coverage, the results, any corrections and the digest. Each sign-off has a verdict of its own, below.");
  panel.foldSteps();
  if (location.hash === "#sign-offs") only("sign-offs")?.scrollIntoView();
});
