// A record's verdict, worked out again from its own thresholds and observed values.
//
// It shows whether the engine's verdict follows from the engine's figures, not whether the figures are true. Where the
// meaning of a threshold is not certain, the answer is "not_possible".

/** @typedef {import("./run.js").EvidenceRecord} EvidenceRecord */
/** @typedef {{state: "agrees" | "differs" | "not_possible", reason: string}} Recomputed */
/** @typedef {Record<string, any>} Members */
/**
 * What the figures lead to, and how; or only why they lead nowhere.
 * @typedef {{outcome: "pass" | "warn" | "fail", because: string} | string} Derived
 */

const OUTCOME_WORDS = { pass: "a pass", warn: "a warning", fail: "a failure" };
const NO_FIGURE = "The record holds no figure to compare with its thresholds.";
const UNKNOWN_RULE = "This kind of rule is not decided by comparing a recorded figure with a limit.";

/** @type {Record<string, [string, (value: number, bound: number) => boolean]>} */
const COMPARISONS = {
  ">": ["more than", (value, bound) => value > bound],
  ">=": ["at least", (value, bound) => value >= bound],
  "<": ["less than", (value, bound) => value < bound],
  "<=": ["at most", (value, bound) => value <= bound],
  "=": ["exactly", (value, bound) => value === bound],
  "!=": ["other than", (value, bound) => value !== bound],
};

/**
 * Conditions that must all be met, each a key of COMPARISONS and a bound.
 * @typedef {[string, number][]} Conditions
 */

/** @type {(value: number, conditions: Conditions) => boolean} */
const meetsAll = (value, conditions) => conditions.every(([sign, bound]) => COMPARISONS[sign][1](value, bound));

/** @type {(value: number) => string} */
const spokenFigure = (value) => String(value).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));

/** @type {(conditions: Conditions) => string} */
const spokenConditions = (conditions) =>
  conditions.map(([sign, bound]) => `${COMPARISONS[sign][0]} ${spokenFigure(bound)}`).join(" and ");

/**
 * Other text is no figure: an integer too long for a number would be rounded, and a date has no one order.
 * @param {unknown} value
 */
function figureOf(value) {
  if (value === "Infinity" || value === "-Infinity") return Number(value);
  return typeof value === "number" ? value : null;
}

/**
 * For a rule that says what a figure must be.
 * @param {unknown} observed
 * @param {[string, unknown][]} limits Those that are not set are left out.
 * @returns {Derived}
 */
function byLimits(observed, limits) {
  const value = figureOf(observed);
  const set = limits.filter(([, bound]) => (bound ?? null) !== null).map(([sign, bound]) => [sign, figureOf(bound)]);
  if (value === null) return NO_FIGURE;
  if (set.length === 0 || set.some(([, bound]) => bound === null)) return "The rule's limits are not given as numbers.";
  const conditions = /** @type {Conditions} */ (set);
  const because = `The figure is ${spokenFigure(value)}, and must be ${spokenConditions(conditions)}`;
  return { outcome: meetsAll(value, conditions) ? "pass" : "fail", because };
}

/**
 * For a rule that says at which figures it fails or warns.
 * @param {string} what
 * @param {number} value
 * @param {Conditions[]} fail
 * @param {Conditions[]} warn
 * @returns {Derived}
 */
function byLevels(what, value, fail, warn) {
  /** @type {(verb: string, ranges: Conditions[]) => string[]} */
  const told = (verb, ranges) => (ranges.length > 0 ? [`${verb} if it is ${ranges.map(spokenConditions).join(" or ")}`] : []);
  const levels = [...told("fails", fail), ...told("warns", warn)];
  if (levels.length === 0) return "The record does not say at which figure the check fails.";
  const [fails, warns] = [fail, warn].map((ranges) => ranges.some((range) => meetsAll(value, range)));
  const because = `${what} is ${spokenFigure(value)}; the check ${levels.join(", and ")}`;
  return { outcome: fails ? "fail" : warns ? "warn" : "pass", because };
}

/** The expectations that test each row, and pass if the share `mostly` of the tested rows do. */
const GX_EACH_ROW = new RegExp(
  "^expect_(column_values_to_(be_(between|in_set|unique|null|increasing|decreasing|json_parseable|dateutil_parseable)" +
    "|not_be_(null|in_set)|(not_)?match_(regex|like_pattern)(_list)?|match_(strftime_format|json_schema))" +
    "|column_value_lengths_to_(be_between|equal)|column_value_z_scores_to_be_less_than" +
    "|column_pair_values_(a_to_be_greater_than_b|to_be_equal|to_be_in_set)|compound_columns_to_be_unique" +
    "|multicolumn_sum_to_equal|select_column_values_to_be_unique_within_record)$",
);
const GX_ONE_FIGURE = new RegExp(
  "^expect_(column_(min|max|mean|median|sum|stdev|unique_value_count|proportion_of_(unique|non_null)_values)" +
    "|table_(row|column)_count)_to_be_between$",
);

