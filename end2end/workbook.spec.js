// What she files: the engagement's workbook as LibreOffice reads it, the open questions, and the memo in print.

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { readPastedCheckpoint } from "../public/verifier/checkpoint.js";
import { examineControl } from "../public/verifier/examined.js";
import { newWork, standingOf } from "../public/workbench/work.js";
import { engagementWorkbook, questionsWorkbook } from "../public/workbench/workbook.js";
import { Unpacked, workbookParts, workbookText, zipOf } from "./support/bundles.js";
import { expect, test } from "./support/fixtures.js";

const AT = "2026-10-05T12:00:00Z";
/** Alike in their first 31 characters, and one that Excel keeps for itself. */
const [FARES, PAYOUTS, HISTORY] = ["CTL-REVENUE-RECOGNITION-AT-MONTH-END-1", "CTL-REVENUE-RECOGNITION-AT-MONTH-END-2", "HISTORY"];
const bytesOf = async (blob) => Buffer.from(await (await blob).arrayBuffer());

/** Three days in Tokyo. Fares fail on the first, pass under another threshold on the second, and are missed on the third. */
function exported(company) {
  const daily = { frequency: "daily", time_zone: "Asia/Tokyo", description: "=1+1", risks: ["<b>Fares</b> & _x0041_ are lost"] };
  for (const control of [FARES, PAYOUTS, HISTORY]) company.register(control, daily);
  const checks = (result, max) => [{ name: "Net amounts agree", result, thresholds: { max, sql: 'select "a"\nfrom b' } }];
  company.seal({ control: FARES, started_at: "2026-06-30T21:30:00Z", checks: checks("fail", 0) });
  company.seal({ control: FARES, started_at: "2026-07-01T21:30:00Z", checks: checks("pass", 5) });
  for (const control of [PAYOUTS, HISTORY]) company.seal({ control, started_at: "2026-07-01T01:00:00Z", checks: checks("pass", 0) });
  const [against, path] = [[readPastedCheckpoint(company.run("checkpoint"))], join(company.folder, "export.zip")];
  company.run("bundle", "export", "--period", "2026-07-01..2026-07-03", "--seed", "=2+2", "--size", "2", "--output", path);
  return { zip: readFileSync(path), brought: { key: company.fingerprint, against } };
}

async function filingOf(zip, brought) {
  const examined = await Promise.all([FARES, PAYOUTS, HISTORY].map((control) => examineControl(new Blob([zip]), control, brought)));
  return { examined, work: { ...newWork(""), preparer: "Ada" }, brought, whole: { findings: [], unchecked: [], cautions: [] }, madeAt: AT, version: "1.2.3" };
}

/** Asks about the missed day, decides all else, and concludes. */
function workOn({ examined: [fares], work }) {
  const own = (work.controls[FARES] = { period: fares.period, freeze: fares.freeze, marks: {}, conclusion: null, review: null });
  for (const { id, kind, basis, fact } of standingOf(fares, work).matters) {
    const decided = { incident: "deviation", change: "not_authorized", caution: "reviewed", version: "inspected" }[kind];
    const [decision, note] = fact.status === "missed" ? ["question", "@Why was it missed?"] : [decided, `Private\u0000\uffff ${kind === "change" ? "😀".repeat(20_000) : ""}`];
    own.marks[id] = { decision, note, basis, by: "Ada", at: AT };
  }
  own.conclusion = { verdict: "not_effective", note: "Private view", basis: standingOf(fares, work).basis.conclusion, by: "Ada", at: AT };
  own.review = { signed: true, note: "Agreed", basis: standingOf(fares, work).basis.review, by: "Ben", at: AT };
}

test("the workbook has her work and the proven facts, and LibreOffice reads text as text and times on the control's clocks", async ({ company }) => {
  const { zip, brought } = exported(company);
  const filing = await filingOf(zip, brought);
  workOn(filing);
  const [workbook, questions] = [await bytesOf(engagementWorkbook(filing)), workbookText(await bytesOf(questionsWorkbook(filing)))];
  expect(questions).toMatch(/Missed: 2026-07-03.*@Why was it missed\?/);
  expect(questions).not.toMatch(/Private|effective|Deviation|Ben|=2\+2/i);

  const parts = workbookParts(workbook);
  const names = [...parts.get("xl/workbook.xml").matchAll(/<sheet name="(.*?)"/g)].map((it) => it[1]);
  expect(names).toEqual(["Lead sheet", "Memo", "Open questions", FARES.slice(0, 31), `${FARES.slice(0, 27)} (2)`, "HISTORY (2)", "Population"]);
  expect(parts.get("xl/worksheets/sheet1.xml")).toMatch(/state="frozen".*<autoFilter.*location="'HISTORY \(2\)'!A1".*fitToWidth="1"/s);
  expect(parts.get("xl/worksheets/sheet4.xml")).toContain("location=\"'Population'!A4\"");
  expect(parts.get("xl/worksheets/sheet5.xml")).toContain("location=\"'Population'!A7\"");

  const hasOffice = spawnSync("soffice", ["--version"]).status === 0;
  test.skip(!hasOffice && !process.env.CI, "LibreOffice is not installed");
  const everySheet = "csv:Text - txt - csv (StarCalc):124,34,76,,,false,,true,,,,-1";
  spawnSync("soffice", ["--headless", "--convert-to", everySheet, company.file("w.xlsx", workbook)], { cwd: company.folder, env: { ...process.env, HOME: company.folder } });
  const [lead, memo, , fares, , , population] = names.map((name) => readFileSync(join(company.folder, `w-${name}.csv`), "utf8").replaceAll('"', ""));
  expect(lead).toMatch(new RegExp(`${FARES}\\|Fares add up\\|Proven\\|3\\|2\\|2\\|2\\|1\\|0\\|\\d\\|1\\|None\\|Not effective\\|Ada\n2026-10-05\\|Ben`));
  expect(lead).toMatch(/HISTORY\|Fares add up\|Proven\|3\|2\|2\|.*Not concluded[^]*Total\|\|\|9\|6\|6\|6\|1\|/);
  expect(memo).toMatch(new RegExp(`AS 1105.10[^]*3 of 3 controls, with 9 items[^]*${company.fingerprint}[^]*Defined late[^]*rests on the company`));
  const kept = ["Description|=1+1", "<b>Fares</b> & _x0041_ are lost", "Seed|=2+2", "sql: select a\nfrom b", "2026-07-02 06:30:00|ledger_vs_marts", "Not authorized", "😀 [cut: it has", "Private\\u{0}", "Agreed"];
  for (const words of kept) expect(fares).toContain(words);
  expect(population).toContain(`${FARES}|Proven|Asia/Tokyo|2026-07-03|Missed|No|0|Overdue|Missed`);
  expect(parts.get("xl/worksheets/sheet7.xml")).toContain(`<v>${Date.UTC(2026, 6, 3) / 86_400_000 + 25_569}</v>`);
});

