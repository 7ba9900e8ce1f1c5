// Whether a sign-off is sound: it is on this pack, by the owner or a delegate, and a sign-in covers it.

import { asCorrected } from "./corrected.js";
import { asciiLower, fromHex, sha256 } from "./bytes.js";
import { fiscalAt } from "./catalog.js";
import { openIdToken, thumbprintOf } from "./id-token.js";
import { isPrefixOf } from "./merkle.js";
import { readPeriod } from "./period.js";
import { readFreeze } from "./population.js";
import { Steps } from "./steps.js";
import { Zone, clampSecond, dateOfDay, dayOfDate, secondOf, timeOfSecond } from "./time.js";
import { Doubt, demand } from "./verdict.js";

/** In seconds: from making a statement to sealing it; how far two clocks may differ; what cutting off fractions costs. */
const MAX_TRIP = 900;
const MAX_SKEW = 60;
const BACKDATED = 300;
const ROUNDING = 2;

/** @typedef {import("./pack.js").Packs} Packs */
/** @typedef {import("./pack.js").Signed} Signed */

/** For a sign-off that `isUnconfirmed`. What the provider told the emitter beside the token is not sealed. */
export const UNCONFIRMED = "The token gives the signer's address without vouching for it, so that is the company's word.";

/** @param {import("./pack.js").Statement} statement */
export function signerCapacity(statement) {
  return statement.for === null ? "owner" : `delegate of ${statement.for}`;
}

/**
 * @param {Packs} packs
 * @param {import("./catalog.js").Catalog} catalog
 * @param {Signed} signed
 */
async function demandOnPack(packs, catalog, { index, sealedAt, body, statement }) {
  const [{ head, catalogSize }, { period, window, time }] = [readFreeze(statement.freeze), statement];
  const isOurs = head.size <= index && catalogSize <= catalog.checkpoint.head.size && (await isPrefixOf(head, packs.hashes));
  demand(isOurs, "its checkpoint is not one of this log");
  const { start, end } = packs.schedule(head.size).window(readPeriod(period, fiscalAt(catalog, catalogSize)));
  demand(timeOfSecond(start) === window.start && timeOfSecond(end) === window.end, `its times are not those of ${period}`);
  const isPackAt = async (/** @type {number} */ size) => (await packs.pack(period, window, size)).digest === statement.pack;
  demand(await isPackAt(head.size), "its digest is not that of the pack at its checkpoint");
  demand(await isPackAt(index), "the pack changed between the review and the signing");
  demand(statement.supersedes === packs.lastSignOff(body, index), "the pack was signed again between the review and this signing");
  demand(window.end <= time, `it was made before ${period} ended`);
  const trip = secondOf(sealedAt) - secondOf(time);
  demand(-MAX_SKEW <= trip && trip <= MAX_TRIP, `it was made at ${time}, too far from its sealing at ${sealedAt}`);
}

/**
 * @param {Packs} packs
 * @param {Signed} signed
 */
function hasStanding(packs, { index, sealedAt, statement }) {
  // The last definition names the owner, unless it is dated ahead.
  const dated = packs.schedule(index).terms.map(({ zone, definition }) => ({ ...definition, from: zone.instant(dayOfDate(definition.body.effective_from)) }));
  const time = Math.max(secondOf(sealedAt), Math.min(...dated.map((it) => it.from)));
  const [definition, name] = [dated.findLast((it) => it.from <= time)?.body, asciiLower(statement.name)];
  if (!definition) return false;
  if (asciiLower(definition.owner) === name) return statement.role === "owner" && statement.for === null;
  const [known, day] = [packs.delegations.filter((it) => it.index < index), dateOfDay(new Zone(definition.time_zone).dayAt(secondOf(sealedAt)))];
  // A delegation lapses for good when the control gets another owner.
  const handedOver = dated.findLast((it) => it.from <= secondOf(sealedAt) && it.body.owner !== definition.owner)?.index ?? -1;
  const lasting = known.filter((it) => it.index > handedOver && it.body.ends === null && !known.some((end) => end.body.ends === it.index));
  const isGranted = lasting.some(
    ({ body: it }) => it.owner === definition.owner && asciiLower(it.delegate) === name && it.first_day <= day && day <= it.last_day,
  );
  return isGranted && statement.role === "delegate" && statement.for === definition.owner;
}

/**
 * Gives the time of the sign-in.
 * @param {{authTime: number | null, issuedAt: number}} claims
 * @param {Signed} signed
 */
function demandFresh({ authTime, issuedAt }, { sealedAt, statement }) {
  demand(authTime !== null, "the provider did not say when the sign-in was");
  const [at, made, sealed] = [timeOfSecond(clampSecond(authTime)), secondOf(statement.time), secondOf(sealedAt)];
  // Each length is measured by one clock, so this holds however the two differ.
  const isFresh = issuedAt - authTime <= sealed - made + ROUNDING && made - MAX_SKEW <= authTime && authTime <= sealed + MAX_SKEW;
  demand(isFresh, `the sign-in, at ${at}, was not a fresh one for the statement of ${statement.time}`);
  return at;
}

/**
 * Gives the time of the provider's answer.
 * @param {{issuedAt: number}} claims
 * @param {Signed} signed
 */
