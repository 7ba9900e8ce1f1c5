// The engagement's table: a row for each control, drawn as it is proven.

import { counted } from "../verifier/caution.js";
import { decided, reviewed } from "./cards.js";
import { element } from "./dom.js";
import { badge } from "./parts.js";
import { number } from "./text.js";
import { VERDICT_WORDS, isProven, signOffsOf } from "./work.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./work.js").Examined} Examined */
/** @typedef {{id: string, title: string, examined?: Examined, proven?: import("./work.js").Proven | null, standing?: import("./work.js").Standing}} Row */

/** From the worst to the best. */
export const PROOF_WORDS = {
  failed: ["Failed", "fail"],
  unchecked: ["Could not be checked", "warn"],
  unpinned: ["Key not pinned", "unpinned"],
  verified: ["Proven", "proven"],
};

export const MEANING_WORDS = { effective: "Effective", effective_with_exceptions: "With exceptions", not_effective: "Not effective", declined: "Declined" };

/** @type {Record<string, string>} What a sign-off's own verdict takes from it. */
const SIGN_OFF_DOUBTS = { not_fresh: "no fresh sign-in", weaker: "one-time link", unchecked: "signer not checked", unpinned: "key not pinned", failed: "failed verification" };

/** @param {import("../verifier/examined.js").SignOffFact} signOff */
export const signOffDoubts = ({ standing, state, isUnconfirmed }) =>
  [standing !== "current" && standing, SIGN_OFF_DOUBTS[state], isUnconfirmed && "address is the company's word"].filter(Boolean);

const signed = (/** @type {Row} */ { proven }) => (proven ? signOffsOf(proven) : []);

/** @param {Row} row */
function signOffCell(row) {
  const cells = signed(row).map((it) => {
    const { period, meaning, state } = it;
    const doubts = [period !== row.examined?.period && period, ...signOffDoubts(it)].filter(Boolean);
    return element("div", {}, state === "failed" ? badge(["Not authentic", "fail"]) : MEANING_WORDS[meaning], element("small", {}, doubts.join(" · ")));
  });
  return cells.length > 0 ? cells : [badge([row.proven ? "None" : "–"])];
}

/** @param {Row} row */
function conclusionCell({ standing }) {
  if (!standing) return [];
  const { conclusion, open, lapsed, matters } = standing;
  const fresh = matters.filter((it) => it.isNew).length;
  const left = [open.length > 0 && `${number(open.length)} open`, fresh > 0 && `${number(fresh)} new`].filter(Boolean).join(", ");
  if (conclusion) return [decided(conclusion.verdict, VERDICT_WORDS), element("small", {}, left)];
  return [lapsed.conclusion && badge(["Lapsed", "warn"]), " ", badge([left || "To conclude"])];
}

/**
 * @typedef {object} Column
 * @property {string} name
 * @property {(row: Row) => string | number} rank
 * @property {(row: Row) => Child[]} cell
 * @property {boolean} [isFigure] It is totalled, and sorts from the largest down.
 */

/** @type {(name: string, count: (proven: import("./work.js").Proven, standing: import("./work.js").Standing) => number, tone?: string, more?: (row: Row) => string | false | undefined) => Column} */
const figure = (name, count, tone, more) => {
  const rank = (/** @type {Row} */ { proven, standing }) => (proven && standing ? count(proven, standing) : -1);
  const cell = (/** @type {Row} */ row) => {
    const n = rank(row);
    return [element("span", { class: n > 0 ? (tone ?? null) : "muted" }, n < 0 ? "–" : number(n)), n >= 0 && element("small", {}, more?.(row) || null)];
  };
  return { name, rank, cell, isFigure: true };
};

