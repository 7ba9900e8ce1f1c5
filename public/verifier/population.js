// Proves a population complete: every leaf of the log adds up to its checkpoint, all that concerns the period is
// opened, and the slots follow from the sealed definitions.

import { controlLog } from "./anchor.js";
import { fiscalAt } from "./catalog.js";
import { caveatsOf } from "./caution.js";
import { LOOK_BACK } from "./changes.js";
import { openCorrections } from "./correction.js";
import { AUTHORIZATION, DEFINITION, DELEGATION, FOLLOW_UP, openRuleSet } from "./definition.js";
import { derivePopulation } from "./derive.js";
import { openEntry, readLeaf, someLeaves, verifyLeaves } from "./entry.js";
import { isPrefixOf, sameHead } from "./merkle.js";
import { readPeriod } from "./period.js";
import { Pins } from "./pins.js";
import { RUN, foundText, slotTime } from "./run.js";
import { Schedule } from "./schedule.js";
import { aText, aTime, anyObject, listOf, objectOf, optional } from "./shape.js";
import { secondOf, timeOfSecond } from "./time.js";
import { Doubt, about, aboutEach, asDoubt, demand } from "./verdict.js";
import { Witnessing } from "./witnessed.js";

/** A reason names this many entries; the step's details list up to `LISTED_DOUBTS`. */
const NAMED_DOUBTS = 3;
const LISTED_DOUBTS = 200;

/**
 * Opens every entry of one kind that concerns these times (all times, if none are given) and lies below `size`. It
 * fails if one is withheld or altered.
 * @typedef {<T>(kind: import("./entry.js").Kind<T>, span?: import("./time.js").Span | null, size?: number,
 *   isWanted?: (leaf: import("./entry.js").Leaf) => boolean) => Promise<import("./entry.js").Sealed<T>[]>} Opener
 */

/**
 * The members in snake case, with `period`, `freeze`, `provisional`, `items`, `unscheduled` and `conflicts`, are those
 * of `tickmark population --json`.
 * @typedef {NonNullable<Awaited<ReturnType<typeof checkPopulation>>>} Population
 */

/**
 * A control's log at one size, and the catalog's size then: `SIZE.CATALOG_SIZE.ROOT`.
 * @param {string} text
 */
export function readFreeze(text) {
  const [, size, catalogSize, root] = /^([1-9]\d{0,14})\.([1-9]\d{0,14})\.([0-9a-f]{64})$/.exec(text) ?? [];
  if (!root) throw new Doubt("unchecked", `“${text}” is not a freeze; copy the population's whole address`);
  return { head: { size: Number(size), root }, catalogSize: Number(catalogSize) };
}

/**
 * Throws the worst of the doubts, with the others named after it.
 * @param {Doubt[]} doubts
 */
function raiseDoubts(doubts) {
  if (doubts.length === 0) return;
  const failed = doubts.filter((doubt) => doubt.state === "failed");
  const reasons = (failed.length > 0 ? failed : doubts).map((doubt) => doubt.message);
  const more = reasons.length > NAMED_DOUBTS ? `; and ${reasons.length - NAMED_DOUBTS} more` : "";
  /** @type {[string, string][]} */
  const details = more ? [["In doubt", reasons.slice(0, LISTED_DOUBTS).join("\n")]] : [];
  throw new Doubt(failed.length > 0 ? "failed" : "unchecked", reasons.slice(0, NAMED_DOUBTS).join("; ") + more, details);
}

/**
 * Says where lost entries lay, going by the leaves around them. Those are unproven, so this only explains a failure.
 * @param {(string | null)[]} texts
 */
function lostEntries(texts) {
  /** @type {(at: number, word: string) => string[]} */
  const beside = (at, word) => {
    const time = /"from":"([\dTZ:-]{20})"/.exec(texts[at] ?? "")?.[1];
    return time ? [`${word} an entry for ${time}`] : [];
  };
  return texts.flatMap((text, first) => {
    if (text !== null || texts[first - 1] === null) return [];
    let last = first;
    while (texts[last + 1] === null) last++;
    const place = [...beside(first - 1, "after"), ...beside(last + 1, "before")].join(" and ");
    const which = first === last ? `entry ${first} is` : `entries ${first} to ${last} are`;
    return [new Doubt("failed", `${which} missing${place && ` (${place})`}`)];
  });
}

