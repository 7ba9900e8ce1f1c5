// The trail: every portal's log of who accessed what, as one checkpoint of the catalog pins them.
// crates/archive/src/trail makes the proofs.

import { fromHex, sha256 } from "./bytes.js";
import { fiscalAt, lastPin, signerOf, verifyCatalog } from "./catalog.js";
import { aCheckpoint } from "./checkpoint.js";
import { anOpening, openEntry, readLeaf, someLeaves } from "./entry.js";
import { aHeadOpening, verifyHeadOpening } from "./heads.js";
import { isPrefixOf, sameHead, sparseTree } from "./merkle.js";
import { readPeriod } from "./period.js";
import { aCount, aDigest, aFlag, aText, aTime, anId, anyObject, byNumber, listOf, matching, objectOf, optional, orNull } from "./shape.js";
import { dateOfDay } from "./time.js";
import { checkKeyAndHistory } from "./trust.js";
import { Doubt, about, demand } from "./verdict.js";

const anAccess = objectOf({
  at: aTime,
  subject: aText,
  role: aText,
  engagement: orNull(aText),
  action: aText,
  did: optional(aText),
  control_id: orNull(anId),
  period: orNull(aText),
  status: aCount,
  item: aDigest,
});

/** @typedef {ReturnType<typeof anAccess>} Access */

/** @type {import("./entry.js").Kind<Access>} */
const ACCESS = { name: "access", shape: anAccess, interval: ({ at }) => [at, at] };

const aTrailName = matching(/^trail\/[a-z0-9-]+$/);
const aTrailHead = objectOf({ size: aCount, root: aDigest });

/** @type {import("./shape.js").Shape<string | import("./merkle.js").Head>} A leaf, or a subtree in place of some. */
const aPiece = (value, where) => (typeof value === "string" ? value : aTrailHead(value, where));

/** Clocks differ by up to this much. */
const SKEW_MS = 5 * 60 * 1000;

const aTrail = objectOf({
  log: aTrailName,
  size: aCount,
  root: aDigest,
  checkpoint: orNull(aCheckpoint),
  limit: orNull(aHeadOpening),
  place: optional(objectOf({ pin: aCount, opening: aHeadOpening, earlier: byNumber(aHeadOpening) })),
  leaves: listOf(aPiece),
  opened: byNumber(anOpening),
  items: byNumber(anOpening),
});

const aTrailsProof = objectOf({
  catalog_checkpoint: aCheckpoint,
  catalog: someLeaves,
  checkpoint: aCheckpoint,
  since: optional(aCount),
  until: optional(aCount),
  trails: listOf(aTrail),
  earlier: byNumber(anyObject),
  limited: aFlag,
});

/**
 * An event's leaf. Its `body` and its `item`'s text are `null` where they were not opened.
 * @typedef {{log: string, index: number, at: string | null, body: Access | null, item: string | null}} TrailEvent
 */

/**
 * A portal may be one batch behind a rotation, so a retired key vouches for the heads pinned next, and no further.
 * @param {import("./catalog.js").Catalog} catalog
 * @param {number} pin The catalog's entry whose heads hold the trail.
 * @param {ReturnType<typeof aTrail>} trail
 */
async function verifyTrailSigner(catalog, pin, trail) {
  const { log, checkpoint, limit } = trail;
  demand(checkpoint !== null && sameHead(checkpoint.head, trail), "no checkpoint of it has the pinned head");
  const { retiredBy } = await signerOf(catalog, log, checkpoint);
  const next = [...catalog.pins.keys()].find((index) => retiredBy !== undefined && index > retiredBy);
  if (next === undefined || next >= pin) return;
  const heads = catalog.pins.get(next);
  const vouched = !!heads && !!limit && sameHead(trail, limit.pinned) && (await verifyHeadOpening(limit, log, heads.root));
  demand(vouched, "it is signed by a retired key, beyond what that key may vouch for");
}

