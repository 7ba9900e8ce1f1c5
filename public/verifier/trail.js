// The trail: every portal's log of who accessed what, as one checkpoint of the catalog pins them.

import { fromHex, sha256 } from "./bytes.js";
import { fiscalAt, lastPin, signerOf, verifyCatalog } from "./catalog.js";
import { aCheckpoint } from "./checkpoint.js";
import { anOpening, openEntry, readLeaf, someLeaves, verifyLeaves } from "./entry.js";
import { aHeadOpening, verifyHeadOpening } from "./heads.js";
import { isPrefixOf, leafHashes, sameHead } from "./merkle.js";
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

const aTrail = objectOf({
  log: aTrailName,
  size: aCount,
  root: aDigest,
  checkpoint: orNull(aCheckpoint),
  limit: orNull(aHeadOpening),
  leaves: listOf(aText),
  opened: byNumber(anOpening),
  items: byNumber(anOpening),
});

const aTrailsProof = objectOf({
  catalog_checkpoint: aCheckpoint,
  catalog: someLeaves,
  checkpoint: aCheckpoint,
  trails: listOf(aTrail),
  earlier: byNumber(anyObject),
  limited: aFlag,
});

/**
 * An event's leaf. Its `body` and its `item`'s text are `null` where they were not opened.
 * @typedef {{at: string | null, body: Access | null, item: string | null}} TrailEvent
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

/**
 * @param {ReturnType<typeof aTrail>} trail
 * @returns {Promise<TrailEvent[]>}
 */
async function verifyTrailEvents(trail) {
  const leaves = (await verifyLeaves(trail, trail)).texts.map(readLeaf);
  const events = leaves.map(async (leaf, index) => {
    if (leaf.kind !== ACCESS.name) return [];
    const [opening, item] = [trail.opened.get(index), trail.items.get(index)];
    const body = opening ? await about(`event ${index}`, () => openEntry(ACCESS, leaf, opening)) : null;
    const isSealed = !item || (await sha256(fromHex(item.salt), item.body)) === body?.item;
    demand(isSealed, `the item of event ${index} is not what was sealed`);
    return [{ at: leaf.from, body, item: item?.body ?? null }];
  });
  return (await Promise.all(events)).flat();
}

/** @type {(trails: {log: string, size: number, root: string}[]) => Promise<string>} */
const trailsDigest = (trails) => sha256(trails.map((it) => `${it.log}\n${it.size}\n${it.root}\n`).join(""));

/**
 * Whoever holds the keys can pin a rewritten trail, and only heads that the reader already held show that.
 * @param {ReturnType<typeof aTrailsProof>} proof Its trails are proven whole.
 * @param {import("./catalog.js").Catalog} catalog
 * @param {number} index The catalog's entry that pinned the earlier heads.
 */
async function verifyEarlierTrails(proof, catalog, index) {
  const [heads, given] = [catalog.pins.get(index), proof.earlier.get(index)];
  demand(!!heads && !!given, `the heads of catalog entry ${index} are withheld`);
  const earlier = Object.entries(given).map(([log, head]) => ({ ...aTrailHead(head, log), log: aTrailName(log, "a trail's name") }));
  demand(heads.trails === null || (await trailsDigest(earlier)) === heads.trails, `the heads of catalog entry ${index} are altered`);
  const trails = new Map(proof.trails.map((it) => [it.log, it]));
  for (const then of earlier) {
    const now = trails.get(then.log);
    const holds = !!now && (sameHead(then, now) || (await isPrefixOf(then, await leafHashes(now.leaves))));
    demand(holds, `${then.log} no longer starts with the ${then.size} events that it had at a checkpoint which this browser holds`);
  }
}

/**
 * Proves every leaf of every trail that a checkpoint pins. The events come oldest first.
 * @param {import("./steps.js").Steps} steps
 * @param {Promise<{reply: unknown, trust: import("./trust.js").Trust}>} asked
 * @param {string} id The checkpoint that the reader asked for, as `SIZE.ROOT`.
 */
export async function checkTrails(steps, asked, id) {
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

  const listed = await steps.run("trails", "Is every trail here?", signed, async ({ proof, catalog }, step) => {
    const pin = lastPin(catalog, proof.checkpoint.head.size) ?? -1;
    const heads = catalog.pins.get(pin);
    demand(!!heads, "the heads of this checkpoint are withheld");
    if (heads.trails === null) throw new Doubt("unchecked", "this checkpoint does not list its trails; freeze anew");
    demand((await trailsDigest(proof.trails)) === heads.trails, "a trail that the checkpoint pins is left out or altered");
    demand(!heads.damaged_trails, "a trail was damaged when the checkpoint was sealed, so its newest events are left out");
    step.note = `yes, all that the checkpoint pins (${proof.trails.length})`;
    return { proof, catalog, pin, asOf: heads.at };
  });

  const question = "Is each trail whole?";
  const trails = await steps.run("leaves", question, listed, async ({ proof, catalog, pin, asOf }, step) => {
    const all = [];
    for (const trail of proof.trails) {
      all.push(await about(trail.log, () => verifyTrailEvents(trail)));
      await about(trail.log, () => verifyTrailSigner(catalog, pin, trail));
    }
    for (const index of new Set(extended?.map((held) => lastPin(catalog, held.checkpoint.head.size)))) {
      if (index !== undefined && index < pin) await verifyEarlierTrails(proof, catalog, index);
    }
    const events = all.flat().sort((a, b) => Date.parse(a.at ?? "") - Date.parse(b.at ?? ""));
    const fiscal = fiscalAt(catalog, proof.checkpoint.head.size);
    step.note = `yes, its events add up to its pinned head (${events.length} in all)`;
    return { events, asOf, fiscal, checkpoint: proof.checkpoint, limited: proof.limited };
  });
  return { trails, catalog: signed?.catalog, extended };
}

/**
 * A period's events, once none is withheld. A reader with a limited scope cannot know that.
 * @param {import("./steps.js").Steps} steps
 * @param {Awaited<ReturnType<typeof checkTrails>>["trails"]} trails
 * @param {string} period
 */
export function checkEventsOfPeriod(steps, trails, period) {
  return steps.run("events", "Is every event of the period opened?", trails, ({ events, fiscal, limited, ...rest }, step) => {
    const days = readPeriod(period, fiscal);
    const [from, to] = [dateOfDay(days.first), dateOfDay(days.last + 1)];
    const within = events.filter(({ at }) => at === null || (from <= at && at < to));
    const opened = within.flatMap((it) => it.body ?? []);
    const closed = `${within.length - opened.length} of the period's ${within.length} events`;
    step.note = `yes (${opened.length})`;
    if (opened.length < within.length) {
      demand(limited, `the server withheld ${closed}`);
      step.state = "unchecked";
      step.note = `the server keeps ${closed} closed, and says that they concern controls outside your access`;
    }
    return { ...rest, days, events: opened };
  });
}
