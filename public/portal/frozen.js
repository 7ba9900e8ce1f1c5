// What the pages of the trail share: proving the checkpoint that the address names, and showing the verdict.

import { heldSizes } from "../verifier/history.js";
import { Steps } from "../verifier/steps.js";
import { checkTrails } from "../verifier/trail.js";
import { element } from "../workbench/dom.js";
import { showPending, showVerdict } from "../workbench/panel.js";
import { fetchJson } from "./api.js";
import { recall, remember } from "./memory.js";

/** The address is what the reader asked for; the HTML is only what the server answered. */
export const query = new URLSearchParams(location.search);

/**
 * @param {string} path Of the proof.
 * @param {string} parameter The part of the address that says which events to open.
 * @param {string} noun
 * @param {(steps: Steps, trails: Awaited<ReturnType<typeof checkTrails>>["trails"]) => Promise<string | undefined>} check
 *   Adds the page's own steps, and says what their success means.
 */
export async function verifyFrozenPage(path, parameter, noun, check) {
  const panel = document.getElementById("verification");
  if (!panel) return;
  // A page that the Back button restores was judged before the reader pinned or pasted anything since.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  showPending(panel);
  const checkpoint = query.get("checkpoint") ?? "";
  const ask = async () => {
    const trust = recall();
    const catalog_sizes = heldSizes(trust.held, "catalog").join(",");
    return { trust, reply: await fetchJson(path, { checkpoint, [parameter]: query.get(parameter) ?? "", catalog_sizes }) };
  };
  const steps = new Steps();
  const { trails, catalog, extended } = await checkTrails(steps, ask(), checkpoint);
  const meaning = await check(steps, trails);

  const holds = () => steps.state === "verified" || steps.state === "unpinned";
  if (catalog && extended && holds()) {
    try {
      remember({ checkpoint: catalog.checkpoint, catalog }, extended);
    } catch (error) {
      await steps.run("memory", "Is today's checkpoint remembered?", error, () => Promise.reject(error));
    }
  }
  showVerdict(panel, steps, noun);
  if (meaning && holds()) {
    const advice = [" ", element("a", { href: "/trust" }, "Pin the company's key"), " to rule out that the portal made up a key of its own."];
    panel.querySelector("p")?.replaceChildren(meaning, ...(steps.state === "unpinned" ? advice : []));
  }
  if (steps.state !== "failed") {
    panel.append(element("details", { class: "folded" }, element("summary", {}, "How it was checked"), panel.querySelector("ol")));
  }
}
