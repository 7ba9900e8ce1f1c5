// The provers of the portal: each export is fetched, and held against what this browser remembers.

import { heldSizes } from "../verifier/history.js";
import { examineWith } from "../workbench/provers.js";
import { fetchBlob } from "./api.js";
import { providerKeys, recall, rememberBoth } from "./memory.js";

/**
 * Her pinned key, name and witnesses, her providers' keys and the checkpoints that she pasted. It throws a `Doubt` if the memory is damaged.
 * @returns {import("../verifier/bundle.js").Brought}
 */
export function remembered() {
  const { pin, ...rest } = recall();
  return { key: pin, against: [], ...rest, providerKeys: providerKeys() };
}

/**
 * The addresses share one period, seed and size, which count as hers.
 * @type {import("../workbench/provers.js").ExamineAll}
 */
export const examineAll = async (jobs, given, onEach) => {
  const addressOf = (/** @type {string} */ zip) => new URL(zip, location.href);
  const asked = (/** @type {string} */ name) => [...new Set(jobs.flatMap(({ zip }) => (typeof zip === "string" && addressOf(zip).searchParams.get(name)) || []))];
  const { key, held = [], providerKeys: pinned, archives, witnesses } = remembered();
  // A portal's answer is no older than a checkpoint that she holds, and a pasted one may be of any log.
  const pasted = given.against.filter((it) => !held.some((one) => one.fingerprint === null && one.checkpoint.note === it.note));
  const all = [...held, ...pasted.map((checkpoint) => ({ checkpoint, fingerprint: null }))];
  const brought = { period: asked("period")[0], seeds: asked("seed"), size: asked("size")[0], providerKeys: pinned, archives, witnesses, ...given, key: key ?? given.key, against: [], held: all };
  /** @type {import("../workbench/provers.js").Host<Blob | string>} */
  const host = {
    startWorker: () => new Worker(new URL("../workbench/prover.js", import.meta.url), { type: "module" }),
    load(zip) {
      if (typeof zip !== "string") return zip;
      const address = addressOf(zip);
      if (heldSizes(all, "catalog").length > 0) address.searchParams.set("catalog_sizes", heldSizes(all, "catalog").join(","));
      return fetchBlob(address.href);
    },
    remember: ({ checkpoint, catalog, fingerprint, extended }) => rememberBoth(fingerprint, [checkpoint, catalog], extended),
  };
  return examineWith(host, jobs, brought, onEach);
};
