// One control's sheet of her workbook.

import { counted } from "../verifier/caution.js";
import { actorWords } from "../verifier/correction.js";
import { doubtWords, proofCell } from "./filing.js";
import { statusWords } from "./parts.js";
import { authenticCell, authorizationWords, capital, definitionFacts, differenceWords, followUpWords, inZone } from "./sheet-cells.js";
import { itemCells, occurrenceCell, signOffMeaning, signerCell, statusTally } from "./sheet-cells.js";
import { Layout, bad, lines, timeCell, warn } from "./sheets.js";
import { asStored, number, sortedMembers, utc } from "./text.js";
import { localTime } from "./when.js";
import { DECISION_WORDS, VERDICT_WORDS } from "./work.js";

/** @typedef {import("../verifier/examined.js").Proven} Proven */
/** @typedef {import("./work.js").Marked} Marked */
/** @typedef {import("./work.js").Standing} Standing */
/** @typedef {import("./xlsx.js").Cell} Cell */
/** @typedef {import("./sheets.js").Column} Column */
/** @typedef {{sheet: Layout, proven: Proven, standing: Standing, isPinned: boolean, byId: Map<string, Proven["items"][number]>}} Writing */

const WIDTHS = [19, 17, 9, 40, 44, 14, 28];
/** @type {(...names: string[]) => Column[]} */
const decided = (...names) => [...names, "Decision", "Auditor's note"].map((name) => [name, 1]);

/** @type {<Kind extends Marked["kind"]>(standing: Standing, kind: Kind) => Extract<Marked, {kind: Kind}>[]} */
const mattersOfKind = (standing, kind) => /** @type {never} */ (standing.matters.filter((it) => it.kind === kind));

/** SQL stays as it was written, on lines of its own. @param {Record<string, unknown> | null} values */
function valuesWords(values) {
  const all = sortedMembers(values ?? {}).map(([name, it]) => `${name}: ${typeof it === "string" ? it : asStored(it)}`);
  return all.join(all.some((it) => /[\n;]/.test(it)) ? "\n" : "; ");
}

/**
 * A matter's row, and one more for each further entry of its two lists, as one cell shows only so much.
 * @type {(before: Cell[], left: Cell[], right: Cell[], after: Cell[]) => Cell[][]}
 */
const spread = (before, left, right, after) =>
  Array.from({ length: Math.max(left.length, right.length) }, (_, at) => {
    const once = (/** @type {Cell[]} */ cells) => cells.map((it) => (at === 0 ? it : null));
    return [...once(before), left[at] ?? null, right[at] ?? null, ...once(after)];
  });

/** @type {(result: Proven["versions"][number]["results"][number]) => string} */
const resultWords = ({ name, result, isWarning, observed }) => lines(`${statusWords(result, isWarning)[0]}: ${name}`, valuesWords(observed));

/** @type {(act: {by: string, at: string}, zone: string) => string} */
const actWords = ({ by, at }, zone) => [by, localTime(at, zone)].filter(Boolean).join(", ");

/** @type {(matter: Marked, zone: string) => Cell[]} */
function decisionCells({ mark, lapsed, settled }, zone) {
  if (settled) return ["None needed", settled];
  if (!mark) return [warn("Open"), lapsed && lines(`Before its facts changed: ${DECISION_WORDS[lapsed.decision]}`, lapsed.note)];
  const words = DECISION_WORDS[mark.decision];
  const isAdverse = mark.decision === "deviation" || mark.decision === "not_authorized";
  return [isAdverse ? bad(words) : mark.decision === "question" ? warn(words) : words, lines(mark.note, `(${actWords(mark, zone)})`)];
}

/** @type {(standing: Standing) => Cell} */
export function conclusionCell({ conclusion, lapsed }) {
  if (!conclusion) return warn(lapsed.conclusion ? "Not concluded: the earlier conclusion no longer holds" : "Not concluded");
  return conclusion.verdict === "effective" ? VERDICT_WORDS.effective : bad(VERDICT_WORDS[conclusion.verdict]);
}