/** @type {Column[]} */
const COLUMNS = [
  {
    name: "Control",
    rank: (row) => row.id,
    cell: ({ id, title, examined, proven }) => {
      const about = [id, proven?.definition?.about?.process, proven?.definition?.about?.key && "Key"].filter(Boolean).join(" · ");
      return [examined ? element("a", { href: `#control/${id}` }, title || id) : title || id, element("small", {}, about)];
    },
  },
  {
    name: "Proof",
    rank: ({ examined }) => (examined ? Object.keys(PROOF_WORDS).indexOf(examined.state) : 9),
    cell: ({ examined }) => [badge(examined ? PROOF_WORDS[examined.state] : ["Checking…"])],
  },
  figure("Cautions", (it) => it.cautions.length, "warn"),
  figure("Items", (it) => it.items.length, undefined, (row) => row.proven?.provisional && "so far"),
  figure("Proposed deviations", (_, it) => it.deviations.sealed, "bad", ({ standing }) => {
    const { sealed, hers } = standing?.deviations ?? {};
    return hers !== sealed && `you count ${number(hers ?? 0)}`;
  }),
  figure("Incidents", (it) => it.incidents.length),
  figure("Changes", (it) => it.changes.length, undefined, ({ proven }) => {
    const lacking = proven?.changes.filter((it) => it.needsAuthorization && !it.authorization).length;
    return !!lacking && `${number(lacking)} unauthorized`;
  }),
  figure("Corrections", (it) => it.corrections.length),
  { name: "Owner's sign-off", rank: (row) => signed(row).map((it) => it.meaning).join(), cell: signOffCell },
  { name: "Your conclusion", rank: ({ standing }) => standing?.conclusion?.verdict ?? "", cell: conclusionCell },
  { name: "Review", rank: ({ standing }) => Number(standing?.review?.signed ?? -1), cell: ({ standing }) => [standing?.review ? reviewed(standing.review) : badge([standing?.lapsed.review ? "Lapsed" : "–"])] },
];

/** @type {Record<string, (row: Row) => unknown>} */
const SHOWS = {
  "All controls": () => true,
  "With open work": ({ standing }) => !standing?.conclusion || standing.open.length,
  "With something new": ({ standing }) => standing?.lapsed.conclusion ?? standing?.matters.some((it) => it.isNew),
  "Not proven": ({ examined }) => !examined || !isProven(examined),
  "With deviations": ({ standing }) => standing && standing.deviations.sealed + standing.deviations.hers,
  "With cautions": ({ proven }) => proven?.cautions.length,
  "With changes": ({ proven }) => proven?.changes.length,
  "With corrections": ({ proven }) => proven?.corrections.length,
  "Not signed by the owner": ({ proven }) => proven && !proven.signOffs.some((it) => it.standing === "current" && it.meaning !== "declined" && it.state !== "failed"),
  "Not signed off in review": ({ standing }) => !standing?.review?.signed,
};

/** @type {(label: string, field: HTMLElement) => HTMLElement} */
const labelledField = (label, field) => element("label", {}, label, field);

/**
 * It keeps its order and filters while she visits other views.
 * @param {import("./cards.js").Bench} bench
 * @returns {import("./cards.js").Part & {shown: () => string[]}}
 */