/** @type {(kind: string, thresholds: Members, observed: Members) => Derived} */
function byGreatExpectations(kind, thresholds, observed) {
  if (GX_ONE_FIGURE.test(kind)) {
    const { min_value: min, max_value: max, strict_min: above, strict_max: below } = thresholds;
    if (![above, below].every((it) => typeof (it ?? false) === "boolean")) return UNKNOWN_RULE;
    return byLimits(observed.observed_value, [[above ? ">" : ">=", min], [below ? "<" : "<=", max]]);
  }
  if (/^expect_table_(row|column)_count_to_equal$/.test(kind)) return byLimits(observed.observed_value, [["=", thresholds.value]]);
  if (kind === "unexpected_rows_expectation") return byLimits(observed.observed_value, [["=", 0]]);
  if (!GX_EACH_ROW.test(kind)) return UNKNOWN_RULE;

  // The tests for nulls look at every row; the others leave the nulls out.
  const missing = /_be_null$/.test(kind) ? 0 : observed.missing_count;
  const [bad, mostly] = [observed.unexpected_count, thresholds.mostly ?? 1];
  const tested = observed.element_count - missing;
  if (![bad, observed.element_count, missing].every(Number.isSafeInteger)) return NO_FIGURE;
  if (typeof mostly !== "number") return "The share of rows that must meet the rule is not given as a number.";
  if (bad < 0 || bad > tested) return "The recorded counts of rows do not fit together.";
  if (tested === 0) return "The check tested no rows, so there is nothing to compare.";
  const allowed = mostly === 1 ? "none may" : `at least ${Number((mostly * 100).toPrecision(12))}% must meet it`;
  const because = `${spokenFigure(bad)} of ${spokenFigure(tested)} tested rows broke the rule, and ${allowed}`;
  return { outcome: (tested - bad) / tested >= mostly ? "pass" : "fail", because };
}

const SODA_SIGNS = new Map([["greaterThan", ">"], ["greaterThanOrEqual", ">="], ["lessThan", "<"], ["lessThanOrEqual", "<="]]);

/** @type {(thresholds: Members, observed: Members) => Derived} */
function byRanges(thresholds, observed) {
  /** @type {(range: unknown) => Conditions} */
  const read = (range) => Object.entries(range ?? {}).map(([name, bound]) => [SODA_SIGNS.get(name) ?? "", bound]);
  const [fail, warn] = [thresholds.fail_when ?? [], thresholds.warn_when ?? []].map((it) => (Array.isArray(it) ? it.map(read) : [[]]));
  const isKnown = [...fail, ...warn].every((range) => range.length > 0 && range.every(([sign, bound]) => sign && typeof bound === "number"));
  if (!isKnown) return "The rule's limits are not given as numbers.";
  const value = figureOf(observed.value);
  if (value === null) return NO_FIGURE;
  return byLevels(typeof thresholds.unit === "string" ? `The figure, in ${thresholds.unit}s,` : "The figure", value, fail, warn);
}

const DBT_SECONDS = new Map([["minute", 60], ["hour", 3600], ["day", 86400]]);

/** @type {(kind: string, thresholds: Members, observed: Members) => Derived} */
function byDbt(kind, thresholds, observed) {
  const value = figureOf(observed.value);
  if (kind === "unit_test") return "A unit test compares rows, which the record does not hold.";
  if (observed.exact === false) return "dbt does not report how many rows it found when a test passes under a threshold.";
  if (value === null) return NO_FIGURE;
  if ("error_after" in thresholds || "warn_after" in thresholds) {
    /** @type {(limit: any) => Conditions[]} */
    const after = (limit) => ((limit?.count ?? null) === null ? [] : [[[">", limit.count * (DBT_SECONDS.get(limit.period) ?? NaN)]]]);
    const [fail, warn] = [after(thresholds.error_after), after(thresholds.warn_after)];
    if ([...fail, ...warn].some(([[, bound]]) => Number.isNaN(bound))) return "The rule's limits are not given as numbers.";
    return byLevels("The data's age in seconds", value, fail, warn);
  }
  const [fail, warn] = [thresholds.error_if, thresholds.warn_if].map((sql) => {
    const [, sign, bound] = /^\s*(!=|<>|[<>]=?|=)\s*(-?\d{1,15}(?:\.\d+)?)\s*$/.exec(typeof sql === "string" ? sql : "") ?? [];
    return sign ? /** @type {Conditions[]} */ ([[[sign.replace("<>", "!="), Number(bound)]]]) : null;
  });
  if (!fail || !warn || !["error", "warn"].includes(thresholds.severity)) return "The test's conditions are not plain comparisons.";
  // At the severity `warn`, dbt does not look at `error_if`.
  return byLevels("The number of failures", value, thresholds.severity === "error" ? fail : [], warn);
}

/** @type {(record: EvidenceRecord) => Derived} */
function deriveVerdict({ engine, rule, result, observed_values: observed }) {
  /** @type {Members | null} */
  const thresholds = rule.thresholds;
  if (result === "exception") return "The check gave no result.";
  if (!thresholds) return "The record holds no thresholds.";
  if (engine.tool === "great_expectations") return byGreatExpectations(rule.rule_id, thresholds, observed);
  if (engine.tool === "dbt") return byDbt(rule.rule_id, thresholds, observed);
  if (engine.tool === "soda" || "fail_when" in thresholds || "warn_when" in thresholds) return byRanges(thresholds, observed);
  // A script's `max` may limit the figure, or each row's value.
  return "The thresholds are in the script's own terms, so their meaning is not known.";
}

/**
 * @param {EvidenceRecord} record One that was proven authentic: this says nothing of that.
 * @returns {Recomputed}
 */
export function recompute(record) {
  const derived = deriveVerdict(record);
  if (typeof derived === "string") return { state: "not_possible", reason: derived };
  const recorded = record.result === "pass" ? "pass" : record.rule.severity === "warn" ? "warn" : "fail";
  const said = `${derived.because}. That is ${OUTCOME_WORDS[derived.outcome]}`;
  if (derived.outcome === recorded) return { state: "agrees", reason: `${said}, as recorded.` };
  if (record.engine.tool === "dbt" && derived.outcome === "warn" && recorded === "fail") {
    return { state: "not_possible", reason: `${said}. A failure was recorded, as it is under dbt's --warn-error, which the record does not show.` };
  }
  return { state: "differs", reason: `${said}, but ${OUTCOME_WORDS[recorded]} was recorded.` };
}