/**
 * @param {import("./entry.js").Leaves} given
 * @param {import("./anchor.js").AnchoredLog} log
 * @param {ReturnType<typeof readFreeze>} freeze
 */
async function wholeLog(given, log, freeze) {
  const [{ head }, { catalog }] = [log.checkpoint, log];
  raiseDoubts(lostEntries(given.leaves));
  const sent = given.leaves.length;
  const short = sent < head.size ? `, so ${head.size - sent} ${head.size - sent === 1 ? "is" : "are"} left out` : "";
  demand(sent === head.size, `the signed log has ${head.size} entries, but ${sent} were given${short}`);
  const { texts, hashes } = await about("the log", () => verifyLeaves(given, head));
  const isExtended = sameHead(freeze.head, head) || (await isPrefixOf(freeze.head, hashes));
  const rewritten = "the log does not extend the one at which the population was frozen";
  demand(isExtended && freeze.catalogSize <= catalog.checkpoint.head.size, rewritten);
  const leaves = aboutEach(texts, (_, index) => `entry ${index}`, readLeaf);
  const pins = await Pins.read(log);
  pins.checkSealing(leaves);
  return { leaves, hashes, pins };
}

/**
 * @param {import("./entry.js").Leaf[]} leaves
 * @param {import("./entry.js").Leaves["opened"]} opened
 * @returns {Opener}
 */
function openerOf(leaves, opened) {
  return async (kind, span = null, size = leaves.length, isWanted = () => true) => {
    const [start, end] = span ? [span.start, span.end].map(timeOfSecond) : [];
    const wanted = [...leaves.slice(0, size).entries()].filter(
      ([, it]) => it.kind === kind.name && isWanted(it) && !(end && it.from && it.from >= end) && !(start && it.to && it.to < start),
    );
    const settled = await Promise.allSettled(
      wanted.map(([index, leaf]) =>
        about(`entry ${index}, a ${kind.name.replace("_", "-")}${leaf.from ? ` for ${leaf.from}` : ""}`, async () => {
          return { index, sealedAt: leaf.sealed_at, body: await openEntry(kind, leaf, opened.get(index)) };
        }),
      ),
    );
    raiseDoubts(settled.flatMap((it) => (it.status === "rejected" ? [asDoubt(it.reason)] : [])));
    return settled.flatMap((it) => (it.status === "fulfilled" ? [it.value] : []));
  };
}

/**
 * The runs of these times that are opened, and the time of the last one that is not.
 * @param {import("./time.js").Span} span
 * @param {{leaves: import("./entry.js").Leaf[], opened: import("./entry.js").Leaves["opened"], open: Opener}} log
 * @param {number} size
 */
async function runsWithin(span, { leaves, opened, open }, size) {
  const [start, end] = [span.start, span.end].map(timeOfSecond);
  const isOpened = new Set([...opened.keys()].map((index) => leaves[index]));
  /** @type {string | null} */
  let closed = null;
  for (const leaf of leaves.slice(0, size)) {
    const { kind, from, to } = leaf;
    if (kind === RUN.name && from && from < end && !(to && to < start) && from > (closed ?? "") && !isOpened.has(leaf)) closed = from;
  }
  return { earlier: await open(RUN, span, size, (leaf) => isOpened.has(leaf)), closed };
}

/**
 * @param {unknown} given
 * @param {import("./item.js").SealedRun[]} runs
 * @returns {Promise<import("./item.js").RuleSets>}
 */
async function openRuleSets(given, runs) {
  const [found, sets] = [anyObject(given, "the proof's rule_sets"), new Map()];
  for (const [digest, run] of new Map(runs.map((it) => [it.body.rules.sha256, it]))) {
    sets.set(digest, await about(`the rule set of entry ${run.index}`, () => openRuleSet(digest, foundText(found[digest], run))));
  }
  return sets;
}

