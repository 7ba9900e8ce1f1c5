// The graph and its links, drawn from proven records alone.

import { counted } from "../verifier/caution.js";
import { element, shape } from "../workbench/dom.js";
import { link, notice, status, table } from "../workbench/parts.js";
import { utc } from "../workbench/text.js";
import { linked, marked } from "./compare.js";
import { status as statusFact } from "./facts.js";

/** @typedef {import("../verifier/lineage.js").Graph} Graph */
/** @typedef {import("../verifier/lineage.js").GraphNode} GraphNode */
/** @typedef {import("../verifier/lineage.js").Edge} Edge */

export const LIMITS =
  "The server finds these records in its index, among those that your access covers. Your browser proves each record " +
  "and each link between two. It cannot prove that none is left out, so a source, a break and the list of checks also " +
  "rest on the server's search. Where several jobs fit, each is only a candidate. Of one job's runs that fit, the latest " +
  "is shown. Checks from other environments are left out; a hash leads to all of these.";

const BREAK =
  "A job read content that no sealed run in your access made, although one had made a dataset of that name. It was " +
  "changed in between, or made by a run that was not sealed or that you cannot see.";

const CANDIDATES = "Several jobs fit, or one made the same content under another name or in another environment. None of them is credited.";

const KIND_WORDS = { job: "Job", source: "Source", break: "Break", parent: "Parent invocation", check: "Check" };
const EDGE_CLASSES = { read_by: "edge", differs: "edge differs", candidate: "edge candidate", checked_by: "edge aside", started: "edge aside" };
const [WIDTH, HEIGHT, MARGIN, LETTERS] = [188, 58, 28, 24];
const [ACROSS, DOWN] = [WIDTH + 24, HEIGHT + 44];
/** More boxes side by side would print too small to read. */
const MOST_ACROSS = 4;

/** @type {(node: GraphNode) => string} */
export const nameOf = (node) => node.name ?? "An unnamed input";

/** @type {(words: string, most: number) => string} */
const cut = (words, most) => ([...words].length > most ? `${[...words].slice(0, most - 1).join("")}…` : words);

/** @type {(hash: string) => string} */
const short = (hash) => cut(hash.replace(/^sha256:/, ""), 13);

/** @type {(field: string, value: string) => string} */
const searchFor = (field, value) => (value === "" ? "/lineage" : `/lineage?${new URLSearchParams({ [field]: value })}`);

/** @type {(hash: string) => Node} */
const hashLink = (hash) => element("a", { class: "hash", href: searchFor("hash", hash) }, short(hash));

/** @type {(first: import("../workbench/dom.js").Child, second: string) => Node} */
export const twoLines = (first, second) => element("span", {}, first, element("small", {}, second));

/**
 * @param {Graph} graph
 * @param {number} at
 */
function target({ records, nodes }, at) {
  const { hash } = nodes[at];
  if (at < records.length) return `/records/${records[at].id}${records[at].isJob ? "/lineage" : ""}`;
  return hash === null ? searchFor("parent", nameOf(nodes[at])) : searchFor("hash", hash);
}

/** @type {(node: GraphNode) => number[]} */
const corner = (node) => [MARGIN + node.column * ACROSS, MARGIN + node.row * DOWN];

/**
 * @param {GraphNode[]} nodes
 * @param {Edge} edge
 */
function line(nodes, edge) {
  const [from, to] = [nodes[edge.from], nodes[edge.to]];
  const [[left, top], [endLeft, end]] = [corner(from), corner(to)];
  const [x, y, endX] = [left + WIDTH / 2, top + HEIGHT, endLeft + WIDTH / 2];
  const way =
    to.row === from.row + 1
      ? `C${x},${y + 24} ${endX},${end - 32} ${endX},${end - 8}`
      : `V${y + 10} H${left - 12} V${end - 16} H${endX}`;
  const head = shape("path", { class: "head", d: `M${endX},${end} l-4,-7 h8 z` });
  return shape("g", { class: EDGE_CLASSES[edge.relation] }, shape("path", { d: `M${x},${y} ${way} V${end}` }), head);
}

/**
 * @param {Graph} graph
 * @param {GraphNode} node
 * @param {number} at
 */
