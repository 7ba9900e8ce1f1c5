// The graph of some proven records. It takes the steps of crates/evidence/src/lineage/.

import { isProductionRun, isWarning } from "./run.js";
import { textOrNull } from "./shape.js";

/** @typedef {{name: string | null, hash: string}} Input */
/** @typedef {ReturnType<typeof activityOf>} Activity */
/** @typedef {"job" | "source" | "break" | "parent" | "check"} Kind */
/** @typedef {"read_by" | "checked_by" | "started" | "differs" | "candidate"} Relation */
/** @typedef {{kind: Kind, name: string | null, hash: string | null, unshown: number, row: number, column: number}} GraphNode */
/** @typedef {{from: number, to: number, relation: Relation, content: Input | null}} Edge */

/** In the order in which a row shows them. */
const NODE_KINDS = ["job", "source", "break", "parent", "check"];

/**
 * @param {import("./run.js").EvidenceRecord} record
 * @param {number} traced For how many inputs, from the first on, the server says that it looked for a maker.
 */
export function activityOf(record, traced) {
  const isJob = record.rule.rule_id === "audit_envelope";
  const envelope = isJob ? record.observed_values : {};
  /** @type {Input[]} */
  const inputs = (Array.isArray(envelope.inputs) ? envelope.inputs : [])
    .filter((it) => textOrNull(it?.hash) !== null)
    .map((it) => ({ name: textOrNull(it.name), hash: it.hash }));
  const { input_hash, file_hash, dataset_fqn } = record.input_state;
  const contents = isJob ? [textOrNull(envelope.output_hash), textOrNull(envelope.file_hash)] : [input_hash, file_hash];
  const isProduction = isProductionRun(record.engine);
  return {
    id: record.evidence_id,
    control: record.control_id,
    time: record.timestamp_utc,
    isProduction,
    environment: isProduction ? null : record.engine.environment?.toLowerCase(),
    isJob,
    name: isJob ? (textOrNull(envelope.job_id) ?? record.engine.source) : record.rule.name,
    dataset: dataset_fqn,
    result: record.result,
    warning: isWarning(record),
    contents: contents.filter((it) => it !== null),
    runId: textOrNull(envelope.run_id),
    outputHash: textOrNull(envelope.output_hash),
    promptVersion: textOrNull(envelope.prompt_version),
    parent: textOrNull(envelope.parent_invocation),
    inputs,
    traced,
  };
}

/** @type {(it: Activity, hash: string) => boolean} */
const made = (it, hash) => it.isJob && it.contents.includes(hash);

/** @type {(it: Activity, hashes: string[]) => boolean} */
export const checked = (it, hashes) => !it.isJob && it.contents.some((hash) => hashes.includes(hash));

/** @type {(it: Activity, child: Activity) => boolean} */
const started = (it, { parent }) => it.runId !== null && (parent === it.runId || parent === `${it.name}/${it.runId}`);

/** @type {(it: Activity, reader: Activity, input: Input) => boolean} */
const contradicts = (it, reader, input) =>
  it.outputHash !== null &&
  input.name !== null &&
  it.dataset === input.name &&
  it.time <= reader.time &&
  it.environment === reader.environment &&
  !made(it, input.hash);

/** How well a job fits, from the best down. */
const [NAMED, EARLIER, DOUBTFUL, LATER, UNFIT] = [0, 1, 2, 3, 4];

/** @typedef {Input | "checked" | "parent"} Want What a record took from a job. */

/**
 * @param {Activity} record
 * @param {Activity} job
 * @param {Want} want
 */
function fitOf(record, job, want) {
  const isInput = typeof want === "object";
  const supplies = want === "parent" ? started(job, record) : (isInput ? [want.hash] : record.contents).some((hash) => made(job, hash));
  const name = want === "parent" ? null : isInput ? want.name : record.dataset;
  const [isNear, isEarlier] = [job.environment === record.environment, job.time <= record.time];
  const isNamed = name === null || job.dataset === null || name === job.dataset;
  if (!supplies || job === record) return UNFIT;
  if (isNear && (isNamed || !isInput)) return !isEarlier ? LATER : isNamed ? NAMED : EARLIER;
  return isEarlier && (isNear || job.isProduction) ? DOUBTFUL : UNFIT;
}

/**
 * Among `records`, the jobs that fit best, each by its latest run; and the one that is credited, if it alone fits in full.
 * @param {Activity} record
 * @param {Want} want
 * @param {Activity[]} records
 */
function originOf(record, want, records) {
  const all = records.map((it) => fitOf(record, it, want));
  const best = Math.min(...all);
  const rank = (/** @type {number} */ at) => `${records[at].time} ${records[at].id}`;
  const runs = [...all.keys()].filter((at) => all[at] === best && best !== UNFIT).sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
  const jobOf = (/** @type {Activity} */ it) => JSON.stringify([it.name, want === "parent" ? null : it.dataset, it.environment]);
  const jobs = [...new Map(runs.map((at) => [jobOf(records[at]), at])).values()].sort((a, b) => a - b);
  const fits = best !== UNFIT && best !== DOUBTFUL;
  return { jobs, fits, isSole: fits && jobs.length === 1 };
}

/** @type {(kind: Kind, name: string | null, hash?: string | null) => GraphNode} */
const node = (kind, name, hash = null) => ({ kind, name, hash, unshown: 0, row: 0, column: 0 });

export class Graph {
  /** @type {Edge[]} */
  edges = [];

