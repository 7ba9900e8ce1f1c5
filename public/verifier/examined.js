// What her browser has proven of one control of an export, as plain data that a worker can send.

import { controlLog, pinnedHead } from "./anchor.js";
import { BundleObjects, Findings } from "./bundle-files.js";
import { compareListed, proveBundled, spelled } from "./bundled.js";
import { counted } from "./caution.js";
import { slotMinutes } from "./definition.js";
import { selectItems } from "./draw.js";
import { controlPart, readExport } from "./export.js";
import { logOf } from "./history.js";
import { itemDeviation } from "./item.js";
import { pinnedNames } from "./policy.js";
import { readFreeze } from "./population.js";
import { runsByRules, provenOf } from "./proven.js";
import { about, asDoubt, demand } from "./verdict.js";
import { BundleFiles } from "./zip.js";

/** @typedef {import("./bundle.js").Brought} Brought */
/** @typedef {import("./bundle-files.js").Finding} Finding */
/** @typedef {import("./item.js").Item} Item */
/** @typedef {import("./population.js").Population} Population */

/**
 * @typedef {object} Examined
 * @property {string} control
 * @property {string} period
 * @property {string | null} freeze
 * @property {import("./steps.js").State} state "unpinned": all holds, but she gave no key.
 * @property {Finding[]} findings
 * @property {Finding[]} unchecked
 * @property {string[]} checks What was checked and held, in an accountant's words.
 * @property {Proven | null} proven `null` unless the population's proof holds, under no wrong key or history.
 */

/**
 * @typedef {object} Proven
 * @property {string} archive
 * @property {string} company
 * @property {string} key The fingerprint of the archive's first key.
 * @property {string} catalogCheckpoint Its whole note.
 * @property {string} sealedBy
 * @property {boolean} provisional
 * @property {{first: string, last: string}} days
 * @property {string} zone
 * @property {import("./definition.js").Definition | null} definition The last that governs the period; `null` if unregistered.
 * @property {Item[]} items
 * @property {number} notYetDue
 * @property {number} runs How many the items have.
 * @property {import("./caution.js").Caution[]} cautions
 * @property {string[]} notes
 * @property {Incident[]} incidents
 * @property {Decision[]} corrections
 * @property {Change[]} changes
 * @property {Version[]} versions
 * @property {SignOffFact[]} signOffs
 * @property {Sample | null} sample
 */

/** @typedef {"verified" | "failed" | "unchecked" | "untested"} Authentic Of the files that the export holds. "untested": there is no run. */
/** @typedef {{name: string, result: "pass" | "fail" | "exception", isWarning: boolean, observed: Record<string, unknown>}} Result */

/**
 * Consecutive items that went wrong alike, as sealed. Every proposed deviation lies in exactly one.
 * @typedef {object} Incident
 * @property {string} id Its first item's.
 * @property {Item["status"]} status
 * @property {string} failure
 * @property {string[]} items
 * @property {string} start
 * @property {string} end
 * @property {string[]} deviations Its items that are proposed as sealed; none with `onlyIf`.
 * @property {{items: string[], deviations: string[]}} asCorrected Those that still go wrong, and are proposed, under all corrections.
 * @property {Result[]} checks Those that did not pass in its first item.
 * @property {Authentic} authentic
 * @property {({entry: number, sealedAt: string} & import("./definition.js").FollowUp)[]} followUps
 * @property {string[]} corrections The ids of those that touch it.
 * @property {string} [onlyIf] The correction that alone makes it go wrong.
 */

/**
 * A correction, with all its entries. The deviations are counted among its own items.
 * @typedef {Pick<import("./correction.js").Correction, "id" | "reason" | "proposed" | "approved">
 *   & {words: string, items: string[], deviationsAsSealed: number, deviationsAsCorrected: number}} Decision
 */

/**
 * `source` is `null` for a change of the definition or of the keys, which takes no authorization.
 * @typedef {{id: string, time: string, source: string | null, differences: import("./differences.js").Difference[], needsAuthorization: boolean,
 *   authorization: import("./changes.js").Changes["control"][number]["authorization"]}} Change
 */

/**
 * A rule set, by its digest. `first` and `last` are when it ran; `entry`, `runId` and `results` are of the run to inspect.
 * @typedef {{id: string, source: string, runs: number, first: string, last: string, entry: number, runId: string, authentic: Authentic,
 *   rules: import("./differences.js").Rule[], results: Result[]}} Version
 */

