// A pack's digest, and the standing of the sign-offs on it. Leaves are enough for the digest: no run is opened.

import { sha256 } from "./bytes.js";
import { DEFINITION, DELEGATION, FOLLOW_UP } from "./definition.js";
import { derivePopulation } from "./derive.js";
import { anOpening } from "./entry.js";
import { aProviderKey } from "./id-token.js";
import { RUN } from "./run.js";
import { Schedule } from "./schedule.js";
import { aCount, aDigest, aFlag, aText, aTime, anId, anyObject, listOf, matching, objectOf, oneOf, optional, readJson } from "./shape.js";
import { secondOf, spanHolds, timeOfSecond } from "./time.js";
import { Doubt, about, demand } from "./verdict.js";

const aStatement = objectOf({
  control_id: anId,
  period: matching(/^(199\d|2[01]\d\d|2200)-Q[1-4]$/),
  window: objectOf({ start: aTime, end: aTime }),
  name: aText,
  role: oneOf("owner", "delegate"),
  for: optional(aText),
  meaning: oneOf("effective", "effective_with_exceptions", "not_effective", "declined"),
  text: aText,
  words: aText,
  pack: aDigest,
  freeze: matching(/^[1-9]\d{0,14}\.[1-9]\d{0,14}\.[0-9a-f]{64}$/),
  supersedes: optional(aCount),
  time: aTime,
});

/** @type {import("./shape.js").Shape<boolean>} */
const falseIfAbsent = (value, where) => value !== undefined && aFlag(value, where);

const aSignOn = objectOf({ kind: oneOf("sign_on"), statements: listOf(aDigest), id_token: aText, key: aProviderKey, not_fresh: falseIfAbsent });
const aLink = objectOf({ kind: oneOf("link"), credential: aText });

/** @type {import("./shape.js").Shape<ReturnType<typeof aSignOn> | ReturnType<typeof aLink>>} */
const anAuthentication = (value, where) => (anyObject(value, where).kind === "link" ? aLink : aSignOn)(value, where);

const aSignOff = objectOf({
  control_id: anId,
  from: aTime,
  to: aTime,
  statement: anOpening,
  authentication: anAuthentication,
});

/** @type {import("./entry.js").Kind<ReturnType<typeof aSignOff>>} */
const SIGN_OFF = { name: "sign_off", shape: aSignOff, interval: ({ from, to }) => [from, to] };

/** @typedef {ReturnType<typeof aStatement>} Statement */
/** @typedef {Awaited<ReturnType<Packs["signed"]>>[number]} Signed */

/** The packs of a proven population's period, at any size of its log. */
export class Packs {
  /**
   * @param {import("./population.js").Population} population
   * @param {import("./schedule.js").SealedDefinition[]} definitions
   * @param {import("./entry.js").Sealed<import("./definition.js").Delegation>[]} delegations
   * @param {import("./entry.js").Sealed<ReturnType<typeof aSignOff>>[]} signOffs
   */
  constructor(population, definitions, delegations, signOffs) {
    this.population = population;
    this.control = population.control_id;
    this.leaves = population.leaves;
    this.hashes = population.hashes;
    this.definitions = definitions;
    this.delegations = delegations;
    this.signOffs = signOffs;
  }

  /**
   * It fails if a sign-off of a quarter within the period is withheld, past the freeze too.
   * @param {import("./population.js").Population} population
   */
  static async of(population) {
    const { open, window, leaves } = population;
    const [start, end] = [window.start, window.end].map(timeOfSecond);
    const isWithin = (/** @type {import("./entry.js").Leaf} */ it) => [it.from, it.to].every((at) => at && start <= at && at < end);
    const signOffs = await open(SIGN_OFF, null, leaves.length, isWithin);
    return new Packs(population, await open(DEFINITION), await open(DELEGATION), signOffs);
  }

  /** @param {number} size */
  schedule(size) {
    return new Schedule(this.definitions.filter((it) => it.index < size));
  }

  /**
   * The pack of a quarter when the log had `size` entries.
   * @param {string} period
   * @param {{start: string, end: string}} times
   * @param {number} size
   */
  async pack(period, times, size) {
    const [schedule, window] = [this.schedule(size), { start: secondOf(times.start), end: secondOf(times.end) }];
    const own = schedule.own(window);
    const [start, end] = [own.start, own.end].map(timeOfSecond);
    const terms = schedule.terms.filter((it) => it.starts.start < window.end && window.start < it.replacedAt);
    const entries = this.leaves.slice(0, size).flatMap(({ kind, from, to }, index) => {
      if (from === null) return terms.some((it) => it.definition.index === index) ? [index] : [];
      return kind !== SIGN_OFF.name && from < end && (to === null || start <= to) ? [index] : [];
    });
    const lines = entries.map((index) => `${index} ${this.hashes[index]}\n`).join("");
    return { digest: await sha256(`tickmark pack 1\n${this.control}\n${period}\n${times.start}\n${times.end}\n${lines}`), entries };
  }

  /**
   * A quarter's items as they were signed: at the statement's freeze, which may be earlier or later than the population's.
   * @param {Signed} signed
   */
  async asSigned({ statement, sealedAt }) {
    const [{ open, reach, ruleSets }, size] = [this.population, Number(statement.freeze.split(".")[0])];
    const [schedule, window] = [this.schedule(size), { start: secondOf(statement.window.start), end: secondOf(statement.window.end) }];
    const ours = schedule.own(window);
    // A definition sealed between the two freezes can have moved the end of the last slot.
    const times = this.leaves.slice(0, size).flatMap(({ kind, from }) => (kind === RUN.name && from ? [secondOf(from)] : []));
    if (times.some((time) => spanHolds(ours, time) && !spanHolds(reach, time))) {
      throw new Doubt("unchecked", "its last occurrence has runs past this period; check a longer period");
    }
    const [runs, followUps] = [await open(RUN, ours, size), await open(FOLLOW_UP, { ...window, start: schedule.reach(window).start }, size)];
    const corrections = this.population.allCorrections.filter((it) => it.index < size);
    const context = { control: this.control, sealedBy: sealedAt, followUps, ruleSets, corrections, leaves: this.leaves };
    return { ...derivePopulation(context, schedule, window, runs, size), followUps };
  }

  /**
   * The entry of the last sign-off below `size` on the same quarter.
   * @param {{from: string, to: string}} quarter
   * @param {number} size
   */
  lastSignOff({ from, to }, size) {
    return this.signOffs.findLast(({ index, body }) => index < size && body.from === from && body.to === to)?.index ?? null;
  }

  /**
   * Every sign-off below `size` with its standing, oldest first. That they are sound is not yet checked.
   * @param {number} size
   */
  signed(size) {
    const read = (/** @type {(typeof this.signOffs)[number]} */ sealed) =>
      about(`the sign-off in entry ${sealed.index}`, async () => {
        const [{ body }, statement] = [sealed, readJson(sealed.body.statement.body, aStatement, "its statement")];
        const isOurs = statement.control_id === this.control && body.control_id === this.control;
        const isThen = statement.window.start === body.from && secondOf(statement.window.end) === secondOf(body.to) + 1;
        demand(isOurs && isThen, "its statement is of another control or time");
        const { digest, entries } = await this.pack(statement.period, statement.window, size);
        const standing = this.lastSignOff(body, size) !== sealed.index ? "superseded" : digest === statement.pack ? "current" : "overtaken";
        return { ...sealed, statement, standing, late: entries.filter((index) => index >= Number(statement.freeze.split(".")[0])) };
      });
    return Promise.all(this.signOffs.filter((it) => it.index < size).map(read));
  }
}
