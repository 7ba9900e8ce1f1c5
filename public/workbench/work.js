// Her work on an engagement: what a proven control asks her to decide, and how her marks stand to its facts today.
//
// Each mark keeps a basis, the facts that it was made on, and holds only while they are the same.

import { counted } from "../verifier/caution.js";
import { KINDS } from "../verifier/differences.js";
import { localDay, localTime, occurrenceName } from "./when.js";

/** @typedef {import("../verifier/examined.js").Examined} Examined */
/** @typedef {import("../verifier/examined.js").Proven} Proven */

/**
 * @typedef {{id: string, title: string, basis: string} & (
 *   {kind: "incident", fact: Proven["incidents"][number]} | {kind: "correction", fact: Proven["corrections"][number]} |
 *   {kind: "change", fact: Proven["changes"][number]} | {kind: "caution", fact: Proven["cautions"][number]} |
 *   {kind: "version", fact: Proven["versions"][number]})} Matter
 */
/** @typedef {{note: string, basis: string, by: string, at: string}} Act */
/** @typedef {Act & {decision: keyof typeof DECISION_WORDS}} Mark */
/** @typedef {Act & {verdict: keyof typeof VERDICT_WORDS}} Conclusion */
/** @typedef {Act & {signed: boolean}} Review */
/** @typedef {{period: string, freeze: string | null, conclusion: Conclusion | null, review: Review | null}} Concluded */

/**
 * `earlier` is of other periods. `seen` has the matters that the control had when she began on it, so that others are new.
 * @typedef {Concluded & {marks: Record<string, Mark>, earlier?: Concluded[], seen?: string[]}} ControlWork
 */
/** @typedef {{period: string, seed: string, size: number | "by_frequency", controls: string[]}} Sampling */
/**
 * @typedef {{tickmark_work: 1, archive: string, preparer: string, reviewer: string, sampling?: Sampling | null,
 *   controls: Record<string, ControlWork>}} Work
 */

/**
 * `lapsed` is a mark that was made on other facts. `settled` says why her decision on a correction leaves nothing to decide.
 * @typedef {Matter & {mark: Mark | null, lapsed: Mark | null, isNew: boolean, settled: string | null}} Marked
 */
/** @typedef {ReturnType<typeof standingOf>} Standing */

export const DECISION_WORDS = {
  deviation: "Deviation",
  no_deviation: "No deviation",
  accepted: "Accepted",
  rejected: "Rejected",
  authorized: "Authorized",
  not_authorized: "Not authorized",
  reviewed: "Reviewed",
  inspected: "Inspected",
  question: "Asked of the company",
};

/** @type {Record<Matter["kind"], Mark["decision"][]>} Besides "question". */
export const DECISIONS = {
  correction: ["accepted", "rejected"],
  incident: ["deviation", "no_deviation"],
  change: ["authorized", "not_authorized"],
  caution: ["reviewed"],
  version: ["inspected"],
};

export const VERDICT_WORDS = { effective: "Effective", not_effective: "Not effective" };

const WENT_WRONG = { pass: "Passed", fail: "Failed", exception: "No result", incomplete: "Incomplete", missed: "Missed" };

/** @type {(examined: Examined) => boolean} */
export const isProven = ({ state, proven }) => proven !== null && state === "verified";

/**
 * Proven but for her pin. A conclusion names the key that it was reached under, so it outlasts a forgotten pin.
 * @type {(examined: Examined) => boolean}
 */
export const isIntact = ({ state, proven }) => proven !== null && (state === "verified" || state === "unpinned");

/** The last of each quarter. @param {Proven} proven */
export const signOffsOf = ({ signOffs }) => [...new Map(signOffs.map((it) => [it.period, it])).values()];

/** @type {(archive: string) => Work} */
export const newWork = (archive) => ({ tickmark_work: 1, archive, preparer: "", reviewer: "", controls: {} });

/** @type {(change: Proven["changes"][number]) => boolean} */
export const isOfKeys = ({ source, differences }) => source === null && differences.every((it) => it.kind === "key");

/** @type {(change: Proven["changes"][number]) => string} */
const kindsOf = ({ differences }) => [...new Set(differences.map((it) => KINDS[it.kind].toLowerCase()))].join(", ");

/** @type {WeakMap<Proven, Matter[]>} */
const known = new WeakMap();

