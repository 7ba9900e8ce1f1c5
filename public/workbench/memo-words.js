// The completeness and accuracy memo. Each list in it is bounded, so that it has two pages for any number of controls.

import { counted, isUnconfirmed } from "../verifier/caution.js";
import { groupBy } from "../verifier/groups.js";
import { doubtWords, isWholeInDoubt, subjectOf } from "./filing.js";
import { witnessedTally } from "./item.js";
import { pinnedWords, quorumWords } from "./pinned.js";
import { number, utc } from "./text.js";
import { isIntact } from "./work.js";

/** @typedef {import("./filing.js").Filing} Filing */
/** @typedef {import("../verifier/examined.js").Proven & {control: string}} Proven */
/** @typedef {[label: string, words: string, tone?: "bad" | "warn"]} Line */

/** In characters: a list of names, and one finding. */
const [LIST_ROOM, WORDS_ROOM] = [90, 180];

/** Each kind of caution's label, what it counts, and what it leaves open. @type {Record<string, string[]>} */
const CAUTIONS = {
  unpinned: ["No outside cover", "item", "resting on the company's key alone"],
  defined_late: ["Defined late", "occurrence", "governed or exempted by a definition that was sealed afterwards"],
  rules_changed: ["Rules changed", "change", "of checks or thresholds"],
  other_environment: ["Other environments", "run", "from outside production, not counted"],
  sealed_since: ["Sealed since", "entry", "about the period sealed after the freeze, not counted"],
  sealed_late: ["Sealed late", "item", "sealed after the grace or witnessed late, with times on the company's word"],
  corrected: ["Corrected", "item", "with a correction, for the auditor to accept or reject"],
};

/** @type {(words: string, room?: number) => string} */
const brief = (words, room = WORDS_ROOM) => (words.length > room ? `${words.slice(0, room - 1)}…` : words).replace(/\s+/g, " ");

/** As many as fit, and the number of the others. @param {string[]} all */
function some(all) {
  const names = [...new Set(all)];
  let used = 0;
  const shown = names.filter((it, at) => (used += it.length + 2) <= LIST_ROOM || at === 0).map((it) => brief(it, LIST_ROOM));
  return `${shown.join(", ")}${shown.length < names.length ? ` and ${number(names.length - shown.length)} more` : ""}`;
}

/** @type {<T>(all: T[], count: (it: T) => number) => number} */
const sum = (all, count) => all.reduce((total, it) => total + count(it), 0);

/** @type {(holds: unknown, ...line: Line) => Line[]} */
const lineIf = (holds, ...line) => (holds ? [line] : []);

/** @type {(controls: {control: string}[]) => string} */
const which = (controls) => `${counted(controls.length, "control")} (${some(controls.map((it) => it.control))})`;

/** How far the controls are proven. The lead sheet opens with the same. @type {(filing: Filing) => Line[]} */
export function resultLines(filing) {
  const { examined, whole } = filing;
  const [verified, unpinned, failed, unchecked] = ["verified", "unpinned", "failed", "unchecked"].map((state) => examined.filter((it) => it.state === state));
  const first = (/** @type {Filing["whole"]["findings"]} */ all) => `${brief(all.map(doubtWords)[0] ?? "")}${all.length > 1 ? ` (and ${number(all.length - 1)} more)` : ""}`;
  const share = `${number(verified.length)} of ${counted(examined.length, "control")}`;
  const items = counted(sum(verified, (it) => it.proven?.items.length ?? 0), "item");
  const cautions = sum(verified, (it) => it.proven?.cautions.length ?? 0);
  const beside = cautions > 0 ? ` This stands beside ${counted(cautions, "caution")}.` : "";
  const proven = `For ${share}, with ${items}, the population is complete as sealed, and the evidence examined is unchanged since its sealing.${beside}`;
  const isSound = verified.length > 0 && !isWholeInDoubt(filing);
  return [
    ...lineIf(whole.findings.length, "Do not rely on the whole", first(whole.findings), "bad"),
    ...lineIf(whole.unchecked.length, "The whole is not checked", first(whole.unchecked), "bad"),
    isSound ? ["Proven", proven] : verified.length > 0 ? ["Proven only one by one", proven, "warn"] : ["Not proven", `${share}: nothing here is proven.`, "bad"],
    ...lineIf(failed.length, "Verification failed", `${which(failed)}. Do not rely on their evidence.`, "bad"),
    ...lineIf(unchecked.length, "Could not be checked", `${which(unchecked)}. This says nothing for or against them.`, "bad"),
    ...lineIf(unpinned.length, "Key not pinned", `${which(unpinned)} agree with a key that only the company vouches for. Anyone can sign with a key of their own.`, "warn"),
  ];
}

