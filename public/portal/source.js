// The workbench's source in the portal: the API, this browser's memory, and the portal's addresses.

import { controlLog } from "../verifier/anchor.js";
import { aText, byNumber, listOf, matching, objectOf, optional, orNull } from "../verifier/shape.js";
import { Doubt, demand } from "../verifier/verdict.js";
import { Panel } from "../workbench/panel.js";
import { askProof, fetchJson } from "./api.js";
import { remember } from "./memory.js";

/** @typedef {import("../workbench/source.js").Source} Source */

const aSampleProof = objectOf({ sample: aText, runs: byNumber((it) => it), altered: optional(listOf(aText)), next_cursor: orNull(matching(/^\d{1,15}$/)) });

/**
 * @param {string} id
 * @param {string} cursor
 */
async function fetchSampleProof(id, cursor) {
  return aSampleProof(await fetchJson(`/api/v1/samples/${id}/proof`, { cursor }), "the sample's proof");
}

/**
 * Fetches further pages only as their runs are asked for.
 * @param {string} id
 * @param {ReturnType<typeof aSampleProof>} first
 * @returns {import("../verifier/worksheet.js").ObjectsOf}
 */
function objectsFrom(id, first) {
  const pages = [Promise.resolve(first)];
  return async (entry) => {
    for (let at = 0, from = -1; ; at++) {
      const { runs, next_cursor } = await pages[at];
      if (next_cursor === null || entry < Number(next_cursor)) return runs.get(entry);
      demand(Number(next_cursor) > from, "the server's pages go round in a circle");
      from = Number(next_cursor);
      pages[at + 1] ??= fetchSampleProof(id, next_cursor);
    }
  };
}

/**
 * Where she departs from a proposal in this sample. That lapses if the proposal changes. A sample that follows another
 * starts with a copy of its ticks.
 * @type {Source["ticks"]}
 */
function storedTicks({ id, follows }) {
  const [own, earlier] = [id, follows].map((it) => `tickmark.ticks ${it} `);
  if (follows !== null && localStorage.getItem(own) === null) {
    const inherited = Object.entries(localStorage).filter(([key]) => key.startsWith(earlier));
    for (const [key, value] of [...inherited, [earlier, ""]]) localStorage.setItem(own + key.slice(earlier.length), value);
  }
  return {
    get: ({ item, deviation }) => (deviation !== null) !== (localStorage.getItem(own + item.id) === String(deviation)),
    set: ({ item, deviation }, isTicked) =>
      isTicked === (deviation !== null) ? localStorage.removeItem(own + item.id) : localStorage.setItem(own + item.id, String(deviation)),
  };
}

/** @type {import("../workbench/source.js").Links} */
const links = {
  trust: "/trust",
  run: ({ control_id }, entry) => `/controls/${control_id}/runs/${entry}`,
  record: (id) => `/records/${encodeURIComponent(id)}`,
  attachment: ({ control_id }, entry) => `/api/v1/controls/${control_id}/follow-ups/${entry}/attachment`,
  list: (population, show, cursor = 0, anchor = "items") =>
    `${links.unfrozen(population)}&freeze=${population.freeze}${show && `&show=${show}`}${cursor > 0 ? `&cursor=${cursor}` : ""}#${anchor}`,
  unfrozen: ({ control_id, period }) => `/controls/${control_id}/population?period=${period}`,
};

/** @type {Source} */
export const portal = {
  async population({ control, period, freeze }) {
    if (!control || !period || !freeze) throw new Doubt("unchecked", "this address names no frozen population");
    return askProof(`/api/v1/controls/${control}/population/proof`, controlLog(control), { period, freeze });
  },
  async sample(id) {
    const proof = await fetchSampleProof(id, "");
    return { text: proof.sample, objectsOf: objectsFrom(id, proof), altered: proof.altered ?? [] };
  },
  remember,
  ticks: storedTicks,
  links,
};

/**
 * Runs the page's checks, if the server gave it a place for their verdict.
 * @param {(panel: Panel) => Promise<void>} verify
 */
export function verifyPage(verify) {
  const section = document.getElementById("verification");
  if (section) verify(new Panel(section, links));
  // A page that the Back button restores was judged before the reader pinned or pasted anything since.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
}