/** @param {ReturnType<typeof aTrail>} trail */
async function verifyTrailEvents(trail) {
  const tree = await sparseTree(trail.leaves);
  demand(tree.size === trail.size && (await tree.startsWith(trail)), "its entries do not add up to its checkpoint");
  const events = [...tree.leaves].map(async ([index, text]) => {
    const leaf = readLeaf(text);
    if (leaf.kind !== ACCESS.name) return [];
    const [opening, item] = [trail.opened.get(index), trail.items.get(index)];
    const body = opening ? await about(`event ${index}`, () => openEntry(ACCESS, leaf, opening)) : null;
    const isSealed = !item || (await sha256(fromHex(item.salt), item.body)) === body?.item;
    demand(isSealed, `the item of event ${index} is not what was sealed`);
    return [{ log: trail.log, index, at: leaf.from, body, item: item?.body ?? null }];
  });
  return { tree, events: /** @type {TrailEvent[]} */ ((await Promise.all(events)).flat()) };
}

/** @type {(a: {log: string}, b: {log: string}) => number} */
const byName = (a, b) => Number(a.log > b.log) - Number(a.log < b.log);

/** @type {(events: TrailEvent[]) => TrailEvent[]} */
const oldestFirst = (events) => events.toSorted((a, b) => Date.parse(a.at ?? "") - Date.parse(b.at ?? "") || byName(a, b) || a.index - b.index);

/** @type {(trails: {log: string, size: number, root: string}[]) => Promise<string>} */
const trailsDigest = (trails) => sha256(trails.map((it) => `${it.log}\n${it.size}\n${it.root}\n`).join(""));

/**
 * The trails' heads that an earlier entry of the catalog pins. The proof gives only how they differ from its own.
 * @param {ReturnType<typeof aTrailsProof>} proof
 * @param {import("./catalog.js").Catalog} catalog
 * @param {number} index
 */
async function earlierTrails(proof, catalog, index) {
  const [heads, given] = [catalog.pins.get(index), proof.earlier.get(index)];
  demand(!!heads && !!given, `the heads of catalog entry ${index} are withheld`);
  const others = Object.entries(given).flatMap(([log, head]) => (head === null ? [] : [{ ...aTrailHead(head, log), log: aTrailName(log, "a trail's name") }]));
  const earlier = [...proof.trails.filter((it) => !Object.hasOwn(given, it.log)), ...others].sort(byName);
  demand(heads.trails === null || (await trailsDigest(earlier)) === heads.trails, `the heads of catalog entry ${index} are altered`);
  return new Map(earlier.map((it) => [it.log, it]));
}

/**
 * Proves the checkpoint, and finds its last heads.
 * @param {import("./steps.js").Steps} steps
 * @param {Promise<{reply: unknown, trust: import("./trust.js").Trust}>} asked
 * @param {string} id The checkpoint that the reader asked for, as `SIZE.ROOT`.
 */
export async function checkFreeze(steps, asked, id) {
  const signed = await steps.run("signature", "Is the checkpoint signed?", id, async (_, step) => {
    const { reply, trust } = await asked;
    const proof = aTrailsProof(reply, "the proof");
    const catalog = await verifyCatalog(proof.catalog, proof.catalog_checkpoint);
    const { head, note } = proof.checkpoint;
    demand(`${head.size}.${head.root}` === id, "the proof is of another checkpoint than this address names");
    await signerOf(catalog, "catalog", proof.checkpoint);
    demand(await isPrefixOf(head, catalog.hashes), "the catalog does not extend this checkpoint");
    step.note = "yes, and today's company-wide catalog extends it";
    step.details.push(["This checkpoint", note], ["Today's checkpoint", catalog.checkpoint.note]);
    return { proof, trust, catalog, log: null };
  });
  const extended = await checkKeyAndHistory(steps, signed);

  const frozen = await steps.run("heads", "Does it pin the trails?", signed, ({ proof, catalog }, step) => {
    const pin = lastPin(catalog, proof.checkpoint.head.size) ?? -1;
    const heads = catalog.pins.get(pin);
    demand(!!heads, "the heads of this checkpoint are withheld");
    if (heads.trails === null) throw new Doubt("unchecked", "this checkpoint does not list its trails; freeze anew");
    demand(!heads.damaged_trails, "a trail was damaged when the checkpoint was sealed, so its newest events are left out");
    step.note = "yes";
    const held = (extended ?? []).flatMap((it) => lastPin(catalog, it.checkpoint.head.size) ?? []);
    return { proof, catalog, pin, held, asOf: heads.at };
  });
  return { frozen, catalog: signed?.catalog, extended };
}