/** @type {(filing: Filing, held: Proven[]) => Line[]} */
function originLines({ brought }, held) {
  const span = (/** @type {string[]} */ all) => [...new Set([all.toSorted()[0], all.toSorted()[all.length - 1]])].join(" to ");
  const [sources, provisional] = [new Set(held.flatMap((it) => it.versions.map(({ source }) => source))), held.filter((it) => it.provisional)];
  return [
    ["System", `The company's data-quality engines sent each run to Tickmark, which sealed it in the signed archive ${some(held.map((it) => it.archive))}. The company runs both.`],
    ["Period", `${span(held.flatMap(({ days }) => [days.first, days.last]))}, in ${some(held.map((it) => it.zone))}; as sealed by ${span(held.map((it) => utc(it.sealedBy)))}.`],
    ["Contents", `${counted(sum(held, (it) => it.items.length), "item")} and ${counted(sum(held, (it) => it.runs), "run")} of ${counted(held.length, "control")}${sources.size > 0 ? `, from ${counted(sources.size, "source")}: ${some([...sources])}` : ""}.`],
    ...lineIf(provisional.length, "Provisional", `For ${which(provisional)}, the period or its grace had not ended.`, "warn"),
    brought.controls?.length ? ["List of controls", "Compared with the auditor's own list."] : ["List of controls", "The company's word: it was not compared with a list of the auditor's.", "warn"],
  ];
}

/** @param {Proven["signOffs"]} signOffs */
function signOffsLine(signOffs) {
  /** @type {[Proven["signOffs"], string][]} */
  const limits = [
    [signOffs.filter((it) => it.state !== "verified" && it.state !== "not_fresh"), "only the company says who signed"],
    [signOffs.filter((it) => it.state === "not_fresh"), "the provider answered for an open session, with no fresh sign-in"],
    [signOffs.filter((it) => it.isUnconfirmed), "only the company says that the signer's address is that account's"],
  ];
  const said = limits.filter(([those]) => those.length > 0).map(([those, limit]) => `; for ${number(those.length)}, ${limit}`);
  return `${number(signOffs.length)} sealed${said.join("") || ", each with its signer verified"}.`;
}

/** @type {(filing: Filing, held: Proven[]) => Line[]} */
function checkedLines({ version, brought }, held) {
  const [sampled, signOffs] = [held.filter((it) => it.sample), held.flatMap((it) => it.signOffs)];
  const [incidents, versions] = [sum(held, (it) => it.incidents.filter(({ authentic }) => authentic === "verified").length), sum(held, (it) => it.versions.length)];
  const seeds = some(sampled.map((it) => `“${it.sample?.seed}”`));
  return [
    ["Verifier", `Tickmark ${version}, in the auditor's browser, which also wrote this memo. What follows holds for ${counted(held.length, "control")}; each control's sheet has its own checks.`],
    ...lineIf(brought.key === null, "Under no pinned key", "So these checks show only that the archive agrees with itself.", "warn"),
    ["Completeness", "Every entry of each control's log adds up to its signed checkpoint, so none is left out. The verifier worked out each occurrence from the sealed schedule, and marked those with no run."],
    ["Accuracy", `Each run's summary, follow-up, correction and authorization in the period is what was sealed. So are the original files of one run for each of ${counted(versions, "rule version")}, and, in ${counted(incidents, "incident")} with runs, of the first item and each proposed deviation. Other runs' files were not examined, unless sampled.`],
    ["Changes", `${counted(sum(held, (it) => it.changes.length), "change")}, worked out from the sealed rule sets and definitions.`],
    ...lineIf(sampled.length, "Samples", `${counted(sum(sampled, (it) => it.sample?.rows.length ?? 0), "item")} of ${counted(sampled.length, "control")}, drawn again with the seed ${seeds}; their files are what was sealed.`),
    ["Sign-offs", signOffs.length > 0 ? signOffsLine(signOffs) : "None is sealed."],
  ];
}

/** @type {(filing: Filing, held: Proven[]) => Line[]} */
function witnessLines({ brought }, held) {
  const [{ witnesses }, { archives }, seen] = [brought, pinnedWords(brought), witnessedTally(held.flatMap((it) => it.items))];
  const name = lineIf(archives, "Name that was pinned", brief(archives, LIST_ROOM));
  if (!witnesses) return name;
  const needed = `The auditor relies on ${brief(quorumWords(witnesses), LIST_ROOM)}.`;
  if (!seen) return [...name, ["Witnesses", `${needed} They confirm no item.`, "warn"]];
  const meaning = "A witness is an outside server that dates the archive by its own clock, and signs only one history of it. So these items have not changed since each was witnessed; the workbook gives those times.";
  return [...name, ["Witnesses", `${needed} ${seen.share} existed by ${seen.at}, witnessed by ${some(seen.by)}. ${meaning}`]];
}

