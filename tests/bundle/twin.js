// The browser's verifier with the arguments and the exit status of `tickmark bundle verify`. It also gives the
// worksheet's evaluation: of the proposed deviations, or of the first rows with `--ticked`.

import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";

import { evaluateWorksheet } from "../../public/workbench/worksheet-evaluation.js";
import { checkBundle } from "../../public/verifier/bundle.js";
import { readPastedCheckpoint } from "../../public/verifier/checkpoint.js";
import { readThumbprints } from "../../public/verifier/id-token.js";
import { readFingerprint } from "../../public/verifier/keys.js";
import { Doubt } from "../../public/verifier/verdict.js";

const options = { key: { type: "string" }, against: { type: "string", multiple: true, default: [] }, "provider-key": { type: "string" }, ticked: { type: "string" }, seed: { type: "string", multiple: true } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const key = await readFingerprint(readFileSync(values.key, "utf8"));
const against = values.against.map((path) => readPastedCheckpoint(readFileSync(path, "utf8")));
const providerKeys = values["provider-key"] ? await readThumbprints(readFileSync(values["provider-key"], "utf8")) : [];
try {
  const report = await checkBundle(new Blob([readFileSync(positionals[0])]), { key, against, providerKeys, seeds: values.seed });
  const { failed, unchecked } = report.findings;
  const sign_offs = report.signOffs.map(({ index, standing, late, state }) => ({ entry: index, standing, late, state }));
  const { sample, rows } = report;
  const isTicked = (row) => (values.ticked === undefined ? row.deviation !== null : rows.indexOf(row) < Number(values.ticked));
  const evaluation = sample && report.isWhole ? evaluateWorksheet(sample, rows, isTicked) : null;
  console.log(JSON.stringify({ findings: failed, unchecked, sign_offs, evaluation, ...report.caveats }));
  process.exitCode = failed.length > 0 ? 1 : unchecked.length > 0 ? 2 : 0;
} catch (error) {
  if (!(error instanceof Doubt)) throw error;
  console.log(JSON.stringify({ error: error.message }));
  process.exitCode = 2;
}
