// A sample's workbook, from its proven rows and her ticks.

import { counted } from "../verifier/caution.js";
import { changesOf } from "../verifier/changes.js";
import { isSeededDraw } from "../verifier/draw.js";
import { signerCapacity } from "../verifier/sign-off.js";
import { CORRECTION_COLUMNS, correctionRows } from "./corrections.js";
import { itemZone, worstSince } from "./item.js";
import { pinnedWords } from "./pinned.js";
import { ITEM_COLUMNS, authenticCell, authorizationWords, definitionFacts, differenceWords, followUpWords, inZone } from "./sheet-cells.js";
import { itemCells, occurrenceCell, signOffMeaning, signerCell, statusTally, witnessedColumns } from "./sheet-cells.js";
import { INPUT, Layout, bad, lines, listSheets, timeCell, warn } from "./sheets.js";
import { number, tally } from "./text.js";
import { evaluateWorksheet } from "./worksheet-evaluation.js";
import { METHOD_WORDS, adoptedRuns, hasDifferingVerdict, notCounted, percentText, periodWithDays } from "./worksheet-parts.js";
import { writeXlsx } from "./xlsx.js";

/** @typedef {import("../verifier/worksheet.js").WorksheetRow} WorksheetRow */
/** @typedef {WorksheetRow["population"]} Population */
/** @typedef {import("./xlsx.js").Cell} Cell */

/**
 * What the page that checked the sample knows besides its rows.
 * @typedef {object} Checked
 * @property {import("../verifier/steps.js").State} state
 * @property {string[]} doubts Why it is not verified.
 * @property {boolean} isPinned
 * @property {boolean} isConclusive Whether an evaluation has anything to stand on.
 * @property {import("../verifier/caution.js").Caveats} caveats
 * @property {[string, string][]} anchors The keys and checkpoints, labelled.
 * @property {string[]} told The server's warnings, which no browser can check.
 * @property {(import("../verifier/pack.js").Signed & {state: string})[]} signOffs
 */

const STATE_CELLS = {
  verified: "Verified in the auditor's browser: the population is complete, the sample follows from it, and its records are what the company sealed.",
  unpinned: warn("Key not pinned: only the company's portal vouches for the key that signed all this. Pin the key, and write the workbook again."),
  unchecked: warn("Could not be checked. Nothing in this workbook is proven."),
  failed: bad("Verification failed. Do not rely on this sample."),
};

/** @type {(superseded: string[], seeds: string[]) => string[]} */
const standingWords = (superseded, seeds) => [
  ...superseded.map((newer) => `This sample is superseded by ${newer}. Conclude on that one.`),
  ...seeds.map((seed) => `Your team had used this seed before. The company could have known which items “${seed}” picks.`),
];

/**
 * @param {import("../verifier/bundle.js").BundleReport} report
 * @param {import("../verifier/bundle.js").Brought} brought
 * @returns {Checked}
 */
export function checkedBundle({ findings: { failed, unchecked }, log, caveats, signOffs, standing }, brought) {
  const [{ key, against }, { archives, witnesses }] = [brought, pinnedWords(brought)];
  const given = Object.entries({ "Name that you gave": archives, "Witnesses that you gave": witnesses }).filter(([, words]) => words);
  return {
    state: failed.length > 0 ? "failed" : unchecked.length > 0 ? "unchecked" : "verified",
    doubts: [...failed, ...unchecked].map((it) => `${it.subject}: ${it.detail}`),
    isPinned: key !== null,
    isConclusive: unchecked.length === 0 && failed.every((it) => it.kind === "object"),
    caveats,
    anchors: [
      ["Key that you gave", key ?? "None"],
      ...given,
      ["Archive's first key", log?.catalog.keys[0].logs.fingerprint ?? ""],
      ["Checkpoint that you gave", against.map((it) => it.note).join("\n") || "None"],
      ["Log's checkpoint", log?.checkpoint.note ?? ""],
      ["Catalog's checkpoint", log?.catalog.checkpoint.note ?? ""],
    ],
    told: standingWords(standing?.superseded_by ?? [], standing?.reused_seeds ?? []),
    signOffs,
  };
}

/** @type {(population: Population) => string} */
const zoneOf = (population) => itemZone(population, population.items[0]).name;

/**
 * @param {import("../verifier/draw.js").Sample} sample
 * @param {WorksheetRow[]} rows
 * @param {(row: WorksheetRow) => boolean} isTicked
 * @param {Checked} checked
 * @param {Population[]} populations
 */