/** @type {(filing: Filing, held: Proven[]) => Line[]} */
function anchorLines(filing, held) {
  const { brought } = filing;
  const isWitnessed = !!brought.witnesses && held.length > 0 && !held.some((it) => it.cautions.some(isUnconfirmed));
  const unseen = `None was given, so a rewrite ${brought.witnesses ? "of what the witnesses have not confirmed" : "by whoever holds the company's keys"} would not show.`;
  // One that her browser merely saw earlier came from the same portal.
  const pasted = brought.held?.flatMap((it) => (it.fingerprint === null ? [it.checkpoint] : [])) ?? [];
  const [{ key }, against] = [brought, [...new Set([...brought.against, ...pasted].map((it) => it.note))]];
  const notes = [...new Set(held.map((it) => it.catalogCheckpoint))].map((it) => it.split("\n")).sort((a, b) => Number(b[1]) - Number(a[1]));
  const named = (/** @type {string[]} */ [origin = "", size, root]) => `${brief(origin, LIST_ROOM)}, at ${counted(Number(size), "entry")}, root ${root}`;
  const more = (/** @type {unknown[]} */ all, /** @type {string} */ noun) => (all.length > 1 ? ` (and ${counted(all.length - 1, noun)})` : "");
  return [
    key === null ? ["Auditor's key", "None was given, so nothing shows that the archive is the company's.", "warn"] : ["Auditor's key", key],
    ...lineIf(held.length, "Archive's first key", some(held.map((it) => it.key))),
    ...witnessLines(filing, held),
    ...lineIf(against.length, "Auditor's checkpoint", named(against[0]?.split("\n") ?? []) + more(against, "other")),
    ...lineIf(against.length === 0 && !isWitnessed, "Auditor's checkpoint", unseen, "warn"),
    ...lineIf(notes.length, "Archive's checkpoint", notes.map(named)[0] + more(notes, "earlier one")),
  ];
}

/** @type {(filing: Filing, held: Proven[]) => Line[]} */
function cautionLines({ whole }, held) {
  const kinds = groupBy(held.flatMap(({ control, cautions }) => cautions.map((it) => ({ ...it, control }))), (it) => (it.kind === "unwitnessed" && it.detail.includes(" refused ") ? "refused" : it.kind));
  const all = [...kinds].map(([kind, own]) => {
    const [controls, known] = [[...new Map(own.map((it) => [it.control, it])).values()], CAUTIONS[kind]];
    const what = known ? `${counted(sum(own, (it) => it.count), known[1])} ${known[2]}.` : brief(own[0].detail);
    const words = kind === "archive_name" ? what : `${what} In ${which(controls)}.`;
    return /** @type {Line} */ (kind === "refused" ? ["A witness refused", words, "bad"] : [known?.[0] ?? "Caution", words]);
  });
  all.push(...lineIf(whole.cautions.length, "The export", brief(whole.cautions.map((it) => it.detail).join(" "))));
  return all.length > 0 ? all : [["None", held.length > 0 ? "The proofs that hold have no caution." : "No proof holds, so none could be worked out."]];
}

/** @type {Line[]} */
const RESTING = [
  ["Before sealing", "That each engine ran the stated checks on the real, whole data, and that each result was sent as it came. Sealing cannot show a check that was rerun until it passed; reperforming tests that."],
  ["The registry", "That the controls, their schedules and their rules are the right ones for the risks, and that no control is missing."],
  ["People's words", "That follow-ups, corrections and authorizations are true. The proof shows only that they have not changed."],
  ["Keys and clocks", "Custody of the signing keys, and the time of sealing, for all that no outside checkpoint or witness covers. The storage's locks and the general IT controls were not tested."],
];

/** @type {Line} */
const UNSEEN = ["What no witness sees", "A witness sees no evidence, so it does not establish that a run took place, that its result is true, or that every run was sent. Its independence and its clock were not tested."];

/** @param {Filing} filing */
export function memoOf(filing) {
  const held = filing.examined.flatMap((it) => (it.proven && isIntact(it) ? [{ ...it.proven, control: it.control }] : []));
  const { preparer, reviewer } = filing.work;
  /** @type {[string, Line[]][]} */
  const sections = [
    ["1. Result", resultLines(filing)],
    ["2. Where the data came from", held.length > 0 ? originLines(filing, held) : [["Not known", "No control's proof holds."]]],
    ["3. What the verifier checked", held.length > 0 ? checkedLines(filing, held) : [["Nothing held", "Each control's sheet says why."]]],
    [`4. Against which key and ${filing.brought.witnesses ? "witnesses" : "checkpoint"}`, anchorLines(filing, held)],
    ["5. Cautions", cautionLines(filing, held)],
    ["6. What still rests on the company", filing.brought.witnesses ? [...RESTING, UNSEEN] : RESTING],
  ];
  return {
    title: "Completeness and accuracy memo",
    subject: brief(subjectOf(filing)),
    purpose: `Whether information that the company produced is complete and accurate enough to use as audit evidence (PCAOB AS 1105.10). It does not say whether the controls operated. Written ${utc(filing.madeAt)}.`,
    sections,
    /** She signs it herself: a name in her work file signs nothing. */
    signers: [["Preparer", brief(preparer, LIST_ROOM)], ["Reviewer", brief(reviewer, LIST_ROOM)]],
  };
}
