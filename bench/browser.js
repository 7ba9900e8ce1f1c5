// For browser.py: opens a population in Chromium several times, and prints what each visit took as JSON.
// Arguments: a sign-in link, the page's address, and the number of visits.

import { chromium } from "@playwright/test";

import config from "../end2end/playwright.config.js";

const [link, address, count] = process.argv.slice(2);

/** Runs in the page. Its clock starts with the navigation, before any redirect. */
function timeTheVerdict() {
  window.verdict = new Promise((resolve) => {
    new MutationObserver(() => {
      const panel = document.querySelector('#verification[data-state]:not([data-state="pending"])');
      if (!panel) return;
      const proof = performance.getEntriesByType("resource").find((it) => it.name.includes("/proof"));
      const times = {
        heading: panel.querySelector("h2").textContent,
        page: performance.getEntriesByType("navigation")[0].responseEnd,
        scripts: proof?.startTime,
        proof: proof?.responseEnd,
        verdict: performance.now(),
      };
      requestAnimationFrame(() => setTimeout(() => resolve({ ...times, drawn: performance.now() })));
    }).observe(document, { subtree: true, attributeFilter: ["data-state"] });
  });
}

const browser = await chromium.launch(config.projects[0].use.launchOptions);
try {
  const page = await browser.newPage();
  await page.goto(link);
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  await page.addInitScript(timeTheVerdict);
  const visits = [];
  while (visits.length < Number(count)) {
    await page.goto("about:blank");
    await page.goto(address, { waitUntil: "commit" });
    visits.push(await page.evaluate(() => window.verdict));
  }
  console.log(JSON.stringify(visits));
} finally {
  await browser.close();
}