/** @param {Proven} proven */
function derived({ items, incidents, corrections, changes, cautions, versions, zone, days }) {
  const byId = new Map(items.map((it) => [it.id, it]));
  const of = (/** @type {unknown[]} */ ...facts) => JSON.stringify(facts);
  /** @type {Matter[][]} */
  const kinds = [
    corrections.map((fact) => ({
      kind: "correction",
      id: `correction ${fact.id}`,
      title: `${fact.id}: ${fact.words}`,
      basis: of(fact.words, fact.reason, fact.approved, fact.items.length, fact.items[0], fact.items.at(-1)),
      fact,
    })),
    incidents.map((fact) => {
      const own = fact.items.flatMap((id) => byId.get(id) ?? []);
      const [first, last] = [own[0], own[own.length - 1]].map((it) => occurrenceName(it, zone));
      const runs = own.flatMap((it) => it.runs);
      return {
        kind: "incident",
        id: `incident ${fact.id}${fact.onlyIf ? ` if ${fact.onlyIf}` : ""}`,
        title: `${WENT_WRONG[fact.status]}: ${own.length > 1 ? `${counted(own.length, "occurrence")} from ${first.split(" to ")[0]} to ${last.split(" to ").at(-1)}` : first}`,
        basis: of(fact.status, fact.failure, own.length, fact.items.at(-1), runs.length, runs.at(-1), fact.deviations.length, fact.authentic, fact.followUps.map((it) => it.entry), fact.corrections),
        fact,
      };
    }),
    changes.map((fact) => ({
      kind: "change",
      id: `change ${fact.id}`,
      title: `${isOfKeys(fact) ? "The archive's keys" : (fact.source ?? "The control")} changed on ${localTime(fact.time, zone)}${isOfKeys(fact) ? "" : `: ${kindsOf(fact)}`}`,
      basis: of(fact.time, fact.differences, fact.authorization?.entry),
      fact,
    })),
    cautions.map((fact, at) => ({
      kind: "caution",
      id: `caution ${days.first}..${days.last} ${fact.kind} ${cautions.slice(0, at).filter((it) => it.kind === fact.kind).length}`,
      title: fact.detail.replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, (time) => localTime(time, zone)),
      // These all count 1, and a mark on a witness's silence must not pass for one on its refusal.
      basis: fact.kind === "unwitnessed" ? of(fact.detail) : of(fact.count, fact.items.at(-1), fact.entries.at(-1)),
      fact,
    })),
    versions.map((fact) => ({
      kind: "version",
      id: `version ${fact.source} ${fact.id}`,
      title: `${fact.source}: ${counted(fact.rules.length, "rule")}, in ${counted(fact.runs, "run")} from ${localDay(fact.first, zone)}`,
      basis: of(fact.authentic),
      fact,
    })),
  ];
  return kinds.flat();
}

/**
 * Corrections come first, as her decision on one may settle incidents.
 * @param {Examined} examined
 */
export function mattersOf({ proven }) {
  if (proven === null) return [];
  const matters = known.get(proven) ?? derived(proven);
  known.set(proven, matters);
  return matters;
}

/**
 * What is left of each incident under the corrections that she accepted.
 * @param {Proven} proven
 * @param {(id: string) => boolean} isAccepted
 * @returns {(incident: Proven["incidents"][number]) => {items: string[], proposed: string[]}}
 */
function leftUnder({ corrections }, isAccepted) {
  const [accepted, others] = [true, false].map((it) => new Set(corrections.filter(({ id }) => isAccepted(id) === it).flatMap((own) => own.items)));
  // An item is corrected by all its corrections together, or not at all.
  const isCorrected = (/** @type {string} */ id) => accepted.has(id) && !others.has(id);
  return ({ items, deviations, asCorrected, onlyIf }) => {
    const [stillWrong, stillProposed, proposed] = [asCorrected.items, asCorrected.deviations, deviations].map((it) => new Set(it));
    return {
      items: items.filter((id) => (isCorrected(id) ? stillWrong.has(id) : !onlyIf)),
      proposed: items.filter((id) => (isCorrected(id) ? stillProposed : proposed).has(id)),
    };
  };
}

/**
 * A line for the population, and one for each matter with her decision. A caution depends on what the reader brought,
 * so one that has gone takes nothing from a conclusion.
 * @param {Examined} examined
 * @param {Marked[]} matters
 */
function basisOf(examined, matters) {
  const { period, proven, findings } = examined;
  const sample = proven?.sample?.rows.filter((it) => it.authentic === "failed").map((it) => it.item) ?? [];
  const signed = proven?.signOffs.map((it) => [it.period, it.meaning, it.sealedAt]);
  const facts = proven && [proven.archive, proven.key, proven.days, proven.definition, proven.items.length, proven.runs, proven.provisional, sample, signed];
  const whole = [proven ? null : period, isIntact(examined), findings.length, facts, matters.filter((it) => it.kind !== "caution").length];
  return [whole, ...matters.map(({ id, basis, mark }) => [id, basis, mark?.decision, mark?.note])].map((it) => JSON.stringify(it));
}

/** @type {(act: Act, lines: string[]) => boolean} */
function covers({ basis }, lines) {
  const covered = new Set(basis.split("\n"));
  return lines.every((it) => covered.has(it));
}