/** What she has done, and not what she might have. @param {Writing} writing */
function procedure({ sheet, proven, standing }) {
  /** @type {(kind: Marked["kind"], noun: string, done: string) => string} */
  const progress = (kind, noun, done) => {
    const [all, open] = [standing.matters, standing.open].map((list) => list.filter((it) => it.kind === kind).length);
    return all === 0 ? `No ${noun} arose.` : `${number(all - open)} of ${counted(all, noun)} ${done}.`;
  };
  const whole = "Each item was compared with the sealed schedule and runs. One is proposed as a deviation if it was missed or incomplete, or went wrong with no timely follow-up.";
  sheet.facts([
    ["Extent", `The whole population: ${counted(proven.items.length, "item")}. ${whole}`],
    [
      "By the auditor",
      lines(
        progress("incident", "incident", "decided"),
        progress("version", "rule version", "inspected, each in one run"),
        progress("change", "change", "decided"),
        progress("correction", "correction", "decided"),
        progress("caution", "caution", "reviewed"),
      ),
    ],
  ]);
}

/**
 * @param {Writing} writing
 * @param {string | null} freeze
 * @param {import("./xlsx.js").Styled["link"]} link
 */
function population({ sheet, proven, standing }, freeze, link) {
  const { days, items, zone } = proven;
  sheet.heading("Population");
  sheet.facts([
    ["Days", `${days.first} to ${days.last}`],
    ["Items", items.length > 0 ? { value: `${counted(items.length, "item")}, with ${counted(proven.runs, "run")}: see each`, link } : warn("None: there is nothing to test")],
    ["By status", statusTally(items)],
    ["Not yet due", proven.notYetDue || null],
    ["As of", timeCell(proven.sealedBy, zone)],
    ["Provisional", proven.provisional ? warn("Yes: the period and its grace had not ended then") : null],
    ["Freeze", freeze],
    ...proven.notes.map((it) => /** @type {[string, Cell]} */ (["Note", inZone(it, zone)])),
  ]);
  sheet.heading("Cautions: what the proof leaves open");
  sheet.table([["Caution", 5], ...decided()], mattersOfKind(standing, "caution").map((it) => [it.title, ...decisionCells(it, zone)]));
}

/** @param {Writing} writing */
function deviations({ sheet, proven: { zone }, standing, byId }) {
  const { sealed, corrected, hers } = standing.deviations;
  sheet.heading("Deviations, by incident");
  sheet.facts([["Deviations", `Proposed as sealed: ${number(sealed)}. With all corrections: ${number(corrected)}. Counted by the auditor: ${number(hers)}. A proposal counts until it is decided.`]]);
  const rows = mattersOfKind(standing, "incident").flatMap((matter) => {
    const [{ fact }, counts] = [matter, standing.deviating.get(matter.id)];
    const own = fact.items.flatMap((id) => byId.get(id) ?? []);
    const doubt = { failed: "Its evidence is NOT AUTHENTIC.", unchecked: "Its evidence could not be checked.", verified: null, untested: null }[fact.authentic];
    const what = lines(
      doubt,
      `${statusWords(fact.status, own[0].warning)[0]}${fact.onlyIf ? `, only under ${fact.onlyIf}` : ""}`,
      `Deviations: ${number(fact.deviations.length)} proposed, ${number(counts?.counted.length ?? 0)} counted`,
      ...own[0].missing.map((it) => `Lacks ${Object.entries(it).map((part) => part.join(" ")).join(", ")}`),
    );
    const timely = own.filter((it) => it.followed_up === "in_time").length;
    const answered = fact.followUps.length > 0 ? `In time for ${number(timely)} of ${counted(own.length, "item")}` : "None is sealed";
    const [left, right] = [[doubt ? bad(what) : what, ...fact.checks.map(resultWords)], [answered, ...fact.followUps.map((it) => followUpWords(it, zone))]];
    return spread([occurrenceCell(own[0], zone), occurrenceCell(own[own.length - 1], zone), own.length], left, right, decisionCells(matter, zone));
  });
  sheet.table(decided("From", "To", "Items", "What went wrong", "Follow-up"), rows);
}

