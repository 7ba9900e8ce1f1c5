// The workbook that she files, and the open questions that she sends.

import { conclusionCell, controlSheet } from "./control-sheet.js";
import { doubtWords, proofCell, subjectOf } from "./filing.js";
import { resultLines } from "./memo-words.js";
import { memoFacts, memoSheet } from "./memo.js";
import { ITEM_COLUMNS, itemCells, signOffMeaning, witnessedColumns } from "./sheet-cells.js";
import { INPUT, Layout, bad, dayCell, lines, listPlace, listSheets, warn } from "./sheets.js";
import { number, utc } from "./text.js";
import { localDay } from "./when.js";
import { standingOf } from "./work.js";
import { styled, writeXlsx } from "./xlsx.js";

/** @typedef {import("./filing.js").Filing} Filing */
/** @typedef {import("./xlsx.js").Cell} Cell */
/** @typedef {{examined: Filing["examined"][number], standing: import("./work.js").Standing}} Tested */

/** @type {import("./sheets.js").Column[]} */
const FIGURES = [["Items", 8], ["Proposed deviations", 12], ["With all corrections", 13], ["Auditor's count", 11], ["Changes", 11], ["Corrections", 13], ["Cautions", 11], ["Still open", 7]];
/** @type {import("./sheets.js").Column[]} */
const LEAD_COLUMNS = [["Control", 23], ["Title", 26], ["Proof", 12], ...FIGURES, ["Owner's sign-off", 19], ["Conclusion", 14], ["Prepared", 12], ["Reviewed", 12]];

/** @type {(filing: Filing) => Tested[]} */
const testedIn = ({ examined, work }) => examined.map((it) => ({ examined: it, standing: standingOf(it, work) }));

/** One for each of `FIGURES`; none of a control that has no proof. @type {(tested: Tested) => number[] | null} */
const figuresOf = ({ examined: { proven }, standing: { deviations, open } }) =>
  proven && [proven.items.length, deviations.sealed, deviations.corrected, deviations.hers, proven.changes.length, proven.corrections.length, proven.cautions.length, open.length];

/** @param {import("../verifier/examined.js").Proven} proven */
function signOffCell({ signOffs }) {
  const last = signOffs.filter((it) => it.standing !== "superseded");
  /** @type {Record<string, string>} */
  const doubts = { verified: "", not_fresh: ", no fresh sign-in", failed: ", verification failed" };
  const doubt = (/** @type {(typeof last)[number]} */ it) => `${doubts[it.state] ?? ", signer not proven"}${it.isUnconfirmed ? ", address not proven" : ""}`;
  const words = lines(...last.map((it) => `${it.period}: ${signOffMeaning(it)}${doubt(it)}`));
  return last.some((it) => it.state === "failed") ? bad(words) : words || "None";
}

/**
 * @param {Layout} lead
 * @param {Filing} filing
 * @param {Tested[]} tested
 * @param {Layout[]} others The sheets that it links to, besides the controls'.
 */
function leadTop(lead, filing, tested, others) {
  const { whole, work, madeAt, version } = filing;
  const count = (/** @type {string | undefined} */ verdict) => number(tested.filter((it) => it.standing.conclusion?.verdict === verdict).length);
  const reviewed = number(tested.filter((it) => it.standing.review?.signed).length);
  const names = `Preparer: ${work.preparer || "not named"}. Reviewer: ${work.reviewer || "not named"}.`;
  lead.note(`${names} Written ${utc(madeAt)} by Tickmark ${version} in the auditor's browser, from what it checked and from the auditor's decisions.`);
  lead.facts(memoFacts(resultLines(filing)));
  lead.facts([["Conclusions", `Effective: ${count("effective")}. Not effective: ${count("not_effective")}. Not concluded: ${count(undefined)}. Reviewed: ${reviewed}.`]]);
  if (whole.findings.length + whole.unchecked.length > 0) lead.note("Every finding on the whole is listed below the table.");
  lead.rows.push(others.map((sheet, at) => ({ value: sheet.name, link: { sheet, row: 1 }, span: at < 2 ? 1 : 2 })));
}

/**
 * @param {Layout} lead
 * @param {Filing} filing
 * @param {Tested[]} tested
 * @param {Layout[]} sheets One for each control.
 */