/**
 * `exceptions` are the signer's own words. `state` may be "weaker", for a one-time link, or "not_fresh". `detail` says why it is not verified.
 * @typedef {{period: string, name: string, capacity: string, meaning: import("./pack.js").Statement["meaning"], exceptions: string,
 *   sealedAt: string, standing: string, state: string, isUnconfirmed: boolean, detail: string}} SignOffFact
 */

/** @typedef {{seed: string, size: number, basis: "table" | "own", rows: {item: string, authentic: Authentic, deviation: string | null}[]}} Sample */

/** The table by frequency, from the most frequent down. Any shorter slot has 45. */
const TABLE_SIZES = new Map(Object.entries({ "per event": 25, daily: 25, weekdays: 25, weekly: 5, monthly: 2, quarterly: 2, "semi-annual": 1, annual: 1 }));

/**
 * Where the frequency changed within the period, the most frequent counts.
 * @param {Population} population
 */
function sizeByFrequency({ items, definitions }) {
  const governing = definitions.filter(({ index }) => items.some((it) => it.definition === index));
  return Math.max(0, ...governing.map(({ body }) => (slotMinutes(body) === null ? (TABLE_SIZES.get(body.frequency) ?? 0) : 45)));
}

/**
 * @param {Population} population
 * @param {import("./export.js").Part["sampling"]} sampling
 */
async function drawnItems(population, sampling) {
  const { items, period, freeze } = population;
  if (sampling === null || items.length === 0) return [];
  const size = Math.min(items.length, sampling.size === "by_frequency" ? sizeByFrequency(population) : sampling.size);
  return about("the draw cannot be repeated", () => selectItems({ period, freeze, method: "random", seed: sampling.seed, size, list: [], replaced: [] }, items));
}

/**
 * Checks all the evidence that an export must hold of a population.
 * @param {BundleObjects} objects
 * @param {Population} population
 * @param {Item[]} sampled
 */
async function checkEvidence(objects, population, sampled) {
  const { items, runs, followUps } = population;
  const wrong = items.filter((it, at) => itemDeviation(it) !== null || (it.status !== "pass" && it.failure !== items[at - 1]?.failure));
  const entries = new Set([...[...wrong, ...sampled].flatMap((it) => it.runs), ...runsByRules(population).map(([first]) => first.index)]);
  for (const run of runs.values()) if (entries.has(run.index)) await objects.checkRun(run);
  for (const followUp of followUps) await objects.checkFollowUp(followUp);
}

/**
 * @param {Proven} proven
 * @param {{brought: Brought, findings: Findings, entries: number, files: number, extended: import("./history.js").Held[]}} checked
 */
function checksOf({ items, sample, signOffs, definition }, { brought, findings, entries, files, extended }) {
  const holds = (/** @type {string[]} */ ...kinds) => ![...findings.failed, ...findings.unchecked].some((it) => kinds.includes(it.kind));
  const witnessed = items.filter((it) => it.witnessed).length;
  return [
    pinnedNames(brought).length > 0 && "The archive has the name that you gave.",
    brought.key !== null && "The archive is signed with the key that you gave, or one that it took over from or handed over to.",
    extended.some((it) => it.fingerprint === null) && holds("history") && "The archive has only grown since the checkpoint that you gave.",
    witnessed > 0 && `The signatures of your witnesses are valid, are of this very history, and confirm ${counted(witnessed, "item")}.`,
    `The control's log is whole: the signed checkpoint covers ${counted(entries, "entry")}, and none is left out.`,
    "Each run, follow-up, correction and authorization of the period is shown, and is what was sealed.",
    definition !== null && `The population of ${counted(items.length, "item")} follows from the sealed schedule and runs.`,
    "Changes were worked out from the sealed rule sets and definitions.",
    sample !== null && holds("sample") && `The sample of ${counted(sample.size, "item")} follows from its seed and the whole population.`,
    files > 0 && holds("object", "unexpected") && `The evidence in the export, ${counted(files, "file")}, is what was sealed.`,
    signOffs.length > 0 && holds("sign_off") && "Each sign-off was compared with the sealed log, and has a verdict of its own.",
  ].filter((it) => it !== false);
}