test("nothing reads as proven that her browser did not prove", async ({ company }) => {
  const { zip, brought } = exported(company);
  const said = async (filing) => {
    const parts = workbookParts(await bytesOf(engagementWorkbook(filing)));
    const [lead, memo] = [1, 2].map((at) => parts.get(`xl/worksheets/sheet${at}.xml`).replace(/(<[^>]*>)+/g, "|"));
    return { lead, memo, all: [...parts.values()].join() };
  };
  const keyless = await said(await filingOf(zip, { key: null, against: [] }));
  expect(keyless.lead).toContain(`${FARES}|Fares add up|Not proven: key not pinned`);
  expect(keyless.memo).toMatch(/Not proven.*Key not pinned.*None was given/);
  expect(keyless.all).not.toMatch(/>(Proven|Verified)/);

  const intact = await filingOf(zip, brought);
  workOn(intact);
  const files = await Unpacked.of(zip);
  const record = [...files.keys()].find((path) => path.includes(FARES) && path.endsWith("record-1.json"));
  const altered = await said({ ...(await filingOf(zipOf(files.edit(record, '"fail"', '"pass"').without(`controls/${PAYOUTS}/`)), brought)), work: intact.work });
  expect(altered.lead).toMatch(new RegExp(`${FARES}\\|Fares add up\\|Verification failed.*no longer holds.*${PAYOUTS}\\|Verification failed\\|n/a`));
  expect(altered.memo).toMatch(/For 1 of 3 controls.*Verification failed\|2 controls/);
  expect(altered.all).toContain("NOT AUTHENTIC");

  const doubted = await said({ ...intact, whole: { findings: [{ subject: "CTL-9", detail: "it is on your list, but not in the export" }], unchecked: [], cautions: [] } });
  expect(doubted.lead).toContain("Do not rely on the whole|CTL-9: it is on your list");
  expect(doubted.all).not.toContain(">Proven<");
});

test("the memo prints on two pages for 90 controls with every kind of trouble", async ({ auditor, company, page }) => {
  const { zip, brought } = exported(company);
  const filing = await filingOf(zip, brought);
  const keys = Array.from({ length: 9 }, (_, at) => ({ name: `witness-${at}.a-firm.example` }));
  filing.brought = { ...brought, archives: ["tickmark/example-rides-1f0c9a7be2d4"], witnesses: { keys, quorum: { need: 5, members: [...keys.keys()] }, archives: [] } };
  for (const item of filing.examined[0].proven.items) item.witnessed = { at: AT, by: keys.map((it) => it.name) };
  const kinds = ["unpinned", "unwitnessed", "archive_name", "defined_late", "rules_changed", "other_environment", "sealed_since", "sealed_late", "corrected"];
  const [long, [{ proven, ...one }]] = [{ subject: "x", detail: "long words ".repeat(500) }, filing.examined];
  const refused = { kind: "unwitnessed", count: 1, detail: `The witness ${keys[0].name} refused this archive at ${AT}, as it has seen another history.` };
  const examined = Array.from({ length: 90 }, (_, at) => ({
    ...one,
    control: `CTL-CDE-SWR-${at}-001`,
    state: ["verified", "failed", "unchecked", "unpinned"][at % 4],
    proven: { ...proven, provisional: true, cautions: [refused, ...kinds.map((kind) => ({ ...long, kind, count: 2208 }))], versions: [{ source: `a_source_of_some_length_${at}` }] },
  }));
  await auditor.open("/trust");
  await page.evaluate(async (given) => {
    const { memoView } = await import(new URL("../workbench/memo.js", document.querySelector('script[type="module"]').src));
    document.querySelector("main").replaceChildren(memoView(given));
  }, { ...filing, examined, whole: { findings: [long, long], unchecked: [long], cautions: [long] } });
  await expect(page.locator(".memo")).toContainText(/Provisional.*A witness refused/);
  for (const format of ["A4", "Letter"]) expect((await page.pdf({ format })).toString("latin1").match(/\/Type \/Page\b/g)).toHaveLength(2);
});
