// What the pages of the trail share: proving the checkpoint that the address names, and showing the verdict.

import { checkFreeze } from "../verifier/trail.js";
import { rememberProven } from "../workbench/source.js";
import { askProof } from "./api.js";
import { portal, verifyPage } from "./source.js";

/** The address is what the reader asked for; the HTML is only what the server answered. */
export const query = new URLSearchParams(location.search);

/**
 * @param {string} path Of the proof.
 * @param {string} parameter The part of the address that says which events to open.
 * @param {string} noun
 * @param {(steps: import("../verifier/steps.js").Steps, frozen: import("../verifier/trail.js").Frozen) => Promise<string | undefined>} check
 *   Adds the page's own steps, and says what their success means.
 */
export function verifyFrozenPage(path, parameter, noun, check) {
  verifyPage(async (panel) => {
    const [{ steps }, checkpoint] = [panel, query.get("checkpoint") ?? ""];
    const asked = askProof(path, "", { checkpoint, [parameter]: query.get(parameter) ?? "" });
    const { frozen, catalog, extended } = await checkFreeze(steps, asked, checkpoint);
    const meaning = await check(steps, frozen);
    await rememberProven(steps, portal, catalog && { log: { checkpoint: catalog.checkpoint, catalog }, extended });
    panel.showVerdict(noun);
    if (meaning && steps.holds) panel.explain(meaning);
    if (steps.state !== "failed") panel.foldSteps();
  });
}
