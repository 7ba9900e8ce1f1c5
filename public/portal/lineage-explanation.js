// How an output was produced, from proven records alone.

import { counted } from "../verifier/caution.js";
import { checked } from "../verifier/lineage.js";
import { element } from "../workbench/dom.js";
import { link, pairs, section, status } from "../workbench/parts.js";
import { tally, utc } from "../workbench/text.js";
import { nameOf, twoLines } from "./lineage-parts.js";

/** @typedef {[string, import("../workbench/dom.js").Child]} Row */
/** @typedef {{graph: import("../verifier/lineage.js").Graph, steps: number[], loose: number[]}} Account */

const CAUTIONS = [
  "A fingerprint (SHA-256) is computed from a file's content, and changes if one character does. Two steps are joined " +
    "only where the fingerprint of what one made is that of what the other read, and no other job fits.",
  "Each job reported its own step. Sealing shows that the report has not changed since; it does not show that the job " +
    "worked correctly, or that its result was fair.",
  "This page holds neither the data, nor the rules or instructions that the jobs applied. To answer a request for the " +
    "review of an automated decision, as under Article 20 of Brazil's LGPD, the company adds the criteria that it used.",
];

/** @type {(name: string | null, instead?: string) => string} */
const quoted = (name, instead = "") => (name === null ? instead : `“${name}”`);

/** @type {(words: string, hash: string | null) => Node} */
const described = (words, hash) => twoLines(words, hash === null ? "No fingerprint was reported" : `Fingerprint ${hash}`);

/** @type {(title: string, sentences: string[]) => Node} */
const list = (title, sentences) => section(title, element("ul", {}, ...sentences.map((it) => element("li", {}, it))));

/** @typedef {import("../verifier/lineage.js").Edge} Edge */

/**
 * Whether the edge's start is known to have supplied its end.
 * @type {(graph: Account["graph"], edge: Edge) => boolean}
 */
const isStep = (graph, edge) => ["read_by", "checked_by"].includes(edge.relation) && !graph.isLate(edge);

/** @type {(graph: Account["graph"], hashes: string[]) => Account["graph"]["records"]} */
const checksOf = ({ records }, hashes) => records.filter((it) => checked(it, hashes) && it.environment === records[0].environment);

/**
 * @param {Account["graph"]} graph
 * @param {Edge} edge
 */
function candidate(graph, edge) {
  const { name, dataset, time } = graph.records[edge.from];
  const output = dataset === null ? "" : ` as ${quoted(dataset)}`;
  return `${quoted(name)} made the same content${output} ${graph.isLate(edge) ? "only later, at" : "at"} ${utc(time)}`;
}

/** @param {Account} account */
function summary({ graph, steps, loose }) {
  const { records, nodes } = graph;
  const [focus] = records;
  const uncredited = (/** @type {number} */ at) => graph.edgesTo(at).filter((edge) => edge.content && !isStep(graph, edge));
  const names = (/** @type {string} */ kind) =>
    loose.filter((at) => nodes[at].kind === kind).map((at) => quoted(nameOf(nodes[at]))).join(", ");
  const prompted = steps.flatMap((at, position) => {
    const version = quoted(records[at].promptVersion);
    return version ? [`Step ${position + 1} used a language model (AI), with version ${version} of its instructions.`] : [];
  });
  const hashes = [...steps.flatMap((at) => records[at].contents), ...loose.flatMap((at) => nodes[at].hash ?? [])];
  hashes.push(...steps.flatMap((at) => graph.edgesTo(at)).flatMap((edge) => edge.content?.hash ?? []));
  const counts = { pass: 0, fail: 0, warn: 0, exception: 0 };
  for (const it of checksOf(graph, hashes)) counts[it.warning ? "warn" : it.result]++;
  return [
    focus.isJob
      ? `${quoted(focus.dataset, "This output")} was produced by the automated job ${quoted(focus.name)}, at ${utc(focus.time)}.`
      : `This record is the check ${quoted(focus.name)}, of ${utc(focus.time)}. The steps are those that made the data which it checked.`,
    `This page shows ${counted(steps.length, "step")}, the earliest first.`,
    ...steps.map((at, position) =>
      records[at].result === "pass" ? "" : `The job of step ${position + 1} did not complete, so what it made may be partial.`,
    ),
    names("source") && `The data came from ${names("source")}, for which no earlier step was found.`,
    names("break") && `The chain is broken at ${names("break")}: what was read is not what an earlier job had made under that name.`,
    [...steps, 0].some((at) => uncredited(at).length > 0) ? "This account is incomplete: the records do not show which job made some of the data." : "",
    ...(focus.isJob ? [] : uncredited(0).map((edge) => `A candidate: ${candidate(graph, edge)}.`)),
    steps.some((at) => nodes[at].unshown > 0) ? "This account is incomplete: some inputs were not followed further back." : "",
    ...(prompted.length > 0 ? prompted : ["No step shown reported the use of a language model (AI)."]),
    tally(counts) ? `Quality checks of these data that are shown below: ${tally(counts)}.` : "No quality check of these data was found.",
  ].filter((it) => it !== "");
}