/**
 * What the period's changes rest on besides its runs. An earlier run's rule set may be lost, which is no flaw of this
 * period. Its changes then say so.
 * @param {{proof: Record<string, unknown>, log: import("./anchor.js").AnchoredLog, open: Opener,
 *   reach: import("./time.js").Span, freeze: ReturnType<typeof readFreeze>}} proven
 * @param {Awaited<ReturnType<typeof runsWithin>>} before
 * @param {string} control
 */
async function openBaseline({ proof, log: { catalog }, open, reach, freeze }, { earlier, closed }, control) {
  const start = earlier.reduce((least, run) => Math.min(least, secondOf(slotTime(run.body))), reach.start);
  const authorizations = await open(AUTHORIZATION, { start, end: reach.end }, freeze.head.size);
  for (const { index, body } of authorizations) demand(body.control_id === control, `entry ${index} is of another control`);
  const runs = earlier.filter((run) => (closed ?? "") < slotTime(run.body));
  const users = new Map(runs.map((run) => [run.body.rules.sha256, run]));
  const sets = await Promise.allSettled([...users.values()].map((run) => openRuleSets(proof.rule_sets, [run])));
  const ruleSets = new Map(sets.flatMap((it) => (it.status === "fulfilled" ? [...it.value] : [])));
  const keys = catalog.keys.filter((it) => it.index < freeze.catalogSize).map((it) => ({ ...it, sealedAt: catalog.dates[it.index] }));
  return { authorizations, baseline: { runs, ruleSets, keys } };
}

/**
 * Countries change their clocks at short notice. Where the server's rules and the browser's differ, so would their
 * slots, and nobody has tampered with anything. The server's offsets are never used.
 * @param {unknown} given
 * @param {Schedule} schedule
 */
function compareZoneRules(given, schedule) {
  const anOffset = objectOf({ zone: aText, at: aTime, seconds: Number });
  for (const { zone, at, seconds } of optional(listOf(anOffset))(given, "the proof's offsets") ?? []) {
    const ours = schedule.terms.find((term) => term.zone.name === zone)?.zone;
    if (ours && ours.offsetAt(secondOf(at)) !== seconds) {
      throw new Doubt("unchecked", `this browser and the server disagree on the time in ${zone} at ${at}; update the older`);
    }
  }
}

/**
 * Adds a step only for a reader who has witnesses.
 * @param {import("./steps.js").Steps} steps
 * @param {Pins | undefined} pins
 * @param {Partial<import("./policy.js").Pinned>} trust
 */
async function checkWitnesses(steps, pins, { witnesses, archives = [] }) {
  if (!witnesses) return null;
  return steps.run("witnesses", "Have your witnesses seen this history?", pins, async (it, step) => {
    step.details.push(["Witnesses that you pinned", witnesses.keys.map((key) => key.text).join("\n")]);
    const witnessing = await Witnessing.read(it, witnesses, archives);
    step.idle = !witnessing.last;
    step.note = step.idle ? "the proof holds too few of their signatures, or none" : `yes, as it stood at ${witnessing.last?.reached.replace("T", " ").replace("Z", " UTC")}; a witness signs only what extends all that it saw before`;
    return witnessing;
  });
}

/**
 * @param {import("./steps.js").Steps} steps
 * @param {{proof: Record<string, unknown>, log: import("./anchor.js").AnchoredLog, extended?: import("./history.js").Held[],
 *   compare?: (hashes: string[]) => Promise<import("./history.js").Held[]>, trust: Partial<import("./policy.js").Pinned>} | undefined} anchored
 *   With the reader's checkpoints that it extends, or a way to tell them from its leaves.
 * @param {{control: string, period: string, freeze: string}} subject What the reader asked for.
 */
