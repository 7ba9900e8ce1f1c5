// Her work as a file. Anyone may have edited one, so it is read as strictly as any other input.

import { aCount, aFlag, aText, aTime, anId, anyObject, hasMembers, listOf, matching, objectOf, oneOf, optional, orNull, readJson } from "../verifier/shape.js";
import { Doubt, asDoubt, demand } from "../verifier/verdict.js";
import { DECISIONS, DECISION_WORDS } from "./work.js";

/** @typedef {import("./work.js").Work} Work */

/** Far more than a year of a thousand controls, and little enough to parse. */
const MAX_BYTES = 100e6;

const ACT = { note: aText, basis: aText, by: matching(/\S/), at: aTime };
const aMark = objectOf({ decision: oneOf(.../** @type {import("./work.js").Mark["decision"][]} */ (Object.keys(DECISION_WORDS))), ...ACT });
const CONCLUDED = {
  period: aText,
  freeze: orNull(aText),
  conclusion: orNull(objectOf({ verdict: oneOf("effective", "not_effective"), ...ACT })),
  review: orNull(objectOf({ signed: aFlag, ...ACT })),
};

/** @type {<T>(read: (name: string, value: unknown, where: string) => T) => import("../verifier/shape.js").Shape<Record<string, T>>} */
const byName = (read) => (value, where) =>
  Object.fromEntries(Object.entries(anyObject(value, where)).map(([name, it]) => [name, read(name, it, `${where}[${name}]`)]));

const someMarks = byName((id, value, where) => {
  const [mark, kind] = [aMark(value, where), Object.entries(DECISIONS).find(([name]) => id.startsWith(`${name} `))];
  demand(!!kind && [...kind[1], "question"].includes(mark.decision), `${where} has a decision that does not fit it`);
  return mark;
});
/** @type {<T>(shape: import("../verifier/shape.js").Shape<T>) => import("../verifier/shape.js").Shape<T[]>} */
const anyOf = (shape) => (value, where) => listOf(shape)(value ?? [], where);
const aControl = objectOf({ ...CONCLUDED, marks: someMarks, earlier: anyOf(objectOf(CONCLUDED)), seen: anyOf(aText) });
const aSize = (/** @type {unknown} */ it, /** @type {string} */ where) => (it === "by_frequency" ? it : Number(matching(/^[1-9]\d{0,8}$/)(String(aCount(it, where)), where)));

const aWork = objectOf({
  archive: aText,
  preparer: aText,
  reviewer: aText,
  sampling: optional(objectOf({ period: aText, seed: aText, size: aSize, controls: listOf(anId) })),
  controls: byName((id, value, where) => anId(id, where) && aControl(value, where)),
});

/** @type {(reason: string) => never} */
const refuse = (reason) => {
  throw new Doubt("unchecked", reason);
};

/**
 * Throws a `Doubt` that names the cause and the next step.
 * @param {string} text
 * @param {string} archive That of the evidence on the page.
 * @returns {Work}
 */
export function readWork(text, archive) {
  if (text.startsWith("PK")) refuse("it is a ZIP or a workbook; choose the .json file that Save work wrote");
  if (text.includes("\0")) refuse("it is not UTF-8 text; choose the file as Save work wrote it");
  if (!text.includes('"tickmark_work"')) refuse("it is no saved work; choose the .json file that Save work wrote");
  let [format, work] = /** @type {[unknown, Work | null]} */ ([null, null]);
  try {
    readJson(text, (value, where) => {
      format = hasMembers(value) ? value.tickmark_work : null;
      if (format === 1) work = /** @type {Work} */ ({ tickmark_work: 1, ...aWork(value, where) });
    }, "the file");
  } catch (error) {
    refuse(`${asDoubt(error).message}; it was cut short or edited, so ask for another copy`);
  }
  if (work === null) refuse(typeof format === "number" && format > 1 ? "a newer release saved it; open it with that one" : "it is no saved work of Tickmark's");
  if (work.archive !== archive && archive === "") refuse("nothing on this page is proven, so its archive is unknown; see to the verdict first");
  if (work.archive !== archive) refuse(`it is work on another archive, ${work.archive}, and this is ${archive}; open it over that company's evidence`);
  return work;
}

/** @type {(file: Blob, archive: string) => Promise<Work>} */
export const readWorkFile = async (file, archive) =>
  file.size > MAX_BYTES ? refuse("it is too large to be saved work; choose the .json file that Save work wrote") : readWork(await file.text(), archive);

/** @type {(work: Work) => string} */
export const workText = (work) => `${JSON.stringify(work, null, 1)}\n`;

/** @type {<T extends {at: string}>(ours: T | null | undefined, theirs: T | null | undefined) => T | null} */
const later = (ours, theirs) => (ours && (!theirs || ours.at > theirs.at) ? ours : (theirs ?? null));

/**
 * Both together, as when colleagues share out the controls. Where both have marked one thing, the later mark stands.
 * @param {Work} ours
 * @param {Work} theirs
 * @returns {Work}
 */
export function mergedWork(ours, theirs) {
  const controls = { ...ours.controls };
  for (const [id, their] of Object.entries(theirs.controls)) {
    const [own, marks] = [controls[id] ?? their, { ...controls[id]?.marks }];
    for (const [matter, mark] of Object.entries(their.marks)) marks[matter] = later(marks[matter], mark) ?? mark;
    /** @type {Map<string, import("./work.js").Concluded>} */
    const periods = new Map();
    for (const { period, freeze, conclusion, review } of [own, their].flatMap((it) => [it, ...(it.earlier ?? [])])) {
      const held = periods.get(period);
      periods.set(period, { period, freeze, conclusion: later(held?.conclusion, conclusion), review: later(held?.review, review) });
    }
    controls[id] = { ...their, ...periods.get(their.period), marks, earlier: [...periods.values()].filter((it) => it.period !== their.period) };
  }
  const [preparer, reviewer] = [theirs.preparer || ours.preparer, theirs.reviewer || ours.reviewer];
  return { ...ours, preparer, reviewer, sampling: theirs.sampling ?? ours.sampling, controls };
}