export function controlsTable({ sitting }) {
  const options = (/** @type {string[]} */ all) => all.map((it) => element("option", { value: it }, it));
  const [search, show] = [element("input", { type: "search", placeholder: "Id, title or owner" }), element("select", {}, ...options(Object.keys(SHOWS)))];
  const [process, key] = [element("select", {}, element("option", { value: "" }, "All")), element("select", {}, ...options(["All", "Key", "Non-key"]))];
  const fields = [labelledField("Find", search), labelledField("Show", show), labelledField("Process", process), labelledField("Key or non-key", key)];
  const [body, foot] = [element("tbody"), element("tfoot")];
  let [by, direction] = [COLUMNS[0], 1];
  /** @type {Map<string, {standing: unknown, node: HTMLElement}>} A row is drawn again only when it has changed. */
  const drawn = new Map();

  /** @type {() => Row[]} */
  const allRows = () =>
    sitting.listed.map(({ control_id: id, title }) => {
      const examined = sitting.examined.get(id);
      return examined ? { id, title: sitting.title(examined), examined, proven: examined.proven, standing: sitting.standing(examined) } : { id, title };
    });
  const matches = (/** @type {Row} */ row) => {
    const [definition, fold] = [row.proven?.definition, (/** @type {string} */ it) => it.normalize("NFKC").toLocaleUpperCase()];
    // One that is not proven might be of any process.
    const isAbout = !row.proven || ((!process.value || definition?.about?.process === process.value) && (key.value === "All" || definition?.about?.key === (key.value === "Key")));
    return isAbout && SHOWS[show.value](row) && fold(`${row.id} ${row.title} ${definition?.owner ?? ""}`).includes(fold(search.value.trim()));
  };
  const nodeOf = (/** @type {Row} */ row) => {
    const known = drawn.get(row.id);
    if (known && known.standing === row.standing) return known.node;
    const cells = COLUMNS.map((it) => element("td", { class: it.isFigure ? "figure" : null }, ...it.cell(row)));
    const node = element("tr", { "data-control": row.id, "data-state": row.examined?.state ?? "pending" }, ...cells);
    drawn.set(row.id, { standing: row.standing, node });
    return node;
  };
  /** @type {(rows: Row[], all: number) => HTMLElement} */
  const totals = (rows, all) => {
    const having = (/** @type {(row: Row) => unknown} */ holds) => `${number(rows.filter(holds).length)} of ${number(rows.length)}`;
    /** @type {Record<string, string>} */
    const words = {
      Control: `${rows.length < all ? `${number(rows.length)} of ` : ""}${counted(all, "control")}`,
      Proof: having((it) => it.examined?.state === "verified"),
      "Owner's sign-off": having((it) => it.proven && !SHOWS["Not signed by the owner"](it)),
      "Your conclusion": having((it) => it.standing?.conclusion),
      Review: having((it) => it.standing?.review?.signed),
    };
    const total = (/** @type {Column} */ it) => words[it.name] ?? number(rows.reduce((sum, row) => sum + Math.max(0, Number(it.rank(row))), 0));
    return element("tr", {}, ...COLUMNS.map((it) => element("td", { class: it.isFigure ? "figure" : null }, total(it))));
  };

  const refresh = () => {
    const all = allRows();
    const abouts = all.flatMap((it) => it.proven?.definition?.about ?? []);
    const [processes, chosen] = [[...new Set(abouts.flatMap((it) => it.process ?? []))].sort(), process.value];
    if (processes.length !== process.length - 1) process.replaceChildren(process.options[0], ...options(processes));
    process.value = processes.includes(chosen) ? chosen : "";
    [fields[2].hidden, fields[3].hidden] = [processes.length === 0, abouts.every((it) => it.key === null)];

    const rows = all.filter(matches).sort((a, b) => direction * (Number(by.rank(a) > by.rank(b)) - Number(by.rank(a) < by.rank(b))));
    const nodes = rows.map(nodeOf);
    // Rows that stay where they are keep the focus.
    for (const old of [...body.children].filter((it) => !nodes.some((node) => node === it))) old.remove();
    nodes.forEach((node, at) => body.children[at] === node || body.insertBefore(node, body.children[at] ?? null));
    foot.replaceChildren(totals(rows, all.length));
    COLUMNS.forEach((it, at) => headings[at].setAttribute("aria-sort", it !== by ? "none" : direction > 0 ? "ascending" : "descending"));
  };
  const headings = COLUMNS.map((column) => {
    const button = element("button", { type: "button" }, column.name);
    button.addEventListener("click", () => {
      [by, direction] = [column, by === column ? -direction : column.isFigure ? -1 : 1];
      refresh();
    });
    return element("th", { scope: "col", class: column.isFigure ? "figure" : null }, button);
  });
  const filters = element("div", { class: "fields", role: "search" }, ...fields);
  filters.addEventListener("input", refresh);
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body, foot);
  const node = element("div", { class: "controls" }, filters, element("div", { class: "table", role: "group", "aria-label": "Controls", tabindex: "0" }, table));
  return { node, refresh, shown: () => allRows().filter(matches).map((it) => it.id) };
}
