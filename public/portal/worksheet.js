// A sample's page.

import { showWorksheet } from "../workbench/worksheet.js";
import { portal, verifyPage } from "./source.js";

// The address is what the reader asked for; the HTML is only what the server answered.
const id = /^\/samples\/([0-9a-f]{16})$/.exec(location.pathname)?.[1];

verifyPage(async (panel) => {
  const told = [...document.querySelectorAll("#standing .notice, .ribbon.governance")].map((it) => /** @type {HTMLElement} */ (it).innerText);
  const rows = await showWorksheet(panel, portal, id, told);
  // A deviation cannot be replaced, and the server's form does not know of those that only the proof finds.
  const stays = new Set(rows.filter((row) => row.deviation !== null).map((row) => row.item.id));
  for (const option of document.querySelectorAll('[name="item"] option')) if (stays.has(option.getAttribute("value") ?? "")) option.remove();
});
