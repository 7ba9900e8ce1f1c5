// The form that draws a sample. It works without this; here the sizes follow her typing, and her table is remembered.

import { element, submitOnEnter } from "../workbench/dom.js";
import { number, sentence } from "../workbench/text.js";

/** @param {HTMLFormElement} form */
function enliven(form) {
  const field = (/** @type {string} */ name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
  let latest = 0;

  async function showSizes() {
    const rates = ["confidence", "tolerable", "expected"].map((name) => [name, field(name).value]);
    const query = new URLSearchParams([...rates, ["population", form.dataset.items ?? ""]]);
    const mine = ++latest;
    const plan = await fetch(`/api/v1/sampling/size?${query}`).then((it) => it.json()).catch(() => ({}));
    if (mine !== latest) return;
    for (const figure of form.querySelectorAll("[data-size]")) {
      const size = plan[figure.getAttribute("data-size") ?? ""];
      figure.textContent = typeof size === "number" ? number(size) : "–";
    }
    const advice = plan.detail ? [element("p", { class: "notice warn" }, sentence(plan.detail))] : [];
    document.getElementById("plan-advice")?.replaceChildren(...advice);
  }

  for (const input of form.querySelectorAll("input")) {
    if (!input.name.startsWith("table_")) continue;
    const key = `tickmark.${input.name}`;
    input.addEventListener("change", () => localStorage.setItem(key, input.value));
    try {
      if (form.dataset.fresh === "true") input.value = localStorage.getItem(key) ?? input.value;
    } catch {
      // Without storage the table keeps the server's sizes.
    }
  }
  for (const name of ["confidence", "tolerable", "expected"]) {
    field(name).addEventListener("change", showSizes);
    // A draw cannot be taken back, and beside a rate she expects the sizes.
    submitOnEnter(field(name), form.querySelector("button[value=plan]"));
  }
  field("size").addEventListener("input", () => (field("basis").value = "own"));
}

const drawingForm = document.getElementById("draw");
if (drawingForm instanceof HTMLFormElement) enliven(drawingForm);
