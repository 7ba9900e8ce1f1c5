// The browser's draw and upper limit against the binary's.

import { limitSentence } from "../public/workbench/worksheet-evaluation.js";
import { selectItems } from "../public/verifier/draw.js";
import { finiteLimit, upperLimit } from "../public/verifier/limit.js";
import { expect, test } from "./support/fixtures.js";
import { PERIOD, itemId, sealDays } from "./support/sampled.js";

function apiOf(company) {
  const { token } = company.json("token", "create", "--subject", "a@example.com", "--role", "auditor");
  return async (path, body) => {
    const request = { headers: { authorization: `Bearer ${token}` }, ...(body && { method: "POST", body: JSON.stringify(body) }) };
    return (await fetch(`${company.url}/api/v1/${path}`, request)).json();
  };
}

test("every method, extended and with items replaced, selects the same items", async ({ company }) => {
  sealDays(company);
  const api = apiOf(company);
  const { items } = await api(`controls/CTL-1/population?period=${PERIOD}`);
  const agrees = async (made) => {
    expect(await selectItems(made.sample.draws[0], items)).toEqual(made.items);
    return made;
  };
  const draw = async (more) => agrees(await api("controls/CTL-1/samples", { period: PERIOD, ...more }));
  await draw({ method: "failures" });
  await draw({ list: [itemId("08-01"), itemId("07-25")] });
  for (const method of ["random", "by_month", "by_rule_version"]) {
    for (const [seed, size] of [["1", 3], [" zażółć 🎲 ", 7], ["it's \\n", 12]]) {
      let made = await draw({ method, seed, size });
      for (let times = 0; times < 3; times++) {
        const item = made.items.findLast((it) => it.status === "pass").id;
        made = await agrees(await api(`samples/${made.id}/replace`, { item, reason: "Seen before" }));
      }
      await agrees(await api(`samples/${made.id}/extend`, { by: 5 }));
    }
  }
  const all = { method: "random", seed: "1", size: 19, list: [], replaced: [] };
  for (const [forged, why] of [
    [{ replaced: [{ item: itemId("07-25"), reason: "Awkward" }] }, /missed|not in the sample/],
    [{ size: 21 }, /cannot be drawn/],
    [{ size: 0 }, /cannot be drawn/],
    [{ seed: " " }, /seed/],
    [{ method: "list", list: [itemId("07-22"), itemId("07-22")] }, /twice/],
  ]) {
    await expect(selectItems({ ...all, ...forged }, items)).rejects.toThrow(why);
  }
});

test("the upper limit and its sentence are the same, and the finite size is the first to pass", async ({ company }) => {
  const api = apiOf(company);
  for (const confidence of [80, 90, 95, 97.5, 99]) {
    for (const [size, deviations] of [[1, 0], [1, 1], [2, 0], [25, 0], [59, 0], [59, 1], [93, 4], [400, 37], [900, 899]]) {
      const theirs = await api(`sampling/limit?${new URLSearchParams({ confidence, size, deviations, tolerable: 4.96 })}`);
      const meaning = limitSentence({ confidence, tolerable: 4.96 }, size, deviations);
      expect({ upper_limit_pct: upperLimit(confidence, size, deviations), meaning }).toEqual(theirs);
    }
    for (const population of [20, 92, 2208]) {
      const { finite_size: size } = await api(`sampling/size?${new URLSearchParams({ confidence, population })}`);
      const limits = [size, size - 1].map((it) => finiteLimit(confidence, it, 0, population));
      expect(limits.map((most) => most < Math.ceil(population / 20))).toEqual([true, false]);
      expect(limitSentence({ confidence, tolerable: 5 }, size, 0, population)).toContain("sample supports");
      for (const basis of ["binomial", "finite", "table", "own"]) {
        for (const deviations of [0, 1]) {
          const { meaning } = await api(`sampling/limit?${new URLSearchParams({ confidence, size, deviations, tolerable: 5, population, basis })}`);
          expect(limitSentence({ confidence, tolerable: 5 }, size, deviations, population, basis).replace("2,208", "2208")).toBe(meaning);
        }
      }
    }
  }
});
