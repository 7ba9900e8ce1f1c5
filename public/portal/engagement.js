// An auditor's Home: takes a checkpoint, proves every control as of it, and keeps a draft of her work in this browser.

import { Findings } from "../verifier/bundle-files.js";
import { compareControls } from "../verifier/bundled.js";
import { aText, anId, listOf, objectOf, orNull } from "../verifier/shape.js";
import { Doubt, asDoubt } from "../verifier/verdict.js";
import { element } from "../workbench/dom.js";
import { Engagement } from "../workbench/engagement.js";
import { notice } from "../workbench/parts.js";
import { pinnedWith, readPinned, replacedBy } from "../workbench/pinned.js";
import { Sitting, controlsIn } from "../workbench/sitting.js";
import { sentence } from "../workbench/text.js";
import { readWork } from "../workbench/work-file.js";
import { newWork } from "../workbench/work.js";
import { fetchJson, fetchLong } from "./api.js";
import { recallPinned, setPinned } from "./memory.js";
import { examineAll, remembered } from "./provers.js";
import { portal } from "./source.js";

const aList = objectOf({ period: aText, controls: listOf(objectOf({ control_id: anId, title: orNull(aText) })) });

const frame = /** @type {HTMLElement} */ (document.getElementById("engagement"));
const { archive = "", viewer } = document.querySelector("main")?.dataset ?? {};
/** Not under "tickmark.", which is forgotten with the keys. */
const DRAFT = `tickmark-work ${archive} ${viewer}`;

/**
 * The address's, or else a fresh one, which the address then names. If the emitter gives none, each log's newest must do.
 * @param {string} period
 */
async function checkpointFor(period) {
  const named = new URLSearchParams(location.search).get("checkpoint");
  if (named) return named;
  const answer = await fetch(`/freeze?${new URLSearchParams({ back: "/", period })}`, { method: "POST" }).catch(() => null);
  const taken = answer?.ok && new URL(answer.url).searchParams.get("checkpoint");
  if (taken) history.replaceState(null, "", `/?${new URLSearchParams({ period, checkpoint: taken })}${location.hash}`);
  return taken || "";
}

/** @param {() => void} then */
function pinForm(then) {
  const [field, refusal] = [element("input", { required: "", autocomplete: "off", spellcheck: "false" }), element("span", { role: "alert" })];
  const label = element("label", {}, "The key's fingerprint, or the engagement letter's line", field);
  const form = element("form", { class: "pin" }, label, element("button", { class: "button" }, "Pin this"), refusal);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      const [given, pinned] = [await readPinned(field.value), recallPinned()];
      if (replacedBy(pinned, given).length > 0) throw new Doubt("unchecked", "this differs from what you pinned; give it under Trust, which shows how");
      setPinned(pinnedWith(pinned, given));
      refusal.textContent = given.key ? "" : "That is pinned. The key is still needed.";
      then();
    } catch (error) {
      refusal.textContent = sentence(asDoubt(error).message);
    }
  });
  return form;
}

/** @param {(ids: string[]) => void} compare */
function listForm(compare) {
  const field = element("textarea", { rows: "3", autocomplete: "off", spellcheck: "false" });
  const form = element("form", { class: "pin" }, element("label", {}, "The ids in your control matrix", field), element("button", { class: "button" }, "Compare"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    compare(controlsIn(field.value));
  });
  return element("details", {}, element("summary", {}, "Compare with your own list"), form);
}

/**
 * Restores her draft, keeps it from now on, and follows what she does in other tabs.
 * @param {Sitting} sitting
 * @param {Engagement} page
 */
function keepDraft(sitting, page) {
  let [isKept, kept] = [true, sitting.work];
  const restore = () => {
    const text = localStorage.getItem(DRAFT);
    if (text !== null) sitting.replace((kept = readWork(text, archive)));
  };
  const guarded = (/** @type {() => void} */ use) => {
    try {
      use();
    } catch (error) {
      // A draft that cannot be read is not written over.
      isKept = false;
      const why = error instanceof Doubt ? `its draft cannot be read, as ${error.message.split(";")[0]}` : "its storage is blocked or full";
      queueMicrotask(() => page.say(`This browser keeps no draft of your work: ${why}. Use Save work before you leave.`, "warn"));
    }
  };
  guarded(restore);
  sitting.listeners.push(() => isKept && sitting.work !== kept && guarded(() => localStorage.setItem(DRAFT, JSON.stringify((kept = sitting.work)))));
  addEventListener("storage", ({ key }) => key === DRAFT && isKept && guarded(restore));
  addEventListener("beforeunload", (event) => (sitting.typed.size > 0 || (!isKept && !sitting.isSaved)) && event.preventDefault());
}