/** @typedef {Awaited<ReturnType<typeof checkFreeze>>["frozen"]} Frozen */

/**
 * Proves that each opened event was pinned by the checkpoint, and nothing of any other. They come oldest first.
 * @param {import("./steps.js").Steps} steps
 * @param {Frozen} frozen
 */
export function checkOpenedEvents(steps, frozen) {
  return steps.run("leaves", "Was each event sealed?", frozen, async ({ proof, catalog, pin, held, asOf }, step) => {
    const events = [];
    for (const trail of proof.trails) {
      const { log, place } = trail;
      const heads = place && place.pin <= pin ? catalog.pins.get(place.pin) : null;
      const isPinned = !!heads && !!place && sameHead(trail, place.opening.pinned) && (await verifyHeadOpening(place.opening, log, heads.root));
      demand(isPinned, `${log} is not as the catalog pins it`);
      const read = await about(log, () => verifyTrailEvents(trail));
      const opened = read.events.filter((it) => it.body);
      // Whoever holds the keys can pin a rewritten trail, and only earlier heads show that.
      for (const index of held.filter((it) => it < place.pin)) {
        const [root, opening] = [catalog.pins.get(index)?.root, place.earlier.get(index)];
        demand(!!root && !!opening && (await verifyHeadOpening(opening, log, root)), `the heads of catalog entry ${index} are withheld`);
        const then = opening.pinned;
        const holds = !then || opened.every((it) => then.size <= it.index) || (await read.tree.startsWith(then));
        demand(holds, `${log} no longer starts with the ${then?.size} events that it had at a checkpoint which this browser holds`);
      }
      events.push(...opened);
    }
    demand(new Set(events.map((it) => `${it.log} ${it.index}`)).size === events.length, "an event is given twice");
    step.note = `yes, each leads to a head that the catalog pins (${events.length})`;
    return { events: oldestFirst(events), asOf };
  });
}

/**
 * The two heads between which the proof must spell the trails out. A time that any other entry of the catalog belies
 * does not count, or heads could be dated so as to leave nothing between them.
 * @param {NonNullable<Frozen>} frozen
 * @param {number} start
 * @param {number} end Both with room for the clocks to differ.
 */
async function boundsOf({ proof, catalog, pin }, start, end) {
  const [since, until] = [proof.since, proof.until ?? pin];
  const [first, last] = [since === null ? null : catalog.pins.get(since), catalog.pins.get(until)];
  demand(!!last && until <= pin, "the heads after the period are withheld");
  const isAfter = !last.damaged_trails && [last.at, ...catalog.dates.slice(until, pin + 1)].every((at) => end <= Date.parse(at));
  demand(until === pin || isAfter, "the proof ends before the period does");
  demand((await trailsDigest(proof.trails)) === last.trails, "a trail that the checkpoint pins is left out or altered");
  if (since !== null) {
    const isBefore = !!first?.trails && since <= until && [first.at, ...catalog.dates.slice(0, since + 1)].every((at) => Date.parse(at) <= start);
    demand(isBefore, "the proof starts after the period does");
  }
  return { since, until, pinnedAt: last.at };
}

/**
 * Fails unless every leaf from `first` on is given, up to the trail's end or to an event that `isLater`.
 * @param {ReturnType<typeof aTrail>} trail
 * @param {Map<number, string> | undefined} leaves
 * @param {number} first
 * @param {(at: number) => boolean} isLater
 */