/** @param {Writing} writing */
function changesAndCorrections({ sheet, proven: { zone }, standing }) {
  const changes = mattersOfKind(standing, "change").flatMap((matter) => {
    const { time, source, differences, authorization, needsAuthorization } = matter.fact;
    const words = authorizationWords(authorization, zone);
    const authorized = authorization ? words : needsAuthorization ? warn(words) : "Not needed";
    return spread([timeCell(time, zone), source ?? "The control"], differences.map(differenceWords), [authorized], decisionCells(matter, zone));
  });
  sheet.heading("Changes");
  sheet.table([["When", 1], ["Source", 2], ...decided("What changed", "Authorization")], changes);
  const corrections = mattersOfKind(standing, "correction").map((matter) => {
    const { id, words, reason, proposed, approved, items, deviationsAsSealed, deviationsAsCorrected } = matter.fact;
    const effect = `Proposed deviations among them: ${number(deviationsAsSealed)} as sealed, ${number(deviationsAsCorrected)} as corrected.`;
    const why = lines(reason, `Proposed by ${actorWords(proposed)}`, `Approved by ${actorWords(approved)}`);
    return [timeCell(approved.at, zone), id, items.length, lines(words, effect), why, ...decisionCells(matter, zone)];
  });
  sheet.heading("Corrections");
  sheet.table(decided("Approved", "Correction", "Items", "It says", "Reason"), corrections);
}

/** @param {Writing} writing */
function versions({ sheet, proven: { zone }, standing, isPinned }) {
  const all = mattersOfKind(standing, "version");
  sheet.heading("Rules: one run of each version");
  if (all.length === 0) sheet.line("None: nothing ran.");
  for (const [at, matter] of all.entries()) {
    const { first, last, runs, source, runId, entry, authentic, rules, results } = matter.fact;
    if (at > 0) sheet.rows.push([]);
    sheet.table(decided("First ran", "Last ran", "Runs", "Source, and the run to inspect", "Its evidence"), [
      [timeCell(first, zone), timeCell(last, zone), runs, lines(source, `Run ${runId}, entry ${entry}`), authenticCell(authentic, isPinned), ...decisionCells(matter, zone)],
    ]);
    const named = rules.map((it) => [it.name, [it.dataset, it.column].filter(Boolean).join(" · "), lines(valuesWords(it.thresholds), it.severity && `Severity: ${it.severity}`)]);
    sheet.table([["Rule", 3], ["Dataset and column", 1], ["Thresholds", 3]], named);
    sheet.table([["Check in that run", 3], ["Result", 1], ["Observed", 3]], results.map((it) => [it.name, statusWords(it.result, it.isWarning)[0], valuesWords(it.observed)]), "No result of that run could be read.");
  }
}