export async function checkPopulation(steps, anchored, subject) {
  const { control } = subject;
  const whole = await steps.run("leaves", "Is the whole log here?", anchored, async ({ proof, log }, step) => {
    const [freeze, given] = [readFreeze(subject.freeze), someLeaves(proof.log, "the proof's log")];
    step.details.push(["Log's root", log.checkpoint.head.root], ["Freeze", subject.freeze]);
    demand(controlLog(control) === log.name, "it is another control's log");
    const { leaves, hashes, pins } = await wholeLog(given, log, freeze);
    step.note = `yes, its ${leaves.length.toLocaleString("en-US")} entries add up to the signed checkpoint; none can be left out`;
    return { proof, log, freeze, leaves, hashes, pins, opened: given.opened, open: openerOf(leaves, given.opened) };
  });

  const shown = await steps.run("opened", "Is every run of the period shown?", whole, async (it, step) => {
    const { proof, log, freeze, open, pins } = it;
    const definitions = await open(DEFINITION, null, freeze.head.size);
    const schedule = new Schedule(definitions);
    compareZoneRules(proof.offsets, schedule);
    const days = readPeriod(subject.period, fiscalAt(log.catalog, freeze.catalogSize));
    const window = schedule.window(days);
    const reach = schedule.reach(window);
    const [runs, followUps] = [await open(RUN, reach), await open(FOLLOW_UP, reach, freeze.head.size)];
    const delegations = await open(DELEGATION, null, freeze.head.size);
    const foreign = [...definitions, ...delegations, ...runs, ...followUps].find(({ body }) => body.control_id !== control);
    demand(foreign === undefined, `entry ${foreign?.index} is of another control`);
    pins.demandOpen(timeOfSecond(window.start), runs[0]?.index);
    aboutEach(runs, (run) => `entry ${run.index}`, (run) => pins.checkRun(run));
    // A sign-off past the freeze may rest on a later correction.
    const allCorrections = await openCorrections(open, reach, { control, catalog: log.catalog });
    const ruleSets = await openRuleSets(proof.rule_sets, [...runs, ...allCorrections.flatMap((one) => one.received ?? [])]);
    step.note = "yes, each entry whose sealed time falls in it is opened, and is what was sealed";
    return { ...it, definitions, schedule, days, window, reach, runs, followUps, allCorrections, ruleSets };
  });

  const witnessing = await checkWitnesses(steps, shown?.pins, anchored?.trust ?? {});
  return steps.run("slots", "Is every occurrence accounted for?", witnessing === undefined ? undefined : shown, async (it, step) => {
    const { freeze, leaves, pins, open, definitions, schedule, days, window, reach, followUps, allCorrections, ruleSets } = it;
    const sealedBy = pins.sealedBy(freeze, leaves[freeze.head.size - 1].sealed_at);
    const corrections = allCorrections.filter(({ index }) => index < freeze.head.size);
    const derived = derivePopulation({ control, sealedBy, followUps, ruleSets, corrections, leaves }, schedule, window, it.runs, freeze.head.size);
    for (const item of derived.items) {
      const witnessed = witnessing?.of(item);
      if (witnessed) item.witnessed = witnessed;
    }
    const ours = schedule.own(window);
    const before = await runsWithin({ start: schedule.reach(window).start - LOOK_BACK, end: ours.start }, it, freeze.head.size);
    const background = await openBaseline(it, before, control);
    // What this browser merely saw earlier came from the same portal, perhaps a moment ago.
    const given = ((await anchored?.compare?.(it.hashes)) ?? anchored?.extended ?? []).flatMap((held) => (held.fingerprint ? [] : [held.checkpoint]));
    const caveats = caveatsOf({ ...derived, schedule, window, ruleSets }, { pins, leaves, frozenSize: freeze.head.size, ours, given, sealedBy, witnessing, ...before });
    steps.caveats = { ...caveats, control_id: control };
    step.idle = definitions.length === 0;
    step.note = step.idle
      ? "the control is unregistered, so it has no occurrences"
      : "yes, your browser worked the occurrences out from the sealed schedule, and marked each that has no run";
    const named = { control_id: control, period: days.text, freeze: subject.freeze, sealed_by: sealedBy };
    return { ...named, ...derived, ...caveats, ...background, followUps, allCorrections, definitions, ruleSets, leaves, hashes: it.hashes, open, schedule, days, window, reach };
  });
}