function leadTable(lead, filing, tested, sheets) {
  const rows = tested.map((it, at) => {
    const [{ control, proven }, { conclusion, review }] = [it.examined, it.standing];
    const act = (/** @type {import("./work.js").Act | null} */ made) => made && lines(made.by, localDay(made.at, proven?.zone ?? "UTC"));
    return [
      { value: control, link: { sheet: sheets[at], row: 1 } },
      proven && (proven.definition?.title ?? "Not in the registry"),
      proofCell(it.examined, filing),
      ...(figuresOf(it) ?? FIGURES.map(() => "n/a")),
      proven ? signOffCell(proven) : "n/a",
      conclusionCell(it.standing),
      act(conclusion),
      act(review?.signed ? review : null),
    ];
  });
  lead.list(LEAD_COLUMNS, rows);
  const known = tested.map(figuresOf).filter((it) => it !== null);
  const totals = FIGURES.map((_, column) => known.reduce((total, it) => total + it[column], 0));
  const label = known.length < tested.length ? `Total of the ${number(known.length)} that have figures` : "Total";
  // A row apart, so that sorting leaves it out.
  lead.rows.push([], [{ value: label, span: 3 }, ...totals, { value: null, span: 4 }].map((it) => ({ ...styled(it), style: "total" })));
  const { findings, unchecked, cautions } = filing.whole;
  lead.facts(findings.map((it) => ["Finding", bad(doubtWords(it))]));
  lead.facts(unchecked.map((it) => ["Not checked", bad(doubtWords(it))]));
  lead.facts(cautions.map((it) => ["Caution", warn(it.detail)]));
}

/**
 * It has her questions' words and their subjects, and nothing else of her work.
 * @param {Filing} filing
 * @param {Tested[]} tested
 */
function questionSheets(filing, tested) {
  const asked = tested.flatMap(({ examined: { control, proven }, standing }) =>
    standing.matters.flatMap(({ title, mark }) => {
      if (!proven || mark?.decision !== "question") return [];
      return [[control, proven.definition?.owner ?? null, `${title} (${proven.zone})`, mark.note || "Please explain this.", mark.by, dayCell(localDay(mark.at, proven.zone))]];
    }),
  );
  /** @type {import("./sheets.js").Column[]} */
  const columns = [["No.", 6], ["Control", 23], ["Owner", 29], ["About", 28], ["Question", 36], ["Asked by", 14], ["Asked on", 11], ["Answer", 30]];
  const rows = asked.map((cells, at) => [at + 1, ...cells, INPUT]);
  return listSheets("Open questions", "Please answer in the yellow column.", columns, rows, `Open questions: ${subjectOf(filing)}`);
}

/** @param {Filing} filing */
function populationSheets(filing) {
  const seen = witnessedColumns(filing.examined.flatMap((it) => it.proven?.items ?? []));
  const rows = filing.examined.flatMap((examined) => {
    const [{ control, proven }, proof] = [examined, proofCell(examined, filing)];
    const numbers = new Map(proven?.sample?.rows.map((it, at) => [it.item, at + 1]));
    return proven?.items.map((item) => () => [control, proof, proven.zone, ...itemCells(item, proven.zone), numbers.get(item.id) ?? null, ...seen.cells(item, proven.zone)]) ?? [];
  });
  const note = "Every item of every control that has a proof, missed ones too, as sealed. Times are on each control's clocks.";
  return listSheets("Population", note, [["Control", 24], ["Proof", 24], ["Time zone", 20], ...ITEM_COLUMNS, ["No. in the sample", 10], ...seen.columns], rows);
}

/** @param {Filing} filing */
export function engagementWorkbook(filing) {
  const lead = new Layout("Lead sheet", LEAD_COLUMNS.map(([, width]) => width), `Tests of controls: ${subjectOf(filing)}`);
  const [tested, memo, population] = [testedIn(filing), memoSheet(filing), populationSheets(filing)];
  const questions = questionSheets(filing, tested);
  leadTop(lead, filing, tested, [memo, questions[0], population[0]]);
  let listed = 0;
  const sheets = tested.map(({ examined, standing }, at) => {
    const links = { lead: { sheet: lead, row: lead.next + 1 + at }, items: listPlace(population, listed) };
    listed += examined.proven?.items.length ?? 0;
    return controlSheet(examined, standing, filing, links);
  });
  leadTable(lead, filing, tested, sheets);
  return writeXlsx([lead, memo, ...questions, ...sheets, ...population]);
}

/** The open questions alone, with none of her conclusions. @type {(filing: Filing) => Promise<Blob>} */
export const questionsWorkbook = (filing) => writeXlsx(questionSheets(filing, testedIn(filing)));
