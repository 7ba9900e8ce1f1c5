import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { after, test } from "node:test";

import { recompute } from "../../public/verifier/recompute.js";
import { Company, sample } from "../support/company.js";

const company = new Company();
after(() => company.close());

const isResult = (name) => /\/.*\.json$/.test(name) && !/(manifest|http_exchange|expected)\.json$/.test(name);
const files = readdirSync(sample(""), { recursive: true }).filter(isResult).map(sample);
company.emit(...files, "--control", "CTL-1", "--at", "2026-09-15T06:00:00Z");
const records = company.stored("/ev_").map((path) => JSON.parse(readFileSync(path, "utf8")));
const agreeing = records.filter((record) => recompute(record).state === "agrees");

/** The state and reason for a record with these members. */
const told = (tool, rule_id, thresholds, observed_values, result = "pass", severity = null) =>
  recompute({ engine: { tool }, rule: { rule_id, thresholds, severity }, observed_values, result });
const stateOf = (...members) => told(...members).state;

test("no real engine's verdict differs, and each that has its figures agrees", () => {
  assert.deepEqual(records.filter((record) => recompute(record).state === "differs"), []);
  // OpenLineage and Anomalo do not say how their figures decide.
  const engines = new Set(["great_expectations", "soda", "dbt"]);
  assert.deepEqual(new Set(agreeing.map((it) => it.engine.tool)), engines);
  const lacksFigures = ({ result, rule, observed_values: observed, denominator }) =>
    result === "exception" || !("value" in observed) || observed.exact === false || denominator === 0 || rule.rule_id === "unit_test";
  assert.deepEqual(records.filter((it) => engines.has(it.engine.tool) && !agreeing.includes(it) && !lacksFigures(it)), []);
  assert.ok(agreeing.length > 150, `${agreeing.length}`);
});

test("a flipped verdict is caught in every record that could be recomputed, and in no other", () => {
  for (const record of records.filter((it) => it.result !== "exception")) {
    const flipped = recompute({ ...record, result: record.result === "pass" ? "fail" : "pass" });
    assert.equal(flipped.state, agreeing.includes(record) ? "differs" : "not_possible", JSON.stringify(record));
  }
  for (const record of agreeing.filter((it) => it.result === "fail" && it.rule.severity !== "warn")) {
    assert.equal(recompute({ ...record, rule: { ...record.rule, severity: "warn" } }).state, "differs");
  }
});

test("limits hold to the last row", () => {
  const share = (unexpected_count) => ({ element_count: 110, missing_count: 10, unexpected_count });
  const inSet = ["great_expectations", "expect_column_values_to_be_in_set", { mostly: 0.93 }];
  assert.equal(stateOf(...inSet, share(7)), "agrees");
  assert.deepEqual(told(...inSet, share(8)), {
    state: "differs",
    reason: "8 of 100 tested rows broke the rule, and at least 93% must meet it. That is a failure, but a pass was recorded.",
  });
  const mean = (more) => stateOf("great_expectations", "expect_column_mean_to_be_between", { min_value: 5, ...more }, { observed_value: 5 });
  assert.deepEqual([mean({}), mean({ strict_min: true }), mean({ max_value: 4 })], ["agrees", "differs", "differs"]);
  const dbt = ["dbt", "not_null", { severity: "error", warn_if: ">5", error_if: "> 10" }];
  assert.deepEqual([10, 11].map((value) => stateOf(...dbt, { value }, "fail", "warn")), ["agrees", "differs"]);
  assert.deepEqual([0, 1].map((value) => stateOf("own.py", "r", { fail_when: [{ greaterThan: 0 }] }, { value })), ["agrees", "differs"]);
});

test("what has no certain meaning is not guessed", () => {
  for (const members of [
    ["own.py", "r", { max: 0 }, { value: 4 }],
    ["own.py", "r", null, { value: 4 }],
    ["own.py", "r", { fail_when: [{ greaterThan: 0 }] }, { value: "9007199254740993" }],
    ["own.py", "r", { fail_when: [{ greaterThan: 0 }] }, { value: "NaN" }],
    ...[[{}], [], [null], [{ constructor: 1 }], [{ greaterThan: "0" }], "> 0"].map((it) => ["soda", "r", { fail_when: it }, { value: 1 }]),
    ["dbt", "r", { severity: "error", warn_if: "!= 0", error_if: "between 1 and 5" }, { value: 3 }],
    ["dbt", "r", { severity: "warn", warn_if: "!= 0", error_if: "!= 0" }, { value: 3 }, "fail", "warning"],
    ["dbt", "freshness", { error_after: { count: 1, period: "week" } }, { value: 3 }],
    ["great_expectations", "expect_column_max_to_be_between", { max_value: "2026-01-01" }, { observed_value: 3 }],
    ["great_expectations", "expect_column_values_to_be_odd", {}, { element_count: 5, missing_count: 0, unexpected_count: 3 }],
    ["great_expectations", "expect_column_values_to_be_in_set", { mostly: 0.5 }, { element_count: 5, unexpected_count: 2 }],
  ]) {
    assert.equal(stateOf(...members), "not_possible", JSON.stringify(members));
  }
});
