// For browser.py: proves a whole engagement in Chromium, in the portal and then in verify.html, and prints what each visit
// took as JSON. Arguments: a sign-in link, the page's address, the key's fingerprint, verify.html and the export.

import { pathToFileURL } from "node:url";

import { chromium } from "@playwright/test";

import config from "../end2end/playwright.config.js";

const [link, address, key, verifier, zip] = process.argv.slice(2);

/** Runs in the page. Its clock starts with the navigation, or else with the form. */
function timeTheRows() {
  let [start, first, pause] = [0, null, 0];
  addEventListener("submit", () => (start = performance.now()), true);
  new PerformanceObserver((list) => (pause = Math.max(pause, ...list.getEntries().map((it) => it.duration)))).observe({ type: "longtask" });
  window.timed = new Promise((resolve) => {
    new MutationObserver(() => {
      if (document.querySelector('tr[data-control][data-state="verified"]')) first ??= performance.now() - start;
      const panel = document.querySelector('#verification[data-state]:not([data-state="pending"])');
      if (!panel) return;
      const times = { state: panel.dataset.state, words: panel.textContent, first, all: performance.now() - start };
      requestAnimationFrame(() => setTimeout(() => resolve({ ...times, pause })));
    }).observe(document, { subtree: true, childList: true, attributeFilter: ["data-state"] });
  });
}

const browser = await chromium.launch(config.projects[0].use.launchOptions);
try {
  const [page, session, visits] = [await browser.newPage(), await browser.newBrowserCDPSession(), []];
  const cpu = async () => (await session.send("SystemInfo.getProcessInfo")).processInfo.reduce((sum, it) => sum + it.cpuTime, 0);
  const visit = async (name, start) => {
    const before = await cpu();
    await start();
    visits.push({ name, ...(await page.evaluate(() => window.timed)), cpu: (await cpu()) - before });
  };
  // Signing in leads to the engagement, which is not to be proven, and so cached, before it is timed.
  await page.route(/\/export\?/, (route) => route.abort());
  await page.goto(link);
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  await page.evaluate((it) => localStorage.setItem("tickmark.pin", it), key);
  await page.addInitScript(timeTheRows);
  for (const name of ["portal, first visit", "portal, second visit"]) {
    await page.goto("about:blank");
    await page.unrouteAll();
    await visit(name, () => page.goto(address, { waitUntil: "commit" }));
  }
  await page.goto(pathToFileURL(verifier).href);
  await page.getByLabel("Bundle", { exact: true }).setInputFiles(zip);
  await page.getByLabel("The company's key").fill(key);
  await visit("verify.html", () => page.getByRole("button", { name: "Check the bundle" }).click());
  console.log(JSON.stringify(visits));
} finally {
  await browser.close();
}
