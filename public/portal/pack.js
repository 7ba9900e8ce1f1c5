// The pack's page: proves the quarter that the address names, and each sign-off on it.

import { controlLog } from "../verifier/anchor.js";
import { populationNoun } from "../verifier/derive.js";
import { Packs } from "../verifier/pack.js";
import { checkPopulation, readFreeze } from "../verifier/population.js";
import { checkSignOff, signerCapacity } from "../verifier/sign-off.js";
import { Steps } from "../verifier/steps.js";
import { timeOfSecond } from "../verifier/time.js";
import { checkLog } from "../verifier/trust.js";
import { Doubt, demand } from "../verifier/verdict.js";
import { element, fill, only } from "../workbench/dom.js";
import { signOffCard, signOffVerdict, signOffWords } from "../workbench/pack-parts.js";
import { showPending, showVerdict } from "../workbench/panel.js";
import { number, utc } from "../workbench/text.js";
import { fetchJson, sinceQuery } from "./api.js";
import { compareFacts, pairs } from "./compare.js";
import { providerKeys, recall, remember } from "./memory.js";

const section = document.getElementById("verification");
// The freeze is the server's word, so the pack is also compared with the newest checkpoint's.
const subject = {
  control: /^\/controls\/([\w.-]+)\/pack$/.exec(location.pathname)?.[1].toUpperCase() ?? "",
  period: /^\?period=(\d{4}-Q[1-4])$/.exec(location.search)?.[1] ?? "",
  freeze: section?.dataset.freeze ?? "",
};

async function ask() {
  const { control, period, freeze } = subject;
  if (!control || !period || !freeze) throw new Doubt("unchecked", "this address names no pack");
  const trust = recall();
  const wanted = { period, freeze, ...sinceQuery(trust.held, controlLog(control)) };
  return { trust, reply: await fetchJson(`/api/v1/controls/${control}/population/proof`, wanted) };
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
  return [
    ...pairs("Coverage", [
      [populationNoun(it) === "event" ? "Events" : "Slots due", number(it.items.length)],
      ["With a run", number(it.items.length - count("missed"))],
      ["Of those, late", number(it.items.filter((item) => item.timing !== null && item.timing !== "on_time").length)],
      ["Missed", number(count("missed"))],
      ["Not yet due", number(it.not_yet_due)],
    ]),
    ...pairs("Results", [
      ["Pass", number(count("pass"))],
      ["Fail", number(count("fail"))],
      ["Exception", number(count("exception"))],
      ["Incomplete", number(count("incomplete"))],
      ["Runs in no slot", number(it.unscheduled.length + it.not_production.length)],
    ]),
    ...pairs("This pack", [
      ["From", utc(timeOfSecond(it.window.start))],
      ["Until", utc(timeOfSecond(it.window.end))],
      ["Complete as sealed by", `${utc(it.sealed_by)}${it.provisional ? " (provisional)" : ""}`],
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
  compareFacts({ "pack-facts": packFacts(population, pack), "sign-offs": signed.length > 0 ? lines : ["Not signed."] });
  // What an owner signs is the pack that the form names.
  const named = [...document.querySelectorAll("#signing [name^='pack.']")].map((it) => it.getAttribute("value"));
  const isThisPack = named.every((it) => it === Object.values(subject).join(" "));
  demand(isThisPack, "the page that the server sent differs from what was sealed: its form would sign another pack");
  const cards = signed.map(signOffCard);
  if (cards.length > 0) fill({ "sign-offs": cards });
  step.note = "yes, your browser compared the coverage, the results and the digest, and wrote each sign-off from the sealed text";
  return cards;
}

/**
 * @param {Element} panel
 * @param {boolean} isPinned
 */
function showProven(panel, isPinned) {
  const meaning = element(
    "p",
    {},
    "That holds for the coverage, the results and the digest. Each sign-off has a verdict of its own, below. ",
    !isPinned && element("a", { href: "/trust" }, "Pin the company's key"),
    !isPinned && " to rule out that the portal made up a key of its own.",
  );
  panel.querySelector("p")?.replaceWith(meaning);
  panel.append(element("details", { class: "folded" }, element("summary", {}, "How it was checked"), panel.querySelector("ol")));
}

/** @param {Element} panel */
async function verifyPage(panel) {
  showPending(panel);
  const steps = new Steps();
  const anchored = await checkLog(steps, ask(), controlLog(subject.control));
  const population = await checkPopulation(steps, anchored, subject);
  const proven = await steps.run("pack", "Is this the pack as it stands?", population, provePack);
  const cards = await steps.run("page", "Does this page show what was sealed?", proven, comparePage);

  const holds = () => steps.state === "verified" || steps.state === "unpinned";
  if (anchored?.extended && proven && cards && holds()) {
    const [log, extended, isPinned] = [anchored.log, anchored.extended, steps.state === "verified"];
    const keys = await steps.run("memory", "Is today's checkpoint remembered?", log, () => (remember(log, extended), providerKeys()));
    if (keys) steps.list.pop();
    const checked = await Promise.all(proven.signed.map((it) => checkSignOff(proven.packs, log.catalog, it, keys ?? [])));
    checked.forEach((it, at) => cards[at].append(signOffVerdict(it, isPinned, element("a", { href: "/trust" }, "Pin the provider's key"))));
    const failed = checked.flatMap((it) => it.steps.list).find((step) => step.state === "failed");
    await (failed && steps.run("sign-offs", "Is each sign-off sound?", failed, ({ note }) => demand(false, `a sign-off is not: ${note}`)));
  }
  showVerdict(panel, steps, "pack");
  if (holds()) showProven(panel, steps.state === "verified");
  if (holds() && location.hash === "#sign-offs") only("sign-offs")?.scrollIntoView();
  if (!holds()) panel.scrollIntoView({ block: "nearest" });
}

if (section) verifyPage(section);

// A page that the Back button restores was judged before the reader pinned or pasted anything since.
addEventListener("pageshow", (event) => event.persisted && location.reload());