/** @param {Writing} writing */
function sampleAndSignOffs({ sheet, proven: { sample, signOffs, items, zone }, standing, isPinned, byId }) {
  sheet.heading("Sample");
  if (sample === null) sheet.line("None was drawn: the whole population is tested.");
  else {
    const found = sample.rows.filter((it) => it.deviation !== null).length;
    const hidden = standing.deviations.sealed > 0 && `The whole population has ${counted(standing.deviations.sealed, "proposed deviation")}, whatever the sample shows.`;
    sheet.facts([
      ["Seed", sample.seed],
      ["Size", `${number(sample.size)} of ${number(items.length)}, at random, ${sample.basis === "table" ? "by the table by frequency" : "by the auditor's own number"}`],
      ["Proposed deviations", hidden ? warn(`${number(found)} in the sample. ${hidden}`) : found],
    ]);
    const rows = sample.rows.flatMap(({ item: id, authentic, deviation }, at) => {
      const item = byId.get(id);
      if (!item) return [];
      const [when, status, , , followUp, proposed] = itemCells(item, zone, deviation);
      return [[when, status, at + 1, authenticCell(item.runs.length > 0 ? authentic : "no_run", isPinned), followUp, proposed]];
    });
    sheet.table([["Occurrence", 1], ["Status", 1], ["No.", 1], ["Authentic", 1], ["Follow-up", 1], ["Proposed deviation", 2]], rows);
  }
  const signed = signOffs.map((it) => [timeCell(it.sealedAt, zone), signOffMeaning(it), it.period, `${it.name}, ${it.capacity}`, it.exceptions, signerCell(it, isPinned)]);
  sheet.heading("The owner's sign-off");
  sheet.table([["Signed", 1], ["Meaning", 1], ["Quarter", 1], ["By", 1], ["Own words", 1], ["Signer", 2]], signed, warn("None is sealed for a whole quarter within the period."));
}

/**
 * @param {Layout} sheet
 * @param {Standing} standing
 * @param {string} zone
 */
function conclusionPart(sheet, standing, zone) {
  const { conclusion, review, reservations, lapsed } = standing;
  sheet.heading("Conclusion");
  sheet.facts([
    ["Conclusion", conclusionCell(standing)],
    ["It stands beside", reservations.length > 0 ? warn(capital(reservations.join(", "))) : null],
    ["Auditor's note", conclusion?.note],
    ["Prepared by", conclusion?.by || warn(conclusion ? "Not named" : "Not yet")],
    ["Prepared on", conclusion && timeCell(conclusion.at, zone)],
    ["Reviewed by", review?.signed ? review.by || warn("Not named") : warn(lapsed.review ? "Not yet: the work changed after its review" : "Not yet")],
    ["Reviewed on", review?.signed ? timeCell(review.at, zone) : null],
    ["Reviewer's note", (review ?? lapsed.review)?.note],
  ]);
}

/**
 * @param {import("../verifier/examined.js").Examined} examined
 * @param {Standing} standing
 * @param {import("./filing.js").Filing} filing
 * @param {Record<"lead" | "items", import("./xlsx.js").Styled["link"]>} links
 */
export function controlSheet(examined, standing, filing, links) {
  const { control, period, proven, findings, unchecked, checks } = examined;
  const [sheet, zone] = [new Layout(control, WIDTHS, `${control}, ${period}`), proven?.zone ?? "UTC"];
  sheet.rows.push([{ value: "Lead sheet", link: links.lead }, { value: `Times are in ${zone}. Written ${utc(filing.madeAt)}.`, style: "note", span: WIDTHS.length - 1 }]);
  sheet.facts([["Proof", proofCell(examined, filing)], ["Conclusion", conclusionCell(standing)]]);
  sheet.frozen = sheet.rows.length;
  sheet.facts(findings.map((it) => ["Finding", bad(inZone(doubtWords(it), zone))]));
  sheet.facts(unchecked.map((it) => ["Not checked", warn(inZone(doubtWords(it), zone))]));
  if (proven === null) sheet.line("Nothing of this control is proven, so nothing is shown. That does not mean that it has no deviations.");
  else {
    const writing = { sheet, proven, standing, isPinned: filing.brought.key !== null, byId: new Map(proven.items.map((it) => [it.id, it])) };
    sheet.heading("Description and risk");
    sheet.facts(proven.definition ? definitionFacts(proven.definition) : [["Description", warn("The control is not in the company's registry, so it has no schedule.")]]);
    sheet.heading("Procedure");
    sheet.facts([["By the verifier", lines(...checks)]]);
    procedure(writing);
    population(writing, examined.freeze, links.items);
    for (const part of [deviations, changesAndCorrections, versions, sampleAndSignOffs]) part(writing);
  }
  conclusionPart(sheet, standing, zone);
  return sheet;
}