async function start() {
  const period = frame.dataset.period ?? "";
  // The list comes after the checkpoint, so that it lacks no control which that pins.
  const checkpoint = await checkpointFor(period);
  const { controls } = aList(await fetchJson("/api/v1/engagement", { period }), "the list of controls");
  if (controls.length === 0) return frame.replaceChildren(element("p", { class: "empty" }, "No control of your scope was in force or ran in this period."));

  const sitting = new Sitting(period, controls.map((it) => ({ ...it, title: it.title ?? "" })), newWork(archive));
  sitting.name = frame.dataset.person ?? "";
  const sampling = () => (sitting.work.sampling?.period === period ? sitting.work.sampling : null);
  const query = (/** @type {ReturnType<typeof sampling>} */ drawn) =>
    new URLSearchParams({ period, ...(checkpoint && { checkpoint }), ...(drawn && { seed: drawn.seed, size: String(drawn.size) }) });

  let [proving, provenWith] = [Promise.resolve(), ""];
  /** @type {string[]} */
  let hers = [];
  const prove = () => {
    const [ids, drawn] = [controls.map((it) => it.control_id), sampling()];
    provenWith = JSON.stringify(drawn);
    proving = proving.then(async () => {
      sitting.expect(ids);
      const listing = new Findings();
      compareControls(ids, hers, listing);
      /** @type {import("../workbench/provers.js").WholeReport} */
      const whole = { findings: listing.failed, unchecked: [], cautions: [] };
      for (const isSampled of [true, false]) {
        const own = ids.filter((id) => !!drawn?.controls.includes(id) === isSampled);
        const jobs = own.map((control) => ({ control, zip: `/api/v1/controls/${control}/export?${query(isSampled ? drawn : null)}` }));
        if (jobs.length === 0) continue;
        const { findings, unchecked, cautions } = await examineAll(jobs, remembered(), (it) => sitting.add(it));
        Object.assign(whole, { findings: [...whole.findings, ...findings], unchecked: [...whole.unchecked, ...unchecked], cautions: [...whole.cautions, ...cautions] });
      }
      sitting.finish(whole);
    }).catch(giveUp);
  };
  const page = new Engagement(sitting, {
    brought: () => ({ ...remembered(), controls: hers }),
    version: document.querySelector("footer p:last-child")?.textContent?.replace("Tickmark ", "") ?? "",
    reach: () => `${checkpoint ? "" : "No fresh checkpoint could be taken, so each is as of its log's newest. "}${hers.length > 0 ? "The controls were compared with your list." : "The list of controls is the server's word."}`,
    listForm: listForm((ids) => ((hers = ids), prove())),
    pinForm: pinForm(prove),
    isNamed: true,
    links: portal.links,
    draw: (drawn) => sitting.replace({ ...sitting.work, sampling: drawn }),
    exportAll(onBytes) {
      const sizes = new Set(remembered().held?.filter((it) => it.fingerprint === null && it.checkpoint.origin.endsWith("/catalog")).map((it) => it.checkpoint.head.size));
      return fetchLong(`/api/v1/export?${query(sampling())}${sizes.size > 0 ? `&catalog_sizes=${[...sizes]}` : ""}`, onBytes);
    },
  });
  keepDraft(sitting, page);
  frame.replaceChildren(page.node);
  prove();
  // A seed may also come with a saved file, or from another tab.
  sitting.listeners.push((what) => what === "work" && JSON.stringify(sampling()) !== provenWith && prove());
}

/** @param {unknown} error */
function giveUp(error) {
  const words = `${sentence(asDoubt(error).message)} This says nothing for or against the evidence.`;
  frame.querySelector(".engagement, .notice")?.replaceWith(notice("warn", "Not checked by your browser.", words));
}

start().catch(giveUp);
// A page that the Back button restores was judged before she pinned or pasted anything since.
addEventListener("pageshow", (event) => event.persisted && location.reload());
