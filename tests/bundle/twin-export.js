// For twin.js: the browser's verdict on an export, under the names that `tickmark bundle verify --json` gives it.

import { examinePart } from "../../public/verifier/examined.js";
import { itemDeviation } from "../../public/verifier/item.js";
import { examineWith } from "../../public/workbench/provers.js";

// Node 20 has none.
globalThis.navigator ??= { hardwareConcurrency: 2 };

/** Stands in for a browser's worker, and like it passes only copies. */
const startWorker = () => ({
  async postMessage(message) {
    const { part, brought } = structuredClone(message);
    this.onmessage({ data: structuredClone(await examinePart(part, brought)) });
  },
  terminate() {},
});

const distinct = (findings) => [...new Map(findings.map((it) => [JSON.stringify(it), it])).values()];

export async function examineExport(zip, ids, brought) {
  const heard = new Map(ids.map((id) => [id, null]));
  const jobs = ids.map((control) => ({ control, zip }));
  const whole = await examineWith({ startWorker, load: (it) => it }, jobs, brought, (it) => heard.set(it.control, it));
  const examined = [...heard.values()];
  const [findings, unchecked] = ["findings", "unchecked"].map((name) => distinct([whole, ...examined].flatMap((it) => it[name])));
  const led = examined.flatMap(({ control, proven }) => proven?.cautions.map((it) => ({ ...it, detail: `${control}: ${it.detail}` })) ?? []);
  const controls = examined.map(({ control, state, proven }) => ({
    control_id: control,
    state: { verified: "intact", unpinned: "unchecked" }[state] ?? state,
    items: proven?.items.length ?? null,
    deviations: proven?.items.filter(itemDeviation).map((it) => it.id) ?? null,
    sample: proven?.sample?.rows.map((it) => it.item) ?? [],
    changes: proven?.changes.length ?? null,
  }));
  const sign_offs = examined.flatMap((it) => it.proven?.signOffs ?? []);
  return { findings, unchecked, sign_offs, cautions: [...led, ...whole.cautions], controls, examined };
}