function summarySheet(sample, rows, isTicked, checked, populations) {
  const sheet = new Layout("Summary", [24, 110], `Test of ${sample.control_id}, ${sample.draws.map((it) => it.period).join(" and ")}`);
  const [zone, { conclusions, notes }] = [zoneOf(populations[0]), evaluateWorksheet(sample, rows, isTicked)];
  const each = (/** @type {string} */ label, /** @type {Cell[]} */ cells) => sheet.facts(cells.map((cell) => [label, cell]));
  const share = (/** @type {typeof isTicked} */ holds) => `${number(rows.filter(holds).length)} of ${counted(rows.length, "sampled item")}`;
  sheet.note(`Written by the auditor's browser from what it checked and from the ticks on the worksheet. To change the count, tick there and write it again. Times are in ${zone}.`);
  sheet.heading("Proof");
  each("Verdict", [STATE_CELLS[checked.state]]);
  each("Why", checked.doubts);
  each("Caution", checked.caveats.cautions.map((it) => warn(inZone(it.detail, zone))));
  each("Note", checked.caveats.notes.map((it) => inZone(it, zone)));
  each("Not checked by your browser", [...checked.told.map(warn), "Only the company's server can tell whether a later sample follows this one, or a seed was reused. The storage's locks were not tested."]);

  sheet.heading("Evaluation");
  sheet.facts([["Proposed deviations", share((row) => row.deviation !== null)], ["Counted as deviations", share(isTicked)]]);
  each("Conclusion", checked.isConclusive ? conclusions : [warn("No conclusion follows from a sample that is not proven.")]);
  each("Warning", notes.map(warn));
  sheet.facts([["Prepared by, date", INPUT], ["Reviewed by, date", INPUT]]);

  // The owner or the frequency can change in the period.
  const governing = new Map(populations.flatMap((it) => it.definitions.filter(({ index }) => it.items.some((item) => item.definition === index))).map((it) => [it.index, it.body]));
  for (const definition of governing.values()) {
    sheet.heading(governing.size > 1 ? `Control, from ${definition.effective_from}` : "Control");
    sheet.facts(definitionFacts(definition));
  }
  for (const [at, draw] of sample.draws.entries()) {
    const population = populations[at];
    sheet.heading(`Population and draw, ${periodWithDays(population)}`);
    sheet.facts([
      ["Items", `${counted(population.items.length, "item")}${notCounted(population)}.${adoptedRuns(population)}`],
      ["By status", statusTally(population.items)],
      ["Not yet due", population.not_yet_due || null],
      ["As of", timeCell(population.sealed_by, zoneOf(population))],
      ["Provisional", population.provisional ? warn("Yes: the period and its grace had not ended then") : null],
      ["Conflicts", population.conflicts.length > 0 ? warn(`${counted(population.conflicts.length, "run")} also sealed with other results`) : null],
      ["Method", METHOD_WORDS[draw.method]],
      ["Seed", isSeededDraw(draw) ? draw.seed : null],
      ["Order", isSeededDraw(draw) ? "Ascending SHA-256 of the seed, a line feed and the item's reference" : null],
      ["Size", rows.filter((row) => row.draw === at && !row.isReplaced).length],
      ["Freeze", draw.freeze],
    ]);
    each("Replaced", draw.replaced.map((it) => `${it.item}: ${it.reason}`));
  }
  const [confidence, tolerable, expected] = Object.values(sample.objective).map(percentText);
  sheet.heading("Plan (not sealed: see that it is yours)");
  sheet.facts([
    ["Sample", sample.id],
    ["Follows the sample", sample.follows],
    ["Objective", `Confidence ${confidence}, tolerable rate ${tolerable}, expected rate ${expected}`],
    ["Size from", sample.size_basis],
    ["Drawn by", sample.drawn_by],
    ["Drawn at", timeCell(sample.drawn_at, zone)],
    ["Engagement", sample.engagement],
  ]);
  sheet.heading("Keys and checkpoints");
  sheet.facts(checked.anchors.map(([label, value]) => [label, value.trim()]));
  return sheet;
}

/** @type {(population: Population, item: WorksheetRow["item"]) => string[]} */
const remarksOn = (population, item) => [
  ...(item.runs.some((entry) => population.conflicts.includes(entry)) ? ["also sealed with other results"] : []),
  ...(worstSince(population, item) ? ["a run sealed after the freeze did not pass"] : []),
];

/** @type {(row: WorksheetRow, at: number, isTicked: boolean, isPinned: boolean, seen: ReturnType<typeof witnessedColumns>) => Cell[]} */
function sampleRow(row, at, isTicked, isPinned, seen) {
  const { item, population } = row;
  const remarks = [...remarksOn(population, item), row.isReplaced && "replaced, and still counts", hasDifferingVerdict(row) && "a verdict differs when recomputed"];
  const cells = itemCells(item, zoneOf(population), row.deviation, remarks.flatMap((it) => it || []));
  return [at + 1, ...cells, ...seen.cells(item, zoneOf(population)), authenticCell(row.authentic, isPinned), isTicked ? bad("Deviation") : "No deviation", INPUT, INPUT];
}

/**
 * The sampled items' runs, and then the period's runs that are in no item.
 * @param {WorksheetRow[]} rows
 * @param {Population[]} populations
 */