/** @type {(account: Account, label: string, hashes: string[]) => Row[]} */
const checkRows = ({ graph }, label, hashes) =>
  checksOf(graph, hashes).map((it) => [label, element("span", {}, status(it.result, it.warning), " ", link(`/records/${it.id}`, it.name))]);

/**
 * @param {Account} account
 * @param {Edge} edge
 * @returns {Row[]}
 */
function inputRows(account, edge) {
  const [{ graph }, { content }] = [account, edge];
  if (!content) return [];
  const { kind, hash } = graph.nodes[edge.from];
  let origin = isStep(graph, edge) ? `exactly as step ${account.steps.indexOf(edge.from) + 1} made it` : "whose origin is not known";
  if (kind === "source") origin = "for which no earlier step was found";
  if (kind === "break") origin = "which is not what an earlier job had made under that name";
  /** @type {Row[]} */
  const rows = [];
  // An input has one such row, however many jobs may have made it.
  if (graph.edgesTo(edge.to).find((it) => it.content?.hash === content.hash && it.content.name === content.name) === edge) {
    rows.push(["It read", described(`${quoted(content.name, "An unnamed input")}, ${origin}`, content.hash)]);
    if (hash !== null || !isStep(graph, edge)) rows.push(...checkRows(account, "That input was checked", [content.hash]));
  }
  if (!isStep(graph, edge)) rows.push(["A candidate", link(`/records/${graph.records[edge.from].id}/explanation`, candidate(graph, edge))]);
  return rows;
}

/**
 * @param {Account} account
 * @param {number} at
 */
function stepSection(account, at) {
  const [job, { unshown }] = [account.graph.records[at], account.graph.nodes[at]];
  return pairs(`Step ${account.steps.indexOf(at) + 1}: ${job.name}`, [
    ["When", utc(job.time)],
    ["Where", job.isProduction ? null : "Outside production"],
    ["Started by", job.parent],
    ...account.graph.edgesTo(at).flatMap((edge) => inputRows(account, edge)),
    ["It read", unshown > 0 ? `${counted(unshown, "input")} not shown here` : null],
    ["Language model", job.promptVersion === null ? null : `Instructions of version ${quoted(job.promptVersion)}`],
    ["It made", described(quoted(job.dataset, "An unnamed output"), job.outputHash)],
    ...checkRows(account, "That output was checked", job.contents),
    ["Sealed record", link(`/records/${job.id}`, job.id)],
  ]);
}

/** @param {import("../verifier/lineage.js").Graph} graph */
export function explanationParts(graph) {
  const before = graph.leadingTo([0], (edge) => isStep(graph, edge));
  const isJob = (/** @type {number} */ at) => graph.nodes[at].kind === "job";
  const account = { graph, steps: before.filter(isJob), loose: before.filter((at) => !isJob(at)) };
  const steps = account.steps.map((at) => stepSection(account, at));
  const cautions = list("What this page does and does not show", CAUTIONS);
  return [element("div", { class: "account" }, list("In short", summary(account)), ...steps, cautions)];
}
