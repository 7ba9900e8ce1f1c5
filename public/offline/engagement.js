// verify.html over an engagement's export. Pages from disk share their storage, so her work lives only here and in her file.

import { element } from "../workbench/dom.js";
import { Engagement } from "../workbench/engagement.js";
import { Sitting } from "../workbench/sitting.js";
import { newWork } from "../workbench/work.js";
import { examineAll } from "./provers.js";

/** @type {Map<string, Sitting>} The last of each archive, whose work goes on over its next export. */
const sittings = new Map();
/** @type {Engagement | undefined} */
let page;

const asked = /** @type {HTMLDetailsElement} */ (document.getElementById("asked"));

export function closeExport() {
  page?.close();
  page = undefined;
}

/**
 * @param {HTMLElement} place
 * @param {File} zip
 * @param {import("../verifier/export.js").Export} opened
 * @param {import("../verifier/bundle.js").Brought} brought
 */
export async function showExport(place, zip, { period, controls }, brought) {
  const sitting = new Sitting(period, controls.map((control_id) => ({ control_id, title: "" })), newWork(""));
  sitting.name = [...sittings.values()].at(-1)?.name ?? "";
  const reach = () => (brought.controls?.length ? "The controls were compared with your list." : "Which controls it holds is the company's word: give your own list.");
  const own = (page = new Engagement(sitting, { brought: () => brought, version: document.getElementById("version")?.textContent ?? "", reach }));
  const heading = element("h2", { class: "subject" }, zip.name);
  place.replaceChildren(heading, own.node);
  asked.open = false;

  const whole = await examineAll(controls.map((control) => ({ control, zip })), brought, (examined) => {
    const { proven } = examined;
    if (page === own && proven && sitting.work.archive === "") {
      const earlier = sittings.get(proven.archive);
      [sitting.work, sitting.isSaved] = [earlier?.work ?? newWork(proven.archive), earlier?.isSaved ?? true];
      sittings.set(proven.archive, sitting);
      heading.replaceChildren(element("span", {}, `${proven.company}, ${examined.period}`, element("small", {}, `File: ${zip.name}`)));
    }
    sitting.add(examined);
  });
  sitting.finish(whole);
}

addEventListener("beforeunload", (event) => [...sittings.values(), page?.sitting].some((it) => it && (!it.isSaved || it.typed.size > 0)) && event.preventDefault());
