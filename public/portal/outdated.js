// Runs in place of a page's own script, if the page was made by another release than the one that now answers.

import { element } from "../workbench/dom.js";
import { glyph } from "../workbench/panel.js";

const reload = element("button", { type: "button", class: "button" }, "Reload the page");
reload.addEventListener("click", () => location.reload());

const cause = "The portal was upgraded after this page was made.";
const panel = document.getElementById("verification");
if (panel) {
  panel.replaceChildren(
    glyph("unchecked"),
    element("h2", { id: "verdict" }, "Could not be checked"),
    element("p", {}, `${cause} That is no sign of tampering. Until you reload it, what follows is not checked by your browser.`),
    element("p", {}, reload),
  );
  panel.setAttribute("role", "status");
  panel.setAttribute("data-state", "unchecked");
} else {
  document.getElementById("content")?.prepend(element("div", { class: "notice info", role: "status" }, `${cause} `, reload));
}