  /** @param {Activity[]} records The first is the one that was asked about. */
  constructor(records) {
    this.records = records;
    /** One for each record, in their order, and then those that are no record. */
    this.nodes = records.map((it) => node(it.isJob ? "job" : "check", it.name));
    records.forEach((job, at) => this.#joinJob(at, job));
    records.forEach((check, at) => check.isJob || this.#joinCheck(at, check));
    this.#arrange();
  }

  /**
   * Of the other records that fit, the latest that ran no later than this one, or else the latest.
   * @param {number} to
   * @param {(it: Activity) => boolean} fits
   */
  #nearest(to, fits) {
    const rank = (/** @type {Activity} */ it) => `${Number(it.time <= this.records[to].time)} ${it.time} ${it.id}`;
    const fitting = [...this.records.entries()].filter(([at, it]) => at !== to && fits(it));
    return fitting.sort(([, a], [, b]) => (rank(a) < rank(b) ? -1 : 1)).at(-1)?.[0];
  }

  /** @param {GraphNode} wanted */
  #placeOf(wanted) {
    const at = this.nodes.findIndex((it) => it.kind === wanted.kind && it.name === wanted.name && it.hash === wanted.hash);
    return at < 0 ? this.nodes.push(wanted) - 1 : at;
  }

  /**
   * @param {number} from
   * @param {number} to
   * @param {Relation} relation
   * @param {Input | null} content
   */
  #join(from, to, relation, content) {
    const edge = { from, to, relation, content };
    if (!this.edgesTo(to).some((it) => JSON.stringify(it) === JSON.stringify(edge))) this.edges.push(edge);
  }

  /**
   * @param {number} at
   * @param {Activity} job
   */
  #joinJob(at, job) {
    for (const [position, input] of job.inputs.entries()) {
      const { jobs, fits, isSole } = originOf(job, input, this.records);
      if (!fits && position < job.traced) this.#join(this.#looseInput(at, job, input), at, "read_by", input);
      else if (!fits) this.nodes[at].unshown++;
      for (const from of jobs) this.#join(from, at, isSole ? "read_by" : "candidate", input);
    }
    if (job.parent === null) return;
    const { jobs, isSole } = originOf(job, "parent", this.records);
    if (!isSole) this.#join(this.#placeOf(node("parent", job.parent)), at, "started", null);
    for (const from of jobs) this.#join(from, at, isSole ? "started" : "candidate", null);
  }

  /**
   * @param {number} at
   * @param {Activity} job
   * @param {Input} input
   */
  #looseInput(at, job, input) {
    const witness = this.#nearest(at, (it) => contradicts(it, job, input));
    const loose = this.#placeOf(node(witness === undefined ? "source" : "break", input.name, input.hash));
    if (witness !== undefined) {
      this.#join(witness, loose, "differs", { name: input.name, hash: this.records[witness].outputHash ?? "" });
    }
    return loose;
  }

  /**
   * @param {number} at
   * @param {Activity} check
   */
  #joinCheck(at, check) {
    const { jobs, isSole } = originOf(check, "checked", this.records);
    for (const hash of check.contents) {
      const loose = this.nodes.findIndex((it) => it.hash === hash);
      for (const from of [...jobs.filter((it) => made(this.records[it], hash)), loose]) {
        const isNew = from >= 0 && !this.edgesTo(at).some((edge) => edge.from === from);
        if (isNew) this.#join(from, at, isSole || from === loose ? "checked_by" : "candidate", { name: check.dataset, hash });
      }
    }
  }

  /** @param {number} to */
  edgesTo(to) {
    return this.edges.filter((edge) => edge.to === to);
  }

  /**
   * These nodes and all that leads to them, each after what leads to it, as far as cycles allow.
   * @param {Iterable<number>} ends
   * @param {(edge: Edge) => boolean} counts
   */
  leadingTo(ends, counts) {
    const seen = new Set();
    /** @type {(at: number) => number[]} */
    const visit = (at) => {
      if (seen.has(at)) return [];
      seen.add(at);
      return [...this.edgesTo(at).flatMap((edge) => (counts(edge) ? visit(edge.from) : [])), at];
    };
    return [...ends].flatMap(visit);
  }

  #arrange() {
    const rows = this.nodes.map(() => -1);
    for (const at of this.leadingTo(this.nodes.keys(), () => true)) {
      rows[at] = Math.max(-1, ...this.edgesTo(at).map((edge) => rows[edge.from])) + 1;
    }
    for (const [at, it] of this.nodes.entries()) {
      const below = this.edges.filter((edge) => edge.from === at).map((edge) => rows[edge.to]);
      it.row = below.length > 0 && this.edgesTo(at).length === 0 ? Math.max(0, Math.min(...below) - 1) : rows[at];
    }
    const ranked = this.nodes.toSorted((a, b) => NODE_KINDS.indexOf(a.kind) - NODE_KINDS.indexOf(b.kind));
    ranked.forEach((it, at) => (it.column = ranked.slice(0, at).filter((other) => other.row === it.row).length));
  }

  /**
   * Whether it is in the graph only as it may have supplied another record.
   * @param {number} at
   */
  isOnlyCandidate(at) {
    const edges = this.edges.filter((edge) => edge.from === at);
    return at > 0 && edges.length > 0 && edges.every((edge) => edge.relation === "candidate");
  }

  /**
   * Whether the content was made only after it was read or checked.
   * @param {Edge} edge
   */
  isLate({ from, to }) {
    return Math.max(from, to) < this.records.length && this.records[from].time > this.records[to].time;
  }
}
