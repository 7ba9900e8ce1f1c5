// What leaves the page and what comes to it: her saved work, the workbook, the memo and the export.

import { asDoubt } from "../verifier/verdict.js";
import { element, saveFile } from "./dom.js";
import { sentence } from "./text.js";
import { readWorkFile, workText } from "./work-file.js";
import { engagementWorkbook, questionsWorkbook } from "./workbook.js";

/** @typedef {import("./sitting.js").Sitting} Sitting */
/** @typedef {import("./engagement.js").Host} Host */

/**
 * What the workbook and the memo are written from.
 * @param {Sitting} sitting
 * @param {Host} host
 */
export function filed({ all, work, whole, name }, { brought, version }) {
  const [madeAt, none] = [new Date().toISOString().replace(/\.\d+/, ""), { findings: [], unchecked: [], cautions: [] }];
  return { examined: all, work: { ...work, preparer: work.preparer || name }, brought: brought(), whole: whole ?? none, madeAt, version };
}

/**
 * Adds a saved file to her work. If it is refused, her work stays as it was.
 * @param {Sitting} sitting
 * @param {File} file
 * @param {(words: string, tone?: string, before?: Sitting["work"]) => void} say
 */
export async function openWork(sitting, file, say) {
  try {
    const [opened, before] = [await readWorkFile(file, sitting.work.archive), sitting.work];
    sitting.open(opened);
    const standings = sitting.all.map((it) => sitting.standing(it));
    const [holding, lapsed] = [standings.filter((it) => it.conclusion).length, standings.filter((it) => it.lapsed.conclusion).length];
    const fresh = standings.flatMap((it) => it.matters).filter((it) => it.isNew).length;
    const absent = Object.keys(opened.controls).filter((id) => !sitting.examined.has(id));
    const kept = absent.length > 0 ? ` Work on controls that are not here is kept: ${absent.join(", ")}.` : "";
    say(`Opened ${file.name}. Conclusions that hold: ${holding}. Lapsed: ${lapsed}. New to decide: ${fresh}.${kept}`, "info", before);
  } catch (error) {
    say(`${file.name} was not opened: ${asDoubt(error).message}. Your work is as it was.`, "bad");
  }
}

/**
 * @param {Sitting} sitting
 * @param {Host} host
 * @param {Parameters<typeof openWork>[2]} say
 * @returns {import("./cards.js").Part}
 */
export function fileButtons(sitting, host, say) {
  /** @type {(words: string, act: (button: HTMLButtonElement) => unknown, kind?: string) => HTMLButtonElement} */
  const button = (words, act, kind = "button quiet") => {
    const made = element("button", { type: "button", class: kind }, words);
    made.addEventListener("click", async () => {
      if (made.ariaBusy === "true") return;
      made.ariaBusy = "true";
      try {
        await act(made);
      } catch (error) {
        say(`${words} failed. ${sentence(asDoubt(error).message)}`, "bad");
      }
      [made.ariaBusy, made.textContent] = [null, words];
    });
    return made;
  };
  const named = (/** @type {string} */ what, /** @type {string} */ ending) => `${what}_${sitting.period.replace(/[^\w.-]/g, "_")}.${ending}`;
  const picker = element("input", { type: "file", accept: ".json,application/json", "aria-label": "Saved work", hidden: "" });
  picker.addEventListener("change", async () => {
    for (const file of picker.files ?? []) await openWork(sitting, file, say);
    picker.value = "";
  });
  const save = button("Save work", () => {
    saveFile(new Blob([workText(sitting.work)], { type: "application/json" }), named("work", "json"));
    sitting.isSaved = true;
    say("Your work is in your downloads. File it, and give it to your reviewer.");
  });
  const { exportAll } = host;
  const exporting = exportAll && button("Export", async (own) => saveFile(await exportAll((bytes) => (own.textContent = `Exporting: ${(bytes / 1e6).toFixed(1)} MB`)), named("export", "zip")));
  const asking = button("Questions", async () => saveFile(await questionsWorkbook(filed(sitting, host)), named("questions", "xlsx")));
  const whenProven = [
    button("Open work", () => picker.click()),
    ...(exporting ? [exporting] : []),
    asking,
    button("Memo", () => element("a", { href: "#memo" }).click()),
    button("Workbook", async () => saveFile(await engagementWorkbook(filed(sitting, host)), named("workbook", "xlsx")), "button"),
  ];
  const refresh = () => {
    for (const it of whenProven) it.disabled = sitting.whole === null;
    asking.hidden = !sitting.all.some((it) => sitting.standing(it).open.some(({ mark }) => mark !== null));
    save.toggleAttribute("data-unsaved", !sitting.isSaved);
  };
  return { node: element("div", { class: "actions" }, picker, save, ...whenProven), refresh };
}
