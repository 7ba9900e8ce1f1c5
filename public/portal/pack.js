// The pack's page: proves the quarter that the address names, and each sign-off on it.

import { controlLog } from "../verifier/anchor.js";
import { Packs } from "../verifier/pack.js";
import { checkPopulation, readFreeze } from "../verifier/population.js";
import { checkSignOff } from "../verifier/sign-off.js";
import { Steps } from "../verifier/steps.js";
import { timeOfSecond } from "../verifier/time.js";
import { checkLog } from "../verifier/trust.js";
import { Doubt, demand } from "../verifier/verdict.js";
import { element, only, textsOf } from "../workbench/dom.js";
import { packFacts, signOffCard, signOffVerdict } from "../workbench/pack-parts.js";
import { showPending, showVerdict } from "../workbench/panel.js";
import { fetchJson, sinceQuery } from "./api.js";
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
 * Puts the proven parts in place of the server's, and fails if they differ.
 * @param {Record<string, Node[]>} parts
 */
function rewrite(parts) {
  const differences = Object.entries(parts).flatMap(([id, nodes]) => {
    const [served, proven] = [only(id), element("div", { id }, ...nodes)];
    if (!served) return [`its part “${id}” is missing or doubled`];
    served.replaceWith(proven);
    const [theirs, ours] = [textsOf(served), textsOf(proven)];
    const at = [...theirs, null].findIndex((fact, index) => fact !== (ours[index] ?? null));
    return at < 0 ? [] : [`it said “${theirs[at] ?? ""}” where the evidence says “${ours[at] ?? ""}”, which is what you see now`];
  });
  // What an owner signs is the pack that the form names.
  const named = [...document.querySelectorAll("#signing [name^='pack.']")].map((it) => it.getAttribute("value"));
  if (named.some((it) => it !== Object.values(subject).join(" "))) differences.push("its form would sign another pack");
  demand(differences.length === 0, `the page that the server sent differs from what was sealed: ${differences[0]}`);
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
  const cards = await steps.run("page", "Does this page show what was sealed?", proven, (it, step) => {
    const made = it.signed.map(signOffCard);
    rewrite({ "pack-facts": packFacts(it.population, it.pack), "sign-offs": made.length > 0 ? made : [element("p", {}, "Not signed.")] });
    step.note = "yes, your browser wrote the coverage, the results and the sign-offs afresh";
    return made;
  });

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