function box(graph, node, at) {
  const record = graph.records.at(at);
  const [x, y] = corner(node);
  const badge = record && status(record.result, record.warning);
  let [above, below] = [KIND_WORDS[node.kind], short(node.hash ?? "")];
  if (record) {
    const usual = node.unshown > 0 ? `${counted(node.unshown, "input")} not shown` : utc(record.time);
    const ofJob = graph.isOnlyCandidate(at) ? "a candidate" : usual;
    [above, below] = [`${above} · ${record.isJob ? ofJob : badge?.textContent}`, record.dataset ?? ""];
  }
  /** @type {(name: string, down: number, said: string) => Node} */
  const words = (name, down, said) => shape("text", { class: name, x: x + 10, y: y + down }, said);
  return shape(
    "a",
    { class: `node ${node.kind} ${badge?.classList[1] ?? "loose"}${at === 0 ? " focus" : ""}`, href: target(graph, at) },
    shape("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 6 }),
    words("small", 16, above),
    words("name", 33, cut(nameOf(node), LETTERS)),
    words("small", 49, cut(below, LETTERS + 4)),
  );
}

/**
 * The nodes, with each long row broken into several.
 * @param {GraphNode[]} nodes
 */
function wrapped(nodes) {
  const breaks = nodes.filter((it) => it.column > 0 && it.column % MOST_ACROSS === 0);
  return nodes.map((it) => {
    const above = breaks.filter(({ row, column }) => row < it.row || (row === it.row && column <= it.column));
    return { ...it, row: it.row + above.length, column: it.column % MOST_ACROSS };
  });
}

/** @param {Graph} graph */
export function graphFigure(graph) {
  const nodes = wrapped(graph.nodes);
  const width = Math.max(...nodes.map((it) => corner(it)[0])) + WIDTH + MARGIN;
  const height = Math.max(...nodes.map((it) => corner(it)[1])) + HEIGHT + MARGIN;
  const shapes = [...graph.edges.map((edge) => line(nodes, edge)), ...nodes.map((node, at) => box(graph, node, at))];
  const frame = { class: "graph", role: "group", "aria-label": "The graph; the page says the same in words", tabindex: "0" };
  const drawing = element("div", frame, shape("svg", { width, height, viewBox: `0 0 ${width} ${height}` }, ...shapes));
  return element("section", { class: "graph-part" }, element("h2", {}, "Graph"), drawing);
}

/**
 * @param {Graph} graph
 * @param {Edge} edge
 */
function linkRow(graph, edge) {
  const { from, to, relation, content } = edge;
  const end = (/** @type {number} */ at) => twoLines(link(target(graph, at), nameOf(graph.nodes[at])), KIND_WORDS[graph.nodes[at].kind]);
  const made = graph.nodes[from].kind === "job" ? `${graph.isLate(edge) ? "only later " : ""}made what ` : "";
  const supplied = graph.isLate(edge) ? "only later made the same content as was used by" : "is a candidate for having supplied";
  const candidate = content ? supplied : "is a candidate for having started";
  const how = { candidate, started: "started", differs: "made another version of", read_by: `${made}was read by`, checked_by: `${made}was checked by` };
  return [end(from), how[relation], end(to), content ? twoLines(hashLink(content.hash), content.name ?? "") : "–"];
}

/**
 * What the server's table of records must state.
 * @param {Graph} graph
 */
export function recordFacts({ records }) {
  const rows = records.map(({ id, name, isJob, isProduction, time, control, result, warning, dataset, contents: [hash], promptVersion }) => [
    [linked(`/records/${id}`, name), marked("small", {}, `${isJob ? "Job" : "Check"}${isProduction ? "" : ", outside production"}`)],
    utc(time),
    control,
    isJob && result === "pass" ? "–" : statusFact(result, warning),
    dataset ?? "–",
    hash === undefined ? "–" : marked("a", { class: "hash", href: searchFor("hash", hash) }, short(hash)),
    promptVersion === null ? "–" : linked(searchFor("prompt_version", promptVersion), promptVersion),
  ]);
  return ["Records", ["Job or check", "Started", "Control", "Result", "Dataset", "Hash", "Prompt version"], ...rows];
}

/** @param {Graph} graph */
export function graphParts(graph) {
  const { nodes } = graph;
  const edges = graph.edges.toSorted((a, b) => nodes[a.to].row - nodes[b.to].row || nodes[a.to].column - nodes[b.to].column);
  const links = table("Links", ["From", "How", "To", "Content"], edges.map((edge) => linkRow(graph, edge)));
  return [
    ...nodes.filter((it) => it.kind === "break").map((it) => notice("bad", `Break at ${nameOf(it)}.`, BREAK)),
    graph.edges.some((it) => it.relation === "candidate") && notice("warn", "Some jobs are only candidates.", CANDIDATES),
    element("div", { class: "beside" }, graphFigure(graph), links),
  ];
}