/**
 * Why she cannot conclude that it is effective without a note.
 * @param {Examined} examined
 * @param {Marked[]} matters
 * @param {Marked[]} open
 * @param {number} hers
 */
function reservationsOf({ proven }, matters, open, hers) {
  const nouns = { correction: "correction", incident: "incident", change: "change", caution: "caution", version: "rule version" };
  const unauthorized = matters.filter((it) => it.mark?.decision === "not_authorized").length;
  const all = [
    ...Object.entries(nouns).map(([kind, noun]) => [open.filter((it) => it.kind === kind).length, `open ${noun}`]),
    [hers, "deviation"],
    [unauthorized, "unauthorized change"],
  ];
  const counts = /** @type {[number, string][]} */ (all).filter(([n]) => n > 0).map(([n, noun]) => counted(n, noun));
  const others = [
    proven?.items.length === 0 && "no occurrence to test",
    proven?.definition === null && "no registered schedule",
    !!proven && signOffsOf(proven).some((it) => it.meaning !== "effective") && "an owner's sign-off that is not plainly “Effective”",
  ];
  return [...counts, ...others.filter((it) => it !== false)];
}

/**
 * `deviating` has, for each incident, the ids that are proposed under her corrections, and those that count with her decision.
 * `lapsed` has the conclusion and the review that no longer hold. `basis` is for a new conclusion or review.
 * @param {Examined} examined
 * @param {Work} work
 */
export function standingOf(examined, work) {
  const { control, proven } = examined;
  const own = Object.hasOwn(work.controls, control) ? work.controls[control] : undefined;
  const seen = new Set(own?.seen);
  /** @type {Marked[]} */
  const matters = mattersOf(examined).map((it) => {
    const made = own?.marks[it.id] ?? null;
    const mark = made?.basis === it.basis && [...DECISIONS[it.kind], "question"].includes(made.decision) ? made : null;
    const isNew = !!own && !mark && (!!made || !seen.has(it.id));
    return { ...it, mark, lapsed: mark ? null : made, isNew, settled: null };
  });
  const decided = (/** @type {string} */ id) => matters.find((it) => it.id === `correction ${id}`)?.mark?.decision;
  const asHers = proven && leftUnder(proven, (id) => decided(id) === "accepted");
  const [sealed, corrected, hers] = [new Set(), new Set(), /** @type {Set<string>} */ (new Set())];
  /** @type {Map<string, {proposed: string[], counted: string[]}>} By the incident's matter. */
  const deviating = new Map();
  for (const matter of matters) {
    if (matter.kind !== "incident" || !asHers) continue;
    const { fact } = matter;
    const { items, proposed } = asHers(fact);
    if (items.length === 0 && !fact.onlyIf) matter.settled = `Settled by ${fact.corrections.join(", ")}, which you accepted`;
    if (items.length === 0 && fact.onlyIf) matter.settled = `Arises only if you accept ${fact.onlyIf}`;
    if (matter.settled) Object.assign(matter, { mark: null, lapsed: null, isNew: false });
    const decision = matter.mark?.decision;
    const counting = decision === "no_deviation" ? [] : decision === "deviation" && proposed.length === 0 ? items : proposed;
    deviating.set(matter.id, { proposed, counted: counting });
    for (const id of fact.deviations) sealed.add(id);
    for (const id of fact.asCorrected.deviations) corrected.add(id);
    for (const id of counting) hers.add(id);
  }
  const open = matters.filter((it) => !it.settled && (it.mark === null || it.mark.decision === "question"));
  const [lines, reservations] = [basisOf(examined, matters), reservationsOf(examined, matters, open, hers.size)];

  const last = [own, ...(own?.earlier ?? [])].find((it) => it?.conclusion && covers(it.conclusion, lines)) ?? own;
  const [made, reviewed] = [last?.conclusion ?? null, last?.review ?? null];
  // A file may have been edited, so the rule is applied again.
  const isAllowed = (/** @type {Conclusion} */ it) => it.verdict !== "effective" || (isIntact(examined) && (it.note.trim() !== "" || reservations.length === 0));
  const conclusion = made && covers(made, lines) && isAllowed(made) ? made : null;
  const reviewLines = [...lines, JSON.stringify(conclusion && [conclusion.verdict, conclusion.note, conclusion.by, conclusion.at])];
  const review = reviewed && covers(reviewed, reviewLines) && (conclusion || !reviewed.signed) ? reviewed : null;
  return {
    matters,
    open,
    deviations: { sealed: sealed.size, corrected: corrected.size, hers: hers.size },
    deviating,
    reservations,
    conclusion,
    review,
    lapsed: { conclusion: conclusion ? null : made, review: review ? null : reviewed },
    basis: { conclusion: lines.join("\n"), review: reviewLines.join("\n") },
  };
}
