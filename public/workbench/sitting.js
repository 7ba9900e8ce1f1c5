// One sitting at an engagement: what her browser has proven so far, her work on it, and the rules for adding to that work.

import { mergedWork } from "./work-file.js";
import { isProven, mattersOf, standingOf } from "./work.js";

/** @typedef {import("./work.js").Examined} Examined */
/** @typedef {import("./work.js").Marked} Marked */
/** @typedef {import("./work.js").Work} Work */
/** @typedef {import("./provers.js").WholeReport} Whole */
/** @typedef {{examined: Examined, matter: Marked}} Placed */

/** An act that the rules do not allow, with what to do instead. */
export class Refusal extends Error {}

/** @type {(a: string, b: string) => boolean} */
const isSamePerson = (a, b) => a.trim().replace(/\s+/g, " ").localeCompare(b.trim().replace(/\s+/g, " "), "en", { sensitivity: "base" }) === 0;

export class Sitting {
  /** @type {Map<string, Examined>} */
  examined = new Map();
  /** @type {Whole | null} What concerns all controls, once each has been examined. */
  whole = null;
  /** Whose name her marks bear. */
  name = "";
  isSaved = true;
  /** @type {Map<string, string>} Notes that she has typed and not yet given with a decision. */
  typed = new Map();
  /** @type {((what: "proven" | "whole" | "work") => void)[]} */
  listeners = [];
  /** @type {WeakMap<Examined, {own: unknown, standing: import("./work.js").Standing}>} */
  #standings = new WeakMap();

  /**
   * @param {string} period
   * @param {{control_id: string, title: string}[]} listed
   * @param {Work} work It is replaced at each act and never changed, so an earlier one undoes the act.
   */
  constructor(period, listed, work) {
    this.period = period;
    this.listed = listed;
    this.work = work;
  }