function demandTimely({ issuedAt }, { sealedAt, statement }) {
  const at = timeOfSecond(clampSecond(issuedAt));
  const isNear = secondOf(statement.time) - MAX_SKEW - BACKDATED <= issuedAt && issuedAt <= secondOf(sealedAt) + MAX_SKEW;
  demand(isNear, `the provider answered at ${at}, and not for the statement of ${statement.time}`);
  return at;
}

/**
 * Gives whether the token vouches for the signer's address.
 * @param {Signed} signed
 * @param {string[]} pinned
 * @param {import("./steps.js").Step} step
 */
async function demandSignIn(signed, pinned, step) {
  const { body, statement } = signed;
  if (body.authentication.kind === "link") {
    throw new Doubt("unchecked", "it was made with a one-time link, the weaker kind: only the company says who signed");
  }
  const { statements, id_token, key, not_fresh } = body.authentication;
  const [claims, thumbprint] = [await openIdToken(id_token, key), await thumbprintOf(key)];
  const nonce = `tickmark-sign-off-1.${await sha256(`tickmark statements 1\n${statements.map((it) => `${it}\n`).join("")}`)}`;
  const isCovered = statements.includes(await sha256(fromHex(body.statement.salt), body.statement.body));
  demand(isCovered && claims.nonce === nonce, "the sign-in was not made for this statement");
  demand(claims.email === statement.name, `the sign-in is that of ${claims.email}, not of ${statement.name}`);
  const whom = claims.isConfirmed ? claims.email : `an account that gives the address ${claims.email}`;
  const did = not_fresh ? `answered for ${whom} at ${demandTimely(claims, signed)}` : `authenticated ${whom} at ${demandFresh(claims, signed)}`;
  /** @type {[string, string][]} */
  const details = [["Provider's key", thumbprint], ["Issuer", claims.issuer], ["Account", claims.subject], ["Nonce", nonce]];
  if (!pinned.includes(thumbprint)) {
    throw new Doubt("unchecked", "you have not pinned the key that signed its token, and anyone can make a key of their own", details);
  }
  step.details.push(...details);
  step.note = `yes, ${claims.issuer} ${did}, for this very statement, under a key that you pinned`;
  return claims.isConfirmed;
}

/**
 * @param {Packs} packs
 * @param {Signed} signed
 * @param {import("./steps.js").Step} step
 */
async function demandNothingOpen(packs, signed, step) {
  const population = await packs.asSigned(signed);
  const [{ followUps, not_yet_due }, items] = [population, asCorrected(population)];
  const resolving = new Set(followUps.filter((it) => it.body.resolved).map((it) => it.index));
  const open = items.find((it) => it.followed_up !== "not_needed" && !resolving.has(it.follow_ups.at(-1) ?? -1));
  demand(open === undefined, `it was signed as plainly effective while an incident was unresolved, at ${open?.id}`);
  demand(not_yet_due === 0, "it was signed as plainly effective while an occurrence still waited for a run");
  const gaps = items.filter((it) => it.status === "missed" || it.status === "incomplete").length;
  step.note = `yes, none was open when it was signed${gaps > 0 ? `; but it says “throughout” over missed or incomplete occurrences (${gaps})` : ""}`;
}

/**
 * @param {Packs} packs
 * @param {import("./catalog.js").Catalog} catalog
 * @param {Signed} signed
 * @param {string[]} pinned The thumbprints of providers' keys, obtained another way.
 */
export async function checkSignOff(packs, catalog, signed, pinned) {
  const [steps, { statement }] = [new Steps(), signed];
  await steps.run("pack", "Is it a statement on this pack?", signed, async (_, step) => {
    await demandOnPack(packs, catalog, signed);
    step.note = `yes, on the pack as it was when ${signed.standing === "current" ? "it was signed, and still is" : "it was signed"}`;
  });
  await steps.run("signer", "Did the signer answer for the control?", signed, (_, step) => {
    demand(hasStanding(packs, signed), `${statement.name} was not the control's ${signerCapacity(statement)} when it was sealed`);
    step.note = `yes, the sealed ${statement.for === null ? "definition names them as its owner" : "delegation covers that day"}`;
  });
  const by = signed.body.authentication;
  const isNotFresh = by.kind === "sign_on" && by.not_fresh;
  const question = isNotFresh ? "Did a provider answer for the signer's account?" : "Did a provider authenticate the signer?";
  const isConfirmed = (await steps.run("provider", question, signed, (_, step) => demandSignIn(signed, pinned, step))) ?? false;
  if (isNotFresh) {
    await steps.run("fresh", "Did the signer sign in afresh?", signed, () => {
      throw new Doubt("unchecked", "nothing shows that: whoever had their open session at the provider could have signed");
    });
  }
  if (statement.meaning === "effective") {
    await steps.run("meaning", "Was every incident resolved?", signed, (_, step) => demandNothingOpen(packs, signed, step));
  }
  const holdsBut = (/** @type {string} */ id) => steps.list.every((it) => it.id === id || it.state === "verified");
  const state = by.kind === "link" && holdsBut("provider") ? "weaker" : isNotFresh && holdsBut("fresh") ? "not_fresh" : steps.state;
  return { ...signed, steps, state, isUnconfirmed: !isConfirmed && (state === "verified" || state === "not_fresh") };
}

/** @typedef {Awaited<ReturnType<typeof checkSignOff>>} CheckedSignOff */
