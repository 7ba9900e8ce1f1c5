// Corrections: the company's approved statement that the registry or a run's label was wrong.

import { controlLog } from "./anchor.js";
import { asciiLower } from "./bytes.js";
import { aCalendarDate, aFrequency } from "./definition.js";
import { anOpening, openEntry, readLeaf } from "./entry.js";
import { verifyHeadOpening } from "./heads.js";
import { leafHash, verifyConsistencyProof, verifyInclusionProof } from "./merkle.js";
import { RUN, checkRunEntry, isProductionRun, slotTime } from "./run.js";
import { aCount, aDigest, aFlag, aText, aTime, anId, anyObject, listOf, matching, objectOf, oneOf, optional, orNull } from "./shape.js";
import { about, demand } from "./verdict.js";

const anAct = objectOf({ by: aText, at: aTime, stated: aFlag });

/** Proves a run of another log by the catalog's heads. */
const aRunPlace = objectOf({
  index: aCount,
  leaf: aText,
  opening: anOpening,
  heads: aCount,
  pin: objectOf({ pinned: orNull(objectOf({ log: aText, size: aCount, root: aDigest, salt: aDigest })), siblings: listOf(aDigest) }),
  head: objectOf({ size: aCount, root: aDigest }),
  consistency: listOf(aDigest),
  inclusion: listOf(aDigest),
});

const CLAIMS = {
  schedule: objectOf({
    kind: oneOf("schedule"),
    frequency: optional(aFrequency),
    effective_to: optional(aCalendarDate),
    exempt_dates: listOf(aCalendarDate),
  }),
  not_production: objectOf({ kind: oneOf("not_production"), environment: aText }),
  belongs_to: objectOf({ kind: oneOf("belongs_to"), control: anId }),
  received: objectOf({ kind: oneOf("received"), control: anId, proof: aRunPlace }),
};

/** @typedef {ReturnType<(typeof CLAIMS)[keyof typeof CLAIMS]>} Claim */

/** @type {import("./shape.js").Shape<Claim>} */
const aClaim = (value, where) =>
  CLAIMS[oneOf("schedule", "not_production", "belongs_to", "received")(anyObject(value, where).kind, `${where}.kind`)](value, where);

const aCorrection = objectOf({
  control_id: anId,
  id: matching(/^COR-\d+$/),
  from: aTime,
  to: aTime,
  claim: aClaim,
  run: optional(aCount),
  reason: aText,
  proposed: anAct,
  approved: anAct,
});

/** @typedef {ReturnType<typeof aCorrection>} Correction */

/**
 * `received` is the run that it brings in. That has no entry of its own in this log, so it goes by the correction's.
 * @typedef {import("./entry.js").Sealed<Correction> & {received?: import("./item.js").SealedRun}} SealedCorrection
 */

/** @type {import("./entry.js").Kind<Correction>} */
export const CORRECTION = { name: "correction", shape: aCorrection, interval: ({ from, to }) => [from, to] };

/**
 * One sentence, without its full stop.
 * @param {Claim} claim
 */
export function claimWords(claim) {
  if (claim.kind === "not_production") return `The run was of ${claim.environment}, not of production`;
  if (claim.kind === "belongs_to") return `The run belongs to ${claim.control}`;
  if (claim.kind === "received") return `A run that was sealed under ${claim.control} belongs here`;
  const parts = [
    claim.frequency && `was really due ${claim.frequency}`,
    claim.effective_to && `really ended on ${claim.effective_to}`,
    claim.exempt_dates.length > 0 && `was not due on ${claim.exempt_dates.join(", ")}`,
  ];
  return `The control ${parts.filter(Boolean).join(", and ")}`;
}

/** @param {Correction["proposed"]} act */
export const actorWords = ({ by, stated }) => `${by}${stated ? " (as the operator states)" : ""}`;

/**
 * @param {ReturnType<typeof CLAIMS.received>} claim
 * @param {import("./catalog.js").Catalog} catalog
 */
async function provenRun({ control, proof: { index, leaf: text, opening, heads, pin, head, consistency, inclusion } }, catalog) {
  const root = catalog.pins.get(heads)?.root;
  demand(root !== undefined, `the heads of catalog entry ${heads} are withheld`);
  const isPinned =
    (await verifyHeadOpening(pin, controlLog(control), root)) &&
    pin.pinned !== null &&
    index < pin.pinned.size &&
    (await verifyConsistencyProof(consistency, pin.pinned, head)) &&
    (await verifyInclusionProof(inclusion, head, index, await leafHash(text)));
  demand(isPinned, `the log of ${control} does not hold its run`);
  const leaf = readLeaf(text);
  const body = await openEntry(RUN, leaf, opening);
  checkRunEntry(body, leaf.sealed_at);
  demand(body.control_id === control && isProductionRun(body), `its run is no production run of ${control}`);
  return { leaf, body, sealedAt: leaf.sealed_at };
}

/**
 * Opens the corrections that concern these times, and checks each.
 * @param {import("./population.js").Opener} open
 * @param {import("./time.js").Span} span
 * @param {{control: string, catalog: import("./catalog.js").Catalog}} log
 * @returns {Promise<SealedCorrection[]>}
 */
export async function openCorrections(open, span, { control, catalog }) {
  const letters = (/** @type {string} */ name) => asciiLower(name.split(/[ \t\n\f\r]+/).filter(Boolean).join(" "));
  const check = async (/** @type {SealedCorrection} */ sealed) => {
    const { control_id, claim, run, from, to, proposed, approved } = sealed.body;
    demand(control_id === control, "it is of another control");
    demand(letters(proposed.by) !== letters(approved.by), "its proposer approved it");
    const received = claim.kind === "received" ? { ...(await provenRun(claim, catalog)), index: sealed.index } : undefined;
    const isWhole =
      (run === null) === (claim.kind === "schedule" || claim.kind === "received") &&
      !("environment" in claim && isProductionRun(claim)) &&
      !("control" in claim && claim.control === control) &&
      (!received || (from === slotTime(received.body) && to === from));
    demand(isWhole, "it is malformed");
    return { ...sealed, received };
  };
  return Promise.all((await open(CORRECTION, span)).map((it) => about(`entry ${it.index}`, () => check(it))));
}