  /** @param {Parameters<Sitting["listeners"][number]>[0]} what */
  #tell(what) {
    for (const listener of this.listeners) listener(what);
  }

  get all() {
    return this.listed.flatMap((it) => this.examined.get(it.control_id) ?? []);
  }

  /** @param {string[]} controls Those that are about to be examined, perhaps again. */
  expect(controls) {
    for (const control of controls) this.examined.delete(control);
    this.whole = null;
    this.#tell("proven");
  }

  /** @param {Examined} examined */
  add(examined) {
    this.examined.set(examined.control, examined);
    this.#tell("proven");
  }

  /** @param {Whole} whole */
  finish(whole) {
    this.whole = whole;
    this.#tell("whole");
  }

  /** @param {Examined} examined */
  standing(examined) {
    const [known, own] = [this.#standings.get(examined), this.work.controls[examined.control]];
    const standing = known && known.own === own ? known.standing : standingOf(examined, this.work);
    this.#standings.set(examined, { own, standing });
    return standing;
  }

  /** @type {(...kinds: Marked["kind"][]) => Placed[]} */
  matters(...kinds) {
    return this.all.flatMap((examined) => this.standing(examined).matters.filter((it) => kinds.includes(it.kind)).map((matter) => ({ examined, matter })));
  }

  /** @param {Examined} examined */
  title({ control, proven }) {
    return proven?.definition?.title ?? this.listed.find((it) => it.control_id === control)?.title ?? "";
  }

  /** @param {Work} work */
  replace(work) {
    [this.work, this.isSaved] = [work, false];
    this.#tell("work");
  }

  /** @param {Work} opened */
  open(opened) {
    const isSaved = this.isSaved && Object.keys(this.work.controls).length === 0;
    this.work = mergedWork(this.work, opened);
    this.isSaved = isSaved;
    this.#tell("work");
    this.#tell("whole");
  }

  /** @param {string} note */
  #act(note) {
    if (this.name.trim() === "") throw new Refusal("Type your name at the top first: every mark bears it.");
    return { note: note.trim(), by: this.name.trim(), at: new Date().toISOString().replace(/\.\d+/, "") };
  }

  /**
   * All of them or, if one is refused, none.
   * @param {[Examined, (own: import("./work.js").ControlWork) => Partial<import("./work.js").ControlWork>][]} edits
   * @param {"preparer" | "reviewer"} role
   */
  #edit(edits, role) {
    const controls = { ...this.work.controls };
    for (const [examined, edit] of edits) {
      const { control, period, freeze } = examined;
      const own = controls[control] ?? { period, freeze, marks: {}, conclusion: null, review: null, seen: mattersOf(examined).map((it) => it.id) };
      controls[control] = { ...own, ...edit(own) };
    }
    this.replace({ ...this.work, [role]: this.work[role] || this.name.trim(), controls });
  }

  /**
   * @param {Placed[]} matters
   * @param {import("./work.js").Mark["decision"]} decision
   */
  decide(matters, decision, note = "") {
    const act = this.#act(note);
    for (const { examined, matter } of act.note === "" ? matters : []) {
      if (decision === "question") throw new Refusal("Write your question in the note. It goes on the workbook's sheet of questions.");
      if (decision === "no_deviation" && this.standing(examined).deviating.get(matter.id)?.proposed.length) throw new Refusal("Say in the note why this proposed deviation is none.");
      if (decision === "authorized" && lacksAuthorization(matter)) throw new Refusal("No authorization is sealed. Say in the note what you saw instead.");
      if (decision === "inspected" && matter.kind === "version" && matter.fact.authentic !== "verified") throw new Refusal("This run is not proven authentic. Say in the note what you inspected.");
    }
    this.#edit(matters.map(({ examined, matter }) => [examined, ({ marks }) => ({ marks: { ...marks, [matter.id]: { decision, basis: matter.basis, ...act } } })]), "preparer");
  }

  /**
   * @param {Examined[]} controls
   * @param {import("./work.js").Conclusion["verdict"]} verdict
   */
  conclude(controls, verdict, note = "") {
    const act = this.#act(note);
    const edit = (/** @type {Examined} */ examined) => {
      const { reservations, basis } = this.standing(examined);
      if (verdict === "effective" && !isProven(examined)) throw new Refusal("A control that is not proven cannot be concluded effective.");
      if (verdict === "effective" && act.note === "" && reservations.length > 0) throw new Refusal(`It has ${reservations.join(", ")}. Say in the note why it is effective all the same.`);
      return inPeriod(examined, { conclusion: { verdict, basis: basis.conclusion, ...act } });
    };
    this.#edit(controls.map((it) => [it, edit(it)]), "preparer");
  }

  /** @param {Examined} examined */
  canSign(examined) {
    const { conclusion } = this.standing(examined);
    return conclusion !== null && !isSamePerson(conclusion.by, this.name) && examined.state !== "unpinned";
  }

  /**
   * @param {Examined[]} controls
   * @param {boolean} signed
   */
  review(controls, signed, note = "") {
    const act = this.#act(note);
    if (!signed && act.note === "") throw new Refusal("Write your note for the preparer.");
    if (signed && controls.some((it) => it.state === "unpinned")) throw new Refusal("Give the company's key first: without it nothing is proven.");
    if (signed && !controls.every((it) => this.canSign(it))) throw new Refusal("A reviewer signs off a conclusion that someone else has reached.");
    const edit = (/** @type {Examined} */ it) => {
      const { conclusion, basis } = this.standing(it);
      return inPeriod(it, { ...(conclusion && { conclusion }), review: { signed, basis: basis.review, ...act } });
    };
    this.#edit(controls.map((it) => [it, edit(it)]), "reviewer");
  }
}

/** Ids as she pastes them from a column or a sentence. @param {string} text */
export const controlsIn = (text) => text.split(/[\s,;"'\u200b]+/).filter(Boolean);

/** @type {(matter: import("./work.js").Matter) => boolean} */
const lacksAuthorization = (it) => it.kind === "change" && it.fact.needsAuthorization && it.fact.authorization === null;

/**
 * Makes this period's the control's current conclusion, and keeps those of other periods.
 * @param {Examined} examined
 * @param {Partial<import("./work.js").Concluded>} made
 */
function inPeriod({ period, freeze }, made) {
  return (/** @type {import("./work.js").ControlWork} */ own) => {
    const all = [{ period: own.period, freeze: own.freeze, conclusion: own.conclusion, review: own.review }, ...(own.earlier ?? [])];
    const earlier = all.filter((it) => it.period !== period && (it.conclusion || it.review));
    return { conclusion: null, review: null, ...all.find((it) => it.period === period), period, freeze, earlier, ...made };
  };
}
