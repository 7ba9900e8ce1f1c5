// The browser's verifier with the arguments and the exit status of `tickmark bundle verify`. It also gives the
// worksheet's evaluation: of the proposed deviations, or of the first rows with `--ticked`; and the workbook with `--workbook`.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";

import { checkedBundle, sampleWorkbook } from "../../public/workbench/sample-workbook.js";
import { evaluateWorksheet } from "../../public/workbench/worksheet-evaluation.js";
import { checkBundle } from "../../public/verifier/bundle.js";
import { readPastedCheckpoint } from "../../public/verifier/checkpoint.js";
import { readExport } from "../../public/verifier/export.js";
import { readThumbprints } from "../../public/verifier/id-token.js";
import { readFingerprint } from "../../public/verifier/keys.js";
import { readArchiveName, readTrustLine, readWitnesses } from "../../public/verifier/policy.js";
import { Doubt } from "../../public/verifier/verdict.js";
import { examineExport } from "./twin-export.js";

const options = { key: { type: "string" }, against: { type: "string", multiple: true, default: [] }, "provider-key": { type: "string" }, ticked: { type: "string" }, workbook: { type: "string" }, seed: { type: "string", multiple: true }, control: { type: "string", multiple: true }, witness: { type: "string", multiple: true }, archive: { type: "string" }, trust: { type: "string" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const key = await readFingerprint(readFileSync(values.key, "utf8"));
const against = values.against.map((path) => readPastedCheckpoint(readFileSync(path, "utf8")));
const providerKeys = values["provider-key"] ? await readThumbprints(readFileSync(values["provider-key"], "utf8")) : [];
const [zip, brought] = [new Blob([readFileSync(positionals[0])]), { key, against, providerKeys, seeds: values.seed, controls: values.control }];

async function pinWitnesses() {
  const line = values.trust ? await readTrustLine(values.trust) : { archives: [], witnesses: null };
  const given = values.witness?.map((it) => (existsSync(it) ? readFileSync(it, "utf8") : it)).join("\n");
  brought.witnesses = given ? await readWitnesses(given) : line.witnesses;
  brought.archives = values.archive ? [readArchiveName(values.archive)] : line.archives;
}

async function checkSample() {
  const report = await checkBundle(zip, brought);
  const { failed, unchecked } = report.findings;
  const sign_offs = report.signOffs.map(({ index, standing, late, state, isUnconfirmed }) => ({ entry: index, standing, late, state, isUnconfirmed }));
  const { sample, rows } = report;
  const isTicked = (row) => (values.ticked === undefined ? row.deviation !== null : rows.indexOf(row) < Number(values.ticked));
  const evaluation = sample && report.isWhole ? evaluateWorksheet(sample, rows, isTicked) : null;
  if (values.workbook) {
    const workbook = await sampleWorkbook(sample, rows, isTicked, checkedBundle(report, brought));
    writeFileSync(values.workbook, Buffer.from(await workbook.arrayBuffer()));
  }
  return { findings: failed, unchecked, sign_offs, evaluation, items: rows.map((it) => it.item), ...report.caveats };
}

try {
  await pinWitnesses();
  const { format, controls } = await readExport(zip);
  const report = await (format === 1 ? checkSample() : examineExport(zip, controls, brought));
  console.log(JSON.stringify(report));
  process.exitCode = report.findings.length > 0 ? 1 : report.unchecked.length > 0 ? 2 : 0;
} catch (error) {
  if (!(error instanceof Doubt)) throw error;
  const isFailed = error.state === "failed";
  console.log(JSON.stringify(isFailed ? { findings: [{ kind: "control", subject: "bundle.json", detail: error.message }] } : { error: error.message }));
  process.exitCode = isFailed ? 1 : 2;
}