function verifyStretch({ log, size }, leaves, first, isLater) {
  for (let index = first; index < size; index++) {
    const leaf = leaves?.get(index);
    demand(leaf !== undefined, `event ${index} of ${log} is left out, so its entries do not add up to the period`);
    if (isLater(Date.parse(readLeaf(leaf).from ?? ""))) return;
  }
}

/**
 * A period's events, oldest first, once none is withheld. A reader with a limited scope cannot know that.
 *
 * This proves all that the trails took in while the period lasted. An event that is dated in the period but was written
 * before or after it is proven if it is given, and is not missed if it is not.
 * @param {import("./steps.js").Steps} steps
 * @param {Frozen} frozen
 * @param {string} period
 */
export async function checkEventsOfPeriod(steps, frozen, period) {
  const listed = await steps.run("trails", "Is every trail here?", frozen, async (it, step) => {
    const days = readPeriod(period, fiscalAt(it.catalog, it.proof.checkpoint.head.size));
    const [from, to] = [dateOfDay(days.first), dateOfDay(days.last + 1)];
    const end = Date.parse(to) + SKEW_MS;
    const bounds = await boundsOf(it, Date.parse(from) - SKEW_MS, end);
    step.note = `yes, all that were pinned on ${bounds.pinnedAt.slice(0, 10)} (${it.proof.trails.length})`;
    return { ...it, ...bounds, days, from, to, end };
  });

  const whole = await steps.run("leaves", "Is each trail whole for the period?", listed, async (it, step) => {
    const { proof, catalog, since, until } = it;
    const [trails, read] = [new Map(proof.trails.map((trail) => [trail.log, trail])), /** @type {Map<string, Awaited<ReturnType<typeof verifyTrailEvents>>>} */ (new Map())];
    for (const trail of proof.trails.filter(({ leaves }) => leaves.length > 0)) {
      read.set(trail.log, await about(trail.log, () => verifyTrailEvents(trail)));
      await about(trail.log, () => verifyTrailSigner(catalog, until, trail));
    }
    /** @type {Map<string, import("./merkle.js").Head>} */
    let before = since === until ? trails : new Map();
    // Whoever holds the keys can pin a rewritten trail, and only earlier heads show that.
    for (const index of new Set([...it.held, since ?? until].filter((pin) => pin < until))) {
      const earlier = await earlierTrails(proof, catalog, index);
      for (const [log, then] of earlier) {
        const holds = sameHead(then, trails.get(log) ?? null) || !!(await read.get(log)?.tree.startsWith(then));
        const when = index === since ? "before the period" : "at a checkpoint which this browser holds";
        demand(holds, `${log} no longer starts with the ${then.size} events that it had ${when}`);
      }
      if (index === since) before = earlier;
    }
    // An event that is dated ahead of the heads that pin it ends nothing.
    const isLater = (/** @type {number} */ at) => it.end <= at && at < Date.parse(it.pinnedAt) + SKEW_MS;
    for (const trail of proof.trails) verifyStretch(trail, read.get(trail.log)?.tree.leaves, before.get(trail.log)?.size ?? 0, isLater);
    step.note = "yes, each from before the period began to its end, or to the checkpoint";
    return { ...it, events: [...read.values()].flatMap(({ events }) => events) };
  });

  return steps.run("events", "Is every event of the period opened?", whole, ({ proof, events, days, from, to, asOf }, step) => {
    const within = oldestFirst(events.filter(({ at }) => at === null || (from <= at && at < to)));
    const opened = within.flatMap((it) => it.body ?? []);
    const closed = `${within.length - opened.length} of the period's ${within.length} events`;
    step.note = `yes (${opened.length})`;
    if (opened.length < within.length) {
      demand(proof.limited, `the server withheld ${closed}`);
      step.state = "unchecked";
      step.note = `the server keeps ${closed} closed, and says that they concern controls outside your access`;
    }
    return { asOf, checkpoint: proof.checkpoint, days, events: opened };
  });
}
