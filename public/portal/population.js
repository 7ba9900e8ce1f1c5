// The population's page. Its filter, its page of rows and its marked row live in the address.

import { showPopulation } from "../workbench/population.js";
import { portal, verifyPage } from "./source.js";

/**
 * The address is what the reader asked for; the HTML is only what the server answered.
 * @param {URL | Location} address
 */
function subjectOf({ pathname, search }) {
  const query = new URLSearchParams(search);
  const control = /^\/controls\/([\w.-]+)\/population$/.exec(pathname)?.[1].toUpperCase() ?? "";
  return { control, period: query.get("period") ?? "", freeze: query.get("freeze") ?? "" };
}

/**
 * Shows the rows that the address names, now and whenever a link or the Back button names others.
 * @param {Element} panel
 * @param {(show: string, cursor: number) => void} list
 */
function followAddress(panel, list) {
  const follow = () => {
    const query = new URLSearchParams(location.search);
    list(query.get("show") ?? "", Number(query.get("cursor")));
    const target = /^#items?\b/.test(location.hash) ? document.getElementById(location.hash.slice(1)) : null;
    target?.closest("tr")?.classList.add("target");
    return target;
  };
  const reveal = (/** @type {HTMLElement | null} */ target) => {
    target?.scrollIntoView({ block: target.closest("tr") ? "center" : "start" });
    target?.setAttribute("tabindex", "-1");
    target?.focus({ preventScroll: true });
  };
  const first = follow();
  // A link to a row must not scroll past a doubt.
  if (panel.matches('[data-state="unchecked"]')) panel.scrollIntoView({ block: "nearest" });
  else reveal(first);

  addEventListener("popstate", () => reveal(follow()));
  addEventListener("click", (event) => {
    const href = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
    if (!href || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    const address = new URL(href, location.href);
    if (!address.hash.startsWith("#item") || JSON.stringify(subjectOf(address)) !== JSON.stringify(subjectOf(location))) return;
    event.preventDefault();
    history.pushState(null, "", address);
    reveal(follow());
  });
}

verifyPage(async (panel) => {
  const list = await showPopulation(panel, portal, subjectOf(location));
  if (list) followAddress(panel.section, list);
  else panel.section.scrollIntoView({ block: "nearest" });
});
