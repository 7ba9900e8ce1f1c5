import assert from "node:assert/strict";
import { test } from "node:test";

import { occurrenceName } from "../../public/workbench/when.js";

test("an occurrence is named by its local day or hour", () => {
  for (const [start, end, name] of [
    ["2026-07-01T04:00:00Z", "2026-07-02T04:00:00Z", "2026-07-01"],
    ["2026-07-01T04:00:00Z", "2026-08-01T04:00:00Z", "2026-07-01 to 2026-07-31"],
    ["2026-07-01T04:00:00Z", "2026-07-01T05:00:00Z", "2026-07-01 00:00"],
    ["2026-07-01T10:00:00Z", "2026-07-02T10:00:00Z", "2026-07-01 06:00"],
    ["2026-11-01T05:00:00Z", "2026-11-01T06:00:00Z", "2026-11-01 01:00"],
    ["2026-11-01T06:00:00Z", "2026-11-01T07:00:00Z", "2026-11-01 01:00 (second time)"],
    ["2026-11-01T07:00:00Z", "2026-11-01T08:00:00Z", "2026-11-01 02:00"],
    ["2026-07-01T03:15:09Z", "2026-07-01T03:15:09Z", "2026-06-30 23:15:09"],
  ]) {
    assert.equal(occurrenceName({ start, end }, "America/New_York"), name);
  }
});