/**
 * @param {import("./export.js").Part} part
 * @param {{files: BundleFiles, findings: Findings}} bundle
 * @param {Brought} brought
 */
function provePopulation({ control, others, period, listed }, bundle, brought) {
  demand(listed !== undefined, "the export does not list it");
  if (listed.damaged !== null) return void bundle.findings.add("damaged", control, `the export holds no proof of it. The server says: ${listed.damaged}`);
  demand(listed.freeze !== null, "bundle.json gives it no freeze");
  demand(spelled(period) === spelled(brought.period ?? period), `the export is of ${period}, not of ${brought.period}`);
  const { head, catalogSize } = readFreeze(listed.freeze);
  // A checkpoint of one control's log says nothing of the others.
  const against = brought.against.filter((it) => !others.some((id) => logOf(it) === controlLog(id)));
  return proveBundled(bundle, `controls/${control}/proof.json`, { control, period, freeze: listed.freeze }, { ...brought, against }, async (log) => {
    demand(((await pinnedHead(log, catalogSize))?.size ?? 0) <= head.size, "its freeze leaves out entries that the catalog had pinned by then");
  });
}

/**
 * @param {import("./export.js").Part} part
 * @param {Brought} brought
 * @param {Findings} findings
 */
async function prove(part, brought, findings) {
  const [{ control, sampling, listed }, files] = [part, new BundleFiles(part.blob, new Map(part.files))];
  const held = await provePopulation(part, { files, findings }, brought);
  // Under another key, or after a rewrite, all that follows is a stranger's word.
  if (!held || findings.failed.some((it) => it.kind === "key" || it.kind === "history")) return undefined;
  const { population, log, extended } = held;

  const drawn = await findings.note("sample", control, () => drawnItems(population, sampling));
  if (drawn) compareListed(drawn, listed?.sample ?? [], control, findings);
  const objects = new BundleObjects(files, findings, `controls/${control}/evidence`);
  await checkEvidence(objects, population, drawn ?? []);
  for (const path of drawn ? files.unread : []) findings.add("unexpected", path, "it is no part of this control's evidence");

  const proven = provenOf(held, objects, sampling && drawn ? { ...sampling, drawn } : null, brought.key !== null);
  const { checkpoint: catalog, hashes } = log.catalog;
  return {
    proven,
    checks: checksOf(proven, { brought, findings, entries: population.leaves.length, files: objects.count, extended }),
    history: { catalog, hashes, frozenAt: readFreeze(population.freeze).catalogSize, fingerprint: proven.key, checkpoint: log.checkpoint, extended },
    period: population.period,
  };
}

/**
 * A control of which nothing is proven.
 * @param {string} control
 * @param {string} period
 * @param {unknown} error
 * @param {Finding["kind"]} kind
 * @returns {Examined}
 */
export function notProven(control, period, error, kind = "population") {
  const { state, message } = asDoubt(error);
  const none = { control, period, freeze: null, state, findings: [], unchecked: [], checks: [], proven: null };
  return { ...none, [state === "failed" ? "findings" : "unchecked"]: [{ kind, subject: control, detail: message }] };
}

/**
 * It never throws. `history` is for the comparison with the other controls.
 * @param {import("./export.js").Part} part
 * @param {Brought} brought
 * @returns {Promise<{examined: Examined, history?: import("./export.js").History}>}
 */
export async function examinePart(part, brought) {
  const findings = new Findings();
  const found = await findings.note("population", `controls/${part.control}/proof.json`, () => prove(part, brought, findings));
  const { failed, unchecked } = findings;
  const state = failed.length > 0 ? "failed" : unchecked.length > 0 || !found ? "unchecked" : brought.key === null ? "unpinned" : "verified";
  const named = { control: part.control, period: found?.period ?? part.period, freeze: part.listed?.freeze ?? null };
  return { examined: { ...named, state, findings: failed, unchecked, checks: found?.checks ?? [], proven: found?.proven ?? null }, history: found?.history };
}

/**
 * One control on its own. It never throws.
 * @param {Blob} zip
 * @param {string} control
 * @param {Brought} brought
 */
export function examineControl(zip, control, brought) {
  return readExport(zip).then(
    async (opened) => (await examinePart(controlPart(opened, control), brought)).examined,
    (error) => notProven(control, brought.period ?? "", error),
  );
}