function runRows(rows, populations) {
  /** @type {(population: Population, place: Cell) => (entry: number) => Cell[][]} */
  const rowOf = (population, place) => (entry) => {
    const [run, zone] = [population.runs.get(entry), zoneOf(population)];
    if (!run) return [];
    const { source, engine, engine_version, run_id, time, counts } = run.body;
    return [[place, entry, source, [engine, engine_version].join(" ").trim(), run_id, timeCell(time, zone), timeCell(run.sealedAt, zone), tally(counts)]];
  };
  const apart = populations.flatMap((it) =>
    Object.entries({ "In no occurrence": it.unscheduled, "Outside production": it.not_production, "After the freeze": it.sealed_later }).flatMap(([place, entries]) => entries.flatMap(rowOf(it, place))),
  );
  return [...rows.flatMap(({ item, population }) => item.runs.flatMap(rowOf(population, occurrenceCell(item, zoneOf(population))))), ...apart];
}

/** @type {(population: Population) => Cell[][]} */
function changeRows(population) {
  const [{ control, sources, notes }, zone] = [changesOf(population), zoneOf(population)];
  const all = [{ source: "The control", changes: control }, ...sources].flatMap(({ source, changes }) =>
    changes.flatMap((it) => it.differences.map((difference) => [timeCell(it.time, zone), source, differenceWords(difference), it.needs_authorization || it.authorization ? authorizationWords(it.authorization, zone) : "Not needed"])),
  );
  return [...all, ...notes.map((note) => [null, "Note", `${population.period}: ${note}`, null])];
}

/**
 * @param {import("../verifier/draw.js").Sample} sample
 * @param {WorksheetRow[]} rows Those that count.
 * @param {(row: WorksheetRow) => boolean} isTicked
 * @param {Checked} checked
 */
export function sampleWorkbook(sample, rows, isTicked, checked) {
  const populations = [...new Set(rows.map((row) => row.population))];
  const [zone, numbers] = [zoneOf(populations[0]), new Map(rows.map((row, at) => [row.item.id, at + 1]))];
  const seen = witnessedColumns(populations.flatMap((it) => it.items));
  const listing = populations.flatMap((it) =>
    it.items.map((item) => () => [...itemCells(item, zoneOf(it), undefined, remarksOn(it, item)), numbers.get(item.id) ?? null, item.id, ...seen.cells(item, zoneOf(it))]),
  );
  const answers = populations.flatMap((it) => {
    const wanted = new Set(rows.flatMap((row) => (row.population === it ? row.item.follow_ups : [])));
    return it.followUps.filter(({ index }) => wanted.has(index));
  });
  const signOffs = checked.signOffs.map(({ statement, standing, sealedAt, ...verdict }) => [
    statement.period,
    signOffMeaning({ ...statement, standing }),
    timeCell(sealedAt, zone),
    `${statement.name}, ${signerCapacity(statement)}`,
    lines(statement.text, statement.words),
    signerCell(verdict, checked.isPinned),
  ]);
  /** @type {typeof listSheets} */
  const list = (name, note, columns, cells) =>
    listSheets(name, `${note} Times are in ${zone}.`, columns, cells, `${name}: ${sample.control_id}${checked.state === "verified" ? "" : " (not proven: see the Summary)"}`);
  return writeXlsx([
    summarySheet(sample, rows, isTicked, checked, populations),
    ...list(
      "Sample",
      "A failed check that was followed up in time is no deviation. The yellow columns are for you.",
      [["No.", 6], ...ITEM_COLUMNS, ...seen.columns, ["Authentic", 14], ["Your count", 13], ["Tick mark", 8], ["Your notes", 24]],
      rows.map((row, at) => sampleRow(row, at, isTicked(row), checked.isPinned, seen)),
    ),
    ...list("Population", "Every item of the period, missed ones too.", [...ITEM_COLUMNS, ["No. in the sample", 10], ["Reference", 46], ...seen.columns], listing),
    ...list(
      "Runs",
      "The sampled items' runs, each in the bundle's folder evidence/ENTRY; then the period's runs that are in no item.",
      [["Occurrence", 18], ["Entry", 8], ["Source", 28], ["Engine", 22], ["Run id", 36], ["Started", 16], ["Sealed", 16], ["Checks", 20]],
      runRows(rows, populations),
    ),
    ...list(
      "Follow-ups",
      "The owner's accounts of the sampled items that did not pass.",
      [["Entry", 8], ["From", 16], ["To", 16], ["Follow-up", 100]],
      answers.map(({ index, sealedAt, body }) => [index, timeCell(body.from, zone), timeCell(body.to, zone), followUpWords({ ...body, sealedAt }, zone)]),
    ),
    ...list("Changes", "In the control's definition, the keys and each source's rules.", [["When", 16], ["Source", 28], ["Change", 56], ["Authorization", 40]], populations.flatMap(changeRows)),
    ...list("Corrections", "They lie over the sealed facts, and change no count above.", CORRECTION_COLUMNS.map((name) => [name, 22]), populations.flatMap(correctionRows)),
    ...list("Sign-offs", "On the whole quarters within the period.", [["Quarter", 10], ["Meaning", 22], ["Signed", 16], ["By", 28], ["Statement", 50], ["Signer", 22]], signOffs),
  ]);
}
