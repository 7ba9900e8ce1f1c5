// Sampling, for firms whose method asks for it: one seed and one sizing rule for the chosen controls.

import { counted } from "../verifier/caution.js";
import { itemDeviation } from "../verifier/item.js";
import { controlLink } from "./cards.js";
import { element } from "./dom.js";
import { itemFollowUp } from "./item.js";
import { authenticity, fold, settingOf } from "./matter-facts.js";
import { bareTable, link, section, status } from "./parts.js";
import { number } from "./text.js";
import { occurrenceName } from "./when.js";

/** @typedef {import("./work.js").Proven} Proven */

/**
 * What the sample found, and beside it what it missed.
 * @param {Proven} proven
 */
function findingOf({ items, sample }) {
  const [rows, proposed] = [sample?.rows ?? [], items.filter(itemDeviation)];
  const [found, drawn] = [rows.filter((it) => it.deviation !== null).length, new Set(rows.map((it) => it.item))];
  const beyond = proposed.filter((it) => !drawn.has(it.id)).length;
  const words = `${counted(found, "proposed deviation")} in ${counted(rows.length, "sampled item")}. `;
  if (beyond === 0) return [words, "The rest of the population has none."];
  return [words, element("strong", { class: "missed-by" }, `The population has ${number(beyond)} that the sample missed.`)];
}

/** @param {import("./matter-facts.js").Setting} setting */
function sampledItems(setting) {
  const { control_id, proven, links } = setting;
  const byId = new Map(proven.items.map((it) => [it.id, it]));
  const rows = proven.sample?.rows.flatMap(({ item: id, authentic, deviation }) => {
    const item = byId.get(id);
    if (!item) return [];
    const name = link(item.runs.length > 0 ? links?.run({ control_id }, item.runs[0]) : undefined, occurrenceName(item, proven.zone));
    return [[name, status(item.status, item.warning), authenticity(setting, authentic), itemFollowUp(item), deviation ?? "None"]];
  });
  return bareTable(`Sample of ${control_id}`, ["Occurrence", "As sealed", "Evidence", "Follow-up", "Proposed deviation"], rows ?? []);
}

/** @param {import("./matter-facts.js").Setting} setting */
export function samplePart(setting) {
  const seed = element("p", { class: "muted" }, `Seed: ${setting.proven.sample?.seed}`);
  return section("Sample", element("p", {}, ...findingOf(setting.proven)), seed, fold("List the sampled items", () => sampledItems(setting)));
}

/**
 * @param {import("./cards.js").Bench} bench
 * @param {string[]} chosen
 * @param {(sampling: import("./work.js").Sampling) => void} draw
 */
function drawForm({ sitting }, chosen, draw) {
  const last = sitting.work.sampling?.period === sitting.period ? sitting.work.sampling : null;
  const seed = element("input", { required: "", maxlength: "200", pattern: ".*\\S.*", autocomplete: "off", value: last?.seed ?? null });
  const size = element("input", { type: "number", min: "1", max: "10000", placeholder: "By frequency", value: typeof last?.size === "number" ? String(last.size) : null });
  const ticks = sitting.listed.map(({ control_id }) => element("input", { type: "checkbox", value: control_id, checked: (last?.controls ?? chosen).includes(control_id) ? "" : null }));
  const labels = ticks.map((tick, at) => element("label", {}, tick, `${tick.value} ${sitting.listed[at].title}`));
  const [summary, button] = [element("summary"), element("button", { class: "button" }, "Draw the sample")];
  const form = element(
    "form",
    { class: "panel" },
    element("div", { class: "fields" }, element("label", {}, "Seed", seed), element("label", {}, "Items for each control", size), element("div", {}, button)),
    element("p", { class: "muted" }, "Choose a new seed yourself. By frequency means 45 for many times a day, 25 for daily or per event, 5 for weekly, 2 for monthly or quarterly, and else 1."),
    element("details", {}, summary, element("fieldset", { class: "ticks", "aria-label": "Controls" }, ...labels)),
  );
  const ticked = () => ticks.filter((it) => it.checked).map((it) => it.value);
  const count = () => {
    summary.textContent = `For ${number(ticked().length)} of ${counted(ticks.length, "control")}`;
    button.disabled = ticked().length === 0 || sitting.whole === null;
  };
  count();
  form.addEventListener("input", count);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    draw({ period: sitting.period, seed: seed.value, size: size.value ? size.valueAsNumber : "by_frequency", controls: ticked() });
  });
  return form;
}

/**
 * @param {import("./cards.js").Bench} bench
 * @param {string[]} chosen Those that the table's filters show.
 * @param {(sampling: import("./work.js").Sampling) => void} [draw] An export cannot draw again.
 * @returns {import("./cards.js").Part}
 */
export function sampleView(bench, chosen, draw) {
  const sampled = bench.sitting.all.flatMap((examined) => (examined.proven?.sample ? [{ examined, proven: examined.proven }] : []));
  const rows = sampled.map(({ examined, proven }) => [
    [controlLink(bench, examined), element("small", {}, examined.control)],
    number(proven.items.length),
    [...findingOf(proven), fold("List the sampled items", () => sampledItems(settingOf(bench, examined, proven)))],
  ]);
  const { seed, basis } = sampled[0]?.proven.sample ?? {};
  const node = element(
    "div",
    { class: "samples" },
    element("p", { class: "muted" }, "Every item is tested already. A sample is for firms whose method asks for one, and takes nothing from what the population shows."),
    draw ? drawForm(bench, chosen, draw) : sampled.length === 0 && element("p", { class: "empty" }, "This export holds no sample. Draw one in the portal, and export again."),
    sampled.length > 0 && element("p", {}, "Your browser drew these from the seed ", element("code", {}, seed ?? ""), basis === "table" ? ", by frequency." : "."),
    sampled.length > 0 && bareTable("Samples", ["Control", "#Items", "What the sample shows"], rows),
  );
  return { node, refresh() {} };
}
